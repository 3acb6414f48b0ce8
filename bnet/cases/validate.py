"""Shows how well a model foretells one node, on cases that it was not fitted to."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, Unpack

import numpy as np

from bnet import progress
from bnet.arguments import whole
from bnet.cases.answers import RowInference
from bnet.cases.fit import Learning, make_learner, note_learning
from bnet.cases.learning import Settings
from bnet.cases.metrics import Bin, Forecasts, Roc, Tally, calibration, mean_roc, roc_points
from bnet.cases.opening import open_cases
from bnet.cases.reading import Cases, Reading, Rows, split_options
from bnet.cases.score import ScoreOptions
from bnet.cases.statistics import Partitions
from bnet.errors import DataError, QueryError, note
from bnet.findings.parsing import Given, listed
from bnet.model import Array, Kind, Network
from bnet.model.names import find_node
from bnet.numerals import probability_text, significant
from bnet.report import Block, Grid, Records, Report, Result

_MOST_STATES = 1000
_MOST_CASES_DEALT = 10**9


class ValidateOptions(ScoreOptions, Learning, total=False):
    """As for `score`, and with folds as for `fit`."""


@dataclass(frozen=True)
class Validation(Result):
    target: str
    cases: float  # that have a true state, by their weights
    folds: int | None
    accuracy: float
    log_loss: float
    brier: float
    auc: float  # the mean of the states' areas, each against the rest; NaN if only one occurs
    auc_by_state: dict[str, float]
    confusion: dict[str, dict[str, float]]  # by the true state, then by the most probable one
    calibration: list[Bin]
    roc: dict[str, Roc]

    @property
    def shown_states(self) -> list[str]:
        """Of two states, the second one's curves only mirror those of the first."""
        return list(self.confusion)[: 1 if len(self.confusion) == 2 else None]

    def report(self) -> Report:
        return Report(self._json, self._records, self._text)

    def _json(self) -> object:
        return {field.name: getattr(self, field.name) for field in fields(self)} | {
            "calibration": [each._asdict() for each in self.calibration],
            "roc": {state: curve._asdict() for state, curve in self.roc.items()},
        }

    def _records(self) -> Records:
        figures = ["target", "cases", "folds", "accuracy", "log_loss", "brier", "auc"]
        return Records(figures, [[getattr(self, name) for name in figures]])

    def _text(self) -> Iterator[Block]:
        how = (
            f"by {self.folds}-fold cross-validation" if self.folds else "with the model as written"
        )
        yield f"{self.target}: {self.cases:,.10g} cases, {how}"
        yield ""
        area = "undefined" if math.isnan(self.auc) else probability_text(self.auc)
        figures = [
            probability_text(self.accuracy),
            significant(self.log_loss),
            significant(self.brier),
        ]
        yield Grid(
            [[*figures, area]], ["accuracy", "log loss", "Brier score", "ROC area"], range(4)
        )
        yield ""
        states = list(self.confusion)
        rows = [
            [state, *[f"{round(n, 2):,.12g}" for n in self.confusion[state].values()]]
            for state in states
        ]
        yield Grid(rows, ["true \\ predicted", *states], range(1, len(states) + 1))
        yield ""
        bins: list[Any] = [
            [
                f"{each.state} {each.low:.0%} to {each.high:.0%}",
                f"{each.cases:,.10g}",
                probability_text(each.predicted),
                probability_text(each.observed),
            ]
            for each in self.calibration
            if each.state in self.shown_states
        ]
        yield Grid(bins, ["calibration", "cases", "predicted", "observed"], range(1, 4))


class _Fold(NamedTuple):
    forecasts: Forecasts
    truths: Any
    weights: Array


def validate(
    network: Network,
    cases: object,
    target: str,
    given: Given = None,
    *,
    folds: int | None = None,
    **options: Unpack[ValidateOptions],
) -> Validation:
    """The confusion matrix, ROC area and calibration of a target's posteriors against its column.

    Args:
        network: The model.
        cases: A dict of columns, a frame, or the path of a case file.
        target: A node with states. Its own column is the truth, and never evidence.
        given: Findings that hold in every row that is scored.
        folds: Split the cases into so many folds, each with the same share of each true state, and
            score each by the model fitted to the others. Without it, nothing is fitted.
        **options: As for `score` and, with folds, for `fit`. `seed` also deals the folds.

    >>> network = bnet.load("networks/screening.bn")
    >>> cases = {"Test": ["positive", "negative"], "Condition": ["present", "absent"]}
    >>> bnet.validate(network, cases, "Condition").auc
    1.0
    """
    reading, others = split_options(options, Reading.__annotations__)
    learning, conditions = split_options(others, Learning.__annotations__)
    given = listed(given)  # each fold reads these again
    conditions |= {key: listed(conditions[key]) for key in conditions.keys() & {"likelihood", "do"}}
    settings = Settings(
        **learning, **split_options(conditions, ("max_memory", "max_operations"))[0]
    )
    folds = None if folds is None else whole(folds, "folds")
    if folds is None and (settings.learn or settings.hidden or settings.forget or settings.worth):
        raise QueryError(
            "nothing is fitted without --folds, so the options for fitting do not apply"
        )
    with open_cases(cases, network, reading) as opened:
        node = find_node(opened.outline, target)
        if node.kind is not Kind.DISCRETE or len(node.states) > _MOST_STATES:
            message = f"validation needs a chance node with at most {_MOST_STATES:,} states"
            raise QueryError(message, "`score` gives the errors of a Gaussian target")
        if not opened.holds(node.name):
            raise DataError(f"no column holds the true states of `{node.name}`")
        rows = Rows.joined(list(opened.sound_rows()))
    if not len(rows.weights) or (truths := opened.truths(rows, node.name)).max() < 0:
        raise DataError(f"no case gives the true state of `{node.name}`")
    every, which = opened.gathered(rows)
    np.maximum.at(strata := np.full(len(every.weights), -1), which, truths)
    if folds is None:
        trials = iter([(network, every.weights * (strata >= 0))])
    else:
        deal = dealt(strata, every.weights, folds, settings.seed)
        trials = _trials(opened, every, deal, settings)
    parts: list[_Fold] = []
    for model, weights in trials:
        inference = RowInference(model, given, **conditions)
        if not parts:
            opened.note_unused_columns(inference.settled, "are not used")
        held = rows._replace(weights=weights[which]).taken(weights[which] > 0)
        parts.append(scored(inference, opened, held, node.name))
        progress.report("Validating", len(parts) / (folds or 1))
    return judged(node.name, node.states, folds, parts)


