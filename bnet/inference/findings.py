"""Reads findings, as text from the command line or as Python values."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from numbers import Integral
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from bnet.diagnostics import listing
from bnet.errors import EvidenceError, note
from bnet.model import Array, Event, Network, Node, state_number
from bnet.model.names import find_state, match_name, match_range, match_state, unknown_node
from bnet.model.repeats import range_name


class Finding(NamedTuple):
    """One piece of evidence. Exactly one of the fields after `node` is set."""

    label: str
    node: str  # empty for an event
    state: int | None = None  # the state observed
    weights: Array | None = None  # a likelihood for each state; 0 rules a state out
    value: float | None = None  # the value of a Gaussian node
    event: Event | None = None  # an event that holds


# A mapping from nodes to values, a text such as "Test=positive", or a list of either.
Given: TypeAlias = "Mapping[str, Any] | str | Finding | Iterable[Given] | None"


def listed(given: Given) -> Given:
    """Findings that can be read more than once, even if they came from a generator."""
    return list(given) if isinstance(given, Iterator) else given


def _nothing_known(_: Network) -> dict[tuple[str, object], Finding]:
    """By exact node and state, the findings that have been read before."""
    return {}


def read_findings(network: Network, given: Given) -> list[Finding]:
    known = network.derived(_nothing_known)
    if type(given) is dict:
        try:
            return [known[pair] for pair in given.items()]
        except (KeyError, TypeError):
            pass
    findings = []
    nodes = network.nodes
    for name, value, negated in _statements(network, given):
        if isinstance(value, Finding):
            findings.append(value)
        elif name in nodes:
            findings.append(finding := _finding(nodes[name], value, negated))
            if finding.state is not None:
                known[name, nodes[name].states[finding.state]] = finding
        else:
            members = [nodes[member] for member in network.repeats[name]]
            for member, item in zip(members, _sequence(name, members, value)):
                if item is not None:
                    findings.append(_finding(member, item, negated))
    return findings


def read_likelihoods(network: Network, likelihood: Given) -> list[Finding]:
    findings = []
    for name, value, negated in _statements(network, likelihood):
        node = network.nodes.get(name)
        if node is None or node.is_gaussian or negated:
            raise EvidenceError(
                f"a likelihood for `{name}` cannot be read",
                help="it takes one discrete node, as in xray=yes:0.8,no:0.2",
            )
        weights = _weights(node, value)
        pairs = ",".join(f"{state}:{weight:g}" for state, weight in zip(node.states, weights))
        findings.append(Finding(f"{name}={pairs}", name, weights=weights))
    return findings


def _statements(network: Network, given: Given) -> Iterator[tuple[str, Any, bool]]:
    """Each name with its value, and whether the value is ruled out."""
    if isinstance(given, str):
        left, sign, value = given.partition("=")
        if sign and (members := match_range(network, left.removesuffix("!"))):
            yield from ((member, value, left.endswith("!")) for member in members)
        else:
            yield _split(network, given)
    elif isinstance(given, Finding):
        yield given.node, given, False
    elif hasattr(given, "items"):
        for key, value in given.items():  # type: ignore[union-attr]
            name = match_name(network, str(key))
            if not (names := match_range(network, str(key)) if name is None else [name]):
                raise unknown_node(network, str(key), EvidenceError)
            if value is not None:
                yield from ((each, value, False) for each in names)
    elif isinstance(given, Iterable):
        for part in given:
            yield from _statements(network, part)
    elif given is not None:
        raise EvidenceError(f"{given!r} is not a finding", help='write {"Test": "positive"}')


def _split(network: Network, text: str) -> tuple[str, str, bool]:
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
        return Finding(f"{name}={value}", name, states.index(value))
    if not states:
        return _measurement(node, value, negated)
    if negated:
        weights = np.ones(len(states))
        excluded = [find_state(node, item) for item in _items(node, value)]
        weights[excluded] = 0
        return Finding(f"{name}!={','.join(states[s] for s in excluded)}", name, weights=weights)
    if not isinstance(value, str) and isinstance(value, Iterable):
        raise EvidenceError(
            f"`{name}` is a single node, so it takes one state",
            help="uncertain evidence is given as a likelihood",
        )
    return _finding(node, states[find_state(node, value)], False)


def _measurement(node: Node, value: Any, negated: bool) -> Finding:
    number = None if negated else state_number(str(value).strip())
    if number is None:
        comma = re.fullmatch(r"\s*-?\d+,\d+\s*", str(value))
        raise EvidenceError(
            f"`{node.name}` is Gaussian, so a finding is one value, not `{'!=' * negated}{value}`",
            help="write a decimal point, not a comma"
            if comma
            else f"write {node.name}=3.2; an interval as evidence has no exact answer",
        )
    return Finding(f"{node.name}={number:.15g}", node.name, value=number)


def _items(node: Node, text: str) -> list[str]:
    """Split at commas, except those inside a state's name."""
    if match_state(node, text) is not None:
        return [text]
    pieces = text.split(",")
    most = max([state.count(",") for state in node.states], default=0)
    items, start = [], 0
    while start < len(pieces):
        for stop in range(min(start + most + 1, len(pieces)), start, -1):
            item = ",".join(pieces[start:stop])
            if stop == start + 1 or item in node.states or item.rpartition(":")[0] in node.states:
                break
        items.append(item)
        start = stop
    return items


