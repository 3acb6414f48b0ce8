"""What can be asked in the language itself: `P(...)`, `E(...)`, a quantile, and `expect` lines."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from bnet.diagnostics import Diagnostic
from bnet.model.events import Event, mentioned
from bnet.model.nodes import Array, Node, Term, Utility


class Premise(NamedTuple):
    """One of a question's own conditions. `world` is `do` or `had`, or empty for a finding."""

    text: str
    event: Event
    world: str = ""


class Question(NamedTuple):
    """`P(event | given)`."""

    event: Event
    given: tuple[Premise, ...] = ()
    parameters: frozenset[str] = frozenset()  # with other values of these it reads otherwise

    @property
    def nodes(self) -> tuple[str, ...]:
        """Those that it asks about."""
        return mentioned(self.event)


class Stake(NamedTuple):
    """A term's values, as weights times some of the numbers in a utility's one row."""

    utility: str
    places: Any
    weights: Any = 1


def stakes_of(name: str, utility: Utility) -> Iterator[tuple[Term, Stake]]:
    start = 0
    for term in utility.terms:
        places = np.arange(start, start := start + term.values.size)
        yield term, Stake(name, places.reshape(term.values.shape))


class MeanQuestion(NamedTuple):
    """`E(the sum of the terms | given)`."""

    terms: tuple[Term, ...]
    given: tuple[Premise, ...] = ()
    parameters: frozenset[str] = frozenset()
    stakes: tuple[Stake | None, ...] = ()  # by term, for those that come from utilities

    @classmethod
    def of_utilities(cls, nodes: Iterable[Node]) -> "MeanQuestion":
        utilities = [(n.name, own) for n in nodes if isinstance(own := n.distribution, Utility)]
        pairs = [pair for utility in utilities for pair in stakes_of(*utility)]
        return cls(tuple([term for term, _ in pairs]), stakes=tuple([own for _, own in pairs]))

    @property
    def nodes(self) -> tuple[str, ...]:
        """Those that it asks about."""
        return tuple([name for term in self.terms for name in term.nodes])

    def moved(self, rows: Mapping[str, Array]) -> dict[int, Term]:
        """By place, the terms that other rows of the utilities move, with any axis for a batch."""
        return {
            place: term._replace(values=own.weights * rows[own.utility][..., 0, :][..., own.places])
            for place, (term, own) in enumerate(zip(self.terms, self.stakes))
            if own and own.utility in rows
        }

    def with_rows(self, rows: Mapping[str, Array]) -> "MeanQuestion":
        moved = self.moved(rows)
        return self._replace(terms=tuple([moved.get(n, x) for n, x in enumerate(self.terms)]))


class TailQuestion(NamedTuple):
    """The quantile that leaves a share `tail` above it or below it, or the mean of that share.

    It is that of `scale` times the node, plus `offset`. `skips` are as for a `Term`.
    """

    node: str
    tail: float
    is_upper: bool
    is_mean: bool
    given: tuple[Premise, ...] = ()
    parameters: frozenset[str] = frozenset()
    scale: float = 1.0
    offset: float = 0.0
    skips: frozenset[str] = frozenset()

    @property
    def nodes(self) -> tuple[str, ...]:
        return (self.node,)


AnyQuestion: TypeAlias = Question | MeanQuestion | TailQuestion


class Expectation(NamedTuple):
    """An `expect` line. `text` is the line as written, and `place` is where to report it."""

    sides: tuple[Any, ...]  # each a `bnet.numbers.calculations.Calculation`
    questions: Mapping[str, AnyQuestion]  # those of both sides, by their texts
    tolerance: float | None  # absolute
    text: str
    place: Diagnostic
