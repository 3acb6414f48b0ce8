"""The posteriors of a repeat's members, read as one series along their index."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from bnet.diagnostics import listing
from bnet.findings.kinds import Finding, Observed, Randomised, Reading, nodes_of
from bnet.inference.scenarios import Scenario
from bnet.model import Network
from bnet.model.names import range_name
from bnet.model.nodes import member_of
from bnet.report import DIM, Cell, Grid, Styled
from bnet.results.distributions import Marginal, Mixture, is_at_midpoints

LONGEST_RUN_LISTED = 10  # more members than this are shown together
_MOST_COLUMNS = 12


def indices_of(network: Network, name: str) -> tuple[int, ...]:
    """A member's indices, or none for a node that is in no repeat."""
    member = network.nodes[name].member or member_of(name)
    return member.indices if member else ()


def finding_indices(network: Network, finding: Finding) -> tuple[int, ...]:
    """The indices of the latest member that a finding speaks of."""
    return max([indices_of(network, name) for name in nodes_of(finding)], default=())


def settled_nodes(scenario: Scenario) -> dict[str, str]:
    """The nodes that have one known state or value, each "observed" or "set"."""
    known = [f for f in scenario.findings if isinstance(f, Observed | Reading)]
    settled = {finding.node: "observed" for finding in known}
    return settled | {x.node: "set" for x in scenario.interventions if type(x) is not Randomised}


class Series(NamedTuple):
    """Members of one repeat that have the same states, in order."""

    beliefs: dict[str, Marginal | Mixture]
    indices: list[tuple[int, ...]]
    findings: list[list[str]]  # those with each member's indices, on any repeat

    @property
    def name(self) -> str:
        return range_name(list(self.beliefs))

    @property
    def states(self) -> tuple[str, ...]:
        """The states to show, or none when a mean and an interval tell more."""
        first = next(iter(self.beliefs.values()))
        is_long = first.is_numeric and len(first.node.states) > _MOST_COLUMNS
        return () if is_long else first.node.states

    def grid(self, mass: float) -> Grid:
        states = self.states
        last = "to (at midpoints)" if any(map(is_at_midpoints, self.beliefs.values())) else "to"
        header = states or ("mean", "sd", f"{100 * mass:.10g}% from", last)

        def rows() -> Iterator[list[Cell]]:
            for (name, belief), findings in zip(self.beliefs.items(), self.findings):
                if states and isinstance(belief, Marginal):
                    cells = belief.chance_texts()
                else:
                    cells = belief.moment_texts(mass)
                yield [f"  {name}", *cells, Styled(listing(findings, 4), DIM)]

        return Grid(rows(), ["", *header, "findings" * any(self.findings)])


def all_series(scenario: Scenario, beliefs: Mapping[str, Marginal | Mixture]) -> list[Series]:
    network, marks = scenario.network, dict[tuple[int, ...], list[str]]()
    if not network.repeats:
        return []
    for finding in scenario.findings:
        marks.setdefault(finding_indices(network, finding), []).append(finding.label)
    for action in scenario.interventions:
        marks.setdefault(finding_indices(network, action), []).append(f"do {action.label}")
    found = []
    for members in network.repeats.values():
        alike: dict[tuple[str, ...], dict[str, Marginal | Mixture]] = {}
        for name in filter(beliefs.__contains__, members):
            alike.setdefault(network.nodes[name].states, {})[name] = beliefs[name]
        for group in alike.values():
            indices = [indices_of(network, name) for name in group]
            found.append(Series(group, indices, [marks.get(index, []) for index in indices]))
    return found


def long_repeats(
    scenario: Scenario, beliefs: Mapping[str, Marginal | Mixture], even_short: bool
) -> list[Series]:
    """The series that read better as one table than member by member."""
    return [
        series
        for series in all_series(scenario, beliefs)
        if (even_short or len(series.beliefs) > LONGEST_RUN_LISTED)
        and len(series.states) <= _MOST_COLUMNS
    ]
