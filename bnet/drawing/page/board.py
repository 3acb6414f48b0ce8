"""What the page is given: its own files, a network's layout and nodes, and the findings."""

import json
import math
from collections.abc import Container
from functools import lru_cache
from hashlib import sha256
from importlib.resources import files
from typing import Any, NamedTuple, TypeAlias, assert_never

from bnet.compiler.recipe import TextRecipe
from bnet.diagnostics import display_width
from bnet.drawing import style
from bnet.drawing.graph import DotGraph
from bnet.drawing.outline import Box, Outline, state_labels
from bnet.drawing.picture import render_dot
from bnet.drawing.plots import BINS, MOST_ROWS, positions
from bnet.drawing.tables import definition
from bnet.errors import EvidenceError, QueryError
from bnet.findings.kinds import Finding, Holds, Observed, Randomised, Reading, Weighted
from bnet.findings.parsing import read_findings, read_likelihoods
from bnet.inference import Scenario
from bnet.model import Helper, Intervals, Kind, Network, Node
from bnet.model.network import top_gates
from bnet.numbers.insides import Inside, is_named
from bnet.numerals import exact_text
from bnet.results import posteriors

Json: TypeAlias = dict[str, Any]

MOST_TABLE_ROWS, MOST_TABLE_COLUMNS = 200, 12
# In points. The page draws each box from these, and fits its texts into it.
_METRICS = {"head": 24, "line": 14, "row": 20, "bar": 76, "numbers": 92, "mostRows": MOST_ROWS}
_BINNING = {
    "bins": BINS,
    "least": posteriors.BINS,
    "spike": posteriors.SPIKE,
    "tail": posteriors.TAIL,
    "narrow": posteriors.NARROW,
}
_HEIGHTS = {"plot": 108, "value": 36}
_CHARACTER, _LEAST_WIDTH, _WIDEST_NAME, _WIDEST_STATE = 7.0, 196, 270, 140
_CODE = "<!-- code -->"


def _width(texts: list[str], most: int) -> float:
    """Capitals are wider, and no font can be measured here."""
    sizes = [display_width(text) + 0.3 * sum(map(str.isupper, text)) for text in texts]
    return min(most, _CHARACTER * max(sizes, default=0))


def _numbers(node: Node, is_moving: bool) -> Json:
    """Each state's mean and sd; none where those do not follow from the state alone."""
    if is_moving or node.values is None:
        return {"values": None}
    if not isinstance(node.scale, Intervals):
        return {"values": node.values.tolist()}
    inside = Inside(node)
    if (inside.means != inside.means[0]).any():
        return {"values": None}
    return {"values": inside.means[0].tolist(), "sds": inside.sds[0].tolist()}


def _shape(box: Box, settable: Container[str], is_moving: bool) -> Json:
    node, form = box.members[0], box.form
    labels = state_labels(node) if form == "rows" else []
    body = _HEIGHTS.get(form) or _METRICS["row"] * min(len(labels), MOST_ROWS) + 8
    widths = [
        _width(labels, _WIDEST_STATE) + _METRICS["bar"] + _METRICS["numbers"] + 14,
        1.08 * _width([box.name], _WIDEST_NAME) + 16,
        0.85 * _width(box.remarks, _WIDEST_NAME) + 12,
    ]
    edges = node.scale.edges if isinstance(node.scale, Intervals) else ()
    return {
        "key": box.key,
        "name": box.name,
        "remarks": box.remarks,
        "kind": box.kind.value,
        "form": form,
        "isPending": box.is_pending,
        "canBeSet": node.name in settable and box.kind in (Kind.DISCRETE, Kind.GAUSSIAN),
        "members": [(n.name, " ".join(n.title.split()), n.description) for n in box.members],
        "submodel": box.submodel,
        "states": node.states,
        "labels": labels,
        **_numbers(node, is_moving),
        "edges": [edge if math.isfinite(edge) else None for edge in edges] or None,
        "positions": None if (places := positions(node)) is None else places.tolist(),
        "width": round(max(*widths, _LEAST_WIDTH)),
        "height": _METRICS["head"]
        + _METRICS["line"] * (len(box.remarks) + 2 * box.is_plate)
        + body,
    }


