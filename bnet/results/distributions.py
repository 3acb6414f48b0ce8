"""The posterior of one node."""

import math
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from bnet.arguments import interval_mass, real
from bnet.errors import QueryError
from bnet.model import Array, Intervals, Node
from bnet.model.names import match_state
from bnet.model.states import mean_and_sd
from bnet.numerals import probability_text, significant
from bnet.report import Bar, Block, Grid, Records, Report
from bnet.results.numerics import uncertain
from bnet.results.shares import shares

if TYPE_CHECKING:
    from bnet.inference.gaussian.mixtures import Components
    from bnet.inference.intervals import Summary


def tail_outside(mass: float) -> float:
    return (1 - interval_mass(mass)) / 2


def _html(block: Block) -> str:
    return Report(dict, lambda: Records((), ()), lambda: [block]).html()


def is_at_midpoints(belief: "Marginal | Mixture") -> bool:
    """Whether its states, and so its credible interval, stand for intervals by their midpoints."""
    return bool(getattr(belief.node.distribution, "is_at_midpoints", False))


class Marginal(dict[str, float]):
    """The probability of each state of a discrete node.

    If the states are numbers, have values or are intervals, it also has moments. Inside an
    interval, the value follows the node's named distribution, or else is spread evenly.

    >>> coin = bnet.load("networks/unknown_bias.bn")
    >>> bias = bnet.query(coin, "Bias", {"Toss": ["H", "H", "H", "T"]})["Bias"]
    >>> round(bias.mean, 2), bias.interval(0.9)
    (0.67, (0.34, 0.92))
    """

    __slots__ = ("node", "summary")
    node: Node
    summary: "Summary"  # set only where the states leave the value open

    def __missing__(self, state: object) -> float:
        if (place := match_state(self.node, state)) is None:
            raise KeyError(f"`{self.node.name}` has no state `{state}`")
        return self[self.node.states[place]]

    def _repr_html_(self) -> str:
        rows = [[s, text, Bar(p)] for (s, p), text in zip(self.items(), self.chance_texts())]
        return _html(Grid(rows, [self.node.name]))

    def chance_text(self, p: float, start: int, stop: int) -> str:
        """For the probability of the states between these places."""
        return probability_text(p)

    def chance_texts(self) -> list[str]:
        return [self.chance_text(p, place, place + 1) for place, p in enumerate(self.values())]

    def moment_texts(self, mass: float) -> list[str]:
        """The mean, the sd and the interval's ends."""
        return list(map(significant, (self.mean, self.sd, *self.interval(mass))))

    @property
    def probabilities(self) -> Array:
        return np.array(list(self.values()))

    @property
    def is_numeric(self) -> bool:
        if not isinstance(self.node.scale, Intervals):
            inside = self._inside()
            return inside.has_moments if inside else self.node.values is not None
        if not self._has_means():
            return False
        return not (inside := self._inside()) or not inside.is_compared or inside.has_moments

    def _has_means(self) -> bool:
        """Whether each of the intervals has one."""
        if self.node.values is not None:
            return True
        from bnet.numbers.insides import Inside

        node = self.summary.node if hasattr(self, "summary") else self.node
        return bool(np.isfinite(Inside(node).means).all())

    def _inside(self) -> "Summary | None":
        is_open = isinstance(self.node.scale, Intervals) and not self._has_means()
        return None if is_open else getattr(self, "summary", None)

    def _numbers(self) -> Array:
        if (values := self.node.values) is not None:
            return values
        if isinstance(self.node.scale, Intervals):
            raise QueryError(f"`{self.node.name}` has an open interval, which has no midpoint")
        raise QueryError(f"the states of `{self.node.name}` are not all numbers")

    def _ends(self) -> tuple[Array, Array]:
        """The least and the greatest value of each state."""
        if isinstance(scale := self.node.scale, Intervals):
            return scale.ends()
        return (values := self._numbers()), values

    @property
    def mean(self) -> float:
        if inside := self._inside():
            return inside.mean.item()
        return float(self.probabilities @ self._numbers())

    @property
    def sd(self) -> float:
        if inside := self._inside():
            return inside.sd.item()
        return float(mean_and_sd(self.probabilities, self._numbers())[1])

    def above(self, value: float) -> float:
        """The probability of a greater value."""
        (lows, highs), value = self._ends(), real(value, "value")
        return self._share(highs > value, lows < value, lows == value, value)

    def below(self, value: float) -> float:
        """The probability of a smaller value."""
        (lows, highs), value = self._ends(), real(value, "value")
        return self._share(lows < value, highs > value, highs == value, value)

    def _share(self, inside: Any, outside: Any, ends_there: Any, value: float) -> float:
        if isinstance(self.node.scale, Intervals) and self.node.scale.is_whole:
            outside = outside | ends_there
        if (split := inside & outside).any():
            state = self.node.states[split.argmax()]
            raise QueryError(f"{value:g} cuts the interval `{state}` of `{self.node.name}`")
        chances = self.probabilities
        return shares([float(chances[inside].sum()), float(chances[~inside].sum())])[0]

    def density(self, points: Array) -> NoReturn:
        """Only a Gaussian node has a density."""
        raise QueryError(f"`{self.node.name}` has states, and so no density")

    def interval(self, mass: float = 0.95) -> tuple[float, float]:
        """The narrowest range of states that leaves at most half of the rest on either side.

        Inside intervals that come from a named distribution, its ends are quantiles. The states
        of a node that is computed from intervals are midpoints: ask for its `quantile(...)`.
        """
        if (inside := self._inside()) and (ends := inside.interval(tail_outside(mass))):
            return ends
        lows, highs = self._ends()
        order = np.argsort(lows)
        weights, tail = self.probabilities[order], tail_outside(mass) * (1 + 1e-12)
        low = np.searchsorted(weights.cumsum(), tail, side="right")
        high = len(order) - 1 - np.searchsorted(weights[::-1].cumsum(), tail, side="right")
        return float(lows[order[low]]), float(highs[order[high]])


