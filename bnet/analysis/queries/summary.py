"""A network's structure as plain data."""

from collections.abc import Container, Iterator
from typing import TYPE_CHECKING, Literal, NotRequired, TypedDict, assert_never, overload

from bnet import model
from bnet.diagnostics import listing
from bnet.model import Network, Node
from bnet.model.names import find_node
from bnet.numerals import counted
from bnet.report import Block, Grid, Records, Report, Result, Styled

_COLUMNS = ["node", "kind", "states", "parents"]


class NodeSummary(TypedDict):
    states: list[str]
    parents: list[str]
    kind: str
    description: str
    values: NotRequired[list[float]]  # the numbers that named states stand for
    edges: NotRequired[list[float]]  # the ends of the intervals that states stand for


class Summary(dict[str, object], Result):
    """What `info` returns: a dict with the same keys as the command's JSON."""

    if TYPE_CHECKING:

        @overload  # type: ignore[override]
        def __getitem__(self, key: Literal["title", "description", "node"]) -> str: ...
        @overload
        def __getitem__(self, key: Literal["nodes"]) -> dict[str, NodeSummary]: ...
        @overload
        def __getitem__(self, key: Literal["edges"]) -> int: ...
        @overload
        def __getitem__(self, key: Literal["parameters"]) -> dict[str, float]: ...
        @overload
        def __getitem__(self, key: Literal["priors"]) -> dict[str, str]: ...
        @overload
        def __getitem__(self, key: Literal["parents", "children", "blanket"]) -> list[str]: ...
        def __getitem__(self, key: str) -> object: ...

    def report(self, name: str = "") -> Report:
        """`name` heads the text of a network that has no title."""
        nodes = self["nodes"].items()
        rows = ([n, d["kind"], ", ".join(d["states"]), ", ".join(d["parents"])] for n, d in nodes)
        text = self._node_text() if "node" in self else self._text(name)
        return Report(lambda: self, lambda: Records(_COLUMNS, rows), lambda: text)

    def _text(self, name: str) -> Iterator[Block]:
        nodes, priors = self["nodes"].items(), self["priors"]
        yield Styled(self["title"] or name)
        yield from (f"{counted(len(nodes), 'node')}, {counted(self['edges'], 'edge')}", "")
        rows = [[n, d["kind"], listing(d["states"], 6), listing(d["parents"], 6)] for n, d in nodes]
        yield Grid(rows, _COLUMNS)
        if parameters := self["parameters"]:
            rows = [[n, f"{value:.10g}", priors.get(n, "")] for n, value in parameters.items()]
            yield from ("", Grid(rows, ["parameter", "value", "distribution" * bool(priors)]))

    def _node_text(self) -> Iterator[Block]:
        node = self["nodes"][self["node"]]
        yield Styled(self["node"])
        yield from node["description"].splitlines()
        lists = {
            "states": node["states"],
            "parents": self["parents"],
            "children": self["children"],
            "Markov blanket": self["blanket"],
        }
        rows = [[title, listing(names, 40) or "none"] for title, names in lists.items()]
        yield Grid([["kind", node["kind"]], *rows])


def info(network: Network, node: str | None = None) -> Summary:
    """The title, the parameters, and each node's states, parents and kind.

    Args:
        network: The model.
        node: A node whose `parents`, `children` and Markov `blanket` are wanted. `nodes` then
            holds just it and its blanket.

    >>> network = bnet.load("networks/burglar_alarm.bn")
    >>> bnet.info(network)["nodes"]["Alarm"]["parents"]
    ['Burglary', 'Earthquake']
    >>> bnet.info(network, "Burglary")["blanket"]
    ['Earthquake', 'Alarm']
    """
    declared, about = network.declared, dict[str, object]()
    shown = {name: _node_summary(own, declared) for name, own in declared.items()}
    edges = sum([len(own["parents"]) for own in shown.values()])
    if node is not None:
        from bnet.analysis.explanation.independence import dependence_graph

        graph, name = dependence_graph(network), find_node(network, node).name
        near = {name, *graph.pred[name], *graph[name]}.union(*[graph.pred[c] for c in graph[name]])
        names = [other for other in declared if other in near]
        children = [other for other in names if name in network.nodes[other].parents]
        about = {"node": name, "parents": list(shown[name]["parents"]), "children": children}
        about["blanket"] = [other for other in names if other != name]
        shown = {other: shown[other] for other in names}
    priors = network.recipe.priors if network.recipe else {}
    return Summary(
        title=network.title,
        description=network.description,
        nodes=shown,
        edges=edges,
        parameters=dict(network.parameters),
        priors={name: prior_text(prior) for name, prior in priors.items()},
        **about,
    )


def prior_text(prior: model.Prior) -> str:
    arguments = ", ".join(f"{label}: {value:.6g}" for label, value in prior.arguments.items())
    return f"{prior.family}({arguments})"


def _node_summary(node: Node, declared: Container[str]) -> NodeSummary:
    summary = NodeSummary(
        states=list(node.states),
        parents=[name for name in node.parents if name in declared],
        kind=_kind(node),
        description=node.description,
    )
    if isinstance(node.scale, model.Levels):
        summary["values"] = list(node.scale.values)
    elif isinstance(node.scale, model.Intervals):
        summary["edges"] = list(node.scale.edges)
    return summary


def _kind(node: Node) -> str:
    match node.distribution:
        case model.Table():
            return "table"
        case model.When():
            return "when"
        case model.NoisyMax():
            return "noisy_or" if len(node.states) == 2 else "noisy_max"
        case model.Computed():
            return "computed"
        case model.Pending():
            return "pending"
        case model.Gaussian():
            return "normal"
        case model.Decision():
            return "decision"
        case model.Utility():
            return "utility"
        case _:
            assert_never(node.distribution)
