"""Turns the arguments that every question takes into a scenario."""

from collections.abc import Sequence
from typing import Unpack

import cython

from bnet.errors import EvidenceError
from bnet.findings.conditions import Conditions, Options, read_conditions
from bnet.findings.kinds import Finding, Holds
from bnet.findings.parsing import Given
from bnet.inference.scenarios import Scenario
from bnet.model import Network, Node


def scenario(network: Network, given: Given = None, **options: Unpack[Options]) -> Scenario:
    """In an influence diagram, the open decisions follow the best strategy."""
    conditions: Conditions = read_conditions(network, given, **options)
    network = for_findings(network, conditions.findings)
    if not network.decisions:
        return conditioned(network, conditions)
    from bnet.inference.induction import following_best

    return conditioned(network, conditions, following_best(network, conditions))


@cython.ccall
def for_findings(network: Network, findings: Sequence[Finding]) -> Network:
    """The network with the hidden nodes that findings about intervals rest on."""
    if not (events := [finding.event for finding in findings if type(finding) is Holds]):
        return network
    from bnet.compiler import with_findings

    return with_findings(network, events)


@cython.ccall
def conditioned(
    network: Network, conditions: Conditions, policies: Sequence[Node] = ()
) -> Scenario:
    """Each of `policies` stands in for the node of its name."""
    interventions = conditions.interventions
    if interventions and network.declared is not network.nodes:
        _refuse_read_formulas(network, interventions)
    return Scenario(network, conditions.findings, conditions.budget, interventions, policies)


def _refuse_read_formulas(network: Network, interventions: Sequence[Finding]) -> None:
    for name in network.nodes.keys() - network.declared.keys():
        skipped = getattr(getattr(name, "recipe", None), "skips", ())
        for action in [each for each in interventions if each.node in skipped]:
            raise EvidenceError(
                f"`{action.node}` cannot be set, since a comparison reads its formula",
                help=f"give it `bins`, or compare `midpoint({action.node})`",
            )
