"""Answers a long series of questions that differ in which findings they are given.

The series is halved again and again. In each half, the findings that hold throughout are entered,
and whatever no other finding or target touches is eliminated. So the model shrinks with the
stretch of questions, and a series costs about its length times its logarithm, on a chain, a tree or
any other shape that is easy to eliminate.
"""

import math
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import suppress
from copy import copy
from heapq import heapify, heappop, heappush
from itertools import chain, islice
from typing import Any, NamedTuple, TypeAlias, assert_never

import numpy as np

from bnet import progress
from bnet.engine import LINEAR, LOG, Array, Problem, Scope, Semiring, eliminate, quick_plan
from bnet.engine.kernel import Factor, Kernel
from bnet.engine.problem import cells
from bnet.engine.slicing import Slicing
from bnet.errors import TooLarge
from bnet.findings.kinds import Finding, Holds, Observed, Reading, Weighted
from bnet.inference.factors import FactorGraph
from bnet.inference.gaussian.bands import bands
from bnet.inference.gaussian.groups import Correlated, Group
from bnet.inference.gaussian.mixtures import Components
from bnet.inference.gaussian.posterior import equation
from bnet.inference.gaussian.triangle import CONSTANT, Equation, Triangle
from bnet.inference.requests import Request
from bnet.inference.scenarios import Scenario

Answers: TypeAlias = Iterator[Array | Components]

# Up to this many questions, a fresh query for each is as cheap and has the better plans.
FEW_QUESTIONS = 80
_MOST_COMPONENTS = 4096
# A stretch has two ends, so its factors may be this much larger than those of one elimination.
_ROOM = 32
_MOST_CELLS_VISITED = 2**21
_FEW_UNKNOWNS = 12
_MANY_ITEMS = 32  # around one variable; it is not looked at again after each change


class Relation(NamedTuple):
    """An equation whose keys are `~variable`, with the numbers of its group."""

    equation: Equation
    group: Group


