"""The Bayesian Interchange Format, versions 0.1 and 0.15."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import product
from operator import methodcaller

import numpy as np

from bnet.formats.blocks import C_COMMENTS, Block, Dialect, Statement
from bnet.formats.draft import Draft, Family, number_words, unsupported
from bnet.formats.export import Export, one_line
from bnet.model import Network, Table
from bnet.numerals import counted
from bnet.syntax.grids import number_grid
from bnet.syntax.source import Abandoned, Fault
from bnet.syntax.tree import Placed

_STRING = r'"[^"\n]*+"'
_BIF = Dialect(_STRING, C_COMMENTS, ("//", "/*"), rf'\bproperty\s(?:{_STRING}|[^;\n"])*+;')
_WORD = re.compile(r'"([^"\n]*+)"|([^\s,|()"]++)')
_HEAD = re.compile(r"([A-Za-z]*)\s*(.*)", re.DOTALL)
_TYPE = re.compile(r"\btype\s+discrete\s*(?:\[\s*([0-9]{1,9})\s*\])?$", re.IGNORECASE)
_ROW = re.compile(rf'\(((?:{_STRING}|[^)"])*+)\)(.*)', re.DOTALL)
_AT_BRACKET = methodcaller("partition", ")")
_BARE = re.compile(r'(?!.*/[/*])[^\s,;|(){}\[\]"]+')
_KEYWORDS = ("network", "variable", "probability", "property", "table", "default", "type")


def _words(text: str) -> list[str]:
    if '"' in text:
        return [quoted or bare for quoted, bare in _WORD.findall(text)]
    return text.replace(",", " ").replace("|", " ").split()


def _listed(text: str, count: int | None) -> list[str]:
    """Names that are separated by commas may hold spaces, as R and pgmpy write them."""
    words = _words(text)
    if len(words) == count or '"' in text or (count is None and "," not in text):
        return words
    return [word.strip() for word in text.split(",") if word.strip()]


def read(text: str, file: str | None) -> Network:
    reader = _Reader(text, file)
    reader.draft.read_each(reader.block, _BIF.parse(reader.draft.source).blocks)
    return reader.draft.network()


class _Reader:
    def __init__(self, text: str, file: str | None) -> None:
        self.draft = Draft(text, file)
        self._tables: dict[object, Table] = {}

    def block(self, block: Block) -> None:
        head = _HEAD.match(block.head)
        assert head, "the pattern matches any text"
        kind, rest = head[1].lower(), head[2]
        if kind == "variable":
            self._variable(rest.strip('"'), block)
        elif kind == "probability" and rest[:1] + rest[-1:] == "()" and _words(rest[1:-1]):
            names = _words(rest[1:-1])
            if not all(name in self.draft.states for name in names) and '"' not in rest:
                spaced = _listed(rest[1:-1].replace("|", ",") + ",", None)
                names = spaced if all(name in self.draft.states for name in spaced) else names
            self.draft.define(names[0], names[1:], block, partial(self._table, block))
        elif kind == "network":
            self.draft.title = "" if rest == "unknown" else rest.strip('"')
        else:
            message = "expected `network`, `variable` or `probability (...)` here"
            raise Fault("syntax", message, block)

    def _variable(self, name: str, block: Block) -> None:
        declared = _TYPE.search(block.blocks[0].head) if len(block.blocks) == 1 else None
        if not declared:
            feature = "has a type other than `discrete [ n ] { ... }`"
            raise self.draft.refuse(name, unsupported(name, feature, block))
        count = int(declared[1]) if declared[1] else None
        states = _listed(block.blocks[0].pieces[-1][0], count)
        if count not in (None, len(states)):
            message = f"`{name}` lists {counted(len(states), 'state')}, but declares {count}"
            raise self.draft.refuse(name, Fault("node", message, block))
        self.draft.declare(name, states, block)

    def _table(self, block: Block, family: Family) -> Table:
        if block.blocks:
            raise family.fault("syntax", "has braces inside its table", block.blocks[0])
        family.check_size()
        body = block.pieces[0][0]
        owner = family.name if family.name.endswith("]") else None  # see `tied_groups`
        key = (body, len(family.states), family.parent_states, owner)
        if key not in self._tables:
            self._tables[key] = _plain_table(body, family) or _table(block, family)
        return self._tables[key]


def _plain_table(body: str, family: Family) -> Table | None:
    """Takes whole a table that has just a row for each combination, with commas between cells."""
    *statements, last = body.split(";")
    if len(statements) != family.count or last.strip():
        return None
    if family.parents:
        rows = {label.lstrip(): cells for label, _, cells in map(_AT_BRACKET, statements)}
        first, *others = family.parent_states
        labels = map(", ".join, product([f"({state}" for state in first], *others))
        lines = [rows.pop(label, "") for label in labels]
    else:
        keyword, _, cells = statements[0].lstrip().partition(" ")
        lines = [cells * (keyword == "table")]
    with suppress(Abandoned):
        if (grid := number_grid(lines, len(family.states))) is not None:
            return family.rows(grid)
    return None


def _table(block: Block, family: Family) -> Table:
    size = len(family.states)
    written: dict[int | None, tuple[list[str], Statement]] = {}  # the default is under None
    whole: Table | None = None
    positions = [{state: n for n, state in enumerate(s)} for s in family.parent_states]
    function = None
    for statement in _BIF.statements(block):
        keyword, *rest = statement.text.split(None, 1)
        keyword, text = keyword.lower(), "".join(rest)
        if keyword == "property":
            function = statement if text.strip('" ').startswith("function") else function
            continue
        if keyword == "table" and whole is None:
            family.place = statement
            whole = family.table(number_words(text), child_slowest=True)
            continue
        if row := _ROW.fullmatch(statement.text):
            number: int | None = _row_number(row[1], positions, family, statement)
            text = row[2]
        elif keyword == "default":
            number = None
        else:
            raise family.fault("syntax", "has a line that is no row of its table", statement)
        words = number_words(text)
        name = "a default" if number is None else family.row_name(number)
        if len(words) != size:
            problem = f"has {counted(len(words), 'number')} in {name}, for {counted(size, 'state')}"
            raise family.fault("row-length", problem, statement)
        if written.setdefault(number, (words, statement))[1] is not statement:
            raise family.fault("overlap", f"has {name} twice", statement)
    if whole is not None and not written.keys() - {None}:
        return whole
    if whole is None and None not in written and len(written) < family.count:
        if function:
            raise unsupported(family.name, f"is completed by `{function.text}`", function)
        missing = next(number for number in range(family.count) if number not in written)
        raise family.fault("missing-row", f"lacks {family.row_name(missing)}")
    rows = np.empty((family.count, size)) if whole is None else whole.rows.copy()
    if whole is None and None in written:
        rows[:] = family.numbers(*written[None])
    for number in written.keys() - {None}:
        rows[number] = family.numbers(*written[number])
    return family.rows(rows, lambda number: written.get(number, written.get(None, (0, block)))[1])


def _row_number(text: str, positions: list[dict[str, int]], family: Family, place: Placed) -> int:
    labels, number = _listed(text, len(positions)), 0
    if len(labels) != len(positions):
        counts = f"{counted(len(labels), 'label')} for {counted(len(positions), 'parent')}"
        raise family.fault("row-labels", f"has a row with {counts}", place)
    for parent, label, states in zip(family.parents, labels, positions):
        if label not in states:
            raise Fault("unknown-state", f"`{parent}` has no state `{label}`", place)
        number = number * len(states) + states[label]
    return number


def _allowed(name: str) -> str:
    return one_line(name).replace('"', "'") or "_"


def _spelled(names: Sequence[str]) -> list[str]:
    return [n if _BARE.fullmatch(n) and n not in _KEYWORDS else f'"{n}"' for n in names]


def write(network: Network) -> str:
    export = Export(network, "BIF", _allowed, _allowed)
    return export.finish(_lines(network, export))


def _lines(network: Network, export: Export) -> Iterator[str]:
    names = dict(zip(export.names, _spelled(list(export.names.values()))))
    states = {name: _spelled(export.states[node.states]) for name, node in network.nodes.items()}
    yield f"network {_spelled([_allowed(network.title or 'unknown')])[0]} {{\n}}"
    for name in network.nodes:
        listed = f"[ {len(states[name])} ] {{ {', '.join(states[name])} }}"
        yield f"variable {names[name]} {{\n  type discrete {listed};\n}}"
    for name, node in network.nodes.items():
        given = f" | {', '.join(names[p] for p in node.parents)}" if node.parents else ""
        yield f"probability ( {names[name]}{given} ) {{"
        for labels, row in zip(product(*[states[p] for p in node.parents]), export.rows(node)):
            start = f"({', '.join(labels)})" if labels else "table"
            yield f"  {start} {', '.join(row)};"
        yield "}"
