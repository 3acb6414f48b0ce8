"""Carries the distributions of parameters through to an answer, by drawing them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import NamedTuple, Unpack

import numpy as np

from bnet.analysis.parameters.following import Followed
from bnet.analysis.parameters.priors import (
    Points,
    draw_count,
    estimate,
    holding_text,
    priors_of,
    require_all,
    share_text,
    two_draws,
)
from bnet.analysis.parameters.research import Choices, best_choices, values_of_knowing
from bnet.analysis.parameters.response import Response
from bnet.analysis.parameters.sweeps import points_of
from bnet.analysis.targets import Measure, Target, number_text, title
from bnet.analysis.worlds import Asking, reusable
from bnet.arguments import interval_mass, whole
from bnet.compiler.values import Values
from bnet.diagnostics import listing
from bnet.errors import QueryError, TooLarge, note
from bnet.findings.parsing import Given, listed
from bnet.model import Array, Network, TailQuestion
from bnet.numerals import MARGIN, margin_text, significant, told_apart
from bnet.report import Bar, Block, Cell, Grid, Records, Report, Result, Styled

_BINS = 12
_MOST_SHARES_LISTED = 15


class Acceptability(NamedTuple):
    """How often each option is the best, at one point of `vary`."""

    parameters: dict[str, float]
    best_choices: dict[str, float]
    choice_errors: dict[str, float]


class Histogram(NamedTuple):
    edges: list[float]
    shares: list[float]
    is_logarithmic: bool


def first_order_share(base: Array, other: Array, mixed: Array) -> tuple[float, float]:
    """Sobol's index of the one parameter that `mixed` takes from `other`, and its error."""
    both = np.concatenate([base, other])
    scaled = [(values - both.mean()) / np.ptp(both) for values in (base, other, mixed)]
    # Saltelli's formula is the better for a small index, and Jansen's for a large one.
    found = [estimate(formula, *scaled) for formula in (_by_saltelli, _by_jansen)]
    return found[found[0][0] > 0.5]


def _by_saltelli(base: Array, other: Array, mixed: Array) -> float:
    return float(np.mean(other * (mixed - base)) / (np.var([base, other]) or 1))


def _by_jansen(base: Array, other: Array, mixed: Array) -> float:
    return float(1 - np.mean((other - mixed) ** 2) / 2 / (np.var([base, other]) or 1))


def histogram(values: Array) -> Histogram:
    """Its bins grow by equal factors when equal steps would crowd nearly all draws into a few."""
    low, median, high = np.quantile(values, [0, 0.5, 1])
    if high - low <= 1e-12 * abs(high):
        return Histogram([float(low), float(high)], [1.0], False)
    is_logarithmic = bool(low > 0 and high > _BINS * median)
    edges = (np.geomspace if is_logarithmic else np.linspace)(low, high, _BINS + 1)
    shares = np.histogram(values, edges)[0] / len(values)
    return Histogram(edges.tolist(), shares.tolist(), is_logarithmic)


