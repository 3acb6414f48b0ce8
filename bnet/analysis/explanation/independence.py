"""Whether the graph separates two nodes (d-separation), and if not, by which path."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise, product
from typing import NamedTuple

import networkx as nx

from bnet.diagnostics import listing
from bnet.errors import QueryError
from bnet.findings.kinds import Observed, Reading
from bnet.findings.parsing import read_findings
from bnet.model import Helper, Intervals, Kind, Network
from bnet.model.names import Names, find_nodes, match_name
from bnet.report import Block, Records, Report, Result, Styled

_LONGEST_PATH_EXPLAINED = 12


class Link(NamedTuple):
    """Why a path is open at one of its inner nodes."""

    node: str
    shape: str  # "chain", "fork" or "collider"
    opened_by: str | None  # for a collider: itself or a descendant, which is given


@dataclass(frozen=True)
class Independence(Result):
    """What `independent` returns. It is true when the nodes are independent."""

    first: str
    second: str
    given: list[str]
    independent: bool
    path: list[str] | None  # a shortest open one
    arrows: list[str]  # between the path's nodes, each "->" or "<-"
    links: list[Link]
    network: Network = field(repr=False)
    is_adjusted: bool = False  # whether an adjustment set was asked for
    adjustment: list[str] | None = None  # None if no set will do

    def __bool__(self) -> bool:
        return self.independent

    @property
    def verdict(self) -> str:
        given = f" given {listing(self.given)}" if self.given else ""
        verb = "are independent" if self.independent else "are not separated"
        return f"{self.first} and {self.second} {verb}{given}"

    @property
    def path_text(self) -> str:
        steps = zip(["", *self.arrows], self.path or ())
        return " ".join(word for step in steps for word in step).lstrip()

    def report(self) -> Report:
        data = {"independent": self.independent, "path": self.path, "given": self.given}
        record: dict[str, object] = {"independent": self.independent, "path": self.path_text}
        if self.is_adjusted:
            data["adjustment"] = own = self.adjustment
            record["adjustment"] = "none will do" if own is None else ", ".join(own)
        return Report(
            lambda: data | {"links": [link._asdict() for link in self.links]},
            lambda: Records([*record], [[*record.values()]]),
            self._text,
        )

    def _text(self) -> Iterator[Block]:
        if self.is_adjusted:
            effect = f"the effect of {self.first} on {self.second}"
            if self.adjustment is None:
                yield Styled(f"no set of nodes closes the back-door paths for {effect}")
            else:
                yield Styled(f"for {effect}, adjust for {', '.join(self.adjustment) or 'nothing'}")
            yield ""
        yield Styled(self.verdict)
        if self.independent:
            yield "no path between them is open, so this holds whatever the numbers are"
            return
        yield f"open path: {self.path_text}"
        is_long = len(self.links) > _LONGEST_PATH_EXPLAINED
        for node, shape, opener in self.links:
            if opener:
                why = "it is given" if opener == node else f"its descendant {opener} is given"
                yield f"  {node} is a common effect (a collider), and {why}"
            elif node in self.given:
                yield f"  {node} is a common cause (a fork), and only its interval is given"
            elif not is_long:
                role = "a common cause (a fork)" if shape == "fork" else "a link in a chain"
                yield f"  {node} is {role}, and is not given"
        if is_long:
            yield "  its chains and forks are open, since none of their nodes is given"
        elif not self.links:
            yield "  an arrow joins them"


def independent(
    network: Network,
    first: Names,
    second: Names,
    given: Names = (),
    *,
    do: Names = (),
    adjust: bool = False,
    unobserved: Names = (),
) -> Independence:
    """Whether the graph alone makes two nodes independent, and if not, an open path.

    Args:
        network: The model. Its tables may be still to come.
        first: A node, a repeat or a list of them.
        second: Another.
        given: The nodes that are known, by name or as findings such as `"Test=positive"`.
        do: The nodes that are set, and so cut from their parents.
        adjust: Whether to find a minimal set that closes the back-door paths from the first node
            to the second. It includes what is given.
        unobserved: The nodes that this set may not hold.

    >>> network = bnet.load("networks/burglar_alarm.bn")
    >>> bnet.independent(network, "Burglary", "Earthquake").independent
    True
    >>> bnet.independent(network, "Burglary", "Earthquake", given="John").path
    ['Burglary', 'Alarm', 'Earthquake']
    """
    ends, forced = [find_nodes(network, names) for names in (first, second)], _known(network, do)
    known = dict.fromkeys([*_known(network, given), *forced])
    if not all(ends):
        raise QueryError("independence needs a node on each side")
    if twice := set(ends[0]).intersection(ends[1]) or known.keys() & {*ends[0], *ends[1]}:
        raise QueryError(
            f"`{min(twice)}` is named twice: the two sides and what is given must differ"
        )
    graph = dependence_graph(network)
    if forced:
        graph = nx.DiGraph(nx.restricted_view(graph, [], list(graph.in_edges(forced))))
    # For each node at or above a given one, the nearest such.
    openers = {name: name for name in known}
    for layer in nx.bfs_layers(graph.reverse(copy=False), list(known)):
        for name in layer:
            openers |= {p: openers[name] for p in graph.pred[name] if p not in openers}
    path = _open_path(graph, ends[0], ends[1], known, openers)
    arrows = ["->" if graph.has_edge(a, b) else "<-" for a, b in pairwise(path)]
    path = [_shown(network, graph, name) for name in path]
    shapes = {("->", "<-"): "collider", ("<-", "->"): "fork"}
    links = [
        Link(
            name, shape := shapes.get(pair, "chain"), openers[name] if shape == "collider" else None
        )
        for name, pair in zip(path[1:], pairwise(arrows))
    ]
    labels = [
        text if isinstance(text, str) else listing(n) for text, n in zip((first, second), ends)
    ]
    found = Independence(
        labels[0], labels[1], list(known), not path, path or None, arrows, links, network
    )
    if not adjust:
        return found
    usable = [n for n, node in network.declared.items() if node.kind is not Kind.UTILITY]
    hidden = set(find_nodes(network, unobserved))
    closing = _back_door(graph, ends[0], ends[1], known, [n for n in usable if n not in hidden])
    return replace(found, is_adjusted=True, adjustment=closing)


def _back_door(
    graph: "nx.DiGraph[str]",
    causes: list[str],
    effects: list[str],
    known: Collection[str],
    usable: list[str],
) -> list[str] | None:
    """By Pearl's criterion: no descendant of a cause, and every path into one is closed."""
    below = {name for layer in nx.bfs_layers(graph, causes) for name in layer}
    if not below.isdisjoint(known):
        return None
    cut: nx.DiGraph[str] = nx.DiGraph(nx.restricted_view(graph, [], list(graph.out_edges(causes))))
    allowed = {*usable, *known} - below - {*effects}
    found = nx.find_minimal_d_separator(
        cut, {*causes}, {*effects}, included={*known}, restricted=allowed
    )
    return None if found is None else [name for name in graph if name in found]


