"""Reads numbers that are given from outside a model: `10%`, `1/3`, or a range such as `0..1`."""

import re
from collections.abc import Iterable, Mapping
from decimal import Decimal, localcontext
from itertools import pairwise
from numbers import Integral, Rational, Real
from typing import TypeAlias

from bnet.compiler.expressions import ExpressionResolver
from bnet.compiler.scope import Copy, Names, Scope
from bnet.errors import QueryError
from bnet.numbers.decimals import CONTEXT
from bnet.numbers.parameters import Parameters
from bnet.syntax.parser import parse_alone
from bnet.syntax.source import Abandoned, Fault, Source

Values: TypeAlias = str | Iterable[float | str]  # "0..1", "0..1:0.1", "1%,10%", or a list

_RANGE = re.compile(r"(.+?)\.\.(.+?)(?:(?:\s+step\s+|:)(.+))?")


def decimal_value(value: float | str, name: str | None = None) -> Decimal:
    text = str(int(value)) if isinstance(value, Integral) else str(value)
    if isinstance(value, Real) and not isinstance(value, Rational):
        if abs(number := float(value)) <= 1e308:
            return Decimal(repr(number))
        text = repr(number)
    source, parameters = Source(text), Parameters({})
    purpose = f", for `{name}`," if name else ""
    try:
        with localcontext(CONTEXT):
            written = ExpressionResolver(source, ()).formula(parse_alone(source, "cell"))
            formula = Scope(Copy(Names(parameters), source)).constant(written)
            result = parameters.number(formula)
            if parameters.swallowing([formula], parameters.lookup):
                raise QueryError(f"`{text}`{purpose} has a term that is too small to be held")
            return result
    except Abandoned as fault:
        if isinstance(fault, Fault) and fault.code == "arithmetic":
            raise QueryError(fault.message + purpose.rstrip(",")) from None
        hint = "write a decimal point" if "," in text else "write one such as 0.05, 5% or 1/3"
        raise QueryError(f"`{text}`{purpose} is not a number", help=hint) from None


def decimal_values(values: Mapping[str, float | str]) -> dict[str, Decimal]:
    return {name: decimal_value(value, name) for name, value in values.items()}


def evaluate_number(text: float | str) -> float:
    return float(decimal_value(text))


def ranges_in(written: Values) -> list[list[float]]:
    """Each item of a list such as `1%,10%` or `0..1:0.1`: a number, or two ends and any step."""
    if not isinstance(written, str):
        return [
            [evaluate_number(x)] for x in (written if isinstance(written, Iterable) else [written])
        ]
    items = [(_RANGE.fullmatch(item.strip()), item) for item in written.split(",")]
    return [
        [evaluate_number(x) for x in (own.groups() if own else [item]) if x is not None]
        for own, item in items
    ]


def range_ends(span: Values) -> tuple[float, float]:
    """For a search, which covers all that lies between the first value and the last."""
    if len(ends := [end for item in ranges_in(span) for end in item[:2]]) < 2:
        raise QueryError(f"`{span}` is not a range", help="write its two ends, as in 0..1")
    for low, high in pairwise(ends):
        if not low < high:
            raise QueryError(f"the range must go upward, not from {low:g} to {high:g}")
    return ends[0], ends[-1]