def marginal(node: Node, weights: list[float]) -> Marginal:
    found = Marginal(zip(node.states, shares(weights)))
    found.node = node
    return found


class Mixture:
    """The posterior of a Gaussian node: a weighted sum of components. An observed one has sd 0.

    Each component has a place in `weights`, `means` and `variances`. It is normal, unless a
    cut-off bears on it.

    >>> level = bnet.query(bnet.load("networks/blood_marker.bn"), "Level")["Level"]
    >>> round(level.mean, 2), round(level.above(7), 4)
    (4.03, 0.0275)
    """

    is_numeric = True

    def __init__(self, node: Node, components: "Components") -> None:
        self.node, self._components = node, components
        self.weights: Array = components.weights[:, 0]
        self.means: Array = components.means[:, 0]
        self.variances: Array = components.variances[:, 0]
        self.mean: float = components.mean.item()
        self.variance: float = components.variance.item()
        self.sd = math.sqrt(self.variance)

    def __repr__(self) -> str:
        return f"<Mixture mean={self.mean:.6g} sd={self.sd:.6g} components={len(self.weights)}>"

    def __getitem__(self, state: object) -> NoReturn:
        raise KeyError(f"`{self.node.name}` is Gaussian, and has no states")

    def _repr_html_(self) -> str:
        mean, sd, *_ = self.moment_texts(0.95)
        return _html(f"{self.node.name}: mean {mean}, sd {sd}")

    def moment_texts(self, mass: float) -> list[str]:
        return list(map(significant, (self.mean, self.sd, *self.interval(mass))))

    def above(self, value: float) -> float:
        """The probability of a greater value."""
        return self._beyond(value, 1)

    def below(self, value: float) -> float:
        """The probability of a smaller value."""
        return self._beyond(value, -1)

    def _beyond(self, value: float, side: int) -> float:
        own = self._components.seen_from(value := real(value, "value"))
        if not own.reaches(value, side):
            return 0.0
        is_point = (own.variances == 0) & (own.means == value)
        if not (own.reaches(value, -side) or is_point.any()):
            return 1.0
        return uncertain(float(own.beyond(value, side).item()))

    def density(self, points: Array) -> Array:
        """The density at each point. Components with an sd of 0 are left out."""
        return np.asarray(self._components.density(np.asarray(points)[..., None, None])[..., 0])

    def interval(self, mass: float = 0.95) -> tuple[float, float]:
        """The range that leaves half of the rest on either side."""
        low, high = self._components.interval(tail_outside(mass))
        return low.item(), high.item()
