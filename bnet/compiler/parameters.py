"""Evaluates the parameters, each after those that it uses."""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from graphlib import CycleError, TopologicalSorter

from bnet.compiler.cycles import cycles
from bnet.compiler.scope import Scope
from bnet.syntax.source import Abandoned, Fault
from bnet.syntax.tree import Parameter, name_of, references


class Parameters:
    def __init__(self, scope: Scope, statements: Iterable[Parameter]) -> None:
        self.statements: dict[str, Parameter] = {}
        for statement in statements:
            first = self.statements.setdefault(statement.name.text, statement)
            if first is not statement:
                scope.source.report(scope.source.duplicate(statement.name, first.name))
        self.uses = {
            name: self.statements.keys() & map(name_of, references(statement.value))
            for name, statement in self.statements.items()
        }
        try:
            self.order = list(TopologicalSorter(self.uses).static_order())
        except CycleError:
            self.order = []
            scope.faulty.update(self.statements)
            for path in cycles({name: sorted(used) for name, used in self.uses.items()}):
                message = f"these parameters depend on each other: {' -> '.join(path)}"
                scope.source.report(Fault("cycle", message, self.statements[path[0]].name))

    def evaluate(
        self, scope: Scope, overrides: Mapping[str, Decimal], only: set[str] | None = None
    ) -> None:
        for name in self.order:
            if only is None or name in only:
                try:
                    value = overrides.get(name)
                    if value is None:
                        value = scope.number(self.statements[name].value)
                    scope.parameters[name] = value
                except Abandoned as fault:
                    scope.source.report(fault)
                    scope.faulty.add(name)

    def moved_by(self, names: Iterable[str]) -> set[str]:
        moved = set(names)
        for other in self.order:
            if not moved.isdisjoint(self.uses[other]):
                moved.add(other)
        return moved

    def behind(self, names: Iterable[str]) -> frozenset[str]:
        """The parameters among these names, and those that they use."""
        found = self.statements.keys() & names
        for name in reversed(self.order):
            if name in found:
                found |= self.uses[name]
        return frozenset(found)
