"""The most probable joint states: MPE, and marginal MAP when other nodes are summed out."""

import math
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from heapq import merge
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bnet.engine import LOG, Array, Fold, Phase, tables_of
from bnet.engine.traceback import Choices
from bnet.errors import TooLarge
from bnet.inference.answers import Answer
from bnet.inference.conflicts import impossible, possible, solved
from bnet.inference.factors import FactorGraph
from bnet.inference.joints import discrete_variables
from bnet.inference.marginals import posteriors
from bnet.inference.pareto_map import best_by_frontier
from bnet.inference.requests import Request
from bnet.inference.run import Task, log_evidence
from bnet.inference.scenarios import Scenario
from bnet.results.numerics import from_log
from bnet.results.shares import ALMOST_ONE

if TYPE_CHECKING:
    from bnet.engine.maximum import Best

MAX_ASSIGNMENTS = 10_000
# An elimination that keeps its tables for a trace takes this much longer for each operation.
_SLOWER_A_STEP = 20
_WORTH_SEARCHING, _WORTH_PLANNING = 3e7, 1e9  # operations
_ROUNDING = 1e-13  # by which two eliminations' logarithms differ


class Assignment(NamedTuple):
    """A state for each of some nodes, with its probability given the findings.

    >>> screening = bnet.load("networks/screening.bn")
    >>> bnet.mpe(screening, "Condition", top=2).top[1].assignment
    {'Condition': 'present'}
    """

    assignment: dict[str, str]
    probability: float
    log10_probability: float


class Ranking(NamedTuple):
    """The two logarithms are of states together with the findings."""

    best: list[Assignment]  # their probabilities are NaN if that of the findings is out of reach
    log10_joint: float  # of the first
    log10_bound: float  # which no states exceed


def best_assignments(
    case: Scenario, names: Collection[str], top: int = 1, approximate: bool = False
) -> Ranking:
    """The `top` most probable, best first; fewer if no more are possible.

    With `approximate`, a search that uses up the budget gives the best that it has found.
    """
    if top > MAX_ASSIGNMENTS:
        raise TooLarge(f"at most {MAX_ASSIGNMENTS:,} assignments are listed, not {top:,}")
    variables = discrete_variables(case, names, "a most probable state")
    if case.contradictory:
        raise impossible(case)
    task = Task(case, Request(maximised=frozenset(variables)), LOG if top > 1 else None)
    ranked, bound = _best(task, top, approximate)
    try:
        log_total = solved(case, Request()).log_total
    except TooLarge:
        log_total = math.nan
    found = []
    for log, chosen in ranked:
        chosen |= case.observed
        log = 0.0 if log - log_total > -_ROUNDING else log - log_total
        labels = {n: case.tables.nodes[v].states[chosen[v]] for n, v in zip(names, variables)}
        found.append(Assignment(labels, from_log(log), log / math.log(10)))
    if found[0].probability == 1 and (len(found) > 1 if top > 1 else _has_rival(case, names)):
        found[0] = found[0]._replace(probability=ALMOST_ONE)
    found.sort(key=lambda assignment: -round(assignment.log10_probability, 9))
    most = case.log_ceiling if math.isnan(log_total) else log_total
    joint = ranked[0][0]
    return Ranking(found, joint / math.log(10), max(min(bound, most), joint) / math.log(10))


def _has_rival(case: Scenario, names: Collection[str]) -> bool:
    beliefs: Iterable[Any] = posteriors(case, list(names)).values()
    return any(np.count_nonzero(belief.probabilities) > 1 for belief in beliefs)


def _best(task: Task, top: int, approximate: bool) -> tuple[list[tuple[float, Choices]], float]:
    """States of the maximised variables, each with ln P(states, findings).

    Also a bound on that, or -inf if none is needed since the first is the best.
    """
    graph, problem = task.graph, task.graph.problem
    if task.quick is None:
        logs = tables_of(problem, graph.factors(LOG), LOG, graph.states)
        log_scale = sum([group.log_scale.item() for group in graph.gaussians()])
        if problem.variables > problem.traced and (found := best_by_frontier(problem, logs, top)):
            return [(log + log_scale, chosen) for log, chosen in found], -math.inf
        if top == 1 and (best := _searched(task, logs, approximate)):
            found = [(best.log + log_scale, best.states)]
            if best.is_proven:
                return found, -math.inf
            return [_best_of(found[0], task)], best.bound + log_scale
    answer = possible(task.run())
    return [(answer.log_total - loss, chosen) for loss, chosen in _ranked(answer, top)], -math.inf


