"""Lowers events and gates to chains of small tables, so that no full table is ever built."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bnet.engine import Array
from bnet.errors import TooLarge
from bnet.inference.lowered import Lowered
from bnet.limits import MAX_TABLE_CELLS
from bnet.model import AllOf, AnyOf, Count, Event, In, Node, NoisyMax, Not, When


class Literal(NamedTuple):
    """An event as the states of one variable in which it holds."""

    variable: int
    holds: NDArray[np.bool_]


def lower_gates(lowered: Lowered, gates: Iterable[Node]) -> None:
    builder = GateBuilder(lowered)
    for node in gates:
        variable, gate = lowered.variables[node.name], node.distribution
        if isinstance(gate, When):
            builder.truth(gate.event, variable)
        elif isinstance(gate, NoisyMax):
            builder.noisy_max(gate, variable)


def worse_of(size: int) -> Array:
    """1 at [a, b, c] where c is the more severe of the states a and b."""
    states = np.arange(size)
    return np.asarray(np.minimum.outer(states, states)[..., None] == states, dtype=np.float64)


class GateBuilder:
    def __init__(self, lowered: Lowered) -> None:
        self.lowered = lowered
        self._shared: dict[object, Array] = {}  # the links of a long chain are mostly alike

    def truth(self, event: Event, variable: int | None = None) -> int:
        """A two-state variable that takes its first state when the event holds."""
        source, holds = self.literal(event)
        return self.lowered.define([source], np.stack([holds, ~holds], 1).astype(float), variable)

    def literal(self, event: Event) -> Literal:
        match event:
            case In(node, states):
                variable = self.lowered.variables[node]
                holds = np.zeros(self.lowered.sizes[variable], dtype=bool)
                holds[list(states)] = True
                return Literal(variable, holds)
            case Not(inner):
                variable, holds = self.literal(inner)
                return Literal(variable, ~holds)
            case AllOf(events):
                return self._count(events, len(events), len(events))
            case AnyOf(events):
                return self._count(events, 1, len(events))
            case Count(events, least, most):
                return self._count(events, max(least, 0), min(most, len(events)))
        raise AssertionError("statements about Gaussian nodes are replaced before lowering")

    def _count(self, events: tuple[Event, ...], least: int, most: int) -> Literal:
        """A running count that stops at the first value which settles the question."""
        total = len(events)
        if least > most or not events:
            return Literal(self.lowered.define([], np.ones(1)), np.array([least <= most]))

        def ceiling(least: int, most: int) -> int:
            return most + 1 if most < total else least

        literals = [self.literal(event) for event in events]
        if ceiling(total - most, total - least) < ceiling(least, most):
            literals = [Literal(variable, ~holds) for variable, holds in literals]
            least, most = total - most, total - least
        top = ceiling(least, most)
        gains: dict[int, Any] = {}
        for variable, holds in literals:
            gains[variable] = gains.get(variable, 0) + holds.astype(np.intp)
        # Gates that share inputs stay cheap when their chains run in the same direction.
        counter, *others = sorted(gains)
        counts = gains[counter]
        for variable in others:
            table = self._counting_link(counts, gains[variable], top)
            counter, counts = self.lowered.define([counter, variable], table), np.arange(top + 1)
        return Literal(counter, (least <= counts) & (counts <= most))

    def _counting_link(self, counts: Any, gains: Any, top: int) -> Array:
        key = (counts.tobytes(), gains.tobytes(), top)
        if key not in self._shared:
            _check_link(len(counts) * len(gains) * (top + 1))
            reached = np.minimum(np.add.outer(counts, gains), top)
            self._shared[key] = (reached[..., None] == np.arange(top + 1)).astype(float)
        return self._shared[key]

    def noisy_max(self, gate: NoisyMax, variable: int) -> None:
        lowered, size = self.lowered, gate.rows.shape[1]
        _check_link(size**3)
        worse = worse_of(size)
        chain = [lowered.define([], gate.rows[-1], None if gate.causes else variable)]
        literals = [self.literal(cause) for cause in gate.causes]
        links = [0] * len(literals)
        for row in sorted(range(len(literals)), key=lambda row: literals[row].variable):
            cause, holds = literals[row]
            key = (gate.rows[row].tobytes(), holds.tobytes())
            if key not in self._shared:
                _check_link(size * size * len(holds))
                struck, spared = (gate.rows[row] @ worse)[:, None], worse[:, -1:]
                self._shared[key] = np.where(holds[:, None], struck, spared)
            own = variable if len(chain) == len(literals) else None
            links[row] = lowered.define([chain[-1], cause], self._shared[key], own)
            chain.append(links[row])
        holding = [literal.holds for literal in literals]
        lowered.chains[variable] = [*zip(links, holding), (chain[0], None)]


def _check_link(cells: int) -> None:
    if cells > MAX_TABLE_CELLS:
        raise TooLarge(
            f"a gate needs a table of {cells:,} cells, and the limit is {MAX_TABLE_CELLS:,}"
        )
