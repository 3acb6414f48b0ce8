"""A first reading of cases that have no model yet: what each column holds, and its node."""

import math
import os
import re
import shlex
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from difflib import get_close_matches
from typing import Any, NamedTuple

import numpy as np

from bnet import progress
from bnet.cases.decoding import BLANK_WORDS, Decimals, cell_key, map_entries
from bnet.cases.drafting.states import fine_edges, in_natural_order
from bnet.cases.opening import open_source
from bnet.cases.reading import Reading
from bnet.cases.sources.columns import Chunk, Column, cell_text
from bnet.cases.sources.header import Titles, place_of
from bnet.cases.totals import LABEL, LABEL_COLUMNS
from bnet.diagnostics import listing
from bnet.errors import DataError, note
from bnet.model import Array, Intervals, Network, Node, Pending, state_number
from bnet.model.arrays import as_dict
from bnet.model.names import match_name
from bnet.model.states import interval_names, loose
from bnet.numerals import exact_text
from bnet.spreadsheet import plain

MAX_WORDS = 100  # states of a column of text
_MOST_NUMBERS = 12  # that are states by themselves
_MOST_KEPT = 2**14  # different numbers of a column, beyond which they are rounded down
_FOOT = 10  # rows
_RARE = 20  # times fewer cases than another word
_GENOTYPE = re.compile(r"(?i)(?:([a-z])\1)+").fullmatch  # as in `Aa` and `AaBb`
_digits = re.compile(r"\d+").findall
_ID = re.compile(
    r"(?i:(?:^|[\W_])(?:id|uuid|mrn)$|^(?:no|nr|#|index|row|case|idnum|unnamed: 0)\.?$)|[a-z]I[dD]$"
)


class _AnyTitles(Titles):
    """Finds the header by its shape, since no title names a node yet."""

    reads_all = True

    def __init__(self, ignore: Collection[str], weight: str | None) -> None:
        super().__init__(Network(()), {}, weight)
        self._ignore = ignore

    def places(self, titles: Sequence[str]) -> dict[str, int]:
        ignored = {place_of(title, titles) for title in self._ignore}
        return {title: n for n, title in enumerate(titles) if title.strip() and n not in ignored}

    def none_match(self, titles: Sequence[str]) -> DataError:
        return DataError(
            f"no row of titles was found: {listing(titles)}", "give each column a title"
        )

    def find_header(self, lines: Sequence[Sequence[Sequence[str]]]) -> tuple[int, int] | None:
        """The first full line, as split in the way that gives most lines one width.

        Other separators come before the comma, which also stands in titles and in numbers.
        """
        found = []
        for way in range(len(lines[0]) if lines else 0):
            rows = [[cell.strip() for cell in splits[way]] for splits in lines]
            widths = Counter([len(row) for row in rows if any(row)])
            width = max(widths, key=lambda own: (widths[own], own), default=0)
            if width and (number := _first_full(rows, width)) is not None:
                found.append((width > 1, widths[width], width > 1 and way > 0, width, -way, number))
        if not found:
            return None
        number, way = max(found)[-1], -max(found)[-2]
        rows = [[cell.strip() for cell in splits[way]] for splits in lines]
        return None if _is_case(rows, number) else (number, way)


def _first_full(rows: Sequence[Sequence[str]], width: int) -> int | None:
    """The first row that reaches the table's last filled column, and is mostly filled."""
    filled = [sum(map(bool, row)) for row in rows]
    last = max(place for row in rows if len(row) == width for place, x in enumerate(row) if x)
    for number, row in enumerate(rows):
        is_full = 2 * filled[number] > max(filled) or (all(row[1:]) and not any(row[:1]))
        if len(row) > last and filled[number] and is_full:
            return number
    return None


def _is_case(rows: Sequence[Sequence[str]], number: int) -> bool:
    """Whether a row is all numbers, or follows what may be the header and recurs in the cases."""
    own = rows[number]
    recurs = any(x and x == y for row in rows[number + 1 :] for x, y in zip(own, row))
    is_numeric = all(state_number(cell.replace(",", ".")) is not None for cell in own if cell)
    return is_numeric or (recurs and any(map(any, rows[:number])))


