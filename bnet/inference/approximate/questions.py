"""Posteriors, events, means and the evidence, from the tallies of their joint tables.

A cell that is seldom drawn is then sampled by itself, as one more finding, so that a rare event
gets a margin in proportion to its own chance.
"""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from bnet.arguments import real, whole
from bnet.engine import Array, Scope
from bnet.errors import QueryError, TooLarge, note
from bnet.findings.budget import make_budget
from bnet.inference.approximate.runs import Goal, Runs
from bnet.inference.approximate.tallies import Item, Tally
from bnet.inference.conflicts import impossible
from bnet.inference.events import literal
from bnet.inference.expectations import payoffs
from bnet.inference.intervals import Summary
from bnet.inference.scenarios import Scenario
from bnet.model import Event, Term
from bnet.numbers.insides import Inside, is_named
from bnet.results.distributions import Marginal, Mixture
from bnet.results.estimates import (
    Estimate,
    SampledJoint,
    SampledMarginal,
    SampledMixture,
    SampledPosteriors,
    Sums,
    margin_of,
)
from bnet.results.numerics import from_log, normalised, refusing_overflow
from bnet.results.shares import ALMOST_ZERO

MARGIN = 0.005
_RARE = 25  # effective draws in a cell
_RARE_MARGIN = 0.02  # in log10, which is about 5%
_MOST_RARE_CELLS, _SHARE_FOR_RARE_CELLS = 64, 0.1
_LOG_TEN = math.log(10)


class Sampling(NamedTuple):
    """For one question. `margin` is None for the default."""

    runs: Runs
    margin: float | None
    share: float = 1  # of the budget

    @classmethod
    def of(cls, margin: float | None, seed: int | None, operations: float | None) -> "Sampling":
        if margin is not None and not 0 < (margin := real(margin, "margin")) < math.inf:
            raise QueryError(f"a margin is above 0, such as 0.005, and not {margin:g}")
        seed = 1 if seed is None else whole(seed, "seed")
        return cls(Runs(seed, make_budget(None, operations).operations), margin)

    def note_shortfall(self, margin: float, default: float = MARGIN) -> None:
        if margin > (wanted := self.margin or default) * 1.05:
            note(f"within the budget, the draws reach a margin of {margin:.1g}, and not {wanted:g}")

    def tally(
        self,
        case: Scenario,
        items: Sequence[Item],
        shortfall: Callable[[Tally], float],
        kept: Sequence[int] = (),
    ) -> Tally:
        goal = Goal(shortfall, float(np.clip(self.margin or MARGIN, 1e-5, 0.05)) ** -2)
        work = (1 - _SHARE_FOR_RARE_CELLS) * self.share * self.runs.operations
        if case.contradictory or not (tally := self.runs.tally(case, items, goal, work, kept)):
            raise impossible(case)
        return tally

    def chances(
        self, case: Scenario, tally: Tally, stakes: Mapping[Scope, Array | None]
    ) -> dict[Scope, Sums]:
        """The joint of each scope, with what is at stake in its cells if that differs."""
        found = {scope: _joint(case, tally, scope) for scope in stakes}
        is_rare = {
            scope: (sums.means * tally.effective < _RARE) & (sums.unseen > 0)
            for scope, sums in found.items()
        }
        rare = [
            (-1.0 if (own := stakes[scope]) is None else -abs(own[cell]), scope, cell)
            for scope in found
            for cell in np.flatnonzero(is_rare[scope])[: _MOST_RARE_CELLS + 1].tolist()
        ]
        end = self.runs.spent + _SHARE_FOR_RARE_CELLS * self.share * self.runs.operations
        for stake, scope, cell in sorted(rare) if len(rare) <= _MOST_RARE_CELLS else ():
            if stake and self.runs.spent < end:
                self._sample_alone(
                    case, tally, scope, cell, found[scope], (end - self.runs.spent) / 2
                )
        for scope, sums in found.items():
            _settle(sums, is_rare[scope])
        return found

    def _sample_alone(
        self, case: Scenario, tally: Tally, scope: Scope, cell: int, sums: Sums, work: float
    ) -> None:
        """Where that fails, the cell keeps its wide margin."""
        states = dict(zip(scope, map(int, np.unravel_index(cell, tally.layout.shape(scope)))))
        goal = Goal(lambda own: _evidence_margin(own) / _RARE_MARGIN, _RARE_MARGIN**-2)
        try:
            own = self.runs.tally(case.knowing(case.observed | states), (), goal, work)
        except TooLarge:
            return
        chance = from_log(own.log_total - tally.log_total) if own else 0.0
        if abs(chance - sums.means[cell]) <= 3 * sums.margins[cell]:
            sums.means[cell] = chance
            sums.errors[:, cell] = chance * (own.errors - tally.errors) if own else 0
            sums.unseen[cell] = chance * (own.unseen + tally.unseen) if own else 0

    def log10_evidence(self, case: Scenario, tally: Tally) -> Estimate:
        if not case.findings:
            return Estimate(0, 0, self.runs.draws)
        log10 = min(tally.log_total, case.log_ceiling) / _LOG_TEN
        return Estimate(log10, _evidence_margin(tally), self.runs.draws)


