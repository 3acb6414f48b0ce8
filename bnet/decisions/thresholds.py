"""Finds the values of a parameter at which the best strategy changes.

The diagram is solved at many values. Where a situation's best option differs between neighbours,
the root search of `solve` finds where the two options are worth the same. Then the lead of the best
option over each other one is examined wherever it turns, since only there can it hide a change.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import NDArray

from bnet import progress
from bnet.analysis.parameters.response import Response, check_parameters, moves_in_jumps
from bnet.analysis.parameters.roots import Survey, starting_points
from bnet.decisions.advice import advised, following
from bnet.decisions.cell_bounds import degree, telling_points
from bnet.decisions.results import Strategy, Stretch
from bnet.errors import QueryError
from bnet.findings.conditions import Options
from bnet.findings.parsing import Given
from bnet.inference.batches import parts
from bnet.inference.choices import Mask, Policy
from bnet.inference.conditioning import conditioned
from bnet.inference.expectations import breakdown
from bnet.inference.requests import Request
from bnet.model import Array, Computed, Network, Table

_EVEN_POINTS = 41
_MOST_ROUNDS = 50
_HIGHEST_DEGREE = 40
_MOST_LEADS = 2**25  # that are worked out to show that no change is left
_LEADS_AT_ONCE = 2**21
_SAME_PLACE = 1e-13  # two situations' thresholds that agree to this share are one


class _Solutions(NamedTuple):
    """By point, and by the options of every situation, end to end. Both are 0 where not sound."""

    regrets: Array
    best: Mask
    is_sound: Mask  # by point, whether the model is


class _Piece(NamedTuple):
    low: float
    high: float
    best: Mask  # the options that are the best throughout


class _Unsolved(Exception):
    """A root search needs the diagram solved at these points."""


class _Lead:
    """What one option is worth more than its rival, at the points that have been solved."""

    def __init__(self, option: int, rival: int, unit: float) -> None:
        """With a `unit` of 0 it only says whether the option holds out, as 1 or -1."""
        self.option, self._rival, self._unit = option, rival, unit
        self._known: dict[float, float] = {}

    def __call__(self, points: Array) -> Array:
        if missing := [point for point in points.tolist() if point not in self._known]:
            raise _Unsolved(*missing)
        return np.array([self._known[point] for point in points.tolist()])

    @np.errstate(over="ignore")
    def learn(self, points: Sequence[float], found: _Solutions, rows: NDArray[np.intp]) -> None:
        leads = found.regrets[rows, self._rival] - found.regrets[rows, self.option]
        if self._unit:
            leads = (leads / self._unit).clip(-1e150, 1e150)
        else:
            leads = np.where(found.best[rows, self.option] | (leads > 0), 1.0, -1.0)
        self._known.update(zip(points, np.where(found.is_sound[rows], leads, np.nan).tolist()))


class _Solver:
    """Solves a diagram at values of a parameter. The last decision's situations come first."""

    def __init__(self, response: Response, parameter: str, ends: tuple[float, float]) -> None:
        self.response, self.parameter, self.tried = response, parameter, 0
        check_parameters(response.model, [parameter])
        if moves_in_jumps(network := response.model, parameter):
            raise self._reshapes()
        self._shape = _shape(network)
        for end in ends:
            self._check(network.with_parameters({parameter: end}))
        self._policies = list(response.induction.backward())
        widths = [np.full(p.choices.size, p.best.shape[-1]) for p in self._policies]
        self.widths = np.concatenate([np.zeros(0, int), *widths])  # by situation
        self.starts = self.widths.cumsum() - self.widths
        self._edges = np.cumsum([0, *[policy.best.size for policy in self._policies]]).tolist()
        self.options: int = self._edges[-1]

    def _reshapes(self) -> QueryError:
        return QueryError(
            f"`{self.parameter}` sets a range, an index or an event, so it reshapes the model",
            help="compare a few values with --set, or `sweep` the expected utility",
        )

    def _check(self, network: Network) -> None:
        if network is not self.response.model and _shape(network) != self._shape:
            raise self._reshapes()

    def solved(self, points: Array, option: int | None = None) -> _Solutions:
        """With an `option`, the decisions before its own are left out."""
        stages = None if option is None else bisect_right(self._edges, option)
        shape = len(points), self.options
        found = _Solutions(np.zeros(shape), np.zeros(shape, bool), np.zeros(len(points), bool))
        for own, rows, places in self.response.variants(*self._at(points)):
            self._check(own.model)
            found.is_sound[places] = True
            policies = islice(own.induction.backward(rows), stages)
            for policy, (start, stop) in zip(policies, pairwise(self._edges)):
                found.regrets[places, start:stop] = policy.regrets.reshape(-1, stop - start)
                found.best[places, start:stop] = policy.best.reshape(-1, stop - start)
        self.tried += len(points)
        return found

    def side_by_side(self, searches: dict[_Lead, Callable[[_Lead], float]]) -> list[float]:
        """What each search finds on its lead.

        A batch costs much the same for many points as for few. So each search goes as far as it
        can, and starts again when the points that all of them lack have been solved together.
        """
        found: dict[_Lead, float] = {}
        while len(found) < len(searches):
            progress.report("Varying", None)
            wanted: list[tuple[_Lead, Sequence[float]]] = []
            for lead in [lead for lead in searches if lead not in found]:
                try:
                    found[lead] = searches[lead](lead)
                except _Unsolved as lack:
                    wanted.append((lead, lack.args))
                    if len(wanted) * len(lack.args) * self.options > _LEADS_AT_ONCE:
                        break
            if points := sorted({point for _, own in wanted for point in own}):
                solutions = self.solved(np.array(points), max(lead.option for lead, _ in wanted))
                for lead, own in wanted:
                    lead.learn(own, solutions, np.searchsorted(points, own))
        return [found[lead] for lead in searches]

    def _at(self, points: Array) -> tuple[dict[str, Array], NDArray[np.intp]]:
        return {self.parameter: points}, np.arange(len(points))

    def log_chances(self, points: Array) -> Array:
        """ln P(situation, findings), were every decision taken at random; then ln P(findings)."""
        logs = np.full((len(points), len(self.starts) + 1), -np.inf)
        for own, rows, places in self.response.variants(*self._at(points)):
            decisions = [own.network.nodes[policy.decision] for policy in self._policies]
            at_random = [
                node._replace(parents=(), distribution=Table([1 / size] * size))
                for node in decisions
                for size in [len(node.states)]
            ]
            case = conditioned(own.network, own.conditions, at_random).over(rows=rows)
            case = case if case.batch and case.batch.rows else case.within(None)
            situations = [*[stage.situation for stage in own.induction.stages], ()]
            variables = case.structure.variables
            scopes = tuple([tuple([variables[name] for name in names]) for names in situations])
            for part, answer in parts(case, Request(scopes)):
                joints = [answer.log_joint(scope) for scope in scopes]
                flat = np.concatenate([joint.reshape(-1, joint.shape[-1]) for joint in joints])
                logs[places[part] if case.batch else places] = flat.T
        return logs

    def any(self, options: Mask) -> Mask:
        """By situation, whether it has one of these."""
        return np.asarray(np.logical_or.reduceat(options, self.starts, axis=-1))

    def kept_to(self, policies: Sequence[Policy], throughout: Mask) -> list[Policy]:
        """Without the options that tie at their one value, but not throughout its stretch."""
        kept = []
        for policy, (start, stop) in zip(reversed(policies), pairwise(self._edges)):
            best = policy.best & throughout[start:stop].reshape(policy.best.shape)
            best = np.where(best.any(axis=-1, keepdims=True), best, policy.best)
            stays = np.take_along_axis(best, policy.choices[..., None], -1)[..., 0]
            choices = np.where(stays, policy.choices, best.argmax(axis=-1))
            kept.append(policy._replace(best=best, choices=choices))
        return kept[::-1]


