"""How well posteriors foretell the true states."""

import math
from typing import Any, NamedTuple

import numpy as np

from bnet.model import Array


class Metrics(NamedTuple):
    rows: int  # that have both a posterior and a true state
    accuracy: float  # a tie for the most probable state shares its credit
    log_loss: float  # the mean of -ln P(true state)
    brier: float  # the mean squared error, summed over the states


class Tally:
    def __init__(self) -> None:
        self.rows, self.sums = 0, np.zeros(3)

    def add(self, posteriors: Array, truths: Any) -> None:
        """`posteriors` has a row for each state and a column for each case."""
        known = (truths >= 0) & ~np.isnan(posteriors[0])
        posteriors, truths = posteriors[:, known], truths[known]
        is_true = np.arange(len(posteriors))[:, None] == truths
        is_best = posteriors >= posteriors.max(axis=0) * (1 - 1e-12)
        with np.errstate(divide="ignore"):
            loss = -np.log(posteriors[is_true]).sum()
        hits = ((is_best & is_true).sum(axis=0) / is_best.sum(axis=0)).sum()
        self.rows += len(truths)
        self.sums += hits, loss, ((posteriors - is_true) ** 2).sum()

    def metrics(self) -> Metrics:
        means = (self.sums / self.rows + 0.0).tolist() if self.rows else [math.nan] * 3
        return Metrics(self.rows, *means)
