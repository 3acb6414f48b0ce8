"""One elimination for one request, in plain numbers when that is accurate and else in logs."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bnet.engine import LINEAR, LOG, Array, Budget, Job, Solution, Space, prepare
from bnet.inference.layout import Layout, Recent, Request, layout_for
from bnet.inference.scenario import Scenario

if TYPE_CHECKING:
    from bnet.inference.gaussian import GaussianGroup

# No value in a plain run exceeds 1, so underflow costs at most 1e-308 an operation. A result
# this far above that is accurate; and when the total is large, so is every share that matters.
ACCURATE = 1e-280
LARGE_TOTAL = 1e-40
_MOST_BYTES_KEPT = 128 * 2**20


class Answer(NamedTuple):
    solution: Solution
    log_scale: float  # the logarithm of the constant that was divided out of the tables
    log_total: float  # with that constant put back

    def logs(self, values: Array) -> Array:
        return self.solution.job.space.logs(values) + self.log_scale


class Task:
    def __init__(self, scenario: Scenario, request: Request) -> None:
        self.scenario, self.request = scenario, request
        self.groups: list[GaussianGroup] = []
        if scenario.measured or request.gaussians:
            from bnet.inference.gaussian import gaussian_groups

            self.groups = gaussian_groups(scenario, request.gaussians)
            scopes = tuple([group.scope for group in self.groups])
            parents = frozenset().union(*scopes)
            self.layout = layout_for(scenario, request, scopes, parents)
        else:
            self.layout = layout_for(scenario, request)
        self._job: Job | None = None
        self._earlier: list[Array] | None = None

    def job(self, budget: Budget | None = None) -> Job:
        """The plan with its tables. A smaller budget than the scenario's shortens the search."""
        if self._job is None or budget:
            try:
                self._job = self._prepare_plainly(budget)
            except FloatingPointError:
                self._job = self._prepare(LOG, budget)
        return self._job

    @np.errstate(under="raise")
    def _prepare_plainly(self, budget: Budget | None) -> Job:
        return self._prepare(LINEAR, budget)

    def _prepare(self, space: Space, budget: Budget | None) -> Job:
        layout, scenario = self.layout, self.scenario
        recent, scenario.lowered.recent = scenario.lowered.recent, None
        budget = budget or scenario.budget
        if recent and recent.layout is layout and space is LINEAR and _can_keep(layout, budget):
            tables, self._earlier = layout.refill(scenario, recent), recent.slots
        else:
            tables, self._earlier = layout.fill(scenario, space), None
        for group in self.groups:
            tables.append(space.of_logs(group.log_likelihood - group.log_likelihood.max()))
        return prepare(layout.problem, tables, space, budget, layout.quick)

    def attempt(self, tiny_shares: bool = False) -> Answer | None:
        """The answer, or None when the evidence is impossible.

        With `tiny_shares`, every cell of the result is accurate, however small it is.
        """
        scenario = self.scenario
        if scenario.contradictory:
            return None
        job = self.job()
        job.check(scenario.budget)
        solution = job.run(self._earlier)
        if job.space is LINEAR:
            if self._earlier or (
                job.plan is self.layout.quick and _can_keep(self.layout, scenario.budget)
            ):
                scenario.lowered.recent = Recent(self.layout, scenario.observed, solution.slots)
            table = solution.total
            total = float(sum(table.ravel().tolist()) if table.size < 50 else table.sum())
            if _is_accurate(solution, total, tiny_shares):
                return self._answer(solution, math.log(total))
            del solution  # its memory is needed again
            job = self._prepare(LOG, None)
            job.check(scenario.budget)
            solution = job.run()
        log_total = float(np.logaddexp.reduce(solution.total, axis=None))
        return self._answer(solution, log_total) if log_total > -math.inf else None

    def solve(self, tiny_shares: bool = False) -> Answer:
        answer = self.attempt(tiny_shares)
        if answer is None:
            from bnet.inference.clashes import impossible

            raise impossible(self.scenario)
        return answer

    def _answer(self, solution: Solution, log_total: float) -> Answer:
        scale = 0.0
        for group in self.groups:
            scale += float(group.log_likelihood.max())
        for likelihoods in self.scenario.weights.values():
            scale += sum(math.log(max(1, weights.max())) for weights in likelihoods)
        return Answer(solution, scale, log_total + scale)


def _can_keep(layout: Layout, budget: Budget) -> bool:
    """Whether a run may be kept for the next one, which then holds both in memory."""
    plan = layout.quick
    return (
        plan is not None
        and plan.is_reusable
        and plan.operations <= budget.operations
        and 2 * plan.peak_bytes <= min(budget.memory, _MOST_BYTES_KEPT)
    )


def _is_accurate(solution: Solution, total: float, tiny_shares: bool) -> bool:
    if not ACCURATE < total < math.inf:
        return False
    if total > LARGE_TOTAL and not tiny_shares:
        return True
    return all(table.min() > ACCURATE for table in (solution.total, *solution.marginals))
