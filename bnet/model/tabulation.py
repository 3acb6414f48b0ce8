"""A gate as its full table, for the formats and the pictures that need one."""

import math
from functools import reduce
from typing import Any

import numpy as np

from bnet.errors import TooLarge
from bnet.limits import MAX_TABLE_CELLS
from bnet.model.distributions import Array, NoisyMax, When
from bnet.model.events import AllOf, AnyOf, Count, Event, In, Not
from bnet.model.network import Network
from bnet.model.node import Node


def truth(event: Event, states: dict[str, Any]) -> Any:
    """Whether an event holds, where `states` gives each node's state or an array of them."""
    if isinstance(event, In):
        return np.isin(states[event.node], list(event.states))
    if isinstance(event, Not):
        return ~truth(event.event, states)
    assert isinstance(event, AllOf | AnyOf | Count), "gates speak of discrete nodes only"
    count = reduce(np.add, (truth(part, states) for part in event.events), np.zeros((), int))
    if isinstance(event, Count):
        return (event.least <= count) & (count <= event.most)
    return count == len(event.events) if isinstance(event, AllOf) else count > 0


def gate_rows(gate: When | NoisyMax, states: dict[str, Any]) -> Array:
    """A gate's distribution, along a last axis, for each of these states of its parents."""
    if isinstance(gate, When):
        holds = truth(gate.event, states)
        return np.stack([holds, ~holds], -1).astype(float)
    rows: Array = gate.rows[-1]
    for cause, effect in zip(gate.causes, gate.rows):
        # Sums of products only, since differences would lose the small chances.
        as_mild = np.flip(np.flip(effect).cumsum())
        milder = np.zeros_like(rows)
        milder[..., :-1] = np.flip(np.flip(rows, -1).cumsum(-1), -1)[..., 1:]
        rows = np.where(truth(cause, states)[..., None], rows * as_mild + milder * effect, rows)
    return rows


def full_rows(network: Network, node: Node) -> Array:
    """The node's rows, one for each combination of its discrete parents' states."""
    gate = node.distribution
    if not isinstance(gate, When | NoisyMax):
        return gate.rows
    sizes = {name: len(network.nodes[name].states) for name in node.parents}
    if (cells := math.prod(sizes.values()) * len(node.states)) > MAX_TABLE_CELLS:
        raise TooLarge(
            f"as a table, the gate `{node.name}` would have {min(cells, 1e300):.3g} cells, "
            f"and the limit is {MAX_TABLE_CELLS:,}",
            help="a .bn file holds it as a gate",
        )
    varying = {name: size for name, size in sizes.items() if size > 1}
    shape = tuple(varying.values())
    states = dict.fromkeys(sizes, 0) | dict(zip(varying, np.indices(shape, sparse=True)))
    rows = np.broadcast_to(gate_rows(gate, states), (*shape, len(node.states)))
    return rows.reshape(-1, len(node.states))
