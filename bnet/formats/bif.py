"""The Bayesian Interchange Format: reads versions 0.1 and 0.15, and writes what all tools read."""

import re
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, product
from operator import methodcaller
from urllib.parse import quote, unquote

import numpy as np

from bnet.formats import importing
from bnet.formats.blocks import C_COMMENTS, Block, BlockSyntax, Statement
from bnet.formats.catalogue import Params
from bnet.formats.exporting import Export, Keeps, identifier, one_line, scale_properties
from bnet.formats.importing import Definition, Draft, Entry, Family, number_words, unsupported
from bnet.model import Array, BadRow, Network, Pending, Table
from bnet.numerals import counted
from bnet.syntax.grids import number_grid
from bnet.syntax.source import Abandoned, Fault, Source
from bnet.syntax.tree import Placed

_STRING = r'"[^"\n]*+"'
_BIF = BlockSyntax(_STRING, C_COMMENTS, ("//", "/*"), rf'\bproperty\s(?:{_STRING}|[^;\n"])*+;')
_WORD = re.compile(r'"([^"\n]*+)"|([^\s,|()"]++)')
_HEAD = re.compile(r"([A-Za-z]*)\s*(.*)", re.DOTALL)
_TYPE = re.compile(r"\btype\s+discrete\s*(?:\[\s*([0-9]{1,9})\s*\])?$", re.IGNORECASE)
_ROW = re.compile(rf'\(((?:{_STRING}|[^)"])*+)\)(.*)', re.DOTALL)
_AT_BRACKET = methodcaller("partition", ")")
_PROPERTY = re.compile(r'property\s+"?(\w+)\s*=?\s*(.*)', re.DOTALL)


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


def read(source: Source, params: Params) -> Network:
    reader = _BifReader(Draft(source))
    reader.draft.read_each(reader.block, _BIF.parse(source.text).blocks)
    return reader.draft.network(params)


def _properties(statements: Iterable[Statement]) -> dict[str, str]:
    found = (_PROPERTY.match(statement.text) for statement in statements)
    return {match[1].lower(): match[2].strip('" ') for match in found if match}


class _BifReader:
    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self._states: dict[tuple[str, str], tuple[str, ...]] = {}
        self._tables: dict[object, Table] = {}

    def block(self, block: Block) -> None:
        head = _HEAD.match(block.head)
        assert head, "the pattern matches any text"
        kind, rest, known = head[1].lower(), head[2], self.draft.entries
        inside = rest[1:-1] if rest[:1] + rest[-1:] == "()" else ""
        if kind == "variable":
            self._variable(self.draft.begin(rest.strip('"'), block), block)
        elif kind == "probability" and (names := _words(inside)):
            if not all(map(known.__contains__, names)) and '"' not in rest:
                spaced = _listed(inside.replace("|", ",") + ",", None)
                names = spaced if all(name in known for name in spaced) else names
            self.draft.define(names[0], Definition(names[1:], block, partial(self._table, block)))
        elif kind == "network":
            self.draft.title = "" if rest == "unknown" else rest.strip('"')
            self.draft.read_each(self.block, block.blocks)
        else:
            message = "expected `network`, `variable` or `probability (...)` here"
            raise Fault("syntax", message, block)

    def _variable(self, entry: Entry, block: Block) -> None:
        inner = block.blocks[0] if len(block.blocks) == 1 else None
        written = (inner.head, inner.pieces[-1][0]) if inner else ("", "")
        if written not in self._states:
            self._states[written] = _states(entry, *written)
        entry.states = self._states[written]
        if len(block.pieces) > 1 or "property" in block.pieces[0][0]:
            self._annotate(entry, _properties(_BIF.statements(block)))
        self.draft.declare(entry)

    def _annotate(self, entry: Entry, properties: dict[str, str]) -> None:
        if "observed" in properties:
            self.draft.remark(entry.name, importing.SAVED_FINDINGS)
        names = [unquote(name) for name in properties.get("bnet_names", "").split(" ")]
        if len(names) == len(entry.states) + 1:
            entry.original = names[0], tuple(names[1:])
        importing.read_scale_properties(entry, properties)

    def _table(self, block: Block, family: Family) -> Table | Pending:
        if block.blocks:
            raise family.fault("syntax", "has braces inside its table", block.blocks[0])
        family.check_table()
        body = block.pieces[0][0]
        # Equal tables are read once. A repeat's members get their own, since one object ties them.
        name = family.entry.original[0] if family.entry.original else family.name
        key = (body, len(family.states), family.parent_states, name if "]" in name else None)
        if key not in self._tables:
            if not (own := _plain_table(body, family)):
                positions = [{state: n for n, state in enumerate(s)} for s in family.parent_states]
                own = table(_BIF.statements(block), positions, family, importing.WEIGHTS_FROM)
            if not isinstance(own, Table):
                return own
            self._tables[key] = own
        return self._tables[key]


def _states(entry: Entry, head: str, names: str) -> tuple[str, ...]:
    if not (declared := _TYPE.search(head)):
        raise unsupported(entry.name, "has a type other than `discrete [ n ] { ... }`", entry.place)
    count = int(declared[1]) if declared[1] else None
    return declared_states(entry, count, _listed(names, count))


