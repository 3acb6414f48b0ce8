"""Lark's parser for `grammars/bn.lark`, and the tree that each of its rules builds.

Lark is imported on first use, so that a query on another tool's file does not wait for it.
"""

import io
import os
import re
import sys
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from platformdirs import user_cache_dir

from bnet.errors import DataError
from bnet.files import write_file
from bnet.syntax import tree
from bnet.syntax.spelling import unquoted

if TYPE_CHECKING:
    import lark

_STARTS = ["statement", "row", "question", "cell", "arguments"]
_END = tree.Token("$END", "")


class Unexpected(Exception):
    """No rule takes this token, which is None at the end of the line."""

    def __init__(self, token: tree.Token | None) -> None:
        self.token = token


def tree_of(rule: str, tokens: Sequence[tree.Token]) -> Any:
    """The tree of a line's tokens, as one of the grammar's start rules."""
    import lark

    try:
        return _fed(rule, [*tokens, _END])[1]
    except lark.UnexpectedToken as error:
        raise Unexpected(None if error.token.value is _END else error.token.value) from None


def accepted(rule: str, tokens: Sequence[tree.Token]) -> set[str]:
    """The types of token that could follow these, which must fit so far."""
    return set(_fed(rule, tokens)[0].accepts())


def _fed(rule: str, tokens: Sequence[tree.Token]) -> tuple[Any, Any]:
    """Lark's parser after these tokens, and the tree if the last of them ends the line."""
    import lark

    parser, result = lark_parser().parse_interactive(start=rule), None
    carrier = lark.Token("", "")  # dear to make, and `TreeBuilder` keeps only its value
    for token in tokens:
        carrier.type, carrier.value = token.type, token
        result = parser.feed_token(carrier)
    return parser, result


@cache
def lark_parser() -> "lark.Lark":
    """Making its tables takes longer than a small query, so they are kept in the user's cache."""
    import lark

    package = os.path.dirname(os.path.dirname(__file__))
    if not os.path.isdir(folder := os.path.join(package, "grammars")):  # not installed
        folder = os.path.join(os.path.dirname(package), "grammars")
    with open(os.path.join(folder, "bn.lark"), encoding="utf-8") as stream:
        grammar = stream.read()
    options = {"parser": "lalr", "lexer": "basic", "start": _STARTS, "keep_all_tokens": True}
    checksum = zlib.crc32(f"{grammar}{options}".encode())
    if path := cache_path(f"parser-{lark.__version__}-{checksum:08x}.pickle"):
        with suppress(Exception), open(path, "rb") as saved:  # a damaged pickle raises anything
            return lark.Lark.load(saved)
    parser = lark.Lark(grammar, transformer=TreeBuilder(), **options)
    if path:
        parser.save(pickled := io.BytesIO())
        with suppress(DataError):
            write_file(path, pickled.getvalue())
    return parser


def cache_path(name: str) -> str | None:
    """None unless the folder is the user's alone, since loading a pickle can run any code."""
    folder = user_cache_dir("bnet")
    path = os.path.join(folder, name)
    try:
        os.makedirs(folder, mode=0o700, exist_ok=True)
        if sys.platform == "win32":  # where the user's profile sees to that
            return path
        found = [os.lstat(own) for own in (folder, path) if os.path.lexists(own)]
        is_own = all(own.st_uid == os.geteuid() for own in found)
        return path if is_own and not os.stat(folder).st_mode & 0o022 else None
    except OSError:
        return None


Children = list[Any]
Expressions = tuple[tree.Expression, ...]


def _infix(kind: str) -> Callable[[object, Children], tree.Operation]:
    def build(_: object, items: Children) -> tree.Operation:
        operands, signs = tuple(items[::2]), tuple(items[1::2])
        return tree.Operation(kind, operands, signs, items[0].start, items[-1].end)

    return build


def _prefix(kind: str) -> Callable[[object, Children], tree.Operation]:
    def build(_: object, items: Children) -> tree.Operation:
        return tree.Operation(kind, (items[1],), (items[0],), items[0].start, items[1].end)

    return build


