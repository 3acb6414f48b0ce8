"""The probability of the evidence, and joint posteriors."""

import math
from collections.abc import Sequence
from typing import Unpack

import numpy as np

from bnet.engine import LOG, Array
from bnet.errors import QueryError, TooLarge
from bnet.inference.findings import Given
from bnet.inference.layout import Request, observed_part
from bnet.inference.marginals import log10_evidence
from bnet.inference.results import Joint
from bnet.inference.scenario import Options, Scenario, scenario
from bnet.inference.task import Answer, Task
from bnet.model import Network
from bnet.model.names import Names, find_nodes
from bnet.numerals import bytes_text

_MOST_AXES = 60
_COPIES_OF_A_JOINT = 4


def evidence(network: Network, given: Given = None, **options: Unpack[Options]) -> float:
    """log10 of the probability of the findings. With Gaussian findings it is a density."""
    case = scenario(network, given, **options)
    return log10_evidence(case, Task(case, Request()).solve())


def log_evidence(scenario: Scenario) -> float:
    """The natural logarithm of the probability of the findings; -inf when they are impossible."""
    answer = Task(scenario, Request()).attempt()
    return answer.log_total if answer else -math.inf


def joint(
    network: Network, targets: Names, given: Given = None, **options: Unpack[Options]
) -> Joint:
    """The joint posterior of some discrete nodes."""
    case = scenario(network, given, **options)
    names = find_nodes(network, targets)
    logs, answer = _joint(case, names, tiny_shares=False)
    probabilities = LOG.proportions(logs)
    probabilities /= probabilities.sum()
    if np.count_nonzero(probabilities) > 1:
        probabilities = np.minimum(probabilities, math.nextafter(1, 0))
    nodes = [case.network.nodes[name] for name in names]
    return Joint(nodes, probabilities, log10_evidence(case, answer))


def log_joint(scenario: Scenario, names: Sequence[str]) -> Array:
    """ln P(states, findings) with an axis for each node, accurate however small it is."""
    return _joint(scenario, names, tiny_shares=True)[0]


def joint_task(scenario: Scenario, names: Sequence[str]) -> Task:
    variables = tuple(discrete_variables(scenario, names, "a joint table"))
    size = _COPIES_OF_A_JOINT * 8 * math.prod(scenario.lowered.sizes[v] for v in variables)
    if size > scenario.budget.memory:
        raise TooLarge(
            f"the joint table of {len(names):,} nodes would take {bytes_text(min(size, 1e300))}, "
            f"and the budget is {bytes_text(scenario.budget.memory)}",
            help="ask about fewer nodes at once, or raise --max-memory",
        )
    if len(variables) > _MOST_AXES:
        raise TooLarge(f"a joint table holds at most {_MOST_AXES} nodes, not {len(variables)}")
    return Task(scenario, Request(keep=variables))


def discrete_variables(scenario: Scenario, names: Sequence[str], purpose: str) -> list[int]:
    variables = scenario.lowered.variables
    for name in names:
        if name not in variables:
            raise QueryError(f"`{name}` is Gaussian, and {purpose} needs nodes with states")
    return [variables[name] for name in names]


def _joint(scenario: Scenario, names: Sequence[str], tiny_shares: bool) -> tuple[Array, Answer]:
    task = joint_task(scenario, names)
    answer = task.solve(tiny_shares)
    keep = task.request.keep
    logs = np.full([scenario.lowered.sizes[variable] for variable in keep], -np.inf)
    logs[observed_part(scenario, keep)] = answer.logs(answer.solution.total)
    return logs, answer
