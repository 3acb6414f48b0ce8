"""Resolves the statements of one file, going on after each fault: decides what each part is."""

from collections.abc import Callable
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from typing import TYPE_CHECKING

from bnet.compiler import definitions
from bnet.compiler.cycles import cycles
from bnet.compiler.expressions import ExpressionResolver
from bnet.compiler.queries import QuestionResolver
from bnet.limits import MAX_STATES
from bnet.numbers.decimals import decimal_text, numeral
from bnet.numbers.distributions import FAMILIES
from bnet.numbers.formulas import Formula, Range, Reference, Word
from bnet.numbers.row_forms import CALLS, Amount, Cells, Named, Normal, Row, RowForm, form_of
from bnet.syntax import tree
from bnet.syntax.parser import rows_of
from bnet.syntax.source import Abandoned, Fault, Site, Source, decimal_commas
from bnet.syntax.spelling import is_numeral
from bnet.syntax.tree import (
    Declaration,
    Expression,
    Operation,
    Token,
    base_name,
    called,
    name_of,
    parts,
    state_text,
)

if TYPE_CHECKING:
    from bnet.compiler.symbols import Symbols


def _needs(parameter: definitions.ParameterDefinition) -> frozenset[str]:
    """The items of a list are worked out in turn, so one may use those before it."""
    return parameter.uses - {parameter.head.name} if parameter.head.pieces else parameter.uses


