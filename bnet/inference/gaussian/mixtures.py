"""The posterior of a Gaussian node, for many cases at once."""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bnet.engine import Array
from bnet.inference.gaussian.bands import Band, normal_above, snapped
from bnet.inference.gaussian.triangle import LOG_ROOT_TWO_PI

_MOST_STEPS = 200
_ROUNDING = 4e-16
_CLOSE = 1e-9  # to a quantile, as a share of its tail; one more step of Newton's squares that


class Skew(NamedTuple):
    """Under a cut-off, a component is base + slope * (the offset within a band) + normal noise."""

    base: Array
    slope: Array
    noise: Array  # its sd
    band: Band

    def at(self, index: Any) -> "Skew":
        band = Band(*[part[index] for part in self.band])
        return Skew(self.base[index], self.slope[index], self.noise[index], band)


class Components:
    """Every array has an axis for the components, then one for the cases.

    `rounding` is how far the mean of a component without noise may be off, if there is any such.
    """

    def __init__(
        self,
        weights: Array,
        means: Array,
        variances: Array,
        skew: Skew | None = None,
        rounding: Array | None = None,
    ) -> None:
        used = (weights > 0).any(axis=1)
        if used.any() and not used.all():
            weights, means, variances = weights[used], means[used], variances[used]
            skew, rounding = skew and skew.at(used), None if rounding is None else rounding[used]
        self._rounding = rounding
        self.weights, self.means, self.variances, self.skew = weights, means, variances, skew
        # Measuring from one component keeps a value that they all share exact.
        origin = means[weights.argmax(axis=0), np.arange(means.shape[1])]
        self.mean: Array = origin + (weights * (means - origin)).sum(axis=0)
        self.variance: Array = (weights * (variances + (means - self.mean) ** 2)).sum(axis=0)

    def cases(self, chosen: Any) -> "Components":
        index = (slice(None), chosen)
        skew = self.skew and self.skew.at(index)
        return Components(self.weights[index], self.means[index], self.variances[index], skew)

    def seen_from(self, value: float) -> "Components":
        """With those that are at this value but for rounding put on it, as on a cut-off."""
        if self._rounding is None:
            return self
        is_point = self.variances == 0
        means = np.where(is_point, snapped(self.means, [value], self._rounding), self.means)
        skew = self.skew and self.skew._replace(base=np.where(is_point, means, self.skew.base))
        return Components(self.weights, means, self.variances, skew)

    @cached_property
    def _sds(self) -> Array:
        return np.sqrt(self.variances)

    @np.errstate(all="ignore")
    def beyond(self, value: Any, side: int) -> Any:
        """The chance of being above the value, or with a side of -1 below it."""
        if self.skew:
            base, slope, noise, band = self.skew
            chances = band.above(side * slope, noise, side * (value - base))
        else:
            scores = side * (value - self.means) / self._sds
            chances = normal_above(np.where(np.isnan(scores), np.inf, scores))
        return (self.weights * chances).sum(axis=0)

    def reaches(self, value: float, side: int) -> bool:
        """Whether anything beyond the value is possible, however unlikely."""
        ends, spread = self.means, self.variances
        if self.skew:
            base, slope, spread, band = self.skew
            offsets = np.where(side * slope > 0, band.high, band.low)
            ends = base + slope * np.where(slope == 0, 0, offsets)
        return bool(((spread > 0) | (side * (ends - value) > 0)).any())

    @np.errstate(all="ignore")
    def density(self, value: Any) -> Any:
        """Components with an sd of 0 have none. `value` may have axes before those two."""
        if self.skew is None:
            logs = -(((value - self.means) / self._sds) ** 2) / 2 - np.log(self._sds)
        else:
            base, slope, noise, band = self.skew
            # The density without the cut-off, times the chance of the band given the value.
            sd, gap = np.hypot(slope, noise), value - base
            centre, blur = (slope * gap - band.peak * noise**2) / sd**2, noise / sd
            lower, upper = band.low - centre, band.high - centre
            given = Band.between(lower / blur, upper / blur, (band.high - band.low) / blur)
            inside = np.where(blur > 0, given.moments()[0], np.log(1.0 * (lower * upper < 0)))
            logs = inside - band.moments()[0] - ((gap + slope * band.peak) / sd) ** 2 / 2
            logs -= np.log(sd)
        densities = np.where(self.variances > 0, np.exp(logs - LOG_ROOT_TWO_PI), 0)
        return (self.weights * densities).sum(axis=-2)

    def interval(self, tail: float) -> tuple[Array, Array]:
        """The range that leaves this much on either side."""
        return self.quantile(tail, -1), self.quantile(tail, 1)

    @np.errstate(all="ignore")
    def excess(self, value: Any, side: int) -> Any:
        """The mean amount by which it lies beyond the value, counting 0 where it does not."""
        if self.skew:
            from scipy.integrate import quad_vec

            unit, share = np.sqrt(self.variance), self.beyond(value, side)
            share = np.where(share > 0, share, 1)

            def beyond(steps: float) -> Any:
                return np.nan_to_num(self.beyond(value + side * unit * steps, side) / share)

            return unit * share * quad_vec(beyond, 0, np.inf, epsrel=1e-10, norm="max")[0]
        scores = (leads := side * (self.means - value)) / self._sds
        spread = self._sds * np.exp(-(scores**2) / 2 - LOG_ROOT_TWO_PI)
        own = leads * normal_above(np.nan_to_num(-scores)) + np.nan_to_num(spread)
        return (self.weights * own).sum(axis=0)

    @np.errstate(all="ignore")
    def quantile(self, tail: float, side: int) -> Any:
        """The value with this much beyond it: by Newton's method, within a bracket."""
        from statistics import NormalDist

        guesses = self.means - side * NormalDist().inv_cdf(tail) * self._sds
        # A mixture's quantile lies between its components'. Chebyshev bounds the skewed ones.
        slack = 2 * self._sds / math.sqrt(tail) if self.skew else 0
        low = np.where(self.weights > 0, guesses - slack, np.inf).min(axis=0)
        high = np.where(self.weights > 0, guesses + slack, -np.inf).max(axis=0)
        point = np.clip((self.weights * guesses).sum(axis=0), low, high)
        step, enough = high - low, _ROUNDING * (np.sqrt(self.variance) + abs(point))
        for _ in range(_MOST_STEPS):
            if not len(moving := np.flatnonzero(step > enough)):
                break
            own, at = self if len(moving) == len(point) else self.cases(moving), point[moving]
            excess = side * (own.beyond(at, side) - tail)
            low[moving] = lower = np.where(excess > 0, at, low[moving])
            high[moving] = upper = np.where(excess > 0, high[moving], at)
            newton = at + excess / own.density(at)
            is_inside, is_close = (lower <= newton) & (newton <= upper), abs(excess) < _CLOSE * tail
            is_sound = is_inside & (is_close | (abs(newton - at) < step[moving] / 2))
            point[moving] = np.where(is_sound, newton, (lower + upper) / 2)
            step[moving] = np.where(is_sound & is_close, 0, abs(point[moving] - at))
        is_atom = (self.variances == 0) & (abs(self.means - point) <= 4 * enough)
        return np.where(is_atom.any(axis=0), np.where(is_atom, self.means, -np.inf).max(0), point)
