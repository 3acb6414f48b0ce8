"""Decisions that know only their parents, as those of Hugin's and aGrUM's files do."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from bnet.decisions.advice import advised
from bnet.decisions.results import Strategy
from bnet.errors import ModelError, TooLarge
from bnet.findings.conditions import Conditions
from bnet.findings.kinds import Observed, Reading
from bnet.inference.choices import Policy
from bnet.inference.conditioning import conditioned
from bnet.inference.expectations import expectation
from bnet.inference.induction import Induction
from bnet.model import Decision, MeanQuestion, Network, Node, Table
from bnet.model.influence import forgets, forgotten

MAX_POLICIES_TRIED = 1_024


def without_memory(network: Network, conditions: Conditions) -> Strategy:
    """The best strategy: the one with a memory if it uses none, and else found by trying."""
    fixed = {action.node for action in conditions.interventions}
    nodes = [network.nodes[name] for name in network.decisions]
    decisions = [node for node in nodes if node.name not in fixed]
    # What a fixed decision would have known is passed on to no other.
    blind = [node._replace(parents=()) for node in nodes if node.name in fixed and forgets(node)]
    known = fixed | {f.node for f in conditions.findings if isinstance(f, Observed | Reading)}
    seeing = [n._replace(parents=tuple(p for p in n.parents if p not in known)) for n in decisions]
    try:
        return _memory_unused(network, conditions, decisions, blind)
    except (ModelError, TooLarge):
        if not (seeing[1:] and all(map(forgets, seeing)) and _can_try_all(network, seeing[:-1])):
            raise

    def reply(tables: Sequence[Node]) -> Policy:
        """The best policy of the one decision without a table, which has nothing to remember."""
        (policy,) = Induction(network, conditions, replaced=[*blind, *tables]).policies()
        return policy

    total = MeanQuestion.of_utilities(network.nodes.values())

    def worth(tables: Sequence[Node]) -> float:
        return expectation(conditioned(network, conditions, tables), total.terms)

    tried = product(*[_tables(network, node) for node in seeing[:-1]])
    *others, _ = max(([*own, reply(own).node(network)] for own in tried), key=worth)
    policies = [*[_policy(network, node) for node in others], reply(others)]
    return _only_advised(advised(network, conditions, policies), policies[:-1])


def _memory_unused(
    network: Network, conditions: Conditions, decisions: Sequence[Node], blind: Sequence[Node]
) -> Strategy:
    """No strategy without memory beats the best one with it."""
    remembering = [node._replace(distribution=Decision()) for node in decisions]
    policies = Induction(network, conditions, replaced=[*blind, *remembering]).policies()
    best = advised(network, conditions, policies)
    for node in filter(forgets, decisions):
        if used := [name for name in best.policies[node.name][0].given if name not in node.parents]:
            _, message, hint = forgotten(node.name, used[0])
            raise ModelError(message, help=hint)
    # After an option that is not advised, a memory may be of use all the same.
    for place in reversed(range(len(policies))):
        if _needs_memory(network.nodes[policies[place].decision], policies[: place + 1]):
            return _only_advised(best, policies[:place])
    return best


def _needs_memory(node: Node, policies: Sequence[Policy]) -> bool:
    """Whether the last policy, which is this decision's, does so in any situation at all."""
    *earlier, own = policies
    known = set(node.parents)
    for policy in earlier:
        # It can work out another's choice, if it knows all that the choice rests on.
        if known.issuperset(policy.situation):
            known.add(policy.decision)
    lost = tuple([axis for axis, name in enumerate(own.situation) if name not in known])
    return forgets(node) and not own.best.all(axis=lost).any(axis=-1).all()


def _only_advised(strategy: Strategy, policies: Sequence[Policy]) -> Strategy:
    """Without the worth of these decisions' other options. Each would take a search of its own."""
    rows = {
        policy.decision: [
            row._replace(options={row.choice: row.options[row.choice]}, ties=[])
            for row in strategy.policies[policy.decision]
        ]
        for policy in policies
    }
    return replace(strategy, policies=strategy.policies | rows)


def _can_try_all(network: Network, decisions: Sequence[Node]) -> bool:
    count = 1
    for node in decisions:
        count *= len(node.states) ** min(math.prod(_shape(network, node)), MAX_POLICIES_TRIED)
        if count > MAX_POLICIES_TRIED:
            return False
    return True


def _shape(network: Network, node: Node) -> list[int]:
    return [len(network.nodes[parent].states) for parent in node.parents]


def _tables(network: Network, node: Node) -> Iterator[Node]:
    """The decision under each of its policies."""
    for rows in product(np.eye(len(node.states)), repeat=math.prod(_shape(network, node))):
        yield node._replace(distribution=Table(np.array(rows)))


def _policy(network: Network, node: Node) -> Policy:
    """That of a table, which has choices and no regrets."""
    assert isinstance(node.distribution, Table)
    rows = node.distribution.rows.reshape(*_shape(network, node), -1)
    return Policy(node.name, node.parents, np.zeros(rows.shape), rows > 0, rows.argmax(axis=-1))
