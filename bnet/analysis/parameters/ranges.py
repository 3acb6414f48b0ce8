"""How far an answer swings over each uncertain parameter's plausible range: a tornado."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bnet.analysis.parameters.following import Followed
from bnet.analysis.parameters.priors import drawn, priors_of
from bnet.analysis.targets import Measure, number_text, title
from bnet.errors import QueryError
from bnet.numerals import significant
from bnet.report import Bar, Block, Cell, Grid, Records, Report, Result, Styled

_LEVELS = (0.025, 0.975)
_AT_ONCE = 64  # parameters, since each of them needs a value at every point


class Swing(NamedTuple):
    """The ends of a parameter's central 95%, and the answer at each, with the others as written."""

    parameter: str
    low: float
    high: float
    at_low: float
    at_high: float

    @property
    def width(self) -> float:
        return abs(self.at_high - self.at_low)


@dataclass(frozen=True)
class Ranges(Result):
    """What `sensitivity` returns with `ranges`."""

    target: str
    value: float
    ranges: list[Swing]  # the widest first
    measure: Measure

    def report(self, top: int = 15) -> Report:
        """`top` is the number that the text lists."""
        data = {"target": self.target, self.measure: self.value}
        return Report(
            lambda: data | {"ranges": [swing._asdict() for swing in self.ranges]},
            lambda: Records(Swing._fields, self.ranges),
            lambda: self._text(top),
        )

    def _text(self, top: int) -> Iterator[Block]:
        yield Styled(
            f"{title(self.target, self.measure)} = {number_text(self.value, self.measure)}"
        )
        rows: list[list[Cell]] = []
        for swing in self.ranges[:top]:
            answers = [number_text(value, self.measure) for value in swing[3:]]
            bar = Bar(swing.width / (self.ranges[0].width or 1))
            rows.append([swing.parameter, *map(significant, swing[1:3]), *answers, bar])
        yield Grid(rows, ["parameter", "2.5%", "97.5%", "at 2.5%", "at 97.5%"], right=range(1, 5))
        if len(self.ranges) > top:
            yield "and smaller ones, which --top or --csv lists"


def over_ranges(followed: Followed) -> Ranges:
    priors, written = priors_of(followed.network), followed.network.parameters
    ends, swings = drawn(priors, np.tile(_LEVELS, (len(priors), 1))), []
    quick = [name for name in priors if followed.can_batch(name)]
    groups = [quick[start : start + _AT_ONCE] for start in range(0, len(quick), _AT_ONCE)]
    for names in [*groups, *[[name] for name in priors if not followed.can_batch(name)]]:
        # The first point has them all as written.
        points = {name: np.full(2 * len(names) + 1, written[name]) for name in names}
        for place, name in enumerate(names):
            points[name][2 * place + 1 : 2 * place + 3] = ends[name]
        value, *found = followed.at(points).values.tolist()
        if math.isnan(value):
            followed.raise_fault({})
        for name, pair in zip(names, zip(found[::2], found[1::2])):
            for end in ends[name][np.isnan(pair)].tolist():
                followed.raise_fault({name: end})
                raise QueryError(f"there is no answer at {name} = {end:.6g}")
            swings.append(Swing(name, *ends[name].tolist(), *pair))  # type: ignore[call-arg]
    swings.sort(key=lambda swing: -swing.width)
    return Ranges(followed.label, value, swings, followed.measure)
