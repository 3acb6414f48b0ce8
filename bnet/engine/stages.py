"""A problem as stages, one for each variable, whose tables read only that one and earlier ones.

Particles pass through the stages side by side. That is sequential Monte Carlo: each draws a state
in proportion to the stage's tables and takes their sum as a weight, and when the weights have grown
uneven, the heavy particles are copied in place of the light.
"""

import math
from bisect import bisect_left
from collections.abc import Container, Sequence
from typing import Any, NamedTuple

import cython
import numpy as np

from bnet.engine.kernel import IS_COMPILED
from bnet.engine.memory import Memory
from bnet.engine.problem import Array
from bnet.engine.scopes import Scopes
from bnet.native.types import Floats, Int, Ints, floats_in, ints_in

_LANES = cython.declare(Int, 256)  # particles at a time, so that their chances stay in the cache
_POINTS_AT_A_TIME = 2**17
_STAGES_BETWEEN_CHECKS = cython.declare(Int, 8)
_DRAWS_FOR_EACH_EFFECTIVE = 8  # more would tell next to nothing
_EVEN_ENOUGH = cython.declare(cython.double, 0.5)  # the effective share of the particles


@cython.final
@cython.cclass
class Stages:
    """The tables hold logarithms, until they are turned `to_chances`."""

    variables: list[int] = cython.declare(list, visibility="readonly")  # by stage
    # By table: its stage and then the others that it reads, and its cells along those.
    tables: list[tuple[tuple[int, ...], Array]] = cython.declare(list, visibility="readonly")
    # For each particle: the operations, and how many states it must hold at a time.
    work: float = cython.declare(cython.double, visibility="readonly")
    width: int = cython.declare(Int, visibility="readonly")
    count: Int
    sizes: Ints
    ends: Ints  # the tables of stage n are those from `ends[n]` to `ends[n + 1]`
    starts: Ints  # by table, its first cell
    reads: Scopes  # by table, stages
    strides: Scopes
    values: Floats
    _cells: Any
    _widest: Int
    _stage_of: dict[int, int]
    _last_read: list[int]
    _rows: Ints  # by stage, where the particles hold its state for as long as it is read
    _kept: list[int]  # the stages whose states the particles give
    _copies: Ints  # by stage, its place among those, or -1

    def __init__(self, sizes: list[int], variables: list[int], cells: Int, tables: Int) -> None:
        """With room for so many cells and tables."""
        stage: Int
        self.variables, self.count, self.tables, self.work = variables, len(variables), [], 0
        self.reads, self.strides, self._cells = Scopes(tables), Scopes(tables), np.empty(cells)
        memory: Memory = self.reads.memory
        self.sizes, self.ends = memory.ints(self.count), memory.ints(self.count + 1)
        self.starts, self.values = memory.ints(tables + 1), floats_in(self._cells, 0, cells)
        for stage in range(self.count):
            self.sizes[stage] = sizes[stage]
        self._widest, self._last_read = max(sizes, default=1), list(range(self.count))
        self._rows, self._copies = memory.ints(self.count), memory.ints(self.count)
        self._stage_of = {variable: number for number, variable in enumerate(variables)}

    def add(self, variable: int, scope: Sequence[int]) -> Any:
        """A table to fill, for the latest stage or the next."""
        own: Int = self._stage_of[variable]
        stage: Int
        stages, shape = [self._stage_of[v] for v in scope], []
        for stage in stages:
            shape.append(self.sizes[stage])
            self._last_read[stage] = own
        start: Int = self.starts[self.reads.count]
        table = self._cells[start : start + math.prod(shape)].reshape(shape)
        axes = np.argsort(stages)[::-1].tolist()
        self.tables.append(
            (tuple([stages[axis] for axis in axes]), turned := table.transpose(axes))
        )
        self.reads.append(self.tables[len(self.tables) - 1][0])
        self.strides.append(tuple([stride // 8 for stride in turned.strides]))
        self.starts[self.reads.count], self.ends[own + 1] = start + table.size, self.reads.count
        self.work += 2 * len(scope) + 6 * self.sizes[own] + 10
        return table

    def to_chances(self, wanted: Container[int], power: float = 1, least: float = 0) -> list[int]:
        """Make ready for particles, and give the wanted variables in the order of their rows.

        The chances are raised to a power, and only the impossible ones stay below `least`.
        """
        stage: Int
        cells = self._cells[: self.starts[self.reads.count]]
        is_possible = cells > -np.inf
        with np.errstate(all="ignore"):
            np.exp(np.multiply(cells, power, out=cells), out=cells)
        np.maximum(cells, least, out=cells, where=is_possible)
        self._kept, self.width, free = [], 0, list[int]()
        freed: list[list[int]] = [[] for _ in range(self.count)]
        for stage in range(self.count):
            self._rows[stage] = free.pop() if free else self.width
            self.width = max(self.width, self._rows[stage] + 1)
            freed[self._last_read[stage]].append(self._rows[stage])
            free += freed[stage]
            self._copies[stage] = len(self._kept) if self.variables[stage] in wanted else -1
            if self._copies[stage] >= 0:
                self._kept.append(stage)
        return [self.variables[kept] for kept in self._kept]

    def particles(self, count: Int, generator: Any) -> "Particles":
        """The sum of their weights is an unbiased estimate of the sum of the tables' product."""
        stage: Int = 0
        held, kept = (np.empty((rows, count), np.int64) for rows in (self.width, len(self._kept)))
        weights, log_scale, lineage, copies = np.ones(count), 0.0, np.arange(count), []
        points = np.empty((0, count))
        while stage < self.count:
            if not len(points):
                rows = min(1 + _POINTS_AT_A_TIME // count, self.count - stage)
                points = generator.random((rows, count))
            done: Int = self._advance(stage, held, kept, weights, points)
            stage, points = stage + done, points[done:]
            if not 0 < (mean := weights.mean()) < math.inf:
                return Particles(kept[:, :0], weights[:0], lineage[:0])
            log_scale += math.log(mean)
            weights /= mean
            if stage < self.count and not _is_even(floats_in(weights, 0, count), count):
                sources = resampled(weights, count, generator)
                held, lineage = held.take(sources, 1), lineage.take(sources)
                copies.append((bisect_left(self._kept, stage), sources))
                weights.fill(1)
        chosen, fewer = np.flatnonzero(weights), effective(lineage, weights)
        if (fewer := math.ceil(_DRAWS_FOR_EACH_EFFECTIVE * fewer)) < len(chosen):
            chosen = resampled(weights, fewer, generator)
            weights.fill(count / fewer)
        logs, lineage = np.log(weights[chosen]) + (log_scale - math.log(count)), lineage[chosen]
        if not copies and len(chosen) == count:
            return Particles(kept, logs, lineage)
        # The kept states did not follow their particles, and are now found by their descent.
        states, stop = np.empty((len(kept), len(chosen)), np.int64), len(kept)
        for start, sources in reversed([(0, np.arange(count)), *copies]):
            kept[start:stop].take(chosen, 1, out=states[start:stop], mode="clip")
            chosen, stop = sources.take(chosen), start
        return Particles(states, logs, lineage)

    @cython.cfunc
    def _advance(self, first: Int, held: Any, kept: Any, weights: Any, points: Any) -> Int:
        """A stage for each row of points, or fewer if the weights grow uneven. Gives how many."""
        count: Int = len(weights)
        stage: Int = first
        stop: Int = first + len(points)
        if not IS_COMPILED:
            self._draw_by_arrays(stage, held, kept, weights, points[0])
            return 1
        memory: Memory = Memory()
        places: Ints = memory.ints(_LANES)
        chances: Floats = memory.floats(_LANES * (self._widest + 1))
        rows: Ints = ints_in(held, 0, held.size)
        copies: Ints = ints_in(kept if kept.size else held, 0, kept.size)
        own: Floats = floats_in(weights, 0, count)
        random: Floats = floats_in(points, 0, points.size)
        lane: Int
        with cython.nogil:
            while stage < stop:
                self._draw(stage, count, rows, own, random, stage - first, places, chances)
                row: Int = self._rows[stage] * count
                copy: Int = self._copies[stage] * count
                for lane in range(count if copy >= 0 else 0):
                    copies[copy + lane] = rows[row + lane]
                stage += 1
                if stage % _STAGES_BETWEEN_CHECKS == 0 and not _is_even(own, count):
                    break
        return stage - first

    def _draw_by_arrays(self, stage: Int, held: Any, kept: Any, weights: Any, points: Any) -> None:
        """What the compiled loop does."""
        chances = np.ones((self.sizes[stage], len(weights)))
        for scope, table in self.tables[self.ends[stage] : self.ends[stage + 1]]:
            index = [held[self._rows[other]] for other in scope[1:]]
            chances *= table[(slice(None), *index)].reshape(len(chances), -1)
        *sums, total = chances.cumsum(0)
        held[self._rows[stage]] = sum([below <= total * points for below in sums])
        if self._copies[stage] >= 0:
            kept[self._copies[stage]] = held[self._rows[stage]]
        weights *= total

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _draw(
        self,
        stage: Int,
        count: Int,
        rows: Ints,
        weights: Floats,
        points: Floats,
        row_of_points: Int,
        places: Ints,
        chances: Floats,
    ) -> cython.void:
        table: Int
        axis: Int
        state: Int
        lane: Int
        row: Int
        stride: Int
        size: Int = self.sizes[stage]
        values: Floats = self.values
        first: Int = 0
        while first < count:
            lanes: Int = min(_LANES, count - first)
            for table in range(self.ends[stage], self.ends[stage + 1]):
                start: Int = self.starts[table]
                for lane in range(lanes):
                    places[lane] = start
                for axis in range(self.reads.bounds[table] + 1, self.reads.bounds[table + 1]):
                    row = self._rows[self.reads.axes[axis]] * count + first
                    stride = self.strides.axes[axis]
                    for lane in range(lanes):
                        places[lane] += stride * rows[row + lane]
                for state in range(size):
                    row, start = state * _LANES, state * self.strides.axes[self.reads.bounds[table]]
                    if table == self.ends[stage]:
                        for lane in range(lanes):
                            chances[row + lane] = values[start + places[lane]]
                    else:
                        for lane in range(lanes):
                            chances[row + lane] *= values[start + places[lane]]
            for state in range(1, size):
                for row in range(state * _LANES, state * _LANES + lanes):
                    chances[row] += chances[row - _LANES]
            total: Int = (size - 1) * _LANES
            point: Int = size * _LANES
            target: Int = self._rows[stage] * count + first
            row = row_of_points * count + first
            for lane in range(lanes):
                weights[first + lane] *= chances[total + lane]
                chances[point + lane] = chances[total + lane] * points[row + lane]
                rows[target + lane] = 0
            for state in range(size - 1):
                row = state * _LANES
                for lane in range(lanes):
                    rows[target + lane] += chances[row + lane] <= chances[point + lane]
            first += lanes


class Particles(NamedTuple):
    """Those that have come through."""

    states: Any  # a row for each wanted variable
    logs: Array  # of their weights
    lineage: Any  # the particle at the start that each is a copy of


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _is_even(weights: Floats, count: Int) -> cython.bint:
    place: Int
    total: float = 0
    squares: float = 0
    for place in range(count):
        total += weights[place]
        squares += weights[place] * weights[place]
    least: float = _EVEN_ENOUGH * count * squares
    return total * total > least


def effective(lineage: Any, weights: Array) -> float:
    """How many independent draws they are worth, if all copies of a particle count as one."""
    shares = np.bincount(lineage, weights)
    return float(shares.sum() ** 2 / np.square(shares).sum())


def resampled(weights: Array, count: int, generator: Any) -> Any:
    """So many places, evenly spaced along the sum of the weights."""
    sums = weights.cumsum()
    points = (np.arange(count) + generator.random()) * (sums[len(sums) - 1] * (1 - 1e-15) / count)
    return sums.searchsorted(points, side="right")
