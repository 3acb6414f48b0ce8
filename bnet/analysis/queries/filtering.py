"""Gives each member of a repeat the findings up to its own index only."""

from bisect import bisect_right
from math import inf

from bnet.errors import QueryError
from bnet.inference import Scenario, filtered, posteriors
from bnet.inference.marginals import summarise
from bnet.inference.structure import open_valued
from bnet.results.posteriors import Posteriors
from bnet.results.series import finding_indices, indices_of, settled_nodes


def filtered_posteriors(case: Scenario, names: list[str]) -> Posteriors:
    """A finding with no index is known from the start, and a node with none is given them all."""
    network = case.network
    times = {name: _time(name, indices_of(network, name)) for name in names}
    members = [name for name in names if times[name] > -inf]
    if not members:
        raise QueryError("filtering needs the members of a repeated node to ask about")
    is_open = not settled_nodes(case).keys() >= set(case.original.decisions)
    if is_open and any(finding_indices(network, finding) for finding in case.findings):
        raise QueryError(
            "the best strategy knows all the findings from the start, so it cannot be filtered",
            help="fix each decision with --do",
        )
    timed = [(_time(f.label, finding_indices(network, f)), f) for f in case.findings]
    timed.sort(key=lambda pair: pair[0])
    moments = [time for time, _ in timed]
    others = posteriors(case, [name for name in names if times[name] == -inf])
    wanted = [(bisect_right(moments, times[name]), name) for name in members]
    beliefs = dict(zip(members, filtered(case.with_findings(f for _, f in timed), wanted)))
    for count, name in wanted:
        if name in open_valued(network):
            summarise(
                case.with_findings(finding for _, finding in timed[:count]), {name: beliefs[name]}
            )
    by_node = {name: beliefs[name] if name in beliefs else others[name] for name in names}
    found = Posteriors(case, by_node, others.log10_evidence)
    found.is_filtered = True
    return found


def _time(what: str, indices: tuple[int, ...]) -> float:
    if len(indices) > 1:
        raise QueryError(f"`{what}` has several indices, so it is not clear which of them is time")
    return indices[0] if indices else -inf
