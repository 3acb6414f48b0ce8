"""The best joint state of a problem that is too wide to eliminate.

Ever finer relaxations bound a search. Each search may take as much work as the next relaxation
would, so neither wastes more than the other.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np

from bnet import progress
from bnet.engine.executor import eliminate
from bnet.engine.planner import SLOWNESS
from bnet.engine.problem import CELL_BYTES, Array, Budget, Fold, Phase, Problem
from bnet.engine.relaxation import Relaxation, dense, ever_finer, narrow_order
from bnet.engine.search import ENTRY_BYTES, TIE, Search
from bnet.engine.semirings import LOG
from bnet.engine.simplify import simplify
from bnet.engine.stages import Stages

_FIRST_LIMIT, _WIDEST_SUM = 2**10, 2**22
_VISIT_WORK = 500 * SLOWNESS
_MOST_ENTRIES, _SHARE_FOR_ENTRIES = 2**24, 0.25
# Particles look for a good state, on chances that are raised to this power.
_PARTICLES, _GREED, _LEAST_CHANCE = 1024, 8, 1e-30
_FIRST_REACH = 0.25  # of loss, beyond what a search has ruled out


class Best(NamedTuple):
    """The logarithms of the best product that was found, and of one that none exceeds."""

    states: dict[int, int]
    log: float
    bound: float

    @property
    def is_proven(self) -> bool:
        slack = TIE * max(1, abs(self.bound) / 100)
        return self.bound == -math.inf or self.log >= self.bound - slack


def best_state(
    problem: Problem, logs: Sequence[Array], budget: Budget, work: float, order: Sequence[int] = ()
) -> Best:
    """Of the variables of the problem's one phase, with the others summed out.

    The search stops after about so much `work`. Without an `order` of elimination, it finds one.
    """
    maximised = problem.traced
    simplified = simplify(*dense(problem, logs, budget.memory), LOG, maximised=maximised)
    problem, tables = simplified.problem, simplified.tables
    left = maximised.intersection(problem.variables)
    phased = replace(problem, phases=[Phase(left, Fold.MAX)])
    best = Best({}, -math.inf, math.inf)
    candidates = _candidates(phased, tables, budget._replace(operations=work), order)
    for states, bound in candidates if left else [({}, -math.inf)]:
        if states is not None and (log := _log_at(problem, tables, states, budget)) > best.log:
            best = best._replace(states=states, log=log)
        best = best._replace(bound=max(min(bound, best.bound), best.log))
        if best.is_proven:
            break
    states = simplified.unmerged(best.states) if best.log > -math.inf else {}
    return best._replace(states={variable: states.get(variable, 0) for variable in maximised})


def _candidates(
    problem: Problem, tables: Sequence[Array], budget: Budget, given: Sequence[int]
) -> Iterator[tuple[dict[int, int] | None, float]]:
    """For each relaxation within the budget, the best states found with it, and its bound."""
    variables, traced = problem.variables, problem.traced
    order = (
        [variable for variable in given if variable in variables]
        or narrow_order(problem if variables > traced else replace(problem, phases=()))
        or sorted(variables, key=traced.__contains__)
    )
    # A split sum leaves a gap that no search closes.
    if variables > traced and not traced.issuperset(Relaxation(problem, order, _WIDEST_SUM).split):
        budget = budget._replace(operations=1)
    spare, spent = _SHARE_FOR_ENTRIES * budget.memory, 0.0
    budget = budget._replace(memory=budget.memory - spare)
    relaxations = ever_finer(problem, order, _FIRST_LIMIT, budget)
    for relaxation, finer in pairwise(chain(relaxations, [None])):
        assert relaxation
        progress.report("Searching", min(spent / budget.operations, 1))
        stages, bound = relaxation.stages(tables)
        left = budget.operations - (spent := spent + relaxation.work)
        is_last = finer is None or 2 * finer.work > left
        visits = (left if is_last or not finer else finer.work) / _VISIT_WORK
        search = Search(stages, int(min(visits, _MOST_ENTRIES, spare / ENTRY_BYTES)))
        loss, reach, states = 0.0, _FIRST_REACH, None
        while states is None and bound - loss > -math.inf:
            before, limit = search.visits, loss + reach
            if math.isnan(found := search.least_loss(limit, visits - before)):
                break
            loss, states = found, search.best_states(found) if found < limit else None
            # The search deepens so that each pass at least doubles the work.
            reach *= 1.5 if search.visits < 2 * before + len(order) else 1
            progress.report("Searching", min((spent + _VISIT_WORK * before) / budget.operations, 1))
        spent += _VISIT_WORK * search.visits
        del search
        yield _good_states(stages, spare) if states is None else states, bound - loss
        del stages
        if is_last:
            return


def _good_states(stages: Stages, memory: float) -> dict[int, int] | None:
    """The best of some greedy particles."""
    count = int(np.clip(memory / (2 * CELL_BYTES * len(stages.variables)), 1, _PARTICLES))
    variables = stages.to_chances(set(stages.variables), _GREED, _LEAST_CHANCE)
    states = stages.particles(count, np.random.default_rng(0)).states
    if not states.size:
        return None
    logs = sum([LOG.of(table[tuple(states[list(scope)])]) for scope, table in stages.tables])
    return dict(zip(variables, states[:, np.argmax(logs)].tolist()))


def _log_at(
    problem: Problem, tables: Sequence[Array], states: dict[int, int], budget: Budget
) -> float:
    """The product at these states, summed over the other variables."""
    scopes = [tuple([v for v in scope if v not in states]) for scope in problem.scopes]
    parts: list[Any] = [
        table[tuple([states.get(v, slice(None)) for v in scope])]
        for scope, table in zip(problem.scopes, tables)
    ]
    return float(eliminate(Problem(problem.sizes, scopes), parts, LOG, budget))
