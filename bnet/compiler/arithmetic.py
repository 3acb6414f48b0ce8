"""Evaluates arithmetic in decimal, so that `1 - 0.95` is 0.05 and `rest` loses no digits."""

import decimal
from collections.abc import Callable
from decimal import Decimal
from functools import lru_cache

from bnet.diagnostics import nearest
from bnet.syntax.source import Fault, Source
from bnet.syntax.tree import Expression, Operation, Token

Lookup = Callable[[Expression], Decimal]

ZERO, ONE = Decimal(0), Decimal(1)
# Enough to subtract from 1 and still leave any number that a float can hold.
MOST_DIGITS = 400
CONTEXT = decimal.Context(
    MOST_DIGITS,
    Emin=-99_999,
    Emax=99_999,
    traps=[decimal.InvalidOperation, decimal.DivisionByZero, decimal.Overflow, decimal.Underflow],
)
_LARGEST = Decimal("1e308")

FUNCTIONS: dict[str, Callable[..., Decimal]] = {
    "exp": Decimal.exp,
    "log": Decimal.ln,
    "sqrt": Decimal.sqrt,
    "abs": Decimal.copy_abs,
    "logistic": lambda x: 1 / (1 + (-x).exp()),
    "min": lambda *values: min(values),
    "max": lambda *values: max(values),
}
DISTRIBUTIONS = ("normal", "noisy_or", "noisy_max")
QUANTIFIERS = ("any", "all", "count")


@lru_cache(maxsize=4096)
def numeral(text: str) -> Decimal:
    if text.endswith("%"):
        return CONTEXT.scaleb(CONTEXT.create_decimal(text[:-1]), -2)
    return CONTEXT.create_decimal(text)


def evaluate(source: Source, expression: Expression, lookup: Lookup) -> Decimal:
    """The value, within a float's range. `lookup` gives that of a name or a member."""
    value = _value(source, expression, lookup)
    if not -_LARGEST <= value <= _LARGEST:
        raise _out_of_range(source, expression)
    return value


def _value(source: Source, expression: Expression, lookup: Lookup) -> Decimal:
    kind = expression.type
    try:
        if kind == "NAME" or kind == "member":
            return lookup(expression)
        if isinstance(expression, Token):
            if kind == "NUMBER":
                return numeral(expression.text)
        elif kind in _OPERATIONS:
            if kind == "call":
                _check_call(source, expression)
            operands = [_value(source, operand, lookup) for operand in expression.operands]
            if (value := _OPERATIONS[kind](expression.marks, operands)).is_finite():
                return value
            raise decimal.InvalidOperation
    except (decimal.Overflow, decimal.Underflow):
        raise _out_of_range(source, expression) from None
    except ArithmeticError:
        reason = "it divides by zero" if kind == "multiply" else "it is undefined for these numbers"
        message = f"{source.quote(expression)} has no value: {reason}"
        raise Fault("arithmetic", message, expression) from None
    raise _not_a_number(source, expression)


def _add(signs: tuple[Token, ...], values: list[Decimal]) -> Decimal:
    total = values[0]
    for sign, value in zip(signs, values[1:]):
        total = total + value if sign.text == "+" else total - value
    return total


def _multiply(signs: tuple[Token, ...], values: list[Decimal]) -> Decimal:
    total = values[0]
    for sign, value in zip(signs, values[1:]):
        total = total * value if sign.text == "*" else total / value
    return total


_OPERATIONS: dict[str, Callable[[tuple[Token, ...], list[Decimal]], Decimal]] = {
    "add": _add,
    "multiply": _multiply,
    "sign": lambda signs, values: _add(signs, [ZERO, *values]),
    "power": lambda _, values: values[0] ** values[1] if values[1] else ONE,
    "call": lambda names, values: FUNCTIONS[names[0].text](*values),
}


def _check_call(source: Source, call: Operation) -> None:
    name, count = call.marks[0].text, len(call.operands)
    if name in DISTRIBUTIONS:
        raise Fault("misplaced", f"`{name}(...)` is a whole distribution, not one number", call)
    if name in QUANTIFIERS:
        raise _not_a_number(source, call)
    if name not in FUNCTIONS:
        match = "log" if name == "ln" else nearest(name, [*FUNCTIONS, *DISTRIBUTIONS])
        hint = f"did you mean `{match}`?" if match else f"there are {', '.join(FUNCTIONS)}"
        raise Fault("unknown-function", f"there is no function `{name}`", call.marks[0], hint)
    if not count or (count > 1 and name not in ("min", "max")):
        wanted = "at least one number" if name in ("min", "max") else "one number"
        raise Fault("arguments", f"`{name}` takes {wanted}, not {count}", call)


def _out_of_range(source: Source, expression: Expression) -> Fault:
    message = f"{source.quote(expression)} is beyond the range of numbers, 1e-308 to 1e308"
    return Fault("arithmetic", message, expression)


def _not_a_number(source: Source, expression: Expression) -> Fault:
    hints = {
        "REST": "`rest` stands alone as one cell of a row",
        "UNIFORM": "`uniform` stands alone as a whole row",
        "STAR": "`*` stands for any state, before a row's colon",
        "ELSE": "`else:` starts the last row of a table",
        "group": "write the cells without parentheses, and numbers with a decimal point",
    }
    hint = hints.get(expression.type, "an event goes after `when`, in a gate or in `P(...)`")
    return Fault("misplaced", f"{source.quote(expression)} is not a number", expression, hint)
