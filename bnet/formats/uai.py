"""The UAI competitions' `BAYES` format. It has no names: nodes and states are numbered from 0."""

import re
from collections.abc import Iterator
from functools import cache, partial
from itertools import islice

from bnet.errors import note
from bnet.formats.draft import Draft, Family
from bnet.formats.export import Export
from bnet.model import Network, Table
from bnet.numerals import counted
from bnet.syntax.source import Fault, Source, shortened


class Words:
    """The words of a text in turn. Their places are only looked for when there is a fault."""

    def __init__(self, source: Source) -> None:
        text = source.text
        self.text = re.sub("#.*", lambda comment: " " * len(comment[0]), text)
        self.words, self.taken = self.text.split(), 0
        self._starts: list[int] = []

    def offset(self, number: int) -> int:
        if not self._starts:
            self._starts = [word.start() for word in re.finditer(r"\S+", self.text)] or [0]
        return self._starts[min(number, len(self._starts) - 1)]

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


class _Word:
    def __init__(self, words: Words, number: int) -> None:
        self.words, self.number = words, number

    @property
    def start(self) -> int:
        return self.words.offset(self.number)

    @property
    def end(self) -> int:
        return self.start + len("".join(self.words.words[self.number : self.number + 1]))


def read(text: str, file: str | None) -> Network:
    draft = Draft(text, file)
    try:
        _read(draft, Words(draft.source))
    except Fault as fault:
        draft.source.report(fault)
        raise draft.source.error() from None
    return draft.network()


def _read(draft: Draft, words: Words) -> None:
    (kind,) = words.take(1, "`BAYES`")
    if kind.upper() != "BAYES":
        markov = (
            "this is a MARKOV network, which bnet cannot represent: its factors have no direction"
        )
        if kind.upper() == "MARKOV":
            raise Fault("unsupported", markov, words.place())
        raise Fault("syntax", "a UAI model starts with `BAYES`", words.place())
    numbered = cache(lambda size: tuple(map(str, range(size))))
    count = words.whole("the number of variables")
    for variable in map(str, range(count)):
        size = words.whole("a number of states")
        draft.check_state_count(variable, size, words.place())
        if size > len(words.words):
            raise Fault("syntax", f"the file is too short for {size:,} states", words.place())
        draft.declare(variable, numbered(size), words.place())
    scopes = []
    for _ in range(words.whole("the number of tables")):
        length = words.whole("the size of a scope")
        if not length:
            raise Fault("syntax", "a table needs a variable", words.place())
        scopes.append([str(words.whole("a variable", count)) for _ in range(length)])
    for *parents, child in scopes:
        size, place = words.whole("the size of a table"), words.place()
        draft.define(child, parents, place, partial(_table, words.take(size, "a table")))
    words.finish("the last table")


def _table(numbers: list[str], family: Family) -> Table:
    return family.table(numbers)


def write(network: Network) -> str:
    export = Export(network, "UAI", str, str)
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
