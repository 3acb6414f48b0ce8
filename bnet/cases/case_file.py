"""Reads a CSV file of cases a part at a time, as spreadsheets really save it."""

import csv
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, islice
from typing import NamedTuple, TextIO

from bnet.cases.cells import Decoder, column_node, match_columns, no_columns
from bnet.diagnostics import Diagnostic, Span
from bnet.errors import DataError, note
from bnet.files import Output, PathLike, extension, reading_text
from bnet.model import Network
from bnet.numerals import counted
from bnet.spreadsheet import csv_line
from bnet.storage import FORMATS

MOST_TITLE_LINES = 30
_OTHER_TABLES = ("xlsx", "xls", "ods", "parquet")
_SEPARATORS = ",;\t|"
_CHARACTERS_AT_A_TIME = 2**20


class Chunk(NamedTuple):
    cells: dict[str, list[str]]  # by node
    lines: list[str]  # each row with commas between its cells, and no line end
    numbers: Sequence[int]  # the line on which each row starts
    surplus: dict[int, list[str]]  # by row, its cells beyond the header's


def check_output(output: Output) -> None:
    """A slip of the shell's completion must not replace a model with rows."""
    if not callable(output) and (kind := extension(output)[1:]) in (*FORMATS, *_OTHER_TABLES):
        message = f"cases are written as CSV, not as .{kind}"
        raise DataError([Diagnostic("format", message, os.fspath(output))])


@contextmanager
def open_cases(path: PathLike, network: Network) -> Iterator["CaseFile"]:
    file = os.fspath(path)
    if extension(path)[1:] in _OTHER_TABLES:
        message = f"bnet reads cases from CSV, not from {extension(path)} files"
        raise DataError([Diagnostic("format", message, file, help="save it as CSV")])
    with reading_text(path) as stream:
        try:
            cases = CaseFile(stream, file, network)
        except DataError as error:
            raise DataError(d._replace(file=file) for d in error.diagnostics) from None
        yield cases


