"""What a node can be: its states, and the numbers that they stand for."""

from collections.abc import Sequence
from decimal import Decimal
from functools import cached_property
from itertools import pairwise

import numpy as np

from bnet.diagnostics import listing
from bnet.model import Intervals, Kind, Levels, Scale, state_number
from bnet.numbers.decimals import CONTEXT, ONE, ZERO, meant, numeral
from bnet.numbers.error_bounds import Bounded, bounded
from bnet.numbers.formulas import Formula, Word
from bnet.syntax.source import Fault, Site


class Domain:
    """`marks` holds the values, or the edges, with the digits that names and floats lack."""

    def __init__(
        self,
        states: tuple[str, ...],
        scale: Scale | None = None,
        marks: Sequence[Decimal] | None = None,
        kind: Kind = Kind.DISCRETE,
        is_exact: bool = True,  # or else the marks are floats that stand for irrational numbers
    ) -> None:
        self.states, self.scale, self.given_marks, self.kind = states, scale, marks, kind
        self.size, self.is_exact = len(states), is_exact
        self.formula: Formula | None = None  # of a computed node whose states come from midpoints
        self.skips: frozenset[str] = frozenset()  # other such nodes, written out in that formula
        self.is_too_long = False  # to write out, so that `formula` is only a stand-in
        self.has_mass_at_zero = False  # as a compound has, though it is spread elsewhere

    @cached_property
    def marks(self) -> Sequence[Decimal] | None:
        if self.given_marks is not None:
            return self.given_marks
        if self.scale is not None:
            floats = self.scale.values if isinstance(self.scale, Levels) else self.scale.edges
            return [meant(Decimal(repr(float(number)))) for number in floats]
        if self.states and all(state_number(state) is not None for state in self.states):
            return [meant(state_value(state)) for state in self.states]
        return None

    @cached_property
    def values(self) -> Sequence[Decimal] | None:
        """The states as numbers. An interval stands for its midpoint."""
        if not (self.marks and isinstance(self.scale, Intervals)):
            return self.marks
        if not (self.marks[0].is_finite() and self.marks[-1].is_finite()):
            return None
        return [CONTEXT.divide(CONTEXT.add(low, high), 2) for low, high in self.ends]

    @cached_property
    def ends(self) -> list[tuple[Decimal, Decimal]]:
        """The least and the greatest value of each interval. Other states have none."""
        if not isinstance(self.scale, Intervals):
            return []
        if not self.scale.is_whole:
            return list(pairwise(self.marks or ()))
        lows, highs = [[Decimal(repr(x)) for x in ends.tolist()] for ends in self.scale.ends()]
        return list(zip(lows, highs))

    @cached_property
    def is_spread(self) -> bool:
        """Whether a state leaves its value open."""
        return any(low < high for low, high in self.ends)

    @property
    def is_whole(self) -> bool:
        return isinstance(self.scale, Intervals) and self.scale.is_whole

    def of_whole_numbers(self) -> "Domain":
        """The same intervals, holding only those."""
        assert isinstance(self.scale, Intervals)
        return Domain(self.states, Intervals(self.scale.edges, True), self.given_marks)

    def with_mass_at_zero(self) -> "Domain":
        twin = Domain(self.states, self.scale, self.given_marks)
        twin.has_mass_at_zero = True
        return twin

    @cached_property
    def bounded(self) -> Bounded:
        with np.errstate(all="ignore"):
            return bounded(self.values or ())

    def numbers(self, node: str, at: Site) -> Sequence[Decimal]:
        if self.values is not None:
            return self.values
        if self.marks:
            state = self.states[-1 if self.marks[0].is_finite() else 0]
            message = f"`{node}` has no value as a number, because its interval `{state}` is open"
            hint = "an interval stands for its midpoint; give it two ends"
            raise Fault("not-numeric", message, at, hint)
        word = next(state for state in self.states if state_number(state) is None)
        message = f"`{node}` has no value as a number, because its state `{word}` is not one"
        hint = f"`({node} = {word})` counts as 1 or 0; or give each state a value: `{word} = 1`"
        raise Fault("not-numeric", message, at, hint)

    @cached_property
    def _by_name(self) -> dict[str, int]:
        return {state: place for place, state in enumerate(self.states)}

    @cached_property
    def _by_value(self) -> dict[Decimal, int | None]:
        """None for a value that two states have."""
        numbers = [None if state_number(s) is None else state_value(s) for s in self.states]
        places: dict[Decimal, int | None] = {}
        for place, number in enumerate(
            self.values or () if isinstance(self.scale, Levels) else numbers
        ):
            if number is not None:
                places[number] = None if number in places else place
        return places

    def place(self, word: Word) -> int | None:
        """The position of a state, by its name or, for a number, by its value."""
        if not (word.text or word.is_name):
            return None
        if word.is_name or word.text in self._by_name:
            return self._by_name.get(word.text)
        return self._by_value.get(state_value(word.text))

    def described(self, node: str) -> str:
        """A hint about its states."""
        if not self.size:
            return f"`{node}` is Gaussian"
        numbers = "; their values count too" if self.scale else ""
        return f"those of `{node}` are {listing(self.states, 12)}{numbers}"

    def is_like(self, other: "Domain") -> bool:
        """Whole numbers may stand in for any numbers in the same intervals."""
        own, theirs = [x.edges if type(x) is Intervals else x for x in (self.scale, other.scale)]
        return (self.states, own, self.kind) == (other.states, theirs, other.kind)


def state_value(state: str) -> Decimal:
    try:
        return numeral(state)
    except ArithmeticError:  # its exponent is beyond all use
        return Decimal(state_number(state) or 0)


GAUSSIAN, UTILITY = Domain((), kind=Kind.GAUSSIAN), Domain((), kind=Kind.UTILITY)
BINARY = Domain(("0", "1"), marks=(ZERO, ONE))
