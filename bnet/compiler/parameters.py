"""Evaluates the parameters, each after those that it uses."""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from functools import cached_property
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
        self, scope: Scope, overrides: Mapping[str, Decimal], names: Iterable[str]
    ) -> None:
        for name in names:
            try:
                value = overrides.get(name)
                if value is None:
                    value = scope.number(self.statements[name].value)
                scope.parameters[name] = value
            except Abandoned as fault:
                scope.source.report(fault)
                scope.faulty.add(name)

    @cached_property
    def _users(self) -> dict[str, tuple[int, list[str]]]:
        """By parameter, its place in the order and those that use it."""
        users = {name: (place, list[str]()) for place, name in enumerate(self.order)}
        for name, used in self.uses.items():
            for other in used:
                users[other][1].append(name)
        return users

    def moved_by(self, names: Iterable[str]) -> list[str]:
        """These parameters and all that depend on them, in order."""
        moved = set(waiting := list(names))
        for name in waiting:
            fresh = set(self._users[name][1]) - moved
            moved |= fresh
            waiting += fresh
        return sorted(moved, key=lambda name: self._users[name][0])

    def behind(self, names: Iterable[str]) -> frozenset[str]:
        """The parameters among these names, and those that they use."""
        found = self.statements.keys() & names
        for name in reversed(self.order):
            if name in found:
                found |= self.uses[name]
        return frozenset(found)
