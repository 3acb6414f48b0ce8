"""Draws a network: its structure, its tables or its beliefs."""

from typing import Unpack

import graphviz

from bnet.drawing import labels, style
from bnet.drawing.cards import Card, make_cards, prior_beliefs, shown_nodes
from bnet.drawing.definitions import definition
from bnet.drawing.outline import Box, Outline
from bnet.drawing.picture import Picture, graph_picture
from bnet.drawing.wiring import Wiring
from bnet.inference import Given, Options, posteriors, scenario
from bnet.model import Network
from bnet.model.names import Names

_MOST_TABLE_ROWS, _MOST_TABLE_COLUMNS = 18, 8
_LONGEST_TOOLTIP = 1000
_MEANINGS = {"observed": "observed", "weighed": "uncertain finding", "set": "set by intervention"}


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
    """A diagram. Any finding adds posterior bars, with the prior beside them."""
    case, outline = scenario(network, given, **options), Outline(network, around, depth)
    is_conditioned = bool(case.findings or case.interventions)
    cards: dict[str, Card] = {}
    priors = None
    if beliefs or is_conditioned:
        names = shown_nodes(outline, case)
        found = posteriors(case, names)
        priors = prior_beliefs(case, names) if is_conditioned else None
        cards = {box.key: c for box, c in zip(outline.boxes, make_cards(outline, found, priors))}

    def look(box: Box) -> dict[str, str]:
        return _look(network, box, cards.get(box.key), tables)

    graph = Wiring(outline, look, {action.node for action in case.interventions}).graph
    caption = [labels.cell(labels.text(network.title, bold=True))] if network.title else []
    if is_conditioned:
        caption.append(labels.cell(_legend(list(cards.values()), priors is not None)))
        if outside := [f.label for f in case.findings if f.node not in outline.box_of]:
            caption.append(labels.cell(labels.small(f"also given {', '.join(outside)}")))
    if caption:
        graph.attr(label=f"<{labels.table([labels.cell(height=6), *caption], cellpadding=2)}>")
    return graph_picture(graph)


def heading(box: Box) -> tuple[str, list[str]]:
    """A box's name, and the remarks beneath it."""
    title, hidden = box.members[0].title, box.hidden_neighbours
    remarks = [" ".join(title.split())] if title else []
    return box.name, remarks + [f"+ {hidden:,} not shown"] * bool(hidden)


def _look(network: Network, box: Box, card: Card | None, tables: bool) -> dict[str, str]:
    node, (name, remarks) = box.members[-1], heading(box)
    about = " ".join(node.description.split()) or box.name
    tooltip = graphviz.nohtml(labels.inert(about, _LONGEST_TOOLTIP).replace('"', "&quot;"))
    parts = labels.beliefs(card) if card else []
    if tables:
        parts += labels.numbers(definition(network, node, _MOST_TABLE_ROWS, _MOST_TABLE_COLUMNS))
    if parts:
        return {
            "label": labels.box(name, remarks, card.role if card else "", parts),
            "tooltip": tooltip,
        }
    return {
        "label": f"<{'<BR/>'.join([labels.text(name), *map(labels.small, remarks)])}>",
        "tooltip": tooltip,
        "shape": "ellipse" if node.is_gaussian else "box",
        "style": "filled,rounded",
        "fillcolor": style.PALE,
        "color": style.LINE,
        "margin": "0.14,0.06",
        "height": "0.4",
    }


def _legend(cards: list[Card], has_prior: bool) -> str:
    entries = {"posterior": style.POSTERIOR, **({"prior": style.PRIOR} if has_prior else {})}
    roles = {card.role for card in cards}
    entries |= {text: style.ROLES[role][0] for role, text in _MEANINGS.items() if role in roles}
    cells = [
        labels.cell(labels.table([labels.block(14, 8, colour)])) + labels.cell(labels.small(text))
        for text, colour in entries.items()
    ]
    return labels.table([labels.cell(width=6).join(cells)], cellpadding=2)
