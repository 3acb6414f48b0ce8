"""Noisy-OR, and the counting gates like it, where they need no rewriting.

Rewriting and bracketing cost more than most answers do. They gain nothing unless the gates close
many loops: a graph with r independent loops has a width of about r / 3 at most, however its gates
are bracketed. So each gate is then lowered by itself, to a chain of small links.

A noisy gate that is seen in its mildest state needs not even that. It is *spared*: no cause has
struck, which is just a likelihood on each cause. A diagnosis has hundreds of such findings.
"""

import math
from collections.abc import Container, Mapping, Sequence, Set
from functools import lru_cache, partial, reduce
from typing import Any

import numpy as np

from bnet.engine import Factor, Scope, Semiring
from bnet.logic.links import FUSED_CELLS, Link, Wiring, are_few
from bnet.logic.rewriting import Gate, Values
from bnet.model import AllOf, AnyOf, Count, Event, In, NoisyMax, Not, When

# Loops count by the bits of their variables. The gates may always add a few to those of the tables.
_MOST_LOOPS, _FEW_LOOPS = 24, 2
_MOST_PARTIAL_RESULTS, _MOST_STATES = 8, 64

# By a variable's state, how many of some events hold.
_Gains = tuple[int, ...]


class _Unsuited(Exception):
    pass


def as_chains(
    gates: Mapping[int, Gate],
    variables: Mapping[str, int],
    sizes: Sequence[int],
    known: Mapping[int, int],
    fixed: Set[int],
    scopes: Sequence[Scope],
    turns: Mapping[int, int] | None = None,
) -> Wiring | None:
    """The links of all the gates, unless they may have a better form. See `lower`."""
    chains, loops = _Chains(variables, sizes, turns or {}), _Loops()
    ties = [scope for scope in scopes if len(scope) > 1]
    try:
        if turns is not None or _are_narrow(gates, variables, sizes, ties):
            for variable, gate in gates.items():
                chains.add(variable, gate, known.get(variable))
            return chains
        room = max(_MOST_LOOPS - sum([loops.closed(s, sizes) for s in ties]), _FEW_LOOPS)
        for variable, gate in gates.items():
            for scope in chains.add(variable, gate, known.get(variable)):
                scope = [v for v in scope if v not in fixed and v not in chains.settled]
                if (room := room - loops.closed(scope, chains.sizes)) < 0:
                    return None
    except _Unsuited:
        return None
    return chains


def _are_narrow(
    gates: Mapping[int, Gate],
    variables: Mapping[str, int],
    sizes: Sequence[int],
    ties: Sequence[Scope],
) -> bool:
    """Whether these are one layer of noisy gates, and they or their causes are few."""
    causes = set[int]()
    for gate in gates.values():
        if not isinstance(gate, NoisyMax):
            return False
        for cause in gate.causes:
            if not isinstance(cause, In):
                return False
            causes.add(variables[cause.node])
    # One sweep over independent causes carries a single partial result of each chain.
    return causes.isdisjoint(gates) and (
        (not ties and are_few([sizes[v] for v in gates]))
        or are_few([sizes[v] for v in causes.union(*ties)])
    )


class _Loops:
    """Tells which variables are connected so far."""

    def __init__(self) -> None:
        self._towards: dict[int, int] = {}

    def closed(self, scope: Sequence[int], sizes: Sequence[int]) -> float:
        """Connects these variables, and gives the bits of those that were connected already."""
        towards, first, bits = self._towards, None, 0.0
        for variable in scope:
            root = variable
            while root in towards:
                above = towards[root]
                towards[root] = towards.get(above, above)
                root = above
            if first is None:
                first = root
            elif root == first:
                bits += math.log2(sizes[variable])
            else:
                towards[root] = first
        return bits


