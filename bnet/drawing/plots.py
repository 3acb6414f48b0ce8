"""The small plots in a box: a histogram of one belief, or a band over the members of a plate."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bnet.model import Array, Intervals, Node
from bnet.numerals import significant
from bnet.results.distributions import Marginal, Mixture
from bnet.results.posteriors import NARROW, body

MOST_ROWS = 12
BINS = 26
_MOST_COLUMNS = 42
# A column that holds a real share is never drawn too low to see.
_LEAST_HEIGHT = 0.05
# The share that an axis leaves out: usually, and when a remote tail lies beyond that.
_USUAL_TAILS, _REMOTE_TAILS = 1e-3, 1e-7
_REMOTE = 2.5  # times the usual length; a normal distribution reaches 1.6

Belief = Marginal | Mixture


class Histogram(NamedTuple):
    """Heights are shares of the tallest."""

    heights: list[float]
    prior: list[float] | None
    low: str
    high: str


class Band(NamedTuple):
    """For each stretch of members, a mean give or take an sd, as shares of the plot's height."""

    spans: list[tuple[float, float]]
    low: str
    high: str


def positions(node: Node) -> Array | None:
    """Where each state stands on a histogram's axis. None if it has a row for each state."""
    # Intervals stand side by side whatever their widths, since an end may be open.
    if (count := len(node.states)) <= MOST_ROWS:
        return None
    return np.arange(count, dtype=float) if isinstance(node.scale, Intervals) else node.values


def _binned(marginals: list[Marginal], places: Array) -> tuple[list[Any], Any, tuple[str, str]]:
    """Each one's mass by column, the columns' widths in states, and the texts at the ends.

    If the bodies are narrow, the axis holds only those, and its end columns take in the tails.
    """
    order = np.argsort(places, kind="stable")
    places, weights = places[order], [belief.probabilities[order] for belief in marginals]
    bodies = [body(own.tolist()) for own in weights]
    first, last = min(own[0] for own in bodies), max(own[-1] for own in bodies)
    if not 0 < places[last] - places[first] < NARROW * np.ptp(places):
        first, last = 0, len(places) - 1
    kept = places[first : last + 1]
    if np.allclose(np.diff(kept), kept[1] - kept[0], atol=0):
        column = np.arange(len(kept)) // math.ceil(len(kept) / BINS)
        widths = np.bincount(column)
    else:
        column = np.minimum((kept - kept[0]) / np.ptp(kept) * BINS, BINS - 1).astype(int)
        widths = np.ones(BINS, int)
    column = np.pad(column, (first, beyond := len(places) - 1 - last), "edge")
    low, high = (marginals[0].node.states[order[end]] for end in (first, last))
    ends = "≤ " * (first > 0) + low, "≥ " * (beyond > 0) + high
    return [np.bincount(column, own, len(widths)) for own in weights], widths, ends


def histogram(belief: Belief, prior: Belief | None, is_fixed: bool) -> Histogram:
    both, tails = [belief] if prior is None else [belief, prior], _USUAL_TAILS
    if (places := positions(belief.node)) is not None:
        masses, widths, ends = _binned([b for b in both if isinstance(b, Marginal)], places)
    else:
        mixtures = [b for b in both if isinstance(b, Mixture)]
        (low, high, tails), widths = _axis(mixtures), np.ones(BINS, int)
        edges = np.linspace(low, high, BINS + 1).tolist()
        masses = [-np.diff([b.above(edge) for edge in edges]) for b in mixtures]
        ends = _told_apart(low, high)
    # An observed value is one spike, which would flatten the prior if they shared a scale.
    tallest = max(float((mass / widths).max()) for mass in masses[is_fixed:] or masses) or 1
    heights = [
        np.clip(mass / widths / tallest, _LEAST_HEIGHT * (mass >= tails), 1).tolist()
        for mass in masses
    ]
    return Histogram(heights[0], heights[1] if heights[1:] else None, *ends)


def _axis(mixtures: list[Mixture]) -> tuple[float, float, float]:
    """The ends of an axis that holds all the mixtures, and the share that it may leave out."""

    def ends(tails: float) -> tuple[float, float]:
        lows, highs = zip(*[mixture.interval(1 - tails) for mixture in mixtures])
        return min(lows), max(highs)

    (low, high), (far_low, far_high), tails = ends(_USUAL_TAILS), ends(_REMOTE_TAILS), _USUAL_TAILS
    if far_high - far_low > _REMOTE * (high - low):
        low, high, tails = far_low, far_high, _REMOTE_TAILS
    margin = (high - low) / 100 or abs(low) / 10 or 1
    return low - margin, high + margin, tails


def _digits(value: float, detail: float) -> int:
    """The significant digits of a value that lie above the first digit of a detail."""
    return min(11, max(0, int(math.log10(abs(value) / detail)))) if value and detail else 0


def _told_apart(low: float, high: float) -> tuple[str, str]:
    digits = 3 + _digits(max(abs(low), abs(high)), high - low)
    return significant(low, digits), significant(high, digits)


def summary_text(belief: Belief) -> str:
    if isinstance(belief, Marginal) and not belief.is_numeric:
        return f"median in {belief.node.states[belief.probabilities.cumsum().searchsorted(0.5)]}"
    digits = max(4, 2 + _digits(belief.mean, belief.sd))
    return f"mean {significant(belief.mean, digits)}, sd {significant(belief.sd)}"


def _starts(count: int) -> list[int]:
    columns = min(count, _MOST_COLUMNS)
    return [count * column // columns for column in range(columns)]


def profile(shares: Array) -> list[float]:
    """A state's chance along a plate. A column shows its highest member, so no peak is lost."""
    return list(map(float, np.maximum.reduceat(shares, _starts(len(shares)))))


def band(beliefs: Sequence[Belief]) -> Band:
    means, sds = np.array([(belief.mean, belief.sd) for belief in beliefs]).T
    lows = np.minimum.reduceat(means - sds, _starts(len(beliefs)))
    highs = np.maximum.reduceat(means + sds, _starts(len(beliefs)))
    low, high = float(lows.min()), float(highs.max())
    spans = (np.stack([lows, highs], 1) - low) / (high - low or 1)
    return Band([(a, b) for a, b in spans.tolist()], *_told_apart(low, high))
