"""Reads findings, as text from the command line or as Python values."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Set
from numbers import Integral, Real
from typing import Any, TypeAlias, cast

import numpy as np

from bnet.diagnostics import listing
from bnet.errors import EvidenceError, note
from bnet.findings.kinds import Finding, Observed, Randomised, Reading, Weighted, event_findings
from bnet.model import ROW_TOLERANCE, Array, Kind, Network, Node, member_of, state_number
from bnet.model.arrays import has_labels
from bnet.model.names import (
    find_state,
    match_name,
    match_range,
    match_state,
    range_name,
    unknown_node,
)

# A mapping from nodes to values, a text such as "Test=positive", or a list of either.
Given: TypeAlias = "Mapping[str, Any] | str | Finding | Iterable[Given] | None"
# A name with its value, and whether the value is ruled out.
_Statement: TypeAlias = tuple[str, Any, bool]


def listed(given: Given) -> Given:
    """Findings that can be read more than once, even if they came from a generator."""
    return list(cast(Iterator[Any], given)) if hasattr(given, "__next__") else given


def read_findings(network: Network, given: Given) -> list[Finding]:
    findings = []
    for part in _parts(given):
        if isinstance(part, Finding):
            findings.append(part)
        elif isinstance(part, str):
            findings += _read_text(network, part)
        else:
            findings += plain_findings(network, part)
    return findings


def read_actions(network: Network, do: Given) -> list[Finding]:
    """As `read_findings`, but a single node may have a probability for each of some states."""
    actions: list[Finding] = []
    for part in _parts(do):
        if isinstance(part, Finding) or (isinstance(part, str) and not _has_weights(part)):
            actions += read_findings(network, part)
            continue
        for name, value, negated in _statements(network, part):
            node = network.nodes.get(name)
            if node and node.states and not negated and _is_policy(node, value):
                actions.append(_policy(node, value))
            else:
                actions += read_findings(network, part if negated else {name: value})
    return actions


def _has_weights(text: str) -> bool:
    return ":" in text.partition("=")[2]


def _is_policy(node: Node, value: Any) -> bool:
    if isinstance(value, str):
        return ":" in value and match_state(node, value) is None
    return isinstance(value, Iterable)


def _policy(node: Node, value: Any) -> Randomised:
    weights = state_weights(node, value, "policy")
    if abs((total := weights.sum()) - 1) > ROW_TOLERANCE:
        raise EvidenceError(f"the policy for `{node.name}` adds up to {total:.10g}, not 1")
    return Randomised(_weights_label(node, weights), node.name, weights / total)


def _weights_label(node: Node, weights: Array) -> str:
    return f"{node.name}=" + ",".join(f"{s}:{w:g}" for s, w in zip(node.states, weights))


def _read_text(network: Network, text: str) -> list[Finding]:
    """Any event is a finding too, where the text is no plainer one."""
    try:
        return plain_findings(network, text)
    except EvidenceError as error:
        plain_fault = error
    from bnet.compiler import compile_event

    try:
        return event_findings(network, [(text.strip(), compile_event(network, text))])
    except EvidenceError:
        if looks_like_event(network, text):
            raise
    raise plain_fault


def parameters_in(network: Network, given: Given, are_set: bool = False) -> frozenset[str]:
    """The parameters that findings use, as in `Level > cut`. Findings move with their values."""
    from bnet.compiler import compile_question

    names: frozenset[str] = frozenset()
    for part in _parts(given):
        if isinstance(part, str) and any(
            name.partition("[")[0] in part for name in network.parameters
        ):
            try:
                (read_actions if are_set and _has_weights(part) else plain_findings)(network, part)
            except EvidenceError:
                _read_text(network, part)  # its faults are those of a finding
                names |= compile_question(network, f"P(0 < 1 | {part})").parameters
    return names


def looks_like_event(network: Network, text: str) -> bool:
    """Which of two faults will make more sense to the one who wrote the text."""
    is_named = match_name(network, text.partition("=")[0].removesuffix("!")) is not None
    signs = r" and | or " if is_named else r" and | or | in |[<>(+*]|^not "
    return re.search(signs, text) is not None


def plain_findings(network: Network, part: str | Mapping[Any, Any]) -> list[Finding]:
    """Those of a dict or of a text such as `Test=positive`, but no events."""
    findings, nodes = [], network.nodes
    for name, value, negated in _statements(network, part):
        if name in nodes:
            pairs = [(nodes[name], value)]
        else:
            pairs = member_values(name, [nodes[m] for m in network.repeats[name]], value)
        findings += [_finding(n, item, negated) for n, item in pairs if not is_blank(n, item)]
    return findings


def read_likelihoods(network: Network, likelihood: Given) -> list[Finding]:
    findings: list[Finding] = []
    for part in _parts(likelihood):
        if isinstance(part, Finding):
            findings.append(part)
            continue
        for name, value, negated in _statements(network, part):
            node = network.nodes.get(name)
            if node is None or node.kind is not Kind.DISCRETE or negated:
                raise EvidenceError(
                    f"a likelihood for `{name}` cannot be read",
                    help="it takes one chance node with states, as in xray=yes:0.8,no:0.2",
                )
            weights = state_weights(node, value)
            findings.append(Weighted(_weights_label(node, weights), name, weights))
    return findings


def _parts(given: Any) -> Iterator[str | Mapping[Any, Any] | Finding]:
    if hasattr(given, "columns") and hasattr(given, "shape") and len(given.shape) == 2:
        hint = "pass one of its rows, or give the whole frame to `score`"
        raise EvidenceError("a frame holds many cases, and findings are one case", help=hint)
    if isinstance(given, str | Finding) or hasattr(given, "items"):
        yield given
    elif isinstance(given, Iterable):
        for part in given:
            yield from _parts(part)
    elif given is not None:
        raise EvidenceError(f"{given!r} is not a finding", help='write {"Test": "positive"}')


def _statements(network: Network, part: str | Mapping[Any, Any]) -> Iterator[_Statement]:
    if isinstance(part, str):
        left, sign, value = part.partition("=")
        if sign and ".." in left and (members := match_range(network, left.removesuffix("!"))):
            yield from ((member, value, left.endswith("!")) for member in members)
        else:
            yield _split(network, part)
        return
    for key, value in part.items():
        name = match_name(network, str(key))
        if not (names := match_range(network, str(key)) if name is None else [name]):
            raise unknown_node(network, str(key), EvidenceError)
        if value is not None:
            yield from ((each, value, False) for each in names)


def _split(network: Network, text: str) -> _Statement:
    """Names may hold `=` themselves, so every place to split is tried, exact names first."""
    readings = []
    for sign in re.finditer("=", text):
        left, right = text[: sign.start()], text[sign.end() :]
        readings.append((left, right, False))
        if left.endswith("!"):
            readings.append((left[:-1], right, True))
    if not readings:
        raise EvidenceError(
            f"`{text}` is not a finding",
            help="write Node=state with no spaces; the nodes to ask about go before --given",
        )
    named = []
    for left, right, negated in readings:
        if (name := match_name(network, left)) is not None:
            exact_state = name in network.nodes and right in network.nodes[name].states
            named.append((name != left, not exact_state, name, right, negated))
    if not named:
        raise unknown_node(network, readings[0][0].removesuffix("!"), EvidenceError)
    return min(named, key=lambda reading: reading[:2])[2:]


def _finding(node: Node, value: Any, negated: bool) -> Finding:
    name, states = node.name, node.states
    if isinstance(value, str) and value in states and not negated:
        return Observed(f"{name}={value}", name, states.index(value))
    if node.kind is Kind.GAUSSIAN:
        return _reading(node, value, negated)
    if node.kind is Kind.UTILITY:
        hint = f"ask for its mean with E({name})"
        raise EvidenceError(f"`{name}` is a utility, which cannot be observed", help=hint)
    if negated:
        weights = np.ones(len(states))
        excluded = [find_state(node, item) for item in items(node, value)]
        weights[excluded] = 0
        return Weighted(f"{name}!={','.join(states[s] for s in excluded)}", name, weights)
    if not isinstance(value, str) and isinstance(value, Iterable):
        raise EvidenceError(
            f"`{name}` is a single node, so it takes one state",
            help="uncertain evidence is given as a likelihood",
        )
    return _finding(node, states[find_state(node, value)], False)


def _reading(node: Node, value: Any, negated: bool) -> Finding:
    number = None if negated else state_number(str(value).strip())
    if number is None:
        comma = re.fullmatch(r"\s*-?\d+,\d+\s*", str(value))
        raise EvidenceError(
            f"`{node.name}` is Gaussian, so a finding is one value, not `{'!=' * negated}{value}`",
            help="write a decimal point, not a comma"
            if comma
            else f"write {node.name}=3.2, or a cut-off such as '{node.name} > 3'",
        )
    return Reading(f"{node.name}={number:.15g}", node.name, number)


def is_blank(node: Node, value: object) -> bool:
    """Whether a value stands for no finding, as None, NaN and the NA of pandas do."""
    if isinstance(value, str):
        return False
    is_missing = (isinstance(value, Real) and value != value) or type(value).__name__ == "NAType"
    if is_missing and (lost := {"None", "NA", "N/A", "null", "nan", "NaN"} & set(node.states)):
        raise EvidenceError(
            f"`{node.name}` is given as {value}: either no finding, or its state `{min(lost)}`",
            help="pandas turns such states into NaN, unless it reads with keep_default_na=False",
        )
    return is_missing or value is None


def items(node: Node, text: str) -> list[str]:
    """Split at commas, except those inside a state's name."""
    if match_state(node, text) is not None:
        return [text]
    pieces = text.split(",")
    most = max([state.count(",") for state in node.states], default=0)
    found, start = [], 0
    while start < len(pieces):
        for stop in range(min(start + most + 1, len(pieces)), start, -1):
            item = ",".join(pieces[start:stop])
            if stop == start + 1 or item in node.states or item.rpartition(":")[0] in node.states:
                break
        found.append(item)
        start = stop
    return found


