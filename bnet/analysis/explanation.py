"""Follows a posterior finding by finding."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Unpack

import numpy as np

from bnet.analysis.records import Records
from bnet.analysis.target import Subject, Target, subject
from bnet.errors import TooLarge
from bnet.inference import Given, Options, posteriors
from bnet.inference.events import event_findings, log_event_split, split_probability
from bnet.inference.prefixes import log_splits
from bnet.model import In, Network, Not, atoms

_SAME_RATIO = 1e-9  # as a difference of logarithms


class Step(NamedTuple):
    """A ratio is None when the target was certain already, and infinite when it becomes so."""

    finding: str
    likelihood_ratio: float | None  # given the findings before it
    posterior: float
    ratio_alone: float | None  # set only when the findings before it have changed its ratio


@dataclass(frozen=True)
class Explanation(Records):
    target: str
    prior: float
    steps: list[Step]
    log10_odds: list[float]  # the prior's, then after each step; these never overflow
    nodes: list[str]  # that each step observes

    def records(self) -> list[Step]:
        return self.steps


def explain(
    network: Network, target: Target, given: Given = None, **options: Unpack[Options]
) -> Explanation:
    """The prior of a target such as `Condition=present`, and what each finding does to it."""
    label, event, case = about = subject(network, target, given, **options)
    splits = log_splits(case, event)
    odds = [float(holds) - float(fails) for holds, fails in splits]
    steps = []
    for number, (finding, alone) in enumerate(zip(case.findings, _ratios_alone(about, odds[0]))):
        ratio = odds[number + 1] - odds[number]
        is_changed = abs(ratio - alone) > _SAME_RATIO * (1 + min(abs(alone), abs(odds[number])))
        posterior = split_probability(splits[number + 1])
        steps.append(
            Step(finding.label, _exp(ratio), posterior, _exp(alone) if is_changed else None)
        )
    log10_odds = [value / math.log(10) for value in odds]
    nodes = [finding.node for finding in case.findings]
    return Explanation(label, split_probability(splits[0]), steps, log10_odds, nodes)


def _exp(log: float) -> float | None:
    return None if math.isnan(log) else math.inf if log > 709.78 else math.exp(log)


def _ratios_alone(about: Subject, prior_odds: float) -> list[float]:
    """The logarithm of each finding's likelihood ratio, were it the first. NaN where unknown."""
    _, event, case = about
    if math.isinf(prior_odds):
        return [math.nan] * len(case.findings)
    names = [f.node for f in case.findings if f.value is None and f.event is None]
    sides = []
    try:
        if all(isinstance(atom, In) for atom in atoms(event)):
            for side in (event, Not(event)):
                assumed = case.with_findings(event_findings(case.network, [("", side)]))
                sides.append(posteriors(assumed, names))
        ratios = []
        for finding in case.findings:
            if sides and finding.node in sides[0]:
                beliefs = np.array([side[finding.node].probabilities for side in sides])
                chances = (
                    beliefs[:, finding.state]
                    if finding.weights is None
                    else beliefs @ finding.weights
                )
                if chances.min() > 1e-290:
                    ratios.append(math.log(chances[0]) - math.log(chances[1]))
                    continue
            holds, fails = log_event_split(case.with_findings([finding]), event).tolist()
            ratios.append(holds - fails - prior_odds)
    except TooLarge:  # without the other findings, the network can be much harder
        return [math.nan] * len(case.findings)
    return ratios
