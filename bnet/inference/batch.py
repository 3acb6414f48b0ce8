"""Answers one question for many cases at once, along a row axis."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from bnet.engine import (
    LINEAR,
    LOG,
    Array,
    Plan,
    Problem,
    Scope,
    Solution,
    Space,
    prepare,
    thorough_plan,
)
from bnet.inference.layout import conditioned
from bnet.inference.scenario import Scenario
from bnet.inference.task import ACCURATE, LARGE_TOTAL

BLANK = -1
_MOST_ROWS = 2048
# Batches are kept near this size, which the processor's caches hold.
_COMFORTABLE_BYTES = 24 * 2**20
_BYTES_A_TABLE = 16 * 2**10  # more in a large network, where each step's overhead needs many rows
_MOST_PLANS = 64

# By node: each row's state or BLANK, or for a Gaussian node its value or NaN.
Columns = Mapping[str, Any]


class Part(NamedTuple):
    """The answer for some of the rows. Rows are the last axis."""

    rows: Any  # their numbers
    log_totals: Array  # -inf where a row is impossible
    posteriors: list[Array]  # for each scope that was asked for; NaN where a row is impossible


class _Factor(NamedTuple):
    scope: Scope  # without the row axis
    # An axis for each of `scope`, then for each of `looked_up`. For a column, its states' numbers.
    table: Any
    looked_up: Scope  # the variables whose states are taken from the rows


class Batch:
    """The scenario's own findings hold in every row. Its observed nodes can have no column.

    A leaf, and a node that every row observes, is looked up in its tables. Any other column is a
    factor of its own, in which a blank is all ones.
    """

    def __init__(
        self, scenario: Scenario, columns: Columns, plans: dict[object, Plan] | None = None
    ) -> None:
        self.scenario, self.plans = scenario, {} if plans is None else plans
        variables, nodes = scenario.lowered.variables, scenario.network.nodes
        self.count = len(next(iter(columns.values()))) if columns else 1
        self.codes = {variables[n]: codes for n, codes in columns.items() if n in variables}
        self.values = {n: values for n, values in columns.items() if n not in variables}
        gaussians = [node for node in nodes.values() if node.is_gaussian]
        mixing = {variables[parent] for node in gaussians for parent in node.discrete_parents}
        self.mixing = mixing if self.values or scenario.measured else set()
        self.looked_up = {
            variable
            for variable, codes in self.codes.items()
            if variable not in self.mixing
            and (scenario.lowered.is_leaf[variable] or codes.min(initial=0) > BLANK)
            and variable not in scenario.weights
        }

    def open_scope(self, variable: int) -> Scope:
        """The part of a variable's family that the rows leave open."""
        scope, observed = self.scenario.lowered.scopes[variable], self.scenario.observed
        return tuple([v for v in scope if v not in self.looked_up and v not in observed])

    def relevant(self, targets: Sequence[int] = ()) -> list[int]:
        scenario = self.scenario
        roots = {*targets, *self.codes, *scenario.observed, *scenario.weights, *self.mixing}
        return sorted(scenario.lowered.ancestry(roots))

    def _factors(self, wanted: Sequence[Scope], space: Space) -> list[_Factor]:
        scenario, factors = self.scenario, []
        sizes, scopes = scenario.lowered.sizes, scenario.lowered.scopes
        for variable in self.relevant([v for scope in wanted for v in scope]):
            whole = [v for v in scopes[variable] if v not in scenario.observed]
            table, scope = conditioned(scenario, variable, space), self.open_scope(variable)
            if variable in self.looked_up:
                table = np.concatenate([table, np.full_like(table[..., :1], space.one)], axis=-1)
            elif variable in self.codes:
                factors.append(_Factor((variable,), np.arange(sizes[variable]), (variable,)))
            looked_up = tuple([v for v in whole if v in self.looked_up])
            table = np.transpose(table, [whole.index(v) for v in scope + looked_up])
            factors.append(_Factor(scope, table.copy(), looked_up))
        return factors

    def posteriors(self, wanted: Sequence[Scope]) -> Iterator[Part]:
        """Each scope is one variable or lies within a family."""
        factors = {LINEAR: self._factors(wanted, LINEAR)}
        for rows in self._alike_in_gaussians():
            size = self._batch_size(factors[LINEAR], wanted, rows)
            for start in range(0, len(rows), size):
                part, doubtful = self._run(
                    factors[LINEAR], wanted, rows[start:][:size], size, LINEAR
                )
                if doubtful.any():
                    if LOG not in factors:
                        factors[LOG] = self._factors(wanted, LOG)
                    again = part.rows[doubtful]
                    exact = self._run(factors[LOG], wanted, again, _fitted(len(again)), LOG)[0]
                    for table, mended in zip(
                        [part.log_totals, *part.posteriors], [exact.log_totals, *exact.posteriors]
                    ):
                        table[..., doubtful] = mended
                yield part

    def _alike_in_gaussians(self) -> list[Any]:
        """The rows, in groups that observe the same Gaussian nodes."""
        if not self.values:
            return [np.arange(self.count)]
        blanks = np.isnan(np.stack(list(self.values.values()), axis=1))
        _, kinds, counts = np.unique(blanks, axis=0, return_inverse=True, return_counts=True)
        return np.split(np.argsort(kinds.ravel(), kind="stable"), counts.cumsum()[:-1])

    def _gaussian_factors(self, rows: Any) -> list[tuple[Scope, Array]]:
        """The logarithm of each group's likelihood, with the row axis last."""
        values = {
            n: column[rows] for n, column in self.values.items() if not np.isnan(column[rows[0]])
        }
        if not (values or self.scenario.measured):
            return []
        from bnet.inference.gaussian import gaussian_groups

        scenario = self.scenario.adding()
        scenario.measured |= values
        return [
            (g.scope, np.moveaxis(np.broadcast_to(g.log_likelihood, (len(rows), *g.shape)), 0, -1))
            for g in gaussian_groups(scenario, ())
        ]

    def _batch_size(self, factors: list[_Factor], wanted: Sequence[Scope], rows: Any) -> int:
        extras = [scope for scope, _ in self._gaussian_factors(rows[:1])]
        single = self._plan(factors, extras, wanted, 1).peak_bytes + 8 * sum(
            math.prod(factor.table.shape[: len(factor.scope)]) for factor in factors
        )
        room = min(
            _COMFORTABLE_BYTES + _BYTES_A_TABLE * len(factors), self.scenario.budget.memory / 8
        )
        return min(_MOST_ROWS, _fitted(len(rows)), _fitted(int(max(1, room // single))))

    def _plan(
        self, factors: list[_Factor], extras: list[Scope], wanted: Sequence[Scope], size: int
    ) -> Plan:
        sizes = self.scenario.lowered.sizes
        row = len(sizes)
        scopes = [(*f.scope, row) if f.looked_up else f.scope for f in factors]
        scopes += [(*scope, row) for scope in (*extras, ())]
        key = (tuple(scopes), tuple(wanted), size)
        if key not in self.plans:
            if len(self.plans) > _MOST_PLANS:
                self.plans.clear()
            asked = [(*scope, row) for scope in wanted]
            keep, marginals = (asked[0], []) if len(asked) == 1 else ((row,), asked)
            problem = Problem([*sizes, size], scopes, keep, marginals, lane=row)
            self.plans[key] = thorough_plan(problem, self.scenario.budget)
        return self.plans[key]

    def _run(
        self, factors: list[_Factor], wanted: Sequence[Scope], rows: Any, size: int, space: Space
    ) -> tuple[Part, Any]:
        """The answer, and which of its rows may have suffered from underflow."""
        padded, budget = np.resize(rows, size), self.scenario.budget
        codes = {variable: column[padded] for variable, column in self.codes.items()}
        tables = [_look_up(factor, codes, space) for factor in factors]
        gaussians, log_scale = self._gaussian_factors(padded), np.zeros(size)
        for _, logs in gaussians:
            log_scale += (largest := logs.reshape(-1, size).max(axis=0))
            tables.append(space.of_logs(logs - largest))
        plan = self._plan(factors, [scope for scope, _ in gaussians], wanted, size)
        job = prepare(plan.problem, [*tables, np.full(size, space.one)], space, budget, plan)
        job.check(budget)
        part, doubtful = _read(job.run(), rows)
        part.log_totals[:] += log_scale[: len(rows)]
        return part, doubtful


def _fitted(count: int) -> int:
    """A power of two, so that few plans serve all counts."""
    return 1 << (count - 1).bit_length()


def _look_up(factor: _Factor, codes: dict[int, Any], space: Space) -> Array:
    table: Array = factor.table
    if not factor.looked_up:
        return table
    if factor.scope == factor.looked_up:
        seen = codes[factor.scope[0]]
        return np.where((table[:, None] == seen) | (seen == BLANK), space.one, space.zero)
    open_shape = table.shape[: len(factor.scope)]
    place = flat_states([codes[v] for v in factor.looked_up], table.shape[len(open_shape) :])
    return np.asarray(table.reshape(*open_shape, -1).take(place, axis=-1))


def flat_states(codes: Sequence[Any], sizes: Sequence[int]) -> Any:
    """Each row's combination of states as one number. BLANK is the last state."""
    place = codes[0].astype(np.intp) if len(codes) > 1 else codes[0]
    for column, size in zip(codes[1:], sizes[1:]):
        place = place * size + np.where(column == BLANK, size - 1, column)
    return place


def _read(solution: Solution, rows: Any) -> tuple[Part, Any]:
    space, count = solution.job.space, len(rows)
    tables = [table[..., :count] for table in solution.marginals or [solution.total]]
    totals = space.plus.reduce(solution.total[..., :count].reshape(-1, count), axis=0)
    doubtful = ~(totals > LARGE_TOTAL) if space is LINEAR else np.zeros(count, bool)
    posteriors = []
    with np.errstate(all="ignore"):
        if doubtful.any():
            least = np.min([table.reshape(-1, count).min(axis=0) for table in tables], axis=0)
            doubtful &= ~(least > ACCURATE)
        for table in tables:
            flat = space.proportions(table.reshape(-1, count), axis=0)
            posteriors.append((flat / flat.sum(axis=0)).reshape(table.shape))
    return Part(rows, np.array(space.logs(totals)), posteriors), doubtful


def distinct_rows(columns: Columns) -> tuple[Columns, Any, Any]:
    """The distinct rows, which of them each row is, and how often each occurs."""
    count = len(next(iter(columns.values())))
    key, span = np.zeros(count, np.int64), 1
    for column in columns.values():
        if column.dtype.kind == "f":
            column = np.unique(column, return_inverse=True)[1]
        size = int(column.max(initial=0)) + 2
        if span * size >= 2**62:
            kinds, key = np.unique(key, return_inverse=True)
            span = len(kinds)
        key, span = key * size + column + 1, span * size
    _, which, counts = np.unique(key, return_inverse=True, return_counts=True)
    examples = np.empty(len(counts), np.intp)
    examples[which] = np.arange(count)
    return {name: column[examples] for name, column in columns.items()}, which, counts
