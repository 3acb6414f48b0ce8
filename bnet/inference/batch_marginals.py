"""Questions about every row of a scenario. Results end in an axis for the rows.

A scenario without a batch has one row. An impossible row raises no error: its logarithms are
-inf, and its probabilities and means are NaN.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bnet.engine import LINEAR, LOG, Array
from bnet.inference.batches import parts, row_count
from bnet.inference.conflicts import impossible
from bnet.inference.events import literal
from bnet.inference.gaussian.groups import Correlated
from bnet.inference.requests import Request
from bnet.inference.scenarios import Scenario
from bnet.model import Event
from bnet.model.states import mean_and_sd
from bnet.results.distributions import tail_outside


class Beliefs(NamedTuple):
    log_evidence: Array
    probabilities: dict[str, Array]  # for each discrete node, by state
    moments: dict[str, Array]  # the mean and the sd, and for a Gaussian node its interval too
    exact_logs: dict[str, Array]  # where some probability may be below the range of floats

    def logs(self, name: str) -> Array:
        """The logarithms of a node's probabilities, accurate however small they are."""
        return (
            self.exact_logs[name] if name in self.exact_logs else LOG.of(self.probabilities[name])
        )


def batch_beliefs(case: Scenario, names: Sequence[str], mass: float = 0.95) -> Beliefs:
    """The posteriors of some nodes. `mass` is that of the Gaussian nodes' intervals."""
    try:
        return _beliefs(case, names, tail_outside(mass))
    except Correlated:
        if len(names) < 2:
            raise
    middle = len(names) // 2
    a, b = (batch_beliefs(case, half, mass) for half in (names[:middle], names[middle:]))
    return Beliefs(a.log_evidence, *[first | second for first, second in zip(a[1:], b[1:])])


def batch_summaries(case: Scenario, names: Sequence[str]) -> Beliefs:
    """The same with the mean and the sd of each numeric node, or NaN if those are refused."""
    moments = (beliefs := batch_beliefs(case, names)).moments
    for name, chances in beliefs.probabilities.items():
        if (values := (node := case.original.nodes[name]).values) is None:
            continue
        if name not in case.structure.open_valued:
            moments[name] = np.array(mean_and_sd(chances, values[:, None]))
            continue
        from bnet.inference.intervals import Summary

        own, refused = Summary(node, chances, case), np.full((2, chances.shape[1]), np.nan)
        moments[name] = np.array([own.mean, own.sd]) if own.has_moments else refused
    return beliefs


@np.errstate(invalid="ignore")
def _beliefs(case: Scenario, names: Sequence[str], tail: float) -> Beliefs:
    structure, count = case.structure, row_count(case)
    variables = {name: structure.variables[name] for name in names}
    found = Beliefs(np.empty(count), {}, {}, {})
    for name, variable in variables.items():
        if variable in structure.inputs:
            found.moments[name] = np.empty((4, count))
        else:
            found.probabilities[name] = np.empty((structure.sizes[variable], count))
    for rows, answer in parts(case, Request(tuple([(v,) for v in variables.values()]))):
        found.log_evidence[rows] = answer.log_total
        for name, moments in found.moments.items():
            own = answer.components(variables[name])
            moments[:, rows] = own.mean, own.variance**0.5, *own.interval(tail)
            moments[:, rows][:, found.log_evidence[rows] == -math.inf] = np.nan
        for name, probabilities in found.probabilities.items():
            table = answer.joint((variables[name],))
            probabilities[:, rows] = answer.posterior(table)
            if answer.semiring is not LINEAR:
                if name not in found.exact_logs:
                    found.exact_logs[name] = np.full(probabilities.shape, np.nan)
                found.exact_logs[name][:, rows] = answer.log_posterior(table)
    for name, logs in found.exact_logs.items():
        np.copyto(logs, LOG.of(found.probabilities[name]), where=np.isnan(logs))
    return found


def batch_splits(case: Scenario, event: Event) -> Array:
    """ln P(event, findings) and ln P(not event, findings), each accurate however small."""
    asked = literal(case, event)
    scope, splits = (asked.variable,), np.empty((2, row_count(case)))
    for rows, answer in parts(asked.case, Request((scope,))):
        splits[:, rows] = asked.split(answer.log_joint(scope))
    return splits


def log_event_split(case: Scenario, event: Event) -> Array:
    """`batch_splits` for one case, whose findings must be possible."""
    if (logs := batch_splits(case, event)[:, 0]).max() == -math.inf:
        raise impossible(case)
    return logs
