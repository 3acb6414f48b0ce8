"""Finds the row that covers each combination of the parents' states."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bnet.compiler.scope import Scope
from bnet.diagnostics import listing
from bnet.numerals import counted
from bnet.syntax.source import Abandoned, Fault
from bnet.syntax.spelling import spell_state
from bnet.syntax.tree import Placed, Row, Rows, covering

_ANY = slice(None)
_MOST_OVERLAPS = 20
_MOST_ROWS_OFFERED = 1000


class MissingRows(Fault):
    """The editor's quick fix writes `labels` as new rows before the offset `close`."""

    labels: list[str]
    cells: str
    close: int


class Coverage:
    def __init__(self, scope: Scope, given: Sequence[str], table: Rows) -> None:
        self.scope, self.source, self.given, self.table = scope, scope.source, given, table
        self.parents = [name for name in given if scope.states[name]]
        self.sizes = [len(scope.states[name]) for name in self.parents]
        # NumPy has few axes, so parents with one state get none.
        self.owners = np.full([size for size in self.sizes if size > 1], -1, np.int32)
        self._overlaps = 0
        self._miscounts: set[int] = set()

    def row_numbers(self, head: Placed, blank: str) -> NDArray[np.int32]:
        """By combination, the row that covers it. `blank` is a row's cells, yet to be filled in."""
        self.source.each(self._cover, range(len(self.table.rows)))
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
            fault.labels, fault.cells, fault.close = labels, blank, self.table.close
            raise fault
        return owners

    def _labels(self, combination: int) -> str:
        states = []
        for name, size in zip(reversed(self.parents), reversed(self.sizes)):
            combination, state = divmod(combination, size)
            states.append(spell_state(self.scope.states[name][state]))
        return ", ".join(reversed(states))

    def _cover(self, number: int) -> None:
        row, owners = self.table.rows[number], self.owners
        if [label.type for label in row.labels] == ["ELSE"]:
            if number < len(self.table.rows) - 1:
                raise Fault("else", "`else:` is the last row of its table", row.labels[0])
            owners[owners < 0] = number
            return
        if self._overlaps >= _MOST_OVERLAPS:
            raise Abandoned
        index = self._index(row)
        earlier = owners[index]
        if (earlier.max() if _ANY in index else earlier) >= 0:
            raise self._overlap(row, index)
        owners[index] = number

    def _index(self, row: Row) -> Any:
        labels = row.labels
        if len(self.parents) < len(labels) == len(self.given):
            # A Gaussian parent has no states, but it may keep its column as `*`.
            kept = [self.scope.states[n] or x.type != "STAR" for n, x in zip(self.given, labels)]
            labels = tuple([label for label, keep in zip(labels, kept) if keep])
        if len(labels) != len(self.parents):
            if len(row.labels) in self._miscounts:  # the same mistake again
                raise Abandoned
            self._miscounts.add(len(row.labels))
            message = f"this row has {counted(len(labels), 'label')} for "
            hint = f"start it with a state of {listing(self.parents)}, and a colon"
            raise Fault(
                "row-labels",
                message + counted(len(self.parents), "parent"),
                covering(row.labels or row.cells),
                hint if self.parents else "name the parents after `given`",
            )
        states = self.source.each(
            lambda pair: _ANY if pair[1].type == "STAR" else self.scope.state(*pair),
            zip(self.parents, labels),
        )
        return tuple([state for state, size in zip(states, self.sizes) if size > 1])

    def _overlap(self, row: Row, index: Any) -> Fault:
        self._overlaps += 1
        shared = np.zeros(self.owners.shape, bool)
        shared[index] = self.owners[index] >= 0
        combination = int(shared.argmax())
        other = self.table.rows[self.owners.flat[combination]]
        lines = [self.source.line(each.cells[0].start) for each in (other, row)]
        what = f"`{self._labels(combination)}`" if self.parents else "the only combination"
        message = f"{what} is covered twice, on lines {lines[0]} and {lines[1]}"
        general = _ANY in index or any(label.type == "STAR" for label in other.labels)
        hint = "for all the remaining combinations, write a last row `else:`" if general else None
        return Fault("overlap", message, covering(row.labels or row.cells), hint)


def combinations(scope: Scope, parents: Sequence[str]) -> int:
    return math.prod([len(scope.states[name]) or 1 for name in parents])