class Reduction:
    """A factor graph that is made smaller by eliminating whatever is cheap and no longer needed.

    Its items are factors, and the equations of Gaussian variables, which need the factors to be
    logarithms. There, `~variable` stands for the value of a Gaussian variable, and `variable` for
    its band. Items are keyed by their rising scope, so those with the same one are joined at once.
    """

    def __init__(self, graph: FactorGraph, semiring: Semiring, few_cells: int) -> None:
        """An elimination is cheap if its factor has few cells, or no more than one it replaces."""
        self.sizes, self.cuts, self.few_cells = graph.sizes, graph.cuts, few_cells
        self.semiring, self.kernel = semiring, Kernel(graph.sizes, semiring, graph.states)
        self.one = Factor((), semiring.full((), semiring.one))
        self.factors: dict[Scope, Factor] = {}
        self.relations: dict[Scope, tuple[Relation, ...]] = {}
        self.holders: dict[int, set[Scope]] = {}

    def copy(self) -> "Reduction":
        twin = copy(self)
        twin.factors, twin.relations = dict(self.factors), dict(self.relations)
        twin.holders = {variable: set(scopes) for variable, scopes in self.holders.items()}
        return twin

    def multiply(self, scope: Scope, factor: Factor) -> None:
        if scope in self.factors:
            self.factors[scope] = self.kernel.product(self.factors[scope], factor, scope)
        else:
            self.factors[scope] = factor
            self._hold(scope)

    def indicator(self, variable: int, state: int) -> Factor:
        table = self.semiring.full(self.sizes[variable], self.semiring.zero)
        table[state] = self.semiring.one
        return Factor((variable,), table)

    def relate(self, relation: Relation) -> None:
        unknowns, group = sorted(relation.equation.terms)[:-1], relation.group
        scope = (*unknowns, *sorted(group.scope))
        relations = (*self.relations.get(scope, ()), relation)
        if len(relations) > len(unknowns):  # a triangle says the same with fewer
            triangle = Triangle()
            for (terms, *rest), _ in relations:
                triangle.add(Equation(dict(terms), *rest))
            self.weigh(group, triangle.log_density)
            relations = tuple([Relation(pivot, group) for pivot in triangle.pivots.values()])
        self.relations[scope] = relations
        self._hold(scope)

    def weigh(self, group: Group, logs: Any) -> None:
        """Multiply by a number of a group."""
        shape = [self.sizes[variable] for variable in group.parents]
        self.multiply(group.parents, Factor(group.parents, np.full((*shape, 1), logs, float)))

    def _hold(self, scope: Scope) -> None:
        for variable in scope:
            self.holders.setdefault(variable, set()).add(scope)

    def _take(self, variable: int) -> list[Scope]:
        """The scopes of a variable's items, which the graph then forgets."""
        scopes = sorted(self.holders.pop(variable))
        for scope in scopes:
            for other in scope:
                if other != variable:
                    self.holders[other].discard(scope)
        return scopes

    def observe(self, variable: int, state: int) -> None:
        """Cut a variable out of the factors, where no equation needs it."""
        indicator = self.indicator(variable, state)
        if any(scope[0] < 0 for scope in self.holders[variable]):
            self.multiply((variable,), indicator)
            return
        for scope in self._take(variable):
            rest = tuple([other for other in scope if other != variable])
            self.multiply(rest, self.kernel.product(self.factors.pop(scope), indicator, rest))

    def reduce(self, needed: Container[int], all_unknowns: bool = False) -> None:
        """Eliminate the cheapest first. With `all_unknowns`, no Gaussian value is too dear."""
        waiting = [(self._cost(v, all_unknowns), v) for v in self.holders if v not in needed]
        heapify(waiting)
        while waiting:
            cost, variable = heappop(waiting)
            if variable not in self.holders:
                continue
            if (now := self._cost(variable, all_unknowns)) > cost:
                heappush(waiting, (now, variable))
            elif now < math.inf:
                near = self._integrate(variable) if variable < 0 else self._sum(variable)
                for other in near:
                    if other not in needed and len(self.holders.get(other, ())) < _MANY_ITEMS:
                        heappush(waiting, (self._cost(other, all_unknowns), other))

    def _cost(self, variable: int, all_unknowns: bool) -> float:
        scopes = self.holders.get(variable, ())
        union = set[int]().union(*scopes)
        if variable < 0:
            unknowns = len([other for other in union if other < 0])
            if ~variable in self.cuts:  # its band needs its posterior, so it goes last
                return 0 if unknowns == 1 else math.inf
            return unknowns if unknowns <= _FEW_UNKNOWNS or all_unknowns else math.inf
        if len(union) > _MANY_ITEMS or min(union, default=0) < 0:
            return math.inf
        visited = cells(self.sizes, union)
        left = visited // self.sizes[variable]
        if left > self.few_cells and all(left > cells(self.sizes, scope) for scope in scopes):
            return math.inf
        return visited if visited <= _MOST_CELLS_VISITED else math.inf

    def _sum(self, variable: int) -> Iterable[int]:
        *others, last = sorted(self._take(variable), key=len)
        product, union = self.one, set[int]()
        for scope in others:
            union.update(scope)
            product = self.kernel.product(product, self.factors.pop(scope), tuple(sorted(union)))
        rest = tuple(sorted(union.union(last) - {variable}))
        self.multiply(rest, self.kernel.product(product, self.factors.pop(last), rest))
        return rest

    def triangle(self, unknown: int) -> tuple[Triangle, Group]:
        """An unknown's equations, taken out and made triangular. Its own key is `-CONSTANT`."""
        triangle = Triangle()
        relations = [each for scope in self._take(unknown) for each in self.relations.pop(scope)]
        for (terms, *rest), _ in relations:
            own = {-CONSTANT if key == unknown else key: value for key, value in terms.items()}
            triangle.add(Equation(own, *rest))
        group = relations[0].group
        triangle.integrate(-CONSTANT)
        self.weigh(group, triangle.log_density)
        return triangle, group

    def _integrate(self, unknown: int) -> Iterable[int]:
        triangle, group = self.triangle(unknown)
        if ~unknown in self.cuts:
            mean, _, sd = triangle.conditional(-CONSTANT)
            shape = [self.sizes[variable] for variable in group.parents]
            mean, rounding = np.broadcast_to(mean, (*shape, 1)), triangle.rounding(-CONSTANT)
            logs: Array = bands(self.cuts[~unknown], mean, sd, rounding)[1][0]
            self.multiply(tuple(sorted(group.scope)), Factor((~unknown, *group.parents), logs))
        near = {key for pivot in triangle.pivots.values() for key in pivot.terms}
        del triangle.pivots[-CONSTANT]
        for pivot in triangle.pivots.values():
            self.relate(Relation(pivot, group))
        return [*(near - {CONSTANT, -CONSTANT}), *group.scope]