def _evidence_margin(tally: Tally) -> float:
    return float(margin_of(tally.errors) + tally.unseen) / _LOG_TEN


def _joint(case: Scenario, tally: Tally, scope: Scope) -> Sums:
    """The cells that an observed state rules out are known to be 0."""
    sums, shape = tally.means(tally.layout.places[Item(scope)]), tally.layout.shape(scope)
    if not case.observed.keys().isdisjoint(scope):
        is_open = np.zeros(shape, bool)
        is_open[tuple([case.observed.get(variable, slice(None)) for variable in scope])] = True
        sums.unseen[~is_open.ravel()] = 0
    return sums


def _settle(sums: Sums, is_rare: Any) -> None:
    """The common cells share what the rare ones leave. Only what is proved impossible is 0."""
    means, errors, unseen = sums
    is_common = ~is_rare & (means > 0)
    if is_common.any() and (left := 1 - means[is_rare].sum()) > 0:
        means[is_common] *= left / means[is_common].sum()
    np.maximum(means, ALMOST_ZERO, out=means, where=unseen > 0)
    means[:] = normalised(means)
    if np.count_nonzero(is_common) == 1:
        errors[:, is_common] = -errors[:, is_rare].sum(1, keepdims=True)
        unseen[is_common] = unseen[is_rare].max(initial=0)


def _widest(tally: Tally, scopes: Collection[Scope]) -> float:
    """The largest margin of a probability."""
    margins, places = tally.means(slice(None)).margins, tally.layout.places
    return float(max([margins[places[Item(scope)]].max() for scope in scopes], default=0))


def evidence(case: Scenario, sampling: Sampling) -> Estimate:
    wanted = sampling.margin or MARGIN
    tally = sampling.tally(case, (), lambda own: _evidence_margin(own) / wanted)
    sampling.note_shortfall(_evidence_margin(tally))
    return sampling.log10_evidence(case, tally)


def _one_joint(case: Scenario, scope: Scope, sampling: Sampling) -> tuple[Sums, Tally]:
    wanted = sampling.margin or MARGIN
    tally = sampling.tally(case, [Item(scope)], lambda own: _widest(own, [scope]) / wanted)
    return sampling.chances(case, tally, {scope: None})[scope], tally


def joint(case: Scenario, scope: Scope, sampling: Sampling) -> SampledJoint:
    sums, tally = _one_joint(case, scope, sampling)
    nodes, shape = [case.tables.nodes[v] for v in scope], tally.layout.shape(scope)
    found = SampledJoint(nodes, sums.means.reshape(shape), sampling.log10_evidence(case, tally))
    found.margins = sums.margins.reshape(shape)
    sampling.note_shortfall(sums.margins.max())
    return found


def probability(case: Scenario, event: Event, sampling: Sampling) -> Estimate:
    asked = literal(case, event)
    if len(asked.holds) != 2 or asked.holds.all() or not asked.holds.any():
        own, (variable,) = case.asking(event)
        asked = asked._replace(case=own, variable=variable, holds=np.array([True, False]))
    sums, _ = _one_joint(asked.case, (asked.variable,), sampling)
    return Estimate(sums.means[asked.holds][0], sums.margins[asked.holds][0], sampling.runs.draws)


def mean(case: Scenario, terms: Sequence[Term], sampling: Sampling) -> Estimate:
    """By default its margin is as narrow as that of a probability of a half, by its own spread."""
    case, own = payoffs(case, terms)
    pairs = [(Item(each.scope, *each.times), each.values.ravel()) for each in own]

    def sampled(tally: Tally, joints: Mapping[Scope, Sums]) -> tuple[float, float, float]:
        """The mean, the margin that the draws show, and what they may have missed."""
        value, errors, missed = 0.0, np.zeros(len(tally.sums)), 0.0
        for (scope, times), values in pairs:
            is_joint = times is None and scope in joints
            place = tally.layout.places[Item(scope, times)]
            sums = joints[scope] if is_joint else tally.means(place)
            value, errors = value + float(sums.means @ values), errors + sums.errors @ values
            if times is None:
                missed += sums.missed(values)
            else:
                missed += abs(values).max() * _reach(case, times) * tally.unseen
        return value, float(margin_of(errors)), missed

    def shortfall(tally: Tally) -> float:
        if not sampling.margin:
            return 1 / (MARGIN * math.sqrt(tally.effective))
        _, margin, missed = sampled(tally, {})
        return (margin + min(missed, sampling.margin / 2)) / sampling.margin

    with refusing_overflow():
        tally = sampling.tally(case, [item for item, _ in pairs], shortfall)
        stakes: dict[Scope, Any] = {}
        for (scope, times), values in pairs:
            if times is None:
                away = abs(values - tally.means(tally.layout.places[Item(scope)]).means @ values)
                stakes[scope] = stakes.get(scope, 0) + away
        value, margin, missed = sampled(tally, sampling.chances(case, tally, stakes))
    return Estimate(value, margin + missed, sampling.runs.draws)