@dataclass(frozen=True)
class Uncertainty(Result):
    """What `uncertainty` returns."""

    target: str
    value: float  # with the parameters as they are written
    mean: float
    median: float
    interval: tuple[float, float]
    mass: float  # the share of the draws that the interval holds
    draws: int
    seed: int
    shares: dict[str, float]  # of the variance, that knowing one parameter would remove
    errors: dict[str, float]  # the standard errors of "mean", "median", "low" and "high"
    share_errors: dict[str, float]
    histogram: Histogram
    measure: Measure
    decision: str | None  # the first that is open, if there is one
    best_choices: dict[str, float]  # by option and situation, the share of draws where it is best
    choice_errors: dict[str, float]
    evpi: float | None  # the gain from knowing all the parameters before deciding
    evpi_error: float | None
    evppi: dict[str, float]  # the gain from knowing each one, largest first
    evppi_errors: dict[str, float]
    acceptability: list[Acceptability]
    samples: Array = field(repr=False, compare=False)

    def text(self, statistic: str) -> str:
        """The `mean`, `median`, `low` or `high`, to the digits that hold."""
        error, (low, high) = self.errors[statistic], self.interval
        if statistic in ("low", "high") and high - low < abs(high) / 2:
            error = max(self.errors["low"], self.errors["high"])  # close ends read best alike
        return holding_text(
            self._statistics[statistic],
            error,
            self.measure == "probability",
            _digits(self.interval, 4),
        )

    @property
    def _statistics(self) -> dict[str, float]:
        return dict(zip(self.errors, (self.mean, self.median, *self.interval)))

    def report(self) -> Report:
        data = {key: value for key, value in vars(self).items() if key != "samples"}
        rows = [("value", "", self.value, 0.0)]
        rows += [(name, "", value, self.errors[name]) for name, value in self._statistics.items()]
        rows += [("share", name, s, self.share_errors[name]) for name, s in self.shares.items()]
        rows += [("best", c, s, self.choice_errors[c]) for c, s in self.best_choices.items()]
        rows += [("evpi", "", self.evpi, self.evpi_error or 0)] if self.evpi is not None else []
        rows += [
            ("evppi", name, gain, self.evppi_errors[name]) for name, gain in self.evppi.items()
        ]
        for point, shares, errors in self.acceptability:
            at = ", ".join(f"{name}={value!r}" for name, value in point.items())
            rows += [(f"best at {at}", c, share, errors[c]) for c, share in shares.items()]
        curves = [point._asdict() for point in self.acceptability]
        return Report(
            lambda: data | {"histogram": self.histogram._asdict(), "acceptability": curves},
            lambda: Records(["statistic", "of", "estimate", "standard error"], rows),
            self._text,
        )

    def _text(self) -> Iterator[Block]:
        yield from self._research()
        value = number_text(self.value, self.measure)
        yield Styled(f"{title(self.target, self.measure)} = {value} with the written values")
        yield f"sampled with {self.draws:,} draws (seed {self.seed}), to the digits that hold:"
        ends = f"{100 * self.mass:.10g}% interval {self.text('low')} to {self.text('high')}"
        yield from (f"median {self.text('median')}, mean {self.text('mean')}, {ends}", "")
        edges, counts, _ = self.histogram
        digits = _digits(edges, 2)
        bins = pairwise(significant(edge, digits) for edge in edges)
        yield Grid(
            [[a, "to", b, Bar(n / max(counts))] for (a, b), n in zip(bins, counts)], right=[0, 2]
        )
        rows = _first_few(_share_rows(self.shares, self.share_errors))
        yield from ("", Grid(rows, ["parameter", "share of the variance"], right=[1]))
        if 0 < (total := sum(self.shares.values())) < 0.9:
            yield f"the other {1 - total:.0%} or so comes from parameters acting together"
        if self.decision and self.evpi is None:
            yield from ("", *self._choices())

    def _research(self) -> Iterator[Block]:
        """What knowledge is worth comes first, since variance may not bear on the choice."""
        if self.evpi is None:
            return
        total = margin_text(self.evpi, self.evpi_error or 0)
        yield Styled(f"knowing every parameter before deciding is worth {total} (EVPI, sampled)")
        errors = self.evppi_errors
        worthless = [name for name, gain in self.evppi.items() if gain <= MARGIN * errors[name]]
        rows: list[list[Cell] | Cell] = [
            [name, margin_text(gain, errors[name]), Bar(min(1, gain / self.evpi))]
            for name, gain in self.evppi.items()
            if name not in worthless and self.evpi
        ]
        if worthless:
            rows.append(f"no gain was found from {listing(worthless)}")
        if self.evpi:
            yield from ("", Grid(_first_few(rows), ["knowing only", "is worth (EVPPI)"], [1]))
        yield from ("", *self._choices(), "")

    def _choices(self) -> Iterator[Block]:
        rows = _share_rows(self.best_choices, self.choice_errors)
        yield Grid(rows, [self.decision or "", "is best in"], right=[1])
        if curves := self.acceptability:
            names, options = [*curves[0].parameters], [*curves[0].best_choices]
            places = zip(*[told_apart([own.parameters[n] for own in curves], 10) for n in names])
            rows = [
                [*place, *[share_text(shares[option], errors[option]) for option in options]]
                for place, (_, shares, errors) in zip(places, curves)
            ]
            yield from ("", Grid(rows, [*names, *options], range(len(names) + len(options))))


def _first_few(rows: list[list[Cell] | Cell]) -> list[list[Cell] | Cell]:
    more = len(rows) - _MOST_SHARES_LISTED
    return [*rows[:_MOST_SHARES_LISTED], f"and {more:,} smaller ones"] if more > 0 else rows


def _digits(numbers: Sequence[float], least: int) -> int:
    """Those that it takes for these to read differently."""
    enough = (
        n for n in range(least, 15) if len({significant(x, n) for x in numbers}) == len(numbers)
    )
    return next(enough, 4)


def _share_rows(shares: dict[str, float], errors: dict[str, float]) -> list[list[Cell] | Cell]:
    return [[name, share_text(share, errors[name]), Bar(share)] for name, share in shares.items()]


