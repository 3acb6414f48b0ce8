"""What the readers of other tools' formats share: from a file's nodes and numbers to a network.

A reader declares an `Entry` for each node in a `Draft`, and says how to build its distribution.
Once all nodes are known, that is done with the node's `Family`, which checks the numbers.
"""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bnet import model
from bnet.diagnostics import listing, nearest
from bnet.errors import ModelError, note
from bnet.formats.catalogue import Params
from bnet.limits import MAX_MODEL_CELLS, MAX_STATES, MAX_TABLE_CELLS
from bnet.model import Array, BadRow, Distribution, Intervals, Kind, Network, Node, Table
from bnet.model.checks import first_repeated
from bnet.model.states import interval_names
from bnet.numerals import counted, exact_text
from bnet.syntax.source import Abandoned, Fault, Source, shortened
from bnet.syntax.tree import Equation, Expression, Operation, Place, Placed, Rows

FOREIGN_TOLERANCE = 1e-3
_RESIDUE = 1e-6  # a few roundings of the 32-bit floats that several tools work in
# Where a format does not say that rows are weights, only sums above this are no slip of the pen.
WEIGHTS_FROM = 1.999
CREDAL = "has several tables, as in a credal network"
MISSING = "these nodes have no table yet, which bnet writes as `?`"


@dataclass(slots=True)
class Entry:
    """A node as a file declares it."""

    name: str
    place: Placed
    states: tuple[str, ...] = ()
    kind: Kind = Kind.DISCRETE
    scale: model.Scale | None = None
    title: str = ""
    description: str = ""
    submodel: tuple[str, ...] = ()
    is_repeated: bool = False  # in every time slice
    is_numbered: bool = False  # whether its tool's equations take its states as their values
    is_boolean: bool = False  # declared so: the first state is false, and the second true
    is_reversed: bool = False  # whether the file lists its intervals downwards
    # The name and the states, where the file had to spell them otherwise.
    original: tuple[str, tuple[str, ...]] | None = None

    def node(self, parents: tuple[str, ...], distribution: Distribution) -> Node:
        name, states = self.original or (self.name, self.states)
        title = "" if self.title == name else self.title
        labels = self.description, title, self.submodel
        return Node(name, states, parents, distribution, *labels, self.scale)


class Formula(NamedTuple):
    """A definition in the language: what follows the node's name and title."""

    body: Rows | Equation
    states: Operation | None = None
    given: tuple[Expression, ...] = ()
    helpers: tuple[tuple[str, "Formula"], ...] = ()  # more nodes that it needs, with their names


def unsupported(name: str, feature: str, place: Placed, help: str | None = None) -> Fault:
    return Fault("unsupported", f"`{name}` {feature}, which bnet cannot represent", place, help)


def unconfirmed(name: str, feature: str, place: Placed, help: str | None = None) -> Fault:
    message = f"`{name}` {feature}, and bnet has no source for what its tool makes of that"
    return Fault("unsupported", message, place, help)


