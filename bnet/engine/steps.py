"""How each merge is laid out for NumPy: one `einsum` when small, a matrix product when large."""

from collections.abc import Sequence
from string import ascii_letters
from typing import NamedTuple, TypeAlias

from bnet.engine.problem import Array, Scope, cells

# A stack of matrices smaller than this runs faster with the stack as the innermost loop.
_TINY_MATRIX = 96
# With many cases at once, so does a stack of matrices that have a side shorter than this.
_WORTH_BLAS = 8
# Runs of memory this long are worth using where they lie, instead of gathering them in a copy.
_LONG_RUN = 128


class Arrangement(NamedTuple):
    """Makes an operand a stack of matrices."""

    alone: tuple[int, ...]  # axes that only this operand has, which are removed first
    axes: tuple[int, ...]
    shape: tuple[int, ...]

    def of(self, table: Array) -> Array:
        return table.transpose(self.axes).reshape(self.shape)


class Product(NamedTuple):
    """A pair of operands as (stack, m, k) times (stack, k, n), or with the stack last."""

    left: Arrangement
    right: Arrangement
    stack_last: bool
    shape: tuple[int, ...]


# The slots to multiply, and how: by `einsum` subscripts for a small step.
Step: TypeAlias = tuple[Sequence[int], str | Product]


def subscripts(layouts: Sequence[Scope], slots: Sequence[int], result: Scope) -> str:
    letter: dict[int, str] = {}
    text = ""
    for slot in slots:
        for variable in layouts[slot]:
            if variable not in letter:
                letter[variable] = ascii_letters[len(letter)]
            text += letter[variable]
        text += ","
    text = text[:-1] + "->"
    for variable in result:
        text += letter[variable]
    return text


def product(
    left: Scope, right: Scope, result: Scope, sizes: Sequence[int], turns: Sequence[int], lane: int
) -> tuple[Product, Scope]:
    """Arrange two operands, the larger on the right. Also returns the result's axis order."""
    stack = [v for v in right if v in left and v in result]
    summed = [v for v in right if v in left and v not in result]
    rows = [v for v in left if v not in right and v in result]
    columns = [v for v in right if v not in left and v in result]
    m, k, n = cells(sizes, rows), cells(sizes, summed), cells(sizes, columns)
    stack_last = m * k * n < _TINY_MATRIX and bool(stack)
    stack_last |= stack[-1:] == [lane] and min(m, k, n) < _WORTH_BLAS <= sizes[lane]

    def arranged(scope: Scope, order: list[int], shape: Sequence[int]) -> Arrangement:
        present = [v for v in scope if v in order]
        alone = tuple([axis for axis, v in enumerate(scope) if v not in order])
        axes = tuple([present.index(v) for v in order if v in scope])
        return Arrangement(alone, axes, tuple(shape))

    if stack_last:
        height = cells(sizes, stack)
        first = arranged(left, rows + summed + stack, (m, k, height))
        second = arranged(right, summed + columns + stack, (k, n, height))
        layout = rows + columns + stack
    else:
        run = 0
        while run < len(columns) and right[-1 - run] == columns[-1 - run]:
            run += 1
        tail = columns[len(columns) - run :]
        if cells(sizes, tail) >= max(_LONG_RUN, m):
            stack = [v for v in right if v in result and v not in tail]
            columns, n = tail, cells(sizes, tail)
        elif list(right[: len(stack) + len(columns)]) != stack + columns:
            # A copy is due anyway. Variables that outlast the others go last, to leave long runs.
            columns.sort(key=turns.__getitem__)
        heights = [sizes[v] for v in stack]
        shared = [sizes[v] if v in left else 1 for v in stack]
        first = arranged(left, stack + rows + summed, (*shared, m, k))
        second = arranged(right, stack + summed + columns, (*heights, k, n))
        layout = stack + rows + columns
    shape = tuple([sizes[v] for v in layout])
    return Product(first, second, stack_last, shape), tuple(layout)
