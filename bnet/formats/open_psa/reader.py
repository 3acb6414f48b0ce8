"""From definitions to a network.

A tree of plain numbers becomes nodes at once. One with parameters or expressions goes through the
language, so that its parameters can be set, swept and converted like any others.
"""

from decimal import Decimal
from graphlib import CycleError, TopologicalSorter

from bnet.diagnostics import Diagnostic, listing
from bnet.errors import ModelError, note
from bnet.formats.catalogue import Params
from bnet.formats.markup import Element
from bnet.formats.open_psa.common_causes import causes
from bnet.formats.open_psa.constructs import (
    Construct,
    Constructs,
    contents,
    each,
    label,
    truth_value,
    unexpected,
)
from bnet.formats.open_psa.expressions import STATES, Expressions, digits_of
from bnet.formats.open_psa.formulas import FAILED, Formulas, constant
from bnet.model import (
    AnyOf,
    Distribution,
    Event,
    In,
    Network,
    Node,
    Pending,
    Table,
    When,
    mentioned,
)
from bnet.printing import trees
from bnet.printing.printer import Described
from bnet.syntax.source import Fault, Source
from bnet.syntax.tree import Expression

# A smaller probability, or complement, is left to the compiler, which keeps logarithms.
_PLAIN = Decimal("1e-300")


def read(root: Element, source: Source, params: Params) -> Network:
    return _FaultTreeReader(root, source).network(params)


class _FaultTreeReader:
    def __init__(self, root: Element, source: Source) -> None:
        self.root, self.source = root, source
        self.definitions = definitions = Constructs(root, source)
        self.formulas = Formulas(definitions.events)
        self.nodes: dict[str, Node] = {}
        self.elements: dict[str, Element] = {}
        self.probabilities: dict[str, Expression] = {}  # of the basic events
        self.tables: dict[Expression, Table] = {}  # for those that are plain numbers

        events = definitions.events.definitions.values()
        each(source, self._gate, [event for event in events if event.element.tag == "define-gate"])
        names = [*definitions.events.definitions, *self.formulas.undeclared]
        self.expressions = Expressions(definitions.parameters, names)
        each(source, self.expressions.define, definitions.parameters.definitions.values())
        each(source, self._group, definitions.groups)
        each(source, self._primary_event, events)
        for event in self.formulas.undeclared.values():
            self._add(event, Pending())
        if not self.nodes and not source.faults:
            source.report(Fault("empty", "this file defines no events", root))
        if source.faults:
            raise source.error()

    def _add(self, definition: Construct, distribution: Distribution, about: str = "") -> None:
        name, element, scope = definition
        parents = mentioned(distribution.event) if isinstance(distribution, When) else ()
        submodel = scope[len(self.definitions.trees) == 1 :]
        about = about or label(element)
        self.nodes[name] = Node(name, STATES, parents, distribution, about, submodel=submodel)
        self.elements[name] = element

    def _gate(self, gate: Construct) -> None:
        self._add(gate, When(self.formulas.event(contents(gate.element)[0], gate.scope)))

    def _group(self, entry: tuple[Construct, list[str]]) -> None:
        group, members = entry
        found = causes(group, members, self.expressions)
        strikes: dict[str, list[Event]] = {member: [] for member in members}
        for cause in found:
            for member in cause.members:
                strikes[member].append(In(cause.name, FAILED))
        for member, events in strikes.items():
            self._add(group._replace(name=member), When(AnyOf(tuple(events))))
        for name, struck, probability in found:
            about = f"A common cause of {listing(struck)}"
            about = about if len(struck) > 1 else f"{struck[0]} fails by itself"
            self._add(group._replace(name=name), Pending(), about)
            self.probabilities[name] = probability

    def _primary_event(self, event: Construct) -> None:
        if event.element.tag == "define-house-event":
            value = next(iter(contents(event.element, 0, 1)), None)
            if value and value.tag not in ("constant", "bool"):
                raise unexpected(value, "a value of a house event")
            self._add(event, When(constant(value is not None and truth_value(value))))
        elif event.element.tag == "define-basic-event":
            distribution: Distribution = Pending()
            for value in contents(event.element, 0, 1):
                own = self.probabilities[event.name] = self.expressions.value(value, event)
                distribution = self._table(own, value) or distribution
            self._add(event, distribution)

    def _table(self, probability: Expression, element: Element) -> Table | None:
        if probability not in self.tables and (text := digits_of(probability)):
            row = [Decimal(text), 1 - Decimal(text)]
            if min(row) < 0:
                raise Fault("row", f"{text} is not a probability", element)
            if not 0 < min(row) < _PLAIN:
                self.tables[probability] = Table([abs(float(cell)) for cell in row])
        return self.tables.get(probability)

    def network(self, params: Params) -> Network:
        trees = self.definitions.trees
        holders = [self.root, *trees] if len(trees) == 1 else [self.root]
        title = next(filter(None, [holder.attributes.get("name") for holder in holders]), "")
        description = next(filter(None, map(label, holders)), "")
        try:
            network = Network(self.nodes.values(), title=title, description=description)
        except ModelError:
            self._report_cycle()
            raise
        if self.expressions.statements or self.tables.keys() != set(self.probabilities.values()):
            network = self._compiled(network)
        network = network.with_parameters(params)
        self._make_notes()
        return network

    def _report_cycle(self) -> None:
        try:
            TopologicalSorter({name: node.parents for name, node in self.nodes.items()}).prepare()
        except CycleError as error:
            cycle = error.args[1]
            message = f"these gates form a cycle: {' -> '.join(cycle)}"
            self.source.report(Fault("cycle", message, self.elements[cycle[0]]))
            raise self.source.error() from None

    def _compiled(self, outline: Network) -> Network:
        """The outline with its expressions. A fault is placed at the element that caused it."""
        from bnet.formats.generation import compiled
        from bnet.printing.declarations import declaration, title_section

        gates, events = list[tuple[Described, Element]](), list[tuple[Described, Element]]()
        for name, node in outline.nodes.items():
            parents = tuple(map(trees.reference, node.parents))
            statement = declaration(outline, node, trees.head(trees.reference(name)), parents)
            if probability := self.probabilities.get(name):
                statement = statement._replace(body=trees.one_row(probability, trees.word("rest")))
            described = Described(statement, node.description)
            (gates if parents else events).append((described, self.elements[name]))

        def fault_at(element: Element | None, fault: Diagnostic) -> Fault:
            hint = f"as bnet reads it: {fault.source_line}" if fault.source_line else fault.help
            return Fault(fault.code, fault.message, element or self.root, hint)

        title = [(own, self.root) for own in title_section(outline.title, outline.description)]
        sections = [title, self.expressions.statements, gates, events]
        return compiled(sections, self.source, {}, fault_at)

    def _make_notes(self) -> None:
        blank = [n.name for n in self.nodes.values() if isinstance(n.distribution, Pending)]
        if repeated := self.definitions.events.repeated + self.definitions.parameters.repeated:
            note(f"the last of several definitions counts for {listing(dict.fromkeys(repeated))}")
        if pending := [name for name in blank if name not in self.probabilities]:
            note(f"this file gives no probability for {listing(pending)}")
        if names := self.expressions.other_units:
            note(f"units are not converted, and the mission time is in hours: {listing(names)}")
        if names := self.expressions.histograms:
            note(
                "a histogram is read as the standard says, with each bin's width as the weight "
                f"of its value (SCRAM swaps the two): {listing(names)}"
            )
