"""Which boxes a diagram has: one for each node, or one plate for a long repeat."""

import re
from collections.abc import Collection, Iterator
from functools import partial
from itertools import groupby, islice
from typing import Literal, NamedTuple, assert_never

import networkx as nx

from bnet.arguments import whole
from bnet.diagnostics import listing
from bnet.drawing.plots import positions
from bnet.errors import TooLarge
from bnet.model import (
    Computed,
    Intervals,
    Kind,
    Levels,
    Network,
    Node,
    Pending,
    Utility,
    When,
    member_of,
)
from bnet.model.names import Names, find_nodes, range_name
from bnet.model.tabulation import truth

MAX_BOXES = 1500
MAX_ARROWS = 5000
LONGEST_OPEN_REPEAT = 6
_LONGEST_FORMULA = 44
_INDEX = re.compile(r"(?<=\[)-?[0-9]+(?=\])")


class Box(NamedTuple):
    key: str  # never the user's text, which Graphviz could take for a port
    name: str
    members: tuple[Node, ...]  # all of one kind, with the same states
    remarks: list[str]  # the lines beneath the name

    @property
    def is_plate(self) -> bool:
        return len(self.members) > 1

    @property
    def is_pending(self) -> bool:
        return any(isinstance(node.distribution, Pending) for node in self.members)

    @property
    def kind(self) -> Kind:
        return self.members[0].kind

    @property
    def submodel(self) -> tuple[str, ...]:
        """A plate across the copies of a part stands in one submodel for them all."""
        levels = zip(self.members[0].submodel, self.members[-1].submodel)
        return tuple([range_name(ends) for ends in levels])

    @property
    def form(self) -> Literal["rows", "plot", "value"]:
        """How it shows a belief: as a bar for each state, as a plot, or as one number."""
        match kind := self.kind:
            case Kind.DISCRETE:
                node = self.members[0]
                is_listed = positions(node) is None or (self.is_plate and node.values is None)
                return "rows" if is_listed else "plot"
            case Kind.DECISION:
                return "rows"
            case Kind.GAUSSIAN:
                return "plot"
            case Kind.UTILITY:
                return "value"
            case _:
                assert_never(kind)


def _short(value: float) -> str:
    """A number as it was written, unless that was as a fraction such as 1/3."""
    return text if float(text := f"{value:.9g}") == value else f"{value:.3g}"


def _formula(members: tuple[Node, ...]) -> str:
    """A box's formula. In a plate, the numbers that follow the members' index become `i`."""
    owns = [node.distribution for node in members]
    texts = [own.text if isinstance(own, Computed | Utility) else "" for own in owns]
    if len(set(texts)) == 1 or not texts[-1]:
        return texts[-1] and f"= {texts[-1]}"
    shapes = set()
    for node, text in zip(members, texts):
        index = node.member.indices[-1] if node.member else 0
        shapes.add(_INDEX.sub(partial(_from_index, index), text))
    return f"= {shapes.pop()}" if len(shapes) == 1 else f"{members[-1].name} = {texts[-1]}"


def _from_index(index: int, number: re.Match[str]) -> str:
    return f"i{int(number[0]) - index:+}".removesuffix("+0")


def state_labels(node: Node) -> list[str]:
    """Each state with the numbers that it stands for, unless its name says them."""
    match scale := node.scale:
        case None:
            return list(node.states)
        case Levels():
            numbers = [_short(value) for value in scale.values]
        case Intervals():
            numbers = [
                f"{_short(low)}..{_short(high)}" for low, high in zip(scale.edges, scale.edges[1:])
            ]
        case _:
            assert_never(scale)
    return [
        state
        if state.lstrip("-.<>").partition(".")[0].isdigit() or state == number
        else f"{state} ({number})"
        for state, number in zip(node.states, numbers)
    ]


