"""The Graphviz graph of an outline: boxes in their plates and submodels, gates, and arrows."""

from collections.abc import Callable, Collection, Iterable
from itertools import count
from typing import assert_never

import graphviz
import networkx as nx

from bnet.diagnostics import listing
from bnet.drawing import boxes, style
from bnet.drawing.outline import Box, Outline
from bnet.model import (
    AllOf,
    AnyOf,
    Count,
    Event,
    In,
    Kind,
    Measured,
    NoisyMax,
    Not,
    Threshold,
    When,
    Yields,
    mentioned,
)
from bnet.numerals import exact_text

_MOST_BOXES_WITH_EDGE_LABELS = 80
_MOST_GATES_OF_A_NODE = 12
_MOST_ARROWS_CURVED = 400
_WIDEST_LAYER, _MOST_FOLDS = 10, 4
_WIDE_BOXES_ACROSS = 5  # so many boxes with bars can be read side by side on a screen


def new_graph() -> graphviz.Digraph:
    font = {"fontname": style.FONT, "fontsize": str(style.FONT_SIZE), "fontcolor": style.INK}
    return graphviz.Digraph(
        "bnet",
        graph_attr={**font, "bgcolor": style.PAPER, "pad": "0.15", "nodesep": "0.3"},
        node_attr={**font, "shape": "plain"},
        edge_attr={**font, "color": style.LINE, "arrowsize": "0.7", "penwidth": "1.1"},
    )


def _gate_name(event: AllOf | AnyOf | Count | Not) -> str:
    if not isinstance(event, Count):
        return {AllOf: "AND", AnyOf: "OR", Not: "NOT"}[type(event)]
    total, least, most = len(event.events), event.least, event.most
    if least == most:
        return f"{least} of {total}"
    bounds = f"≥ {least}" if most >= total else f"≤ {most}" if least <= 0 else f"{least}–{most}"
    return f"{bounds} of {total}"


def _gates_in(event: Event) -> int:
    if isinstance(event, AllOf | AnyOf | Count):
        return 1 + sum(map(_gates_in, event.events))
    return _gates_in(event.event) + 1 if isinstance(event, Not) else 0


