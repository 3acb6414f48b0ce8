"""The importance measures of a fault tree's basic events, from two passes over the model."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple, Unpack

import numpy as np

from bnet.analysis.faint import Rows, bearing, below_text, bound, in_fractions
from bnet.analysis.targets import Target, subject
from bnet.diagnostics import listing
from bnet.engine import EXACT
from bnet.errors import QueryError, TooLarge, note
from bnet.findings.conditions import Options
from bnet.findings.kinds import Holds, event_findings
from bnet.findings.parsing import Given
from bnet.inference import (
    Scenario,
    batch_beliefs,
    fraction_marginals,
    impossible,
    log_evidence,
    log_gradients,
)
from bnet.logic.cut_sets import Readings
from bnet.model import (
    AllOf,
    AnyOf,
    Array,
    Count,
    Event,
    In,
    Kind,
    Network,
    Node,
    Not,
    Question,
    Table,
    When,
    mentioned,
)
from bnet.model.events import substituted
from bnet.model.names import Names, find_nodes
from bnet.model.network import top_gates
from bnet.numerals import power_of_ten_text, probability_text, significant
from bnet.report import Bar, Block, Cell, Grid, Records, Report, Result, Styled
from bnet.results.numerics import FAINT, from_log, log_sum
from bnet.results.series import settled_nodes

# Logarithms of probabilities that are this close differ by rounding alone.
_LOG_ROUNDING = 2e-14
_HEADER = ("event", "probability", "Birnbaum", "RAW", "RRW", "given target", "Fussell-Vesely")
# Copies can make logic much wider, and each is only a refinement of one number.
_MOST_OPERATIONS = 1e10
_OPERATIONS_A_NODE = 1e7  # what one query is charged for copying, rewriting and planning


class Measures(NamedTuple):
    """One event's measures. The target has the chance P, or P1 if the event fails, or P0 if not."""

    node: str
    state: str  # in which it has failed
    probability: float  # p, that it fails
    birnbaum: float  # P1 - P0
    criticality: float  # (P1 - P0) p / P
    fussell_vesely: float  # (P - P0) / P, which equals the criticality
    raw: float  # P1 / P
    rrw: float  # P / P0
    diagnostic: float  # P1 p / P, the chance that it has failed given the target


class _Change(NamedTuple):
    """(P1 - P0) / P, which stays in range where P does not."""

    sign: int
    log: float


@dataclass(frozen=True)
class Importance(Result):
    """What `importance` returns."""

    target: str
    probability: float
    log10_probability: float
    ranking: list[Measures]
    # Where a Birnbaum measure of 0 may be a smaller one that rounding hides, a bound on its size.
    below: dict[str, float] = field(default_factory=dict)

    def report(self, top: int = 20) -> Report:
        """`top` is the number that the text lists."""
        return Report(
            lambda: {**vars(self), "ranking": [entry._asdict() for entry in self.ranking]},
            lambda: Records(Measures._fields, self.ranking),
            lambda: self._text(top),
        )

    def _text(self, top: int) -> Iterator[Block]:
        yield Styled(f"P({self.target}) = {power_of_ten_text(self.log10_probability)}")
        rows: list[list[Cell] | Cell] = [
            [
                f"{entry.node}={entry.state}",
                probability_text(entry.probability),
                f"<{self.below[entry.node]:g}"
                if entry.node in self.below
                else significant(entry.birnbaum),
                *map(significant, (entry.raw, entry.rrw)),
                probability_text(entry.diagnostic),
                significant(entry.fussell_vesely),
                Bar(min(1, max(0, entry.fussell_vesely))),
            ]
            for entry in self.ranking[:top]
        ]
        if len(self.ranking) > top:
            rows.append(f"and {len(self.ranking) - top:,} more")
        if rows:
            yield Grid(rows, _HEADER, right=range(1, len(_HEADER)))
        if below := self.below:
            yield below_text("Birnbaum measure", max(below.values()), below, len(below))


def top_event(
    network: Network, target: Target | None, given: Given, options: Options
) -> tuple[str, Event, Scenario]:
    target = _top_gate(network) if target is None else target
    label, question, case = subject(network, target, given, **options)
    if not isinstance(question, Question):
        raise QueryError(f"`{label}` is a mean, where an event is needed", help="write Top=failed")
    return label, question.event, case


