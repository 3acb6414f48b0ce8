"""Derivatives of a posterior by the named parameters and by every table entry."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import compress, islice
from typing import Literal, NamedTuple, Unpack, overload

import numpy as np

from bnet.analysis.exact import Fractions
from bnet.analysis.faint import Rows, bearing, in_fractions
from bnet.analysis.parameters.entries import Derivative, Entries, Ranking
from bnet.analysis.parameters.following import Followed
from bnet.analysis.parameters.ranges import Ranges, over_ranges
from bnet.analysis.parameters.response import Response, is_very_unlikely, moves_in_jumps
from bnet.analysis.targets import Measure, Subject, Target, number_text, title
from bnet.analysis.worlds import Asking
from bnet.diagnostics import listing
from bnet.engine import EXACT
from bnet.errors import QueryError, note
from bnet.findings.parsing import Given
from bnet.inference import (
    Gradients,
    event_gradients,
    expectation_gradients,
    fraction_gradients,
)
from bnet.model import (
    Array,
    Gaussian,
    MeanQuestion,
    Network,
    NoisyMax,
    Question,
    Table,
    TailQuestion,
)
from bnet.numerals import significant
from bnet.report import AMBER, BLUE, Bar, Block, Cell, Grid, Records, Report, Result, Styled
from bnet.results.numerics import FAINT, ROUNDING, TINY, without_rounding

_FAINTEST_DIFFERENCED = 1e-9  # the elasticity that differences are sure to tell from 0
_STEP_RATIO = 3.0
_STEPS = _STEP_RATIO ** np.arange(-19, -1)  # the steps, from 1e-9 to 0.1 of the argument
_NOISE = 1e-14
_ACCURACY = 1e-6


@dataclass(frozen=True)
class Sensitivities(Result):
    """What `sensitivity` returns."""

    target: str
    value: float
    derivatives: Ranking
    refused: dict[str, str]  # by parameter, why it has no derivative
    measure: Measure

    @cached_property
    def below(self) -> dict[str, float]:
        """Where a derivative of 0 may be a smaller one that rounding hides, a bound on its size."""
        return self.derivatives.bounds()

    @property
    def probability(self) -> float:
        return self.value

    @property
    def expectation(self) -> float:
        return self.value

    def leading(self, count: int) -> list[Derivative]:
        """The first that move the target, leaving out the largest entry of each row."""
        return list(islice(self.derivatives.telling(), count))

    def sizes(self, entries: list[Derivative]) -> tuple[str, list[float]]:
        """What to draw for some entries: their elasticities, unless those tell nothing."""
        if any(entry.elasticity for entry in entries):
            return "elasticity", [entry.elasticity or 0.0 for entry in entries]
        return "derivative", [entry.derivative for entry in entries]

    def report(self, top: int = 15) -> Report:
        """`top` is the number that the text lists."""
        return Report(
            lambda: {
                "target": self.target,
                self.measure: self.value,
                "derivatives": [entry._asdict() for entry in self.derivatives],
                "refused": self.refused,
                "below": self.below,
            },
            lambda: Records(Derivative._fields, self.derivatives),
            lambda: self._text(top),
        )

    def _text(self, top: int) -> Iterator[Block]:
        yield Styled(
            f"{title(self.target, self.measure)} = {number_text(self.value, self.measure)}"
        )
        leading, below = self.leading(top + 1), list(self.derivatives.doubt_lines())
        if not leading:
            yield from below or ["no number in the model moves it"]
            return
        rows, (_, sizes) = list[list[Cell]](), self.sizes(leading)
        for (name, number, slope, elasticity), size in zip(leading[:top], sizes):
            numbers = significant(slope), "-" if elasticity is None else significant(elasticity)
            bar = Bar(abs(size / sizes[0]), BLUE if size > 0 else AMBER)
            rows.append([name, f"{number:.6g}", *numbers, bar])
        yield Grid(rows, Derivative._fields, right=[1, 2, 3])
        if len(leading) > top:
            yield "and smaller ones, which --top or --csv lists"
        if any(re.match(r"P\([^=]*(\.\.|, )", entry.parameter) for entry in leading[:top]):
            yield "an entry of a shared table moves all its nodes at once"
        yield from below


@overload
def sensitivity(
    network: Network,
    target: Target | None = None,
    given: Given = None,
    *,
    ranges: Literal[False] = False,
    **options: Unpack[Asking],
) -> Sensitivities: ...
@overload
def sensitivity(
    network: Network,
    target: Target | None = None,
    given: Given = None,
    *,
    ranges: Literal[True],
    **options: Unpack[Asking],
) -> Ranges: ...
def sensitivity(
    network: Network,
    target: Target | None = None,
    given: Given = None,
    *,
    ranges: bool = False,
    **options: Unpack[Asking],
) -> Sensitivities | Ranges:
    """How fast the answer to a question moves with each number in the model.

    The ranking is by elasticity: the change in %, for a rise of 1% in that number.

    Args:
        network: The model.
        target: What to follow, such as `"Condition=present"`, `"X > 3"` or `"E(Loss)"`. For a model
            with decisions, None means the expected utility.
        given: The findings.
        ranges: Whether to give the answer at both ends of each uncertain parameter's central 95%,
            in place of derivatives.
        options: `likelihood`, `do`, `had`, `max_memory` and `max_operations`, as for `query`.

    >>> network = bnet.load("networks/screening.bn")
    >>> first = bnet.sensitivity(network, "Condition=present", "Test=positive").derivatives[0]
    >>> first.parameter, round(first.derivative, 3), round(first.elasticity, 2)
    ('specificity', 2.702, 15.94)
    """
    followed = Followed(network, target, given, options).holding()
    if ranges:
        return over_ranges(followed)
    entries = network.derived(Entries)
    parts = {text: _shares(own, network, entries) for text, own in followed.parts.items()}
    value, shares, doubts, refused = _combined(followed, parts)
    if np.isinf(shares).any():
        raise QueryError("some of these derivatives are beyond the range of floating point")
    is_kept = np.ones(len(shares), bool)
    is_kept[: len(network.parameters)] = [
        bool(network.recipe) and n not in refused for n in network.parameters
    ]
    shares, doubts = shares[is_kept], doubts[is_kept]
    parameters = dict(compress(network.parameters.items(), is_kept))
    if np.isnan(shares).any():
        note("some tables are not ranked: their entries have no exact derivative here")
    for reason in dict.fromkeys(refused.values()):
        names = listing(f"`{name}`" for name in refused if refused[name] == reason)
        note(f"there is no derivative by {names}: {reason}")
    actions = [own.conditions.interventions for own in followed.parts.values()]
    forced = set.intersection(*[{action.node for action in own} for own in actions])
    for group in filter(forced.issuperset, entries.groups if forced else ()):
        shares[len(parameters) :][entries.places[group[0]]] = np.nan
    values = np.concatenate([list(parameters.values()), entries.values])
    elasticities = shares * values * (1 if value else np.nan)
    derivatives = shares * (value or 1)
    if 0 < value < 1e-300 and followed.measure == "probability":
        log = followed.first.written.level()
        with np.errstate(divide="ignore", under="ignore"):
            derivatives = np.sign(shares) * np.exp(np.log(np.abs(shares)) + log)
    doubts = np.where(doubts > 0, np.maximum(doubts * (abs(value) or 1), TINY), 0)
    ranking = Ranking(parameters, entries, derivatives, elasticities, doubts)
    return Sensitivities(followed.label, value, ranking, refused, followed.measure)


class _Shares(NamedTuple):
    """By parameter and then by entry, the slopes as shares of the value, unless that is 0.

    As such they still hold when it is too small for floats.
    """

    value: float
    shares: Array
    doubts: Array  # what rounding may hide
    refused: dict[str, str]


def _shares(response: Response, network: Network, entries: Entries) -> _Shares:
    """Those of one question."""
    _, question, case = about = response.written
    if isinstance(question, Question):
        found = event_gradients(case, question.event)
    else:
        found = _number_gradients(about)
    gradients = found.relative if found.value else found.rows
    # Slopes by the entries of these are beyond floats, when the answer rests on them.
    tiny = [case.structure.names[variable] for variable in case.tables.faint]
    if (tiny := [name for name in tiny if name in gradients]) and is_very_unlikely(about).any():
        gradients = gradients | {name: np.full(gradients[name].shape, np.nan) for name in tiny}
    if twin := response.world.twin:
        gradients, found = (
            twin.gathered(gradients),
            found._replace(sizes=twin.gathered(found.sizes)),
        )
    slopes = _Slopes(response, network, found, gradients)
    named, refused = np.zeros((2, len(network.parameters))), dict[str, str]()
    for place, name in enumerate(network.parameters if network.recipe else ()):
        try:
            named[:, place] = slopes.by_parameter(name)
        except QueryError as error:
            refused[name] = error.diagnostics[0].message
    shares, doubts = map(np.concatenate, zip(named, slopes.by_entry(entries)))
    return _Shares(found.value, shares, doubts, refused)


def _combined(followed: Followed, parts: Mapping[str, _Shares]) -> _Shares:
    """The chain rule, for arithmetic on questions and parameters."""
    if not (calculation := followed.calculation):
        return parts[""]
    levels = {text: own.written.level() for text, own in followed.parts.items()}
    value, weights = calculation.value(levels), [calculation.share(levels, text) for text in parts]
    direct = np.zeros(len(next(iter(parts.values())).shares))
    for place, name in enumerate(followed.network.parameters):
        direct[place] = calculation.share(levels, name) if name in calculation.uses else 0
    terms = np.array([direct, *[w * own.shares for w, own in zip(weights, parts.values())]])
    total, size = terms.sum(0), abs(terms).sum(0)
    doubts = np.sum([abs(w) * own.doubts for w, own in zip(weights, parts.values())], axis=0)
    refused = {name: reason for own in parts.values() for name, reason in own.refused.items()}
    return _Shares(value, without_rounding(total, size), np.where(total, 0, doubts), refused)


class _Slopes:
    """Each is a share of the target, unless that is 0, and comes with what rounding may hide."""

    def __init__(
        self, response: Response, network: Network, found: Gradients, gradients: Mapping[str, Array]
    ) -> None:
        self._response, self._network, self._gradients = response, network, gradients
        self._value, self._sizes = found.value, found.sizes

    @cached_property
    def _bearing(self) -> set[str]:
        _, question, case = self._response.written
        origins = twin.origins if (twin := self._response.world.twin) else {}
        return {own.node if (own := origins.get(n)) else n for n in bearing(case, question.nodes)}

    @cached_property
    def _exact(self) -> tuple[dict[str, Fractions], Rows] | None:
        """The gradients again, and the rows that they belong to."""
        _, question, case = self._response.written
        if isinstance(question, TailQuestion) or self._response.world.twin:
            return None
        asked = question.terms if isinstance(question, MeanQuestion) else question.event

        def work(rows_of: Rows) -> tuple[dict[str, Fractions], Rows]:
            return fraction_gradients(case, asked, rows_of), rows_of

        return in_fractions(self._network, case, question.nodes, work)

    def by_entry(self, entries: Entries) -> tuple[Array, Array]:
        slopes = entries.along_rows(entries.flattened(self._gradients))
        sizes, doubts = entries.flattened(self._sizes), np.zeros(len(slopes))
        if not (is_faint := abs(slopes) < FAINT * sizes).any():
            return slopes, doubts
        bears = np.zeros(len(slopes), bool)
        for name in self._bearing & entries.places.keys():
            bears[entries.places[name]] = True
        slopes[is_faint & ~bears] = 0
        faint = np.flatnonzero(is_faint & bears)
        if len(faint) and self._exact:
            gradients, rows_of = self._exact
            slopes[faint] = [
                _along_row(gradients, rows_of, *entries.locate(e)) for e in faint.tolist()
            ]
            return slopes, doubts
        lost = faint[abs(slopes[faint]) < ROUNDING * sizes[faint]]
        lost, largest = lost[~entries.is_largest[lost]], lost[entries.is_largest[lost]]
        slopes[lost], doubts[lost] = 0, 2 * ROUNDING * sizes[lost]
        # The largest entry of a row only repeats the others.
        moving = entries.row_sums((slopes != 0) & ~entries.is_largest)
        slopes[largest[moving[entries.row[largest]] == 0]] = 0
        return slopes, doubts

    def by_parameter(self, name: str) -> tuple[float, float]:
        response, network = self._response, self._network
        if moves_in_jumps(network, name):
            raise QueryError("it sets a range, an index or an event")
        assert network.recipe
        tangents = network.recipe.tangents(name) if response.can_batch(name) else None
        if tangents and any(np.isnan(own).any() for own in tangents.values()):
            tangents = None
        if tangents is None or math.isnan(slope := _chained(self._gradients, tangents)):
            slope = _differenced(response, name, self._value)
            doubt = _FAINTEST_DIFFERENCED / (abs(network.parameters[name]) or 1)
            return slope, 0 if slope else doubt
        moved = {node: own for node, own in tangents.items() if node in self._sizes}
        size = sum([self._sizes[n][own != 0] @ abs(own[own != 0]) for n, own in moved.items()])
        doubt = 0.0
        if abs(slope) < FAINT * size:
            if self._bearing.isdisjoint(moved):
                slope = 0.0
            elif self._exact:
                slope = _exactly_chained(*self._exact, moved)
            else:
                doubt = ROUNDING * size
        slope += response.utility_slope(tangents) / (self._value or 1)
        return slope, 0 if slope else doubt


def _along_row(
    gradients: Mapping[str, Fractions], rows_of: Rows, group: list[str], row: int, state: int
) -> float:
    """`Entries.along_rows` for one entry, in fractions."""
    if not (group := [name for name in group if name in gradients]):
        return 0.0
    slopes = np.sum([gradients[name][row] for name in group], axis=0)
    others = np.arange(len(slopes)) != state
    weights = rows_of(group[0])[row][others]
    weights = weights if weights.any() else weights + 1
    return float(slopes[state] - slopes[others] @ weights / weights.sum())


def _exactly_chained(
    gradients: Mapping[str, Fractions], rows_of: Rows, tangents: Mapping[str, Array]
) -> float:
    """Slopes count from each row's largest entry, which takes up the rounding in the tangents."""
    total = Fraction()
    for name in tangents.keys() & gradients.keys():
        own = gradients[name]
        own = own - np.take_along_axis(own, rows_of(name).argmax(axis=1)[:, None], axis=1)
        total += (own * EXACT.of(tangents[name])).sum()
    return float(total)


