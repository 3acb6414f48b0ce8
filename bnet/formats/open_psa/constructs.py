"""What a model defines, and which definition a name refers to."""

from collections.abc import Callable, Container, Iterable
from contextlib import suppress
from typing import NamedTuple, TypeVar

from bnet.diagnostics import nearest
from bnet.formats.markup import Element
from bnet.syntax.source import Abandoned, Fault, Source

T = TypeVar("T")

EVENTS = ("define-gate", "define-basic-event", "define-house-event")
_CONTAINERS = ("define-fault-tree", "define-component", "model-data")
_ELSEWHERE = "if another file defines it, add that with --with (with_files in Python)"
_REMARKS = ("label", "attributes")
_UNTAKEN = {
    "initiating-event": "groups of initiating events",
    "initiating-event-group": "groups of initiating events",
    **dict.fromkeys(["define-consequence", "define-consequence-group"], "consequences"),
    **dict.fromkeys(["consequence", "consequence-group"], "consequences"),
    **dict.fromkeys(["set-gate", "set-basic-event", "set-parameter"], "changes along a path"),
    **dict.fromkeys(["test-initiating-event", "test-functional-event"], "tests outside a path"),
    **dict.fromkeys(["define-alignment", "define-mission"], "mission phases"),
    "define-substitution": "substitutions",
    "extern-function": "external functions",
}
_INERT = ("define-extern-library", "define-extern-function")  # until an expression calls them


class Untaken(Fault):
    """What the standard allows and bnet does not read. It blocks only the questions it bears on."""

    def __init__(self, message: str, place: Element, help: str | None = None) -> None:
        super().__init__("unsupported", message, place, help)
        self.element = place


class Construct(NamedTuple):
    name: str  # its whole path, if it is private
    element: Element
    scope: tuple[str, ...]  # the fault tree and the components that it stands in


def unexpected(element: Element, wanted: str) -> Fault:
    if feature := _UNTAKEN.get(element.tag):
        return Untaken(f"bnet does not read {feature} (<{element.tag}>)", element)
    return Fault("unsupported", f"<{element.tag}> is not {wanted} that bnet knows", element)


def attribute(element: Element, name: str) -> str:
    if value := element.attributes.get(name, "").strip():
        return value
    raise Fault("xml", f"<{element.tag}> needs the attribute `{name}`", element)


def whole_number(element: Element, name: str) -> int:
    text = attribute(element, name)
    if not (text.isascii() and text.isdecimal() and len(text) < 10):
        raise Fault("xml", f"`{name}` must be a whole number, not `{text}`", element)
    return int(text)


def truth_value(element: Element) -> bool:
    text = attribute(element, "value")
    if text not in ("true", "false", "1", "0"):
        raise Fault("xml", f"`{text}` is neither true nor false", element)
    return text in ("true", "1")


def contents(element: Element, least: int = 1, most: int | None = 1) -> list[Element]:
    """The children that carry meaning, of which there must be this many."""
    found = [child for child in element.children if child.tag not in _REMARKS]
    if len(found) < least or (most is not None and len(found) > most):
        counts = [f"at least {least}"] if most is None else map(str, range(least, most + 1))
        message = f"<{element.tag}> holds {len(found)} elements, and needs {' or '.join(counts)}"
        raise Fault("xml", message, element)
    return found


def descendants(*elements: Element) -> list[Element]:
    """These elements and all within them."""
    found = list(elements)
    for element in found:
        found += element.children
    return found


def reached(starts: Iterable[str], following: Callable[[str], Iterable[str]]) -> set[str]:
    found = set(waiting := list(starts))
    for name in waiting:
        waiting += (new := set(following(name)) - found)
        found |= new
    return found


def each(source: Source, work: Callable[[T], object], items: Iterable[T]) -> None:
    """A fault in one item hides none in the others."""
    with suppress(Abandoned):
        source.each(work, items)


def label(element: Element) -> str:
    return " ".join(element.text_of("label").split())


