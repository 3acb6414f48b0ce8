"""A normal distribution between two cut-offs.

Masses and moments come from Gauss-Legendre quadrature, measured from the band's densest point.
Unlike differences of tails, that is as accurate in a narrow or far-out band as in any other.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from bnet.engine import Array
from bnet.errors import QueryError
from bnet.inference.gaussian.triangle import LOG_ROOT_TWO_PI

_NEGLIGIBLE = 45  # as the logarithm of a density, below its peak
_FEWEST_FLOATS = 50_000  # in a band, so that rounding its ends leaves four digits of its mass
_BANDS_AT_A_TIME = 2048
_WORTH_SCIPY = 20_000  # scores
_erfc = np.vectorize(math.erfc, otypes=[float])


def normal_above(scores: Array) -> Any:
    """The chance that a standard normal exceeds each score, accurate far into the upper tail."""
    if np.size(scores) < _WORTH_SCIPY:
        return _erfc(scores / math.sqrt(2)) / 2
    from scipy.special import ndtr

    return ndtr(-scores)


class Band(NamedTuple):
    """A standard normal, held between `peak + low` and `peak + high`. Its offset is from `peak`."""

    peak: Array
    low: Array
    high: Array

    @classmethod
    def between(cls, lower: Any, upper: Any, width: Any) -> "Band":
        """`width` is given apart, since the difference of two scores would lose it."""
        low = np.where(lower > 0, 0, np.where(upper < 0, -width, lower))
        high = np.where(lower > 0, width, np.where(upper < 0, 0, upper))
        return cls(np.clip(0, lower, upper), low, high)

    def moments(self) -> Array:
        """The logarithm of the band's mass, and the mean and the variance of its offset."""
        return _in_blocks(_moments, *self)

    def above(self, slope: Array, sd: Array, value: Array) -> Array:
        """The chance that slope * offset, plus normal noise with this sd, exceeds the value."""
        return _in_blocks(_above, *self, slope, sd, value)

    def draw(self, shares: Array) -> Any:
        """The scores at these quantiles."""
        from scipy.special import log_ndtr, ndtri_exp

        side = np.where(self.peak > 0, -1, 1)  # the lower tail is the accurate one
        ends = [log_ndtr(side * (self.peak + end)) for end in (self.low, self.high)]
        return side * ndtri_exp(np.logaddexp(np.log1p(-shares) + ends[0], np.log(shares) + ends[1]))


@np.errstate(all="ignore")
def bands(cuts: Sequence[float], mean: Any, sd: Any, rounding: Any) -> tuple[Band, Array]:
    """The bands between rising cut-offs, along a new first axis, with their `moments`.

    A band holds its upper end. With an sd of 0, the band of the mean has all the mass, and
    a mean that is within its `rounding` of a cut-off is on it.
    """
    edges = np.array([-math.inf, *cuts, math.inf]).reshape(-1, *[1] * np.broadcast(mean, sd).ndim)
    spread = np.where(sd > 0, sd, 1)
    scores, widths = (edges - mean) / spread, np.diff(edges, axis=0)
    band = Band.between(scores[:-1], scores[1:], widths / spread)
    moments = band.moments()
    moments[0] = np.where(_is_point(edges, widths, np.any(sd > 0)), -np.inf, moments[0])
    if not np.all(sd > 0):
        mean = snapped(mean, cuts, rounding)
    holds = (edges[:-1] < mean) & (mean <= edges[1:])
    moments[0] = np.where(sd > 0, moments[0], np.log(holds.astype(float)))
    return band, moments


@np.errstate(all="ignore")
def drawn_bands(
    cuts: Sequence[float], states: Any, mean: Any, sd: Any, rounding: Any
) -> tuple[Band, Array]:
    """One of the `bands` for each draw, with the logarithm of its mass."""
    from scipy.special import log_ndtr

    edges, spread = np.array([-math.inf, *cuts, math.inf]), np.where(sd > 0, sd, 1)
    low, high = edges[states], edges[states + 1]
    lower, upper = (low - mean) / spread, (high - mean) / spread
    side = np.where(lower > 0, -1, 1)  # the lower tail is the accurate one
    ends = log_ndtr(side * lower), log_ndtr(side * upper)
    masses = np.maximum(*ends) + np.log(-np.expm1(-abs(ends[0] - ends[1])))
    if not np.all(sd > 0):
        mean = snapped(mean, cuts, rounding)
        masses = np.where(sd > 0, masses, np.log(1.0 * ((low < mean) & (mean <= high))))
    return Band.between(lower, upper, (high - low) / spread), masses


