"""Faults as data, rendered once for the terminal, JSON and the editor."""

import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

_EXCERPT_WIDTH = 120
_MOST_NAMES_COMPARED = 5_000


class Span(NamedTuple):
    """A stretch of text. Lines and columns count characters from 1; the end is exclusive."""

    line: int
    column: int
    end_line: int
    end_column: int


class Diagnostic(NamedTuple):
    code: str
    message: str
    file: str | None = None
    span: Span | None = None
    help: str | None = None
    source_line: str | None = None

    def to_json(self) -> dict[str, object]:
        return {
            "file": self.file,
            "line": self.span.line if self.span else None,
            "column": self.span.column if self.span else None,
            "code": self.code,
            "message": self.message,
            "help": self.help,
        }

    def render(self) -> str:
        lines = [f"error[{self.code}]: {self.message}"]
        margin = " " * max(2, len(str(self.span.line)) if self.span else 0)
        if self.span:
            lines.append(f"{margin}--> {self.file or '<text>'}:{self.span.line}:{self.span.column}")
        elif self.file:
            lines.append(f"{margin}--> {self.file}")
        if self.span and self.source_line is not None:
            excerpt, carets = _underline(self.source_line, self.span)
            number = str(self.span.line).rjust(len(margin))
            lines += [f"{margin} |", f"{number} | {excerpt}".rstrip(), f"{margin} | {carets}"]
        if self.help:
            lines.append(f"{margin} = help: {self.help}")
        return "\n".join(map(printable, lines))


def _underline(line: str, span: Span) -> tuple[str, str]:
    """The part of a line around a span, and the carets that go beneath it."""
    line = line.rstrip("\r\n").replace("\t", " ")
    start = span.column - 1
    end = span.end_column - 1 if span.end_line == span.line else len(line)
    first = max(0, start - _EXCERPT_WIDTH // 2) if len(line) > _EXCERPT_WIDTH else 0
    last = first + _EXCERPT_WIDTH
    lead = "…" if first else ""
    excerpt = lead + line[first:last] + ("…" if len(line) > last else "")
    indent = display_width(printable(lead + line[first:start]))
    length = display_width(printable(line[start : min(end, last)]))
    return excerpt, " " * indent + "^" * max(1, length)


def printable(text: str) -> str:
    """Spell out control characters, so that users' text cannot drive a terminal."""
    if text.isprintable():
        return text
    return "".join(
        c.encode("unicode_escape").decode() if unicodedata.category(c)[0] == "C" else c
        for c in text
    )


def display_width(text: str) -> int:
    """The number of terminal columns that a text fills."""
    if text.isascii():
        return len(text)
    return sum(
        0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF")
        for c in text
    )


def nearest(name: str, options: Iterable[str], likeness: float = 0.6) -> str | None:
    """The option that `name` is most likely a misspelling of."""
    from difflib import get_close_matches
    from itertools import islice

    folded = {option.casefold(): option for option in islice(options, _MOST_NAMES_COMPARED)}
    matches = get_close_matches(name.casefold()[:100], folded, n=1, cutoff=likeness)
    return folded[matches[0]] if matches else None


def listing(names: Iterable[str], most: int = 8) -> str:
    """Names for a message, cut short when there are many."""
    items = list(names)
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more
