"""A network over numbered variables: its graph, and its tables as the engine takes them."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import cython
import numpy as np

from bnet.engine import LINEAR, Array, Scope
from bnet.engine.kernel import Factor, filled, listed_factor
from bnet.engine.scopes import Scopes
from bnet.model import (
    Computed,
    Decision,
    Gaussian,
    Intervals,
    Kind,
    Network,
    Node,
    NoisyMax,
    Pending,
    Table,
    When,
)
from bnet.native.types import Int, Ints, ints_in, zeroed

_MOST_CUTS_REMEMBERED = 32


@cython.final
@cython.cclass
class Structure:
    """Every node but the utilities is a variable, in the order of declaration.

    Networks that differ in their numbers only share one. A Gaussian variable has size 1 here. In a
    question with cut-offs on it, its states are the bands between them.
    """

    names: list[str] = cython.declare(list, visibility="readonly")
    variables: dict[str, int] = cython.declare(dict, visibility="readonly")
    sizes: list[int] = cython.declare(list, visibility="readonly")
    most_states: int = cython.declare(Int, visibility="readonly")
    parents: Scopes = cython.declare(Scopes, visibility="readonly")
    # The axes of each CPT, with its own variable last, and those of a Gaussian node's rows.
    # Parents with one state are left out.
    scopes: Scopes = cython.declare(Scopes, visibility="readonly")
    # These are lowered for each question.
    gates: dict[int, When | NoisyMax | Computed] = cython.declare(dict, visibility="readonly")
    lowerings: dict[object, Any] = cython.declare(dict, visibility="readonly")
    # For each Gaussian variable, its Gaussian parents.
    inputs: dict[int, Scope] = cython.declare(dict, visibility="readonly")
    # These have no table.
    unknown: dict[int, Pending | Decision] = cython.declare(dict, visibility="readonly")
    # The nodes with intervals, and the computed ones whose states come from midpoints.
    open_valued: set[str] = cython.declare(set, visibility="readonly")
    _childless: frozenset[int] | None
    _singles: tuple[Scope, ...] | None

    def __init__(self, declared: Iterable[Node]) -> None:
        nodes: list[Node] = []
        self.names, self.variables, self.sizes, self.open_valued = [], {}, [], set()
        for node in declared:
            name, size, own = node.name, len(node.states), node.distribution
            if size or own.kind is Kind.GAUSSIAN:
                self.variables[name] = len(nodes)
                nodes.append(node)
                self.names.append(name)
                self.sizes.append(size or 1)
            if type(node.scale) is Intervals or (type(own) is Computed and own.is_at_midpoints):
                self.open_valued.add(name)
        self.most_states = max(self.sizes) if self.sizes else 0
        self.gates, self.inputs, self.unknown = {}, {}, {}
        self._start(len(nodes))
        for node in nodes:
            self._wire(node)

    @cython.ccall
    def ancestry(self, groups: Iterable[Iterable[int]]) -> list[int]:
        """These variables and their ancestors, in rising order. The rest is barren."""
        place: Int
        axis: Int
        parents: Scopes = self.parents
        count: Int = parents.count
        buffer = zeroed(2 * count)
        seen: Ints = ints_in(buffer, 0, count)
        stack: Ints = ints_in(buffer, count, 2 * count)
        waiting: Int = 0
        for group in groups:
            for place in group:
                if 0 <= place < count and not seen[place]:
                    seen[place], stack[waiting], waiting = 1, place, waiting + 1
        first: Int = count
        last: Int = 0
        while waiting:
            waiting -= 1
            place = stack[waiting]
            first, last = min(first, place), max(last, place)
            for axis in range(parents.bounds[place], parents.bounds[place + 1]):
                parent: Int = parents.axes[axis]
                if not seen[parent]:
                    seen[parent], stack[waiting], waiting = 1, parent, waiting + 1
        found: list[int] = []
        for place in range(first, min(last + 1, count)):
            if seen[place]:
                found.append(place)
        return found

    @property
    def childless(self) -> frozenset[int]:
        if self._childless is None:
            self._childless = frozenset(range(len(self.names))).difference(*self.parents)
        return self._childless

    @cython.cfunc
    def singles(self) -> tuple[Scope, ...]:
        """Each variable as a scope."""
        if self._singles is None:
            self._singles = tuple([(variable,) for variable in self.variables.values()])
        return self._singles

    @cython.cfunc
    def is_each(self, scopes: tuple[Scope, ...]) -> cython.bint:
        return scopes is self._singles

    @cython.cfunc
    def replacing(self, nodes: dict[int, Node]) -> "Structure":
        variable: Int
        twin: Structure = Structure.__new__(Structure)
        twin.names, twin.variables, twin.open_valued = self.names, self.variables, self.open_valued
        twin.sizes, twin.most_states = self.sizes, self.most_states
        twin.gates, twin.inputs = self.gates.copy(), self.inputs.copy()
        twin.unknown = self.unknown.copy()
        twin._start(len(self.names))
        for variable in range(len(self.names)):
            if variable in nodes:
                twin.gates.pop(variable, None)
                twin.inputs.pop(variable, None)
                twin.unknown.pop(variable, None)
                twin._wire(nodes[variable])
            else:
                twin.parents.append_from(self.parents, variable)
                twin.scopes.append_from(self.scopes, variable)
        return twin

    @cython.cfunc
    def _start(self, count: Int) -> cython.void:
        self.parents, self.scopes = Scopes(count), Scopes(count)
        self.lowerings, self._childless, self._singles = {}, None, None

    @cython.cfunc
    def _wire(self, node: Node) -> cython.void:
        """As the next variable."""
        parent: Int
        own, names, parents, scopes = node.distribution, node.parents, self.parents, self.scopes
        variable: Int = parents.count
        is_table: cython.bint = isinstance(own, Table)
        has_rows: cython.bint = is_table or isinstance(own, Gaussian)
        parents.reserve(len(names))
        scopes.reserve(len(names) + 1)
        for name in names:
            parents.axes[parents.end] = scopes.axes[scopes.end] = parent = self.variables[name]
            parents.end += 1
            scopes.end += has_rows and self.sizes[parent] != 1
        scopes.axes[scopes.end] = variable
        scopes.end += is_table
        parents.close()
        scopes.close()
        if is_table:
            return
        if isinstance(own, (Pending, Decision)):
            self.unknown[variable] = own
        elif isinstance(own, Gaussian):
            self.inputs[variable] = tuple([self.variables[name] for name in own.inputs])
        elif isinstance(own, (When, NoisyMax, Computed)):
            self.gates[variable] = own


@cython.final
@cython.cclass
class Tables:
    """The numbers of a network by variable, and all that is remembered about them."""

    structure: Structure = cython.declare(Structure, visibility="readonly")
    nodes: list[Node] = cython.declare(list, visibility="readonly")
    # The variables whose tables are all ones.
    forced: frozenset[int] = cython.declare(frozenset, visibility="readonly")
    unstruck: dict[object, list[Factor]] = cython.declare(dict, visibility="readonly")
    demands: dict[object, Any] = cython.declare(dict, visibility="readonly")
    _premises: Mapping[str, frozenset[str]]
    _factors: list[Any]
    _cuts: dict[object, "Tables"]

    def __init__(
        self, network: Network, part: Mapping[str, Node] | None = None, forced: Collection[str] = ()
    ) -> None:
        """A `part` has all of its nodes' parents, and is numbered by itself."""
        nodes = network.nodes if part is None else part
        shared = network.by_shape if part is None else {}
        if (structure := shared.get(Structure)) is None:
            structure = shared.setdefault(Structure, Structure(nodes.values()))
        self.structure, self._premises = structure, network.premises
        names = self.structure.names
        self.nodes = list(nodes.values()) if len(nodes) == len(names) else [nodes[n] for n in names]
        self.forced = frozenset([self.structure.variables[name] for name in forced])
        self._factors = [None] * len(self.nodes)
        self._cuts, self.unstruck, self.demands = {}, {}, {}

    @property
    def faint(self) -> set[int]:
        """The variables whose tables have entries that are too small for a float."""
        return {
            variable for variable, node in enumerate(self.nodes) if _is_faint(node.distribution)
        }

    def __getitem__(self, variable: int) -> Array:
        """Its rows, with an axis for each of its scope. A noisy gate's stay a matrix."""
        own: Any = self.nodes[variable].distribution
        structure = self.structure
        shape = [structure.sizes[v] for v in structure.scopes[variable]]
        rows: Array = LINEAR.full(shape, 1) if variable in self.forced else own.rows
        if variable in structure.gates:
            return rows
        return rows.reshape([*shape, -1] if variable in structure.inputs else shape)

    @cython.cfunc
    def factors(self, variables: list[int]) -> list[Factor]:
        """Their CPTs on plain numbers, or `FloatingPointError` if one of them is faint."""
        variable: Int
        found: list[Factor] = []
        for variable in variables:
            if (factor := self._factors[variable]) is None:
                own: Any = self.nodes[variable].distribution
                if self.forced and variable in self.forced:
                    factor = filled((variable,), self.structure.sizes[variable], LINEAR)
                elif _is_faint(own):
                    raise FloatingPointError
                else:
                    factor = listed_factor(self.structure.scopes, variable, own.rows)
                self._factors[variable] = factor
            found.append(factor)
        return found

    @cython.cfunc
    def replacing(self, nodes: dict[int, Node]) -> "Tables":
        """These variables get other parents and numbers, and all keep their states."""
        names, changed = self.structure.names, dict(nodes)
        for name, premises in self._premises.items():  # its rows of fillers may now be reached
            variable = self.structure.variables.get(name)
            if variable is not None and not premises.isdisjoint([names[v] for v in nodes]):
                changed.setdefault(variable, self.nodes[variable]._replace(distribution=Pending()))
        twin: Tables = Tables.__new__(Tables)
        twin.forced, twin._premises = self.forced, self._premises
        twin.structure = self.structure.replacing(changed)
        twin.nodes, twin._factors = list(self.nodes), list(self._factors)
        twin._cuts, twin.unstruck, twin.demands = {}, {}, {}
        for variable, node in changed.items():
            twin.nodes[variable], twin._factors[variable] = node, None
        return twin

    @cython.cfunc
    def cut(self, values: tuple[tuple[int, float | None], ...]) -> "Tables":
        """With these variables cut from their parents, for interventions.

        A Gaussian one gets its value. Any other gets a table of ones, and its state is then
        observed or weighted, so that one cut serves all states and policies.
        """
        twin: Tables | None = self._cuts.get(values)
        if twin is None:
            nodes: dict[int, Node] = {}
            for variable, value in values:
                size = self.structure.sizes[variable]
                own = Table(np.full(size, 1 / size)) if value is None else Gaussian((), [value, 0])
                nodes[variable] = self.nodes[variable]._replace(parents=(), distribution=own)
            if len(self._cuts) >= _MOST_CUTS_REMEMBERED:
                self._cuts.clear()
            twin = self.replacing(nodes)
            twin.forced = frozenset([variable for variable, value in values if value is None])
            self._cuts[values] = twin
        return twin


@cython.cfunc
def _is_faint(own: Any) -> cython.bint:
    return isinstance(own, Table) and own.logs is not None


@cython.ccall
def open_scope(scope: tuple[int, ...], fixed: dict[int, int]) -> tuple[int, ...]:
    """Without the fixed variables."""
    for variable in scope:
        if variable in fixed:
            return tuple([other for other in scope if other not in fixed])
    return scope


def open_valued(network: Network) -> set[str]:
    tables: Tables = network.derived(Tables)
    return tables.structure.open_valued
