"""Tells whether weighted draws have missed a part of the posterior, which is how they go wrong.

Nodes serve as witnesses: no other draws may find more weight in one of their states. Those come
from the other proposals, and from probes that are held to a state which seems rare.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, zip_longest
from typing import Any

import numpy as np

from bnet.engine import LOG, Scope
from bnet.inference.approximate.proposals import Way
from bnet.inference.approximate.tallies import UNSEEN, Item, Tally
from bnet.inference.scenarios import Scenario

_MOST_WITNESSES, _MOST_STATES = 1024, 64
# Other draws' weight is taken less so many standard errors. Where they are too few to tell those,
# Markov's inequality serves: it is seldom so many times too large, in all or in any one state.
_ERRORS, _LUCK, _LUCK_IN_A_STATE = 6, 30, 3000
SELDOM = 1e-3


def witnesses(case: Scenario) -> list[Item]:
    """The unobserved ancestors of the findings, or those with the most children among them."""
    structure, above = case.structure, case.relevant()
    children = Counter([parent for variable in above for parent in structure.parents[variable]])
    return [
        Item((variable,))
        for variable, _ in children.most_common()
        if 1 < structure.sizes[variable] <= _MOST_STATES
        and variable not in case.observed
        and variable not in structure.gates
    ][:_MOST_WITNESSES]


def missed(tally: Tally, others: Sequence[Tally]) -> Scope | None:
    """None, unless some other has surely found more weight: in all, or in a witness's state.

    It is then the witness in which they differ most, or the empty scope if there are none.
    """
    for other in [other for other in others if other.total]:
        theirs = other.shares
        ours = tally.shares[: len(theirs)]
        luck = np.where(np.arange(len(theirs)), _LUCK_IN_A_STATE, _LUCK)
        least = np.maximum(theirs - _ERRORS * np.sqrt(theirs / other.effective), 0)
        most = ours + _ERRORS * np.sqrt(ours / tally.effective) + _ERRORS**2 / tally.effective
        ratios = np.maximum(least / most, theirs / luck / (ours + UNSEEN / tally.effective))
        excess = LOG.of(ratios) + (other.log_total - tally.log_total)
        if excess.max() > 0:
            places = {item.scope: own for item, own in other.layout.places.items() if item.scope}
            return max(places, key=lambda scope: excess[places[scope]].max(), default=())
    return None


def suspects(
    way: Way, tally: Tally, items: Sequence[Item], generator: Any
) -> list[tuple[int, int, int]]:
    """Witnesses' states that were drawn seldom, and in turn some never drawn, with their cells.

    An explanation that has been missed has many such states, so a few probes will do.
    """
    shares, is_open = tally.shares, set(way.open)
    seldom, never = list[tuple[int, int, int]](), list[tuple[int, int, int]]()
    for item in items:
        for state in (
            way.states(variable).tolist() if (variable := item.scope[0]) in is_open else ()
        ):
            if (share := shares[cell := tally.layout.places[item].start + state]) < SELDOM:
                (seldom if share else never).append((variable, state, cell))
    generator.shuffle(seldom)
    generator.shuffle(never)
    return list(filter(None, chain(*zip_longest(seldom, never))))
