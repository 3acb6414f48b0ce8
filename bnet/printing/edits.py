"""Changes places in a text that a person wrote. All the rest stays, with its comments."""

import math
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bnet.model import Gaussian, Intervals, Network, Node, Table, member_of
from bnet.model.names import match_state
from bnet.printing import printer
from bnet.printing.declarations import linear
from bnet.printing.printer import INDENT, in_braces, printed, table_lines
from bnet.printing.trees import call, descendants, number, numeral, reference, state, verbatim, word
from bnet.syntax import tree
from bnet.syntax.source import Source
from bnet.syntax.spelling import quoted, unquoted
from bnet.syntax.tree import Declaration, Expression, Numbers, Placed, Row, Rows

_LEAST_REST = 1e-3  # a smaller `rest` would lose digits to the rounding of the other cells
_COMMENT_OR_ROW = re.compile(r"#.*|([^\s#{}~](?:[^\n#]*[^\s#])?)")


class Edit(NamedTuple):
    start: int
    end: int
    text: str


def edited(text: str, edits: Iterable[Edit], within: Placed | None = None) -> str:
    """The text, or one place in it, with edits that do not overlap."""
    within = within or tree.Place(0, len(text))
    pieces, done = [], within.start
    for start, end, new in sorted(edits):
        pieces += [text[done:start], new]
        done = end
    return "".join([*pieces, text[done : within.end]])


def row_places(text: str, body: Rows | Numbers) -> Sequence[Placed]:
    if isinstance(body, Rows):
        return body.rows
    lines = _COMMENT_OR_ROW.finditer(text, body.start, body.end)
    return [tree.Place(*line.span()) for line in lines if line[1]]


def _rows(text: str, body: Rows | Numbers) -> Iterator[Row]:
    """Plain numbers need no parser to find their places, which would make a large fit slow."""
    if isinstance(body, Rows):
        yield from body.rows
        return
    for place, labels in zip(row_places(text, body), body.labels or [""]):
        items = [
            tree.Token("NAME", unquoted(item[0]), *item.span())
            if item[0][0] == '"'
            else tree.Token("REST" if item[0] == "rest" else "NAME", item[0], *item.span())
            for item in printer.PLAIN_ITEM.finditer(text, place.start, place.end)
        ]
        cells = items[labels.count(",") + 1 :] if labels else items
        worth = cells[-1] if cells[1:] and cells[-2].text == "worth" else None
        yield Row(tuple(items[: -len(cells)]), tuple(cells[:-2] if worth else cells), worth)


def replacing(old: tree.Statement, new: str) -> Edit:
    """A node's description stands above its statement, and stays for the first new one."""
    if isinstance(old, Declaration):
        new = re.sub(r"\A(?:##.*\n)+", "", new)
    return Edit(old.start, old.end, new)


def word_before(text: str, keyword: str, clause: Placed) -> int:
    """Where the `given` or the `like` stands that this follows."""
    return text.rindex(keyword, 0, clause.start)


def saying_whole(text: str, statement: Declaration, node: Node) -> Iterator[Edit]:
    """For when other numbers take the place of the distribution that made the intervals whole."""
    states = statement.states
    if isinstance(node.scale, Intervals) and node.scale.is_whole and states and not states.marks:
        at = text.index("(", states.start)
        yield Edit(at, at, "whole " if text[at - 1].isspace() else " whole ")


# Parameters, `expect` lines and the paths of parts


def item_edits(
    text: str, statement: tree.Parameter, members: int, values: dict[int, Expression]
) -> list[Edit]:
    """`values` is by the member's place. A value that stood for all is written out for each."""
    if len(statement.items) == members:
        places = [item.value for item in statement.items]
        return [Edit(places[n].start, places[n].end, printed(new)) for n, new in values.items()]
    ((old, _),) = statement.items
    texts = [
        printed(values[n]) if n in values else text[old.start : old.end] for n in range(members)
    ]
    prior = text[old.end : statement.end]
    return [Edit(old.start, statement.end, ", ".join([own + prior for own in texts]))]


