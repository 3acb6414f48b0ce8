"""Ranks what to observe next, by the information that it is expected to give about a target."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Unpack

import numpy as np

from bnet import progress
from bnet.analysis.records import Records
from bnet.compiler import evaluate_number
from bnet.errors import QueryError
from bnet.inference import Finding, Given, Options, posteriors, scenario
from bnet.model import Network
from bnet.model.names import Names, find_node, find_nodes

_NOISE_BITS = 1e-15


class Candidate(NamedTuple):
    node: str
    bits: float
    cost: float
    bits_per_cost: float


@dataclass(frozen=True)
class NextTests(Records):
    target: str
    entropy: float  # the bits that are left to learn about the target
    ranking: list[Candidate]
    refused: dict[str, str]  # by node, why it is not ranked

    def records(self) -> list[Candidate]:
        return self.ranking


def next_test(
    network: Network,
    target: str,
    given: Given = None,
    *,
    among: Names = None,
    cost: Mapping[str, float] | None = None,
    **options: Unpack[Options],
) -> NextTests:
    """The unobserved nodes by mutual information with the target, for each unit of cost."""
    case, node = scenario(network, given, **options), find_node(network, target)
    costs = {
        n: evaluate_number(c) for key, c in (cost or {}).items() for n in find_nodes(network, key)
    }
    if not all(0 < value < np.inf for value in costs.values()):
        raise QueryError("a cost is a number above 0")
    settled = {f.node for f in (*case.findings, *case.interventions) if f.weights is None}
    names = [n for n in find_nodes(network, among) if among is not None or n not in settled]
    names = [name for name in names if name != node.name]
    reason = "the information in a Gaussian node has no exact value"
    refused = {name: reason for name in names if network.nodes[name].is_gaussian}
    if node.is_gaussian or (refused and among is not None):
        raise QueryError(
            f"`{node.name if node.is_gaussian else min(refused)}` is Gaussian, and {reason}"
        )
    names = [name for name in names if name not in refused]

    belief = posteriors(case, node.name)[node.name].probabilities
    states = np.flatnonzero(belief)
    # Naming every node lets each pass share the plan of an ordinary all-marginals query.
    asked = case.lowered.names if among is None else names
    rows: list[list[float]] = []
    for state in states.tolist() if names else ():
        progress.report("Ranking", len(rows) / len(states))
        found = posteriors(case.adding(Finding("", node.name, state)), asked)
        rows.append([p for name in names for p in found[name].values()])
    weights, given_state = belief[states], np.array(rows).reshape(len(states), -1)
    overall = weights @ given_state
    with np.errstate(all="ignore"):
        terms = np.where(given_state * overall > 0, given_state * np.log2(given_state / overall), 0)
    owners = np.repeat(np.arange(len(names)), [len(network.nodes[n].states) for n in names])
    bits = np.bincount(owners, weights @ terms, len(names)).astype(float)
    bits[bits < _NOISE_BITS * min(1, 1e3 * (1 - weights.max()) + 1e-3)] = 0
    ranking = [
        Candidate(n, b, costs.get(n, 1.0), b / costs.get(n, 1.0))
        for n, b in zip(names, bits.tolist())
    ]
    ranking.sort(key=lambda candidate: -float(f"{candidate.bits_per_cost:.10g}"))
    return NextTests(node.name, float(-weights @ np.log2(weights)) + 0.0, ranking, refused)
