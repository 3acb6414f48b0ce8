"""The answers to several questions, side by side for each row of a table."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from bnet.analysis.exact import exact_answer
from bnet.analysis.explanation.frontier import Standing, standings
from bnet.analysis.explanation.layouts import Layout
from bnet.analysis.parameters.following import Followed
from bnet.analysis.parameters.response import Response
from bnet.analysis.targets import Measure, Subject, Target, number_text
from bnet.errors import QueryError
from bnet.findings.kinds import Observed
from bnet.inference import Scenario
from bnet.model import Array
from bnet.numerals import fraction_text, probability_text, significant
from bnet.report import DIM, Cell, Grid, Records, Report, Result, Styled
from bnet.results.numerics import from_log_odds


class Alternative(NamedTuple):
    given: dict[str, str]
    probability: float  # of these results, given the findings and the row's interventions
    values: dict[str, float | None]  # by question as typed; None where it has no answer


@dataclass(frozen=True)
class Comparison(Result):
    """What `table` returns for questions."""

    columns: list[str]  # with `do(...)` around the interventions
    measures: dict[str, Measure]  # by question
    rows: list[Alternative]
    standings: list[Standing] | None = None  # for each row, with `icer`
    fractions: list[dict[str, Fraction | None]] | None = None  # for each row, if asked for

    def report(self) -> Report:
        return Report(lambda: {"rows": self._data()}, self._records, self._text)

    def _data(self) -> list[dict[str, Any]]:
        rows = [row._asdict() for row in self.rows]
        for row, standing in zip(rows, self.standings or ()):
            row |= standing._asdict()
        for row, exact in zip(rows, self.fractions or ()):
            row["fractions"] = {
                text: None if x is None else fraction_text(x) for text, x in exact.items()
            }
        return rows

    def _records(self) -> Records:
        header = [*self.columns, "probability", *self.measures]
        header += ["icer", "dominated"] * bool(self.standings)
        header += [f"{text} as a fraction" for text in self.measures if self.fractions]
        rows = [
            [*row["given"].values(), row["probability"], *row["values"].values()]
            + ([row["icer"], row["dominated"] or ""] if self.standings else [])
            + [*row.get("fractions", {}).values()]
            for row in self._data()
        ]
        return Records(header, rows)

    def _text(self) -> Iterator[Grid]:
        has_chances = any(row.probability != 1 for row in self.rows)
        header = [*self.columns, *["probability"] * has_chances, *self.measures]
        header += ["extra cost", "extra effect", "ICER"] * bool(self.standings)
        lines: list[list[Cell]] = []
        columns = [
            _column_texts([row.values[text] for row in self.rows], own)
            for text, own in self.measures.items()
        ]
        for place, (given, chance, values) in enumerate(self.rows):
            line: list[Cell] = [*given.values()]
            lines.append(line)
            if not chance and {*values.values()} == {None}:
                line.append("impossible")
                continue
            line += [probability_text(chance)] * has_chances
            for text, column in zip(values, columns):
                exact = self.fractions[place][text] if self.fractions else None
                line.append(column[place] if exact is None else fraction_text(exact))
            line += _standing_cells(self.standings[place]) if self.standings else []
        yield Grid(lines, header, range(len(self.columns), len(header)))


def _column_texts(values: list[float | None], measure: Measure) -> list[str]:
    """With digits enough to show the differences between the rows."""
    known = sorted({float(f"{value:.12g}") for value in values if value is not None})
    if measure == "probability" or len(known) < 2:
        return ["no value" if value is None else number_text(value, measure) for value in values]
    size, span = max(-known[0], known[-1]), known[-1] - known[0]
    digits = max(4, min(12, 3 + math.ceil(math.log10(size / span))))
    return ["no value" if value is None else significant(value, digits) for value in values]


def _standing_cells(own: Standing) -> list[Cell]:
    extras = ["" if x is None else significant(x) for x in (own.extra_cost, own.extra_effect)]
    ratio = "" if own.icer is None else significant(own.icer, 6)
    return [*extras, ratio, *[Styled(f"{own.dominated} dominated", DIM)] * bool(own.dominated)]


def compared(
    layout: Layout, targets: Mapping[str, Target | None], icer: bool, fractions: bool
) -> Comparison:
    if icer and len(targets) != 2:
        hint = "give the cost first, and then the effect, as in 'E(Cost)' 'E(QALY)'"
        raise QueryError(f"an ICER takes two questions, not {len(targets)}", help=hint)
    chances = layout.chances(layout.joint([]))
    values, measures, exact = {}, {}, {}
    for text, target in targets.items():
        followed = Followed(layout.network, target, layout.given, layout.options)
        levels = {key: _levels(layout, own) for key, own in followed.parts.items()}
        if calculation := followed.calculation:
            found = calculation.values({key: own.ravel() for key, own in levels.items()}, {})
            if (
                np.isnan(found).all()
                and not np.isnan(first := [x.flat[0] for x in levels.values()]).any()
            ):
                calculation.value(dict(zip(levels, first)))  # says why
        else:
            found = from_log_odds(levels[""]) if followed.measure == "probability" else levels[""]
        values[text], measures[text] = found.reshape(layout.shape), followed.measure
        exact[text] = _fractions(layout, followed, values[text]) if fractions else None
    indices, rows = [], []
    for index, given in layout.rows(chances):
        answers = {
            text: None if math.isnan(x := own.item(index)) else x for text, own in values.items()
        }
        indices.append(index)
        rows.append(Alternative(given, chances.item(index), answers))
    order, ranked = [*range(len(rows))], None
    if icer:
        # Options are compared for the same results, such as one age group.
        groups = [name for name in layout.columns if name not in layout.are_set and layout.are_set]
        options = [(tuple([row.given[n] for n in groups]), *row.values.values()) for row in rows]
        order, ranked = standings(options, [row.given for row in rows])
    exact_rows = [
        {t: own[indices[n]] for t, own in exact.items() if own is not None} for n in order
    ]
    return Comparison(
        layout.titles, measures, [rows[n] for n in order], ranked, exact_rows if fractions else None
    )


def _subjects(layout: Layout, part: Response) -> Iterator[tuple[Any, Subject, dict[str, Any]]]:
    """For each pass: its index, the question, and by node the states of its rows."""
    label, question = part.asked
    for own in layout.passes():
        world = layout.world(own, question.nodes, question.given)
        actions = {action.node: action for action in world.conditions.interventions}
        shape = [len(layout.columns[name].states) for name in own.free]
        columns = dict(zip(own.free, np.indices(shape)))
        for name in columns.keys() & actions.keys() - layout.fixed:
            if name not in layout.are_set:
                hint = f"write `had` in the question, or go by 'do({name})'"
                raise QueryError(f"`{name}` is both observed and set, in `{label}`", help=hint)
            if actions[name] not in own.actions:  # the question has its own
                del columns[name]
        states = {world.factual(name): codes for name, codes in columns.items()}
        yield own.place, Subject(label, question, world.scenario()), states


def _levels(layout: Layout, part: Response) -> Array:
    """One batch has all the rows of a pass."""
    found = np.empty(layout.shape)
    for index, (label, question, case), columns in _subjects(layout, part):
        known = {
            n: x
            for n in columns
            if (x := case.observed.get(case.structure.variables[n])) is not None
        }
        batch = case.over({name: own.ravel() for name, own in columns.items() if name not in known})
        levels = Subject(label, question, batch).levels()
        found[index] = levels.reshape(found[index].shape) if batch.batch else levels.item()
        for name, state in known.items():
            found[index] = np.where(columns[name] == state, found[index], np.nan)
    return found


def _fractions(layout: Layout, followed: Followed, values: Array) -> Any:
    parts = {key: np.full(layout.shape, None) for key in followed.parts}
    for key, part in followed.parts.items():
        for index, about, columns in _subjects(layout, part):
            own = parts[key][(*index, ...)]
            for row in map(tuple, np.argwhere(~np.isnan(values[(*index, ...)]))):
                seen = [Observed(name, name, int(codes[row])) for name, codes in columns.items()]
                case: Scenario = about.scenario.adding(*seen)
                own[row] = exact_answer(layout.network, case, part.target)
    found = np.full(layout.shape, None)
    for index in map(tuple, np.argwhere(~np.isnan(values))):
        answers = {key: own[index] for key, own in parts.items()}
        found[index] = (
            followed.calculation.fraction(answers) if followed.calculation else answers[""]
        )
    return found
