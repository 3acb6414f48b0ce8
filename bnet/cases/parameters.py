"""Fits named parameters by maximum likelihood, wherever in the model they stand."""

import math
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from bnet.cases.learning import Learnt, Settings, ancestors, bic
from bnet.cases.optimiser import Optimiser
from bnet.cases.statistics import Partitions, Summary, gradient, is_noiseless, with_tables
from bnet.diagnostics import listing, nearest
from bnet.errors import ModelError, QueryError, note
from bnet.model import Array, Gaussian, Network, NoisyMax, Pending, Table, member_of

_INSIDE = 1e-3  # how far a start at the end of its range is moved in
_FARTHEST = 30.0  # a log-odds at which a probability still differs from 1
_STEPS_FROM_A_BOUNDARY = (-0.1, 0.1, -0.9, 9)  # relative
_STEP = 1e-5  # of a difference that stands for a slope


class _Range(NamedTuple):
    """The values that the model accepts, stretched over the whole line for the optimiser."""

    is_positive: bool
    is_share: bool  # from 0 to 1

    def inside(self, value: float) -> float:
        if self.is_share and value >= 1:
            return 1 - _INSIDE
        return _INSIDE if self.is_positive and value <= 0 else value

    def position(self, value: float) -> float:
        if not self.is_positive:
            return value
        return math.log(value) - (math.log1p(-value) if self.is_share else 0)

    def value(self, position: float) -> tuple[float, float]:
        """With its derivative by the position."""
        if not self.is_positive:
            return position, 1.0
        odds = math.exp(min(max(position, -700), _FARTHEST if self.is_share else 700))
        return (odds / (1 + odds), odds / (1 + odds) ** 2) if self.is_share else (odds, odds)


class ParameterLearner:
    def __init__(self, network: Network, settings: Settings) -> None:
        self.original, self.settings = network, settings
        self.ranges = {name: self._range(name) for name in _named(network, settings.learn)}
        self.start = {n: span.inside(network.parameters[n]) for n, span in self.ranges.items()}
        self._leave_boundaries()
        self.network = with_tables(self.varied(self.start) or network)
        gates = [n for n, node in network.nodes.items() if isinstance(node.distribution, NoisyMax)]
        self.counter = settings.counter(self.network, network.decisions, gates)

    def varied(self, values: dict[str, float]) -> Network | None:
        assert self.original.recipe
        try:
            return self.original.recipe.vary(self.original, values)
        except (ModelError, QueryError):
            return None

    def _leave_boundaries(self) -> None:
        """A 0 that only the start makes, as in `p, q, rest` at a half each, rules out no case."""
        varied = self.varied(self.start)
        moved = [
            name
            for name, node in self.original.nodes.items()
            if isinstance(own := node.distribution, Table | NoisyMax)
            and not (varied and varied.nodes[name].distribution is own)
        ]

        def zeros(network: Any) -> float:
            if network is None:
                return math.inf
            return sum(int((network.nodes[name].distribution.rows == 0).sum()) for name in moved)

        fewest = zeros(varied)
        for step, name in product(_STEPS_FROM_A_BOUNDARY, self.start):
            if fewest:
                span, value = self.ranges[name], self.start[name]
                trial = self.start | {name: span.inside(value + step * (abs(value) or 1))}
                if (count := zeros(self.varied(trial))) < fewest:
                    self.start, fewest = trial, count

    def _range(self, name: str) -> _Range:
        value = self.original.parameters[name]
        is_positive = value >= 0 and not self.varied({name: -max(_INSIDE, value * _INSIDE)})
        return _Range(is_positive, is_positive and value <= 1 and not self.varied({name: 1.001}))

    def learn(self, cases: Partitions) -> Learnt:
        summary = cases.summary
        names = self._informed(summary)
        ranges = [self.ranges[name] for name in names]
        start = np.array([span.position(self.start[name]) for name, span in zip(names, ranges)])
        first = cases.expected(self.network).log_likelihood
        likelihood = _LogLikelihood(self, cases, names)
        optimiser = Optimiser(likelihood.objective, likelihood.slopes, summary.cases, self.settings)
        maximum = optimiser.maximum(start, first)
        if level := [name for name, is_level in zip(names, maximum.is_level) if is_level]:
            note(f"the likelihood is level around the written value of {listing(level)}")
        values = likelihood.values(maximum.point)
        idle = [name for name in self.ranges if name not in values]
        logs, score = maximum.objectives, bic(maximum.objectives[-1], summary.cases, len(names))
        return Learnt([], values, logs, logs, maximum.converged, score, without_data=idle)

    def _informed(self, summary: Summary) -> list[str]:
        """The parameters that stand at or above a node with data."""
        above, nodes = ancestors(self.network, summary.seen), self.original.nodes
        if pending := [
            n for n in nodes if n in above and isinstance(nodes[n].distribution, Pending)
        ]:
            message = f"the table of `{pending[0]}` is still to come"
            raise QueryError(message, "fit the tables first, without --learn")
        recipe = (self.varied(self.start) or self.original).recipe
        return [name for name in self.ranges if recipe and above & recipe.tangents(name).keys()]


