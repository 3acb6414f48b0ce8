"""Answers a request: by a plan, or by a circuit once that has paid for itself.

The rule is that of renting or buying. Planned runs for the same targets add up their operations,
and when those would have built a circuit, it is built. It answers from then on if it is the
cheaper. A batch counts its rows in advance, and nothing that came before.
"""

import math
from collections.abc import Collection
from typing import Any

import cython

from bnet.engine import LINEAR, LOG, Budget, Semiring, quick_plan
from bnet.engine.executor import Job
from bnet.engine.kernel import Solution
from bnet.engine.plan import Plan
from bnet.inference.answers import Answer
from bnet.inference.factors import ExactRows, FactorGraph
from bnet.inference.requests import Request
from bnet.inference.scenarios import Scenario

_MOST_DEMANDS = 32
# Building a circuit takes at least so many operations for each node.
_BUILDING_A_NODE = 300_000


@cython.ccall
def run(case: Scenario, request: Request) -> Answer:
    """The answer's `log_total` is -inf where the findings are impossible."""
    answer = by_circuit(case, request)
    return Task(case, request).run() if answer is None else answer


def log_evidence(case: Scenario) -> float:
    """ln P(findings), which is -inf when they are impossible."""
    return -math.inf if case.contradictory else float(run(case, Request()).log_total)


@cython.final
@cython.cclass
class Task:
    """A request with its plan. Plain numbers give way to logarithms if they cannot hold it."""

    case: Scenario = cython.declare(Scenario, visibility="public")
    request: Request = cython.declare(Request, visibility="readonly")
    graph: FactorGraph = cython.declare(FactorGraph, visibility="readonly")
    # None if the work is worth a look at the numbers.
    quick: Plan | None = cython.declare(Plan, visibility="readonly")
    _semiring: Semiring
    _job: Job | None

    def __init__(
        self,
        case: Scenario,
        request: Request,
        semiring: Semiring | None = None,
        exact_rows: ExactRows | None = None,
    ) -> None:
        """With `exact_rows` the semiring must be EXACT."""
        self.case, self.request, self._semiring, self._job = case, request, semiring or LINEAR, None
        self.graph = FactorGraph(case, request, exact_rows)
        self.quick = quick_plan(self.graph.problem)

    @cython.ccall
    def job(self, budget: Budget | None = None) -> Job:
        """The plan with its tables. A smaller budget than the scenario's shortens the search."""
        graph, semiring = self.graph, self._semiring
        try:
            if self._job is None or budget:
                factors, budget = graph.factors(semiring), budget or self.case.budget
                directions = graph.directions(semiring) if self.request.utilities else ()
                self._job = Job(
                    graph.problem, factors, semiring, graph.states, budget, self.quick, directions
                )
        except FloatingPointError:
            self._turn_to_logs()
            return self.job(budget)
        return self._job

    def _turn_to_logs(self) -> None:
        assert self._semiring is LINEAR
        self._semiring, self._job = LOG, None

    @cython.ccall
    def run(self) -> Answer:
        solution: Solution | None
        job: Job | None = self.job()
        assert job is not None
        job.check(self.case.budget)
        try:
            solution = job.run()
        except FloatingPointError:
            solution = None
        if solution is None:
            job = None  # its memory is needed again
            self._turn_to_logs()
            return self.run()
        demand: _Demand | None = None if self.case.batch else _demand(self.case, self.request, None)
        if demand is not None:
            demand.latest = job.cost()
            demand.spent += demand.latest
        return Answer(self.case, self.graph, solution, job)


@cython.final
@cython.cclass
class _Demand:
    """What has been asked about some targets."""

    spent: float  # the operations of all planned runs
    latest: float
    due: float  # at least those of building a circuit
    compiled: Any = cython.declare(object, visibility="readonly")

    def __init__(self, nodes: int) -> None:
        self.spent, self.latest, self.due, self.compiled = 0, 0, _BUILDING_A_NODE * nodes, None


@cython.cfunc
def _demand(case: Scenario, request: Request, given: Collection[int] | None) -> _Demand | None:
    """For queries, whatever they observe; or for batches with findings on these variables."""
    if case.extras or case.measured or request.families or request.derivatives:
        return None
    if request.maximised or request.draws or request.utilities:
        return None
    demands: dict[object, _Demand] = case.tables.demands
    key = None if case.structure.is_each(request.joints) else request.joints, given
    demand: _Demand | None = demands.get(key)
    if demand is None:
        if len(demands) >= _MOST_DEMANDS:
            _forget(demands)
        demand = demands[key] = _Demand(len(case.structure.names))
    return demand


@cython.cfunc
def _forget(demands: dict[object, _Demand]) -> cython.void:
    """Those without a circuit, or else all."""
    demand: _Demand
    for key, demand in list(demands.items()):
        if demand.compiled is None:
            demands.pop(key, None)
    if len(demands) >= _MOST_DEMANDS:
        demands.clear()


@cython.ccall
def circuit_for(case: Scenario, request: Request, row: float = 0) -> Any:
    """The `Compiled` that should answer, or None. `row` is the planned cost of a batch row."""
    batch, given = case.batch, None
    if batch:
        if batch.rows:
            return None
        given = tuple(sorted({*batch.columns, *case.observed, *case.weights}))
    demand: _Demand | None = _demand(case, request, given)
    if demand is None:
        return None
    spent: float = row * batch.size if batch else demand.spent
    if spent < demand.due:
        return None
    if demand.compiled is None:
        from bnet.inference.circuits import compiled

        demand.due, demand.compiled = compiled(case, request, given, spent)
    found = demand.compiled
    return found if found and found.suits(case, row if batch else demand.latest) else None


@cython.ccall
def by_circuit(case: Scenario, request: Request) -> Answer | None:
    found = None if case.batch else circuit_for(case, request)
    return found.run(case) if found else None