class ModuleResolver:
    """`load` gives the module that a `use` names."""

    def __init__(
        self,
        source: Source,
        program: tree.Program,
        load: Callable[[tree.Use], definitions.Module],
        symbols: "Symbols | None" = None,
    ) -> None:
        self.source, self.program, self.load, self.symbols = source, program, load, symbols
        plain = {each.name.text for each in program.parameters if not each.head.segments}
        self.expressions = ExpressionResolver(source, plain, symbols)
        self.bodies = BodyResolver(self.expressions)
        self.module = definitions.Module(source, program)

    def resolved(self) -> definitions.Module:
        program, module, source = self.program, self.module, self.source
        module.node_names = {declaration.name.text for declaration in program.declarations}
        statements: list[tree.Parameter | tree.Declaration | tree.Use]
        statements = [*program.parameters, *program.declarations, *program.uses]
        for statement in statements:
            try:
                if isinstance(statement, tree.Declaration):
                    module.statements.append(self._node(statement))
                elif isinstance(statement, tree.Parameter):
                    module.parameters.append(self._parameter(statement))
                else:
                    module.statements.append(self._use(statement))
            except Abandoned as fault:
                source.report(fault)
                module.faulty.add(statement.head.name.text)
        self.expressions.counters = ()
        if program.uses:
            module.statements.sort(key=lambda statement: statement.start)
        self._order_parameters()
        for line in program.expects:
            with suppress(Abandoned):
                module.tests += source.each(self._test, [line])
        for title in program.titles[:1]:
            module.title = title.name.text
            module.description = program.descriptions.get(title.start, "")
        for title in program.titles[1:]:
            source.report(Fault("duplicate", "a file has one `network` line", title.name))
        if not (program.declarations or program.uses or source.faults):
            hint = "a node reads `node Rain (yes, no) ~ 0.2, rest`"
            source.report(Fault("empty", "this model has no nodes", tree.Place(0, 0), hint))
        return module

    def _head(self, head: tree.Head, kind: str) -> definitions.Head:
        """It leaves the counters in force, for the rest of the statement."""
        name, expressions, site = head.name, self.expressions, self.source.site
        if self.symbols:
            first = head.segments[0].name if head.segments else name
            self.symbols.declare(kind, first.text, first)
        if not name.text and kind != "parameter":
            raise Fault("name", f"a {kind}'s name cannot be empty", name)
        if not head.segments:
            expressions.counters = ()
            return definitions.Head(name.text, (), site(name))
        counters: list[str] = []
        expressions.counters, pieces = counters, []
        for segment in head.segments:
            indices = []
            for span, counter in segment.indices:
                word = counter and Word(counter.text, True, site(counter))
                indices.append((word, expressions.span(span)))
                if counter:
                    if counter.text in expressions.parameters or counter.text in counters:
                        rival = "another index" if counter.text in counters else "a parameter"
                        message = f"the index `{counter.text}` has the name of {rival}"
                        raise Fault("duplicate", message, counter, "rename one of them")
                    counters.append(counter.text)
            pieces.append(definitions.HeadPiece(segment.name.text, tuple(indices)))
        return definitions.Head(name.text, tuple(pieces), site(name))

    def _node(self, declaration: tree.Declaration) -> definitions.NodeDefinition:
        head, start = self._head(declaration.head, "node"), declaration.start
        states = self.bodies.states(declaration)
        given: tuple[Reference, ...] = ()
        body = None
        try:
            given = tuple(map(self.expressions.reference, declaration.given))
            body = self.bodies.body(declaration)
        except Abandoned as fault:
            self.source.report(fault)
        description = self.program.descriptions.get(start, "")
        labels = description, declaration.title, declaration.submodel
        return definitions.NodeDefinition(
            head, states, given, body, declaration.role == "utility", start, labels
        )

    def _parameter(self, statement: tree.Parameter) -> definitions.ParameterDefinition:
        expressions, items = self.expressions, statement.items
        expressions.uses = set()
        head = self._head(statement.head, "parameter")
        if len(items) > 1 and not head.pieces:
            place = tree.covering(tuple([item.value for item in items]))
            hint = f"for a list, write `param {head.name}[1..{len(items)}] = ...`"
            fault = Fault("syntax", "a parameter has one value", place, hint)
            raise next(decimal_commas(self.source, place), fault)
        values = expressions.each(expressions.formula, [item.value for item in items])
        # A prior may be centred on its own parameter.
        uses, expressions.uses = frozenset(expressions.uses), set()
        priors = [item.prior and self.bodies.prior(item.prior) for item in items]
        uses |= expressions.uses - {head.name}
        return definitions.ParameterDefinition(
            head, tuple(map(definitions.Setting, values, priors)), uses, statement.start
        )

    def _order_parameters(self) -> None:
        module = self.module
        by_name: dict[str, list[definitions.ParameterDefinition]] = {}
        for definition in module.parameters:
            by_name.setdefault(definition.head.name, []).append(definition)
        uses = {
            name: sorted({used for each in group for used in _needs(each) if used in by_name})
            for name, group in by_name.items()
        }
        try:
            module.parameters = [
                d for n in TopologicalSorter(uses).static_order() for d in by_name[n]
            ]
        except CycleError:
            module.parameters = []
            module.faulty.update(by_name)
            for path in cycles(uses):
                message = f"these parameters depend on each other: {' -> '.join(path)}"
                self.source.report(Fault("cycle", message, by_name[path[0]][0].head.at))

    def _use(self, use: tree.Use) -> definitions.UseDefinition:
        head, expressions, bindings = self._head(use.head, "part"), self.expressions, []
        for target, value in use.bindings:
            # The target is a name of the part, so it is no mention of the host's.
            expressions.symbols = None
            try:
                reference = expressions.reference(target)
            finally:
                expressions.symbols = self.symbols
            expressions.uses = set()
            values = expressions.formulas(parts(value, "group"))
            bindings.append(definitions.Binding(reference, values, frozenset(expressions.uses)))
        return definitions.UseDefinition(head, self.load(use), tuple(bindings), use.start)

    def _test(self, line: tree.Expect) -> definitions.Test:
        resolver = QuestionResolver(self.expressions)
        sides = resolver.asking(line.question), resolver.formula(line.value)
        within = self.expressions.formula(line.within) if line.within else None
        return definitions.Test(sides, resolver.queries, within, self.source.site(line))


