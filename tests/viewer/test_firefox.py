"""The main path in Firefox, served and as one file.

Playwright drives only its own build of Firefox, so this speaks WebDriver BiDi to the installed one.
"""

import json
import shutil
import subprocess
from contextlib import closing

import pytest

import bnet

# Resolves with an element's middle once it is there with this text.
WAIT = """async (selector, text) => {
  for (let tries = 0; tries < 750; tries++) {
    const element = document.querySelector(selector);
    const { x, y, width, height } = element?.getBoundingClientRect() ?? {};
    const middle = [x + width / 2, y + height / 2];
    if (width && element.textContent.includes(text)) return JSON.stringify(middle);
    await new Promise((resume) => setTimeout(resume, 20));
  }
  throw new Error(`no ${selector} with ${text}`);
}"""


class Tab:
    def __init__(self, socket):
        self.socket = socket
        self.send("session.new", capabilities={})
        self.context = self.send("browsingContext.create", type="tab")["context"]

    def send(self, method, **params):
        self.socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        reply = json.loads(self.socket.recv(60))
        assert reply["type"] == "success", reply
        return reply["result"]

    def load(self, how, **params):
        self.send(f"browsingContext.{how}", context=self.context, wait="complete", **params)

    def find(self, selector, text=""):
        call = f"({WAIT})(...{json.dumps([selector, text])})"
        target = {"context": self.context}
        found = self.send("script.evaluate", expression=call, target=target, awaitPromise=True)
        assert found["type"] == "success", found["exceptionDetails"]["text"]
        return json.loads(found["result"]["value"])

    def act(self, device, actions):
        source = {"type": device, "id": device, "actions": actions}
        self.send("input.performActions", context=self.context, actions=[source])

    def click(self, selector):
        x, y = map(round, self.find(selector))
        presses = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        self.act("pointer", [{"type": "pointerMove", "x": x, "y": y}, *presses])

    def type(self, text):
        self.act("key", [{"type": t, "value": key} for key in text for t in ("keyDown", "keyUp")])


@pytest.fixture
def tab(tmp_path):
    client = pytest.importorskip("websockets.sync.client")
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("there is no Firefox on PATH")
    command = [
        program,
        "--headless",
        "--no-remote",
        "--remote-debugging-port=0",
        "--profile",
        tmp_path,
    ]
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as firefox:
        try:
            address = next(line.split()[-1] for line in firefox.stderr if "BiDi listening" in line)
            with client.connect(f"{address}/session", proxy=None) as socket:
                yield Tab(socket)
        finally:
            firefox.terminate()


@pytest.mark.filterwarnings("ignore::bnet.Note")
def test_observe_slide_reload_and_pin(tab, networks, example, tmp_path):
    ill = '.box[data-node="Condition"] [data-state="present"] .value'
    bnet.draw(example("screening")).save(tmp_path / "page.html")
    with closing(bnet.view(networks / "screening.bn", browser=False)) as viewer:
        for url in (viewer.url, (tmp_path / "page.html").as_uri()):
            tab.load("navigate", url=url)
            tab.click('.box[data-node="Test"] [data-state="positive"]')
            tab.find(ill, "16.1%")
            tab.find("#moved", "Retest")  # this comes a moment later, above the sliders
            tab.click('input[aria-label="prevalence"]')  # the middle of the slider: 50%
            tab.find(ill, "95.")
            tab.load("reload")
            tab.find(ill, "95.")
            tab.type("/cond")
            tab.click('[aria-label="Pin Condition"]')
            tab.find("#advice", "Retest")
    bnet.draw(example("oil")).save(tmp_path / "oil.html")
    tab.load("navigate", url=(tmp_path / "oil.html").as_uri())
    tab.find("#worth", "22.50")
    tab.click('.box[data-node="Structure"] [data-state="diffuse"]')
    tab.find("#worth", "-10.00")