def _reach(case: Scenario, variable: int) -> float:
    """How far apart a Gaussian variable's values can lie, in any states of the discrete nodes."""
    structure, ends = case.structure, dict[int, Array]()
    above = set(structure.ancestry([[variable]])).intersection(structure.inputs)
    for own in [v for v in map(structure.variables.get, case.network.order) if v in above]:
        assert own is not None
        table = case.tables[own]
        intercept, *weights, variance = table.reshape(-1, table.shape[-1]).T
        low, high = intercept - 3 * variance**0.5, intercept + 3 * variance**0.5
        for weight, parent in zip(weights, structure.inputs[own]):
            terms = np.multiply.outer(ends[parent], weight)
            low, high = low + terms.min(0), high + terms.max(0)
        ends[own] = np.array([case.measured.get(own, end) for end in (low.min(), high.max())])
    return float(np.ptp(ends[variable]))


class _Summary(Summary):
    """From the sampled joint of a node with those parents that shape it inside its intervals."""

    family: Array

    def _with(self, helpers: list[str], rows: Any = None) -> Scenario:
        raise QueryError(f"with sampling, its mean is a question of its own: E({self.node.name})")

    def pieces(self) -> Iterator[tuple[slice, Array]]:
        yield slice(None), self.family.reshape(-1, *self.position[1].shape, 1)


def posteriors(case: Scenario, names: Collection[str], sampling: Sampling) -> SampledPosteriors:
    """Means are drawn until their margins are that share of twice their sds."""
    structure, nodes, wanted = case.structure, case.original.nodes, sampling.margin or MARGIN
    variables = {name: structure.variables[name] for name in names}
    singles = [(v,) for v in variables.values() if v not in structure.inputs]
    gaussians = [v for v in variables.values() if v in structure.inputs]
    families = {
        name: tuple([structure.variables[n] for n in (*nodes[name].parents, name)])
        for name in structure.open_valued.intersection(names)
        if is_named(nodes[name])
    }
    items = [*map(Item, [*singles, *families.values()]), *[Item((), v) for v in gaussians]]

    def shortfall(tally: Tally) -> float:
        even = 1 / math.sqrt(tally.effective) if gaussians or not singles else 0
        return max(_widest(tally, singles), even) / wanted

    tally = sampling.tally(case, items, shortfall, gaussians)
    chances, places = sampling.chances(case, tally, dict.fromkeys(singles)), tally.layout.places
    found: dict[str, Marginal | Mixture] = {}
    for variable, values in zip(gaussians, tally.kept[1:]):
        sums, node = tally.means(places[Item((), variable)]), case.tables.nodes[variable]
        margin = margin_of(sums.errors)[0] + _reach(case, variable) * sums.unseen[0]
        known = case.measured.get(variable)
        average = Estimate(sums.means[0], margin) if known is None else Estimate(known)
        found[node.name] = SampledMixture(node, average, tally.kept[0], values)
    for (variable,), sums in chances.items():
        node = case.tables.nodes[variable]
        found[node.name] = belief = SampledMarginal(zip(node.states, sums.means.tolist()))
        belief.node, belief.sums, values = node, sums, node.values
        if node.name in structure.open_valued:
            if len(family := families.get(node.name, ())) > 1:
                sums = tally.means(places[Item(family)])
            belief.summary = summary = _Summary(
                nodes[node.name], belief.probabilities[:, None], case
            )
            summary.family = sums.means
            values = Inside(summary.node).means if node.name in families else values
        if values is not None and np.isfinite(values).all():
            belief.margin = sums.margin(np.ravel(values))
    sampling.note_shortfall(max([sums.margins.max() for sums in chances.values()], default=0))
    ordered = {name: found[name] for name in names}
    return SampledPosteriors(case, ordered, sampling.log10_evidence(case, tally))
