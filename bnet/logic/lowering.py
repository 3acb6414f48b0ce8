"""Lowers the gates that one question needs to links: rewrites, brackets and writes them out.

Brackets say in which order a wide gate combines its inputs. A chain in the order of declaration
would tie together inputs that lie far apart. So the graph is first ordered with each gate as a
star around one hub, and the gate then gathers its inputs along that elimination tree, where each
separator carries one partial result in place of the hub.
"""

import math
from collections.abc import Callable, Mapping, Sequence, Set
from functools import partial
from heapq import heappop, heappush
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from bnet.engine import Budget, Problem, Scope, forward_pass
from bnet.logic.links import FUSED_CELLS, Wire, Wiring, are_few
from bnet.logic.noisy_or import as_chains
from bnet.logic.rewriting import Gate, Logic, Op, Term, Translation, Values, rewritten

# A short search for brackets comes first, with the effort that suits this much work.
_FIRST_SEARCH = 1e8
# Beyond this work a decision diagram is tried, until it has cost a fair share of that work.
_DIAGRAM_PAYS, _WORK_PER_NODE = 5e8, 1000
_OUT_OF_REACH = 1e5  # no longer search closes such a gap to the budget
_LEAST_FOR_DIAGRAM = 1e7  # a smaller budget allows only a diagram that elimination would beat
_BYTES_PER_NODE, _MOST_NODES = 120, 16_000_000


def lower(
    gates: Mapping[int, Gate],
    variables: Mapping[str, int],
    sizes: Sequence[int],
    *,
    visible: Set[int],
    known: Mapping[int, int] = MappingProxyType({}),
    fixed: Set[int] = frozenset(),
    scopes: Sequence[Scope] = (),
    cuts: Mapping[str, Sequence[float]] = MappingProxyType({}),
    budget: Budget | None = None,
    turns: Mapping[int, int] | None = None,
) -> Wiring:
    """Links that stand for these gates, whatever the probabilities are.

    Args:
        gates: by variable. If they come parents first, so do the links.
        variables: the variable of each node that a gate reads.
        sizes: the number of states of each variable.
        visible: the gates that keep their variables. The others may vanish.
        known: observed states to simplify by. The links hold only under these.
        fixed: all the observed variables. With `scopes`, it guides the bracketing.
        scopes: the open variables of each other factor.
        cuts: for a Gaussian node, the rising cut-offs between its variable's states.
        budget: it limits the search for a good form. Without one the search stays short.
        turns: by variable. With them, all gates become chains in that order, if they can.
    """
    if wiring := as_chains(gates, variables, sizes, known, fixed, scopes, turns):
        return wiring
    translation = Translation(gates, variables, sizes, known, cuts)
    logic = rewritten(translation.logic(visible, opaque=visible))
    stars = Stars(logic, sizes, fixed, scopes)
    effort = min(_FIRST_SEARCH, budget.operations) if budget else _FIRST_SEARCH
    work = stars.search(effort) if stars.needs_order else 0
    if budget and work > _DIAGRAM_PAYS and budget.operations >= _LEAST_FOR_DIAGRAM:
        from bnet.logic.bdd import as_diagram  # it would slow the start of all other logic

        most_nodes = min(
            min(work, budget.operations) / _WORK_PER_NODE,
            budget.memory / _BYTES_PER_NODE,
            _MOST_NODES,
        )
        linked = {variable for scope in scopes if len(scope) > 1 for variable in scope}
        # Many open gates that are dear together will be asked about apart.
        share = budget.operations / max(1, len(visible - fixed))
        # One chain computes all the visible gates, so none of them can be its input.
        whole = logic
        if len(visible) > 1 and not visible.isdisjoint(translation.inputs):
            whole = rewritten(translation.logic(visible, opaque=set()))
        if diagram := as_diagram(whole, linked, int(most_nodes)):
            logic, stars = diagram, Stars(diagram, sizes, fixed, scopes)
        elif effort < share and work < _OUT_OF_REACH * budget.operations:
            stars.search(share)
    return _Emission(logic, stars, sizes)


# The turn of whatever can be summed out before the rest, since nothing else depends on it.
_EARLY = -1
_ASSOCIATIVE = (Op.ALL, Op.COUNT, Op.WORST)


class Merge(NamedTuple):
    """Combines two operands, numbered from the gate's inputs on through the merges' results."""

    left: int
    right: int
    turn: int


