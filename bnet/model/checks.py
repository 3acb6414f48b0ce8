"""The checks that a node passes before it joins a network, whatever it was read from."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from bnet.diagnostics import nearest
from bnet.model.distributions import Gaussian, NoisyMax, Table, When
from bnet.model.events import In, atoms, mentioned
from bnet.model.node import Node


def first_repeated(names: Iterable[str]) -> str:
    return next(name for name, count in Counter(names).items() if count > 1)


def node_faults(node: Node, nodes: Mapping[str, Node]) -> Iterator[str]:
    """What is wrong with a node, each as a phrase that follows its name."""
    if len(set(node.states)) < len(node.states):
        yield f"has the state `{first_repeated(node.states)}` twice"
    if len(set(node.parents)) < len(node.parents):
        yield f"has the parent `{first_repeated(node.parents)}` twice"
    sizes, inputs = [], []
    for parent in node.parents:
        if parent not in nodes:
            match = nearest(parent, nodes)
            hint = f"; did you mean `{match}`?" if match else ""
            yield f"has the parent `{parent}`, which is not a node{hint}"
            return
        if nodes[parent].is_gaussian:
            inputs.append(parent)
        else:
            sizes.append(len(nodes[parent].states))

    distribution = node.distribution
    if isinstance(distribution, Gaussian):
        shape = (math.prod(sizes), len(inputs) + 2)
        if node.states:
            yield "is Gaussian, so it cannot have states"
        if sorted(distribution.inputs) != sorted(inputs):
            yield "needs a weight for each Gaussian parent, and for no other node"
            return
    elif inputs:
        yield f"is discrete, so it cannot have the Gaussian parent `{inputs[0]}`"
        return
    elif isinstance(distribution, Table):
        shape = (math.prod(sizes), len(node.states))
        if len(distribution.axes) > 2 and distribution.axes != (*sizes, shape[1]):
            yield f"needs a table of shape {(*sizes, shape[1])}, not {distribution.axes}"
            return
    else:
        yield from _gate_faults(node, distribution, nodes)
        if isinstance(distribution, When):
            return
        shape = (len(distribution.causes) + 1, len(node.states))
    if distribution.rows.shape != shape:
        rows, cells = distribution.rows.shape
        yield f"needs {shape[0]} rows of {shape[1]} numbers, not {rows} of {cells}"


def _gate_faults(node: Node, gate: When | NoisyMax, nodes: Mapping[str, Node]) -> Iterator[str]:
    events = (gate.event,) if isinstance(gate, When) else gate.causes
    if isinstance(gate, When) and len(node.states) != 2:
        yield "is defined by an event, so it needs exactly two states"
    if not set(mentioned(*events)) <= set(node.parents):
        yield "mentions a node that is not among its parents"
        return
    for event in events:
        for atom in atoms(event):
            count = len(nodes[atom.node].states)
            if not isinstance(atom, In) or not all(0 <= state < count for state in atom.states):
                yield f"mentions a state that `{atom.node}` does not have"
