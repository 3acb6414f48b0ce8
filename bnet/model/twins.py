"""The twin network of a counterfactual: what happened and what would have, with shared noise.

The nodes keep their names in the other world, so that any question reads as usual there. A node
that the change reaches and that a finding rests on gets a hidden copy for the world that happened.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from fractions import Fraction
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from bnet.errors import QueryError
from bnet.limits import MAX_TABLE_CELLS
from bnet.model.events import AllOf, AnyOf, Event, Function, FunctionTable, Helper, In, renamed
from bnet.model.network import Network
from bnet.model.nodes import (
    Array,
    Computed,
    Distribution,
    Gaussian,
    Kind,
    Node,
    NoisyMax,
    Shares,
    Table,
    When,
)

_FIRST = frozenset([0])


class Change(NamedTuple):
    """Nodes by name."""

    had: Collection[str]  # set in the other world
    same: Collection[str]  # those of them that are set to what they were
    fixed: Collection[str]  # set or chosen in both worlds
    seen: Collection[str]  # those that the findings speak of
    asked: Collection[str]


class Origin(NamedTuple):
    """Where a node's rows come from: some rows of a node of the model, or a Gaussian node's."""

    node: str
    rows: slice = slice(None)
    with_noise: bool = False

    def of(self, rows: Any) -> Any:
        """They may have an axis for a batch."""
        own = rows[..., self.rows, :]
        return _noise_as_input(own) if self.with_noise else own


class Twin(Network):
    """`factual` has the copies' names, and `origins` the nodes whose rows are not as written."""

    model: Network
    change: Change
    factual: Mapping[str, str]
    origins: Mapping[str, Origin | None]
    settled: Collection[str]  # tables of 0 and 1 alone, which other numbers would leave open

    def __init__(self, model: Network, change: Change) -> None:
        builder = _Builder(model, change)
        names = builder.factual
        premises = {n: frozenset(names.get(x, x) for x in own) for n, own in model.premises.items()}
        super().__init__(
            builder.nodes.values(),
            parameters=model.parameters,
            recipe=model.recipe,
            premises={names[n]: premises[n] for n in names.keys() & premises} | {**model.premises},
        )
        own = {"factual": names, "origins": builder.origins, "settled": builder.settled}
        self.__dict__.update(own, model=model, change=change)

    def __reduce__(self) -> tuple[object, ...]:
        return Twin, (self.model, self.change)

    def extended(self, extend: Callable[[Network], Network]) -> Network:
        model = self.model.extended(extend)
        asked = {*self.change.asked, *(model.nodes.keys() - self.model.nodes.keys())}
        return self if model is self.model else Twin(model, self.change._replace(asked=asked))

    def rows(self, rows: Mapping[str, Array]) -> dict[str, Array]:
        """By its own nodes, from those of the model."""
        found = {name: own for name, own in rows.items() if name not in self.origins}
        origins = [(name, own) for name, own in self.origins.items() if own and own.node in rows]
        return found | {name: own.of(rows[own.node]) for name, own in origins}

    def gathered(self, slopes: Mapping[str, Array]) -> dict[str, Array]:
        """Derivatives by the model's rows, from those by its own. NaN where there is none."""
        found: dict[str, Array] = {}
        for name, own in slopes.items():
            if (origin := self.origins.get(name, Origin(name))) and origin.node in self.model.nodes:
                numbers: Any = self.model.nodes[origin.node].distribution
                total = found.setdefault(origin.node, np.zeros(getattr(numbers, "rows", own).shape))
                is_open = origin.with_noise or origin.node in self.settled
                total[origin.rows] += np.nan if is_open else own
        return found


def _above(nodes: Mapping[str, Node], names: Iterable[str], roots: Collection[str]) -> set[str]:
    found = set(waiting := list(names))
    for name in waiting:
        fresh = {*nodes[name].parents} - found if name not in roots else set()
        found |= fresh
        waiting += fresh
    return found


def _noise_as_input(rows: Array) -> Array:
    """The rows of a Gaussian node whose noise is one more parent, with an sd of 1."""
    return np.concatenate([rows[..., :-1], np.sqrt(rows[..., -1:]), 0 * rows[..., -1:]], -1)