class _LogLikelihood(NamedTuple):
    """The log-likelihood, by the parameters' positions. It is -inf where the model is faulty."""

    learner: ParameterLearner
    cases: Partitions
    names: list[str]

    def values(self, point: Array) -> dict[str, float]:
        ranges = self.learner.ranges
        return {name: ranges[name].value(at)[0] for name, at in zip(self.names, point.tolist())}

    def objective(self, point: Array) -> float:
        if (varied := self.learner.varied(self.values(point))) is None:
            return -math.inf
        return self.cases.expected(with_tables(varied), False).log_likelihood

    def slopes(self, point: Array) -> tuple[float, Array]:
        """With the objective."""
        varied = self.learner.varied(self.values(point))
        if varied is None or varied.recipe is None:
            return -math.inf, 0 * point
        statistics, objective = self.cases.expected(with_tables(varied), False)
        try:
            moves = list(map(varied.recipe.tangents, self.names)) if objective > -math.inf else []
        except QueryError:  # the model is not smooth here
            return -math.inf, 0 * point
        by_rows = {
            name: gradient(own.rows, statistic)
            for name, statistic in statistics.items()
            if isinstance(own := varied.nodes[name].distribution, Table | NoisyMax | Gaussian)
        }
        slopes = 0 * point
        for place, (name, tangents) in enumerate(zip(self.names, moves)):
            if any(is_noiseless(varied.nodes[node]) for node in tangents):
                slopes[place] = self._differenced(point, place)
            else:
                slope = sum(np.vdot(by_rows[n], t) for n, t in tangents.items() if n in by_rows)
                slopes[place] = slope * self.learner.ranges[name].value(point.item(place))[1]
        return objective, slopes

    def _differenced(self, point: Array, place: int) -> float:
        """A row without noise always fits its expected statistics, so those show no slope."""
        step = _STEP * max(1, abs(point.item(place)))
        shift = step * (np.arange(len(point)) == place)
        rise = self.objective(point + shift) - self.objective(point - shift)
        return rise / (2 * step) if math.isfinite(rise) else 0.0


def _named(network: Network, wanted: Any) -> list[str]:
    """A list's name stands for all its items."""
    known, names = network.parameters, dict[str, None]()
    for text in wanted:
        items = [n for n in known if n == text or ((m := member_of(n)) and m.repeat == text)]
        if not items:
            match = nearest(text, known)
            others = f"the parameters are {listing(known)}" if known else "this model has none"
            hint = f"did you mean `{match}`?" if match else others
            raise QueryError(f"there is no parameter `{text}`", hint)
        names |= dict.fromkeys(items)
    if fixed := [name for name in names if network.recipe and name in network.recipe.structural]:
        message = f"`{fixed[0]}` sets a range, an index or an event, so it cannot be learnt"
        raise QueryError(message, "compare the log-likelihoods of a few values, with --set")
    return list(names)
