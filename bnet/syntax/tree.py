"""The syntax tree. `start` and `end` are offsets into the text."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol, TypeAlias


class Placed(Protocol):
    @property
    def start(self) -> int: ...
    @property
    def end(self) -> int: ...


class Place(NamedTuple):
    start: int
    end: int


class Token(NamedTuple):
    """A word, a number or a sign. In a tree, a name has the type NAME and no quotes."""

    type: str
    text: str
    start: int
    end: int


class Operation(NamedTuple):
    """Any expression with parts.

    `marks` holds the signs of an `add`, `multiply`, `sign` or `compare`, and the name of a
    `call` or a `member`.
    """

    type: str
    operands: tuple["Expression", ...]
    marks: tuple[Token, ...]
    start: int
    end: int


Expression: TypeAlias = Token | Operation


class Row(NamedTuple):
    labels: tuple[Expression, ...]
    cells: tuple[Expression, ...]


class Rows(NamedTuple):
    """A table between braces, or the one row after `~`."""

    rows: list[Row]
    braces: bool
    damaged: bool = False  # a row could not be read, so a gap proves nothing
    close: int = -1  # the offset of `}`


class Numbers(NamedTuple):
    """A table of plain numbers, still as text: each row's labels, and each row's cells."""

    labels: list[str]
    cells: list[str]


class Condition(NamedTuple):
    """What follows `when`."""

    event: Expression


class Declaration(NamedTuple):
    """A `node` statement. States that are all plain names or numbers may come as strings."""

    name: Token
    states: tuple[str, ...] | Operation | None
    given: tuple[Expression, ...]
    body: Rows | Numbers | Condition | None
    start: int
    members: Expression | None = None
    counter: Token | None = None  # the `i` of `[i in 1..n]`
    title: str = ""
    submodel: tuple[str, ...] = ()


class Parameter(NamedTuple):
    name: Token
    value: Expression
    start: int


class Query(NamedTuple):
    name: Token
    events: tuple[Expression, ...]
    given: tuple[Expression, ...]
    start: int
    end: int


class Expect(NamedTuple):
    query: Query
    value: Expression
    within: Expression | None
    start: int
    end: int


class Title(NamedTuple):
    name: Token
    start: int


class Program(NamedTuple):
    titles: list[Title]
    parameters: list[Parameter]
    declarations: list[Declaration]
    expects: list[Expect]
    descriptions: dict[int, str]  # by the start of the statement described
    unreadable: set[str]  # names in statements with a syntax fault


def name_of(expression: Expression) -> str | None:
    """The text of a bare name."""
    return expression.text if isinstance(expression, Token) and expression.type == "NAME" else None


def called(expression: Expression) -> str | None:
    """The function that an expression calls."""
    if isinstance(expression, Operation) and expression.type == "call":
        return expression.marks[0].text
    return None


def parts(expression: Expression, kind: str) -> tuple[Expression, ...]:
    """The operands of an operation of this kind; anything else is its own only part."""
    if isinstance(expression, Operation) and expression.type == kind:
        return expression.operands
    return (expression,)


def references(expression: Expression, in_indices: bool = False) -> Iterator[Expression]:
    """The names and members in an expression, from left to right."""
    if isinstance(expression, Token):
        if expression.type == "NAME":
            yield expression
        return
    operands = expression.operands
    if expression.type == "member":
        yield expression
        if not in_indices:
            return
    elif expression.type == "labelled" and name_of(operands[0]) is not None:
        operands = operands[1:]
    for operand in operands:
        yield from references(operand, in_indices)


def covering(expressions: tuple[Expression, ...]) -> Place:
    return Place(expressions[0].start, expressions[-1].end)
