import shutil
import threading
from types import SimpleNamespace

import pytest

import bnet
from bnet.editor.view import server
from tests.viewer.browsing import launch


@pytest.fixture(scope="package")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        if (browser := launch(driver)) is None:
            pytest.skip("there is no Chromium on PATH")
        playwright.expect.set_options(timeout=15_000)
        yield browser
        browser.close()


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path_factory):
    """The viewer keeps its scenes here, and not among the user's."""
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setattr(server, "cache_path", lambda name: str(folder / name))


@pytest.fixture
def device():
    return {"viewport": {"width": 1280, "height": 800}}


@pytest.fixture
def page(browser, device):
    """A tab that fails the test on any script error, dialog or outside request."""
    page, mishaps = browser.new_page(**device), []
    own = ("http://127.0.0.1:", "file:", "blob:", "data:", "about:")
    page.set_default_timeout(15_000)
    page.on("pageerror", mishaps.append)
    page.on("dialog", mishaps.append)
    page.on("request", lambda request: request.url.startswith(own) or mishaps.append(request.url))
    yield page
    page.close()
    assert not mishaps


@pytest.fixture
def model(networks, tmp_path):
    """A file to edit: a copy of the example with this name, or else this text."""

    def write(source):
        if " " not in source:
            return shutil.copy(networks / f"{source}.bn", tmp_path / f"{source}.bn")
        (tmp_path / "model.bn").write_text(source, encoding="utf-8")
        return tmp_path / "model.bn"

    return write


@pytest.fixture
def served(page, model):
    """Opens a model in the viewer. Its answers are held back while `replies` is cleared."""
    viewers, replies = [], threading.Event()
    replies.set()

    def serve(source, *given, **options):
        path = model(source) if isinstance(source, str) else source
        viewers.append(viewer := bnet.view(path, *given, browser=False, **options))
        answer = viewer.actions["answer"]
        viewer.actions["answer"] = lambda request: replies.wait(30) and answer(request)
        page.goto(viewer.url)
        page.wait_for_selector("body:not([data-status=working])")
        return SimpleNamespace(path=path, replies=replies, viewer=viewer)

    yield serve
    replies.set()
    for viewer in viewers:
        viewer.close()


@pytest.fixture(params=["served", "sent"])
def opened(request, model):
    """Opens a model in the viewer, and then as a single file."""
    show = request.getfixturevalue(request.param)
    if request.param == "served":
        return show
    return lambda source, *given, **options: show(
        bnet.load(model(source) if isinstance(source, str) else source), *given, **options
    )


@pytest.fixture
def sent(page, tmp_path):
    """Opens a network as a single file."""

    def send(network, *given, **options):
        path = tmp_path / f"page{len(list(tmp_path.iterdir()))}.html"
        bnet.draw(network, *given, **options).save(path)
        page.goto(path.as_uri())
        page.wait_for_selector("body:not([data-status=working])")
        return path

    return send