def _sequence(name: str, members: list[Node], value: Any) -> list[Any]:
    """The values for the first members of a repeated node, from a list or from counts."""
    runs: list[tuple[Any, Any]] = []
    if isinstance(value, str):
        for item in _items(members[0], value):
            state, colon, count = item.rpartition(":")
            counted = colon and match_state(members[0], item) is None
            is_whole = re.fullmatch(r"\s*[0-9]{1,30}\s*", count)
            runs.append((state, int(count) if is_whole else count) if counted else (item, 1))
    elif isinstance(value, Mapping):
        runs = list(value.items())
    else:
        runs = [(item, 1) for item in (value if isinstance(value, Iterable) else [value])]
    for state, count in runs:
        if not isinstance(count, Integral) or int(count) < 0:
            raise EvidenceError(f"the count of `{name}={state}` is `{count}`, not a whole number")
    total = sum(count for _, count in runs)
    if isinstance(value, str) and runs == [(value, 1)] and len(members) > 1:
        whole = range_name([member.name for member in members])
        note(f"one value for `{name}` goes to {members[0].name} alone; write {whole} for them all")
    if total > len(members):
        raise EvidenceError(
            f"`{name}` has {len(members):,} members, but {total:,} values are given",
            help=f"if a parameter sets their number, raise it, as in --set n={total}",
        )
    return [state for state, count in runs for _ in range(count)]


def _weights(node: Node, value: Any) -> Array:
    pairs: list[tuple[Any, Any]]
    if isinstance(value, str):
        pairs = [item.rpartition(":")[::2] for item in _items(node, value)]
    elif isinstance(value, Mapping):
        pairs = list(value.items())
    else:
        numbers = list(value) if isinstance(value, Iterable) else []
        pairs = list(zip(node.states, numbers)) if len(numbers) == len(node.states) else []
    example = ",".join(f"{state}:0.5" for state in node.states[:4])
    hint = f"give each state a number, with decimal points, as in {node.name}={example}"
    if not pairs or any(state == "" and "" not in node.states for state, _ in pairs):
        raise EvidenceError(f"the likelihood for `{node.name}` cannot be read", help=hint)
    weights = np.full(len(node.states), math.nan)
    for state, text in pairs:
        place, weight = find_state(node, state), state_number(str(text).strip())
        if weight is None or weight < 0:
            raise EvidenceError(f"`{text}` is not a likelihood: a number, 0 or more", help=hint)
        if not math.isnan(weights[place]):
            raise EvidenceError(f"the likelihood for `{node.name}` gives `{state}` twice")
        weights[place] = weight
    if missing := [state for state, weight in zip(node.states, weights) if math.isnan(weight)]:
        raise EvidenceError(f"the likelihood for `{node.name}` lacks {listing(missing)}", help=hint)
    return weights
