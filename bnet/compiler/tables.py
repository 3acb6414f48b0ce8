"""Builds the rows of a table or of a Gaussian node from its written rows."""

import math
import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from itertools import chain, product
from typing import Any

import numpy as np

from bnet.compiler.arithmetic import Lookup
from bnet.compiler.coverage import Coverage, combinations
from bnet.compiler.rows import Cells, RowReader
from bnet.compiler.scope import Scope, States
from bnet.model import Array
from bnet.syntax.grids import is_ragged, number_grid
from bnet.syntax.source import Abandoned, Fault
from bnet.syntax.spelling import spell_state
from bnet.syntax.tree import Expression, Numbers, Placed, Rows

MAX_COMPUTED_ROWS = 1_000_000

_MAY_UNDERFLOW = re.compile("-[0-9]{3}")


def plain_rows(table: Numbers, size: int, parents: Sequence[States]) -> Array | None:
    """A table of plain numbers in the usual order of rows, or None if it is anything else."""
    labels, cells = table
    if len(cells) != math.prod(map(len, parents)) or bool(labels) != bool(parents):
        return None
    if labels:
        expected = product(*[map(spell_state, states) for states in parents])
        written = map(str.strip, ",".join(labels).split(","))
        if list(written) != list(chain.from_iterable(expected)) or is_ragged(labels, len(parents)):
            return None
    return None if _MAY_UNDERFLOW.search("".join(cells)) else number_grid(cells, size)


class TableBuilder:
    """`given` are the parents that label the rows. The other parents appear only in cells."""

    def __init__(
        self, reader: RowReader, head: Placed, size: int, given: list[str], parents: list[str]
    ) -> None:
        self.reader, self.scope, self.head = reader, reader.scope, head
        self.size, self.given, self.parents = size, given, parents
        states = self.scope.states
        self.inputs = [name for name in parents if not states[name]]
        self.strides: dict[str, int] = {}
        self.count = 1
        for name in reversed(parents):
            self.strides[name] = self.count
            self.count *= len(states[name]) or 1

    def _read(self, cells: Cells, lookup: Lookup) -> list[Decimal]:
        if self.size:
            return self.reader.probabilities(cells, self.size, lookup)
        return self.reader.normal(cells, self.inputs, lookup)

    def rows(self, table: Rows, mentions_nodes: bool) -> Any:
        scope, source = self.scope, self.scope.source
        dtype = object if self.reader.exact else float
        blank = ", ".join(["?"] * self.size) or "normal(?, sd: ?)"
        mentions = [self._mentions(row.cells) if mentions_nodes else {} for row in table.rows]

        def constant_row(number: int) -> list[Decimal]:
            if mentions[number]:
                return [Decimal(0)] * (self.size or len(self.inputs) + 2)
            return self._read(table.rows[number].cells, scope.lookup)

        steps: list[Callable[[], Any]] = [
            lambda: source.each(constant_row, range(len(table.rows))),
            lambda: Coverage(scope, self.given, table).row_numbers(self.head, blank),
        ]
        written, owners = source.each(lambda step: step(), steps)
        owners = np.repeat(owners, self.count // combinations(scope, self.given))
        rows = np.array(written, dtype)[owners]

        def computed_row(number: int) -> None:
            places = np.flatnonzero(owners == number)
            values, which = self._computed(table.rows[number].cells, mentions[number], places)
            rows[places] = np.array(values, dtype).reshape(-1, rows.shape[1])[which]

        source.each(computed_row, [number for number, found in enumerate(mentions) if found])
        return rows

    def _mentions(self, cells: Cells) -> dict[Expression, str]:
        """The discrete parents whose values the cells use."""
        found = self.scope.mentions(*cells)
        return {reference: name for reference, name in found.items() if self.scope.states[name]}

    def _computed(
        self, cells: Cells, mentions: dict[Expression, str], places: Any
    ) -> tuple[list[list[Decimal]], Any]:
        """The distinct rows that these places take, and which one each takes."""
        scope, source = self.scope, self.scope.source
        values = {name: scope.values(name, reference) for reference, name in mentions.items()}
        strides = [(self.strides[name], len(numbers)) for name, numbers in values.items()]
        codes = sum(places // stride % size * stride for stride, size in strides)
        distinct, which = np.unique(codes, return_inverse=True)
        if len(distinct) > MAX_COMPUTED_ROWS:
            message = f"this row stands for {len(distinct):,} different ones, and the limit is "
            raise Fault("too-large", f"{message}{MAX_COMPUTED_ROWS:,}", cells[0])
        chosen: dict[str, int] = {}

        def lookup(reference: Expression) -> Decimal:
            name = mentions.get(reference)
            return scope.lookup(reference) if name is None else values[name][chosen[name]]

        rows, context = [], source.context
        try:
            for code in distinct.tolist():
                chosen = {name: code // s % size for name, (s, size) in zip(values, strides)}
                source.context = _Where(scope, chosen, context)
                rows.append(self._read(cells, lookup))
        except Abandoned as fault:
            source.report(fault)
            raise Abandoned from None
        finally:
            source.context = context
        return rows, which


class _Where:
    """Names the parents' values in a message. It is only spelled out if there is a fault."""

    def __init__(self, scope: Scope, chosen: dict[str, int], outer: object) -> None:
        self.scope, self.chosen, self.outer = scope, chosen, outer

    def __str__(self) -> str:
        pairs = [f"{name} = {self.scope.states[name][s]}" for name, s in self.chosen.items()]
        return f" when {', '.join(pairs)}{self.outer}"
