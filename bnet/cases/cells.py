"""Matches columns to nodes, and cells to states or values."""

import math
import re
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from bnet.diagnostics import listing, nearest
from bnet.errors import DataError, note
from bnet.inference import Finding
from bnet.inference.batch import BLANK, Columns
from bnet.model import Network, Node, state_number
from bnet.model.names import loose, match_name, match_state
from bnet.spreadsheet import plain

UNKNOWN = -2
_BLANK_WORDS = ("", "na", "?", "*", "n/a", "#n/a", "nan", "<na>", "null")
_MOST_TITLES_LISTED = 200
_MOST_REMEMBERED = 10_000
_DECIMAL_COMMA = re.compile(r"[-+]?[0-9]*,[0-9]+(?:[eE][-+]?[0-9]+)?%?")
_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")


def column_node(network: Network, title: object) -> str | None:
    """The node that a column's title names."""
    for text in (str(title), plain(str(title))):
        if (name := match_name(network, text)) in network.nodes:
            return name
    return None


def match_columns(network: Network, titles: Sequence[object]) -> dict[str, int]:
    """By node, the position of its column."""
    places: dict[str, int] = {}
    for place, title in enumerate(titles):
        name = column_node(network, title)
        if name is not None and places.setdefault(name, place) != place:
            both = f"{places[name] + 1} and {place + 1}"
            raise DataError(f"the columns {both} both hold the node `{name}`")
    if not places:
        raise no_columns(network, titles)
    return places


def no_columns(network: Network, titles: Sequence[object]) -> DataError:
    hint = f"the first row names the columns, and the nodes are {listing(network.nodes)}"
    texts = _with_hints(titles, list(network.nodes))
    return DataError(f"no column is named after a node: {listing(texts)}", hint)


def note_other_columns(
    network: Network, titles: Sequence[object], places: dict[str, int], fate: str
) -> None:
    used, absent = set(places.values()), [name for name in network.nodes if name not in places]
    if others := [title for place, title in enumerate(titles) if place not in used]:
        texts = listing(_with_hints(others, absent), _MOST_TITLES_LISTED)
        note(f"these columns name no node, and {fate}: {texts}")


def _with_hints(titles: Sequence[object], names: list[str]) -> list[str]:
    texts = [f"`{title}`" for title in titles]
    for place, title in enumerate(titles[:_MOST_TITLES_LISTED]):
        if match := nearest(str(title), names, likeness=0.75):
            texts[place] += f" (did you mean `{match}`?)"
    return texts


def blank_rows(columns: Columns, count: int) -> Any:
    """Whether each row has no finding at all."""
    blank = np.ones(count, bool)
    for column in columns.values():
        blank &= np.isnan(column) if column.dtype.kind == "f" else column == BLANK
    return blank


class Decoder(dict[Any, Any]):
    """From a cell to its state's position, BLANK or UNKNOWN; for a Gaussian node, to its value.

    There, NaN is blank and infinity is unknown. `comma_is_decimal` settles a cell such as `1,234`.
    """

    def __init__(self, node: Node, comma_is_decimal: bool = False) -> None:
        self.node, self.comma_is_decimal = node, comma_is_decimal
        self.is_gaussian = node.is_gaussian
        self.update(zip(node.states, range(len(node.states))))

    def __missing__(self, cell: object) -> float:
        code = self._value(cell) if self.is_gaussian else self._state(cell)
        if len(self) < len(self.node.states) + _MOST_REMEMBERED and isinstance(cell, str | None):
            self[cell] = code
        return code

    def _pointed(self, text: str) -> str:
        is_decimal = self.comma_is_decimal or not _THOUSANDS.fullmatch(text)
        return text.replace(",", ".") if is_decimal and _DECIMAL_COMMA.fullmatch(text) else text

    def _state(self, cell: object) -> int:
        if cell is None or (isinstance(cell, Real) and math.isnan(cell)):
            return BLANK
        bare = plain(str(cell))
        for spelling in (
            bool(cell) if isinstance(cell, np.bool_) else cell,
            bare,
            self._pointed(bare),
        ):
            if (place := match_state(self.node, spelling)) is not None:
                return place
        return BLANK if loose(bare) in _BLANK_WORDS else UNKNOWN

    def _value(self, cell: object) -> float:
        if cell is None or isinstance(cell, Real):
            return math.nan if cell is None else float(cell)
        if (number := state_number(self._pointed(bare := plain(str(cell))))) is not None:
            return number
        return math.nan if loose(bare) in _BLANK_WORDS else math.inf

    def decode(self, cells: Any) -> Any:
        kind = float if self.is_gaussian else np.int32
        if hasattr(cells, "factorize"):  # pandas numbers the distinct cells, and -1 is missing
            codes, distinct = cells.factorize()
            return self.decode([*distinct.tolist(), None])[codes]
        for method in ("to_list", "tolist"):
            cells = getattr(cells, method)() if hasattr(cells, method) else cells
        try:
            return np.fromiter(map(self.__getitem__, cells), kind, len(cells))
        except TypeError:
            raise DataError(
                f"the column `{self.node.name}` holds more than a value a row"
            ) from None

    def unknown(self, codes: Any) -> Any:
        return np.isinf(codes) if self.is_gaussian else codes == UNKNOWN

    def complaint(self, cell: object) -> str:
        name, text = self.node.name, str(cell).strip()
        if _THOUSANDS.fullmatch(text):
            return f"in `{name}`, the comma of `{text}` may be decimal or mark thousands"
        if self.is_gaussian:
            return f"`{name}` needs a number, not `{text}`"
        return f"`{name}` has no state `{text}`; it has {listing(self.node.states, 6)}"


def decode_columns(
    decoders: dict[str, Decoder], cells: dict[str, Any]
) -> tuple[dict[str, Any], dict[int, str]]:
    """The columns as codes, and by row what is wrong with it. An unknown cell becomes blank."""
    columns, problems = {}, dict[int, str]()
    for name, decoder in decoders.items():
        columns[name] = codes = decoder.decode(cells[name])
        if len(rows := np.flatnonzero(decoder.unknown(codes))):
            written = list(cells[name])
            for row in rows.tolist():
                problems.setdefault(row, decoder.complaint(written[row]))
            codes[rows] = math.nan if decoder.is_gaussian else BLANK
    return columns, problems


def row_findings(network: Network, columns: Columns, row: int) -> tuple[Finding, ...]:
    findings = []
    for name, column in columns.items():
        states, cell = network.nodes[name].states, column[row].item()
        if states and cell != BLANK:
            findings.append(Finding(f"{name}={states[cell]}", name, cell))
        elif not states and not math.isnan(cell):
            findings.append(Finding(f"{name}={cell:.15g}", name, value=cell))
    return tuple(findings)
