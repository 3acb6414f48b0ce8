"""Turns the cells of one row into numbers: probabilities, or the terms of a normal."""

import decimal
from collections.abc import Callable, Container, Sequence
from decimal import Decimal

from bnet.compiler.arithmetic import MOST_DIGITS, ONE, ZERO, Lookup, evaluate
from bnet.compiler.scope import Scope
from bnet.model import ROW_TOLERANCE
from bnet.numerals import counted
from bnet.syntax.mistakes import decimal_commas
from bnet.syntax.source import Fault
from bnet.syntax.tree import (
    Expression,
    Operation,
    Token,
    called,
    covering,
    name_of,
)

Cells = tuple[Expression, ...]

_DIGITS = (38, 114, MOST_DIGITS)
_SMALLEST, _AGREEMENT = Decimal("4.9e-324"), Decimal("1e-20")
_TOLERANCE = Decimal(repr(ROW_TOLERANCE))
_NORMAL = "write `normal(0, sd: 2)` or `normal(0, variance: 4)`"


class RowReader:
    """With `exact`, numbers keep all their digits and are not checked: that is for derivatives."""

    def __init__(self, scope: Scope, exact: bool = False) -> None:
        self.scope, self.source, self.exact = scope, scope.source, exact

    def _accurately(self, compute: Callable[[], list[Decimal]], cells: Cells) -> list[Decimal]:
        """Compute again with more digits while a result may be mere rounding."""
        context, earlier = decimal.getcontext(), [ZERO] * len(cells)
        try:
            for context.prec in _DIGITS[self.exact :]:
                context.clear_flags()
                values = compute()
                if context.prec < MOST_DIGITS and not context.flags[decimal.Inexact]:
                    return values
                noise = Decimal(1).scaleb(20 - context.prec)
                doubtful = [
                    place
                    for place, (cell, value, before) in enumerate(zip(cells, values, earlier))
                    if cell.type != "NUMBER"
                    and abs(value) < noise
                    and not abs(value - before) < abs(value) * _AGREEMENT
                ]
                if not doubtful:
                    return values
                earlier = values
        finally:
            context.prec = MOST_DIGITS
        return [ZERO if place in doubtful else value for place, value in enumerate(values)]

    def probabilities(self, cells: Cells, size: int, lookup: Lookup) -> list[Decimal]:
        if len(cells) == 1 and cells[0].type == "UNIFORM":
            return [ONE / size] * size
        if len(cells) != size:
            raise self._miscounted(cells, size)
        rests = [place for place, cell in enumerate(cells) if cell.type == "REST"]
        if len(rests) > 1:
            raise Fault("rest", "a row can hold `rest` only once", cells[rests[1]])

        def compute() -> list[Decimal]:
            values = self.source.each(
                lambda cell: ZERO if cell.type == "REST" else evaluate(self.source, cell, lookup),
                cells,
            )
            if rests:
                values[rests[0]] = ONE - sum(values)
            return values

        values = self._accurately(compute, cells)
        if rests and -_TOLERANCE <= values[rests[0]] < 0 and not self.exact:
            values[rests[0]] = ZERO
        total = sum(values, ZERO)
        if self.exact:
            return [value / total for value in values]
        self._check(cells, values, total)
        return values

    def _miscounted(self, cells: Cells, size: int) -> Fault:
        if len(cells) == 1 and cells[0].type in ("group", "call"):
            evaluate(self.source, cells[0], self.scope.lookup)
        message = f"this row has {counted(len(cells), 'cell')} for {counted(size, 'state')}"
        hint = "`rest` stands for what is left" if len(cells) == size - 1 else None
        fault = Fault("row-length", message, covering(cells), hint)
        return self._or_comma(fault, cells) if len(cells) > size else fault

    def _or_comma(self, fault: Fault, cells: Cells) -> Fault:
        return next(decimal_commas(self.source, covering(cells)), fault)

    def _check(self, cells: Cells, values: list[Decimal], total: Decimal) -> None:
        for cell, value in zip(cells, values):
            if cell.type != "REST" and not 0 <= value <= 1 + _TOLERANCE:
                plain = cell.type == "NUMBER" and 2 <= value <= 100 and value == round(value)
                hint = f"for a percentage, write `{value}%`" if plain else None
                message = f"a probability is from 0 to 1, not {float(value):.10g}"
                raise self._or_comma(Fault("probability", message, cell, hint), cells)
            if 0 < value < _SMALLEST:
                message = f"this probability is {value:.3g}, which is too small to be held"
                raise Fault("probability", message, cell)
        if (left := min(values)) < 0:
            message = f"the other cells add up to {float(1 - left):.10g}, leaving `rest` below 0"
            raise Fault("row-sum", message, covering(cells))
        if abs(total - 1) > _TOLERANCE:
            rounded = abs(total - 1) < 0.011 and len(set(values)) == 1
            hint = "write `rest` for one of the cells"
            hint = f"write `1/{len(cells)}` for each cell, or `uniform`" if rounded else hint
            message = f"this row adds up to {float(total):.10g}, not 1"
            raise Fault("row-sum", message, covering(cells), hint)

    def normal(self, cells: Cells, inputs: Sequence[str], lookup: Lookup) -> list[Decimal]:
        """The intercept, a weight for each input, and the variance."""
        call = cells[0]
        if len(cells) > 1 or called(call) != "normal" or not isinstance(call, Operation):
            raise Fault("normal", "each row of a Gaussian node is one normal", call, _NORMAL)
        arguments = dict(map(_labelled, call.operands))
        mean = arguments.pop(None if None in arguments else "mean", None)
        if len(call.operands) != 2 or not mean or arguments.keys() not in ({"sd"}, {"variance"}):
            message = "a normal takes its mean, then its spread labelled `sd:` or `variance:`"
            fault = Fault("normal", message, call, _NORMAL)
            raise self._or_comma(fault, cells) if len(call.operands) > 2 else fault
        ((label, spread),) = arguments.items()
        if name := next(iter(self._inputs_in(spread, inputs)), None):
            message = f"the spread cannot depend on the Gaussian node `{name}`"
            raise Fault("nonlinear", message, spread, "only the mean can, and linearly")

        def compute() -> list[Decimal]:
            terms = self._linear(mean, set(inputs), lookup)
            weights = [terms.get(name, ZERO) for name in ("", *inputs)]
            return [evaluate(self.source, spread, lookup), *weights]

        width, *weights = self._accurately(compute, (spread,))
        variance = width * width if label == "sd" else width
        if width <= 0:
            raise Fault("spread", f"`{label}` is above 0, not {float(width):.10g}", spread)
        if not 1e-300 <= variance <= 1e300 or max(map(abs, weights)) > 1e300:
            raise Fault("spread", "a variance is from 1e-300 to 1e300, and a mean below that", call)
        return [*weights, variance]

    def _inputs_in(self, expression: Expression, inputs: Container[str]) -> list[str]:
        return [name for name in self.scope.mentions(expression).values() if name in inputs]

    def _linear(self, mean: Expression, inputs: set[str], lookup: Lookup) -> dict[str, Decimal]:
        """The weight of each input, with the intercept under the empty name."""
        if not (names := self._inputs_in(mean, inputs)):
            return {"": evaluate(self.source, mean, lookup)}
        if mean.type in ("NAME", "member") or not isinstance(mean, Operation):
            return {names[0]: ONE}
        signs = ["+"] * (mean.type != "sign") + [mark.text for mark in mean.marks]
        if mean.type in ("add", "sign"):
            terms: dict[str, Decimal] = {}
            for sign, operand in zip(signs, mean.operands):
                for name, weight in self._linear(operand, inputs, lookup).items():
                    terms[name] = terms.get(name, ZERO) + (weight if sign == "+" else -weight)
            return terms
        varying = [place for place, o in enumerate(mean.operands) if self._inputs_in(o, inputs)]
        if mean.type != "multiply" or len(varying) > 1 or signs[varying[0]] == "/":
            message = f"{self.source.quote(mean)} is not linear in the Gaussian node `{names[0]}`"
            hint = "a mean is a sum of terms such as `2 * X`; others have no exact answer"
            raise Fault("nonlinear", message, mean, hint)
        inner = mean.operands[varying[0]]
        others = [Token("NUMBER", "1", *inner[-2:]) if o is inner else o for o in mean.operands]
        factor = evaluate(self.source, mean._replace(operands=tuple(others)), lookup)
        return {name: factor * w for name, w in self._linear(inner, inputs, lookup).items()}


def _labelled(argument: Expression) -> tuple[str | None, Expression]:
    if isinstance(argument, Operation) and argument.type == "labelled":
        return name_of(argument.operands[0]) or "", argument.operands[1]
    return None, argument
