"""Works out a table formula's rows: in floats, for a batch of values, or in any type of number."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal, localcontext
from functools import cache
from typing import TYPE_CHECKING, Any, Generic, TypeAlias, TypeVar, assert_never

import numpy as np

from bnet import model
from bnet.errors import TooLarge
from bnet.model import ROW_TOLERANCE, Array, Intervals, NamedRows, Table, Term
from bnet.numbers.arithmetic import (
    DECIMALS,
    DIGITS,
    ERROR_BOUNDS,
    FRACTIONS,
    Arithmetic,
    Decimals,
    evaluate,
)
from bnet.numbers.decimals import ONE, ZERO, as_fraction, meant_fraction
from bnet.numbers.domains import Domain
from bnet.numbers.error_bounds import Bounded, bounded_floats
from bnet.numbers.formulas import Formula, Leaf, Parameter, Value, parameters_in
from bnet.numbers.parameters import Parameters
from bnet.numbers.row_forms import Named, Probabilities, Row, checked_values, normalised, row_values
from bnet.numbers.table_formulas import (
    GatePlan,
    GaussianPlan,
    Grid,
    InnerValues,
    Plan,
    TableFormula,
    TablePlan,
    UtilityPlan,
)
from bnet.syntax.source import Abandoned, Fault, Site

if TYPE_CHECKING:
    from fractions import Fraction

T = TypeVar("T")
# By table, the largest share that a row leaves out, and words that say which row.
Cut: TypeAlias = dict[TableFormula, tuple[float, str]]

# Up to this many rows are worked out in decimal, which takes no longer than setting up arrays.
FEW_ROWS = 32
_BEYOND_DOUBT = 1e-15  # no rounding of 38 digits looks as large as this
_MOST_LOST = 7  # digits, for that to hold


class RowDriver:
    """Works out each distinct row once, and copies it to the combinations that it covers.

    Many rows are first estimated together in floats. Those that the error bounds leave in doubt,
    or all if they are few, are then worked out one at a time. A subclass gives the two ways.
    """

    dtype: type = float
    moved: set[str] | None = None  # if given, only the rows that use these parameters are filled

    def rows(self, table: TableFormula) -> Any:
        rows = self.blank(table)
        for number, row in enumerate(table.rows):
            if self.wants(row):
                self.fill(rows, table, number)
        return rows

    def fill(self, rows: Any, table: TableFormula, number: int) -> None:
        if (grid := Grid(table, number)).count:
            distinct = self.finished(grid, self.numbers(grid))
            rows[..., grid.places, :] = distinct[..., grid.which, :]

    def numbers(self, grid: Grid) -> Any:
        if not self.estimates(grid):
            return np.array([self.one(grid, point) for point in range(grid.count)], self.dtype)
        with np.errstate(all="ignore"):
            numbers, is_sure = self.estimate(grid)
        for index in np.argwhere(~is_sure).tolist():
            numbers[tuple(index)] = self.one(grid, *index)
        return numbers

    def inside(self, domain: InnerValues, is_valid: Any = True) -> Array:
        """Its values for these parameters, along a last axis."""
        table = domain.table
        values = np.tile(
            domain.bounded.value.reshape(len(table.owners), -1), (*np.shape(is_valid), 1, 1)
        )
        for number, row in enumerate(table.rows):
            if not (isinstance(row.shape, Named) and self.wants(row)):
                continue
            if (grid := Grid(table, number)).count:
                numbers, own = self.numbers(grid)[is_valid], values[is_valid]
                flat = numbers.reshape(-1, numbers.shape[-1])
                rows = NamedRows(
                    row.shape.family, row.shape.arguments(flat), np.arange(len(flat)), False
                )
                found = domain.of(rows).reshape(*numbers.shape[:-1], values.shape[-1])
                own[:, grid.places] = found[:, grid.which]
                values[is_valid] = own
        return values.reshape(*np.shape(is_valid), -1)

    def blank(self, table: TableFormula) -> Any:
        """The array to fill, with the rows that do not move. Axes of a batch come first."""
        return np.zeros((len(table.owners), table.width), self.dtype)

    def wants(self, row: Row) -> bool:
        return self.moved is None or not self.moved.isdisjoint(parameters_in(row.cells))

    def estimates(self, grid: Grid) -> bool:
        return self.dtype is float and grid.count > FEW_ROWS

    def estimate(self, grid: Grid) -> tuple[Array, Any]:
        """All the grid's numbers, and the rows for which they will do."""
        raise NotImplementedError

    def one(self, grid: Grid, *index: int) -> Any:
        """The numbers of one row. The last of the index is its point in the grid."""
        raise NotImplementedError

    def finished(self, grid: Grid, numbers: Any) -> Any:
        """The rows for these numbers, which for a named distribution are its arguments."""
        return numbers


