"""Probabilities as counts out of a crowd."""

import math
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple, Unpack

import numpy as np

from bnet.analysis.records import Records
from bnet.errors import QueryError, TooLarge
from bnet.inference import Given, Options, joint
from bnet.model import Array, Network, Node
from bnet.model.names import Names, find_nodes

MAX_COMBINATIONS = 1_000_000
MAX_CROWD = 10**15


class Tally(NamedTuple):
    states: dict[str, str]
    count: int  # type: ignore[assignment]
    probability: float


@dataclass(frozen=True)
class Frequencies(Records):
    nodes: tuple[Node, ...]
    per: int
    counts: list[Tally]
    branches: dict[tuple[str, ...], int]  # every level of the tree, each branch before its twigs

    def records(self) -> list[Tally]:
        return self.counts


def check_combinations(network: Network, names: list[str]) -> None:
    count = math.prod(len(network.nodes[name].states) or 1 for name in names)
    if count > MAX_COMBINATIONS:
        raise TooLarge(
            f"these nodes have {min(count, 1e300):.3g} combinations of states, "
            f"and the limit for listing them is {MAX_COMBINATIONS:,}"
        )


def freq(
    network: Network,
    nodes: Names,
    given: Given = None,
    *,
    per: int = 10_000,
    **options: Unpack[Options],
) -> Frequencies:
    """How many of `per` cases fall in each combination of states. Every level adds up."""
    names = find_nodes(network, nodes)
    if not names or not 1 <= per <= MAX_CROWD or per != int(per):
        raise QueryError(f"frequencies need a node, and a whole crowd of 1 to {MAX_CROWD:.0e}")
    check_combinations(network, names)
    table = joint(network, names, given, **options)
    levels, crowd = [np.array([int(per)])], table.probabilities.ravel() * per
    for node in table.nodes:
        exact = crowd.reshape(len(levels[-1]), len(node.states), -1).sum(axis=2)
        levels.append(_apportioned(exact, levels[-1]).ravel())
    counts = [iter(level.tolist()) for level in levels]
    branches: dict[tuple[str, ...], int] = {(): next(counts[0])}
    tallies = []
    combinations = product(*[node.states for node in table.nodes])
    for states, probability in zip(combinations, table.probabilities.ravel().tolist()):
        for depth in range(1, len(states) + 1):
            if states[:depth] not in branches:
                branches[states[:depth]] = next(counts[depth])
        tallies.append(Tally(dict(zip(names, states)), branches[states], probability))
    return Frequencies(table.nodes, int(per), tallies, branches)


def _apportioned(exact: Array, totals: Any) -> Any:
    """Round each row so that it adds up to its total, by the largest remainders."""
    whole = np.floor(exact).astype(np.int64)
    remainders = np.where(exact > 0, exact - whole, -1)
    rank = np.argsort(np.argsort(-remainders, axis=1, kind="stable"), axis=1)
    whole += rank < (totals - whole.sum(axis=1))[:, None]
    # Rounding in `exact` itself can leave a row one out, which its largest count takes up.
    whole[np.arange(len(whole)), exact.argmax(axis=1)] += totals - whole.sum(axis=1)
    return whole
