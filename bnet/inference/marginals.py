"""The posterior of one node, of several, or of all."""

import math
from collections.abc import Iterator
from typing import Unpack

import numpy as np

from bnet import progress
from bnet.engine import LINEAR, Array
from bnet.errors import TooLarge
from bnet.inference.findings import Given
from bnet.inference.layout import Request, observed_part
from bnet.inference.results import Marginal, Mixture, Posteriors, shares
from bnet.inference.scenario import Options, Scenario, scenario
from bnet.inference.task import Answer, Task
from bnet.model import Network, Node
from bnet.model.names import Names, find_nodes


def query(
    network: Network, targets: Names = None, given: Given = None, **options: Unpack[Options]
) -> Posteriors:
    """The posteriors of a node, of a list of nodes, or of all of them."""
    return posteriors(scenario(network, given, **options), targets)


def posteriors(scenario: Scenario, targets: Names = None) -> Posteriors:
    names = find_nodes(scenario.network, targets)
    found = dict.fromkeys(names)
    tasks = marginal_tasks(scenario, names)
    for number, task in enumerate(tasks):
        if number:
            progress.report("Eliminating", number / len(tasks))
        answer = task.solve()
        found.update(_read(task, answer))
    return Posteriors(scenario, found, log10_evidence(scenario, answer))  # type: ignore[arg-type]


def log10_evidence(scenario: Scenario, answer: Answer) -> float:
    if not scenario.findings:
        return 0.0
    log10 = answer.log_total / math.log(10)
    return log10 if answer.log_scale or scenario.measured else min(log10, 0.0)


def _task(scenario: Scenario, names: list[str]) -> Task:
    lowered = scenario.lowered
    variables = lowered.variables
    if len(names) == 1 and names[0] in variables:
        return Task(scenario, Request((variables[names[0]],)))
    gaussians = tuple([n for n in names if n not in variables]) if lowered.has_gaussians else ()
    if len(names) - len(gaussians) == len(lowered.everything):
        return Task(scenario, Request((), lowered.everything, gaussians))
    discrete = frozenset([variables[name] for name in names if name in variables])
    return Task(scenario, Request((), discrete, gaussians))


def marginal_tasks(scenario: Scenario, names: list[str]) -> list[Task]:
    """One task for all the nodes or, if that is dear, several that each prune more."""
    try:
        whole = _task(scenario, names)
        if whole.layout.quick or len(names) < 2:
            return [whole]
    except TooLarge:
        if len(names) < 2:
            raise
    from bnet.inference.splitting import split_targets

    return split_targets(scenario, names, _task)


def _marginal(node: Node, weights: list[float]) -> Marginal:
    marginal = Marginal(zip(node.states, shares(weights)))
    marginal.node = node
    return marginal


def _read(task: Task, answer: Answer) -> Iterator[tuple[str, Marginal | Mixture]]:
    scenario, request, layout, solution = task.scenario, task.request, task.layout, answer.solution
    lowered, nodes, observed = scenario.lowered, scenario.network.nodes, scenario.observed
    space = solution.job.space
    beliefs: dict[tuple[int, ...], Array] = dict(zip(layout.problem.marginals, solution.marginals))
    beliefs[layout.problem.keep] = solution.total
    if space is not LINEAR:
        beliefs = {scope: space.proportions(np.asarray(b)) for scope, b in beliefs.items()}

    for variable in request.keep or request.marginals:
        node = nodes[lowered.names[variable]]
        if variable in observed:
            weights = [0.0] * len(node.states)
            weights[observed[variable]] = 1.0
        elif variable in layout.passive:
            scope, table = layout.readings[variable], lowered.tables[variable]
            if len(scope) < table.ndim - 1:
                table = table[observed_part(scenario, lowered.scopes[variable])]
            weights = beliefs[scope].ravel().dot(table.reshape(-1, len(node.states))).tolist()
        else:
            weights = beliefs[variable,].tolist()
        yield node.name, _marginal(node, weights)

    if request.gaussians:
        wanted = set(request.gaussians)
        for name in wanted & scenario.measured.keys():
            value = np.array([scenario.measured[name]])
            yield name, Mixture(nodes[name], np.ones(1), value, np.zeros(1))
        for group in task.groups:
            if not wanted.isdisjoint(group.hidden):
                mixing = beliefs[group.scope].ravel()
                for name, means, variances in group.moments():
                    if name in wanted:
                        yield name, Mixture(nodes[name], mixing, means, variances)
