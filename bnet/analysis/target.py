"""The event whose probability an analysis follows."""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias, Unpack

import numpy as np

from bnet.compiler import compile_question
from bnet.errors import EvidenceError, QueryError
from bnet.inference import Finding, Given, Options, Scenario, scenario
from bnet.inference.events import event_findings
from bnet.inference.findings import read_findings
from bnet.model import AllOf, Event, In, Measured, Network
from bnet.model.names import match_name

# Such as "Condition=present", {"Condition": "present"}, "X>3" or "P(A = a | B = b)".
Target: TypeAlias = str | Mapping[str, Any]


class Subject(NamedTuple):
    label: str
    event: Event
    scenario: Scenario


def subject(network: Network, target: Target, given: Given, **options: Unpack[Options]) -> Subject:
    if isinstance(target, str) and (name := match_name(network, target) or "") in network.nodes:
        states = network.nodes[name].states
        example = f"{name}={states[0]}" if states else f"{name}>0"
        raise QueryError(f"say which state of `{name}` to follow", help=f"write {example}")
    if isinstance(target, str) and target.lstrip().startswith(("P(", "P (")):
        text = target.strip()
    else:
        try:
            findings = read_findings(network, target)
        except EvidenceError:
            if not isinstance(target, str) or not _reads_as_event(network, target):
                raise
            text = f"P({target})"
        else:
            events = tuple(map(_event, findings))
            event = events[0] if len(events) == 1 else AllOf(events)
            label = target if isinstance(target, str) and events[1:] else None
            label = label or ", ".join(finding.label for finding in findings)
            return Subject(label, event, scenario(network, given, **options))
    question = compile_question(network, text)
    case = scenario(network, [event_findings(network, question.given), given], **options)
    return Subject(text[text.index("(") + 1 : -1], question.event, case)


def _reads_as_event(network: Network, text: str) -> bool:
    """Whether a text that is no finding is better judged as an event."""
    return (
        match_name(network, text.partition("=")[0].removesuffix("!")) is None
        and any(sign in text for sign in ("<", ">", "(", " in "))
    ) or any(word in text for word in (" and ", " or "))


def _event(finding: Finding) -> Event:
    if finding.value is not None:
        return Measured(finding.node, finding.value)
    weights = np.ones(0) if finding.weights is None else finding.weights
    states = np.flatnonzero(weights).tolist() if finding.state is None else [finding.state]
    return In(finding.node, frozenset(states))
