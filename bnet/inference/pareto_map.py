"""Marginal MAP in any order of elimination, by keeping every choice that may yet be the best.

Summing before maximising ties together all that a sum touches, such as the causes of a wide
noisy-OR. Here a variable may be maximised early. Its choices then give rival factors over the
summed variables that remain, and only those that no rival beats in every cell are kept: the Pareto
frontier. That is exact, and often small.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bnet.engine import Array, Ordering, Problem, Scope
from bnet.engine.traceback import Choices
from bnet.inference.factors import aligned
from bnet.results.numerics import log_sum

_MOST_COMPARISONS = 2e9
_MOST_CELLS = 2**22
_RIVALS_AT_A_TIME = 64
_DECIMALS = 11  # logarithms that agree this far are tied


class _Rivals(NamedTuple):
    chosen: Scope  # the maximised variables; each of their states has a frontier of its own
    summed: Scope
    logs: Array  # with an axis for each of those, and a last one for the rivals
    # Where they came from: a rival of each source, and a state of `variable` if one was maximised.
    sources: tuple["_Rivals", ...] = ()
    origins: Any = None  # by state of `chosen` and rival, the number of that combination
    variable: int | None = None


class _TooWide(Exception):
    pass


def best_by_frontier(
    problem: Problem, logs: Sequence[Array], top: int
) -> list[tuple[float, Choices]] | None:
    """The best states of the traced variables with their logarithms; None if that is too dear."""
    order = None if problem.functions else Ordering(replace(problem, phases=())).order
    if order is None:
        return None
    frontier, turn_of = _Frontier(problem, top), {v: turn for turn, v in enumerate(order)}
    buckets: list[list[_Rivals]] = [[] for _ in range(len(order) + 1)]

    def file(rivals: _Rivals) -> None:
        turns = [turn_of[variable] for variable in rivals.chosen + rivals.summed]
        buckets[min(turns, default=-1)].append(rivals)

    for scope, table in zip(problem.scopes, logs):
        chosen, summed = frontier.parted(scope)
        file(_Rivals(chosen, summed, aligned(table, scope, chosen + summed)[..., None]))
    try:
        for variable, bucket in zip(order, buckets):
            file(frontier.without(frontier.product(bucket), variable))
        whole = frontier.product(buckets[-1])
    except _TooWide:
        return None
    ranks = np.argsort(-whole.logs, kind="stable")[:top].tolist()
    return [(whole.logs[r].item(), _traced(whole, r)) for r in ranks if whole.logs[r] > -math.inf]


class _Frontier:
    def __init__(self, problem: Problem, top: int) -> None:
        self.sizes, self.traced, self.top, self.comparisons = problem.sizes, problem.traced, top, 0

    def parted(self, scope: Sequence[int]) -> tuple[Scope, Scope]:
        variables = set(scope)
        return tuple(sorted(variables & self.traced)), tuple(sorted(variables - self.traced))

    def product(self, bucket: list[_Rivals]) -> _Rivals:
        """Pruning waits until a variable has gone, unless the rivals have multiplied."""
        whole, *others = sorted(bucket, key=lambda rivals: rivals.logs.shape[-1])
        for other in others:
            pair = (self._pruned(whole) if whole.origins is None else whole, other)
            chosen, summed = self.parted([v for each in pair for v in each.chosen + each.summed])
            first, second = (aligned(r.logs, r.chosen + r.summed, chosen + summed) for r in pair)
            shape = [self.sizes[variable] for variable in chosen + summed]
            if math.prod(shape) * first.shape[-1] * second.shape[-1] > _MOST_CELLS:
                raise _TooWide
            logs = (first[..., None] + second[..., None, :]).reshape(*shape, -1)
            whole = _Rivals(chosen, summed, logs, pair)
        return whole

    def without(self, rivals: _Rivals, variable: int) -> _Rivals:
        axis = (rivals.chosen + rivals.summed).index(variable)
        chosen, summed = self.parted([v for v in rivals.chosen + rivals.summed if v != variable])
        if variable not in self.traced:
            return self._pruned(_Rivals(chosen, summed, log_sum(rivals.logs, axis), (rivals,)))
        logs = np.moveaxis(rivals.logs, axis, -1)
        logs = logs.reshape(*logs.shape[:-2], -1)
        return self._pruned(_Rivals(chosen, summed, logs, (rivals,), None, variable))

    def _pruned(self, rivals: _Rivals) -> _Rivals:
        """Without the rivals that `top` others match or beat."""
        *shape, count = rivals.logs.shape
        if count <= self.top:
            return rivals
        outer = shape[: len(rivals.chosen)]
        logs = rivals.logs.reshape(math.prod(outer), -1, count)
        rounded = logs.round(_DECIMALS)
        # In this order, a rival can only be beaten by those before it.
        order = np.lexsort(-rounded.swapaxes(0, 1))
        rounded = np.take_along_axis(rounded, order[:, None], 2)
        beaten = self._beaten(rounded) | (rounded.max(axis=1) == -np.inf)
        kept = np.argsort(beaten, kind="stable")[:, : max(1, (~beaten).sum(axis=1).max())]
        origins = np.take_along_axis(order, kept, 1)
        logs = np.take_along_axis(logs, origins[:, None], 2)
        logs = np.where(np.take_along_axis(beaten, kept, 1)[:, None], -np.inf, logs)
        return rivals._replace(logs=logs.reshape(*shape, -1), origins=origins.reshape(*outer, -1))

    def _beaten(self, ranked: Array) -> Any:
        frontiers, cells, count = ranked.shape
        beaten = np.zeros((frontiers, count), bool)
        if cells <= 2 and self.top == 1:  # the order has settled the last cell
            beaten[:, 1:] = ranked[:, 0, 1:] <= np.maximum.accumulate(ranked[:, 0, :-1], axis=1)
            return beaten
        self.comparisons += ranked.size * count // 2
        if self.comparisons > _MOST_COMPARISONS:
            raise _TooWide
        for start in range(0, count, _RIVALS_AT_A_TIME):
            own = np.arange(start, min(start + _RIVALS_AT_A_TIME, count))
            others = np.flatnonzero(~beaten[:, : own[-1]].all(axis=0))
            beats = others < own[:, None]
            for cell in ranked.swapaxes(0, 1):
                beats = beats & (cell[:, None, others] >= cell[:, own, None])
            beaten[:, own] = beats.sum(axis=2) >= self.top
        return beaten


def _traced(whole: _Rivals, rank: int) -> Choices:
    states: Choices = {}
    waiting = [(whole, rank)]
    while waiting:
        rivals, number = waiting.pop()
        if rivals.origins is not None:
            number = int(rivals.origins[(*[states[v] for v in rivals.chosen], number)])
        if rivals.variable is not None:
            source = rivals.sources[0]
            size = source.logs.shape[source.chosen.index(rivals.variable)]
            number, states[rivals.variable] = divmod(number, size)
        for source in reversed(rivals.sources):
            number, own = divmod(number, source.logs.shape[-1])
            waiting.append((source, own))
    return states