class Family:
    """A node with its parents: what it takes to turn a list of numbers into a distribution.

    `parents` is by the name that the network will use, such as `Rain[t-1]` in a time slice. Where
    the model goes through the language, `references` has those as trees, and `index` its own slice.
    """

    index: tuple[Expression, ...] = ()
    references: Mapping[str, Expression] = MappingProxyType({})

    def __init__(
        self,
        entry: Entry,
        names: Sequence[str],
        parents: Sequence[Entry],
        place: Placed,
        remark: Callable[[str, str], None],
    ) -> None:
        self.entry, self.parents, self.place = entry, dict(zip(names, parents)), place
        self.name, self.states, self._remark = entry.name, entry.states, remark
        if len(self.parents) < len(names):
            raise self.fault("duplicate", f"has the parent `{first_repeated(names)}` twice")
        self.inputs = [name for name, parent in zip(names, parents) if not parent.states]
        self.parent_states = tuple([parent.states for parent in parents if parent.states])
        self.count = math.prod(map(len, self.parent_states))  # of rows

    def fault(self, code: str, problem: str, place: Placed | None = None) -> Fault:
        return Fault(code, f"`{self.name}` {problem}", place or self.place)

    def remark(self, text: str) -> None:
        self._remark(self.name, text)

    def check_parents(self) -> None:
        for parent in self.inputs:
            what = "utility" if self.parents[parent].kind is Kind.UTILITY else "continuous node"
            raise unsupported(self.name, f"has a table over the {what} `{parent}`", self.place)

    def check_table(self) -> None:
        self.check_parents()
        if self.count * (len(self.states) or 1) > MAX_TABLE_CELLS:
            raise self.fault("too-large", f"has more than the limit of {MAX_TABLE_CELLS:,} cells")

    def row_name(self, row: int) -> str:
        labels = []
        for states in reversed(self.parent_states):
            row, state = divmod(row, len(states))
            labels.append(states[state])
        return f"the row ({', '.join(reversed(labels))})" if labels else "the row"

    def numbers(self, words: Sequence[str], place: Placed | None = None) -> Array:
        return numbers(words, self.name, place or self.place)

    def pending(self, remark: str = MISSING) -> model.Pending | Table:
        """Stands for a table that is missing. A node with one state needs none."""
        if self.entry.kind is Kind.GAUSSIAN:
            raise self.fault("no-distribution", "is continuous and has no distribution")
        self.check_table()
        if len(self.states) == 1:
            return Table(np.ones((self.count, 1)))
        self.remark(remark)
        return model.Pending(self.entry.kind)

    def grid(self, words: Sequence[str], child_slowest: bool = False, size: int = 0) -> Array:
        """The rows from all of their numbers, with the first parent varying slowest."""
        self.check_table()
        size = size or len(self.states) or 1
        if len(words) != self.count * size:
            wanted = f"{counted(self.count, 'row')} of {size}"
            raise self.fault("table-size", f"has {counted(len(words), 'number')} for {wanted}")
        found = self.numbers(words)
        return found.reshape(size, -1).T if child_slowest else found.reshape(-1, size)

    def first_parent_fastest(self, rows: Array) -> Array:
        """Puts in our order the rows of a tool that counts through the parents the other way."""
        sizes = [len(states) for states in self.parent_states if len(states) > 1]
        return rows[np.arange(self.count).reshape(sizes[::-1]).T.ravel()]

    def table(
        self,
        rows: Array,
        worth: Array | None = None,
        weights_from: float = math.inf,
        place_of: Callable[[int], Placed] | None = None,
    ) -> Table | model.Pending:
        """Saved rows. They are all zeros until someone fills them in."""
        with suppress(BadRow):
            return Table(rows, FOREIGN_TOLERANCE, worth)
        if not rows.any():
            return self.pending()
        return self.normalised(rows, worth, weights_from, place_of)

    def without_residues(self, rows: Array) -> Array:
        """A cell that was worked out as a difference can fall just below 0."""
        if not (residues := (rows < 0) & (rows >= -_RESIDUE)).any():
            return rows
        self.remark("probabilities that rounding has left just below 0 are read as 0")
        return np.where(residues, 0.0, rows)

    def normalised(
        self,
        rows: Array,
        worth: Array | None = None,
        weights_from: float = math.inf,
        place_of: Callable[[int], Placed] | None = None,
    ) -> Table:
        """The rows are weights if each adds up to over `weights_from`."""
        rows = self.without_residues(rows)
        try:
            return Table(rows, FOREIGN_TOLERANCE, worth)
        except BadRow as bad:
            with np.errstate(all="ignore"):
                sums = rows.sum(axis=1, keepdims=True)
            if not (np.all(rows >= 0) and np.all((weights_from < sums) & (sums < math.inf))):
                raise self.bad_row(bad, place_of(bad.row) if place_of else self.place) from None
        self.remark("rows that do not add up to 1 are taken as weights")
        return Table(rows / sums, worth=worth)

    def bad_row(self, bad: BadRow, place: Placed) -> Fault:
        message = f"{self.row_name(bad.row)} of `{self.name}` {bad.problem}"
        return Fault("row-sum" if "adds up" in bad.problem else "probability", message, place)

    def worth(self, counts: Array) -> Array | None:
        """Experience counts: one for all rows, or one for each. A negative one states nothing."""
        if len(counts) not in (0, 1, self.count):
            found = counted(len(counts), "experience count")
            raise self.fault("table-size", f"has {found} for {counted(self.count, 'row')}")
        stated = np.isfinite(counts) & (counts >= 0)
        return np.where(stated, counts, np.nan) if stated.any() else None

    def utility(self, values: Array) -> model.Utility:
        if not np.isfinite(values).all():
            raise self.fault("number", "holds a utility that is not a finite number")
        shape = tuple(map(len, self.parent_states))
        return model.Utility([model.Term(tuple(self.parents), values.reshape(shape))])

    def results(self, words: Sequence[str], find: Callable[[str], int | None]) -> NDArray[np.intp]:
        """The resulting state of each row."""
        self.check_table()
        if len(words) != self.count:
            found = counted(len(words), "result")
            raise self.fault("table-size", f"has {found} for {counted(self.count, 'row')}")
        places = {word: find(word) for word in dict.fromkeys(words)}
        for word, place in places.items():
            if place is None:
                raise self.fault("unknown-state", f"has no state for the result `{word}`")
        return np.array([places[word] for word in words], np.intp)

    def function(self, results: NDArray[np.intp]) -> Table | model.When:
        """A deterministic node, as a gate if it is an AND or an OR."""
        shape = tuple(map(len, self.parent_states))
        for state in (0, 1) if len(self.states) == 2 and len(shape) > 1 < min(shape) else ():
            rows = np.flatnonzero(results == state)
            sides = [frozenset(axis.tolist()) for axis in np.unravel_index(rows, shape)]
            if 0 < len(rows) == math.prod(map(len, sides)) < self.count:
                events = tuple(
                    model.In(parent, frozenset(range(size)) - side if state else side)
                    for parent, side, size in zip(self.parents, sides, shape)
                    if len(side) < size
                )
                return model.When(
                    events[0] if len(events) == 1 else (model.AllOf, model.AnyOf)[state](events)
                )
        return Table(results[:, None] == range(len(self.states)))


