"""What a diagram shows about beliefs: the answers for its nodes, and a card of them for each box.

The page's `cards.js` makes the same cards from the same answers.
"""

from collections import Counter
from collections.abc import Sequence, Sized
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple, assert_never

import networkx as nx
import numpy as np

from bnet.diagnostics import listing
from bnet.drawing import plots
from bnet.drawing.outline import Box, state_labels
from bnet.drawing.plots import MOST_ROWS, Band, Belief, Histogram
from bnet.errors import TooLarge
from bnet.findings.conditions import Options
from bnet.findings.kinds import Holds, Observed, Reading, Weighted
from bnet.findings.parsing import Given
from bnet.inference import Scenario, expectation, posteriors, scenario
from bnet.model import Kind, Network, Pending, Utility
from bnet.numerals import percent_text, significant
from bnet.results.distributions import Marginal
from bnet.results.posteriors import Posteriors

if TYPE_CHECKING:
    from bnet.decisions.results import Strategy

FIXED = ("observed", "set")
_ABOUT_OPTIONS = (
    "Beliefs follow the best strategy, and a decision's bars show how often it takes each option. "
    "Where one choice is always the best, EU is the expected utility of each option."
)
_MOST_ADVICE = 12
_ALIKE = 1e-6  # beliefs that differ by less than this share are drawn as one


class Answers(NamedTuple):
    """A node that depends on a table still to come is in none of these."""

    beliefs: Posteriors
    utilities: dict[str, float]  # the expected value of each
    strategy: "Strategy | None" = None

    def options(self, decision: str) -> list[str] | None:
        """What each is worth. No one number says that where the choice depends on what is known."""
        rows = self.strategy.policies.get(decision, []) if self.strategy else []
        if len(rows) != 1 or len(rows[0].options) < len(self.beliefs[decision].node.states):
            return None
        return [f"EU {text}" for text in rows[0].worths]

    @property
    def advice(self) -> list[str]:
        """Lines that give the best strategy and its worth."""
        if not (self.strategy and self.strategy.policies):
            return []
        steps = [row.text(name) for name, rows in self.strategy.policies.items() for row in rows]
        if (more := len(steps) - _MOST_ADVICE) > 0:
            steps[_MOST_ADVICE:] = [f"and {more:,} more, which bnet decide lists"]
        worth = significant(self.strategy.expected_utility)
        return [f"The best strategy has the expected utility {worth}", *steps, _ABOUT_OPTIONS]


def has_conditions(given: Given, options: Options) -> bool:
    conditions = given, options.get("likelihood"), options.get("do")
    return not all(c is None or (isinstance(c, Sized) and not len(c)) for c in conditions)


def finding_roles(case: Scenario) -> dict[str, str]:
    """By node, the key of `style.ROLES` for the strongest finding on it."""
    roles: dict[str, str] = {}
    for finding in case.findings:
        match finding:
            case Observed() | Reading():
                roles[finding.node] = "observed"
            case Weighted():
                roles.setdefault(finding.node, "weighed")
            case Holds():
                pass
            case _:
                assert_never(finding)
    for action in case.interventions:
        # Choosing an option cuts nothing: a decision's arrows only say what is known.
        is_choice = case.original.nodes[action.node].kind is Kind.DECISION
        roles[action.node] = "observed" if is_choice else "set"
    return roles


def _budget(case: Scenario) -> Options:
    return {"max_memory": case.budget.memory, "max_operations": case.budget.operations}


def _unanswerable(network: Network) -> set[str]:
    pending = [name for name, node in network.nodes.items() if type(node.distribution) is Pending]
    return {name for layer in nx.bfs_layers(network.graph, pending) for name in layer}


def _without_strategy(case: Scenario, names: list[str]) -> Answers:
    unanswerable = _unanswerable(case.network)
    nodes = [case.original.nodes[name] for name in names if name not in unanswerable]
    return Answers(
        posteriors(case, [node.name for node in nodes if node.kind is not Kind.UTILITY]),
        {
            node.name: expectation(case, node.distribution.terms)
            for node in nodes
            if isinstance(node.distribution, Utility)
        },
    )


def answers(case: Scenario, names: list[str]) -> Answers:
    found, network = _without_strategy(case, names), case.original
    is_open = {*network.decisions} - {action.node for action in case.interventions}
    if not network.decisions or (not is_open and _unanswerable(network)):
        return found
    from bnet.decisions import decide  # most diagrams start sooner without it

    conditions: Options = {**_budget(case), "do": case.interventions}
    return found._replace(strategy=decide(network, case.findings, **conditions))


def prior_answers(case: Scenario, names: list[str]) -> Answers | None:
    """Evidence can cut a network into parts that are cheap, so the prior may be out of reach."""
    with suppress(TooLarge):
        return _without_strategy(scenario(case.original, **_budget(case)), names)
    return None


class Row(NamedTuple):
    label: str
    share: float
    text: str
    prior: float | None = None
    prior_text: str = ""
    profile: list[float] | None = None  # along the members of a plate, in place of the bar


class Card(NamedTuple):
    role: str  # a key of `style.ROLES`
    notes: Sequence[str] = ()
    rows: Sequence[Row] = ()
    plot: Histogram | Band | None = None
    summary: str = ""
    prior_summary: str = ""


