"""Aligns the rows of a table, for the formatter and the writer alike."""

from collections.abc import Sequence

from bnet.diagnostics import display_width

INDENT = "  "
# One long expression should not push every other row across the page.
_WIDEST_ALIGNED = 32


def aligned_rows(labels: Sequence[Sequence[str]], cells: Sequence[Sequence[str]]) -> list[str]:
    heads = _aligned([[*row[:-1], row[-1] + ":"] if row else [] for row in labels])
    width = max(map(display_width, heads), default=0)
    heads = [head + " " * (width - display_width(head) + 1) if head else "" for head in heads]
    return [INDENT + head + body for head, body in zip(heads, _aligned(cells))]


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [0] * max(map(len, rows), default=0)
    for row in rows:
        for column, width in enumerate(map(display_width, row[:-1])):
            if widths[column] < width <= _WIDEST_ALIGNED:
                widths[column] = width
    return [
        "".join([f"{x}, " + " " * (w - display_width(x)) for x, w in zip(row[:-1], widths)])
        + "".join(row[-1:])
        for row in rows
    ]
