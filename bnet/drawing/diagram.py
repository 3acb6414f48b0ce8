"""Draws a network: its structure, its tables or its beliefs."""

from collections.abc import Collection, Sequence
from functools import partial
from itertools import pairwise
from typing import Unpack

import graphviz

from bnet.diagnostics import listing
from bnet.drawing import boxes, style
from bnet.drawing.boxes import BoxStyle
from bnet.drawing.cards import (
    Card,
    answers,
    finding_roles,
    has_conditions,
    make_card,
    prior_answers,
)
from bnet.drawing.graph import DotGraph
from bnet.drawing.outline import Box, Outline
from bnet.drawing.picture import Picture, dot_picture, render_dot
from bnet.errors import BnetError
from bnet.findings.conditions import Options
from bnet.findings.parsing import Given
from bnet.inference import Scenario, scenario
from bnet.model import Network
from bnet.model.names import Names

_MEANINGS = {"observed": "observed", "weighed": "uncertain finding", "set": "set by intervention"}
_MOST_BOXES_DRAWN = 300


def draw(
    network: Network,
    given: Given = None,
    *,
    beliefs: bool = False,
    tables: bool = False,
    around: Names = None,
    depth: int = 1,
    **options: Unpack[Options],
) -> Picture:
    """A diagram of a network. Any finding adds posterior bars, with the prior beside them.

    A model with event trees is drawn as those, unless `around` or `tables` asks for its nodes.
    Saved as `.html`, it is an interactive page that opens with these findings.

    Args:
        network: The model.
        given: Findings, as for `query`.
        beliefs: Show bars of probability even without findings.
        tables: Show each node's own numbers.
        around: Show only these nodes and their neighbours.
        depth: How many edges away a neighbour may be.
        options: `likelihood`, `do`, `max_memory` and `max_operations`, as for `query`.

    >>> picture = bnet.draw(bnet.load("networks/screening.bn"), {"Test": "positive"})
    >>> "16.1%" in picture.svg
    True
    """
    # A plant has too many boxes for an outline, and its event trees need none.
    is_tree = network.event_trees and around is None and not tables
    outline = None if is_tree else Outline(network, around, depth)
    # The structure alone needs no numbers, and no strategy for its decisions.
    is_asked = beliefs or has_conditions(given, options)
    case = scenario(network, given, **options) if is_asked else None
    source = _source(network, outline, case, tables, options)
    return dot_picture(source, partial(page, outline or network, case))


def _source(
    network: Network, outline: Outline | None, case: Scenario | None, tables: bool, options: Options
) -> str:
    if outline is None:
        from bnet.drawing.event_trees import event_tree_graph

        graph = event_tree_graph(network, case or scenario(network, **options))
        remarks = _conditions(case, ()) if case else []
    else:
        cards, remarks = _beliefs(outline, case) if case else ({}, [])
        looks, roles = BoxStyle(outline), finding_roles(case) if case else {}
        cut = [name for name, role in roles.items() if role == "set"]
        graph = DotGraph(outline, lambda b: looks.full(b, cards.get(b.key), tables), cut).graph
    if network.recipe and (changed := network.recipe.overrides):
        values = (f"{name} = {float(value):.15g}" for name, value in changed.items())
        remarks += boxes.lines(f"with {', '.join(values)}")
    title = [boxes.text(network.title, bold=True)] if network.title else []
    return _captioned(graph, title + remarks)


def draw_path(
    network: Network, path: Sequence[str], given: Collection[str] = (), caption: str = ""
) -> Picture:
    """The structure, with the edges between consecutive nodes of `path` lit and `given` dark."""
    outline = Outline(network, apart=[*path, *given])
    looks = BoxStyle(outline)

    def look(box: Box) -> dict[str, str]:
        name = box.members[0].name
        role = "observed" if name in given else "weighed" if name in path else ""
        lit = {"color": style.POSTERIOR, "penwidth": "2"} if name in path else {}
        return looks.plain(box, role) | lit

    graph = DotGraph(outline, look, lit=list(pairwise(path))).graph
    return dot_picture(_captioned(graph, boxes.lines(caption)))


def page(shown: Outline | Network, case: Scenario | None, pins: Sequence[str] = ()) -> str:
    """The interactive page as one file. Where scripts do not run, it shows the beliefs."""
    # A still picture starts sooner without it.
    from bnet.drawing.page.single_file import single_file

    outline = Outline(shown) if isinstance(shown, Network) else shown

    def still() -> bytes:
        network = outline.network
        return render_dot(_source(network, outline, case or scenario(network), False, {}), "svg")

    return single_file(outline, case, pins, still)


def _beliefs(outline: Outline, case: Scenario) -> tuple[dict[str, Card], list[str]]:
    """Each box's card, and the lines that explain them."""
    names, roles = list(outline.box_of), finding_roles(case)
    found, is_conditioned = answers(case, names), bool(case.findings or case.interventions)
    before = prior_answers(case, names) if is_conditioned else None
    cards = {box.key: make_card(box, found, before, roles) for box in outline.boxes}
    lines = [_legend(list(cards.values()), before is not None)] if is_conditioned else []
    lines += _conditions(case, outline.box_of)
    return cards, lines + [line for text in found.advice for line in boxes.lines(text)]


def _conditions(case: Scenario, shown: Collection[str]) -> list[str]:
    """The findings that have no box."""
    lines = []
    for words, findings in (("given", case.findings), ("set", case.interventions)):
        if outside := [f.label for f in findings if f.node not in shown]:
            lines += boxes.lines(f"{'also ' * bool(shown)}{words} {listing(outside, 40)}")
    return lines


def _captioned(graph: graphviz.Digraph, lines: list[str]) -> str:
    if lines:
        cells = [boxes.cell(height=6), *map(boxes.cell, lines)]
        graph.attr(label=f"<{boxes.table(cells, cellpadding=2)}>")
    return str(graph.source)


def _legend(cards: list[Card], has_prior: bool) -> str:
    entries = {"posterior": style.POSTERIOR, **({"prior": style.PRIOR} if has_prior else {})}
    roles = {card.role for card in cards}
    entries |= {text: style.ROLES[role][0] for role, text in _MEANINGS.items() if role in roles}
    cells = [
        boxes.cell(boxes.table([boxes.block(14, 8, colour)])) + boxes.cell(boxes.small(text))
        for text, colour in entries.items()
    ]
    return boxes.table([boxes.cell(width=6).join(cells)], cellpadding=2)


def network_svg(network: Network) -> str | None:
    """How a notebook shows a network. With None it shows text, since a big layout is slow."""
    try:
        return draw(network).svg if len(Outline(network).boxes) <= _MOST_BOXES_DRAWN else None
    except BnetError:
        return None
