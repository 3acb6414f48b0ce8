"""Runs a plan once for each state of its sliced variables, to add the results or to draw."""

import math
from itertools import accumulate, product
from typing import Any

import numpy as np

from bnet import progress
from bnet.engine.arrays import added
from bnet.engine.kernel import Factor, Kernel, Solution
from bnet.engine.parallel import in_parallel
from bnet.engine.problem import Array, Scope, cells
from bnet.engine.semirings import LOG, Semiring
from bnet.engine.slicing import Slicing
from bnet.engine.traceback import Choices, random_draws, trace

_Columns = list[list[Any]]  # the slots, and then their derivatives in each direction


class Slices:
    """The steps that no sliced variable reaches are run once, at the start."""

    def __init__(
        self, slicing: Slicing, semiring: Semiring, states: dict[int, int], columns: _Columns
    ) -> None:
        self._slicing, self._semiring, self._states = slicing, semiring, states
        plan, problem, varies = slicing.plan, slicing.plan.problem, slicing.varies
        self._columns, self._probe, self._uses = columns, slicing.probe(), plan.uses()
        common = [slot for slot in slicing.operands if not varies[slot]]
        whole = Kernel(problem.sizes, semiring, states)
        whole.run(plan, common, columns[0], self._uses, columns[1:])
        self._rest = sorted({slot for slot in slicing.operands if varies[slot]} - {*self._probe})
        self._cut = [
            (number, slot, whole.table(column[slot], problem.axes(slot)))
            for number, column in enumerate(columns)
            for slot in range(slicing.tables)
            if varies[slot] and column[slot] is not None
        ]
        self._shape = [problem.sizes[variable] for variable in slicing.variables]
        self._wanted = [*problem.wanted()] * len(columns)
        self._starts = [0, *accumulate([cells(problem.sizes, scope) for scope in self._wanted])]
        self._logs: list[float] = []  # of each slice's total, if there will be draws

    def _run(self, window: dict[int, int]) -> tuple[Kernel, _Columns] | None:
        """None if the slice is impossible."""
        plan, semiring = self._slicing.plan, self._semiring
        slots, *tangents = columns = list(map(list, self._columns))
        for number, slot, table in self._cut:
            axes = plan.problem.axes(slot)
            columns[number][slot] = Factor(axes, _part(table, axes, window))
        kernel, left = Kernel(self._slicing.sizes, semiring, self._states), self._uses[:]
        kernel.run(plan, self._probe, slots, left, tangents)
        for factor in filter(None, map(slots.__getitem__, self._probe)):
            if (kernel.table(factor, factor.scope) == semiring.zero).all():
                return None
        kernel.run(plan, self._rest, slots, left, tangents)
        return kernel, columns

    def _results(self, states: tuple[int, ...]) -> tuple[Array, int] | None:
        slicing, plan, starts = self._slicing, self._slicing.plan, self._starts
        if not (run := self._run(window := dict(zip(slicing.variables, states)))):
            return None
        found, results = run[0].packed(plan, run[1]), plan.results * len(self._columns)
        values = self._semiring.full(starts[-1], self._semiring.zero)
        for number, (slot, scope) in enumerate(zip(results, self._wanted)):
            # A result that no sliced variable reaches is whole in every slice, so one gives it.
            own, varies = plan.scopes[slot], slicing.varies[slot]
            if not any(window[v] for v in window if not varies or (v in scope and v not in own)):
                table = values[starts[number] : starts[number + 1]]
                table = table.reshape([plan.problem.sizes[variable] for variable in scope])
                part = _part(table, scope, {v: window[v] for v in window if v in own})
                part[...] = found.table(number).reshape([slicing.sizes[v] for v in scope])
        return values, found.exponent

    def total(self) -> Solution:
        """Slices may run side by side, but are added up in order, so the digits do not vary."""
        slicing, semiring = self._slicing, self._semiring
        total = semiring.full(self._starts[-1], semiring.zero), 0
        windows = product(*map(range, self._shape))
        for number, found in enumerate(in_parallel(self._results, windows, slicing.side_by_side)):
            progress.report("Eliminating", number / slicing.count)
            if slicing.plan.folds:
                own = semiring.logs(found[0])[0] + found[1] * math.log(2) if found else -math.inf
                self._logs.append(own)
            total = added(semiring, total, found) if found else total
        return Solution(total[0], self._starts, total[1])

    def draw(self, generator: Any, count: int) -> Choices:
        """Each draw picks a slice by its total. Those slices are run again, and traced."""
        picks = random_draws(generator, count, LOG)(np.array([self._logs]))
        chosen: Choices = {}
        for pick in np.unique(picks).tolist():
            own = np.flatnonzero(picks == pick)
            for variable, states in self._drawn_in(pick, generator, len(own)).items():
                if variable not in chosen:
                    chosen[variable] = np.zeros(count, np.intp)
                chosen[variable][own] = states
        return chosen

    def _drawn_in(self, pick: int, generator: Any, count: int) -> Choices:
        slicing, semiring = self._slicing, self._semiring
        window = dict(zip(slicing.variables, map(int, np.unravel_index(pick, self._shape))))
        run, chooser = self._run(window), random_draws(generator, count, semiring)
        assert run
        return trace(slicing.plan, slicing.sizes, run[0], run[1][0], semiring, chooser) | window


def _part(table: Array, scope: Scope, window: dict[int, int]) -> Array:
    index: Any = [slice(window[v], window[v] + 1) if v in window else slice(None) for v in scope]
    return np.asarray(table[*index, ...])
