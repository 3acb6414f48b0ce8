"""Answers `P(event | conditions)`."""

from typing import Unpack

from bnet.compiler import compile_question
from bnet.inference import Given, Options, scenario
from bnet.inference.events import event_findings, event_probability
from bnet.model import Network, Question


def probability(
    network: Network, question: str | Question, given: Given = None, **options: Unpack[Options]
) -> float:
    """The value of a question such as `P(Disease = Y | A = present or B = present)`."""
    if isinstance(question, str):
        question = compile_question(network, question)
    conditions = event_findings(network, question.given)
    return event_probability(scenario(network, [given, conditions], **options), question.event)
