"""Resolves what is asked: `P(...)` and its kin, with their conditions, and arithmetic on them."""

from bnet.compiler.definitions import Equation, Query, Whenever
from bnet.compiler.expressions import ExpressionResolver
from bnet.compiler.vocabulary import FUNCTIONS, QUESTIONS, WORLDS
from bnet.diagnostics import listing
from bnet.numbers.formulas import Condition, Formula, Junction, Value
from bnet.syntax import tree
from bnet.syntax.source import Fault


class QuestionResolver(ExpressionResolver):
    """Each question in a formula becomes a `Value` with its text, and enters `queries`."""

    def __init__(self, inner: ExpressionResolver) -> None:
        super().__init__(inner.source, inner.parameters, inner.symbols)
        self._inner, self.queries = inner, dict[str, Query]()

    def asking(self, expression: tree.Expression) -> Formula:
        """A formula that holds a question."""
        formula = self.formula(expression)
        if not self.queries:
            raise _no_question(expression)
        return formula

    def formula(self, expression: tree.Expression) -> Formula:
        call, *given = tree.parts(expression, "conditioned")
        if not isinstance(call, tree.Operation) or not (name := tree.called(call)):
            return super().formula(expression)
        if name in FUNCTIONS and not given:
            return super().formula(expression)
        if name not in QUESTIONS:
            raise _no_question(call.marks[0])
        at = self.source.site(expression)
        conditions = [each for own in self.source.each(self._conditions, given) for each in own]
        self.queries[at.text] = Query(name, *self._subject(name, call), tuple(conditions), at)
        return Value(at.text, at)

    def _subject(
        self, name: str, call: tree.Operation
    ) -> tuple[Whenever | Equation, Formula | None]:
        inner, operands = self._inner, call.operands
        if name == "P" and operands:
            conditions = inner.each(inner.condition, operands)
            return Whenever(Junction(True, "one", conditions, self.source.site(call))), None
        if name == "E" and len(operands) > 1:
            hint = "ask for each by itself, or add them with `+`"
            raise Fault("arguments", "`E(...)` takes one expression", operands[1], hint)
        if len(operands) != (1 if name in ("P", "E") else 2):
            raise Fault("arguments", f"`{name}` reads `{QUESTIONS[name]}`", call)
        first, *level = inner.formulas(operands)
        return Equation(first), level[0] if level else None

    def _conditions(self, written: tree.Expression) -> list[tuple[str, Condition, str]]:
        world = name if (name := tree.called(written)) in WORLDS else ""
        parts = tree.parts(written, "call") if world else (written,)
        if not parts:
            raise Fault("arguments", f"`{world}` reads `{world}(Drug = yes)`", written)
        conditions = self._inner.each(self._inner.condition, parts)
        return [(self.source.written(x), own, world or "") for x, own in zip(parts, conditions)]


def _no_question(at: tree.Expression) -> Fault:
    starts = listing([f"`{name}(`" for name in QUESTIONS])
    return Fault("syntax", f"a question starts with one of {starts}", at)
