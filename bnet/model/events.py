"""Events, which are true or false in each outcome, and functions, which take one of some results.

Each may be made of the other: `(A + B > 7)` is an event about a function, and
`100 * (Total >= 30)` a function of an event.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias, assert_never

import numpy as np
from numpy.typing import NDArray


class Helper(str):
    """The name of a hidden node, such as one that says where values lie inside their intervals.

    It carries that node or the `recipe` for it, so that a question can bring helpers of its own.
    `reads` has the number of states of each node that it stands on.
    """

    recipe: Any
    reads: Mapping[str, int]

    @classmethod
    def free(
        cls,
        text: str,
        is_taken: Callable[[str], bool],
        recipe: Any = None,
        reads: Mapping[str, int] = {},
    ) -> "Helper":
        while is_taken(text):
            text += "'"
        helper = cls(text)
        helper.recipe, helper.reads = recipe, reads
        return helper


@dataclass(frozen=True, slots=True)
class In:
    """A discrete node is in one of these states, given by position."""

    node: str
    states: frozenset[int]


@dataclass(frozen=True, slots=True)
class Threshold:
    """A Gaussian node is above this value: a cut-off."""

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


@dataclass(frozen=True, slots=True)
class Yields:
    """A function gives one of these results. `text` says so in the language, as in `A + B > 7`."""

    function: "Function"
    results: frozenset[int]
    text: str = ""


Atom: TypeAlias = In | Threshold | Measured
Event: TypeAlias = Atom | Not | AllOf | AnyOf | Count | Yields
# A discrete node's name, the number of an earlier step, or an event (0 if false, 1 if true).
Input: TypeAlias = str | int | Event


class FunctionTable(NamedTuple):
    """For each combination of its inputs, one result below `size`."""

    inputs: tuple[Input, ...]
    outputs: NDArray[np.integer[Any]]  # with an axis for each input
    size: int


@dataclass(frozen=True, slots=True, eq=False)
class Function:
    """A chain of function tables, whose cost follows its partial results. The last is its own."""

    steps: tuple[FunctionTable, ...]

    @property
    def size(self) -> int:
        return self.steps[-1].size


@lru_cache(maxsize=64)
def _every_state(count: int) -> frozenset[int]:
    return frozenset(range(count))


def atoms(whole: Event | Function) -> Iterator[Atom]:
    """The statements about single nodes, from left to right.

    A node that a function reads, itself or through a helper, counts as being in any of its states.
    """
    match whole:
        case In() | Threshold() | Measured():
            yield whole
        case AllOf() | AnyOf() | Count():
            for part in whole.events:
                yield from atoms(part)
        case Not():
            yield from atoms(whole.event)
        case Yields():
            yield from atoms(whole.function)
        case Function():
            for step in whole.steps:
                for source, count in zip(step.inputs, step.outputs.shape):
                    if isinstance(source, Helper):
                        yield from [In(name, _every_state(n)) for name, n in source.reads.items()]
                    if isinstance(source, str):
                        yield In(source, _every_state(count))
                    elif not isinstance(source, int):
                        yield from atoms(source)
        case _:
            assert_never(whole)


def substituted(event: Event, change: Callable[[Event], Event]) -> Event:
    """The same `and`, `or`, `not` and counts, of what `change` makes of each thing under them."""
    match event:
        case Not():
            return Not(substituted(event.event, change))
        case AllOf() | AnyOf() | Count():
            return replace(event, events=tuple([substituted(e, change) for e in event.events]))
    return change(event)


def mentioned(*wholes: Event | Function) -> tuple[str, ...]:
    """The nodes that events and functions speak of, in order of first mention."""
    return tuple(dict.fromkeys(atom.node for whole in wholes for atom in atoms(whole)))


def renamed(whole: Event | Function, names: Mapping[str, str]) -> Any:
    """The same about other nodes."""
    match whole:
        case In() | Threshold() | Measured():
            return replace(whole, node=names.get(whole.node, whole.node))
        case AllOf() | AnyOf() | Count():
            return replace(whole, events=tuple([renamed(part, names) for part in whole.events]))
        case Not():
            return Not(renamed(whole.event, names))
        case Yields():
            return replace(whole, function=renamed(whole.function, names))
        case Function():

            def source(own: Input) -> Any:
                if isinstance(own, str):
                    return names.get(own, own)
                return own if isinstance(own, int) else renamed(own, names)

            steps = [step._replace(inputs=tuple(map(source, step.inputs))) for step in whole.steps]
            return Function(tuple(steps))
        case _:
            assert_never(whole)