class DotGraph:
    """`cut` holds the nodes whose incoming arrows an intervention has cut.

    `lit` holds pairs of neighbours whose arrows stand out. Gates would hide them, and are left out.
    """

    def __init__(
        self,
        outline: Outline,
        look: Callable[[Box], dict[str, str]],
        cut: Collection[str] = (),
        lit: Collection[tuple[str, str]] = (),
        has_wide_boxes: bool = False,
    ) -> None:
        self.outline, self.graph = outline, new_graph()
        self._numbers = count()
        self._arrows: dict[tuple[str, str], dict[str, None]] = {}  # each with its labels
        self._wired: set[str] = set()  # the boxes that lead into the gates of the latest box
        self._clusters: dict[tuple[str, ...], graphviz.Digraph] = {(): self.graph}
        self._severed = {box.key for box in outline.boxes if box.members[0].name in cut}
        self._severed -= {box.key for box in outline.boxes if box.members[-1].name not in cut}
        self._lit = {frozenset(outline.box_of[name].key for name in pair) for pair in lit}
        for box in outline.boxes:
            self._add(box, look(box))
        for path in sorted(filter(None, self._clusters), key=len, reverse=True):
            self._clusters[path[:-1]].subgraph(self._clusters[path])
        self._draw_arrows(self._fold_wide_layers(has_wide_boxes))
        if len(self._arrows) > _MOST_ARROWS_CURVED:
            # Full effort takes minutes on a thousand nodes, for a picture that is no clearer.
            self.graph.attr(splines="line", nslimit="2", nslimit1="2", mclimit="0.3")

    def _cluster(self, label: str, **attributes: str) -> graphviz.Digraph:
        cluster = graphviz.Digraph(f"cluster_{next(self._numbers)}")
        cluster.attr(label=f"<{boxes.small(label)}>", color=style.LINE, tooltip=" ", **attributes)
        return cluster

    def _submodel(self, path: tuple[str, ...]) -> graphviz.Digraph:
        if path not in self._clusters:
            self._submodel(path[:-1])
            look = {"style": "dashed,rounded", "labeljust": "l", "class": "submodel"}
            self._clusters[path] = self._cluster(path[-1], **look)
        return self._clusters[path]

    def _add(self, box: Box, look: dict[str, str]) -> None:
        home = inside = self._submodel(box.submodel)
        if box.is_plate:
            times = f"× {len(box.members):,}"
            inside = self._cluster(times, style="rounded", labelloc="b", labeljust="r")
        inside.node(box.key, id=box.key, **look)
        self._wired.clear()
        gate = box.members[-1].distribution
        has_gates = box.members[-1].parents and box.key not in self._severed and not self._lit
        if has_gates and isinstance(gate, When | NoisyMax):
            self._wire_gate(inside, box, gate)
        for parent in self.outline.parents(box):
            if (tail := self.outline.box_of[parent].key) not in self._wired:
                self._arrows.setdefault((tail, box.key), {})
        if box.is_plate:
            home.subgraph(inside)

    def _wire_gate(self, home: graphviz.Digraph, box: Box, gate: When | NoisyMax) -> None:
        node = box.members[-1]
        events = (gate.event,) if isinstance(gate, When) else gate.causes
        is_simple = sum(map(_gates_in, events)) <= _MOST_GATES_OF_A_NODE
        if isinstance(gate, When) and is_simple:
            self._wire_event(home, gate.event, box.key)
            return
        noisy = "noisy OR" if len(node.states) == 2 else "noisy MAX"
        key = self._gate(home, "when" if isinstance(gate, When) else noisy, box.key, "invhouse")
        for event in events if is_simple else ():
            self._wire_event(home, event, key)
        for parent in () if is_simple else self.outline.parents(box):
            self._join(parent, key)

    def _join(self, name: str, head: str, texts: Iterable[str] = ()) -> None:
        if box := self.outline.box_of.get(name):
            self._wired.add(box.key)
            self._arrows.setdefault((box.key, head), {}).update(dict.fromkeys(texts))

    def _gate(self, home: graphviz.Digraph, name: str, head: str, shape: str) -> str:
        key = f"g{next(self._numbers)}"
        look = {"style": "filled", "fillcolor": style.TRACK, "color": style.MUTED, "tooltip": " "}
        size = {"width": "0.55", "height": "0.4", "margin": "0.02,0"}
        home.node(key, f"<{boxes.text(name, size=9)}>", shape=shape, **look, **size)
        self._arrows[key, head] = {}
        return key

    def _wire_event(self, home: graphviz.Digraph, event: Event, head: str) -> None:
        match event:
            case In():
                states = self.outline.network.nodes[event.node].states
                self._join(event.node, head, [states[state] for state in sorted(event.states)])
            case Threshold() | Measured():
                sign = ">" if isinstance(event, Threshold) else "="
                self._join(event.node, head, [f"{sign} {exact_text(event.value)}"])
            case Not(Threshold(name, value)):
                self._join(name, head, [f"≤ {exact_text(value)}"])
            case Yields():
                key = self._gate(home, f" {event.text or 'formula'} ", head, "box")
                for name in mentioned(event):
                    self._join(name, key)
            case AllOf() | AnyOf() | Count() | Not():
                shape = {AllOf: "invtrapezium", Not: "circle"}.get(type(event), "invhouse")
                key = self._gate(home, _gate_name(event), head, shape)
                for part in (event.event,) if isinstance(event, Not) else event.events:
                    self._wire_event(home, part, key)
            case _:
                assert_never(event)

    def _fold_wide_layers(self, has_wide_boxes: bool) -> dict[str, int]:
        """Turn a wide, shallow graph on its side, and say how many layers each leaf moves on.

        A diagnostic network would otherwise be one long strip of findings.
        """
        graph = nx.DiGraph(list(self._arrows))
        layers = list(nx.topological_generations(nx.condensation(graph)))
        widest = max(map(len, layers), default=0)
        overflows = has_wide_boxes and len(layers) <= _WIDE_BOXES_ACROSS < widest
        if widest <= max(_WIDEST_LAYER, 1.5 * len(layers)) and not overflows:
            return {}
        self.graph.attr(rankdir="LR", nodesep="0.12")
        leaves = [key for key in graph if not graph.out_degree(key)]
        columns = min(_MOST_FOLDS, 1 + widest // _WIDEST_LAYER)
        return {key: 1 + place % columns for place, key in enumerate(leaves)}

    def _draw_arrows(self, reach: dict[str, int]) -> None:
        is_labelled = len(self.outline.boxes) <= _MOST_BOXES_WITH_EDGE_LABELS
        decisions = {box.key for box in self.outline.boxes if box.kind is Kind.DECISION}
        for (tail, head), texts in self._arrows.items():
            look = {"id": f"{tail}-{head}", "tooltip": " "}
            if head in reach:
                look["minlen"] = str(reach[head])
            if head in decisions:
                look["style"] = "dashed"
            if head in self._severed:
                look |= {"style": "dashed", "color": style.FORCED, "arrowhead": "tee"}
            if frozenset((tail, head)) in self._lit:
                look |= {"color": style.POSTERIOR, "penwidth": "2.6"}
            if is_labelled and texts:
                look["label"] = f"<{boxes.small(' ' + listing(texts, 3))}>"
            self.graph.edge(tail, head, **look)
