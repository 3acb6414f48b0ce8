"""Evaluates the parameters, each after those that it uses."""

from collections.abc import Iterable, Mapping
from decimal import Decimal

import networkx as nx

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
        self.users: nx.DiGraph[str] = nx.DiGraph()  # from each parameter to those that use it
        self.users.add_nodes_from(self.statements)
        for name, statement in self.statements.items():
            used = map(name_of, references(statement.value))
            self.users.add_edges_from((other, name) for other in used if other in self.statements)
        self.order = self._ordered(scope) if self.users.number_of_edges() else list(self.statements)

    def _ordered(self, scope: Scope) -> list[str]:
        for path in cycles(self.users):
            message = f"these parameters depend on each other: {' -> '.join(path)}"
            scope.source.report(Fault("cycle", message, self.statements[path[0]].name))
            scope.faulty.update(path)
        components = nx.condensation(self.users)
        return [n for c in nx.topological_sort(components) for n in components.nodes[c]["members"]]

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

    def moved_by(self, name: str) -> set[str]:
        return {name} | nx.descendants(self.users, name)

    def behind(self, names: Iterable[str]) -> frozenset[str]:
        """The parameters among these names, and those that they use."""
        found = self.statements.keys() & names
        return frozenset(found.union(*[nx.ancestors(self.users, name) for name in found]))


def cycles(graph: "nx.DiGraph[str]") -> list[list[str]]:
    """One closed path from each knot of the graph, starting at the knot's first node."""
    position = {name: place for place, name in enumerate(graph)}
    paths = []
    for knot in nx.strongly_connected_components(graph):
        first = min(knot, key=position.__getitem__)
        if inside := [name for name in graph[first] if name in knot]:
            paths.append([first, *nx.shortest_path(graph, inside[0], first)])
    return paths
