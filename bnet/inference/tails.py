"""Quantiles, and the means of the tails beyond them."""

import math

import numpy as np

from bnet.errors import QueryError
from bnet.inference.batch_marginals import batch_beliefs
from bnet.inference.batches import parts, row_count
from bnet.inference.gaussian.mixtures import Components
from bnet.inference.intervals import Summary
from bnet.inference.requests import Request
from bnet.inference.scenarios import Scenario
from bnet.model import Array, Intervals, TailQuestion
from bnet.numbers.insides import Inside

_SLACK = 1e-12  # so that 0.1 + 0.2 reaches a level of 30%
_DIGITS = 10  # of the search on a formula over intervals


def batch_tails(case: Scenario, question: TailQuestion) -> Array:
    """By row; NaN where the findings are impossible.

    A quantile is the least value that is not exceeded with at least its level's probability. The
    tail's mean is that, plus the mean excess over it divided by the tail's share.
    """
    node, side = case.original.nodes[question.node], 1 if question.is_upper else -1
    tail, wanted = question.tail * (1 + side * _SLACK), question.is_mean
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
    return np.asarray(found[0] + side * found[1] / question.tail if wanted else found[0])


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

    def surplus(value: float) -> float:
        return mean_of(f"({formula}) {'>' if side > 0 else '<='} ({float(value)!r})") - tail

    mean, sd = float(summary.mean[row]), float(summary.sd[row])
    if not sd:
        return mean, 0.0
    # By Cantelli's inequality, with room for the error in the sd.
    ends = mean - 2 * side * sd, mean + 2 * side * sd / math.sqrt(tail)
    places = _DIGITS - math.ceil(math.log10(abs(mean) + sd))
    quantile = round(brentq(surplus, *sorted(ends), xtol=10.0**-places / 8, maxiter=400), places)
    excess = mean_of(f"max({side} * (({formula}) - ({quantile!r})), 0)") if is_mean else 0
    return quantile + 0.0, excess
