"""From definitions to a network.

A tree of plain numbers becomes nodes at once. One with parameters or expressions goes through the
language, so that its parameters can be set, swept and converted like any others.
"""

from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter

from bnet.diagnostics import listing
from bnet.errors import ModelError, note
from bnet.formats.catalogue import Params
from bnet.formats.markup import Element
from bnet.formats.open_psa.common_causes import causes
from bnet.formats.open_psa.constructs import (
    Construct,
    Constructs,
    Untaken,
    attribute,
    contents,
    descendants,
    each,
    label,
    reached,
)
from bnet.formats.open_psa.expressions import MISSION_TIME, Expressions, compile_sections
from bnet.formats.open_psa.files import Files
from bnet.formats.open_psa.formulas import FAILED, REFERENCES, Formulas, constant, house_value
from bnet.formats.open_psa.nodes import Nodes
from bnet.model import AnyOf, Event, In, Network, Pending, When
from bnet.model.event_trees import EventTree
from bnet.printing import trees
from bnet.printing.printer import Described
from bnet.syntax.source import Fault, Source

_PHASED = ("define-alignment", "define-mission")
_CHANGES = ("set-house-event", "set-gate", "set-basic-event")


def read(
    root: Element, source: Source, params: Params, folder: str | None, others: Sequence[str]
) -> Network:
    """`others` are more files of the model. A text without a file includes from `folder`."""
    files = Files(source)
    try:
        files.join(root, folder, others)
        return _Reader(root, files).network(params)
    except Fault as fault:
        files.report(fault)
        raise files.error() from None


