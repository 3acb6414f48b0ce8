"""Scores a variable's table under several choices of parents, by counting cases 64 at a time."""

import math
from collections.abc import Sequence
from typing import Any

import cython
import numpy as np

from bnet.engine.memory import Memory
from bnet.native.types import Int, Ints, ints_in, log, popcount, zeroed

MAX_CELLS = 2**16  # of a table that is tried
_LEVELS = 1024  # of the mean weight, where weights are not whole
_LANES = 64


def _as_bits(columns: Sequence[Any], sizes: Sequence[int], counts: Any) -> tuple[Any, Any]:
    """By word and by state, the cases that have it; and by word, the log2 of its cases' weight.

    A case that counts five times stands once among those of weight 1, and once among those of 4.
    """
    planes = [
        np.flatnonzero(counts >> power & 1) for power in range(int(counts.max()).bit_length())
    ]
    words = [-(-len(rows) // _LANES) for rows in planes]
    rows = np.concatenate([np.pad(own + 1, (0, -len(own) % _LANES)) for own in planes])
    bits, place = np.empty((sum(words), sum(sizes)), np.int64), 0
    for column, size in zip(columns, sizes):
        states = np.append(column.dtype.type(-1), column)[rows]
        for state in range(size):
            bits[:, place + state] = np.packbits(states == state).view(np.int64)
        place += size
    return bits, np.repeat(np.arange(len(planes), dtype=np.int64), words)


@cython.final
@cython.cclass
class Scores:
    """The BIC of one family: its greatest log-likelihood, less ln(cases) / 2 for each free number.

    `columns` has each variable's state in every case, with no blanks.
    """

    sizes: list[int]
    _starts: list[int]
    _arrays: tuple[Any, Any]
    _bits: Ints
    _powers: Ints
    _words: Int
    _width: Int
    _unit: float
    _penalty: float

    def __init__(self, columns: Sequence[Any], sizes: list[int], weights: Any) -> None:
        self.sizes, self._starts = sizes, np.cumsum([0, *sizes]).tolist()
        is_whole = not (weights % 1).any() and weights.sum() < 2**53
        self._unit = 1 if is_whole else weights.mean() / _LEVELS
        self._penalty = math.log(max(weights.sum(), math.e)) / 2
        counts = np.rint(weights / self._unit).astype(np.int64)
        self._arrays = bits, powers = _as_bits(columns, sizes, counts)
        self._words, self._width = bits.shape
        self._bits, self._powers = ints_in(bits, 0, bits.size), ints_in(powers, 0, len(powers))

    @cython.ccall
    def with_each(
        self, child: Int, parents: list[int], others: list[int], own: float
    ) -> list[float]:
        """The score with each of the `others` as one more parent, and last without any.

        Where `own` is that last one, -inf stands for those that could not be better.
        """
        other: Int
        cell: Int
        place: Int
        family: list[int] = [*parents, child]
        if min(family + others) < 0 or max(family + others) >= len(self.sizes):
            raise ValueError("there is no such variable")
        size: Int = self.sizes[child]
        rows: Int = math.prod([self.sizes[parent] for parent in parents])
        price: float = self._penalty * (size - 1) * rows
        tried: list[int] = []
        states: list[int] = []
        for other in others:
            if rows * size * self.sizes[other] <= MAX_CELLS and -price * self.sizes[other] > own:
                tried.append(other)
                states += range(self._starts[other], self._starts[other + 1] - 1)
        width: Int = len(states) + 1
        buffer = zeroed(rows * size * width)
        counts: Ints = ints_in(buffer, 0, rows * size * width)
        if cython.compiled:
            self._count(family, states, counts)
        else:
            np.asarray(counts)[:] = self._counted(family, states).ravel()
        found: dict[int, float] = {}
        place = 0
        for other in tried:
            last: Int = place + self.sizes[other] - 1
            fit: float = 0
            for cell in range(0, rows * size, size):
                fit += _fit(counts, cell * width, size, width, place, last)
            found[other], place = self._unit * fit - price * self.sizes[other], last
        fit = 0
        for cell in range(0, rows * size, size):
            fit += _fit(counts, cell * width, size, width, 0, 0)
        return [found.get(other, -math.inf) for other in others] + [self._unit * fit - price]

    @cython.cfunc
    def _count(self, family: list[int], states: list[int], counts: Ints) -> cython.void:
        """By cell of the family's table: its cases with each of these states, and all of them."""
        word: Int
        place: Int
        member: Int
        state: Int
        part: Int
        members: Int = len(family)
        width: Int = len(states) + 1
        memory: Memory = Memory()
        starts, sizes, wanted = memory.ints(members), memory.ints(members), memory.ints(width)
        # A word's cases fall into at most 64 cells. Each member splits one half into the other.
        cells, cases, having = memory.ints(4 * 64 + 4), memory.ints(4 * 64 + 4), memory.ints(width)
        for member in range(members):
            starts[member], sizes[member] = self._starts[family[member]], self.sizes[family[member]]
        for place in range(width - 1):
            wanted[place] = states[place]
        having[width - 1] = -1
        for word in range(self._words):
            row: Int = word * self._width
            power: Int = self._powers[word]
            first: Int = 0
            end: Int = 1
            cells[0], cases[0] = 0, -1
            for member in range(members):
                start: Int = 130 - first
                stop: Int = start
                for state in range(sizes[member]):
                    bits: Int = self._bits[row + starts[member] + state]
                    for part in range(first, end):
                        cells[stop], cases[stop] = (
                            cells[part] * sizes[member] + state,
                            cases[part] & bits,
                        )
                        stop += cases[stop] != 0
                first, end = start, stop
            for place in range(width - 1):
                having[place] = self._bits[row + wanted[place]]
            for part in range(first, end):
                bits, start = cases[part], cells[part] * width
                for place in range(width):
                    counts[start + place] += popcount(bits & having[place]) << power

    def _counted(self, family: list[int], states: list[int]) -> Any:
        """The same in NumPy, without a compiler."""
        bits, powers = self._arrays[0].view(np.uint64).T, self._arrays[1]
        cells = every = np.full((1, len(powers)), 2**64 - 1, np.uint64)
        for member in family:
            own = bits[self._starts[member] : self._starts[member + 1]]
            cells = (cells[:, None] & own).reshape(-1, len(powers))
        having, weights = np.vstack([bits[states], every]), np.ldexp(1.0, powers)
        return np.array([np.bitwise_count(cell & having) @ weights for cell in cells])


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _spread(count: Int) -> float:
    return count * log(count) if count > 1 else 0


@cython.cfunc
@cython.exceptval(check=False)
def _fit(counts: Ints, start: Int, size: Int, width: Int, first: Int, last: Int) -> float:
    """The log-likelihood of one row of a table, split by the states in some columns of `counts`.

    The cases that those leave are the last state's.
    """
    place: Int
    state: Int
    fit: float = 0
    for place in range(first, last):
        total: Int = 0
        for state in range(size):
            total += counts[start + state * width + place]
            fit += _spread(counts[start + state * width + place])
        fit -= _spread(total)
    total = 0
    for state in range(size):
        left: Int = counts[start + state * width + width - 1]
        for place in range(first, last):
            left -= counts[start + state * width + place]
        total += left
        fit += _spread(left)
    return fit - _spread(total)
