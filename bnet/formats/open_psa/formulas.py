"""Boolean formulas, as events."""

from bnet.formats.markup import Element
from bnet.formats.open_psa.constructs import (
    Construct,
    NameSpace,
    attribute,
    contents,
    truth_value,
    unexpected,
    whole_number,
)
from bnet.model import (
    AllOf,
    AnyOf,
    Count,
    Event,
    In,
    Not,
)
from bnet.syntax.source import Fault

FAILED = frozenset([0])
REFERENCES = ("gate", "basic-event", "house-event", "event")
_CONNECTIVES = ("and", "or", "nand", "nor", "xor", "iff", "atleast", "cardinality")


def constant(holds: bool) -> Event:
    return AllOf(()) if holds else AnyOf(())


def house_value(element: Element) -> bool:
    if element.tag not in ("constant", "bool"):
        raise unexpected(element, "a value of a house event")
    return truth_value(element)


class Formulas:
    def __init__(self, events: NameSpace) -> None:
        self.events = events
        self.undeclared: dict[str, Construct] = {}  # the format takes these for basic events

    def event(self, element: Element, scope: tuple[str, ...]) -> Event:
        tag = element.tag
        if tag in REFERENCES:
            return In(self._name(element, scope), FAILED)
        if tag == "constant":
            return constant(truth_value(element))
        if tag == "not":
            return Not(self.event(contents(element)[0], scope))
        if tag == "imply":
            cause, effect = [self.event(child, scope) for child in contents(element, 2, 2)]
            return AnyOf((Not(cause), effect))
        if tag not in _CONNECTIVES:
            raise unexpected(element, "a gate")
        parts = tuple([self.event(child, scope) for child in contents(element, 1, None)])
        if tag in ("atleast", "cardinality"):
            least = whole_number(element, "min")
            most = whole_number(element, "max") if tag == "cardinality" else len(parts)
            if least > min(most, len(parts)):
                message = f"this gate asks for at least {least} of at most {min(most, len(parts))}"
                raise Fault("xml", message, element)
            return Count(parts, least, min(most, len(parts)))
        if tag in ("xor", "iff"):
            # Both associate, and each `iff` is an `xor` negated.
            return Not(_odd(parts)) if tag == "iff" and len(parts) % 2 == 0 else _odd(parts)
        joined = parts[0] if len(parts) == 1 else (AllOf if "and" in tag else AnyOf)(parts)
        return Not(joined) if tag in ("nand", "nor") else joined

    def _name(self, element: Element, scope: tuple[str, ...]) -> str:
        name, kind = attribute(element, "name"), element.attributes.get("type", element.tag)
        found = self.events.find(name, scope)
        if found is None:
            if kind not in ("basic-event", "event"):
                raise self.events.unknown(element, kind.replace("-", " "))
            name = self.events.public(name)
            self.undeclared.setdefault(name, Construct(name, element, ()))
            return name
        actual = found.element.tag.removeprefix("define-")
        if kind not in ("event", actual):
            raise Fault("xml", f"`{name}` is defined as a <{actual}>, not a <{kind}>", element)
        return found.name


def _odd(parts: tuple[Event, ...]) -> Event:
    if len(parts) == 1:
        return parts[0]
    return Count((_odd(parts[: len(parts) // 2]), _odd(parts[len(parts) // 2 :])), 1, 1)