class _Chains(Wiring):
    """Chains all run in one direction, which keeps those that share inputs cheap."""

    def __init__(
        self, variables: Mapping[str, int], sizes: Sequence[int], turns: Mapping[int, int]
    ) -> None:
        super().__init__(sizes)
        self._variables = variables
        self._in_turn = (
            partial(sorted, key=lambda x: (turns.get(x[0], x[0]), x)) if turns else sorted
        )
        self._added: list[Sequence[int]] = []

    def add(self, variable: int, gate: Gate, state: int | None) -> list[Sequence[int]]:
        """Defines a gate that is known to be in this state, if any. Gives its links' scopes."""
        self._added = []
        if isinstance(gate, When):
            self._count(gate.event, variable, state)
        elif isinstance(gate, NoisyMax):
            self._worst(gate, variable, state)
        else:
            raise _Unsuited
        return self._added

    def _link(
        self,
        inputs: Sequence[int],
        variable: int | None,
        outputs: Values,
        size: int,
        noise: tuple[int, int] | None = None,
    ) -> int:
        """Defines a variable, or else a new helper."""
        if variable is None:
            variable = len(self.sizes)
            self.sizes.append(size)
        self._added.append(scope := (*inputs, variable))
        self.links[variable] = Link(scope, outputs, size, noise)
        return variable

    def _literal(self, event: Event, negated: bool = False) -> tuple[int, _Gains]:
        if isinstance(event, In):
            variable = self._variables[event.node]
            return variable, _holding(event.states, self.sizes[variable], negated)
        if isinstance(event, Not):
            return self._literal(event.event, not negated)
        return self._count(event, None, None), (0, 1) if negated else (1, 0)

    def _count(self, event: Event, variable: int | None, state: int | None) -> int:
        """A running count, which stops at the first value that settles the event."""
        parts, least, most = _as_count(event)
        total = len(parts)
        ceiling, other = _ceiling(least, most, total), _ceiling(total - most, total - least, total)
        if negated := other < ceiling:
            least, most, ceiling = total - most, total - least, other
        if least > most or not 0 < ceiling < _MOST_PARTIAL_RESULTS:
            raise _Unsuited
        by_input: dict[int, _Gains] = {}
        for part in parts:
            source, own = self._literal(part, negated)
            if source in by_input:
                own = tuple([a + b for a, b in zip(own, by_input[source])])
            by_input[source] = own
        # A false OR or a true AND fixes each partial count, which leaves the inputs independent.
        is_zero = ceiling == 1 and state == least
        inputs, gains, cells, counts = list[int](), list[_Gains](), 1, tuple(range(ceiling + 1))
        for source, own in self._in_turn(by_input.items()):
            cells *= len(own)
            if inputs and (is_zero or (cells > FUSED_CELLS and len(inputs) > 1)):
                helper = self._link(inputs, None, _sums(tuple(gains), ceiling), ceiling + 1)
                inputs, gains, cells = [helper], [counts], len(counts) * len(own)
                if is_zero:
                    self.settled[helper] = 0
            inputs.append(source)
            gains.append(own)
        return self._link(inputs, variable, _verdicts(tuple(gains), ceiling, least, most), 2)

    def _worst(self, gate: NoisyMax, variable: int, state: int | None) -> None:
        """The worst effect so far, from the leak on."""
        size, count = self.sizes[variable], len(gate.causes)
        if not 1 < size <= _MOST_PARTIAL_RESULTS:
            raise _Unsuited
        causes = self._in_turn(
            [(*self._literal(cause), row) for row, cause in enumerate(gate.causes)]
        )
        last = self._link((), None if count else variable, _drawn(size), size, (variable, count))
        for taken, (source, holds, row) in enumerate(causes, 1):
            if state == size - 1:
                self.settled[last] = state
            own = variable if taken == count else None
            last = self._link((last, source), own, _worsened(holds, size), size, (variable, row))


def _as_count(event: Event) -> tuple[Sequence[Event], int, int]:
    match event:
        case AnyOf():
            return event.events, 1, len(event.events)
        case AllOf():
            return event.events, len(event.events), len(event.events)
        case Count():
            return event.events, max(event.least, 0), min(event.most, len(event.events))
        case In() | Not():
            return (event,), 1, 1
        case _:
            raise _Unsuited


def _ceiling(least: int, most: int, total: int) -> int:
    return most + 1 if most < total else least


@lru_cache(maxsize=256)
def _holding(states: frozenset[int], size: int, negated: bool) -> _Gains:
    if not 1 < size <= _MOST_STATES:
        raise _Unsuited
    return tuple([int((state in states) != negated) for state in range(size)])


@lru_cache(maxsize=256)
def _sums(gains: tuple[_Gains, ...], ceiling: int) -> Values:
    return np.asarray(np.minimum(reduce(np.add.outer, map(np.array, gains)), ceiling), np.intp)


@lru_cache(maxsize=256)
def _verdicts(gains: tuple[_Gains, ...], ceiling: int, least: int, most: int) -> Values:
    sums = _sums(gains, ceiling)
    return np.asarray((sums < least) | (sums > most), np.intp)


@lru_cache
def _drawn(size: int) -> Values:
    return np.arange(size, dtype=np.intp)


@lru_cache(maxsize=256)
def _worsened(holds: _Gains, size: int) -> Values:
    """By the worst effect so far, the cause's state and the effect that is drawn for it."""
    effects = np.where(np.array(holds, bool)[:, None], _drawn(size), size - 1)
    return np.asarray(np.minimum.outer(_drawn(size), effects), np.intp)


def is_spared(
    gate: object, state: int, variables: Mapping[str, int], *unsuited: Container[int]
) -> bool:
    """Each cause must be about one node, which is in none of `unsuited`."""
    if not isinstance(gate, NoisyMax) or state < gate.rows.shape[1] - 1:
        return False
    nodes = [variables[cause.node] for cause in gate.causes if isinstance(cause, In)]
    return len(nodes) == len(gate.causes) and not any(v in own for own in unsuited for v in nodes)


def unstruck(
    gates: Sequence[tuple[NoisyMax, Any]],
    variables: Mapping[str, int],
    sizes: Sequence[int],
    semiring: Semiring,
) -> list[Factor]:
    """The chance that no leak of these gates, given with their rows, has struck; then likewise
    for the causes on each variable. Plain numbers raise `FloatingPointError` if they underflow.
    """
    starts, size = dict[int, int](), 1  # of the tables, end to end
    cells, chances = [], []
    for gate, rows in gates:
        *own, leak = rows[:, -1].tolist()
        cells.append(0)
        chances.append(leak)
        for cause, chance in zip(gate.causes, own):
            assert isinstance(cause, In)
            if (variable := variables[cause.node]) not in starts:
                starts[variable], size = size, size + sizes[variable]
            for state in cause.states:
                cells.append(starts[variable] + state)
                chances.append(chance)
    flat = semiring.full(size, semiring.one)
    with np.errstate(under="raise"):
        semiring.times.at(flat, cells, semiring.of(np.array(chances)))
    tables = [Factor((v,), flat[start : start + sizes[v]]) for v, start in starts.items()]
    return [Factor((), flat[:1]), *tables]
