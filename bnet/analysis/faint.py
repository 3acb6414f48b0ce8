"""Effects so small beside their target that floats lose them.

The graph shows many of them to be 0. In a small question the others are worked out again in
fractions, all in one pass. Whatever is left is said to be below a bound.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import TypeVar

import numpy as np

from bnet.analysis.exact import Fractions, written_rows
from bnet.diagnostics import listing
from bnet.engine import EXACT
from bnet.errors import QueryError, TooLarge
from bnet.findings.kinds import Holds
from bnet.inference import Scenario
from bnet.inference.requests import Request
from bnet.inference.run import Task
from bnet.model import Network, NoisyMax, Table, mentioned

T = TypeVar("T")
Rows = Callable[[str], Fractions]

# The operations of the question, plus the numbers in the model, whose text has to be read again.
_MOST_WORK = 20_000
_MOST_NAMED = 4


def bearing(case: Scenario, asked: Iterable[str]) -> set[str]:
    """The nodes whose numbers can move a question about these."""
    structure, variables = case.structure, case.structure.variables
    first = [variables[name] for name in asked]
    events = [mentioned(finding.event) for finding in case.findings if isinstance(finding, Holds)]
    relevant = case.relevant([first])
    scopes: list[Sequence[int]] = [(own, *structure.parents[own]) for own in relevant]
    scopes += [[variables[name] for name in names] for names in events]
    holders: dict[int, list[int]] = {}
    for number, scope in enumerate(scopes):
        for variable in scope:
            if variable not in case.observed and variable not in case.measured:
                holders.setdefault(variable, []).append(number)
    reached, waiting = set[int](), first
    while waiting:
        fresh = set(holders.pop(waiting.pop(), ())) - reached
        reached |= fresh
        waiting += [variable for number in fresh for variable in scopes[number]]
    return {structure.names[own] for number, own in enumerate(relevant) if number in reached}


def in_fractions(
    network: Network, case: Scenario, asked: Iterable[str], work: Callable[[Rows], T]
) -> T | None:
    """What `work` finds about these nodes, or None if fractions are out of reach."""
    variables, nodes = case.structure.variables, case.tables.nodes
    if network.number_count >= _MOST_WORK:
        return None
    written = written_rows(network, case)

    @cache
    def rows_of(name: str) -> Fractions:
        """As they are written or, if those are no fractions, as floats hold them."""
        try:
            return written(name)
        except QueryError:
            own = nodes[variables[name]].distribution
            if not isinstance(own, Table | NoisyMax) or getattr(own, "logs", None) is not None:
                raise
        rows = EXACT.of(own.rows)
        rows[np.arange(len(rows)), own.rows.argmax(axis=1)] += 1 - rows.sum(axis=1)
        return rows

    with suppress(QueryError, TooLarge):
        plan = Task(case, Request(tuple([(variables[n],) for n in asked]), derivatives=True)).quick
        if plan and network.number_count + plan.operations <= _MOST_WORK:
            return work(rows_of)
    return None


def bound(size: float) -> float:
    """The next power of ten."""
    return float(f"1e{math.ceil(math.log10(min(max(size, 1e-300), 1e308)) - 1e-9)}")


def below_text(what: str, largest: float, names: Iterable[str], count: int) -> str:
    more = f" and {count - _MOST_NAMED:,} more" * (count > _MOST_NAMED)
    listed = listing(islice(names, _MOST_NAMED), _MOST_NAMED) + more
    return f"{what} below {largest:g}, and too small to tell from 0: {listed}"
