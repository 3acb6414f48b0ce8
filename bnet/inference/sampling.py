"""Exact random draws from the posterior.

The findings and their ancestors are drawn by tracing an elimination back. All that lies below
them is then drawn forward, from its own tables.
"""

from collections.abc import Container, Iterable, Iterator
from functools import cache
from typing import Any

import numpy as np

from bnet.engine import Array
from bnet.engine.traceback import widest_choice
from bnet.inference.conflicts import solved
from bnet.inference.factors import FactorGraph, refuse_unknown
from bnet.inference.requests import Request
from bnet.inference.scenarios import Scenario
from bnet.model import Computed, NoisyMax, When
from bnet.model.tabulation import result, truth
from bnet.results.numerics import TINY

_CELLS_AT_A_TIME = 2**22
_MOST_DRAWS_AT_A_TIME = 2**14  # unless each part must run the slices of a plan again


@np.errstate(all="ignore")
def _as_written(total: Any, size: Any) -> Any:
    """7.3 - 7 is 0.3, which a cut-off there must see, although floats put it a little below."""
    scale = 10 ** np.clip(11 - np.floor(np.log10(size)), 0, 22)
    short = np.round(total * scale) / scale
    return np.where(abs(short - total) <= 1e-15 * size, short, total)


class Sampler:
    def __init__(self, case: Scenario, seed: int | None) -> None:
        self.case, self.generator = case, np.random.default_rng(seed)
        structure = case.structure
        refuse_unknown(structure, structure.unknown)
        self.answer = solved(case, Request(draws=True))
        self.above = self.answer.graph.relevant
        self.forward = Forward(case, set(range(len(structure.names))).difference(self.above))
        job = self.answer.job
        assert job
        width = max(widest_choice(job.plan), len(structure.names) // 4, 1)
        most = _CELLS_AT_A_TIME if job.usage.variables else _MOST_DRAWS_AT_A_TIME
        self.size = int(np.clip(_CELLS_AT_A_TIME // width, 1, most))

    def chunks(self, count: int) -> Iterator[dict[str, Any]]:
        """By node, the drawn states' positions or the drawn values, a part at a time."""
        for start in range(0, count, self.size):
            yield self._draw(min(self.size, count - start))

    def _draw(self, count: int) -> dict[str, Any]:
        case, names, graph = self.case, self.case.structure.names, self.answer.graph
        assert self.answer.job
        states = self.answer.job.draw(self.answer.solution, self.generator, count) | case.observed
        states |= gaussian_draws(graph, states, self.generator, count)[0]
        drawn = {names[variable]: states[variable] for variable in self.above}
        self.forward.draw(drawn, self.generator, count)
        return {name: np.broadcast_to(drawn[name], count) for name in names}


def gaussian_draws(
    graph: FactorGraph, states: dict[int, Any], generator: Any, count: int
) -> tuple[dict[int, Any], Any]:
    """The values of the graph's Gaussian variables, and the logarithms of the draws' weights."""
    values, logs = dict[int, Any](graph.case.measured), 0.0
    for group in graph.gaussians():
        own, masses = group.draw(states, graph.cuts, generator, count)
        values |= own
        logs = logs + masses
    return values, logs


class Forward:
    """Draws some variables that no finding depends on, given their parents."""

    def __init__(self, case: Scenario, variables: Container[int]) -> None:
        self.case, self._cumulative = case, dict[object, Array]()
        order = map(case.structure.variables.get, case.network.order)
        self.variables = [v for v in order if v is not None and v in variables]

    def draw(self, drawn: dict[str, Any], generator: Any, count: int) -> None:
        """Adds them to what has been drawn, by node."""
        names = self.case.structure.names
        holds = cache(lambda cause: np.broadcast_to(truth(cause, drawn), count))
        for variable in self.variables:
            drawn[names[variable]] = self._forward(variable, drawn, holds, generator, count)

    def _forward(
        self, variable: int, drawn: dict[str, Any], holds: Any, generator: Any, count: int
    ) -> Any:
        structure = self.case.structure
        match gate := structure.gates.get(variable):
            case When():
                return (~truth(gate.event, drawn)).astype(np.intp)
            case Computed():
                return result(gate.function, drawn)
            case NoisyMax():
                rows = self.case.tables[variable]
                # By row, the chance of an effect that is milder than each state but the last.
                logs = np.log(np.maximum(rows[:, :0:-1].cumsum(1)[:, ::-1], TINY)).T
                causes = np.array([holds(cause) for cause in gate.causes]).reshape(-1, count)
                milder = np.exp(logs[:, :-1] @ causes + logs[:, -1:])
                return (generator.random(count) < milder).sum(0)
        scope = structure.scopes[variable]
        if variable not in structure.inputs:
            return self._from_rows(variable, self._row(scope[:-1], drawn), generator.random(count))
        table = self.case.tables[variable]
        intercept, *slopes, variance = table.reshape(-1, table.shape[-1])[self._row(scope, drawn)].T
        inputs = [drawn[structure.names[parent]] for parent in structure.inputs[variable]]
        terms = [intercept, *[weight * value for weight, value in zip(slopes, inputs)]]
        mean = sum(terms)
        if not variance.all():
            mean = np.where(variance > 0, mean, _as_written(mean, sum(map(np.abs, terms))))
        return mean + np.sqrt(variance) * generator.standard_normal(count)

    def _row(self, parents: Iterable[int], drawn: dict[str, Any]) -> Any:
        structure, row = self.case.structure, np.intp(0)
        for parent in parents:
            row = row * structure.sizes[parent] + drawn[structure.names[parent]]
        return row

    def _from_rows(self, variable: int, row: Any, points: Array) -> Any:
        """A binary search in each draw's row of cumulative chances."""
        own: Any = self.case.tables.nodes[variable].distribution
        table, size = own.rows, own.rows.shape[-1]
        width = 1 << (size - 1).bit_length()
        if id(table) not in self._cumulative:
            sums = table.reshape(-1, size).cumsum(axis=1)
            padded = np.pad(sums / sums[:, -1:], ((0, 0), (0, width - size)), constant_values=1)
            self._cumulative[id(table)] = padded.ravel()
        cumulative, place, step = self._cumulative[id(table)], row * width, width
        while step := step // 2:
            place = place + step * (cumulative[step - 1 :].take(place) <= points)
        return place & (width - 1)