def numbers(words: Sequence[str], name: str, place: Placed) -> Array:
    try:
        return np.fromiter(map(float, words), float, len(words))
    except ValueError:
        word = next(word for word in words if as_float(word) is None)
        message = f"`{name}` has `{shortened(word.strip())}` where a number should be"
        raise Fault("number", message, place) from None


def as_float(word: str) -> float | None:
    try:
        return float(word)
    except ValueError:
        return None


def number_words(text: str) -> list[str]:
    """The numbers in a list that may have commas and nested parentheses."""
    return text.replace("(", " ").replace(")", " ").replace(",", " ").split()


def spaced_number_words(text: str) -> list[str]:
    """Where spaces separate numbers and no point occurs, a comma is a decimal comma."""
    return number_words(text if "." in text else re.sub(r"(?<=\d),(?=\d)", ".", text))


Build = Callable[[Family], Distribution | Formula]

SAVED_FINDINGS = "the findings that are saved in this file are not entered"
AGRUM_ORDER = "its tables are read in aGrUM's order, with the first parent varying fastest"
SAVED_TABLES = "the saved tables are used, and not the equations"


class Definition(NamedTuple):
    parents: Sequence[str]
    place: Placed
    build: Build | None  # None for a decision, or where the table is missing
    lags: Sequence[int] = ()  # by how many slices each parent is earlier


class Built(NamedTuple):
    family: Family
    made: Distribution | Formula
    first_slice: int


