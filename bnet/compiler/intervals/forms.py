"""What is compared: a formula over intervals, apart from the text and the names that gave it.

Cuts divide the numbers into bands. Band 2k lies just below cut k, and band 2k + 1 is that cut.
"""

from collections.abc import Iterable
from fractions import Fraction
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from bnet.model import Function, FunctionTable, Helper, Input
from bnet.printing import trees
from bnet.syntax.tree import Expression

HALVINGS = 6
PIECES = 2**HALVINGS  # of an interval, as the states of a position
MOST_LOST = 0.011  # the share of a variance that may be left out: that of ten equal intervals

Cuts: TypeAlias = tuple[Fraction, ...]
# An operand's number, a constant, or a function's name and then its arguments.
Tree: TypeAlias = int | float | tuple[Any, ...]


class TooFine(Exception):
    """Working this out would pass a limit."""


class Operand(NamedTuple):
    """The ends of a node's intervals, or the values of a function twice over.

    An open interval is given a finite stand-in, since it is only used where any would do.
    """

    source: str | Function
    ends: tuple[tuple[Fraction, Fraction], ...]
    is_whole: bool = False

    def halved(self, times: int) -> tuple["Operand", list[Fraction]]:
        """With each interval in 2^times pieces, and the share of its interval that each holds."""
        pieces = [(low, high, Fraction(1)) for low, high in self.ends]
        for _ in range(times):
            pieces = [half for piece in pieces for half in self._halves(*piece)]
        ends = tuple([(low, high) for low, high, _ in pieces])
        return self._replace(ends=ends), [share for *_, share in pieces]

    def _halves(
        self, low: Fraction, high: Fraction, share: Fraction
    ) -> list[tuple[Fraction, Fraction, Fraction]]:
        if not self.is_whole or low == high:
            return [(low, (middle := (low + high) / 2), share / 2), (middle, high, share / 2)]
        middle = Fraction((low + high) // 2)
        lower = share * (middle - low + 1) / (high - low + 1)
        return [(low, middle, lower), (middle + 1, high, share - lower)]


class Addend(NamedTuple):
    """A weight times some operands, by number. Only the last of them may be an interval."""

    weight: Fraction
    operands: tuple[int, ...]


class Form(NamedTuple):
    """Forms with the same text are one quantity. A linear one has addends, and others a tree."""

    text: str
    operands: tuple[Operand, ...]
    addends: tuple[Addend, ...] = ()
    tree: Tree = 0.0
    is_rational: bool = False

    @property
    def spread(self) -> list[str]:
        """The nodes whose values it spreads."""
        return [x.source for x in self.operands if isinstance(x.source, str)]

    @property
    def is_monotone(self) -> bool:
        """Whether it spreads one value, and moves with that in one way whatever the others are."""
        if len(self.spread) != 1 or not self.addends:
            return False
        own = [
            x
            for x in self.addends
            if x.operands and type(self.operands[x.operands[-1]].source) is str
        ]
        factors = [self.operands[number] for addend in own for number in addend.operands[:-1]]
        is_positive = all(low >= 0 for operand in factors for low, _ in operand.ends)
        return is_positive and len({addend.weight > 0 for addend in own}) == 1


class Band(NamedTuple):
    """The recipe of a helper whose state is the band of a form.

    `skips` are the computed nodes whose formulas it reads in place of their states. With a
    `refusal` it has no table, so the model opens, and only the questions that need it are refused.
    """

    form: Form
    cuts: Cuts
    skips: frozenset[str] = frozenset()
    refusal: str = ""

    @property
    def band(self) -> Expression:
        """As a formula in the language."""
        value = trees.infix(trees.number(1), "*", trees.verbatim(self.form.text, "add"))
        cuts = [trees.numeral(str(cut)) for cut in self.cuts]
        return trees.chain("+", [trees.infix(value, s, cut) for cut in cuts for s in (">=", ">")])


class Position(NamedTuple):
    """The recipe of a helper whose state is the piece of its interval that holds a node's value."""

    operand: Operand


class Point(NamedTuple):
    """The recipe of a helper whose state is one of the points of a quadrature of an interval."""

    operand: Operand
    position: Helper | None  # none for whole numbers, whose pieces are not even


class Sharing(NamedTuple):
    """A function that picks a row, and each row's shares of the bands."""

    function: Function
    rows: list[dict[int, Fraction | float]]


class Steps:
    """A function that is put together from others."""

    def __init__(self) -> None:
        self.steps: list[FunctionTable] = []

    def add(self, inputs: Iterable[Input], outputs: Any, size: int) -> int:
        self.steps.append(FunctionTable(tuple(inputs), np.asarray(outputs, np.int32), size))
        return len(self.steps) - 1

    def read(self, source: str | Function) -> Input:
        if isinstance(source, str):
            return source
        start = len(self.steps)
        for inputs, outputs, size in source.steps:
            self.add([x + start if isinstance(x, int) else x for x in inputs], outputs, size)
        return len(self.steps) - 1

    def function(self) -> Function:
        return Function(tuple(self.steps))


def tabulated(inputs: Iterable[Input], outputs: Any, size: int) -> Function:
    """A function of one step."""
    return Function((FunctionTable(tuple(inputs), np.asarray(outputs, np.int32), size),))


def relabelled(function: Function, results: Any, size: int) -> Function:
    """The function, with `results[n]` wherever it gave n."""
    *steps, (inputs, outputs, _) = function.steps
    return Function((*steps, *tabulated(inputs, np.asarray(results)[outputs], size).steps))
