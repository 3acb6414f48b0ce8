"""Draws event trees: functions across the top, and sequences with their probabilities at the right.

The picture is one table, whose cells' borders are the branches. So the text sets every size.
"""

import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import groupby

import graphviz

from bnet.drawing import boxes, style
from bnet.drawing.cards import answers
from bnet.drawing.graph import new_graph
from bnet.errors import TooLarge
from bnet.inference import Scenario
from bnet.model import Network, Node, When, mentioned
from bnet.model.event_trees import EventTree, Path
from bnet.numerals import probability_text
from bnet.results.distributions import Marginal

MAX_PATHS = 1000
_HEADING_WIDTH = 12


def event_tree_graph(network: Network, case: Scenario) -> graphviz.Digraph:
    paths = [path for tree in network.event_trees for path in tree.paths]
    if len(paths) > MAX_PATHS:
        message = f"these event trees have {len(paths):,} paths, and the limit is {MAX_PATHS:,}"
        raise TooLarge(message, help="--around draws the gates near a node")
    chances, totals = _chances(case, paths)
    tables = []
    # A named branch stands under the headings of its own tree.
    for _, group in groupby(network.event_trees, lambda tree: tree.functions):
        trees = list(group)
        columns = _columns(trees)
        rows = [_headings(trees[0], columns, bool(totals))]
        for tree in trees:
            for lines, path in zip(_lines(tree, columns), tree.paths):
                rows.append(lines + _outcome(network, path, chances[path], totals))
            rows.append(boxes.cell(height=12))
        tables.append(boxes.cell(boxes.table(rows)))
    graph = new_graph()
    graph.node("trees", f"<{boxes.table(tables)}>", tooltip=" ")
    return graph


def _chances(case: Scenario, paths: list[Path]) -> tuple[dict[Path, str], dict[str, str]]:
    """Each path's, and that of each sequence in which several end."""
    counts, mark = Counter([path.end for path in paths]), "_" * max(map(len, case.original.nodes))
    names = {p: f"{mark}{n}" if counts[p.end] > 1 else p.end for n, p in enumerate(paths)}
    gates = [
        Node(name, ("taken", "not"), mentioned(path.event), When(path.event))
        for path, name in names.items()
        if name != path.end
    ]
    shared = {path.end for path in paths if counts[path.end] > 1 and not path.transfers}
    case = Scenario(case.original.with_nodes(gates), case.findings, case.budget, case.interventions)
    beliefs = answers(case, [*names.values(), *sorted(shared)]).beliefs

    def text(name: str) -> str:
        belief = beliefs.get(name)
        return probability_text(belief.probabilities[0]) if isinstance(belief, Marginal) else "?"

    return {path: text(name) for path, name in names.items()}, {n: text(n) for n in shared}


def _columns(trees: list[EventTree]) -> list[str]:
    """The functions that are asked about. One that is asked out of turn gets another column."""
    paths = [path for tree in trees for path in tree.paths]
    asked = {function for path in paths for function, _ in path.turns}
    columns = [function for function in trees[0].functions if function in asked]
    for path in paths:
        _places(path, columns)
    return columns


def _places(path: Path, columns: list[str]) -> list[int]:
    places = [-1]
    for function, _ in path.turns:
        columns += [function] * (function not in columns[places[-1] + 1 :])
        places.append(columns.index(function, places[-1] + 1))
    return places[1:]


def _wrapped(words: str, bold: bool = False) -> list[str]:
    lines = textwrap.wrap(words, _HEADING_WIDTH, max_lines=5, placeholder="…")
    return [boxes.text(line, style.INK, style.SMALL_SIZE, bold) for line in lines]


def _headings(tree: EventTree, columns: list[str], has_totals: bool) -> str:
    texts = [[*_wrapped(name, bold=True), *_wrapped(tree.functions[name])] for name in columns]
    last = ["sequence", "probability", *["all its paths"] * has_totals]
    texts = [[], *texts, *[[boxes.text(word, size=style.SMALL_SIZE, bold=True)] for word in last]]
    look = {"bgcolor": style.PALE, "border": 1, "color": style.PAPER, "cellpadding": 5}
    return "".join(boxes.cell("<BR/>".join(lines), valign="TOP", **look) for lines in texts)


def _lines(tree: EventTree, columns: list[str]) -> Iterator[str]:
    """A row of cells for each path. A fork's first path goes straight on, and the others drop."""
    places = [_places(path, columns) for path in tree.paths]
    sides = [[""] * (len(columns) + 1) for _ in tree.paths]
    texts = [[""] * (len(columns) + 1) for _ in tree.paths]
    latest: dict[object, int] = {}  # by fork, the row in which it last had a path
    texts[0][0] = boxes.text(tree.start, bold=True)
    for row, path in enumerate(tree.paths):
        before = tree.paths[row - 1].turns if row else ()
        depth = next((n for n, (a, b) in enumerate(zip(path.turns, before)) if a != b), 0)
        first = places[row][depth] + 1 if row else 0
        for above in range(latest[path.turns[:depth]] + 1, row + 1) if row else ():
            sides[above][first] += "L"
        sides[row][first:] = [own + "B" for own in sides[row][first:]]
        for step in range(depth, len(path.turns)):
            latest[path.turns[:step]] = row
            texts[row][places[row][step] + 1] = boxes.small(path.turns[step][1])
    yield from ["".join(map(_line, *row)) for row in zip(sides, texts)]


def _line(sides: str, text: str) -> str:
    border = {"border": 1, "sides": sides, "color": style.INK} if sides else {}
    return boxes.cell(text, align="LEFT", valign="BOTTOM", cellpadding=3, **border)


def _outcome(network: Network, path: Path, chance: str, totals: Mapping[str, str]) -> str:
    ink = style.LINE if chance == "0" else style.INK
    name = "" if path.end in path.transfers else boxes.text(f" {path.end}", ink)
    if about := style.short(network.nodes[path.end].description, 40):
        name += boxes.small(f"  {about}")
    if path.transfers:
        name += boxes.text(f" → {', '.join(path.transfers)}", style.POSTERIOR)
    numbers = [
        boxes.text(chance, ink),
        *[boxes.text(totals.get(path.end, ""), style.MUTED)] * bool(totals),
    ]
    look = {"valign": "BOTTOM", "cellpadding": 3, "border": 1, "sides": "B", "color": style.PALE}
    cells = [boxes.cell(number, align="RIGHT", **look) for number in numbers]
    return boxes.cell(name, align="LEFT", **look) + "".join(cells)
