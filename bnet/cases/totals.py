"""Finds the rows that are no cases: totals, and what only looks like a total or a footnote."""

import re
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

from bnet.cases.decoding import Decimals, Decoder, Problem, is_blank
from bnet.cases.sources.columns import Chunk, Column, Integers, Mask, cell_text
from bnet.errors import QueryError
from bnet.model import Array, state_number

TOTAL = Problem("this row holds totals, and is no case", is_fault=False)
_HELP = "--totals skip leaves such rows out, and --totals keep takes every row as a case"
LABEL = re.compile(
    r"(?i)\W*(?:(?:\w+ )?(?:sub-?)?totals?|totals? \(.*\)|(?:totals?|sum|average|avg|mean|median"
    r"|count|min|minimum|max|maximum|sd|std|stdev|std\.? ?dev|summe|gesamt\w*)(?: of .+)?)\W*"
).fullmatch
_NAME = re.compile(r"(?i)\s*(?:max|min|sd)\s*").fullmatch  # labels that people and places also bear
_NUMBER = re.compile(r"(?!.*\.\.)[-+−\d\s.,'’%]*\d(?:[eE][-+]?\d+)?[\s%]*").fullmatch
_DIGIT = re.compile(r"\d").search
_DIGITS = re.compile(r"\d+")
_FOOTNOTE_MARKS = frozenset(":;=*†©")
LABEL_COLUMNS = 3  # a label stands in one of the first few
_FOOT = 10  # rows
_IDS_COMPARED = 1000
_ROUNDING = 1e-3  # relative, since a total is often shown with few digits

_Decoded: TypeAlias = Mapping[int, tuple[Decoder, Any]]  # by a column's place, with its codes


class Totals:
    """`choice` settles the rows that are in doubt."""

    def __init__(self, decimals: Decimals, choice: str | None) -> None:
        if choice not in (None, "skip", "keep"):
            raise QueryError(f"rows like totals are to `skip` or to `keep`, not `{choice}`")
        self.decimals, self.choice = decimals, choice
        self.earlier: dict[int, Array] = {}  # by Gaussian column: its sum and count so far

    def find(self, chunk: Chunk, columns: _Decoded, kept: Mask) -> dict[int, Problem]:
        """The `kept` rows are not mere spacing."""
        if self.choice == "keep" or not kept.any():
            return {}
        search = _Search(self, chunk, columns, kept)
        labelled = search.labelled()
        adds_up, is_stateless = search.add_up(labelled), ~search.has_state[labelled]
        # A group's subtotal stands beside the state that its cases share.
        suspects = labelled if adds_up.all() else labelled[is_stateless]
        doubts = dict.fromkeys(suspects.tolist(), "has the label of a total")
        for rows, why in (
            (search.without_ids(), "lacks the id that the rows above have"),
            (search.footnotes(), "ends the table and reads like a footnote"),
            (search.unnamed_totals(labelled), "adds up the rows above"),
        ):
            doubts = dict.fromkeys(rows, why) | doubts
        doubts |= dict.fromkeys(search.last_totals(doubts), "adds up the rows above")
        for place in search.gaussian:
            values = np.delete(columns[place][1], list(doubts)) if doubts else columns[place][1]
            is_number = np.isfinite(values)
            sums = np.array([values.sum(where=is_number), np.count_nonzero(is_number)])
            self.earlier[place] = self.earlier.get(place, 0) + sums
        found = {
            row: Problem(f"this row {why}, so it may be no case", help=_HELP)
            for row, why in doubts.items()
        }
        is_certain = adds_up & is_stateless & ~search.reads(_NAME, labelled)
        certain = doubts if self.choice else labelled[is_certain].tolist()
        return found | dict.fromkeys(certain, TOTAL)


