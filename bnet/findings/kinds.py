"""The kinds of finding. Each has a `label` for messages, and the `node` that it is about."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

import cython
import numpy as np

from bnet.errors import QueryError
from bnet.model import AllOf, Array, Event, In, Measured, Network, atoms, mentioned
from bnet.native.types import Int


@cython.final
@cython.cclass
@dataclass(frozen=True)
class Observed:
    """A node is in one state, given by position."""

    label: str
    node: str
    state: Int

    def __reduce__(self) -> tuple[object, ...]:
        return Observed, (self.label, self.node, self.state)


@dataclass(frozen=True, slots=True, eq=False)
class Weighted:
    """A likelihood for each state of a node. 0 rules a state out."""

    label: str
    node: str
    weights: Array


@dataclass(frozen=True, slots=True, eq=False)
class Randomised(Weighted):
    """A policy: an intervention that draws the node's state with these probabilities."""


@dataclass(frozen=True, slots=True)
class Reading:
    """A Gaussian node has this value."""

    label: str
    node: str
    value: float


@dataclass(frozen=True, slots=True)
class Holds:
    """An event is true. It may speak of many nodes, so `node` is empty."""

    label: str
    event: Event
    node: str = ""


Finding: TypeAlias = Observed | Weighted | Reading | Holds
Action: TypeAlias = Observed | Reading | Randomised


def nodes_of(finding: Finding) -> tuple[str, ...]:
    return mentioned(finding.event) if isinstance(finding, Holds) else (finding.node,)


def event_findings(network: Network, conditions: Iterable[tuple[str, Event]]) -> list[Finding]:
    """Events with their labels as findings, each in its simplest form."""
    findings: list[Finding] = []
    for label, event in conditions:
        if isinstance(event, Measured):
            findings.append(Reading(label, event.node, event.value))
        elif isinstance(event, In) and len(event.states) == 1:
            findings.append(Observed(label, event.node, min(event.states)))
        elif isinstance(event, In):
            weights = np.zeros(len(network.nodes[event.node].states))
            weights[list(event.states)] = 1
            findings.append(Weighted(label, event.node, weights))
        elif not (readings := [atom for atom in atoms(event) if isinstance(atom, Measured)]):
            findings.append(Holds(label, event))
        elif isinstance(event, AllOf):
            findings += event_findings(network, [(label, part) for part in event.events])
        else:
            raise QueryError(
                f"the condition `{label}` has no exact answer: `{readings[0].node}` is Gaussian, "
                "so any one value has probability 0",
                help="join its value to the other conditions by `and`, or give a range",
            )
    return findings
