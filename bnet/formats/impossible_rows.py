"""Rows that a file marks as impossible or leaves as NaN hold fillers, which no answer may use."""

from collections.abc import Container, Mapping
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from bnet.diagnostics import listing
from bnet.engine import LOG, Budget, Problem, eliminate
from bnet.errors import TooLarge, note
from bnet.model import Decision, Network, Node, Pending
from bnet.model.tabulation import full_rows

_BUDGET = Budget(memory=2**28, operations=1e9)

Marks = NDArray[np.bool_]  # by row


def guarded(
    network: Network, marked: Mapping[str, Marks], mark: str = "marked as impossible"
) -> Network:
    """A table stays if the zeros above it keep its marked rows out of reach, and else is `?`."""
    nodes, premises, lost = dict(network.nodes), dict[str, frozenset[str]](), list[str]()
    for name in filter(marked.__contains__, network.order):
        possible = _zeros_above(network, nodes[name], lost)
        if _may_reach(network, nodes[name], marked[name], possible):
            nodes[name] = nodes[name]._replace(distribution=Pending(nodes[name].kind))
            lost.append(name)
        else:
            premises[name] = frozenset(possible)
    if premises:
        note(f"rows that are {mark} cannot be reached: {listing(premises)}")
    if lost:
        note(
            f"these nodes may reach a row that is {mark}, so their tables are `?`: {listing(lost)}"
        )
    title, description = network.title, network.description
    return Network(nodes.values(), title=title, description=description, premises=premises)


def _zeros_above(network: Network, node: Node, lost: Container[str]) -> dict[str, Marks]:
    """The possible cells of the ancestors that rule some out. Any other is free of its parents."""
    possible, waiting = {}, list(node.discrete_parents)
    for name in waiting:
        above = network.nodes[name]
        if name in possible or name in lost or isinstance(above.distribution, Pending | Decision):
            continue
        if not (cells := full_rows(network, above) > 0).all():
            possible[name] = cells
            waiting += above.parents
    return possible


def _may_reach(network: Network, node: Node, marks: Marks, possible: Mapping[str, Marks]) -> bool:
    variables, scopes, tables = dict[str, int](), [], []
    families = [((*network.nodes[name].parents, name), cells) for name, cells in possible.items()]
    for names, cells in [(node.discrete_parents, marks), *families]:
        sizes = {name: size for name in names if (size := len(network.nodes[name].states)) > 1}
        scopes.append(tuple([variables.setdefault(name, len(variables)) for name in sizes]))
        tables.append(np.where(cells, 0, -np.inf).reshape(list(sizes.values())))
    problem = Problem([len(network.nodes[name].states) for name in variables], scopes)
    with suppress(TooLarge):
        return bool(eliminate(problem, tables, LOG, _BUDGET) > -np.inf)
    return True
