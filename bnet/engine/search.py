"""Branch and bound for the best state, over the stages of a relaxation that bounds it.

A state's *loss* at a stage is minus the sum of the stage's tables. No loss is negative, and all of
them add up to how far the state falls below the bound. Stages that share no open variable are
searched apart, and what is learnt about each is remembered by the states that it depends on: an
AND/OR search with context caching.
"""

import math
from typing import Any

import cython
import numpy as np

from bnet.engine.memory import Memory
from bnet.engine.scopes import Scopes
from bnet.engine.stages import Stages
from bnet.native.types import Floats, Int, Ints, check_signals, floats_in, ints_in

TIE = 1e-9  # losses that differ by less are equal
ENTRY_BYTES = 24
_TIE = cython.declare(cython.double, TIE / 100)
_INFINITY = cython.declare(cython.double, math.inf)
_BETWEEN_SIGNALS = cython.declare(Int, 2**16)


@cython.final
@cython.cclass
class Search:
    """The stages form a tree, in which each lies below all that it reads. One more is its root."""

    visits: int = cython.declare(Int, visibility="readonly")
    _stages: Stages
    _contexts: Scopes  # by stage from the root back, those above that it or any below it reads
    _parents: Ints
    _children: Ints  # the first of a linked list, or -1. A child that can lose nothing is left out.
    _siblings: Ints
    _is_remembered: Ints
    # By stage, while it is being searched.
    _states: Ints
    _first_loss: Ints
    _losses: Floats  # of the states that are still to be tried
    _limits: Floats  # a loss that is no less than this is of no use
    _known: Floats  # no loss is less than this
    _least: Floats
    _best: Ints  # the state with that loss
    _spent: Floats  # by the state in hand, and by the children so far
    _keys: Ints
    # A hash table, in which a new entry takes the place of the old.
    _arrays: tuple[Any, ...]
    _entries: Ints  # pairs: the states of a context, and 2 * (its stage + 1) + whether it is exact
    _entry_losses: Floats
    _mask: Int

    def __init__(self, stages: Stages, entries: Int) -> None:
        stage: Int
        count: Int = stages.count + 1
        self._stages, self._contexts, self.visits = stages, Scopes(count), 0
        memory: Memory = self._contexts.memory
        self._parents, self._children = memory.ints(count), memory.ints(count)
        self._siblings, self._is_remembered = memory.ints(count), memory.ints(count)
        self._states, self._first_loss = memory.ints(count), memory.ints(count + 1)
        self._best, self._keys = memory.ints(count), memory.ints(count)
        self._limits, self._known = memory.floats(count), memory.floats(count)
        self._least, self._spent = memory.floats(count), memory.floats(count)
        for stage in range(count):
            size: Int = stages.sizes[stage] if stage < stages.count else 1
            self._first_loss[stage + 1], self._children[stage] = self._first_loss[stage] + size, -1
        self._losses = memory.floats(self._first_loss[count])
        entries = 1 << int(math.log2(max(entries, 1)))
        self._arrays, self._mask = (np.zeros(2 * entries, np.int64), np.zeros(entries)), entries - 1
        self._entries = ints_in(self._arrays[0], 0, 2 * entries)
        self._entry_losses = floats_in(self._arrays[1], 0, entries)
        self._grow_tree()

    @cython.cfunc
    def _grow_tree(self) -> cython.void:
        stage: Int
        other: Int
        stages, root = self._stages, self._stages.count
        contexts: list[set[int]] = [set() for _ in range(root + 1)]
        splits = [0] * (root + 1)  # at or below each stage
        for scope, _ in stages.tables:
            contexts[scope[0]].update(scope)
        self._contexts.append(())
        for stage in range(root - 1, -1, -1):
            contexts[stage].discard(stage)
            self._parents[stage] = other = max(contexts[stage], default=root)
            self._contexts.append(tuple(contexts[stage]))
            contexts[other] |= contexts[stage]
            splits[stage] += stages.ends[stage + 1] - stages.ends[stage] - 1
            splits[other] += splits[stage]
        # The small ones come first, since their losses leave the large ones less room.
        for stage in np.argsort(splits[:root], kind="stable")[::-1].tolist():
            parent: Int = self._parents[stage]
            if splits[stage]:
                self._siblings[stage], self._children[parent] = self._children[parent], stage
                keys: float = 1
                for other in contexts[stage]:
                    keys *= stages.sizes[other]
                # With all of its parent's context, it is never met again unless the parent is.
                is_met_again = len(contexts[stage]) <= len(contexts[parent])
                self._is_remembered[stage] = is_met_again and keys < 2.0**62

    def least_loss(self, limit: float, visits: float) -> float:
        """Exact if it is below the limit, and else a lower bound. NaN after so many visits."""
        return self._solve(self._stages.count, limit, self.visits + visits)

    def best_states(self, loss: float) -> dict[int, int]:
        """By variable, given the least loss."""
        stage: Int
        stages = self._stages
        losses, chosen = [loss] * (stages.count + 1), {}
        for stage in range(stages.count):
            losses[stage] = self._solve(stage, losses[self._parents[stage]] + TIE, _INFINITY)
            chosen[stages.variables[stage]] = self._states[stage] = self._best[stage]
        return chosen

    @cython.cfunc
    def _solve(self, top: Int, limit: float, most_visits: float) -> float:
        """Depth first. Each stage is open once at most, so its own cells serve as the stack."""
        stage: Int = top
        child: Int
        self._open(top, limit, 0)
        child = self._next_state(top)
        while True:
            loss: float
            if child >= 0:
                room: float = self._cap(stage) - self._spent[stage]
                loss = self._recalled(child) if self._is_remembered[child] else 0
                if 0 <= loss < room:
                    if self.visits >= most_visits:
                        return math.nan
                    self._open(child, room, loss)
                    stage, child = child, self._next_state(child)
                    continue
                loss = loss if loss >= 0 else -1 - loss
            else:
                least: float = self._least[stage]
                if stage == top:
                    return least
                loss = least
                if self._is_remembered[stage]:
                    self._remember(stage)
                stage, child = self._parents[stage], stage
            self._spent[stage] += loss
            child = self._siblings[child]
            if child < 0 or self._spent[stage] >= self._cap(stage):
                self._close_state(stage)
                child = self._next_state(stage)

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _cap(self, stage: Int) -> float:
        cap: float = min(self._limits[stage], self._least[stage] - _TIE)
        return cap

    @cython.cfunc
    def _open(self, stage: Int, limit: float, known: float) -> cython.void:
        table: Int
        axis: Int
        state: Int
        stages: Stages = self._stages
        first: Int = self._first_loss[stage]
        size: Int = self._first_loss[stage + 1] - first
        self._limits[stage], self._known[stage], self._least[stage] = limit, known, _INFINITY
        self.visits += 1
        if self.visits % _BETWEEN_SIGNALS == 0:
            check_signals()
        for state in range(size):
            self._losses[first + state] = 0
        for table in range(stages.ends[stage], stages.ends[min(stage + 1, stages.count)]):
            place: Int = stages.starts[table]
            for axis in range(stages.reads.bounds[table] + 1, stages.reads.bounds[table + 1]):
                place += stages.strides.axes[axis] * self._states[stages.reads.axes[axis]]
            stride: Int = stages.strides.axes[stages.reads.bounds[table]]
            for state in range(size):
                self._losses[first + state] -= stages.values[place + state * stride]

    @cython.cfunc
    @cython.exceptval(check=False)
    def _next_state(self, stage: Int) -> Int:
        """Take up the most promising one, and give the first child to search, or -1 when done."""
        place: Int
        first: Int = self._first_loss[stage]
        while self._least[stage] > self._known[stage] + _TIE:
            best: Int = first
            for place in range(first + 1, self._first_loss[stage + 1]):
                best = place if self._losses[place] < self._losses[best] else best
            self._states[stage], self._spent[stage] = best - first, max(self._losses[best], 0.0)
            self._losses[best] = _INFINITY
            if self._children[stage] >= 0 and self._spent[stage] < self._cap(stage):
                child: Int = self._children[stage]
                return child
            self._close_state(stage)
            break
        return -1

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _close_state(self, stage: Int) -> cython.void:
        # Just short of the best so far, a state may have been given up before its end.
        gain: float = _TIE if self._least[stage] < self._limits[stage] else 0
        if self._spent[stage] < self._least[stage] - gain:
            self._least[stage], self._best[stage] = self._spent[stage], self._states[stage]

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _place(self, stage: Int) -> Int:
        place: Int = (self._keys[stage] % 1000000007 * 1640531527 + stage * 1013904223) >> 7
        return place & self._mask

    @cython.cfunc
    @cython.exceptval(check=False)
    def _recalled(self, stage: Int) -> float:
        """A lower bound on its loss in the present context, or -1 less its exact loss."""
        axis: Int
        key: Int = 0
        row: Int = self._stages.count - stage
        for axis in range(self._contexts.bounds[row], self._contexts.bounds[row + 1]):
            other: Int = self._contexts.axes[axis]
            key = key * self._stages.sizes[other] + self._states[other]
        self._keys[stage] = key
        place: Int = self._place(stage)
        if self._entries[2 * place] != key or self._entries[2 * place + 1] >> 1 != stage + 1:
            return 0
        loss: float = self._entry_losses[place]
        return -1 - loss if self._entries[2 * place + 1] & 1 else loss

    @cython.cfunc
    @cython.exceptval(check=False)
    def _remember(self, stage: Int) -> cython.void:
        place: Int = self._place(stage)
        self._entries[2 * place], self._entry_losses[place] = self._keys[stage], self._least[stage]
        self._entries[2 * place + 1] = 2 * stage + 2 + (self._least[stage] < self._limits[stage])
