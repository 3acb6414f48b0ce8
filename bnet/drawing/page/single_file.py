"""The page as one file that needs neither Python nor a network."""

import gzip
import json
from base64 import b64encode
from collections.abc import Callable, Sequence
from hashlib import sha256

import numpy as np

from bnet.drawing.outline import Outline
from bnet.drawing.page.board import (
    MOST_TABLE_COLUMNS,
    Json,
    board,
    details,
    entries_of,
    html,
    sources,
)
from bnet.drawing.page.formulas import formulas
from bnet.drawing.page.program import program
from bnet.drawing.tables import columns_shown
from bnet.findings.kinds import Holds
from bnet.inference import Scenario
from bnet.model import Kind

_ENTRY = 'import "page/offline.js";'
_STILL = """<noscript>
<style>body {{ display: block; }} header, main, aside {{ display: none; }}</style>
<img class="still" alt="The diagram with its beliefs" src="data:image/svg+xml;base64,{}">
<p class="still">Open this file in a browser to enter findings.</p></noscript></body>"""


def single_file(
    outline: Outline, case: Scenario | None, pins: Sequence[str], still: Callable[[], bytes]
) -> str:
    """The page, which opens with the findings of `case`. `still` draws it for want of scripts."""
    network, sliders = outline.network, formulas(outline.network)
    entries = entries_of(case) if case else []
    forced = [entry.node for entry in entries if entry.option == "do"]
    events = [finding for finding in case.findings if isinstance(finding, Holds)] if case else []
    flat, places = program(network, sliders, forced, events)
    fixed = [
        f"{n} = {x:.15g}" for n, x in network.parameters.items() if n not in sliders.parameters
    ]
    shown = board(outline, forced)
    for box, shape in zip(outline.boxes, shown["boxes"]):
        # A utility's formula has the parameters' values written into it.
        if box.kind is Kind.UTILITY and any(node.name in sliders.cells for node in box.members):
            remarks = shape["remarks"]
            shape["remarks"] = ["follows the sliders" if "= " in r else r for r in remarks]
    model = {
        "board": shown,
        "about": {
            "title": network.title or "A Bayesian network",
            "description": network.description,
            "notes": [f"Fixed in this page: {', '.join(fixed)}."] if fixed else [],
        },
        "parameters": [(n, step, network.parameters[n]) for n, step in sliders.parameters.items()],
        "scene": {"findings": entries, "parameters": [], "pins": pins},
        "details": _all_details(outline),
        "steps": sliders.steps,
        "size": int(flat.size),
        "total": int(flat.total),
        **places,
    }
    indices = {
        "places": flat.constant_places,
        "out": flat.out,
        "left": flat.left,
        "right": flat.right,
    }
    parts = {
        "model": json.dumps(model).encode(),
        "logs": np.asarray(flat.constant_logs, "<f8").tobytes(),
        # Differences are small and repeat, and so they pack well.
        **{
            key: np.diff(array, prepend=0).astype("<i4").tobytes() for key, array in indices.items()
        },
    }
    packed = {key: _base64(gzip.compress(part, 6, mtime=0)) for key, part in parts.items()}
    data = f'<script type="application/json" id="data">{json.dumps(packed)}</script>'
    return html(f"{_code()}\n{data}").replace("</body>", _STILL.format(_base64(still())))


def _all_details(outline: Outline) -> list[Json]:
    network = outline.network
    return [
        details(network, node)
        | {"columns": list(columns_shown(len(node.states), MOST_TABLE_COLUMNS))}
        for box in outline.boxes
        for node in box.members
    ]


def _base64(data: bytes) -> str:
    return b64encode(data).decode()


def _code() -> str:
    """The viewer's own modules, under an import map, since a file cannot import its neighbours."""
    files = sources()
    modules = {
        f"page/{name}": "data:text/javascript;base64,"
        + _base64(text.replace('from "./', 'from "page/').encode())
        for name, text in files.items()
        if name.endswith(".js") and name != "live.js"
    }
    scripts = {"importmap": json.dumps({"imports": modules}), "module": _ENTRY}
    hashes = " ".join(f"'sha256-{_base64(sha256(s.encode()).digest())}'" for s in scripts.values())
    policy = (
        f"default-src 'none'; script-src data: {hashes}; style-src 'unsafe-inline'; img-src data:"
    )
    return "\n".join(
        [
            f'<meta http-equiv="Content-Security-Policy" content="{policy}">',
            f"<style>\n{files['page.css']}</style>",
            *[f'<script type="{kind}">{text}</script>' for kind, text in scripts.items()],
        ]
    )
