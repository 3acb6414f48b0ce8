"""Finds the arrows, what each is worth, and which of their directions the cases settle."""

import math
from collections.abc import Mapping, Sequence
from graphlib import TopologicalSorter
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np

from bnet import progress
from bnet.cases.drafting.known import Known
from bnet.cases.reading import Rows
from bnet.engine.arrows import Search
from bnet.engine.families import MAX_CELLS, Scores
from bnet.model import Array, Network

_TURNS = 16  # of arrows, for each node
_MOST_TURNS = 6_000
_FILLINGS, _SWEEPS = 3, 6
_MOST_PIECES = 2**18  # into which the weighted cases with blanks are split

Parents = Mapping[str, Sequence[str]]


class Arrow(NamedTuple):
    parent: str
    child: str
    gain: float | None  # what the BIC would lose without it; None if the cases cannot say
    is_directed: bool  # whether the cases, with what is known, rule the other direction out


class Structure(NamedTuple):
    parents: dict[str, list[str]]
    gains: dict[tuple[str, str], float]


def find_structure(
    network: Network, rows: Rows, rooms: Mapping[str, int], known: Known
) -> Structure:
    """The network's arrows stay, and each node gets up to so many more as `rooms` says.

    A blank is drawn at random given the rest of its case, by the arrows found so far, and the
    search runs again. To leave such cases out would compare arrows on different cases.
    """
    nodes = network.nodes
    names = sorted(
        name for name in rows.columns if nodes[name].states and rows.columns[name].max() >= 0
    )
    numbers, sizes = (
        {name: n for n, name in enumerate(names)},
        [len(nodes[n].states) for n in names],
    )
    is_scored = [
        {*nodes[name].parents} <= numbers.keys()
        and math.prod([len(nodes[x].states) for x in (*nodes[name].parents, name)]) <= MAX_CELLS
        for name in names
    ]
    required = [
        [numbers[x] for x in nodes[name].parents if own] for name, own in zip(names, is_scored)
    ]
    room = [rooms.get(name, 0) * own for name, own in zip(names, is_scored)]
    above = _nearest_above(network, numbers)
    before = [sorted(above[name]) for name in names]
    first = {numbers[name]: before[numbers[name]] for name in sorted(names, key=known.tier)}
    order = _ordered(first)
    tiers = list(map(known.tier, names))
    barred = [{numbers[x] for x in known.barred(name) & numbers.keys()} for name in names]
    cases = _Completed([rows.columns[name] for name in names], sizes, rows.weights)
    turns = min(_TURNS, _MOST_TURNS // len(names))
    for left in reversed(range(_FILLINGS if cases.blanks else 1)):
        scores = Scores(cases.columns, sizes, cases.weights)
        search = Search(scores, order, required, before, room, tiers, barred)
        parents = search.run(
            turns // 4 if left else turns, lambda x: progress.report("Searching", x)
        )
        order = search.order
        for _ in range(_SWEEPS * bool(left)):
            cases.draw(parents)
    found, gains = {name: list(node.parents) for name, node in nodes.items()}, {}
    for child, own in enumerate(parents):
        found[names[child]] += sorted(names[x] for x in own[len(required[child]) :])
        for parent in own:
            others = [other for other in own if other != parent]
            having, lacking = scores.with_each(child, others, [parent], -math.inf)
            gains[names[parent], names[child]] = having - lacking
    return Structure(found, gains)


def _ordered(before: Mapping[int, Sequence[int]]) -> list[int]:
    """As they are listed, as far as each can come after its own."""
    order: dict[int, None] = {}
    for last in before:
        waiting = [last]
        while waiting:
            if lacking := [other for other in before[waiting[-1]] if other not in order]:
                waiting += lacking
            else:
                order[waiting.pop()] = None
    return list(order)


def _nearest_above(network: Network, numbers: Mapping[str, int]) -> dict[str, set[int]]:
    """By node, the numbered ones that reach it without passing another."""
    above: dict[str, set[int]] = {}
    for name in network.order:
        parents = network.nodes[name].parents
        above[name] = set[int]().union(
            *[{numbers[x]} if x in numbers else above[x] for x in parents]
        )
    return above


class _Completed:
    """The cases with their blanks filled in, at first from each column's own shares."""

    def __init__(self, columns: list[Any], sizes: list[int], weights: Array) -> None:
        self.columns, self._sizes, self.weights = columns, sizes, weights
        self._random, has_blanks = np.random.default_rng(0), np.zeros(len(weights), bool)
        for column in columns:
            has_blanks |= column < 0
        if has_blanks.any():
            # The cases that share a row each get a draw of their own.
            unit = max(1, math.ceil(weights[has_blanks].sum() / _MOST_PIECES))
            pieces = np.where(has_blanks, np.ceil(weights / unit), 1).astype(int)
            self.columns = [column.repeat(pieces) for column in columns]
            self.weights = (weights / pieces).repeat(pieces)
        self.blanks = {n: rows for n, own in enumerate(self.columns) if (rows := own < 0).any()}
        for number, rows in self.blanks.items():
            column = self.columns[number]
            shares = np.bincount(column[~rows], self.weights[~rows], sizes[number])
            column[rows] = self._random.choice(len(shares), rows.sum(), p=shares / shares.sum())

    def _cells(self, family: Sequence[int], rows: Any) -> Any:
        states = [self.columns[member][rows] for member in family]
        return np.ravel_multi_index(states, [self._sizes[member] for member in family])

    def draw(self, parents: list[list[int]]) -> None:
        """One sweep of Gibbs sampling, under the tables that the cases give as they are filled."""
        progress.report("Filling blanks")
        bearing: dict[int, list[tuple[list[int], Array]]] = {number: [] for number in self.blanks}
        for child, own in enumerate(parents):
            sizes = [self._sizes[member] for member in (*own, child)]
            counts = np.bincount(self._cells([*own, child], ...), self.weights, math.prod(sizes))
            table = counts.reshape(-1, sizes[-1]) + 1 / sizes[-1]
            logs = np.log(table / table.sum(1, keepdims=True)).ravel()
            for member in bearing.keys() & {*own, child}:
                bearing[member].append(([*own, child], logs))
        for number, is_blank in self.blanks.items():
            rows, column = np.flatnonzero(is_blank), self.columns[number]
            leads = self._random.gumbel(size=(self._sizes[number], len(rows)))
            for state, lead in enumerate(leads):
                column[rows] = state
                lead += sum([logs[self._cells(family, rows)] for family, logs in bearing[number]])
            column[rows] = leads.argmax(0)


def open_arrows(parents: Parents, written: Network, known: Known) -> set[tuple[str, str]]:
    """Those that run the other way in some graph which fits any cases as well, by Meek's rules."""
    near = {name: set(own) for name, own in parents.items()}
    for child, own in parents.items():
        for parent in own:
            near[parent].add(child)
    loose = {
        (parent, child)
        for child, own in parents.items()
        for parent in own
        if known.allows(child, parent)
        and parent not in written.nodes[child].parents
        and near[parent] >= {*own} - {parent}
    }

    def points(first: str, second: str) -> bool:
        return first in parents[second] and (first, second) not in loose

    def is_forced(a: str, b: str) -> bool:
        shared = near[a] & near[b]
        return (
            any(points(c, a) and c not in near[b] for c in near[a])
            or any(points(a, c) and points(c, b) for c in shared)
            or any(
                points(c, b) and points(d, b) and d not in near[c] and not {c, d} <= {*parents[a]}
                for c, d in permutations(shared, 2)
            )
            or any(
                points(d, c) and points(c, b) and d not in near[b]
                for c in shared
                for d in near[a] - {b}
            )
        )

    while forced := {arrow for arrow in loose if is_forced(*arrow)}:
        loose -= forced
    return loose


def parents_first(parents: Parents) -> list[str]:
    """Layer by layer, and by name within each."""
    sorter, order = TopologicalSorter(parents), list[str]()
    sorter.prepare()
    while sorter.is_active():
        order += (ready := sorted(sorter.get_ready()))
        sorter.done(*ready)
    return order