@lru_cache(maxsize=8)
def _laid_out(source: str) -> str:
    return render_dot(source, "svg").decode()


def board(outline: Outline, settable: Container[str]) -> Json:
    """`settable` holds the nodes that the page may set by intervention."""
    network, recipe = outline.network, outline.network.recipe
    compared = {node for name in network.nodes if isinstance(name, Helper) for node in name.reads}

    def moves(node: Node) -> bool:
        """Whether a slider or a finding can move its values inside their intervals."""
        if is_named(node) and isinstance(recipe, TextRecipe) and recipe.parameters_of(node.name):
            return True
        is_compared = node.name in compared and isinstance(node.scale, Intervals)
        return is_compared or getattr(node.distribution, "is_at_midpoints", False)

    # A gate on one node, or one that feeds a table, is only a definition.
    gates = [] if network.sequences else top_gates(network)
    tops = {g.name for g in gates if g.parents[1:] and not network.graph.out_degree(g.name)}
    shapes = {}
    for box in outline.boxes:
        is_top = box.members[0].name in tops
        marked = box._replace(remarks=[*box.remarks, *["top event"] * is_top])
        shapes[box.key] = _shape(marked, settable, moves(box.members[0])) | {"isTop": is_top}

    def look(box: Box) -> dict[str, str]:
        size = {side: str(shapes[box.key][side] / 72) for side in ("width", "height")}
        return {"label": "", "shape": "box", "fixedsize": "true", **size}

    source = DotGraph(outline, look, has_wide_boxes=True).graph.source
    return {
        "key": sha256(json.dumps([source, shapes]).encode()).hexdigest(),
        "svg": _laid_out(source),
        "boxes": list(shapes.values()),
        "metrics": _METRICS,
        "binning": _BINNING,
        "roles": style.ROLES,
    }


def details(network: Network, node: Node) -> Json:
    grid = definition(network, node, MOST_TABLE_ROWS, MOST_TABLE_COLUMNS)
    return {"name": node.name, "grid": grid._asdict()}


class Entry(NamedTuple):
    option: str  # given, likelihood, do or event
    node: str
    value: Any  # a state, a number or an event as text, or each state with its weight

    def findings(self, network: Network) -> list[Finding]:
        if self.option == "event":
            return read_findings(network, str(self.value))
        if self.node not in network.nodes:
            raise EvidenceError(f"there is no node `{self.node}` now")
        if self.option == "likelihood":
            return read_likelihoods(network, {self.node: dict(self.value)})
        return read_findings(network, {self.node: str(self.value)})


def entries_of(case: Scenario) -> list[Entry]:
    nodes = case.original.nodes

    def entry(option: str, finding: Finding) -> Entry:
        match finding:
            case Observed(_, name, state):
                is_choice = nodes[name].kind is Kind.DECISION
                return Entry("given" if is_choice else option, name, nodes[name].states[state])
            case Reading(_, name, value):
                return Entry(option, name, exact_text(value))
            case Randomised(label):
                hint = "write it as the node's table, or draw a picture"
                raise QueryError(f"the page cannot hold the policy {label}", help=hint)
            case Weighted(_, name, weights):
                return Entry("likelihood", name, list(zip(nodes[name].states, weights.tolist())))
            case Holds(label):
                return Entry("event", "", label)
            case _:
                assert_never(finding)

    return [entry("do", f) for f in case.interventions] + [entry("given", f) for f in case.findings]


def sources() -> dict[str, str]:
    """By name, the style sheet and the scripts."""
    folder = files(__package__).joinpath("assets")
    names = sorted(file.name for file in folder.iterdir() if file.name.endswith((".js", ".css")))
    return {name: folder.joinpath(name).read_text("utf-8") for name in names}


def html(code: str) -> str:
    """The page, with the tags that bring its code."""
    return (
        files(__package__).joinpath("assets", "index.html").read_text("utf-8").replace(_CODE, code)
    )
