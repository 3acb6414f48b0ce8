"""A plan's nonzero cells, as an arithmetic circuit that serves any findings.

Every number has a place in one buffer: the tables' values, an indicator for each state that a
finding may weigh, and then sums of products of earlier places. Equal values share a place, and so
do equal sums.
"""

import math
from collections.abc import Collection, Sequence
from itertools import accumulate
from typing import Any

import cython
import numpy as np

from bnet.engine.arrays import application
from bnet.engine.memory import Memory
from bnet.engine.plan import Plan
from bnet.engine.problem import Array, cells
from bnet.engine.semirings import Semiring
from bnet.native.types import Floats, Int, Ints, blank, check_signals, floats_in, ints_in

_ZERO = cython.declare(Int, 0)
_ONE = cython.declare(Int, 1)
# A product is one integer, with the lesser of its two places in the upper half.
_LOW = cython.declare(Int, 2**32 - 1)


@cython.final
@cython.cclass
class Circuit:
    """Sum n has the place `len(inputs) + n`, and the products from `bounds[n]` on.

    Its outputs are the total, and then the weight of each state of each wanted variable.
    """

    inputs: Array = cython.declare(object, visibility="readonly")  # with every indicator at one
    indicators: dict[int, int] = cython.declare(dict, visibility="readonly")  # their first places
    unshared: dict[int, Any] = cython.declare(dict, visibility="readonly")  # their cells' places
    bounds: Any = cython.declare(object, visibility="readonly")
    products: Any = cython.declare(object, visibility="readonly")
    outputs: Any = cython.declare(object, visibility="readonly")
    starts: list[int] = cython.declare(list, visibility="readonly")  # of each result in `outputs`
    # The logarithm of the least product that it forms, if no indicator lies between 0 and 1.
    floor: float = cython.declare(cython.double, visibility="readonly")
    _sizes: list[int]
    _first: Int  # the place of the first sum
    _sum_count: Int
    _output_count: Int
    _inputs: Floats
    _bounds: Ints
    _products: Ints
    _outputs: Ints
    _places: dict[tuple[int, ...], int]  # by its products, each sum so far

    def __init__(
        self,
        plan: Plan,
        tables: Sequence[Any],
        semiring: Semiring,
        wanted: Sequence[int] = (),
        unshared: Collection[int] = (),
    ) -> None:
        """The plan is a forward pass, whose scopes beyond `tables` are those of the indicators.

        The cells of `unshared` tables keep places of their own, zeros too.
        """
        problem = plan.problem
        self._sizes, self._places = problem.sizes, {}
        slots = self._place_inputs(plan, tables, semiring, unshared)
        for slot in range(len(problem.scopes), len(plan.scopes)):
            check_signals()
            step = application(plan, slot, problem.sizes)
            operands = plan.operands(slot)
            out, places = step.read([slots[s] if s >= 0 else np.array(_ONE) for s in operands])
            out, left, right = np.broadcast_arrays(
                out, *[*places, _ONE, _ONE][:2], np.empty(step.grid)
            )[:3]
            is_nonzero = (left != _ZERO) & (right != _ZERO)
            order = (out := out[is_nonzero]).argsort(kind="stable")
            result = np.zeros(cells(problem.sizes, step.result), np.int64)
            self._add_sums(out[order], left[is_nonzero][order], right[is_nonzero][order], result)
            slots.append(result.reshape([problem.sizes[variable] for variable in step.result]))
        total = int(slots[plan.results[0]])
        states = [self.indicators[v] + state for v in wanted for state in range(problem.sizes[v])]
        adjoints = self._adjoints(total, states)
        self._keep([total, *[self._sum([_product(place, adjoints[place])]) for place in states]])
        self.starts = [0, *accumulate([1, *[problem.sizes[variable] for variable in wanted]])]
        self._find_floor(semiring.logs(self.inputs))

    def _place_inputs(
        self, plan: Plan, tables: Sequence[Any], semiring: Semiring, unshared: Collection[int]
    ) -> list[Any]:
        """Each table as the places of its cells. Function tables stay as they are."""
        problem, ends = plan.problem, np.array([semiring.zero, semiring.one])
        is_shared = [n not in problem.functions and n not in unshared for n in range(len(tables))]
        shared = [table for table, own in zip(tables, is_shared) if own]
        # Unlike `unique`, this does not import masked arrays, which takes longer than all the rest.
        values = np.unique_counts(np.concatenate([ends, *shared], axis=None)).values
        places, one = np.arange(len(values)), int(values.searchsorted(semiring.one))
        places[[_ONE, one]] = one, _ONE
        inputs, slots, size = [values[places]], [], len(values)
        self.indicators, self.unshared = {}, {}
        for number, scope in enumerate(problem.scopes):
            if number >= len(tables):
                self.indicators[scope[0]] = size
                table = semiring.full(problem.sizes[scope[0]], semiring.one)
            elif number not in unshared:
                table = tables[number]
                slots.append(
                    np.asarray(places[values.searchsorted(table)]) if is_shared[number] else table
                )
                continue
            else:
                table = tables[number]
                self.unshared[number] = np.arange(size, size + table.size)
            inputs.append(table)
            slots.append(np.arange(size, size + table.size).reshape(table.shape))
            size += table.size
        self.inputs, self._first = np.concatenate(inputs, axis=None, dtype=np.float64), size
        self._inputs = floats_in(self.inputs, 0, size)
        return slots

    @cython.cfunc
    def _add_sums(self, out: Any, left: Any, right: Any, result: Any) -> cython.void:
        """Give each cell of the result the place of its sum. Those of one cell come in a row."""
        term: Int
        count: Int = len(out)
        terms = np.concatenate([out, left, right], dtype=np.int64)
        cell: Ints = ints_in(terms, 0, count)
        first: Ints = ints_in(terms, count, 2 * count)
        second: Ints = ints_in(terms, 2 * count, 3 * count)
        places: Ints = ints_in(result, 0, len(result))
        products: list[int] = []
        for term in range(count):
            products.append(_product(first[term], second[term]))
            if term + 1 == count or cell[term + 1] != cell[term]:
                places[cell[term]] = self._sum(products)
                products = []

    @cython.cfunc
    def _sum(self, products: list[int]) -> Int:
        """The place of a sum. One that is zero, or a value times one, needs no new place."""
        if len(products) < 2:
            product: Int = products[0] if products else 0
            if product >> 32 <= _ONE:
                other: Int = product & _LOW if product >> 32 else _ZERO
                return other
        products.sort()
        place: Int = self._places.setdefault(tuple(products), self._first + len(self._places))
        return place

    @cython.cfunc
    def _adjoints(self, total: Int, indicators: list[int]) -> list[int]:
        """For each place that rests on these indicators, that of the total's derivative by it."""
        place: Int
        product: Int
        adjoint: Int
        first: Int = self._first
        sums: list[tuple[int, ...]] = list(self._places)
        owed: list[Any] = [None] * (first + len(sums))  # the products of each adjoint
        for place in indicators:
            owed[place] = []
        for place in range(first, len(owed)):
            for product in sums[place - first]:
                if owed[product >> 32] is not None or owed[product & _LOW] is not None:
                    owed[place] = []
                    break
        owed[total] = [_product(_ONE, _ONE)]
        adjoints: list[int] = [_ZERO] * len(owed)
        for place in range(len(owed) - 1, -1, -1):
            if owed[place]:
                adjoints[place] = adjoint = self._sum(owed[place])
                for product in sums[place - first] if place >= first else ():
                    if owed[product >> 32] is not None:
                        owed[product >> 32].append(_product(adjoint, product & _LOW))
                    if owed[product & _LOW] is not None:
                        owed[product & _LOW].append(_product(adjoint, product >> 32))
        return adjoints

    @cython.cfunc
    def _keep(self, outputs: list[int]) -> cython.void:
        """Lay out the sums that the outputs rest on, and forget the rest."""
        place: Int
        product: Int
        first: Int = self._first
        sums: list[tuple[int, ...]] = list(self._places)
        used = np.zeros(first + len(sums), np.int64)
        used[:first] = used[outputs] = 1
        is_used: Ints = ints_in(used, 0, len(used))
        for place in range(first + len(sums) - 1, first - 1, -1):
            if is_used[place]:
                for product in sums[place - first]:
                    is_used[product >> 32] = is_used[product & _LOW] = 1
        kept = [sums[place - first] for place in range(first, len(used)) if is_used[place]]
        old, new = np.array([each for own in kept for each in own], np.int64), used.cumsum() - 1
        self.products = new[old >> 32] << 32 | new[old & _LOW]
        self.bounds = np.array([0, *accumulate(map(len, kept))], np.int64)
        self.outputs, self._sum_count, self._output_count = new[outputs], len(kept), len(outputs)
        self._products = ints_in(self.products, 0, len(self.products))
        self._bounds = ints_in(self.bounds, 0, len(self.bounds))
        self._outputs = ints_in(self.outputs, 0, len(self.outputs))
        self._places = {}

    @cython.cfunc
    def _find_floor(self, logs: Any) -> cython.void:
        number: Int
        term: Int
        logs = np.concatenate([logs, np.zeros(self._sum_count)])
        floors: Floats = floats_in(logs, 0, self._first + self._sum_count)
        self.floor = 0
        for number in range(self._sum_count):
            least: float = math.inf
            for term in range(self._bounds[number], self._bounds[number + 1]):
                product: Int = self._products[term]
                least = min(least, floors[product >> 32] + floors[product & _LOW])
            floors[self._first + number] = least
            self.floor = min(self.floor, least)

    def run(
        self,
        states: dict[int, int],
        weights: dict[int, Array],
        columns: dict[int, Any] | None = None,
        rows: Int = 1,
    ) -> Array:
        """The outputs on plain numbers, each with a cell for every row.

        `states` and `weights` hold in all rows. A column has each row's state, or -1 for none.
        """
        place: Int
        lane: Int
        row: Int
        state: Int
        column: Int
        lanes: Int = 1 if rows == 1 else 8
        size: Int = (self._first + self._sum_count) * lanes
        buffer = blank(size)
        values: Floats = floats_in(buffer, 0, size)
        for place in range(self._first):
            for lane in range(lanes):
                values[place * lanes + lane] = self._inputs[place]
        for variable, state in states.items():
            first: Int = self.indicators[variable]
            for place in range(first * lanes, (first + self._sizes[variable]) * lanes):
                values[place] = place // lanes == first + state
        for variable, own in weights.items():
            for state in range(self._sizes[variable]):
                place = (self.indicators[variable] + state) * lanes
                for lane in range(lanes):
                    values[place + lane] *= own[state]
        result = np.empty(self._output_count * rows)
        out: Floats = floats_in(result, 0, self._output_count * rows)
        if columns is None:
            self._evaluate(values, out, 0, 1)
            return result
        count: Int = len(columns)
        table = np.array(list(columns.values()), np.int64).reshape(count * rows)
        codes: Ints = ints_in(table, 0, count * rows)
        memory = Memory()
        firsts: Ints = memory.ints(count)
        sizes: Ints = memory.ints(count)
        common: Floats = memory.floats(self._first)
        for column, variable in enumerate(columns):
            firsts[column], sizes[column] = self.indicators[variable], self._sizes[variable]
        for place in range(self._first):
            common[place] = values[place * lanes]
        with cython.nogil:
            row = 0
            while row < rows:
                for column in range(count):
                    for lane in range(min(lanes, rows - row)):
                        state = codes[column * rows + row + lane]
                        for place in range(firsts[column], firsts[column] + sizes[column]):
                            holds: cython.bint = (state < 0) | (place == firsts[column] + state)
                            values[place * lanes + lane] = common[place] * holds
                self._evaluate(values, out, row, rows)
                row += lanes
        return result

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _evaluate(self, values: Floats, out: Floats, row: Int, rows: Int) -> cython.void:
        number: Int
        lane: Int
        lanes: Int = 1 if rows == 1 else 8
        # With a constant number of lanes, the C compiler keeps the sums in registers.
        if rows == 1:
            self._add_up(values, 1)
        else:
            self._add_up(values, 8)
        for number in range(self._output_count):
            for lane in range(min(lanes, rows - row)):
                out[number * rows + row + lane] = values[self._outputs[number] * lanes + lane]

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(check=False)
    def _add_up(self, values: Floats, lanes: Int) -> cython.void:
        number: Int
        term: Int
        lane: Int
        sums = cython.declare(cython.double[8])
        first: Int = self._first
        for number in range(self._sum_count):
            for lane in range(lanes):
                sums[lane] = 0
            for term in range(self._bounds[number], self._bounds[number + 1]):
                left: Int = (self._products[term] >> 32) * lanes
                right: Int = (self._products[term] & _LOW) * lanes
                for lane in range(lanes):
                    sums[lane] += values[left + lane] * values[right + lane]
            for lane in range(lanes):
                values[(first + number) * lanes + lane] = sums[lane]


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _product(a: Int, b: Int) -> Int:
    return int(min(a, b)) << 32 | int(max(a, b))