def _top_gate(network: Network) -> Target:
    if len(tops := top_gates(network)) != 1:
        ways = listing([f"{gate.name}={gate.states[0]}" for gate in tops])
        kind = "sequences" if network.sequences else "top gates"
        raise QueryError(
            f"name the target, since this model has {len(tops) or 'no'} {kind}",
            help=f"they are {ways}" if tops else "write it as NODE=STATE",
        )
    return {tops[0].name: tops[0].states[0]}


def failure_text(node: Node, states: frozenset[int]) -> str:
    return "|".join([node.states[state] for state in sorted(states)])


def importance(
    network: Network,
    target: Target | None = None,
    given: Given = None,
    *,
    among: Names = None,
    **options: Unpack[Options],
) -> Importance:
    """How much each basic event matters to an event, ranked by the Fussell-Vesely measure.

    Args:
        network: The model.
        target: The top event, such as `"Cooling=lost"`. By default, the first state of the one
            gate that no other reads.
        given: Findings, under which every probability is taken.
        among: The nodes to rank. By default, the unobserved ones that the target's gates read,
            and its ancestors without parents.
        options: `likelihood`, `do`, `max_memory` and `max_operations`, as for `query`.

    >>> first = bnet.importance(bnet.load("networks/fault_tree.bn"), "Cooling=lost").ranking[0]
    >>> first.node, round(first.birnbaum, 6), round(first.raw, 1)
    ('Power', 0.999702, 770.6)
    """
    label, event, case = top_event(network, target, given, options)
    nodes, settled = case.network.declared, set(settled_nodes(case))
    readings = Readings(case.network.nodes, event, ())
    if among is None:
        basic = {*readings.by_node, *_roots(case, mentioned(event))}
        basic -= settled.union(mentioned(event) if len(mentioned(event)) == 1 else ())
        names = [name for name in nodes if name in basic and nodes[name].kind is Kind.DISCRETE]
    else:
        names = find_nodes(case.network, among)
    if stateless := [name for name in names if not nodes[name].states]:
        raise QueryError(f"`{stateless[0]}` has no states, so it cannot fail")

    struck = case.adding(*event_findings(case.network, [(label, event)]))
    before, after = batch_beliefs(case, names), batch_beliefs(struck, names)
    if before.log_evidence[0] == -math.inf:
        raise impossible(case)
    if after.log_evidence[0] == -math.inf:
        raise QueryError(f"{label} is impossible, so no event has a share in it")
    log_target = min(0.0, float(after.log_evidence[0] - before.log_evidence[0]))

    failures, negated = readings.failures()
    failures = {name: failures.get(name, frozenset([0])) for name in names}
    priors = {name: _split(before.logs(name)[:, 0], failures[name]) for name in names}
    certain = {name for name in names if priors[name].min() == -math.inf}
    ratios = _forced_ratios(case, struck, certain - settled, failures)
    if undefined := [name for name in names if name in certain and name not in ratios]:
        note(f"not ranked, since only one of their states is possible: {listing(undefined)}")
    names = [name for name in names if name not in certain or name in ratios]
    for name in set(names) - certain:
        ratios[name] = _split(after.logs(name)[:, 0], failures[name]) - priors[name]
    changes = {name: _difference(ratios[name], priors[name][0]) for name in names}

    # A faint change gets a query of its own or, failing that, is worked out in fractions.
    decisive, faint = _Decisiveness(case, event, is_coherent=not negated), []
    for name in [name for name in names if changes[name].log < math.log(FAINT)]:
        if logs := decisive.logs(name, failures[name]):
            changes[name] = _difference(np.array(logs) - after.log_evidence[0], max(logs))
        else:
            faint.append(name)
    bears = bearing(case, mentioned(event)) if faint else set()
    faint = [name for name in faint if nodes[name].parents or name in bears]
    uncertain = {name: failures[name] for name in faint if name not in certain}
    changes |= (exact := _exact_changes(network, case, event, uncertain))
    below = {
        name: bound(_rounding(priors[name][0]) * _chance(log_target))
        for name in faint
        if name not in exact and changes[name].log == -math.inf
    }
    ranking = [
        Measures(
            name,
            failure_text(nodes[name], failures[name]),
            *_measures(log_target, priors[name][0], ratios[name], changes[name]),
        )
        for name in names
    ]
    ranking.sort(key=lambda m: [-float(f"{x:.9g}") for x in (m.fussell_vesely, m.birnbaum)])
    return Importance(label, _chance(log_target), log_target / math.log(10), ranking, below)


