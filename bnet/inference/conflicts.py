"""Names a minimal set of findings that cannot all be true."""

import math
from collections import Counter
from typing import Any

from bnet.diagnostics import listing
from bnet.errors import ImpossibleEvidence, TooLarge
from bnet.findings.kinds import Finding, Observed, Reading
from bnet.inference.answers import Answer
from bnet.inference.gaussian.groups import Correlated
from bnet.inference.requests import Request
from bnet.inference.run import log_evidence, run
from bnet.inference.scenarios import Scenario


def solved(case: Scenario, request: Request) -> Answer:
    """The answer for one case, whose findings must be possible."""
    if case.contradictory:
        raise impossible(case)
    return possible(run(case, request))


def possible(answer: Answer) -> Answer:
    if answer.log_total == -math.inf:
        raise impossible(answer.case)
    return answer


def impossible(case: Scenario) -> ImpossibleEvidence:
    """The error for a scenario of probability zero."""
    labels = tuple(finding.label for finding in _minimal(case, _suspects(case)))
    forced = listing(action.label for action in case.interventions)
    under = f" after setting {forced}" if forced else ""
    if len(labels) == 1:
        error = ImpossibleEvidence(f"the finding {labels[0]} has probability 0{under}")
    else:
        error = ImpossibleEvidence(
            f"these findings cannot all be true{under}: {listing(labels, 20)}",
            help="without any one of them, the others in this list are possible",
        )
    error.findings = labels
    return error


def _suspects(case: Scenario) -> list[Finding]:
    """A lone observation can only clash through a gate, or through rows that hold a zero."""
    structure, tables, bound = case.structure, case.tables, set[int]()
    for variable in case.relevant():
        if variable in structure.gates or variable in structure.unknown:
            is_free: Any = False
        else:
            is_free = tables[variable][
                ..., -1 if variable in structure.inputs else slice(None)
            ].all()
        if not is_free:
            bound.update([variable], structure.parents[variable])
    mentions = Counter(finding.node for finding in (*case.findings, *case.interventions))
    return [
        finding
        for finding in case.findings
        if case.extras
        or mentions[finding.node] > 1
        or not isinstance(finding, Observed | Reading)
        or structure.variables[finding.node] in bound
    ]


def _minimal(case: Scenario, suspects: list[Finding]) -> list[Finding]:
    """Among many suspects, two series of questions find most of the clash at once."""
    from bnet.inference.halving import Span, series  # a query that succeeds starts without it

    bare, count = case.with_findings(()), len(suspects)
    needed: list[Finding] = []
    try:
        prefixes = [Span(finding, n, count) for n, finding in enumerate(suspects)]
        if (found := series(bare, prefixes, [()] * count)) is not None:
            count = next((n for n, log in enumerate(found, 1) if log == -math.inf), count)
            del suspects[count:]
            others = [Span(finding, 0, n) for n, finding in enumerate(suspects)]
            others += [Span(finding, n + 1, count) for n, finding in enumerate(suspects)]
            if (found := series(bare, others, [()] * count)) is not None:
                needed = [finding for finding, log in zip(suspects, found) if log != -math.inf]
    except (TooLarge, Correlated):
        pass
    chosen = set(map(id, needed))
    if not (needed and _clashes(case, needed)):
        chosen.update(map(id, _clash(case, needed, [f for f in suspects if id(f) not in chosen])))
    return list({id(f): f for f in suspects if id(f) in chosen}.values())


def _clashes(case: Scenario, findings: list[Finding]) -> bool:
    try:
        return log_evidence(case.with_findings(findings)) == -math.inf
    except (TooLarge, Correlated):
        return False


def _clash(case: Scenario, assumed: list[Finding], suspects: list[Finding]) -> list[Finding]:
    """The suspects that are needed for a clash, given that all clash with what is assumed.

    Halving takes a number of eliminations logarithmic in the suspects, for each one named.
    """
    if len(suspects) <= 1:
        return suspects
    first, second = suspects[: len(suspects) // 2], suspects[len(suspects) // 2 :]
    if _clashes(case, assumed + first):
        return _clash(case, assumed, first)
    second = _clash(case, assumed + first, second)
    if _clashes(case, assumed + second):
        return second
    return _clash(case, assumed + second, first) + second