def declared_states(entry: Entry, count: int | None, states: list[str]) -> tuple[str, ...]:
    if count not in (None, len(states)):
        message = f"`{entry.name}` lists {counted(len(states), 'state')}, but declares {count}"
        raise Fault("node", message, entry.place)
    return tuple(states)


def _plain_table(body: str, family: Family) -> Table | Pending | None:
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
            return family.table(grid, weights_from=importing.WEIGHTS_FROM)
    return None


def table(
    statements: Iterable[Statement],
    positions: list[dict[str, int]],
    family: Family,
    weights_from: float,
) -> Table | Pending:
    """`positions` has the labels that rows give to each parent's states."""
    size = len(family.states)
    written: dict[int | None, tuple[list[str], Statement]] = {}  # the default is under None
    whole: Array | None = None
    function = ""
    for statement in statements:
        keyword, *rest = statement.text.split(None, 1)
        keyword, text = keyword.lower(), "".join(rest)
        if keyword == "property":
            function = _properties([statement]).get("function", function)
            continue
        if keyword == "table":
            if whole is not None:
                raise unsupported(family.name, importing.CREDAL, statement)
            family.place = statement
            whole = family.grid(number_words(text), child_slowest=True)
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
    given = {number: family.numbers(*row) for number, row in written.items()}
    if whole is not None:
        rows = whole.copy()
    elif not any(row.any() for row in given.values()):
        return family.pending()
    elif function and given.keys() <= {0, *chain(*_single_causes(family))}:
        return _noisy_maximum(function, given, family)
    else:
        rows = np.zeros((family.count, size)) + given.get(None, 0)
        if None not in given:
            _require_rows(range(family.count), given, family)
    for number in given.keys() - {None}:
        rows[number] = given[number]

    def place_of(number: int) -> Placed:
        return written.get(number, written.get(None, (0, family.place)))[1]

    return family.table(rows, None, weights_from, place_of)


def _require_rows(numbers: Iterable[int], given: Container[int | None], family: Family) -> None:
    for number in numbers:
        if number not in given:
            raise family.fault("missing-row", f"lacks {family.row_name(number)}")


def _single_causes(family: Family) -> Iterator[range]:
    """For each parent, the rows in which it alone is out of its first state."""
    end = family.count
    for states in family.parent_states:
        stride = end // len(states)
        yield range(stride, end, stride)
        end = stride


def _noisy_maximum(function: str, given: dict[int | None, Array], family: Family) -> Table:
    """As in MSBN, the first row is the leak, and the others do not include it."""
    if function.lower() != "max":
        raise unsupported(family.name, f"is completed by `function {function}`", family.place)
    numbers = [0, *chain(*_single_causes(family))]
    _require_rows(numbers, given, family)
    rows = family.without_residues(np.array([given[number] for number in numbers]))
    try:
        effects = Table(rows, importing.FOREIGN_TOLERANCE).rows
    except BadRow as bad:
        raise family.bad_row(BadRow.at(numbers[bad.row], bad.problem), family.place) from None
    at_most = dict(zip(numbers, np.cumsum(effects, axis=1)))
    combined = at_most[0][None]
    for causes in _single_causes(family):
        alone = [np.ones(len(family.states)), *map(at_most.__getitem__, causes)]
        combined = (combined[:, None] * np.array(alone)).reshape(-1, len(family.states))
    return Table(np.diff(combined, prepend=0))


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


# Writing


_KEYWORD = "network|variable|probability|property|table|default|type|discrete"


def _node_name(name: str) -> str:
    return f"{name}_" if re.fullmatch(_KEYWORD, identifier(name)) else identifier(name)


def _state_name(name: str) -> str:
    return name if re.fullmatch("0|[1-9][0-9]{0,8}", name) else _node_name(name)


def write(network: Network) -> str:
    export = Export(network, "BIF", _node_name, _state_name, Keeps.MISSING_TABLES | Keeps.SCALES)
    return export.finish(_lines(network, export))


def _lines(network: Network, export: Export) -> Iterator[str]:
    title = one_line(network.title).replace('"', "'").replace("\\", "/") or "unknown"
    yield "network " + (title if title == _node_name(title) else f'"{title}"') + " {\n}"
    for name, node in network.nodes.items():
        states = export.states[node.states]
        yield f"variable {export.names[name]} {{"
        yield f"  type discrete [ {len(states)} ] {{ {', '.join(states)} }};"
        properties = scale_properties(node, node.states)
        if [export.names[name], *states] != [name, *node.states]:
            properties["bnet_names"] = " ".join(quote(x, safe="") for x in (name, *node.states))
        yield from (f'  property {key} = "{text}";' for key, text in properties.items())
        yield "}"
    for name, node in network.nodes.items():
        given = f" | {', '.join(export.names[p] for p in node.parents)}" if node.parents else ""
        yield f"probability ( {export.names[name]}{given} ) {{"
        combinations = product(*[export.states[network.nodes[p].states] for p in node.parents])
        for row, labels in zip(export.rows(node), combinations):
            start = f"({', '.join(labels)})" if labels else "table"
            yield f"  {start} {', '.join(row)};"
        yield "}"
