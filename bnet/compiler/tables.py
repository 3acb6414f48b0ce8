"""Expands written tables and gates to table formulas, checking their rows and what they cover."""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bnet import model
from bnet.compiler.declarations import Draft, Entry
from bnet.compiler.definitions import Cause, Gate, PlainRows, Rows
from bnet.compiler.events import Grounder, no_reading, unknown_state
from bnet.compiler.scope import Scope
from bnet.diagnostics import listing
from bnet.limits import MAX_TABLE_CELLS
from bnet.numbers.decimals import ONE, ZERO, numeral
from bnet.numbers.domains import GAUSSIAN, UTILITY, Domain
from bnet.numbers.formulas import (
    Call,
    Chain,
    Formula,
    Indicator,
    Number,
    Parameter,
    Reference,
    Value,
    Word,
    is_constant,
    leaves,
    nodes_in,
)
from bnet.numbers.linear import linear_terms
from bnet.numbers.row_forms import Amount, Normal, Owner, Probabilities, Row
from bnet.numbers.table_formulas import (
    GatePlan,
    GaussianPlan,
    Places,
    TableFormula,
    TablePlan,
    TermPlan,
    UtilityPlan,
)
from bnet.numbers.table_rows import Evaluation
from bnet.numerals import counted
from bnet.syntax.grids import number_grid
from bnet.syntax.source import Abandoned, Fault, Site
from bnet.syntax.spelling import spell_state

_ANY = slice(None)
_MOST_OVERLAPS = 20
_MOST_ROWS_OFFERED = 1000


