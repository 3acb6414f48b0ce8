"""The probability of an event, given findings that may be events too."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from bnet.engine import LOG, Array
from bnet.errors import QueryError
from bnet.inference.clashes import impossible
from bnet.inference.findings import Finding
from bnet.inference.gates import GateBuilder
from bnet.inference.layout import Request
from bnet.inference.results import normal_above, shares
from bnet.inference.scenario import Scenario
from bnet.inference.task import Task
from bnet.model import AllOf, AnyOf, Event, In, Measured, Network, Not, Threshold, atoms


def event_findings(network: Network, conditions: Iterable[tuple[str, Event]]) -> list[Finding]:
    """The conditions of a question as findings, each in its simplest form."""
    findings = []
    for label, event in conditions:
        if isinstance(event, Measured):
            findings.append(Finding(label, event.node, value=event.value))
        elif isinstance(event, In) and len(event.states) == 1:
            findings.append(Finding(label, event.node, min(event.states)))
        elif isinstance(event, In):
            weights = np.zeros(len(network.nodes[event.node].states))
            weights[list(event.states)] = 1
            findings.append(Finding(label, event.node, weights=weights))
        elif isinstance(event, AllOf) and not all(isinstance(atom, In) for atom in atoms(event)):
            findings += event_findings(network, [(label, part) for part in event.events])
        else:
            for atom in atoms(event):
                if not isinstance(atom, In):
                    raise QueryError(
                        f"the condition `{label}` has no exact answer: the posterior would not "
                        "be a mixture of normals",
                        help=f"give the Gaussian node one value, as in `{atom.node} = 3.2`",
                    )
            findings.append(Finding(label, "", event=event))
    return findings


def event_probability(scenario: Scenario, event: Event) -> float:
    """P(event | findings)."""
    return split_probability(log_event_split(scenario, event))


def split_probability(logs: Array) -> float:
    return shares(LOG.proportions(logs).tolist())[0]


def log_event_split(scenario: Scenario, event: Event) -> Array:
    """ln P(event, findings) and ln P(not event, findings), each accurate however small."""
    logs = attempt_split(scenario, event)
    if logs is None:
        raise impossible(scenario)
    return logs


def attempt_split(scenario: Scenario, event: Event) -> Array | None:
    """`log_event_split`, or None when the findings are impossible."""
    if scenario.contradictory:
        return None
    if isinstance(event, In):
        variable, holds = GateBuilder(scenario.lowered).literal(event)
    else:
        scenario = scenario.adding()
        event = _with_bands(scenario, event)
        variable, holds = GateBuilder(scenario.own_lowered()).literal(event)
    answer = Task(scenario, Request(keep=(variable,))).attempt(tiny_shares=True)
    if answer is None:
        return None
    if variable in scenario.observed:
        holds = holds[[scenario.observed[variable]]]
    logs = np.atleast_1d(answer.logs(answer.solution.total))
    return np.array([np.logaddexp.reduce(logs[part], initial=-np.inf) for part in (holds, ~holds)])


def _with_bands(scenario: Scenario, event: Event) -> Event:
    """Replace each Gaussian node by a helper variable for the band between two thresholds.

    Given the discrete parents of its group, the band depends on nothing else, so the helper's
    table comes from the posterior moments.
    """
    cuts: dict[str, set[float]] = {}
    for atom in atoms(event):
        if isinstance(atom, Measured):
            raise QueryError(
                f"`{atom.node}` is Gaussian, so any one value has probability 0",
                help=f"ask about a range, as in P({atom.node} > {atom.value:g})",
            )
        if isinstance(atom, Threshold) and atom.node not in scenario.measured:
            cuts.setdefault(atom.node, set()).add(atom.value)
    if cuts:
        from bnet.inference.gaussian import gaussian_groups

        lowered = scenario.own_lowered()
        for group in gaussian_groups(scenario, list(cuts)):
            asked = [moments for moments in group.moments() if moments[0] in cuts]
            if len(asked) > 1:
                raise QueryError(
                    f"an event about both `{asked[0][0]}` and `{asked[1][0]}` has no exact "
                    "answer, because they are correlated Gaussian nodes",
                    help="to compare them, add a node for their difference",
                )
            for name, means, variances in asked:
                table = _band_table(sorted(cuts[name]), means, variances)
                band = lowered.define(group.scope, table.reshape(*group.shape, -1))
                lowered.variables[name] = band

    def rewritten(event: Event) -> Event:
        if isinstance(event, Threshold):
            if event.node in scenario.measured:
                return AllOf(()) if scenario.measured[event.node] > event.value else AnyOf(())
            edges = sorted(cuts[event.node])
            return In(event.node, frozenset(range(edges.index(event.value) + 1, len(edges) + 1)))
        if isinstance(event, In | Measured):
            return event
        if isinstance(event, Not):
            return Not(rewritten(event.event))
        return replace(event, events=tuple(map(rewritten, event.events)))

    return rewritten(event)


def _band_table(edges: list[float], means: Array, variances: Array) -> Array:
    scores = (np.array([-math.inf, *edges, math.inf]) - means[:, None]) / variances[:, None] ** 0.5
    # Each band is measured from its nearer tail, where the difference loses nothing.
    from_above, from_below = -np.diff(normal_above(scores)), np.diff(normal_above(-scores))
    chances = np.where(scores[:, :-1] > 0, from_above, from_below)
    return np.asarray(np.maximum(chances, np.finfo(np.float64).tiny))
