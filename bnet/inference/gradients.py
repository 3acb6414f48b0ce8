"""Exact derivatives of the probability of the findings by the numbers in the tables."""

import numpy as np

from bnet.engine import LINEAR, Array
from bnet.inference.gates import worse_of
from bnet.inference.layout import Request, observed_part
from bnet.inference.scenario import Scenario
from bnet.inference.task import Task
from bnet.model import NoisyMax, Table


def log_gradients(scenario: Scenario) -> tuple[float, dict[str, Array]] | None:
    """ln P(findings), and its derivative by `distribution.rows` for tables and noisy gates.

    Each number counts as free, so the derivatives only mean something along changes that keep a
    row's sum. Along those, the nodes that are left out have no effect. Returns None when the
    findings are impossible.
    """
    task = Task(scenario, Request(derivatives=True))
    answer = task.attempt()
    if answer is None:
        return None
    lowered, solution = scenario.lowered, answer.solution
    by_variable = {}
    for (variable,), derivative in zip(task.layout.members, solution.derivatives):
        if solution.job.space is LINEAR:
            derivative = derivative / solution.total
        else:
            with np.errstate(over="ignore"):
                derivative = np.exp(derivative - solution.total)
        table = lowered.tables[variable]
        if derivative.ndim < table.ndim:
            whole = np.zeros(table.shape)
            whole[observed_part(scenario, lowered.scopes[variable])] = derivative
            derivative = whole
        for weights in scenario.weights.get(variable, ()):
            derivative = derivative * (weights / max(1, weights.max()))
        by_variable[variable] = derivative

    gradients = {}
    for variable, derivative in by_variable.items():
        if variable >= len(lowered.names):
            continue
        node = scenario.network.nodes[lowered.names[variable]]
        if isinstance(node.distribution, Table):
            gradients[node.name] = derivative.reshape(node.distribution.rows.shape)
        elif isinstance(node.distribution, NoisyMax):
            worse = worse_of(len(node.states))
            rows = [
                by_variable[link]
                if holds is None
                else np.einsum("acy,c,azy->z", by_variable[link], holds, worse)
                for link, holds in lowered.chains[variable]
            ]
            gradients[node.name] = np.array(rows)
    return answer.log_total, gradients