class Span(NamedTuple):
    """A finding is given in the questions from `start` up to `stop`."""

    finding: Finding
    start: int
    stop: int


class _Entry(NamedTuple):
    key: int  # in the reduction
    finding: Finding
    start: int
    stop: int
    touches: Scope  # what must stay in the model until the finding is entered
    likelihood: Factor | None = None  # over those, for a leaf that is not in the model


def series(bare: Scenario, spans: Sequence[Span], targets: Sequence[Scope]) -> Answers | None:
    """For each question, ln P(states, findings) of its target, or a Gaussian target's posterior.

    `bare` has no findings, and a target is one variable or none. Returns None where a query for
    each question would be better.
    """
    if len(targets) <= FEW_QUESTIONS:
        return None
    events = {id(s.finding): s.finding.event for s in spans if isinstance(s.finding, Holds)}
    bare, numbers = bare.asking(*events.values())
    extras, variables = dict(zip(events, numbers)), bare.structure.variables
    own = [extras[id(f)] if isinstance(f, Holds) else variables[f.node] for f, _, _ in spans]
    try:
        graph = FactorGraph(bare, Request(tuple(dict.fromkeys([*targets, *[(v,) for v in own]]))))
    except (TooLarge, Correlated):
        return None
    problem, gaussians = graph.problem, bare.structure.inputs
    if problem.functions or (plan := quick_plan(problem)) is None:
        return None
    few_cells = _ROOM * max(Slicing(plan).largest_table, _ROOM)
    asked = {variable for target in targets for variable in target}
    keys = [tuple([~v if v in gaussians else v for v in target]) for target in targets]

    def answers(semiring: Semiring) -> Answers | None:
        model = Reduction(graph, semiring, few_cells)
        entries = _entries(model, graph, own, spans, asked)
        if not _add_gaussians(model, graph, asked):
            return None
        return _Series(graph, keys).answers(model, entries, 0, len(targets))

    return answers(LOG) if graph.groups else _on_logs_if_need_be(answers)


def _on_logs_if_need_be(answers: Callable[[Semiring], Answers | None]) -> Answers:
    done = 0
    with suppress(FloatingPointError):
        for answer in answers(LINEAR) or ():
            done += 1
            yield answer
        return
    yield from islice(answers(LOG) or (), done, None)


def _entries(
    model: Reduction, graph: FactorGraph, found: list[int], spans: Sequence[Span], asked: set[int]
) -> list[_Entry]:
    """Those of the findings on these variables. The tables that they leave go into the model."""
    scopes, entries = graph.problem.scopes, []
    leaves = _lone_leaves(graph, found, asked)
    factors = dict(enumerate(graph.discrete_factors(model.semiring)))
    for variable, (finding, start, stop) in zip(found, spans):
        if variable in leaves and isinstance(finding, Observed):
            parents = tuple(sorted(scopes[leaves[variable]][:-1]))
            operands = factors.pop(leaves[variable]), model.indicator(variable, finding.state)
            likelihood = model.kernel.product(*operands, parents)
            entries.append(_Entry(variable, finding, start, stop, parents, likelihood))
        else:
            key = ~variable if isinstance(finding, Reading) else variable
            entries.append(_Entry(key, finding, start, stop, (key,)))
    for number, factor in factors.items():
        model.multiply(tuple(sorted(scopes[number])), factor)
    return entries


def _lone_leaves(graph: FactorGraph, found: list[int], asked: set[int]) -> dict[int, int]:
    """The leaves that only one finding and their own CPT speak of, each with that factor.

    Until its finding is given such a leaf is barren, and need not be summed out again and again.
    """
    scopes = graph.problem.scopes
    uses = Counter(chain(found, *scopes))
    return {
        leaf: table
        for table, leaf in enumerate(graph.tabled)
        if leaf in graph.structure.childless and leaf in scopes[table] and uses[leaf] == 2
        if leaf not in asked
    }


