"""Quantiles, and the means of the tails beyond them."""

import math

import numpy as np

from bnet.errors import QueryError
from bnet.inference.batch_marginals import batch_beliefs
from bnet.inference.batches import parts, row_count
from bnet.inference.expectations import refuse_skipped
from bnet.inference.gaussian.mixtures import Components
from bnet.inference.intervals import Summary
from bnet.inference.requests import Request
from bnet.inference.scenarios import Scenario
from bnet.model import Array, Intervals, TailQuestion
from bnet.numbers.insides import Inside
from bnet.syntax.source import shortened

_SLACK = 1e-12  # so that 0.1 + 0.2 reaches a level of 30%
_DIGITS = 10  # of the search on a formula over intervals
_AGREEMENT = 1.2  # the factor by which two ways to a tail's chance may differ


def batch_tails(case: Scenario, question: TailQuestion) -> Array:
    """By row; NaN where the findings are impossible.

    A quantile is the least value that is not exceeded with at least its level's probability. The
    tail's mean is that, plus the mean excess over it divided by the tail's share.
    """
    refuse_skipped(case, [question])
    node, asked = case.original.nodes[question.node], 1 if question.is_upper else -1
    side = asked if question.scale > 0 else -asked
    tail, wanted = question.tail * (1 + asked * _SLACK), question.is_mean
    found = np.full((2, row_count(case)), np.nan)
    if not node.states:
        variable = case.structure.variables[node.name]
        for rows, answer in parts(case, Request(((variable,),))):
            own = _of_gaussian(answer.components(variable), tail, side, wanted)
            found[:, rows] = np.where(np.asarray(answer.log_total) > -math.inf, own, np.nan)
    else:
        chances = batch_beliefs(case, [node.name]).probabilities[node.name]
        summary, is_open = Summary(node, chances, case), node.name in case.structure.open_valued
        if isinstance(node.scale, Intervals):
            _of_intervals(summary, tail, side, wanted, found)
        elif is_open and (formula := summary.formula):
            for row in np.flatnonzero(~np.isnan(chances[0])).tolist():
                found[:, row] = _of_formula(summary, formula, row, tail, side, wanted)
        else:
            found = _of_values(np.asarray(node.values), chances, tail, side)
    values = found[0] + side * found[1] / question.tail if wanted else found[0]
    return np.asarray(question.scale * values + question.offset)


def _of_values(values: Array, chances: Array, tail: float, side: int) -> Array:
    order = np.argsort(-side * values)
    place = np.minimum((chances[order].cumsum(0) <= tail).sum(0), len(values) - 1)
    quantiles = np.where(np.isnan(chances[0]), np.nan, values[order][place])
    excess = (chances * np.maximum(side * (values[:, None] - quantiles), 0)).sum(0)
    return np.array([quantiles, excess])


def _of_gaussian(own: Components, tail: float, side: int, is_mean: bool) -> Array:
    quantiles = own.quantile(tail, side)
    return np.array([quantiles, own.excess(quantiles, side) if is_mean else 0 * quantiles])


def _of_intervals(summary: Summary, tail: float, side: int, is_mean: bool, found: Array) -> None:
    inside, shares = Inside(summary.node), summary.position[1]
    for rows, joint in summary.pieces():
        for column, weights in zip(found.T[rows], np.moveaxis(joint, -1, 0)):
            if np.isnan(weights).any():
                continue
            column[:] = inside.quantile(weights, shares, tail, side > 0), 0
            if is_mean and np.isfinite(column[0]):
                column[1] = inside.excess(weights, shares, column[0], side)
            if not np.isfinite(column).all():
                raise QueryError(
                    f"this tail of `{summary.node.name}` reaches into an open interval, in which "
                    "it has no known mean",
                    help="give that interval two ends, or add edges beyond the quantile",
                )


def _of_formula(
    summary: Summary, formula: str, row: int, tail: float, side: int, is_mean: bool
) -> tuple[float, float]:
    """The states of a node that is computed from intervals are mere midpoints."""
    from scipy.optimize import brentq

    def mean_of(text: str) -> float:
        return float(summary.expected(text, np.array([row])).item())

    def beyond(value: float) -> float:
        return mean_of(f"({formula}) {'>' if side > 0 else '<='} ({float(value)!r})")

    def excess(value: float) -> float:
        return mean_of(f"max({side} * (({formula}) - ({value!r})), 0)")

    mean, sd = float(summary.mean[row]), float(summary.sd[row])
    if not sd:
        return mean, 0.0
    coarse = QueryError(
        f"the intervals in `{shortened(formula)}` are too wide for this tail",
        help="give their nodes more `bins`, above all in the tail",
    )
    # By Cantelli's inequality, with room for the error in the sd.
    inner, outer = mean - 2 * side * sd, mean + 2 * side * sd / math.sqrt(tail)
    if not beyond(outer) <= tail <= beyond(inner):
        raise coarse
    places = _DIGITS - math.ceil(math.log10(sd))
    ends, step = sorted((inner, outer)), 10.0**-places / 8
    quantile = round(brentq(lambda x: beyond(x) - tail, *ends, xtol=step, maxiter=400), places)
    if not (is_mean or summary.reads_named):
        return quantile + 0.0, 0.0
    # A comparison spreads values evenly, and a mean goes by pieces or by a named distribution.
    # Where they agree, the excess falls at the rate of the chance of lying beyond.
    step = ((here := excess(quantile)) / tail or sd / 25) / 4
    for way in (1, -1):
        slope = way * (here - excess(other := quantile + way * side * step)) / step
        low, high = sorted((tail, beyond(other)))
        if not low / _AGREEMENT - _SLACK <= slope <= high * _AGREEMENT + _SLACK:
            raise coarse
    return quantile + 0.0, here
