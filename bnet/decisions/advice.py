"""Follows policies forward, and gives their advice for the situations that can arise."""

import math
from collections.abc import Mapping, Sequence
from itertools import compress

from bnet.decisions.results import Advice, Strategy
from bnet.errors import QueryError
from bnet.findings.conditions import Conditions
from bnet.inference.choices import grouped, pooled
from bnet.inference.conditioning import conditioned
from bnet.inference.expectations import breakdown
from bnet.inference.induction import Policy
from bnet.inference.scenarios import Scenario
from bnet.model import Network, Node, Term, Utility
from bnet.results.shares import ALMOST_ZERO, shares


def following(network: Network, conditions: Conditions, policies: Sequence[Policy]) -> Scenario:
    return conditioned(network, conditions, [policy.node(network) for policy in policies])


def advised(network: Network, conditions: Conditions, policies: Sequence[Policy]) -> Strategy:
    """The strategy of these policies, one for each open decision."""
    terms: list[Term] = []
    nodes, utilities = network.nodes, {}  # by utility, the places of its terms
    for name, node in nodes.items():
        if isinstance(node.distribution, Utility):
            utilities[name] = slice(len(terms), len(terms) + len(node.distribution.terms))
            terms += node.distribution.terms
    case = following(network, conditions, policies)
    found = breakdown(case, terms, [policy.situation for policy in policies])
    means = {name: sum(found.terms[own], 0.0) for name, own in utilities.items()}
    if not math.isfinite(total := sum(means.values())):
        raise QueryError("the utilities add up to more than 1e308")
    rows = {
        policy.decision: _rows(nodes, policy, logs, stakes)
        for policy, logs, stakes in zip(policies, found.logs, found.stakes)
    }
    return Strategy(total, means, rows)


def _rows(
    nodes: Mapping[str, Node], policy: Policy, weights: list[float], stakes: list[float]
) -> list[Advice]:
    """`weights` and `stakes` have each situation's ln weight, and its total gains and losses."""
    node, names, shape = nodes[policy.decision], policy.situation, policy.choices.shape
    choices = policy.choices.ravel().tolist()
    worth = stakes, policy.regrets.ravel().tolist(), policy.best.ravel().tolist()
    # What is only remembered is the first to be left out, and of that the oldest.
    order = sorted(range(len(names)), key=lambda axis: names[axis] in node.parents)
    telling, groups = grouped(shape, order, choices, weights)
    shown = [(nodes[names[axis]], math.prod(shape[axis + 1 :])) for axis in telling]
    found, rows = [pooled(members, weights, *worth) for members in groups], []
    top = max([log for log, _, _ in found])
    chances = shares([max(math.exp(log - top), ALMOST_ZERO) for log, _, _ in found])
    for (first, *_), (_, worths, are_best), chance in zip(groups, found, chances):
        given = {own.name: own.states[first // stride % len(own.states)] for own, stride in shown}
        choice, options = node.states[choices[first]], dict(zip(node.states, worths))
        ties = [option for option in compress(node.states, are_best) if option != choice]
        rows.append(Advice(given, chance, choice, options, ties))
    return rows
