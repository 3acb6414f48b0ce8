"""Statements about nodes that are true or false in each outcome."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from bnet.diagnostics import Diagnostic


@dataclass(frozen=True, slots=True)
class In:
    """A discrete node is in one of these states, given by position."""

    node: str
    states: frozenset[int]


@dataclass(frozen=True, slots=True)
class Threshold:
    """A Gaussian node is above this value."""

    node: str
    value: float


@dataclass(frozen=True, slots=True)
class Measured:
    """A Gaussian node was observed at this value. It can only be a condition, joined by `and`."""

    node: str
    value: float


@dataclass(frozen=True, slots=True)
class Not:
    event: "Event"


@dataclass(frozen=True, slots=True)
class AllOf:
    events: tuple["Event", ...]


@dataclass(frozen=True, slots=True)
class AnyOf:
    events: tuple["Event", ...]


@dataclass(frozen=True, slots=True)
class Count:
    """The number of these events that hold is from `least` to `most`."""

    events: tuple["Event", ...]
    least: int
    most: int


Event: TypeAlias = In | Threshold | Measured | Not | AllOf | AnyOf | Count


class Question(NamedTuple):
    """`P(event | given)`. Each condition comes with its text, for messages."""

    event: Event
    given: tuple[tuple[str, Event], ...] = ()


class Expectation(NamedTuple):
    """An `expect` line. `text` is the line as written, and `place` is where to report it."""

    question: Question
    value: float
    tolerance: float  # absolute
    text: str
    place: Diagnostic


def atoms(event: Event) -> Iterator[In | Threshold | Measured]:
    """The statements about single nodes, from left to right."""
    if isinstance(event, In | Threshold | Measured):
        yield event
    else:
        for part in (event.event,) if isinstance(event, Not) else event.events:
            yield from atoms(part)


def mentioned(*events: Event) -> tuple[str, ...]:
    """The nodes that events speak of, in order of first mention."""
    return tuple(dict.fromkeys(atom.node for event in events for atom in atoms(event)))