class NameSpace:
    """One of the format's name spaces."""

    def __init__(self, kind: str, yielded: Container[str] = ()) -> None:
        self.kind, self._yielded = kind, yielded
        self.definitions: dict[str, Construct] = {}
        self.repeated: list[str] = []
        self._paths: dict[str, str] = {}

    def public(self, name: str) -> str:
        """Nodes share one name space, in which an event gives way to a sequence."""
        return f"{name}.event" if name in self._yielded else name

    def add(self, element: Element, scope: tuple[str, ...], is_private: bool) -> Construct:
        own = attribute(element, "name")
        path = ".".join((*scope, own))
        name = self._paths[path] = path if is_private else self.public(own)
        if name in self.definitions:
            self.repeated.append(name)
        self.definitions[name] = Construct(name, element, scope)
        return self.definitions[name]

    def add_new(self, element: Element) -> None:
        if (name := attribute(element, "name")) in self.definitions:
            message = f"the {self.kind.replace('-', ' ')} `{name}` is defined twice"
            raise Fault("duplicate", message, element)
        self.add(element, (), False)

    def find(self, reference: str, scope: tuple[str, ...]) -> Construct | None:
        """A name in the same container, or else a public one, or else one further out."""
        for depth in (len(scope), 0, *range(len(scope) - 1, 0, -1)):
            path = ".".join((*scope[:depth], reference))
            if not depth and self.public(reference) in self.definitions:
                return self.definitions[self.public(reference)]
            if path in self._paths:
                return self.definitions[self._paths[path]]
        return None

    def unknown(self, element: Element, kind: str, key: str = "name") -> Fault:
        name = attribute(element, key)
        match = nearest(name, self.definitions)
        hint = f"did you mean `{match}`?" if match else _ELSEWHERE
        return Fault(f"unknown-{self.kind}", f"the {kind} `{name}` is not defined", element, hint)


class Constructs:
    def __init__(self, root: Element, source: Source) -> None:
        self.source = source
        sequences = root.below("define-event-tree", "define-sequence")
        self.sequences = {own.attributes.get("name", "").strip() for own in sequences}
        self.events, self.parameters = NameSpace("node", self.sequences), NameSpace("parameter")
        self.groups: list[tuple[Construct, list[str]]] = []  # each with its members
        self.members: set[str] = set()
        self.initiators, self.rules = NameSpace("initiating-event"), NameSpace("rule")
        self.event_trees = NameSpace("event-tree")
        self.untaken: list[tuple[Construct, Untaken]] = []
        self.trees = list(root.all("define-fault-tree"))
        self._collect(root, (), False)

    def _collect(self, container: Element, scope: tuple[str, ...], hidden: bool) -> None:
        elements = contents(container, 0, None)
        each(self.source, lambda element: self._define(element, scope, hidden), elements)

    def _define(self, element: Element, scope: tuple[str, ...], hidden: bool) -> None:
        role = element.attributes.get("role", "private" if hidden else "public")
        if role not in ("private", "public"):
            raise Fault("xml", f"a role is private or public, not `{role}`", element)
        hidden = role == "private"
        if element.tag in EVENTS:
            self._check_unclaimed(self.events.add(element, scope, hidden))
        elif element.tag == "define-parameter":
            self.parameters.add(element, scope, hidden)
        elif element.tag in _CONTAINERS:
            inner = scope if element.tag == "model-data" else (*scope, attribute(element, "name"))
            self._collect(element, inner, hidden)
        elif element.tag == "define-ccf-group":
            names = []
            for member in element.below("members", "basic-event"):
                count = len(self.events.repeated)
                definition = self.events.add(member, scope, hidden)
                self.members.update(self.events.repeated[count:])
                self._check_unclaimed(definition)
                self.members.add(definition.name)
                names.append(definition.name)
            self.groups.append((Construct(attribute(element, "name"), element, scope), names))
        elif element.tag in ("define-initiating-event", "define-initiating-event-group"):
            self.initiators.add_new(element)
        elif element.tag in ("define-event-tree", "define-rule"):
            (self.rules if element.tag == "define-rule" else self.event_trees).add_new(element)
        elif isinstance(fault := unexpected(element, "a definition"), Untaken):
            self.untaken.append(
                (Construct(element.attributes.get("name", ""), element, scope), fault)
            )
        elif element.tag not in _INERT:
            raise fault

    def _check_unclaimed(self, definition: Construct) -> None:
        if definition.name in self.members:
            message = f"`{definition.name}` is defined by a common-cause group, and elsewhere too"
            raise Fault("duplicate", message, definition.element)