class _Builder:
    def __init__(self, model: Network, change: Change) -> None:
        self._model, self.nodes = model, dict(model.nodes)
        self.origins: dict[str, Origin | None] = {}
        self.settled: set[str] = set()
        had, same, fixed, seen, asked = change
        needed = _above(model.nodes, asked, {*had, *fixed})
        changed, informed = {*had} - {*same}, {*had} - {*same}
        for node in map(model.nodes.__getitem__, model.order):
            # A decision remembers all that earlier ones knew.
            if not informed.isdisjoint(node.parents):
                informed.add(node.name)
            if node.name in had or node.name in fixed:
                continue
            if node.kind is Kind.DECISION and node.name in informed and node.name in needed:
                raise QueryError(
                    f"the decision `{node.name}` comes after the change, so what would have been "
                    "chosen is open",
                    help=f"say it too, as in had({node.name} = {node.states[0]})",
                )
            if not changed.isdisjoint(node.parents):
                changed.add(node.name)
        copied = (changed | {*had}) & _above(model.nodes, seen, fixed)
        names = [name for name in model.order if name in copied]
        self.factual = {name: self._free(f"{name} as it was") for name in names}
        # A node that is set to what it was needs its copy only for its own finding.
        self._differing = {name: copy for name, copy in self.factual.items() if name not in same}
        for name in names:
            self._copy(name, name in needed and name not in had)

    def _free(self, text: str) -> Helper:
        return Helper.free(text, self._model.nodes.__contains__)

    def _copy(self, name: str, is_shared: bool) -> None:
        node, copy = self.nodes[name], self.factual[name]
        self.origins[copy] = Origin(name)
        if is_shared:
            self.nodes[name] = node = self._with_noise_apart(node)
            self.origins[copy] = self.origins.get(name, Origin(name))
        parents = tuple([self._differing.get(parent, parent) for parent in node.parents])
        own = _renamed(node.distribution, self._differing)
        self.nodes[copy] = Node(copy, node.states, parents, own, scale=node.scale)

    def _noise(self, text: str, states: Sequence[str], own: Distribution) -> str:
        name = self._free(f"the noise of {text}")
        self.nodes[name] = Node(name, tuple(states), (), own)
        return name

    def _with_noise_apart(self, node: Node) -> Node:
        """The same as a function of its parents and of new nodes, which both worlds read."""
        name, own, noises = node.name, node.distribution, []
        if isinstance(own, Gaussian):
            noises = [self._noise(name, (), Gaussian((), [0, 1]))]
            own = Gaussian([*own.inputs, *noises], _noise_as_input(own.rows))
            self.origins[name] = Origin(name, with_noise=True)
        elif isinstance(own, NoisyMax):
            for number, row in enumerate(own.rows):
                noises.append(self._noise(f"{name}, {number + 1}", node.states, Table(row)))
                self.origins[noises[-1]] = Origin(name, slice(number, number + 1))
            own, self.origins[name] = _most_severe(own.causes, noises, len(node.states)), None
        elif isinstance(own, Table) and self._is_settled(name, own):
            self.settled.add(name)
        elif isinstance(own, Shares) and own.is_monotone and (cut := _cut_alike(own)):
            shares, outputs = cut
            table = Shares([dict(enumerate(shares))], len(shares), own.is_rational)
            noises = [self._noise(name, list(map(str, range(len(shares)))), table)]
            own = Computed(
                Function((FunctionTable((*node.parents, *noises), outputs, len(node.states)),))
            )
            self.origins[name] = None
        elif isinstance(own, Table):
            raise self._undetermined(node)
        return node._replace(parents=(*node.parents, *noises), distribution=own, tie="")

    def _is_settled(self, name: str, table: Table) -> bool:
        recipe = self._model.recipe
        is_certain = np.count_nonzero(table.rows) == len(table.rows)
        return is_certain and not (recipe and recipe.parameters_of(name))

    def _undetermined(self, node: Node) -> QueryError:
        if not isinstance(node.name, Helper):
            event = "Chance < 0.2 + 0.5 * (Cause = yes)"
            return QueryError(
                f"the model does not determine this counterfactual: the table of `{node.name}` "
                "gives its chances, but not how one case would have gone with other parents",
                help=f"write its mechanism: a noisy gate, or `node Chance bins (0, 1) ~ uniform` "
                f"and `node {node.name} ({', '.join(node.states[:2])}) when {event}`",
            )
        below: set[str] = {node.name}
        for name in self._model.order:
            if not below.isdisjoint(self._model.nodes[name].parents):
                if name in self._model.declared:
                    break
                below.add(name)
        else:
            name = node.name
        return QueryError(
            f"this counterfactual has no exact answer: `{name}` depends on where several values "
            "lie inside their intervals, or on a curve through them",
            help="give those nodes numbers as states, or write `midpoint(...)` around them",
        )


def _most_severe(causes: Sequence[Event], effects: Sequence[str], size: int) -> When | Computed:
    """The last of the `effects` is the leak's."""
    if size == 2:
        struck = [AllOf((cause, In(effect, _FIRST))) for cause, effect in zip(causes, effects)]
        return When(AnyOf((*struck, In(effects[-1], _FIRST))))
    states = np.arange(size, dtype=np.int32)
    effect = np.stack([np.full(size, size - 1, np.int32), states])  # without its cause, and with
    steps = [FunctionTable((effects[-1],), states, size)]
    for number, pair in enumerate(zip(causes, effects)):
        steps.append(FunctionTable((number, *pair), np.minimum.outer(states, effect), size))
    return Computed(Function(tuple(steps)))


def _cut_alike(table: Shares) -> tuple[list[Any], Any] | None:
    """The pieces into which all the rows together cut an interval, and each row's state in each."""
    states = [sorted(row) for row in table.shares]
    sums = [
        list(accumulate(Fraction(row[x]) for x in own)) for row, own in zip(table.shares, states)
    ]
    ends = [[end / own[-1] for end in own] for own in sums]
    cuts = sorted({Fraction(0), *[end for own in ends for end in own]})
    if len(cuts) * len(ends) > MAX_TABLE_CELLS:
        return None
    places = {cut: place for place, cut in enumerate(cuts)}
    outputs = [
        np.repeat(x, np.diff([0, *map(places.__getitem__, own)])) for x, own in zip(states, ends)
    ]
    return [high - low for low, high in pairwise(cuts)], np.array(outputs, np.int32)


def _renamed(own: Distribution, names: Mapping[str, str]) -> Distribution:
    match own:
        case When():
            return When(renamed(own.event, names))
        case NoisyMax():
            return NoisyMax([renamed(cause, names) for cause in own.causes], own.rows)
        case Computed():
            return Computed(renamed(own.function, names))
        case Gaussian():
            return Gaussian([names.get(name, name) for name in own.inputs], own.rows)
    return own
