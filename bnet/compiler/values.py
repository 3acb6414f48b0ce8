"""Reads a number that is given from outside a model, such as `10%` or `1/3`."""

from decimal import Decimal, localcontext
from numbers import Real

from bnet.compiler.arithmetic import CONTEXT
from bnet.compiler.scope import Scope
from bnet.errors import QueryError
from bnet.syntax.lines import parse_alone
from bnet.syntax.source import Abandoned, Source


def decimal_value(value: float | str, name: str | None = None) -> Decimal:
    text = repr(float(value)) if isinstance(value, Real) else str(value)
    source = Source(text)
    try:
        with localcontext(CONTEXT):
            return Scope(source).number(parse_alone(source, "cell"))
    except Abandoned:
        purpose = f", for `{name}`," if name else ""
        hint = "write a decimal point" if "," in text else "write one such as 0.05, 5% or 1/3"
        raise QueryError(f"`{text}`{purpose} is not a number", help=hint) from None