class CaseFile:
    def __init__(self, stream: TextIO, file: str, network: Network) -> None:
        self.stream, self.file = stream, file
        self._short: tuple[int, int] | None = None  # the first line with too few cells; the count
        opening = list(islice(stream, MOST_TITLE_LINES + 1))
        opening[:1] = [line.removeprefix("\ufeff") for line in opening[:1]]
        self.line, self.separator = _find_header(opening, network)  # lines that have been read
        if titles := sum(bool(line.strip(_SEPARATORS + "\r\n ")) for line in opening[: self.line]):
            note(f"{counted(titles, 'line')} above the header of {file} skipped as a title")
        self._waiting = opening[self.line :]
        ((_, self.header),) = self._rows(self._waiting[:1], self._waiting[1:])
        self.places = match_columns(network, self.header)
        is_decimal = self.separator == ";"
        self.decoders = {name: Decoder(network.nodes[name], is_decimal) for name in self.places}

    def fault(self, line: int, message: str) -> Diagnostic:
        return Diagnostic("data", message, self.file, Span(line, 1, line, 1))

    def _rows(self, lines: list[str], later: list[str]) -> list[tuple[int, list[str]]]:
        """The rows that start in these lines. A quoted cell may go on into later ones."""
        following = iter(later)
        reader = csv.reader(
            chain(lines, following, self.stream), delimiter=self.separator, strict=True
        )
        rows, done = [], 0
        while done < len(lines):
            try:
                row = next(reader)
            except csv.Error as error:
                # Quotes that pair up within the line, as in `"Big" Al`, swallow no other row.
                if (
                    reader.line_num > done + 1
                    or lines[done].count('"') % 2
                    or "limit" in str(error)
                ):
                    message = f"a quote in this row is misplaced or never closed ({error})"
                    raise DataError([self.fault(self.line + done + 1, message)]) from None
                row = next(csv.reader(lines[done : done + 1], delimiter=self.separator))
            rows.append((self.line + done + 1, row))
            done = reader.line_num
        self.line, self._waiting = self.line + done, list(following)
        return rows

    def chunks(self, most_rows: int = 2**20) -> Iterator[Chunk]:
        while lines := self._waiting or self.stream.readlines(_CHARACTERS_AT_A_TIME):
            lines, self._waiting = lines[:most_rows], lines[most_rows:]
            chunk = self._plain_chunk(lines) or self._chunk(lines)
            if chunk.lines:
                yield chunk
        if self._short:
            where = f"{counted(self._short[1], 'row')} of {self.file}, from line {self._short[0]}"
            note(f"cells are missing at the end of {where}; they were read as blank")

    def _columns(self, cells: list[str]) -> dict[str, list[str]]:
        return {name: cells[place :: len(self.header)] for name, place in self.places.items()}

    def _plain_chunk(self, lines: list[str]) -> Chunk | None:
        """Full rows without quotes need no parser, and can be written again as they are."""
        text, separator, width = "".join(lines), self.separator, len(self.header)
        if '"' in text or (separator != "," and "," in text) or width == 1:
            return None
        text = text.replace("\r\n", "\n").replace("\r", "\n").replace(separator, ",")
        rows = text.removesuffix("\n").split("\n")
        if {row.count(",") for row in rows} != {width - 1} or "," * (width - 1) in rows:
            return None
        first, self.line = self.line + 1, self.line + len(rows)
        return Chunk(
            self._columns(",".join(rows).split(",")), rows, range(first, self.line + 1), {}
        )

    def _chunk(self, lines: list[str]) -> Chunk:
        width, cells = len(self.header), list[str]()
        texts, numbers, surplus = list[str](), [], {}
        for number, row in self._rows(lines, self._waiting):
            # An empty row is a case with no findings only where a case has nothing else to show.
            could_be_case = len(self.places) == width and (len(row) > 1 or width == 1)
            if not (could_be_case or "".join(row).strip()):
                continue
            if 0 < len(row) < width:
                self._short = (self._short[0], self._short[1] + 1) if self._short else (number, 1)
            if len(row) != width:
                if "".join(row[width:]).strip():
                    surplus[len(texts)] = row[width:]
                row = row[:width] + [""] * (width - len(row))
            cells += row
            texts.append(csv_line(row))
            numbers.append(number)
        return Chunk(self._columns(cells), texts, numbers, surplus)

    def surplus_problems(self, chunk: Chunk) -> dict[int, str]:
        width = len(self.header)
        return {
            row: f"this row has {width + len(more)} cells, and the header has {width}"
            for row, more in chunk.surplus.items()
        }


def _cells(line: str, separator: str) -> list[str]:
    with suppress(csv.Error):
        return next(csv.reader([line], delimiter=separator), [])
    return []


def _find_header(lines: list[str], network: Network) -> tuple[int, str]:
    """The line that names nodes, and its separator. A title above it has fewer cells."""
    best, header = (0, 0, 0, ","), list[str | None]()
    for number, line in enumerate(lines):
        cells = [(name, cell) for name, cell in zip(header, _cells(line, best[3])) if name and cell]
        decoders = [(Decoder(network.nodes[name]), cell) for name, cell in cells]
        if decoders and not any(decoder.unknown(decoder[cell]) for decoder, cell in decoders):
            break  # a case has come, whose states may be spelt like nodes
        readings = []
        for separator in _SEPARATORS:
            titles = _cells(line, separator)
            named = {column_node(network, title) for title in titles} - {None}
            readings.append((len(named), sum(bool(t.strip()) for t in titles), number, separator))
        found = max(readings, key=lambda reading: reading[:2])
        if found[0] >= max(1, best[0]) and found[1] > best[1]:
            best, header = found, [column_node(network, title) for title in _cells(line, found[3])]
    if not best[0]:
        first = next((line.strip() for line in lines if line.strip()), "the file is empty")
        if "\0" in first:
            raise DataError("this looks like UTF-16 without a byte order mark", "save it as UTF-8")
        raise no_columns(network, re.split(f"[{_SEPARATORS}]", first[:1000]))
    return best[2:]
