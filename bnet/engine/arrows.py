"""Searches for the graph with the best score, among the orders of its variables.

Given an order, each variable takes its parents from those before it: it adds the best while that
helps, and then drops any that no longer does. Each variable in turn is moved to its best place, as
in BOSS (Andrews and others, 2023). To leave a local optimum, an arrow is turned round, the
variables near it settle again, and the result is kept unless it is worse.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import cython

from bnet.engine.families import Scores
from bnet.engine.memory import Memory
from bnet.native.types import Floats, Int, Ints, check_signals, popcount

_MOST_CANDIDATES = 62  # as bits of one integer
_FIRST_CANDIDATES, _FURTHER_CANDIDATES, _ROUNDS = 12, 3, 4
_AT_ONCE = 64
_TIE = cython.declare(cython.double, 1e-11)  # a share of a score that may be rounding


@cython.final
@cython.cclass
class _Family:
    """A choice of parents, as bits for a variable's candidates."""

    mask: Int
    score: float
    tried: Int  # the number of candidates that it has been scored with
    better: list["_Family"]  # with one more parent, the best first
    shrunk: "_Family | None"

    def __init__(self, mask: Int, score: float) -> None:
        self.mask, self.score, self.tried, self.better, self.shrunk = mask, score, 0, [], None


def _falling(family: _Family) -> tuple[float, int]:
    return -family.score, family.mask


@cython.final
@cython.cclass
class _Variable:
    number: Int
    required: list[int]
    room: Int  # for further parents
    candidates: list[int]
    near: dict[int, Any]  # by variable: its bit here, this one's bit there, and which must be first
    root: _Family
    _scores: Scores
    _families: dict[int, _Family]
    _best: list[_Family]  # all that a search has ended in, the best first

    def __init__(self, scores: Scores, number: Int, required: list[int], room: Int) -> None:
        self._scores, self.number, self.required, self.room = scores, number, required, room
        self.candidates, self.near, self._families, self._best = [], {}, {}, []
        self.root = self._family(0) if room > 0 else _Family(0, 0)

    @cython.cfunc
    def parents(self, mask: Int) -> list[int]:
        place: Int
        found: list[int] = list(self.required)
        for place in range(len(self.candidates)):
            if mask >> place & 1:
                found.append(self.candidates[place])
        return found

    @cython.cfunc
    def _family(self, mask: Int) -> _Family:
        family: _Family | None = self._families.get(mask)
        if family is None:
            score: float = self._scores.with_each(self.number, self.parents(mask), [], 0)[0]
            family = self._families[mask] = _Family(mask, score)
        return family

    @cython.cfunc
    def _extend(self, family: _Family) -> cython.void:
        place: Int
        one: Int = 1
        places = [n for n in range(family.tried, len(self.candidates)) if not family.mask >> n & 1]
        family.tried = len(self.candidates)
        if not places or popcount(family.mask) >= self.room:
            return
        others: list[int] = [self.candidates[place] for place in places]
        scores = self._scores.with_each(
            self.number, self.parents(family.mask), others, family.score
        )
        for place, score in zip(places, scores):
            if score > family.score - _TIE * family.score:
                mask: Int = family.mask | one << place
                family.better.append(self._families.setdefault(mask, _Family(mask, score)))
        family.better.sort(key=_falling)

    @cython.cfunc
    def _shrunk(self, family: _Family) -> _Family:
        place: Int
        one: Int = 1
        if family.shrunk is None:
            best: _Family = family
            for place in range(len(self.candidates)):
                if family.mask >> place & 1:
                    smaller: _Family = self._family(family.mask ^ one << place)
                    best = smaller if smaller.score > best.score else best
            if best is family:
                self._best.append(family)
                self._best.sort(key=_falling)
            family.shrunk = family if best is family else self._shrunk(best)
        return family.shrunk

    @cython.cfunc
    def among(self, allowed: Int) -> _Family:
        """The best parents that it finds among these candidates, or has found before."""
        other: _Family
        family: _Family = self.root
        while True:
            if family.tried < len(self.candidates):
                self._extend(family)
            for other in family.better:
                if not other.mask & ~allowed:
                    family = other
                    break
            else:
                break
        family = self._shrunk(family)
        for other in self._best:
            if not other.mask & ~allowed:
                return other
        return family


