"""The main path in Firefox, served and as one file.

Playwright drives only its own build of Firefox, so this speaks WebDriver BiDi to the installed one.
"""

import json
import shutil
import subprocess

import pytest

from tests.viewer.main_path import Tab, observe_slide_reload_and_pin


class Firefox(Tab):
    def __init__(self, socket):
        self.socket = socket
        self.send("session.new", capabilities={})
        self.context = self.send("browsingContext.create", type="tab")["context"]

    def send(self, method, **params):
        self.socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        reply = json.loads(self.socket.recv(60))
        assert reply["type"] == "success", reply
        return reply["result"]

    def load(self, url=None):
        how, params = ("navigate", {"url": url}) if url else ("reload", {})
        self.send(f"browsingContext.{how}", context=self.context, wait="complete", **params)

    def evaluate(self, expression):
        target = {"context": self.context}
        found = self.send(
            "script.evaluate", expression=expression, target=target, awaitPromise=True
        )
        assert found["type"] == "success", found["exceptionDetails"]["text"]
        return found["result"]["value"]

    def perform(self, source):
        self.send("input.performActions", context=self.context, actions=[source])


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
                yield Firefox(socket)
        finally:
            firefox.terminate()


@pytest.mark.filterwarnings("ignore::bnet.Note")
def test_observe_slide_reload_and_pin(tab, networks, example, tmp_path):
    observe_slide_reload_and_pin(tab, networks, example, tmp_path)
