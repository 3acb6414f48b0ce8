"""Which tables a question needs and how they are planned, whatever the observed values are."""

from collections import Counter
from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from bnet import collector
from bnet.engine import LINEAR, Array, Problem, Scope, Space, quick_plan
from bnet.inference.scenario import Scenario

_MOST_VARIABLES_REMEMBERED = 50_000
_ALL = slice(None)


class Request(NamedTuple):
    """What to compute, by variable."""

    keep: Scope = ()  # a joint, from the forward pass
    marginals: frozenset[int] = frozenset()
    gaussians: tuple[str, ...] = ()  # the Gaussian nodes whose posteriors are wanted
    derivatives: bool = False  # by every table that matters
    traced: frozenset[int] = frozenset()
    maximise: bool = False


class Layout:
    """Tables with the same open variables are multiplied into one factor.

    A leaf whose marginal is wanted stays out of the elimination: it is read from its parents'
    joint afterwards. Observing other leaves then changes the numbers and not the plan.
    """

    def __init__(
        self,
        scenario: Scenario,
        request: Request,
        fixed: frozenset[int],
        extras: tuple[Scope, ...],
        extra_roots: frozenset[int],
    ) -> None:
        lowered, weights = scenario.lowered, scenario.weights
        marginals, is_leaf, own_scopes = request.marginals, lowered.is_leaf, lowered.scopes
        self.passive = passive = {v for v in marginals if is_leaf[v] and v not in weights}
        roots = marginals.union(fixed, weights, request.keep, request.traced, extra_roots)
        factor_of: dict[object, int] = {}
        scopes: list[Scope] = []
        self.members: list[list[int]] = []
        self.changing: set[int] = set()  # the factors that are not simply one variable's table
        self.readings: dict[int, Scope] = {}  # for each marginal, the scope that it is read from
        for variable in sorted(lowered.ancestry(roots)):
            scope = whole = own_scopes[variable]
            if variable in passive:
                scope = scope[:-1]
            if not fixed.isdisjoint(scope):
                scope = tuple([v for v in scope if v not in fixed])
            factor = factor_of.setdefault(variable if request.derivatives else scope, len(scopes))
            if factor == len(scopes):
                scopes.append(scope)
                self.members.append([variable])
                if scope is not whole or variable in weights:
                    self.changing.add(factor)
            else:
                self.members[factor].append(variable)
                self.changing.add(factor)
            if variable in marginals and variable not in fixed:
                self.readings[variable] = scope if variable in passive else (variable,)
        wanted = [*self.readings.values(), *(extras if request.gaussians else ())]
        self.problem = Problem(
            lowered.sizes,
            [*scopes, *extras],
            tuple([v for v in request.keep if v not in fixed]),
            [scope for scope in dict.fromkeys(wanted) if scope],
            range(len(scopes)) if request.derivatives else (),
            request.traced - fixed,
            request.maximise,
        )
        self.quick = quick_plan(self.problem, None if extras else lambda: lowered.hint)
        self._readers: dict[int, set[int]] = {}  # by variable, the factors that its state changes

    def fill(self, scenario: Scenario, space: Space) -> list[Array]:
        """The factors' numbers under the scenario's findings."""
        own = scenario.lowered.tables
        tables = [own[members[0]] for members in self.members]
        if space is not LINEAR:
            converted = {id(table): table for table in tables}
            converted = {key: space.of(table) for key, table in converted.items()}
            tables = [converted[id(table)] for table in tables]
        return self._enter(scenario, space, tables, self.changing)

    def refill(self, scenario: Scenario, earlier: "Recent") -> list[Array]:
        """The factors in plain numbers, sharing with an earlier run those that are the same."""
        if not self._readers:
            readers: dict[int, set[int]] = {}
            for factor in self.changing:
                for member in self.members[factor]:
                    for variable in scenario.lowered.scopes[member]:
                        readers.setdefault(variable, set()).add(factor)
            self._readers = readers
        factors: set[int] = set()
        for variable, _ in scenario.observed.items() ^ earlier.observed.items():
            factors |= self._readers[variable]
        for variable in scenario.weights:
            factors |= self._readers[variable]
        return self._enter(scenario, LINEAR, earlier.slots[: len(self.members)], factors)

    def _enter(
        self, scenario: Scenario, space: Space, tables: list[Array], factors: set[int]
    ) -> list[Array]:
        observed, passive = scenario.observed, self.passive
        for factor in factors:
            members = [v for v in self.members[factor] if v in observed or v not in passive]
            if len(members) == 1:
                tables[factor] = conditioned(scenario, members[0], space)
            elif members:
                tables[factor] = reduce(space.times, _parts(scenario, members, space))
            else:
                shape = [self.problem.sizes[v] for v in self.problem.scopes[factor]]
                tables[factor] = np.full(shape, space.one)
        return tables


class Recent(NamedTuple):
    """A network's latest run. It never changes, so threads can share it."""

    layout: Layout
    observed: dict[int, int]
    slots: list[Array]


def layout_for(
    scenario: Scenario,
    request: Request,
    extras: tuple[Scope, ...] = (),
    extra_roots: frozenset[int] = frozenset(),
) -> Layout:
    """The layout, with `extras` as the scopes of further factors. Recent ones are remembered."""
    lowered, weights, marginals = scenario.lowered, scenario.weights, request.marginals
    is_leaf = lowered.is_leaf
    fixed = frozenset(
        [v for v in scenario.observed if not (v in marginals and is_leaf[v]) or v in weights]
        if marginals
        else scenario.observed
    )
    key = (request, fixed, frozenset(weights), extras, extra_roots)
    layout: Layout | None = lowered.layouts.get(key)
    if layout is None:
        with collector.paused():
            layout = Layout(scenario, request, fixed, extras, extra_roots)
        if len(lowered.layouts) * (len(lowered.sizes) + 50) > _MOST_VARIABLES_REMEMBERED:
            lowered.layouts.clear()
        lowered.layouts[key] = layout
    return layout


def observed_part(scenario: Scenario, scope: Sequence[int]) -> Any:
    """The index that picks the observed states from a table over this scope."""
    observed = scenario.observed
    return tuple([observed.get(variable, _ALL) for variable in scope])


def conditioned(scenario: Scenario, variable: int, space: Space) -> Any:
    lowered = scenario.lowered
    index = observed_part(scenario, lowered.scopes[variable])
    table = space.of(lowered.tables[variable][index])
    for weights in scenario.weights.get(variable, ()):
        table = space.times(table, _scaled(weights, space)[index[-1]])
    return table


def _scaled(weights: Array, space: Space) -> Array:
    """Weights of at most 1, on which the bound on underflow rests."""
    largest = weights.max()
    if largest <= 1:
        return space.of(weights)
    return space.of_logs(LINEAR.logs(weights) - np.log(largest))


def _parts(scenario: Scenario, members: list[int], space: Space) -> list[Array]:
    """The tables to multiply. Identical observed children collapse to one power."""
    if len(members) < 8:
        return [conditioned(scenario, variable, space) for variable in members]
    tables, scopes, state = scenario.lowered.tables, scenario.lowered.scopes, scenario.observed.get
    kinds = [
        v if v in scenario.weights else (id(tables[v]), *map(state, scopes[v])) for v in members
    ]
    example = dict(zip(kinds, members))
    parts = [(conditioned(scenario, example[k], space), n) for k, n in Counter(kinds).items()]
    return [table if count == 1 else space.power(table, count) for table, count in parts]
