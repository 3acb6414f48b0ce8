"""What an elimination found, and how to read it."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import cython
import numpy as np

from bnet.engine import LINEAR, LOG, Array, Scope, Semiring
from bnet.engine.executor import Job
from bnet.engine.kernel import Solution
from bnet.errors import QueryError
from bnet.inference.factors import FactorGraph
from bnet.inference.scenarios import Scenario
from bnet.native.types import Int, ReadOnlyFloats, log, read_floats
from bnet.results.numerics import log_sum, normalised, normalised_logs

if TYPE_CHECKING:
    from bnet.engine.traceback import Choices, Chooser
    from bnet.inference.gaussian.mixtures import Components
    from bnet.inference.gaussian.posterior import GroupPosterior

_LOG_TWO = cython.declare(cython.double, math.log(2))


@cython.final
@cython.cclass
class Answer:
    """Every cell is accurate, however small. The methods' results end in an axis for the rows.

    A scenario without a batch has one row. An impossible row's posteriors are NaN.
    """

    case: Scenario = cython.declare(Scenario, visibility="readonly")
    graph: FactorGraph = cython.declare(FactorGraph, visibility="readonly")
    solution: Solution = cython.declare(Solution, visibility="readonly")
    job: Job | None = cython.declare(Job, visibility="readonly")  # none for a circuit
    semiring: Semiring = cython.declare(object, visibility="readonly")
    # ln P(findings): a float, or an array for a batch.
    log_total: Any = cython.declare(object, visibility="readonly")
    rows: Int
    _totals: tuple[Array, ...]  # which `floats` has pointed into
    _log_scale: Any  # of what the results were divided by

    def __init__(
        self, case: Scenario, graph: FactorGraph, solution: Solution, job: Job | None = None
    ) -> None:
        self.case, self.graph, self.solution, self.job = case, graph, solution, job
        self.semiring = job.semiring if job is not None else LINEAR
        self.rows, self._totals = case.batch.size if case.batch else 1, ()
        if case.contradictory:
            solution.values[:] = self.semiring.zero
        self._log_scale = solution.exponent * _LOG_TWO
        groups = graph.gaussians() if graph.groups else ()
        for group in groups:
            self._log_scale += group.log_scale if case.batch else group.log_scale.item()
        if self.semiring is LINEAR and not case.batch:
            total: float = _sum(solution.floats(0, solution.starts[1]), solution.starts[1])
            self.log_total = log(total) + self._log_scale if total else -math.inf
        else:
            logs = self.semiring.logs(self.open_table(())) + self._log_scale
            self.log_total = logs if case.batch else logs.item()
        for group in groups:
            if group.drops_densities and np.min(self.log_total) == -math.inf:
                raise QueryError(
                    "a reading is exactly what a Gaussian node without noise gives in some states "
                    "of its parents, but the findings rule those states out",
                    help="observe those parents, or give the node a little noise",
                )

    def open_table(self, scope: Scope, direction: int = 0) -> Array:
        """The result over some open variables, in the answer's semiring.

        In direction 1 it is weighed by the request's gains, and in direction 2 by its losses.
        """
        graph, rows = self.graph, self.rows
        first = direction * (len(graph.results) + len(graph.differentiated))
        table = self.solution.table(first + graph.results.get(scope, 0))
        if scope in graph.results:
            return table.reshape([*[graph.sizes[variable] for variable in scope], rows])
        assert not scope
        with np.errstate(under="ignore"):
            return np.asarray(self.semiring.plus.reduce(table.reshape(-1, rows), 0))

    def joint(self, scope: Scope, direction: int = 0) -> Array:
        """The result over some discrete variables, whether they are observed or not."""
        table = self.open_table(self.graph.open(scope), direction)
        if table.ndim > len(scope):
            return table
        shape = [*[self.graph.sizes[variable] for variable in scope], table.shape[-1]]
        whole = self.semiring.full(shape, self.semiring.zero)
        whole[self.graph.index(scope)] = table
        return whole

    def log_joint(self, scope: Scope) -> Array:
        """ln P(states, findings)."""
        return np.asarray(self.semiring.logs(self.joint(scope)) + self._log_scale)

    def posterior(self, table: Array) -> Array:
        """A result as probabilities, which are 0 and 1 only for the impossible and the certain."""
        flat = table.reshape(-1, table.shape[-1])
        return (normalised_logs if self.semiring is LOG else normalised)(flat).reshape(table.shape)

    def log_posterior(self, table: Array) -> Array:
        logs = self.semiring.logs(table)
        with np.errstate(invalid="ignore"):
            return np.asarray(logs - log_sum(logs, tuple(range(table.ndim - 1))))

    def ratio(self, table: Array, whole: Array) -> Array:
        """One result over another, as plain numbers. It is NaN where both are 0."""
        with np.errstate(all="ignore"):
            return np.exp(table - whole) if self.semiring is LOG else table / whole

    @cython.cfunc
    def floats(self, scope: tuple[int, ...], direction: Int) -> ReadOnlyFloats:
        """The cells of `open_table`, for a compiled loop."""
        graph = self.graph
        count: Int = graph.cells(scope) * self.rows
        if scope in graph.results:
            first: Int = direction * (len(graph.results) + len(graph.differentiated))
            return self.solution.floats(first + graph.results[scope], count)
        self._totals += (self.open_table(scope, direction),)
        return read_floats(self._totals[-1], count)

    def slopes(self, direction: int = 0) -> Iterator[tuple[int, Array]]:
        """For each CPT with numbers, the total's derivatives by its cells, over the total."""
        graph, total = self.graph, self.solution.table(0)
        first = direction * (len(graph.results) + len(graph.differentiated)) + len(graph.results)
        for number, table in enumerate(graph.differentiated, first):
            scope = graph.scope(variable := graph.owners[table])
            slope = np.zeros([graph.sizes[v] for v in scope], total.dtype)
            part = slope[(*graph.index(scope), ...)]
            part[...] = self.ratio(self.solution.table(number), total).reshape(part.shape)
            yield variable, slope

    def choose(self, chooser: "Chooser") -> "Choices":
        """States for the variables that the request maximises or draws."""
        assert self.job
        return self.job.choose(self.solution, chooser)

    def group(self, variable: int, direction: int = 0) -> "tuple[GroupPosterior, Array]":
        """A Gaussian variable's group, with the posterior of its components, weighed as asked."""
        solved = self.graph.gaussians()[self.graph.group_of[variable]]
        table = self.open_table(solved.group.scope, direction)
        weights = self.ratio(table, self.open_table(())) if direction else self.posterior(table)
        return solved, weights.reshape(-1, weights.shape[-1])

    def components(self, variable: int) -> "Components":
        solved, weights = self.group(variable)
        return solved.components(variable, weights)


@cython.cfunc
def _sum(cells: ReadOnlyFloats, count: Int) -> float:
    place: Int
    total: float = 0
    for place in range(count):
        total += cells[place]
    return total
