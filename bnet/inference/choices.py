"""A policy, and the loops over its cells: the best options, and the situations that read alike.

Most policies have a handful of cells, and a call of NumPy would cost more than all of its work.
"""

from collections.abc import Mapping
from math import inf
from typing import Any, NamedTuple, TypeAlias

import cython
import numpy as np
from numpy.typing import NDArray

from bnet.model import Array, Network, Node, Table, Term
from bnet.native.types import (
    Floats,
    Int,
    Ints,
    ReadOnlyFloats,
    exp,
    floats_in,
    ints_in,
    log,
    read_floats,
)
from bnet.results.shares import ALMOST_ZERO, shares

_INFINITY = cython.declare(cython.double, inf)
# Amounts that differ by this share of what they add up are the same.
_ROUNDING = cython.declare(cython.double, 1e-13)


Mask: TypeAlias = NDArray[np.bool_]


class Policy(NamedTuple):
    """The arrays have an axis for each node of the situation; the first two, for the options."""

    decision: str
    situation: tuple[str, ...]
    regrets: Array  # how far each option's expected utility falls short of the greatest
    best: Mask  # whether that is rounding at most
    choices: NDArray[np.intp]

    @property
    def table(self) -> Table:
        return _certain(self.choices, self.best.shape[-1])

    def node(self, network: Network) -> Node:
        """The decision as a chance node that follows this policy."""
        return network.nodes[self.decision]._replace(
            parents=self.situation, distribution=self.table
        )


@cython.cfunc
def _net(gain: float, loss: float) -> float:
    """The difference, or 0 if only rounding is left of it."""
    return 0 if abs(gain - loss) < _ROUNDING * loss else gain - loss


def centred(term: Term) -> Term:
    """Without the amount that it gives in any case, beside which a real gain could seem a tie."""
    start: Int
    place: Int
    values = term.values
    count: Int = len(flat := values.flatten())
    cells: Int = count // len(values) if values.ndim > len(term.axes) else count
    amounts: Floats = floats_in(flat, 0, count)
    is_shifted: cython.bint = False
    for start in range(0, 0 if term.times else count, cells):
        least: float = amounts[start]
        most: float = least
        for place in range(start, start + cells):
            least, most = min(least, amounts[place]), max(most, amounts[place])
        if least > 0 or most < 0:
            is_shifted = True
            for place in range(start, start + cells):
                amounts[place] -= least if least > 0 else most
    return term._replace(values=flat.reshape(values.shape)) if is_shifted else term


@cython.cfunc
def _certain(choices: Any, options: Int) -> Table:
    """A row for each of these choices, in which it is certain."""
    row: Int
    count: Int = choices.size
    rows, states = np.zeros((count, options)), choices.astype(np.int64).ravel()
    chosen: Ints = ints_in(states, 0, count)
    cells: Floats = floats_in(rows, 0, count * options)
    for row in range(count):
        if not 0 <= chosen[row] < options:
            raise ValueError("there is no such option")
        cells[row * options + chosen[row]] = 1
    return Table.unchecked(rows)


def compared(sides: Any, shape: list[int], rows: Int) -> list[Any]:
    """The regrets, the best options, the choices and the value function.

    `sides` has the gains and then the losses, by row, situation and option: `shape` has the
    axes of those. The value function is the gains and the losses, the latter as negative amounts.
    It raises `OverflowError` beyond floats.
    """
    row: Int
    situation: Int
    place: Int
    options: Int = shape[-1]
    cells: Int = len(sides) // 2
    stakes: ReadOnlyFloats = read_floats(sides, 2 * cells)
    count: Int = cells // options
    found = [np.empty(shape), np.empty(shape, np.int64), np.empty(shape[:-1], np.int64)]
    found += [np.empty(shape[:-1]), np.empty(shape[:-1])]
    regrets: Floats = floats_in(found[0], 0, cells)
    best: Ints = ints_in(found[1], 0, cells)
    choices: Ints = ints_in(found[2], 0, count)
    gains: Floats = floats_in(found[3], 0, count)
    losses: Floats = floats_in(found[4], 0, count)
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
        gains[situation], losses[situation] = gain, loss
    each: Int = count // rows
    for row in range(rows):
        _choose(best, choices, row * each, each, options)
        _unshare(gains, row * each, each, 1)
        _unshare(losses, row * each, each, -1)
    found[1] = found[1].astype(bool)
    return found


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


def advice(
    nodes: Mapping[str, Node],
    policy: Policy,
    logs: list[float],
    stakes: list[float],
) -> list[tuple[Any, ...]]:
    """The fields of an `Advice` for each group of situations that can arise, and that read alike.

    `logs` and `stakes` have each situation's ln weight, and its total gains and losses.
    """
    node, names, shape = nodes[policy.decision], policy.situation, policy.choices.shape
    choices = policy.choices.ravel().tolist()
    regrets, best = policy.regrets.ravel().tolist(), policy.best.ravel().tolist()
    # What is only remembered is the first to be left out, and of that the oldest.
    order = [axis for axis, name in enumerate(names) if name not in node.parents]
    order += [axis for axis, name in enumerate(names) if name in node.parents]
    telling, groups = _grouped(shape, order, choices, logs)
    found = [_pooled(members, logs, stakes, regrets, best) for members in groups]
    top = max([each[0] for each in found])
    chances = shares([max(exp(each[0] - top), ALMOST_ZERO) for each in found])
    rows = []
    for members, (_, worths, are_best), chance in zip(groups, found, chances):
        given, choice = {}, choices[members[0]]
        for axis, stride in telling:
            given[names[axis]] = nodes[names[axis]].states[members[0] // stride % shape[axis]]
        ties = [own for n, own in enumerate(node.states) if are_best[n] and n != choice]
        options = {own: worths[n] for n, own in enumerate(node.states)}
        rows.append((given, chance, node.states[choice], options, ties))
    return rows


@cython.cfunc
def _grouped(
    shape: tuple[int, ...], order: list[int], choices: list[int], logs: list[float]
) -> tuple[list[tuple[int, int]], list[list[int]]]:
    """The axes that tell choices apart, with their strides; the situations, grouped by those.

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
                telling.append((axis, stride))
                break
            group.extend(members)
        else:
            groups = merged
    return sorted(telling), [groups[key] for key in sorted(groups)]


@cython.cfunc
def _pooled(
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
