"""Runs a plan's steps.

On plain numbers, every positive cell of every factor is held between 2^-480 and 2^480, beside an
exponent of the factor's own. So no product underflows, and only the impossible is 0. A factor
whose cells span more than that raises `FloatingPointError`, and needs logarithms.
"""

from collections.abc import Sequence
from math import frexp, inf, log
from typing import Any

import cython
import numpy as np

from bnet import progress
from bnet.engine import arrays
from bnet.engine.memory import Memory
from bnet.engine.plan import Plan
from bnet.engine.problem import Array, Fold, Scope
from bnet.engine.scopes import Scopes
from bnet.engine.semirings import EXACT, LINEAR, LOG, Semiring
from bnet.native.types import (
    Floats,
    Int,
    Ints,
    ReadOnlyFloats,
    blank,
    check_signals,
    exp,
    floats_in,
    ilogb,
    ints_in,
    ldexp,
    log1p,
    read_floats,
)

IS_COMPILED = cython.compiled

_INFINITY = cython.declare(cython.double, inf)
_LOWEST = cython.declare(cython.double, 2.0**-480)
_HIGHEST = cython.declare(cython.double, 2.0**480)
_MOST_AXES = cython.declare(Int, 128)
# The offsets of about so many cells, and of as many terms of their sums, are listed at a time.
_BLOCK = cython.declare(Int, 256)
# Small results share an array of this many cells, since making one costs as much as a step.
_ARENA = cython.declare(Int, 1024)
# A step with this much work lets other threads run, and may be worth a call of BLAS.
_LARGE = cython.declare(cython.double, 20_000)
_BETWEEN_SIGNALS = cython.declare(Int, 2**24)
_WORTH_REPORTING = cython.declare(cython.double, 1e8)


@cython.final
@cython.no_gc
@cython.cclass
class Factor:
    """A table with an axis for each variable of `scope`. It never changes, so runs can share it."""

    # Its scope is a tuple, or else one of a list.
    _scope: tuple[int, ...] | None
    _scopes: Scopes
    _number: Int
    _cells: Any  # an array, or an arena that holds it from `_start` on
    _values: ReadOnlyFloats  # its own cells, if they are floats
    _has_floats: cython.bint
    _start: Int
    _size: Int
    _is_given: cython.bint  # by the caller, so that it may have observed variables
    # Bounds on the positive cells, unless the first is 0. The cells count 2^exponent times.
    _least: float
    _largest: float
    _exponent: Int

    def __init__(self, scope: tuple[int, ...], table: Any) -> None:
        self._scope, self._cells, self._is_given = scope, table.ravel(), True
        self._start, self._size, self._exponent = 0, len(self._cells), 0
        self._least = self._largest = 0
        self._has_floats = (kind := table.dtype) is _FLOAT or kind == _FLOAT
        if self._has_floats:
            self._values = read_floats(self._cells, self._size)

    def __reduce__(self) -> tuple[object, ...]:
        return Factor, (self.scope, self._flat())

    @property
    def scope(self) -> Scope:
        if self._scope is None:
            self._scope = self._scopes.scope(self._number)
        return self._scope

    @cython.cfunc
    @cython.inline
    def _rank(self) -> Int:
        if self._scope is not None:
            return len(self._scope)
        rank: Int = self._scopes.bounds[self._number + 1] - self._scopes.bounds[self._number]
        return rank

    @cython.cfunc
    @cython.inline
    def _variable(self, axis: Int) -> Int:
        if self._scope is not None:
            return self._scope[axis]
        variable: Int = self._scopes.axes[self._scopes.bounds[self._number] + axis]
        return variable

    @cython.cfunc
    def _like(self) -> "Factor":
        """One with the same variables, and no cells as yet."""
        return _listed(self._scopes, self._number) if self._scope is None else _over(self._scope)

    @cython.cfunc
    @cython.inline
    def _hold(self, buffer: Any, start: Int, size: Int) -> Floats:
        """Take these cells, which are then to be written."""
        cells: Floats = floats_in(buffer, start, start + size)
        self._cells, self._start, self._size = buffer, start, size
        self._values, self._has_floats = cells, True
        return cells

    @cython.cfunc
    def _flat(self) -> Any:
        if type(self._cells) is bytearray:
            return np.frombuffer(self._cells, _FLOAT, self._size, 8 * self._start)
        return self._cells.ravel()

    @cython.cfunc
    def _measure(self) -> cython.void:
        place: Int
        least: float = _INFINITY
        largest: float = 0
        if cython.compiled and self._has_floats:
            for place in range(self._size):
                value: float = self._values[place]
                largest = max(largest, value)
                least = min(least, value if value > 0 else _INFINITY)
        else:
            cells = self._flat()
            least, largest = float(np.where(cells > 0, cells, inf).min()), float(cells.max())
        self._largest = largest if largest else 1
        self._least = least if largest else 1


