"""Gathers the nodes that a reader finds, checks them in one way, and builds the network."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from bnet.diagnostics import listing, nearest
from bnet.errors import ModelError
from bnet.limits import MAX_MODEL_CELLS, MAX_STATES, MAX_TABLE_CELLS
from bnet.model import Array, BadRow, Distribution, Gaussian, Network, Node, Table
from bnet.model.checks import first_repeated
from bnet.numerals import counted
from bnet.syntax.source import Abandoned, Fault, Source, shortened
from bnet.syntax.tree import Place, Placed

FOREIGN_TOLERANCE = 1e-3


def unsupported(name: str, feature: str, place: Placed, help: str | None = None) -> Fault:
    return Fault("unsupported", f"`{name}` {feature}, which bnet cannot represent", place, help)


class Family:
    """A node with its parents' states: what a reader needs to make sense of its numbers."""

    def __init__(
        self, name: str, parents: Sequence[str], states: dict[str, tuple[str, ...]], place: Placed
    ) -> None:
        self.name, self.parents, self.place = name, parents, place
        self.states = states[name]
        self.inputs = [parent for parent in parents if not states[parent]]
        self.parent_states = tuple([states[parent] for parent in parents if states[parent]])
        self.count = math.prod(map(len, self.parent_states))  # of rows

    def fault(self, code: str, problem: str, place: Placed | None = None) -> Fault:
        return Fault(code, f"`{self.name}` {problem}", place or self.place)

    def check_size(self) -> None:
        if self.count * len(self.states) > MAX_TABLE_CELLS:
            raise self.fault("too-large", f"has more than the limit of {MAX_TABLE_CELLS:,} cells")

    def row_name(self, row: int) -> str:
        labels = []
        for states in reversed(self.parent_states):
            row, state = divmod(row, len(states))
            labels.append(states[state])
        return f"the row ({', '.join(reversed(labels))})" if labels else "the row"

    def numbers(self, words: Sequence[str], place: Placed | None = None) -> Array:
        try:
            return np.fromiter(map(float, words), float, len(words))
        except ValueError:
            word = next(word for word in words if not _is_number(word))
            problem = f"has `{shortened(word.strip())}` where a number should be"
            raise self.fault("number", problem, place) from None

    def table(self, words: Sequence[str], child_slowest: bool = False) -> Table:
        """The table from all of its numbers, with the first parent varying slowest."""
        self.check_size()
        size = len(self.states)
        if len(words) != self.count * size:
            wanted = f"{counted(self.count, 'row')} of {size}"
            raise self.fault("table-size", f"has {counted(len(words), 'number')} for {wanted}")
        numbers = self.numbers(words)
        return self.rows(
            numbers.reshape(size, -1).T if child_slowest else numbers.reshape(-1, size)
        )

    def rows(self, rows: Array, place_of: Callable[[int], Placed] | None = None) -> Table:
        try:
            return Table(rows, FOREIGN_TOLERANCE)
        except BadRow as bad:
            raise self.bad_row(bad, place_of(bad.row) if place_of else self.place) from None

    def bad_row(self, bad: BadRow, place: Placed) -> Fault:
        message = f"{self.row_name(bad.row)} of `{self.name}` {bad.problem}"
        return Fault("row-sum" if "adds up" in bad.problem else "probability", message, place)

    def function(self, outcomes: Sequence[str], find: Callable[[str], int | None]) -> Table:
        """A deterministic table, from the resulting state of each row."""
        self.check_size()
        if len(outcomes) != self.count:
            results = counted(len(outcomes), "result")
            raise self.fault("table-size", f"has {results} for {counted(self.count, 'row')}")
        places = {outcome: find(outcome) for outcome in dict.fromkeys(outcomes)}
        for outcome, place in places.items():
            if place is None:
                raise self.fault("unknown-state", f"has no state for the result `{outcome}`")
        return Table(np.array([places[x] for x in outcomes])[:, None] == range(len(self.states)))


def _is_number(word: str) -> bool:
    with suppress(ValueError):
        float(word)
        return True
    return False


class _Definition(NamedTuple):
    parents: Sequence[str]
    place: Placed
    build: Callable[[Family], Distribution]


