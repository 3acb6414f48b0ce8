"""Walks a finished run backwards to choose states: the most probable ones, or random draws."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, TypeAlias

import numpy as np

from bnet.engine.arrays import in_dependency_order
from bnet.engine.kernel import Factor, Kernel
from bnet.engine.plan import Plan
from bnet.engine.problem import Array, cells
from bnet.engine.semirings import Semiring

# By variable, the chosen state, or an array with one for each draw.
Choices: TypeAlias = dict[int, Any]
# Picks a column from each row of weights in the run's semiring. One row may serve all draws.
Chooser: TypeAlias = Callable[[Array], Any]


def random_draws(generator: "np.random.Generator", count: int, semiring: Semiring) -> Chooser:
    def draw(weights: Array) -> Any:
        cumulative = semiring.proportions(weights, axis=1).cumsum(axis=1)
        # Dividing makes the last sum exactly 1, so a state of weight zero is never reached.
        cumulative /= cumulative[:, -1:]
        points = generator.random(count)
        if len(cumulative) == 1:
            return cumulative[0].searchsorted(points, side="right")
        return (cumulative <= points[:, None]).sum(axis=1)

    return draw


def widest_choice(plan: Plan) -> int:
    """The most weights that one draw needs at a time."""
    problem, scopes, widest = plan.problem, plan.scopes, 1
    for step, scope in zip(plan.steps, scopes[len(problem.scopes) :]):
        removed = {v for slot in step if slot >= 0 for v in scopes[slot]}.difference(scope)
        widest = max(widest, cells(problem.sizes, removed - problem.results(step)))
    return widest


def trace(
    plan: Plan,
    sizes: Sequence[int],
    kernel: Kernel,
    factors: Sequence[Factor],
    semiring: Semiring,
    choose: Chooser,
) -> Choices:
    """The `sizes` are the problem's, or a slice's."""
    problem, scopes = plan.problem, plan.scopes
    chosen: Choices = {}
    for made in sorted(plan.folds, reverse=True):
        inputs = [slot for slot in plan.operands(made) if slot >= 0]
        free = list({v: None for slot in inputs for v in scopes[slot] if v not in chosen})
        if not free:
            continue
        own = {
            s: factors[s] if s in problem.functions else kernel.scaled(factors[s]) for s in inputs
        }
        if not problem.functions.isdisjoint(inputs):
            axes = {s: problem.axes(s) if s in problem.functions else scopes[s] for s in inputs}
            tables = {slot: kernel.table(own[slot], axes[slot]) for slot in inputs}
            chosen |= _through_functions(plan, sizes, inputs, tables, chosen, semiring, choose)
            continue
        parts = []
        for slot in inputs:
            known = [variable for variable in scopes[slot] if variable in chosen]
            if len(known) < len(scopes[slot]):
                table = kernel.table(own[slot], (*known, *free))
                index = tuple([chosen[variable] for variable in known])
                parts.append(table[index].reshape(-1, *table.shape[len(known) :]))
        weights = reduce(semiring.times, parts)
        column = choose(weights.reshape(len(weights), -1))
        for variable in reversed(free):
            column, chosen[variable] = divmod(column, sizes[variable])
    return chosen


def _through_functions(
    plan: Plan,
    sizes: Sequence[int],
    inputs: Sequence[int],
    slots: dict[int, Any],
    chosen: Choices,
    semiring: Semiring,
    choose: Chooser,
) -> Choices:
    """Choose among candidates that agree with the function tables, with a row for each draw."""
    scopes = plan.scopes
    functions = {slot: scopes[slot] for slot in inputs if slot in plan.problem.functions}
    involved = {variable: None for slot in inputs for variable in scopes[slot]}
    states = {v: np.reshape(chosen[v], (-1, 1, 1)) for v in involved if v in chosen}
    determined = plan.problem.results(functions)
    parts = []
    # The middle axis runs through the inputs that give one function's chosen result.
    for slot, (*arguments, result) in functions.items():
        if arguments and result in states and (determined | states.keys()).isdisjoint(arguments):
            places, exists = _preimages(slots[slot], states[result])
            for variable in reversed(arguments):
                places, states[variable] = np.divmod(places, sizes[variable])
            parts.append(semiring.indicator(exists))
            break
    # The last axis runs through whatever else is open.
    free = [v for v in involved if v not in states and v not in determined]
    combination = np.arange(cells(sizes, free)).reshape(1, 1, -1)
    parts.append(semiring.full(combination.shape, semiring.one))
    for variable in free:
        combination, states[variable] = np.divmod(combination, sizes[variable])
    for slot in in_dependency_order(functions):
        *arguments, result = functions[slot]
        outputs = np.asarray(slots[slot][tuple([states[v] for v in arguments])], np.intp)
        parts.append(semiring.indicator(states.setdefault(result, outputs) == outputs))
    for slot in inputs:
        if slot not in functions:
            parts.append(slots[slot][tuple([states[v] for v in scopes[slot]])])
    weights = reduce(semiring.times, parts)
    column = choose(weights.reshape(len(weights), -1))
    row = np.arange(len(weights)) if len(weights) > 1 else 0
    place = (row, *divmod(column, weights.shape[2]))
    return {v: np.broadcast_to(states[v], weights.shape)[place] for v in states if v not in chosen}


def _preimages(outputs: Any, results: Any) -> tuple[Any, Any]:
    """For each result, the cells that give it, padded to one length, and which are not padding."""
    order = outputs.argsort(axis=None, kind="stable")
    ranked = outputs.ravel()[order]
    first, stop = ranked.searchsorted(results), ranked.searchsorted(results, side="right")
    ranks = first + np.arange((stop - first).max())[:, None]
    return order.take(ranks, mode="clip"), ranks < stop
