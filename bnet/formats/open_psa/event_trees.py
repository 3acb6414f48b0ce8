"""Event trees, as gates: a sequence holds where all that one of its paths collects does.

A named branch or a linked tree is walked once, and is a gate too, of the paths that lead to it. So
the work follows the size of the file, and not the number of ways through it.
"""

from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from bnet.formats.markup import Element
from bnet.formats.open_psa.constructs import (
    Construct,
    Constructs,
    NameSpace,
    Untaken,
    attribute,
    contents,
    descendants,
    each,
    label,
    truth_value,
    unexpected,
)
from bnet.formats.open_psa.expressions import Expressions
from bnet.formats.open_psa.formulas import FAILED, Formulas
from bnet.formats.open_psa.nodes import Nodes
from bnet.formats.open_psa.split_fractions import Leg, divide
from bnet.formats.open_psa.variants import Houses, Variants
from bnet.limits import MAX_NESTING
from bnet.model import AllOf, AnyOf, Event, In, When
from bnet.model.event_trees import EventTree, Path
from bnet.syntax.source import Fault

MAX_STEPS = 200_000
_PARTS = ("define-functional-event", "define-sequence", "define-branch", "initial-state")
_ENDS = ("fork", "sequence", "branch")


class _Tree(NamedTuple):
    name: str
    start: Element
    functions: NameSpace
    sequences: NameSpace
    branches: NameSpace


class _Context(NamedTuple):
    """All that the rest of a walk depends on."""

    initiator: str
    tree: str
    houses: Houses = frozenset()
    states: frozenset[tuple[str, str]] = frozenset()  # of the functional events that are tested


@dataclass(eq=False)
class _Leg(Leg):
    function: str = ""
    before: "_Leg | None" = None
    then: "list[_Leg | _Junction]" = field(default_factory=list)

    def route(self) -> "list[_Leg]":
        return [*self.before.route(), self] if self.before else [self]

    @cached_property
    def so_far(self) -> list[Event]:
        """What came before is one term, which all the paths beyond it share."""
        earlier = self.before.so_far if self.before else []
        return [*([_joined(AllOf, earlier)] if earlier else []), *self.conditions]

    def event(self) -> Event:
        return _joined(AllOf, self.so_far)


@dataclass(eq=False)
class _Junction:
    """Where paths meet: a sequence, which ends them, or a named branch or a tree."""

    name: str
    element: Element
    context: _Context
    arrivals: list[_Leg] = field(default_factory=list)
    then: list[_Leg] = field(default_factory=list)


def _joined(kind: type[AllOf] | type[AnyOf], events: list[Event]) -> Event:
    return events[0] if len(events) == 1 else kind(tuple(events))


def _found(space: NameSpace, element: Element, key: str = "name") -> Element:
    if not (found := space.definitions.get(attribute(element, key))):
        raise space.unknown(element, space.kind.replace("-", " "), key)
    return found.element


