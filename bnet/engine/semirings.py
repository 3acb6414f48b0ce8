"""The arithmetic of a run: on probabilities, on their logarithms, or on exact fractions."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np

from bnet.engine.problem import Array

_ROUNDING = 2e-15
_LOWEST = -np.finfo(np.float64).max
# Its exponential is still above zero, and stays so when divided by thousands.
_LOG_TINY = -735
_LOG_SMALLEST = -690.0
# A block of products this large stays in the processor's cache until it is folded.
_BLOCK_CELLS = 2**15


class Semiring(ABC):
    zero: float
    one: float
    times: np.ufunc
    plus: np.ufunc
    dtype: type = np.float64
    overhead: int  # the memory that a step takes, as a multiple of the plan's estimate

    def folding(self, is_max: bool) -> "Semiring":
        """This semiring, or the one on the same numbers whose plus is the maximum."""
        return self._maximising if is_max else self

    @cached_property
    def _maximising(self) -> "Semiring":
        twin = copy(self)
        twin.plus = np.maximum
        return twin

    def full(self, shape: int | Sequence[int], value: float) -> Array:
        table: Array = np.empty(shape, self.dtype)
        table.fill(value)  # twice as fast as `np.full` on a small one
        return table

    def indicator(self, holds: Any) -> Array:
        """One where something holds, and zero elsewhere."""
        return np.where(holds, self.one, self.zero).astype(self.dtype, copy=False)

    def product(self, left: Array, right: Array) -> Any:
        """Of two stacks of matrices."""
        plus, times = self.plus, self.times
        result = times(left[..., :, :1], right[..., :1, :])
        width = max(1, _BLOCK_CELLS // result.size)
        for start in range(1, left.shape[-1], width):
            inner = slice(start, start + width)
            block = times(left[..., :, inner, None], right[..., None, inner, :])
            plus(result, block[..., 0, :] if width == 1 else plus.reduce(block, -2), out=result)
        return result

    def product_by_last(self, left: Array, right: Array) -> Any:
        """The same where the stack is the last axis."""
        stacks = left.transpose(2, 0, 1), right.transpose(2, 0, 1)
        return Semiring.product(self, *stacks).transpose(1, 2, 0)

    @abstractmethod
    def of(self, probabilities: Array) -> Array: ...

    @abstractmethod
    def of_logs(self, logs: Array) -> Array: ...

    @abstractmethod
    def logs(self, values: Array) -> Array: ...

    def proportions(self, values: Array, axis: int | tuple[int, ...] | None = None) -> Array:
        """Plain numbers in proportion to the values, zero only where a value is."""
        return values

    @abstractmethod
    def alike(self, a: Array, b: Array) -> bool:
        """Whether two arrays differ by no more than rounding."""


class _Linear(Semiring):
    zero, one, times, plus, overhead = 0.0, 1.0, np.multiply, np.add, 1

    def product(self, left: Array, right: Array) -> Any:
        return left @ right if self.plus is np.add else super().product(left, right)

    def product_by_last(self, left: Array, right: Array) -> Any:
        if self.plus is np.add:
            return np.einsum("mks,kns->mns", left, right, order="C")
        return super().product_by_last(left, right)

    def of(self, probabilities: Array) -> Array:
        return probabilities

    def of_logs(self, logs: Array) -> Array:
        with np.errstate(under="raise", over="raise"):
            return np.exp(logs)

    def logs(self, values: Array) -> Array:
        return LOG.of(values)

    @np.errstate(over="ignore")
    def alike(self, a: Array, b: Array) -> bool:
        return bool((np.abs(a - b) / _ROUNDING <= b).all())


class _Log(Semiring):
    zero, one, times, plus, overhead = -np.inf, 0.0, np.add, np.logaddexp, 3

    def product(self, left: Array, right: Array) -> Any:
        # With each row and column scaled by its largest entry, BLAS can usually do the work.
        (a, a_scale, a_least), (b, b_scale, b_least) = _scaled(left, -1), _scaled(right, -2)
        if a_least + b_least < _LOG_SMALLEST or self is not LOG:
            del a, b
            return super().product(left, right)
        result = np.exp(a, out=a) @ np.exp(b, out=b)
        with np.errstate(divide="ignore"):
            np.log(result, out=result)
        result += a_scale
        result += b_scale
        return result

    def of(self, probabilities: Array) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(probabilities)

    def of_logs(self, logs: Array) -> Array:
        return logs

    def logs(self, values: Array) -> Array:
        return values

    @np.errstate(under="ignore")
    def proportions(self, values: Array, axis: int | tuple[int, ...] | None = None) -> Any:
        shifted = values - values.max(axis, keepdims=True, initial=_LOWEST)
        # What is possible stays above zero, so that it is never shown as impossible.
        return np.where(values > -np.inf, np.exp(np.maximum(shifted, _LOG_TINY)), 0)

    def alike(self, a: Array, b: Array) -> bool:
        return bool(((a <= b + _ROUNDING) & (b <= a + _ROUNDING)).all())


def _scaled(logs: Array, axis: int) -> tuple[Array, Array, float]:
    """Logarithms less their largest along an axis; that largest; the least finite remainder."""
    scale = logs.max(axis, keepdims=True, initial=_LOWEST)
    scaled = logs - scale
    return scaled, scale, float(scaled.min(initial=0, where=scaled > -np.inf))


class _Exact(Semiring):
    """Arrays of Python's fractions and integers."""

    zero, one, times, plus, dtype, overhead = 0, 1, np.multiply, np.add, object, 20

    def of(self, probabilities: Array) -> Array:
        from fractions import Fraction

        return np.asarray(np.frompyfunc(Fraction, 1, 1)(probabilities), object)

    def of_logs(self, logs: Array) -> Array:
        raise TypeError("a logarithm has no exact value")

    def logs(self, values: Array) -> Array:
        def log(value: Any) -> float:
            return math.log(value.numerator) - math.log(value.denominator) if value else -math.inf

        return np.asarray(np.frompyfunc(log, 1, 1)(values), np.float64)

    def alike(self, a: Array, b: Array) -> bool:
        return bool(np.all(a == b))


LINEAR: Semiring = _Linear()
LOG: Semiring = _Log()
EXACT: Semiring = _Exact()
