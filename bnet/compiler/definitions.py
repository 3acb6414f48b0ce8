"""The typed form of a file's statements."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple, TypeAlias

from bnet.numbers.formulas import Condition, Formula, Range, Reference, Word, leaves
from bnet.numbers.row_forms import Row
from bnet.syntax.source import Site, Source
from bnet.syntax.tree import Numbers, Program

# By parent, a state or None for `*`; or None for `else`.
Labels: TypeAlias = tuple[Word | None, ...] | None


class Rows:
    """A table between braces, or the one row after `~`."""

    def __init__(
        self,
        labels: list[Labels],
        rows: list[Row | None],  # None after a fault
        heads: list[Site],  # where each row starts
        at: Site,
        braces: bool,
        damaged: bool = False,  # a row could not be read, so a gap proves nothing
    ) -> None:
        self.labels, self.rows, self.heads, self.at = labels, rows, heads, at
        self.braces, self.damaged = braces, damaged
        self.text = at.source.text[at.start : at.end]
        self.leaves = leaves(x for row in rows if row for x in (*row.cells, row.worth) if x)


class PlainRows:
    """Numbers still as text. `resolve` gives their rows one by one, which shows a fault's place."""

    def __init__(self, numbers: Numbers, resolve: Callable[[Numbers], Rows]) -> None:
        self.numbers, self._resolve = numbers, resolve

    @cached_property
    def resolved(self) -> Rows:
        return self._resolve(self.numbers)


class Cause(NamedTuple):
    condition: Condition | None  # None for the leak
    effect: Row


GATES = ("noisy_or", "noisy_max")


class Gate(NamedTuple):
    causes: tuple[Cause, ...]
    is_or: bool
    at: Site


class Whenever(NamedTuple):
    condition: Condition


class Equation(NamedTuple):
    value: Formula


class Like(NamedTuple):
    original: Reference


class ToCome:
    """`~ ?`"""


class Choice:
    """A decision's."""


Body: TypeAlias = Rows | PlainRows | Gate | Whenever | Equation | Like | ToCome | Choice


class Valued(NamedTuple):
    """`low = 1` or `young = 0..40`."""

    name: str
    value: Formula | Range


class States(NamedTuple):
    """The list after a node's name. For `bins`, the numbers in it are edges."""

    items: tuple[Word | Formula | Range | Valued, ...]
    is_binned: bool
    is_whole: bool
    uses_index: bool
    at: Site


class HeadPiece(NamedTuple):
    name: str
    indices: tuple[tuple[Word | None, Formula | Range], ...]  # each with its counter


class Head(NamedTuple):
    """What a statement declares. `name` leaves the indices out."""

    name: str
    pieces: tuple[HeadPiece, ...]  # none for a plain name
    at: Site


class NodeDefinition:
    def __init__(
        self,
        head: Head,
        states: tuple[str, ...] | States | None,
        given: tuple[Reference, ...],
        body: Body | None,  # None after a fault
        is_utility: bool,
        start: int,
        labels: tuple[str, str, tuple[str, ...]],  # its description, title and submodel
    ) -> None:
        self.head, self.states, self.given, self.body = head, states, given, body
        self.is_utility, self.start, self.labels = is_utility, start, labels


class Setting(NamedTuple):
    """A parameter's value, and how sure it is."""

    value: Formula
    prior: Row | None = None


class ParameterDefinition(NamedTuple):
    head: Head
    settings: tuple[Setting, ...]  # one for each member, or one for all
    uses: frozenset[str]  # the names in it, without indices
    start: int


class Binding(NamedTuple):
    """One `name = value` after `with`. There are several values between parentheses."""

    target: Reference
    values: tuple[Formula, ...]
    uses: frozenset[str]


class UseDefinition(NamedTuple):
    head: Head
    module: "Module"
    bindings: tuple[Binding, ...]
    start: int


class Query(NamedTuple):
    """One question. `P(...)` has a condition as its subject, and the others a formula."""

    name: str  # one of `QUESTIONS`
    subject: Whenever | Equation
    level: Formula | None  # of a quantile
    given: tuple[tuple[str, Condition, str], ...]  # each with its text, and `do`, `had` or nothing
    at: Site


class Test(NamedTuple):
    """An `expect` line. In its two sides, a `Value` stands for the query with that text."""

    sides: tuple[Formula, ...]
    queries: dict[str, Query]
    within: Formula | None
    at: Site


class Module:
    """A file, resolved once however many copies are made of it."""

    def __init__(self, source: Source, program: Program) -> None:
        self.source, self.program, self.title, self.description = source, program, "", ""
        self.parameters: list[ParameterDefinition] = []  # each after those it uses
        self.statements: list[NodeDefinition | UseDefinition] = []
        self.tests: list[Test] = []
        self.node_names: set[str] = set()  # without indices
        self.faulty = set(program.unreadable)  # names whose statements could not be resolved
