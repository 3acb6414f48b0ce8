"""The arithmetic of a run: on probabilities, or on their logarithms."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import lru_cache, reduce
from typing import Any

import numpy as np

from bnet.engine.problem import Array
from bnet.engine.steps import Product

_BLOCK_CELLS = 2**15
_ROUNDING = 2e-15
_LOG_SMALLEST = -690.0
_LOWEST = -np.finfo(np.float64).max


class Space(ABC):
    zero: float
    one: float
    times: np.ufunc
    plus: np.ufunc
    overhead: int  # the memory that a step takes, as a multiple of the plan's estimate

    @abstractmethod
    def of(self, probabilities: Array) -> Array: ...

    @abstractmethod
    def of_logs(self, logs: Array) -> Array: ...

    @abstractmethod
    def logs(self, values: Array) -> Array: ...

    @abstractmethod
    def proportions(self, values: Array, axis: int | None = None) -> Array:
        """Plain numbers in proportion to the values, zero only where a value is."""

    @abstractmethod
    def power(self, values: Array, exponent: int) -> Array: ...

    @abstractmethod
    def alike(self, a: Array, b: Array) -> bool:
        """Whether two arrays differ by no more than rounding."""

    @abstractmethod
    def sum_small(self, subscripts: str, *tables: Array) -> Array: ...

    @abstractmethod
    def _sum_products(self, left: Array, right: Array) -> Array: ...

    def max_small(self, subscripts: str, *tables: Array) -> Any:
        return self._broadcast(np.maximum, subscripts, tables)

    def large(self, product: Product, left: Array, right: Array, maximise: bool) -> Any:
        fold = np.maximum if maximise else self.plus
        if product.left.alone:
            left = fold.reduce(left, product.left.alone)
        if product.right.alone:
            right = fold.reduce(right, product.right.alone)
        left, right = product.left.of(left), product.right.of(right)
        if product.stack_last:
            result = self._stack_last(fold, left, right)
        elif maximise or left.shape[-1] == 1:
            result = self._fold_products(fold, left, right)
        else:
            result = self._sum_products(left, right)
        return result.reshape(product.shape)

    def _stack_last(self, fold: np.ufunc, left: Array, right: Array) -> Any:
        stacks = left.transpose(2, 0, 1), right.transpose(2, 0, 1)
        return self._fold_products(fold, *stacks).transpose(1, 2, 0)

    def _broadcast(self, fold: np.ufunc, subscripts: str, tables: Sequence[Array]) -> Any:
        alignments, removed = _alignments(subscripts)
        aligned = [table.transpose(axes)[index] for table, (axes, index) in zip(tables, alignments)]
        return fold.reduce(reduce(self.times, aligned), removed)

    def _fold_products(self, fold: np.ufunc, left: Array, right: Array) -> Any:
        """A matrix product with another operation in place of the sum, a block at a time."""
        result = self.times(left[..., :, :1], right[..., :1, :])
        width = max(1, _BLOCK_CELLS // result.size)
        for start in range(1, left.shape[-1], width):
            inner = slice(start, start + width)
            block = self.times(left[..., :, inner, None], right[..., None, inner, :])
            fold(result, block[..., 0, :] if width == 1 else fold.reduce(block, -2), out=result)
        return result


@lru_cache(maxsize=4096)
def _alignments(subscripts: str) -> tuple[list[tuple[list[int], Any]], tuple[int, ...]]:
    """How to line operands up for broadcasting, and which axes then go."""
    operands, result = subscripts.split("->")
    removed = [letter for letter in dict.fromkeys(operands) if letter not in result + ","]
    letters = [*removed, *result]
    alignments = [
        (
            [operand.index(letter) for letter in letters if letter in operand],
            tuple([slice(None) if letter in operand else None for letter in letters]),
        )
        for operand in operands.split(",")
    ]
    return alignments, tuple(range(len(removed)))


class _Linear(Space):
    zero, one, times, plus, overhead = 0.0, 1.0, np.multiply, np.add, 1
    sum_small = staticmethod(np.einsum)  # type: ignore[assignment]

    def of(self, probabilities: Array) -> Array:
        return probabilities

    def of_logs(self, logs: Array) -> Array:
        return np.exp(logs)

    def logs(self, values: Array) -> Array:
        return LOG.of(values)

    def proportions(self, values: Array, axis: int | None = None) -> Array:
        return values

    def power(self, values: Array, exponent: int) -> Array:
        return values**exponent

    def alike(self, a: Array, b: Array) -> bool:
        return bool((np.abs(a - b) / _ROUNDING <= b).all())

    def _sum_products(self, left: Array, right: Array) -> Array:
        return left @ right

    def _stack_last(self, fold: np.ufunc, left: Array, right: Array) -> Any:
        if fold is np.maximum:
            return super()._stack_last(fold, left, right)
        return np.einsum("mks,kns->mns", left, right, order="C")


class _Log(Space):
    zero, one, times, plus, overhead = -np.inf, 0.0, np.add, np.logaddexp, 3

    def of(self, probabilities: Array) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(probabilities)

    def of_logs(self, logs: Array) -> Array:
        return logs

    def logs(self, values: Array) -> Array:
        return values

    def proportions(self, values: Array, axis: int | None = None) -> Any:
        shifted = values - values.max(axis, keepdims=True, initial=_LOWEST)
        # What is possible stays above zero, so that it is never shown as impossible.
        return np.where(values > -np.inf, np.exp(np.maximum(shifted, -735)), 0)

    def power(self, values: Array, exponent: int) -> Array:
        return values * exponent

    def alike(self, a: Array, b: Array) -> bool:
        return bool(((a <= b + _ROUNDING) & (b <= a + _ROUNDING)).all())

    def sum_small(self, subscripts: str, *tables: Array) -> Any:
        return self._broadcast(np.logaddexp, subscripts, tables)

    def _sum_products(self, left: Array, right: Array) -> Any:
        # With each row and column scaled by its largest entry, BLAS can usually do the work.
        (a, a_scale, a_least), (b, b_scale, b_least) = _scaled(left, -1), _scaled(right, -2)
        if a_least + b_least < _LOG_SMALLEST:
            del a, b
            return self._fold_products(np.logaddexp, left, right)
        result = np.exp(a, out=a) @ np.exp(b, out=b)
        with np.errstate(divide="ignore"):
            np.log(result, out=result)
        result += a_scale
        result += b_scale
        return result


def _scaled(logs: Array, axis: int) -> tuple[Array, Array, float]:
    """Logarithms less their largest along an axis; that largest; the least finite remainder."""
    scale = logs.max(axis, keepdims=True, initial=_LOWEST)
    scaled = logs - scale
    return scaled, scale, float(scaled.min(initial=0, where=scaled > -np.inf))


LINEAR: Space = _Linear()
LOG: Space = _Log()