def are_counts(weights: Array) -> bool:
    return bool((weights % 1 == 0).all() and weights.sum() < _MOST_CASES_DEALT)


def dealt(truths: Any, weights: Array, folds: int, seed: int) -> Iterator[Array]:
    """For each fold, how much of each row's weight it holds.

    A row of whole weight stands for that many cases, which may go to different folds.
    """
    is_whole = are_counts(weights)
    left = np.where(truths >= 0, weights if is_whole else 1, 0).astype(np.int64)
    if not 2 <= folds <= left.sum():
        raise QueryError(
            f"the folds number from 2 up to the cases with a true state: {left.sum():,}"
        )
    random = np.random.default_rng(seed)
    strata = [np.flatnonzero(truths == state) for state in np.unique(truths[truths >= 0])]
    ends = np.cumsum([0, *[left[rows].sum() for rows in strata]])
    for fold in range(folds):
        held = np.zeros(len(left), np.int64)
        # As if the cases lay state after state, and were dealt round like cards.
        for rows, count in zip(strata, np.diff((ends + fold) // folds)):
            held[rows] = random.multivariate_hypergeometric(left[rows], count)
        left -= held
        yield held.astype(float) if is_whole else held * weights


def _trials(
    cases: Cases, rows: Rows, folds: Iterator[Array], settings: Settings
) -> Iterator[tuple[Network, Array]]:
    """For each fold, the model that the other cases give."""
    network, learner = cases.network, make_learner(cases.network, settings)
    for number, held in enumerate(folds):
        others = rows._replace(weights=rows.weights - held).taken(rows.weights > held)
        learnt = learner.learn(Partitions.here(learner.counter([others], cases.source.fault)))
        if not number or not learnt.converged:
            note_learning(network, learnt._replace(empty_rows=[]), settings)
        varied = network.with_parameters(learnt.parameters)
        yield varied.with_nodes(learnt.nodes) if learnt.nodes else varied, held


def scored(inference: RowInference, cases: Cases, rows: Rows, target: str) -> _Fold:
    answers = cases.answered(inference.answers, rows, cases.targets(inference.targets(target)))
    # Leaving out a case that the model rules out would flatter the model.
    for row, problem in answers.problems.items():
        hint = problem.help or "with --folds, a --prior above 0 keeps rare cases possible"
        raise DataError([cases.fault(rows.numbers[row], problem._replace(help=hint))])
    used = np.flatnonzero((truths := cases.truths(rows, target)) >= 0)
    return _Fold(answers.forecasts(target, used), truths[used], rows.weights[used])


def judged(
    target: str, states: tuple[str, ...], folds: int | None, parts: list[_Fold]
) -> Validation:
    forecasts = Forecasts(*map(np.hstack, zip(*[part.forecasts for part in parts])))
    truths = np.hstack([part.truths for part in parts])
    weights = np.hstack([part.weights for part in parts])
    tally = Tally(has_states=True)
    tally.add_states(forecasts, truths, weights)
    counts = [np.bincount(truths, weights * each, len(states)) for each in forecasts.predictions()]
    curves, bins = {}, []
    for place, (state, posteriors) in enumerate(zip(states, forecasts.posteriors)):
        bins += calibration(state, posteriors, forecasts.slack, truths == place, weights)
        # Cases are ranked only within a fold. Each fold's model leans away from the cases that it
        # was not fitted to, so across folds even a model that knows nothing would rank them.
        points = [
            roc_points(part.forecasts, place, is_true, part.weights)
            for part in parts
            if (is_true := part.truths == place).any() and not is_true.all()
        ]
        if points:
            curves[state] = mean_roc(points)
    if not curves and truths.min() < truths.max():
        note("the ROC area needs a fold with cases of two states, so take fewer folds")
    if absent := [state for place, state in enumerate(states) if place not in truths]:
        note(f"the ROC area leaves out the states that no case has: {', '.join(absent[:8])}")
    areas = {state: curve.area for state, curve in curves.items()}
    _, accuracy, log_loss, brier = tally.metrics()
    return Validation(
        target,
        _whole(weights.sum()),
        folds,
        accuracy,
        log_loss,
        brier,
        sum(areas.values()) / len(areas) if areas else math.nan,
        areas,
        {t: dict(zip(states, map(_whole, row))) for t, row in zip(states, np.transpose(counts))},
        bins,
        curves,
    )


def _whole(count: float) -> float:
    return int(count) if count == int(count) else float(count)
