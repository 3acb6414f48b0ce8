"""The nodes of a model so far, each with the element that it came from."""

from decimal import Decimal

from bnet.formats.markup import Element
from bnet.formats.open_psa.constructs import Construct, Untaken, label
from bnet.formats.open_psa.expressions import STATES, digits_of
from bnet.model import Distribution, Node, Pending, Table, When, mentioned
from bnet.syntax.source import Fault
from bnet.syntax.tree import Expression

# A smaller probability, or complement, is left to the compiler, which keeps logarithms.
_PLAIN = Decimal("1e-300")

Chances = tuple[Expression, ...]  # of each state but the last


class Nodes(dict[str, Node]):
    def __init__(self, has_one_tree: bool) -> None:
        self._has_one_tree = has_one_tree  # which then needs no frame of its own
        self.elements: dict[str, Element] = {}
        self.chances: dict[str, Chances] = {}
        self.tables: dict[Chances, Table] = {}  # for those that are plain numbers
        self.refusals: dict[str, Untaken] = {}

    def add(
        self,
        definition: Construct,
        distribution: Distribution,
        about: str = "",
        states: tuple[str, ...] = STATES,
    ) -> None:
        name, element, scope = definition
        parents = mentioned(distribution.event) if isinstance(distribution, When) else ()
        about, submodel = about or label(element), scope[self._has_one_tree :]
        self[name] = Node(name, states, parents, distribution, about, submodel=submodel)
        self.elements[name] = element

    def add_basic(
        self,
        definition: Construct,
        chances: Chances,
        about: str = "",
        states: tuple[str, ...] = STATES,
    ) -> None:
        if chances not in self.tables and all(texts := [digits_of(own) or "" for own in chances]):
            row = [*map(Decimal, texts), 1 - sum(map(Decimal, texts))]
            if min(row) < 0:
                raise Fault("row", f"{' + '.join(texts)} is not a probability", definition.element)
            if not any(0 < cell < _PLAIN for cell in row):
                self.tables[chances] = Table([abs(float(cell)) for cell in row])
        self.chances[definition.name] = chances
        self.add(definition, self.tables.get(chances) or Pending(), about, states)

    def refuse(self, definition: Construct, fault: Untaken) -> None:
        """The description keeps the reason in a converted model."""
        about = ". ".join(filter(None, [label(definition.element), f"Unread: {fault.message}"]))
        self.add(definition, Pending(), about)
        self.chances.pop(definition.name, None)
        self.refusals[definition.name] = fault
