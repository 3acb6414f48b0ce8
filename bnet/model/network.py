"""The network: nodes on a frozen DAG, and the recipe by which it follows from its parameters."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from decimal import Decimal
from functools import cached_property, partial
from graphlib import CycleError, TopologicalSorter
from importlib import import_module
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from bnet.diagnostics import Diagnostic, listing
from bnet.errors import ModelError, QueryError, TooLarge
from bnet.limits import MAX_NODES
from bnet.model.arrays import as_dict, rows_in_order
from bnet.model.checks import first_repeated, node_faults
from bnet.model.events import Helper
from bnet.model.nodes import Array, Computed, Decision, Node, Pending, When, member_of
from bnet.model.questions import Expectation
from bnet.model.relabelling import following_labels

if TYPE_CHECKING:
    import networkx as nx

    from bnet.model.event_trees import EventTree

T = TypeVar("T")


class Prior(NamedTuple):
    """How sure a parameter is: a member of one of `bnet.numbers.distributions`."""

    family: str
    arguments: Mapping[str, float]  # by label
    uses: frozenset[str] = frozenset()  # the parameters behind the arguments


class Variants(NamedTuple):
    """A model's numbers for many values of its parameters at once."""

    # For each node that moves, `distribution.rows` with a leading batch axis.
    rows: Mapping[str, Array]
    valid: NDArray[np.bool_]  # False where the values make the model faulty


class Recipe(Protocol):
    """A model's text with some parameters changed. It must pickle.

    The compiler implements it, and a network cannot import the compiler.
    """

    @property
    def text(self) -> str: ...

    @property
    def file(self) -> str | None: ...

    @property
    def overrides(self) -> Mapping[str, Decimal]:
        """The parameters that differ from the text, with all their digits."""

    @property
    def structural(self) -> frozenset[str]:
        """The parameters that set a range, an index or an event. They have no derivative."""

    @property
    def priors(self) -> Mapping[str, Prior]: ...

    @property
    def parts(self) -> Mapping[str, str]:
        """The text of each file that it uses, by real path."""

    def symbolic(
        self, arithmetic: Any, names: Iterable[str], wrap: Callable[[str, Any], Any]
    ) -> Mapping[str, NDArray[Any] | None]:
        """The rows that these parameters move, worked out in the caller's own arithmetic."""

    def parameters_of(self, node: str) -> set[str]:
        """Those in a node's cells."""

    def degrees(self, parameter: str) -> Mapping[str, float]:
        """For each node that it moves, the cells' degree in it; infinite for no polynomial."""

    def build(self, values: Mapping[str, float | str]) -> "Network":
        """The network again, with these parameters changed and earlier changes kept."""

    def vary(self, network: "Network", values: Mapping[str, float | str]) -> "Network | None":
        """The same as `build`, but quickly; None if the shape would change or there is a fault."""

    def batch(self, values: Mapping[str, Array]) -> Variants:
        """The numbers for arrays of values, all of one length. None may be structural."""

    def tangents(self, parameter: str) -> Mapping[str, Array]:
        """The exact derivative of `distribution.rows`, for each node that the parameter moves."""

    def fractions(self, node: str) -> NDArray[Any]:
        """A node's `distribution.rows` as Fractions. A cell that is not rational is an error."""


