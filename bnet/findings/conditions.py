"""Reads the arguments that every question takes."""

from dataclasses import dataclass
from typing import Any, TypedDict

import cython

from bnet.engine import Budget
from bnet.errors import EvidenceError
from bnet.findings.budget import make_budget
from bnet.findings.kinds import Action, Finding, Observed, Randomised, Reading
from bnet.findings.parsing import Given, read_actions, read_findings, read_likelihoods
from bnet.model import Network


class Options(TypedDict, total=False):
    """The keyword arguments that every question takes, beside `given`.

    Attributes:
        likelihood: uncertain evidence, as a weight for each state of a node.
        do: interventions, written like findings; or for a policy, like likelihoods.
        max_memory: the memory budget, in bytes or as a text such as "4G".
        max_operations: the work budget, in multiplications.
    """

    likelihood: Given
    do: Given
    max_memory: float | str | None
    max_operations: float | None


class Approximation(TypedDict, total=False):
    """The keyword arguments of the questions that can be sampled.

    Attributes:
        approximate: whether to sample, even where an exact answer is cheap.
        margin: the half-width of the 95% intervals at which to stop.
        seed: the same one gives the same draws. It is 1 by default.
    """

    approximate: bool
    margin: float | None
    seed: int | None


class EvidenceOptions(Options, Approximation, total=False):
    """Both."""


@cython.final
@cython.cclass
@dataclass(frozen=True, eq=False, repr=False)
class Conditions:
    findings: list[Finding]
    interventions: tuple[Action, ...]  # a finding on a decision is one of these
    budget: Budget


def read_conditions(
    network: Network,
    given: Given = None,
    *,
    likelihood: Given = None,
    do: Given = None,
    max_memory: float | str | None = None,
    max_operations: float | None = None,
) -> Conditions:
    if not isinstance(network, Network):
        raise TypeError(f"expected a network from bnet.load(), not {type(network).__name__}")
    findings = _findings(network, given, read_findings)
    if likelihood is not None:
        findings += read_likelihoods(network, likelihood)
    interventions = _findings(network, do, read_actions)
    if network.decisions and findings:
        decisions = set(network.decisions)
        decisions -= {action.node for action in interventions if isinstance(action, Randomised)}
        interventions += [finding for finding in findings if finding.node in decisions]
        findings = [finding for finding in findings if finding.node not in decisions]
    forced = tuple(_by_node(interventions, findings).values()) if interventions else ()
    return Conditions(findings, forced, make_budget(max_memory, max_operations))


@cython.cfunc
def _findings(network: Network, given: Any, read: Any) -> list[Finding]:
    """A dict whose names and states are spelt as in the model needs no reading."""
    if type(given) is not dict:
        return [] if given is None else list(read(network, given))
    pairs: dict[Any, Any] = given
    findings: list[Finding] = []
    nodes = network.nodes
    for name, state in pairs.items():
        try:
            node = nodes[name]
            place = node.states.index(state) if isinstance(state, str) else None
        except (KeyError, ValueError):
            place = None
        if place is None:
            return list(read(network, given))
        findings.append(Observed(f"{node.name}={node.states[place]}", node.name, place))
    return findings


def _by_node(interventions: list[Finding], findings: list[Finding]) -> dict[str, Action]:
    forced: dict[str, Action] = {}
    for action in interventions:
        if not isinstance(action, Observed | Reading | Randomised):
            raise EvidenceError(
                f"an intervention or a choice sets one state, which `{action.label}` does not"
            )
        if not _agree(first := forced.setdefault(action.node, action), action):
            raise EvidenceError(f"the interventions {first.label} and {action.label} contradict")
    for finding in findings:
        if finding.node in forced and not isinstance(forced[finding.node], Randomised):
            raise EvidenceError(
                f"`{finding.node}` is both observed ({finding.label}) and set "
                f"({forced[finding.node].label})",
                help="for a counterfactual, what would have happened instead, say `had` in place "
                "of `do`",
            )
    return forced


def _agree(first: Action, second: Action) -> bool:
    if isinstance(first, Randomised) or isinstance(second, Randomised):
        return first is second
    values = [f.state if isinstance(f, Observed) else f.value for f in (first, second)]
    return values[0] == values[1]