def _exact_changes(
    network: Network, case: Scenario, event: Event, failures: Mapping[str, frozenset[int]]
) -> dict[str, _Change]:
    """For all these nodes, or for none."""

    def work(rows_of: Rows) -> dict[str, _Change]:
        sides, found = (case, case.adding(Holds("", event))), {}
        marginals = [fraction_marginals(side, failures, rows_of) for side in sides]
        for name, states in failures.items():
            prior, posterior = (sum([own[name][state] for state in states]) for own in marginals)
            share = Fraction(posterior - prior) / (prior * (1 - prior))
            log = EXACT.logs(np.array([abs(share)])).item()
            found[name] = _Change(-1 if share < 0 else 1, log)
        return found

    asked = [*failures, *mentioned(event)]
    return (in_fractions(network, case, asked, work) if failures else None) or {}


def _roots(case: Scenario, names: Sequence[str]) -> list[str]:
    structure, nodes = case.structure, case.tables.nodes
    above = [nodes[v] for v in structure.ancestry([[structure.variables[n] for n in names]])]
    return [node.name for node in above if type(node.distribution) is Table and not node.parents]


def _split(logs: Array, states: frozenset[int]) -> Array:
    """The logarithms of the chances of failure, and of none."""
    fails = np.zeros(len(logs), bool)
    fails[list(states)] = True
    return np.array([log_sum(logs[part]) for part in (fails, ~fails)])


@np.errstate(divide="ignore", invalid="ignore")
def _forced_ratios(
    case: Scenario, struck: Scenario, certain: set[str], failures: Mapping[str, frozenset[int]]
) -> dict[str, Array]:
    """ln(P1 / P) and ln(P0 / P) for two-state roots that are written as 0 or 1.

    One cannot condition on what never happens, but the derivative by its probability is the same.
    """
    nodes = case.network.nodes
    names = [name for name in certain if not nodes[name].parents and len(nodes[name].states) == 2]
    if not names or not (after := log_gradients(struck)) or not (before := log_gradients(case)):
        return {}
    found = {}
    for name in names:
        if isinstance(nodes[name].distribution, Table):
            above, below = (side[1].get(name, np.ones((1, 2)))[0] for side in (after, before))
            if below.all():
                found[name] = _split(np.log(above) - np.log(below), failures[name])
    return found


def _chance(log: float) -> float:
    return from_log(min(log, 0))


def _rounding(log_source: float) -> float:
    return _LOG_ROUNDING * (max(1, -log_source / 10) if log_source > -math.inf else 1)


@np.errstate(divide="ignore", invalid="ignore")
def _difference(logs: Array, log_source: float) -> _Change:
    """Of two numbers given as logarithms, whose rounding grows with the size of `log_source`."""
    if not (gap := abs(logs[0] - logs[1])) > _rounding(log_source):
        return _Change(1, -math.inf)
    return _Change(-1 if logs[0] < logs[1] else 1, logs.max() + np.log(-np.expm1(-gap)))


@np.errstate(over="ignore")
def _measures(log_target: float, log_chance: float, ratios: Array, change: _Change) -> list[float]:
    """`Measures` from `probability` on, given ln P, ln p, and ln(P1 / P) with ln(P0 / P)."""
    (failed, sound), log_share = ratios, change.log + log_chance
    criticality = change.sign * (_chance(log_share) if log_share < 0 else np.exp(log_share))
    birnbaum = change.sign * _chance(change.log + log_target)
    worths = np.exp([failed, -sound]) if change.log > math.log(_LOG_ROUNDING) else (1, 1)
    diagnostic = _chance(failed + log_chance)
    return [
        *map(float, (_chance(log_chance), birnbaum, criticality, criticality, *worths, diagnostic))
    ]