class Draft:
    """Gathers the nodes that a reader finds, checks them in one way, and builds the network."""

    def __init__(self, source: Source, decisions_forget: bool = False) -> None:
        self.source, self._decisions_forget = source, decisions_forget
        self.title = self.description = ""
        self.slices, self.has_formulas = 0, False
        self.entries: dict[str, Entry] = {}
        self.definitions: dict[str, dict[int, Definition]] = {}  # by the first slice served
        self._remarks: dict[str, dict[str, None]] = {}
        self._refused: set[str] = set()

    @property
    def needs_language(self) -> bool:
        """Whether it takes `generation` to make the network."""
        return bool(self.slices or self.has_formulas)

    def read_each(self, read: Callable[..., object], items: Iterable[object]) -> None:
        with suppress(Abandoned):
            self.source.each(read, items)

    def remark(self, name: str, text: str) -> None:
        """A note that lists the nodes which it concerns, once the model has loaded."""
        self._remarks.setdefault(text, {})[name] = None

    def begin(self, name: str, place: Placed, kind: Kind = Kind.DISCRETE) -> Entry:
        """Until `declare` has taken the entry, its uses raise no faults of their own."""
        self._refused.add(name)
        if name in self.entries or not name:
            message = f"`{name}` is declared twice" if name else "this node has no name"
            raise Fault("node", message, place)
        return Entry(name, place, (), kind)

    def declare(self, entry: Entry) -> None:
        name, states = entry.name, entry.states
        if not states and entry.kind in (Kind.DISCRETE, Kind.DECISION):
            raise Fault("node", f"`{name}` has no states", entry.place)
        if len(set(states)) < len(states):
            message = f"`{name}` has the state `{first_repeated(states)}` twice"
            raise Fault("node", message, entry.place)
        check_state_count(entry, len(states))
        self.entries[name] = entry
        self._refused.remove(name)

    def define(self, name: str, definition: Definition, first_slice: int = 0) -> None:
        """The definition is built once every node has been declared."""
        if first_slice in self.definitions.setdefault(name, {}):
            raise Fault("duplicate", f"`{name}` has two tables", definition.place)
        self.definitions[name][first_slice] = definition

    def network(self, params: Params) -> Network:
        nodes = []
        for family, made, _ in self.built(self._family):
            assert not isinstance(made, Formula), "a reader says that it has formulas"
            nodes.append(family.entry.node(tuple(family.parents), made))
        try:
            network = Network(nodes, title=self.title, description=self.description)
        except ModelError as error:
            raise ModelError(d._replace(file=self.source.file) for d in error.diagnostics) from None
        return self.with_notes(network.with_parameters(params))

    def with_notes(self, network: Network) -> Network:
        for text, names in self._remarks.items():
            note(f"{text}: {listing(names)}" if any(names) else text)
        return network

    def built(
        self, family_of: Callable[[Entry, list[Entry], Definition, int], Family]
    ) -> list[Built]:
        """What each definition makes, or else an error with all the file's faults."""
        self._refuse_underflow()
        built, cells = list[Built](), 0
        strays = self.definitions.keys() - self.entries.keys()
        uses = [(name, own.place) for name in strays for own in self.definitions[name].values()]
        self.read_each(lambda use: self._entry(*use), uses)
        for name, entry in self.entries.items():
            definitions = self.definitions.get(name) or {0: Definition((), entry.place, None)}
            for first in sorted(definitions):
                own = definitions[first]
                try:
                    parents = [self._entry(parent, own.place) for parent in own.parents]
                    made = self._made(family := family_of(entry, parents, own, first), own.build)
                except Abandoned as fault:
                    self.source.report(fault)
                    continue
                cells += made.rows.size if isinstance(made, Table | model.Gaussian) else 0
                if cells > MAX_MODEL_CELLS:
                    message = f"tables hold at most {MAX_MODEL_CELLS:,} cells"
                    self.source.report(Fault("too-large", message, entry.place))
                    raise self.source.error()
                built.append(Built(family, made, first))
        if not (self.entries or self.source.faults):
            self.source.report(Fault("empty", "this model has no nodes", Place(0, 0)))
        if self.source.faults:
            raise self.source.error()
        return built

    def _made(self, family: Family, build: Build | None) -> Distribution | Formula:
        if family.entry.kind is Kind.DECISION:
            return model.Decision(self._decisions_forget)
        return build(family) if build else family.pending()

    def _entry(self, name: str, place: Placed) -> Entry:
        if name in self._refused:
            raise Abandoned
        if name not in self.entries:
            match = nearest(name, self.entries)
            hint = f"did you mean `{match}`?" if match else None
            raise Fault("unknown-name", f"there is no node `{name}`", place, hint)
        return self.entries[name]

    def _family(self, entry: Entry, parents: list[Entry], own: Definition, first: int) -> Family:
        names = [parent.original[0] if parent.original else parent.name for parent in parents]
        return Family(entry, names, parents, own.place, self.remark)

    def _refuse_underflow(self) -> None:
        """Read as 0, a number such as 1e-400 would make possible findings impossible."""
        text = self.source.text
        for exponent in re.finditer(r"-(?<=[0-9.][eE]-)[0-9]{3,}(?![\w\"])", text):
            start = max(0, exponent.start() - 40)
            tiny = re.search(r"[0-9.]*[1-9][0-9.]*[eE]-[0-9]+$", text[start : exponent.end()])
            if tiny and as_float(tiny[0]) == 0:
                place = Place(start + tiny.start(), exponent.end())
                self.source.report(Fault("number", f"`{tiny[0]}` is too small to be held", place))


