"""The order in which a network's variables would come about, with gates as chains."""

from graphlib import TopologicalSorter
from heapq import heappop, heappush

from bnet.inference.factors import FactorGraph
from bnet.inference.lowering import busiest_first


def causes_last(graph: FactorGraph) -> list[int]:
    """An order of elimination. In its reverse, each link of a gate follows as soon as it can."""
    parents = {variable: graph.scope(variable)[:-1] for variable in graph.owners}
    structure = graph.structure
    # Not the parents of its whole group, since those may read a cut-off on this member.
    parents |= {v: (*structure.scopes[v], *structure.inputs[v]) for v in graph.group_of}
    gates = [variable for variable in graph.links if variable in structure.gates]
    turns, sorter = busiest_first(structure, gates), TopologicalSorter(parents)
    ready, order = list[tuple[bool, int, int]](), list[int]()
    sorter.prepare()
    while sorter:
        for variable in sorter.get_ready():
            heappush(ready, (variable not in graph.links, turns.get(variable, -1), variable))
        order.append(heappop(ready)[-1])
        sorter.done(order[-1])
    return order[::-1]
