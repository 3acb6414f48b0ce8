"""Runs a plan on tables."""

from collections.abc import Iterable, Sequence
from itertools import compress, product
from operator import is_not
from typing import Any

import numpy as np

from bnet import progress
from bnet.engine.plan import Plan, varying_slots
from bnet.engine.problem import Array, Scope
from bnet.engine.spaces import Space

_WORTH_REPORTING = 10**8


def run(plan: Plan, tables: Sequence[Array], space: Space, earlier: list[Any] | None) -> list[Any]:
    """The value of each slot that the plan does not free, with axes as in `plan.layouts`.

    `earlier` is the result of another run. What rests on the very same tables is taken from it.
    """
    if earlier:
        slots = [*tables, *earlier[len(tables) :]]
        _run_steps(plan, _outdated(plan, tables, earlier), slots, space)
        return slots
    slots = [*tables, *[None] * len(plan.steps)]
    if plan.sliced:
        _run_slices(plan, slots, space)
    elif plan.operations < _WORTH_REPORTING:
        _run_steps(plan, range(len(tables), len(slots)), slots, space)
    else:
        _run_steps(plan, _reported(plan), slots, space)
    return slots


def _outdated(plan: Plan, tables: Sequence[Array], earlier: list[Any]) -> list[int]:
    """The slots that rest on a changed table, and the freed ones that those need."""
    first, merges = len(tables), plan.tree.merges
    changed = set(compress(range(first), map(is_not, tables, earlier)))
    outdated = []
    for slot, inputs in enumerate(merges if changed else (), first):
        if not changed.isdisjoint(inputs):
            changed.add(slot)
            outdated.append(slot)
    if plan.frees:
        for slot in outdated:
            outdated += [s for s in merges[slot - first] if earlier[s] is None and s not in changed]
        outdated.sort()
    return outdated


def _run_steps(plan: Plan, made: Iterable[int], slots: list[Any], space: Space) -> None:
    steps, frees, tables = plan.steps, plan.frees, len(plan.problem.scopes)
    maximises = plan.problem.maximise and plan.problem.traced
    first_maximum = tables + plan.tree.first_traced if maximises else len(slots)
    sum_small = space.sum_small
    for slot in made:
        inputs, recipe = steps[slot - tables]
        if not isinstance(recipe, str):
            left, right = inputs
            slots[slot] = space.large(recipe, slots[left], slots[right], slot >= first_maximum)
        elif not inputs:
            slots[slot] = np.float64(space.one)
        elif slot >= first_maximum:
            slots[slot] = space.max_small(recipe, *[slots[used] for used in inputs])
        else:
            slots[slot] = sum_small(recipe, *[slots[used] for used in inputs])
        if slot in frees:
            for used in frees[slot]:
                slots[used] = None


def _reported(plan: Plan) -> Iterable[int]:
    done = 0
    for slot, work in enumerate(plan.tree.work, len(plan.problem.scopes)):
        progress.report("Eliminating", done / plan.operations)
        done += work
        yield slot


def _run_slices(plan: Plan, slots: list[Any], space: Space) -> None:
    problem, layouts = plan.problem, plan.layouts
    varies = varying_slots(problem, plan.tree, plan.sliced)
    made = range(len(problem.scopes), len(slots))
    _run_steps(plan, [slot for slot in made if not varies[slot]], slots, space)

    repeated = [slot for slot in made if varies[slot]]
    whole = {slot: slots[slot] for slot in range(len(problem.scopes)) if varies[slot]}
    sums = {
        slot: np.full([problem.sizes[v] for v in layouts[slot]], space.zero)
        for slot in plan.results
        if varies[slot]
    }
    # A derivative is constant along a variable that only its table has: one slice gives all of it.
    constant_along = {
        slot: [
            place for place, v in enumerate(plan.sliced) if v in scope and v not in layouts[slot]
        ]
        for slot, scope in zip(plan.results, problem.wanted)
    }
    for number, states in enumerate(product(*[range(problem.sizes[v]) for v in plan.sliced])):
        progress.report("Eliminating", number / plan.slices)
        window = {v: slice(state, state + 1) for v, state in zip(plan.sliced, states)}
        for slot, table in whole.items():
            slots[slot] = _part(table, layouts[slot], window)
        _run_steps(plan, repeated, slots, space)
        for slot, total in sums.items():
            if not any(states[place] for place in constant_along[slot]):
                part = _part(total, layouts[slot], window)
                space.plus(part, slots[slot], out=part)
    for slot, total in sums.items():
        slots[slot] = total


def _part(table: Array, scope: Scope, window: dict[int, slice]) -> Array:
    index: Any = (*[window.get(variable, slice(None)) for variable in scope], ...)
    return np.asarray(table[index])