class _Tally:
    """The weight of each word and of each number in one column."""

    def __init__(self) -> None:
        self.words: Counter[str] = Counter()
        self.numbers, self.weights, self.step = np.zeros(0), np.zeros(0), 0.0
        self.is_whole, self.is_text = True, False

    def add(self, column: Column, weights: Array, decimals: Decimals) -> None:
        cells, numbers = column.cells, _numbers(column.cells, decimals)
        totals = np.bincount(column.which + 1, weights, len(cells) + 1)[1:]
        for at in np.flatnonzero(np.isnan(numbers) & (totals > 0)).tolist():
            if loose(text := plain(cell_text(cells[at])).strip()) not in BLANK_WORDS:
                self.words[text] += totals[at]
        self.is_text = len(self.words) > 10 * MAX_WORDS
        is_number = ~np.isnan(numbers) & (totals > 0)
        self.is_whole &= not (numbers[is_number] % 1).any()
        self._merge(
            np.append(self.numbers, numbers[is_number]), np.append(self.weights, totals[is_number])
        )

    def _merge(self, numbers: Array, weights: Array) -> None:
        while True:
            grid = np.floor(numbers / self.step) * self.step if self.step else numbers
            self.numbers, which = np.unique(grid, return_inverse=True)
            if len(self.numbers) <= _MOST_KEPT:
                break
            # Powers of two, so that rounding in stages gives what rounding once would.
            self.step = 2 * self.step or 2.0 ** (math.frexp(np.abs(numbers).max())[1] - 53)
            self.step = max(
                self.step, 2.0 ** math.floor(math.log2(np.median(np.diff(self.numbers)))) / 8
            )
        self.weights = np.bincount(which, weights, len(self.numbers)).astype(float)

    def remap(self, states: Mapping[object, str | None]) -> None:
        """`states` is by `cell_key`, with None for a blank."""
        old, is_kept = self.words, ~np.isin(self.numbers, [x for x in states if type(x) is float])
        gone = zip(self.numbers[~is_kept].tolist(), self.weights[~is_kept].tolist())
        self.words, self.numbers, self.weights = (
            Counter(),
            self.numbers[is_kept],
            self.weights[is_kept],
        )
        for cell, weight in (*old.items(), *gone):
            if (state := states.get(cell_key(cell), str(cell))) is not None:
                self.words[state] += weight

    def drop_sum(self) -> None:
        """The greatest number, if it stands once and is the sum of ten or more others."""
        numbers, weights = self.numbers[:-1], self.weights[:-1]
        is_sum = weights[numbers != 0].sum() >= 10 and self.weights[-1] == 1
        if is_sum and math.isclose(numbers @ weights, self.numbers[-1]):
            self.numbers, self.weights = numbers, weights

    def is_id(self, title: str) -> bool:
        count, span = self.weights.sum(), np.ptp(self.numbers) + 1
        is_unique = self.is_whole and self.weights.max() <= max(1, self.step)
        if _ID.search(title):
            return bool(is_unique or len(self.numbers) > _MOST_NUMBERS)
        return bool(is_unique and count >= 10 and span <= 1.2 * count)


def _numbers(cells: Sequence[Any], decimals: Decimals) -> Array:
    numbers = decimals.plain_numbers(cells)[:-1]
    for at in np.flatnonzero(np.isnan(numbers)).tolist():
        text = plain(cell_text(cells[at])).strip()
        if isinstance(cells[at], str) and decimals.doubt(text):
            text = re.sub("[.,]", "", text)  # no word; the second reading asks for the mark
        number = decimals.number(text) if isinstance(cells[at], str) else state_number(text)
        numbers[at] = np.nan if number is None else number
    return np.where(np.isinf(numbers), np.nan, numbers)


class Survey(NamedTuple):
    nodes: list[Node]  # those with numbers have fine intervals, from which bins are made
    left_out: dict[str, str]  # by column, why