def _shape(network: Network) -> object:
    """What must stay the same for a policy to keep its meaning."""
    nodes = network.declared.values()
    functions = [own.function for node in nodes if type(own := node.distribution) is Computed]
    results = [step.outputs.tobytes() for function in functions for step in function.steps]
    parents = [[name for name in node.parents if name in network.declared] for node in nodes]
    return [(node.name, len(node.states)) for node in nodes], parents, results


class _Search:
    """Cuts a range wherever a policy changes, even in a situation that does not arise."""

    def __init__(self, solver: _Solver, ends: tuple[float, float]) -> None:
        self._solver, self._ends = solver, ends
        self.samples: dict[float, tuple[Array, Mask]] = {}  # regrets and best options, in order
        self._cuts: dict[tuple[int, int], list[float]] = {}  # by pair of options
        self._examined: set[tuple[float, ...]] = set()
        response, parameter = solver.response, solver.parameter
        self._add(even := np.linspace(*ends, _EVEN_POINTS).tolist())
        if faulty := [point for point in even if point not in self.samples]:
            response.raise_fault({parameter: faulty[0]})
        self._add(starting_points(response.network.parameters[parameter], ends, []))
        self._degree = degree(response, parameter)
        leads = self._degree * len(self.samples) * max(1, solver.options)
        self.is_exhaustive = self._degree <= 1 or (
            self._degree <= _HIGHEST_DEGREE and leads <= _MOST_LEADS
        )
        if not self.is_exhaustive and response.can_batch(parameter):
            self._add(telling_points(response.network, parameter, even))
        for _ in range(_MOST_ROUNDS):
            if not (self._cut() or self._add(self._middles()) or self._add(self._hidden())):
                break
        else:
            self.is_exhaustive = False

    def _add(self, points: Iterable[float]) -> bool:
        """Whether any of these is a new sample."""
        if not (fresh := sorted(set(points) - self.samples.keys())):
            return False
        regrets, best, is_sound = self._solver.solved(np.array(fresh))
        sound = {fresh[n]: (regrets[n], best[n]) for n in np.flatnonzero(is_sound).tolist()}
        self.samples = dict(sorted((self.samples | sound).items()))
        return bool(sound)

    def _cut(self) -> bool:
        """Cut wherever no option has stayed the best, and say whether that gave new samples."""
        solver, points, pairs = self._solver, list(self.samples), []
        searches: dict[_Lead, Callable[[_Lead], float]] = {}
        standing = self.samples[points[0]][1]
        for low, high in pairwise(points):
            best = self.samples[high][1]
            changed = ~solver.any(standing & best)
            for start in solver.starts[changed].tolist():
                pair = start + int(standing[start:].argmax()), start + int(best[start:].argmax())
                if not any(low <= cut <= high for cut in self._cuts.setdefault(pair, [])):
                    gaps = [float(np.ptp(self.samples[end][0][[*pair]])) for end in (low, high)]
                    is_tied = self.samples[low][1][pair[1]]
                    lead = _Lead(*pair, 0 if is_tied else min(gaps) or max(gaps))
                    searches[lead] = partial(self._crossing, low, high, is_tied)
                    pairs.append(pair)
            standing = np.where(changed.repeat(solver.widths), best, standing & best)
        for pair, cut in zip(pairs, cuts := solver.side_by_side(searches)):
            self._cuts[pair].append(cut)
        return self._add(cuts)

    def _crossing(self, low: float, high: float, is_tied: bool, lead: _Lead) -> float:
        """Where the best option at `low` gives way. A rival that ties there may go on doing so."""
        if is_tied and lead(np.array([low + (high - low) * 1e-9]))[0] < 0:
            return low
        survey = self._survey([low, high], lead)
        if zeros := survey.zeros()[0]:
            return zeros[0]
        jump = next((point for point, value in survey.values.items() if value <= 0), high)
        return short if low <= (short := float(f"{jump:.12g}")) <= high else jump

    def _lowest(self, points: Sequence[float], lead: _Lead) -> float:
        survey = self._survey(points, lead)
        return min(survey.defined, key=survey.values.__getitem__)

    def _survey(self, points: Sequence[float], lead: _Lead) -> Survey:
        is_batched = self._solver.response.can_batch(self._solver.parameter)
        return Survey(lead, points, points[-1] - points[0], is_batched)

    def _is_between(self, low: float, point: float, high: float) -> bool:
        """By more than rounding."""
        size = min(abs(point), 1e4 * (self._ends[1] - self._ends[0]))
        return min(point - low, high - point) > _SAME_PLACE * size

    def _edges(self) -> list[float]:
        edges, high = [self._ends[0]], self._ends[1]
        for cut in sorted({cut for cuts in self._cuts.values() for cut in cuts}):
            if self._is_between(edges[-1], cut, high):
                edges.append(cut)
        return [*edges, high]

    def _middles(self) -> list[float]:
        return [low / 2 + high / 2 for low, high in pairwise(self._edges())]

    def pieces(self) -> Iterator[tuple[_Piece, list[float]]]:
        """Those between the cuts, each with its samples."""
        solver, points = self._solver, list(self.samples)
        for low, high in pairwise(self._edges()):
            if own := points[bisect_left(points, low) : bisect_right(points, high)]:
                middle = self.samples[min(own, key=lambda x: abs(x - low / 2 - high / 2))][1]
                inner = [self.samples[x][1] for x in own if self._is_between(low, x, high)]
                best = np.logical_and.reduce([middle, *inner])
                best = np.where(solver.any(best).repeat(solver.widths), best, middle)
                yield _Piece(low, high, best), own

    def _hidden(self) -> Iterator[float]:
        """Points between the samples at which a piece's strategy is not the best."""
        solver = self._solver
        if self._degree <= 1 or not solver.options:
            return
        # Each span of samples that has not been examined, with its piece's choices.
        spans, chosen, size = [], [], 2 if self.is_exhaustive else 3
        for piece, points in self.pieces():
            places = np.flatnonzero(piece.best)
            firsts = places[np.searchsorted(places, solver.starts)].repeat(solver.widths)
            for span in zip(*[points[offset:] for offset in range(size)]):
                if span not in self._examined:
                    spans.append(span)
                    chosen.append(firsts)
        self._examined.update(spans)
        leads = int(solver.options * (min(self._degree, _HIGHEST_DEGREE) + 1))
        step = max(1, _LEADS_AT_ONCE // leads)
        for start in range(0, len(spans), step):
            own, choices = spans[start : start + step], np.array(chosen[start : start + step])
            if suspects := list((self._turns if size == 2 else self._dips)(own, choices)):
                tried, numbers = map(np.array, zip(*suspects))
                _, best, is_sound = solver.solved(tried)
                holds = np.take_along_axis(best, choices[numbers], axis=1).all(axis=1)
                yield from tried[is_sound & ~holds].tolist()

    def _turns(
        self, spans: Sequence[tuple[float, ...]], chosen: NDArray[np.intp]
    ) -> Iterator[tuple[float, int]]:
        """Every turning point of a lead that could reach zero, with the number of its span.

        Times the chance of its situation, a lead is a polynomial, which a few values fix.
        """
        solver, (lows, highs) = self._solver, np.transpose(spans)
        nodes = chebyshev.chebpts1(int(self._degree) + 1)
        points = lows + (highs - lows) * (nodes[:, None] + 1) / 2
        regrets, best, is_sound = solver.solved(points.ravel())
        self.is_exhaustive &= bool(is_sound.all())
        # These are by node, by span and by option.
        regrets, best = regrets.reshape(*points.shape, -1), best.reshape(*points.shape, -1)
        holds = np.take_along_axis(best, chosen[None], axis=2)
        leads = np.where(best & holds, 0, regrets - np.take_along_axis(regrets, chosen[None], 2))
        logs = solver.log_chances(points.ravel())[:, :-1].reshape(*points.shape, -1)
        with np.errstate(invalid="ignore", under="ignore"):
            weights = np.exp(logs - logs.max(axis=0)).repeat(solver.widths, axis=-1)
            weighted = np.nan_to_num(leads * weights).reshape(len(nodes), -1)
        fails = np.nonzero(~holds.all(axis=2))
        found = set(zip(points[fails].tolist(), fails[1].tolist()))
        series = np.linalg.solve(chebyshev.chebvander(nodes, len(nodes) - 1), weighted)
        for column in np.flatnonzero(series[0] < abs(series[1:]).sum(axis=0)).tolist():
            slope, span = chebyshev.chebder(series[:, column]), column // solver.options
            turns = chebyshev.chebroots(chebyshev.chebtrim(slope, 1e-14 * abs(slope).max())).real
            places = lows[span] + (highs[span] - lows[span]) * (turns[abs(turns) < 1] + 1) / 2
            found.update((place, span) for place in places.tolist())
        return iter(sorted(found))

    def _dips(
        self, spans: Sequence[tuple[float, ...]], chosen: NDArray[np.intp]
    ) -> Iterator[tuple[float, int]]:
        """The lowest point of each dip that three samples show in a lead, and of which span."""
        searches: dict[_Lead, Callable[[_Lead], float]] = {}
        numbers = []
        for number, (span, choices) in enumerate(zip(spans, chosen)):
            regrets, best = map(np.array, zip(*[self.samples[point] for point in span]))
            before, here, after = np.where(best, 0, regrets - regrets[:, choices])
            dips = (here <= np.minimum(before, after)) & (before + after > 2.001 * here)
            for rival in np.flatnonzero(dips).tolist():
                unit = abs(here[rival]) or max(before[rival], after[rival])
                searches[_Lead(int(choices[rival]), rival, unit)] = partial(self._lowest, span)
                numbers.append(number)
        return zip(self._solver.side_by_side(searches), numbers)


class _Stretches:
    """Joins the pieces of a search where they differ only in situations that do not arise."""

    def __init__(self, solver: _Solver, search: _Search, at: Callable[[float], Response]) -> None:
        self._solver, self._search = solver, search
        self._solved = cache(lambda point: (own := at(point), own.induction.policies()))
        # By sample, the situations that can arise; or 0 if the findings are impossible.
        counts = (solver.log_chances(np.array(list(search.samples))) > -np.inf).sum(axis=1)
        self._counts = dict(zip(search.samples, counts.tolist()))

    def _middle(self, piece: _Piece) -> float | None:
        """The sample nearest to the middle, of those at which the most situations can arise."""
        low, high, _ = piece
        inner = [x for x, count in self._counts.items() if count and low < x < high]
        return min(
            inner, key=lambda x: (-self._counts[x], abs(x - low / 2 - high / 2)), default=None
        )

    def followed(self, piece: _Piece) -> tuple[Response, list[Policy]]:
        response, policies = self._solved(self._middle(piece))
        return response, self._solver.kept_to(policies, piece.best)

    def _arising(self, piece: _Piece) -> Mask:
        """By situation, under the piece's own strategy."""
        response, policies = self.followed(piece)
        case = following(response.network, response.conditions, policies)
        logs = breakdown(case, (), [policy.situation for policy in reversed(policies)]).logs
        return np.concatenate(logs) > -np.inf

    def joined(self) -> list[_Piece]:
        """A piece in which the findings are impossible counts to its neighbour."""
        pieces = [piece for piece, _ in self._search.pieces()]
        possible = [piece for piece in pieces if self._middle(piece) is not None]
        if not possible:
            raise QueryError("the findings are impossible for all of this range")
        joined, arisen = possible[:1], np.zeros(len(self._solver.starts), bool)
        for before, piece in pairwise(possible):
            best = joined[-1].best & piece.best
            for part in (before, piece):
                arisen |= self._arising(part._replace(best=best))
            if self._solver.any(best)[arisen].all():
                joined[-1] = _Piece(joined[-1].low, piece.high, best)
            else:
                joined.append(piece)
                arisen[:] = False
        edges = [pieces[0].low, *[piece.high for piece in joined[:-1]], pieces[-1].high]
        return [_Piece(*ends, piece.best) for ends, piece in zip(pairwise(edges), joined)]


def with_thresholds(
    strategy: Strategy,
    network: Network,
    given: Given,
    options: Options,
    parameter: str,
    ends: tuple[float, float],
) -> Strategy:
    """The same, with the stretches of a parameter's range that each have one best strategy."""

    def at(value: float) -> Response:
        return Response(network.with_parameters({parameter: value}), None, given, options)

    solver = _Solver(Response(network, None, given, options), parameter, ends)
    search = _Search(solver, ends)
    stretches, found = _Stretches(solver, search, at), []
    for piece in stretches.joined():
        response, policies = stretches.followed(piece)
        advice = advised(response.network, response.conditions, policies).policies
        value = partial(_expected_utility, network, given, options, policies, parameter)
        found.append(Stretch(piece.low, piece.high, advice, value))
    return replace(
        strategy,
        parameter=parameter,
        stretches=found,
        tried=solver.tried,
        is_exhaustive=search.is_exhaustive,
    )


def _expected_utility(
    network: Network, given: Given, options: Options, policies: list[Policy], name: str, at: float
) -> float:
    response = Response(network, None, given, options, policies)
    return float(response.at({name: np.array([at], float)}).values[0])
