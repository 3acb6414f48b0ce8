"""Follows some questions as parameters vary."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import product
from typing import NamedTuple, Unpack

import numpy as np

from bnet.analysis.parameters.following import Followed
from bnet.analysis.parameters.response import check_parameters, moves_in_jumps
from bnet.analysis.targets import Measure, Target, number_text, several, title
from bnet.analysis.worlds import Asking, reusable
from bnet.arguments import by_parameter
from bnet.compiler.values import Values, ranges_in
from bnet.errors import QueryError, TooLarge
from bnet.findings.parsing import Given, listed
from bnet.model import Array, Network
from bnet.numerals import told_apart
from bnet.report import Bar, Cell, Grid, Records, Report, Result

MAX_POINTS = 100_000
_DEFAULT_STEPS = 20


class _Point(NamedTuple):
    parameters: dict[str, float]
    value: float | None


class Point(_Point):
    """One point of a sweep. `values` has each question's, and `value` the first one's.

    They are None where the findings are impossible, or where arithmetic has no value.
    """

    values: dict[str, float | None]

    @property
    def probability(self) -> float | None:
        return self.value

    @property
    def expectation(self) -> float | None:
        return self.value


@dataclass(frozen=True)
class Sweep(Result):
    """What `sweep` returns."""

    target: str
    values: dict[str, list[float]]
    points: list[Point]  # the last parameter varies fastest
    measures: dict[str, Measure]  # by question, as typed

    @property
    def measure(self) -> Measure:
        return next(iter(self.measures.values()))

    @property
    def titles(self) -> list[str]:
        return [*self.measures] if len(self.measures) > 1 else [title(self.target, self.measure)]

    def report(self) -> Report:
        fields: tuple[str, str] = ("parameters", self.measure)
        points: Sequence[Sequence[object]] = self.points
        if len(self.measures) > 1:
            fields, points = ("parameters", "values"), [(p[0], p.values) for p in self.points]
        return Report(
            lambda: {"target": self.target, "points": [dict(zip(fields, p)) for p in points]},
            lambda: Records.of(fields, points),
            lambda: [Grid(self._rows(), [*self.values, *self.titles])],
        )

    def _rows(self) -> Iterator[list[Cell]]:
        texts = {name: dict(zip(own, told_apart(own, 10))) for name, own in self.values.items()}
        for point in self.points:
            row: list[Cell] = [texts[name][number] for name, number in point.parameters.items()]
            for value, measure in zip(point.values.values(), self.measures.values()):
                missing = "no value" if measure == "value" else "impossible findings"
                row.append(missing if value is None else number_text(value, measure))
            has_bar = [*self.measures.values()] == ["probability"]
            yield [*row, Bar(point.value)] if has_bar and point.value is not None else row


def sweep(
    network: Network,
    target: Target | Sequence[Target] | None = None,
    given: Given = None,
    *,
    vary: Mapping[str, Values],
    **options: Unpack[Asking],
) -> Sweep:
    """The answers to some questions for each value of one or two parameters.

    Args:
        network: The model.
        target: What to follow, such as `"Condition=present"`, `"X > 3"` or `"E(Loss)"`; or a list.
            For a model with decisions, None means the best expected utility.
        given: The findings.
        vary: By parameter, a list of values, or a text: `"1%,10%"`, `"0..1"` or `"0..1:0.1"`.
        options: `likelihood`, `do`, `had`, `max_memory` and `max_operations`, as for `query`.

    >>> network = bnet.load("networks/screening.bn")
    >>> vary = {"prevalence": "1%,10%"}
    >>> found = bnet.sweep(network, "Condition=present", "Test=positive", vary=vary)
    >>> [round(point.probability, 4) for point in found.points]
    [0.161, 0.6786]
    """
    given, options = listed(given), reusable(options)
    followed = {
        text: Followed(network, own, given, options) for text, own in several(target).items()
    }
    values, grid = points_of(network, vary)
    places = [dict(zip(values, numbers)) for numbers in product(*values.values())]
    labels, columns = [], []
    for own in followed.values():
        own.note_strategy()
        found = own.at(grid, "Sweeping")
        if not found.is_valid.all() or np.isnan(found.values).all():
            own.raise_fault(places[int(found.is_valid.argmin())])
        labels.append(found.label)
        columns.append([None if math.isnan(value) else value for value in found.values.tolist()])
    points = list(map(Point, places, columns[0]))
    for point, row in zip(points, zip(*columns)):
        point.values = dict(zip(followed, row))
    return Sweep(labels[0], values, points, {text: own.measure for text, own in followed.items()})


def points_of(
    network: Network, vary: Mapping[str, Values]
) -> tuple[dict[str, list[float]], dict[str, Array]]:
    """Each parameter's values; and all their combinations, with the last varying fastest."""
    if not 1 <= len(by_parameter(vary)) <= 2:
        raise QueryError(f"a sweep varies one or two parameters, not {len(vary)}")
    check_parameters(network, vary)
    values = {}
    for name, written in vary.items():
        is_whole = moves_in_jumps(network, name)
        values[name] = [value for item in ranges_in(written) for value in _range(item, is_whole)]
    _checked_count(math.prod(map(len, values.values())))
    grids = np.meshgrid(*values.values(), indexing="ij")
    return values, {name: grid.ravel() for name, grid in zip(values, grids)}


def _checked_count(count: int) -> int:
    if count > MAX_POINTS:
        raise TooLarge(f"a sweep has at most {MAX_POINTS:,} points, not {min(count, 1e300):.6g}")
    if not count:
        raise QueryError("a sweep needs at least one value for each parameter")
    return count


def _range(item: list[float], whole: bool) -> list[float]:
    if len(item) == 1:
        return item
    first, last, *steps = [Decimal(repr(number)) for number in item]
    step = steps[0] if steps else (last - first) / _DEFAULT_STEPS
    if whole and not steps and first == int(first) and last == int(last) and last > first + 1:
        step = Decimal(max(1, round(step)))
    if step <= 0 or last < first:
        raise QueryError(f"the range `{item[0]:g}..{item[1]:g}` must go upward, in steps above 0")
    count = _checked_count(int((last - first) / step + Decimal("1e-9")) + 1)
    return [float(first + step * number) for number in range(count)]