class Stars:
    """The graph of a logic among other factors, ready to be ordered.

    Its vertices are the variables, then one for each gate's result and one for each hub.
    """

    def __init__(
        self, logic: Logic, sizes: Sequence[int], fixed: Set[int], scopes: Sequence[Scope]
    ) -> None:
        self.terms, self.sizes = logic.circuit.terms, list(sizes)
        self.scopes = [scope for scope in scopes if len(scope) > 1]
        # By node. It is None where the value is observed, or stands apart from all other gates.
        self.vertices: list[int | None] = [None] * len(self.terms)
        self.hubs: dict[int, int] = {}
        self._turns: dict[int, int] = {}
        self._edges: dict[int, dict[int, int]] = {}  # by node and vertex, the scope with the hub
        self._parents: list[int] = []

        uses, facts = logic.uses(), {fact >> 1 for fact in logic.facts}
        named = {signal >> 1: variable for variable, signal in reversed(logic.outputs.items())}
        linked = set(logic.outputs).union(*self.scopes)
        for node, term in enumerate(self.terms):
            if not uses[node] or not node:
                continue
            near = {v for s in term.inputs if (v := self.vertices[s >> 1]) is not None}
            own = None
            if term.op is Op.INPUT:
                if term.detail not in fixed and (uses[node] > 1 or term.detail in linked):
                    own = term.detail
            elif node in named:
                own = None if named[node] in fixed else named[node]
            elif uses[node] == 1 and (node in facts or not near):
                own = None
            elif len(term.inputs) == 1 and near and (uses[node] == 1 or term.op is Op.TABLE):
                own = near.pop()  # only another way to read its input
            else:
                own = self._vertex(term.size)
            self.vertices[node] = own
            ends = sorted(near if own is None else near | {own})
            if term.op in _ASSOCIATIVE and len(near) > 2:
                hub = self.hubs[node] = self._vertex(_partial_results(term))
                self._edges[node] = {end: n for n, end in enumerate(ends, len(self.scopes))}
                self.scopes += [(hub, end) for end in ends]
            elif len(ends) > 1:
                self.scopes.append(tuple(ends))
        for variable, signal in logic.outputs.items():
            copied = self.vertices[signal >> 1]
            if copied is not None and copied != variable and variable not in fixed:
                self.scopes.append((copied, variable))
        self._problem = Problem(self.sizes, self.scopes)

    def _vertex(self, size: int) -> int:
        self.sizes.append(size)
        return len(self.sizes) - 1

    @property
    def needs_order(self) -> bool:
        open_variables = self._problem.variables.difference(self.hubs.values()) if self.hubs else ()
        return not are_few([self.sizes[v] for v in open_variables])

    def search(self, most_work: float) -> float:
        """Finds a tree of contractions to bracket along, and returns its work.

        A turn is one of the tree's slots.
        """
        if (tree := forward_pass(self._problem, most_work)) is None:
            return math.inf
        self._parents = [len(tree.scopes)] * len(tree.scopes)
        for slot, operands in enumerate(tree.steps, len(self.scopes)):
            for operand in [each for each in operands if each >= 0]:
                self._parents[operand] = slot
                self._turns.update(dict.fromkeys(tree.scopes[operand], slot))
        return tree.operations

    def merges(self, node: int) -> list[Merge]:
        """How an associative gate combines its inputs. The last merge gives its result."""
        vertices = [self.vertices[signal >> 1] for signal in self.terms[node].inputs]
        merges: list[Merge] = []

        def join(operands: Sequence[int], turn: int) -> int:
            result = operands[0]
            for operand in operands[1:]:
                merges.append(Merge(result, operand, turn))
                result = len(vertices) + len(merges) - 1
            return result

        apart = [place for place, vertex in enumerate(vertices) if vertex is None]
        shared = sorted([(v, place) for place, v in enumerate(vertices) if v is not None])
        last = [join(apart, _EARLY)] if apart else []
        if not self._turns or node not in self.hubs:
            # Gates that share inputs stay cheap when their chains run in the same direction.
            join(last + [place for _, place in shared], _EARLY)
            return merges

        edges, own = self._edges[node], self.vertices[node]
        hub = self._turns[self.hubs[node]]
        arrived: dict[int, list[int]] = {}
        for vertex, place in shared:
            arrived.setdefault(edges[vertex], []).append(place)
        # From the hub down to the result's own bucket, partial results flow away from the root.
        result_at = hub if own is None else edges[own]
        arrived.setdefault(result_at, []).extend(last)
        waiting, descent = sorted(arrived), []
        while waiting:
            turn = heappop(waiting)
            operands, parent = arrived.pop(turn), self._parents[turn]
            if turn == result_at:
                descent += [(operands, turn)] if operands else []
                operands, result_at = [], parent
            if turn < hub:
                if parent not in arrived:
                    heappush(waiting, parent)
                arrived.setdefault(parent, []).extend([join(operands, turn)] if operands else [])
        carried: list[int] = []
        for operands, turn in reversed(descent):
            carried = [join(carried + operands, turn)]
        return merges


