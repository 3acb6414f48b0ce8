"""The syntax tree: what the parser makes, and what importers build for the printer.

`start` and `end` are offsets into `Source.text`, and `text[start:end]` is the part as written:

- An expression takes in the parentheses around it, which leave no other trace in the tree.
- A body runs from its `~`, `=`, `when` or `{` to its last token, which for a table is the `}`.
- A statement runs from its first word to its last token, without the comments around it.

A tree that was built, and not parsed, leaves them at 0.
"""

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
    """A word, a number or a sign. In a tree, a name has the type NAME and no quotes.

    The other types that stand as expressions are NUMBER, REST, UNIFORM, ELSE, STAR and QMARK.
    """

    type: str
    text: str
    start: int = 0
    end: int = 0


class Operation(NamedTuple):
    r"""Any expression with parts. `marks` holds the tokens that go with the operands.

    | type | marks |
    |---|---|
    | `or`, `and`, `compare`, `in`, `add`, `multiply`, `power`, `range` | the signs between them |
    | `labelled` (`sd: 2`), `valued` (`low = 1`), `path` (`Train.Pump`) | the signs between them |
    | `not`, `sign` | the sign before its one operand; in `x not in y` it stands inside |
    | `call`, `member` (`Pump[2]`) | the name before the brackets |
    | `conditioned` (`P(a \| b, c)`) | the bar; its operands are the call and the conditions |
    | `group` (a list in parentheses), `bins` | the word `whole`, if a list of states has it |
    """

    type: str
    operands: tuple["Expression", ...]
    marks: tuple[Token, ...] = ()
    start: int = 0
    end: int = 0


Expression: TypeAlias = Token | Operation


class Row(NamedTuple):
    labels: tuple[Expression, ...]
    cells: tuple[Expression, ...]
    worth: Expression | None = None

    @property
    def start(self) -> int:
        return (self.labels or self.cells)[0].start

    @property
    def end(self) -> int:
        return (self.worth or self.cells[-1]).end


class Rows(NamedTuple):
    """A table between braces, or the one row after `~`."""

    rows: list[Row]
    braces: bool
    start: int = 0
    end: int = 0
    damaged: bool = False  # a row could not be read, so a gap proves nothing
    close: int = -1  # the offset of `}`, if it was found


class Numbers(NamedTuple):
    """A body of plain numbers, as the text of each row's labels and of each row's cells.

    A row's cells may be `uniform`, or end with `rest` or a `worth`. The row after `~` has no
    labels. Only `parse(source, bulk=True)` gives these in place of `Rows`.
    """

    labels: tuple[str, ...]
    cells: tuple[str, ...]
    start: int = 0
    end: int = 0


class Condition(NamedTuple):
    """What follows `when`."""

    event: Expression
    start: int = 0
    end: int = 0


class Equation(NamedTuple):
    """What follows the `=` of a node or a utility."""

    value: Expression
    start: int = 0
    end: int = 0


Body: TypeAlias = Rows | Numbers | Condition | Equation


class Index(NamedTuple):
    span: Expression
    counter: Token | None = None  # the `i` of `[i in 1..n]`


class Segment(NamedTuple):
    """A declared name, or a piece of one between dots, with what its brackets hold."""

    name: Token
    indices: tuple[Index, ...] = ()


class Head(NamedTuple):
    """What a statement declares. `name` leaves the indices out."""

    name: Token
    segments: tuple[Segment, ...] = ()  # none for a plain name


class Declaration(NamedTuple):
    """A `node`, `decision` or `utility`."""

    head: Head
    states: Operation | None  # a `group` or `bins`
    given: tuple[Expression, ...]
    body: Body | None
    role: str = "node"
    like: Expression | None = None
    title: str = ""
    submodel: tuple[str, ...] = ()
    start: int = 0
    end: int = 0

    @property
    def name(self) -> Token:
        return self.head.name


class Item(NamedTuple):
    """A parameter's value, and the distribution that says how sure it is."""

    value: Expression
    prior: Expression | None = None


class Parameter(NamedTuple):
    head: Head
    items: tuple[Item, ...]
    start: int = 0
    end: int = 0

    @property
    def name(self) -> Token:
        return self.head.name


class Binding(NamedTuple):
    """One `name = value` after `with`."""

    target: Expression
    value: Expression


class Use(NamedTuple):
    head: Head
    path: Token
    bindings: tuple[Binding, ...] = ()
    start: int = 0
    end: int = 0


class Expect(NamedTuple):
    question: Expression
    value: Expression
    within: Expression | None = None
    start: int = 0
    end: int = 0


class Title(NamedTuple):
    name: Token
    start: int = 0
    end: int = 0


Statement: TypeAlias = Title | Parameter | Declaration | Use | Expect


class Program(NamedTuple):
    titles: list[Title]
    parameters: list[Parameter]
    declarations: list[Declaration]
    uses: list[Use]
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


def state_text(expression: Expression) -> str | None:
    """A state as it is written: a name, or a number with or without a minus."""
    if isinstance(expression, Token):
        return expression.text if expression.type in ("NAME", "NUMBER") else None
    if expression.type == "sign" and expression.marks[0].text == "-":
        (number,) = expression.operands
        if isinstance(number, Token) and number.type == "NUMBER":
            return f"-{number.text}"
    return None


def base_name(reference: Expression) -> str:
    """The name in a reference, without its indices."""
    if isinstance(reference, Token):
        return name_of(reference) or ""
    if reference.type == "path":
        return ".".join(map(base_name, reference.operands))
    return reference.marks[0].text if reference.type == "member" else ""


def covering(expressions: tuple[Expression, ...]) -> Place:
    return Place(expressions[0].start, expressions[-1].end)