@cython.cfunc
def _over(scope: tuple[int, ...] | None) -> Factor:
    factor: Factor = Factor.__new__(Factor)
    factor._scope, factor._is_given, factor._exponent = scope, False, 0
    factor._least = factor._largest = 0
    return factor


@cython.cfunc
def _listed(scopes: Scopes, number: Int) -> Factor:
    factor: Factor = _over(None)
    factor._scopes, factor._number = scopes, number
    return factor


@cython.cfunc
def listed_factor(scopes: Scopes, number: Int, table: Array) -> Factor:
    """Of a contiguous array of floats, over one of these scopes."""
    if not 0 <= number < scopes.count:
        raise IndexError(f"there is no scope {number}")
    factor: Factor = _listed(scopes, number)
    factor._cells, factor._start, factor._size = table, 0, table.size
    factor._values = read_floats(table, factor._size)
    factor._has_floats = factor._is_given = True
    return factor


@cython.cfunc
def filled(scope: tuple[int, ...], size: Int, semiring: Semiring) -> Factor:
    """So many ones."""
    place: Int
    if semiring is EXACT or not IS_COMPILED:
        return Factor(scope, semiring.full(size, semiring.one))
    one: float = semiring.one
    result: Factor = _over(scope)
    cells: Floats = result._hold(blank(size), 0, size)
    for place in range(size):
        cells[place] = one
    result._is_given = True
    return result


@cython.cfunc
def positive_part(factor: Factor, sign: float, semiring: Semiring) -> Factor | None:
    """What is above 0 of some plain numbers times the sign, or None if nothing is."""
    place: Int
    is_any: cython.bint = False
    if not factor._has_floats:
        raise TypeError("amounts are floats")
    result: Factor = _over(factor.scope)
    cells: Floats = result._hold(blank(factor._size), 0, factor._size)
    for place in range(factor._size):
        amount: float = sign * factor._values[place]
        cells[place] = 0 if amount <= 0 else amount
        is_any |= cells[place] != 0
    result._is_given = True
    if not is_any:
        return None
    return result if semiring is LINEAR else Factor(result.scope, semiring.of(result._flat()))


@cython.final
@cython.cclass
class Solution:
    """The tables of `problem.wanted()` end to end, and then those again for each direction.

    They are unnormalised, in the run's semiring, and count 2^exponent times.
    """

    starts: list[int] = cython.declare(list, visibility="readonly")
    exponent: int = cython.declare(Int, visibility="readonly")
    slots: Sequence[Any]  # what a trace needs
    _whole: Factor

    def __init__(self, values: Any, starts: list[int], exponent: Int = 0) -> None:
        self._whole = values if isinstance(values, Factor) else Factor((), values)
        self.starts, self.exponent, self.slots = starts, exponent, ()

    @property
    def values(self) -> Any:
        return self._whole._flat()

    def table(self, number: int) -> Array:
        """One of them, flat."""
        table: Array = self.values[self.starts[number] : self.starts[number + 1]]
        return table

    @cython.cfunc
    def floats(self, number: Int, count: Int) -> ReadOnlyFloats:
        """The same for a compiled loop, which expects so many floats."""
        start: Int = self.starts[number]
        if not self._whole._has_floats or self.starts[number + 1] != start + count:
            raise ValueError("a result does not fit its variables")
        start += self._whole._start
        return floats_in(self._whole._cells, start, start + count)