def _shown(network: Network, graph: "nx.DiGraph[str]", name: str) -> str:
    """A hidden node goes by the name of one whose value it places inside an interval."""
    if not isinstance(name, Helper):
        return name
    if hasattr(name.recipe, "operand"):
        return str(name.recipe.operand.source)
    shared = set.intersection(*[set(graph.pred[child]) for child in graph[name]])
    read = [node for node in network.declared.values() if node.name in shared]
    return max(read, key=lambda node: isinstance(node.scale, Intervals)).name


def _known(network: Network, given: Names) -> list[str]:
    names = []
    for text in [given] if isinstance(given, str) else () if given is None else given:
        if "=" not in text or match_name(network, text):
            names += find_nodes(network, text)
            continue
        for finding in read_findings(network, text):
            if not isinstance(finding, Observed | Reading):
                raise QueryError(f"`{finding.label}` leaves a state open, so it blocks no path")
            names.append(finding.node)
    return names


def _open_path(
    graph: "nx.DiGraph[str]",
    sources: list[str],
    targets: list[str],
    known: Collection[str],
    openers: Collection[str],
) -> list[str]:
    """A shortest path in the graph of the moves that an open path can make; empty if none."""
    start, end = ("", "start"), ("", "end")
    moves: nx.DiGraph[tuple[str, str]] = nx.DiGraph()
    moves.add_edges_from((start, (name, "up")) for name in sources)
    moves.add_edges_from(((name, way), end) for name in targets for way in ("up", "down"))
    # An open path keeps to the ancestors of its ends and of what is given.
    layers = nx.bfs_layers(graph.reverse(copy=False), [*sources, *targets, *known])
    above = {name for layer in layers for name in layer}
    for parent, child in [edge for edge in graph.edges if edge[1] in above]:
        if parent not in known:
            moves.add_edges_from(((parent, way), (child, "down")) for way in ("up", "down"))
        if child not in known:
            moves.add_edge((child, "up"), (parent, "up"))
        if child in openers:
            moves.add_edge((child, "down"), (parent, "up"))
    try:
        return [name for name, _ in nx.shortest_path(moves, start, end)[1:-1]]
    except nx.NetworkXNoPath:
        return []


def dependence_graph(network: Network) -> "nx.DiGraph[str]":
    """The network's graph, with arrows into each decision from all that it remembers.

    Arrows go straight past a hidden node, which keeps only its own chance, as a common cause.
    """
    if len(network.decisions) < 2 and network.declared is network.nodes:
        return network.graph
    graph, remembered = nx.DiGraph(network.graph), dict[str, frozenset[str]]()
    for name in network.order:
        parents = list(graph.pred[name])
        if name not in network.declared:
            graph.add_edges_from(list(product(parents, graph[name])))
            graph.remove_edges_from(product(parents, [name]))
        remembered[name] = frozenset().union(*[remembered[parent] for parent in parents])
        if network.nodes[name].kind is Kind.DECISION:
            graph.add_edges_from((known, name) for known in sorted(remembered[name]))
            remembered[name] |= {name, *parents}
    return graph
