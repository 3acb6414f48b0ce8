"""Follows a posterior as parameters vary."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from itertools import product
from typing import NamedTuple, Unpack

from bnet import progress
from bnet.analysis.records import Records
from bnet.analysis.target import Target, subject
from bnet.compiler import evaluate_number
from bnet.errors import ImpossibleEvidence, QueryError, TooLarge
from bnet.inference import Given, Options
from bnet.inference.events import event_probability
from bnet.inference.findings import listed
from bnet.model import Network

MAX_POINTS = 100_000
_DEFAULT_STEPS = 20
_RANGE = re.compile(r"(.+?)\.\.(.+?)(?:(?:\s+step\s+|:)(.+))?")


class Point(NamedTuple):
    parameters: dict[str, float]
    probability: float | None  # None where the findings are impossible


@dataclass(frozen=True)
class Sweep(Records):
    target: str
    values: dict[str, list[float]]
    points: list[Point]  # the last parameter varies fastest

    def records(self) -> list[Point]:
        return self.points


def sweep(
    network: Network,
    target: Target,
    given: Given = None,
    *,
    vary: Mapping[str, str | Iterable[float | str]],
    **options: Unpack[Options],
) -> Sweep:
    """A target's probability for each value, given as a list, `1%,10%`, `0..1` or `0..1:0.1`."""
    if not 1 <= len(vary) <= 2:
        raise QueryError(f"a sweep varies one or two parameters, not {len(vary)}")
    structural = network.recipe.structural if network.recipe else frozenset()
    values = {name: _values(written, name in structural) for name, written in vary.items()}
    count = _checked_count(math.prod(map(len, values.values())))
    given, label, points, clash = listed(given), "", list[Point](), None
    for numbers in product(*values.values()):
        progress.report("Sweeping", len(points) / count)
        parameters = dict(zip(values, numbers))
        label, event, case = subject(network.with_parameters(parameters), target, given, **options)
        try:
            points.append(Point(parameters, event_probability(case, event)))
        except ImpossibleEvidence as error:
            points.append(Point(parameters, None))
            clash = error
    if clash and all(point.probability is None for point in points):
        raise clash
    return Sweep(label, values, points)


def _checked_count(count: int) -> int:
    if count > MAX_POINTS:
        raise TooLarge(f"a sweep has at most {MAX_POINTS:,} points, not {min(count, 1e300):.6g}")
    if not count:
        raise QueryError("a sweep needs at least one value for each parameter")
    return count


def _values(written: str | float | Iterable[float | str], whole: bool) -> list[float]:
    if not isinstance(written, str):
        return list(map(evaluate_number, written if isinstance(written, Iterable) else [written]))
    return [value for part in written.split(",") for value in _range(part, whole)]


def _range(text: str, whole: bool) -> list[float]:
    if not (match := _RANGE.fullmatch(text.strip())):
        return [evaluate_number(text)]
    first, last, *steps = [Decimal(repr(evaluate_number(part))) for part in match.groups() if part]
    step = steps[0] if steps else (last - first) / _DEFAULT_STEPS
    if whole and not steps and first == int(first) and last == int(last) and last > first + 1:
        step = Decimal(max(1, round(step)))
    if step <= 0 or last < first:
        raise QueryError(f"the range `{text}` must go upward, in steps above 0")
    count = _checked_count(int((last - first) / step + Decimal("1e-9")) + 1)
    return [float(first + step * number) for number in range(count)]
