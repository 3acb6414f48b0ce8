"""What queries return."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np

from bnet.errors import QueryError
from bnet.inference.scenario import Scenario
from bnet.model import Array, Node
from bnet.model.names import match_name, match_state

_ALMOST_ONE = math.nextafter(1, 0)
_erfc = np.vectorize(math.erfc, otypes=[float])


def shares(weights: list[float]) -> list[float]:
    """Weights as probabilities. One is exactly 1 only when all the others are 0."""
    total = sum(weights)
    probabilities = [weight / total for weight in weights]
    if 1.0 in probabilities and probabilities.count(0.0) < len(probabilities) - 1:
        probabilities[probabilities.index(1.0)] = _ALMOST_ONE
    return probabilities


def _tail(mass: float) -> float:
    if not 0 < mass < 1:
        raise QueryError(f"an interval holds a share between 0 and 1, such as 95%, not {mass:g}")
    return (1 - mass) / 2


class Marginal(dict[str, float]):
    """The probability of each state of a discrete node."""

    __slots__ = ("node",)
    node: Node

    def __missing__(self, state: object) -> float:
        if (place := match_state(self.node, state)) is None:
            raise KeyError(f"`{self.node.name}` has no state `{state}`")
        return self[self.node.states[place]]

    def _repr_html_(self) -> str:
        from bnet.drawing.notebook import beliefs_html

        return beliefs_html([self])

    @property
    def probabilities(self) -> Array:
        return np.array(list(self.values()))

    @property
    def is_numeric(self) -> bool:
        return self.node.values is not None

    def _numbers(self) -> Array:
        if (values := self.node.values) is None:
            raise QueryError(f"the states of `{self.node.name}` are not all numbers")
        return values

    @property
    def mean(self) -> float:
        return float(self.probabilities @ self._numbers())

    @property
    def sd(self) -> float:
        return math.sqrt(self.probabilities @ (self._numbers() - self.mean) ** 2)

    def interval(self, mass: float = 0.95) -> tuple[float, float]:
        """The narrowest range of states that leaves at most half of the rest on either side."""
        order = np.argsort(self._numbers())
        values, weights = self._numbers()[order], self.probabilities[order]
        tail = _tail(mass) * (1 + 1e-12)
        low = np.searchsorted(weights.cumsum(), tail, side="right")
        high = len(values) - 1 - np.searchsorted(weights[::-1].cumsum(), tail, side="right")
        return float(values[low]), float(values[high])


def normal_above(scores: Array) -> Any:
    """The chance that a standard normal exceeds each score, accurate far into the upper tail."""
    return _erfc(scores / math.sqrt(2)) / 2


class Mixture:
    """The posterior of a Gaussian node: weighted normal components. An observed one has sd 0."""

    is_numeric = True

    def __init__(self, node: Node, weights: Array, means: Array, variances: Array) -> None:
        used = weights > 0
        self.node, self.weights = node, weights[used] / weights.sum()
        self.means, self.variances = means[used], variances[used]
        self.mean = float(self.weights @ self.means)
        self.variance = float(self.weights @ (self.variances + (self.means - self.mean) ** 2))
        self.sd = math.sqrt(self.variance)

    def __repr__(self) -> str:
        return f"<Mixture mean={self.mean:.6g} sd={self.sd:.6g} components={len(self.weights)}>"

    def _repr_html_(self) -> str:
        from bnet.drawing.notebook import beliefs_html

        return beliefs_html([self])

    def above(self, value: float) -> float:
        return self._beyond(value, 1)

    def below(self, value: float) -> float:
        return self._beyond(value, -1)

    def _beyond(self, value: float, side: int) -> float:
        if not self.sd:
            return float(side * (self.mean - value) > 0)
        scores = side * (value - self.means) / np.sqrt(self.variances)
        return min(1.0, float(self.weights @ normal_above(scores)))

    def density(self, points: Array) -> Array:
        squares = (np.asarray(points)[..., None] - self.means) ** 2 / self.variances
        return np.asarray(np.exp(-squares / 2) / np.sqrt(2 * np.pi * self.variances) @ self.weights)

    def interval(self, mass: float = 0.95) -> tuple[float, float]:
        """The range that leaves half of the rest on either side."""
        return self._cut(_tail(mass), -1), self._cut(_tail(mass), 1)

    def _cut(self, tail: float, side: int) -> float:
        from statistics import NormalDist

        # The mixture's quantile lies between its components' quantiles.
        cuts = self.means - side * NormalDist().inv_cdf(tail) * np.sqrt(self.variances)
        low, high = float(cuts.min()), float(cuts.max())
        for _ in range(200):
            if not low < (middle := (low + high) / 2) < high:
                break
            if (self._beyond(middle, side) > tail) == (side > 0):
                low = middle
            else:
                high = middle
        return low


class Posteriors(Mapping[str, Any]):
    """By node, a `Marginal`, or a `Mixture` for a Gaussian node."""

    def __init__(
        self, scenario: Scenario, by_node: dict[str, Marginal | Mixture], log10_evidence: float
    ) -> None:
        self.scenario, self._by_node, self.log10_evidence = scenario, by_node, log10_evidence

    def __getitem__(self, name: str) -> Any:
        if name in self._by_node:
            return self._by_node[name]
        return self._by_node[match_name(self.scenario.network, str(name)) or name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_node)

    def __len__(self) -> int:
        return len(self._by_node)

    def _repr_html_(self) -> str:
        from bnet.drawing.notebook import beliefs_html

        return beliefs_html(self.values())

    def __repr__(self) -> str:
        return f"Posteriors({self._by_node!r})"


class Joint(Mapping[tuple[str, ...], float]):
    """The probability of each combination of states. `probabilities` has an axis a node."""

    def __init__(self, nodes: Sequence[Node], probabilities: Array, log10_evidence: float) -> None:
        self.nodes, self.probabilities = tuple(nodes), probabilities
        self.log10_evidence = log10_evidence

    def __getitem__(self, states: tuple[str, ...]) -> float:
        states = states if isinstance(states, tuple) else (states,)
        places = [match_state(node, state) for node, state in zip(self.nodes, states)]
        if len(states) != len(self.nodes) or None in places:
            raise KeyError(states)
        return float(self.probabilities[tuple(places)])

    def __iter__(self) -> Iterator[tuple[str, ...]]:
        return product(*[node.states for node in self.nodes])

    def __len__(self) -> int:
        return self.probabilities.size

    def _repr_html_(self) -> str:
        from bnet.drawing.notebook import joint_html

        return joint_html(self)

    def __repr__(self) -> str:
        return f"<Joint of {', '.join(node.name for node in self.nodes)}>"