def _number_gradients(about: Subject) -> Gradients:
    """NaN for a quantile, or a mean under a cut-off. Differences still serve for the parameters."""
    (_, question, case), value = about, about.level()
    if isinstance(question, MeanQuestion):
        with suppress(QueryError):
            return expectation_gradients(case, question.terms)
    tables = {name: node.distribution for name, node in case.original.nodes.items()}
    rows = {
        name: np.full(own.rows.shape, np.nan)
        for name, own in tables.items()
        if isinstance(own, Table | NoisyMax | Gaussian)
    }
    return Gradients(value, rows, rows)


def _chained(gradients: Mapping[str, Array], tangents: Mapping[str, Array]) -> float:
    """The chain rule. Terms that cancel within one table leave no rounding to drown the others."""
    parts = []
    for node, tangent in tangents.items():
        if node in gradients:
            if np.isnan(gradients[node]).all():
                return math.nan
            moving = tangent != 0
            parts.append(_sum(gradients[node][moving] * tangent[moving]))
    return _sum(np.array(parts))


def _sum(terms: Array) -> float:
    return float(without_rounding(terms.sum(), abs(terms).sum()))


def _differenced(response: Response, name: str, value: float) -> float:
    """The slope by a parameter that acts through more than the tables, as a share of `value`."""
    point = response.network.parameters[name]
    by_odds = isinstance(response.written.question, Question) and 0 < value < 1
    unit = 1.0 if by_odds else abs(value) or 1.0

    def levels(points: Array) -> Array:
        found = response.at({name: points})
        return found.levels if by_odds else found.values / unit

    if (slope := numeric_slope(levels, point)) is None:
        raise QueryError(f"the answer is not smooth at {name} = {point:g}")
    return slope * (1 - value) if by_odds else slope * math.copysign(1, value)