def survey(
    cases: Any, written: Network, ignore: Collection[str], totals: Sequence[int], reading: Reading
) -> Survey:
    """A node for each column that is not ignored, and that names none of the `written` ones.

    `totals` has the numbers of the rows that are known to be no cases.
    """
    is_path = isinstance(cases, str | os.PathLike) and os.path.exists(cases)
    if is_path and not (os.path.isfile(cases) or os.path.isdir(cases)):
        raise DataError(f"a draft reads its cases twice, and {cases} is no file to read again")
    titles = _AnyTitles(ignore, reading.get("weight"))
    with open_source(cases, titles, reading) as source:
        names = [plain(title).strip() for title in source.titles]
        weight_place, decimals = (
            titles.weight_place(names),
            Decimals(reading.get("decimal"), source.separator),
        )
        skipped = {weight_place, *[place_of(title, names) for title in ignore]}
        for title, name in as_dict(reading.get("columns")).items():
            names[place_of(title, source.titles)] = name
        tallies = {
            place: _Tally()
            for place, name in enumerate(names)
            if place not in skipped and match_name(written, name) is None
        }
        foot: set[str] = set()
        for chunk in source.chunks():
            progress.report("Surveying")
            _add(
                chunk,
                {place: own for place, own in tallies.items() if not own.is_text},
                weight_place,
                decimals,
                totals,
            )
            foot = _labels(chunk)
    untitled = {place: tallies.pop(place) for place in [*tallies] if not names[place]}
    if twice := [name for name, count in Counter([names[n] for n in tallies]).items() if count > 1]:
        raise DataError(f"two columns have the title `{twice[0]}`")
    _drop_titles([(plain(source.titles[place]).strip(), own) for place, own in tallies.items()])
    for place, own in tallies.items() if reading.get("totals") != "keep" else ():
        # With no state of its own, such a row is a total or a fault, as it is to `fit`.
        own.drop_sum()
        for word in [*own.words] if place < LABEL_COLUMNS else ():
            is_total = (
                "total" in loose(word) and LABEL(word) and 10 * own.words[word] < own.words.total()
            )
            if is_total or (word in foot and own.words[word] <= 1):
                del own.words[word]
    by_name = {
        names[place]: own for place, own in sorted(tallies.items(), key=lambda x: names[x[0]])
    }
    _remap(by_name, written, reading)
    found = {name: _node(name, own) for name, own in by_name.items()}
    found |= dict.fromkeys(found.keys() & written.parameters.keys(), "a parameter has that name")
    left_out = {name: why for name, why in found.items() if isinstance(why, str)}
    filled = [place for place, own in untitled.items() if own.words or own.numbers.size]
    note_left_out({f"column {place + 1}": "there is no title" for place in filled})
    for name, own in by_name.items():
        if name not in left_out or len(_spellings(own.words)) == 1:
            _note_slips(name, own.words)
    return Survey([node for node in found.values() if isinstance(node, Node)], left_out)


def _drop_titles(columns: Sequence[tuple[str, _Tally]]) -> None:
    """A header that comes again, as in files that were joined, is a fault and gives no states."""
    if all(
        own.is_text or 0 < _RARE * own.words[title] < own.words.total() + own.weights.sum()
        for title, own in columns
    ):
        for title, own in columns:
            del own.words[title]


def note_left_out(left_out: Mapping[str, str]) -> None:
    for reason in dict.fromkeys(left_out.values()):
        names = [f"`{name}`" for name, why in left_out.items() if why == reason]
        note(f"left out, since {reason}: {listing(names, 20)}")


def _note_slips(name: str, words: Mapping[str, float]) -> None:
    """A rare word that is nearly a common one stays a state: only a person can tell."""
    states = {loose(word): word for word in _spellings(words)}
    if merged := [
        f"`{x}` as `{states[loose(x)]}`" for x in sorted({*words} - {*_spellings(words)})
    ]:
        note(f"case is ignored in `{name}`, which reads {listing(merged)}")
    for word in sorted(words):
        common = [
            x for x in words if words[x] > _RARE * words[word] and _digits(x) == _digits(word)
        ]
        near = get_close_matches(word, common, 1, 0.8)
        if near and loose(near[0]) != loose(word):
            mend = shlex.quote(f"{name}:{word}={near[0]}")
            note(f"`{name}` has the rare state `{word}`; if it is a slip, give --map {mend}")