_FLOAT = np.dtype(np.float64)
_ONES = {each: Factor((), each.full((), each.one)) for each in (LINEAR, LOG, EXACT)}


@cython.final
@cython.cclass
class Kernel:
    """Multiplies factors, for one thread. `states` has the variables that are observed."""

    _memory: Memory
    _sizes: list[int]
    _states: dict[int, int]
    _semiring: Any
    _one: Factor
    _is_scaled: cython.bint
    _is_log: cython.bint
    _is_max: cython.bint
    _has_loops: cython.bint  # uncompiled, even the smallest step is faster by NumPy
    _work: float  # of the latest step
    _done: float
    _arena: bytearray
    _arena_left: Int
    _out: Floats  # the cells of the latest result
    # The axes of a step, innermost first: those of its result, and from `_kept` on those it sums.
    _rank: Int
    _kept: Int
    _most_axes: Int
    _variables: Ints
    _size_of: Ints  # by variable, or 0 until it is needed
    _axis_of: Ints  # by variable, which holds only if that axis has the variable
    _state_of: Ints  # by variable, 1 more than its observed state
    _lengths: Ints
    _counters: Ints
    _strides: Ints  # in both operands in turn
    # A block is the result's axes before `_kept_outer`, and the summed ones before `_summed_outer`.
    _kept_outer: Int
    _summed_outer: Int
    _block_cells: Int
    _block_terms: Int
    _offsets: Ints  # in both operands in turn: of the block's cells, and then of its terms
    _most_offsets: Int
    _left_at: Int
    _right_at: Int
    _out_at: Int
    _is_fresh: cython.bint  # whether the next block starts its sums

    def __init__(self, sizes: list[int], semiring: Semiring, states: dict[int, int]) -> None:
        variable: Int
        state: Int
        count: Int = len(sizes)
        self._sizes, self._states, self._semiring = sizes, states, semiring
        self._is_scaled, self._is_log, self._is_max = semiring is LINEAR, semiring is LOG, False
        self._has_loops = IS_COMPILED and semiring is not EXACT
        self._one, self._arena_left, self._done = _ONES[semiring], 0, 0
        axes: Int = min(count, _MOST_AXES)
        memory: Memory = Memory()
        self._memory, self._most_axes, self._most_offsets = memory, axes, _BLOCK
        self._variables, self._lengths = memory.ints(axes), memory.ints(axes)
        self._counters, self._strides = memory.ints(axes), memory.ints(2 * axes)
        self._axis_of, self._state_of = memory.ints(count), memory.ints(count)
        self._size_of = memory.ints(count)
        self._offsets = memory.ints(self._most_offsets)
        for variable, state in states.items():
            if not (0 <= variable < count and 0 <= state < sizes[variable]):
                raise ValueError("a variable has no such state")
            self._state_of[variable], self._size_of[variable] = state + 1, sizes[variable]

    @cython.ccall
    def run(
        self,
        plan: Plan,
        chosen: list[int] | None,
        slots: list[Any],
        uses: list[int],
        tangents: list[list[Any]],
    ) -> cython.void:
        """Make the chosen slots in turn, or all. A slot goes once its `uses` are counted down.

        Each of `tangents` has the derivative of every slot in one direction, or None for 0.
        """
        turn: Int
        side: Int
        own: list[Any]
        folds: dict[int, Fold] = plan.folds
        functions: frozenset[int] = plan.problem.functions
        tables: Int = len(plan.problem.scopes)
        if len(slots) != plan.slots or len(uses) != plan.slots:
            raise ValueError("the tables are not those of the plan")
        for turn in range(plan.slots - tables if chosen is None else len(chosen)):
            slot: Int = tables + turn if chosen is None else chosen[turn]
            if not tables <= slot < plan.slots:
                raise ValueError(f"slot {slot} is no step")
            left: Int = plan.code[3 * slot]
            right: Int = plan.code[3 * slot + 1]
            if plan.operations > _WORTH_REPORTING and chosen is None:
                progress.report("Eliminating", min(self._done / plan.operations, 1))
            self._is_max = len(folds) > 0 and folds.get(slot) is Fold.MAX
            step: Any = None
            if functions and (left in functions or right in functions):
                step = arrays.application(plan, slot, self._sizes)
            first: Factor = self._one if left < 0 else slots[left]
            second: Factor = self._one if right < 0 else slots[right]
            slots[slot] = self._step(first, second, _listed(plan.flat, slot), step)
            for own in tangents:  # by the product rule
                if left >= 0 and own[left] is not None:
                    own[slot] = self._step(own[left], second, _listed(plan.flat, slot), step)
                if right >= 0 and own[right] is not None:
                    term = self._step(first, own[right], _listed(plan.flat, slot), step)
                    own[slot] = term if own[slot] is None else self._sum(own[slot], term)
            for side in range(2):
                operand: Int = right if side else left
                if operand >= 0:
                    count: Int = uses[operand]
                    uses[operand] = count - 1
                    if count == 1:
                        slots[operand] = None
                        for own in tangents:
                            own[operand] = None
        self._is_max = False

    def product(self, left: Factor, right: Factor, scope: Scope) -> Factor:
        """One step without a plan. It sums out the variables that are not in the scope."""
        return self._step(left, right, _over(scope), None)

    def scaled(self, factor: Factor) -> Factor:
        """As a step takes it, so that its cells can be multiplied by another's."""
        return self._in_range(factor) if self._is_scaled else factor

    def logs(self, factor: Factor, scope: Scope) -> Any:
        """The logarithms of a factor's `table`, with its exponent."""
        return self._semiring.logs(self.table(factor, scope)) + factor._exponent * log(2)

    @cython.cfunc
    def _step(self, left: Factor, right: Factor, result: Factor, step: Any) -> Factor:
        """`result` has no cells as yet. `step` says how to apply function tables, if any."""
        if left is None or right is None:
            raise ValueError("a step comes before its operands")
        if step is not None:
            return self._applied(left, right, result.scope, step)
        if self._is_scaled:
            left, right = self._in_range(left), self._in_range(right)
        if left._size > _ARENA:  # BLAS may have left it in another order than was planned
            result = _over(_in_order_of(left.scope, result.scope))
        if (
            self._has_loops
            and self._set_axes(left, right, result)
            and not self._suits_blas(left, right)
        ):
            self._contract(left, right, result)
        else:
            first, second = self._open(left.scope), self._open(right.scope)
            operands = (first, self.table(left, first)), (second, self.table(right, second))
            copy = _transposed if self._has_loops else np.transpose
            table, scope = arrays.product(
                self._semiring.folding(self._is_max), *operands, result.scope, copy
            )
            result = Factor(scope, table)
            self._work = self._cells_of(_over(tuple({*first, *second})))
        self._done += self._work
        return self._bounded(result, left, right, self._work / result._size)

    @cython.cfunc
    def _applied(self, left: Factor, right: Factor, scope: Scope, step: Any) -> Factor:
        operand: Factor
        factor: Factor = self._one  # at most one operand holds numbers
        tables: list[Any] = []
        for operand, axes in zip((left, right), step.axes):
            if len(tables) not in step.functions:
                factor = operand = self._in_range(operand) if self._is_scaled else operand
            tables.append(self.table(operand, axes))
        result = Factor(scope, step.apply(self._semiring.folding(self._is_max), tables))
        self._work = self._cells_of(_over(step.free))
        self._done += self._work
        return self._bounded(result, factor, self._one, self._work)

    @cython.cfunc
    def _bounded(self, result: Factor, left: Factor, right: Factor, terms: float) -> Factor:
        """Bounds cost nothing, so a factor is measured only when they leave the range."""
        result._is_given, result._exponent = False, left._exponent + right._exponent
        if self._is_scaled:
            result._least = left._least * right._least
            result._largest = left._largest * right._largest * max(terms, 1.0)
            if not (result._least > _LOWEST and result._largest < _HIGHEST):
                result._least = 0
                return self._in_range(result)
        return result

    @cython.cfunc
    def _in_range(self, factor: Factor) -> Factor:
        place: Int
        scale: float
        result: Factor
        if not factor._least:
            factor._measure()
        if factor._least > _LOWEST and factor._largest < _HIGHEST:
            return factor
        if not factor._largest * _LOWEST < factor._least * _HIGHEST / 16:
            raise FloatingPointError("a factor's cells span more than floats can multiply")
        shift: Int = (ilogb(factor._least) + ilogb(factor._largest) + 2) >> 1
        if self._has_loops and not factor._is_given and factor._size < _ARENA:
            result, scale = self._with_cells(factor._like(), factor._size), ldexp(1, -shift)
            for place in range(factor._size):
                self._out[place] = factor._values[place] * scale
        else:
            cells = factor._flat()
            out = None if factor._is_given else cells
            result = Factor(factor.scope, np.ldexp(cells, -shift, out=out))
        result._least = ldexp(factor._least, -shift)
        result._largest = ldexp(factor._largest, -shift)
        result._is_given, result._exponent = factor._is_given, factor._exponent + shift
        return result

    @cython.cfunc
    def _sum(self, first: Factor, second: Factor) -> Factor:
        place: Int
        result: Factor
        second = self._arranged(second, first)
        if self._has_loops and self._is_scaled and first._exponent == second._exponent:
            if first._size != second._size:
                raise ValueError("a table does not fit its variables")
            result, exponent = self._with_cells(first._like(), first._size), first._exponent
            for place in range(result._size):
                self._out[place] = first._values[place] + second._values[place]
        else:
            pair = (first._flat(), first._exponent), (second._flat(), second._exponent)
            cells, exponent = arrays.added(self._semiring, *pair)
            result = Factor(first.scope, cells)
        result._is_given, result._exponent, result._least = False, exponent, 0
        return self._in_range(result) if self._is_scaled else result

    @cython.ccall
    def packed(self, plan: Plan, columns: list[list[Any]]) -> Solution:
        """The results among the slots, and then among each of their tangents, with one exponent.

        The total is scaled to about 1 if any is scaled. With tangents, a cell that this would round
        to 0 raises `FloatingPointError`.
        """
        factor: Factor
        whole: Factor
        values: Floats
        number: Int
        start: Int
        place: Int
        column: list[Any]
        wanted: Scopes = plan.wanted
        factors: list[Any] = []  # None stands for zeros
        starts: list[int] = [0]
        stop: Int = 0
        is_shifted: cython.bint = False
        for column in columns:
            for number in range(wanted.count):
                place = plan.results[number]
                factor, like = column[place], _listed(wanted, number)
                factors.append(factor)
                stop += self._cells_of(like)
                starts.append(stop)
                is_shifted = is_shifted or (factor is not None and factor._exponent != 0)
        total: Factor = factors[0]
        if self._has_loops:
            whole = self._with_cells(_over(()), stop)
            values = self._out
        else:
            whole = Factor((), np.empty(stop, self._semiring.dtype))
        for number in range(len(factors)):
            factor = factors[number]
            start, stop = starts[number], starts[number + 1]
            if factor is not None:
                factor = self._arranged(factor, _listed(wanted, number % wanted.count))
            if self._has_loops and factor is None:
                zero: float = self._semiring.zero
                for place in range(start, stop):
                    values[place] = zero
            elif self._has_loops and factor._has_floats and factor._size == stop - start:
                for place in range(factor._size):
                    values[start + place] = factor._values[place]
            else:
                whole._flat()[start:stop] = (
                    self._semiring.zero if factor is None else factor._flat()
                )
        if not is_shifted:
            return Solution(whole, starts)
        cells = whole._flat()
        exponent: Int = total._exponent + frexp(cells[: starts[1]].max())[1]
        pairs = np.zeros((len(factors), 2), np.int64)  # of a shift, and how many cells have it
        runs: Ints = ints_in(pairs, 0, 2 * len(factors))
        for number in range(len(factors)):
            factor, start, stop = factors[number], starts[number], starts[number + 1]
            runs[2 * number] = 0 if factor is None else factor._exponent - exponent
            runs[2 * number + 1] = stop - start
        # Only a derivative can leave the range of floats.
        with np.errstate(all="ignore", under="raise" if len(columns) > 1 else "ignore"):
            np.ldexp(cells, pairs[:, 0].astype(np.int32).repeat(pairs[:, 1]), out=cells)
        return Solution(whole, starts, exponent)

    @cython.ccall
    def table(self, factor: Factor, scope: Scope) -> Any:
        """A view of a factor given the observed states, with exactly these axes.

        An axis along which it is constant may have the length 1.
        """
        own = [variable for variable in factor.scope if self._sizes[variable] > 1]
        table = factor._flat().reshape([self._sizes[variable] for variable in own])
        if factor._is_given and not self._states.keys().isdisjoint(own):
            table = table[(*[self._states.get(variable, _ALL) for variable in own], ...)]
            own = [variable for variable in own if variable not in self._states]
        if tuple(own) == scope:
            return table
        table = table.transpose([own.index(variable) for variable in scope if variable in own])
        return table[(*[_ALL if variable in own else None for variable in scope], ...)]

    @cython.cfunc
    def _open(self, scope: Scope) -> Scope:
        return tuple([v for v in scope if self._sizes[v] > 1 and v not in self._states])

    @cython.cfunc
    def _arranged(self, factor: Factor, like: Factor) -> Factor:
        """A factor with the axes of another."""
        axis: Int
        result: Factor
        if factor._rank() == like._rank():
            for axis in range(factor._rank()):
                if factor._variable(axis) != like._variable(axis):
                    break
            else:
                return factor
        if self._has_loops and self._set_axes(factor, self._one, like):
            self._contract(factor, self._one, result := like._like())
        else:
            own = self._open(like.scope)
            result = Factor(like.scope, np.broadcast_to(self.table(factor, own), self._shape(own)))
        result._exponent, result._least = factor._exponent, 0
        return result

    @cython.cfunc
    def _shape(self, scope: Scope) -> list[int]:
        return [self._sizes[variable] for variable in scope]

    @cython.cfunc
    def _cells_of(self, like: Factor) -> Int:
        axis: Int
        size: Int
        cells: Int = 1
        for axis in range(like._rank()):
            size = self._sizes[like._variable(axis)]
            if float(cells) * size > 2.0**58:
                raise MemoryError
            cells *= size
        return cells

    @cython.cfunc
    def _set_axes(self, left: Factor, right: Factor, result: Factor) -> cython.bint:
        """Lay a step out for the loops, unless an operand holds no floats."""
        place: Int
        self._rank, self._work = 0, 1
        for place in range(result._rank() - 1, -1, -1):
            self._axis(result._variable(place))
        self._kept = self._rank
        self._left_at, self._right_at = self._enter(left, 0), self._enter(right, 1)
        return left._has_floats and right._has_floats

    @cython.cfunc
    def _enter(self, factor: Factor, side: Int) -> Int:
        """Note an operand's strides, and return the place of its first cell."""
        place: Int
        stride: Int = 1
        start: Int = 0
        for place in range(factor._rank() - 1, -1, -1):
            variable: Int = factor._variable(place)
            if stride > factor._size or not 0 <= variable < len(self._sizes):
                break
            if self._state_of[variable]:
                start += stride * (self._state_of[variable] - 1)
                stride *= self._size_of[variable]
                continue
            axis: Int = self._axis(variable)
            if axis >= 0:
                self._strides[2 * axis + side] += stride
                stride *= self._lengths[axis]
        else:
            if stride == factor._size:
                return start
        raise ValueError("a table does not fit its variables")

    @cython.cfunc
    @cython.inline
    def _axis(self, variable: Int) -> Int:
        """A variable's axis in the step, which is new if need be; -1 if it has just one state."""
        if not 0 <= variable < len(self._sizes):
            raise ValueError(f"there is no variable {variable}")
        axis: Int = self._axis_of[variable]
        if axis < self._rank and self._variables[axis] == variable:
            return axis
        if not self._size_of[variable]:
            self._size_of[variable] = self._sizes[variable]
        size: Int = self._size_of[variable]
        if size < 2:
            return -1
        axis = self._axis_of[variable] = self._rank
        if axis == self._most_axes:
            raise MemoryError
        self._variables[axis], self._lengths[axis] = variable, size
        self._strides[2 * axis] = self._strides[2 * axis + 1] = self._counters[axis] = 0
        self._rank += 1
        self._work *= size
        return axis

    @cython.cfunc
    @cython.exceptval(check=False)
    def _suits_blas(self, left: Factor, right: Factor) -> cython.bint:
        """BLAS pays for its call, for copies of the operands, and for each matrix of a stack."""
        axis: Int
        stack: float = 1
        if self._work < _LARGE or self._kept == self._rank or self._is_max:
            return False
        for axis in range(self._kept):
            if self._strides[2 * axis] and self._strides[2 * axis + 1]:
                stack *= self._lengths[axis]
        cost: float = 2 * _LARGE + 2.0 * (left._size + right._size) + 200 * stack
        return self._work > cost

    @cython.cfunc
    def _with_cells(self, result: Factor, size: Int) -> Factor:
        """Give an empty factor its cells, which are then to be written to `_out`."""
        if size >= _ARENA // 4:
            self._out = result._hold(np.empty(size), 0, size)
            return result
        if size >= self._arena_left:
            self._arena, self._arena_left = blank(_ARENA), _ARENA
        self._out = result._hold(self._arena, _ARENA - self._arena_left, size)
        self._arena_left -= size
        return result

    @cython.cfunc
    def _contract(self, left: Factor, right: Factor, result: Factor) -> cython.void:
        """Take the step that `_set_axes` has laid out."""
        axis: Int
        count: Int = 1
        if self._work > 2.0**58:
            raise MemoryError
        for axis in range(self._kept):
            count *= self._lengths[axis]
        self._with_cells(result, count)
        self._out_at, self._is_fresh = 0, True
        self._kept_outer = self._list_offsets(0, self._kept, 0)
        self._block_cells = self._block_terms
        self._summed_outer = self._list_offsets(self._kept, self._rank, 2 * self._block_cells)
        blocks: Int = result._size // self._block_cells
        for axis in range(self._summed_outer, self._rank):
            blocks *= self._lengths[axis]
        block: Int = self._block_cells * self._block_terms
        if float(blocks) * block < _LARGE:
            self._sweep(left._values, right._values, blocks)
            return
        while blocks:
            count = min(blocks, 1 + _BETWEEN_SIGNALS // block)
            with cython.nogil:
                self._sweep(left._values, right._values, count)
            blocks -= count
            check_signals()

    @cython.cfunc
    def _list_offsets(self, axis: Int, stop: Int, first: Int) -> Int:
        """List the offsets along as many of these axes as fill a block, and return the next one."""
        place: Int
        count: Int = 1
        self._reserve(first + 2)
        self._offsets[first] = self._offsets[first + 1] = 0
        while axis < stop and (count < 8 or count * self._lengths[axis] <= _BLOCK):
            self._reserve(first + 2 * count * self._lengths[axis])
            left: Int = self._strides[2 * axis]
            right: Int = self._strides[2 * axis + 1]
            for place in range(first, first + 2 * count * (self._lengths[axis] - 1), 2):
                self._offsets[place + 2 * count] = self._offsets[place] + left
                self._offsets[place + 2 * count + 1] = self._offsets[place + 1] + right
            count *= self._lengths[axis]
            axis += 1
        self._block_terms = count
        return axis

    @cython.cfunc
    @cython.inline
    def _reserve(self, count: Int) -> cython.void:
        if count > self._most_offsets:
            self._offsets = self._memory.longer(
                self._offsets, self._most_offsets, count + 4 * _BLOCK
            )
            self._most_offsets = count + 4 * _BLOCK

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _sweep(self, left: ReadOnlyFloats, right: ReadOnlyFloats, blocks: Int) -> cython.void:
        """Work through some blocks: first along the outer summed axes, then along the result's."""
        _block: Int
        for _block in range(blocks):
            # The C compiler unrolls each call by its constants. Four long sums at a time share
            # their terms' offsets, and none waits for its last addition.
            if self._is_log or self._is_max:
                self._fold(left, right, 0, 1, self._block_terms, False)
            elif self._block_terms == 1:
                self._fold(left, right, 0, 1, 1, True)
            elif self._block_terms == 2:
                self._fold(left, right, 0, 1, 2, True)
            elif self._block_terms == 3:
                self._fold(left, right, 0, 1, 3, True)
            else:
                done: Int = self._fold(left, right, 0, 4, self._block_terms, True)
                self._fold(left, right, done, 1, self._block_terms, True)
            self._is_fresh = not self._advance(self._summed_outer, self._rank)
            if self._is_fresh:
                self._advance(self._kept_outer, self._kept)
                self._out_at += self._block_cells

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(check=False)
    def _advance(self, first: Int, stop: Int) -> cython.bint:
        """Count up along some axes, as an odometer does. False when they are all back at 0."""
        axis: Int
        for axis in range(first, stop):
            self._counters[axis] += 1
            move: Int = 1 if self._counters[axis] < self._lengths[axis] else 1 - self._lengths[axis]
            self._left_at += move * self._strides[2 * axis]
            self._right_at += move * self._strides[2 * axis + 1]
            if move == 1:
                return True
            self._counters[axis] = 0
        return False

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(check=False)
    def _fold(
        self,
        left: ReadOnlyFloats,
        right: ReadOnlyFloats,
        cell: Int,
        lanes: Int,
        terms: Int,
        is_plain: cython.bint,
    ) -> Int:
        """Add to a block's cells from this one on, in lanes. Returns the first that is left."""
        term: Int
        lane: Int
        sums = cython.declare(cython.double[4])
        zero: float = 0 if is_plain or not self._is_log else -_INFINITY
        while cell + lanes <= self._block_cells:
            for lane in range(lanes):
                sums[lane] = zero if self._is_fresh else self._out[self._out_at + cell + lane]
            for term in range(self._block_cells, self._block_cells + terms):
                a: Int = self._left_at + self._offsets[2 * term]
                b: Int = self._right_at + self._offsets[2 * term + 1]
                for lane in range(lanes):
                    x: float = left[a + self._offsets[2 * (cell + lane)]]
                    y: float = right[b + self._offsets[2 * (cell + lane) + 1]]
                    sums[lane] = sums[lane] + x * y if is_plain else self._folded(sums[lane], x, y)
            for lane in range(lanes):
                self._out[self._out_at + cell + lane] = sums[lane]
            cell += lanes
        return cell

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(check=False)
    def _folded(self, total: float, x: float, y: float) -> float:
        """With one more term, for a maximum or on logarithms."""
        term: float = x + y if self._is_log else x * y
        larger: float = max(total, term)
        smaller: float = min(total, term)
        if self._is_max or smaller <= larger - 40:  # which would not change a digit
            return larger
        return larger + log1p(exp(smaller - larger))


@cython.cfunc
def _in_order_of(order: tuple[int, ...], scope: tuple[int, ...]) -> tuple[int, ...]:
    inner = [variable for variable in order if variable in scope]
    return tuple([variable for variable in scope if variable not in inner] + inner)


_ALL = slice(None)


def _transposed(table: Array, axes: list[int]) -> Any:
    """A copy with its axes reordered. NumPy is slow at that when the innermost one is short."""
    kernel = Kernel(list(table.shape), LINEAR, {})
    return kernel._arranged(Factor(tuple(range(table.ndim)), table), _over(tuple(axes)))._flat()