def _add_gaussians(model: Reduction, graph: FactorGraph, targets: set[int]) -> bool:
    measured = graph.case.measured
    for group in graph.groups:
        too_many = math.prod([graph.sizes[v] for v in group.scope]) > _MOST_COMPONENTS
        if too_many or (group.cut is not None and not targets.isdisjoint(group.members)):
            return False
        keys = {variable: ~variable for variable in group.hidden}
        for variable in group.members:
            family = (variable, *graph.structure.inputs[variable])
            own, log_scale = equation(family, graph.gaussian_row(variable, group), keys, measured)
            if own.exact is not False and group.parents:
                return False  # a point mass may outweigh the other components' densities
            if variable in keys or len(own.terms) > 1:
                model.relate(Relation(own, group))
                model.weigh(group, log_scale)
    return True


class _Series:
    def __init__(self, graph: FactorGraph, targets: list[Scope]) -> None:
        self.graph, self.targets = graph, targets

    def answers(self, model: Reduction, entries: list[_Entry], start: int, stop: int) -> Answers:
        """Those of a stretch of questions. The model is used up."""
        entries = [entry for entry in entries if entry.start < stop and start < entry.stop]
        given = [entry for entry in entries if entry.start <= start and stop <= entry.stop]
        entries = [entry for entry in entries if entry.start > start or stop > entry.stop]
        needed = {key for entry in entries for key in entry.touches}.union(
            *self.targets[start:stop]
        )
        with np.errstate(all="ignore"):
            self._enter(model, given, needed)
            model.reduce(needed, all_unknowns=stop == start + 1)
            answer = self._answer(model, self.targets[start]) if stop == start + 1 else None
        if answer is not None:
            progress.report("Following the findings", stop / len(self.targets))
            yield answer
            return
        middle = (start + stop) // 2
        yield from self.answers(model.copy(), entries, start, middle)
        yield from self.answers(model, entries, middle, stop)

    def _enter(self, model: Reduction, entries: list[_Entry], needed: set[int]) -> None:
        graph = self.graph
        states: dict[int, int] = {}
        for key, finding, _, _, touches, likelihood in entries:
            match finding:
                case _ if likelihood is not None:
                    model.multiply(touches, likelihood)
                case Observed() | Holds():
                    state = finding.state if isinstance(finding, Observed) else 0
                    is_cut_out = key not in needed and key not in graph.states
                    if not is_cut_out or states.setdefault(key, state) != state:
                        model.multiply(graph.open([key]), model.indicator(key, state))
                case Weighted():
                    weights = Factor((key,), model.semiring.of(finding.weights))
                    model.multiply(graph.open([key]), weights)
                case Reading():
                    known = Equation({key: 1.0, CONSTANT: finding.value}, True, abs(finding.value))
                    model.relate(Relation(known, graph.groups[graph.group_of[~key]]))
                case _:
                    assert_never(finding)
        for key, state in states.items():
            model.observe(key, state)

    def _answer(self, model: Reduction, target: Scope) -> Array | Components:
        graph, case = self.graph, self.graph.case
        if not target or target[0] >= 0:
            logs = np.full([graph.sizes[variable] for variable in target], -np.inf)
            logs[self.graph.index(target)] = self._eliminate(model, graph.open(target))
            return logs
        if ~target[0] in case.measured:
            value = np.full((1, 1), case.measured[~target[0]])
            return Components(np.ones((1, 1)), value, np.zeros((1, 1)))
        triangle, group = model.triangle(target[0])
        logs = self._eliminate(model, group.parents)[..., None]
        mean, _, sd = triangle.conditional(-CONSTANT)
        weights = LOG.proportions(logs)
        parts = weights / weights.sum(), mean, sd**2, triangle.rounding(-CONSTANT)
        weights, mean, variance, rounding = (p.reshape(-1, 1) for p in np.broadcast_arrays(*parts))
        return Components(weights, mean, variance, rounding=rounding)

    def _eliminate(self, model: Reduction, keep: Scope) -> Any:
        """What the cheap eliminations have left goes to the engine."""
        tables = [model.kernel.logs(factor, scope) for scope, factor in model.factors.items()]
        if model.factors.keys() <= {(), keep}:
            return np.asarray(sum(tables))
        number = {variable: place for place, variable in enumerate({*model.holders, *keep})}
        scopes = [tuple([number[v] for v in scope]) for scope in [keep, *model.factors]]
        problem = Problem([model.sizes[variable] for variable in number], scopes[1:], scopes[0])
        return eliminate(problem, list(map(np.asarray, tables)), LOG, self.graph.case.budget)
