"""Microsoft's DSC, as MSBN, MSBNx, GeNIe and bnlearn write it. Its tables are read as BIF's are."""

import math
import re
from collections.abc import Iterator
from functools import partial
from itertools import product

from bnet.formats import bif
from bnet.formats.blocks import C_COMMENTS, ESCAPED_STRING, Block, BlockSyntax, Statement
from bnet.formats.catalogue import Params
from bnet.formats.importing import Definition, Draft, Entry, Family, unsupported
from bnet.model import Network, Pending, Table
from bnet.syntax.source import Fault, Source

_DSC = BlockSyntax(ESCAPED_STRING, C_COMMENTS, ("//", "/*"))
_IS = r"\s*+(?:[:=]|is\b)?\s*+"  # each generation of MSBN has its own sign
_BANNER = re.compile(rf"(?:\s+|{C_COMMENTS})*+\w+\s+network\s*({ESCAPED_STRING})", re.IGNORECASE)
_HEAD = re.compile(r"([A-Za-z]*)\s*(.*)", re.DOTALL)
_TYPE = re.compile(rf"type{_IS}discrete\s*\[\s*([0-9]{{1,9}})\s*\]{_IS}", re.IGNORECASE)
_NAME = re.compile(rf"name{_IS}({ESCAPED_STRING})", re.IGNORECASE)
_LINE = re.compile(rf"(?:(\([\s0-9,]*\)|default|function){_IS})?(.*)", re.DOTALL | re.IGNORECASE)
_FIRST_ROW = re.compile(r"\([\s0,]*\)")
# Costs of repair, declarations of properties, and how an editor groups the rows.
_PASSED_OVER = ("service", "properties", "partitions")


def _unquoted(text: str) -> str:
    return re.sub(r'\\(["\\])', r"\1", text[1:-1]) if text[:1] == '"' else text


def read(source: Source, params: Params) -> Network:
    draft, text = Draft(source), source.text
    if banner := _BANNER.match(text):
        draft.title, text = _unquoted(banner[1]), " " * banner.end() + text[banner.end() :]
    draft.read_each(partial(_block, draft), _DSC.parse(text).blocks)
    draft.title = "" if draft.title in ("unknown", "bndefault") else draft.title
    return draft.network(params)


def _block(draft: Draft, block: Block) -> None:
    head = _HEAD.match(block.head)
    assert head, "the pattern matches any text"
    kind, rest = head[1].lower(), head[2]
    if kind == "node":
        _node(draft, draft.begin(rest, block), block)
    elif kind == "probability" and rest[:1] + rest[-1:] == "()":
        name, *parents = [name.strip() for name in re.split("[|,]", rest[1:-1])]
        draft.define(name, Definition(parents, block, partial(_table, block)))
    elif kind == "network":
        draft.title = _unquoted(rest)
    elif kind not in _PASSED_OVER:
        raise Fault("syntax", "expected `network`, `node` or `probability (...)` here", block)


def _node(draft: Draft, entry: Entry, block: Block) -> None:
    for inner in block.blocks:
        if declared := _TYPE.fullmatch(inner.head):
            names = re.findall(rf'{ESCAPED_STRING}|[^\s,"]+', inner.pieces[-1][0])
            entry.states = bif.declared_states(entry, int(declared[1]), [*map(_unquoted, names)])
    if not entry.states:
        raise unsupported(entry.name, "has a type other than `discrete [ n ] { ... }`", block)
    for statement in _DSC.statements(block):
        if title := _NAME.fullmatch(statement.text):
            entry.title = _unquoted(title[1])
    draft.declare(entry)


def _table(block: Block, family: Family) -> Table | Pending:
    if block.blocks:
        raise family.fault("syntax", "has braces inside its table", block.blocks[0])
    family.check_table()
    positions = [{str(n): n for n in range(len(states))} for states in family.parent_states]
    return bif.table(_as_bif(block, positions, family), positions, family, math.inf)


def _as_bif(block: Block, positions: list[dict[str, int]], family: Family) -> Iterator[Statement]:
    """A row's labels are the numbers of its parents' states."""
    statements = list(_DSC.statements(block))
    lines = [match.groups("") for own in statements if (match := _LINE.match(own.text))]
    if len(lines) == family.count > 1 and all(_FIRST_ROW.fullmatch(key) for key, _ in lines):
        # Some files label every row with zeros. bnlearn takes the last parent as the fastest.
        keys = [f"({', '.join(labels)})" for labels in product(*positions)]
        lines = [(key, cells) for key, (_, cells) in zip(keys, lines)]
    for statement, (key, rest) in zip(statements, lines):
        if not key and family.parents:
            raise family.fault("syntax", "has a line that is no row of its table", statement)
        key = "property function" if key.lower() == "function" else key or "()"
        yield statement._replace(text=f"{key} {rest}")