@cython.final
@cython.cclass
class Search:
    """The result depends on the numbering of the variables, and on nothing else but the scores.

    Args:
        order: One to start from, which keeps to `before`.
        required: By variable, the parents that it has in any case.
        before: By variable, those that must come before it.
        rooms: By variable, how many more parents it may have.
        tiers: By variable, a number. No arrow points to a lower one.
        barred: By variable, those that may not be its parents.
    """

    _scores: Scores
    _variables: list[_Variable]
    _tiers: list[int]
    _barred: list[set[int]]
    _memory: Memory
    _count: Int
    _state: Ints  # the order, and by variable: its place, its allowed parents and its parents
    _own: Floats  # each variable's score
    _waiting: list[int]
    _is_waiting: Ints
    _near: Ints
    _random: Int

    def __init__(
        self,
        scores: Scores,
        order: Sequence[int],
        required: Sequence[list[int]],
        before: Sequence[Sequence[int]],
        rooms: Sequence[int],
        tiers: list[int],
        barred: list[set[int]],
    ) -> None:
        place: Int
        count: Int = len(scores.sizes)
        if sorted(order) != list(range(count)):
            raise ValueError("that is no order of the variables")
        self._scores, self._count, self._random = scores, count, 12345
        self._tiers, self._barred = tiers, barred
        self._variables = [_Variable(scores, n, required[n], rooms[n]) for n in range(count)]
        self._memory = memory = Memory()
        # Each has a second half, to go back to.
        self._state, self._own = memory.ints(8 * count), memory.floats(2 * count)
        self._waiting, self._is_waiting, self._near = [], memory.ints(count), memory.ints(count)
        for place in range(count):
            self._state[place], self._state[count + order[place]] = order[place], place
            for earlier in before[place]:
                self._link(place, earlier)[2], self._link(earlier, place)[2] = 1, -1

    @cython.cfunc
    def _link(self, number: Int, other: Int) -> list[int]:
        variable: _Variable = self._variables[number]
        link: list[int] = variable.near.setdefault(other, [0, 0, 0])
        return link

    def run(self, turns: Int, report: Callable[[float], None]) -> list[list[int]]:
        """Each variable's parents, after turning round about so many arrows for each variable."""
        for number in range(_ROUNDS):
            self._add_candidates(_FURTHER_CANDIDATES if number else _FIRST_CANDIDATES)
            self._settle()
            for turn in range(count := turns * self._count // _ROUNDS):
                if not turn % 64:
                    report((number + turn / count) / _ROUNDS)
                self._try_turning()
        return [self._parents(number) for number in range(self._count)]

    @property
    def order(self) -> list[int]:
        return [self._state[place] for place in range(self._count)]

    @cython.cfunc
    def _parents(self, number: Int) -> list[int]:
        variable: _Variable = self._variables[number]
        return variable.parents(self._state[3 * self._count + number])

    @cython.cfunc
    def _add_candidates(self, most: Int) -> cython.void:
        """Those that would help each variable the most beside its parents, wherever they stand."""
        variable: _Variable
        for variable in self._variables:
            check_signals()
            number, parents = variable.number, self._parents(variable.number)
            known = {number, *parents, *variable.candidates}
            others = [
                n for n in range(self._count) if n not in known and self._may_point(n, number)
            ]
            ranked: list[tuple[float, int]] = []
            for start in range(0, len(others) if variable.room > 0 else 0, _AT_ONCE):
                some = others[start : start + _AT_ONCE]
                *scores, own = self._scores.with_each(number, parents, some, -math.inf)
                ranked += [(own - score, other) for score, other in zip(scores, some)]
            for loss, other in sorted(ranked)[:most]:
                if loss < math.inf:
                    self._propose(other, number)
            # An arrow can only be turned round if that is a candidate too.
            for other in parents:
                self._propose(number, other)
        for variable in self._variables:
            self._rescore(variable.number)
            self._wake(variable.number)

    @cython.cfunc
    def _may_point(self, parent: Int, child: Int) -> cython.bint:
        return self._tiers[parent] <= self._tiers[child] and parent not in self._barred[child]

    @cython.cfunc
    def _propose(self, parent: Int, child: Int) -> cython.void:
        variable: _Variable = self._variables[child]
        is_new = parent not in variable.candidates and parent not in variable.required
        has_room = variable.room > 0 and len(variable.candidates) < _MOST_CANDIDATES
        if is_new and has_room and self._may_point(parent, child):
            bit = 2 ** len(variable.candidates)
            self._link(child, parent)[0] = self._link(parent, child)[1] = bit
            variable.candidates.append(parent)

    @cython.cfunc
    def _wake(self, number: Int) -> cython.void:
        if not self._is_waiting[number]:
            self._is_waiting[number] = 1
            self._waiting.append(number)

    @cython.cfunc
    def _rescore(self, number: Int) -> cython.void:
        """After the order has changed. If its parents do, they and it may have better places."""
        place: Int
        other: Int
        one: Int = 1
        count: Int = self._count
        variable: _Variable = self._variables[number]
        allowed: Int = 0
        for place in range(len(variable.candidates)):
            other = variable.candidates[place]
            if self._state[count + other] < self._state[count + number]:
                allowed |= one << place
        family: _Family = variable.among(allowed)
        if changed := family.mask ^ self._state[3 * count + number]:
            self._wake(number)
            for other in variable.parents(changed | family.mask):
                self._wake(other)
        self._state[2 * count + number], self._state[3 * count + number] = allowed, family.mask
        self._own[number] = family.score

    @cython.cfunc
    @cython.exceptval(check=False)
    def _below(self, limit: Int) -> Int:
        self._random = (self._random * 1103515245 + 12345) & 0x7FFFFFFF
        return (self._random >> 7) * limit >> 24

    @cython.cfunc
    def _settle(self) -> cython.void:
        while self._waiting:
            check_signals()
            place: Int = self._below(len(self._waiting))
            number: Int = self._waiting[place]
            self._waiting[place] = self._waiting[len(self._waiting) - 1]
            self._waiting.pop()
            self._move(number)
            self._is_waiting[number] = 0

    @cython.cfunc
    def _move(self, number: Int) -> cython.void:
        """To its best place. Only the variables that it could share an arrow with make a change."""
        other: Int
        place: Int
        link: list[int]
        count: Int = self._count
        variable: _Variable = self._variables[number]
        near: Ints = self._near
        size: Int = 0
        for other in variable.near:
            place = size
            while place and self._state[count + near[place - 1]] > self._state[count + other]:
                near[place], place = near[place - 1], place - 1
            near[place], size = other, size + 1
        best: Int = 0
        now: Int = 0
        allowed: Int = 0
        others: float = 0  # what those that it has passed lose by that
        top: float = variable.among(0).score
        present: float = top
        for place in range(size):
            other = near[place]
            link = variable.near[other]
            if link[2] < 0:
                break
            if bit := link[1]:
                child: _Variable = self._variables[other]
                mask: Int = self._state[2 * count + other]
                own: Int = bit
                others += child.among(mask & ~own).score - child.among(mask | own).score
            allowed |= link[0]
            score: float = others + variable.among(allowed).score
            if score > top or link[2] > 0:
                top, best = score, place + 1
            if self._state[count + other] < self._state[count + number]:
                present, now = score, place + 1
        if top - present > _TIE * self._size():
            beside: Int = near[best - 1] if best > now else near[best]
            self._shift(self._state[count + number], self._state[count + beside])
            for place in range(min(best, now), max(best, now)):
                self._rescore(near[place])
            self._rescore(number)

    @cython.cfunc
    @cython.exceptval(check=False)
    def _size(self) -> float:
        """Of the whole score, which is never above 0."""
        number: Int
        total: float = 0
        for number in range(self._count):
            total -= self._own[number]
        return total

    @cython.cfunc
    @cython.exceptval(check=False)
    def _shift(self, start: Int, end: Int) -> cython.void:
        """Takes the variable at one place to another."""
        number: Int = self._state[start]
        step: Int = 1 if end > start else -1
        while start != end:
            self._state[start] = self._state[start + step]
            self._state[self._count + self._state[start]], start = start, start + step
        self._state[end], self._state[self._count + number] = number, end

    @cython.cfunc
    def _try_turning(self) -> cython.void:
        """Puts a variable before one of its parents, and with it its ancestors in between."""
        place: Int
        other: Int
        count: Int = self._count
        child: Int = self._below(count)
        variable: _Variable = self._variables[child]
        if not (parents := self._parents(child)[len(variable.required) :]):
            return
        parent: Int = parents[self._below(len(parents))]
        first: Int = self._state[count + parent]
        moving: list[int] = [child]
        for number in moving:
            variable = self._variables[number]
            earlier = [other for other, link in variable.near.items() if link[2] > 0]
            if parent in earlier:
                return
            for other in self._parents(number) + earlier:
                if self._state[count + other] > first and other not in moving:
                    moving.append(other)
        for place in range(4 * count):
            self._state[4 * count + place] = self._state[place]
        for place in range(count):
            self._own[count + place] = self._own[place]
        before: float = self._size()
        touched: set[int] = set(moving)
        for place, other in enumerate(
            [n for _, n in sorted([(self._state[count + n], n) for n in moving])]
        ):
            self._shift(self._state[count + other], first + place)
            variable = self._variables[other]
            touched.update(variable.near)
        for other in sorted(touched):
            self._rescore(other)
        # The two stay as they are at first, or one of them would just go back.
        held: list[int] = [n for n in (child, parent) if self._is_waiting[n]]
        self._waiting = [n for n in self._waiting if n not in held]
        self._settle()
        self._waiting = held
        self._settle()
        if self._size() > before + _TIE * before:
            for place in range(4 * count):
                self._state[place] = self._state[4 * count + place]
            for place in range(count):
                self._own[place] = self._own[count + place]
