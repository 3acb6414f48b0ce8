"""The steps that NumPy takes: large products, those of fractions, and those of function tables."""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from bnet.engine.problem import Array, Scope, cells
from bnet.engine.semirings import Semiring

if TYPE_CHECKING:
    from bnet.engine.plan import Plan

Operand: TypeAlias = tuple[Scope, Array]

# A stack of matrices smaller than this runs faster with the stack as the innermost loop.
_TINY_MATRIX = 96
# Runs of memory this long are worth using where they lie, instead of gathering them in a copy.
_LONG_RUN = 128


@np.errstate(all="ignore")
def product(
    semiring: Semiring,
    right: Operand,
    left: Operand,
    kept: Scope,
    transposed: Callable[[Array, list[int]], Array],
) -> tuple[Array, Scope]:
    """Two operands as stacks of matrices, the larger first. Also returns the result's axes."""
    sizes = dict(zip(left[0] + right[0], left[1].shape + right[1].shape))
    stack, summed, columns = list[int](), list[int](), list[int]()
    for variable in right[0]:
        if variable in left[0]:
            (stack if variable in kept else summed).append(variable)
        elif variable in kept:
            columns.append(variable)
    rows = [variable for variable in left[0] if variable not in right[0] and variable in kept]

    def length(variables: list[int]) -> int:
        return math.prod([sizes[variable] for variable in variables])

    def arranged(operand: Operand, order: list[int], *shape: int) -> Array:
        scope, table = operand
        if alone := tuple([axis for axis, variable in enumerate(scope) if variable not in order]):
            table = np.asarray(semiring.plus.reduce(table, alone), semiring.dtype)
            scope = tuple([variable for variable in scope if variable in order])
        axes = [scope.index(variable) for variable in order if variable in scope]
        try:
            view = table.transpose(axes).reshape(shape, copy=False)
        except ValueError:
            return transposed(table, axes).reshape(shape)
        has_runs = view.size == 1 or view.itemsize in view.strides[-2:]
        return view if has_runs else np.ascontiguousarray(view)

    m, k, n = length(rows), length(summed), length(columns)
    if stack and m * k * n < _TINY_MATRIX:
        first = arranged(left, rows + summed + stack, m, k, length(stack))
        second = arranged(right, summed + columns + stack, k, n, length(stack))
        return semiring.product_by_last(first, second), tuple(rows + columns + stack)
    run = 0
    while run < len(columns) and right[0][-1 - run] == columns[-1 - run]:
        run += 1
    if length(tail := columns[len(columns) - run :]) >= max(_LONG_RUN, m):
        stack, columns = [v for v in right[0] if v in kept and v not in tail], tail
    shared = [sizes[variable] if variable in left[0] else 1 for variable in stack]
    first = arranged(left, stack + rows + summed, *shared, m, k)
    second = arranged(right, stack + summed + columns, *map(sizes.__getitem__, stack), k, -1)
    result = semiring.times(first, second, order="C") if k == 1 else semiring.product(first, second)
    return result, tuple(stack + rows + columns)


@np.errstate(all="ignore")
def added(semiring: Semiring, *terms: tuple[Array, int]) -> tuple[Array, int]:
    """The sum of arrays that each count 2^exponent times, with its exponent."""
    if len({exponent for _, exponent in terms}) == 1:
        return reduce(semiring.plus, [table for table, _ in terms]), terms[0][1]
    top = max([exponent for table, exponent in terms if table.any()], default=0)
    with np.errstate(under="raise"):
        return reduce(np.add, [np.ldexp(table, exponent - top) for table, exponent in terms]), top


def in_dependency_order(functions: dict[int, Scope]) -> list[int]:
    """The keys of one or two function tables, the one whose result the other takes first."""
    results = {scope[-1] for scope in functions.values()}
    return sorted(functions, key=lambda key: not results.isdisjoint(functions[key][:-1]))


class Application(NamedTuple):
    """A step as a grid over the variables that its function tables, if any, do not determine."""

    axes: list[Scope]  # of the two operands' arrays
    functions: dict[int, Scope]  # the scopes of those that are function tables, by position
    free: Scope
    result: Scope
    sizes: Sequence[int]

    @property
    def grid(self) -> tuple[int, ...]:
        return tuple([self.sizes[variable] for variable in self.free])

    def read(self, tables: Sequence[Any]) -> tuple[Any, list[Any]]:
        """Along the grid: the place in the result, and the values of the ordinary operands."""
        free, sizes = self.free, self.sizes
        states = dict(zip(free, np.indices(self.grid, sparse=True)))

        def values(number: int) -> Any:
            table, axes = tables[number], self.axes[number]
            if not set(axes).issubset(free):
                return table[tuple([states[variable] for variable in axes])]
            order = [axes.index(variable) for variable in free if variable in axes]
            return table.transpose(order).reshape([sizes[v] if v in axes else 1 for v in free])

        for number in in_dependency_order(self.functions):
            states[self.functions[number][-1]] = np.asarray(values(number), np.intp)
        places: Any = np.zeros([1] * len(free), np.intp)
        for variable in self.result:
            places = places * sizes[variable] + states[variable]
        return places, [values(number) for number in (0, 1) if number not in self.functions]

    @np.errstate(all="ignore")
    def apply(self, semiring: Semiring, tables: Sequence[Any]) -> Array:
        """Visits the cells of the functions' inputs only: gathers, and then scatters."""
        places, factors = self.read(tables)
        terms: Any = np.asarray(factors[0] if factors else semiring.one, semiring.dtype)
        terms = np.broadcast_to(terms, self.grid)
        if folded := tuple([n for n, size in enumerate(self.grid) if places.shape[n] < size]):
            terms = semiring.plus.reduce(terms, folded, keepdims=True)
        result = semiring.full(cells(self.sizes, self.result), semiring.zero)
        semiring.plus.at(result, places.ravel(), terms.ravel())
        return result


def application(plan: "Plan", slot: int, sizes: Sequence[int]) -> Application:
    problem = plan.problem
    operands = plan.operands(slot)
    scopes = [plan.scopes[operand] if operand >= 0 else () for operand in operands]
    functions = {n: scopes[n] for n in (0, 1) if operands[n] in problem.functions}
    axes = [scope[:-1] if n in functions else scope for n, scope in enumerate(scopes)]
    determined, result = problem.results(operands), plan.scopes[slot]
    free = [v for v in dict.fromkeys(result + scopes[0] + scopes[1]) if v not in determined]
    return Application(axes, functions, tuple(free), result, sizes)
