"""A problem with its tables and its plan: checked against a budget, run, and read."""

from collections.abc import Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, Any

import cython
import numpy as np

from bnet.engine.kernel import Factor, Kernel, Solution
from bnet.engine.plan import Plan
from bnet.engine.planner import PLAN_OVERHEAD, SLOT_OVERHEAD, forward_pass, quick_plan
from bnet.engine.problem import CELL_BYTES, HOPELESS, Array, Budget, Problem, cells
from bnet.engine.semirings import EXACT, LINEAR, Semiring
from bnet.errors import TooLarge
from bnet.native.types import Int
from bnet.numerals import bytes_text

if TYPE_CHECKING:
    from bnet.engine.simplify import Simplified
    from bnet.engine.slicing import Slicing
    from bnet.engine.traceback import Choices, Chooser

# No plan takes more: a cell of a result and a copy of each operand's, and what a step itself holds.
_BYTES_AN_OPERATION = cython.declare(cython.double, 4 * CELL_BYTES)
_BYTES_A_STEP = cython.declare(cython.double, 1000)
_WORTH_RECYCLING = cython.declare(cython.double, 2**17)
_LARGEST_RECYCLED = cython.declare(Int, 31 * 2**20)


@cython.final
@cython.cclass
class Job:
    """`states` has the observed variables. They are in the factors' scopes, but not the problem's.

    Each of `directions` gives the derivatives of some tables, by their numbers.
    """

    problem: Problem = cython.declare(Problem, visibility="readonly")  # as it was asked
    semiring: Semiring = cython.declare(object, visibility="readonly")
    plan: Plan = cython.declare(Plan, visibility="readonly")
    simplified: "Simplified | None" = cython.declare(object, visibility="readonly")
    _factors: list[Factor]
    _states: dict[int, int]
    _directions: Sequence[dict[int, Factor]]
    _slicing: Any
    _slices: Any  # of the latest run
    _within: Any  # a budget that it is known to keep
    _may_recycle: bool  # the memory that the allocator then keeps is a small part of the budget

    def __init__(
        self,
        problem: Problem,
        factors: list[Factor],
        semiring: Semiring,
        states: dict[int, int],
        budget: Budget,
        quick: Plan | None,
        directions: Sequence[dict[int, Factor]] = (),
    ) -> None:
        """It takes the quick plan if that fits the budget, and else searches thoroughly."""
        self.problem, self.semiring = problem, semiring
        self._factors, self._states, self._directions = factors, states, directions
        self._slicing = self._slices = self._within = self.simplified = None
        memory: float = budget.memory
        self._may_recycle = memory > 8 * _LARGEST_RECYCLED
        if quick is not None:
            self.plan = quick
            if quick.operations <= budget.operations and self._fits(memory):
                self._within = budget
                return
        self._search(budget._replace(memory=budget.memory / semiring.overhead))

    @cython.cfunc
    def _fits(self, memory: float) -> cython.bint:
        plan = self.plan
        most: float = _BYTES_AN_OPERATION * plan.operations + _BYTES_A_STEP * plan.slots
        overhead: float = self.semiring.overhead
        return most * overhead * 3 <= memory or self.peak_bytes <= memory

    def _search(self, budget: Budget) -> None:
        from bnet.engine.simplify import simplify
        from bnet.engine.slicing import best_slicing

        problem = self.problem
        if (answer := CELL_BYTES * cells(problem.sizes, problem.keep)) > budget.memory:
            raise TooLarge(
                f"the answer alone would take {bytes_text(answer)}, "
                f"and the budget is {bytes_text(budget.memory)}",
                help="ask about fewer nodes at once, or raise --max-memory",
            )
        # A state that a zero rules out still has a derivative, and fractions are slow to compare.
        if not (problem.derivatives or self.semiring is EXACT):
            moved = set[int]().union(*self._directions)
            beyond: Any = "raise" if self.semiring is LINEAR else "ignore"
            with np.errstate(over=beyond, under=beyond):
                self.simplified = simplify(problem, self.tables(), self.semiring, moved)
            kernel = Kernel(problem.sizes, self.semiring, self._states)
            self._directions = [
                {
                    new: Factor(problem.scopes[old], kernel.table(own[old], problem.scopes[old]))
                    for new, old in enumerate(self.simplified.numbers)
                    if old in own
                }
                for own in self._directions
            ]
            problem, self._states = self.simplified.problem, {}
            self._factors = factors_of(problem, self.simplified.tables)
        if (plan := forward_pass(problem, budget.operations)) is None:
            raise TooLarge(f"an exact answer would take more than {HOPELESS:.0e} operations")
        plan.add_reverse_pass()
        self._slicing = best_slicing(plan, budget)
        self.plan = self._slicing.plan

    def tables(self) -> list[Array]:
        """The factors as arrays, given the observed states."""
        return tables_of(self.problem, self._factors, self.semiring, self._states)

    @property
    def usage(self) -> "Slicing":
        if self._slicing is None:
            from bnet.engine.slicing import Slicing

            self._slicing = Slicing(self.plan)
        slicing: Slicing = self._slicing
        return slicing

    @property
    def operations(self) -> float:
        return self._operations()

    @cython.cfunc
    def _operations(self) -> float:
        return self.plan.operations if self._slicing is None else float(self._slicing.operations)

    @cython.ccall
    def cost(self) -> float:
        """Of planning and running it, in operations."""
        overhead: float = PLAN_OVERHEAD + SLOT_OVERHEAD * self.plan.slots
        return self._operations() + overhead

    @property
    def peak_bytes(self) -> int:
        return self.usage.peak_bytes * self.semiring.overhead

    @cython.ccall
    def check(self, budget: Budget) -> cython.void:
        """Refuse a plan that is over budget."""
        if budget is self._within:
            return
        # If the plan alone overfills the memory, then slicing it in vain has made it dear.
        if self.operations > budget.operations and self.usage.plan_bytes <= budget.memory:
            largest = bytes_text(CELL_BYTES * self.usage.largest_table)
            raise TooLarge(
                f"an exact answer would take {self.operations:.2g} operations or more, with a "
                f"table of {largest}, and the budget is {budget.operations:.2g} operations",
                help="raise --max-operations" + " or --max-memory" * bool(self.usage.variables),
            )
        if not self._fits(budget.memory):
            raise TooLarge(
                f"an exact answer would take {bytes_text(self.peak_bytes)} of memory, "
                f"and the budget is {bytes_text(budget.memory)}",
                help="raise --max-memory",
            )

    @cython.ccall
    def run(self) -> Solution:
        """On plain numbers it raises `FloatingPointError` if it needs logarithms."""
        solution: Solution
        own: Any
        plan, problem = self.plan, self.plan.problem
        slots: list[Any] = self._factors + [None] * (plan.slots - len(self._factors))
        tangents: list[list[Any]] = []
        for own in self._directions:
            tangents.append(tangent := [None] * plan.slots)
            for table, factor in own.items():
                tangent[table] = factor
        if plan.operations > _WORTH_RECYCLING and self._may_recycle:
            # Fresh pages take longer to get than to fill. Once glibc has seen an array of some size
            # freed, it keeps such memory for the next. This one is never touched, so it is free.
            np.empty(_LARGEST_RECYCLED, np.uint8)
        if self._slicing and self._slicing.variables:
            from bnet.engine.slices import Slices

            self._slices = Slices(self._slicing, self.semiring, self._states, [slots, *tangents])
            solution = self._slices.total()
        else:
            kernel = Kernel(problem.sizes, self.semiring, self._states)
            kernel.run(plan, None, slots, plan.uses(), tangents)
            solution = kernel.packed(plan, [slots, *tangents])
            if plan.folds:
                solution.slots = slots
        return self._restored(solution, self.simplified) if self.simplified else solution

    def _restored(self, solution: Solution, simplified: "Simplified") -> Solution:
        """The results with the states that simplifying has ruled out."""
        tables, sizes, states = [], simplified.problem.sizes, simplified.states
        for number, scope in enumerate([*self.problem.wanted()] * (1 + len(self._directions))):
            table = solution.table(number)
            if not states.keys().isdisjoint(scope):
                whole = self.semiring.full(
                    [self.problem.sizes[v] for v in scope], self.semiring.zero
                )
                index = np.ix_(*[states[v] if v in states else np.arange(sizes[v]) for v in scope])
                whole[index] = table.reshape([sizes[variable] for variable in scope])
                table = whole.ravel()
            tables.append(table)
        starts = [0, *accumulate(map(len, tables))]
        restored = Solution(np.concatenate(tables), starts, solution.exponent)
        restored.slots = solution.slots
        return restored

    def choose(self, solution: Solution, chooser: "Chooser") -> "Choices":
        """States for the traced variables."""
        from bnet.engine.traceback import trace

        kernel = Kernel(self.plan.problem.sizes, self.semiring, self._states)
        sizes = self.plan.problem.sizes
        return self._original(
            trace(self.plan, sizes, kernel, solution.slots, self.semiring, chooser)
        )

    def draw(self, solution: Solution, generator: Any, count: int) -> "Choices":
        """The same at random, so many times."""
        from bnet.engine.traceback import random_draws

        if self._slices:
            return self._original(self._slices.draw(generator, count))
        return self.choose(solution, random_draws(generator, count, self.semiring))

    def _original(self, chosen: "Choices") -> "Choices":
        for variable in self.problem.traced:
            chosen.setdefault(variable, 0)
            if self.simplified and variable in self.simplified.states:
                chosen[variable] = self.simplified.states[variable][chosen[variable]]
        return chosen


def factors_of(problem: Problem, tables: Sequence[Any]) -> list[Factor]:
    return [Factor(problem.axes(number), np.asarray(table)) for number, table in enumerate(tables)]


def tables_of(
    problem: Problem, factors: Sequence[Factor], semiring: Semiring, states: dict[int, int]
) -> list[Array]:
    kernel = Kernel(problem.sizes, semiring, states)
    return [kernel.table(factor, problem.axes(number)) for number, factor in enumerate(factors)]


def eliminate(problem: Problem, tables: Sequence[Any], semiring: Semiring, budget: Budget) -> Array:
    """The product of the tables over `problem.keep`, in logarithms or as fractions."""
    job = Job(problem, factors_of(problem, tables), semiring, {}, budget, quick_plan(problem))
    job.check(budget)
    return job.run().table(0).reshape([problem.sizes[variable] for variable in problem.keep])
