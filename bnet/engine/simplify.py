"""Shrinks a problem by what its numbers reveal, without changing the answer.

Zeros rule states out. A table that does not vary with a variable forgets it. A variable that
one table alone holds is summed there. States that only one table tells apart become one state.
Function tables and those that a direction moves stay as they are, with their variables' states.
The same rules serve a maximum, and each leaves a record of how to find the best state again.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bnet.engine.problem import Array, Problem, Scope
from bnet.engine.semirings import Semiring


class _Merge(NamedTuple):
    """A variable's states became these groups. The table, if any, tells a group's states apart."""

    variable: int
    groups: Sequence[Sequence[int]]
    scope: Scope = ()
    table: Array | None = None


class Simplified(NamedTuple):
    problem: Problem
    tables: list[Array]
    # For each variable of the answer that lost states, the original numbers of those left.
    states: dict[int, NDArray[np.intp]]
    numbers: list[int]  # the original numbers of the tables that are left
    merges: list[_Merge]  # of the maximised variables, in turn

    def unmerged(self, chosen: dict[int, int]) -> dict[int, int]:
        """The best original states that these stand for. One that is left out has state 0."""
        chosen = dict(chosen)
        for variable, groups, scope, table in reversed(self.merges):
            group, place = groups[chosen.get(variable, 0)], 0
            if table is not None:
                index = [group if v == variable else chosen.get(v, 0) for v in scope]
                place = int(table[tuple(index)].argmax())
            chosen[variable] = int(group[place])
        return chosen


class _Impossible(Exception):
    pass


class _Simplifier:
    def __init__(
        self,
        problem: Problem,
        tables: Sequence[Array],
        semiring: Semiring,
        moved: Collection[int],
        maximised: frozenset[int],
    ) -> None:
        self.semiring, self.maximised, self.merges = semiring, maximised, list[_Merge]()
        self.sizes = list(problem.sizes)
        self.scopes = dict(enumerate(problem.scopes))
        self.tables = dict(enumerate(tables))
        self.holders: dict[int, set[int]] = {}
        for number, scope in self.scopes.items():
            for variable in scope:
                self.holders.setdefault(variable, set()).add(number)
        self.asked = {*problem.keep, *problem.traced}.union(*problem.marginals)
        self.states: dict[int, NDArray[np.intp]] = {}
        self.intact = problem.functions.union(moved)
        self.pinned = {v for number in self.intact for v in problem.scopes[number]}
        self.stale = dict.fromkeys(self.scopes)  # tables to look at again
        self.touched = set(self.holders)  # variables whose states may now merge

    def run(self) -> None:
        # Absorbing hides what a table does not depend on, so it waits for the other rules.
        self._settle()
        while self._absorb():
            self._settle()

    def _settle(self) -> None:
        while self.stale or self.touched:
            while self.stale:
                number, _ = self.stale.popitem()
                if number in self.scopes and number not in self.intact:
                    self._rule_out_states(number)
                    self._drop_axes(number)
            touched, self.touched = self.touched - self.asked - self.pinned, set()
            for variable in sorted(touched):
                if len(self.holders[variable]) > 1 and self.sizes[variable] > 1:
                    self._merge_states(variable)

    def _set(self, number: int, scope: Scope, table: Array) -> None:
        for variable in self.scopes[number]:
            if variable not in scope:
                self.holders[variable].discard(number)
                if len(self.holders[variable]) == 1:
                    self.stale.update(dict.fromkeys(self.holders[variable]))
            self.touched.add(variable)
        self.scopes[number], self.tables[number] = scope, table
        self.stale[number] = None

    def _plus(self, variable: int, scope: Scope) -> np.ufunc | None:
        """What folds a variable in a table. A maximum must wait for the sums in it."""
        if variable not in self.maximised:
            return self.semiring.plus
        return np.maximum if self.maximised.issuperset(scope) else None

    def _record(self, variable: int, *merge: Any) -> None:
        if variable in self.maximised:
            self.merges.append(_Merge(variable, *merge))

    def _select(self, variable: int, states: Any, skip: int | None = None) -> None:
        self.sizes[variable] = len(states)
        for number in self.holders[variable] - {skip}:
            scope = self.scopes[number]
            self._set(number, scope, self.tables[number].take(states, scope.index(variable)))

    def _rule_out_states(self, number: int) -> None:
        possible = self.tables[number] != self.semiring.zero
        if possible.all():
            return
        if not possible.any():
            raise _Impossible
        scope = self.scopes[number]
        for axis, variable in enumerate(scope):
            alive = possible.any(tuple([other for other in range(len(scope)) if other != axis]))
            if not alive.all() and variable not in self.pinned:
                states = np.flatnonzero(alive)
                self._select(variable, states)
                self._record(variable, states[:, None])
                if variable in self.asked:
                    before = self.states.get(variable)
                    self.states[variable] = states if before is None else before[states]

    def _drop_axes(self, number: int) -> None:
        scope, table = self.scopes[number], self.tables[number]
        for axis in reversed(range(len(scope))):
            variable = scope[axis]
            first = table[(slice(None),) * axis + (slice(1),)]
            is_alone = len(self.holders[variable]) == 1 and variable not in self.asked
            if is_alone and (plus := self._plus(variable, scope)):
                self._record(variable, [np.arange(self.sizes[variable])], scope, table)
                table = plus.reduce(table, axis)
            elif self.sizes[variable] == 1 or self.semiring.alike(table, first):
                table = first.squeeze(axis)
            else:
                continue
            scope = scope[:axis] + scope[axis + 1 :]
        if len(scope) < len(self.scopes[number]):
            self._set(number, scope, table)

    def _merge_states(self, variable: int) -> None:
        size = self.sizes[variable]
        kinds: dict[int, list[int]] = {}  # by table, the first state that each state is equal to
        distinct = 0
        for number in sorted(self.holders[variable]):
            slices = self.tables[number].swapaxes(0, self.scopes[number].index(variable))
            seen: dict[bytes, int] = {}
            kinds[number] = [seen.setdefault(slices[s].tobytes(), s) for s in range(size)]
            distinct += len(seen) == size
            if distinct > 1:
                return
        # The one table that may tell the states apart is the one that sums them.
        for number in sorted(kinds, key=lambda number: -len(set(kinds[number])))[:3]:
            groups: dict[tuple[int, ...], list[int]] = {}
            for state, kind in enumerate(zip(*[kinds[n] for n in kinds if n != number])):
                groups.setdefault(kind, []).append(state)
            scope, table = self.scopes[number], self.tables[number]
            if len(groups) < size and (plus := self._plus(variable, scope)):
                axis = scope.index(variable)
                sums = [plus.reduce(table.take(group, axis), axis) for group in groups.values()]
                self._record(variable, list(groups.values()), scope, table)
                self._select(variable, [group[0] for group in groups.values()], skip=number)
                self._set(number, scope, np.stack(sums, axis))
                return

    def _absorb(self) -> bool:
        """Multiply each table into another that has all of its variables."""
        count = len(self.scopes)
        for number, scope in list(self.scopes.items()):
            holders = sorted([self.holders[variable] for variable in scope], key=len)
            absorbs = scope and number not in self.intact
            hosts = set.intersection(*holders) - self.intact if absorbs else set()
            host = next((host for host in hosts if host != number), None)
            if host is not None:
                outer = self.scopes[host]
                table = self.tables[number].transpose([scope.index(v) for v in outer if v in scope])
                table = table.reshape([self.sizes[v] if v in scope else 1 for v in outer])
                self._set(host, outer, self.semiring.times(self.tables[host], table))
                self._set(number, (), table)
                del self.scopes[number], self.tables[number]
        return len(self.scopes) < count


def simplify(
    problem: Problem,
    tables: Sequence[Array],
    semiring: Semiring,
    moved: Collection[int] = (),
    maximised: frozenset[int] = frozenset(),
) -> Simplified:
    """A smaller problem. Its answers lack the states that were ruled out.

    Unlike those of a phase, the `maximised` variables may merge their states, or go.
    """
    state = _Simplifier(problem, tables, semiring, moved, maximised)
    try:
        state.run()
    except _Impossible:
        state.scopes, state.tables = {-1: ()}, {-1: np.array(semiring.zero)}
        state.states = {variable: np.zeros(1, np.intp) for variable in state.asked}
        state.sizes, state.holders = [1] * len(state.sizes), {v: set() for v in state.asked}

    def open_part(scope: Scope) -> Scope:
        return tuple([variable for variable in scope if state.sizes[variable] > 1])

    numbers, scopes = list(state.scopes), list(state.scopes.values())
    kept = [state.tables[number] for number in numbers]
    keep, marginals = open_part(problem.keep), [open_part(scope) for scope in problem.marginals]
    traced = open_part(tuple(sorted(problem.traced)))
    # What is asked for must lie within a table, even when no table depends on it any more.
    wanted = [tuple([v for v in scope if v not in keep]) for scope in marginals]
    for scope in dict.fromkeys([*wanted, *[(variable,) for variable in keep + traced]]):
        holders = sorted([state.holders[variable] for variable in scope], key=len)
        if scope and set.intersection(*holders) <= problem.functions:
            scopes.append(scope)
            kept.append(np.full([state.sizes[v] for v in scope], semiring.one))
    smaller = replace(
        problem,
        sizes=state.sizes,
        scopes=scopes,
        keep=keep,
        marginals=marginals,
        phases=[p._replace(variables=p.variables.intersection(traced)) for p in problem.phases],
        functions=frozenset([new for new, old in enumerate(numbers) if old in problem.functions]),
    )
    return Simplified(smaller, kept, state.states, numbers, state.merges)
