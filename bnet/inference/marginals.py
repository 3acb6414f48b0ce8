"""The posterior of one node, of several, or of all."""

import math
from collections.abc import Collection, Mapping

import cython
import numpy as np

from bnet import progress
from bnet.engine import LINEAR, LOG
from bnet.engine.kernel import Solution
from bnet.errors import QueryError, TooLarge
from bnet.inference.answers import Answer
from bnet.inference.conflicts import impossible
from bnet.inference.gaussian.groups import Correlated
from bnet.inference.requests import Request
from bnet.inference.run import Task, by_circuit
from bnet.inference.scenarios import Scenario
from bnet.model.names import Names, find_nodes
from bnet.native.types import Int
from bnet.results.distributions import Marginal, Mixture
from bnet.results.posteriors import Posteriors
from bnet.results.shares import shares_of

_LOG_TEN = cython.declare(cython.double, math.log(10))
_MANY_INPUTS = 2000


@cython.ccall
def chance_nodes(case: Scenario, targets: Names) -> Collection[str]:
    """The nodes named, or else all but the utilities."""
    variables, network = case.structure.variables, case.original
    if targets is None:
        declared = network.declared
        return variables if declared is network.nodes else [n for n in variables if n in declared]
    names = find_nodes(network, targets)
    for name in names:
        if name not in variables:
            raise QueryError(f"`{name}` is a utility", help=f"ask for its mean, as in 'E({name})'")
    return names


def posteriors(case: Scenario, targets: Names = None) -> Posteriors:
    names = chance_nodes(case, targets)
    request = _request(case, names)
    answer = by_circuit(case, request)
    if answer is not None:
        return Posteriors(case, _beliefs(answer, request), log10_evidence(case, answer))
    tasks = marginal_tasks(case, names, request)
    count: Int = len(tasks)
    task: Task = tasks.pop(0)
    answer = task.run()
    beliefs = _beliefs(answer, task.request)
    while tasks:  # each run's memory can go once it has been read
        progress.report("Eliminating", 1 - len(tasks) / count)
        task = tasks.pop(0)
        beliefs |= _beliefs(task.run(), task.request)
    if count > 1:
        beliefs = {name: beliefs[name] for name in names}
    return Posteriors(case, beliefs, log10_evidence(case, answer))


@cython.ccall
def log10_evidence(case: Scenario, answer: Answer) -> float:
    log10: float = answer.log_total / _LOG_TEN if case.findings else 0.0
    return log10 if log10 <= 0 else min(log10, float(case.log_ceiling))


@cython.cfunc
def _request(case: Scenario, names: Collection[str]) -> Request:
    variables = case.structure.variables
    if names is variables:
        return Request(case.structure.singles())
    return Request(tuple([(variables[name],) for name in names]))


@cython.ccall
def marginal_tasks(
    case: Scenario, names: Collection[str], request: Request | None = None
) -> list[Task]:
    """One task for all the nodes or, if that is dear, several that each prune more."""
    if len(names) > 1 and case.structure.gates and _barren_inputs(case, names) > _MANY_INPUTS:
        # Every task includes the findings, and they alone are far quicker to plan and refuse.
        Task(case, Request()).job().check(case.budget)
    try:
        whole = Task(case, _request(case, names) if request is None else request)
        if whole.quick is not None or len(names) < 2:
            return [whole]
    except TooLarge:
        if len(names) < 2:
            raise
    except Correlated:
        if len(names) < 2:
            raise
        halves = list(names)[: len(names) // 2], list(names)[len(names) // 2 :]
        return [task for half in halves for task in marginal_tasks(case, half)]
    from bnet.inference.splitting import split_targets

    return split_targets(case, list(names), _task)


def _barren_inputs(case: Scenario, names: Collection[str]) -> int:
    """How many inputs the gates have that are asked about, and that no finding depends on."""
    structure = case.structure
    barren = {structure.variables[name] for name in names}.difference(case.relevant())
    return sum([len(structure.parents[v]) for v in barren if v in structure.gates])


def _task(case: Scenario, names: Collection[str]) -> Task:
    return Task(case, _request(case, names))


@cython.cfunc
def _beliefs(answer: Answer, request: Request) -> dict[str, Marginal | Mixture]:
    place: Int
    single: tuple[int, ...]
    graph, nodes, solution = answer.graph, answer.case.tables.nodes, answer.solution
    if answer.log_total == -math.inf:
        raise impossible(answer.case)
    if answer.semiring is not LINEAR:
        logs, starts = solution.values, solution.starts
        tops = np.maximum.reduceat(logs, starts[:-1]).repeat(np.diff(starts))
        solution = Solution(LOG.proportions(logs - tops), starts)
    found: dict[str, Marginal | Mixture] = {}
    for single in request.joints:
        variable = single[0]
        node = nodes[variable]
        states: tuple[str, ...] = tuple(node.states)
        if not states:
            found[node.name] = Mixture(node, answer.components(variable))
            continue
        if variable in graph.states:
            shares = [0.0] * len(states)
            shares[graph.states[variable]] = 1.0
        else:
            shares = shares_of(solution.floats(graph.results[single], len(states)), len(states))
        found[node.name] = marginal = Marginal()
        marginal.node = node
        for place in range(len(states)):
            marginal[states[place]] = shares[place]
    summarise(answer.case, found)
    return found


@cython.ccall
def summarise(case: Scenario, beliefs: Mapping[str, Marginal | Mixture]) -> None:
    """Let the posteriors whose states leave their values open look inside those."""
    names = case.structure.open_valued
    for name in names.intersection(beliefs) if names else ():
        if isinstance(belief := beliefs[name], Marginal):
            from bnet.inference.intervals import Summary

            belief.summary = Summary(case.original.nodes[name], belief.probabilities[:, None], case)
