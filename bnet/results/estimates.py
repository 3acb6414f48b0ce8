"""Sampled answers with their 95% margins, and how they read."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np

from bnet.errors import QueryError
from bnet.model import Array, Node
from bnet.numerals import probability_text, significant, with_margin
from bnet.report import Block, Records, Report
from bnet.results.distributions import Marginal, Mixture, tail_outside
from bnet.results.posteriors import Joint, Posteriors, evidence_line

REPLICATES = 32
# Student's t is 2.04. A little more allows for stopping as soon as the margins look small.
_SPREAD = 2.15


def margin_of(errors: Array) -> Any:
    """From the replicates' errors, along the first axis."""
    return _SPREAD * np.sqrt(np.square(errors).sum(0) * REPLICATES / (REPLICATES - 1))


class Sums(NamedTuple):
    """Sampled means, one for each cell of a table, such as its probabilities."""

    means: Array
    errors: Array  # by replicate and cell, what it adds to the mean's error
    unseen: Array  # the probability that the draws may have missed in each cell

    @property
    def margins(self) -> Array:
        return np.asarray(margin_of(self.errors) + self.unseen)

    def missed(self, values: Array) -> float:
        """By how much what the draws have missed could move the mean of these values."""
        return float((abs(values - self.means @ values) * self.unseen).max())

    def margin(self, values: Array) -> float:
        """That of the mean of these values."""
        return float(margin_of(self.errors @ values)) + self.missed(values)


class Estimate(float):
    """A sampled number. `margin` is the half-width of its 95% interval.

    >>> screening = bnet.load("networks/screening.bn")
    >>> found = bnet.probability(screening, "P(Test = positive)", approximate=True)
    >>> abs(found - 0.059) < found.margin < 0.005
    True
    """

    margin: float
    draws: int

    def __new__(cls, value: float, margin: float = 0, draws: int = 0) -> "Estimate":
        estimate = super().__new__(cls, value)
        estimate.margin, estimate.draws = float(margin), draws
        return estimate


def chance_text(p: float, margin: float) -> str:
    """A chance that the draws cannot tell from 0 or from 1 is shown by its bound."""
    if not margin:
        return probability_text(p)
    if (nearest := min(p, 1 - p)) > margin or nearest + margin > 0.5:
        return with_margin(p, margin)
    places = -math.floor(math.log10(nearest + margin))
    bound = math.ceil((nearest + margin) * 10**places) / 10**places
    return f"<{bound:g}" if p < 0.5 else f">{1 - bound:.{places}f}"


def sampled_evidence_line(log10: Estimate, is_density: bool) -> str:
    name = evidence_line(0, is_density).rpartition(" = ")[0]
    power = 0 if -3 <= log10 < 7 else math.floor(log10)
    value = 10 ** (log10 - power)
    text = with_margin(value, value * (10**log10.margin - 1))
    return f"{name} = " + (f"({text})e{power}" if power else text)


def draws_line(draws: int) -> str:
    return f"Sampled with {draws:,} draws. Each margin holds with 95% confidence."


def _moment_texts(belief: Marginal | Mixture, margin: float, mass: float) -> list[str]:
    """The sd and the interval's ends are less sure than the mean, so they get a digit less."""
    others = belief.sd, *belief.interval(mass)
    if not margin:
        return list(map(significant, (belief.mean, *others)))
    coarse = min(4 * margin, belief.sd) or margin
    return [with_margin(belief.mean, margin), *[with_margin(x, coarse).split()[0] for x in others]]


class SampledMarginal(Marginal):
    sums: Sums
    margin = math.nan  # of the mean

    def chance_text(self, p: float, start: int, stop: int) -> str:
        errors, unseen = self.sums.errors[:, start:stop], self.sums.unseen[start:stop]
        return chance_text(p, margin_of(errors.sum(1)) + unseen.max())

    def moment_texts(self, mass: float) -> list[str]:
        return _moment_texts(self, self.margin, mass)


class SampledMixture(Mixture):
    """Its components are some of the draws."""

    def __init__(self, node: Node, mean: Estimate, weights: Array, values: Array) -> None:
        order = np.argsort(values)
        self.node, self.mean, self.margin = node, float(mean), mean.margin
        self.weights, self.means = weights[order] / weights.sum(), values[order]
        self.variances = np.zeros(len(order))
        self.variance = float(self.weights @ np.square(self.means - self.mean))
        self.sd = math.sqrt(self.variance)

    def interval(self, mass: float = 0.95) -> tuple[float, float]:
        tail = tail_outside(mass)
        places = self.weights.cumsum()[:-1].searchsorted([tail, 1 - tail])
        return float(self.means[places[0]]), float(self.means[places[1]])

    def moment_texts(self, mass: float) -> list[str]:
        return _moment_texts(self, self.margin, mass)

    def _beyond(self, value: float, side: int) -> NoReturn:
        raise QueryError(
            f"the draws of `{self.node.name}` give no margin for this",
            help=f"ask a question such as P({self.node.name} > 3), with --approximate",
        )

    def density(self, points: Array) -> NoReturn:
        self._beyond(0, 0)


class SampledPosteriors(Posteriors):
    log10_evidence: Estimate
    margins: dict[str, dict[str, float]]
    draws: int

    def __init__(
        self, scenario: Any, by_node: Mapping[str, Marginal | Mixture], log10_evidence: Estimate
    ) -> None:
        super().__init__(scenario, by_node, log10_evidence)
        self.draws = log10_evidence.draws
        self.margins = {
            name: dict(zip(belief, belief.sums.margins.tolist()))
            for name, belief in by_node.items()
            if isinstance(belief, SampledMarginal)
        }

    def _json(self) -> dict[str, object]:
        data: dict[str, Any] = super()._json()
        for name, moments in data.get("moments", {}).items():
            moments["margin"] = self._mean_margin(name)
        sampled = {"log10_evidence_margin": self.log10_evidence.margin, "draws": self.draws}
        return data | {"margins": self.margins} | sampled

    def _mean_margin(self, name: str) -> float:
        belief: Any = self[name]
        return float(belief.margin)

    def _records(self) -> Records:
        (header, rows), margins = super()._records(), self.margins
        has_means = "mean" in header

        def extended(name: Any, state: Any, p: object, *moments: object) -> Sequence[object]:
            own = [self._mean_margin(name) if moments[0] != "" else ""] if has_means else []
            return [name, state, p, *moments, margins.get(name, {}).get(state, ""), *own]

        more = ["margin"] + ["mean_margin"] * has_means
        return Records([*header, *more], (extended(*row) for row in rows))

    def _ending(self) -> Iterator[Block]:
        yield ""
        if self.scenario.findings:
            yield sampled_evidence_line(self.log10_evidence, bool(self.scenario.measured))
        yield draws_line(self.draws)


class SampledJoint(Joint):
    log10_evidence: Estimate
    margins: Array

    def _extra(self) -> Mapping[str, Sequence[object]]:
        return {"margin": self.margins.ravel().tolist()}

    def _texts(self) -> list[list[str]]:
        pairs = zip(self.probabilities.ravel().tolist(), self.margins.ravel().tolist())
        return [[chance_text(p, margin)] for p, margin in pairs]

    def report(self) -> Report:
        plain: Any = super().report()
        draws = self.log10_evidence.draws
        return Report(
            lambda: plain.json() | {"draws": draws},
            plain.records,
            lambda: [*plain.text(), "", draws_line(draws)],
        )
