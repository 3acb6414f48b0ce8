"""Resolves names, expands repeats, evaluates cells and checks: from text to a network."""

from collections.abc import Mapping
from decimal import localcontext

from bnet.compiler.arithmetic import CONTEXT
from bnet.compiler.events import EventReader
from bnet.compiler.recipe import TextRecipe
from bnet.compiler.scope import QuestionScope
from bnet.compiler.values import decimal_value
from bnet.errors import QueryError
from bnet.model import Network, Question
from bnet.syntax.lines import parse_alone
from bnet.syntax.source import Abandoned, Source


def compile_text(
    text: str, file: str | None = None, params: Mapping[str, float | str] | None = None
) -> Network:
    return TextRecipe(text, file, {}).build(params or {})


def compile_question(network: Network, text: str) -> Question:
    source = Source(text, "<question>")
    try:
        with localcontext(CONTEXT):
            query = parse_alone(source, "question")
            return EventReader(QuestionScope(source, network)).question(query)
    except Abandoned as fault:
        source.report(fault)
        raise source.error(QueryError) from None


def evaluate_number(text: float | str) -> float:
    """A number such as `0.05`, `5%` or `1/3`."""
    return float(decimal_value(text))
