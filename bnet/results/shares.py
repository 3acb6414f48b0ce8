"""Weights as probabilities. One is 0 only if its weight is, and 1 only if the others' are."""

import math
from array import array

import cython

from bnet.native.types import Int, ReadOnlyFloats, read_floats

ALMOST_ONE = math.nextafter(1, 0)
ALMOST_ZERO = math.ulp(0)


@cython.cfunc
def shares_of(weights: ReadOnlyFloats, count: Int) -> list[float]:
    place: Int
    total: float = 0
    possible: Int = 0
    for place in range(count):
        total += weights[place]
        possible += weights[place] > 0
    found: list[float] = []
    for place in range(count):
        share: float = float(weights[place] / total)
        if share == 0 and weights[place] > 0:
            share = ALMOST_ZERO
        elif share == 1 and possible > 1:
            share = ALMOST_ONE
        found.append(share)
    return found


def shares(weights: list[float]) -> list[float]:
    if weights and not any(weights):
        raise ZeroDivisionError("every weight is 0")
    buffer = array("d", weights)
    return shares_of(read_floats(buffer, len(weights)), len(weights))