class BodyResolver:
    """Resolves what follows a node's name: its states, and how it depends on its parents."""

    def __init__(self, expressions: ExpressionResolver) -> None:
        self.expressions, self.source = expressions, expressions.source

    def states(self, declaration: Declaration) -> tuple[str, ...] | definitions.States | None:
        """A list of different names needs no working out, so it is just those."""
        written, expressions = declaration.states, self.expressions
        if written is None:
            return None
        is_binned, is_whole = written.type == "bins", bool(written.marks)
        names = {name: None for name in map(tree.state_text, written.operands) if name is not None}
        is_plain = len(written.operands) == len(names) <= MAX_STATES
        if is_plain and not (is_binned or is_whole or expressions.symbols):
            return tuple(names)
        expressions.uses = set()
        items = expressions.each(lambda s: self._state(s, declaration, is_binned), written.operands)
        uses_index = any(name in expressions.counters for name in expressions.uses)
        return definitions.States(items, is_binned, is_whole, uses_index, self.source.site(written))

    def _state(
        self, state: Expression, declaration: Declaration, is_binned: bool
    ) -> Word | Formula | Range | definitions.Valued:
        name, *value = parts(state, "valued")
        symbols, at = self.expressions.symbols, self.source.site(state)
        if symbols and (text := name_of(name)) and (value or not is_binned):
            symbols.declare("state", text, name, declaration.name.text)
        if value:
            return definitions.Valued(
                name_of(name) or "", self.expressions.span(value[0], may_be_open=True)
            )
        if is_binned or state.type == "range":
            return self.expressions.span(state, may_be_open=is_binned)
        if (text := tree.state_text(state)) is None:
            hint = f'to use it as a name, write "{at.quote[1:-1]}"'
            raise Fault("state", f"{at.quote} is not a name, a plain number or a range", at, hint)
        return Word(text, state.type == "NAME", at)

    def body(self, declaration: Declaration) -> definitions.Body:
        head, body, role = declaration.name, declaration.body, declaration.role
        if declaration.like:
            if body or declaration.states or role != "node":
                hint = "write `node Tom like Ann given Mary, John`, with nothing after the parents"
                raise Fault("like", "`like` gives a node its states and its table", head, hint)
            return definitions.Like(self.expressions.reference(declaration.like))
        if role == "utility" and declaration.states:
            hint = "remove the list in parentheses"
            raise Fault("utility", "a utility is a number, and has no states", head, hint)
        if role == "decision":
            if body:
                hint = "end the line after what it knows; `bnet decide` finds the best choice"
                raise Fault("decision", "a decision has options, but no probabilities", head, hint)
            self._require_states(declaration)
            return definitions.Choice()
        match body:
            case None if role == "utility":
                hint = "add `=` and a formula, or `given`, its parents and a table in braces"
                raise Fault("no-distribution", f"`{head.text}` has no values", head, hint)
            case None:
                hint = (
                    "add `~` and its probabilities, or `given`, its parents and a table in braces"
                )
                raise Fault("no-distribution", f"`{head.text}` has no probabilities", head, hint)
            case tree.Equation():
                return definitions.Equation(self.expressions.formula(body.value))
            case tree.Condition():
                self._require_states(declaration)
                return definitions.Whenever(self.expressions.condition(body.event))
            case tree.Numbers() if declaration.states:
                return definitions.PlainRows(body, self._plain_rows)
            case tree.Numbers():
                body = rows_of(self.source, body)
        return self._table(declaration, body)

    def _require_states(self, declaration: Declaration) -> None:
        head, role = declaration.name, declaration.role
        if role == "utility":
            hint = "write `utility Cost = -5 * (Test = yes)`, or a table of numbers"
            raise Fault("utility", "a utility is a number, and not a chance or a gate", head, hint)
        if not declaration.states:
            hint = f"list them after the name, as in `{role} {head.text} (yes, no)`"
            body = declaration.body
            if isinstance(body, tree.Rows) and body.rows:
                name = called(body.rows[0].cells[0]) or ""
                if body.rows[0].cells[0].type == "QMARK":
                    hint += "; for a Gaussian node, write any `normal` and use `fit --forget`"
                elif name in FAMILIES and FAMILIES[name].is_count:
                    hint = f"list the counts that it can take, as in `node {head.text} (0..20)`"
                elif name in Named.calls or name == "truncated":
                    hint = f"cut it into intervals, as in `node {head.text} bins (0, 10, 20, inf)`"
            raise Fault("no-states", f"`{head.text}` has no states", head, hint)

    def _plain_rows(self, numbers: tree.Numbers) -> definitions.Rows:
        return self._rows(rows_of(self.source, numbers))

    def _table(self, declaration: Declaration, table: tree.Rows) -> definitions.Body:
        if self.expressions.symbols:
            _mention_labels(self.expressions.symbols, declaration, table)
        if not table.braces and len(table.rows[0].cells) == 1:
            _, (cell,), worth = table.rows[0]
            is_gate, is_to_come = called(cell) in definitions.GATES, cell.type == "QMARK"
            if is_gate or is_to_come:
                if worth:
                    raise Fault("worth", "only a row of a table has a `worth`", worth)
                if is_gate or declaration.role != "utility":
                    self._require_states(declaration)
                return self._gate(cell) if isinstance(cell, Operation) else definitions.ToCome()
        if declaration.role == "utility":
            return self._rows(table, Amount)
        if declaration.states:
            return self._rows(table)
        if not any(called(row.cells[0]) == "normal" for row in table.rows[:3]):
            self._require_states(declaration)
        return self._rows(table, Normal)

    def _rows(self, table: tree.Rows, form: type[RowForm] | None = None) -> definitions.Rows:
        rows: list[Row | None] = []
        for _, cells, worth in table.rows:
            try:
                row = self._row(cells, form)
                if worth and form is Amount:
                    raise Fault("worth", "a utility is not learnt, so it has no `worth`", worth)
                rows.append(row._replace(worth=self.expressions.formula(worth)) if worth else row)
            except Abandoned as fault:
                self.source.report(fault)
                rows.append(None)
        labels = [self._row_labels(row.labels) for row in table.rows]
        heads = [self._site(row.labels or row.cells) for row in table.rows]
        return definitions.Rows(
            labels, rows, heads, self.source.site(table), table.braces, table.damaged
        )

    def _row(self, cells: Cells, form: type[RowForm] | None = None) -> Row:
        """Without a `form`, the cells say which it is."""
        at = self._site(cells)
        if form is None and len(cells) == 1 and (name := called(cells[0])) in definitions.GATES:
            hint = "it stands alone after `~`"
            raise Fault("misplaced", f"`{name}(...)` is a whole table, not one row", at, hint)
        return (form or form_of(cells)).resolved(cells, at, self.expressions.formulas)

    def prior(self, call: Expression) -> Row:
        at, hint = self.source.site(call), f"there are {', '.join(FAMILIES)}"
        if called(call) not in (*CALLS, *definitions.GATES):
            raise Fault("misplaced", f"{at.quote} is not a named distribution", at, hint)
        row = self._row((call,))
        if not isinstance(row.shape, Named) or called(call) not in FAMILIES:
            raise Fault("misplaced", "a parameter's distribution is a plain named one", at, hint)
        return row

    def _row_labels(self, labels: Cells) -> definitions.Labels:
        if len(labels) == 1 and labels[0].type == "ELSE":
            return None
        return tuple([None if label.type == "STAR" else self._label(label) for label in labels])

    def _label(self, label: Expression) -> Word:
        at = self.source.site(label)
        if (text := state_text(label)) is not None:
            return Word(text, label.type == "NAME", at)
        if label.type == "range" and len(ends := parts(label, "range")) == 2:
            return Word("..".join(map(_edge_text, ends)), True, at)
        return Word("", False, at)  # a number without a text matches nothing

    def _site(self, cells: Cells) -> Site:
        return Site(self.source, cells[0].start, cells[-1].end)

    def _gate(self, call: Operation) -> definitions.Gate:
        is_or = called(call) == "noisy_or"

        def cause(argument: Expression) -> definitions.Cause:
            if len(pair := parts(argument, "labelled")) != 2:
                example = "0.8" if is_or else "(0.3, 0.5, rest)"
                hint = f"write `Flu = yes: {example}`, or `leak: {example}`"
                raise Fault("gate", "a cause is an event, a colon and its effect", argument, hint)
            event, effect = pair
            rest = Token("REST", "", effect.start, effect.end)
            cells = (effect, rest) if is_or else parts(effect, "group")
            try:
                condition = None if name_of(event) == "leak" else self.expressions.condition(event)
            except Abandoned as fault:
                self.source.report(fault)
                self._row(cells)  # for its own faults
                raise Abandoned from None
            return definitions.Cause(condition, self._row(cells))

        causes = self.expressions.each(cause, call.operands)
        leaks = [a for a, found in zip(call.operands, causes) if found.condition is None]
        if len(leaks) > 1:
            raise Fault("duplicate", "a gate has one leak", parts(leaks[1], "labelled")[0])
        return definitions.Gate(causes, is_or, self.source.site(call.marks[0]))


def _mention_labels(symbols: "Symbols", declaration: Declaration, table: tree.Rows) -> None:
    parents = symbols.labelling(declaration)
    for labels, _, _ in table.rows:
        columns = declaration.given if len(labels) > len(parents) else parents
        # A range of parents takes several columns, so a label may then belong to any parent.
        is_plain = len(labels) == len(columns)
        for place, label in enumerate(labels):
            owners = [columns[place]] if is_plain else parents
            any(symbols.add_state(base_name(owner), name_of(label), label) for owner in owners)


def _edge_text(edge: Expression) -> str:
    """An end of a label such as `12..15`, as the names of bins spell it."""
    text = state_text(edge) or ("-inf" if name_of(parts(edge, "sign")[0]) == "inf" else "")
    try:
        if isinstance(edge, Operation) and [mark.text for mark in edge.marks] == ["/"]:
            above, below = [numeral(state_text(x) or "") for x in edge.operands]
            return decimal_text(above / below)
        return decimal_text(numeral(text)) if is_numeral(text) else text
    except ArithmeticError:
        return text
