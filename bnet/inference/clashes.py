"""Names a minimal set of findings that cannot all be true."""

from collections import Counter

from bnet.diagnostics import listing
from bnet.errors import ImpossibleEvidence, TooLarge
from bnet.inference.findings import Finding
from bnet.inference.layout import Request
from bnet.inference.scenario import Scenario
from bnet.inference.task import Task


def impossible(scenario: Scenario) -> ImpossibleEvidence:
    """The error for a scenario of probability zero."""
    labels = tuple(finding.label for finding in _clash(scenario, [], _suspects(scenario)))
    forced = listing(action.label for action in scenario.interventions)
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


def _suspects(scenario: Scenario) -> list[Finding]:
    """A lone observation can only clash through a table that holds a zero."""
    lowered = scenario.lowered
    tables = {id(table): table for table in lowered.tables}
    with_zeros = {key for key, table in tables.items() if not table.all()}
    bound = {v for s, t in zip(lowered.scopes, lowered.tables) if id(t) in with_zeros for v in s}
    mentions = Counter(finding.node for finding in (*scenario.findings, *scenario.interventions))
    return [
        finding
        for finding in scenario.findings
        if mentions[finding.node] > 1
        or (finding.state is None and finding.value is None)
        or lowered.variables.get(finding.node) in bound
    ]


def _clash(scenario: Scenario, assumed: list[Finding], suspects: list[Finding]) -> list[Finding]:
    """The suspects that are needed for a clash, given that all clash with what is assumed.

    Halving takes a number of eliminations logarithmic in the suspects, for each one named.
    """

    def clashes(findings: list[Finding]) -> bool:
        try:
            return Task(scenario.with_findings(findings), Request()).attempt() is None
        except TooLarge:
            return False

    if len(suspects) <= 1:
        return suspects
    first, second = suspects[: len(suspects) // 2], suspects[len(suspects) // 2 :]
    if clashes(assumed + first):
        return _clash(scenario, assumed, first)
    second = _clash(scenario, assumed + first, second)
    if clashes(assumed + second):
        return second
    return _clash(scenario, assumed + second, first) + second
