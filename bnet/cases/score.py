"""Posteriors for each case of a table."""

import math
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple, TypeVar, Unpack, cast, overload

import numpy as np

from bnet import progress
from bnet.cases.answers import Choice, RowInference
from bnet.cases.decoding import Problem, is_blank
from bnet.cases.metrics import Errors, Metrics, Tally
from bnet.cases.opening import frame_cases, is_partitioned, open_cases
from bnet.cases.reading import MOST_FAULTS, Cases, Part, Reading, Rows, split_options
from bnet.cases.sources.columns import Integers
from bnet.cases.sources.frames import Frame
from bnet.cases.writing import check_output, number_text
from bnet.diagnostics import Diagnostic, listing
from bnet.errors import DataError, note
from bnet.files import Output, PathLike, writing_text
from bnet.findings.conditions import Options
from bnet.findings.parsing import Given, listed
from bnet.inference import Beliefs, batch_summaries
from bnet.model import Array, Intervals, Network, Node
from bnet.model.names import Names, find_nodes
from bnet.numerals import counted, probability_text, significant
from bnet.report import Block, Grid, Records, Report
from bnet.spreadsheet import csv_line, inert

AnyFrame = TypeVar("AnyFrame")
_CELLS_AT_A_TIME = 2**20  # of results
_MOMENTS = ("mean", "sd", "low", "high")
_ADVICE = ("expected utility", "decision", "choice")
_TAIL = 0.025 * (1 + 1e-12)


class Scores(NamedTuple):
    """The results for a run of a part's rows."""

    rows: range
    numbers: Array  # for each column of numbers, the distinct results; the last is NaN
    words: list[list[str]]  # likewise, for the columns of text that follow those
    which: Integers
    problems: dict[int, Problem]  # by the row of the part


