"""Posteriors for each case of a table."""

import math
import warnings
from collections.abc import Sequence
from functools import partial
from itertools import repeat
from operator import add
from typing import Any, NamedTuple, Unpack

import numpy as np

from bnet import progress
from bnet.cases import frames
from bnet.cases.case_file import check_output, open_cases
from bnet.cases.cells import (
    Decoder,
    blank_rows,
    decode_columns,
    match_columns,
    note_other_columns,
    row_findings,
)
from bnet.cases.metrics import Metrics, Tally
from bnet.diagnostics import Diagnostic, listing
from bnet.engine import Plan
from bnet.errors import DataError, Note, QueryError, note
from bnet.files import Output, PathLike, writing_text
from bnet.inference import Finding, Given, Options, Scenario, log_evidence, scenario
from bnet.inference.batch import Batch, Columns, distinct_rows
from bnet.inference.clashes import impossible
from bnet.inference.findings import listed
from bnet.inference.questions import discrete_variables
from bnet.model import Array, Network
from bnet.model.names import Names, find_nodes
from bnet.spreadsheet import csv_line, inert

_CELLS_AT_A_TIME = 2**18  # of results
_MOST_CLASHES_NAMED = 100
_MOST_PROBLEMS_KEPT = 10


class Scored(NamedTuple):
    """What became of a case file."""

    rows: int
    failed: int
    without_findings: int  # rows that were scored, but on nothing of their own
    problems: list[Diagnostic]  # of the first few rows that failed
    metrics: dict[str, Metrics]  # for each target that has a column


class _Scorer:
    def __init__(self, case: Scenario, targets: Names, titles: Sequence[object]) -> None:
        self.case, network = case, case.network
        self.targets = find_nodes(network, targets)
        self.variables = discrete_variables(case, self.targets, "scoring")
        self.places = match_columns(network, titles)
        fixed = {f.node for f in (*case.findings, *case.interventions) if f.weights is None}
        if not self.targets or not fixed.isdisjoint(self.targets):
            raise QueryError("scoring needs targets that no finding or intervention settles")
        note_other_columns(network, titles, self.places, "pass through")
        if overruled := [name for name in self.places if name in fixed]:
            note(f"findings for all rows take the place of these columns: {listing(overruled)}")
        self.places = {n: place for n, place in self.places.items() if n not in fixed}
        if case.findings and log_evidence(case) == -math.inf:
            raise impossible(case)
        self.tallies = {name: Tally() for name in self.targets if name in self.places}
        states = [f"P({n}={state})" for n in self.targets for state in network.nodes[n].states]
        self.titles = [_unused(title, set(map(str, titles))) for title in (*states, "problem")]
        self.most_rows = max(1, _CELLS_AT_A_TIME // len(states))
        self.without_findings = 0
        self._plans: dict[object, Plan] = {}
        self._clashes: dict[tuple[Finding, ...], str] = {}

    def score(self, columns: Columns, count: int, problems: dict[int, str]) -> tuple[Array, Any]:
        """The distinct results, a column each, and which of them each row has.

        Impossible rows are added to `problems`, and every row in it gets the last column: NaN.
        """
        seen = {name: codes for name, codes in columns.items() if name not in self.tallies}
        distinct, which, _ = distinct_rows(seen) if seen else ({}, np.zeros(count, np.intp), None)
        batch = Batch(self.case, distinct, self._plans)
        results = np.full((len(self.titles) - 1, batch.count + 1), math.nan)
        for part in batch.posteriors([(variable,) for variable in self.variables]):
            results[:, part.rows] = np.concatenate(list(map(_below_certainty, part.posteriors)))
        reasons: dict[int, str] = {}
        for row in np.flatnonzero(np.isnan(results[0])[which]).tolist():
            if row not in problems:
                if (kind := int(which[row])) not in reasons:
                    reasons[kind] = self._clash(distinct, kind)
                problems[row] = reasons[kind]
        which[list(problems)] = batch.count
        self.without_findings += int((blank_rows(seen, count) & (which < batch.count)).sum())
        start = 0
        for name in self.targets:
            start += (size := len(self.case.network.nodes[name].states))
            if name in self.tallies:
                self.tallies[name].add(results[start - size : start, which], columns[name])
        return results, which

    def _clash(self, columns: Columns, row: int) -> str:
        findings = row_findings(self.case.network, columns, row)
        if findings not in self._clashes:
            if len(self._clashes) >= _MOST_CLASHES_NAMED:
                return "these findings cannot all be true"
            self._clashes[findings] = impossible(self.case.adding(*findings)).diagnostics[0].message
        return self._clashes[findings]

    @property
    def metrics(self) -> dict[str, Metrics]:
        return {name: tally.metrics() for name, tally in self.tallies.items()}


def _below_certainty(posteriors: Array) -> Any:
    """A probability is exactly 1 only when all the others are 0."""
    is_open = np.count_nonzero(posteriors, axis=0) > 1
    return np.minimum(posteriors, np.where(is_open, math.nextafter(1, 0), 1))


def _unused(title: str, taken: set[str]) -> str:
    candidates = (title, *[f"{title} ({number})" for number in range(2, len(taken) + 3)])
    return next(candidate for candidate in candidates if candidate not in taken)


def _score_frame(case: Scenario, cases: Any, targets: Names) -> tuple[_Scorer, dict[str, Any]]:
    titles, nodes = frames.titles(cases), case.network.nodes
    scorer = _Scorer(case, targets, titles)
    cells = {name: cases[titles[place]] for name, place in scorer.places.items()}
    columns, problems = decode_columns({name: Decoder(nodes[name]) for name in cells}, cells)
    count = len(cases[titles[0]])
    numbers, reasons = np.empty((len(scorer.titles) - 1, count)), [""] * count
    for start in range(0, count, scorer.most_rows):
        rows = range(count)[start : start + scorer.most_rows]
        found = {row - start: problems[row] for row in rows if row in problems} if problems else {}
        part = {name: codes[start : rows.stop] for name, codes in columns.items()}
        results, which = scorer.score(part, len(rows), found)
        numbers[:, start : rows.stop] = results[:, which]
        for row, why in found.items():
            reasons[start + row] = why
    return scorer, dict(zip(scorer.titles, [*numbers, reasons]))


def score(
    network: Network, cases: Any, targets: Names, given: Given = None, **options: Unpack[Options]
) -> Any:
    """The cases with a `P(Node=state)` column for each state of the targets, and `problem`.

    `cases` is a dict of columns or a pandas, Polars or Dask frame, and so is the result.
    """
    if frames.library(cases) == "dask":
        given = listed(given)
        empty = score(network, cases._meta, targets, given, **options)
        work = partial(_score_partition, network, find_nodes(network, targets), given, options)
        return cases.map_partitions(work, meta=empty)
    scorer, added = _score_frame(scenario(network, given, **options), cases, targets)
    if failed := len(reasons := added[scorer.titles[-1]]) - reasons.count(""):
        note(f"{failed:,} of the rows have no result; the column `{scorer.titles[-1]}` says why")
    return frames.with_columns(cases, added)


def _score_partition(
    network: Network, targets: Names, given: Given, options: Options, part: Any
) -> Any:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "these columns|findings for all", Note)
        return score(network, part, targets, given, **options)