class TableBuilder:
    """Nodes whose tables say the same share one, which is worked out once and counts once."""

    def __init__(self, evaluation: Evaluation) -> None:
        self.evaluation = evaluation  # for the faults that another fault would hide
        self._plain: dict[Hashable, model.Table | None] = {}
        self._row_order = lru_cache(256)(row_order)
        self._formulas: dict[Hashable, TableFormula] = {}
        self._owners: dict[Hashable, Places] = {}

    def forget(self) -> None:
        """After a fault, so that another table with the same text shows its own."""
        self._formulas.clear()

    def plain(
        self,
        entry: Entry,
        scope: Scope,
        domain: Domain,
        given: list[str],
        body: PlainRows,
        head: Site,
    ) -> Draft:
        shape = [scope.names.domains[parent] for parent in given]
        labels, cells, _, _ = body.numbers
        if (key := (labels, cells, domain, *shape)) not in self._plain:
            order = self._row_order(labels, *shape)
            table = plain_table([cells[row] for row in order], domain.size) if order else None
            self._plain[key] = table
            if table:
                combinations(scope, shape, domain.size, head)
        if table := self._plain[key]:
            return Draft(domain, given, table, table)
        return self.table(entry, scope, domain, given, body.resolved, head)

    def table(
        self, entry: Entry, scope: Scope, domain: Domain, given: list[str], table: Rows, head: Site
    ) -> Draft:
        domains, parents, used = scope.names.domains, given, list[str]()
        rows: Sequence[Row | None] | None = None
        content: Hashable
        if all(type(leaf) is Parameter for leaf in table.leaves):
            names = {leaf.name: leaf.at for leaf in table.leaves if type(leaf) is Parameter}
            content = tuple([scope.parameter(name, at).name for name, at in names.items()])
            rows = None if scope.copy.prefix else table.rows
        else:
            try:
                rows = self._grounded(scope, table)
            except Abandoned:
                self.check_alone(entry, scope, table, domain)
                raise
            cells = [cell for row in rows if row for cell in (*row.cells, row.worth) if cell]
            parents = entry.with_parents(given, used := nodes_in(cells))
            places = {parent: place for place, parent in enumerate(parents)}
            content = tuple([pattern(cell, places) for cell in cells])
        if not table.braces and (idle := [p for p in given if domains[p].size and p not in used]):
            message = f"`~` gives one row, which does not depend on the parent `{idle[0]}`"
            hint = "write a table in braces, with a row for each of its states"
            raise Fault("missing-row", message, head, hint)
        key = (table.text, domain, len(given), content, *[domains[parent] for parent in parents])
        if (formula := self._formulas.get(key)) is None:
            rows = self._grounded(scope, table) if rows is None else rows
            formula = self._formulas[key] = self._formula(
                entry.name, scope, domain, given, parents, table, rows, head, not used
            )
        if domain.size:
            return Draft(domain, parents, TablePlan(formula), formula)
        inputs = gaussians(scope, parents)
        if domain is GAUSSIAN:
            return Draft(domain, parents, GaussianPlan(formula, inputs), formula)
        return Draft(domain, parents, _utility_table(scope, formula, parents))

    def _grounded(self, scope: Scope, table: Rows) -> list[Row | None]:
        grounder = Grounder(scope, asks=True)
        return scope.each(lambda row: row and ground_row(scope, grounder.formula, row), table.rows)

    def _formula(
        self,
        name: str,
        scope: Scope,
        domain: Domain,
        given: list[str],
        parents: list[str],
        table: Rows,
        written: Sequence[Row | None],
        head: Site,
        is_constant: bool = False,
    ) -> TableFormula:
        domains = scope.names.domains
        shape, inputs = [domains[parent] for parent in parents], gaussians(scope, parents)
        if inputs:
            no_gaussian(scope, parents if domain.size else _cut_off(written), head)
        count = combinations(scope, shape, domain.size or len(inputs) + 2, head)
        rows, is_sound = [], None not in written
        for row in filter(None, written):
            try:
                rows.append(fitted_row(scope, row, name, domain, inputs))
            except Abandoned as fault:
                scope.report(fault)
                is_sound = False
        key = (table.text, *shape[: len(given)])
        try:
            if (owners := self._owners.get(key)) is None or not table.braces:
                owners = self._owners[key] = row_owners(scope, table, given, head, domain)
            if not is_sound:
                raise Abandoned
        except Abandoned:
            self._check_rows(scope, rows, domain)
            raise
        if len(owners) < count:
            owners = np.repeat(owners, count // len(owners))
        axes = {parent: own for parent, own in zip(parents, shape) if own.size}
        return TableFormula(
            rows, owners, axes, domain, scope.context, worths(scope, rows, owners), is_constant
        )

    def check_alone(self, entry: Entry, scope: Scope, body: object, domain: Domain | None) -> None:
        """Find the faults that an unknown name would hide, in rows that mention no node."""
        body = body.resolved if isinstance(body, PlainRows) else body
        if isinstance(body, Rows) and domain and domain.size:
            grounder = Grounder(scope)
            for row in body.rows:
                if row and all(map(is_constant, row.cells)):
                    try:
                        row = ground_row(scope, grounder.formula, row)
                        row = fitted_row(scope, row, entry.name, domain, ())
                        self._check_rows(scope, [row], domain)
                    except Abandoned as fault:
                        scope.report(fault)

    def _check_rows(self, scope: Scope, rows: Iterable[Row], domain: Domain) -> None:
        if constant := [row for row in rows if all(map(is_constant, row.cells))]:
            with suppress(Abandoned):
                self.evaluation.rows(
                    TableFormula(constant, np.arange(len(constant)), {}, domain, scope.context)
                )

    def gate(
        self, entry: Entry, scope: Scope, domain: Domain, given: list[str], gate: Gate
    ) -> Draft:
        if gate.is_or and domain.size != 2:
            message = f"a `noisy_or` node has two states, not {domain.size}"
            raise Fault("gate", message, gate.at, "`noisy_max` takes any number")
        grounder, constant = Grounder(scope, asks=True), Grounder(scope).constant

        def expand(cause: Cause) -> tuple[list[model.Event] | None, Row]:
            effect, at = ground_row(scope, constant, cause.effect), cause.effect.at
            events = cause.condition and [
                no_reading(grounder.settled(e), at) for e in grounder.events(cause.condition)
            ]
            return events, fitted_row(scope, effect, entry.name, domain, ())

        found = scope.each(expand, gate.causes)
        if all(events is not None for events, _ in found):
            nothing = (*[Number(ZERO, gate.at)] * (domain.size - 1), Number(ONE, gate.at))
            found.append((None, Row(Probabilities(None), nothing, gate.at)))
        causes = tuple([event for events, _ in found for event in events or ()])
        owners = [number for number, (events, _) in enumerate(found) for _ in events or ()]
        owners += [number for number, (events, _) in enumerate(found) if events is None]
        rows = [row for _, row in found]
        content = [pattern(cell, {}) for row in rows for cell in row.cells]
        key = (id(gate), domain, tuple(owners), *content)
        if (formula := self._formulas.get(key)) is None:
            formula = TableFormula(rows, np.array(owners), {}, domain, scope.context, None, True)
            self._formulas[key] = formula
        parents = entry.with_parents(given, model.mentioned(*causes))
        return Draft(domain, parents, GatePlan(formula, causes), formula)


def noiseless(scope: Scope, name: str, parents: list[str], mean: Formula, at: Site) -> Draft:
    """The Gaussian node that equals a ground formula."""
    row, inputs = Row(Normal("variance"), (mean, Number(ZERO, at)), at), gaussians(scope, parents)
    no_gaussian(scope, _cut_off([row]), at)
    axes = {parent: own for parent in parents if (own := scope.names.domains[parent]).size}
    owners = np.zeros(combinations(scope, list(axes.values()), len(inputs) + 2, at), np.int32)
    rows = [fitted_row(scope, row, name, GAUSSIAN, inputs)]
    table = TableFormula(rows, owners, axes, GAUSSIAN, scope.context)
    return Draft(GAUSSIAN, parents, GaussianPlan(table, inputs))


def gaussians(scope: Scope, parents: list[str]) -> tuple[str, ...]:
    return tuple([parent for parent in parents if not scope.names.domains[parent].size])


def _cut_off(rows: Sequence[Row | None]) -> list[str]:
    """The nodes that events in these rows speak of."""
    found = leaves(cell for row in rows if row for cell in row.cells)
    return nodes_in(leaf for leaf in found if isinstance(leaf, Indicator))


def no_gaussian(scope: Scope, parents: list[str], head: Site) -> None:
    for parent in gaussians(scope, parents):
        message = f"a table's rows cannot depend on the Gaussian node `{parent}`"
        hint = f"put `node High (yes, no) when {parent} > 3` between them, or give `{parent}` bins"
        raise Fault("gaussian-parent", message, head, hint)


def _utility_table(scope: Scope, formula: TableFormula, parents: list[str]) -> UtilityPlan:
    """One term, and one more for each Gaussian node in its cells."""
    split = [linear_terms(row.cells[0], scope.names.domains) for row in formula.rows]
    axes, terms = tuple([p for p in parents if scope.names.domains[p].size]), []
    for times in dict.fromkeys(name for own in split for name in own):
        rows = [
            Row(Amount(), (own.get(times, Number(ZERO, row.at)),), row.at)
            for own, row in zip(split, formula.rows)
        ]
        part = TableFormula(rows, formula.owners, formula.axes, UTILITY, formula.context)
        terms.append(TermPlan(part, axes, times))
    return UtilityPlan(tuple(terms), lambda _: "")


def row_order(labels: Sequence[str], *parents: Domain) -> list[int] | None:
    """The row for each combination, if these labels spell each of them once."""
    if not (labels and parents):
        return None if labels or parents else [0]
    if len(labels) != math.prod([parent.size for parent in parents]):
        return None
    rows = {tuple(map(str.strip, text.split(","))): row for row, text in enumerate(labels)}
    try:
        return [rows[own] for own in product(*[map(spell_state, p.states) for p in parents])]
    except KeyError:
        return None


def plain_table(rows: Sequence[str], size: int) -> model.Table | None:
    """The table of these rows of plain numbers, or None if one of them has a fault."""
    text, worth = "\n".join(rows), None
    if "worth" in text or "uniform" in text:
        even = ",".join([repr(1 / size)] * size)
        sides = [row.replace("uniform", even).partition("worth") for row in rows]
        rows = [cells for cells, _, _ in sides]
        worth = [float(cases or "nan") for _, _, cases in sides] if "worth" in text else None
    if "rest" in text:
        rows = list(map(_with_rest, rows))
    if (grid := number_grid(rows, size)) is None:
        return None
    with suppress(model.BadRow):
        return model.Table(grid, model.ROW_TOLERANCE / 2, worth)
    # Near the tolerance, only decimals can tell on which side of it a sum lies.
    errors = (abs(sum([numeral(x.strip()) for x in row.split(",")], -ONE)) for row in rows)
    return (
        model.Table(grid, worth=worth)
        if max(errors) <= Decimal(repr(model.ROW_TOLERANCE))
        else None
    )


def _with_rest(row: str) -> str:
    """A `rest` near or below 0 stays a word, and so is left to the checks of a written row."""
    *cells, last = map(str.strip, row.split(","))
    if last == "rest" and (left := float(ONE - sum(map(numeral, cells)))) > model.ROW_TOLERANCE:
        return row.replace("rest", repr(left))
    return row


def combinations(scope: Scope, parents: Sequence[Domain], width: int, head: Site) -> int:
    """The rows of a new table, which count toward the limits."""
    count = math.prod([parent.size or 1 for parent in parents])
    if count * width > MAX_TABLE_CELLS:
        rows = f"{count:,}" if count < 10**24 else f"over 1e{count.bit_length() * 3 // 10}"
        message = f"this table has {rows} rows, and the limit is {MAX_TABLE_CELLS:,} cells"
        hint = (
            "`when`, noisy gates and computed nodes such as `= sum(X)` take any number of parents"
        )
        raise Fault("too-large", message, head, hint)
    scope.names.cells.spend(count * width, head)
    return count


def ground_row(scope: Scope, ground: Callable[[Formula], Formula], row: Row) -> Row:
    def items(cell: Formula) -> list[Formula]:
        takes_list = row.shape.takes_lists
        found = scope.listed(cell, True) if takes_list and isinstance(cell, Reference) else None
        return [ground(cell)] if found is None else found

    worth = row.worth and scope.constant(row.worth)
    return row.shape.with_items(row._replace(worth=worth), scope.each(items, row.cells))


def pattern(formula: Formula | None, places: Mapping[str, int]) -> object:
    """Equal for two ground formulas that say the same of the parents in the same places."""
    match formula:
        case Number(value):
            return value
        case Parameter(name):
            return name
        case Value(node):
            return (places[node],)
        case Indicator(event):
            return _event_pattern(event, places)
        case Chain(operands, kind) | Call(kind, operands):
            return kind, *[pattern(operand, places) for operand in operands]
    return formula


def _event_pattern(event: model.Event | str | int, places: Mapping[str, int]) -> object:
    match event:
        case str():
            return (places[event],)
        case model.In(node, states):
            return places[node], states
        case model.Not(inner):
            return "not", _event_pattern(inner, places)
        case model.AllOf(parts) | model.AnyOf(parts) | model.Count(parts):
            bounds = (event.least, event.most) if isinstance(event, model.Count) else type(event)
            return bounds, *[_event_pattern(part, places) for part in parts]
        case model.Yields(function, results):
            return results, *[
                (outputs.tobytes(), *[_event_pattern(x, places) for x in inputs])
                for inputs, outputs, _ in function.steps
            ]
    return event


def fitted_row(scope: Scope, row: Row, node: str, domain: Domain, inputs: Sequence[str]) -> Row:
    row = row.shape.fitted(row, Owner(node, domain, inputs, scope.names.domains))
    scope.fix(row.shape.structural(row))
    return row


def worths(scope: Scope, rows: Sequence[Row], owners: Places) -> model.Array | None:
    if all(row.worth is None for row in rows):
        return None
    numbers = np.full(len(rows), np.nan)
    for number, row in enumerate(rows):
        if row.worth is not None:
            scope.fix([row.worth])
            numbers[number] = float(scope.names.parameters.number(row.worth))
            if numbers[number] < 0:
                raise Fault("worth", "a row is worth 0 cases or more", row.worth.at)
    return numbers[owners]


def row_owners(
    scope: Scope, table: Rows, given: Sequence[str], head: Site, domain: Domain
) -> Places:
    if not table.braces:
        return np.zeros(
            math.prod([scope.names.domains[name].size or 1 for name in given]), np.int32
        )
    blank = ", ".join(["?"] * domain.size) or ("normal(?, sd: ?)" if domain is GAUSSIAN else "?")
    return Coverage(scope, given, table).row_numbers(head, blank)


class MissingRows(Fault):
    """The editor's quick fix writes `labels` as new rows before the offset `close`."""

    labels: list[str]
    cells: str
    close: int


class Coverage:
    def __init__(self, scope: Scope, given: Sequence[str], table: Rows) -> None:
        self.scope, self.domains, self.given, self.table = scope, scope.names.domains, given, table
        self.parents = [name for name in given if self.domains[name].size]
        self.sizes = [self.domains[name].size for name in self.parents]
        # NumPy has few axes, so parents with one state get none.
        self.owners = np.full([size for size in self.sizes if size > 1], -1, np.int32)
        self._overlaps = 0
        self._miscounts: set[int] = set()

    def row_numbers(self, head: Site, blank: str) -> NDArray[np.int32]:
        """By combination, the row that covers it. `blank` is a row's cells, yet to be filled in."""
        self.scope.each(self._cover, range(len(self.table.rows)))
        if self.table.damaged:
            raise Abandoned
        owners = self.owners.reshape(-1)
        if owners.min() < 0:
            gaps = np.flatnonzero(owners < 0)
            labels = list(map(self._labels, gaps[:_MOST_ROWS_OFFERED].tolist()))
            more = f" and {len(gaps) - 3:,} more" if len(gaps) > 3 else ""
            message = f"no row covers {listing(f'`{label}`' for label in labels[:3])}{more}"
            hint = f"add {'a row for each' if len(gaps) > 1 else 'that row'}, or a last row `else:`"
            if not self.parents:
                message, hint = "this table has no row", "write `~` and the probabilities"
            fault = MissingRows("missing-row", message, head, hint)
            fault.labels, fault.cells, fault.close = labels, blank, self.table.at.end - 1
            raise fault
        return owners

    def _labels(self, combination: int) -> str:
        states = []
        for name, size in zip(reversed(self.parents), reversed(self.sizes)):
            combination, state = divmod(combination, size)
            states.append(spell_state(self.domains[name].states[state]))
        return ", ".join(reversed(states))

    def _cover(self, number: int) -> None:
        labels, owners = self.table.labels[number], self.owners
        if labels is None:
            if number < len(self.table.rows) - 1:
                raise Fault(
                    "else", "`else:` is the last row of its table", self.table.heads[number]
                )
            owners[owners < 0] = number
            return
        if self._overlaps >= _MOST_OVERLAPS:
            raise Abandoned
        index = self._index(number, labels)
        earlier = owners[index]
        if (earlier.max() if _ANY in index else earlier) >= 0:
            raise self._overlap(number, index)
        owners[index] = number

    def _index(self, number: int, written: Sequence[Word | None]) -> Any:
        labels = written
        if len(self.parents) < len(labels) == len(self.given):
            # A Gaussian parent has no states, but it may keep its column as `*`.
            labels = [x for name, x in zip(self.given, labels) if x or self.domains[name].size]
        if len(labels) != len(self.parents):
            if len(written) in self._miscounts:  # the same mistake again
                raise Abandoned
            self._miscounts.add(len(written))
            message = f"this row has {counted(len(labels), 'label')} for "
            hint = f"start it with a state of {listing(self.parents)}, and a colon"
            raise Fault(
                "row-labels",
                message + counted(len(self.parents), "parent"),
                self.table.heads[number],
                hint if self.parents else "name the parents after `given`",
            )
        states = self.scope.each(self._state, zip(self.parents, labels))
        return tuple([state for state, size in zip(states, self.sizes) if size > 1])

    def _state(self, pair: tuple[str, Word | None]) -> int | slice:
        parent, label = pair
        if label is None:
            return _ANY
        if (place := self.domains[parent].place(label)) is None:
            raise unknown_state(self.scope, parent, label)
        return place

    def _overlap(self, number: int, index: Any) -> Fault:
        self._overlaps += 1
        shared = np.zeros(self.owners.shape, bool)
        shared[index] = self.owners[index] >= 0
        combination = int(shared.argmax())
        other = int(self.owners.flat[combination])
        first, at = self.table.heads[other], self.table.heads[number]
        lines = [at.source.line(each.start) for each in (first, at)]
        what = f"`{self._labels(combination)}`" if self.parents else "the only combination"
        message = f"{what} is covered twice, on lines {lines[0]} and {lines[1]}"
        general = _ANY in index or None in (self.table.labels[other] or ())
        hint = "for all the remaining combinations, write a last row `else:`" if general else None
        return Fault("overlap", message, at, hint)
