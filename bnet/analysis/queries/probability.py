"""Answers a question, such as `P(event | conditions)`, or arithmetic on several."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from bnet.analysis.exact import exact_answer
from bnet.analysis.queries.grids import note_coarse_grids
from bnet.analysis.targets import Measure, Subject, knowing, measure_of, number_text
from bnet.analysis.worlds import Estimating, World, reusable
from bnet.compiler import compile_calculation, compile_question
from bnet.errors import BnetError, QueryError
from bnet.findings.conditions import Options
from bnet.findings.parsing import Given
from bnet.inference.approximate import offering_samples, sampling_in
from bnet.model import AnyQuestion, Computed, Helper, MeanQuestion, Network, Question
from bnet.numerals import fraction_text, with_margin
from bnet.report import Records, Report, Result
from bnet.results.numerics import from_log_odds

if TYPE_CHECKING:
    from bnet.inference.approximate.questions import Sampling
    from bnet.numbers.calculations import Calculation


@dataclass(frozen=True)
class Answer(Result):
    """What `ask` returns."""

    question: str
    value: float
    measure: Measure
    fraction: Fraction | None = None  # if it was asked for
    margin: float | None = None  # the half-width of a 95% interval, if it was sampled
    draws: int | None = None

    def report(self) -> Report:
        data = {"question": self.question, self.measure: self.value}
        sides, ending = [self.question, number_text(self.value, self.measure)], []
        if self.margin is not None:
            from bnet.results.estimates import chance_text, draws_line

            data |= {"margin": self.margin, "draws": self.draws or 0}
            shown = chance_text if self.measure == "probability" else with_margin
            sides[1], ending = shown(self.value, self.margin), [draws_line(self.draws or 0)]
        if self.fraction is not None:
            data["fraction"] = text = fraction_text(self.fraction)
            sides[1:] = [text, *sides[1:]] if self.fraction.denominator > 1 else [text]
        return Report(
            lambda: data,
            lambda: Records(list(data), [list(data.values())]),
            lambda: [" = ".join(sides), *ending],
        )


def ask(
    network: Network,
    question: str,
    given: Given = None,
    *,
    fractions: bool = False,
    **options: Unpack[Estimating],
) -> Answer:
    """The answer to a question, or to arithmetic on questions, as a result that can be reported.

    Args:
        network: The model.
        question: Its text, such as `"P(A = a | B = b)"` or `"E(A | do(B = b)) - E(A)"`.
        given: Findings beside the question's own conditions.
        fractions: Whether to work out `fraction` too, in exact arithmetic.
        options: `likelihood`, `do`, `had`, the budgets and `approximate`, as for `query`.

    >>> network = bnet.load("networks/screening.bn")
    >>> bnet.ask(network, "P(Condition = present | Test = positive)", fractions=True).fraction
    Fraction(19, 118)
    """
    (network, given), sampling = knowing(network, given), sampling_in(options, fractions)
    calculation, kept = compile_calculation(network, question), reusable(options)
    compiled = {text: compile_question(network, text) for text in calculation.questions}
    subjects = {text: _subject(network, own, given, kept) for text, own in compiled.items()}
    measure = measure_of(next(iter(compiled.values())) if calculation.lone else None)
    value, fraction = _answered(calculation, subjects, sampling), None
    if sampling:
        sampled: Any = value
        return Answer(question.strip(), float(value), measure, None, sampled.margin, sampled.draws)
    if fractions:
        exact = {text: exact_answer(network, own.scenario, text) for text, own in subjects.items()}
        fraction = calculation.fraction(exact)
        value = value if calculation.lone else float(fraction)  # floats may cancel
    return Answer(question.strip(), value, measure, fraction)


def probability(
    network: Network, question: str | Question, given: Given = None, **options: Unpack[Estimating]
) -> float:
    """The probability of an event.

    Args:
        network: The model.
        question: A text such as `"P(Disease = Y | A = present or B = present)"`.
        given: Findings beside the question's own conditions.
        options: `likelihood`, `do`, `had`, the budgets and `approximate`, as for `query`.

    >>> round(bnet.probability(bnet.load("networks/monty_hall.bn"), "P(Car = Pick)"), 4)
    0.3333
    """
    compiled = compile_question(network, question) if isinstance(question, str) else question
    if isinstance(compiled, MeanQuestion):
        raise QueryError("`E(...)` is a mean, not a probability", help="call bnet.expectation")
    if not isinstance(compiled, Question):
        raise QueryError(f"`{question}` is not a probability", help="call bnet.ask")
    sampling = sampling_in(options)
    return _answered(None, {"": _subject(network, compiled, given, options)}, sampling)


def expectation(
    network: Network,
    question: str | MeanQuestion,
    given: Given = None,
    **options: Unpack[Estimating],
) -> float:
    """The mean of a numeric node, a utility or an expression.

    Args:
        network: The model.
        question: A text such as `"E(Loss | Fire = yes)"` or `"E(A + B)"`.
        given: Findings beside the question's own conditions.
        options: `likelihood`, `do`, `had`, the budgets and `approximate`, as for `query`.

    >>> round(bnet.expectation(bnet.load("networks/unknown_bias.bn"), "E(Bias | Toss[1] = H)"), 4)
    0.67
    """
    network, given = knowing(network, given)
    compiled = compile_question(network, question) if isinstance(question, str) else question
    if isinstance(compiled, Question):
        raise QueryError("`P(...)` is a probability, not a mean", help="call bnet.probability")
    if not isinstance(compiled, MeanQuestion):
        raise QueryError(f"`{question}` is not `E(...)`", help="call bnet.ask")
    sampling = sampling_in(options)
    return _answered(None, {"": _subject(network, compiled, given, options)}, sampling)


def answer(
    network: Network, side: "Calculation", questions: Mapping[str, AnyQuestion], options: Options
) -> float:
    """The value of one side of an `expect` line."""
    subjects = {text: _subject(network, questions[text], None, options) for text in side.questions}
    return _calculated(side, subjects)


def _subject(network: Network, question: AnyQuestion, given: Given, options: Options) -> Subject:
    world = World(network, given, options, question.nodes, question.given)
    return Subject("", question, world.scenario())


def _answered(
    calculation: "Calculation | None", subjects: Mapping[str, Subject], sampling: "Sampling | None"
) -> float:
    if sampling:
        from bnet.analysis.queries.estimates import calculated

        return calculated(calculation, subjects, sampling)
    try:
        return _calculated(calculation, subjects)
    except BnetError as error:
        raise offering_samples(error) from None


def _calculated(calculation: "Calculation | None", subjects: Mapping[str, Subject]) -> float:
    if not calculation or calculation.lone:
        return _value(*subjects.values())
    return calculation.value({text: _level(about) for text, about in subjects.items()})


def _value(about: Subject) -> float:
    level = _level(about)
    return float(from_log_odds(np.array(level))) if isinstance(about.question, Question) else level


def _level(about: Subject) -> float:
    level, (_, question, case) = about.level(), about
    if isinstance(question, MeanQuestion):
        used = [axis for term in question.terms for axis in term.axes]
    else:
        used, nodes = [*question.nodes], case.original.nodes
        if isinstance(question, Question):
            # A comparison at an interval's edge is exact, but one of a computed value is not.
            used = [n for n in question.nodes if type(nodes[n].distribution) is Computed]
            used += [n for name in question.nodes if isinstance(name, Helper) for n in name.reads]
    note_coarse_grids(case, used, {})
    return level