class _Reader:
    def __init__(self, root: Element, source: Files) -> None:
        self.root, self.source = root, source
        self.definitions = definitions = Constructs(root, source)
        self.formulas = Formulas(definitions.events)
        self.nodes = Nodes(len(definitions.trees) == 1)
        self.event_trees: tuple[EventTree, ...] = ()

        events = definitions.events.definitions.values()
        each(source, self._gate, [event for event in events if event.element.tag == "define-gate"])
        walker = None
        if definitions.event_trees.definitions or definitions.initiators.definitions:
            from bnet.formats.open_psa.event_trees import EventTrees  # a fault tree starts sooner

            walker = EventTrees(definitions, self.formulas)
        names = [*definitions.events.definitions, *self.formulas.undeclared, *definitions.sequences]
        self.expressions = Expressions(definitions.parameters, names, source)
        each(source, self._refuse_parameters, definitions.untaken)
        self.expressions.define_all()
        each(source, self._group, definitions.groups)
        each(source, self._primary_event, events)
        for event in self.formulas.undeclared.values():
            self.nodes.add(event, Pending())
        if walker and not source.faults:
            self.event_trees = walker.walk(self.nodes, self.expressions)
        each(source, self._refuse_events, definitions.untaken)
        if not self.nodes and not source.faults:
            source.report(Fault("empty", "this file defines no events", root))
        if source.faults:
            raise source.error()

    def _gate(self, gate: Construct) -> None:
        self.nodes.add(gate, When(self.formulas.event(contents(gate.element)[0], gate.scope)))

    def _group(self, entry: tuple[Construct, list[str]]) -> None:
        group, members = entry
        try:
            found = causes(group, members, self.expressions)
        except Untaken as fault:
            for member in members:
                self.nodes.refuse(group._replace(name=member), fault)
            return
        strikes: dict[str, list[Event]] = {member: [] for member in members}
        for cause in found:
            for member in cause.members:
                strikes[member].append(In(cause.name, FAILED))
        for member, events in strikes.items():
            self.nodes.add(group._replace(name=member), When(AnyOf(tuple(events))))
        for name, struck, probability in found:
            about = f"A common cause of {listing(struck)}"
            about = about if len(struck) > 1 else f"{struck[0]} fails by itself"
            self.nodes.add_basic(group._replace(name=name), (probability,), about)

    def _primary_event(self, event: Construct) -> None:
        if event.element.tag == "define-house-event":
            holds = any(map(house_value, contents(event.element, 0, 1)))
            self.nodes.add(event, When(constant(holds)))
        elif event.element.tag == "define-basic-event":
            if not (given := contents(event.element, 0, 1)):
                self.nodes.add(event, Pending())
                return
            try:
                self.nodes.add_basic(event, (self.expressions.value(given[0], event),))
            except Untaken as fault:
                self.nodes.refuse(event, fault)

    def _refuse_parameters(self, entry: tuple[Construct, Untaken]) -> None:
        """Phases share out the mission time, and may set parameters."""
        (_, element, scope), fault = entry
        if element.tag in _PHASED:
            self.expressions.refusals[MISSION_TIME] = fault
        for own in [own for own in descendants(element) if own.tag == "set-parameter"]:
            if found := self.definitions.parameters.find(attribute(own, "name"), scope):
                self.expressions.refusals[found.name] = fault

    def _refuse_events(self, entry: tuple[Construct, Untaken]) -> None:
        """A consequence, or else the events that a phase sets or that a substitution speaks of."""
        (name, element, scope), fault = entry
        if element.tag.startswith("define-consequence"):
            self.nodes.refuse(Construct(self.expressions.unused(name), element, scope), fault)
        events, nodes = self.definitions.events, self.nodes
        for own in [own for own in descendants(element) if own.tag in (*REFERENCES, *_CHANGES)]:
            found = events.find(written := attribute(own, "name"), scope)
            if (name := found.name if found else events.public(written)) in nodes:
                inputs = reached([name], lambda n: nodes[n].parents if n in nodes else ())
                for refused in {name} if own.tag in _CHANGES else inputs.intersection(nodes):
                    nodes.refuse(Construct(refused, nodes.elements[refused], ()), fault)

    def network(self, params: Params) -> Network:
        trees = [*self.root.all("define-event-tree")] or self.definitions.trees
        holders = [self.root, *trees] if len(trees) == 1 else [self.root]
        title = next(filter(None, [holder.attributes.get("name") for holder in holders]), "")
        description = next(filter(None, map(label, holders)), "")
        try:
            network = Network(self.nodes.values(), title=title, description=description)
        except ModelError:
            self._report_cycle()
            raise
        if self.expressions.statements or self.nodes.chances.values() - self.nodes.tables.keys():
            network = self._compiled(network)
        refused = [
            network.nodes[name]._replace(distribution=Pending(refusal=self.source.diagnostic(own)))
            for name, own in self.nodes.refusals.items()
        ]
        network = network.as_read(refused, self.event_trees, tuple(self.source.paths))
        network = network.with_parameters(params)
        self._make_notes()
        return network

    def _report_cycle(self) -> None:
        try:
            TopologicalSorter({name: node.parents for name, node in self.nodes.items()}).prepare()
        except CycleError as error:
            cycle = error.args[1]
            message = f"these gates form a cycle: {' -> '.join(cycle)}"
            self.source.report(Fault("cycle", message, self.nodes.elements[cycle[0]]))
            raise self.source.error() from None

    def _compiled(self, outline: Network) -> Network:
        """The outline with its expressions."""
        from bnet.printing.declarations import declaration, title_section

        gates, events = list[tuple[Described, Element]](), list[tuple[Described, Element]]()
        for name, node in outline.nodes.items():
            parents = tuple(map(trees.reference, node.parents))
            statement = declaration(outline, node, trees.head(trees.reference(name)), parents)
            if chances := self.nodes.chances.get(name):
                statement = statement._replace(body=trees.one_row(*chances, trees.word("rest")))
            described = Described(statement, node.description)
            (gates if parents else events).append((described, self.nodes.elements[name]))

        title = [(own, self.root) for own in title_section(outline.title, outline.description)]
        sections = [title, self.expressions.statements, gates, events]
        return compile_sections(sections, self.source)

    def _make_notes(self) -> None:
        blank = [n.name for n in self.nodes.values() if isinstance(n.distribution, Pending)]
        if repeated := self.definitions.events.repeated + self.definitions.parameters.repeated:
            note(f"the last of several definitions counts for {listing(dict.fromkeys(repeated))}")
        if names := sorted(n for n in self.definitions.sequences if f"{n}.event" in self.nodes):
            note(f"an event with a sequence's name has `.event` after it: {listing(names)}")
        untaken = [*self.nodes.refusals.values(), *[own for _, own in self.definitions.untaken]]
        for message in dict.fromkeys(fault.message for fault in untaken):
            note(f"{message}, so the questions that this bears on are refused")
        if pending := [
            n for n in blank if n not in self.nodes.chances and n not in self.nodes.refusals
        ]:
            note(f"this file gives no probability for {listing(pending)}")
        if names := self.expressions.other_units:
            note(f"units are not converted, and the mission time is in hours: {listing(names)}")
        if names := self.expressions.histograms:
            note(
                "a histogram is read as the standard says, with each bin's width as the weight "
                f"of its value (SCRAM swaps the two): {listing(names)}"
            )