def _is_point(edges: Array, widths: Array, has_noise: Any) -> Any:
    """`X >= 3` and `X > 3` leave a band that is 3 alone, which noise gives no mass."""
    floats = widths / np.spacing(np.minimum(abs(edges[:-1]), abs(edges[1:])))
    if has_noise and ((floats > 1) & (floats < _FEWEST_FLOATS)).any():
        raise QueryError(
            "two cut-offs on a Gaussian node agree to 11 digits, so rounding would spoil the "
            "chance of lying between them",
            help="measure the node from a point near them, so that they differ in earlier digits",
        )
    return floats <= 1


def snapped(values: Any, cuts: Sequence[float], rounding: Any) -> Any:
    """7.3 - 7 is on the cut-off 0.3, although floats put it a little below.

    `X >= 0.3` cuts at the float before 0.3, so the written number is a cut or the float after it.
    """
    for cut in cuts:
        if (written := float(f"{cut:.15g}")) in (cut, math.nextafter(cut, math.inf)):
            values = np.where(abs(values - written) <= rounding, written, values)
    return values


@np.errstate(all="ignore")
def _in_blocks(function: Callable[..., Array], *numbers: Array) -> Array:
    """A function of columns, whose results end in an axis for them, applied to any shape."""
    arrays = np.broadcast_arrays(*numbers)
    columns = np.stack(arrays).reshape(len(arrays), -1, 1)
    starts = range(0, columns.shape[1], _BANDS_AT_A_TIME)
    parts = [function(*columns[:, start : start + _BANDS_AT_A_TIME]) for start in starts]
    return np.concatenate(parts, axis=-1).reshape(parts[0].shape[:-1] + arrays[0].shape)


@cache
def _rule(count: int) -> tuple[Array, Array]:
    """Points and weights on the range from 0 to 1."""
    points, weights = np.polynomial.legendre.leggauss(count)
    return (points + 1) / 2, weights / weights.sum()


def _reach(peak: Array) -> Any:
    """The offset beyond which the density is negligible."""
    return 2 * _NEGLIGIBLE / (abs(peak) + np.hypot(peak, math.sqrt(2 * _NEGLIGIBLE)))


def _moments(peak: Array, low: Array, high: Array) -> Array:
    points, weights = _rule(64)
    low, high = np.maximum(low, -_reach(peak)), np.minimum(high, _reach(peak))
    offsets = low + (high - low) * points
    masses = weights * np.exp(-offsets * (peak + offsets / 2))
    total = masses.sum(axis=1, keepdims=True)
    mean = (masses * offsets).sum(axis=1, keepdims=True) / total
    variance = (masses * (offsets - mean) ** 2).sum(axis=1, keepdims=True) / total
    log_mass = np.log(total) + np.log(high - low) - peak * peak / 2 - LOG_ROOT_TWO_PI
    return np.stack([log_mass, mean, variance])[..., 0]


def _above(peak: Array, low: Array, high: Array, slope: Array, sd: Array, value: Array) -> Any:
    # The integrand is log-concave. It is cut into pieces that shrink towards the band's peak,
    # towards its own, and towards the point where the noise alone decides.
    turn = np.nan_to_num(value / slope, posinf=0, neginf=0)
    blur = np.nan_to_num(abs(sd / slope), posinf=0)
    own = np.clip(np.nan_to_num((slope * value - peak * sd**2) / (slope**2 + sd**2)), low, high)
    steps = np.array([0, *[side / 4**n for side in (1, -1) for n in range(3)]])
    centres = [(0, _reach(peak)), (own, _reach(peak + own)), (own, _reach(peak + own) / 64)]
    marks = [centre + reach * steps for centre, reach in [*centres, (turn, 9 * blur)]]
    edges = np.sort(np.clip(np.concatenate(marks, axis=1), low, high), axis=1)[..., None]
    points, weights = _rule(20)
    widths = np.diff(edges, axis=1)
    offsets = (edges[:, :-1] + widths * points).reshape(len(peak), -1)
    masses = (widths * weights).reshape(len(peak), -1) * np.exp(-offsets * (peak + offsets / 2))
    chances = normal_above(np.nan_to_num((value - slope * offsets) / sd, nan=np.inf))
    return (masses * chances).sum(axis=1) / masses.sum(axis=1)
