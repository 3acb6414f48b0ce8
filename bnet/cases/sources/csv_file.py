"""Reads a CSV file or a Netica case file a part at a time, as people really save them.

Arrow parses the text. Where a block is not one full row a line, it is first put into that shape.
"""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice, tee
from typing import Any, TextIO

import numpy as np
import pyarrow
import pyarrow.csv

from bnet.cases.sources.columns import Chunk, Source
from bnet.cases.sources.header import MOST_TITLE_LINES, Titles, note_title_lines
from bnet.diagnostics import Diagnostic, Span
from bnet.errors import DataError, note
from bnet.model import state_number
from bnet.model.names import match_state
from bnet.numerals import counted
from bnet.spreadsheet import csv_line, plain

_SEPARATORS = ",;\t|"
_CHARACTERS_AT_A_TIME = 2**22
_BYTES_A_THREAD = 2**20
_BYTES_A_COLUMN = 2**11  # with fewer, a second thread does not pay
_NUMBERED = pyarrow.dictionary(pyarrow.int32(), pyarrow.string())
_FENCE = re.compile(r"\s*(?:`{3,}|~{3,}|\x1a)\s*")  # or the end-of-file mark of DOS
_NETICA_SIGN = "~->[CASE-1]->~"
_NETICA_CELL = re.compile(r'//.*|/\*.*?\*/|"[^"]*"|~?[{\[][^}\]]*[}\]]|[^\s,]+')

Row = tuple[int, list[str]]  # the line on which it starts, and its cells


