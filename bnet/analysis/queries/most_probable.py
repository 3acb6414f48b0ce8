"""The most probable joint states."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Unpack

from bnet.analysis.targets import asked
from bnet.arguments import whole
from bnet.errors import QueryError
from bnet.findings.conditions import Options
from bnet.findings.parsing import Given
from bnet.inference import Assignment, best_assignments
from bnet.model import Network
from bnet.model.names import Names
from bnet.numerals import power_of_ten_text, trimmed_power_of_ten
from bnet.report import Block, Grid, Records, Report, Result

_MOST_COLUMNS = 8


class _Best(NamedTuple):
    assignment: dict[str, str]
    probability: float  # given the evidence
    log10_probability: float


class MostProbable(_Best, Result):
    """What `mpe` returns: the best joint state, and in `top` the best few, if asked for.

    `probability` is NaN if that of the findings is out of reach.
    """

    top: Sequence[Assignment] = ()
    log10_joint: float  # of these states together with the findings
    log10_bound: float  # which no states exceed. It is above that only with `approximate`.

    def report(self) -> Report:
        ranked = [entry._asdict() for entry in self.top]
        logs = {"log10_joint": self.log10_joint, "log10_bound": self.log10_bound}
        more = logs if self._is_open or math.isnan(self.probability) else {}
        rows = [(*entry, *more.values()) for entry in self.top or [Assignment(*self)]]
        return Report(
            lambda: self._asdict() | logs | ({"top": ranked} if ranked else {}),
            lambda: Records.of([*self._fields, *more], rows),
            self._ranking if ranked else self._best,
        )

    def _best(self) -> Iterator[Block]:
        yield Grid(map(list, self.assignment.items()), ["node", "state"])
        yield ""
        if math.isnan(self.probability):
            yield f"P(these states and the evidence) = {power_of_ten_text(self.log10_joint)}"
        else:
            yield f"P(these states | evidence) = {power_of_ten_text(self.log10_probability)}"
        if self._is_open:
            ratio = trimmed_power_of_ten(self.log10_bound - self.log10_joint)
            yield f"The search has not ruled out states that are up to {ratio} times as probable."

    @property
    def _is_open(self) -> bool:
        return self.log10_bound > self.log10_joint

    def _ranking(self) -> Iterator[Block]:
        best, is_wide = self.assignment, len(self.assignment) > _MOST_COLUMNS
        rows = []
        for rank, (states, _, log10) in enumerate(self.top, 1):
            changes = " ".join(f"{n}={state}" for n, state in states.items() if state != best[n])
            cells = [changes or "as above"] if is_wide else states.values()
            rows.append([str(rank), power_of_ten_text(log10), *cells])
        if is_wide:
            yield from (Grid(map(list, best.items()), ["node", "state"]), "")
        yield Grid(rows, ["rank", "probability", *(["changes"] if is_wide else best)], right=[0])


def mpe(
    network: Network,
    targets: Names = None,
    given: Given = None,
    *,
    top: int | None = None,
    approximate: bool = False,
    **options: Unpack[Options],
) -> MostProbable:
    """The most probable joint state of some nodes, with the others summed out.

    Args:
        network: The model.
        targets: The nodes or expressions to choose states for. None means all that have states.
        given: The findings.
        top: How many of the best to list in the result's `top`, likeliest first.
        approximate: Whether to give the best found so far, if the search uses up the budget.
        options: `likelihood`, `do`, `max_memory` and `max_operations`, as for `query`.

    >>> found = bnet.mpe(bnet.load("networks/markers.bn"), "Disease", "A=present", top=2)
    >>> found.assignment, [round(entry.probability, 4) for entry in found.top]
    ({'Disease': 'Y'}, [0.6585, 0.2927])
    """
    top = None if top is None else whole(top, "top", 1)
    if approximate and (top or 1) > 1:
        raise QueryError("an approximate search finds one best state, and no ranking")
    case, (names,) = asked(network, given, options, targets)
    if targets is None:
        names = [name for name in names if network.nodes[name].states]
    ranked, joint, bound = best_assignments(case, names, top or 1, approximate)
    found = MostProbable(*ranked[0])
    found.top, found.log10_joint, found.log10_bound = ranked if top else (), joint, bound
    return found
