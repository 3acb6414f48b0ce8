"""Finds where each node, state and parameter is declared and used, even in a faulty file."""

from collections.abc import Iterable
from typing import NamedTuple

from bnet.compiler.scope import is_range, state_text
from bnet.syntax.parsing import parse
from bnet.syntax.source import Source
from bnet.syntax.tree import (
    Condition,
    Declaration,
    Expression,
    Operation,
    Rows,
    Token,
    name_of,
    parts,
)


class Symbol(NamedTuple):
    """The members of a repeat are one symbol. A state belongs to the node `owner`."""

    kind: str  # node, parameter or state
    name: str
    owner: str = ""


class Occurrence(NamedTuple):
    symbol: Symbol
    start: int
    end: int
    declares: bool


def base_name(reference: Expression) -> str:
    if isinstance(reference, Operation) and reference.type == "member":
        return reference.marks[0].text
    return name_of(reference) or ""


class Symbols:
    def __init__(self, text: str) -> None:
        self.program = program = parse(Source(text))
        self.occurrences: list[Occurrence] = []
        self.parameters = {parameter.name.text: parameter for parameter in program.parameters}
        self.states: dict[str, list[str]] = {}  # by node
        self._counter: str | None = None
        for declaration in program.declarations:
            self._declare(declaration)
        for name, value, _ in program.parameters:
            self._add(Symbol("parameter", name.text), name, declares=True)
            self._visit([value])
        for query, value, within, *_ in program.expects:
            self._visit([*query.events, *query.given, value, within])
        for declaration in program.declarations:
            self._body(declaration)

    def at(self, offset: int) -> Occurrence | None:
        return next(
            (found for found in self.occurrences if found.start <= offset <= found.end), None
        )

    def of(self, symbol: Symbol) -> list[Occurrence]:
        return [found for found in self.occurrences if found.symbol == symbol]

    def labelling(self, declaration: Declaration) -> list[Expression]:
        """The parents whose states label a table's rows."""
        return [parent for parent in declaration.given if self.states.get(base_name(parent))]

    def _add(self, symbol: Symbol, token: Token, declares: bool = False) -> None:
        self.occurrences.append(Occurrence(symbol, token.start, token.end, declares))

    def _declare(self, declaration: Declaration) -> None:
        node = declaration.name.text
        self._add(Symbol("node", node), declaration.name, declares=True)
        states = self.states.setdefault(node, [])
        written = declaration.states.operands if isinstance(declaration.states, Operation) else ()
        for state in written:
            states.append(state_text(state) or "")
            if isinstance(state, Token) and state.type == "NAME":
                self._add(Symbol("state", state.text, node), state, declares=True)

    def _body(self, declaration: Declaration) -> None:
        self._counter = declaration.counter.text if declaration.counter else None
        body, states = declaration.body, declaration.states
        ranges = (
            [s for s in states.operands if s.type == "range"]
            if isinstance(states, Operation)
            else []
        )
        self._visit([declaration.members, *ranges, *declaration.given])
        if isinstance(body, Condition):
            self._visit([body.event])
        parents = self.labelling(declaration)
        for labels, cells in body.rows if isinstance(body, Rows) else ():
            self._visit(cells)
            columns = declaration.given if len(labels) > len(parents) else parents
            is_plain = len(labels) == len(columns) and not any(map(is_range, columns))
            for place, label in enumerate(labels):
                owners = [base_name(p) for p in ([columns[place]] if is_plain else parents)]
                any(self._state(owner, label) for owner in owners)

    def _state(self, owner: str, expression: Expression) -> bool:
        is_state = name_of(expression) in self.states.get(owner, ())
        if is_state and isinstance(expression, Token):
            self._add(Symbol("state", expression.text, owner), expression)
        return is_state

    def _visit(self, expressions: Iterable[Expression | None]) -> None:
        for expression in expressions:
            if isinstance(expression, Operation):
                self._operation(expression)
            elif expression and expression.type == "NAME" and expression.text != self._counter:
                if expression.text in self.parameters:
                    self._add(Symbol("parameter", expression.text), expression)
                elif expression.text in self.states:
                    self._add(Symbol("node", expression.text), expression)

    def _operation(self, operation: Operation) -> None:
        operands, signs = operation.operands, [mark.text for mark in operation.marks]
        if operation.type == "member":
            self._visit([operation.marks[0]])
        elif operation.type == "labelled" and name_of(operands[0]) is not None:
            operands = operands[1:]
        elif operation.type == "in" or (operation.type == "compare" and signs in (["="], ["!="])):
            owner, choices = base_name(operands[0]), parts(operands[1], "group")
            operands = (operands[0], *[c for c in choices if not self._state(owner, c)])
        self._visit(operands)
