"""Sampled answers to questions, and to arithmetic on them."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

from bnet.analysis.targets import Subject
from bnet.errors import QueryError
from bnet.inference.approximate import questions
from bnet.inference.approximate.questions import Sampling
from bnet.model import MeanQuestion, Question
from bnet.results.estimates import Estimate

if TYPE_CHECKING:
    from bnet.numbers.calculations import Calculation

_ATTEMPTS = 2  # the first tells how narrow each question's margin must be


def _estimate(about: Subject, sampling: Sampling) -> Estimate:
    match question := about.question:
        case Question():
            return questions.probability(about.scenario, question.event, sampling)
        case MeanQuestion():
            return questions.mean(about.scenario, question.terms, sampling)
    raise QueryError(
        "a quantile or a tail's mean is not sampled",
        help="ask for the node's posterior, or for the chance of lying beyond a value",
    )


def calculated(
    calculation: "Calculation | None", subjects: Mapping[str, Subject], sampling: Sampling
) -> Estimate:
    """Each question has draws of its own, so their errors are independent."""
    if not calculation or calculation.lone:
        (about,) = subjects.values()
        found = _estimate(about, sampling)
        is_chance = isinstance(about.question, Question)
        sampling.note_shortfall(found.margin, questions.MARGIN if is_chance else math.inf)
        return found
    margins: dict[str, float | None] = dict.fromkeys(subjects)
    for _ in range(_ATTEMPTS):
        share = 1 / (_ATTEMPTS * len(subjects))
        parts = {
            text: _estimate(about, sampling._replace(margin=margins[text], share=share))
            for text, about in subjects.items()
        }
        value, margin = _combined(calculation, parts)
        if not sampling.margin or margin <= sampling.margin:
            break
        ratio = 0.8 * sampling.margin / margin
        margins = {text: ratio * own.margin or None for text, own in parts.items()}
    sampling.note_shortfall(margin, math.inf)
    return Estimate(value, margin, sampling.runs.draws)


def _combined(calculation: "Calculation", parts: Mapping[str, Estimate]) -> tuple[float, float]:
    """The value, and its margin from moving each answer to the two ends of its own."""

    def level(text: str, number: float) -> float:
        if calculation.questions[text] != "P":
            return float(number)
        if 0 < number < 1:
            return math.log(number) - math.log1p(-number)
        return math.inf if number > 0 else -math.inf

    levels = {text: level(text, own) for text, own in parts.items()}
    value, squares = calculation.value(levels), 0.0
    for text, own in parts.items():
        ends = [level(text, own + side * own.margin) for side in (-1, 1)]
        try:
            moved = [calculation.value(levels | {text: end}) for end in ends]
        except QueryError:
            moved = [math.inf, math.inf]
        # Around a pole, both ends lie nearer to 0 than the middle does.
        has_pole = moved[0] * moved[1] < 0 and abs(value) > max(map(abs, moved))
        if has_pole or not math.isfinite(step := max([abs(end - value) for end in moved])):
            raise QueryError(
                f"the draws leave `{text}` too uncertain for this arithmetic",
                help="give a smaller --margin",
            )
        squares += step**2
    return value, math.sqrt(squares)
