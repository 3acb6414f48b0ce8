"""The numbers that states stand for, and the state that a value names."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bnet.numerals import NUMBER_PATTERN, exact_text

_NUMBER = re.compile(f"[-+]?{NUMBER_PATTERN}%?")
_TRUTH_WORDS = {True: ("true", "yes"), False: ("false", "no")}


@dataclass(frozen=True, slots=True)
class Levels:
    """A value for each named state."""

    values: tuple[float, ...]


@dataclass(frozen=True, slots=True)
class Intervals:
    """State i runs from edge i up to edge i + 1. Only the last holds its upper end.

    Other tools also have intervals that are one point, which then belongs to them alone.
    With `is_whole`, an interval holds only its whole numbers.
    """

    edges: tuple[float, ...]
    is_whole: bool = False

    def ends(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The least and the greatest value of each interval.

        One that should hold whole numbers, and has none, is left with its midpoint.
        """
        lows, highs = np.array(self.edges[:-1], float), np.array(self.edges[1:], float)
        if not self.is_whole:
            return lows, highs
        first, last = np.ceil(lows) + 0.0, np.floor(highs)
        places = np.arange(len(lows))
        first, last = first + (self.places(first) < places), last - (self.places(last) > places)
        with np.errstate(invalid="ignore"):
            middles, is_empty = lows / 2 + highs / 2, first > last
        return np.where(is_empty, middles, first), np.where(is_empty, middles, last)

    def count_edges(self) -> NDArray[np.float64]:
        """Edges halfway between whole numbers, with the same ones in each interval."""
        edges = np.array(self.edges)
        # The last interval holds its upper end, and so does one that is a single point.
        is_held = np.append(False, edges[1:] == edges[:-1])
        is_held[-1] = True
        return np.asarray(np.where(is_held, np.floor(edges) + 0.5, np.ceil(edges) - 0.5))

    def places(self, numbers: ArrayLike) -> NDArray[np.intp]:
        """The interval that holds each number, or -1."""
        edges, last = np.array(self.edges), len(self.edges) - 2
        first_at, beyond = (edges.searchsorted(numbers, side) for side in ("left", "right"))
        places = np.minimum(np.where(beyond - first_at > 1, first_at, beyond - 1), last)
        return np.where(first_at > last + 1, -1, places)


Scale: TypeAlias = Levels | Intervals


def mean_and_sd(chances: Any, means: Any, sds: Any = 0.0) -> tuple[Any, Any]:
    """Of a mixture along the first axis, in any unit: no square leaves the range of floats."""
    mean, roots = (chances * means).sum(0), np.sqrt(chances)
    between, within = roots * abs(means - mean), roots * sds
    unit = np.maximum(np.maximum(between, within).max(0), 1e-308)
    return mean, unit * np.sqrt(((between / unit) ** 2 + (within / unit) ** 2).sum(0))


def interval_names(edges: Sequence[float]) -> list[str]:
    return [f"{exact_text(low)}..{exact_text(high)}" for low, high in pairwise(edges)]


def state_number(text: str) -> float | None:
    """The value of a state that is written as a number, such as `3`, `-0.5` or `10%`."""
    if not _NUMBER.fullmatch(text):
        return None
    if not math.isfinite(value := float(text.removesuffix("%"))):
        return None
    if text.endswith("%"):  # 2.8 / 100 is less than 0.028, which may be an edge
        digits, _, power = repr(value).partition("e")
        return float(f"{digits}e{int(power or 0) - 2}")
    return value


def loose(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip().casefold()


def state_place(states: Sequence[str], value: object, scale: Scale | None = None) -> int | None:
    """The state that a value names: exactly, or else in one way only, loosely or as a number."""
    if (text := str(value)) in states:
        return states.index(text)
    if isinstance(value, bool | np.bool_):
        words, number = set(_TRUTH_WORDS[bool(value)]), state_number(str(int(value)))
    else:
        words, number = {loose(text)}, state_number(text.strip())
    if number is not None and isinstance(scale, Intervals):
        return place if (place := int(scale.places(number))) >= 0 else None
    matches = [place for place, state in enumerate(states) if loose(state) in words]
    if not matches and number is not None:
        values = scale.values if isinstance(scale, Levels) else map(state_number, states)
        matches = [place for place, own in enumerate(values) if own == number]
    return matches[0] if len(matches) == 1 else None
