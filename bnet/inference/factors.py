"""The factor graph of a question: which tables it multiplies, and their numbers."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from typing import TYPE_CHECKING, Any, TypeAlias

import cython
import numpy as np
from numpy.typing import NDArray

from bnet.diagnostics import listing
from bnet.engine import LINEAR, LOG, Array, Fold, Phase, Scope, Semiring
from bnet.engine.kernel import Factor, filled, positive_part
from bnet.engine.problem import Problem, cells
from bnet.engine.scopes import Scopes
from bnet.errors import QueryError, TooLarge
from bnet.inference.requests import NONE, Payoff, Request
from bnet.inference.scenarios import BLANK, Batch, Scenario
from bnet.inference.structure import Structure, open_scope
from bnet.model import Decision, Table
from bnet.native.types import Int, Ints
from bnet.results.numerics import refusing_overflow

if TYPE_CHECKING:
    from bnet.inference.gaussian.groups import Group
    from bnet.inference.gaussian.posterior import GroupPosterior
    from bnet.logic import Link

# A node's `distribution.rows` as fractions, by its name.
ExactRows: TypeAlias = Callable[[str], NDArray[Any]]

_ALL = slice(None)
_EMPTY: Any = {}
_COEFFICIENTS = -1  # stands in a scope for the last axis of a Gaussian node's rows


def aligned(table: Any, scope: Sequence[int], onto: Sequence[int]) -> Any:
    """A table with an axis for each of `onto`, in that order. Further axes stay at the end."""
    table = np.asarray(table)
    axes = [scope.index(v) for v in onto if v in scope]
    spread = tuple([_ALL if v in scope else None for v in onto])
    return table.transpose(*axes, *range(len(scope), table.ndim))[(*spread, ...)]


@cython.final
@cython.cclass
class FactorGraph:
    """Its tables are, in turn: the CPTs of `owners`, a likelihood on each of `weighed`, those of
    the spared gates' causes, one for each Gaussian group, and tables of ones.

    A variable is fixed if a finding or a full column gives its state, and else open. A batch adds
    one more variable, which numbers its rows.
    """

    case: Scenario = cython.declare(Scenario, visibility="readonly")
    structure: Structure = cython.declare(Structure, visibility="readonly")
    problem: Problem = cython.declare(Problem, visibility="readonly")
    sizes: list[int] = cython.declare(list, visibility="readonly")
    # The ancestors of what is asked or given.
    relevant: list[int] = cython.declare(list, visibility="readonly")
    # Those of them with tables of their own.
    tabled: list[int] = cython.declare(list, visibility="readonly")
    # Those, and then the variables of `links`.
    owners: list[int] = cython.declare(list, visibility="readonly")
    # The CPTs that gates are lowered to.
    links: Mapping[int, "Link"] = cython.declare(object, visibility="readonly")
    weighed: Sequence[int] = cython.declare(object, visibility="readonly")
    groups: Sequence["Group"] = cython.declare(object, visibility="readonly")
    group_of: Mapping[int, int] = cython.declare(object, visibility="readonly")
    cuts: Mapping[int, list[float]] = cython.declare(object, visibility="readonly")
    # Of the observed variables.
    states: dict[int, int] = cython.declare(dict, visibility="readonly")
    # The batch's variable, if there is one.
    row: Scope = cython.declare(tuple, visibility="readonly")
    # Tables, which are numbered as `owners`.
    differentiated: Sequence[int] = cython.declare(object, visibility="readonly")
    # By open scope, which of the engine's results it is.
    results: dict[Scope, int] = cython.declare(dict, visibility="public")
    _request: Request
    _exact_rows: ExactRows | None
    _fixed: dict[int, int]
    _looked_up: frozenset[int]  # the columns whose states pick from the tables
    _by_row: frozenset[int]  # the owners whose CPTs differ from row to row
    _expanded: Mapping[int, Array]
    _spared: Sequence[int]
    _ones: list[Scope]
    _gaussians: Any

    def __init__(
        self, case: Scenario, request: Request, exact_rows: ExactRows | None = None
    ) -> None:
        self.case, self._request, self._exact_rows = case, request, exact_rows
        self.structure = structure = case.structure
        self.row, self.weighed, self.groups, self._spared, self.differentiated = (), (), (), (), ()
        self.links = self._expanded = self.cuts = self.group_of = _EMPTY
        self._looked_up, self._by_row, self._gaussians = NONE, NONE, None
        asked: tuple[Iterable[int], ...] = (*request.joints, request.maximised)
        if request.utilities:
            asked += tuple([payoff.scope + payoff.times for payoff in request.utilities])
        self.relevant = self.tabled = self.owners = case.relevant(asked)
        if structure.unknown:
            refuse_unknown(structure, self.relevant)
        self.sizes, self.states, self._fixed = structure.sizes, case.observed, case.observed
        if case.batch:
            self._look_up(case.batch, asked)
        if structure.gates or structure.inputs or case.extras:
            self._lower(asked)
        if case.batch:
            self._add_rows(case.batch)
        self._pose(self._scopes())

    def _look_up(self, batch: Batch, asked: Sequence[Iterable[int]]) -> None:
        """A column is looked up if it has no blanks, or if a blank only drops a leaf's CPT."""
        case, structure = self.case, self.structure
        gappy = batch.gappy if case.extras else batch.gappy - structure.childless
        given = structure.inputs, gappy, case.observed, case.weights
        self._looked_up = frozenset(batch.columns).difference(*given, *asked)
        self._fixed = self.states | dict.fromkeys(self._looked_up, 0)

    def _lower(self, asked: Sequence[Iterable[int]]) -> None:
        from bnet.inference.lowering import Pattern, lowered

        case, request, structure, batch = self.case, self._request, self.structure, self.case.batch
        columns, nodes = frozenset(batch.columns if batch else ()), len(structure.names)
        pattern = Pattern(
            columns.union(*asked, case.observed, case.weights, case.measured),
            frozenset(self._fixed),
            columns,
            columns.intersection(structure.inputs)
            .difference(batch.gappy if batch else ())
            .union(case.measured),
            frozenset(
                [p for p in case.observed.items() if p[0] in structure.gates or p[0] >= nodes]
            ),
            case.extras,
            request.draws,
            request.derivatives or request.families or bool(batch and batch.rows),
            case.budget,
            request.weighted,
            request.chained,
        )
        found = lowered(structure, pattern, self.relevant)
        self.sizes, self.links, self._expanded = found.sizes, found.links, found.expanded
        self.cuts, self.groups, self.group_of = found.cuts, found.groups, found.group_of
        self.tabled, self.owners = found.tabled, [*found.tabled, *found.links]
        self._spared = found.spared
        self.states, self._fixed = self.states | found.settled, self._fixed | found.settled
        # A reading enters its group. Here it only tells which band it is in.
        self.weighed = sorted(pattern.measured.intersection(self.cuts))

    def _add_rows(self, batch: Batch) -> None:
        self.row, self.sizes = (len(self.sizes),), [*self.sizes, batch.size]
        partial = batch.columns.keys() - self._looked_up - self.structure.inputs.keys()
        self.weighed = [*self.weighed, *sorted(partial - self.case.weights.keys())]
        self._by_row = frozenset(
            variable
            for variable in self.owners
            if self._source(variable) in batch.rows
            or not self._looked_up.isdisjoint(self.scope(variable))
        )

    @cython.cfunc
    def _scopes(self) -> Scopes:
        """Those of all but the tables of ones."""
        variable: Int
        case, row = self.case, self.row
        scopes: Scopes = Scopes(len(self.owners) + 4)
        is_fixed: Ints = scopes.memory.ints(len(self.sizes))
        for variable in self._fixed:
            if not 0 <= variable < len(self.sizes):
                raise ValueError(f"there is no variable {variable}")
            is_fixed[variable] = True
        for variable in self.owners:
            if self._by_row and variable in self._by_row:
                scope = self.open(self.scope(variable))
                end = len(scope) - self.is_function(variable)
                scopes.append(scope[:end] + row + scope[end:])
            elif scopes.count < len(self.tabled):
                scopes.append_from(self.structure.scopes, variable)
                scopes.leave_out(is_fixed)
            else:
                scopes.append(self.open(self.links[variable].scope))
        if case.weights:
            self.weighed = [*self.weighed, *case.weights]
        for variable in self.weighed:
            scopes.append(
                self.open([variable]) + row * bool(case.batch and variable in case.batch.columns)
            )
        for factor in self._unstruck() if self._spared else ():
            scopes.append(self.open(factor.scope))
        for group in self.groups:
            scopes.append(group.scope + row)
        return scopes

    @cython.cfunc
    def _pose(self, scopes: Scopes) -> cython.void:
        request, row = self._request, self.row
        self.results, self._ones = {(): 0}, []
        wanted: Scopes = Scopes(len(request.joints))
        functions, phases = NONE, []
        if self.links:
            linked = enumerate(self.links, len(self.tabled))
            functions = frozenset([n for n, v in linked if self.is_function(v)])
        for joint in request.joints:
            if len(scope := self.reading(joint)) > 1:
                self._ones.append(scope)
            self._want(wanted, scope)
        for variable in self.owners if request.families else ():
            if self.has_numbers(variable):
                self._want(wanted, self.open(self.scope(variable)))
        for group in self.groups if request.families or request.derivatives else ():
            self._want(wanted, group.scope)
        if request.derivatives:
            self.differentiated = [n for n, v in enumerate(self.owners) if self.has_numbers(v)]
        keep: tuple[int, ...] = ()
        if wanted.count == 1 and not request.derivatives:  # the forward pass will do
            keep, self._ones = self.results.popitem()[0], []
            self.results = {keep: 0}
        else:
            # The reverse pass reads each joint within one ordinary table.
            for table in sorted(functions):
                if (single := (self.owners[table],)) in self.results:
                    self._ones.append(single)
        if row:
            self._ones.append(row)
        if request.utilities:
            held = [self._scope_of(payoff) for payoff in request.utilities]
            self._ones = [*sorted(set(self._ones).difference(held)), *held]
        if request.draws:
            phases = [Phase(NONE.union(*scopes), Fold.SUM)]
        elif request.maximised:
            phases = [Phase(self._determined(request.maximised).difference(self._fixed), Fold.MAX)]
        for scope in self._ones:
            scopes.append(scope)
        self.problem = Problem(
            self.sizes,
            scopes,
            keep + row,
            () if keep else wanted,
            self.differentiated,
            phases if phases and phases[0].variables else (),
            functions,
            2 if request.utilities else 0,
        )

    @cython.cfunc
    def _want(self, wanted: Scopes, scope: tuple[int, ...]) -> cython.void:
        if self.results.setdefault(scope, wanted.count + 1) > wanted.count:
            wanted.append(scope + self.row)

    def _determined(self, variables: frozenset[int]) -> frozenset[int]:
        """These variables, and the links that they determine.

        Such a link's sum has one term, which is also its maximum. Leaving it until last keeps the
        chain of a wide gate from tying all of its inputs together.
        """
        decided, count = {*variables, *self._fixed}, 0
        while count < (count := len(decided)):
            for variable, link in self.links.items():
                if link.noise is None and decided.issuperset(link.scope[:-1]):
                    decided.add(variable)
        return frozenset(decided)

    def scope(self, variable: int) -> Scope:
        """That of its CPT."""
        link = self.links.get(variable)
        return link.scope if link else self.structure.scopes[variable]

    @cython.ccall
    def open(self, scope: Iterable[int]) -> tuple[int, ...]:
        return open_scope(tuple(scope), self._fixed)

    @cython.ccall
    def reading(self, scope: tuple[int, ...]) -> tuple[int, ...]:
        """The open variables whose joint gives that of these."""
        if self.groups and not self.group_of.keys().isdisjoint(scope):
            parts = [
                self.groups[self.group_of[v]].scope if v in self.group_of else (v,) for v in scope
            ]
            scope = tuple(dict.fromkeys([v for part in parts for v in part]))
        return self.open(scope)

    @cython.cfunc
    def cells(self, scope: tuple[int, ...]) -> Int:
        return cells(self.sizes, scope)

    def index(self, scope: Iterable[int]) -> Any:
        """The index that picks the observed states from a table over this scope."""
        return tuple([self.states.get(variable, _ALL) for variable in scope])

    def is_function(self, variable: int) -> bool:
        """Whether a CPT enters as the state that each combination of its inputs gives."""
        return self._is_sparse(variable) and variable not in self._fixed

    def _is_sparse(self, variable: int) -> bool:
        return not self.has_numbers(variable) and variable not in self._expanded

    def has_numbers(self, variable: int) -> bool:
        """Whether a CPT holds the model's probabilities, and not just logic."""
        return self._source(variable) is not None

    def _source(self, variable: int) -> int | None:
        """The variable whose rows a CPT is made from."""
        if (link := self.links.get(variable)) is None:
            return variable
        return link.noise[0] if link.noise else None

    @cython.ccall
    def factors(self, semiring: Semiring) -> list[Factor]:
        """The tables' numbers. Plain ones raise `FloatingPointError` if they cannot hold them."""
        factors = self.discrete_factors(semiring)
        for solved in self.gaussians() if self.groups else ():
            factors.append(Factor(solved.group.scope + self.row, semiring.of_logs(solved.logs)))
        for scope in self._ones:
            factors.append(filled(scope, self.cells(scope), semiring))
        return factors

    @cython.ccall
    def discrete_factors(self, semiring: Semiring) -> list[Factor]:
        """Those before the Gaussian groups'."""
        tables = self.case.tables
        if semiring is not LINEAR:
            factors = [self._cpt(variable, semiring) for variable in self.tabled]
        else:
            factors = tables.factors(self.tabled)
            for number, variable in enumerate(self.tabled) if self._by_row else ():
                if variable in self._by_row:
                    factors[number] = self._cpt(variable, semiring)
        for variable in self.links:
            factors.append(self._cpt(variable, semiring))
        for variable in self.weighed:
            factors.append(self._likelihood(variable, semiring))
        if self._spared:
            factors += self._unstruck(semiring)
        return factors

    @cython.cfunc
    def directions(self, semiring: Semiring) -> list[dict[int, Factor]]:
        """Each utility term is a table of ones whose derivatives are its gains, and its losses.

        So every table of the run is a triple (p, p * gain, p * loss), and nothing is subtracted.
        """
        payoff: Payoff
        gains: dict[int, Factor] = {}
        losses: dict[int, Factor] = {}
        table: Int = len(self.problem.scopes) - len(self._request.utilities)
        for payoff in self._request.utilities:
            amounts = Factor(self.problem.scopes[table], self.amounts(payoff).flatten())
            if (gain := positive_part(amounts, 1, semiring)) is not None:
                gains[table] = gain
            if (loss := positive_part(amounts, -1, semiring)) is not None:
                losses[table] = loss
            table += 1
        return [gains, losses]

    @cython.cfunc
    def _scope_of(self, payoff: Payoff) -> Scope:
        has_rows = payoff.times or payoff.values.ndim > len(payoff.scope)
        return self.reading(payoff.scope + payoff.times) + (self.row if has_rows else ())

    @cython.ccall
    def amounts(self, payoff: Payoff) -> Array:
        """What a term gives on average in each cell of its `reading`, and perhaps in each row."""
        scope, values, times, less = payoff.scope, payoff.values, payoff.times, payoff.less
        if self.states:
            values, scope = values[(*self.index(scope), ...)], self.open(scope)
        for variable in times:
            solved, reading = self.gaussians()[self.group_of[variable]], self.reading(scope + times)
            own = solved.group.scope
            means = solved.moments([variable])[0].reshape(*[self.sizes[v] for v in own], -1)
            values = aligned(values.reshape(*values.shape[: len(scope)], -1), scope, reading)
            shape = [*[self.sizes[v] for v in reading], self.sizes[-1] if self.row else 1]
            with refusing_overflow():
                values = np.broadcast_to(values * aligned(means, own, reading), shape)
        return values - less if less else values

    def _cpt(self, variable: int, semiring: Semiring) -> Factor:
        table: Any
        scope, batch = self.scope(variable), self.case.batch
        if self._is_sparse(variable):
            scope, table = scope[:-1], self.links[variable].outputs
        else:
            table = self._table(variable, semiring)
            if batch and variable in batch.gappy and variable in self._looked_up:
                # A blank leaf says nothing, so it picks a further state whose chances are all 1.
                own = len(scope) - 1
                table = np.concatenate(
                    [table, np.full_like(table.take([0], own), semiring.one)], own
                )
        if variable in self._by_row:
            table, scope = self.picked(table, scope), self.open(scope)
            table = table if table.ndim > len(scope) else table[..., None]
            scope += self.row
        if self._is_sparse(variable) and variable in self._fixed:
            state = (
                batch.columns[variable]
                if batch and variable in self._looked_up
                else self.states[variable]
            )
            table = semiring.indicator((table == state) | (state == BLANK))
        return Factor(scope, np.asarray(table))

    def _table(self, variable: int, semiring: Semiring) -> Any:
        """A CPT, with a last axis if its numbers differ from row to row."""
        link, source, case = self.links.get(variable), self._source(variable), self.case
        if source is None:
            return semiring.of(self._expanded[variable])
        if case.batch and source in case.batch.rows:
            rows = case.batch.rows[source]
            rows = link.table(rows) if link else rows.reshape(len(rows), *case.tables[source].shape)
            return semiring.of(np.moveaxis(rows, 0, -1))
        if (
            semiring is LOG
            and isinstance(own := case.tables.nodes[source].distribution, Table)
            and own.logs is not None
        ):
            return own.logs.reshape(case.tables[source].shape)
        return semiring.of(link.table(self._rows(source)) if link else self._rows(source))

    def _rows(self, variable: int) -> Any:
        rows = self.case.tables[variable]
        if self._exact_rows and variable not in self.case.tables.forced:
            return self._exact_rows(self.structure.names[variable]).reshape(rows.shape)
        return rows

    def picked(self, table: Any, scope: Sequence[int]) -> Any:
        """A table over the open variables, then over the rows if it or a column has them."""
        table, batch = table[(*self.index(scope), ...)], self.case.batch
        if not batch or self._looked_up.isdisjoint(scope):
            return table
        scope = [variable for variable in scope if variable not in self.states]
        free = [axis for axis, variable in enumerate(scope) if variable not in self._looked_up]
        seen = [axis for axis, variable in enumerate(scope) if variable in self._looked_up]
        own = list(range(len(scope), table.ndim))
        place = np.arange(batch.size) if own else None
        for axis in seen:
            codes, size = batch.columns[scope[axis]], table.shape[axis]
            if place is None:
                place = codes.astype(np.intp, copy=False)
            else:
                place = place * size + (
                    codes % np.intp(size) if scope[axis] in batch.gappy else codes
                )
        table = table.transpose(free + own + seen)
        return table.reshape(*table.shape[: len(free)], -1).take(place, axis=-1)

    @np.errstate(under="raise", over="raise")
    def _likelihood(self, variable: int, semiring: Semiring) -> Factor:
        case, states = self.case, np.arange(self.sizes[variable])
        column = case.batch.columns.get(variable) if case.batch else None
        scope = (variable,) if column is None else (variable, *self.row)
        if variable in self.cuts:
            band = np.searchsorted(
                self.cuts[variable], case.measured[variable] if column is None else column
            )
            return Factor(scope, semiring.indicator(np.equal.outer(states, band)))
        parts = case.weights.get(variable, [])
        if self._exact_rows:
            from fractions import Fraction

            parts = [np.array([Fraction(repr(weight)) for weight in own.tolist()]) for own in parts]
        table = reduce(
            semiring.times, map(semiring.of, parts), semiring.full(len(states), semiring.one)
        )
        if column is not None:
            possible = (states[:, None] == column) | (column == BLANK)
            table = np.where(possible, table[:, None], semiring.zero)
        return Factor(scope, table)

    def _unstruck(self, semiring: Semiring = LOG) -> list[Factor]:
        """Those of the latest findings are kept. Logarithms, which cannot fail, give the scopes."""
        from bnet.logic.noisy_or import unstruck

        tables, structure, spared = self.case.tables, self.structure, tuple(self._spared)
        is_exact = semiring is not LINEAR and semiring is not LOG
        known: dict[Any, list[Factor]] = {} if is_exact else tables.unstruck
        if (found := known.get((spared, semiring))) is None:
            gates: Any = [
                (structure.gates[v], self._rows(v) if is_exact else tables[v]) for v in spared
            ]
            found = unstruck(gates, structure.variables, structure.sizes, semiring)
            if len(known) > 1:
                known.clear()
            known[spared, semiring] = found
        return found

    def gaussian_row(self, variable: int, group: "Group") -> Any:
        """Its intercept, weights and variance, as numbers of the group."""
        table, batch = self.case.tables[variable], self.case.batch
        if batch and variable in batch.rows:
            table = np.moveaxis(batch.rows[variable].reshape(-1, *table.shape), 0, -1)
        scope = (*self.scope(variable), _COEFFICIENTS)
        table, scope = self.picked(table, scope), self.open(scope)
        if table.ndim == 1:
            return table.tolist()
        table = table if table.ndim > len(scope) else table[..., None]
        return aligned(table, scope, (_COEFFICIENTS, *group.parents))

    def gaussian_bytes(self, group: "Group") -> int:
        """About the memory that solving a group takes, for each row."""
        numbers = 8 * sum(len(self.structure.parents[v]) + 2 for v in group.members)
        return 8 * numbers * math.prod([self.sizes[v] for v in group.scope])

    def gaussians(self) -> "list[GroupPosterior]":
        """Each group, solved. Its `log_scale` has been divided out of its factor."""
        if self._gaussians is None:
            self._gaussians = self._solved_groups() if self.groups else []
        solved: list[GroupPosterior] = self._gaussians
        return solved

    def _solved_groups(self) -> list[Any]:
        from bnet.inference.gaussian.groups import too_many_components
        from bnet.inference.gaussian.posterior import GroupPosterior

        case, structure = self.case, self.structure
        values = case.measured | case.batch.columns if case.batch else case.measured
        solved, cases = [], case.batch.size if case.batch else 1
        for group in self.groups:
            if self.gaussian_bytes(group) > case.budget.memory:
                count = math.prod([self.sizes[v] for v in group.scope])
                raise too_many_components(structure, group, count)
            rows = {variable: self.gaussian_row(variable, group) for variable in group.members}
            cuts = [] if group.cut is None else self.cuts[group.cut]
            solved.append(GroupPosterior(structure, group, rows, values, cuts, cases))
        return solved


def refuse_unknown(structure: Structure, needed: Iterable[int]) -> None:
    """Refuse a question that needs a table which the model does not have."""
    if not (lacking := [variable for variable in needed if variable in structure.unknown]):
        return
    for variable in lacking:
        if refusal := getattr(structure.unknown[variable], "refusal", None):
            raise (TooLarge if refusal.code == TooLarge.code else QueryError)([refusal])
    names = listing(f"`{structure.names[variable]}`" for variable in lacking)
    if isinstance(structure.unknown[lacking[0]], Decision):
        raise QueryError(f"this question depends on what is decided at {names}")
    raise QueryError(
        f"this question needs the table of {names}, which is still to come",
        help="write its numbers in place of `?`, learn them with `bnet fit`, or set it with --do",
    )