def numeric_slope(function: Callable[[Array], Array], point: float) -> float | None:
    """The derivative at a point, or None at a jump, a kink or the edge of the domain."""
    steps = (abs(point) or 1) * _STEPS
    values = function(np.concatenate([[point], point + steps, point - steps]))
    here, (above, below) = values[0], values[1:].reshape(2, -1)
    with np.errstate(invalid="ignore"):
        slopes, bends = (above - below) / (2 * steps), (above + below - 2 * here) / steps
        noise = _NOISE * (1 + abs(here)) / steps
        # Richardson's extrapolation takes out the errors in the step's square and fourth power.
        for power in (2, 4):
            slopes = slopes[:-1] + (slopes[:-1] - slopes[1:]) / (_STEP_RATIO**power - 1)
        errors = np.abs(np.diff(slopes)) + noise[: len(slopes) - 1]
    # Long steps can agree by passing over what short ones see, so they must agree with those too.
    best = 0
    for place in range(1, len(errors)):
        if not abs(slopes[place] - slopes[best]) <= 10 * errors[best]:
            break
        best = place if errors[place] < errors[best] else best
    slope, error = float(slopes[best]), float(errors[best])
    # The gap between the slopes on the two sides, extrapolated to a step of 0.
    gaps = np.abs(_STEP_RATIO * bends[:-1] - bends[1:])[max(best - 2, 0) : best + 1]
    if not gaps.min() <= 100 * (error + _ACCURACY * abs(slope)):
        return None
    if abs(slope) <= error <= 100 * noise[best]:
        return 0.0
    return slope if error <= _ACCURACY * abs(slope) + 100 * noise[best] else None
