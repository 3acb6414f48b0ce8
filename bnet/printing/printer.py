"""Prints a tree, so that parsing the text gives that tree again."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat, zip_longest
from typing import NamedTuple, assert_never

from bnet.diagnostics import display_width
from bnet.syntax import tree
from bnet.syntax.spelling import description_lines, quoted, spell_name
from bnet.syntax.tree import Declaration, Expression, Operation, Row, Rows, Statement

INDENT = "  "
WIDTH = 100
# One long expression should not push every other row across the page.
_WIDEST_ALIGNED = 32
PLAIN_ITEM = re.compile(r'"(?:[^"\\]|\\.)*"|[^\s,:]+')  # a label or a cell of `Numbers`

# How tightly each kind of operation binds, as in grammars/bn.lark.
_ARGUMENT, _OR, _AND, _NOT, _COMPARISON, _RANGE, _SUM, _PRODUCT, _SIGN, _POWER, _ATOM = range(11)
# By kind: how it binds, and how its first operand and its others must, to need no brackets.
_BINDINGS = {
    "labelled": (_ARGUMENT, _OR, _OR),
    "or": (_OR, _NOT, _NOT),  # few readers are sure that `and` binds first
    "and": (_AND, _NOT, _NOT),
    "not": (_NOT, _NOT, _NOT),
    "compare": (_COMPARISON, _SUM, _RANGE),
    "in": (_COMPARISON, _SUM, _RANGE),
    "valued": (_RANGE, _ATOM, _RANGE),
    "range": (_RANGE, _SUM, _SUM),
    "add": (_SUM, _PRODUCT, _PRODUCT),
    "multiply": (_PRODUCT, _SIGN, _SIGN),
    "sign": (_SIGN, _POWER, _POWER),
    "power": (_POWER, _ATOM, _SIGN),
    "path": (_ATOM, _ATOM, _ATOM),
    "member": (_ATOM, _RANGE, _RANGE),
    "call": (_ATOM, _ARGUMENT, _ARGUMENT),
    "conditioned": (_ATOM, _ATOM, _ARGUMENT),
    "group": (_ATOM, _ARGUMENT, _ARGUMENT),
}
_SEPARATORS = {
    "labelled": ": ",
    "or": " or ",
    "and": " and ",
    "in": " in ",
    "valued": " = ",
    "power": "^",
    "path": ".",
}


def printed(expression: Expression, least: int = _OR, in_index: bool = False) -> str:
    """An expression on one line, in brackets if it binds less tightly than `least`."""
    if isinstance(expression, tree.Token):
        text = spell_name(expression.text) if expression.type == "NAME" else expression.text
    else:
        text = _operation(expression, in_index)
    binding = _BINDINGS.get(expression.type)
    return f"({text})" if binding and binding[0] < least else text


def as_operand(expression: Expression, kind: str) -> str:
    """An expression as it is printed at the start of an operation of this kind."""
    return printed(expression, _BINDINGS[kind][1])


def _operands(operation: Operation, in_index: bool) -> list[str]:
    _, first, others = _BINDINGS[operation.type]
    in_index = in_index or operation.type == "member"
    return [printed(x, others if n else first, in_index) for n, x in enumerate(operation.operands)]


def _operation(operation: Operation, in_index: bool) -> str:
    kind, operands, marks = operation.type, operation.operands, operation.marks
    if kind == "not" and isinstance(operands[0], Operation) and marks[0].start > operands[0].start:
        return " not in ".join(_operands(operands[0], in_index))  # as it was written
    texts = _operands(operation, in_index)
    match kind:
        case "not":
            return f"not {texts[0]}"
        case "sign":
            return marks[0].text + texts[0]
        case "call":
            return f"{marks[0].text}({', '.join(texts)})"
        case "conditioned":
            return f"{texts[0][:-1]} | {', '.join(texts[1:])})"
        case "group":
            return f"({', '.join(texts)})"
        case "member":
            return f"{printed(marks[0])}[{', '.join(texts)}]"
        case "range":
            dots = " .." if texts[0].endswith(".") else ".."  # `1...5` would end at 0.5
            return " step ".join([texts[0] + dots + texts[1], *texts[2:]])
        case "add" | "multiply" | "compare":
            pieces = texts[:1]
            for before, mark, text in zip(operands, marks, texts[1:]):
                is_fraction = mark.text == "/" and _are_numbers(before, pieces[-1], text)
                is_tight = is_fraction or (in_index and kind != "compare")
                pieces += [mark.text if is_tight else f" {mark.text} ", text]
            return "".join(pieces)
    return _SEPARATORS[kind].join(texts)


def _are_numbers(left: Expression, left_text: str, right_text: str) -> bool:
    """Whether one text ends with a number, and the next starts with one."""
    while isinstance(left, Operation) and left.type in ("sign", "power"):
        left = left.operands[-1]
    return left.type == "NUMBER" and left_text[-1] != ")" and right_text[0] in ".0123456789"


def _listed(spans: Iterable[Expression]) -> list[str]:
    return [printed(span, _RANGE) for span in spans]


def _head(head: tree.Head) -> str:
    pieces = []
    for name, indices in head.segments:
        spans = [
            (f"{printed(counter)} in " if counter else "") + printed(span, _RANGE, in_index=True)
            for span, counter in indices
        ]
        pieces.append(printed(name) + (f"[{', '.join(spans)}]" if spans else ""))
    return ".".join(pieces) or printed(head.name)


def _clause(word: str, expression: Expression | None, least: int = _SUM) -> str:
    return "" if expression is None else f" {word} {printed(expression, least)}"


def with_worth(cells: str, worth: Expression | None) -> str:
    return cells if worth is None else cells + _clause("worth", worth)


def cell_texts(row: Row) -> list[str]:
    texts = _listed(row.cells)
    texts[-1] = with_worth(texts[-1], row.worth)
    return texts


def table_lines(rows: Sequence[Row]) -> list[str]:
    return aligned([_listed(row.labels) for row in rows], list(map(cell_texts, rows)))


def plain_lines(body: tree.Numbers) -> list[str]:
    labels = [
        PLAIN_ITEM.findall(row) if '"' in row else row.replace(",", " ").split()
        for row in body.labels
    ]
    cells = [list(map(str.strip, " ".join(row.split()).split(","))) for row in body.cells]
    return aligned(labels, cells) if labels else [", ".join(cells[0])]


def aligned(labels: Sequence[Sequence[str]], cells: Sequence[Sequence[str]]) -> list[str]:
    """Rows with their labels and their cells in columns."""
    heads = [f"{head}: " if head else "" for head in _columns(labels)]
    widths = list(map(display_width, heads))
    widest = max(widths, default=0)
    return [
        f"{head}{' ' * (widest - width)}{body}" if head else body
        for head, width, body in zip(heads, widths, _columns(cells))
    ]


def _columns(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    columns = []
    for column in zip_longest(*[row[:-1] for row in rows], fillvalue=""):
        widths = {cell: display_width(cell) for cell in set(column) if cell}
        widest = max([width for width in widths.values() if width <= _WIDEST_ALIGNED], default=0)
        padded = {cell: f"{cell}, {' ' * (widest - width)}" for cell, width in widths.items()}
        columns.append(map(padded.get, column, repeat("")))
    return map("".join, zip(*columns, [row[-1] if row else "" for row in rows]))


def in_braces(lines: Iterable[str]) -> str:
    return f"\n{INDENT}".join(["{", *lines]) + "\n}"


def gate_of(body: tree.Body | None) -> Operation | None:
    """The call of a noisy gate, if the body is just that and each cause has its effect."""
    if not isinstance(body, Rows) or body.braces or body.rows[0].worth or body.rows[0].cells[1:]:
        return None
    (cell,) = body.rows[0].cells
    if isinstance(cell, Operation) and tree.called(cell) in ("noisy_or", "noisy_max"):
        return cell if {cause.type for cause in cell.operands} == {"labelled"} else None
    return None


def is_listed(gate: Operation, line: str) -> bool:
    """Whether a line for each cause reads better than the whole statement on this one."""
    return tree.called(gate) == "noisy_max" or display_width(line) > WIDTH


def listed_gate(start: str, gate: Operation, causes: Sequence[Sequence[str]]) -> str:
    """`causes` has the text of each with its effect."""
    lines = aligned([cause[:1] for cause in causes], [cause[1:] for cause in causes])
    return f"{start} ~ {tree.called(gate)}(\n{INDENT}" + f",\n{INDENT}".join(lines) + "\n)"


def given_clause(parents: Sequence[Expression]) -> str:
    return f"given {', '.join(_listed(parents))}"


def with_clause(bindings: Sequence[tree.Binding], goes_on: bool = False) -> str:
    """The end of a `use`. It `goes_on` from bindings that are there already."""
    texts = [printed(target) + _clause("=", value) for target, value in bindings]
    return (", " if goes_on else " with ") + ", ".join(texts) if texts else ""


def heading(node: Declaration) -> str:
    """A declaration up to its body."""
    text = f"{node.role} {_head(node.head)}" + (f" {quoted(node.title)}" if node.title else "")
    if node.submodel:
        text += f" in {' / '.join(map(spell_name, node.submodel))}"
    if isinstance(states := node.states, Operation):
        words = ["bins"] * (states.type == "bins") + [mark.text for mark in states.marks]
        text = " ".join([text, *words, f"({', '.join(_listed(states.operands))})"])
    text += _clause("like", node.like)
    return f"{text} {given_clause(node.given)}" if node.given else text


def _declaration(node: Declaration) -> str:
    start = heading(node)
    match body := node.body:
        case None:
            return start
        case tree.Condition():
            return f"{start} when {printed(body.event)}"
        case tree.Equation():
            return f"{start} = {printed(body.value, _SUM)}"
        case Rows(braces=True):
            return f"{start} {in_braces(table_lines(body.rows))}"
        case Rows():
            line = f"{start} ~ {', '.join(cell_texts(body.rows[0]))}"
            if (gate := gate_of(body)) and is_listed(gate, line):
                causes = [
                    list(map(printed, tree.parts(cause, "labelled"))) for cause in gate.operands
                ]
                return listed_gate(start, gate, causes)
            return line
        case tree.Numbers():
            lines = plain_lines(body)
            return f"{start} {in_braces(lines)}" if body.labels else f"{start} ~ {lines[0]}"
        case _:
            assert_never(body)


def statement_text(statement: Statement) -> str:
    match statement:
        case Declaration():
            return _declaration(statement)
        case tree.Title():
            return f"network {quoted(statement.name.text)}"
        case tree.Parameter():
            items = [printed(x.value, _SUM) + _clause("~", x.prior, _ATOM) for x in statement.items]
            return f"param {_head(statement.head)} = {', '.join(items)}"
        case tree.Use():
            text = f"use {_head(statement.head)} from {quoted(statement.path.text)}"
            return text + with_clause(statement.bindings)
        case tree.Expect(question, value, within):
            return f"expect {printed(question, _SUM)}{_clause('=', value)}" + _clause(
                "within", within
            )
        case _:
            assert_never(statement)


class Described(NamedTuple):
    statement: Statement
    description: str = ""


def paragraphs(sections: Iterable[Iterable[Described]]) -> Iterator[str]:
    """Each statement's lines in a file. Sections, and statements of several lines, stand apart."""
    is_first, is_apart = True, False
    for section in sections:
        for statement, description in section:
            text = "\n".join([*description_lines(description), statement_text(statement)])
            is_long = "\n" in text
            yield "\n" * ((is_apart or is_long) and not is_first) + text + "\n"
            is_first, is_apart = False, is_long
        is_apart = True