def _add(
    chunk: Chunk,
    tallies: Mapping[int, _Tally],
    weight_place: int | None,
    decimals: Decimals,
    totals: Sequence[int],
) -> None:
    places = [*tallies, *[weight_place] * (weight_place is not None)]
    columns = [chunk.column(place) for place in places if place is not None]
    decimals.observe(cell for column in columns for cell in column.cells if type(cell) is str)
    weights = np.ones(len(chunk.numbers))
    if weight_place is not None:  # the second reading names a faulty one
        weights = np.fmax(np.append(_numbers(columns[-1].cells, decimals), 0)[columns[-1].which], 0)
    weights[np.isin(chunk.numbers, totals)] = 0
    for own, column in zip(tallies.values(), columns):
        own.add(column, weights, decimals)


def _labels(chunk: Chunk) -> set[str]:
    """The cells of the last rows that read like a total's label, or stand alone like a note."""
    rows, cells = np.arange(len(chunk.numbers))[-_FOOT:], list[list[str]]()
    for place in range(chunk.width):
        texts, which = chunk.texts(place, rows)
        cells.append([plain(texts[at]).strip() for at in which.tolist()])
    found: set[str] = set()
    for row in reversed([row for row in zip(*cells) if any(row)]):
        own = {cell for cell in row[:LABEL_COLUMNS] if LABEL(cell)}
        if not (own := own or ({row[0]} if row[1:] and not any(row[1:]) else set())):
            break
        found |= own
    return found


def _remap(tallies: Mapping[str, _Tally], written: Network, reading: Reading) -> None:
    """A spelling for no column in particular serves those where it leaves only its states."""
    outline = written.with_nodes([Node(name, ("",), (), Pending()) for name in tallies])
    general: dict[object, str | None] = {}
    own: dict[str | None, dict[object, str | None]] = {}
    for owner, cell, state in map_entries(outline, reading.get("map")):
        spelt = None if state in (None, "", "?") else str(state)
        (own.setdefault(owner, {}) if owner else general)[cell_key(cell)] = spelt
    states = {cell_key(state) for state in general.values() if state is not None}
    for name, tally in tallies.items() if general or own else ():
        tally.remap({key: None for key in general if general[key] is None} | own.get(name, {}))
        if {*map(cell_key, tally.words), *tally.numbers.tolist()} <= general.keys() | states:
            tally.remap({key: state for key, state in general.items() if key not in states})


def _node(name: str, tally: _Tally) -> Node | str:
    """Or else why the column gets none."""
    words, numbers = _spellings(tally.words), tally.numbers.tolist()
    # A few words among many numbers are faults, which the second reading names.
    if len(numbers) > 1 and _RARE * tally.words.total() < tally.weights.sum():
        words = []
    kinds, count = len(words) + len(numbers), tally.words.total() + tally.weights.sum()
    if kinds < 2:
        return "all cases have the same value" if kinds else "the column is blank"
    if not words and tally.is_id(name):
        return "the cells look like ids"
    if len(numbers) > _MOST_NUMBERS and tally.weights.sum() > count / 2 and not tally.is_text:
        if tally.is_id(name):
            return "the cells look like ids"
        edges = fine_edges(tally.numbers, tally.weights)
        return Node(
            name,
            tuple(interval_names(edges)),
            (),
            Pending(),
            scale=Intervals(tuple(edges), tally.is_whole),
        )
    is_sparse = kinds >= count > 3 or kinds > max(8, count / 2)
    if words and (tally.is_text or kinds > MAX_WORDS or is_sparse):
        return "the cells look like ids or free text"
    texts = list(map(exact_text, numbers))
    return Node(name, tuple(in_natural_order([*texts, *words]) if words else texts), (), Pending())


def _spellings(words: Mapping[str, float]) -> list[str]:
    """Of those that differ only in case, the commonest. In a genotype, case is the meaning."""
    ranked = sorted(words, key=lambda word: (words[word], word))
    mixed = {loose(x) for x in words if _GENOTYPE(x) and not (x.islower() or x.isupper())}
    return list({word if loose(word) in mixed else loose(word): word for word in ranked}.values())
