"""A network as an arithmetic circuit: for heavy use, for batches, and for the exported page."""

import math
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from bnet.engine import LINEAR, LOG, Array, Budget, Plan, Solution, forward_pass, tables_of
from bnet.engine.circuit import Circuit
from bnet.engine.kernel import IS_COMPILED
from bnet.errors import BnetError, QueryError, TooLarge
from bnet.findings.budget import make_budget
from bnet.inference.answers import Answer
from bnet.inference.factors import FactorGraph
from bnet.inference.requests import Request
from bnet.inference.scenarios import Scenario
from bnet.model import Network

# Beyond this much work, planned steps on whole tables are about as fast, and need less memory.
_MOST_WORK = 1e6
# The operations that it takes to build a circuit, for each step and for each product of its plan,
# and the bytes for each product.
_BUILDING_A_STEP, _BUILDING_A_PRODUCT, _BYTES_A_PRODUCT = 100_000, 200, 300
# A product of a circuit in those of a plan: in a query, and in a row of a batch. Uncompiled, its
# loop runs in Python, while a plan's steps run in NumPy.
_QUERY_PRODUCT, _BATCH_PRODUCT = (3, 0.7) if IS_COMPILED else (math.inf, math.inf)
_LOG_RANGE = 660  # products within this of 1, as logarithms, keep all their digits
# Zeros and equal sums make a circuit smaller than its plan, but seldom by more than this.
_MOST_SAVING = 20


def _graph(case: Scenario, given: Collection[int], budget: Budget) -> FactorGraph:
    """Without findings, but with a likelihood on each of these variables, as the last tables."""
    bare = case.weighing(given)
    bare.budget = budget
    return FactorGraph(bare, Request())


def _circuit(graph: FactorGraph, plan: Plan, semiring: Any, *further: Any) -> Circuit:
    tables = tables_of(graph.problem, graph.factors(semiring), semiring, graph.states)
    return Circuit(plan, tables[: len(tables) - len(graph.weighed)], semiring, *further)


class Compiled(NamedTuple):
    graph: FactorGraph
    circuit: Circuit
    work: float  # of its plan

    def suits(self, case: Scenario, planned: float) -> bool:
        """Whether it is cheaper than a plan, within the budget, and safe from underflow."""
        room, products = _LOG_RANGE + self.circuit.floor, len(self.circuit.products)
        for likelihoods in case.weights.values():
            for weights in likelihoods:
                room += math.log(weights.min(initial=1, where=weights > 0))
                room -= math.log(weights.max(initial=1))
        is_cheaper = products * (_BATCH_PRODUCT if case.batch else _QUERY_PRODUCT) < planned
        return is_cheaper and room > 0 and _fits(self.work, case.budget)

    def run(self, case: Scenario) -> Answer:
        circuit, batch = self.circuit, case.batch
        weights = {v: np.prod(own, 0) for v, own in case.weights.items()} if case.weights else {}
        if batch is None:
            solution = Solution(circuit.run(case.observed, weights), circuit.starts)
        else:
            values = circuit.run(case.observed, weights, batch.columns, batch.size)
            solution = Solution(values, [start * batch.size for start in circuit.starts])
        return Answer(case, self.graph, solution)


def _fits(work: float, budget: Budget) -> bool:
    return 3 * work <= budget.operations and _BYTES_A_PRODUCT * work <= budget.memory


def compiled(
    case: Scenario, request: Request, given: Collection[int] | None, spent: float
) -> tuple[float, Compiled | None]:
    """The operations that building it takes, and the circuit if as many have been spent."""
    wanted = list(dict.fromkeys([variable for scope in request.joints for variable in scope]))
    if math.isinf(_QUERY_PRODUCT) or any(len(scope) > 1 for scope in request.joints):
        return math.inf, None
    every = range(len(case.structure.names)) if given is None else sorted({*given, *wanted})
    try:  # a small budget keeps the search of the logic short
        graph = _graph(case, every, case.budget._replace(operations=_MOST_WORK))
    except BnetError:  # a planned query may still prune its way around that
        return math.inf, None
    if graph.groups or not case.tables.faint.isdisjoint(graph.relevant):
        return math.inf, None
    plan = forward_pass(graph.problem, _MOST_WORK, 10 * _MOST_WORK, runs=_BUILDING_A_PRODUCT)
    if plan is None or plan.operations > _MOST_WORK:
        return math.inf, None
    price = _BUILDING_A_STEP * len(plan.steps) + _BUILDING_A_PRODUCT * plan.operations
    if spent < price or not _fits(plan.operations, case.budget):
        return max(price, 2 * spent * (spent >= price)), None
    graph.results = {scope: n for n, scope in enumerate([(), *[(v,) for v in wanted]])}
    return price, Compiled(graph, _circuit(graph, plan, LINEAR, wanted), plan.operations)


class FlatProgram(NamedTuple):
    """Start from zeros, enter the constants and indicators, and then, in turn for each product,
    `buffer[out] += buffer[left] * buffer[right]`. Place 0 holds zero, and place 1 one.
    """

    size: int
    constant_places: Any
    constant_logs: Array
    indicators: dict[str, int]  # by node, the place of its first state; the others follow
    cells: dict[str, Any]  # by varying node, the places of its `rows.flat`, among the constants
    out: Any
    left: Any
    right: Any
    total: int  # the place of the probability of the findings


def flat_program(
    network: Network, varying: Collection[str] = (), most_products: int = 10**6
) -> FlatProgram:
    """A discrete network's forward pass, for a runner in another language.

    The tables of `varying` nodes can be overwritten.
    """
    case = Scenario(network, (), make_budget(None, None))
    variables = case.structure.variables
    for variable in case.structure.inputs:
        raise QueryError(f"`{case.structure.names[variable]}` is Gaussian, and only tables compile")
    graph, most = _graph(case, variables.values(), case.budget), _MOST_SAVING * most_products
    too_large = TooLarge(f"the model's program would have more than {most_products:,} products")
    plan = forward_pass(graph.problem, most_products, 10 * most, runs=_BUILDING_A_PRODUCT)
    if plan is None or plan.operations > most:
        raise too_large
    unshared = {name: graph.owners.index(variables[name]) for name in varying}
    circuit = _circuit(graph, plan, LOG, (), set(unshared.values()))
    if len(circuit.products) > most_products:
        raise too_large
    first = len(circuit.inputs)
    constants = min(circuit.indicators.values(), default=first)
    size = first + len(circuit.bounds) - 1
    return FlatProgram(
        size,
        np.arange(constants),
        circuit.inputs[:constants],
        {name: circuit.indicators[variable] for name, variable in variables.items()},
        {name: circuit.unshared[table] for name, table in unshared.items()},
        np.arange(first, size).repeat(np.diff(circuit.bounds)),
        circuit.products >> 32,
        circuit.products % 2**32,
        int(circuit.outputs[0]),
    )
