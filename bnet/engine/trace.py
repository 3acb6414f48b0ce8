"""Walks a finished run backwards to choose states: the most probable ones, or random draws."""

from collections.abc import Callable
from functools import reduce
from typing import Any, TypeAlias

import numpy as np

from bnet.engine.plan import Plan
from bnet.engine.problem import Array, cells
from bnet.engine.spaces import Space

# By variable, the chosen state, or an array with one for each draw.
Choices: TypeAlias = dict[int, Any]
# Picks a column from each row of weights. A single row may stand for all the draws.
Chooser: TypeAlias = Callable[[Array], Any]


def most_probable(weights: Array) -> int:
    return int(weights.argmax())


def random_draws(generator: "np.random.Generator", count: int) -> Chooser:
    def draw(weights: Array) -> Any:
        cumulative = weights.cumsum(axis=1)
        # Dividing makes the last sum exactly 1, so a state of weight zero is never reached.
        cumulative /= cumulative[:, -1:]
        points = generator.random(count)
        if len(cumulative) == 1:
            return cumulative[0].searchsorted(points, side="right")
        return (cumulative <= points[:, None]).sum(axis=1)

    return draw


def widest_choice(plan: Plan) -> int:
    """The most weights that one draw needs at a time."""
    tables, sizes = len(plan.problem.scopes), plan.problem.sizes
    return max(
        work // cells(sizes, scope) for work, scope in zip(plan.tree.work, plan.layouts[tables:])
    )


def trace(plan: Plan, slots: list[Array], space: Space, choose: Chooser) -> Choices:
    sizes, layouts = plan.problem.sizes, plan.layouts
    chosen: Choices = {}
    for inputs, _ in reversed(plan.steps[plan.tree.first_traced :]):
        free = list({v: None for slot in inputs for v in layouts[slot] if v not in chosen})
        if not free:
            continue
        parts = []
        for slot in inputs:
            scope = layouts[slot]
            axes = [axis for axis, variable in enumerate(scope) if variable in chosen]
            if len(axes) < len(scope):
                index = tuple([chosen[scope[axis]] for axis in axes])
                axes += [scope.index(variable) for variable in free if variable in scope]
                shape = [sizes[variable] if variable in scope else 1 for variable in free]
                parts.append(slots[slot].transpose(axes)[index].reshape(-1, *shape))
        weights = reduce(space.times, parts)
        column = choose(space.proportions(weights.reshape(len(weights), -1), axis=1))
        for variable in reversed(free):
            column, chosen[variable] = divmod(column, sizes[variable])
    return chosen
