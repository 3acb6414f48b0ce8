"""XML for the two formats that use it. No entity is expanded and nothing is fetched."""

import re
from collections.abc import Iterator
from html import escape
from xml.parsers import expat

from bnet.limits import MAX_NESTING
from bnet.syntax.source import Fault, Source
from bnet.syntax.tree import Place

# The text is decoded already, and old files spell their own declaration in capitals. In a
# standalone document an undefined entity is an error, where it would otherwise be skipped.
DECLARATION = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>'
_OWN_DECLARATION = re.compile(r"\s*<\?xml\s[^>]*>", re.IGNORECASE)
_FORBIDDEN = re.compile("[^\t\n\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


class Element:
    """Tags and the names of attributes are in lower case, without a namespace prefix."""

    def __init__(self, tag: str, attributes: dict[str, str], start: int) -> None:
        self.tag = tag.rpartition(":")[2].lower()
        self.attributes = {key.lower(): value for key, value in attributes.items()}
        self.start, self.end = start, start + len(tag) + 1
        self.children: list[Element] = []
        self.pieces: list[str] = []

    @property
    def text(self) -> str:
        return "".join(self.pieces).strip()

    def all(self, *tags: str) -> Iterator["Element"]:
        return (child for child in self.children if child.tag in tags)

    def text_of(self, tag: str) -> str:
        return next((child.text for child in self.all(tag)), "")


def parse(source: Source, root: str) -> Element:
    parser = expat.ParserCreate()
    parser.buffer_text = True
    stack = [Element("", {}, 0)]

    def offset(line: int, column: int) -> int:
        start = source.line_starts[min(line, len(source.lines)) - 1]
        return min(len(source.text), start + max(0, column - len(DECLARATION) * (line == 1)))

    def here() -> int:
        return offset(parser.CurrentLineNumber, parser.CurrentColumnNumber)

    def opened(tag: str, attributes: dict[str, str]) -> None:
        stack[-1].children.append(element := Element(tag, attributes, here()))
        stack.append(element)
        if len(stack) > MAX_NESTING:
            message = f"this is nested more deeply than the limit of {MAX_NESTING} levels"
            raise Fault("too-large", message, element)

    def declared(name: str, *_: object) -> None:
        message = f"this file declares the entity `{name}`, and bnet expands none"
        raise Fault("xml", message, Place(here(), here()))

    parser.StartElementHandler, parser.EntityDeclHandler = opened, declared
    parser.EndElementHandler = lambda _: stack.pop()
    parser.CharacterDataHandler = lambda text: stack[-1].pieces.append(text)
    own = _OWN_DECLARATION.match(source.text)
    blank = re.sub(".", " ", own[0]) if own else ""
    try:
        try:
            parser.Parse(DECLARATION + blank + source.text[len(blank) :], True)
        except expat.ExpatError as error:
            place = Place(at := offset(error.lineno, error.offset), at)
            raise Fault("xml", f"this is not XML: {expat.ErrorString(error.code)}", place) from None
        (top,) = stack[0].children
        if top.tag != root:
            hint = {"smile": "name a GeNIe file .xdsl", "bif": "name an XMLBIF file .xml"}
            message = f"the outermost element is <{top.tag}>, not <{root}>"
            raise Fault("xml", message, top, hint.get(top.tag))
    except Fault as fault:
        source.report(fault)
        raise source.error() from None
    return top


def xml_text(text: str) -> str:
    """Text for an element or an attribute. What XML cannot hold becomes a replacement mark."""
    return escape(_FORBIDDEN.sub("\ufffd", text))
