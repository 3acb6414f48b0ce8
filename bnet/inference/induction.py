"""Solves an influence diagram by backward induction, with one elimination for each decision.

Given all that a decision knows, the earlier policies have no bearing on what follows. So a stage
needs only the few tables that the Bayes ball reaches, and what the later stages leave it: the gains
and the losses of their best choices. The two are subtracted only to compare options, so that
their sizes tell a tie from a difference.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence

from bnet import progress
from bnet.diagnostics import listing
from bnet.errors import EvidenceError, ModelError, QueryError, TooLarge, note
from bnet.findings.conditions import Conditions
from bnet.findings.kinds import Finding, Observed, Randomised, Reading, nodes_of
from bnet.inference.batches import row_count
from bnet.inference.choices import Policy, centred, compared
from bnet.inference.expectations import stakes
from bnet.inference.requests import NONE
from bnet.inference.scenarios import Batch, Scenario, forced
from bnet.inference.structure import Tables
from bnet.model import (
    Array,
    Gaussian,
    Kind,
    MeanQuestion,
    Network,
    Node,
    Pending,
    Table,
    Term,
)
from bnet.model.influence import Diagram, Stage

MAX_POLICY_CELLS = 1_000_000
# For a node whose value a stage takes as given. The first stands for a table of ones, and under the
# second no reading is far out.
_ANY_STATE, _ANY_VALUE = Table([1]), Gaussian((), [0, 1e300])


class Induction:
    """The stages of a diagram under some findings.

    Args:
        told: The nodes that every decision knows, beside its own parents.
        replaced: Decisions as they count here: with fewer parents, a memory, or a table.
    """

    def __init__(
        self,
        network: Network,
        conditions: Conditions,
        told: Sequence[str] = (),
        replaced: Sequence[Node] = (),
    ) -> None:
        self._network, self._budget = network, conditions.budget
        self._nodes, actions = network.nodes, conditions.interventions
        # The state that a policy draws is a matter of chance, which a decision may come to know.
        drawn = [action for action in actions if isinstance(action, Randomised)]
        replaced = [*replaced, *[forced(network.nodes[own.node], own) for own in drawn]]
        if replaced:
            self._nodes = {**network.nodes, **{node.name: node for node in replaced}}
        self._set = {action.node for action in actions}
        for name, premises in network.premises.items():
            if name not in self._set and (broken := self._set & premises):
                raise QueryError(f"setting `{min(broken)}` may reach a row that `{name}` lacks")
        self._fixed = self._set - {action.node for action in drawn}
        self.stages = _stages(network, self._nodes, conditions.findings, self._fixed, told)
        self._findings: dict[str, list[Finding]] = {}  # by their first node
        for finding in (*[own for own in actions if own not in drawn], *conditions.findings):
            for name in nodes_of(finding)[:1]:
                self._findings.setdefault(name, []).append(finding)
        self._cases: dict[str, Scenario] = {}  # by decision, for further batches

    def _case(self, stage: Stage) -> Scenario:
        """The part of the network that bears on a stage, so that its size alone sets the work."""
        part, findings, given = {}, [], []
        for name in sorted(stage.reached):
            node = self._nodes[name]
            if name not in stage.tables or name in self._fixed:
                node = Node(name, node.states, (), _ANY_STATE if node.states else _ANY_VALUE)
                given += [name] if node.states else []
            part[name] = node
            if name in self._findings:
                own = self._findings[name]
                findings += [f for f in own if stage.reached.issuperset(nodes_of(f))]
        tables = Tables(self._network, part, given)
        return Scenario(self._network, findings, self._budget, part=tables)

    @property
    def width(self) -> int:
        """The most situations and options of one decision."""
        return max([math.prod(_shape(self._nodes, stage)) for stage in self.stages], default=1)

    def policies(self, variants: Mapping[str, Array] | None = None) -> list[Policy]:
        """The best for each open decision, from the first to the last.

        With the rows of `Recipe.batch`, each policy's arrays start with an axis for those.
        """
        return list(self.backward(variants))[::-1]

    def backward(self, variants: Mapping[str, Array] | None = None) -> Iterator[Policy]:
        """The same from the last to the first, each worked out when it is asked for."""
        moved = _varied_terms(self._nodes, variants) if variants else {}
        left: dict[str, list[Term]] = {}  # by decision, its value function
        for number, stage in enumerate(self.stages):
            progress.report("Deciding", number / len(self.stages))
            terms = [centred(moved.get(id(term), term)) for term in stage.terms]
            terms += [term for name in stage.followers for term in left.pop(name)]
            shape = _shape(self._nodes, stage)
            case = self._cases.get(stage.decision) or self._case(stage)
            if variants:
                self._cases[stage.decision] = case
                rows = {name: variants[name] for name in stage.tables if name in variants}
                rows = {name: own for name, own in rows.items() if name not in self._set}
                shape.insert(0, count := len(next(iter(variants.values()))))
                case = case.over(rows=rows) if rows else case.within(Batch(count, {}, NONE, {}))
            policy, left[stage.decision] = _solved(case, stage, terms, shape)
            yield policy


def _shape(nodes: Mapping[str, Node], stage: Stage) -> list[int]:
    return [len(nodes[name].states) for name in (*stage.situation, stage.decision)]


def _solved(
    case: Scenario, stage: Stage, terms: list[Term], shape: list[int]
) -> tuple[Policy, list[Term]]:
    """A stage's policy, and its value function as a term of gains and one of losses."""
    decision, situation = stage.decision, stage.situation
    sides = stakes(case, terms, (*situation, decision))
    try:
        regrets, best, choices, gains, losses = compared(sides, shape, row_count(case))
    except OverflowError:
        raise QueryError(f"the utilities after `{decision}` add up to more than 1e308") from None
    policy = Policy(decision, situation, regrets, best, choices)
    return policy, [Term(situation, gains), Term(situation, losses)]


