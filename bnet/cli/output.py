"""Writes results: aligned text for people, JSON and CSV for programs."""

import math
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from bnet.cli.progress_bar import end_progress
from bnet.diagnostics import display_width, printable

BOLD, DIM, BLUE, AMBER = "1", "2", "34", "33"
_BAR_WIDTH = 24
_EIGHTHS = " ▏▎▍▌▋▊▉"


class Styled(str):
    """Text that is shown in a style on a terminal."""

    style: str


def styled(text: str, style: str) -> Styled:
    result = Styled(text)
    result.style = style
    return result


def bar(share: float, style: str = BLUE) -> Styled:
    """A bar whose full length stands for 1."""
    whole, part = divmod(round(share * _BAR_WIDTH * 8), 8)
    if not (sys.stdout.encoding or "").lower().startswith("utf"):
        return styled("#" * whole, style)
    return styled(("█" * whole + _EIGHTHS[part]).rstrip(), style)


def _uses_colour() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.getenv("TERM") != "dumb"


def _shown(text: str, colour: bool) -> str:
    safe = printable(text)
    return f"\x1b[{text.style}m{safe}\x1b[0m" if colour and isinstance(text, Styled) else safe


def write_lines(*lines: str) -> None:
    end_progress()
    colour = _uses_colour()
    sys.stdout.write("".join([_shown(line, colour) + "\n" for line in lines]))


def write_text(text: str) -> None:
    """Data for standard output, as it is. On a terminal its control characters are spelled out."""
    if sys.stdout.isatty():
        write_lines(*text.removesuffix("\n").split("\n"))
    else:
        sys.stdout.write(text)


def write_notes(notes: Iterable[str]) -> None:
    """Remarks for standard error, which leave the results alone."""
    clear = "\r\x1b[K" * sys.stderr.isatty()  # the line may hold a progress bar
    for note in notes:
        print(f"{clear}note: {printable(note)}", file=sys.stderr)


def write_table(
    rows: Iterable[Sequence[str] | str], header: Sequence[str] = (), right: Iterable[int] = ()
) -> None:
    """Aligned columns, with those in `right` flush right. A plain text is a line of its own."""
    end_progress()
    colour, flush_right = _uses_colour(), set(right)
    lines = [[styled(title, BOLD) for title in header], *rows] if header else list(rows)
    widths: dict[int, int] = {}
    for row in lines:
        for column, cell in enumerate(() if isinstance(row, str) else row):
            widths[column] = max(widths.get(column, 0), display_width(printable(cell)))

    def padded(column: int, cell: str) -> str:
        gap = " " * (widths[column] - display_width(printable(cell)))
        text = _shown(cell, colour) if cell else ""
        return gap + text if column in flush_right else text + gap

    texts = [
        _shown(row, colour) if isinstance(row, str) else "  ".join(map(padded, widths, row))
        for row in lines
    ]
    sys.stdout.write("".join([text.rstrip(" ") + "\n" for text in texts]))


def write_json(data: object) -> None:
    """JSON at full precision. It has no infinities, so a number that is not finite is null."""
    import json

    end_progress()
    try:
        text = json.dumps(data, allow_nan=False)
    except ValueError:
        text = json.dumps(_finite(data))
    sys.stdout.write(text + "\n")


def _finite(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _finite(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [_finite(item) for item in data]
    return None if isinstance(data, float) and not math.isfinite(data) else data


def write_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    import csv
    from functools import cache
    from itertools import chain

    from bnet.spreadsheet import inert

    end_progress()
    safe = cache(lambda text: inert(printable(text) if sys.stdout.isatty() else text))
    csv.writer(sys.stdout, lineterminator="\n").writerows(
        [safe(cell) if isinstance(cell, str) else cell for cell in row]
        for row in chain([header], rows)
    )


def write_records(fields: Sequence[str], records: Sequence[Sequence[object]]) -> None:
    """Named tuples as CSV. A field that is a dictionary becomes a column for each of its keys."""

    def spread(record: Sequence[object], part: Callable[[Any], Any], plain: Any) -> list[Any]:
        cells = zip(record, plain)
        return [x for cell, own in cells for x in (part(cell) if isinstance(cell, dict) else [own])]

    header = spread(records[0], dict.keys, fields) if records else fields
    write_csv(header, (spread(record, dict.values, record) for record in records))
