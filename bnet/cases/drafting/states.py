"""The states that a careful person would give a column: words in their order, or round bins."""

import math
import re
from collections.abc import Iterable
from decimal import Decimal
from itertools import count, pairwise

import numpy as np

from bnet.model import Array
from bnet.model.states import loose

MOST_EDGES = 120  # among which bins are chosen
_SLACK = 1.0  # in log-likelihood, that a rounder edge may cost
# Words that go together, in their order. Alternatives share a place.
_SCALES = (
    "yes|y|true|t|present|positive|pos|on|failed, no|n|false|f|absent|negative|neg|off|ok",
    "zero|none|no|absent, very low, low|few|little|small|short|slow|light|mild|slight|weak|young, "
    "normal|medium|average|avg|mid|middle|moderate|some|adult, "
    "high|many|much|large|big|long|tall|fast|heavy|severe|strong|old, very high|extreme|critical",
    "very poor|very bad, poor|bad, fair|average|ok, good, very good, excellent",
    "never, rarely|seldom, sometimes|occasionally, often|frequently|usually, always",
    "strongly disagree, disagree, neutral|neither|undecided, agree, strongly agree",
    "cold, cool, mild, warm, hot",
    "i, ii, iii, iv, v",
    "monday|mon, tuesday|tue, wednesday|wed, thursday|thu, friday|fri, saturday|sat, sunday|sun",
    "january|jan, february|feb, march|mar, april|apr, may, june|jun, july|jul, august|aug, "
    "september|sep, october|oct, november|nov, december|dec",
)
_LAST = ("other", "unknown", "don't know", "not sure")
_NUMBER = re.compile(r"((?<![\w.])-[0-9]+(?:\.[0-9]+)?|[0-9]+(?:\.[0-9]+)?)")
_BELOW = re.compile(r"<|≤|under|below|less|up to").match
_ABOVE = re.compile(r">|≥|over|above|more").match


def in_natural_order(words: Iterable[str]) -> list[str]:
    """By a scale that holds them all; or else by their letters, and by the numbers in them."""
    keys = {word: re.sub(r"[_\s]+", " ", loose(word)) for word in words}
    ranked = {key for key in keys.values() if key not in _LAST}
    for scale in _SCALES:
        places = {x: n for n, own in enumerate(scale.split(", ")) for x in own.split("|")}
        if ranked <= places.keys():
            return sorted(keys, key=lambda word: (places.get(keys[word], math.inf), word))
    return sorted(keys, key=lambda word: (keys[word] in _LAST, _natural(keys[word]), word))


def _natural(text: str) -> tuple[object, ...]:
    start, *others = _NUMBER.split(text)
    side = -1 if _BELOW(text) else 1 if _ABOVE(text) else 0
    numbers = [float(piece) for piece in others[::2]]
    return "" if side and numbers else start, numbers[:1], side, numbers[1:], others[1::2]


def _steps(size: float) -> Iterable[Decimal]:
    """Round numbers, from one above this size downward."""
    for power in count(math.floor(math.log10(size)) + 1, -1):
        yield from (Decimal(1).scaleb(power), Decimal(5).scaleb(power - 1))


def _roundest(low: float, high: float) -> float:
    """The roundest number above `low`, and not above `high`."""
    first, last = Decimal(repr(low)), Decimal(repr(high))
    steps = _steps(max(abs(low), abs(high)))
    return float(next(x for step in steps if (x := math.floor(last / step) * step) > first)) + 0.0


def _roundness(edge: float) -> Decimal:
    written = Decimal(repr(edge))
    return next(x for x in _steps(abs(edge)) if not written % x) if edge else Decimal("inf")


def fine_edges(values: Array, weights: Array) -> list[float]:
    """Round edges between these rising values, with much the same weight between each two."""
    if len(values) > MOST_EDGES:
        shares = weights.cumsum() / weights.sum()
        places = np.unique(
            shares.searchsorted(np.linspace(0, 1, MOST_EDGES)).clip(0, len(values) - 1)
        )
        values = values[places]
    inner = [float(f"{_roundest(*pair):.15g}") for pair in pairwise(values.tolist())]
    return sorted({0.0 if values[0] >= 0 else -math.inf, *inner, math.inf})


def even_cuts(edges: list[float], weights: Array, bins: int) -> list[int]:
    """The places of edges that leave about the same weight in each bin. `weights` lie between."""
    shares, cuts = np.append(0, weights.cumsum() / weights.sum()), [0]
    for left in range(bins, 1, -1):
        done = shares[cuts[-1]]
        if not len(places := np.flatnonzero((shares > done) & (shares < shares[-1]))):
            break
        misses = abs(shares[places] - done - (1 - done) / left)
        near = places[misses <= max(misses.min(), (1 - done) / left / 4)].tolist()
        cuts.append(
            max(near, key=lambda n: (_roundness(edges[n]), -misses[places.searchsorted(n)]))
        )
    return cuts[1:]


def telling_cuts(edges: list[float], counts: Array, bins: int) -> list[int]:
    """The places of edges that tell a target's states apart, by Fayyad and Irani's rule.

    `counts` is by interval and by state. Each cut must save more bits than it takes to describe.
    """
    sums, cuts = np.vstack([0 * counts[0], counts.cumsum(0)]), [0, len(counts)]
    while len(cuts) <= bins:
        gain, place = max(_best_cut(edges, sums, *ends) for ends in pairwise(cuts))
        if gain <= 0:
            break
        cuts = sorted([*cuts, place])
    return cuts[1:-1]


@np.errstate(divide="ignore", invalid="ignore")
def _best_cut(edges: list[float], sums: Array, start: int, end: int) -> tuple[float, int]:
    whole, below = sums[end] - sums[start], sums[start + 1 : end] - sums[start]
    parts = np.array([np.broadcast_to(whole, below.shape), below, whole - below])
    sizes, kinds = parts.sum(-1), np.count_nonzero(parts > 0, -1)
    if not (is_split := (sizes > 1e-9 * sizes[0]).all(0) & (sizes[0] > 1)).any():
        return 0.0, start
    losses = -np.nansum(parts * np.log(parts / sizes[..., None]), -1)
    gains, spreads = losses[0] - losses[1] - losses[2], kinds * losses / sizes
    price = np.log(sizes[0] - 1) + kinds[0] * math.log(3) + np.log1p(-2 / 3.0 ** kinds[0])
    gains = np.where(is_split, gains - price + spreads[0] - spreads[1] - spreads[2], -np.inf)
    near = np.flatnonzero(gains >= gains.max() - _SLACK).tolist()
    best = max(near, key=lambda n: (_roundness(edges[start + 1 + n]), gains[n]))
    return float(gains.max()), start + 1 + best
