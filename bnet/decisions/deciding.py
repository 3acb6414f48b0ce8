"""The best strategy, the value of information, and the thresholds at which the strategy changes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Unpack

import numpy as np

from bnet.arguments import by_parameter
from bnet.compiler.values import Values, range_ends
from bnet.decisions.advice import advised, following
from bnet.decisions.forgetting import without_memory
from bnet.decisions.results import Strategy
from bnet.errors import QueryError
from bnet.findings.conditions import Conditions, Options, read_conditions
from bnet.findings.parsing import Given, listed
from bnet.inference.choices import Policy
from bnet.inference.conditioning import for_findings
from bnet.inference.expectations import expectation
from bnet.inference.induction import Induction
from bnet.model import Kind, Network, Term
from bnet.model.influence import Diagram, forgets
from bnet.model.names import Names, find_nodes


def decide(
    network: Network,
    given: Given = None,
    *,
    value_of: Names = None,
    vary: Mapping[str, Values] | None = None,
    **options: Unpack[Options],
) -> Strategy:
    """The strategy with the greatest expected utility.

    Args:
        network: A model with decisions and utilities.
        given: Findings, which are known from the start. One on a decision fixes it.
        value_of: Nodes for which to give the gain from knowing them before the first decision.
            The gain from an uncertain parameter is sampled, as in `uncertainty`.
        vary: One parameter with its range, such as `{"prevalence": "0..1"}`, in which to find the
            values at which the best strategy changes.
        options: `likelihood`, `do`, `max_memory` and `max_operations`, as for `query`.

    >>> best = bnet.decide(bnet.load("networks/oil.bn"))
    >>> round(best.expected_utility, 6), best.policies["Sound"][0].choice
    (22.5, 'yes')
    """
    given = listed(given)
    conditions = read_conditions(network, given, **options)
    if not network.decisions:
        hint = "one reads `decision Treat (yes, no) given Result`"
        raise QueryError("this model has no decision", help=hint)
    network = for_findings(network, conditions.findings)
    texts = [value_of] if isinstance(value_of, str) else [*(value_of or ())]
    sampled = [n for n in texts if n in network.parameters and n not in network.nodes]
    names = find_nodes(network, [text for text in texts if text not in sampled])
    varied = {} if vary is None else by_parameter(vary)
    if len(varied) > 1:
        raise QueryError(f"thresholds are found for one parameter, not {len(varied)}")
    if not (texts or varied) and any(forgets(network.nodes[name]) for name in network.decisions):
        return without_memory(network, conditions)
    policies = Induction(network, conditions).policies()
    result = advised(network, conditions, policies)
    if names:
        gains = {name: _gain(network, conditions, name, policies) for name in names}
        result = replace(result, value_of_information=gains)
    if sampled:
        from bnet.analysis.parameters.research import sampled_values  # which is slow to import

        found = sampled_values(network, given, options, sampled)
        gains = result.value_of_information | {name: found[name][0] for name in sampled}
        errors = {name: found[name][1] for name in sampled}
        result = replace(result, value_of_information=gains, value_errors=errors)
    for name, span in varied.items():
        from bnet.decisions.thresholds import with_thresholds  # which is slow to import

        result = with_thresholds(result, network, given, options, name, range_ends(span))
    return result


def _gain(network: Network, conditions: Conditions, name: str, without: Sequence[Policy]) -> float:
    """The expected regret of the strategy `without` it, which subtracts no two totals."""
    node, fixed = network.nodes[name], {x.node for x in conditions.interventions}
    if node.kind is not Kind.DISCRETE:
        hint = f"ask about a cut-off: node High (yes, no) when {name} > 3"
        message = f"`{name}` is a {node.kind.value} node, so knowing it first has no exact value"
        raise QueryError(message, help=hint if node.kind is Kind.GAUSSIAN else None)
    diagram = Diagram(network.nodes, network.order, fixed)
    if decision := diagram.last_to_affect([name]):
        raise QueryError(
            f"`{name}` cannot be known first: it depends on the decision `{decision}`",
            help="fix that decision with a finding, or ask about a node above it",
        )
    regrets = [
        Term((*policy.situation, policy.decision), np.where(policy.best, 0, policy.regrets))
        for policy in Induction(network, conditions, told=[name]).policies()
    ]
    return expectation(following(network, conditions, without), regrets)