class Draft:
    def __init__(self, text: str, file: str | None) -> None:
        self.source = Source(text, file)
        self.title = self.description = ""
        self.states: dict[str, tuple[str, ...]] = {}  # a Gaussian node has none
        self.labels: dict[
            str, tuple[str, str, tuple[str, ...]]
        ] = {}  # description, title, submodel
        self._places: dict[str, Placed] = {}
        self._definitions: dict[str, _Definition] = {}
        self._refused: set[str] = set()

    def read_each(self, read: Callable[..., None], items: Iterable[object]) -> None:
        with suppress(Abandoned):
            self.source.each(read, items)

    def refuse(self, name: str, fault: Fault) -> Fault:
        """Note that a node is faulty, so that its uses raise nothing more."""
        self._refused.add(name)
        return fault

    def declare(self, name: str, states: Sequence[str] | None, place: Placed) -> None:
        """A Gaussian node has None for its states."""
        problem = None
        if name in self.states:
            problem = "is declared twice"
        elif states is not None and not states:
            problem = "has no states"
        elif states and len(set(states)) < len(states):
            problem = f"has the state `{first_repeated(states)}` twice"
        if problem or not name:
            message = f"`{name}` {problem}" if name else "this node has no name"
            raise self.refuse(name, Fault("node", message, place))
        self.check_state_count(name, len(states or ()), place)
        self.states[name], self._places[name] = tuple(states or ()), place

    def check_state_count(self, name: str, count: int, place: Placed) -> None:
        if count > MAX_STATES:
            message = f"`{name}` has {count:,} states, and the limit is {MAX_STATES:,}"
            raise self.refuse(name, Fault("too-large", message, place))

    def define(
        self,
        name: str,
        parents: Sequence[str],
        place: Placed,
        build: Callable[[Family], Distribution],
    ) -> None:
        """`build` is called once every node has been declared."""
        if name in self._definitions:
            raise Fault("duplicate", f"`{name}` has two tables", place)
        self._definitions[name] = _Definition(parents, place, build)

    def network(self) -> Network:
        source, nodes, cells = self.source, {}, 0
        self._refuse_underflow()
        for name, (parents, place, build) in self._definitions.items():
            try:
                family = self._family(name, parents, place)
                distribution = build(family)
            except Abandoned as fault:
                source.report(fault)
                continue
            labels = self.labels.get(name, ())
            nodes[name] = Node(name, family.states, tuple(parents), distribution, *labels)
            cells += distribution.rows.size if isinstance(distribution, Table | Gaussian) else 0
            if cells > MAX_MODEL_CELLS:
                message = f"tables hold at most {MAX_MODEL_CELLS:,} cells"
                source.report(Fault("too-large", message, place))
                break
        for name in self.states.keys() - self._definitions.keys() - self._refused:
            source.report(Fault("no-distribution", f"`{name}` has no table", self._places[name]))
        if not (nodes or source.faults):
            source.report(Fault("empty", "this model has no nodes", Place(0, 0)))
        if source.faults:
            raise source.error()
        try:
            ordered = map(nodes.__getitem__, self.states)
            return Network(ordered, title=self.title, description=self.description)
        except ModelError as error:
            raise ModelError(d._replace(file=source.file) for d in error.diagnostics) from None

    def _refuse_underflow(self) -> None:
        """Read as 0, a number such as 1e-400 would make possible findings impossible."""
        text = self.source.text
        for exponent in re.finditer(r"-(?<=[0-9.][eE]-)[0-9]{3,}(?![\w\"])", text):
            start = max(0, exponent.start() - 40)
            number = re.search(r"[0-9.]*[1-9][0-9.]*[eE]-[0-9]+$", text[start : exponent.end()])
            if number and _is_number(number[0]) and not float(number[0]):
                place = Place(start + number.start(), exponent.end())
                self.source.report(Fault("number", f"`{number[0]}` is too small to be held", place))

    def _family(self, name: str, parents: Sequence[str], place: Placed) -> Family:
        for member in (name, *parents):
            if member in self._refused:
                raise Abandoned
            if member not in self.states:
                match = nearest(member, self.states)
                hint = f"did you mean `{match}`?" if match else None
                raise Fault("unknown-name", f"there is no node `{member}`", place, hint)
        family = Family(name, parents, self.states, place)
        if len(set(parents)) < len(parents):
            raise family.fault("duplicate", f"has the parent `{first_repeated(parents)}` twice")
        if family.states and family.inputs:
            feature = f"is discrete with the continuous parent {listing(family.inputs)}"
            raise unsupported(name, feature, place)
        return family


def number_words(text: str) -> list[str]:
    """The numbers in a list that may have commas and nested parentheses."""
    return text.replace("(", " ").replace(")", " ").replace(",", " ").split()


def spaced_number_words(text: str) -> list[str]:
    """Where spaces separate numbers and no point occurs, a comma is a decimal comma."""
    return number_words(text if "." in text else re.sub(r"(?<=\d),(?=\d)", ".", text))
