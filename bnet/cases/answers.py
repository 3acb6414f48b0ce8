"""Runs inference for rows of cases: their posteriors, their best choices, or why they fail."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, Unpack

import numpy as np

from bnet import progress
from bnet.cases.decoding import Problem
from bnet.cases.metrics import Forecasts, rounding
from bnet.cases.sources.columns import Integers
from bnet.errors import EvidenceError, ImpossibleEvidence, QueryError
from bnet.findings.conditions import Options, read_conditions
from bnet.findings.kinds import Finding, Observed, Reading
from bnet.findings.parsing import Given
from bnet.inference import (
    BLANK,
    Beliefs,
    Scenario,
    batch_beliefs,
    distinct_rows,
    impossible,
    log_evidence,
    scenario,
)
from bnet.inference.conditioning import conditioned, for_findings
from bnet.model import Kind, Network
from bnet.model.names import Names, find_nodes

if TYPE_CHECKING:
    from bnet.decisions import Strategy

Believer: TypeAlias = Callable[[Scenario, Sequence[str]], Beliefs]

_MOST_CLASHES_NAMED = 100


class Choice(NamedTuple):
    """The first decision that a row leaves open, its advice, and what the strategy is worth."""

    decision: str = ""
    option: str = ""
    utility: float = math.nan


class Answers(NamedTuple):
    """Each distinct row is answered once."""

    beliefs: Beliefs
    which: Integers  # for each row, the distinct one
    problems: dict[int, Problem]  # by row, in order
    choices: list[Choice]  # by distinct row, if the network has decisions

    def forecasts(self, target: str, rows: Any = slice(None)) -> Forecasts:
        beliefs, which = self.beliefs, self.which[rows]
        posteriors, logs = beliefs.probabilities[target][:, which], beliefs.logs(target)[:, which]
        return Forecasts(posteriors, logs, rounding(beliefs.log_evidence[which]))


class RowInference:
    """Answers for rows, under findings and interventions that hold in all of them."""

    def __init__(self, network: Network, given: Given = None, **options: Unpack[Options]) -> None:
        self.conditions = read_conditions(network, given, **options)
        self.network = network = for_findings(network, self.conditions.findings)
        findings, interventions = self.conditions.findings, self.conditions.interventions
        every = (*findings, *interventions)
        self.settled = {each.node for each in every if isinstance(each, Observed | Reading)}
        # With decisions, each row has a strategy of its own, and so its own network.
        self.case = None if network.decisions else conditioned(network, self.conditions)
        if self.case and findings and log_evidence(self.case) == -math.inf:
            raise impossible(self.case)
        self._clashes: dict[tuple[Finding, ...], Problem] = {}

    def targets(self, names: Names) -> list[str]:
        found = find_nodes(self.network, names)
        utilities = [name for name in found if self.network.nodes[name].kind is Kind.UTILITY]
        if utilities and names is not None:
            message = f"`{utilities[0]}` is a utility, which is no target"
            raise QueryError(message, "each row gets its expected utility anyway")
        if not (found or self.network.decisions) or not self.settled.isdisjoint(found):
            raise QueryError("scoring needs targets that no finding or intervention settles")
        return [name for name in found if name not in utilities]

    def answers(
        self,
        columns: Mapping[str, Any],
        count: int,
        targets: Sequence[str],
        believe: Believer = batch_beliefs,
    ) -> Answers:
        """Columns of the targets and of settled nodes are not used."""
        unused = self.settled.union(targets)
        seen: Mapping[str, Any] = {n: codes for n, codes in columns.items() if n not in unused}
        seen, which, counts = distinct_rows(seen) if seen else ({}, np.zeros(count, int), [count])
        if self.case is None:
            beliefs, reasons, choices = self._each_row(seen, len(counts), targets, believe)
        else:
            beliefs = believe(self.case.over(columns=seen) if seen else self.case, targets)
            # In the order of the rows, since the earliest faults are those that get shown.
            clashing = dict.fromkeys(which[(beliefs.log_evidence == -math.inf)[which]].tolist())
            reasons, choices = {row: self.clash(seen, row) for row in clashing}, []
        failed = np.flatnonzero(np.isin(which, list(reasons))).tolist() if reasons else []
        return Answers(beliefs, which, {row: reasons[which[row]] for row in failed}, choices)

    def clash(self, columns: Mapping[str, Any], row: int) -> Problem:
        """Why a row is impossible. That takes some queries, so only so many kinds are named."""
        findings = tuple(_row_findings(self.network, columns, row))
        if findings not in self._clashes:
            if len(self._clashes) >= _MOST_CLASHES_NAMED or self.case is None:
                return Problem("these findings cannot all be true")
            error = impossible(self.case.adding(*findings))
            self._clashes[findings] = Problem(error.diagnostics[0].message)
        return self._clashes[findings]

    def _each_row(
        self, columns: Mapping[str, Any], count: int, targets: Sequence[str], believe: Believer
    ) -> tuple[Beliefs, dict[int, Problem], list[Choice]]:
        sizes = {name: len(self.network.nodes[name].states) for name in targets}
        chances = {name: np.full((size, count), math.nan) for name, size in sizes.items() if size}
        moments = {name: np.full((2 if sizes[name] else 4, count), math.nan) for name in sizes}
        logs = {name: table.copy() for name, table in chances.items()}
        problems, choices = {}, [Choice()] * count
        for row in range(count):
            progress.report("Deciding", row / count)
            findings = _row_findings(self.network, columns, row)
            try:
                choices[row], case = self._decided(findings, targets)
            except (EvidenceError, ImpossibleEvidence, QueryError) as error:
                fault = error.diagnostics[0]
                problems[row] = Problem(fault.message, help=fault.help)
                continue
            if case:
                own = believe(case, targets)
                for name, table in own.moments.items():
                    moments[name][:, row] = table[:, 0]
                for name, table in own.probabilities.items():
                    chances[name][:, row], logs[name][:, row] = table[:, 0], own.logs(name)[:, 0]
        return Beliefs(np.zeros(count), chances, moments, logs), problems, choices

    def _decided(
        self, row: list[Finding], targets: Sequence[str]
    ) -> tuple[Choice, Scenario | None]:
        from bnet.decisions import decide  # it would slow the start of every other model

        findings, interventions = self.conditions.findings, self.conditions.interventions
        budget = self.conditions.budget
        given, choice = [*findings, *row], Choice()
        options = Options(
            do=interventions, max_memory=budget.memory, max_operations=budget.operations
        )
        is_open = set(self.network.decisions) - self.settled - {each.node for each in row}
        try:
            choice = _first_choice(decide(self.network, given, **options))
        except QueryError:
            if is_open or not targets:  # and otherwise the targets need no utility
                raise
        if not targets:
            return choice, None
        if log_evidence(case := scenario(self.network, given, **options)) == -math.inf:
            raise impossible(case)
        return choice, case


def _first_choice(best: "Strategy") -> Choice:
    for decision, rows in best.policies.items():
        # A row may leave blank what the decision will know, and the choice may turn on that.
        advice = "; ".join(each.text(decision) for each in rows) if rows[1:] else rows[0].choice
        return Choice(decision, advice, best.expected_utility)
    return Choice(utility=best.expected_utility) if best.utilities else Choice()


def _row_findings(network: Network, columns: Mapping[str, Any], row: int) -> list[Finding]:
    findings: list[Finding] = []
    for name, column in columns.items():
        states, cell = network.nodes[name].states, column[row].item()
        if states and cell != BLANK:
            findings.append(Observed(f"{name}={states[cell]}", name, cell))
        elif not states and not math.isnan(cell):
            findings.append(Reading(f"{name}={cell:.15g}", name, cell))
    return findings
