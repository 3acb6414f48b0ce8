"""Gives each declared node its parents and its distribution."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from bnet.compiler.coverage import combinations
from bnet.compiler.declarations import Members, enter, leave
from bnet.compiler.events import EventReader
from bnet.compiler.rows import RowReader
from bnet.compiler.scope import Scope
from bnet.compiler.tables import TableBuilder, plain_rows
from bnet.limits import MAX_EDGES, MAX_MODEL_CELLS, MAX_TABLE_CELLS
from bnet.model import BadRow, Event, Gaussian, NoisyMax, Table, When, mentioned
from bnet.model.checks import first_repeated
from bnet.syntax.shortcut import Shortcut
from bnet.syntax.source import Abandoned, Fault
from bnet.syntax.tree import (
    Condition,
    Declaration,
    Expression,
    Numbers,
    Operation,
    Rows,
    Token,
    called,
    covering,
    name_of,
    parts,
    references,
)

Built = tuple[list[str], Any]  # the parents, and the distribution or its exact rows


class _Usage(NamedTuple):
    """What the cells of a table refer to."""

    names: frozenset[str | None]
    others: list[Expression]  # the references that are no parameters


class NodeBuilder:
    """With `exact`, it gives rows of decimals in place of distributions."""

    def __init__(self, scope: Scope, shortcut: Shortcut, exact: bool = False) -> None:
        self.scope, self.source, self.shortcut, self.exact = scope, scope.source, shortcut, exact
        self.reader, self.events = RowReader(scope, exact), EventReader(scope)
        self.parents: dict[str, list[str]] = {}  # also of faulty nodes, to find cycles among them
        self._tables: dict[object, Any] = {}
        self._usages: dict[int, tuple[Rows, _Usage]] = {}
        self._cells = self._edges = 0

    def build(self, members: Members) -> Iterator[tuple[str, Built]]:
        declaration, built = members.declaration, None
        try:
            for done, (index, name) in enumerate(zip(members.indices, members.names)):
                cells = self._cells
                if built is None or declaration.counter:
                    enter(self.scope, members, index)
                    built = self._node(declaration, name)
                self.parents[name] = built[0]
                self._edges += len(built[0])
                # Members are alike, so a repeat that would pass a limit is refused at its start.
                left = len(members.names) - done - 1
                coming = left * (self._cells - cells) if done else 0
                if self._edges + left * len(built[0]) > MAX_EDGES:
                    raise _too_large(f"a network holds at most {MAX_EDGES:,} edges", declaration)
                if self._cells + coming > MAX_MODEL_CELLS:
                    raise _too_large(f"tables hold at most {MAX_MODEL_CELLS:,} cells", declaration)
                yield name, built
        finally:
            leave(self.scope)

    def _node(self, declaration: Declaration, name: str) -> Built:
        body, head, size = declaration.body, declaration.name, len(self.scope.states[name])
        if body is None:
            hint = "add `~` and its probabilities, or `given`, its parents and a table in braces"
            raise Fault("no-distribution", f"`{head.text}` has no probabilities", head, hint)
        call = _only_call(body)
        if not size and not _is_normal(body):
            hint = f"list them after the name, as in `node {head.text} (yes, no)`"
            raise Fault("no-states", f"`{head.text}` has no states", head, hint)
        if size and _is_normal(body):
            message = "a Gaussian node has no states"
            raise Fault("normal", message, head, "remove the list in parentheses")
        try:
            given = self.parents[name] = self._given(declaration)
        except Abandoned as fault:
            self.source.report(fault)
            self._check_cells_alone(body, size)
            raise Abandoned from None
        if isinstance(body, Condition):
            if size != 2:
                raise Fault("when", f"a `when` node has two states, not {size}", head)
            event = self.events.event(body.event)
            return self._discrete(head, name, given, mentioned(event)), When(event)
        if call and called(call) in ("noisy_or", "noisy_max"):
            causes, rows = self._gate(call, size)
            parents = self._discrete(head, name, given, mentioned(*causes))
            return parents, np.array(rows) if self.exact else NoisyMax(causes, rows)
        return self._table(head, name, given, body)

    def _given(self, declaration: Declaration) -> list[str]:
        found = self.source.each(self.scope.nodes, declaration.given)
        given = [name for names in found for name in names]
        if len(set(given)) < len(given):
            message = f"the parent `{first_repeated(given)}` is listed twice"
            raise Fault("duplicate", message, covering(declaration.given))
        return given

    def _check_cells_alone(self, body: Rows | Numbers | Condition, size: int) -> None:
        """Find the faults that an unknown name would hide, in rows that mention no node."""
        scope = self.scope
        if isinstance(body, Rows) and size and not _only_call(body):
            rows = [row.cells for row in body.rows if all(map(scope.is_constant, row.cells))]
            self.source.each(lambda row: self.reader.probabilities(row, size, scope.lookup), rows)

    def _discrete(self, head: Token, name: str, given: list[str], more: Any) -> list[str]:
        parents = self.parents[name] = list(dict.fromkeys([*given, *more]))
        for parent in parents:
            if not self.scope.states[parent]:
                message = f"a discrete node cannot have the Gaussian parent `{parent}`"
                hint = f"that has no exact answer; ask `P({parent} > 3)`, or give `{parent}` states"
                raise Fault("gaussian-parent", message, head, hint)
        return parents

    def _usage(self, body: Rows) -> _Usage:
        if id(body) not in self._usages:
            found = dict.fromkeys(r for row in body.rows for c in row.cells for r in references(c))
            others = [r for r in found if name_of(r) not in self.scope.parameters]
            self._usages[id(body)] = body, _Usage(frozenset(map(name_of, found)), others)
        return self._usages[id(body)][1]

    def _mentioned(self, reference: Expression) -> str:
        scope, name = self.scope, name_of(reference)
        if name is not None and name not in scope.states and name not in scope.repeats:
            raise scope.unknown("parameter or node", name, reference)
        return scope.node(reference)

    def _table(self, head: Token, name: str, given: list[str], body: Rows | Numbers) -> Built:
        scope, states = self.scope, self.scope.states
        size, index = len(states[name]), None
        used: list[str] = []
        if isinstance(body, Rows):
            usage = self._usage(body)
            others = [r for r in usage.others if scope.constant(r) is None]
            try:
                used = self.source.each(self._mentioned, others)
            except Abandoned:
                self._check_cells_alone(body, size)
                raise
            index = None if usage.names.isdisjoint(scope.counter) else tuple(scope.counter.values())
            if not body.braces and (idle := [p for p in given if states[p] and p not in used]):
                message = f"`~` gives one row, which does not depend on the parent `{idle[0]}`"
                hint = "write a table in braces, with a row for each of its states"
                raise Fault("missing-row", message, head, hint)
        parents = self.parents[name] = list(dict.fromkeys([*given, *used])) if used else given
        if size:
            self._discrete(head, name, parents, ())
        places = {parent: place for place, parent in enumerate(parents)} if used else {}
        shape = tuple([id(states[parent]) for parent in parents])
        # Members that share a table are learnt as one, so only those of one declaration do.
        owner = head.start if name.endswith("]") else None
        key = (id(body), owner, size, shape, len(given), tuple([places[p] for p in used]), index)
        if key not in self._tables:
            self._tables[key] = self._new_table(head, size, given, parents, body, bool(used))
        table = self._tables[key]
        if size or self.exact:
            return parents, table
        return parents, Gaussian([parent for parent in parents if not states[parent]], table)

    def _new_table(
        self,
        head: Token,
        size: int,
        given: list[str],
        parents: list[str],
        body: Rows | Numbers,
        mentions_nodes: bool,
    ) -> Any:
        count = combinations(self.scope, parents)
        cells = count * (size or len(parents) + 2)
        if cells > MAX_TABLE_CELLS:
            rows = f"{count:,}" if count < 10**24 else f"over 1e{count.bit_length() * 3 // 10}"
            message = f"this table has {rows} rows, and the limit is {MAX_TABLE_CELLS:,} cells"
            hint = "`when`, `noisy_or` and `noisy_max` take any number of parents"
            raise Fault("too-large", message, head, hint)
        self._cells += cells
        if isinstance(body, Numbers):
            plain = plain_rows(body, size, [self.scope.states[parent] for parent in parents])
            with suppress(BadRow):
                if plain is not None:
                    return Table(plain)
            body = self.shortcut.rows(body)
        labelling = given if body.braces else []
        if given and not body.braces:
            body = body._replace(rows=[body.rows[0]._replace(labels=(Token("ELSE", "", 0, 0),))])
        table = TableBuilder(self.reader, head, size, labelling, parents).rows(body, mentions_nodes)
        return Table(table) if size and not self.exact else table

    def _gate(self, call: Operation, size: int) -> tuple[list[Event], list[Any]]:
        is_or, lookup = called(call) == "noisy_or", self.scope.lookup
        if is_or and size != 2:
            message = f"a `noisy_or` node has two states, not {size}"
            raise Fault("gate", message, call.marks[0], "`noisy_max` takes any number")
        causes: list[Event] = []
        rows: list[Any] = []
        leaks: list[Any] = []

        def read(argument: Expression) -> None:
            if len(pair := parts(argument, "labelled")) != 2:
                example = "0.8" if is_or else "(0.3, 0.5, rest)"
                hint = f"write `Flu = yes: {example}`, or `leak: {example}`"
                raise Fault("gate", "a cause is an event, a colon and its effect", argument, hint)
            cause, effect = pair
            cells = (effect, Token("REST", "", *effect[-2:])) if is_or else parts(effect, "group")
            steps: list[Callable[[], Any]] = [
                lambda: self.reader.probabilities(cells, size, lookup),
                lambda: None if name_of(cause) == "leak" else self.events.events(cause),
            ]
            row, events = self.source.each(lambda step: step(), steps)
            if events is not None:
                causes.extend(events)
                rows.extend([row if self.exact else list(map(float, row))] * len(events))
            elif leaks:
                raise Fault("duplicate", "a gate has one leak", cause)
            else:
                leaks.append(row)

        self.source.each(read, call.operands)
        return causes, [*rows, leaks[0] if leaks else [0] * (size - 1) + [1]]


def _only_call(body: Rows | Numbers | Condition) -> Operation | None:
    if isinstance(body, Rows) and not body.braces and len(cells := body.rows[0].cells) == 1:
        return cells[0] if isinstance(cells[0], Operation) and called(cells[0]) else None
    return None


def _is_normal(body: Rows | Numbers | Condition) -> bool:
    if not isinstance(body, Rows):
        return False
    return any(called(row.cells[0]) == "normal" for row in body.rows[:3])


def _too_large(message: str, declaration: Declaration) -> Fault:
    return Fault("too-large", message, declaration.name)