class CsvFile(Source):
    has_layout = True

    def __init__(self, stream: TextIO, file: str, names: Titles) -> None:
        self.stream, self.file, self.names = stream, file, names
        self._short: tuple[int, int] | None = None  # the first line with too few cells; the count
        opening = list(islice(stream, MOST_TITLE_LINES + 1))
        opening[:1] = [line.removeprefix("\ufeff") for line in opening[:1]]
        self.is_netica = file.lower().removesuffix(".gz").endswith(".cas") or any(
            _NETICA_SIGN in line for line in opening[:3]
        )
        splits = [self._splits(opening[start:]) for start in range(len(opening))]
        if (found := names.find_header(splits)) is None:
            filled = (max(ways, key=len) for ways in splits if "".join(ways[0]).strip())
            if "\0" in "".join(first := next(filled, ["the file is empty"])):
                message = "this looks like UTF-16 without a byte order mark"
                raise DataError(message, "save it as UTF-8")
            raise names.none_match([cell[:100] for cell in first])
        self.line, self.separator = found[0], _SEPARATORS[found[1]]  # lines that have been read
        note_title_lines([ways[found[1]] for ways in splits[: self.line]], file)
        self._waiting = opening[self.line + 1 :]
        self.titles = []
        ((_, self.titles),) = self._rows([opening[self.line]])
        held = list(map(names.node, self.titles))
        self.is_all_nodes = all(held)
        # Numbering the distinct cells would be wasted on a column of ids, which is seldom read.
        self._types = [_NUMBERED if name or names.reads_all else pyarrow.string() for name in held]
        if not any(names.network.nodes[name].states for name in held if name):
            self._types[:1] = [_NUMBERED]  # then any row may be a total, and its label is sought
        if (weights := names.weight_place(self.titles)) is not None:
            self._types[weights] = _NUMBERED

    def fault(self, number: int, place: int | None, message: str) -> Diagnostic:
        return Diagnostic("data", message, self.file, Span(number, 1, number, 1))

    def _splits(self, lines: list[str]) -> list[list[str]]:
        """The ways to split the row that starts in the first of these lines."""
        if self.is_netica:
            return [_netica_cells(lines[0])]
        return [_first_row(lines, separator) for separator in _SEPARATORS]

    def _rows(self, lines: list[str]) -> list[Row]:
        """The rows that start in these lines. A quoted cell may go on into later ones."""
        first = self.line + 1
        if self.is_netica:
            self.line += len(lines)
            return list(enumerate(map(_netica_cells, lines), first))
        following = iter(self._waiting)
        every_line, again = tee(chain(lines, following, self.stream))
        reader = csv.reader(every_line, delimiter=self.separator, strict=True)
        rows, done = [], 0
        while done < len(lines):
            try:
                row = next(reader)
            except csv.Error as error:
                # Quotes that pair up within the line, as in `"Big" Al`, swallow no other row.
                swallows = reader.line_num > done + 1 or lines[done].count('"') % 2
                if swallows or "limit" in str(error):
                    message = f"a quote in this row is misplaced or never closed ({error})"
                    raise DataError([self.fault(first + done, None, message)]) from None
                row = _cells(lines[done], self.separator)
            spanned = list(islice(again, reader.line_num - done))
            if (spanned[1:] or len(row) < len(self.titles)) and self._hides_cells(spanned):
                message = f"a quote in this row runs on to line {first + reader.line_num - 1}"
                fault = self.fault(first + done, None, f"{message}, over what look like cases")
                hint = 'write a ditto mark as """"; if this is one cell, save it as a workbook'
                raise DataError([fault._replace(help=hint)])
            rows.append((first + done, row))
            done = reader.line_num
        self.line, self._waiting = self.line + done, list(following)
        return rows

    def _hides_cells(self, lines: list[str]) -> bool:
        """Whether lines that quotes make into one row are whole rows without those quotes."""
        width, whole = len(self.titles), 0
        for line in lines:
            cells = [cell.strip() for cell in line.split(self.separator)]
            if len(lines) == 1:
                return len(cells) == width and cells.count('"') > 1
            whole += len(cells) >= width > 1 and ('"' in cells[:width] or self._has_findings(cells))
        return whole > 1

    def _has_findings(self, cells: list[str]) -> bool:
        nodes = self.names.network.nodes
        return any(
            match_state(nodes[name], plain(cell)) is not None or state_number(cell) is not None
            for name, cell in zip(map(self.names.node, self.titles), cells)
            if name
        )

    def chunks(self) -> Iterator[Chunk]:
        while text := self._block():
            if chunk := self._regular(text) or self._mended(text):
                self._waiting = self._waiting or list(islice(self.stream, 1))
                chunk.is_last = not self._waiting
                yield chunk
        if self._short:
            where = f"{counted(self._short[1], 'row')} of {self.file}, from line {self._short[0]}"
            note(f"cells are missing at the end of {where}; they were read as blank")

    def _block(self) -> str:
        waiting, self._waiting = self._waiting, []
        return "".join([*waiting, self.stream.read(_CHARACTERS_AT_A_TIME), self.stream.readline()])

    def _regular(self, text: str) -> Chunk | None:
        """The block as it is, if each of its lines is one full row."""
        if "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        last_line = text[text.rfind("\n", 0, -1) + 1 :]
        if self.is_netica or last_line.count('"') % 2 or _FENCE.fullmatch(last_line):
            return None
        data = text.encode()
        count = np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")) + (text[-1] != "\n")
        try:
            table = _parse(data, self._types, self.separator, '"' in text)
        except pyarrow.ArrowInvalid:
            return None
        if table.num_rows != count:
            return None

        def lines() -> list[str]:
            if self.separator != "," and ("," in text or '"' in text):
                return [csv_line(_cells(row, self.separator)) for row in text.split("\n")[:count]]
            return text.replace(self.separator, ",").split("\n")[:count]

        first, self.line = self.line + 1, self.line + int(count)
        numbers = np.arange(first, self.line + 1)
        return Chunk(table.column, len(self.titles), numbers, lines)

    def _mended(self, text: str) -> Chunk | None:
        width, lines, numbers = len(self.titles), list[str](), []
        misshapen: dict[int, tuple[str, Sequence[str]]] = {}
        for number, row in self._rows(io.StringIO(text, newline="").readlines()):
            is_blank_case = width == 1 and self.is_all_nodes and not self.is_netica
            if len(row) < 2 and not (is_blank_case or "".join(row).strip()):
                continue
            if len(row) == 1 and _FENCE.fullmatch(row[0]):
                continue
            # Between runs of spaces, nothing shows which of the cells is the missing one.
            if "".join(row[width:]).strip() or (self.is_netica and len(row) < width):
                why = f"this row has {counted(len(row), 'cell')}, and the header has {width}"
                misshapen[len(lines)] = why, row[width:]
            elif 0 < len(row) < width:
                self._short = (self._short[0], self._short[1] + 1) if self._short else (number, 1)
            lines.append(csv_line(row[:width] + [""] * (width - len(row))))
            numbers.append(number)
        if not lines:
            return None
        data = "".join([(line or '""') + "\n" for line in lines]).encode()
        table = _parse(data, self._types, ",", True)
        return Chunk(table.column, width, np.array(numbers), lambda: lines, misshapen)


def _parse(data: bytes, types: list[Any], separator: str, has_quotes: bool) -> Any:
    # Arrow's threads may outlive the call, so they get a copy that Python does not own.
    copy = pyarrow.BufferOutputStream()
    copy.write(data)
    names = list(map(str, range(len(types))))
    # A row must fit in a thread's share, and each share sets up every column again.
    is_whole = has_quotes or len(data) < _BYTES_A_COLUMN * len(types)
    share = len(data) + 1 if is_whole else max(_BYTES_A_THREAD, len(data) // 2 + 2**16)
    return pyarrow.csv.read_csv(
        copy.getvalue(),
        pyarrow.csv.ReadOptions(column_names=names, block_size=share),
        pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=has_quotes),
        pyarrow.csv.ConvertOptions(column_types=dict(zip(names, types)), check_utf8=False),
    )


def _cells(line: str, separator: str) -> list[str]:
    with suppress(csv.Error):
        return next(csv.reader([line], delimiter=separator), [])
    return []


def _first_row(lines: list[str], separator: str) -> list[str]:
    """A quoted title may hold several lines. A stray quote takes none of them."""
    with suppress(csv.Error):
        return next(csv.reader(lines, delimiter=separator, strict=True), [])
    return _cells(lines[0], separator)


def _netica_cells(line: str) -> list[str]:
    return [cell for cell in _NETICA_CELL.findall(line) if not cell.startswith(("//", "/*"))]