class TreeBuilder:
    """A method for each rule. `parser` gives a statement its place, and a table its rows."""

    any_of, all_of, opposite = _infix("or"), _infix("and"), _prefix("not")
    compare, among, range = _infix("compare"), _infix("in"), _infix("range")
    add, multiply, power, sign = _infix("add"), _infix("multiply"), _infix("power"), _prefix("sign")
    labelled, valued, path = _infix("labelled"), _infix("valued"), _infix("path")

    def __getattr__(self, name: str) -> Callable[["lark.Token"], tree.Token]:
        """Lark asks for a method for each terminal too. Those unwrap the lexer's own token."""
        if name.isupper():
            return attrgetter("value")
        raise AttributeError(name)

    def cells(self, items: Children) -> Expressions:
        return tuple(items[::2])

    spans = arguments = items = indices = cells

    def states(self, items: Children) -> Children:
        if len(items) == 1:
            return items
        earlier: Children = items[0]
        earlier.append(items[2])
        return earlier

    def word(self, items: Children) -> tree.Token:
        token: tree.Token = items[0]
        text = unquoted(token.text) if token.type == "STRING" else token.text
        return tree.Token("NAME", text, token.start, token.end)

    def member(self, items: Children) -> tree.Operation:
        return tree.Operation("member", items[2], (items[0],), items[0].start, items[-1].end)

    def call(self, items: Children) -> tree.Operation:
        arguments = items[2] if len(items) > 3 else ()
        return tree.Operation("call", arguments, (items[0],), items[0].start, items[-1].end)

    def group(self, items: Children) -> tree.Expression:
        start, end = items[0].start, items[-1].end
        if len(items[1]) > 1:
            return tree.Operation("group", items[1], (), start, end)
        inner: tree.Expression = items[1][0]
        return inner._replace(start=start, end=end)

    def not_among(self, items: Children) -> tree.Operation:
        among = self.among([items[0], *items[2:]])
        return tree.Operation("not", (among,), (items[1],), among.start, among.end)

    def conditioned(self, items: Children) -> tree.Operation:
        call = self.call([*items[:3], items[-1]])
        return tree.Operation("conditioned", (call, *items[4]), (items[3],), call.start, call.end)

    def row(self, items: Children) -> tree.Row:
        return tree.Row(items[0] if len(items) > 2 else (), items[-2], items[-1])

    def body(self, items: Children) -> tree.Body:
        sign = items[0]
        match sign.text:
            case "when":
                return tree.Condition(items[1], sign.start, items[1].end)
            case "=":
                return tree.Equation(items[1], sign.start, items[1].end)
            case "~":
                row = tree.Row((), items[1], items[2])
                return tree.Rows([row], False, sign.start, row.end)
        return tree.Rows([], True, sign.start, sign.end)

    def numbers(self, items: Children) -> tree.Numbers:
        _, text, start, end = items[0]
        if text[0] == "~":
            return tree.Numbers((), (text[1:],), start, end)
        lines = (re.sub("#.*", "", text) if "#" in text else text).split("\n")
        labels, cells = zip(*[line.split(":") for line in lines if ":" in line])
        return tree.Numbers(labels, cells, start, end)

    def given(self, items: Children) -> Expressions:
        return tuple(items[1::2])

    bindings = given

    def outcomes(self, items: Children) -> tree.Operation:
        bins, whole, opening, states = items[:4]
        kind, start = "bins" if bins else "group", (bins or whole or opening).start
        return tree.Operation(kind, tuple(states), (whole,) if whole else (), start, items[-1].end)

    def submodel(self, items: Children) -> tuple[str, ...]:
        return tuple(name.text for name in items[1::2])

    def caption(self, items: Children) -> tuple[str, tuple[str, ...]]:
        return unquoted(items[0].text) if len(items) > 1 else "", items[-1] or ()

    def index(self, items: Children) -> tree.Index:
        return tree.Index(items[-1], items[0] if len(items) > 1 else None)

    def segment(self, items: Children) -> tree.Segment:
        return tree.Segment(items[0], items[2] or ())

    def head(self, items: Children) -> tree.Head:
        if isinstance(items[0], tree.Token):
            return tree.Head(items[0])
        segments = tuple(items[::2])
        first, last = segments[0].name, segments[-1].name
        if len(segments) == 1:
            return tree.Head(first, segments if segments[0].indices else ())
        text = ".".join(segment.name.text for segment in segments)
        return tree.Head(tree.Token("NAME", text, first.start, last.end), segments)

    def node(self, items: Children) -> tree.Declaration:
        role, head, caption, states, like, given, body = items
        return tree.Declaration(head, states, given or (), body, role.text, like, *caption or ())

    def within(self, items: Children) -> Any:
        return items[1]

    like = worth = within

    def item(self, items: Children) -> tree.Item:
        return tree.Item(items[0], items[-1])

    def binding(self, items: Children) -> tree.Binding:
        return tree.Binding(items[0], items[2])

    def use(self, items: Children) -> tree.Use:
        _, head, _, path, bindings = items
        return tree.Use(head, self.word([path]), bindings or ())

    def expect(self, items: Children) -> tree.Expect:
        _, question, _, value, within = items
        return tree.Expect(question, value, within)

    def parameter(self, items: Children) -> tree.Parameter:
        _, head, _, values = items
        return tree.Parameter(head, values)

    def title(self, items: Children) -> tree.Title:
        return tree.Title(items[1])
