"""Everything that a question is conditioned on: findings, interventions and a budget."""

import math
from collections.abc import Iterable
from typing import TypedDict

import numpy as np

from bnet.engine import Array, Budget
from bnet.errors import EvidenceError
from bnet.inference.budget import make_budget
from bnet.inference.findings import Finding, Given, read_findings, read_likelihoods
from bnet.inference.lowered import Lowered
from bnet.model import Gaussian, Network, Node, Table


class Options(TypedDict, total=False):
    """The keyword arguments that every question takes, beside `given`."""

    likelihood: Given
    do: Given
    max_memory: float | str | None
    max_operations: float | None


class Scenario:
    """`network` has the interventions built in; `original` is the network without them."""

    def __init__(
        self,
        network: Network,
        findings: Iterable[Finding],
        budget: Budget,
        interventions: tuple[Finding, ...] = (),
        original: Network | None = None,
    ) -> None:
        self.network, self.original = network, original or network
        self.findings, self.interventions, self.budget = tuple(findings), interventions, budget
        self.lowered = network.derived(Lowered)
        self.observed: dict[int, int] = {}
        self.weights: dict[int, list[Array]] = {}
        self.measured: dict[str, float] = {}
        self.contradictory = False  # two findings give one node different values
        for finding in interventions + self.findings:
            self._enter(finding)

    def with_findings(self, findings: Iterable[Finding]) -> "Scenario":
        """The same network, interventions and budget, with these findings instead."""
        return Scenario(self.network, findings, self.budget, self.interventions, self.original)

    def adding(self, *findings: Finding) -> "Scenario":
        return self.with_findings(self.findings + findings)

    def own_lowered(self) -> Lowered:
        """The lowered network, as a copy that this scenario may add helper variables to."""
        if self.lowered is self.network.derived(Lowered):
            self.lowered = self.lowered.extensible()
        return self.lowered

    def _enter(self, finding: Finding) -> None:
        _, name, state, weights, value, event = finding
        if state is not None:
            self._observe(self.lowered.variables[name], state)
        elif weights is not None:
            self.weights.setdefault(self.lowered.variables[name], []).append(weights)
        elif value is not None:
            self.contradictory |= self.measured.setdefault(name, value) != value
        elif event is not None:
            from bnet.inference.gates import GateBuilder

            self._observe(GateBuilder(self.own_lowered()).truth(event), 0)

    def _observe(self, variable: int, state: int) -> None:
        if self.observed.setdefault(variable, state) != state:
            self.contradictory = True
        elif variable in self.lowered.chains:
            self.observed.update(self.lowered.settled_by(variable, state))


def scenario(
    network: Network,
    given: Given = None,
    *,
    likelihood: Given = None,
    do: Given = None,
    max_memory: float | str | None = None,
    max_operations: float | None = None,
) -> Scenario:
    if not isinstance(network, Network):
        raise TypeError(f"expected a network from bnet.load(), not {type(network).__name__}")
    findings = read_findings(network, given)
    if likelihood is not None:
        findings += read_likelihoods(network, likelihood)
    budget = make_budget(max_memory, max_operations)
    interventions = tuple(read_findings(network, do)) if do is not None else ()
    if not interventions:
        return Scenario(network, findings, budget)
    forced: dict[str, Finding] = {}
    for action in interventions:
        if action.state is None and action.value is None:
            raise EvidenceError(f"an intervention sets one state, which `{action.label}` does not")
        if (first := forced.setdefault(action.node, action)) != action:
            raise EvidenceError(f"the interventions {first.label} and {action.label} contradict")
    cut = network.with_nodes(_forced(network.nodes[name], forced[name]) for name in forced)
    return Scenario(cut, findings, budget, interventions, network)


def _forced(node: Node, action: Finding) -> Node:
    if action.value is not None:
        # This variance gives the forced value density 1, so P(evidence) is unaffected by it.
        spike = Gaussian((), [action.value, 1 / (2 * math.pi)])
        return node._replace(parents=(), distribution=spike)
    certain = Table(np.arange(len(node.states)) == action.state)
    return node._replace(parents=(), distribution=certain)