def uncertainty(
    network: Network,
    target: Target | None = None,
    given: Given = None,
    *,
    draws: int | None = None,
    seed: int = 1,
    interval: float = 0.95,
    vary: Mapping[str, Values] | None = None,
    **options: Unpack[Asking],
) -> Uncertainty:
    """How far an answer varies when each `param ... ~ distribution` is drawn from it.

    Args:
        network: A model in which some parameters have distributions.
        target: What to follow, such as `"Condition=present"` or `"E(Loss)"`. For a model with
            decisions, None means the expected utility. Every draw follows the strategy that
            `decide` gives, since whoever decides does not know the draw.
        given: The findings. They do not update the parameters' distributions.
        draws: How many, rounded up to a power of 2. By default 4,096, or 1,024 if the question
            itself uses an uncertain parameter.
        seed: The same seed gives the same draws.
        interval: The share of the draws that the interval holds.
        vary: By parameter, the values at which to give how often each option is the best, written
            as for `sweep`.
        options: `likelihood`, `do`, `had`, `max_memory` and `max_operations`, as for `query`.

    >>> network = bnet.loads("param p = 0.9 ~ beta(46, 6)\\nnode Test (pos, neg) ~ p, rest")
    >>> found = bnet.uncertainty(network, "Test=pos")
    >>> [round(end, 2) for end in found.interval], found.shares
    ([0.79, 0.96], {'p': 1.0})
    """
    interval, seed = interval_mass(interval), whole(seed, "seed")
    priors, given, options = priors_of(network), listed(given), reusable(options)
    followed = Followed(network, target, given, options).holding()
    evaluate, asked = partial(_answers, followed), [own.asked[1] for own in followed.parts.values()]
    is_quick = all(map(followed.can_batch, priors)) and TailQuestion not in map(type, asked)
    count = draw_count(None if draws is None else whole(draws, "draws", 1), len(priors), is_quick)
    # The choice is made in the world as it is, whatever the question supposes.
    actual: Asking = {**options, "had": None}
    choosing = Response(network, None, given, actual) if network.decisions else None
    stages = (
        choosing.induction.stages if choosing and (vary or _leaves_open(followed, choosing)) else []
    )
    if vary and not stages:
        raise QueryError("acceptability curves need an open decision", help="leave --vary out")
    grid = points_of(network, vary)[1] if vary else {}
    value = float(evaluate({name: np.array([network.parameters[name]]) for name in priors})[0])

    base, other = two_draws(priors, count, seed)
    samples, tail = evaluate(base), (1 - interval) / 2
    statistics = {"mean": estimate(np.mean, samples)} | {
        name: estimate(partial(np.quantile, q=share), samples)
        for name, share in (("median", 0.5), ("low", tail), ("high", 1 - tail))
    }
    (mean, median, low, high), errors = zip(*statistics.values())
    shares = _shares(evaluate, base, other, samples)
    best, gains, curves = Choices({}, {}), {}, []
    if choosing and stages:
        choose = best_choices(choosing)
        best = choose(base)
        for numbers in zip(*[own.tolist() for own in grid.values()]):
            point = dict(zip(grid, numbers))
            found = choose({**base, **{name: np.full(count, x) for name, x in point.items()}})
            curves.append(Acceptability(point, *found))
        try:
            gains = values_of_knowing(choosing, base, [*priors]) if target is None else {}
        except TooLarge as error:
            note(f"the value of knowing the parameters is left out: {error.diagnostics[0].message}")
    evpi, evpi_error = gains.pop(None, (None, None))
    return Uncertainty(
        target=followed.label,
        value=value,
        mean=mean,
        median=median,
        interval=(low, high),
        mass=interval,
        draws=count,
        seed=seed,
        shares={name: min(1.0, max(0.0, share)) for name, (share, _) in shares.items()},
        errors=dict(zip(statistics, errors)),
        share_errors={name: error for name, (_, error) in shares.items()},
        histogram=histogram(samples),
        measure=followed.measure,
        decision=stages[-1].decision if stages else None,
        best_choices=best.shares,
        choice_errors=best.errors,
        evpi=evpi,
        evpi_error=evpi_error,
        evppi={name: gain for name, (gain, _) in gains.items() if name},
        evppi_errors={name: error for name, (_, error) in gains.items() if name},
        acceptability=curves,
        samples=samples,
    )


def _leaves_open(followed: Followed, choosing: Response) -> bool:
    """Whether its questions fix no further decision."""
    fixed = {action.node for action in choosing.conditions.interventions}
    actions = [x for own in followed.parts.values() for x in own.conditions.interventions]
    return all(x.node in fixed or x.node not in followed.network.decisions for x in actions)


def _answers(followed: Followed, points: Points) -> Array:
    values = followed.at(points, "Sampling").values
    require_all(~np.isnan(values), points, followed.raise_fault)
    return values


def _shares(
    evaluate: Callable[[Points], Array], base: Points, other: Points, samples: Array
) -> dict[str, tuple[float, float]]:
    """By falling size, each with its standard error."""
    varies = np.ptp(samples) > 1e-14 * np.abs(samples).max()
    if not (varies and other):
        return dict.fromkeys(base, (float(varies), 0.0))
    apart = evaluate(other)
    found = {
        name: first_order_share(samples, apart, evaluate({**base, name: other[name]}))
        for name in base
    }
    return dict(sorted(found.items(), key=lambda item: -item[1][0]))