def _searched(task: Task, logs: list[Array], approximate: bool) -> "Best | None":
    """None if elimination should answer. A search gets no more time than that would take."""
    from bnet.engine.maximum import best_state

    budget = task.case.budget
    if (work := _work_of_elimination(task, _WORTH_PLANNING)) < _WORTH_SEARCHING:
        return None
    try:
        best = best_state(
            task.graph.problem, logs, budget, min(_SLOWER_A_STEP * work, budget.operations)
        )
    except TooLarge:
        return None
    if best.bound == -math.inf:
        raise impossible(task.case)
    if best.is_proven:
        return best
    if work < math.inf or _work_of_elimination(task, math.inf) < math.inf:
        return None
    if approximate:
        return best
    raise TooLarge(
        f"within the budget of {budget.operations:.2g} operations, the search could not prove any "
        "states to be the most probable",
        help="give --approximate for the best that it finds, or raise --max-operations",
    )


def _best_of(searched: tuple[float, Choices], task: Task) -> tuple[float, Choices]:
    """Of what the search has found, and of a greedy choice from the causes on.

    That chooses the summed variables too, such as which cause of a noisy gate has struck.
    """
    from bnet.engine.maximum import best_state
    from bnet.inference.forward_order import causes_last

    case, maximised = task.case, task.request.maximised
    graph = FactorGraph(case, Request(maximised=maximised, chained=True))
    every = replace(graph.problem, phases=[Phase(frozenset(graph.problem.variables), Fold.MAX)])
    logs = tables_of(every, graph.factors(LOG), LOG, graph.states)
    greedy = best_state(every, logs, case.budget, case.budget.operations / 20, causes_last(graph))
    states = {variable: greedy.states.get(variable, 0) for variable in maximised} | case.observed
    best = max(searched, (log_evidence(case.knowing(states)), states), key=lambda own: own[0])
    if best[0] == -math.inf:
        raise TooLarge(
            "the search found no possible states within the budget", help="raise --max-operations"
        )
    return best


def _work_of_elimination(task: Task, effort: float) -> float:
    """After planning as for a budget of `effort`. It is infinite if it does not fit."""
    budget = task.case.budget
    try:
        (job := task.job(budget._replace(operations=min(effort, budget.operations)))).check(budget)
    except TooLarge:
        return math.inf
    return job.operations


# How far below the best a trace falls, as a logarithm, and by step its choices that are not best.
_Detour = tuple[float, tuple[tuple[int, int], ...]]


def _ranked(answer: Answer, top: int) -> Iterator[tuple[float, Choices]]:
    """Lawler's method. A trace's weights already allow for the best of all later choices.

    For more than the best, the run must have been on logarithms.
    """
    waiting: list[_Detour] = [(0.0, ())]
    for left in reversed(range(top)):
        if not waiting:
            return
        loss, detours = waiting[0]
        chosen, weights = _trace(answer, dict(detours))
        yield loss, chosen
        first = detours[-1][0] + 1 if detours else 0
        if not left or first == len(weights):
            waiting = waiting[1:]
            continue
        later = weights[first:]
        losses = np.concatenate([own.max() - own for own in later])
        starts = np.cumsum([0, *map(len, later)])
        losses[starts[:-1] + [row.argmax() for row in later]] = np.inf
        fresh = []
        for place in np.argsort(losses, kind="stable")[:left].tolist():
            if losses[place] < np.inf:
                step = int(np.searchsorted(starts, place, side="right")) - 1
                detour = (first + step, place - int(starts[step]))
                fresh.append((loss + float(losses[place]), (*detours, detour)))
        waiting = list(islice(merge(waiting[1:], fresh), left))


def _trace(answer: Answer, detours: dict[int, int]) -> tuple[Choices, list[Array]]:
    seen: list[Array] = []

    def choose(weights: Array) -> int:
        seen.append(weights[0])
        return detours.get(len(seen) - 1, int(weights.argmax()))

    return answer.choose(choose), seen
