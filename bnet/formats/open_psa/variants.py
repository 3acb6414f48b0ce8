"""Copies of gates, for the paths of an event tree that set the house events beneath them."""

from functools import cached_property

from bnet.formats.markup import Element
from bnet.formats.open_psa.constructs import (
    Construct,
    NameSpace,
    Untaken,
    attribute,
    contents,
    reached,
)
from bnet.formats.open_psa.expressions import Expressions
from bnet.formats.open_psa.formulas import FAILED, constant, house_value
from bnet.formats.open_psa.nodes import Nodes
from bnet.model import Event, In, When
from bnet.model.events import substituted

Houses = frozenset[tuple[str, bool]]


class Variants:
    def __init__(self, events: NameSpace, nodes: Nodes, names: Expressions) -> None:
        self._events, self._nodes, self._names = events, nodes, names
        self.copies: dict[tuple[str, Houses], str] = {}
        self._moved: dict[str, set[str]] = {}  # by house event, itself and the gates over it

    @cached_property
    def _readers(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name, node in self._nodes.items():
            for parent in node.parents:
                found.setdefault(parent, []).append(name)
        return found

    def setting(self, instruction: Element, houses: Houses) -> Houses:
        """The house events that are set after a <set-house-event>."""
        house = self._events.find(attribute(instruction, "name"), ())
        if not house or house.element.tag != "define-house-event":
            raise self._events.unknown(instruction, "house event")
        if instruction.attributes.get("direction", "forward") != "forward":
            raise Untaken("bnet sets a house event only in the direction `forward`", instruction)
        if house.name not in self._moved:
            self._moved[house.name] = reached([house.name], lambda n: self._readers.get(n, ()))
        value = house_value(contents(instruction)[0])
        return frozenset((dict(houses) | {house.name: value}).items())

    def applied(self, event: Event, houses: Houses) -> Event:
        waiting: list[tuple[str, Houses]] = []

        def variant(atom: Event) -> Event:
            assert isinstance(atom, In)
            own = frozenset([house for house in houses if atom.node in self._moved[house[0]]])
            if atom.node in dict(own):
                return constant(dict(own)[atom.node])
            if own and (atom.node, own) not in self.copies:
                self.copies[atom.node, own] = self._names.unused(f"{atom.node}_variant")
                waiting.append((atom.node, own))
            return In(self.copies[atom.node, own], FAILED) if own else atom

        event = substituted(event, variant)
        for name, own in waiting:
            gate, (_, element, scope) = (
                self._nodes[name].distribution,
                self._events.definitions[name],
            )
            assert isinstance(gate, When)
            values = ", ".join([f"{house} {str(value).lower()}" for house, value in sorted(own)])
            copy = Construct(self.copies[name, own], element, scope)
            self._nodes.add(copy, When(substituted(gate.event, variant)), f"{name} with {values}")
        return event
