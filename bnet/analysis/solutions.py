"""Finds the values of a parameter that give a wanted posterior."""

import math
from dataclasses import dataclass
from typing import Unpack

from bnet import progress
from bnet.analysis.roots import Survey
from bnet.analysis.target import Target, subject
from bnet.compiler import evaluate_number
from bnet.errors import QueryError
from bnet.inference import Given, Options
from bnet.inference.events import attempt_split, log_event_split
from bnet.inference.findings import listed
from bnet.model import Network

_REACH = 1e6  # without a range, how far the search goes, in multiples of the value or of 1


@dataclass(frozen=True)
class Solutions:
    target: str
    parameter: str
    solutions: list[float]
    stretches: list[tuple[float, float]]  # where it stays at the wanted value, or within rounding
    searched: tuple[float, float]  # the values for which the model and the findings are possible
    reachable: tuple[float, float]  # the least and the greatest probability that was met


def solve(
    network: Network,
    target: Target,
    given: Given = None,
    *,
    parameter: str,
    equals: float | str,
    between: tuple[float | str, float | str] | None = None,
    **options: Unpack[Options],
) -> Solutions:
    """Each value of `parameter` at which the target's probability `equals` the wanted one."""
    wanted, given = evaluate_number(equals), listed(given)
    if not 0 <= wanted <= 1:
        raise QueryError(f"a probability is from 0 to 1, not {wanted:g}")
    if parameter not in network.parameters:
        network.with_parameters({parameter: 0})  # says what there is instead
    if network.recipe and parameter in network.recipe.structural:
        raise QueryError(
            f"`{parameter}` sets a range, an index or an event, so the posterior moves in jumps",
            help="`sweep` shows it for each value",
        )
    label = subject(network, target, given, **options).label
    odds: dict[float, float] = {}

    def gap(value: float) -> float:
        progress.report("Solving")
        if not (changed := network.recipe and network.recipe.vary(network, {parameter: value})):
            return math.nan
        _, event, case = subject(changed, target, given, **options)
        if (logs := attempt_split(case, event)) is None:
            return math.nan
        odds[value] = float(logs[0]) - float(logs[1])
        if wanted in (0, 1):
            return float(odds[value] != (math.inf if wanted else -math.inf))
        return max(-1e300, min(1e300, odds[value] - math.log(wanted) + math.log1p(-wanted)))

    survey = Survey(gap, _points(network.parameters[parameter], between))
    if not (defined := survey.defined):
        _, event, case = subject(network, target, given, **options)
        log_event_split(case, event)
        raise QueryError("the model is faulty, or the findings impossible, for all of this range")
    if survey.is_level_at_zero:
        raise QueryError(f"P({label}) is {wanted:g} whatever the value of `{parameter}`")
    zeros, stretches = survey.zeros()
    solutions = [_tidied(survey, zero) for zero in zeros]
    least, most = (
        math.exp(min(x, 0)) / (1 + math.exp(-abs(x)))
        for x in (min(odds.values()), max(odds.values()))
    )
    return Solutions(
        label, parameter, solutions, stretches, (defined[0], defined[-1]), (least, most)
    )


def _tidied(survey: Survey, zero: float) -> float:
    """Prefer 0.05 to 0.049999999999999996 when it is as good."""
    short = float(f"{zero:.12g}")
    return short if abs(survey(short)) <= max(abs(survey(zero)), 1e-14) else zero


def _points(value: float, between: tuple[float | str, float | str] | None) -> list[float]:
    """Evenly spread points, and more toward both ends, where small chances have large effects."""
    tails = [10.0**-power for power in (2, 2.5, 3, 3.5, *range(4, 16))]
    shares = [*[n / 40 for n in range(41)], *tails, *[1 - t for t in tails], 1e-30, 1e-100, 1e-300]
    if between is not None:
        low, high = map(evaluate_number, between)
        if not low < high:
            raise QueryError(f"the range to search must go upward, not from {low:g} to {high:g}")
        return [low, high, *[min(high, low + (high - low) * share) for share in shares]]
    scale = max(1, abs(value))
    growing = [10 ** (step / 4) for step in range(-8, round(4 * math.log10(_REACH * scale)) + 1)]
    near = [value + scale * step / 4 for step in range(-8, 9)]
    return [*shares, *growing, *near, *[-x for x in (*growing, *tails[::4])]]
