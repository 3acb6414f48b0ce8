"""Probabilities as counts out of a crowd."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple, Unpack

import numpy as np

from bnet.analysis.targets import asked
from bnet.arguments import whole
from bnet.errors import QueryError, TooLarge
from bnet.findings.conditions import Options
from bnet.findings.parsing import Given
from bnet.inference import joint_posterior
from bnet.model import Array, Network, Node
from bnet.model.names import Names
from bnet.numerals import percent_text
from bnet.report import Records, Report, Result
from bnet.results.shares import shares

MAX_COMBINATIONS = 1_000_000
MAX_CROWD = 10**15


class Tally(NamedTuple):
    states: dict[str, str]
    count: int  # type: ignore[assignment]
    probability: float


@dataclass(frozen=True)
class Frequencies(Result):
    """What `freq` returns."""

    nodes: tuple[Node, ...]
    per: int
    counts: list[Tally]
    branches: dict[tuple[str, ...], int]  # every level of the tree, each branch before its twigs
    is_conditioned: bool = False  # whether there are findings or interventions

    @property
    def possible_branches(self) -> dict[tuple[str, ...], int]:
        """Without those of probability 0. One whose count only rounds to 0 stays."""
        leaves = [tuple(tally.states.values()) for tally in self.counts if tally.probability]
        possible = {leaf[:depth] for leaf in leaves for depth in range(len(leaf) + 1)}
        return {states: count for states, count in self.branches.items() if states in possible}

    def report(self) -> Report:
        return Report(
            lambda: {"per": self.per, "counts": [tally._asdict() for tally in self.counts]},
            lambda: Records.of(Tally._fields, self.counts),
            self._text,
        )

    def _text(self) -> Iterator[str]:
        width, crowd = len(f"{self.per:,}"), "cases" + " with these findings" * self.is_conditioned
        for states, count in self.branches.items():
            what = f"{self.nodes[len(states) - 1].name} = {states[-1]}" if states else crowd
            yield f"{'    ' * len(states)}{count:>{width},}  {what}"
        if len(self.nodes) > 1:
            yield from ("", *self._readings())
        if any(tally.probability and not tally.count for tally in self.counts):
            yield "some counts round to 0; a larger --per shows them"

    def _readings(self) -> Iterator[str]:
        """The tree read backwards: among those with each result, how many have the first state."""
        cause, *tests = self.nodes
        columns = len(self.counts) // len(cause.states)
        for column in range(columns):
            alike = self.counts[column::columns]
            if any(tally.probability for tally in alike):
                states = [alike[0].states[test.name] for test in tests]
                who = "with " + ", ".join(f"{test.name} = {s}" for test, s in zip(tests, states))
                who = f"{states[0]}s" if states in (["positive"], ["negative"]) else who
                counts = f"{alike[0].count:,} of {sum(tally.count for tally in alike):,}"
                share = percent_text(shares([tally.probability for tally in alike])[0])
                yield f"{counts} {who} have {cause.name} = {cause.states[0]} ({share})"


def check_combinations(nodes: Iterable[Node]) -> None:
    count = math.prod(len(node.states) or 1 for node in nodes)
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
    """How many of a crowd fall in each combination of states. Every level adds up.

    Args:
        network: The model.
        nodes: The nodes or expressions that make the levels of the tree, in order.
        given: The findings.
        per: The size of the crowd.
        options: `likelihood`, `do`, `max_memory` and `max_operations`, as for `query`.

    >>> found = bnet.freq(bnet.load("networks/screening.bn"), ["Condition", "Test"])
    >>> [tally.count for tally in found.counts]
    [95, 5, 495, 9405]
    """
    per = whole(per, "per", 1)
    case, (names,) = asked(network, given, options, nodes)
    if not names or per > MAX_CROWD:
        raise QueryError(f"frequencies need a node, and a whole crowd of 1 to {MAX_CROWD:.0e}")
    check_combinations(map(case.network.nodes.__getitem__, names))
    table = joint_posterior(case, names)
    levels, crowd = [np.array([per])], table.probabilities.ravel() * per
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
    return Frequencies(
        table.nodes, per, tallies, branches, bool(case.findings or case.interventions)
    )


def _apportioned(exact: Array, totals: Any) -> Any:
    """Round each row so that it adds up to its total, by the largest remainders."""
    counts = np.floor(exact).astype(np.int64)
    remainders = np.where(exact > 0, exact - counts, -1)
    rank = np.argsort(np.argsort(-remainders, axis=1, kind="stable"), axis=1)
    counts += rank < (totals - counts.sum(axis=1))[:, None]
    # Rounding in `exact` itself can leave a row one out, which its largest count takes up.
    counts[np.arange(len(counts)), exact.argmax(axis=1)] += totals - counts.sum(axis=1)
    return counts
