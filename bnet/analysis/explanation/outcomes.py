"""A posterior, or the answers to some questions, for each combination of results and options."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple, Unpack

from bnet.analysis.exact import normalised
from bnet.analysis.explanation.comparisons import compared
from bnet.analysis.explanation.layouts import Layout
from bnet.analysis.targets import Target, is_event, is_question, several, target_names
from bnet.analysis.worlds import Asking
from bnet.errors import QueryError
from bnet.findings.parsing import Given
from bnet.model import Network
from bnet.model.names import Names
from bnet.numerals import fraction_text, probability_text
from bnet.report import Cell, Grid, Records, Report, Result, Styled
from bnet.results.numerics import ROUNDING, normalised_logs


class Outcome(NamedTuple):
    given: dict[str, str]
    probability: float  # of these results, given the findings and the row's interventions
    posterior: dict[str, float] | None  # None when the results are impossible


class ExactOutcome(NamedTuple):
    probability: Fraction
    posterior: dict[str, Fraction] | None


@dataclass(frozen=True)
class Outcomes(Result):
    """What `table` returns for a node."""

    target: str
    rows: list[Outcome]
    states: tuple[str, ...]  # the target's
    columns: list[str]  # with `do(...)` around the interventions
    fractions: list[ExactOutcome] | None = None  # for each row, if they were asked for

    def report(self) -> Report:
        posteriors = [f"P({self.target}={state})" for state in self.states]
        header = [*self.columns, "probability", *posteriors]
        exact_header = [f"{title} as a fraction" for title in header[-1 - len(posteriors) :]]
        return Report(
            self._json,
            lambda: Records(header + exact_header * bool(self.fractions), self._records()),
            lambda: [Grid(self._lines(), [*header, "most likely"])],
        )

    def _exact(self, place: int) -> list[str]:
        """A row's probability and posteriors as fractions, if there are any."""
        if not self.fractions:
            return []
        chance, posterior = self.fractions[place]
        texts = map(fraction_text, posterior.values()) if posterior else [""] * len(self.states)
        return [fraction_text(chance), *texts]

    def _json(self) -> dict[str, object]:
        rows = [row._asdict() for row in self.rows]
        for place, row in enumerate(rows if self.fractions else ()):
            row["fraction"], *texts = self._exact(place)
            row["fractions"] = row["posterior"] and {self.target: dict(zip(self.states, texts))}
        return {"target": self.target, "rows": rows}

    def _records(self) -> Iterator[list[object]]:
        for place, (given, chance, posterior) in enumerate(self.rows):
            numbers = (posterior or dict.fromkeys(self.states)).values()
            yield [*given.values(), chance, *numbers, *self._exact(place)]

    def _lines(self) -> Iterator[list[Cell]]:
        for place, (given, chance, posterior) in enumerate(self.rows):
            if posterior is None:
                yield [*given.values(), "impossible"]
                continue
            top = max(posterior.values())
            best = [state for state, p in posterior.items() if p > top * (1 - 10 * ROUNDING)]
            numbers = self._exact(place) or map(probability_text, [chance, *posterior.values()])
            yield [*given.values(), *numbers, Styled(" or ".join(best))]


def table(
    network: Network,
    target: Target | Sequence[Target] | None,
    by: Names = (),
    given: Given = None,
    *,
    icer: bool = False,
    fractions: bool = False,
    **options: Unpack[Asking],
) -> Any:
    """For each combination of some nodes' states: `Outcomes` for a node, or else a `Comparison`.

    Args:
        network: The model.
        target: The node or expression whose posterior is wanted; or a question such as
            `"E(Cost)"`, or a list of them. For a model with decisions, None means the expected
            utility.
        by: The nodes or expressions to go by. A decision among them, or in one of them, is fixed
            to each option in turn, and `"do(Drug)"` sets any node to each of its states. Without
            any, several questions make one row.
        given: The findings.
        icer: Whether to rank the rows by two questions, a cost and an effect, in `standings`.
        fractions: Whether to work out the result's `fractions` too, in exact arithmetic.
        options: `likelihood`, `do`, `had`, `max_memory` and `max_operations`, as for `query`.

    >>> row = bnet.table(bnet.load("networks/screening.bn"), "Condition", "Test").rows[0]
    >>> row.given, round(row.probability, 4), round(row.posterior["present"], 4)
    ({'Test': 'positive'}, 0.059, 0.161)
    >>> rows = bnet.table(bnet.load("networks/oil.bn"), "E(Profit)", "Drill", "Sound=no").rows
    >>> [round(row.values["E(Profit)"], 4) for row in rows]
    [20.0, 0.0]
    """
    layout, targets = Layout(network, by, given, options), several(target)
    first, *others = targets.values()
    if not layout.columns and (icer or not others):
        raise QueryError("a table needs other nodes to go by", help="name them with --by")
    is_node = isinstance(first, str) and not (
        is_question(network, first) or is_event(network, first)
    )
    if others or icer or not is_node:
        return compared(layout, targets, icer, fractions)
    return _outcomes(layout, str(first), fractions)


def _outcomes(layout: Layout, target: str, fractions: bool) -> Outcomes:
    name, *others = target_names(layout.network, target, layout.added)
    if others:
        raise QueryError(f"`{target}` is a repeated node", help=f"name one member, such as {name}")
    node = layout.added.get(name) or layout.network.nodes[name]
    logs = layout.joint([node])
    chances, posteriors = layout.chances(logs), normalised_logs(logs.T).T
    places, rows, exact = dict(layout.rows(chances)), [], []
    for index, given in places.items():
        posterior = dict(zip(node.states, posteriors[index].tolist())) if chances[index] else None
        rows.append(Outcome(given, chances.item(index), posterior))
    if fractions:
        shares = layout.exact_chances(weights := layout.joint([node], is_exact=True))
        for index in places:
            own = dict(zip(node.states, normalised(weights[index]))) if shares[index] else None
            exact.append(ExactOutcome(shares[index], own))
    return Outcomes(name, rows, node.states, layout.titles, exact or None)
