"""Finds the values of a parameter that give a wanted posterior."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import pairwise
from typing import Unpack

import numpy as np

from bnet.analysis.parameters.following import Followed
from bnet.analysis.parameters.response import check_parameters, moves_in_jumps
from bnet.analysis.parameters.roots import Survey, starting_points
from bnet.analysis.targets import Measure, Subject, Target, number_text, title
from bnet.analysis.worlds import Asking
from bnet.compiler import evaluate_number
from bnet.compiler.values import Values, range_ends
from bnet.errors import QueryError
from bnet.findings.kinds import Holds, Reading
from bnet.findings.parsing import Given
from bnet.model import Array, MeanQuestion, Measured, Network, Question, Table, Threshold, atoms
from bnet.numerals import told_apart
from bnet.report import Records, Report, Result

_MOST_LANDMARKS = 20


@dataclass(frozen=True)
class Solutions(Result):
    """What `solve` returns."""

    target: str
    parameter: str
    solutions: list[float]
    stretches: list[tuple[float, float]]  # where it stays at the wanted value, or within rounding
    searched: tuple[float, float]  # the values for which the model and the findings are possible
    reachable: tuple[float, float]  # the least and the greatest value of the target that was met
    equals: float
    tried: int  # the number of values
    is_exhaustive: bool  # whether it is shown that `searched` holds no other solution
    measure: Measure

    def report(self) -> Report:
        ranges = [*[(value, value) for value in self.solutions], *self.stretches]
        header = [self.parameter, "up to"]
        return Report(lambda: asdict(self), lambda: Records(header, ranges), self._text)

    def _text(self) -> Iterator[str]:
        name, goal = self.parameter, f"{title(self.target, self.measure)} = {self.equals:.15g}"
        for low, high in map(told_apart, self.stretches):
            yield f"{goal}, to 11 digits, for {name} from {low} to {high}"
        for value in told_apart(self.solutions, 10):
            yield f"{goal} at {name} = {value}"
        if self.solutions or self.stretches:
            return
        span = "from {} to {}".format(*told_apart(self.searched))
        least, most = [number_text(value, self.measure) for value in self.reachable]
        what = "mean" if self.measure == "expectation" else self.measure
        if self.is_exhaustive:
            yield f"no value of {name} {span} gives {goal}"
            yield f"there, the {what} runs from {least} to {most}"
        else:
            yield f"did not find {goal} by trying {self.tried:,} values of {name} {span}"
            yield f"at those, the {what} runs from {least} to {most}; --between looks more closely"


def solve(
    network: Network,
    target: Target | None = None,
    given: Given = None,
    *,
    parameter: str,
    equals: float | str,
    between: Values | None = None,
    **options: Unpack[Asking],
) -> Solutions:
    """Each value of a parameter at which the answer to a question is the wanted one.

    Args:
        network: The model.
        target: What to follow, such as `"Condition=present"`, `"X > 3"` or `"E(Loss)"`. For a model
            with decisions, None means the best expected utility.
        given: The findings.
        parameter: The name of the parameter to solve for.
        equals: The wanted value, such as `0.5` or `"50%"`.
        between: The range to search. By default, wherever the model is valid.
        options: `likelihood`, `do`, `had`, `max_memory` and `max_operations`, as for `query`.

    >>> network = bnet.load("networks/screening.bn")
    >>> goal = {"parameter": "prevalence", "equals": 0.5}
    >>> bnet.solve(network, "Condition=present", "Test=positive", **goal).solutions
    [0.05]
    """
    response, wanted = Followed(network, target, given, options), evaluate_number(equals)
    check_parameters(network, [parameter])
    if moves_in_jumps(network, parameter):
        raise QueryError(
            f"`{parameter}` sets a range, an index or an event, so the posterior moves in jumps",
            help="`sweep` shows it for each value",
        )
    response.note_strategy()
    written, met = network.parameters[parameter], list[Array]()
    landmarks = [number for own in response.parts.values() for number in _landmarks(own.written)]
    if (is_probability := response.measure == "probability") and not 0 <= wanted <= 1:
        raise QueryError(f"a probability is from 0 to 1, not {wanted:g}")

    def gap(values: Array) -> Array:
        found = response.at({parameter: values}, "Solving")
        met.append(found.values[~np.isnan(found.values)])
        if not is_probability:
            return (found.levels - wanted) / (abs(wanted) or _typical_size(met[0]))
        if wanted in (0, 1):
            return np.where(np.isnan(found.values), np.nan, found.values != wanted)
        return (found.levels - math.log(wanted) + math.log1p(-wanted)).clip(-1e150, 1e150)

    ends = None if between is None else range_ends(between)
    points, scale = starting_points(written, ends, landmarks), min(1, abs(written)) or 1
    survey = Survey(gap, points, scale, response.can_batch(parameter))
    if not (defined := survey.defined):
        response.raise_fault({})
        raise QueryError("the model is faulty, or the findings impossible, for all of this range")
    is_monotone = _is_monotone(response, parameter)
    if survey.is_level_at_zero:
        where = "whatever the value" if is_monotone else "at every value that was tried"
        said = (
            f"{title(response.label, response.measure)} is {wanted:.15g} {where} of `{parameter}`"
        )
        raise QueryError(f"{said}, to 11 digits")
    zeros, stretches = survey.zeros()
    values = np.concatenate(met)
    searched, reachable = (defined[0], defined[-1]), (float(values.min()), float(values.max()))
    found = zeros, stretches, searched, reachable
    return Solutions(
        response.label, parameter, *found, wanted, len(defined), is_monotone, response.measure
    )


def _typical_size(values: Array) -> float:
    sizes = np.abs(values[values != 0])
    return float(np.median(sizes)) if len(sizes) else 1.0


def _is_monotone(followed: Followed, parameter: str) -> bool:
    """Whether the target is a ratio of two linear functions of the parameter, as far as is known.

    It is, when the parameter enters linearly in just one table that bears on the question.
    """
    response, (network, recipe) = followed.first, (followed.network, followed.network.recipe)
    if followed.measure == "value" or response.world.had or not response.can_batch(parameter):
        return False
    if recipe is None or network.decisions:
        return False
    about = response.written
    case, structure = about.scenario, about.scenario.structure
    relevant = case.relevant([[structure.variables[name] for name in about.question.nodes]])
    bearing = {structure.names[variable] for variable in relevant}
    bearing -= {action.node for action in case.interventions}
    if isinstance(about.question, MeanQuestion):
        bearing |= {stake.utility for stake in about.question.stakes if stake}
    degrees = recipe.degrees(parameter)
    if len(moved := bearing & degrees.keys()) != 1:
        return not moved
    return isinstance(network.nodes[min(moved)].distribution, Table) and degrees[min(moved)] <= 1


def _landmarks(about: Subject) -> list[float]:
    """The question's own numbers. A mean that meets one of them can make a narrow peak."""
    findings = about.scenario.findings
    events = [finding.event for finding in findings if isinstance(finding, Holds)]
    events += [about.question.event] if isinstance(about.question, Question) else []
    numbers = [a.value for e in events for a in atoms(e) if isinstance(a, Threshold | Measured)]
    numbers += [finding.value for finding in findings if isinstance(finding, Reading)]
    numbers = sorted(set(numbers[:_MOST_LANDMARKS]))
    return numbers + [(a + b) / 2 for a, b in pairwise(numbers)]
