"""The main path, served and as one file, for the browsers that Playwright does not drive."""

import json
from abc import ABC, abstractmethod
from contextlib import closing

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


class Tab(ABC):
    @abstractmethod
    def load(self, url=None):
        """Without an address, it reloads."""

    @abstractmethod
    def evaluate(self, expression):
        """What a promise resolves with."""

    @abstractmethod
    def perform(self, source):
        """Performs one of WebDriver's sources of actions."""

    def find(self, selector, text=""):
        return json.loads(self.evaluate(f"({WAIT})(...{json.dumps([selector, text])})"))

    def act(self, device, actions):
        self.perform({"type": device, "id": device, "actions": actions})

    def click(self, selector):
        x, y = map(round, self.find(selector))
        presses = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        self.act("pointer", [{"type": "pointerMove", "x": x, "y": y}, *presses])

    def type(self, text):
        self.act("key", [{"type": t, "value": key} for key in text for t in ("keyDown", "keyUp")])


def observe_slide_reload_and_pin(tab, networks, example, tmp_path):
    ill = '.box[data-node="Condition"] [data-state="present"] .value'
    bnet.draw(example("screening")).save(tmp_path / "page.html")
    with closing(bnet.view(networks / "screening.bn", browser=False)) as viewer:
        for url in (viewer.url, (tmp_path / "page.html").as_uri()):
            tab.load(url)
            tab.click('.box[data-node="Test"] [data-state="positive"]')
            tab.find(ill, "16.1%")
            tab.find("#moved", "Retest")  # this comes a moment later, above the sliders
            tab.click('input[aria-label="prevalence"]')  # the middle of the slider: 50%
            tab.find(ill, "95.")
            tab.load()
            tab.find(ill, "95.")
            tab.type("/cond")
            tab.click('[aria-label="Pin Condition"]')
            tab.find("#advice", "Retest")
    bnet.draw(example("oil")).save(tmp_path / "oil.html")
    tab.load((tmp_path / "oil.html").as_uri())
    tab.find("#worth", "22.50")
    tab.click('.box[data-node="Structure"] [data-state="diffuse"]')
    tab.find("#worth", "-10.00")
    tab.find("#moved", "32.50 → 0")