def stacked(values: Sequence[Bounded], shape: tuple[int, ...]) -> tuple[Array, Any]:
    """The values along a last axis, and where all of them are accurate."""
    numbers, is_accurate = np.empty((*shape, len(values))), np.ones(shape, bool)
    for place, own in enumerate(values):
        numbers[..., place] = own.value + 0.0
        is_accurate &= own.is_accurate
    return numbers, is_accurate


def in_floats(grid: Grid, parameters: Callable[[Leaf], Bounded]) -> list[Bounded]:
    def lookup(leaf: Leaf) -> Bounded:
        return parameters(leaf) if type(leaf) is Parameter else grid.column(leaf)

    return row_values(grid.row, grid.size, ERROR_BOUNDS, lookup)


def _in_decimal(grid: Grid, point: int, parameters: Parameters) -> list[float]:
    lookup = grid.lookup(point, parameters.lookup, DECIMALS.number)
    return checked_values(grid.row, grid.size, parameters, lookup)


def _from_logs(logs: Array) -> Array:
    """Only the impossible is 0."""
    return np.where(logs > -np.inf, np.maximum(np.exp(logs), np.finfo(float).tiny), 0)


class Evaluation(RowDriver):
    """The distributions for one set of parameter values. It reports the faults that it finds."""

    def __init__(self, parameters: Parameters, reports: bool = True) -> None:
        self.parameters, self.reports = parameters, reports
        self.cut: Cut = {}
        self._cells: dict[Formula, tuple[Decimal, float]] = {}
        self._tables: dict[TableFormula, Table] = {}
        self._rows: dict[TableFormula, Array] = {}
        self._named: dict[TableFormula, list[NamedRows]] = {}
        self._has_failed = False

    def distribution(self, plan: Plan) -> model.Distribution:
        match plan:
            case TablePlan(table):
                if table not in self._tables:
                    make = Table.from_logs if table.has_named_rows else Table
                    self._tables[table] = make(self._all_rows(table), ROW_TOLERANCE, table.worth)
                    self._tables[table].named = tuple(self._named.pop(table, ()))
                return self._tables[table]
            case GatePlan(table, causes):
                return model.NoisyMax(causes, self.rows(table))
            case GaussianPlan(table, inputs):
                return model.Gaussian(inputs, self.rows(table), table.worth)
            case UtilityPlan(terms, text):
                found = [
                    Term(t.axes, self.rows(t.table).reshape(t.shape), t.times, t.skips)
                    for t in terms
                ]
                return model.Utility(found, text(self.parameters.values))
            case _:
                assert_never(plan)

    def rows(self, table: TableFormula) -> Array:
        if table not in self._rows:
            rows = self._all_rows(table)
            self._rows[table] = _from_logs(rows) if table.has_named_rows else rows
        return self._rows[table]

    def _all_rows(self, table: TableFormula) -> Array:
        """As logarithms, if some come from a named distribution."""
        if table.is_constant and (plain := self._ordinary(table)) is not None:
            return np.array(plain)[table.owners]
        if table.inner:
            axes = {
                n: Domain(
                    x.states,
                    marks=[Decimal(repr(v)) for v in self.inside(x).tolist()],
                    is_exact=False,
                )
                for n, x in table.inner.items()
            }
            table = TableFormula(
                table.rows, table.owners, {**table.axes, **axes}, table.domain, table.context
            )
        self._has_failed = False
        rows: Array = super().rows(table)
        if self._has_failed:
            raise Abandoned
        return rows

    def fill(self, rows: Array, table: TableFormula, number: int) -> None:
        """A fault in one written row does not hide those in the others."""
        try:
            super().fill(rows, table, number)
        except Abandoned as fault:
            self._report(fault, table.rows[number], table.context)

    def _report(self, fault: Abandoned, row: Row, context: str) -> Abandoned:
        self._has_failed = True
        if self.reports:
            row.at.source.report(fault, context)
        return Abandoned()

    def estimate(self, grid: Grid) -> tuple[Array, Any]:
        values = in_floats(grid, self.parameters.over(ERROR_BOUNDS, {}))
        numbers, is_accurate = stacked(values, (grid.count,))
        return numbers, is_accurate & grid.row.shape.is_sound(grid.row, numbers)

    def one(self, grid: Grid, *index: int) -> list[float]:
        try:
            return _in_decimal(grid, index[-1], self.parameters)
        except Abandoned as fault:
            raise self._report(fault, grid.row, grid.where(index[-1])) from None

    def finished(self, grid: Grid, numbers: Array) -> Array:
        table, shape = grid.table, grid.row.shape
        if not isinstance(shape, Named):
            with np.errstate(divide="ignore"):
                return np.log(numbers) if table.has_named_rows else numbers
        try:
            logs, outside, is_covered = shape.log_rows(numbers, table.domain)
        except TooLarge as error:
            (cause,) = error.diagnostics
            raise Fault("too-large", cause.message, grid.row.at, cause.help) from None
        if not is_covered.all():
            point = int(is_covered.argmin())
            fault = shape.uncovered(grid.row, outside[point])
            raise self._report(fault, grid.row, grid.where(point))
        if (most := float(outside.max())) > self.cut.get(table, (0,))[0]:
            self.cut[table] = most, grid.where(int(outside.argmax()))
        if isinstance(table.domain.scale, Intervals):
            by_row = np.broadcast_to(numbers[grid.which], (len(grid.places), numbers.shape[1]))
            named = NamedRows(
                shape.family, shape.arguments(by_row), grid.places, shape.is_truncated
            )
            self._named.setdefault(table, []).append(named)
        return logs

    def _ordinary(self, table: TableFormula) -> list[list[float]] | None:
        """Written probabilities, if none is near an edge or a fault.

        Most tables are such, and take a tenth of the time this way.
        """
        rows = []
        with localcontext(prec=DIGITS[0]), suppress(Abandoned):
            for shape, cells, _, _ in table.rows:
                if type(shape) is not Probabilities:
                    return None
                row, left = [], ONE
                for cell in cells:
                    value, near = self._cells.get(cell) or self._ordinary_cell(cell)
                    left -= value
                    row.append(near)
                if shape.rest is None:
                    if not abs(float(left)) < ROW_TOLERANCE / 2:
                        return None
                elif (rest := float(left)) > _BEYOND_DOUBT:
                    row.insert(shape.rest, rest)
                else:
                    return None
                rows.append(row)
            return rows
        return None

    def _ordinary_cell(self, cell: Formula) -> tuple[Decimal, float]:
        value = evaluate(cell, decimals := Decimals(), self.parameters.lookup)
        is_written_zero = getattr(cell, "value", ONE) == ZERO
        if decimals.lost > _MOST_LOST or not (_BEYOND_DOUBT < float(value) <= 1 or is_written_zero):
            raise Abandoned
        return self._cells.setdefault(cell, (value, float(value)))


