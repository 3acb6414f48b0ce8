"""Learns a model's numbers from cases, and says what changed."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import TypedDict, Unpack

from bnet.analysis.queries.check import failed_expectations
from bnet.cases.learning import Learnt, RowName, Settings, TableLearner
from bnet.cases.opening import is_partitioned, open_cases
from bnet.cases.parameters import ParameterLearner
from bnet.cases.reading import Reading, split_options
from bnet.cases.rewriting import rewritten
from bnet.cases.statistics import Partitions
from bnet.diagnostics import listing
from bnet.errors import DataError, note
from bnet.findings.conditions import Options
from bnet.model import Network, Pending
from bnet.model.names import Names
from bnet.numerals import counted, significant
from bnet.report import Block, Grid, Records, Report, Result

_MOST_ROWS_LISTED = 20


class Learning(TypedDict, total=False):
    """The keyword arguments that say what is learnt, and how."""

    prior: float
    worth: float | None
    forget: bool
    hidden: Names
    learn: Names
    seed: int
    max_rounds: int
    tolerance: float


class FitOptions(Learning, Reading, total=False):
    max_memory: float | str | None
    max_operations: float | None


@dataclass(frozen=True)
class Fit(Result):
    network: Network  # if the model came from text, that text with the learnt numbers in it
    cases: float  # the sum of the rows' weights
    prior: float
    log_likelihoods: list[float]  # natural, at the start and after each round
    objectives: list[float]  # the same with the prior's term added: what EM raises
    converged: bool
    bic: float  # the greatest log-likelihood, less ln(cases) / 2 for each number that was free
    empty_rows: list[RowName]  # the rows without data, in tables that have some
    hidden: list[str]  # the nodes that were learnt without data
    without_data: list[str]  # the nodes, or with `learn` the parameters, that no case speaks about
    kept: list[str]  # the nodes that have no table to learn, such as gates
    parameters: dict[str, float]  # the values that `learn` found
    unused_parameters: list[str]  # those that learnt numbers have replaced everywhere
    failed_expectations: list[str]  # the `expect` lines that the fitted model fails

    def report(self) -> Report:
        records = Records(["parameter", "value"], self.parameters.items())
        return Report(self._json, lambda: records, self._text)

    def _json(self) -> object:
        data = {f.name: getattr(self, f.name) for f in fields(self) if f.name != "network"}
        return data | {"empty_rows": [{"node": n, "given": given} for n, given in self.empty_rows]}

    def _text(self) -> Iterator[Block]:
        rounds = len(self.log_likelihoods) - 1
        method = (
            "counting" if rounds == 1 and self.converged else f"{counted(rounds, 'round')} of EM"
        )
        cases = f"{self.cases:,.10g} case{'s' * (self.cases != 1)}"
        yield f"fitted to {cases} by {'maximum likelihood' if self.parameters else method}"
        yield f"log-likelihood {self.log_likelihoods[-1]:.10g}, BIC {self.bic:.10g}"
        if self.parameters:
            rows = [[name, significant(value)] for name, value in self.parameters.items()]
            yield Grid(rows, ["parameter", "value"], [1])


def make_learner(network: Network, settings: Settings) -> TableLearner | ParameterLearner:
    return (ParameterLearner if settings.learn else TableLearner)(network, settings)


def fit(network: Network, cases: object, **options: Unpack[FitOptions]) -> Fit:
    """Update the rows that the cases speak about. Each written row is the prior for its own.

    Args:
        network: The model. Its structure, its zeros and its rows without data stay as they are.
        cases: A dict of columns; a pandas, Polars, Arrow or Dask frame; or the path of a CSV file,
            a workbook, a Parquet file or a Netica case file.
        **options:
            `prior`: a row that states no worth counts as this many cases for each state (1).
            `worth`: or else as this many cases in all.
            `forget`: use the structure alone, as if every table were uniform.
            `hidden`: nodes to learn although they have no data.
            `learn`: parameters to fit, in place of the tables.
            `seed`, `max_rounds`, `tolerance`: EM starts with noise in hidden nodes' tables, and
            stops when a round gains less than the tolerance for each case.
            `columns`, `map`, `weight`, `sheet`, `decimal`, `totals`, `sequence`: as for `score`.
            `max_memory`, `max_operations`: as for `query`.

    >>> network = bnet.loads("node Coin (H, T) ~ 0.5, rest worth 8")
    >>> print(bnet.dumps(bnet.fit(network, {"Coin": ["H", "H"]}).network))
    node Coin (H, T) ~ 0.6, rest worth 10
    """
    reading, others = split_options(options, Reading.__annotations__)
    settings = Settings(**others)
    learner = make_learner(network, settings)
    if is_partitioned(cases, reading):
        data = Partitions.in_dask(cases, network, reading, learner.counter)
    else:
        with open_cases(cases, network, reading) as opened:
            opened.note_other_columns("are not used")
            data = Partitions.here(learner.counter(opened.whole_cases(), opened.source.fault))
    if not (summary := data.summary).seen:
        why = ": all are blank" if summary.cases else ""
        raise DataError(f"there are no cases to learn from{why}")
    learnt = learner.learn(data)
    note_learning(network, learnt, settings)
    fitted, unused = rewritten(network, learnt.nodes, learnt.parameters)
    if unused:
        note(f"these parameters are no longer used: {listing(unused, 20)}")
    return Fit(
        fitted,
        int(summary.cases) if summary.cases.is_integer() else summary.cases,
        settings.prior,
        learnt.log_likelihoods,
        learnt.objectives,
        learnt.converged,
        learnt.bic,
        learnt.empty_rows,
        learnt.hidden,
        learnt.without_data,
        learnt.kept,
        learnt.parameters,
        unused,
        failing(fitted, settings.budget),
    )


def note_learning(network: Network, learnt: Learnt, settings: Settings) -> None:
    for names, what in (
        (learnt.without_data, "kept as written, since no case speaks about them"),
        (learnt.hidden, "learnt as hidden nodes"),
        (learnt.kept, "kept as written, since they are not tables"),
    ):
        if names:
            note(f"{what}: {listing(names)}")
    is_new = any(isinstance(network.nodes[n.name].distribution, Pending) for n in learnt.nodes)
    fate = "uniform" if settings.forget else "as written" + ", or uniform for `?`" * is_new
    _note_rows(learnt.empty_rows, f"had no data, and stayed {fate}")
    _note_rows(learnt.narrow_rows, "had too few cases to show a spread, and could not be learnt")
    if not learnt.converged:
        has_rounds = len(learnt.log_likelihoods) <= settings.max_rounds
        why = "at values beyond which the model is faulty" if has_rounds else "at --max-rounds"
        note(f"the fit was still improving when it stopped, {why}")


def _note_rows(rows: list[RowName], what: str) -> None:
    texts = [
        f"{node}{' given ' * bool(given)}{', '.join(map('='.join, given.items()))}"
        for node, given in rows[:_MOST_ROWS_LISTED]
    ]
    if more := len(rows) - len(texts):
        texts.append(f"and {more:,} more")
    if rows:
        note(f"{counted(len(rows), 'table row')} {what}: {'; '.join(texts)}")


def failing(fitted: Network, budget: Options) -> list[str]:
    texts = {e.place.span: e.text for e in fitted.expectations}
    failures = failed_expectations(fitted, **budget)
    for failure in failures:
        note(f"`{texts[failure.span]}` now fails: {failure.message}")
    return [texts[failure.span] for failure in failures]
