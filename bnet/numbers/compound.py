"""The sum of a random number of independent losses.

Windows that grow eightfold each have a lattice of their own, so that edges may span any range. On
a lattice the sum comes from Panjer's recursion, or from repeated squaring. Unlike an FFT these do
not wrap around, and they keep the digits of a far tail. A lattice is halved until two agree.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from functools import cached_property
from itertools import count as count_from
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import blas, toeplitz

from bnet.engine.parallel import serial_blas
from bnet.errors import TooLarge
from bnet.model import Array

_GROWTH, _FEWEST_POINTS, _MOST_POINTS = 8, 2**8, 2**19
_MOST_PRODUCTS = 2e10  # for one lattice
_AGREEMENT = 1e-4  # of two lattices; the finer is 4 to 16 times nearer the truth
_FAINTEST = 1e-100  # the least chance that is worked out
_KINK = 1e-7  # the mass by which a lattice point may be off, next to an end of a bounded loss
_NEGLIGIBLE = 1e-9
_BLOCK = 64  # steps of the recursion at a time, within which nothing overflows
_LONG = 2**13
_STEEP = 32  # the first cells of a lattice, in which quadrature would miss a loss's shape
_POINTS, _WEIGHTS = 0.5 + np.sqrt(0.15) * np.array([[-1], [0], [1]]), np.array([[5], [8], [5]]) / 18


class Part(NamedTuple):
    """The count or the severity. A fixed number has no sd, and no functions."""

    name: str
    arguments: Mapping[str, float]
    mean: float
    sd: float
    least: float
    most: float
    log_counts: Callable[[ArrayLike], Array] | None = None
    # At edges: the logs of both tails; the log density; the mean and sd between them.
    continuous: tuple[Callable[[Array], Any], ...] = ()


class Cells(NamedTuple):
    """Stretches in rising order. `sums` has the mass in each, and its first two moments."""

    lows: Array
    highs: Array
    sums: Array


def _atoms(points: ArrayLike, masses: ArrayLike) -> Cells:
    at = np.asarray(points, float)
    return Cells(at, at, masses * at ** np.arange(3)[:, None])


def _require(holds: Any) -> None:
    if not holds:
        hint = "the losses are too many, or too sharply peaked; for very many, a `normal` is close"
        raise TooLarge("this `compound` takes too much work to reach its accuracy", help=hint)


def _trimmed(weights: Array) -> Array:
    """Without the tiny ones, whose arithmetic is slow, and without zeros at the end."""
    weights = np.where(abs(weights) < _FAINTEST * 1e-30, 0, weights)
    return weights[: np.flatnonzero(weights).max(initial=0) + 1]


def _power(base: Array, exponent: int, size: int) -> Array:
    total, products = np.ones(1), 0
    for step in f"{exponent:b}".replace("1", "0+"):
        other = base if step == "+" else total
        _require((products := products + len(total) * len(other)) <= _MOST_PRODUCTS)
        total = _trimmed(np.convolve(total, other)[:size])
    return np.pad(total, (0, size - len(total)))


def _recursion(log_first: float, weights: Array, divisors: Array) -> Array:
    """The `g` for which `divisors[k] * g[k]` is the sum of `weights[j] * g[k - j]`, from j = 1."""
    size, reach = len(divisors), len(weights := _trimmed(weights))
    _require(size * min(reach, size / 2) <= _MOST_PRODUCTS)
    found, weights = np.zeros(size + _BLOCK), np.pad(weights, (0, 2 * _BLOCK))
    matrix = np.asfortranarray(toeplitz(-weights[:_BLOCK]))
    found[0], divisors, live = 1, np.pad(divisors, (0, _BLOCK), "edge"), 0
    for start in range(1, size, _BLOCK):
        first, end = max(live, start - reach), start + _BLOCK
        known = np.convolve(weights[1 : end - first], found[first:start], "valid")
        np.fill_diagonal(matrix, divisors[start:end])
        found[start:end] = blas.dtrsv(matrix, known, lower=True)
        if (peak := abs(found[start:end]).max()) > 1e20:  # the first may be far below any float
            found[live:end] /= peak
            log_first += math.log(peak)
            live += int((abs(found[live:end]) > _FAINTEST * 1e-50).argmax())
            found[:live] = 0
    return found[:size] * math.exp(min(log_first, 700))


def _between_points(values: Array, places: Array) -> Array:
    """By the cubic through the four nearest."""
    t = places - (k := places.astype(int))
    a, b, c, d = (values[k + shift] for shift in range(-1, 3))
    bend = (2 - t) * (a - 2 * b + c) + (1 + t) * (b - 2 * c + d)
    return np.asarray(b + t * (c - b) - t * (1 - t) * bend / 6)


class Total:
    """The distribution for one set of arguments."""

    def __init__(self, count: Part, loss: Part) -> None:
        self.count, self.loss, self.mean = count, loss, count.mean * loss.mean
        self.none, self.one = 1.0 * (count.mean == 0), 1.0 * (count.mean == 1)
        if count.log_counts:
            self.none, self.one = np.exp(count.log_counts([0, 1]))
        self.least, self.most = count.least * loss.least, self.mean and count.most * loss.most
        sd = math.hypot(math.sqrt(count.mean) * loss.sd, count.sd * loss.mean)
        self.reach = self.mean + max(4 * sd, min(24 * sd, self.mean / 2), loss.mean)
        self.unit = 1 if loss.log_counts else loss.mean  # of a total that is not continuous
        self._lattices: dict[tuple[float, int], tuple[Array, Array]] = {}
        self.points = 16 * _FEWEST_POINTS  # a measure of the memory that it holds
        self._doubts: dict[tuple[float, int], Array] = {}

    def _summed(self, weights: Array, beyond_zero: float) -> Array:
        """The total's weights on a lattice, from those of one loss."""
        name, given, mean = self.count[:3]
        steps = np.arange(len(weights), dtype=float)
        if name == "poisson":
            return _recursion(-mean * beyond_zero, mean * steps * weights, steps)
        if name == "geometric":
            divisor = 1 + mean * beyond_zero
            return _recursion(-math.log(divisor), mean * weights, np.full(len(steps), divisor))
        # For a binomial count the recursion would subtract, and lose its digits.
        p, n = given.get("p", 1), int(given.get("n", mean))
        return _power(_trimmed(p * weights + (1 - p) * (steps == 0)), n, len(steps))

    def _one_loss(self, cuts: Array) -> tuple[Array, Array, Array]:
        """Its mass between cuts, how that is shared among `_POINTS`, and its mass above each."""
        log_tails, log_density, _ = self.loss.continuous
        below, above = np.exp(log_tails(cuts))
        logs = np.fmax(log_density(cuts[:-1] + np.diff(cuts) * _POINTS), -1e300)
        shares = _WEIGHTS * np.exp(logs - logs.max(0))
        masses = np.where(above[:-1] < 0.5, -np.diff(above), np.diff(below))
        return masses, shares / shares.sum(0), above

    def _lattice(self, top: float, size: int) -> tuple[Array, Array]:
        """The weights of two losses or more, and of any number, from 0 to just beyond `top`."""
        if (top, size) not in self._lattices:
            _require(size <= _MOST_POINTS and top < 1e150)
            if self.loss.continuous:
                weights, beyond_zero = self._spread(top / size, size)
            else:
                steps, masses = np.arange(size), self.loss.log_counts
                logs = masses(steps) if masses else np.log(1.0 * (steps == 1))
                weights, beyond_zero = np.exp(logs), -np.expm1(logs[0])
            # BLAS would start threads for each long dot product, which stall on a busy machine.
            with serial_blas if size > _LONG else nullcontext():
                total, self.points = self._summed(weights, beyond_zero), self.points + size
            self._lattices[top, size] = total - self.one * weights, total
        return self._lattices[top, size]

    def _spread(self, step: float, size: int) -> tuple[Array, float]:
        """A loss's weights, which keep its mean and variance even if it is far below one step."""
        cuts = np.arange(size + 5, dtype=float) * step
        masses, shares, above = self._one_loss(cuts)
        means, squares = (shares * _POINTS).sum(0), (shares * _POINTS**2).sum(0)
        if len(steep := np.flatnonzero(masses[:_STEEP] > _FAINTEST)):
            mean, sd = self.loss.continuous[2](cuts[steep[:, None] + np.arange(2)])
            means[steep] = mean[:, 0] / step - steep
            squares[steep] = means[steep] ** 2 + (sd[:, 0] / step) ** 2
        # Sharing a cell between its ends adds variance, which second differences take back.
        upward, added = masses * means, masses * (means - squares) / 4
        excess = np.append(0, added[:-1] + added[1:])
        excess[1] += added[0]
        weights = masses - upward + np.append(0, upward[:-1])
        return weights[:-1] - np.diff(excess, 2, prepend=0), above[1] + upward[0] + excess[1]

    def _doubted(self, top: float, size: int) -> Array:
        """Where a lattice and the one before it disagree, and the chance around those places."""
        if (top, size) not in self._doubts:
            (coarse, _), (fine, total) = self._lattice(top, size // 2), self._lattice(top, size)
            places, loss = np.arange(size // _GROWTH, size + 1), self.loss
            gaps = abs(_between_points(coarse, places / 2) / 2 - fine[places]) * places
            values, chances = places * top / size, abs(total[places]) * places + _FAINTEST / 100
            allowed = _AGREEMENT * chances * (1 + (np.log(chances) / 5) ** 2) + _FAINTEST / 100
            if loss.most < np.inf:  # a sum of few losses has kinks, and so has one of extremes
                room = np.minimum(values - self.least, self.most - values)
                allowed += _KINK * places * (room < 8 * loss.most**2 / (loss.most - loss.least))
            found = np.array([values, np.nan_to_num(chances + gaps, nan=1)])
            self._doubts[top, size] = found[:, ~(gaps <= allowed)]
        return self._doubts[top, size]

    def _window(self, top: float, edges: Array, under: float, beyond: float) -> tuple[Cells, Cells]:
        """The cells from an eighth of `top` up to it, cut at the edges; and one for all below.

        Outside the edges a doubt counts only beside the mass `under` them, or the second moment
        `beyond` them.
        """
        (first, last), size = self._outermost(edges), 2 * _FEWEST_POINTS
        while True:
            values, chances = self._doubted(top, size)
            is_inside = (edges[0] <= values + top / size) & (values - top / size <= edges[-1])
            if not (is_inside & (first <= values) & (values <= last)).any():
                cells, rest = self._cut(top, size, edges)
                own = under + cells.sums[0, cells.lows < first].sum() + rest.sums[0, 0]
                outer = beyond + cells.sums[2, cells.lows >= last].sum()
                floors = np.where(values > last, outer / values**2, own)
                if not (is_inside & ~(chances < _AGREEMENT / 100 * floors)).any():
                    return cells, rest
            size *= 2

    def _cut(self, top: float, size: int, edges: Array) -> tuple[Cells, Cells]:
        """One loss alone may have a jump, so it is not interpolated."""
        (weights, _), step, loss = self._lattice(top, size), top / size, self.loss
        low, high = max(edges[0], start := top / _GROWTH), min(edges[-1], top)
        knots = np.arange(math.ceil(low / step), high / step) * step
        marks = [*loss.mean + loss.sd * np.arange(-8, 8, 0.25), loss.least, loss.most, top]
        cuts = np.append(0, np.unique(np.concatenate([knots, edges, marks]).clip(low, high)))
        (masses, shares, _), cuts = self._one_loss(cuts), cuts[1:]
        points = cuts[:-1] + np.diff(cuts) * _POINTS
        several = _between_points(weights, points / step) * _WEIGHTS * np.diff(cuts) / step
        own = several.clip(0) * (points < self.most) + self.one * masses[1:] * shares[:, 1:]
        cells = Cells(cuts[:-1], cuts[1:], np.array([(own * points**k).sum(0) for k in range(3)]))
        k = size // _GROWTH
        left = weights[:k].sum() + weights[k] / 2 - (weights[k + 1] - weights[k - 1]) / 24
        return cells, _atoms([start / 2], max(left - self.none + self.one * masses[0], 0))

    def _outermost(self, edges: Array) -> tuple[float, float]:
        inner = edges[(edges > 1e-100 * self.reach) & (edges < np.inf)]
        return inner.min(initial=np.inf), inner.max(initial=0)

    def _continuous(self, edges: Array) -> Iterator[Cells]:
        """Windows are added on both sides, until they no longer matter to the outermost edges."""
        (first, last), under, beyond = self._outermost(edges), self.none, 0.0
        # The bulk fills its window. With powers of 2, close arguments have the same lattices.
        bulk = 2.0 ** math.ceil(math.log2(self.reach))
        start = math.floor(math.log(first / bulk, _GROWTH)) + 1 if first < np.inf else 0
        for level in count_from(start):
            if (low := bulk * float(_GROWTH) ** (level - 1)) >= min(edges[-1], self.most):
                break
            yield (cells := self._window(low * _GROWTH, edges, under, beyond)[0])
            under += cells.sums[0, cells.lows < first].sum()
            beyond += cells.sums[2, cells.lows >= last].sum()
            is_spent = cells.sums[2].sum() <= _NEGLIGIBLE * beyond + _FAINTEST * low**2
            if level > 0 and is_spent and low >= edges[0]:
                break
        top = bulk * float(_GROWTH) ** (start - 1)
        while top > edges[0]:
            cells, rest = self._window(top, edges, under, beyond)
            yield cells
            under, top = under + cells.sums[0].sum(), top / _GROWTH
            if rest.sums[1, 0] <= (_AGREEMENT / 100 * under + _FAINTEST) * min(first, self.mean):
                yield rest
                break

    def _discrete(self, edges: Array) -> Cells:
        """Exact, on the multiples of a fixed loss or on the whole numbers."""
        last, size = self._outermost(edges)[1] / self.unit, _FEWEST_POINTS
        while True:
            steps, (_, total) = np.arange(size), self._lattice(size, size)
            squares = total * steps**2
            floor = _NEGLIGIBLE * squares[steps >= last].sum() + _FAINTEST
            if total.sum() > 1 - _NEGLIGIBLE and squares[size // 2 :].sum() <= floor:
                return _atoms(steps * self.unit, total)
            size *= 2

    def _cells(self, edges: Array) -> Cells:
        if not self.mean:
            return _atoms([0], 1)
        _require(self.reach < np.inf and self.count.mean <= _MOST_POINTS)
        if not self.loss.continuous:
            return self._discrete(edges)
        found = [_atoms([0], self.none), *self._continuous(edges)]
        cells = Cells(*[np.concatenate(part, -1) for part in zip(*found)])
        order = cells.lows.argsort(kind="stable")
        return Cells(*[part[..., order] for part in cells])

    @cached_property
    def _mass(self) -> float:
        """What all the cells add up to. With the known mean, that checks the whole method."""
        mass, mean, _ = self._cells(np.array([0, np.inf])).sums.sum(1)
        _require(abs(mass - 1) < _AGREEMENT and abs(mean - self.mean) <= _AGREEMENT * mean)
        return float(mass)

    def sums(self, edges: Array) -> Array:
        """The mass from each edge up to the next, and its first two moments."""
        cells = self._cells(edges)
        places = edges.searchsorted(cells.lows, "right")
        sums = np.array([np.bincount(places, own, len(edges) + 1)[1:-1] for own in cells.sums])
        return sums / self._mass

    def log_masses(self, edges: Array) -> Array:
        """Only the impossible is 0."""
        lows, highs, loss = edges[:-1].clip(self.least), edges[1:], self.loss
        if loss.continuous:  # the least total of the fewest losses that can reach the interval
            nearest = np.maximum(lows, (lows // loss.most + 1) * loss.least)
            is_possible = nearest < np.minimum(highs, self.most)
        else:
            nearest = np.ceil(lows / (self.unit or 1)) * self.unit
            is_possible = (lows <= nearest) & (nearest < highs) & (nearest <= self.most)
        is_possible |= (edges[:-1] <= 0) & (highs > 0) & (self.count.least == 0)
        return np.asarray(np.log(np.maximum(self.sums(edges)[0], _FAINTEST) * is_possible))

    def moments(self, edges: Array) -> Array:
        mass, first, second = self.sums(edges)
        mean = np.where(mass > _FAINTEST, first / mass, np.nan)
        return np.array([mean, np.sqrt(np.maximum(second / mass - mean**2, 0))])

    def quantiles(self, edges: Array, shares: Array) -> Array:
        """By interval, and by that interval's shares."""
        cells, found = self._cells(edges), np.full((len(edges) - 1, shares.shape[-1]), np.nan)
        starts = cells.lows.searchsorted(edges)
        for state, own in enumerate(np.broadcast_to(shares, found.shape)):
            lows, highs, (masses, _, _) = (x[..., starts[state] : starts[state + 1]] for x in cells)
            if (passed := masses.cumsum())[-1:].sum() > _FAINTEST:
                at = passed.searchsorted(wanted := np.maximum(own, 1e-16).clip(0, 1) * passed[-1])
                found[state] = highs[at] - (highs - lows)[at] * (passed[at] - wanted) / masses[at]
        return found
