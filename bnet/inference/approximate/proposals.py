"""The ways to make weighted draws of a scenario's variables.

The findings' ancestors are drawn by particles, through the stages of a relaxation. Gaussian nodes
follow, and then whatever no finding depends on.
"""

import math
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bnet.engine import LOG, Array, tables_of
from bnet.engine.problem import CELL_BYTES
from bnet.engine.relaxation import Relaxation, dense, ever_finer, narrow_order
from bnet.engine.simplify import simplify
from bnet.inference.factors import FactorGraph, refuse_unknown
from bnet.inference.forward_order import causes_last
from bnet.inference.requests import Request
from bnet.inference.sampling import Forward, gaussian_draws
from bnet.inference.scenarios import Scenario
from bnet.model import Function, mentioned
from bnet.model.tabulation import result, truth

_FIRST_LIMIT, _FIRST_LIMIT_FORWARD = 2**10, 2**6  # cells of a part
_WORK_OF_LOWERING = 2e9  # the budget for which gates get as long a search
_WORK_A_NODE = 100  # of drawing it outside the stages, and tallying it


class Draws(NamedTuple):
    """Their weights add up to an unbiased estimate of P(findings)."""

    values: dict[int, Any]  # by variable: states, or a Gaussian one's values
    logs: Array  # of the weights
    lineage: Any  # draws that have the same number here share their first stages


def inputs(case: Scenario, variables: Collection[int]) -> list[int]:
    """These variables, with each event or function replaced by the nodes that it reads."""
    count, numbers = len(case.structure.names), case.structure.variables
    read = mentioned(*[case.extras[v - count] for v in variables if v >= count])
    return [v for v in variables if v < count] + [numbers[name] for name in read]


class Way:
    """A scenario's problem in one order of drawing, with its ever finer relaxations.

    The planner's order gives the smallest tables, and suits hard zeros. The forward order draws
    causes before their effects, so it meets no dead ends in wide gates. The `deferred` findings are
    left out of the problem, and only tested on the finished draws.
    """

    def __init__(
        self, case: Scenario, asked: Collection[int], is_forward: bool, deferred: Collection[int]
    ) -> None:
        self.case, self.asked, self.deferred = case, {*asked, *deferred}, deferred
        own = case.knowing(
            {v: state for v, state in case.observed.items() if v not in deferred},
            {v: weights for v, weights in case.weights.items() if v not in deferred},
        )
        own.budget = case.budget._replace(operations=min(case.budget.operations, _WORK_OF_LOWERING))
        structure, above, read = case.structure, set(own.relevant()), inputs(case, self.asked)
        below = set(structure.ancestry([read])) - above
        refuse_unknown(structure, below)
        self.forward = Forward(case, below)
        self.needed = above.intersection(set(read).union(*[structure.parents[v] for v in below]))
        joints = tuple([(v,) for v in sorted(self.needed) if v not in structure.inputs])
        self.graph = graph = FactorGraph(own, Request(joints, weighted=True, chained=is_forward))
        logs = tables_of(graph.problem, graph.factors(LOG), LOG, graph.states)
        problem, logs = dense(graph.problem, logs, case.budget.memory)
        groups = [(*group.scope, *group.also_cut) for group in graph.groups]
        self.wanted = set[int]().union(*joints, *groups).difference(graph.states)
        singles = [(variable,) for variable in sorted(self.wanted)]
        logs += [np.zeros(problem.sizes[variable]) for (variable,) in singles]
        problem = replace(problem, scopes=[*problem.scopes, *singles], marginals=singles)
        self.simplified = simplify(problem, logs, LOG)
        problem = self.simplified.problem
        self.open = [variable for variable in sorted(self.wanted) if problem.sizes[variable] > 1]
        scopes = [*problem.scopes, *[(variable,) for variable in self.open]]  # for probes
        problem = replace(problem, scopes=scopes, marginals=())
        order = None if is_forward else narrow_order(problem)
        variables = problem.variables
        self._finer = ever_finer(
            problem,
            order or [variable for variable in causes_last(graph) if variable in variables],
            _FIRST_LIMIT if order else _FIRST_LIMIT_FORWARD,
            case.budget._replace(memory=case.budget.memory / 3),
        )
        self.coming: Relaxation | None = next(self._finer)

    def states(self, variable: int) -> Any:
        """Those that simplifying has not ruled out."""
        states = self.simplified.states.get(variable)
        return np.arange(self.graph.sizes[variable]) if states is None else states

    def refined(self) -> "Proposal":
        """From the coming relaxation."""
        relaxation, self.coming = self.coming, next(self._finer, None)
        assert relaxation
        return Proposal(self, relaxation)


