"""Turns a network, evidence and a question into an engine problem, and the answer back."""

from bnet.inference.findings import Finding, Given
from bnet.inference.marginals import posteriors, query
from bnet.inference.questions import evidence, joint, log_evidence, log_joint
from bnet.inference.results import Joint, Marginal, Mixture, Posteriors
from bnet.inference.scenario import Options, Scenario, scenario

__all__ = [
    "Finding",
    "Given",
    "Joint",
    "Marginal",
    "Mixture",
    "Options",
    "Posteriors",
    "Scenario",
    "evidence",
    "joint",
    "log_evidence",
    "log_joint",
    "posteriors",
    "query",
    "scenario",
]