class Batch(RowDriver):
    """The rows for arrays of parameter values. `valid` loses the members that meet a fault."""

    def __init__(self, parameters: Parameters, values: Mapping[str, Array]) -> None:
        arrays = {name: np.nan_to_num(own) for name, own in values.items()}
        self.valid = np.asarray(np.isfinite(list(values.values())).all(0))
        self.base, self.moved = Evaluation(parameters), set(parameters.moved_by(values))
        self.cut: Cut = {}
        self._member = cache(
            lambda m: parameters.changed({n: Decimal(repr(float(v[m]))) for n, v in arrays.items()})
        )
        with np.errstate(all="ignore"):
            columns = {name: bounded_floats(own[:, None]) for name, own in arrays.items()}
            self._lookup = parameters.over(ERROR_BOUNDS, columns)

    @np.errstate(all="ignore")
    def rows(self, table: TableFormula) -> Any:
        """Values inside intervals are not exact, so floats will do for a utility of them."""
        if not table.inner:
            return super().rows(table)
        grid, inner = (
            Grid(table, 0),
            {n: self.inside(x, self.valid) for n, x in table.inner.items()},
        )

        def lookup(leaf: Leaf) -> Bounded:
            if type(leaf) is Value and leaf.node in inner:
                return bounded_floats(inner[leaf.node][:, grid.states[leaf.node]])
            return self._lookup(leaf) if type(leaf) is Parameter else grid.column(leaf)

        values = row_values(grid.row, grid.size, ERROR_BOUNDS, lookup)
        rows, _ = stacked(values, (len(self.valid), grid.count))
        self.valid &= np.isfinite(rows).all((1, 2))
        return rows

    def blank(self, table: TableFormula) -> Array:
        return np.repeat(self.base.rows(table)[None], len(self.valid), 0)

    def estimates(self, grid: Grid) -> bool:
        return True

    def estimate(self, grid: Grid) -> tuple[Array, Any]:
        shape = len(self.valid), grid.count
        numbers, is_accurate = stacked(in_floats(grid, self._lookup), shape)
        if isinstance(grid.row.shape, Probabilities):  # a plain fault needs no second opinion
            self.valid &= ~(is_accurate & (numbers < -2 * ROW_TOLERANCE).any(-1)).any(-1)
        is_sure = is_accurate & grid.row.shape.is_sound(grid.row, numbers)
        return numbers, is_sure | ~self.valid[:, None]

    def one(self, grid: Grid, *index: int) -> list[float] | float:
        member, point = index
        if self.valid[member]:
            with suppress(Abandoned):
                return _in_decimal(grid, point, self._member(member))
        self.valid[member] = False
        return np.nan

    def finished(self, grid: Grid, numbers: Array) -> Array:
        table, shape, valid = grid.table, grid.row.shape, self.valid.copy()
        if isinstance(shape, Named):
            logs, outside, is_covered = shape.log_rows(numbers[valid], table.domain)
            if (most := float(outside[is_covered].max(initial=0))) > self.cut.get(table, (0,))[0]:
                self.cut[table] = most, " at some of the values tried"
            self.valid[valid] = is_covered.all(-1)
            numbers = np.zeros((len(valid), grid.count, table.width))
            numbers[valid] = _from_logs(logs)
        elif isinstance(shape, Probabilities) and shape.rest is None:
            numbers[valid] /= numbers[valid].sum(-1, keepdims=True)
        return numbers


