"""Follows policies forward, and gives their advice for the situations that can arise."""

import math
from collections.abc import Sequence
from itertools import starmap

from bnet.decisions.results import Advice, Strategy
from bnet.errors import QueryError
from bnet.findings.conditions import Conditions
from bnet.inference.choices import Policy, advice
from bnet.inference.conditioning import conditioned
from bnet.inference.expectations import breakdown
from bnet.inference.induction import known_utilities
from bnet.inference.scenarios import Scenario
from bnet.model import Network, Term, Utility


def following(network: Network, conditions: Conditions, policies: Sequence[Policy]) -> Scenario:
    return conditioned(network, conditions, [policy.node(network) for policy in policies])


def advised(network: Network, conditions: Conditions, policies: Sequence[Policy]) -> Strategy:
    """The strategy of these policies, one for each open decision."""
    terms: list[Term] = []
    utilities = {}  # by utility, the places of its terms
    for node in known_utilities(network.nodes.values()):
        assert isinstance(node.distribution, Utility)
        utilities[node.name] = slice(len(terms), len(terms) + len(node.distribution.terms))
        terms += node.distribution.terms
    case = following(network, conditions, policies)
    found = breakdown(case, terms, [policy.situation for policy in policies])
    means = {name: sum(found.terms[own], 0.0) for name, own in utilities.items()}
    if not math.isfinite(total := sum(means.values())):
        raise QueryError("the utilities add up to more than 1e308")
    rows = {}
    for policy, logs, stakes in zip(policies, found.logs, found.stakes):
        rows[policy.decision] = list(starmap(Advice, advice(network.nodes, policy, logs, stakes)))
    return Strategy(total, means, rows)
