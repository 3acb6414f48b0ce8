"""Turns the cells of a column into a node's states or numbers, however people spell them."""

import math
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np

from bnet.cases.sources.columns import MISSING, Column, cell_text
from bnet.diagnostics import listing, nearest
from bnet.errors import DataError, QueryError, note
from bnet.inference import BLANK
from bnet.model import Array, Intervals, Network, Node, state_number
from bnet.model.names import match_name, match_state
from bnet.model.states import loose
from bnet.spreadsheet import plain

UNKNOWN = -2
BLANK_WORDS = ("", "na", "?", "*", "n/a", "#n/a", "nan", "<na>", "null")
_MISSING_TO_PANDAS = ("None", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan", "<NA>")
_PLAIN_NUMBER = re.compile(r"-?[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]{1,2})?")
_NETICA_INDEX = re.compile(r"#([0-9]{1,9})")
_OTHER = {".": ",", ",": "."}
_WORDS = {".": "point", ",": "comma"}
_LOOKALIKES = str.maketrans("−０１２３４５６７８９．", "-0123456789.")
_SPACED = re.compile(r"[-+]?[0-9]{1,3}(?:[ \u00a0\u202f\u2009'’][0-9]{3})+(?:[.,][0-9]+)?")
# {1: "yes", "Sex": {"M": "male"}}, or texts such as "1=yes" and "Sex:M=male".
Synonyms: TypeAlias = "Mapping[object, object] | Mapping[str, object] | str | Iterable[str] | None"

_MOST_PROPOSED = 8
_ALIKE = (
    {1.0, "y", "t", "yes", "true", "present", "positive", "pos"},
    {0.0, "n", "f", "no", "false", "absent", "negative", "neg"},
)


def _doubtful(mark: str) -> str:
    return rf"[-+]?[1-9][0-9]{{0,2}}[{mark}][0-9]{{3}}"


def _grouped(mark: str) -> str:
    """A number with this decimal mark, and the other one between its thousands."""
    return rf"[-+]?[1-9][0-9]{{0,2}}(?:[{_OTHER[mark]}][0-9]{{3}})+(?:[{mark}][0-9]*)?%?"


def _proof(mark: str) -> str:
    simple = rf"[-+]?[0-9]*[{mark}][0-9]+(?:[eE][-+]?[0-9]+)?%?"
    return rf"(?!{_doubtful('.,')} *$)(?:{simple}|{_grouped(mark)})"


_DOUBTFUL = {mark: re.compile(f"(?m)^ *{_doubtful(mark)} *$") for mark in _OTHER}
_PROOF = {mark: re.compile(f"(?m)^ *{_proof(mark)} *$") for mark in _OTHER}
_GROUPED = {mark: re.compile(_grouped(mark)) for mark in _OTHER}


class Decimals:
    """`1.234` and `1,234` are read by the mark that is stated, or else that other cells show.

    Where none shows one, it is the comma between semicolons, and the point anywhere else.
    """

    def __init__(self, stated: str | None, separator: str) -> None:
        if stated not in (None, *_OTHER):
            raise QueryError(f"the decimal mark is `.` or `,`, not `{stated}`")
        self.stated, self.usual = stated, "," if separator == ";" else "."
        self.mark: str | None = stated or self.usual  # None where the cells show both
        self._shown: set[str] = set()
        self._relied_on = False

    def observe(self, cells: Iterable[str]) -> None:
        """Learn from the numeric cells of the next part of a file."""
        if self.stated:
            return
        text, before = "\n".join(cells), self.mark
        self._shown.update(m for m in _OTHER if m in text and _PROOF[m].search(text))
        self.mark = None if len(self._shown) > 1 else next(iter(self._shown), self.usual)
        if self._relied_on and before and self.mark != before:
            message = f"numbers such as `1{before}234` come before others with a decimal "
            raise DataError(message + _WORDS[_OTHER[before]], "--decimal says which mark it is")
        self._relied_on |= bool(self.mark and _DOUBTFUL[self.mark].search(text))

    def doubt(self, text: str) -> str | None:
        """The name of the mark in this cell, if it could be decimal or stand between thousands."""
        for mark in _OTHER:
            if mark != self.mark and not self.stated and _DOUBTFUL[mark].fullmatch(text):
                return _WORDS[mark]
        return None

    def plain_numbers(self, cells: Sequence[Any]) -> Array:
        """The cells that are plain numbers. The others are NaN, as is one more at the end."""
        is_plain = _PLAIN_NUMBER.fullmatch if self.mark == "." else str.isdecimal
        return np.array(
            [
                float(cell)
                if type(cell) is float or (type(cell) is str and len(cell) < 99 and is_plain(cell))
                else math.nan
                for cell in (*cells, None)
            ]
        )

    def number(self, text: str) -> float | None:
        text = text.translate(_LOOKALIKES)
        if _SPACED.fullmatch(text):
            text = re.sub("[^-+0-9.,]", "", text)
        if self.doubt(text):
            return None
        for mark in [self.stated] if self.stated else sorted(_OTHER, key=lambda m: m != self.mark):
            bare = text.replace(_OTHER[mark], "") if _GROUPED[mark].fullmatch(text) else text
            if _OTHER[mark] not in bare:
                return state_number(bare.replace(",", "."))
        return None


def cell_key(cell: object) -> str | float:
    """`1`, `1.0` and `"1"` have one key, and so have `M` and `m`."""
    text = loose(plain(cell_text(cell)))
    return text if (number := state_number(text)) is None else number


class Spellings:
    """By node, the code for each cell. Those in `general` yield to the states' own names.

    For the nodes in `lenient`, every cell that names no state is blank.
    """

    def __init__(self, network: Network, names: Iterable[str], synonyms: Synonyms) -> None:
        self.general: dict[str, dict[object, int]] = {name: {} for name in names}
        self.own: dict[str, dict[object, int]] = {name: {} for name in self.general}
        self.lenient: set[str] = set()
        for owner, cell, state in map_entries(network, synonyms):
            named = (
                [owner]
                if owner and owner in network.nodes
                else network.repeats.get(owner or "", ())
            )
            nodes = [network.nodes[name] for name in (named if owner else self.general)]
            codes = {node.name: _mapped_code(node, state) for node in nodes}
            if all(code is None for code in codes.values()):
                whose = f"`{owner}` has no" if owner else "no node with a column has the"
                hint = f"it has {listing(nodes[0].states)}" if owner and nodes[0].states else None
                raise QueryError(f"{whose} state `{state}`, which `{cell}` is mapped to", hint)
            if cell == "*" and set(codes.values()) == {BLANK}:
                self.lenient |= codes.keys() & self.general.keys()
                codes = codes if owner else {}  # `*` itself is blank anyway, unless it is a state
            for name, code in codes.items():
                known = (self.own if owner else self.general).get(name, {})
                if code is not None and known.setdefault(cell_key(cell), code) != code:
                    raise QueryError(f"`{cell}` is mapped to two states of `{name}`")


def _mapped_code(node: Node, state: object) -> int | None:
    if state is not None and (place := match_state(node, state)) is not None:
        return place
    return BLANK if state in (None, "", "?") else None


def map_entries(
    network: Network, synonyms: Synonyms
) -> Iterator[tuple[str | None, object, object]]:
    """The node if one is named, the cell, and the state."""
    if synonyms is None:
        return
    if not hasattr(synonyms, "items"):
        for text in [synonyms] if isinstance(synonyms, str) else synonyms:
            # A state such as `>=65` holds the sign itself.
            if not (sign := re.search("(?<=[^<>])=", text)):
                raise QueryError(f"`{text}` is not of the form CELL=STATE or NODE:CELL=STATE")
            yield *_owned(network, text[: sign.start()]), text[sign.end() :]
        return
    for key, value in cast(Mapping[object, Any], synonyms).items():
        if not hasattr(value, "items"):
            yield (*_owned(network, key), value) if isinstance(key, str) else (None, key, value)
        elif owner := match_name(network, str(key)):
            yield from ((owner, cell, state) for cell, state in value.items())
        else:
            raise QueryError(f"cells are mapped for `{key}`, which is no node")


def _owned(network: Network, text: str) -> tuple[str | None, str]:
    name, colon, cell = text.partition(":")
    owner = match_name(network, name) if colon else None
    return (owner, cell) if owner else (None, text)


def _proposal(node: Node, cells: Sequence[object]) -> str | None:
    """A `--map` for cells that name no state. It is for the user to confirm."""
    if len(cells) > max(_MOST_PROPOSED, len(node.states)):
        return None
    pairs = [f"{node.name}:{cell_text(c).strip()}={_likeliest(node, c) or 'STATE'}" for c in cells]
    words = " ".join(map(shlex.quote, pairs[:_MOST_PROPOSED]))
    return f"say what the cells stand for, as in --map {words}"


def _likeliest(node: Node, cell: object) -> str | None:
    key = cell_key(cell)
    alike = next((words for words in _ALIKE if key in words), set())
    for matches in (
        [state for state in node.states if isinstance(key, str) and loose(state).startswith(key)],
        [state for state in node.states if cell_key(state) in alike],
    ):
        if len(matches) == 1:
            return matches[0]
    return nearest(key, node.states) if isinstance(key, str) else None


class Problem(NamedTuple):
    """Why a row is not used."""

    message: str
    place: int | None = None  # of the column at fault
    help: str | None = None
    is_fault: bool = True  # a row of totals is merely no case


class Decoder:
    """From cells to their states' positions or BLANK; for a node without states, to values or NaN.

    `own` and `general` are the node's other spellings; the general ones yield to its states' names.
    """

    def __init__(
        self,
        node: Node,
        decimals: Decimals,
        own: Mapping[object, int] = {},
        general: Mapping[object, int] = {},
        has_indices: bool = False,
    ) -> None:
        self.node, self.decimals, self.has_indices = node, decimals, has_indices
        self.own, self.general = own, general
        self.blank: float = BLANK if node.states else math.nan
        self.unknown: float = UNKNOWN if node.states else math.inf
        self.is_continuous = not node.states or isinstance(node.scale, Intervals)
        self._names = {state: place for place, state in enumerate(node.states)}
        self._has_matched = False
        self.blanked: int | None = None  # how many cells named no state, if those are to be blank

    @cached_property
    def _values(self) -> dict[float, int]:
        """The states that are the only ones with their number."""
        values = None if self.is_continuous else self.node.values
        numbers = [] if values is None else values.tolist()
        places = {number: place for place, number in enumerate(numbers)}
        return places if len(places) == len(numbers) else {}

    @property
    def takes_numbers(self) -> bool:
        spellings = (*self.own, *self.general)
        return self.is_continuous or bool(self._values) or float in set(map(type, spellings))

    def numeric_cells(self, column: Column) -> Sequence[str]:
        """The cells that can show which decimal mark a file has."""
        others = [cell for cell in column.cells if type(cell) is str and cell not in self._names]
        return others if any(others) and self.takes_numbers else ()

    def decode(self, column: Column, place: int) -> tuple[Any, dict[int, Problem]]:
        """The codes, and the rows whose cells cannot be read. Those count as blank."""
        cells = column.cells
        if self.is_continuous and not (self.own or self.general):
            codes = self._numbers(cells)  # most cells of a measurement differ
        else:
            codes = np.array([*map(self._code, cells), self.blank])
        if column.hides_words and self._names:
            self._check_missing(column, codes)
        unknown = np.isinf(codes) if codes.dtype.kind == "f" else codes == UNKNOWN
        self._has_matched = self._has_matched or bool((codes >= 0).any())
        problems = {}
        if self.blanked is not None:
            # A number whose decimal mark is in doubt does name a state.
            bad = np.flatnonzero(unknown).tolist()
            bad = [at for at in bad if not self.decimals.doubt(cell_text(cells[at]).strip())]
            codes[bad], unknown[bad] = self.blank, False
            self.blanked += int(np.isin(column.which, bad).sum())
        if unknown.any():
            codes[unknown], faulty = self.blank, np.flatnonzero(unknown).tolist()
            used = [cells[at] for at in np.intersect1d(faulty, column.which).tolist()]
            hint = None if self._has_matched or self.is_continuous else _proposal(self.node, used)
            reasons = {at: self._problem(cells[at], place, hint) for at in faulty}
            rows = np.flatnonzero(unknown[column.which])
            problems = dict(zip(rows.tolist(), map(reasons.get, column.which[rows].tolist())))
        kind = np.min_scalar_type(-2 * len(self._names)) if self._names else float
        return codes.astype(kind).take(column.which), problems  # type: ignore[return-value]

    def _numbers(self, cells: Sequence[Any]) -> Any:
        numbers = self.decimals.plain_numbers(cells)
        codes = self._intervals(numbers) if self.node.states else numbers
        is_named = [cell in self._names for cell in (*cells, None)] if self._names else False
        for at in np.flatnonzero(np.isnan(numbers) | is_named).tolist():
            codes[at] = self._code(cells[at]) if at < len(cells) else self.blank
        return codes

    def _intervals(self, numbers: Any) -> Any:
        assert isinstance(self.node.scale, Intervals)
        places = self.node.scale.places(numbers)
        return np.where((places < 0) | np.isinf(numbers), UNKNOWN, places)

    def _code(self, cell: Any) -> float:
        if self.own and (code := self.own.get(cell_key(cell))) is not None:
            return self.blank if code == BLANK else code
        if cell in self._names:
            return self._names[cell]
        if cell is None or cell != cell:
            return self.blank
        text = plain(cell_text(cell))
        if self.general and (code := self.general.get(cell_key(cell))) is not None:
            is_state = not self.is_continuous and match_state(self.node, text) is not None
            if not is_state:
                return self.blank if code == BLANK else code
        if not text and "" not in self._names:
            return self.blank
        found = self._state(cell, text) if self._names else self._number(cell, text)
        if found is None:
            return self.blank if loose(text) in BLANK_WORDS else self.unknown
        return found

    def _number(self, cell: object, text: str) -> float | None:
        return self.decimals.number(text) if isinstance(cell, str) else state_number(text)

    def _state(self, cell: object, text: str) -> int | None:
        if text in self._names:
            return self._names[text]
        if (number := self._number(cell, text)) is not None:
            if number in self._values:
                return self._values[number]
            return match_state(self.node, number)
        if self.has_indices and (index := _NETICA_INDEX.fullmatch(text)):
            return int(index[1]) if int(index[1]) < len(self._names) else None
        if state_number(text) is not None:
            return None  # its decimal mark is in doubt
        found = match_state(self.node, cell)
        return match_state(self.node, text) if found is None else found

    def _check_missing(self, column: Column, codes: Any) -> None:
        """pandas reads `None` and `NA` as missing, which is wrong where they name a state."""
        has_gaps = column.which.min(initial=0) == MISSING
        if not (has_gaps or any(cell is None or cell != cell for cell in column.cells)):
            return
        for word in _MISSING_TO_PANDAS:
            if (code := self._code(word)) >= 0 and code not in codes:
                message = (
                    f"`{self.node.name}` has missing cells and never the state "
                    f"`{self.node.states[int(code)]}`; pandas reads `{word}` in a file as missing"
                )
                if word in self._names or cell_key(word) in {**self.own, **self.general}:
                    hint = 'read it with keep_default_na=False; if they are blank, use fillna("")'
                    raise DataError(message, hint)
                note(f"{message}, unless it is given keep_default_na=False")

    def _problem(self, cell: object, place: int, hint: str | None) -> Problem:
        node, text = self.node, cell_text(cell).strip()
        if isinstance(cell, str) and (mark := self.decimals.doubt(text)):
            message = f"in `{node.name}`, the {mark} of `{text}` may be decimal or mark thousands"
            return Problem(message, place, "--decimal says which mark is decimal")
        if not node.states:
            return Problem(f"`{node.name}` needs a number, not `{text}`", place)
        if isinstance(node.scale, Intervals) and self._number(cell, text) is not None:
            low, *_, high = node.scale.edges
            message = f"{text} is in no interval of `{node.name}`, which run from {low:.15g} to "
            return Problem(f"{message}{high:.15g}", place)
        message = f"`{node.name}` has no state `{text}`; it has {listing(node.states, 6)}"
        return Problem(message, place, hint or "--map says what a cell stands for")


def is_blank(codes: Any) -> Any:
    return np.isnan(codes) if codes.dtype.kind == "f" else codes == BLANK
