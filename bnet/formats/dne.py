"""Netica's DNET-1, for reading."""

import re
from contextlib import suppress
from functools import partial
from itertools import pairwise

from bnet.diagnostics import listing
from bnet.errors import note
from bnet.formats.blocks import C_COMMENTS, ESCAPED_STRING, Block, Dialect, Statement
from bnet.formats.draft import Draft, Family, number_words, unsupported
from bnet.model import Network, Table
from bnet.syntax.source import Fault

_DNE = Dialect(ESCAPED_STRING, C_COMMENTS, ("//", "/*"))
_NODE = re.compile(r"(define\s+)?(?:node|param)\s+([^\s(]+)\s*(?:\((.*)\))?", re.I | re.DOTALL)
_UNSUPPORTED = {
    "DECISION": "is a decision node",
    "UTILITY": "is a utility node",
    "DISCONNECTED": "stands for a disconnected link of a fragment",
}
_ESCAPES = {"n": "\n", "t": "\t", "r": ""}


class _Fields(dict[str, Statement]):
    def text(self, key: str) -> str:
        return self[key].text if key in self else ""

    def words(self, key: str) -> list[str]:
        return number_words(self.text(key))

    def strings(self, key: str) -> list[str]:
        joined = re.sub(r"\\\n[ \t]*", "", self.text(key))
        found = re.findall(ESCAPED_STRING, joined)
        return [re.sub(r"\\(.)", lambda m: _ESCAPES.get(m[1], m[1]), s[1:-1]) for s in found]

    def prose(self, key: str) -> str:
        return "".join(self.strings(key))


def read(text: str, file: str | None) -> Network:
    reader = _Reader(Draft(text, file))
    reader.draft.read_each(reader.net, _DNE.parse(reader.draft.source).blocks)
    network = reader.draft.network()
    for remark, names in reader.remarks.items():
        note(f"{remark}: {listing(names)}")
    return network


class _Reader:
    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self.classes: dict[str, _Fields] = {}
        self.remarks: dict[str, list[str]] = {}

    def net(self, block: Block) -> None:
        words = block.head.split()
        if len(words) != 2 or words[0].lower() != "bnet" or self.draft.title:
            raise Fault("syntax", "a DNE file holds one `bnet Name { ... }`", block)
        fields = _Fields(_DNE.attributes(block))
        self.draft.title = fields.prose("title") or words[1]
        self.draft.description = fields.prose("comment")
        self.draft.read_each(self._node, block.blocks)

    def _remark(self, name: str, remark: str) -> None:
        self.remarks.setdefault(remark, []).append(name)

    def _node(self, block: Block) -> None:
        if not (head := _NODE.fullmatch(block.head)):
            return  # how the network looks, or the user's own fields
        draft, name, fields = self.draft, head[2], _Fields()
        for base in number_words(head[3] or ""):
            if base not in self.classes:
                message = f"`{name}` inherits from `{base}`, which is not defined above it"
                raise draft.refuse(name, Fault("unknown-name", message, block))
            fields |= self.classes[base]
        fields |= _DNE.attributes(block)
        if head[1]:
            self.classes[name] = fields
            return
        kind = fields.text("kind").upper() or "NATURE"
        if kind in ("CONSTANT", "ASSUME") and not fields.keys() & {"states", "levels", "value"}:
            texts = [draft.description, fields.prose("title"), fields.prose("comment")]
            draft.description = "\n\n".join(filter(None, texts))  # a text box
            return
        if kind in ("CONSTANT", "ASSUME"):
            self._remark(name, "constants are left out, since the tables do not depend on them")
            return
        if feature := _feature(kind, fields):
            raise draft.refuse(name, unsupported(name, feature, block))
        if fields.text("numstates").isdecimal():
            draft.check_state_count(name, int(fields.text("numstates")[:15]), block)
        draft.declare(name, _states(fields), block)
        title = fields.prose("title")
        draft.labels[name] = fields.prose("comment"), "" if title == name else title, ()
        draft.define(name, fields.words("parents"), block, partial(_table, fields))
        if fields.keys() & {"evidence", "value", "likelihood"}:
            self._remark(name, "the findings that are saved in this file are not entered")
        if fields.prose("equation"):
            self._remark(name, "as in Netica, the saved tables are used and not the equations")


def _feature(kind: str, fields: _Fields) -> str | None:
    if kind != "NATURE":
        return _UNSUPPORTED.get(kind, f"is a node of the kind {kind}")
    if any(word != "0" for word in fields.words("delays")) or "persist" in fields:
        return "is part of a time slice"
    if fields.prose("equation") and not fields.keys() & {"probs", "functable"}:
        return "is given by an equation without a table"
    if _is_continuous(fields) and "levels" not in fields:
        return "is continuous and has no levels"
    return None


def _is_continuous(fields: _Fields) -> bool:
    return fields.text("discrete").upper() == "FALSE"


def _states(fields: _Fields) -> list[str]:
    levels, count = fields.words("levels"), fields.text("numstates")[:15]
    if _is_continuous(fields):
        levels = [low if low == high else f"{low} to {high}" for low, high in pairwise(levels)]
    numbered = [f"state{number}" for number in range(int(count) if count.isdecimal() else 0)]
    return fields.words("states") or fields.strings("statetitles") or levels or numbered


def _table(fields: _Fields, family: Family) -> Table:
    if "probs" in fields:
        family.place = fields["probs"]
        return family.table(fields.words("probs"))
    if "functable" not in fields:
        raise family.fault("no-distribution", "has no table")
    family.place = fields["functable"]
    return family.function(fields.words("functable"), partial(_result, fields, family))


def _result(fields: _Fields, family: Family, word: str) -> int | None:
    """A function table gives a state by its name, as `#2`, or by a value among the levels."""
    if word in fields.words("states"):
        return family.states.index(word)
    levels: list[float] = family.numbers(fields.words("levels")).tolist()
    size = len(family.states)
    with suppress(ValueError):
        if word.startswith("#") or not levels:
            return place if 0 <= (place := int(word.removeprefix("#"))) < size else None
        value = float(word)
        if not _is_continuous(fields):
            return levels[:size].index(value)
        # A range holds its lower end, and the top one also holds its upper end.
        ranges = [sorted(pair) for pair in pairwise(levels)][:size]
        inside = [low <= value < high or low == value == high for low, high in ranges]
        return (inside if any(inside) else [value == high for _, high in ranges]).index(True)
    return None
