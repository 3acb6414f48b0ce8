"""Shares a sum of evenly spread values among bands, exactly.

A partial sum is known by its least value and the widths so far. The distribution of a sum of
uniform values is a signed sum of powers, one for each corner of their box.
"""

import math
from bisect import bisect_left, bisect_right
from collections import Counter
from fractions import Fraction
from functools import cache
from itertools import product
from typing import Any, TypeAlias

import numpy as np

from bnet.compiler.intervals.forms import (
    MOST_LOST,
    Addend,
    Cuts,
    Form,
    Sharing,
    Steps,
    TooFine,
    relabelled,
)

_MOST_STEP_CELLS, _MOST_CELLS, _MOST_SUMS, _MOST_WORK = 2**22, 2**24, 2**18, 2**22
_MOST_SHAPES, _MOST_TURNS = 2**16, 2**9

# For each value in a sum, its width and the step between its whole numbers, or else 0.
Shape: TypeAlias = tuple[tuple[Any, Any], ...]


def shared_sum(form: Form, cuts: Cuts, only_last: bool = False) -> Sharing:
    """With `only_last`, the other intervals count as their midpoints, if they are narrow."""
    terms = [_pieces(form, addend) for addend in form.addends]
    if only_last:
        spread = [place for place, term in enumerate(terms) if any(shape for _, shape in term)]
        widths = [max(_width(shape) for _, shape in term) for term in terms]
        spans = [max(x + _width(shape) for x, shape in term) - min(term)[0] for term in terms]
        if sum(widths[n] ** 2 for n in spread[:-1]) > MOST_LOST * sum(x * x for x in spans):
            raise TooFine
        for place in spread[:-1]:
            terms[place] = [(low + Fraction(_width(shape), 2), ()) for low, shape in terms[place]]
    numbers = {x for term in terms for low, shape in term for x in (low, *sum(shape, ()))}
    unit = math.lcm(*{x.denominator for x in (*numbers, *cuts)})
    dtype = np.int64 if max(map(abs, numbers)) * unit * len(terms) < 2**62 else object
    steps, cells = Steps(), 0
    lows, kinds, shapes = np.zeros(1, dtype), np.zeros(1, np.intp), list[Shape]([()])
    partial = steps.add((), 0, 1)
    for addend, term in zip(form.addends, terms):
        own = dict[Shape, int]()
        own_kinds = [
            own.setdefault(tuple([(int(w * unit), int(s * unit)) for w, s in shape]), len(own))
            for _, shape in term
        ]
        cells += (size := len(lows) * len(term))
        if size > _MOST_STEP_CELLS or cells > _MOST_CELLS or len(shapes) * len(own) > _MOST_SHAPES:
            raise TooFine
        joint = dict[Shape, int]()
        pairs = [[joint.setdefault(tuple(sorted(a + b)), len(joint)) for b in own] for a in shapes]
        sums = np.add.outer(lows, np.array([int(low * unit) for low, _ in term], dtype))
        values, codes = np.unique(sums.ravel(), return_inverse=True)
        codes = codes * len(joint) + np.array(pairs)[kinds][:, own_kinds].ravel()
        found, codes = np.unique(codes, return_inverse=True)
        if len(found) > _MOST_SUMS:
            raise TooFine
        operands = [form.operands[number] for number in addend.operands]
        inputs = [partial, *[steps.read(operand.source) for operand in operands]]
        outputs = codes.reshape(len(lows), *[len(operand.ends) for operand in operands])
        partial = steps.add(inputs, outputs, len(found))
        lows, kinds, shapes = values[found // len(joint)], found % len(joint), list(joint)
    places, rows = _rows(lows, kinds, shapes, [int(cut * unit) for cut in cuts])
    return Sharing(relabelled(steps.function(), places, len(rows)), rows)


def turning_points(form: Form, cuts: Cuts) -> set[Fraction]:
    """The values of its one spread node at which the form can meet a cut."""
    rests, weights = {Fraction(0)}, set[Fraction]()
    for weight, numbers in form.addends:
        own = [form.operands[number] for number in numbers]
        factors = [{low for low, _ in x.ends} for x in own if not isinstance(x.source, str)]
        if math.prod(map(len, factors)) * len(rests) > _MOST_TURNS:
            raise TooFine
        values = {math.prod(each, start=weight) for each in product(*factors)}
        if len(factors) < len(own):
            weights = values - {0}
        else:
            rests = {rest + value for rest in rests for value in values}
    if len(cuts) * len(rests) * len(weights) > _MOST_TURNS:
        raise TooFine
    return {(cut - rest) / weight for cut, rest, weight in product(cuts, rests, weights)}


def _width(shape: Shape) -> Any:
    return sum(width for width, _ in shape)


def _pieces(form: Form, addend: Addend) -> list[tuple[Fraction, Shape]]:
    """The least value and the shape, for each combination of its operands."""
    *factors, last = [form.operands[number] for number in addend.operands]
    found: list[tuple[Fraction, Shape]] = []
    for *points, (low, high) in product(*[x.ends for x in factors], last.ends):
        weight = math.prod([value for value, _ in points], start=addend.weight)
        width = abs(weight) * (high - low)
        shape = ((width, abs(weight) * last.is_whole),) if width else ()
        found.append((weight * (low if weight > 0 else high), shape))
    return found


def _rows(
    lows: Any, kinds: Any, shapes: list[Shape], cuts: list[int]
) -> tuple[list[int], list[dict[int, Fraction | float]]]:
    """The row of each sum, and the distinct rows."""
    widths, distribution, work = list(map(_width, shapes)), cache(_SumDistribution), 0
    rows: dict[tuple[tuple[int, Any], ...], int] = {}
    places = []
    for low, kind in zip(lows.tolist(), kinds.tolist()):
        first, end = bisect_left(cuts, low), bisect_right(cuts, low + widths[kind])
        shares: list[tuple[int, Any]] = []
        done: Any = 0
        for number in range(first, end):
            own = distribution(shapes[kind])
            if (work := work + len(own.corners) + 4) > _MOST_WORK:
                raise TooFine
            below, reached = own.up_to(cuts[number] - low)
            shares += [(2 * number, below - done), (2 * number + 1, reached - below)]
            done = reached
        row = tuple([pair for pair in (*shares, (2 * end, 1 - done)) if pair[1]])
        places.append(rows.setdefault(row, len(rows)))
    return places, list(map(dict, rows))


class _SumDistribution:
    """The distribution of a sum that starts at 0."""

    def __init__(self, shape: Shape) -> None:
        # Whole numbers of one step have a formula too. Others are listed among the corners.
        is_even = len({step for _, step in shape}) == 1
        self.step = shape[0][1] if is_even else 0
        self.corners, self.power, self.total = Counter({0: 1}), 0, 1
        for width, step in shape:
            is_listed = step and not is_even
            if len(self.corners) * (width // step if is_listed else 2) > _MOST_SUMS:
                raise TooFine
            if is_listed:
                shifts = dict.fromkeys(range(0, width + 1, step), 1)
                self.total *= len(shifts)
            else:
                shifts, self.power = {0: 1, width + step: -1}, self.power + 1
                self.total *= width // step + 1 if step else width * self.power
            corners, self.corners = self.corners, Counter()
            for (corner, count), (shift, sign) in product(corners.items(), shifts.items()):
                self.corners[corner + shift] += count * sign

    def up_to(self, value: int) -> tuple[Fraction, Fraction]:
        """The chances of less than a value, and of no more than it."""
        reached = self._not_above(value)
        return reached if self.power and not self.step else self._not_above(value - 1), reached

    def _not_above(self, value: int) -> Fraction:
        step, power = self.step, self.power
        gaps = [(value - at, count) for at, count in self.corners.items() if at <= value]
        terms = [n * (math.comb(x // step + power, power) if step else x**power) for x, n in gaps]
        return Fraction(sum(terms), self.total)
