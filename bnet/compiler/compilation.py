"""One pass from a parsed program to a network, going on after each fault."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from decimal import Decimal

from bnet.compiler.cycles import cycles
from bnet.compiler.declarations import Declarer, Members
from bnet.compiler.events import EventReader
from bnet.compiler.nodes import NodeBuilder
from bnet.compiler.parameters import Parameters
from bnet.compiler.scope import Scope
from bnet.diagnostics import Diagnostic
from bnet.errors import ModelError
from bnet.model import Expectation, Network, Node, Recipe
from bnet.syntax.shortcut import Shortcut
from bnet.syntax.source import Abandoned, Fault, Source
from bnet.syntax.tree import Declaration, Expect, Place, Program

_DEFAULT_TOLERANCE = 1e-9  # relative
_LONGEST_CYCLE_SHOWN = 12


class Compilation:
    def __init__(
        self, source: Source, program: Program, shortcut: Shortcut, overrides: Mapping[str, Decimal]
    ) -> None:
        self.source, self.program, self.shortcut = source, program, shortcut
        self.failed: set[int] = set()  # the starts of the declarations that have a fault
        self.scope = scope = Scope(source)
        scope.faulty |= program.unreadable
        self.parameters = Parameters(scope, program.parameters)
        # Until the nodes are declared, their names are enough to say what a parameter misuses.
        scope.repeats = {declaration.name.text: () for declaration in program.declarations}
        self.parameters.evaluate(scope, overrides, self.parameters.order)

        declarer = Declarer(scope, {n: p.name for n, p in self.parameters.statements.items()})
        self.members: list[Members] = []
        for declaration in program.declarations:
            self._attempt(declaration, lambda d: self.members.append(declarer.declare(d)))
        self.builder = NodeBuilder(scope, shortcut)
        self.nodes: list[Node] = []
        for members in self.members:
            self._attempt(members.declaration, lambda _, members=members: self._build(members))
        self.structural = self.parameters.behind(scope.structural)

        self.expectations: list[Expectation] = []
        if not overrides:
            with suppress(Abandoned):
                self.expectations = source.each(self._expectation, program.expects)
        for title in program.titles[1:]:
            source.report(Fault("duplicate", "a file has one `network` line", title.name))
        if not (program.declarations or source.faults):
            hint = "a node reads `node Rain (yes, no) ~ 0.2, rest`"
            source.report(Fault("empty", "this model has no nodes", Place(0, 0), hint))

    def _attempt(self, declaration: Declaration, work: Callable[..., None]) -> None:
        try:
            work(declaration)
        except Abandoned as fault:
            self.source.report(fault)
            self.failed.add(declaration.start)

    def _build(self, members: Members) -> None:
        declaration, states = members.declaration, self.scope.states
        description = self.program.descriptions.get(declaration.start, "")
        labels = description, declaration.title, declaration.submodel
        self.nodes += [
            Node(name, states[name], tuple(parents), distribution, *labels)
            for name, (parents, distribution) in self.builder.build(members)
        ]

    def _expectation(self, line: Expect) -> Expectation:
        source, number = self.source, self.scope.number
        question = EventReader(self.scope).question(line.query)
        value = float(number(line.value))
        tolerance = float(number(line.within)) if line.within else _DEFAULT_TOLERANCE * abs(value)
        if line.within and tolerance < 0:
            raise Fault("expect", "a tolerance is 0 or more", line.within)
        place: Diagnostic = source.diagnostic(Fault("expect", "", line))
        return Expectation(question, value, tolerance, source.written(line), place)

    def network(self, recipe: Recipe) -> Network:
        """The network, or an error that holds every fault."""
        titles, values = self.program.titles, self.scope.parameters
        if not self.source.faults:
            with suppress(ModelError):
                return Network(
                    self.nodes,
                    title=titles[0].name.text if titles else "",
                    description=self.program.descriptions.get(titles[0].start, "")
                    if titles
                    else "",
                    parameters={name: float(values[name]) for name in self.parameters.statements},
                    expectations=self.expectations,
                    recipe=recipe,
                )
        self._report_cycles()
        raise self.source.error()

    def _report_cycles(self) -> None:
        heads = {name: m.declaration.name for m in self.members for name in m.names}
        for path in cycles(self.builder.parents):
            if len(path) > _LONGEST_CYCLE_SHOWN:
                path[_LONGEST_CYCLE_SHOWN - 3 : -2] = ["…"]
            message = f"these nodes form a cycle: {' -> '.join(path)}"
            hint = "a node cannot depend on itself; remove one of these parents"
            self.source.report(Fault("cycle", message, heads[path[0]], hint))
