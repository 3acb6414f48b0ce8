"""Searches for a plan, with an effort in proportion to the work that the search can save.

Effort is counted in operations and never in seconds, so the same query gives the same digits.
"""

import cython

from bnet import progress
from bnet.engine.kernel import IS_COMPILED
from bnet.engine.ordering import Ordering
from bnet.engine.plan import Plan
from bnet.engine.problem import HOPELESS, Problem
from bnet.native.types import Int

# What the search's own steps cost, in products. For each table: an attempt, a round of annealing,
# and one of its sweeps.
SLOWNESS = 1 if IS_COMPILED else 50
_VISIT, _ATTEMPT, _ROUND, _SWEEP = (SLOWNESS * cost for cost in (10, 600, 1500, 120))
# What planning an easy problem and starting its steps costs: in all, and for each slot.
PLAN_OVERHEAD, SLOT_OVERHEAD = 25_000 * SLOWNESS, 900 * SLOWNESS
# For each table, the work above which it pays to look at the numbers and simplify.
_SIMPLIFYING_PAYS = 300_000
# A search does not close a gap to the budget wider than this.
_OUT_OF_REACH = 1e7
# The greedy orders stop at this share of the work that is left to save.
_SHARE_SEARCHED = 0.04
# They also stop when they have long found none that takes less than `_GAIN` of the best one's
# work. Records among random tries come ever further apart, so the patience grows with each.
_GAIN, _PATIENCE, _PATIENCE_GROWTH = 0.9, 100, 3
# Annealing gains more than further greedy orders would, so after a few of those they get only a
# part of their share.
_FEW_ATTEMPTS, _SHARE_BEFORE_ANNEALING = 8, 0.1
_SHARE_ANNEALED, _FIRST_SWEEPS = 0.08, 3
# After so many rounds in a row without that gain, only a part of the share is left.
_MOST_MISSES, _GAIN_ANNEALED, _SHARE_AFTER_MISSES = 6, 0.7, 0.3
_WORTH_REPORTING = 1e8


def quick_plan(problem: Problem) -> Plan | None:
    """A plan that needs no look at the numbers, or None when the work justifies one."""
    bound: float = _SIMPLIFYING_PAYS * (len(problem.scopes) + 20) / problem.passes()
    plan: Plan | None = forward_pass(problem, bound, bound)
    if plan is None or plan.operations >= bound:
        return None
    plan.add_reverse_pass()
    return plan


def forward_pass(
    problem: Problem, most_work: float, bound: float = HOPELESS, seed: Int = 0, runs: float = 1
) -> Plan | None:
    """The best plan after a search that suits `most_work`, or None if none stays below `bound`.

    It has no reverse pass as yet. A plan that will have many `runs` gets a longer search.
    """
    best: Plan | None = None
    tables: Int = len(problem.scopes)
    anneals = can_anneal(problem)
    runs *= problem.passes()
    work: float = bound
    spent: float = 0
    number: Int = 0
    last_gain: Int = 0
    while True:
        attempt = Ordering(problem, number + seed * 1_000_003, bound)
        spent += _VISIT * attempt.visits + _ATTEMPT * tables
        if attempt.order is not None:
            plan, bound = Plan(problem), attempt.cells
            plan.eliminate(attempt.order)
            if plan.operations < _GAIN * work:
                last_gain = number
            if best is None or plan.operations < work:
                best, work = plan, plan.operations
        allowance: float = _SHARE_SEARCHED * runs * min(work, most_work)
        if anneals and number >= _FEW_ATTEMPTS:
            allowance *= _SHARE_BEFORE_ANNEALING
        is_hopeless = number > 1 and (best is None or work > _OUT_OF_REACH * most_work)
        if spent > allowance or is_hopeless or number > _PATIENCE + _PATIENCE_GROWTH * last_gain:
            break
        if spent > _WORTH_REPORTING:
            progress.report("Searching for an order", spent / allowance)
        number += 1
    if best is not None and anneals and _SHARE_ANNEALED * runs * work > _ROUND * tables:
        return _annealed(best, most_work, runs, seed)
    return best


@cython.ccall
def can_anneal(problem: Problem) -> cython.bint:
    return len(problem.scopes) > 2 and not problem.phases and not problem.functions


def _annealed(best: Plan, most_work: float, runs: float, seed: Int) -> Plan:
    """Anneal for twice as long each round, while that costs little beside the run and gains."""
    from bnet.engine.annealing import Annealer

    problem, sweeps, spent, misses = best.problem, _FIRST_SWEEPS, 0, 0
    shortest = (annealer := Annealer(best, seed, problem.sizes)).duration()
    while best.operations < _OUT_OF_REACH * most_work:
        spent += (_ROUND + sweeps * _SWEEP) * len(problem.scopes)
        allowance = _SHARE_ANNEALED * runs * min(shortest, most_work)
        if misses >= _MOST_MISSES:
            allowance *= _SHARE_AFTER_MISSES * (best.operations * problem.passes() <= most_work)
        if spent > allowance:
            break
        if spent > _WORTH_REPORTING:
            progress.report("Searching for an order", spent / allowance)
        annealer.anneal(sweeps)
        duration = annealer.duration()
        misses = 0 if duration < _GAIN_ANNEALED * shortest else misses + 1
        plan = annealer.plan() if duration < shortest else None
        if plan is not None and plan.operations <= max(
            most_work / problem.passes(), best.operations
        ):
            best, shortest = plan, duration
        else:
            annealer = Annealer(best, seed + sweeps, problem.sizes)
        sweeps *= 2
    return best