class Network:
    """An immutable Bayesian network, or an influence diagram.

    Args:
        nodes: The nodes, in any order. The attribute `nodes` has them by name, in that order.
        title: A display name.
        description: Text for tooltips.
        parameters: By name, the values that the numbers were worked out from.
        expectations: Its `expect` lines.
        recipe: How to work the numbers out again from other values.
        dropped: What its source had and it has not.
        premises: By node, the ancestors whose zeros keep its rows of mere fillers out of reach.

    >>> network = bnet.Network([bnet.table_node("Rain", ["yes", "no"], [0.2, 0.8])])
    >>> network.nodes["Rain"].states
    ('yes', 'no')
    """

    nodes: Mapping[str, Node]
    order: tuple[str, ...]  # parents before children
    decisions: tuple[str, ...]  # in that order
    declared: Mapping[str, Node]  # without the hidden nodes, which comparisons of intervals rest on
    title: str
    description: str
    parameters: Mapping[str, float]
    expectations: tuple[Expectation, ...]
    recipe: "Recipe | None"
    dropped: tuple[str, ...]  # what its source had and it has not, such as "parameters"
    premises: Mapping[str, frozenset[str]]
    event_trees: "tuple[EventTree, ...]" = ()
    files: tuple[str, ...] = ()  # those of an Open-PSA model, by real path
    by_shape: dict[object, Any]  # what has been worked out without looking at the numbers
    _derived: dict[object, Any]

    def __init__(
        self,
        nodes: Iterable[Node],
        *,
        title: str = "",
        description: str = "",
        parameters: Mapping[str, float] | None = None,
        expectations: Iterable[Expectation] = (),
        recipe: "Recipe | None" = None,
        dropped: Iterable[str] = (),
        premises: Mapping[str, frozenset[str]] | None = None,
    ) -> None:
        by_name = _checked(list(nodes))
        order = _parents_first(by_name)
        self.__dict__.update(
            _views(by_name),
            order=order,
            decisions=tuple([n for n in order if type(by_name[n].distribution) is Decision]),
            title=title,
            description=description,
            parameters=MappingProxyType(as_dict(parameters)),
            expectations=tuple(expectations),
            recipe=recipe,
            dropped=tuple(dropped),
            premises=MappingProxyType(as_dict(premises)),
            by_shape={},
            _derived={},
        )

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("a network cannot be changed; build a new one")

    def __reduce__(self) -> tuple[object, ...]:
        rebuild = partial(
            Network,
            title=self.title,
            description=self.description,
            parameters=dict(self.parameters),
            expectations=self.expectations,
            recipe=self.recipe,
            dropped=self.dropped,
            premises=dict(self.premises),
        )
        origin = {"event_trees": self.event_trees, "files": self.files}
        return rebuild, (list(self.nodes.values()),), origin

    def __repr__(self) -> str:
        title = f" {self.title!r}" if self.title else ""
        return f"<Network{title}: {listing(self.nodes)}>"

    def _repr_svg_(self) -> str | None:
        # By name, since drawing builds on the model and only a notebook comes this way.
        return cast("str | None", import_module("bnet.drawing.diagram").network_svg(self))

    @cached_property
    def graph(self) -> "nx.DiGraph[str]":
        """The frozen DAG, with each node's `Node` as its attribute `node`."""
        import networkx as nx  # a third of the start-up time of a command that does without

        graph: nx.DiGraph[str] = nx.DiGraph()
        graph.add_nodes_from((name, {"node": node}) for name, node in self.nodes.items())
        graph.add_edges_from((p, name) for name, node in self.nodes.items() for p in node.parents)
        nx.freeze(graph)
        return graph

    @cached_property
    def repeats(self) -> Mapping[str, tuple[str, ...]]:
        """The members of each repeated node by index, such as `Toss`: `Toss[1]`, `Toss[2]`."""
        found: dict[str, list[tuple[tuple[int, ...], str]]] = {}
        for name, node in self.nodes.items():
            if member := node.member or member_of(name):
                found.setdefault(member.repeat, []).append((member.indices, name))
        return {base: tuple(name for _, name in sorted(items)) for base, items in found.items()}

    @cached_property
    def sequences(self) -> tuple[str, ...]:
        """The nodes in which the paths of its event trees end."""
        paths = [path for tree in self.event_trees for path in tree.paths]
        return tuple(dict.fromkeys([path.end for path in paths if not path.transfers]))

    @cached_property
    def number_count(self) -> int:
        """How many numbers its nodes hold."""
        tables = (getattr(node.distribution, "rows", None) for node in self.nodes.values())
        return sum(rows.size for rows in tables if rows is not None)

    def with_parameters(self, values: Mapping[str, float | str]) -> "Network":
        """This network with other parameter values."""
        if not (values := as_dict(values)):
            return self
        if self.recipe is None:
            raise QueryError(f"this network has no parameters, so `{listing(values)}` is unknown")
        return self.recipe.vary(self, values) or self.recipe.build(values)

    def with_numbers(
        self, changed: Iterable[Node], parameters: Mapping[str, float], recipe: "Recipe | None"
    ) -> "Network":
        """This network with other numbers in some nodes, and so with the same `by_shape`."""
        twin = object.__new__(Network)
        twin.__dict__.update(
            {key: value for key, value in vars(self).items() if key != "graph"},
            **_views({**self.nodes, **{node.name: node for node in changed}}),
            parameters=MappingProxyType({**self.parameters, **parameters}),
            expectations=(),
            recipe=recipe,
            _derived={},
        )
        return twin

    def as_read(
        self, refused: Iterable[Node], event_trees: "tuple[EventTree, ...]", files: tuple[str, ...]
    ) -> "Network":
        """This new network with what its reader knows, and the language cannot say."""
        twin = self.with_numbers(refused, {}, self.recipe)
        twin.__dict__.update(event_trees=event_trees, files=files)
        return twin

    def with_nodes(self, changed: Iterable[Node]) -> "Network":
        """This network with some nodes replaced or added. It has no parameters or expectations.

        The children of a replaced node follow its states by name, whatever their new order.
        If its states get other values or intervals, its children must be replaced too.
        A table that has a replaced node among its `premises` becomes `?`. So does a node whose
        comparison or mean was worked out from a formula that is replaced.
        """
        new = {node.name: node for node in changed}
        premises = {name: own for name, own in self.premises.items() if name not in new}
        for name in [name for name, own in premises.items() if not own.isdisjoint(new)]:
            new[name] = self.nodes[name]._replace(distribution=Pending(self.nodes[name].kind))
            del premises[name]
        for node in list(self._outdated(new)):
            parents = tuple([name for name in node.parents if not isinstance(name, Helper)])
            new[node.name] = node._replace(parents=parents, distribution=Pending(node.kind))
        nodes = following_labels(self.nodes, new)
        held = {"parameters": self.parameters, "expect lines": self.expectations}
        dropped = self.dropped or [what for what, some in held.items() if some]
        return Network(
            nodes,
            title=self.title,
            description=self.description,
            dropped=dropped,
            premises=premises,
        )

    def _outdated(self, new: Mapping[str, Node]) -> Iterator[Node]:
        """The nodes that read past a computed node's states, to a formula that it now loses."""
        lost = {
            name
            for name in new.keys() & self.nodes.keys()
            if isinstance(old := self.nodes[name].distribution, Computed)
            and old.is_at_midpoints
            and old.text != getattr(new[name].distribution, "text", "")
        }
        helpers: set[str] = set()
        for node in map(self.nodes.__getitem__, self.order if lost else ()):
            name, own, now = node.name, node.distribution, new.get(node.name, node)
            readers = [name.recipe] if isinstance(name, Helper) else getattr(own, "terms", ())
            is_reader = any(lost.intersection(getattr(x, "skips", ())) for x in readers)
            if is_reader or helpers.intersection(node.parents):
                if isinstance(name, Helper):
                    helpers.add(name)
                elif now.distribution is own:
                    yield now

    def extended(self, extend: Callable[["Network"], "Network"]) -> "Network":
        """With the helpers that `extend` adds. A twin network passes that on to its model."""
        return extend(self)

    def derived(self, derive: Callable[["Network"], T]) -> T:
        """`derive(self)`, computed once for each network."""
        found: T | None = self._derived.get(derive)
        return self._derived.setdefault(derive, derive(self)) if found is None else found