class Proposal:
    """A probe draws `only` where one of the way's open variables is in one state."""

    def __init__(
        self, way: Way, relaxation: Relaxation, only: tuple[int, int] | None = None
    ) -> None:
        self.way, self.relaxation = way, relaxation
        tables = [np.zeros(relaxation.problem.sizes[variable]) for variable in way.open]
        if only:
            variable, state = only
            tables[way.open.index(variable)] = LOG.indicator(way.states(variable) == state)
        self._stages, self.log_scale = relaxation.stages([*way.simplified.tables, *tables])
        self.log_scale += sum([group.log_scale.item() for group in way.graph.gaussians()])
        self._kept = self._stages.to_chances(way.wanted)
        has_weights = way.deferred or any(group.also_cut for group in way.graph.groups)
        self.is_exact = not (relaxation.split or has_weights)  # it is the posterior itself
        nodes = len(way.asked) + len(way.forward.variables) + len(way.graph.group_of)
        # For each particle.
        self.work = self._stages.work + _WORK_A_NODE * (nodes + 1)
        self.bytes = CELL_BYTES * (2 * (self._stages.width + len(self._kept) + nodes) + 8)

    def draw(self, count: int, generator: Any) -> Draws:
        """So many particles start. Fewer may come through."""
        way, case, graph = self.way, self.way.case, self.way.graph
        rows, logs, lineage = self._stages.particles(count, generator)
        if not (count := len(logs)):
            return Draws({}, logs, lineage)
        states: dict[int, Any] = dict.fromkeys(way.wanted, 0) | dict(zip(self._kept, rows))
        for variable, original in way.simplified.states.items():
            states[variable] = original[states[variable]]
        values, masses = gaussian_draws(graph, states := states | graph.states, generator, count)
        states, logs, names = states | values, logs + masses, case.structure.names
        drawn = {names[variable]: states[variable] for variable in way.needed}
        way.forward.draw(drawn, generator, count)
        found: dict[int, Any] = {
            v: np.broadcast_to(self._value(v, drawn), count) for v in way.asked
        }
        for variable in way.deferred:
            if variable in case.observed:
                logs = logs + LOG.indicator(found[variable] == case.observed[variable])
            for weights in case.weights.get(variable, ()):
                logs = logs + LOG.of(weights)[found[variable]]
        if len(through := np.flatnonzero(logs > -math.inf)) < count:
            found = {variable: own[through] for variable, own in found.items()}
        return Draws(found, logs[through] + self.log_scale, lineage[through])

    def _value(self, variable: int, drawn: dict[str, Any]) -> Any:
        case = self.way.case
        if variable < len(names := case.structure.names):
            return drawn[names[variable]]
        if isinstance(extra := case.extras[variable - len(names)], Function):
            return result(extra, drawn)
        return np.logical_not(truth(extra, drawn)).astype(np.intp)


def ways(case: Scenario, asked: Collection[int]) -> Iterator[Way]:
    first = Way(case, asked, False, ())
    cut = {variable for group in first.graph.groups for variable in group.also_cut}
    is_split = first.coming and first.coming.split
    yield first
    if is_split:
        yield Way(case, asked, True, ())
    if cut:
        # Many correlated cut-offs make uneven weights, which drawing and then testing does not.
        findings, ancestry = [*case.observed, *case.weights], case.structure.ancestry
        below = {v for v in findings if not cut.isdisjoint(ancestry([inputs(case, [v])]))}
        yield Way(case, asked, False, below)
