"""Refuses means and tails that rest on only a few pieces of an interval.

A piece does not know where inside it a comparison has put the value.
"""

from collections.abc import Iterable

import numpy as np

from bnet.compiler.intervals.forms import PIECES, Point, Position
from bnet.errors import QueryError
from bnet.inference.batches import parts
from bnet.inference.requests import Payoff, Request
from bnet.inference.scenarios import Scenario
from bnet.model import Helper

_MOST_IN_A_PIECE = 0.2


def refuse_narrowed(case: Scenario, helpers: Iterable[str], term: Payoff | None = None) -> None:
    """For those of the scenario's helpers that say where a value lies inside its interval.

    A `term` of a mean narrows it as a finding does, to where the term is not 0.
    """
    within = [Payoff(term.scope, (term.values != 0) * 1.0)] if term else []
    nodes = case.original.nodes.values()
    for name in helpers if case.findings or case.batch or within else ():
        if isinstance(name, Helper) and isinstance(name.recipe, Point):
            name = name.recipe.position or name
        if not (isinstance(name, Helper) and isinstance(name.recipe, Position)):
            continue
        node, operand = str(name.recipe.operand.source), name.recipe.operand
        if not any(node in getattr(own.name, "reads", ()) for own in nodes):
            continue
        is_single = [operand.is_whole and high - low <= PIECES for low, high in operand.ends]
        scope = case.structure.variables[node], case.structure.variables[name]
        for _, answer in parts(case, Request((scope,), utilities=within)):
            chances = answer.posterior(answer.joint(scope, len(within)))[~np.array(is_single)]
            if (chances > _MOST_IN_A_PIECE).any():
                raise QueryError(
                    f"a comparison leaves `{node}` too small a part of its intervals",
                    help="add edges to its `bins` where the comparison turns",
                )
