"""The most probable joint state."""

import math
from typing import NamedTuple, Unpack

from bnet.engine import most_probable
from bnet.inference.findings import Given
from bnet.inference.layout import Request
from bnet.inference.lowered import Lowered
from bnet.inference.questions import discrete_variables
from bnet.inference.scenario import Options, scenario
from bnet.inference.task import Task
from bnet.model import Network
from bnet.model.names import Names, find_nodes


class MostProbable(NamedTuple):
    assignment: dict[str, str]
    probability: float  # given the evidence
    log10_probability: float

    def _repr_html_(self) -> str:
        from bnet.drawing.notebook import records_html

        return records_html([self])


def mpe(
    network: Network, targets: Names = None, given: Given = None, **options: Unpack[Options]
) -> MostProbable:
    """The most probable joint state of the named nodes, or of all discrete nodes.

    The other nodes are summed out.
    """
    case = scenario(network, given, **options)
    lowered, nodes = case.lowered, case.network.nodes
    names = lowered.names if targets is None else find_nodes(network, targets)
    variables = discrete_variables(case, names, "a most probable state")
    traced = _with_determined_helpers(lowered, {*variables, *case.observed})
    log_total = Task(case, Request()).solve().log_total
    best = Task(case, Request(traced=traced, maximise=True)).solve()
    chosen = best.solution.choose(most_probable) | case.observed
    assignment = {name: nodes[name].states[chosen[v]] for name, v in zip(names, variables)}
    log_probability = best.log_total - log_total
    if log_probability > -1e-13:  # the two eliminations round differently
        log_probability = 0.0
    probability = max(math.exp(log_probability), math.ulp(0))
    return MostProbable(assignment, probability, log_probability / math.log(10))


def _with_determined_helpers(lowered: Lowered, decided: set[int]) -> frozenset[int]:
    """Add the helpers that these variables determine.

    Their sums have one term, which is also the maximum. Leaving them until last keeps the chain of
    a wide gate from tying all of its inputs together.
    """
    noisy = {link for chain in lowered.chains.values() for link, _ in chain}
    for helper in range(len(lowered.names), len(lowered.sizes)):
        if helper not in noisy and decided.issuperset(lowered.scopes[helper][:-1]):
            decided.add(helper)
    return frozenset(decided)