def check_state_count(entry: Entry, count: int) -> None:
    if count > MAX_STATES:
        message = f"`{entry.name}` has {count:,} states, and the limit is {MAX_STATES:,}"
        raise Fault("too-large", message, entry.place)


def name_states(entry: Entry, *choices: Sequence[str]) -> None:
    """Each state that has no name takes the first that these lists offer, or else its number."""
    count = max(map(len, [entry.states, *choices]))
    numbered = [f"state{place}" for place in range(count)]
    for skipped in range(len(choices) + 1):
        lists = [[*names, *[""] * count] for names in (entry.states, *choices[skipped:])]
        states = tuple([next(filter(None, names)) for names in zip(*lists, numbered)])
        if len(set(states)) == count:
            break
    entry.states = states


def set_scale(
    entry: Entry, listed: Sequence[float], are_edges: bool, titles: Sequence[str] = ()
) -> None:
    """Gives the states their values, or their intervals, and names those that have no name."""
    count, noun = len(listed) - are_edges, "interval" if are_edges else "value"
    problem = None
    if count < 1 or len(entry.states) not in (0, count) or len(titles) > count:
        problem = f"{counted(len(entry.states or titles), 'state')} and {counted(count, noun)}"
    elif are_edges and not all(low <= high for low, high in pairwise(listed)):
        problem = "intervals that are not in order"
    if problem:
        raise Fault("node", f"`{entry.name}` has {problem}", entry.place)
    name_states(entry, titles, interval_names(listed) if are_edges else [*map(exact_text, listed)])
    if are_edges:
        entry.scale = Intervals(tuple(listed))
    elif all(map(math.isfinite, listed)) and [*map(model.state_number, entry.states)] != [*listed]:
        entry.scale = model.Levels(tuple(listed))


def read_scale(entry: Entry, values: str, intervals: str) -> None:
    """From lists of numbers with spaces between, of which one or both may be empty."""
    if words := spaced_number_words(intervals or values):
        set_scale(entry, numbers(words, entry.name, entry.place).tolist(), bool(intervals))


def read_scale_properties(entry: Entry, properties: Mapping[str, str]) -> None:
    read_scale(entry, properties.get("bnet_values", ""), properties.get("bnet_intervals", ""))
    if isinstance(entry.scale, Intervals) and properties.get("bnet_whole") == "true":
        entry.scale = Intervals(entry.scale.edges, True)
