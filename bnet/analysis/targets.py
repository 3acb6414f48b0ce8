"""What is asked about: nodes, expressions such as `A + B`, an event, or a question."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple, TypeAlias, Unpack, assert_never

import numpy as np

from bnet import inference
from bnet.analysis.worlds import World
from bnet.errors import EvidenceError, QueryError
from bnet.findings.conditions import Options
from bnet.findings.kinds import Finding, Holds, Observed, Reading, Weighted
from bnet.findings.parsing import Given, listed, looks_like_event, plain_findings, read_findings
from bnet.inference import Scenario
from bnet.inference.conditioning import for_findings
from bnet.inference.structure import open_valued
from bnet.model import (
    AllOf,
    AnyQuestion,
    Array,
    Event,
    In,
    Kind,
    MeanQuestion,
    Measured,
    Network,
    Node,
    Question,
    TailQuestion,
)
from bnet.model.names import Names, find_nodes, match_name
from bnet.numerals import probability_text, significant

_OPERATOR = re.compile(r"[-+*/^(<>]")
# Such as "Condition=present", {"Condition": "present"}, "X>3", "P(A = a | B = b)" or "E(Loss)".
Target: TypeAlias = str | Mapping[str, object]

# What a number is, which is also its key in JSON.
Measure: TypeAlias = Literal["probability", "expectation", "value"]

_QUESTION = re.compile(r'[^="]*?(?<![\w.])(P|E|quantile|tail_mean) ?\(')


def is_question(network: Network, target: object) -> bool:
    """Whether it is a text with `P(...)` or one of its kin in it."""
    if not (isinstance(target, str) and _QUESTION.match(target)):
        return False
    names = target, re.split("[=<>!]", target)[0].strip()  # as in `Vitamin E (mg)=low`
    return not any(match_name(network, name) for name in names)


def is_event(network: Network, text: str) -> bool:
    """Whether it reads `Node=state`, and so is neither a node nor an expression."""
    return "=" in text and not (match_name(network, text) or _is_expression(network, text))


def several(target: Target | Sequence[Target] | None) -> dict[str, Target | None]:
    """One target or a list of them, each by its text as typed."""
    if target is None or isinstance(target, str | Mapping) or not isinstance(target, Iterable):
        target = [] if target is None else [target]
    found: dict[str, Target | None] = {}
    for own in target:
        pairs = own.items() if isinstance(own, Mapping) else None
        found[str(own) if pairs is None else ", ".join(f"{k}={v}" for k, v in pairs)] = own
    return found or {"expected utility": None}


def asked(
    network: Network, given: Given, options: Options, *groups: Names
) -> tuple[Scenario, list[list[str]]]:
    """The scenario, with a node for each expression, and the names in each group of targets."""
    added: dict[str, Node] = {}
    names = [target_names(network, targets, added) for targets in groups]
    every = [name for own in names for name in own]
    return World(network, given, options, every, added=added.values()).scenario(), names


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
    """Each expression and each utility also goes into `added`, as a node."""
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
                from bnet.syntax.spelling import quoted

                added[name] = _expression(network, quoted(name))._replace(name=name)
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

    if is_question(network, text):
        hint = "give it alone, in one pair of quotes; in Python, call bnet.ask"
        raise QueryError(f"`{text}` is a question, where a node is needed", help=hint)
    return compile_expression(network, text)._replace(name=text)


def measure_of(question: AnyQuestion | None) -> Measure:
    if isinstance(question, Question):
        return "probability"
    return "expectation" if isinstance(question, MeanQuestion) else "value"


def title(label: str, measure: Measure) -> str:
    return f"P({label})" if measure == "probability" else label


def number_text(value: float, measure: Measure) -> str:
    return probability_text(value) if measure == "probability" else significant(value)


class Subject(NamedTuple):
    """One question, with its own conditions among the scenario's."""

    label: str  # an event as typed, or the whole of any other question
    question: AnyQuestion
    scenario: Scenario

    def levels(self) -> Array:
        """By row: the answer, or a probability's log odds, which neither underflow nor round to 1.

        They are NaN where the findings are impossible.
        """
        match question := self.question:
            case MeanQuestion():
                return inference.batch_expectations(self.scenario, question.terms)
            case TailQuestion():
                return inference.batch_tails(self.scenario, question)
        holds, fails = inference.batch_splits(self.scenario, question.event)
        with np.errstate(invalid="ignore"):
            return np.asarray(holds - fails)

    def level(self) -> float:
        """The same for one case, whose findings must be possible."""
        if isinstance(self.question, MeanQuestion):
            return inference.expectation(self.scenario, self.question.terms)
        if math.isnan(level := self.levels().item()):
            raise inference.impossible(self.scenario)
        return level


def subject(
    network: Network,
    target: Target,
    given: Given,
    in_turn: bool = False,
    **options: Unpack[Options],
) -> Subject:
    network, given = knowing(network, given)
    label, question = read_target(network, target)
    world = World(network, given, options, question.nodes, question.given, in_turn=in_turn)
    return Subject(label, question, world.scenario())


def read_target(network: Network, target: Target, exact: bool = False) -> tuple[str, AnyQuestion]:
    from bnet.compiler import compile_question

    if isinstance(target, str):
        if (name := match_name(network, target) or "") in network.nodes:
            raise _no_state(network, name)
        if is_question(network, target):
            question, text = compile_question(network, target, exact), target.strip()
            if not isinstance(question, Question):
                return text, question
            wrapped = len(text) - len(text.lstrip("( "))
            inner = text[text.index("(", wrapped) + 1 :]
            return inner.rsplit(")", text[:wrapped].count("(") + 1)[0], question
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
