"""The loops over a policy's cells: which options are the best, and which situations read alike.

Most policies have a handful of cells, and a call of NumPy would cost more than all of its work.
"""

from math import inf, log
from typing import Any

import cython
import numpy as np

from bnet.native.types import (
    Floats,
    Int,
    Ints,
    ReadOnlyFloats,
    exp,
    floats_in,
    ints_in,
    read_floats,
)

_INFINITY = cython.declare(cython.double, inf)
# Amounts that differ by this share of what they add up are the same.
_ROUNDING = cython.declare(cython.double, 1e-13)


@cython.cfunc
def _net(gain: float, loss: float) -> float:
    """The difference, or 0 if only rounding is left of it."""
    return 0 if abs(gain - loss) < _ROUNDING * loss else gain - loss


def centred(values: Any, cells: Int) -> Any:
    """Each run of so many cells, without the amount that it gives in any case."""
    start: Int
    place: Int
    result = np.array(values, np.float64, order="C")
    flat: Floats = floats_in(result, 0, result.size)
    for start in range(0, result.size, cells):
        least: float = flat[start]
        most: float = least
        for place in range(start, start + cells):
            least, most = min(least, flat[place]), max(most, flat[place])
        if least > 0 or most < 0:
            for place in range(start, start + cells):
                flat[place] -= least if least > 0 else most
    return result


def compared(sides: Any, rows: Int, options: Int) -> tuple[Any, Any, Any, Any]:
    """The regrets, the best options, the choices and the value function, each flat.

    `sides` has the gains and then the losses, by row, situation and option. So has the value
    function, with its losses as negative amounts. It raises `OverflowError` beyond floats.
    """
    row: Int
    situation: Int
    place: Int
    cells: Int = len(sides) // 2
    stakes: ReadOnlyFloats = read_floats(sides, 2 * cells)
    count: Int = cells // options
    found = (
        np.empty(cells),
        np.empty(cells, np.int64),
        np.empty(count, np.int64),
        np.empty(2 * count),
    )
    regrets: Floats = floats_in(found[0], 0, cells)
    best: Ints = ints_in(found[1], 0, cells)
    choices: Ints = ints_in(found[2], 0, count)
    left: Floats = floats_in(found[3], 0, 2 * count)
    for situation in range(count):
        first: Int = situation * options
        winner: Int = first
        for place in range(first, first + options):
            regrets[place] = stakes[place] - stakes[cells + place]
            winner = place if regrets[place] > regrets[winner] else winner
        top: float = regrets[winner]
        gain: float = stakes[winner]
        loss: float = stakes[cells + winner]
        for place in range(first, first + options):
            regrets[place] = top - regrets[place]
            if not regrets[place] < _INFINITY:
                raise OverflowError
            size: float = max(gain, loss, stakes[place], stakes[cells + place])
            best[place] = regrets[place] <= _ROUNDING * size
        left[situation], left[count + situation] = gain, loss
    each: Int = count // rows
    for row in range(rows):
        _choose(best, choices, row * each, each, options)
        _unshare(left, row * each, each, 1)
        _unshare(left, count + row * each, each, -1)
    return found[0], found[1].astype(bool), found[2], found[3]


@cython.cfunc
def _choose(best: Ints, choices: Ints, start: Int, situations: Int, options: Int) -> cython.void:
    """A tie goes to the option that is most often best, so that the advice depends on less."""
    place: Int
    option: Int
    situation: Int
    wins: list[int] = [0] * options
    for place in range(start * options, (start + situations) * options):
        wins[place % options] += best[place]
    for situation in range(start, start + situations):
        most: Int = 0
        for option in range(options):
            if best[situation * options + option] and wins[option] > most:
                choices[situation], most = option, wins[option]


@cython.cfunc
def _unshare(amounts: Floats, start: Int, situations: Int, sign: float) -> cython.void:
    """What all situations share cannot sway an earlier choice, and would grow with each stage."""
    place: Int
    least: float = _INFINITY
    for place in range(start, start + situations):
        least = min(least, amounts[place])
    for place in range(start, start + situations):
        amounts[place] = sign * _net(amounts[place], least)


def grouped(
    shape: tuple[int, ...], order: list[int], choices: list[int], logs: list[float]
) -> tuple[list[int], list[list[int]]]:
    """The axes that tell choices apart, and the situations that can arise, grouped by those.

    Each axis in `order` is dropped if no choice then changes with it.
    """
    situation: Int
    code: Int
    axis: Int
    groups = {n: [n] for n in range(len(logs)) if logs[n] > -_INFINITY}
    members: list[int]
    telling = []
    for axis in order:
        size: Int = shape[axis]
        stride: Int = 1
        for later in shape[axis + 1 :]:
            stride *= later
        merged: dict[int, list[int]] = {}
        for code, members in groups.items():
            group: list[int] = merged.setdefault(code - code // stride % size * stride, [])
            situation = members[0]
            if group and choices[group[0]] != choices[situation]:
                telling.append(axis)
                break
            group.extend(members)
        else:
            groups = merged
    return sorted(telling), [groups[key] for key in sorted(groups)]


def pooled(
    members: list[int],
    logs: list[float],
    stakes: list[float],
    regrets: list[float],
    best: list[bool],
) -> tuple[float, list[float], list[bool]]:
    """For a group of situations: its ln weight, each option's worth, and if it is the best.

    `stakes` has the total gains and then the losses to expect in each situation.
    """
    situation: Int
    option: Int
    count: Int = len(logs)
    options: Int = len(best) // count
    top: float = max([logs[situation] for situation in members])
    total: float = sum([exp(logs[situation] - top) for situation in members])
    worths: list[float] = [0.0] * options
    are_best: list[bool] = [True] * options
    for situation in members:
        weight: float = exp(logs[situation] - top) / total
        for option in range(options):
            loss: float = stakes[count + situation]
            if not best[situation * options + option]:
                loss += regrets[situation * options + option]
                are_best[option] = False
            worths[option] += weight * _net(stakes[situation], loss)
    return top + log(total), worths, are_best
