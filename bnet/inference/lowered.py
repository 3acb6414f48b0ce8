"""The discrete part of a network as the engine sees it: numbered variables with tables."""

from collections.abc import Iterable, Sequence
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np

from bnet import collector
from bnet.engine import Array, Clusters, Problem, Scope, greedy_order
from bnet.model import Gaussian, Network, Table

# One order for the whole network saves small queries from searching for their own.
_MOST_VARIABLES_HINTED = 3000


class Lowered:
    """A Bayesian network itself: gates have become chains of helper variables.

    The nodes' variables come first, in the order of declaration. Every scope ends with the
    variable that it belongs to, and leaves out parents that have only one state.
    """

    @collector.paused()
    def __init__(self, network: Network) -> None:
        nodes = [node for node in network.nodes.values() if node.states]
        self.names = [node.name for node in nodes]
        self.variables = variables = dict(zip(self.names, range(len(nodes))))
        self.everything = frozenset(variables.values())
        self.sizes = sizes = [len(node.states) for node in nodes]
        self.scopes: list[Scope] = []
        self.tables: list[Array] = []
        self.is_leaf = [True] * len(nodes)
        self.has_gaussians = len(nodes) < len(network.nodes)
        # For each row of a noisy gate: the variable whose table it enters, and the states of the
        # cause in which it acts (None for the leak).
        self.chains: dict[int, list[tuple[int, Any]]] = {}
        self.layouts: dict[object, Any] = network.by_shape.setdefault("layouts", {})
        self.recent: Any = None

        gates = []
        shaped: dict[object, Array] = {}  # nodes that share a table go on sharing it
        for variable, node in enumerate(nodes):
            if isinstance(node.distribution, Table):
                scope = (*self.open_scope(node.parents), variable)
                shape = tuple([sizes[v] for v in scope])
                if (key := (id(node.distribution), shape)) not in shaped:
                    shaped[key] = node.distribution.rows.reshape(shape)
                table = shaped[key]
            else:
                scope, table = (variable,), np.empty(0)
                gates.append(node)
            self.scopes.append(scope)
            self.tables.append(table)
            for parent in scope[:-1]:
                self.is_leaf[parent] = False
        if gates:
            from bnet.inference.gates import lower_gates

            lower_gates(self, gates)
        for node in network.nodes.values() if self.has_gaussians else ():
            if isinstance(node.distribution, Gaussian):
                for parent in self.open_scope(node.discrete_parents):
                    self.is_leaf[parent] = False

    def open_scope(self, names: Iterable[str]) -> list[int]:
        """The variables of those nodes that have more than one state."""
        sizes = self.sizes
        return [v for v in map(self.variables.__getitem__, names) if sizes[v] > 1]

    def define(self, parents: Sequence[int], table: Array, variable: int | None = None) -> int:
        """Give a variable its table, or add a helper variable with it."""
        if variable is None:
            variable = len(self.sizes)
            self.sizes.append(table.shape[-1])
            self.scopes.append(())
            self.tables.append(table)
            self.is_leaf.append(True)
        self.scopes[variable], self.tables[variable] = (*parents, variable), table
        for parent in parents:
            self.is_leaf[parent] = False
        return variable

    def settled_by(self, variable: int, state: int) -> dict[int, int]:
        """The states that an observation fixes.

        When no cause of a noisy gate has struck, its whole chain is known, which leaves the
        causes independent.
        """
        links = self.chains.get(variable, ()) if state == self.sizes[variable] - 1 else ()
        return {variable: state, **{link: state for link, _ in links}}

    def extensible(self) -> "Lowered":
        """A copy to which one question can add helper variables."""
        twin = copy(self)
        twin.sizes, twin.scopes = list(self.sizes), list(self.scopes)
        twin.tables, twin.is_leaf, twin.layouts = list(self.tables), list(self.is_leaf), {}
        twin.variables = dict(self.variables)
        twin.__dict__["hint"] = None
        return twin

    def ancestry(self, variables: Iterable[int]) -> set[int]:
        """These variables and their ancestors. The rest is barren: it sums to 1."""
        found, scopes = set(variables), self.scopes
        waiting = list(found)
        for variable in waiting:
            for parent in scopes[variable]:
                if parent not in found:
                    found.add(parent)
                    waiting.append(parent)
        return found

    @cached_property
    def hint(self) -> Clusters | None:
        if len(self.sizes) > _MOST_VARIABLES_HINTED:
            return None
        scopes = [scope[:-1] if leaf else scope for scope, leaf in zip(self.scopes, self.is_leaf)]
        problem = Problem(self.sizes, scopes)
        order = greedy_order(problem)
        return None if order is None else Clusters(problem, order)