def binding_edits(statement: tree.Use, values: dict[str, Expression]) -> Iterator[Edit]:
    """A parameter that `with` does not set yet is added to it."""
    written = {printed(target): value for target, value in statement.bindings}
    added = []
    for parameter, value in values.items():
        if old := written.get(printed(target := reference(parameter))):
            yield Edit(old.start, old.end, printed(value))
        else:
            added.append(tree.Binding(target, value))
    yield Edit(statement.end, statement.end, printer.with_clause(added, goes_on=bool(written)))


def commented_out(source: Source, statement: Placed) -> Edit:
    return Edit(statement.start, statement.end, f"# {source.written(statement)}")


def path_edits(uses: Iterable[tree.Use], old_folder: str, new_folder: str) -> Iterator[Edit]:
    """So that a file which moves still finds its parts."""
    for path in [use.path for use in uses if not os.path.isabs(use.path.text)]:
        target = os.path.realpath(os.path.join(old_folder, path.text))
        is_same_drive = os.path.splitdrive(target)[0] == os.path.splitdrive(new_folder)[0]
        found = os.path.relpath(target, new_folder) if is_same_drive else target
        yield Edit(path.start, path.end, quoted(found.replace(os.sep, "/")))


# Learnt rows


class CannotHold(Exception):
    """The statement's rows cannot hold the new numbers."""


def changed_rows(old: Node, new: Node) -> NDArray[np.bool_]:
    before, after = old.distribution, new.distribution
    assert isinstance(after, Table | Gaussian)
    if not isinstance(before, Table | Gaussian):
        return np.ones(len(after.rows), bool)
    none = np.full(len(after.rows), np.nan)
    first, second = (none if each.worth is None else each.worth for each in (before, after))
    is_same = (first == second) | (np.isnan(first) & np.isnan(second))
    return np.asarray((before.rows != after.rows).any(axis=1) | ~is_same)


