"""Tries proposals, draws from the best until the margins are met, and has witnesses check it.

If that has missed something, a finer one is tried. If there is none within reach, each state of
the witness is sampled by itself.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bnet import progress
from bnet.engine.parallel import in_parallel
from bnet.engine.problem import CELL_BYTES
from bnet.engine.relaxation import too_much_memory
from bnet.errors import TooLarge
from bnet.inference.approximate.proposals import Proposal, Way, ways
from bnet.inference.approximate.tallies import Item, Layout, Tally, pooled
from bnet.inference.approximate.witnesses import SELDOM, missed, suspects, witnesses
from bnet.inference.scenarios import Scenario
from bnet.results.estimates import REPLICATES

_PARTICLES, _FEWEST_PARTICLES, _MOST_PARTICLES = 2048, 16, 2**15  # in a run
_TRIAL_RUNS, _RUNS_AT_A_TIME = 4, 4  # a trial gets more, up to the work of its relaxation
_LINEAGES_A_RUN = 16  # with fewer, its runs get more particles
# Margins are believed with so many effective draws, and replicates.
_EFFECTIVE, _EFFECTIVE_REPLICATES = 400, 24
# Of the work that is left: for trials, for draws that are not yet believed, and for probes.
_SHARE_FOR_TRIALS, _SHARE_IN_DOUBT, _SHARE_FOR_PROBES = 0.4, 0.3, 0.2
_SHARE_SAVED, _MOST_BEHIND = 0.25, 100  # by a finer relaxation, as a rule
_FEWEST_PROBES, _MOST_PROBES = 12, 64  # between those, they get as much work as the draws had
_MOST_SPLITS = 3


class Goal(NamedTuple):
    shortfall: Callable[[Tally], float]  # the largest margin over the one that is wanted
    draws: float  # about how many effective ones that takes


class _Trial(NamedTuple):
    proposal: Proposal
    tally: Tally  # of the witnesses

    @property
    def yields(self) -> float:
        """Effective draws for each operation. A handful of lineages tells nothing."""
        return max(self.tally.effective - 2, 0) / (self.tally.draws * self.proposal.work)


class Runs:
    """All the draws for one question, from one seed and within one budget."""

    def __init__(self, seed: int, operations: float) -> None:
        self._seeds, self.operations = np.random.SeedSequence(seed), operations
        self.generator, self.spent, self.draws = np.random.default_rng(self._seeds), 0.0, 0

    def count(self, proposal: Proposal, wanted: float, work: float) -> int:
        """The particles for a run, within the memory and such that a round is within this work."""
        memory = proposal.way.case.budget.memory
        room = memory / (3 * _RUNS_AT_A_TIME * proposal.bytes)
        if room < _FEWEST_PARTICLES:
            raise too_much_memory("the draws", memory * _FEWEST_PARTICLES / room, memory)
        count = min(wanted, room, _MOST_PARTICLES, work / (REPLICATES * proposal.work))
        return int(max(count, _FEWEST_PARTICLES))

    def run(self, proposal: Proposal, count: int, layout: Layout, runs: int) -> Tally:
        """Each run has a seed of its own, so the result does not depend on the cores."""

        def one(seed: np.random.SeedSequence) -> Tally:
            draws = proposal.draw(count, np.random.default_rng(seed))
            return layout.tally(draws, count, proposal.is_exact)

        self.spent += runs * (count * proposal.work + layout.cells)
        self.draws += runs * count
        tallies = list(in_parallel(one, self._seeds.spawn(runs), _RUNS_AT_A_TIME))
        return pooled(tallies, self.generator, apart=True).scaled(1 / runs)

    def tally(
        self,
        case: Scenario,
        items: Sequence[Item],
        goal: Goal,
        work: float,
        kept: Sequence[int] = (),
    ) -> Tally | None:
        """After at most about so much work. None if the findings are proved impossible."""
        seen = witnesses(case)
        layout = Layout(case, [*seen, *items], kept)
        if (size := 4 * REPLICATES * CELL_BYTES * layout.cells) > case.budget.memory:
            raise too_much_memory("the tallies", size, case.budget.memory)
        return _Search(self, case, seen, layout, goal, self.spent + work).tally(_MOST_SPLITS)


class _Search:
    """For a proposal that holds up, until the runs have spent `end`."""

    def __init__(
        self, runs: Runs, case: Scenario, seen: list[Item], layout: Layout, goal: Goal, end: float
    ) -> None:
        self.runs, self.case, self.seen, self.layout = runs, case, seen, layout
        self.goal, self.end, self.witnessed = goal, end, Layout(case, seen)
        self.trials: list[Tally] = []
        self.waiting: Iterator[Way] = ways(case, layout.variables)
        self.yields: dict[Way, float] = {}

    @property
    def left(self) -> float:
        return self.end - self.runs.spent

    def tally(self, splits: int) -> Tally | None:
        witness = None
        while best := self._best():
            if best.proposal.is_exact:
                return self._drawn(best)
            if self._holds(best) or not self._is_sound(best):
                found = self._drawn(best)
                self._probe(best.proposal, found)
            else:
                found = best.tally
            if (witness := missed(found, self.trials)) is None:
                return found
            del best
        if witness is None:
            return None
        if not (splits and witness) or witness[0] in self.case.observed or self.left <= 0:
            raise _unreliable("different ways of drawing find different explanations")
        (variable,), parts = witness, []
        self.yields.clear()
        for state in range(size := self.layout.sizes[variable]):
            case = self.case.knowing(self.case.observed | {variable: state})
            end = self.runs.spent + self.left / (size - state)
            part = _Search(self.runs, case, self.seen, self.layout, self.goal, end)
            parts.append(part.tally(splits - 1))
        return pooled([part for part in parts if part], self.runs.generator)

    def _is_sound(self, trial: _Trial) -> bool:
        return trial.tally.effective > _TRIAL_RUNS * _LINEAGES_A_RUN

    def _holds(self, trial: _Trial) -> bool:
        return self._is_sound(trial) and missed(trial.tally, self.trials) is None

    def _merit(self, trial: _Trial) -> tuple[bool, float]:
        """Weight that it lacks beside another trial counts as one more lineage, yet to come."""
        if not (own := trial.tally).total:
            return False, 0
        logs = [t.log_total - 1 / math.sqrt(t.effective) for t in self.trials if t.effective > 9]
        lack = max([*logs, own.log_total]) - own.log_total
        return self._holds(trial), trial.yields / (1 + own.effective * lack**2)

    def _attempt(self, proposal: Proposal) -> _Trial:
        runs, work = self.runs, proposal.relaxation.work
        runs.spent += work
        count = runs.count(proposal, _PARTICLES, _SHARE_FOR_TRIALS * self.left)
        number = int(np.clip(work / (count * proposal.work), _TRIAL_RUNS, REPLICATES))
        self.trials.append(runs.run(proposal, count, self.witnessed, number))
        return _Trial(proposal, self.trials[-1])

    def _best(self) -> _Trial | None:
        """Of those not tried before. None if there are none, or the findings are impossible.

        Each way has a trial. Then finer relaxations do, until the best holds up and the next would
        cost more than it can save.
        """
        end, best = self.runs.spent + _SHARE_FOR_TRIALS * self.left, None
        while way := next(self.waiting, None) or self._worth_refining(best, end):
            progress.report("Trying ways to draw")
            if (proposal := way.refined()).log_scale == -math.inf:
                return None
            if (trial := self._attempt(proposal)).proposal.is_exact:
                return trial
            self.yields[way] = trial.yields
            best = max(trial, best or trial, key=self._merit)
            del proposal, trial
        return best

    def _worth_refining(self, best: _Trial | None, end: float) -> Way | None:
        """The further that a way is behind, the less of its work is likely to pay."""
        most = max(self.yields.values())
        prices = {
            way: way.coming.work * min(most / own if own else math.inf, _MOST_BEHIND)
            for way, own in self.yields.items()
            if way.coming and self.runs.spent + way.coming.work <= end
        }
        way = min(prices, key=prices.__getitem__, default=None)
        saved = self.goal.draws / best.yields if best and self._holds(best) else math.inf
        return way if way and prices[way] <= _SHARE_SAVED * saved else None

    def _drawn(self, trial: _Trial) -> Tally:
        """In rounds, each with a run for every replicate."""
        runs, proposal, work = self.runs, trial.proposal, (1 - _SHARE_FOR_PROBES) * self.left
        wanted = _LINEAGES_A_RUN * trial.tally.draws / max(trial.tally.effective, 1)
        count, start, rounds = runs.count(proposal, max(wanted, _PARTICLES), work), runs.spent, 1
        progress.report("Drawing", 0)
        tally = runs.run(proposal, count, self.layout, REPLICATES)
        while True:
            is_believed = _is_believed(tally)
            shortfall = self.goal.shortfall(tally) if is_believed else math.inf
            share = (runs.spent - start) * (1 + 1 / rounds) / max(work, 1)
            if is_believed and (shortfall <= 1 or share > 1):
                return tally
            if not is_believed and share > _SHARE_IN_DOUBT:
                raise _unreliable(
                    f"{tally.draws:,} draws are worth only {tally.effective:,.0f} even ones"
                    if tally.total
                    else f"none of {tally.draws:,} draws fits the findings, which may be impossible"
                )
            progress.report("Drawing", max(share, shortfall**-2))
            fresh, rounds = runs.run(proposal, count, self.layout, REPLICATES), rounds + 1
            tally = pooled([tally.scaled(rounds - 1), fresh], runs.generator).scaled(1 / rounds)

    def _probe(self, proposal: Proposal, tally: Tally) -> None:
        """Until one finds something. States that an earlier probe has shown are passed over."""
        way, relaxation, runs = proposal.way, proposal.relaxation, self.runs
        states = suspects(way, tally, self.seen, runs.generator) if relaxation.split else []
        end = min(self.end, runs.spent + tally.draws * proposal.work)
        is_shown, count = np.zeros(self.witnessed.cells, bool), 0
        for variable, state, cell in states:
            if count >= (_FEWEST_PROBES if runs.spent > end else _MOST_PROBES):
                return
            if not is_shown[cell]:
                progress.report("Looking for another explanation")
                probe, count = Proposal(way, relaxation, (variable, state)), count + 1
                # A probe's relaxation tells nearly whether its draws would find anything.
                if probe.log_scale - proposal.log_scale < math.log(SELDOM / 10):
                    runs.spent += relaxation.work
                elif (found := self._attempt(probe).tally).total:
                    is_shown |= found.shares > 0.5
                    if missed(tally, [found]) is not None:
                        return


def _is_believed(tally: Tally) -> bool:
    if tally.effective < _EFFECTIVE:
        return False
    return bool(tally.total**2 >= _EFFECTIVE_REPLICATES * np.square(tally.sums[:, 0]).sum())


def _unreliable(reason: str) -> TooLarge:
    return TooLarge(
        f"sampling gives no margin that can be trusted here: {reason}",
        help="an exact answer may be within reach; or raise --max-operations or --max-memory",
    )