def member_values(name: str, members: list[Node], value: Any) -> list[tuple[Node, Any]]:
    """Values for a repeat: by their labels, or for its first members from a list or from counts."""
    runs: list[tuple[Any, Any]]
    if isinstance(value, str):
        runs = [_run(members[0], item) for item in items(members[0], value)]
        is_value = match_state(members[0], value) is not None or state_number(value) is not None
        if is_value and len(members) > 1:
            whole = range_name([member.name for member in members])
            note(
                f"one value for `{name}` goes to {members[0].name} alone; "
                f"write {whole} for them all"
            )
    elif has_labels(value):
        runs = list(value.items())
        if (pairs := _by_member(name, members, runs, isinstance(value, Mapping))) is not None:
            return pairs
    elif isinstance(value, Set):
        raise EvidenceError(f"the values of `{name}` are a set, which has no order")
    else:
        runs = [(item, 1) for item in (value if isinstance(value, Iterable) else [value])]
    for state, count in runs:
        if not isinstance(count, Integral) or int(count) < 0:
            raise EvidenceError(f"the count of `{name}={state}` is `{count}`, not a whole number")
    if (total := sum(count for _, count in runs)) > len(members):
        raise EvidenceError(
            f"`{name}` has {len(members):,} members, but {total:,} values are given",
            help=f"if a parameter sets their number, raise it, as in --set n={total}",
        )
    return list(zip(members, [state for state, count in runs for _ in range(count)]))