class Symbolic(RowDriver, Generic[T]):
    """The rows in a caller's own type of number.

    Parameters are worked out from their own formulas, and then pass through `wrap`.
    """

    dtype = object

    def __init__(
        self,
        parameters: Parameters,
        arithmetic: Arithmetic[T],
        wrap: Callable[[str, T], T] = lambda _, value: value,
    ) -> None:
        self.parameters, self.arithmetic, self.wrap = parameters, arithmetic, wrap
        self._values: dict[str, T] = {}

    def prepare(self, names: Iterable[str]) -> None:
        parameters = self.parameters
        for name in parameters.behind(names):
            if name not in self._values:
                formula = parameters.formulas[name]
                if name in parameters.overrides:
                    value = self.given(parameters.overrides[name], formula.at)
                else:
                    value = evaluate(formula, self.arithmetic, self._parameter)
                self._values[name] = self.wrap(name, value)

    def _parameter(self, leaf: Leaf) -> T:
        assert isinstance(leaf, Parameter)
        if leaf.name not in self._values:
            self.prepare([leaf.name])
        return self._values[leaf.name]

    def given(self, value: Decimal, at: Site) -> T:
        """A number that no formula gives: a state's value, or a parameter that has been set."""
        return self.arithmetic.number(value)

    def one(self, grid: Grid, *index: int) -> list[T]:
        lookup = grid.lookup(index[-1], self._parameter, lambda x: self.given(x, grid.row.at))
        return row_values(grid.row, grid.size, self.arithmetic, lookup)


class Exact(Symbolic["Fraction"]):
    """The rows in fractions. A cell that is none raises a `Fault`."""

    def __init__(self, parameters: Parameters) -> None:
        super().__init__(parameters, FRACTIONS)

    def given(self, value: Decimal, at: Site) -> Fraction:
        if (fraction := meant_fraction(value)) is None:
            raise Fault("irrational", f"{float(value):.10g}… is not a fraction", at)
        return fraction

    def one(self, grid: Grid, *index: int) -> list[Fraction]:
        for leaf, (domain, _) in grid.columns.items():
            if not domain.is_exact:
                message = f"the values of {leaf.at.quote} are not fractions"
                raise Fault("irrational", message, leaf.at)
        row = grid.row
        values = normalised(row, super().one(grid, *index))
        if isinstance(row.shape, Named):
            return row.shape.fractions(row, values, grid.table.domain)
        if isinstance(row.shape, Probabilities) and (lack := min(values)) < 0:
            # A `rest` just below 0 is 0, as it is in floats.
            return [max(value, as_fraction(0)) / (1 - lack) for value in values]
        return values
