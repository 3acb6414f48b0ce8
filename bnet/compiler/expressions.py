"""Decides what an expression is where it stands: a number, a condition or a range."""

from collections.abc import Callable, Container, Iterable
from decimal import Decimal
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from bnet.compiler.vocabulary import DISTRIBUTIONS, FUNCTIONS, QUANTIFIERS
from bnet.diagnostics import nearest
from bnet.numbers.decimals import numeral, out_of_range
from bnet.numbers.formulas import (
    Bare,
    Call,
    Chain,
    Comparison,
    Condition,
    Formula,
    Index,
    Junction,
    Negation,
    Number,
    Parameter,
    Piece,
    Range,
    Reference,
    Tally,
    Truth,
    Within,
    leaves,
    total,
)
from bnet.syntax import tree
from bnet.syntax.source import Fault, Site, Source

if TYPE_CHECKING:
    from bnet.compiler.symbols import Symbols

T = TypeVar("T")

_CONDITIONS = ("compare", "in", "and", "or", "not")
_NOT_A_NUMBER = {
    "REST": "`rest` stands alone as one cell of a row",
    "UNIFORM": "`uniform` stands alone as a whole row",
    "STAR": "`*` stands for any state, before a row's colon",
    "ELSE": "`else:` starts the last row of a table",
    "group": "write the cells without parentheses, and numbers with a decimal point",
    "range": "a range fits in a list of states, in brackets and after `in`",
    "conditioned": "`|` stands only in a question, such as `P(Rain = yes | Grass = wet)`",
    "labelled": "only the arguments of a distribution have labels",
}


def _number(text: str, at: Site) -> Number:
    try:
        return Number(numeral(text), at, text)
    except ArithmeticError:
        raise out_of_range(at) from None


