"""Arithmetic on the answers to questions, such as `E(A) - E(B)` or a ratio of probabilities.

A probability comes as its log odds, so neither it nor its complement underflows. As with a table's
rows, floats serve where their error bounds allow, and decimals for the rest.
"""

import decimal
import math
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from decimal import Decimal, localcontext
from typing import Any, NamedTuple

import numpy as np

from bnet.errors import QueryError
from bnet.model import Array
from bnet.numbers.arithmetic import DECIMALS, ERROR_BOUNDS, FRACTIONS, evaluate
from bnet.numbers.decimals import CONTEXT, ONE, ZERO
from bnet.numbers.derivatives import Dual, Duals
from bnet.numbers.error_bounds import UNDERFLOW, Bounded, bounded_floats
from bnet.numbers.formulas import Formula, Leaf, Value, parameters_in
from bnet.numbers.functions import OPERATIONS
from bnet.numbers.parameters import Parameters
from bnet.numbers.table_rows import Exact
from bnet.syntax.source import Abandoned, Fault, Site

_NOISE = 1e-13  # the share of an answer that may be rounding
_ACCURACY = 1e-9
_WIDE: Any = {"Emin": decimal.MIN_EMIN, "Emax": decimal.MAX_EMAX}


class _Noisy(Duals):
    """Each slope is the rounding in its value. A sum that is no larger counts as 0."""

    def call(self, function: str, *values: Dual) -> Dual:
        if function in OPERATIONS and OPERATIONS[function].is_rounding:
            value, noise = values[0].value, values[0].slope
            if noise and abs((half := (2 * value).to_integral() / 2) - value) <= 4 * abs(noise):
                values = (Dual(half, ZERO), *values[1:])
        try:
            return super().call(function, *values)
        except ArithmeticError:  # a kink has a value all the same
            return Dual(DECIMALS.call(function, *[x.value for x in values]), ZERO)

    def summed(self, signs: str, terms: list[Dual]) -> Dual:
        total, noise = super().summed(signs, terms).value, sum([abs(x.slope) for x in terms])
        return Dual(ZERO if abs(total) <= noise else total, noise)