class _Decisiveness:
    """The chance that one basic event decides a target, as a probability and not as a difference.

    The gates between the two are copied twice: for the event's failure, and for its absence. The
    event decides where the two copies of the target disagree. It answers for one event after
    another, as long as the budget lasts.
    """

    def __init__(self, case: Scenario, target: Event, is_coherent: bool) -> None:
        self._case, self._target, self._is_coherent = case, target, is_coherent
        self._queries_left = case.budget.operations / _OPERATIONS_A_NODE / len(case.network.nodes)
        self._found: dict[object, tuple[float, float]] = {}

    def logs(self, name: str, failure: frozenset[int]) -> tuple[float, float] | None:
        """ln P(findings, and only its failure gives the target), and the same for its absence."""
        node = self._case.network.nodes[name]
        if node.parents or not isinstance(node.distribution, Table):
            return None
        key = (tuple(self._places.get(name, ())), failure, node.distribution.log_rows.tobytes())
        if key not in self._found:
            if self._queries_left < 1:
                return None
            self._queries_left -= 1
            try:
                twins = _Twins(self._case, self._target, name, failure)
                loss = -math.inf if self._is_coherent else twins.log_decides(by_failing=False)
                self._found[key] = twins.log_decides(by_failing=True), loss
            except (TooLarge, _NoTwins):
                pass
        return self._found.get(key)

    @cached_property
    def _places(self) -> dict[str, list[object]]:
        """Where each node is read. Those that stand side by side everywhere are exchangeable."""
        places: dict[str, list[object]] = defaultdict(list)
        waiting = [self._target]
        for node in self._case.network.nodes.values():
            if isinstance(node.distribution, When):
                waiting.append(node.distribution.event)
            else:
                for parent in node.parents:
                    places[parent].append(parent)
        for finding in self._case.findings:
            for name in mentioned(finding.event) if isinstance(finding, Holds) else [finding.node]:
                places[name].append(name)
        for number, event in enumerate(waiting):
            if isinstance(event, AllOf | AnyOf | Count):
                for part in event.events:
                    if isinstance(part, In):
                        places[part.node].append((number, part.states))
                    else:
                        waiting.append(part)
            else:
                for name in mentioned(event):
                    places[name].append(name)
        return places


class _NoTwins(Exception):
    """The event acts through more than `when` gates, or the findings depend on it."""


class _Twins:
    def __init__(self, case: Scenario, target: Event, name: str, failure: frozenset[int]) -> None:
        network, variables = case.network, case.structure.variables
        self._case, self._name = case, name
        if variables[name] in case.relevant():
            raise _NoTwins
        needed = set(case.structure.ancestry([[variables[n] for n in mentioned(target)]]))
        between: dict[str, Node] = {}
        for node in map(network.nodes.__getitem__, network.order):
            is_below = name in node.parents or not between.keys().isdisjoint(node.parents)
            if is_below and variables.get(node.name) in needed:
                between[node.name] = node
        others = frozenset(range(len(network.nodes[name].states))) - failure
        mark = "_" * max(map(len, network.nodes))  # so that no node has a copy's name
        copies, self._targets = [], []
        for side, states in enumerate((failure, others)):
            names = {gate: f"{mark}{side}_{place}" for place, gate in enumerate(between)}
            for gate, node in between.items():
                if not isinstance(node.distribution, When):
                    raise _NoTwins
                event = self._copied(node.distribution.event, states, names)
                copies.append(Node(names[gate], node.states, mentioned(event), When(event)))
            self._targets.append(self._copied(target, states, names))
        self._network = network.with_nodes(copies)

    def _copied(self, event: Event, states: frozenset[int], names: Mapping[str, str]) -> Event:
        def copied(atom: Event) -> Event:
            match atom:
                case In() if atom.node != self._name:
                    return In(names.get(atom.node, atom.node), atom.states)
                case In() if states <= atom.states:
                    return AllOf(())
                case In() if states.isdisjoint(atom.states):
                    return AnyOf(())
            if any(name == self._name or name in names for name in mentioned(atom)):
                raise _NoTwins
            return atom

        return substituted(event, copied)

    def log_decides(self, by_failing: bool) -> float:
        """ln P(findings, and the target holds only if the event fails, or only if it does not)."""
        case, (held, missed) = self._case, self._targets[:: 1 if by_failing else -1]
        budget = case.budget._replace(operations=min(case.budget.operations, _MOST_OPERATIONS))
        findings = [*case.findings, Holds(label=self._name, event=AllOf((held, Not(missed))))]
        return log_evidence(Scenario(self._network, findings, budget, case.interventions))