def evaluate(
    network: Network, cases: Any, targets: Names, given: Given = None, **options: Unpack[Options]
) -> dict[str, Metrics]:
    """By target, its accuracy, log loss and Brier score against its own column."""
    scorer, added = _score_frame(scenario(network, given, **options), cases, targets)
    if missing := [name for name in scorer.targets if name not in scorer.tallies]:
        raise DataError(f"no column holds the true states of {listing(missing)}")
    if reasons := list(filter(None, added[scorer.titles[-1]])):
        note(f"{len(reasons):,} of the rows are left out, the first because {reasons[0]}")
    return scorer.metrics


def score_file(
    network: Network,
    source: PathLike,
    output: Output,
    targets: Names,
    given: Given = None,
    **options: Unpack[Options],
) -> Scored:
    """Score a CSV file in bounded memory, into a file or into a function that takes text."""
    check_output(output)
    rows, failed, first_problems = 0, 0, list[Diagnostic]()
    with writing_text(output) as write, open_cases(source, network) as cases:
        scorer = _Scorer(scenario(network, given, **options), targets, cases.header)
        decoders = {name: cases.decoders[name] for name in scorer.places}
        write(csv_line([*cases.header, *scorer.titles]) + "\n")
        for chunk in cases.chunks(scorer.most_rows):
            columns, problems = decode_columns(decoders, chunk.cells)
            problems |= cases.surplus_problems(chunk)
            results, which = scorer.score(columns, len(chunk.lines), problems)
            texts = [map(repr, state) for state in results.tolist()]
            endings = np.array(list(map(",".join, zip(repeat(""), *texts, repeat("\n")))), object)[
                which
            ]
            for row, why in problems.items():
                cells = [*[""] * (len(results) + 1), inert(why), *chunk.surplus.get(row, ())]
                endings[row] = csv_line(cells) + "\n"
            write("".join(map(add, chunk.lines, endings.tolist())))
            rows, failed = rows + len(chunk.lines), failed + len(problems)
            first_problems += [
                cases.fault(chunk.numbers[row], problems[row])
                for row in sorted(problems)[: _MOST_PROBLEMS_KEPT - len(first_problems)]
            ]
            progress.report("Scoring")
    return Scored(rows, failed, scorer.without_findings, first_problems, scorer.metrics)