def _varied_terms(nodes: Mapping[str, Node], variants: Mapping[str, Array]) -> dict[int, Term]:
    """By `id`, the utilities' terms that `Recipe.batch` moves, with a first axis for its rows."""
    total = MeanQuestion.of_utilities([nodes[name] for name in variants])
    return {id(total.terms[place]): term for place, term in total.moved(variants).items()}


def following_best(network: Network, conditions: Conditions) -> list[Node]:
    """Each open decision as a table, under the best strategy."""
    policies = Induction(network, conditions).policies()
    note_best(policies)
    return [policy.node(network) for policy in policies]


def note_best(policies: Sequence[Policy]) -> None:
    if policies:
        names = listing([policy.decision for policy in policies], 4)
        note(f"this is under the best strategy for {names}, which `bnet decide` shows")


def _stages(
    network: Network,
    nodes: Mapping[str, Node],
    findings: Sequence[Finding],
    fixed: set[str],
    told: Sequence[str],
) -> list[Stage]:
    observed = {f.node for f in findings if isinstance(f, Observed | Reading)}
    hinted = [nodes_of(f) for f in findings if not isinstance(f, Observed | Reading)]
    diagram = Diagram(nodes, network.order, fixed, observed, hinted, told)
    if diagram.open and not known_utilities(nodes.values()):
        hint = "add a `utility`, or fix every decision with a finding"
        raise QueryError("this model has no utility, so no choice is the best", help=hint)
    for finding in findings:
        if decision := diagram.last_to_affect(nodes_of(finding)):
            example = f"{decision}={nodes[decision].states[0]}"
            raise EvidenceError(
                f"{finding.label} cannot be known from the start: it depends on the decision "
                f"`{decision}`, which is still open",
                help=f"fix that decision too, as in {example}",
            )
    for decision in diagram.open:
        for name in nodes[decision].parents:
            if not nodes[name].states and name not in diagram.settled:
                raise _knows_gaussian(decision, name)
    stages = diagram.stages()
    for _, message, hint in diagram.disorders(stages):
        raise ModelError(message, help=hint)
    for stage in stages:
        if 0 in (sizes := _shape(nodes, stage)):
            raise _knows_gaussian(stage.decision, stage.situation[sizes.index(0)])
        if (cells := math.prod(sizes)) > MAX_POLICY_CELLS:
            raise TooLarge(
                f"the policy of `{stage.decision}` would have {min(cells, 1e300):.3g} "
                f"entries, and the limit is {MAX_POLICY_CELLS:,}",
                help=f"it depends on {listing(stage.situation)}; a decision remembers all that "
                "earlier ones knew, which matters less if it sees the state itself",
            )
    return stages


def known_utilities(nodes: Iterable[Node]) -> list[Node]:
    """All the utilities, none of which may be still to come."""
    utilities = [node for node in nodes if node.distribution.kind is Kind.UTILITY]
    for node in utilities:
        if type(node.distribution) is Pending:
            raise QueryError(f"the utility `{node.name}` is still to come, and decisions need it")
    return utilities


def _knows_gaussian(decision: str, name: str) -> QueryError:
    return QueryError(
        f"`{decision}` knows the Gaussian node `{name}`, so its policy has no finite list",
        help=f"observe `{name}`, or let the decision know a cut-off instead: "
        f"node High (yes, no) when {name} > 3",
    )
