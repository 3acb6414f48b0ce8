"""Tables that hold only 0 and 1, as gates."""

from collections.abc import Container, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from bnet.errors import TooLarge
from bnet.model import AllOf, AnyOf, Event, In, Node, Not, Table, When, mentioned
from bnet.model.events import substituted

MAX_ROWS = 2**14


def as_gates(
    nodes: Mapping[str, Node], top: Event, settled: Container[str]
) -> tuple[dict[str, Node], Event]:
    """The nodes and the top event, with a new gate for whatever is asked of such a table."""
    found, names = dict(nodes), dict[In, str]()
    mark = "_" * max(map(len, nodes))  # so that no node has a new gate's name

    def gate(atom: Event) -> Event:
        if not isinstance(atom, In) or atom.node in settled or not _is_function(nodes[atom.node]):
            return atom
        if atom not in names:
            _, states, parents, table, *_ = nodes[atom.node]
            assert isinstance(table, Table)
            if len(table.rows) > MAX_ROWS:
                limit = f"the limit for reading a table as gates is {MAX_ROWS:,}"
                raise TooLarge(f"`{atom.node}` has {len(table.rows):,} rows, and {limit}")
            holds = table.rows[:, sorted(atom.states)].sum(axis=1) > 0
            above = [nodes[parent] for parent in parents]
            event = _event(holds.reshape([len(own.states) for own in above]), above)
            name = names[atom] = f"{mark}{len(names)}"
            found[name] = Node(name, states[:2], (), When(event))
        return In(names[atom], frozenset([0]))

    top = substituted(top, gate)
    seen = set(waiting := list(mentioned(top)))
    for name in waiting:
        if name not in settled and isinstance(own := found[name].distribution, When):
            parents = mentioned(event := substituted(own.event, gate))
            found[name] = found[name]._replace(parents=parents, distribution=When(event))
            waiting += [parent for parent in parents if parent not in seen]
            seen.update(parents)
    return found, top


def _is_function(node: Node) -> bool:
    table = node.distribution
    if not (isinstance(table, Table) and node.parents and len(node.states) > 1):
        return False
    return int(np.count_nonzero(table.rows)) == len(table.rows)


def _event(holds: NDArray[np.bool_], parents: Sequence[Node]) -> Event:
    """By the first parent's states. One whose failure can only help is never negated."""
    if holds.all() or not holds.any():
        return AllOf(()) if holds.all() else AnyOf(())
    cases: list[Event] = []
    for rest in {own.tobytes(): own for own in holds if own.any()}.values():
        states = frozenset([state for state, own in enumerate(holds) if (own >= rest).all()])
        asked = [_among(parents[0], states)] * (len(states) < len(holds))
        cases.append(AllOf((*asked, _event(rest, parents[1:]))))
    return AnyOf(tuple(cases))


def _among(node: Node, states: frozenset[int]) -> Event:
    """A gate's author names the failure. A table has rows for every state, so its name tells."""
    if node.states[0] == "failed" and 0 not in states:
        return Not(In(node.name, frozenset(range(len(node.states))) - states))
    return In(node.name, states)
