"""What rounding may and may not do to an answer.

Only the impossible has probability 0, and only the certain has 1. A difference that is rounding
alone counts as none.
"""

import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from bnet.errors import QueryError
from bnet.model import Array
from bnet.results.shares import ALMOST_ONE, ALMOST_ZERO

TINY = sys.float_info.min  # below it, floats lose digits
# Shares of the size of its terms. Below the first a sum is their rounding alone, and below the
# second it has too few digits to be shown.
ROUNDING, FAINT = 1e-13, 1e-10
_LOG_LARGEST = math.log(sys.float_info.max)


def uncertain(probability: float) -> float:
    """That of an event which is known to be possible and not to be certain."""
    return min(max(probability, ALMOST_ZERO), ALMOST_ONE)


def from_log(log: float) -> float:
    """The exponential, which may be infinite but does not underflow to 0."""
    if log > _LOG_LARGEST:
        return math.inf
    return 0.0 if log == -math.inf else max(math.exp(log), ALMOST_ZERO)


def normalised(weights: Array) -> Array:
    """Probabilities along the first axis. One is exactly 1 only when all the others are 0."""
    with np.errstate(invalid="ignore"):
        shares = weights / weights.sum(axis=0)
    if (shares == 1).any():
        np.minimum(shares, np.where(np.count_nonzero(weights, 0) > 1, ALMOST_ONE, 1), out=shares)
    return np.asarray(shares)


def normalised_logs(logs: Array) -> Array:
    """The same from the weights' logarithms. They are NaN where nothing is possible."""
    floor = np.where(logs > -np.inf, ALMOST_ZERO, 0)
    with np.errstate(invalid="ignore", under="ignore"):
        weights = np.maximum(np.exp(logs - logs.max(axis=0)), floor)
        return np.asarray(np.maximum(normalised(weights), floor))


def log_sum(logs: Array, axis: int | tuple[int, ...] = 0) -> Any:
    """The logarithm of a sum, from the logarithms of its terms."""
    if logs.size < 200:
        return np.logaddexp.reduce(logs, axis, initial=-np.inf)
    top = logs.max(axis, keepdims=True, initial=-1e300)
    with np.errstate(divide="ignore", under="ignore"):
        return np.log(np.exp(logs - top).sum(axis)) + top.squeeze(axis)


def from_log_odds(log_odds: Array) -> Array:
    """The probabilities of events."""
    return np.asarray(normalised_logs(np.minimum([log_odds, -log_odds], 0))[0])


def without_rounding(total: Any, size: Any) -> Any:
    """A sum, or 0 where it is rounding alone. `size` is the sum of its terms' sizes."""
    return np.where((abs(total) < ROUNDING * size) & (size < np.inf), 0.0, total)


@contextmanager
def refusing_overflow() -> Iterator[None]:
    """For the products and sums of amounts."""
    try:
        with np.errstate(over="raise", invalid="ignore", under="ignore"):
            yield
    except (FloatingPointError, OverflowError):
        raise QueryError("these amounts add up to more than 1e308") from None
