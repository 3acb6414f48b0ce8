"""Graphviz's HTML-like labels for the boxes of a diagram."""

from collections.abc import Iterable
from html import escape

from bnet.diagnostics import printable
from bnet.drawing import style
from bnet.drawing.cards import Card, Histogram, Row
from bnet.drawing.definitions import Grid

_BAR_WIDTH = 84
_HISTOGRAM_HEIGHT = 34
_LONGEST_TEXT = 80


def inert(words: str, most: int = _LONGEST_TEXT) -> str:
    """Graphviz reads backslashes, and its SVG passes on what looks like an entity."""
    words = printable(words if len(words) <= most else words[: most - 1] + "…")
    return words.replace("\\", "\\\\").replace("&", "&amp;")


def text(
    words: str, colour: str = style.INK, size: int = style.FONT_SIZE, bold: bool = False
) -> str:
    # The joiner shows as nothing, and keeps `&lt;` in a name from turning into `<`.
    safe = escape(inert(words).replace("&amp;", "&\u2060" if ";" in words else "&")) or " "
    safe = safe.replace("]", "&#93;")
    return f'<FONT COLOR="{colour}" POINT-SIZE="{size}">{f"<B>{safe}</B>" if bold else safe}</FONT>'


def small(words: str, colour: str = style.MUTED) -> str:
    return text(words, colour, style.SMALL_SIZE)


def cell(content: str = "", **attributes: object) -> str:
    listed = "".join(f' {key.upper()}="{value}"' for key, value in attributes.items())
    return f"<TD{listed}>{content}</TD>"


def table(rows: Iterable[str], **attributes: object) -> str:
    settings = {"border": 0, "cellborder": 0, "cellspacing": 0, "cellpadding": 0, **attributes}
    listed = "".join(f' {key.upper()}="{value}"' for key, value in settings.items())
    return f"<TABLE{listed}>{''.join(f'<TR>{row}</TR>' for row in rows)}</TABLE>"


def block(width: int, height: int, colour: str) -> str:
    if not (width and height):
        return ""
    return cell(width=width, height=height, fixedsize="TRUE", bgcolor=colour)


def _filled(share: float, length: int) -> int:
    return round(share * length)


def _bar(share: float, height: int, colour: str, track: str) -> str:
    filled = _filled(share, _BAR_WIDTH)
    return cell(table([block(filled, height, colour) + block(_BAR_WIDTH - filled, height, track)]))


def _row(row: Row, colour: str) -> str:
    bars = [_bar(row.share, 10, colour, style.TRACK)]
    numbers = cell(text(row.text), align="RIGHT")
    if row.prior is not None:
        bars.append(_bar(row.prior, 3, style.PRIOR, style.PAPER))
        numbers += cell(small(row.prior_text, style.PRIOR_TEXT), align="RIGHT")
    return cell(text(row.state), align="LEFT") + cell(table(bars)) + numbers


def _columns(heights: list[float], tallest: int, colour: str) -> str:
    width, columns = max(3, 130 // len(heights)), []
    for share in heights:
        filled = _filled(share, tallest)
        parts = [block(width, tallest - filled, style.TRACK), block(width, filled, colour)]
        columns.append(cell(table(filter(None, parts))))
    size = {"width": width * len(heights), "height": tallest, "fixedsize": "TRUE"}
    return cell(table(["".join(columns)], **size), colspan=2)


def _histogram(histogram: Histogram, colour: str) -> str:
    rows = [_columns(histogram.heights, _HISTOGRAM_HEIGHT, colour)]
    if histogram.prior:
        rows.append(_columns(histogram.prior, _HISTOGRAM_HEIGHT, style.PRIOR))
    rows.append(
        cell(small(histogram.low), align="LEFT") + cell(small(histogram.high), align="RIGHT")
    )
    return table(rows, cellpadding=1)


def beliefs(card: Card) -> list[str]:
    colour, parts = style.ROLES[card.role][2], list(map(small, card.notes))
    if card.rows:
        parts.append(table([_row(row, colour) for row in card.rows], cellpadding=2))
    if card.summary:
        parts.append(small(card.summary) if card.rows else text(card.summary))
    if card.prior_summary:
        parts.append(small(card.prior_summary, style.PRIOR_TEXT))
    if card.histogram:
        parts.append(_histogram(card.histogram, colour))
    return parts


def numbers(grid: Grid) -> list[str]:
    def line(texts: list[str], is_header: bool) -> str:
        return "".join(
            cell(
                small(words, style.MUTED if is_header else style.INK),
                align="LEFT" if column < grid.label_columns else "RIGHT",
                **({"border": 1, "sides": "B", "color": style.PALE} if is_header else {}),
            )
            for column, words in enumerate(texts)
        )

    lines = [line(grid.header, True), *[line(row, False) for row in grid.rows]]
    more = [small(f"and {grid.rows_left_out:,} more rows")] if grid.rows_left_out else []
    return [table(lines, cellpadding=3), *more]


def box(heading: str, remarks: list[str], role: str, parts: list[str]) -> str:
    """A whole label: a heading on a coloured band, above its parts."""
    band, ink, _ = style.ROLES[role]
    top = "<BR/>".join([text(heading, ink, bold=True), *[small(r, ink) for r in remarks]])
    rows = [cell(top, bgcolor=band, cellpadding=5), *[cell(part, cellpadding=2) for part in parts]]
    edge = style.LINE if band in (style.PALE, style.WEIGHED) else band
    return f"<{table(rows, border=1, color=edge, bgcolor=style.PAPER)}>"