class Calculation(NamedTuple):
    """`levels` always has each question's answer by its text: log odds for a probability."""

    formula: Formula  # in which a `Value` is the question with that text
    questions: Mapping[str, str]  # by text, its name: `P`, `E`, `quantile` or `tail_mean`
    parameters: Parameters

    @property
    def lone(self) -> str | None:
        """The name of the question, if there is no arithmetic."""
        return self.questions[self.formula.node] if isinstance(self.formula, Value) else None

    @property
    def uses(self) -> list[str]:
        """The parameters behind its own arithmetic."""
        return self.parameters.behind(parameters_in([self.formula]))

    def value(self, levels: Mapping[str, float]) -> float:
        with _naming_faults():
            return self._value(levels, self.parameters)

    @np.errstate(all="ignore")
    def values(self, levels: Mapping[str, Array], points: Mapping[str, Array]) -> Array:
        """At some values of the parameters. NaN where it has no value."""
        answers = {text: self._bounded(text, own) for text, own in levels.items()}
        known = self.parameters.over(
            ERROR_BOUNDS, {n: bounded_floats(x) for n, x in points.items()}
        )
        found = evaluate(self.formula, ERROR_BOUNDS, _lookup(answers, known))
        is_known = ~np.isnan(list(levels.values())).any(0)
        is_sure = (found.error <= _ACCURACY * abs(found.value)) & np.isfinite(found.value)
        values = np.where(is_known & is_sure, found.value, np.nan)
        for place in np.flatnonzero(is_known & ~is_sure).tolist():
            with suppress(Abandoned), localcontext(CONTEXT, **_WIDE):
                point = {name: Decimal(repr(own.item(place))) for name, own in points.items()}
                here = {text: own.item(place) for text, own in levels.items()}
                values[place] = self._value(here, self.parameters.changed(point))
        return values

    def share(self, levels: Mapping[str, float], by: str) -> float:
        """The slope by a parameter, or by the logarithm of a question, as a share of the value.

        Whichever of the two is 0 is taken plainly.
        """
        duals = Duals(DECIMALS)
        with _naming_faults():
            answers = {
                text: Dual(value := self._decimal(text, level), (value or ONE) * (text == by))
                for text, level in levels.items()
            }
            moved = {} if by in levels else {by: Dual(self.parameters.values[by], ONE)}
            lookup = _lookup(answers, self.parameters.over(duals, moved))
            try:
                slope = evaluate(self.formula, duals, lookup).slope
            except Fault as fault:
                message = f"{self.formula.at.quote} is not smooth here"
                raise Fault("arithmetic", message, fault.place) from None
            return float(slope / Decimal(self._value(levels, self.parameters) or 1))

    def fraction(self, answers: Mapping[str, Any]) -> Any:
        """From each question's fraction."""
        with _naming_faults():
            exact, number = Exact(self.parameters), self.parameters.lookup
            lookup = _lookup(answers, lambda leaf: exact.given(number(leaf), leaf.at))
            return evaluate(self.formula, FRACTIONS, lookup)

    def _bounded(self, text: str, levels: Array) -> Bounded:
        if self.questions[text] != "P":
            return Bounded(levels, np.where(_has_underflowed(levels), 1, _NOISE) * abs(levels))
        holds, fails = 1 / (1 + np.exp(-levels)), 1 / (1 + np.exp(levels))
        floor = UNDERFLOW * np.isfinite(levels)
        return Bounded(holds, _NOISE * holds + floor, Bounded(fails, _NOISE * fails + floor))

    def _decimal(self, text: str, level: float) -> Decimal:
        if self.questions[text] != "P":
            return Decimal(level)
        if math.isinf(level):
            return ONE * (level > 0)
        return 1 / (1 + Decimal(-level).exp(decimal.Context(20, **_WIDE)))

    def _value(self, levels: Mapping[str, float], parameters: Parameters) -> float:
        found = self._from_levels(levels, parameters)
        for text, level in levels.items():
            if self.questions[text] != "P" and _has_underflowed(level) and not self.lone:
                other = self._from_levels({**levels, text: 2 * level}, parameters)
                if not math.isclose(found, other, rel_tol=_ACCURACY):
                    message = f"`{text}` is too near 0 for floating point"
                    raise Fault("arithmetic", message, self.formula.at)
        return found

    def _from_levels(self, levels: Mapping[str, float], parameters: Parameters) -> float:
        answers = {}
        for place, (text, level) in enumerate(levels.items()):
            value = self._decimal(text, level)
            size = value * (1 - value) if self.questions[text] == "P" else value
            # Unequal shares, or the rounding would cancel in a ratio.
            answers[text] = Dual(value, size * Decimal(_NOISE / 2 * math.cos(2.4 * place)))
        numbers = _Noisy(DECIMALS)
        found = evaluate(
            self.formula, numbers, _lookup(answers, parameters.over(numbers, {}))
        ).value
        if found and not sys.float_info.min <= abs(found) <= sys.float_info.max:
            message = f"{self.formula.at.quote} is {found:.4g}, beyond the range of floating point"
            raise Fault("arithmetic", message, self.formula.at, "ask for its `log10(...)`")
        return float(found) + 0.0


def _has_underflowed(mean: Any) -> Any:
    return (mean != 0) & (abs(mean) < sys.float_info.min)


def _lookup(answers: Mapping[str, Any], parameter: Callable[[Leaf], Any]) -> Callable[[Leaf], Any]:
    return lambda leaf: answers[leaf.node] if isinstance(leaf, Value) else parameter(leaf)


@contextmanager
def _naming_faults() -> Iterator[None]:
    try:
        with localcontext(CONTEXT, **_WIDE):
            yield
    except Fault as fault:
        assert isinstance(fault.place, Site)
        raise QueryError([fault.place.source.diagnostic(fault)]) from None
