"""Warns when an answer rests on a grid that is too coarse for the posterior on it."""

from collections.abc import Iterable, Mapping

import numpy as np

from bnet.diagnostics import listing
from bnet.errors import note
from bnet.inference import Scenario, posteriors
from bnet.model import Computed, Function, Intervals, Levels, Network, Table
from bnet.results.distributions import Marginal

_FEWEST_GRID_POINTS = 10


def note_coarse_grids(
    case: Scenario,
    used: Iterable[str | Function],
    found: Mapping[str, object],
    may_ask: bool = True,
) -> None:
    """`used` is what the answer takes numbers from. `found` has the posteriors known so far.

    Unless it `may_ask` for more, it looks only at those.
    """
    if case.structure.most_states < _FEWEST_GRID_POINTS or not (
        grids := case.original.derived(_grids)
    ):
        return
    read = _read_as_numbers(case.network, used) - {finding.node for finding in case.findings}
    names = [name for name in grids if name in read and (may_ask or name in found)]
    others = [name for name in names if name not in found]
    beliefs, coarse = posteriors(case, others) if others else {}, []
    for name in names:
        if isinstance(belief := (beliefs if name in beliefs else found)[name], Marginal):
            chances = belief.probabilities
            if chances.max() < 1 and (chances[1:] + chances[:-1]).max() > 0.95:
                coarse.append(f"`{name}`")
    if coarse:
        note(
            f"the grid of {listing(coarse)} is too coarse for its posterior, which lies almost "
            "wholly on one or two states; means, sds, intervals and sums need finer steps there"
        )


def _read_as_numbers(network: Network, used: Iterable[str | Function]) -> set[str]:
    """These nodes, and those whose values their formulas work with."""
    found, left = set[str](), list(used)
    while left:
        if isinstance(item := left.pop(), Function):
            left += [each for step in item.steps for each in step.inputs if isinstance(each, str)]
        elif item not in found:
            found.add(item)
            if isinstance(own := network.nodes[item].distribution, Computed):
                left.append(own.function)
    return found


def _grids(network: Network) -> list[str]:
    """The nodes whose states seem to stand for a continuous quantity, and not for counts."""
    names = []
    for name, node in network.nodes.items():
        if len(node.states) < _FEWEST_GRID_POINTS or isinstance(node.scale, Levels):
            continue
        if isinstance(node.scale, Intervals):
            names.append(name)
        elif isinstance(node.distribution, Table) and (values := node.values) is not None:
            steps = np.diff(values)
            is_vague = not node.parents and node.distribution.rows.max() < 0.5
            if np.allclose(steps, steps[0], 1e-6, 0) and (abs(steps[0]) != 1 or is_vague):
                names.append(name)
    return names
