"""Weights as probabilities. One is 0 only if its weight is, and 1 only if the others' are."""

import math

import cython

from bnet.native.types import Floats, Int, ReadOnlyFloats, blank, floats_in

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


@cython.ccall
def shares(weights: list[float]) -> list[float]:
    if weights and not any(weights):
        raise ZeroDivisionError("every weight is 0")
    place: Int
    buffer = blank(len(weights))
    cells: Floats = floats_in(buffer, 0, len(weights))
    for place in range(len(weights)):
        cells[place] = weights[place]
    return shares_of(cells, len(weights))
