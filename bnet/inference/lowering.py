"""Lowers the gates that a question needs to small CPTs, and its Gaussian variables to groups.

That reads no probabilities and may take a long search, so it is remembered by what it depends on.
"""

from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from bnet.engine import Array, Budget
from bnet.engine.problem import expand, stays_sparse
from bnet.inference.gaussian.groups import Group, linked_groups, refuse_correlated
from bnet.inference.structure import Structure, open_scope
from bnet.model import Computed, Event, Function, NoisyMax, Threshold, When, atoms

if TYPE_CHECKING:
    from bnet.logic import Link
    from bnet.logic.rewriting import Gate

_MOST_VARIABLES_REMEMBERED = 50_000
_FEWEST_REMEMBERED = 4
# Gates that are columns simplify in each row by itself, so a plan for all rows is only of use if
# it needs less work than this, and is not worth a long search.
_SEARCH_A_GATE = 1e5


class Pattern(NamedTuple):
    """A question and its findings, without the values that do not change the lowering."""

    touched: frozenset[int]  # the variables that are asked about or given
    fixed: frozenset[int]  # those whose states are given
    columns: frozenset[int]
    measured: frozenset[int]
    known: frozenset[tuple[int, int]]  # the observed gates with their states, which simplify logic
    extras: tuple[Event | Function, ...]  # the variables after the nodes'
    shows_gates: bool  # whether every gate keeps its variable
    links_noise: bool  # whether every row of a noisy gate must have a link
    budget: Budget
    weighted: bool  # as in a `Request`
    chained: bool


class Lowered:
    def __init__(self, structure: Structure, pattern: Pattern, relevant: list[int]) -> None:
        self.links: dict[int, Link] = {}  # the CPTs that gates are lowered to
        self.expanded: dict[int, Array] = {}  # the function tables that are faster dense
        self.settled: dict[int, int] = {}  # the helper variables that count as observed
        self.cuts: dict[int, list[float]] = {}
        self.groups: list[Group] = []
        self.spared: list[int] = []  # the noisy gates that no cause has struck
        self.sizes = list(structure.sizes)
        gates = {v: structure.gates[v] for v in relevant if v in structure.gates}
        for variable, extra in enumerate(pattern.extras, len(self.sizes)):
            self.sizes.append(extra.size if isinstance(extra, Function) else 2)
            if variable in pattern.touched:
                gates[variable] = Computed(extra) if isinstance(extra, Function) else When(extra)
        self.tabled = [v for v in relevant if v not in gates and v not in structure.inputs]
        if gaussians := [v for v in relevant if v in structure.inputs]:
            self.cuts = _cuts(structure, gates.values())
            for variable, cuts in self.cuts.items():
                self.sizes[variable] = len(cuts) + 1
            measured, fixed = pattern.measured, pattern.fixed
            self.groups = linked_groups(structure, gaussians, measured, fixed, self.cuts)
            for group in () if pattern.weighted else self.groups:
                refuse_correlated(structure, group)
        self.group_of = {v: n for n, group in enumerate(self.groups) for v in group.members}
        if gates:
            self._lower(structure, pattern, gates)

    def _lower(self, structure: Structure, pattern: Pattern, gates: dict[int, "Gate"]) -> None:
        from bnet.logic import lower  # most networks have no gates
        from bnet.logic.noisy_or import is_spared

        for gate, state in () if pattern.links_noise else sorted(pattern.known):
            if is_spared(gates[gate], state, structure.variables, structure.gates, pattern.columns):
                self.spared.append(gate)
                del gates[gate]
        if not gates:
            return
        fixed = dict.fromkeys(pattern.fixed, 0)
        scopes = [open_scope(structure.scopes[variable], fixed) for variable in self.tabled]
        scopes += [group.scope for group in self.groups]
        shown, budget = gates.keys() & pattern.touched.union(*scopes), pattern.budget
        if not gates.keys().isdisjoint(pattern.columns):
            budget = budget._replace(operations=min(budget.operations, _SEARCH_A_GATE * len(gates)))
        wiring = lower(
            gates,
            structure.variables,
            self.sizes,
            visible=gates.keys() if pattern.shows_gates else shown,
            known=dict(pattern.known),
            fixed=pattern.fixed,
            scopes=scopes,
            cuts={structure.names[variable]: cuts for variable, cuts in self.cuts.items()},
            budget=budget,
            turns=busiest_first(structure, gates) if pattern.chained else None,
        )
        self.sizes, self.links, self.settled = wiring.sizes, wiring.links, wiring.settled
        self.expanded = {
            variable: expand(link.outputs, link.size)
            for variable, link in self.links.items()
            if link.noise is None and not stays_sparse(link.outputs, link.size)
        }


def busiest_first(structure: Structure, children: Iterable[int]) -> dict[int, int]:
    """A turn for each of these nodes' parents: the more of them it has, the earlier."""
    nodes = len(structure.names)
    uses = Counter([v for child in children if child < nodes for v in structure.parents[child]])
    return {
        variable: turn for turn, variable in enumerate(sorted(uses, key=lambda v: (-uses[v], v)))
    }


def lowered(structure: Structure, pattern: Pattern, relevant: list[int]) -> Lowered:
    found: Lowered | None = structure.lowerings.get(pattern)
    if found is None:
        found = Lowered(structure, pattern, relevant)
        room = _MOST_VARIABLES_REMEMBERED // (len(found.sizes) + 50)
        if len(structure.lowerings) >= max(room, _FEWEST_REMEMBERED):
            structure.lowerings.clear()
        structure.lowerings[pattern] = found
    return found


def _cuts(structure: Structure, gates: Iterable["Gate"]) -> dict[int, list[float]]:
    found: dict[int, set[float]] = {}
    for gate in gates:
        read: Iterable[Event | Function] = (
            gate.causes
            if isinstance(gate, NoisyMax)
            else [gate.event if isinstance(gate, When) else gate.function]
        )
        for atom in [atom for whole in read for atom in atoms(whole)]:
            if isinstance(atom, Threshold):
                found.setdefault(structure.variables[atom.node], set()).add(atom.value)
    return {variable: sorted(cuts) for variable, cuts in found.items()}