def _partial_results(term: Term) -> int:
    """About how many values a partial result of an associative gate can take."""
    if term.op is not Op.COUNT:
        return term.size
    (least, most), total = term.detail, len(term.inputs)
    return int(min(most + 2 if most < total else least + 1, total - least + 2))


class _Operand(NamedTuple):
    wire: Wire
    turn: int
    inputs: int  # how many of the gate's inputs it has taken in


class _Emission(Wiring):
    """The links that define a logic's outputs and require its facts."""

    def __init__(self, logic: Logic, stars: Stars, sizes: Sequence[int]) -> None:
        super().__init__(sizes)
        self.stars, self.terms = stars, logic.circuit.terms
        self._wires = {0: Wire((), np.zeros((), np.intp))}
        named: dict[int, list[tuple[int, int]]] = {}
        for variable, signal in logic.outputs.items():
            named.setdefault(signal >> 1, []).append((variable, signal))
        uses, facts = logic.uses(), {fact >> 1 for fact in logic.facts}
        for node, term in enumerate(self.terms):
            if not uses[node]:
                continue
            if node:
                self._wires[node] = self._gate(node, term)
            for variable, signal in named.get(node, ()):
                wire = self._signal(signal)
                self.define(variable, wire)
                if len(wire.scope) > 1 or wire.noise:
                    self._wires[node] = _negated(self.read(variable), signal)
            wire = self._wires[node]
            if uses[node] > 1 or (len(wire.scope) > 1 and node not in facts):
                self._wires[node] = self.narrowed(wire)
        for fact in logic.facts:
            self.require(self._signal(fact))

    def _signal(self, signal: int) -> Wire:
        return _negated(self._wires[signal >> 1], signal)

    def _gate(self, node: int, term: Term) -> Wire:
        if term.op is Op.INPUT:
            return self.read(term.detail)
        wires = [self._signal(signal) for signal in term.inputs]
        if term.op in _ASSOCIATIVE:
            return self._bracketed(node, term, wires)
        if term.op is Op.TABLE:
            if len(wires) > 1:
                wires = [self.narrowed(wire) for wire in wires]
            return self.apply(lambda *values: np.asarray(term.detail[values], np.intp), wires)
        scope, cause, _ = self.narrowed(wires[0]) if wires else self._wires[0]
        effects = np.where(cause[..., None] == 0, np.arange(term.size), term.size - 1)
        return Wire(scope, effects, term.detail)

    def _bracketed(self, node: int, term: Term, wires: list[Wire]) -> Wire:
        if term.op is Op.COUNT:
            wires = [_negated(wire, 1) for wire in wires]
        operands = [_Operand(wire, _EARLY, 1) for wire in wires]
        combine: Callable[..., Values] = np.maximum if term.op is Op.ALL else np.minimum
        for left, right, turn in self.stars.merges(node):
            pair = operands[left], operands[right]
            inputs = pair[0].inputs + pair[1].inputs
            if term.op is Op.COUNT:
                combine = partial(_counted, term.detail, len(wires) - inputs)
            wire = self.apply(combine, self._ready(pair, turn))
            operands.append(_Operand(wire, turn, inputs))
        wire = operands[-1].wire
        if term.op is Op.COUNT:
            least, most = term.detail
            fails = (wire.values < least) | (wire.values > most)
            return wire._replace(values=np.asarray(fails, np.intp))
        return wire

    def _ready(self, pair: tuple[_Operand, _Operand], turn: int) -> list[Wire]:
        """Two operands, given variables of their own unless they can share a small link."""
        wires = [pair[0].wire, pair[1].wire]
        crowded = self.cells(wires) > FUSED_CELLS
        for side, operand in enumerate(pair):
            wide = len(operand.wire.scope) > 1 and (crowded or operand.turn != turn)
            if wide or (wires[0].noise and wires[1].noise):
                wires[side] = self.narrowed(operand.wire)
        return wires


def _negated(wire: Wire, signal: int) -> Wire:
    return Wire(wire.scope, np.asarray(1 - wire.values), wire.noise) if signal & 1 else wire


def _counted(bounds: tuple[int, int], to_come: int, left: Values, right: Values) -> Values:
    """The sum of two partial counts. Sums that already settle the gate alike become one value."""
    least, most = bounds
    total = np.minimum(left + right, most + 1)
    total = np.where(total + to_come < least, 0, total)
    return np.where((total > least) & (total + to_come <= most), least, total)
