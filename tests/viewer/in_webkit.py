"""The main path in WebKit. It needs a display, so it runs only when it is named:

apt-get install webkit2gtk-driver xvfb xauth
xvfb-run -a pytest tests/viewer/in_webkit.py
"""

import http.client
import json
import socket
import subprocess
import time
from contextlib import closing, suppress

import pytest

from tests.viewer.main_path import Tab, observe_slide_reload_and_pin


class WebKit(Tab):
    def __init__(self, port):
        self.port, self.session = port, "/session"
        for _ in range(100):
            with suppress(ConnectionRefusedError):
                self.session += "/" + self.send("", capabilities={})["sessionId"]
                return
            time.sleep(0.1)
        pytest.fail("WebKitWebDriver does not listen")

    def send(self, path, method="POST", **body):
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request(method, self.session + path, json.dumps(body))
            response = connection.getresponse()
            value = json.load(response)["value"]
        assert response.status == 200, value
        return value

    def load(self, url=None):
        return self.send("/url", url=url) if url else self.send("/refresh")

    def evaluate(self, expression):
        return self.send("/execute/sync", script=f"return {expression}", args=[])

    def perform(self, source):
        mouse = {"parameters": {"pointerType": "mouse"}} if source["type"] == "pointer" else {}
        self.send("/actions", actions=[source | mouse])

    def close(self):
        self.send("", "DELETE")


@pytest.fixture
def tab():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with subprocess.Popen(["WebKitWebDriver", f"--port={port}"]) as driver:
        try:
            with closing(WebKit(port)) as tab:
                yield tab
        finally:
            driver.terminate()


@pytest.mark.filterwarnings("ignore::bnet.Note")
def test_observe_slide_reload_and_pin(tab, networks, example, tmp_path):
    observe_slide_reload_and_pin(tab, networks, example, tmp_path)
