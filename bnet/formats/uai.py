"""The UAI competitions' `BAYES` format. It has no names: nodes and states are numbered from 0."""

import re
from collections.abc import Iterator
from functools import cache, cached_property, partial
from itertools import islice
from typing import NamedTuple

from bnet.errors import note
from bnet.formats.catalogue import Params
from bnet.formats.exporting import Export, Keeps
from bnet.formats.importing import AGRUM_ORDER, Definition, Draft, Family, check_state_count
from bnet.model import Network, Pending, Table
from bnet.numerals import counted
from bnet.syntax.source import Fault, Source, shortened

_OTHER_KINDS = {"MARKOV": "a MARKOV network, with undirected factors", "CREDAL": "a credal network"}
# aGrUM signs nothing, but it alone ends the line of each scope in just this way.
_AGRUM_SCOPE = re.compile(r"^[0-9]+(?: [0-9]+)+   # \S", re.MULTILINE)


class Words:
    """The words of a text in turn. Their places are only looked for when there is a fault."""

    def __init__(self, source: Source) -> None:
        text = source.text
        self.text = re.sub("(?m)#.*|^c(?: .*)?$", lambda comment: " " * len(comment[0]), text)
        self.words, self.taken = self.text.split(), 0

    @cached_property
    def starts(self) -> list[int]:
        return [word.start() for word in re.finditer(r"\S+", self.text)] or [0]

    def place(self, back: int = 1) -> "_Word":
        return _Word(self, max(0, self.taken - back))

    def take(self, count: int, what: str) -> list[str]:
        self.taken += count
        if self.taken > len(self.words):
            raise Fault("syntax", f"the file ends where {what} should follow", self.place())
        return self.words[self.taken - count : self.taken]

    def whole(self, what: str, below: float = 1e15) -> int:
        (word,) = self.take(1, what)
        if not (word.isascii() and word.isdigit() and len(word) < 16 and int(word) < below):
            limit = f" below {below}" if below < 1e15 else ""
            message = f"expected {what}, a whole number{limit}, but found `{shortened(word)}`"
            raise Fault("syntax", message, self.place())
        return int(word)

    def finish(self, last: str) -> None:
        if left := len(self.words) - self.taken:
            message = f"the file goes on for {counted(left, 'word')} after {last}"
            raise Fault("syntax", message, self.place(0), "delete them, or check the counts")


class _Word(NamedTuple):
    words: Words
    number: int

    @property
    def start(self) -> int:
        return self.words.starts[min(self.number, len(self.words.starts) - 1)]

    @property
    def end(self) -> int:
        return self.start + len("".join(self.words.words[self.number : self.number + 1]))


def read(source: Source, params: Params) -> Network:
    draft, words = Draft(source), Words(source)
    (kind,) = words.take(1, "`BAYES`")
    if other := _OTHER_KINDS.get(kind.upper().rpartition("-")[2]):
        raise Fault("unsupported", f"this is {other}, which bnet cannot represent", words.place())
    if kind.upper() != "BAYES":
        raise Fault("syntax", "a UAI model starts with `BAYES`", words.place())
    numbered = cache(lambda size: tuple(map(str, range(size))))
    count = words.whole("the number of variables")
    for variable in map(str, range(count)):
        size = words.whole("a number of states")
        check_state_count(entry := draft.begin(variable, words.place()), size)
        if size > len(words.words):
            raise Fault("syntax", f"the file is too short for {size:,} states", words.place())
        entry.states = numbered(size)
        draft.declare(entry)
    scopes = []
    for _ in range(words.whole("the number of tables")):
        length = words.whole("the size of a scope")
        if not length:
            raise Fault("syntax", "a table needs a variable", words.place())
        scopes.append([str(words.whole("a variable", count)) for _ in range(length)])
    is_agrum = len(_AGRUM_SCOPE.findall(source.text)) == len(scopes)
    if is_agrum and any(len(scope) > 2 for scope in scopes):
        draft.remark("", f"this file looks like aGrUM's, so {AGRUM_ORDER}")
    for *parents, child in scopes:
        size, place = words.whole("the size of a table"), words.place()
        build = partial(_table, words.take(size, "a table"), is_agrum)
        draft.define(child, Definition(parents, place, build))
    words.finish("the last table")
    return draft.network(params)


def _table(numbers: list[str], is_agrum: bool, family: Family) -> Table | Pending:
    rows = family.grid(numbers)
    return family.table(family.first_parent_fastest(rows) if is_agrum else rows)


def write(network: Network) -> str:
    export = Export(network, "UAI", str, str, Keeps.NOTHING)
    text = export.finish(_lines(network, export))
    nodes = network.nodes.values()
    lists = [list(network.nodes), *[node.states for node in nodes]]
    if any(name != str(number) for names in lists for number, name in enumerate(names)):
        first = ", ".join(f"{n} is `{name}`" for n, name in enumerate(islice(network.nodes, 3)))
        note(f"UAI has no names, so nodes and states are numbered in their order: {first}")
    return text


def _lines(network: Network, export: Export) -> Iterator[str]:
    nodes = network.nodes.values()
    number = {name: place for place, name in enumerate(network.nodes)}
    yield from ("BAYES", str(len(nodes)), " ".join(str(len(node.states)) for node in nodes))
    yield str(len(nodes))
    for node in nodes:
        scope = [number[name] for name in (*node.parents, node.name)]
        yield " ".join(map(str, [len(scope), *scope]))
    for node in nodes:
        rows = export.rows(node)
        yield f"\n{len(rows) * len(node.states)}"
        yield from map(" ".join, rows)
