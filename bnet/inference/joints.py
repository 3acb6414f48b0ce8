"""The probability of the evidence, and joint posteriors."""

import math
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, Unpack, cast

from bnet.engine import Array, Scope
from bnet.errors import BnetError, QueryError, TooLarge
from bnet.findings.conditions import EvidenceOptions, Options
from bnet.findings.parsing import Given
from bnet.inference.approximate import offering_samples, sampling_in
from bnet.inference.conditioning import scenario
from bnet.inference.conflicts import solved
from bnet.inference.marginals import chance_nodes, log10_evidence
from bnet.inference.requests import Request
from bnet.inference.scenarios import Scenario
from bnet.model import Network
from bnet.model.names import Names
from bnet.numerals import bytes_text
from bnet.results.posteriors import Joint

if TYPE_CHECKING:
    from bnet.inference.approximate.questions import Sampling

_MOST_AXES = 60
_COPIES_OF_A_JOINT = 4


def evidence(network: Network, given: Given = None, **options: Unpack[EvidenceOptions]) -> float:
    """log10 of the probability of the findings. With Gaussian findings it is a density.

    Args:
        network: the model.
        given: the findings.
        options: `likelihood`, `do`, `max_memory` and `max_operations`. With `approximate`, and
            perhaps `margin` and `seed`, the result is an `Estimate`, whose margin is in log10 too.

    >>> screening = bnet.load("networks/screening.bn")
    >>> round(10 ** bnet.evidence(screening, "Test=positive"), 4)
    0.059
    """
    sampling = sampling_in(options)
    return log10_of_findings(scenario(network, given, **cast(Options, options)), sampling)


def log10_of_findings(case: Scenario, sampling: "Sampling | None") -> float:
    if sampling:
        from bnet.inference.approximate import questions

        return questions.evidence(case, sampling)
    try:
        return log10_evidence(case, solved(case, Request()))
    except BnetError as error:
        raise offering_samples(error) from None


def joint_posterior(case: Scenario, targets: Names) -> Joint:
    names = chance_nodes(case, targets)
    scope = joint_scope(case, names)
    answer = solved(case, Request((scope,)))
    probabilities = answer.posterior(answer.joint(scope))[..., 0]
    nodes = [case.tables.nodes[variable] for variable in scope]
    return Joint(nodes, probabilities, log10_evidence(case, answer))


def log_joint(case: Scenario, names: Collection[str]) -> Array:
    """ln P(states, findings) with an axis for each node, accurate however small it is."""
    scope = joint_scope(case, names)
    return solved(case, Request((scope,))).log_joint(scope)[..., 0]


def joint_scope(case: Scenario, names: Collection[str]) -> Scope:
    variables = discrete_variables(case, names, "a joint table")
    size = _COPIES_OF_A_JOINT * 8 * math.prod(case.structure.sizes[v] for v in variables)
    if size > case.budget.memory:
        raise TooLarge(
            f"the joint table of {len(names):,} nodes would take {bytes_text(min(size, 1e300))}, "
            f"and the budget is {bytes_text(case.budget.memory)}",
            help="ask about fewer nodes at once, or raise --max-memory",
        )
    if len(variables) > _MOST_AXES:
        raise TooLarge(f"a joint table holds at most {_MOST_AXES} nodes, not {len(variables)}")
    return variables


def discrete_variables(case: Scenario, names: Iterable[str], purpose: str) -> Scope:
    nodes, variables = case.original.nodes, []
    for name in names:
        if not nodes[name].states:
            kind = "Gaussian" if name in case.structure.variables else "a utility"
            raise QueryError(f"`{name}` is {kind}, and {purpose} needs nodes with states")
        variables.append(case.structure.variables[name])
    return tuple(variables)