class ExpressionResolver:
    """`counters` are the indices that the statement at hand declares."""

    def __init__(
        self, source: Source, parameters: Container[str], symbols: "Symbols | None" = None
    ) -> None:
        self.source, self.parameters, self.symbols = source, parameters, symbols
        self.counters: Container[str] = ()
        self.uses: set[str] = set()  # the names met since it was last cleared

    def each(
        self, work: Callable[[tree.Expression], T], items: Iterable[tree.Expression]
    ) -> tuple[T, ...]:
        return tuple(self.source.each(work, items))

    def formulas(self, expressions: Iterable[tree.Expression]) -> tuple[Formula, ...]:
        return self.each(self.formula, expressions)

    def formula(self, expression: tree.Expression) -> Formula:
        if (kind := expression.type) in ("member", "path"):
            return self.reference(expression)
        at = self.source.site(expression)
        if isinstance(expression, tree.Token):
            if kind == "NUMBER":
                return _number(expression.text, at)
            if kind == "NAME":
                return self._name(expression.text, at)
            if expression.text == "?":
                hint = "`~ ?` stands for a whole table that is still to come"
                raise Fault("character", "this cell is still to be filled in", at, hint)
        elif kind in ("add", "multiply"):
            signs = "".join([mark.text for mark in expression.marks])
            return Chain(self.formulas(expression.operands), signs, at)
        elif kind == "power":
            return Call("^", self.formulas(expression.operands), at)
        elif kind == "sign":
            if (text := tree.state_text(expression)) is not None:
                return _number(text, at)
            operand = (self.formula(expression.operands[0]),)
            is_minus = expression.marks[0].text == "-"
            return Call("neg", operand, at) if is_minus else Chain(operand, "", at)
        elif kind in _CONDITIONS or tree.called(expression) in ("any", "all"):
            return Truth(self.condition(expression), at)
        elif kind == "call":
            return self._call(expression)
        raise Fault("misplaced", f"{at.quote} is not a number", at, _NOT_A_NUMBER.get(kind))

    def _name(self, name: str, at: Site, is_state: bool = False) -> Formula:
        self.uses.add(name)
        if name in self.counters:
            return Index(name, at)
        if self.symbols and not is_state:
            self.symbols.add_name(name, at)
        return Parameter(name, at) if name in self.parameters else Reference((Piece(name),), at)

    def reference(self, expression: tree.Expression) -> Reference:
        written = tree.parts(expression, "path")
        if self.symbols:
            token = written[0] if isinstance(written[0], tree.Token) else written[0].marks[0]
            self.symbols.add_name(token.text, token)
        pieces = tuple(map(self._piece, written))
        self.uses.add(tree.base_name(expression) if len(pieces) > 1 else pieces[0].name)
        return Reference(pieces, self.source.site(expression))

    def _piece(self, piece: tree.Expression) -> Piece:
        if isinstance(piece, tree.Token):
            return Piece(piece.text)
        return Piece(piece.marks[0].text, self.each(self.span, piece.operands))

    def _call(self, call: tree.Operation) -> Formula:
        name, count, at = call.marks[0].text, len(call.operands), self.source.site(call)
        if name == "count":
            return Tally(self.each(self.condition, call.operands), at)
        if name in DISTRIBUTIONS:
            hint = "it stands alone as a row, after `~` or a row's colon"
            raise Fault(
                "misplaced", f"`{name}(...)` is a whole distribution, not one number", at, hint
            )
        if name not in FUNCTIONS:
            match = "log" if name == "ln" else nearest(name, [*FUNCTIONS, *DISTRIBUTIONS], 0.7)
            hint = f"there are {', '.join(FUNCTIONS)}; and as rows, {', '.join(DISTRIBUTIONS)}"
            hint = f"did you mean `{match}`?" if match else hint
            place = self.source.site(call.marks[0])
            raise Fault("unknown-function", f"there is no function `{name}`", place, hint)
        if (arity := FUNCTIONS[name]) not in (None, count) or not count:
            wanted = {None: "at least one number", 1: "one number"}.get(arity, f"{arity} numbers")
            raise Fault("arguments", f"`{name}` takes {wanted}, not {count}", at)
        operands = self.formulas(call.operands)
        if name == "sum" and not any(isinstance(x, Reference | Truth) for x in operands):
            return total(operands, at)
        if name == "midpoint" and not any(isinstance(x, Reference) for x in leaves(operands)):
            return Chain(operands, "", at)
        return Call(name, operands, at)

    def edge(self, expression: tree.Expression) -> Formula:
        """A number that may be `inf` or `-inf`, unless a parameter has that name."""
        inner = tree.parts(expression, "sign")[0]
        if tree.name_of(inner) != "inf" or "inf" in self.parameters or "inf" in self.counters:
            return self.formula(expression)
        sign = expression.marks[0].text if isinstance(expression, tree.Operation) else ""
        return Number(Decimal(f"{sign}inf"), self.source.site(expression))

    def span(self, expression: tree.Expression, may_be_open: bool = False) -> Formula | Range:
        number = self.edge if may_be_open else self.formula
        if not (isinstance(expression, tree.Operation) and expression.type == "range"):
            return number(expression)
        first, last, *step = self.each(number, expression.operands)
        return Range(first, last, step[0] if step else None, self.source.site(expression))

    def condition(self, expression: tree.Expression) -> Condition:
        kind, at = expression.type, self.source.site(expression)
        if kind in ("NAME", "member", "path"):
            return Bare(self.reference(expression))
        if isinstance(expression, tree.Token):
            raise self._no_condition(expression)
        operands = expression.operands
        if kind in ("and", "or"):
            return Junction(kind == "and", "one", self.each(self.condition, operands), at)
        if kind == "not":
            return Negation(self.condition(operands[0]))
        if (name := tree.called(expression)) in ("any", "all"):
            return Junction(name == "all", "every", self.each(self.condition, operands), at)
        if kind == "in":
            subject = self.formula(operands[0])
            choice = partial(self._link, operands[0], subject, "=")
            return Junction(False, "each", self.each(choice, tree.parts(operands[1], "group")), at)
        if kind != "compare":
            raise self._no_condition(expression)
        links = [
            self._link(left, self.formula(left), sign.text, right)
            for left, sign, right in zip(operands, expression.marks, operands[1:])
        ]
        return Junction(True, "each", tuple(links), at) if links[1:] else links[0]

    def _link(
        self, left: tree.Expression, subject: Formula, sign: str, right: tree.Expression
    ) -> Condition:
        at = Site(self.source, left.start, right.end)
        if sign in ("=", "!=") and isinstance(right, tree.Token) and right.type == "NAME":
            symbols = self.symbols
            is_state = bool(symbols and symbols.add_state(tree.base_name(left), right.text, right))
            name = self._name(right.text, self.source.site(right), is_state)
            return Comparison(subject, sign, name, at)
        if sign not in ("=", "!=") or right.type != "range":
            return Comparison(subject, sign, self.formula(right), at)
        span = self.span(right, may_be_open=True)
        assert isinstance(span, Range)
        if span.step:
            raise Fault("event", "a range in an event takes no step", span.step.at)
        return Within(subject, span, at) if sign == "=" else Negation(Within(subject, span, at))

    def _no_condition(self, expression: tree.Expression) -> Fault:
        at, function = self.source.site(expression), tree.called(expression)
        hint = "an event reads `Node = state`"
        if function == "count":
            hint = "compare the count with a number, as in `count(...) >= 2`"
        elif function in FUNCTIONS or expression.type in ("add", "multiply", "power"):
            hint = f"compare it with a number, as in `{at.quote[1:-1]} > 0`"
        elif function and (match := nearest(function, QUANTIFIERS)):
            hint = f"did you mean `{match}`?"
        elif expression.type == "group":
            hint = "join events with `and` or `or`"
        return Fault("event", f"{at.quote} is not true or false", at, hint)
