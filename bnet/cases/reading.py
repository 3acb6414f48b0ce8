"""Gives the cases of a source a part at a time, as states, values and weights."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, TypedDict

import numpy as np

from bnet.cases.decoding import Decimals, Decoder, Problem, Spellings, Synonyms, is_blank
from bnet.cases.sources.columns import Chunk, Integers, Source
from bnet.cases.sources.header import Titles, with_hints
from bnet.cases.totals import Totals
from bnet.diagnostics import Diagnostic, listing
from bnet.errors import DataError, note
from bnet.model import Array, Gaussian, Node
from bnet.numerals import counted

if TYPE_CHECKING:
    from bnet.cases.answers import Answers

# From columns by node, the number of their rows, and targets.
Answerer: TypeAlias = Callable[[Mapping[str, Any], int, Sequence[str]], "Answers"]

MOST_FAULTS = 10


class Reading(TypedDict, total=False):
    """The keyword arguments that say how cases are read."""

    columns: Mapping[str, str] | None  # by title, the node that a column holds
    map: Synonyms  # other spellings of states
    weight: str | None  # the title of the column that says how often each row counts
    sheet: str | None
    decimal: str | None  # "." or ","
    totals: str | None  # "skip" or "keep", for the rows that look like totals
    sequence: Sequence[str] | None  # where a row is one step: the titles of the id and of the step


def split_options(options: Mapping[str, Any], keys: Container[str]) -> tuple[Any, Any]:
    """The keyword arguments that have these keys, and the others."""
    chosen = {key: value for key, value in options.items() if key in keys}
    return chosen, {key: value for key, value in options.items() if key not in chosen}


class Rows(NamedTuple):
    columns: dict[str, Any]  # by node: each row's state or BLANK, or else its value or NaN
    weights: Array
    numbers: Integers  # as the source counts them

    def taken(self, rows: Any) -> "Rows":
        columns = {name: codes[rows] for name, codes in self.columns.items()}
        return Rows(columns, self.weights[rows], self.numbers[rows])

    @classmethod
    def joined(cls, parts: Sequence["Rows"]) -> "Rows":
        if len(parts) < 2:
            return parts[0] if parts else cls({}, np.zeros(0), np.zeros(0, int))
        columns, weights, numbers = zip(*parts)
        whole = {name: np.concatenate([part[name] for part in columns]) for name in columns[0]}
        return cls(whole, np.concatenate(weights), np.concatenate(numbers))


class Part(NamedTuple):
    rows: Rows
    problems: dict[int, Problem]
    chunk: Chunk
    kept: Integers  # the chunk's rows that are not mere spacing


class Cases:
    """A source whose columns have been matched to a network's nodes."""

    splits_cases = False  # over several rows

    def __init__(self, source: Source, names: Titles, options: Reading) -> None:
        network, self.source = names.network, source
        self.network, self.titles = network, source.titles
        self.outline = network  # with a node for whatever a column can hold
        self.places, self.weight_place = names.places(self.titles), names.weight_place(self.titles)
        self.decimals = Decimals(options.get("decimal"), source.separator)
        spellings = Spellings(network, self.places, options.get("map"))
        has_indices = source.is_netica
        self.decoders = {
            n: Decoder(network.nodes[n], self.decimals, own, spellings.general[n], has_indices)
            for n, own in spellings.own.items()
        }
        for name in spellings.lenient:
            self.decoders[name].blanked = 0
        used = {*self.places.values(), self.weight_place}
        self.others = [place for place in range(len(self.titles)) if place not in used]
        self.totals: list[int] = []  # the numbers of the rows that were taken for totals
        self._finder = Totals(self.decimals, options.get("totals"))

    def ignore(self, names: Container[str]) -> None:
        """Leave these nodes' columns unread, so that nothing in them is a fault."""
        self.places = {name: place for name, place in self.places.items() if name not in names}

    def note_other_columns(self, fate: str) -> None:
        if self.others:
            absent = [name for name in self.network.declared if name not in self.places]
            titles = with_hints([self.titles[place] for place in self.others], absent)
            note(f"these columns name no node, and {fate}: {titles}")

    def note_unused_columns(self, settled: Iterable[str], fate: str) -> None:
        self.note_other_columns(fate)
        if overruled := sorted(filter(self.holds, settled)):
            note(f"findings for all rows take the place of these columns: {listing(overruled)}")

    def note_totals(self) -> None:
        if self.totals:
            rows = "lines" if self.source.separator else "rows"
            where = f"{rows[: None if self.totals[1:] else -1]} {listing(map(str, self.totals))}"
            note(f"{counted(len(self.totals), 'row')} of totals taken for no case: {where}")

    def fault(self, number: int, problem: Problem) -> Diagnostic:
        fault = self.source.fault(int(number), problem.place, problem.message)
        return fault._replace(help=problem.help)

    def parts(self) -> Iterator[Part]:
        for chunk in self.source.chunks():
            if len((part := self._decoded(chunk)).kept):
                yield part
        blanked = {name: own.blanked for name, own in self.decoders.items() if own.blanked}
        if total := sum(blanked.values()):
            where = listing([f"{count:,} in `{name}`" for name, count in blanked.items()], 20)
            note(f"{counted(total, 'cell')} named no state, and counted as blank: {where}")

    def gathered(self, rows: Rows) -> tuple[Rows, Any]:
        """A row for each whole case, and which of those each of these rows belongs to."""
        return rows, np.arange(len(rows.weights))

    def whole_cases(self) -> Iterator[Rows]:
        return self.sound_rows()

    def targets(self, names: list[str]) -> list[str]:
        return names

    def holds(self, name: str) -> bool:
        return name in self.places

    def truths(self, rows: Rows, name: str) -> Any:
        return rows.columns[name]

    def answered(self, answer: Answerer, rows: Rows, targets: Sequence[str]) -> "Answers":
        return answer(rows.columns, len(rows.weights), targets)

    def sound_rows(self) -> Iterator[Rows]:
        """The rows that count. After a fault it reads on, only to report the others with it."""
        faults, faulty = dict[Problem, Diagnostic](), 0
        for rows, problems, *_ in self.parts():
            for row, problem in sorted(problems.items()):
                faulty += problem.is_fault
                if problem.is_fault and problem not in faults and len(faults) < MOST_FAULTS:
                    faults[problem] = self.fault(rows.numbers[row], problem)
            counts = rows.weights > 0
            counts[list(problems)] = False
            if not faults and counts.any():
                yield rows if counts.all() else rows.taken(counts)
        if faults:
            more = Diagnostic("data", f"there are faults in {counted(faulty, 'row')} in all")
            raise DataError([*faults.values(), *[more] * (faulty > len(faults))])
        self.note_totals()

    def _decoded(self, chunk: Chunk) -> Part:
        pairs = [(self.decoders[name], place) for name, place in self.places.items()]
        if self.weight_place is not None:
            node = Node(self.titles[self.weight_place], (), (), Gaussian((), [0, 1]))
            pairs.append((Decoder(node, self.decimals), self.weight_place))
        self.decimals.observe(c for d, place in pairs for c in d.numeric_cells(chunk.column(place)))
        decoded = [decoder.decode(chunk.column(place), place) for decoder, place in pairs]
        problems = {row: why for _, found in reversed(decoded) for row, why in found.items()}
        problems |= {row: Problem(why) for row, (why, _) in chunk.misshapen.items()}
        columns = {name: codes for name, (codes, _) in zip(self.places, decoded)}
        weights = np.ones(len(chunk.numbers)) if self.weight_place is None else decoded[-1][0]
        for row in np.flatnonzero(~(weights >= 0)).tolist():
            message = f"the weight in `{pairs[-1][0].node.name}` needs to be a number, 0 or more"
            problems.setdefault(row, Problem(message, self.weight_place))
        rows, kept = Rows(columns, weights, chunk.numbers), np.ones(len(weights), bool)
        kept[self._spacing(chunk, rows)] = False
        read = {place: (decoder, codes) for (decoder, place), (codes, _) in zip(pairs, decoded)}
        if totals := self._finder.find(chunk, read, kept):
            for decoder, place in reversed(pairs):
                if any(why.place == place and why.help for why in problems.values()):
                    # A hint proposes a state for each unknown cell, and a total needs none.
                    others = chunk.column(place).without(np.array(list(totals)))
                    problems |= decoder.decode(others, place)[1]
            problems |= totals
            self.totals += [int(chunk.numbers[r]) for r in sorted(totals) if not totals[r].is_fault]
        if kept.all():
            return Part(rows, problems, chunk, np.arange(len(kept)))
        places = (kept.cumsum() - 1).tolist()
        problems = {places[row]: why for row, why in problems.items() if kept[row]}
        return Part(rows.taken(kept), problems, chunk, np.flatnonzero(kept))

    def _spacing(self, chunk: Chunk, decoded: Rows) -> Integers:
        """An empty row is a case with no findings only where a case has nothing else to show."""
        rows = np.arange(len(decoded.weights))
        if not self.source.has_layout or len(self.places) == len(self.titles):
            return rows[:0]
        for codes in decoded.columns.values():
            rows = rows[is_blank(codes[rows])]
        rows = rows[~np.isin(rows, list(chunk.misshapen))]
        for place in range(len(self.titles)):
            rows = rows[~chunk.holds(place, str.strip, rows)]
        return rows
