"""How a node's value is spread inside its intervals: by a named distribution, or else evenly."""

from functools import cache, cached_property

import numpy as np

from bnet.model import NamedRows
from bnet.model.nodes import Array, Node, Table
from bnet.model.states import Intervals
from bnet.numbers.distributions import (
    edges_for,
    inner_moments,
    inner_quantiles,
    is_compound,
    is_count,
    log_masses,
)

_LEAST_ROOM = 1e-3  # the share of its distance from an edge that a stretched value keeps


def is_named(node: Node) -> bool:
    """Whether some of its rows are named distributions over intervals."""
    return isinstance(node.distribution, Table) and bool(node.distribution.named)


@cache
def quadrature() -> tuple[Array, Array]:
    """Levels from 0 to 1, and their shares: Gauss points in 64ths, halved on toward both ends."""
    ends = 0.5 ** np.arange(36, 6, -1)
    cuts = np.concatenate([[0], ends, np.arange(1, 64) / 64, 1 - ends[::-1], [1]])
    (points, weights), widths = np.polynomial.legendre.leggauss(3), np.diff(cuts)[:, None]
    return (cuts[:-1, None] + widths * (points + 1) / 2).ravel(), (widths * weights / 2).ravel()


class Inside:
    """Its arrays are by row and by interval. Without a named distribution there is one row."""

    def __init__(self, node: Node, alone: NamedRows | None = None) -> None:
        """`alone` takes the place of the node's own rows."""
        assert isinstance(node.scale, Intervals)
        self.scale, (self.lows, self.highs) = node.scale, node.scale.ends()
        table = node.distribution if isinstance(node.distribution, Table) else None
        self.named = table.named if table else ()
        self.shape = table.rows.shape if table and self.named else (1, len(node.states))
        if alone:
            self.named, self.shape = (alone,), (len(alone.rows), len(node.states))

    def _edges(self, family: str) -> Array:
        return edges_for(family, self.scale)

    @cached_property
    @np.errstate(all="ignore")
    def _moments(self) -> tuple[Array, Array]:
        """Not finite for an open interval in which the value is spread evenly."""
        lows, highs, widths = self.lows, self.highs, self.highs - self.lows
        means, sds = np.empty(self.shape), np.empty(self.shape)
        means[:] = lows / 2 + highs / 2
        sds[:] = np.sqrt(widths / 12) * np.sqrt(widths + 2 * self.scale.is_whole)
        for family, arguments, rows, _ in self.named:
            mean, sd = inner_moments(family, arguments, self._edges(family))
            has_mass, is_open = ~np.isnan(mean + sd), np.isinf(widths)
            stand_in = np.where(is_open, np.clip(0, lows, highs), means[rows])
            means[rows] = np.where(has_mass, np.clip(mean, lows, highs), stand_in)
            sd = np.minimum(sd, widths / 2)
            sds[rows] = np.where(has_mass, sd, np.where(is_open, 0, sds[rows]))
        return means, sds

    @property
    def means(self) -> Array:
        return self._moments[0]

    @property
    def sds(self) -> Array:
        return self._moments[1]

    @np.errstate(all="ignore")
    def sds_in_pieces(self, shares: Array) -> Array:
        """By row and by interval, the sd that the means of these pieces leave out."""
        offsets = (self.piece_means(shares, False) - self.means[..., None]) / self.sds[..., None]
        return np.asarray(self.sds * np.sqrt(np.fmax(1 - (shares * offsets**2).sum(-1), 0)))

    @np.errstate(all="ignore")
    def points(self) -> Array:
        """By row and by interval, the values at the levels of `quadrature`."""
        (levels, shares), gap = quadrature(), self.scale.is_whole
        lows, highs, values = self.lows, self.highs, np.empty((*self.shape, len(quadrature()[0])))
        offsets = np.outer(highs - lows + gap, levels)
        values[:] = lows[:, None] + (np.floor(offsets) if gap else offsets)
        for family, arguments, rows, _ in self.named:
            own = inner_quantiles(family, arguments, self._edges(family), levels)
            own = np.clip(own, lows[:, None], highs[:, None])
            values[rows] = np.where(np.isfinite(own), own, self.means[rows, :, None])
        # One point makes up what the mean lacks, so that the others stay whole, or near a pole.
        at = len(shares) // 2 + 1
        values[..., at] = np.clip(
            values[..., at] + (self.means - values @ shares) / shares[at], lows, highs
        )
        return values

    @np.errstate(all="ignore")
    def piece_means(self, shares: Array, keeps_variance: bool) -> Array:
        """By row, by interval, and by piece, where the pieces hold these shares in rising order.

        With `keeps_variance` they are stretched to make up for what varies inside the pieces.
        """
        lows, highs, means = self.lows[:, None], self.highs[:, None], self.means[..., None]
        ends = np.pad(shares.cumsum(-1), ((0, 0), (1, 0))).clip(0, 1)
        middles, gap = ends[:, 1:] - shares / 2, float(self.scale.is_whole)
        values = np.empty((*self.shape, shares.shape[-1]))
        values[:] = lows + middles * (highs - lows + gap) - gap / 2
        if gap:
            is_single = shares * (highs - lows + 1) < 1 + 1e-9
            values[:] = np.where(is_single, np.round(values), values)
        for family, arguments, rows, _ in self.named:
            if is_count(family) or is_compound(family):  # one value may fill several pieces
                own = inner_quantiles(family, arguments, self._edges(family), middles)
            else:
                edges = inner_quantiles(family, arguments, self._edges(family), ends)
                own = inner_moments(family, {k: x[:, None] for k, x in arguments.items()}, edges)[0]
            own = np.clip(own, lows, highs)
            values[rows] = np.where(np.isfinite(own).all(-1, keepdims=True), own, means[rows])
        offsets = values - (values * shares).sum(-1, keepdims=True)
        wanted = ((offsets / self.sds[..., None]) ** 2 * shares).sum(-1) ** -0.5
        room = np.where(offsets > 0, highs - means, means - lows) / abs(offsets)
        room = np.where(offsets == 0, np.inf, room).min(-1)
        room -= _LEAST_ROOM * np.clip(room - 1, 0, 1)
        stretch = np.fmin(np.where(keeps_variance & np.isfinite(wanted), wanted, 1), room)
        return np.asarray(means + offsets * stretch[..., None])

    @np.errstate(all="ignore")
    def quantile(self, weights: Array, pieces: Array, tail: float, is_upper: bool) -> float:
        """The value that leaves this much beyond it. Weights are laid out as `piece_means`."""

        chances = weights.sum((0, 2))[:: -1 if is_upper else 1]
        count = min(int(chances.cumsum().searchsorted(tail, "right")), len(chances) - 1)
        state = len(chances) - 1 - count if is_upper else count
        left, own, gap = tail - chances[:count].sum(), weights[:, state], self.scale.is_whole / 2
        way = slice(None, None, -1 if is_upper else 1)
        by_piece, sizes, own = own[:, way], pieces[state, way], own.sum(-1)
        low, high = self.lows[state] - gap, self.highs[state] + gap

        def beyond(value: float) -> float:
            shares = np.full(len(own), (high - value if is_upper else value - low) / (high - low))
            for family, arguments, rows, _ in self.named:
                first, last = self._edges(family)[state : state + 2]
                logs = log_masses(family, arguments, [first, value, last])
                shares[rows] = np.exp(logs[:, int(is_upper)] - np.logaddexp(*logs.T))
            passed = (np.nan_to_num(shares)[:, None] - (sizes.cumsum() - sizes)) / sizes
            return float((by_piece * passed.clip(0, 1)).sum())

        # No more than 1/k^2 lies over k standard deviations from a row's mean.
        means, share = self.means[own > 0, state], min(left, own.sum() - left) / own.sum()
        reach = self.sds[own > 0, state].max() / np.sqrt(max(share * sizes.min(), 1e-30)) + 1
        start, end = max(low, means.min() - reach), min(high, means.max() + reach)
        if gap:
            start, end = np.floor(start - gap) + gap, np.ceil(end - gap) + gap
        if start <= 0 < end and not gap:  # halving would never quite reach a mass at 0
            sides = [(beyond(max(x, low)) > left) == is_upper for x in (-1e-290, 1e-290)]
            if (sides[0] or not low) and not sides[1]:
                return 0.0
        digits = 1e-8 if any(is_compound(own.family) for own in self.named) else 1e-14
        while end - start > (1 if gap else digits * max(abs(start), abs(end), 1e-280)):
            middle = np.floor(start / 2 + end / 2) + gap if gap else start / 2 + end / 2
            if not start < middle < end:
                break
            start, end = (middle, end) if (beyond(middle) > left) == is_upper else (start, middle)
        return float(start / 2 + end / 2)

    @np.errstate(all="ignore")
    def excess(self, weights: Array, pieces: Array, value: float, side: int) -> float:
        """The mean amount by which it lies above the value, or with a side of -1 below it."""
        is_in_pieces = pieces.shape[-1] > 1
        means = self.piece_means(pieces, False) if is_in_pieces else self.means[..., None]
        gaps, state = np.maximum(side * (means - value), 0), int(self.scale.places(value))
        if width := self.highs[state] - self.lows[state]:
            gap, far = self.scale.is_whole, (self.highs if side > 0 else self.lows)[state]
            shares = np.full(len(gaps), abs(far - value) / (width + gap))
            whole = shares * (abs(far - value) + gap) / 2
            for family, arguments, rows, _ in self.named:
                first, last = self._edges(family)[state : state + 2]
                edges, half = [first, value + side * gap / 2, last], int(side > 0)
                logs = log_masses(family, arguments, edges)
                shares[rows] = share = np.exp(logs[:, half] - np.logaddexp(*logs.T))
                inner = inner_moments(family, arguments, edges)[0][:, half]
                whole[rows] = np.where(share > 0, share * side * (inner - value), 0)
            # The piece that holds the value gets what the pieces beyond it leave of the whole.
            own, sizes = gaps[:, state, ::-side], pieces[state, ::-side]
            cut = np.arange(len(own)), sizes.cumsum()[:-1].searchsorted(np.nan_to_num(shares))
            own[cut] = 0
            own[cut] = np.maximum(whole - own @ sizes, 0) / sizes[cut[1]]
        return float((weights * gaps)[weights > 0].sum())
