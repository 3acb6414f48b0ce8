"""What a click in the viewer costs, from the click to the painted frame."""

import random
import shutil
import statistics
import time
from contextlib import closing

import bnet
from bnet.editor.view import board
from tests.benchmarks import harness

_CLICK = """(row) => new Promise((done) => {
  const start = performance.now();
  new MutationObserver((_, observer) => {
    observer.disconnect();
    const updated = performance.now() - start;
    requestAnimationFrame(() => setTimeout(() => done([updated, performance.now() - start])));
  }).observe(row.querySelector(".value"), { childList: true });
  row.dispatchEvent(new MouseEvent("click", { bubbles: true }));
})"""


def run():
    from playwright.sync_api import sync_playwright

    columns = ["all marginals", "click to new bars", "click to painted frame", "new layouts"]
    harness.print_header("The viewer, median ms of 20 clicks", "network", *columns)
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for name in ("alarm", "hepar2"):
            path = harness.public_networks()[name]
            network = bnet.load(path)
            given, clicks, queries = {}, [], []
            case = {node: cells[0] for node, cells in bnet.sample(network, 1, seed=0).items()}
            with closing(bnet.view(path, browser=False)) as viewer:
                page.goto(viewer.url)
                layouts = board._laid_out.cache_info().misses
                for node in random.Random(0).sample(list(case), 20):
                    given[node] = case[node]
                    page.wait_for_timeout(200)
                    start = time.perf_counter()
                    bnet.query(network, None, given)
                    queries.append(1e3 * (time.perf_counter() - start))
                    row = page.locator(f'[data-node="{node}"] [data-state="{case[node]}"]')
                    clicks.append(row.evaluate(_CLICK))
                layouts = board._laid_out.cache_info().misses - layouts
            harness.print_row(name, *map(statistics.median, [queries, *zip(*clicks)]), layouts)