class RowEditor:
    """Puts new numbers into the rows of one statement, whose nodes share the table of `new`."""

    def __init__(self, text: str, network: Network, group: Sequence[str], new: Node) -> None:
        assert isinstance(new.distribution, Table | Gaussian)
        self.text, self.new = text, new.distribution
        self.group = [network.nodes[name] for name in group]
        self.parents = [network.nodes[name] for name in new.discrete_parents]
        self.changed = changed_rows(network.nodes[new.name], new)

    def edits(
        self, node: Declaration, body: Rows | Numbers, given: Sequence[str]
    ) -> Iterator[Edit]:
        """`given` has the parents that the statement lists for its first node."""
        rows = list(_rows(self.text, body))
        self.inputs = self._inputs(chain(node.given, *[row.cells for row in rows]))
        yield from saying_whole(self.text, node, self.group[0])
        if self.text[body.start] == "{":
            if any(parent.name not in given for parent in self.parents):
                yield self._naming_parents(node, body)
            yield from self._table(rows)
            return
        (row,) = rows
        if not self.parents:
            yield self._replacing_cells(0, row)
        elif [cell.type for cell in row.cells] == ["QMARK"]:
            yield Edit(body.start, body.end, in_braces(self._lines(range(len(self.changed)), row)))
        else:
            yield self._naming_parents(node, body)
            others = Row((word("else"),), (self._as_written(row),))
            lines = self._lines(np.flatnonzero(self.changed).tolist(), row) + table_lines([others])
            yield Edit(body.start, body.end, in_braces(lines))

    def _as_written(self, place: Placed) -> Expression:
        return verbatim(self.text[place.start : place.end], "add")

    def _naming_parents(self, node: Declaration, body: Placed) -> Edit:
        """A parent that only cells use must label rows too, so that some can keep their formula."""
        parents, *others = {member.parents for member in self.group}
        if others or self.changed.all():
            raise CannotHold
        start = word_before(self.text, "given", node.given[0]) if node.given else body.start
        return Edit(start, body.start, printer.given_clause(list(map(reference, parents))) + " ")

    def _table(self, rows: list[Row]) -> Iterator[Edit]:
        left = np.ones(len(self.changed), bool)
        for row in rows:
            is_else = bool(row.labels) and row.labels[0].type == "ELSE"
            covered = np.flatnonzero(left) if is_else else self._covered(row.labels)
            left[covered] = False
            if not (changed := self.changed[covered]).any():
                if row.labels and not is_else:
                    end = row.labels[-1].end
                    yield Edit(end, end, ", *" * (len(self.parents) - len(row.labels)))
                continue
            if len(covered) == 1:
                yield self._replacing_cells(covered[0], row)
                continue
            margin = self.text[self.text.rfind("\n", 0, row.start) + 1 : row.start]
            new_line = "\n" + (INDENT if margin.strip() else margin)
            if is_else and not changed.all():
                lines = self._lines(covered[changed].tolist(), row)
                yield Edit(row.start, row.start, new_line.join([*lines, ""]))
            else:
                yield Edit(row.start, row.end, new_line.join(self._lines(covered.tolist(), row)))

    def _covered(self, labels: Sequence[Expression]) -> NDArray[np.intp]:
        rows = [0]
        for column, parent in enumerate(self.parents):
            places: Sequence[int] = range(size := len(parent.states))
            if column < len(labels) and (label := labels[column]).type != "STAR":
                if (place := match_state(parent, tree.state_text(label) or printed(label))) is None:
                    raise CannotHold
                places = [place]
            rows = [row * size + place for row in rows for place in places]
        return np.array(rows)

    def _replacing_cells(self, place: int, written: Row) -> Edit:
        cells = ", ".join(printer.cell_texts(self._row(place, written)))
        return Edit(written.cells[0].start, written.end, cells)

    def _lines(self, places: Sequence[int], written: Row) -> list[str]:
        """A row for each of these combinations of the parents, in place of one for several."""
        columns, left = list[list[Expression]](), np.array(places, int)
        for parent in reversed(self.parents):
            left, own = np.divmod(left, len(parent.states))
            columns.insert(0, list(map(list(map(state, parent.states)).__getitem__, own.tolist())))
        return table_lines(
            [self._row(n, written, labels) for n, labels in zip(places, zip(*columns))]
        )

    def _row(self, place: int, written: Row, labels: tuple[Expression, ...] = ()) -> Row:
        if not self.changed[place]:
            cells = tuple(map(self._as_written, written.cells))
            return Row(labels, cells, written.worth and self._as_written(written.worth))
        numbers = self.new.rows[place].tolist()
        cases = math.nan if self.new.worth is None else self.new.worth[place]
        worth = None if math.isnan(cases) else numeral(f"{cases:.15g}")
        if isinstance(self.new, Gaussian):
            has_variance = "variance" in map(tree.name_of, descendants(*written.cells))
            spread = numbers[-1] if has_variance else math.sqrt(numbers[-1])
            labelled = {"variance" if has_variance else "sd": number(spread)}
            return Row(labels, (call("normal", linear(numbers, self.inputs), **labelled),), worth)
        if not worth and len(set(numbers)) == 1:
            return Row(labels, (word("uniform"),))
        learnt = [numeral(f"{own:.15g}") for own in numbers]
        for column, cell in enumerate(written.cells):
            if cell.type == "REST" and numbers[column] >= _LEAST_REST:
                learnt[column] = cell
        return Row(labels, tuple(learnt), worth)

    def _inputs(self, written: Iterable[Expression]) -> list[Expression]:
        """In a repeat, an input such as `X[i-1]` is referred to as the statement refers to it."""
        if not isinstance(self.new, Gaussian):
            return []
        members: dict[str, dict[str, Expression]] = {}
        for part in descendants(*written):
            if part.type == "member":
                members.setdefault(tree.base_name(part), {})[printed(part)] = part
        unused = {repeat: iter(own.values()) for repeat, own in members.items()}
        inputs = []
        for first, *others in zip(*[getattr(n.distribution, "inputs", ()) for n in self.group]):
            member = member_of(first)
            found = (
                next(unused[member.repeat], None) if member and member.repeat in unused else None
            )
            if all(other == first for other in others):
                inputs.append(reference(first))
            elif found and all(part.type != "range" for part in descendants(found)):
                inputs.append(found)
            else:
                raise CannotHold
        return inputs
