"""Sums of weighted draws, kept apart for independent replicates, whose spread gives the margins."""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from bnet.engine import Array, Scope
from bnet.engine.stages import resampled
from bnet.inference.approximate.proposals import Draws
from bnet.inference.scenarios import Scenario
from bnet.model import Function
from bnet.results.estimates import REPLICATES, Sums

# What none of n independent draws shows has a chance below 3 / n, with 95% confidence. Weighted
# draws can miss more: about as much as the witnesses would fail to notice.
UNSEEN, _UNSEEN_WITH_WEIGHTS = 3, 20
_MOST_VALUES_KEPT, _FEWEST_KEPT, _MOST_KEPT = 2**23, 2**12, 2**16


class Item(NamedTuple):
    """For each cell of a joint table, the sum of the weights, perhaps times a Gaussian value."""

    scope: Scope
    times: int | None = None


class Layout:
    """Where each item's cells lie. The first is the total. The values of `kept` are kept too."""

    def __init__(self, case: Scenario, items: Sequence[Item], kept: Sequence[int] = ()) -> None:
        extras = [extra.size if isinstance(extra, Function) else 2 for extra in case.extras]
        self.sizes, self.kept = [*case.structure.sizes, *extras], kept
        unique = dict.fromkeys([Item(()), *items])
        stops = list(accumulate([math.prod(self.shape(item.scope)) for item in unique]))
        self.places = dict(zip(unique, map(slice, [0, *stops], stops)))
        self.cells = stops[-1]
        times = [item.times for item in unique if item.times is not None]
        self.variables = {*times, *kept}.union(*[item.scope for item in unique])

    def shape(self, scope: Scope) -> list[int]:
        return [self.sizes[variable] for variable in scope]

    def tally(self, draws: Draws, particles: int, is_exact: bool) -> "Tally":
        """Of one run, as one replicate."""
        sums, values = np.zeros((1, self.cells)), draws.values
        if not len(draws.logs):
            kept = np.empty((1 + len(self.kept), 0))
            return Tally(self, -math.inf, sums, 0, particles, kept, is_exact)
        weights = np.exp(draws.logs - (scale := draws.logs.max()))
        for (scope, times), place in self.places.items():
            cell = values[scope[0]] if scope else np.zeros(len(weights), np.intp)
            for variable in scope[1:]:
                cell = cell * self.sizes[variable] + values[variable]
            amounts = weights if times is None else weights * values[times]
            sums[0, place] = np.bincount(cell, amounts, place.stop - place.start)
        squares = np.square(np.bincount(draws.lineage, weights)).sum()
        kept = np.array([weights, *[values[v] for v in self.kept]]) if self.kept else sums[:, :0]
        return Tally(self, scale, sums, squares, particles, kept, is_exact)


class Tally(NamedTuple):
    """All its weights are to be multiplied by the exponential of `log_scale`."""

    layout: Layout
    log_scale: float
    sums: Array  # by replicate and cell
    squares: float  # of the weight of each lineage
    draws: int
    kept: Array  # a column for each draw: its weight, and the values of the layout's `kept`
    is_exact: bool  # whether they were drawn from the posterior itself

    @property
    def total(self) -> float:
        return float(self.sums[:, 0].sum())

    @property
    def log_total(self) -> float:
        return self.log_scale + math.log(self.total) if self.total else -math.inf

    @property
    def shares(self) -> Array:
        """By cell."""
        return np.asarray(self.sums.sum(0) / self.total)

    @property
    def effective(self) -> float:
        """At least how many independent draws from the posterior it is worth."""
        return self.total**2 / self.squares if self.squares else 0.0

    @property
    def unseen(self) -> float:
        """The share of the posterior that it may have missed."""
        return (UNSEEN if self.is_exact else _UNSEEN_WITH_WEIGHTS) / self.effective

    def scaled(self, share: float) -> "Tally":
        return self._replace(log_scale=self.log_scale + math.log(share))

    def means(self, place: slice) -> Sums:
        """Those of some cells over the posterior."""
        sums, weights = self.sums[:, place] / self.total, self.sums[:, :1] / self.total
        means = sums.sum(0)
        return Sums(means, sums - weights * means, np.full(len(means), self.unseen))

    @property
    def errors(self) -> Array:
        """Of `log_total`, by replicate."""
        return self.sums[:, 0] / self.total - 1 / REPLICATES


def pooled(tallies: Sequence[Tally], generator: Any, apart: bool = False) -> Tally:
    """Their sum, replicate by replicate. With `apart`, they stay replicates of their own."""
    layout, scale = tallies[0].layout, max([tally.log_scale for tally in tallies])
    factors = [math.exp(own.log_scale - scale) if own.squares else 0 for own in tallies]
    parts = [factor * tally.sums for factor, tally in zip(factors, tallies)]
    kept = np.hstack([tally.kept for tally in tallies])
    kept[0] *= np.repeat(factors, [tally.kept.shape[1] for tally in tallies])
    most = int(np.clip(_MOST_VALUES_KEPT // len(kept), _FEWEST_KEPT, _MOST_KEPT))
    if kept.shape[1] > 2 * most:
        weight = kept[0].sum() / most
        kept = kept[:, resampled(kept[0], most, generator)]
        kept[0] = weight
    return Tally(
        layout,
        scale,
        np.vstack(parts) if apart else np.sum(parts, 0),
        sum([factor**2 * tally.squares for factor, tally in zip(factors, tallies)]),
        sum([tally.draws for tally in tallies]),
        kept,
        all(tally.is_exact for tally in tallies),
    )