class Outline:
    """The members that `apart` names, or a short `around`, stay out of their plates."""

    def __init__(
        self, network: Network, around: Names = None, depth: int = 1, apart: Collection[str] = ()
    ) -> None:
        self.network = network
        centres = [] if around is None else find_nodes(network, around)
        depth = min(whole(depth, "depth"), len(network.nodes))
        undirected = network.graph.to_undirected(as_view=True).subgraph(network.declared)
        layers = islice(nx.bfs_layers(undirected, centres), depth + 1)
        shown = {name for layer in layers for name in layer} if centres else set(network.nodes)
        shown &= network.declared.keys()
        few_centres = centres if len(centres) <= LONGEST_OPEN_REPEAT else []
        self._first_tied = {node.tie: node for node in reversed([*network.nodes.values()])}
        self.boxes: list[Box] = []
        self.box_of: dict[str, Box] = {}
        for names in self._groups(shown, {*apart, *few_centres}):
            outside = {n for name in names for n in undirected[name]} - shown if centres else ()
            members = tuple([network.nodes[name] for name in names])
            remarks = [*self._remarks(members), *[f"+ {len(outside):,} not shown"] * bool(outside)]
            box = Box(f"n{len(self.boxes)}", self._name(names), members, remarks)
            self.boxes.append(box)
            self.box_of.update(dict.fromkeys(names, box))
        arrows = {(self.box_of[p].key, box.key) for box in self.boxes for p in self.parents(box)}
        if len(self.boxes) > MAX_BOXES or len(arrows) > MAX_ARROWS:
            raise TooLarge(
                f"this diagram would have {len(self.boxes):,} boxes and {len(arrows):,} arrows, "
                f"and the limits are {MAX_BOXES:,} and {MAX_ARROWS:,}",
                help="draw a neighbourhood with --around NODE",
            )

    def parents(self, box: Box) -> list[str]:
        """The parents of a box's members that are in the diagram."""
        parents = dict.fromkeys(parent for node in box.members for parent in node.parents)
        return [parent for parent in parents if parent in self.box_of]

    def _name(self, names: list[str]) -> str:
        """A plate's ranges, without the members that are drawn apart from it."""
        member = self.network.nodes[names[0]].member or member_of(names[0])
        if len(names) == 1 or not member:
            return names[0]
        runs = groupby(self.network.repeats[member.repeat], set(names).__contains__)
        return listing([range_name(list(run)) for is_in, run in runs if is_in], 3)

    def _remarks(self, members: tuple[Node, ...]) -> Iterator[str]:
        node = members[-1]
        if title := " ".join(members[0].title.split()):
            yield title
        if formula := " ".join(_formula(members).split()):
            cut = len(formula) > _LONGEST_FORMULA
            yield f"{formula[:_LONGEST_FORMULA]}{'…' * cut}"
        if any(isinstance(member.distribution, Pending) for member in members):
            yield "no numbers yet"
        if isinstance(gate := node.distribution, When) and not node.parents:
            yield f"always {node.states[0 if truth(gate.event, {}) else 1]}"
        model = self._first_tied[node.tie]
        is_same_repeat = node.member and model.member and node.member.repeat == model.member.repeat
        if node.tie and model is not node and not is_same_repeat:
            yield f"like {model.name}"

    def _groups(self, shown: set[str], apart: set[str]) -> Iterator[list[str]]:
        nodes, plates = self.network.nodes, dict[str, list[str]]()
        for members in self.network.repeats.values():
            # A few copies of a part are drawn one by one, each with plates of its own.
            few_parts = len({nodes[name].submodel for name in members}) <= LONGEST_OPEN_REPEAT
            alike: dict[object, list[str]] = {}
            for node in (nodes[name] for name in members if name in shown and name not in apart):
                look = node.kind, node.states, node.scale, few_parts and node.submodel
                alike.setdefault(look, []).append(node.name)
            for names in alike.values():
                if len(names) > LONGEST_OPEN_REPEAT:
                    plates |= {name: names if name == names[0] else [] for name in names}
        groups = (plates.get(name, [name]) for name in nodes if name in shown)
        return filter(None, groups)