def _views(by_name: dict[str, Node]) -> dict[str, Mapping[str, Node]]:
    declared = nodes = MappingProxyType(by_name)
    if Helper in map(type, by_name):
        declared = MappingProxyType({n: v for n, v in by_name.items() if type(n) is not Helper})
    return {"nodes": nodes, "declared": declared}


def _checked(nodes: list[Node]) -> dict[str, Node]:
    if len(nodes) > MAX_NODES:
        raise TooLarge(f"a network holds at most {MAX_NODES:,} nodes, not {len(nodes):,}")
    by_name = {node.name: node for node in nodes}
    if len(by_name) < len(nodes):
        raise ModelError(f"two nodes are named `{first_repeated(node.name for node in nodes)}`")
    rows_in_order(by_name)
    faults = [
        Diagnostic("model", f"`{node.name}` {fault}")
        for node in by_name.values()
        for fault in node_faults(node, by_name)
    ]
    if faults:
        raise ModelError(faults)
    return by_name


def _parents_first(nodes: dict[str, Node]) -> tuple[str, ...]:
    """The order of declaration, if that will do."""
    seen: set[str] = set()
    for name, node in nodes.items():
        if not seen.issuperset(node.parents):
            break
        seen.add(name)
    else:
        return tuple(nodes)
    try:
        return tuple(
            TopologicalSorter({n: node.parents for n, node in nodes.items()}).static_order()
        )
    except CycleError as error:
        message = f"these nodes form a cycle: {' -> '.join(error.args[1])}"
        raise ModelError([Diagnostic("cycle", message)]) from None


def top_gates(network: Network) -> list[Node]:
    """The sequences of the event trees, or else the gates that no other gate reads."""
    gates = [node for node in network.nodes.values() if isinstance(node.distribution, When)]
    read = {parent for gate in gates for parent in gate.parents}
    tops = [gate for gate in gates if gate.parents and gate.name not in read]
    return [network.nodes[name] for name in network.sequences] or tops
