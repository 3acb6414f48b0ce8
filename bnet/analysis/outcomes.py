"""The posterior for each combination of results."""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple, Unpack

import numpy as np

from bnet.analysis.frequencies import check_combinations
from bnet.analysis.records import Records
from bnet.engine import LOG
from bnet.errors import QueryError
from bnet.inference import Given, Options, log_joint, scenario
from bnet.inference.results import shares
from bnet.model import Network
from bnet.model.names import Names, find_node, find_nodes


class Outcome(NamedTuple):
    given: dict[str, str]
    probability: float  # of these results, given the findings
    posterior: dict[str, float] | None  # None when the results are impossible


@dataclass(frozen=True)
class Outcomes(Records):
    target: str
    rows: list[Outcome]

    def records(self) -> list[Outcome]:
        return self.rows


def table(
    network: Network, target: str, by: Names, given: Given = None, **options: Unpack[Options]
) -> Outcomes:
    """The posterior of a node for each combination of the states of other nodes."""
    node, names = find_node(network, target), find_nodes(network, by)
    if node.name in names or not names:
        raise QueryError(f"a table of `{node.name}` needs other nodes to go by")
    check_combinations(network, names)
    logs = log_joint(scenario(network, given, **options), [*names, node.name])
    logs = logs.reshape(-1, len(node.states))
    chances = shares(LOG.proportions(np.logaddexp.reduce(logs, axis=1)).tolist())
    combinations = product(*[network.nodes[name].states for name in names])
    rows = [
        Outcome(dict(zip(names, states)), p, dict(zip(node.states, shares(row))) if p else None)
        for states, p, row in zip(combinations, chances, LOG.proportions(logs, 1).tolist())
    ]
    return Outcomes(node.name, rows)