def own_role(box: Box) -> str:
    """The role of a box without a finding."""
    return box.kind.value if box.kind in (Kind.DECISION, Kind.UTILITY) else ""


def make_card(box: Box, found: Answers, before: Answers | None, roles: dict[str, str]) -> Card:
    names, beliefs = [node.name for node in box.members], found.beliefs
    if not all(name in found.utilities or name in beliefs for name in names):
        return Card(own_role(box), summary="?")
    if box.form == "value":
        return Card(
            own_role(box), summary=_expected(names, found), prior_summary=_expected(names, before)
        )
    free = [name for name in names if roles.get(name) not in FIXED]
    shown, notes = free or names, _tallies(box, beliefs, roles) if box.is_plate else []
    shared_roles = {roles.get(name, own_role(box)) for name in shown}
    role = shared_roles.pop() if len(shared_roles) == 1 else own_role(box) if free else "observed"
    if not _are_alike(beliefs, shown):
        return _along_members(
            Card(role, [*notes, "members in turn, and their range"]), box, beliefs
        )
    if box.is_plate:
        others = f"each of the other {len(shown):,}" if len(shown) > 1 else shown[0]
        notes.append("each member" if shown == names else others)
    belief = beliefs[shown[0]]
    prior = before.beliefs[shown[0]] if before and _are_alike(before.beliefs, shown) else None
    if box.form == "rows" and isinstance(belief, Marginal):
        options = None if box.is_plate else found.options(box.name)
        return _with_rows(Card(role, notes), belief, prior, options)
    return Card(
        role,
        notes,
        plot=plots.histogram(belief, prior, role in FIXED),
        summary=f"= {_value(belief)}" if role in FIXED else plots.summary_text(belief),
        prior_summary="" if prior is None else plots.summary_text(prior),
    )


def _expected(names: list[str], found: Answers | None) -> str:
    if found is None or not found.utilities.keys() >= set(names):
        return ""
    total = sum(found.utilities[name] for name in names)
    return f"expected {significant(total)}{' in all' * (len(names) > 1)}"


def _value(belief: Belief) -> str:
    """What a node was observed at, or set to."""
    if isinstance(belief, Marginal):
        return max(belief, key=belief.__getitem__)
    return f"{belief.mean:.10g}"


def _are_alike(beliefs: Posteriors, names: list[str]) -> bool:
    """False too if one of them has no belief."""
    found = [beliefs[name] for name in names if name in beliefs]
    if len(found) < len(names) or len(names) == 1:
        return len(found) == len(names)
    numbers = np.array(
        [b.probabilities if isinstance(b, Marginal) else (b.mean, b.sd) for b in found]
    )
    return bool(np.allclose(numbers, numbers[0], rtol=_ALIKE, atol=0))


def _tallies(box: Box, beliefs: Posteriors, roles: dict[str, str]) -> list[str]:
    tallies = []
    for role in (*FIXED, "weighed"):
        if found := [beliefs[node.name] for node in box.members if roles.get(node.name) == role]:
            counts = Counter(map(_value, found) if role in FIXED and box.form == "rows" else ())
            tally = listing((f"{count:,} × {state}" for state, count in counts.items()), 4)
            tallies.append(f"{len(found):,} {role}{': ' * bool(tally)}{tally}")
    return tallies


def _likeliest(shares: list[float]) -> list[int]:
    """The places of the states that get a row, in their own order."""
    places = sorted(range(len(shares)), key=shares.__getitem__, reverse=True)
    return sorted(places if len(places) <= MOST_ROWS else places[: MOST_ROWS - 1])


def _with_rows(
    card: Card, belief: Marginal, prior: Belief | None, options: list[str] | None
) -> Card:
    labels, shares = state_labels(belief.node), list(belief.values())
    places = _likeliest(shares)
    rows = [
        Row(labels[n], shares[n], options[n] if options else percent_text(shares[n]))
        for n in places
    ]
    if isinstance(prior, Marginal) and not options:
        before = prior.probabilities[places].tolist()
        rows = [row._replace(prior=p, prior_text=percent_text(p)) for row, p in zip(rows, before)]
    if others := len(shares) - len(places):
        left = min(1.0, float(np.delete(shares, places).sum()))
        card = card._replace(summary=f"{others:,} others: {percent_text(left)}")
    return card._replace(rows=rows)


def _along_members(card: Card, box: Box, beliefs: Posteriors) -> Card:
    members = [beliefs[node.name] for node in box.members]
    if box.form == "plot":
        band = plots.band(members)
        return card._replace(plot=band, summary=f"mean ± sd within {band.low} to {band.high}")
    labels = state_labels(box.members[0])
    shares = np.array(
        [belief.probabilities for belief in members if isinstance(belief, Marginal)]
    ).T
    lows, highs = shares.min(axis=1).tolist(), shares.max(axis=1).tolist()
    rows = [
        Row(labels[n], highs[n], _range_text(lows[n], highs[n]), profile=plots.profile(shares[n]))
        for n in _likeliest(highs)
    ]
    others = len(labels) - len(rows)
    return card._replace(rows=rows, summary=f"and {others:,} others" * bool(others))


def _range_text(low: float, high: float) -> str:
    return " – ".join(dict.fromkeys([percent_text(low), percent_text(high)]))