class EventTrees:
    """Reads the definitions at once. `walk` adds the nodes, when all events have their names."""

    def __init__(self, definitions: Constructs, formulas: Formulas) -> None:
        self._definitions, self._formulas = definitions, formulas
        self._trees: dict[str, _Tree] = {}
        self._sequences = NameSpace("sequence")  # SCRAM lets a tree end in another's
        each(definitions.source, self._define, definitions.event_trees.definitions.values())
        spaces = definitions.initiators, definitions.event_trees, definitions.rules
        roots = [own.element for space in spaces for own in space.definitions.values()]
        self._used: dict[str, list[Element]] = {}  # by tag
        for element in descendants(*roots):
            self._used.setdefault(element.tag, []).append(element)
        # This finds the basic events that nothing defines, whose names must stay free.
        collected = self._used.get("collect-formula", ())
        each(definitions.source, lambda own: formulas.event(contents(own)[0], ()), collected)
        self._tested = self._named_in("test-functional-event")
        self._junctions: dict[object, _Junction] = {}
        self._waiting: deque[_Junction] = deque()
        self._forks: list[tuple[str, list[_Leg]]] = []  # each with a name for its node
        self._unread: dict[Element, str] = {}
        self._with_fractions: set[str] = set()  # initiating events
        self._steps = 0

    def _named_in(self, tag: str) -> set[str]:
        return {own.attributes.get("name", "").strip() for own in self._used.get(tag, ())}

    def _define(self, definition: Construct) -> None:
        name, element, _ = definition
        spaces = [NameSpace(kind) for kind in ("functional-event", "sequence", "branch")]
        for part in contents(element, 0, None):
            if part.tag not in _PARTS:
                raise unexpected(part, "a part of an event tree")
            if part.tag != "initial-state":
                spaces[_PARTS.index(part.tag)].add_new(part)
        if len(starts := list(element.all("initial-state"))) != 1:
            raise Fault("xml", f"the event tree `{name}` needs one <initial-state>", element)
        self._trees[name] = tree = _Tree(name, starts[0], *spaces)
        self._sequences.definitions |= tree.sequences.definitions

    def walk(self, nodes: Nodes, expressions: Expressions) -> tuple[EventTree, ...]:
        self._nodes, self._expressions = nodes, expressions
        self._variants = Variants(self._definitions.events, nodes, expressions)
        for initiator in self._definitions.initiators.definitions.values():
            self._initiate(initiator)
        # A tree that nothing starts or links to stands for itself.
        started = self._named_in("event-tree") | {
            own.context.tree for own in self._junctions.values()
        }
        for name in [name for name in self._trees if name not in started]:
            self._initiate(Construct(name, Element("", {"event-tree": name}, 0), ()))
        junctions = [own for own in self._junctions.values() if own.arrivals]
        self._name(junctions)
        divide(self._forks, nodes, expressions)
        for junction in junctions:
            for first in junction.then:
                first.conditions.insert(0, In(junction.name, FAILED))
        for junction in junctions:
            event = _joined(AnyOf, [own.event() for own in junction.arrivals])
            nodes.add(Construct(junction.name, junction.element, ()), When(event))
        self._refuse_overlaps(junctions)
        starts = [own for own in self._junctions.values() if own.then]
        return tuple([self._shape(start) for start in starts])

    def _initiate(self, initiator: Construct) -> None:
        name, element, _ = initiator
        if "event-tree" not in element.attributes:
            return
        _found(self._definitions.event_trees, element, "event-tree")
        tree = self._trees[attribute(element, "event-tree")]
        context, first = _Context(name, tree.name), _Leg(element)
        self._junctions[element] = _Junction(name, element, context, then=[first])
        self._forks.append((name, [first]))
        for part in contents(element, 0, None):
            if part.tag in ("basic-event", "gate", "parameter"):
                self._collect(part, part.tag == "parameter", first, context)
            else:
                context = self._run(part, first, context, None)
        self._follow(tree.start, first, context)
        while self._waiting:
            junction = self._waiting.popleft()
            junction.then.append(first := _Leg(junction.element))
            self._forks.append((junction.name, [first]))
            self._follow(junction.element, first, junction.context)

    def _follow(self, branch: Element, leg: _Leg, context: _Context) -> None:
        *instructions, end = contents(branch, 1, None)
        if end.tag not in _ENDS:
            message = f"<{branch.tag}> must end in a <fork>, a <sequence> or a <branch>"
            raise Fault("xml", message, end)
        for instruction in instructions:
            context = self._run(instruction, leg, context, None)
        tree = self._trees[context.tree]
        self._count(end)
        if end.tag == "fork":
            self._fork(end, leg, context)
        elif end.tag == "branch":
            self._join(leg, attribute(end, "name"), _found(tree.branches, end), context)
        else:
            name = attribute(end, "name")
            is_own = name in tree.sequences.definitions
            sequence = _found(tree.sequences if is_own else self._sequences, end)
            links: list[_Context] = []
            for instruction in contents(sequence, 0, None):
                context = self._run(instruction, leg, context, links)
            self._join(leg, name, sequence, _Context(context.initiator, ""))
            for link in links:
                self._join(leg, link.tree, self._trees[link.tree].start, link)

    def _fork(self, fork: Element, leg: _Leg, context: _Context) -> None:
        _found(self._trees[context.tree].functions, fork, "functional-event")
        function, paths = attribute(fork, "functional-event"), dict[str, _Leg]()
        for path in contents(fork, 1, None):
            if path.tag != "path":
                raise Fault("xml", f"<{path.tag}> stands where <path> is needed", path)
            if (state := attribute(path, "state")) in paths:
                raise Fault("duplicate", f"this fork has the state `{state}` twice", path)
            paths[state] = _Leg(path, state, function=function, before=leg)
        self._forks.append((function, list(paths.values())))
        leg.then += paths.values()
        others = frozenset([turn for turn in context.states if turn[0] != function])
        for state, own in paths.items():
            states = others | {(function, state)} if function in self._tested else others
            self._follow(own.element, own, context._replace(states=states))

    def _join(self, leg: _Leg, name: str, element: Element, context: _Context) -> None:
        if not (junction := self._junctions.get((element, context))):
            junction = self._junctions[element, context] = _Junction(name, element, context)
            self._waiting += [junction] * bool(context.tree)
        junction.arrivals.append(leg)
        leg.then.append(junction)

    def _count(self, element: Element) -> None:
        self._steps += 1
        if self._steps + len(self._variants.copies) > MAX_STEPS:
            message = f"walking the event trees takes more than the limit of {MAX_STEPS:,} steps"
            raise Fault("too-large", message, element)

    def _run(
        self,
        instruction: Element,
        leg: _Leg,
        context: _Context,
        links: list[_Context] | None,
        depth: int = 0,
    ) -> _Context:
        """`links` gathers the trees to go on in. Only a sequence may have them."""
        self._count(instruction)
        if depth > MAX_NESTING:
            message = f"rules use themselves, or nest more than {MAX_NESTING} levels deep"
            raise Fault("cycle", message, instruction)
        inner: list[Element] = []
        try:
            match instruction.tag:
                case "collect-formula" | "collect-expression":
                    is_number = instruction.tag == "collect-expression"
                    self._collect(contents(instruction)[0], is_number, leg, context)
                case "set-house-event":
                    houses = self._variants.setting(instruction, context.houses)
                    context = context._replace(houses=houses)
                case "block":
                    inner = contents(instruction, 0, None)
                case "rule":
                    inner = contents(_found(self._definitions.rules, instruction), 0, None)
                case "if":
                    # If the test is refused, so is all that either side leads to.
                    test, *inner = contents(instruction, 2, 3)
                    inner = inner[:1] if _holds(test, context) else inner[1:]
                case "event-tree":
                    _found(self._definitions.event_trees, instruction)
                    if links is None:
                        raise Fault("xml", "only a sequence can link to a tree", instruction)
                    name = attribute(instruction, "name")
                    links.append(_Context(context.initiator, name, context.houses))
                case _:
                    raise unexpected(instruction, "an instruction")
        except Untaken as fault:
            self._block(leg, fault)
        for own in inner:
            context = self._run(own, leg, context, links, depth + 1)
        return context

    def _collect(self, item: Element, is_number: bool, leg: _Leg, context: _Context) -> None:
        if not is_number:
            event = self._formulas.event(item, ())
            leg.conditions.append(self._variants.applied(event, context.houses))
            return
        owner = Construct(leg.function or context.tree, item, ())
        try:
            value = self._expressions.tested(item, owner, lambda test: _holds(test, context))
            leg.fractions.append(value)
            self._with_fractions.add(context.initiator)
        except Untaken as fault:
            self._block(leg, fault)

    def _block(self, leg: _Leg, fault: Untaken) -> None:
        """The path collects a node without a table, so only what lies beyond is refused."""
        if (place := fault.element) not in self._unread:
            name = self._unread[place] = self._expressions.unused("Unread")
            self._nodes.refuse(Construct(name, place, ()), fault)
        leg.conditions.append(In(self._unread[place], FAILED))

    def _name(self, junctions: list[_Junction]) -> None:
        """A name that several share gets the initiating event's."""
        counts = Counter([(bool(own.then), own.name) for own in junctions])
        for name, sequence in self._sequences.definitions.items():
            if not counts[False, name]:
                self._nodes.add(sequence, When(AnyOf(())))  # no path leads there
        for junction in junctions:
            name = junction.name
            if counts[bool(junction.then), name] > 1:
                junction.name = self._expressions.unused(f"{junction.context.initiator}.{name}")
            elif junction.then:
                junction.name = self._expressions.unused(name)

    def _refuse_overlaps(self, junctions: list[_Junction]) -> None:
        """The fractions of a sequence's paths add up, which only exclusive events can do."""
        parts: list[_Leg | _Junction] = [
            *junctions,
            *[leg for _, own in self._forks for leg in own],
        ]
        try:
            order = list(TopologicalSorter({own: own.then for own in parts}).static_order())
        except CycleError as error:
            cycle = [own for own in error.args[1][:0:-1] if isinstance(own, _Junction)]
            message = f"these form a cycle: {' -> '.join(own.name for own in (*cycle, cycle[0]))}"
            raise Fault("cycle", message, cycle[0].element) from None
        sums = [own for own in junctions if own.context.initiator in self._with_fractions]
        sums = [own for own in sums if len(own.arrivals) > 1]
        beyond: dict[object, int] = {own: 1 << n for n, own in enumerate(sums)}  # sets, as bits
        refused = 0
        for part in order:
            once = twice = 0
            for own in part.then:
                twice, once = twice | once & beyond[own], once | beyond[own]
            beyond[part] = beyond.get(part, 0) | once
            if (twice := twice & ~refused) and not getattr(part.then[0], "is_exclusive", False):
                message = "bnet does not add up paths that overlap, as those of this fork do"
                hint = "give each path a fraction, so that they add up to 1 at most"
                fault, refused = Untaken(message, part.then[0].element, hint), refused | twice
                while twice:
                    twice ^= 1 << (number := twice.bit_length() - 1)
                    self._nodes.refuse(
                        Construct(sums[number].name, sums[number].element, ()), fault
                    )

    def _shape(self, start: _Junction) -> EventTree:
        functions = self._trees[start.context.tree].functions.definitions
        labels = {name: label(function.element) for name, function in functions.items()}
        return EventTree(start.name, labels, tuple(_paths(start.then[0])))


def _paths(leg: _Leg) -> Iterator[Path]:
    if not (ends := [own for own in leg.then if isinstance(own, _Junction)]):
        yield from [path for own in leg.then if isinstance(own, _Leg) for path in _paths(own)]
        return
    turns = tuple([(own.function, own.state) for own in leg.route()[1:]])
    yield Path(turns, leg.event(), ends[0].name, tuple([own.name for own in ends if own.then]))


def _holds(test: Element, context: _Context) -> bool:
    match test.tag:
        case "test-initiating-event":
            return attribute(test, "name") == context.initiator
        case "test-functional-event":
            return (attribute(test, "name"), attribute(test, "state")) in context.states
        case "bool" | "constant":
            return truth_value(test)
        case "not":
            return not _holds(contents(test)[0], context)
        case "and" | "or":
            results = [_holds(own, context) for own in contents(test, 1, None)]
            return all(results) if test.tag == "and" else any(results)
    hint = "it reads tests of events and truth values, with <and>, <or> and <not>"
    raise Untaken(f"bnet does not read <{test.tag}> in the test of an <if>", test, hint)
