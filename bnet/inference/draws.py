"""Exact random draws from the posterior.

The findings and their ancestors are drawn by tracing an elimination back. All that lies below
them is then drawn forward, from its own tables.
"""

from collections.abc import Iterator
from graphlib import TopologicalSorter
from typing import Any

import numpy as np

from bnet.engine import Array, random_draws, widest_choice
from bnet.inference.layout import Request
from bnet.inference.scenario import Scenario
from bnet.inference.task import Task
from bnet.model import Gaussian

_CELLS_AT_A_TIME = 2**22
_MOST_DRAWS_AT_A_TIME = 2**14


class Sampler:
    def __init__(self, scenario: Scenario, seed: int | None) -> None:
        self.scenario, self.generator = scenario, np.random.default_rng(seed)
        lowered, evidence = scenario.lowered, Task(scenario, Request())
        self.groups = evidence.groups
        roots = {*scenario.observed, *scenario.weights}.union(*[g.scope for g in self.groups])
        above = lowered.ancestry(roots)
        self.solution = Task(scenario, Request(traced=frozenset(above))).solve().solution
        families = {v: scope[:-1] for v, scope in enumerate(lowered.scopes) if v not in above}
        self.below = [v for v in TopologicalSorter(families).static_order() if v not in above]
        self._cumulative: dict[int, Array] = {}
        width = max(widest_choice(self.solution.job.plan), len(scenario.network.nodes) // 4, 1)
        self.size = int(np.clip(_CELLS_AT_A_TIME // width, 1, _MOST_DRAWS_AT_A_TIME))

    def chunks(self, count: int) -> Iterator[dict[str, Any]]:
        """By node, the drawn states' positions or the drawn values, a part at a time."""
        for start in range(0, count, self.size):
            yield self._draw(min(self.size, count - start))

    def _draw(self, count: int) -> dict[str, Any]:
        scenario, lowered = self.scenario, self.scenario.lowered
        states = self.solution.choose(random_draws(self.generator, count)) | scenario.observed
        for variable in self.below:
            row = self._combination(lowered.scopes[variable][:-1], states)
            states[variable] = self._forward(lowered.tables[variable], row, count)
        drawn = {name: states[variable] for variable, name in enumerate(lowered.names)}
        if lowered.has_gaussians:
            drawn |= self._gaussians(states, count)
        return {name: np.broadcast_to(drawn[name], count) for name in scenario.network.nodes}

    def _combination(self, variables: Any, states: dict[int, Any]) -> Any:
        row = 0
        for variable in variables:
            row = row * self.scenario.lowered.sizes[variable] + states[variable]
        return row

    def _forward(self, table: Array, row: Any, count: int) -> Any:
        """A binary search in each draw's row of cumulative chances."""
        size = table.shape[-1]
        width = 1 << (size - 1).bit_length()
        if id(table) not in self._cumulative:
            sums = table.reshape(-1, size).cumsum(axis=1)
            padded = np.pad(sums / sums[:, -1:], ((0, 0), (0, width - size)), constant_values=1)
            self._cumulative[id(table)] = padded.ravel()
        cumulative, points = self._cumulative[id(table)], self.generator.random(count)
        place, step = row * width, width
        while step := step // 2:
            place = place + step * (cumulative[step - 1 :].take(place) <= points)
        return place & (width - 1)

    def _gaussians(self, states: dict[int, Any], count: int) -> dict[str, Any]:
        network, noise = self.scenario.network, self.generator.standard_normal
        values: dict[str, Any] = dict(self.scenario.measured)
        for group in self.groups:
            component = self._combination(group.scope, states)
            for place, intercept, weights, sd in group.conditionals():
                pulls = [w[component] * values[group.hidden[other]] for other, w in weights.items()]
                mean = intercept[component] + sum(pulls)
                values[group.hidden[place]] = mean + sd[component] * noise(count)
        for node in map(network.nodes.__getitem__, network.order):
            if isinstance(gaussian := node.distribution, Gaussian) and node.name not in values:
                row = self._combination(
                    self.scenario.lowered.open_scope(node.discrete_parents), states
                )
                intercept, *slopes, variance = gaussian.rows[row].T
                mean = intercept + sum(w * values[name] for w, name in zip(slopes, gaussian.inputs))
                values[node.name] = mean + np.sqrt(variance) * noise(count)
        return values