def _run(node: Node, item: str) -> tuple[str | None, int | str]:
    """A state and how many members in a row have it, as in `H:631`. `?` skips members."""
    state, colon, count = item.rpartition(":")
    if not colon or match_state(node, item) is not None:
        state, count = item, "1"
    is_skipped = state.strip() == "?" and match_state(node, state) is None
    is_whole = re.fullmatch(r"\s*[0-9]{1,30}\s*", count)
    return None if is_skipped else state, int(count) if is_whole else count


def _by_member(
    name: str, members: list[Node], pairs: list[tuple[Any, Any]], is_dict: bool
) -> list[tuple[Node, Any]] | None:
    """The values if their labels are members or indices, and None if they are states to count."""
    by_label: dict[object, Node] = {member.name: member for member in members}
    for member in members:
        if found := member.member or member_of(member.name):
            by_label[found.indices if found.indices[1:] else found.indices[0]] = member
    are_members = all(label in by_label for label, _ in pairs)
    are_counts = all(match_state(members[0], label) is not None for label, _ in pairs)
    are_counts &= not are_members or all(isinstance(count, Integral) for _, count in pairs)
    if are_counts and (is_dict or not are_members):
        return None
    if are_members and not (are_counts and pairs):
        return [(by_label[label], value) for label, value in pairs]
    labels = listing(str(label) for label, _ in pairs)
    fault = "could be its members or its states" if are_counts else "are neither members nor states"
    raise EvidenceError(
        f"the labels of the values for `{name}`, {labels}, {fault}",
        help="pass a list for the members in order, or a dict of counts by state",
    )


def state_weights(node: Node, value: Any, what: str = "likelihood") -> Array:
    """In a policy, the states that are left out have 0."""
    pairs: list[tuple[Any, Any]]
    if isinstance(value, str):
        pairs = [item.rpartition(":")[::2] for item in items(node, value)]
    elif has_labels(value, node.states):
        pairs = list(value.items())
    else:
        numbers = list(value) if isinstance(value, Iterable) and not isinstance(value, Set) else []
        pairs = list(zip(node.states, numbers)) if len(numbers) == len(node.states) else []
    example = ",".join(f"{state}:0.5" for state in node.states[:4])
    hint = f"give each state a number, with decimal points, as in {node.name}={example}"
    if not pairs or any(state == "" and "" not in node.states for state, _ in pairs):
        raise EvidenceError(f"the {what} for `{node.name}` cannot be read", help=hint)
    weights = np.full(len(node.states), math.nan)
    for state, text in pairs:
        place, weight = find_state(node, state), state_number(str(text).strip())
        if weight is None or weight < 0:
            kind = "probability" if what == "policy" else what
            raise EvidenceError(f"`{text}` is not a {kind}: a number, 0 or more", help=hint)
        if not weight and re.match(r"[^eE]*[1-9]", str(text)):
            raise EvidenceError(f"the likelihood {text} is too small to be held", help="scale them")
        if not math.isnan(weights[place]):
            raise EvidenceError(f"the {what} for `{node.name}` gives `{state}` twice")
        weights[place] = weight
    if what == "policy":
        return np.where(np.isnan(weights), 0, weights)
    if missing := [state for state, weight in zip(node.states, weights) if math.isnan(weight)]:
        raise EvidenceError(f"the likelihood for `{node.name}` lacks {listing(missing)}", help=hint)
    return weights