class _Search:
    """The signs of a total or a footnote, in one chunk."""

    def __init__(self, totals: Totals, chunk: Chunk, columns: _Decoded, kept: Mask) -> None:
        self.totals, self.chunk, self.columns = totals, chunk, columns
        self.has_state = np.zeros(len(kept), bool)
        for place, (decoder, codes) in columns.items():
            if not self.has_state.all():
                self.has_state |= _names_a_state(decoder, chunk.column(place), codes)
        self.filled, self.stateless = np.flatnonzero(kept), np.flatnonzero(kept & ~self.has_state)
        self.measured = [place for place, (decoder, _) in columns.items() if decoder.is_continuous]
        self.gaussian = [place for place in self.measured if not columns[place][0].node.states]

    def labelled(self) -> Integers:
        """Rows that name a state matter only if all add up, so the first sums up all above it."""
        found = self._with_labels(self.stateless)
        if not self.measured or len(self.stateless) == len(self.filled):
            return found
        if len(found) or len(self._with_labels(self._near_running_totals())):
            return self._with_labels(self.filled)
        return found

    def _with_labels(self, rows: Integers) -> Integers:
        """A row with an id of its own has no label, and `Max` may be a name."""
        rows = rows[self.reads(LABEL, rows)]
        if not len(rows := rows[~self._has_own_id(rows)]):
            return rows
        is_name, places = self.reads(_NAME, rows), self.filled.searchsorted(rows)
        beside = self.filled.take(np.append(places[is_name] - 1, places[is_name] + 1), mode="clip")
        ends_table = self.chunk.is_last and (places[is_name] >= self._last_with_findings()).any()
        if ends_table or np.isin(beside, rows[~is_name]).any():
            return rows
        if 0 not in self.columns and self.chunk.holds(0, _DIGIT, beside).any():
            return rows
        return rows[~is_name]

    def reads(self, label: Callable[[str], object], rows: Integers) -> Mask:
        """A word that its column's node can read, such as the state `average`, is no label."""
        columns, found = self.columns, np.zeros(len(rows), bool)
        others = [place for place in range(self.chunk.width) if place not in columns]
        for place in {*range(min(LABEL_COLUMNS, self.chunk.width)), *others[:1]}:
            unread = is_blank(columns[place][1][rows]) if place in columns else slice(None)
            found[unread] |= self.chunk.holds(place, label, rows[unread])
        return found

    def _has_own_id(self, rows: Integers) -> Mask:
        """Whether the first cell is in no other row, and is the usual id but for its digits."""
        if 0 in self.columns or not self.chunk.holds(0, _DIGIT, rows).any():
            return np.zeros(len(rows), bool)
        ids, which = self.chunk.texts(0, self.filled)
        usual = _DIGITS.sub("0", ids[which[len(which) // 2]])
        is_unique = np.bincount(which)[which[self.filled.searchsorted(rows)]] == 1
        is_like = self.chunk.holds(0, lambda text: _DIGITS.sub("0", text) == usual, rows)
        return np.asarray(is_unique & is_like & ("0" in usual))

    @np.errstate(over="ignore", invalid="ignore")
    def _near_running_totals(self) -> Integers:
        """The rows whose first measurement is blank, or near the sum or the mean down to there."""
        values = self._numbers(place := (self.gaussian or self.measured)[0])
        total, count = self.totals.earlier.get(place, (0, 0))
        is_number = np.isfinite(values)
        sums = np.where(is_number, values, 0)
        sums[0] += total
        slack = 3 * _ROUNDING * np.abs(values)
        # These sums hold the row itself, which doubles a total and leaves a mean as it is.
        is_far = np.abs(sums.cumsum(out=sums) - 2 * values) > slack
        sums /= np.maximum(count + is_number.cumsum(), 1)
        return np.flatnonzero(~(is_far & (np.abs(sums - values) > slack)))

    def without_ids(self) -> list[int]:
        """The last rows, where the first column has a digit in all rows but these."""
        chunk, filled = self.chunk, self.filled
        if 0 in self.columns or chunk.holds(0, _DIGIT, foot := filled[-_FOOT:])[-1]:
            return []
        if not (is_odd := ~self.has_state[foot] | chunk.holds(0, LABEL, foot))[-1]:
            return []
        has_id = chunk.holds(0, _DIGIT, filled)
        count = int(has_id.sum())
        if count < max(2, len(filled) - _FOOT) or not has_id[:count].all():
            return []
        return list(map(int, np.intersect1d(filled[count:], foot[is_odd])))

    def _last_with_findings(self) -> int:
        """Its place among the filled rows, or that of the row above the foot."""
        if not self.columns:  # findings for all rows have taken their place
            return len(self.filled) - 1
        foot = self.filled[-_FOOT:]
        is_empty = np.all([is_blank(codes[foot]) for _, codes in self.columns.values()], axis=0)
        return len(self.filled) - 1 - int(is_empty[::-1].cumprod().sum())

    def footnotes(self) -> list[int]:
        """The last rows, if they have no findings, from the first that is unlike the ids above."""
        if 0 in self.columns or self.has_state[self.filled[-1]] or not self.chunk.is_last:
            return []
        above, foot = np.split(self.filled, [self._last_with_findings() + 1])
        if not len(foot) or len(above := above[-_IDS_COMPARED:]) < 2:
            return []
        numbers, ids = self.chunk.numbers, self.chunk.texts(0, above)[0]
        marks = _FOOTNOTE_MARKS.difference(*ids)
        most_words = max(len(text.split()) for text in ids) + 1
        is_compact = all(ids) and numbers[above[-1]] - numbers[above[0]] < len(above)
        texts, which = self.chunk.texts(0, foot)
        start, previous = 0, above[-1]  # of the rows after the last id, and that id's row
        for at, row in enumerate(foot.tolist()):
            if words := (text := texts[which[at]]).split():
                is_apart = is_compact and numbers[row] > numbers[previous] + 1
                if is_apart or len(words) > most_words or not marks.isdisjoint(text):
                    return list(map(int, foot[start:]))
                start, previous = at + 1, row
        return []

    def unnamed_totals(self, labelled: Integers) -> list[int]:
        """The rows with an empty first cell and no state, if all of them add up."""
        rows = self.stateless if self.measured else self.stateless[:0]
        if 0 in self.columns:
            rows = rows[is_blank(self.columns[0][1][rows])]
        rows = rows[~self.chunk.holds(0, bool, rows)]
        if len(rows) and self.add_up(np.union1d(rows, labelled), is_labelled=False).all():
            return list(map(int, rows))
        return []

    def last_totals(self, doubts: Mapping[int, str]) -> list[int]:
        """The last row that is not yet in doubt, if it adds up; or two, for a sum and a mean."""
        foot = [row for row in self.filled[-_FOOT:].tolist() if row not in doubts]
        for rows in (foot[-2:], foot[-1:]) if self.measured and foot else ():
            if self.has_state[rows].any():
                continue
            blanks = {place: is_blank(codes[rows]) for place, (_, codes) in self.columns.items()}
            has_gaps = bool(np.any(list(blanks.values()), axis=0).all())
            is_measured = not np.all([blanks[place] for place in self.measured], axis=0).any()
            if is_measured and self.add_up(last := np.array(rows), has_gaps, False).all():
                # An id that is a plain number has just been found to add up, too.
                is_case = self._has_own_id(last) & ~self.chunk.holds(0, _NUMBER, last)
                return [] if is_case.any() else rows
        return []

    def add_up(self, rows: Integers, may_be_mean: bool = True, is_labelled: bool = True) -> Mask:
        """Whether a row has numbers, and each is the sum or the mean of a run, or of all above."""
        has_some, fits = np.zeros(len(rows), bool), np.ones(len(rows), bool)
        # Gaussian columns come first: their numbers are at hand, and nearly always settle it.
        for place in dict.fromkeys([*self.gaussian, *range(self.chunk.width)]):
            if not fits.any():
                break
            if place not in self.gaussian and not self.chunk.holds(place, _NUMBER, rows).any():
                continue
            values = self._numbers(place)
            own, counts = values[rows], np.isfinite(values)
            counts[rows] = False
            above = np.array([np.where(counts, values, 0), counts]).cumsum(axis=1)[:, rows]
            whole = above + self.totals.earlier.get(place, np.zeros(2))[:, None]
            is_equal = np.zeros(len(rows), bool)
            for total, size in (np.diff(above, prepend=0), whole):
                is_equal |= _shows(own, total) & (size > (1 if may_be_mean else 2))
                if may_be_mean:
                    is_equal |= _shows(own, total / np.maximum(size, 1)) & (size > 1)
            # A grid such as 0, 10, 20, 30 ends in its sum, and a constant in its mean.
            if is_labelled or not (is_equal.any() and _is_evenly_spaced(values[self.filled])):
                has_some |= is_equal & (own != 0)
            fits &= is_equal | np.isnan(own)
        return has_some & fits

    def _numbers(self, place: int) -> Array:
        if place in self.gaussian:
            return np.asarray(self.columns[place][1])
        (cells, which, _), decimals = self.chunk.column(place), self.totals.decimals
        numbers = decimals.plain_numbers(cells)
        for at in np.flatnonzero(np.isnan(numbers[:-1])).tolist():
            text = cell_text(cell := cells[at]).strip()
            number = decimals.number(text) if type(cell) is str else state_number(text)
            numbers[at] = np.nan if number is None else number
        return np.where(np.isinf(numbers), np.nan, numbers)[which]


def _is_evenly_spaced(values: Array) -> bool:
    steps = np.diff(values)
    return bool(np.allclose(steps, steps[:1], atol=0))


def _shows(written: Array, exact: Array) -> Mask:
    """Whether each number is the exact one, as far as its own digits go."""
    found = np.isclose(written, exact, _ROUNDING, 0)
    for at in np.flatnonzero(found).tolist():
        digits = len(np.format_float_positional(written[at]).partition(".")[2])
        found[at] = abs(written[at] - exact[at]) <= 0.5 * 10.0**-digits + 1e-9 * abs(exact[at])
    return found


def _names_a_state(decoder: Decoder, column: Column, codes: Any) -> Any:
    """By row, whether the cell is a state and no number: no sum is spelt `yes`."""
    if not decoder.node.states:
        return False
    if not decoder.takes_numbers:
        return codes >= 0
    is_word = [type(cell) is str and not _NUMBER(cell) for cell in column.cells]
    return (codes >= 0) & np.array([*is_word, False])[column.which]
