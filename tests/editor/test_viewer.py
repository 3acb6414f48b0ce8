"""The viewer, in a real browser and over HTTP."""

import http.client
import json
import shlex
import shutil
from contextlib import closing

import pytest

import bnet
from bnet.editor.view import board


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("there is no Chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture
def opened(browser, networks, tmp_path):
    """Opens a copy of an example, and fails on any script error or outside request."""
    viewers, mishaps, page = [], [], browser.new_page()
    page.on("pageerror", mishaps.append)
    page.on("dialog", mishaps.append)
    page.on(
        "request", lambda r: r.url.startswith((viewers[0].url, "blob:")) or mishaps.append(r.url)
    )

    def open_page(name):
        path = tmp_path / f"{name}.bn"
        shutil.copy(networks / path.name, path)
        viewers.append(bnet.view(path, browser=False))
        page.goto(viewers[0].url)
        return page, path

    yield open_page
    page.close()
    viewers[0].close()
    assert not mishaps


def expect(locator):
    from playwright.sync_api import expect

    return expect(locator)


def row(page, node, state):
    return page.locator(f'[data-node="{node}"] [data-state="{state}"]')


def test_click_edit_and_retract(opened, cli, monkeypatch):
    page, path = opened("screening")
    ill = row(page, "Condition", "present").locator(".value")
    expect(ill).to_have_text("1.0%")
    place = ill.bounding_box()["y"]
    with monkeypatch.context() as patch:
        patch.setattr(board, "_laid_out", None)  # a click needs no layout
        row(page, "Test", "positive").click()
        expect(ill).to_have_text("16.1%")
    assert ill.bounding_box()["y"] == place
    assert "0.1610" in cli(*shlex.split(page.inner_text("#command"))[1:]).out

    text = path.read_text()
    path.write_text(text.replace("= 1%", "= 10%"))
    expect(ill).to_have_text("67.9%")
    path.write_text(text.replace("1,           0", "1, 1"))
    expect(page.locator("#error")).to_contain_text("screening.bn:18:22")
    expect(ill).to_have_text("67.9%")
    path.write_text(
        text + '## <img src=x onerror=alert(1)>\nnode "<script>" ("</svg>", b) ~ uniform'
    )
    expect(page.locator("#error")).to_be_hidden()
    expect(ill).to_have_text("16.1%")
    page.get_by_text("<script>", exact=True).click()
    expect(page.locator("#details")).to_contain_text("<img src=x onerror=alert(1)>")
    assert page.locator("body script, body img").count() == 0

    page.get_by_label("prevalence", exact=True).fill("0.3")
    expect(ill).to_have_text("89.1%")
    with page.expect_download() as download:
        page.click("#download")
    assert "89.1%" in download.value.path().read_text()
    row(page, "Test", "positive").click()
    expect(ill).to_have_text("30.0%")


def test_the_keyboard_and_impossible_evidence(opened):
    page, _ = opened("fault_tree")
    expect(row(page, "Cooling", "lost")).to_be_visible()
    for node, steps in (("power", 1), ("cool", 2)):
        page.keyboard.press("/")
        page.keyboard.type(node + "\n")
        for key in ["ArrowDown"] * steps + ["Enter"]:
            page.keyboard.press(key)
    expect(page.locator("#error")).to_contain_text("Power=lost, Cooling=ok")
    page.keyboard.press("Enter")
    expect(page.locator("#error")).to_be_hidden()
    expect(row(page, "Cooling", "lost").locator(".value")).to_have_text("100%")


def test_a_gaussian_value_and_a_finding_that_no_longer_applies(opened):
    page, path = opened("blood_marker")
    page.get_by_label("Observed value of Level").fill("6.5")
    page.keyboard.press("Enter")
    expect(row(page, "Condition", "present").locator(".value")).to_have_text("5.1%")
    path.write_text(path.read_text().replace("Level", "Marker"))
    expect(page.locator("#dropped")).to_contain_text("no node `Level`")
    expect(row(page, "Condition", "present").locator(".value")).to_have_text("1.0%")


def test_it_serves_only_its_own_page(networks):
    with closing(bnet.view(networks / "coin.bn", browser=False)) as viewer:

        def status(method, path, body=None, **headers):
            with closing(http.client.HTTPConnection(*viewer.server_address)) as connection:
                connection.request(method, path, body, headers)
                return connection.getresponse().status

        home, state = viewer.prefix, json.dumps({"findings": [], "parameters": [], "layout": ""})
        assert viewer.server_address[0] == "127.0.0.1"
        assert status("GET", home) == status("POST", home + "state", state) == 200
        assert status("GET", "/") == status("GET", home, Host="other.example") == 403
        assert status("POST", home + "state", state, Origin="http://other.example") == 403
        assert status("GET", home + "../server.py") == status("GET", home + "coin.bn") == 404
        assert status("POST", home + "state", "{") == 400
