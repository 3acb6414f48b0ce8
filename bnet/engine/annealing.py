"""Improves a plan's forward pass by simulated annealing on the rotations of its tree."""

import math

import cython

from bnet.engine.memory import Memory
from bnet.engine.plan import NOTHING, Plan
from bnet.engine.problem import Scope, cells
from bnet.native.types import Floats, Int, Ints, check_signals

# A rotation that makes its two steps r times as dear is taken with the chance r ** (-1 / heat).
# A short run has no time to cool down again, so the first heat grows with the number of sweeps.
_HEAT_OF_ONE_SWEEP, _HEAT_GROWTH, _HOTTEST, _COOLING = 0.035, 0.4, 0.5, 0.2
_SHARE_FROZEN = 0.03
# What two steps take anyway, in products. Among smaller ones the search moves freely.
_FLOOR = cython.declare(cython.double, 1500)
_SPARE_AXES = 6  # by which a table may outgrow the widest one that the search starts from


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _duration(work: float, left: float, right: float, result: float) -> float:
    """Of a step, in the time of one product: in the kernel, or by BLAS if that is faster."""
    return 3 * result + min(work, 20_000 + 2 * (left + right) + work / 12)


@cython.final
@cython.cclass
class Annealer:
    """A binary tree, whose first nodes are the tables and whose last is the root.

    The problem has at least two tables, and no phases or function tables.
    """

    _plan: Plan
    _memory: Memory
    _tables: Int
    _summed: list[int]
    _nodes: Int
    _left: Ints
    _right: Ints
    _width: Int
    _ranks: Ints
    _variables: Ints  # `_width` places for each node, and for one more that is being tried
    _cells: Floats
    _work: Floats
    _sizes: Floats
    _marks: Ints  # by variable
    _stamp: Int
    _random: Int

    def __init__(self, plan: Plan, seed: Int, sizes: list[int]) -> None:
        """It starts from the forward pass. `sizes` may be those of a slice."""
        node: Int
        scope: tuple[int, ...]
        self._plan, self._tables, self._summed = plan, len(plan.problem.scopes), []
        self._nodes, self._stamp, self._random = 2 * self._tables - 1, 0, 12345 + 7919 * seed
        self._width = max(map(len, plan.scopes)) + _SPARE_AXES
        self._memory = memory = Memory()
        count: Int = self._nodes + 1
        self._left, self._right = memory.ints(count), memory.ints(count)
        self._cells, self._work = memory.floats(count), memory.floats(count)
        self._ranks, self._variables = memory.ints(count), memory.ints(count * self._width)
        self._sizes, self._marks = memory.floats(len(sizes)), memory.ints(len(sizes))
        for node in range(len(sizes)):
            self._sizes[node] = sizes[node]
        node_of: list[int] = list(range(self._tables))
        scopes: list[Scope] = list(plan.problem.scopes)
        for (left, right), scope in zip(
            plan.steps, plan.scopes[self._tables : plan.results[0] + 1]
        ):
            if right < 0:  # a sum within one table comes first in any tree
                node_of.append(node_of[left])
                scopes[node_of[left]] = scope
                if left < self._tables:
                    self._summed.append(left)
            else:
                node = len(scopes)
                self._left[node], self._right[node] = node_of[left], node_of[right]
                self._work[node] = cells(sizes, {*plan.scopes[left], *plan.scopes[right]})
                node_of.append(node)
                scopes.append(scope)
        for node in range(self._nodes):
            scope = scopes[node]
            self._ranks[node], self._cells[node] = 0, 1
            for variable in scope:
                self._add_axis(node, variable)

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _add_axis(self, node: Int, variable: Int) -> cython.void:
        self._variables[node * self._width + self._ranks[node]] = variable
        self._ranks[node] += 1
        self._cells[node] *= self._sizes[variable]

    def duration(self) -> float:
        """Of the whole tree, in the time of one product."""
        node: Int
        total: float = 0
        for node in range(self._tables, self._nodes):
            total += self._duration_of(node)
        return total

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _duration_of(self, node: Int) -> float:
        left: float = self._cells[self._left[node]]
        return _duration(self._work[node], left, self._cells[self._right[node]], self._cells[node])

    def anneal(self, sweeps: Int) -> None:
        sweep: Int
        top: Int
        heat: float
        first: float = min(_HOTTEST, _HEAT_OF_ONE_SWEEP * math.pow(sweeps, _HEAT_GROWTH))
        for sweep in range(sweeps):
            check_signals()
            heat = first * math.pow(_COOLING, sweep / float(sweeps))
            if sweep >= (1 - _SHARE_FROZEN) * sweeps - 1:
                heat = 0
            for top in range(self._tables, self._nodes):
                self._try_rotation(top, heat)

    @cython.cfunc
    @cython.exceptval(check=False)
    def _try_rotation(self, top: Int, heat: float) -> cython.void:
        """Try turning ((a b) c) into ((a c) b)."""
        place: Int
        variable: Int
        self._random = (self._random * 1103515245 + 12345) & 0x7FFFFFFF
        inner: Int = self._left[top]
        c: Int = self._right[top]
        if inner < self._tables or (c >= self._tables and self._random >> 30):
            inner, c = c, inner
            if inner < self._tables:
                return
        a: Int = self._left[inner]
        b: Int = self._right[inner]
        if self._random >> 29 & 1:
            a, b = b, a
        # The marks rise from `outside`, for what only the top has, to `joined`.
        outside: Int = self._stamp + 1
        in_b: Int = self._stamp + 2
        joined: Int = self._stamp + 3
        self._stamp = joined
        self._mark(top, outside)
        self._mark(b, in_b)
        new: Int = self._nodes
        self._ranks[new], self._cells[new] = 0, 1
        first: float = 1
        second: float = self._cells[b]
        for side in range(2):
            node: Int = c if side else a
            for place in range(node * self._width, node * self._width + self._ranks[node]):
                variable = self._variables[place]
                mark: Int = self._marks[variable]
                if mark == joined:
                    continue
                self._marks[variable] = joined
                first *= self._sizes[variable]
                if mark >= outside:
                    if self._ranks[new] == self._width:
                        return
                    self._add_axis(new, variable)
                    if mark == outside:
                        second *= self._sizes[variable]
        before: float = self._duration_of(inner) + self._duration_of(top)
        after: float = _duration(first, self._cells[a], self._cells[c], self._cells[new])
        after += _duration(second, self._cells[new], self._cells[b], self._cells[top])
        if after > before:
            chance: float = ((self._random >> 5 & 0xFFFFFF) + 1) / 16777216.0
            if (after + _FLOOR) * chance**heat >= before + _FLOOR:
                return
        self._left[inner], self._right[inner], self._left[top], self._right[top] = a, c, inner, b
        self._work[inner], self._work[top] = first, second
        self._ranks[inner], self._cells[inner] = self._ranks[new], self._cells[new]
        for place in range(self._ranks[new]):
            self._variables[inner * self._width + place] = self._variables[
                new * self._width + place
            ]

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _mark(self, node: Int, mark: Int) -> cython.void:
        place: Int
        for place in range(node * self._width, node * self._width + self._ranks[node]):
            self._marks[self._variables[place]] = mark

    def plan(self) -> Plan:
        """Depth first, with the larger result last, so that few large ones are alive at once."""
        node: Int
        left: Int
        right: Int
        nodes: list[int] = []
        waiting: list[int] = [self._nodes - 1]
        while waiting:
            node = waiting.pop()
            if node >= self._tables:
                nodes.append(node)
                left, right = self._left[node], self._right[node]
                waiting += (
                    (left, right) if self._cells[left] < self._cells[right] else (right, left)
                )
        plan, slots = Plan(self._plan.problem), list(range(self._nodes))
        for node in self._summed:
            slots[node] = plan.merge(node, NOTHING)
        for node in reversed(nodes):
            slots[node] = plan.merge(slots[self._left[node]], slots[self._right[node]])
        plan.finish(slots[self._nodes - 1])
        return plan