class Scorer:
    def __init__(self, inference: RowInference, cases: Cases, targets: Names) -> None:
        self.inference, self.cases, nodes = inference, cases, cases.outline.nodes
        self.targets = cases.targets(inference.targets(targets))
        cases.ignore(inference.settled)
        self.tallies = {n: Tally(bool(nodes[n].states)) for n in self.targets if cases.holds(n)}
        titles = [title for name in self.targets for title in _titles(nodes[name])]
        titles += _ADVICE if inference.network.decisions else ()
        taken = set(cases.titles)
        self.titles = [_unused(title, taken) for title in (*titles, "problem")]
        self.word_columns = 2 if inference.network.decisions else 0
        self.without_findings = 0

    @property
    def metrics(self) -> dict[str, Metrics | Errors]:
        return {name: tally.metrics() for name, tally in self.tallies.items()}

    def scores(self, part: Part) -> Iterator[Scores]:
        every_row, step = range(len(part.kept)), max(1, _CELLS_AT_A_TIME // len(self.titles))
        step = len(every_row) if self.cases.splits_cases else step
        for start in every_row[::step]:
            span = every_row[start : start + step]
            faulty = filter(part.problems.__contains__, span) if part.problems else ()
            problems = {row - start: part.problems[row] for row in faulty}
            results = self._score(part.rows.taken(slice(start, span.stop)), problems)
            yield Scores(span, *results, {start + row: why for row, why in problems.items()})

    def _score(
        self, rows: Rows, problems: dict[int, Problem]
    ) -> tuple[Array, list[list[str]], Integers]:
        """Impossible rows are added to `problems`."""
        nodes, count = self.cases.outline.nodes, len(rows.weights)
        answer = partial(self.inference.answers, believe=batch_summaries)
        answers = self.cases.answered(answer, rows, self.targets)
        beliefs, which, reasons, choices = answers
        problems.update(reasons | problems)
        is_scored = np.ones(count, bool)
        is_scored[list(problems)] = False
        for name, tally in self.tallies.items():
            truths = self.cases.truths(rows, name)
            used = np.flatnonzero(is_scored & ~is_blank(truths) & (rows.weights > 0))
            truths, weights = truths[used], rows.weights[used]
            if tally.has_states:
                tally.add_states(answers.forecasts(name, used), truths, weights)
            else:
                tally.add_values(beliefs.moments[name][:, which[used]], truths, weights)
        columns = [_numbers(nodes[name], beliefs) for name in self.targets]
        words: list[list[str]] = []
        if choices:
            columns.append([[choice.utility for choice in choices]])
            words = [list(column) for column in zip(*[c[:2] for c in (*choices, Choice())])]
        numbers = np.empty((sum(map(len, columns)), len(beliefs.log_evidence) + 1))
        np.concatenate(columns, out=numbers[:, :-1])
        numbers[:, -1], which = math.nan, np.where(is_scored, which, numbers.shape[1] - 1)
        for name, codes in rows.columns.items():
            if name not in self.tallies and not (is_scored := is_scored & is_blank(codes)).any():
                break
        self.without_findings += int(is_scored.sum())
        return numbers, words, which

    def note_without_findings(self) -> None:
        if self.without_findings:
            note(f"{counted(self.without_findings, 'row')} had no findings, and got the prior")


def _titles(node: Node) -> list[str]:
    moments = _MOMENTS if not node.states or node.values is not None else ()
    return [f"P({node.name}={s})" for s in node.states] + [f"{m}({node.name})" for m in moments]


def _numbers(node: Node, beliefs: Beliefs) -> Any:
    if not node.states:
        return beliefs.moments[node.name]
    posteriors, values = beliefs.probabilities[node.name], node.values
    if values is None:
        return posteriors
    ends = node.scale.ends() if isinstance(node.scale, Intervals) else (values, values)
    return np.concatenate([posteriors, beliefs.moments[node.name], _interval(*ends, posteriors)])


def _interval(lows: Array, highs: Array, posteriors: Array) -> Any:
    """The narrowest range of states that leaves at most 2.5% on either side."""
    order = np.argsort(lows)
    below, above = [
        (posteriors[way].cumsum(axis=0) <= _TAIL).sum(axis=0) for way in (order, order[::-1])
    ]
    return [lows[order[below]], highs[order[-1 - above]]]


def _unused(title: str, taken: set[str]) -> str:
    candidates = (f"{title} ({n})" if n > 1 else title for n in range(1, len(taken) + 3))
    return next(candidate for candidate in candidates if candidate not in taken)


class ScoreOptions(Options, Reading, total=False):
    """Findings and budgets as for `query`, and how the cases are read."""


class Scored(NamedTuple):
    """What became of a case file."""

    rows: int
    failed: int
    without_findings: int  # rows that were scored, but on nothing of their own
    problems: list[Diagnostic]  # of the first few rows that failed
    metrics: dict[str, Metrics | Errors]  # for each target that has a column

    def report(self) -> Report:
        return Report(self._json, self._records, self._text)

    def _repr_html_(self) -> str:
        return self.report().html()

    def _json(self) -> object:
        return {
            "rows": self.rows,
            "failed": self.failed,
            "without_findings": self.without_findings,
            "metrics": {name: figures._asdict() for name, figures in self.metrics.items()},
            "diagnostics": [problem.to_json() for problem in self.problems],
        }

    def _records(self) -> Records:
        rows = [(n, *pair) for n, m in self.metrics.items() for pair in m._asdict().items()]
        return Records(["target", "metric", "value"], rows)

    def _text(self) -> Iterator[Block]:
        failed = f"; {self.failed:,} could not be, and the column `problem` says why"
        yield f"{counted(self.rows - self.failed, 'row')} scored{failed * bool(self.failed)}"
        for kind, titles, shown in (
            (Metrics, ["accuracy", "log loss", "Brier score"], probability_text),
            (Errors, ["RMSE", "MAE", "within 95% interval"], significant),
        ):
            rows: list[Any] = [
                [name, f"{m.rows:,}", shown(m[1]), significant(m[2]), significant(m[3])]
                for name, m in self.metrics.items()
                if m.rows and isinstance(m, kind)
            ]
            if rows:
                yield Grid(rows, ["target", "rows", *titles], range(1, 5))


def _prepared(
    network: Network, given: Given, options: ScoreOptions
) -> tuple[RowInference, Reading]:
    reading, conditions = split_options(options, Reading.__annotations__)
    return RowInference(network, given, **conditions), reading


def _score_frame(
    inference: RowInference, reading: Reading, targets: Names, cases: Any, is_quiet: bool = False
) -> Any:
    frame = Frame(cases)
    opened = frame_cases(frame, inference.network, reading)
    if not is_quiet:
        opened.note_unused_columns(inference.settled, "pass through")
    scorer = Scorer(inference, opened, targets)
    numbers = np.empty((len(scorer.titles) - 1 - scorer.word_columns, frame.count))
    texts, problems = [[""] * frame.count for _ in range(scorer.word_columns + 1)], list[Problem]()
    for part in opened.parts():
        for rows, distinct, words, which, found in scorer.scores(part):
            for results, values in zip(numbers[:, rows.start : rows.stop], distinct):
                values.take(which, out=results, mode="clip")  # the default mode makes a copy
            for column, own in zip(texts, words):
                column[rows.start : rows.stop] = map(own.__getitem__, which.tolist())
            problems += found.values()
            for row, problem in found.items():
                texts[-1][row] = problem.message
    if problems:
        hint = next((f"; {problem.help}" for problem in problems if problem.help), "")
        says = f"the column `{scorer.titles[-1]}` says why{hint}"
        note(f"{len(problems):,} of the rows have no result; {says}")
    scorer.note_without_findings()
    return frame.with_columns(dict(zip(scorer.titles, [*numbers, *texts])))


def _score_partition(
    network: Network, targets: Names, given: Given, options: ScoreOptions, part: Any
) -> Any:
    return _score_frame(*_prepared(network, given, options), targets, part, is_quiet=True)


@overload
def score(
    network: Network,
    cases: Mapping[str, Any],
    targets: Names = (),
    given: Given = None,
    **options: Unpack[ScoreOptions],
) -> dict[str, Any]: ...
@overload
def score(
    network: Network,
    cases: AnyFrame,
    targets: Names = (),
    given: Given = None,
    **options: Unpack[ScoreOptions],
) -> AnyFrame: ...
def score(
    network: Network,
    cases: Any,
    targets: Names = (),
    given: Given = None,
    **options: Unpack[ScoreOptions],
) -> Any:
    """The cases with the posteriors of some targets for each row, and a column `problem`.

    A target with states gets a column `P(Node=state)` for each. A numeric or Gaussian one gets
    `mean(Node)`, `sd(Node)`, and `low(Node)` and `high(Node)` for its 95% interval. A model with
    decisions also gives each row's first open `decision`, its best `choice` and the `expected
    utility` of that, and needs no targets.

    Args:
        network: The model.
        cases: A dict of columns, or a pandas, Polars, Arrow or Dask frame. The result is of the
            same kind.
        targets: The nodes to ask about. Their own columns are never evidence.
        given: Findings that hold in every row.
        **options: `likelihood`, `do` and the budgets, as for `query`. `columns` gives the node for
            a column's title, `map` the state for a cell (`{1: "yes", "Sex": {"M": "male"}}`),
            `weight` the column that says how often a row counts, and `decimal` the decimal mark.
            `totals` is `skip` or `keep`, for rows that look like totals. `sequence` has the titles
            of a case's id and of the step, where each row is one step.

    >>> network = bnet.load("networks/screening.bn")
    >>> scored = bnet.score(network, {"Test": ["positive", "negative"]}, "Condition")
    >>> scored["P(Condition=present)"].round(4).tolist()
    [0.161, 0.0005]
    """
    if not is_partitioned(cases, options):
        return _score_frame(*_prepared(network, given, options), targets, cases)
    given, targets = listed(given), None if targets is None else find_nodes(network, targets)
    empty = _score_frame(*_prepared(network, given, options), targets, cases._meta)
    work = partial(_score_partition, network, targets, given, options)
    return cases.map_partitions(work, meta=empty)


def evaluate(
    network: Network,
    cases: object,
    targets: Names,
    given: Given = None,
    **options: Unpack[ScoreOptions],
) -> dict[str, Metrics | Errors]:
    """By target, how well its posteriors foretell its own column.

    A target with states has `Metrics`, and a Gaussian one has `Errors`.

    Args:
        network: The model.
        cases: A dict of columns, a frame, or the path of a case file.
        targets: The nodes to ask about.
        given: Findings that hold in every row.
        **options: As for `score`, and `sheet` for a workbook.

    >>> network = bnet.load("networks/screening.bn")
    >>> cases = {"Test": ["positive", "negative"], "Condition": ["present", "absent"]}
    >>> bnet.evaluate(network, cases, "Condition")["Condition"].accuracy
    0.5
    """
    inference, reading = _prepared(network, given, options)
    with open_cases(cases, network, reading) as opened:
        opened.note_unused_columns(inference.settled, "are not used")
        scorer = Scorer(inference, opened, targets)
        if missing := [name for name in scorer.targets if name not in scorer.tallies]:
            raise DataError(f"no column holds the true states of {listing(missing)}")
        runs = (scores for part in opened.parts() for scores in scorer.scores(part))
        problems = [problem for run in runs for _, problem in sorted(run.problems.items())]
    if problems:
        hint = f"; {problems[0].help}" if problems[0].help else ""
        why = f"the first because {problems[0].message}{hint}"
        note(f"{len(problems):,} of the rows are left out, {why}")
    return scorer.metrics


def _endings(scores: Scores) -> list[str]:
    """For each row, what follows its own cells."""
    text = number_text(scores.numbers)
    if scores.words:
        lines = zip(text.replace("nan", "").splitlines(), zip(*scores.words))
        distinct = [f",{line},{csv_line(map(inert, words))},\n" for line, words in lines]
    else:
        distinct = ("," + text.replace("\n", ",\n,")).splitlines(keepends=True)
    return cast(list[str], np.array(distinct, object).take(scores.which).tolist())


def score_file(
    network: Network,
    source: PathLike,
    output: Output,
    targets: Names = (),
    given: Given = None,
    **options: Unpack[ScoreOptions],
) -> Scored:
    """Score a case file a part at a time, and write it as CSV with the columns that `score` adds.

    Args:
        network: The model.
        source: A CSV file, a workbook, a Parquet file or a Netica case file.
        output: The file to write, or a function that takes each piece of text.
        targets: The nodes to ask about.
        given: Findings that hold in every row.
        **options: As for `score`, and `sheet` for a workbook.

    >>> import pathlib, tempfile
    >>> network, pieces = bnet.load("networks/screening.bn"), []
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     bnet.sample_file(network, 20, path := pathlib.Path(folder, "cases.csv"))
    ...     bnet.score_file(network, path, pieces.append, "Condition").rows
    20
    """
    check_output(output, network, source)
    inference, reading = _prepared(network, given, options)
    count, failed, faults = 0, 0, list[Diagnostic]()
    with writing_text(output) as write, open_cases(source, network, reading) as cases:
        cases.note_unused_columns(inference.settled, "pass through")
        scorer = Scorer(inference, cases, targets)
        write(csv_line(map(inert, [*cases.titles, *scorer.titles])) + "\n")
        for part in cases.parts():
            lines = part.chunk.lines()
            if len(lines) > len(part.kept):
                lines = [lines[row] for row in part.kept.tolist()]
            for scores in scorer.scores(part):
                rows, problems, endings = scores.rows, scores.problems, _endings(scores)
                for row, problem in sorted(problems.items()):
                    _, surplus = part.chunk.misshapen.get(int(part.kept[row]), ("", ()))
                    cells = [*[""] * len(scorer.titles), inert(problem.message), *surplus]
                    endings[row - rows.start] = csv_line(cells) + "\n"
                    failed += problem.is_fault
                    if problem.is_fault and len(faults) < MOST_FAULTS:
                        faults.append(cases.fault(part.rows.numbers[row], problem))
                pieces = endings * 2
                pieces[::2], pieces[1::2] = lines[rows.start : rows.stop], endings
                write("".join(pieces))
                count += len(rows)
                progress.report("Scoring")
    cases.note_totals()
    scorer.note_without_findings()
    return Scored(
        count - len(cases.totals), failed, scorer.without_findings, faults, scorer.metrics
    )
