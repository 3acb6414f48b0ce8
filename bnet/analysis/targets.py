"""What a question is about: nodes, expressions such as `A + B`, an event, or a quantity's mean."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple, TypeAlias, Unpack, assert_never

import numpy as np

from bnet.errors import EvidenceError, QueryError
from bnet.findings.conditions import Options, read_conditions
from bnet.findings.kinds import Finding, Holds, Observed, Reading, Weighted, event_findings
from bnet.findings.parsing import Given, listed, looks_like_event, plain_findings, read_findings
from bnet.inference import Scenario, scenario
from bnet.inference.conditioning import for_findings
from bnet.inference.structure import open_valued
from bnet.model import (
    AllOf,
    Event,
    Helper,
    In,
    Kind,
    MeanQuestion,
    Measured,
    Network,
    Node,
    Question,
    mentioned,
)
from bnet.model.names import Names, find_nodes, match_name

_OPERATOR = re.compile(r"[-+*/^(<>]")
# Such as "Condition=present", {"Condition": "present"}, "X>3", "P(A = a | B = b)" or "E(Loss)".
Target: TypeAlias = str | Mapping[str, object]

_QUESTION = re.compile(r"\s*[PE] ?\(")


def asked(
    network: Network, given: Given, options: Options, *groups: Names
) -> tuple[Scenario, list[list[str]]]:
    """The scenario, with a node for each expression, and the names in each group of targets."""
    added: dict[str, Node] = {}
    names = [target_names(network, targets, added) for targets in groups]
    if added:
        from bnet.compiler import with_helpers  # a question about plain nodes needs no compiler

        # The findings may use parameters, which a network with more nodes no longer has.
        given, forced = read_findings(network, given), read_findings(network, options.get("do"))
        network = with_helpers(network, [name for node in added.values() for name in node.parents])
        network, options = network.with_nodes(added.values()), {**options, "do": forced}
    return scenario(network, given, **options), names


def open_decisions(network: Network, given: Given, options: Options, targets: Names) -> list[str]:
    """The decisions that no finding fixes, among some targets or in their expressions."""
    fixed = {action.node for action in read_conditions(network, given, **options).interventions}
    expressions: dict[str, Node] = {}
    used = target_names(network, targets, expressions)
    used += [name for node in expressions.values() for name in node.parents]
    used += [name for helper in used if isinstance(helper, Helper) for name in helper.reads]
    return [name for name in dict.fromkeys(used) if name in network.decisions and name not in fixed]


def knowing(network: Network, given: Given) -> tuple[Network, Given]:
    """With the helpers of the findings, which may say where a value lies in its interval."""
    if given is None or not (isinstance(network, Network) and open_valued(network)):
        return network, given
    given = listed(given)
    return for_findings(network, read_findings(network, given)), given


def single(case: Scenario, text: str, names: list[str]) -> Node:
    if len(names) > 1:
        raise QueryError(
            f"`{text}` is a repeated node", help=f"name one member, such as {names[0]}"
        )
    return case.original.nodes[names[0]]


def target_names(network: Network, targets: Names, added: dict[str, Node]) -> list[str]:
    """Each expression also goes into `added`, as a node."""
    if targets is None:
        return network.derived(_chance_and_decision_nodes)
    nodes, names = network.nodes, dict[str, None]()
    texts = [targets] if isinstance(targets, str) or not isinstance(targets, Iterable) else targets
    for text in map(str, texts):
        try:
            found = find_nodes(network, text)
        except QueryError:
            if not _is_expression(network, text):
                raise
            added[text], names[text] = _expression(network, text), None
            continue
        for name in found:
            if nodes[name].kind is Kind.UTILITY:
                raise QueryError(f"`{name}` is a utility", help=f"ask for its mean, 'E({name})'")
            names[name] = None
    return list(names)


def _chance_and_decision_nodes(network: Network) -> list[str]:
    return [name for name, node in network.declared.items() if node.kind is not Kind.UTILITY]


def _is_expression(network: Network, text: str) -> bool:
    """A misspelt name may hold a dash or a bracket too, and is better met with the nearest name."""
    words = re.findall(r"[^\W\d][\w.]*", text)
    known = {name.partition("[")[0] for name in (*network.nodes, *network.repeats)}
    is_plain_name = not re.search(r"[+*^(<>]|\s[-/]\s", text) and not known.issuperset(words)
    return bool(_OPERATOR.search(text)) and not is_plain_name


def _expression(network: Network, text: str) -> Node:
    from bnet.compiler import compile_expression

    if re.match(r"\s*[PE] ?\(", text):
        hint = "give it alone, in one pair of quotes; in Python, call bnet.ask"
        raise QueryError(f"`{text}` is a question, where a node is needed", help=hint)
    return compile_expression(network, text)._replace(name=text)


class Subject(NamedTuple):
    """A question, with its own conditions among the scenario's findings."""

    label: str  # an event as typed, or the whole of `E(...)`
    question: Question | MeanQuestion
    scenario: Scenario

    @property
    def is_mean(self) -> bool:
        return isinstance(self.question, MeanQuestion)

    @property
    def nodes(self) -> list[str]:
        """Those that it asks about, without its conditions."""
        if isinstance(self.question, MeanQuestion):
            return [name for term in self.question.terms for name in term.nodes]
        return list(mentioned(self.question.event))


def title(label: str, is_mean: bool) -> str:
    return label if is_mean else f"P({label})"


def subject(network: Network, target: Target, given: Given, **options: Unpack[Options]) -> Subject:
    from bnet.compiler import with_helpers

    network, given = knowing(network, given)
    label, question = read_target(network, target)
    network = with_helpers(network, question.nodes)
    conditions = event_findings(network, question.given)
    return Subject(label, question, scenario(network, [conditions, given], **options))


def read_target(network: Network, target: Target) -> tuple[str, Question | MeanQuestion]:
    from bnet.compiler import compile_question

    if isinstance(target, str):
        if (name := match_name(network, target) or "") in network.nodes:
            raise _no_state(network, name)
        if _QUESTION.match(target):
            question, text = compile_question(network, target), target.strip()
            is_mean = isinstance(question, MeanQuestion)
            return text if is_mean else text[text.index("(") + 1 : -1], question
    try:
        findings = plain_findings(network, target)
    except EvidenceError as error:
        if not isinstance(target, str):
            raise
        try:
            return target.strip(), compile_question(network, f"P({target})")
        except QueryError:
            if looks_like_event(network, target):
                raise
            raise error from None
    if len(findings) == 1:
        return findings[0].label, Question(_event(findings[0]))
    label = target if isinstance(target, str) else ", ".join(f.label for f in findings)
    return label, Question(AllOf(tuple(map(_event, findings))))


def _no_state(network: Network, name: str) -> QueryError:
    node = network.nodes[name]
    ways = [f"{name}={node.states[0]}"] if node.states else []
    ways += [f"'E({name})'"] if node.values is not None or not node.states else []
    return QueryError(f"say what to follow of `{name}`", help=f"write {' or '.join(ways)}")


def _event(finding: Finding) -> Event:
    match finding:
        case Observed():
            return In(finding.node, frozenset([finding.state]))
        case Weighted():
            return In(finding.node, frozenset(np.flatnonzero(finding.weights).tolist()))
        case Reading():
            return Measured(finding.node, finding.value)
        case Holds():
            return finding.event
        case _:
            assert_never(finding)
