"""What a plan takes in memory, and which variables to loop over to fit a budget.

Slicing is cutset conditioning: the plan runs once for each state of those variables.
"""

from collections import Counter

from bnet import progress
from bnet.engine.annealing import Annealer
from bnet.engine.parallel import workers
from bnet.engine.plan import Plan
from bnet.engine.planner import SLOWNESS, can_anneal
from bnet.engine.problem import CELL_BYTES, Budget, Fold, Scope, cells

# What a step of a slice costs beside its own work, in products.
STEP_OVERHEAD = 1000
# What a plan holds for each slot, and what the search for it held for each table.
_SLOT_BYTES, _SEARCH_BYTES = 800, 3500
# Tables beyond this size leave the processor's cache, and each of their cells takes longer.
_CACHED_CELLS, _UNCACHED = 2**19, 2.5
# Beyond this size each table takes fresh pages from the system, which is slower again.
_RECYCLED_CELLS, _FRESH = 2**22, 6
# A matrix product does this many multiplications in the time it takes to read or write a cell.
_PRODUCTS_PER_CELL = 16
# Slices run side by side. The plan must not depend on the machine, so it assumes this gain.
_SPEED_UP = 1.6
_WORTH_SLICING, _HOPELESS_DETOUR = 5e7, 1.5
# A sliced plan gets a round of annealing for so much work a table.
_WORK_FOR_A_ROUND, _MOST_ROUNDS, _SWEEPS = 1e6 * SLOWNESS, 24, 128
# The forward steps up to this share of a slice's work run first, to see whether it is possible.
_SHARE_OF_PROBE = 0.002


class Slicing:
    """The operations and the memory that a plan takes when it loops over some variables."""

    side_by_side = 1  # how many slices may run at a time

    def __init__(self, plan: Plan, variables: Scope = ()) -> None:
        problem, scopes, looped = plan.problem, plan.scopes, set(variables)
        self.plan, self.variables, self.count = plan, variables, cells(problem.sizes, variables)
        self.sizes = [1 if v in looped else size for v, size in enumerate(problem.sizes)]
        self.cells = size = [cells(self.sizes, scope) for scope in scopes]
        for table in problem.functions:
            size[table] = cells(self.sizes, problem.axes(table))
        self.tables = tables = len(problem.scopes)
        self.operands = {
            s: [o for o in step if o >= 0] for s, step in enumerate(plan.steps, tables)
        }
        # By slot, whether it differs from slice to slice. The others are computed only once.
        self.varies = varies = [not looped.isdisjoint(scope) for scope in problem.scopes]
        self.work = dict(enumerate(plan.work, tables))
        for slot, operands in self.operands.items():
            varies.append(any(varies[operand] for operand in operands))
            if varies[slot]:
                self.work[slot] /= cells(problem.sizes, looped & self._involved(slot))
        # The results are packed, and added up over the slices.
        live: float = sum([cells(problem.sizes, scope) for scope in problem.wanted()])
        live *= 3 if looped else 1
        uses, peak, self._tightest = plan.uses(), 0.0, tables
        self.operations = self._duration = 0.0  # the latter in cells read or written
        for slot in sorted(self.operands, key=varies.__getitem__):
            operands, work = self.operands[slot], self.work[slot]
            moved = [_moving(size[s]) for s in (slot, *operands)]
            once = sum(moved) + work / _PRODUCTS_PER_CELL + STEP_OVERHEAD
            self._duration += once * self.count / _SPEED_UP if varies[slot] else once
            self.operations += self.count * (work + STEP_OVERHEAD) if varies[slot] else work
            live += size[slot]
            # Arranging an operand may copy it, and a maximum by NumPy needs a second result.
            scratch: float = sum([size[s] for s in operands]) + (slot in plan.folds) * size[slot]
            scratch += 0 if problem.functions.isdisjoint(operands) else work
            if live + scratch > peak:
                peak, self._tightest = live + scratch, slot
            for operand in operands:
                uses[operand] -= varies[operand] == varies[slot]
                live -= size[operand] if operand >= tables and not uses[operand] else 0
        self.table_bytes = int(CELL_BYTES * peak) * (1 + problem.directions)
        # Simplifying copies the problem's own tables.
        self.plan_bytes = CELL_BYTES * problem.cells + _SLOT_BYTES * len(size)
        self.slice_bytes = self.table_bytes + self.plan_bytes

    @property
    def peak_bytes(self) -> int:
        return max(self.slice_bytes * self.side_by_side, _SEARCH_BYTES * self.tables)

    @property
    def largest_table(self) -> int:
        """The cells of the largest table that a step makes."""
        return max(self.cells[self.tables :])

    def _involved(self, slot: int) -> set[int]:
        return {
            variable for operand in self.operands[slot] for variable in self.plan.scopes[operand]
        }

    def probe(self) -> list[int]:
        """Cheap steps of a slice that rest on no dear one. If one is all zeros, so is the slice."""
        problem = self.plan.problem
        if problem.derivatives or problem.directions:  # zeros have derivatives too
            return []
        most, probe = _SHARE_OF_PROBE * self.operations / self.count, dict[int, None]()
        for slot in range(self.tables, self.plan.results[0] + 1):
            waits = [
                s >= self.tables and self.varies[s] and s not in probe for s in self.operands[slot]
            ]
            if self.varies[slot] and not any(waits) and self.work[slot] <= most:
                probe[slot] = None
        return list(probe)

    def _finer(self) -> "Slicing | None":
        """Slice the variable of the largest table that the most work involves, to repeat least."""
        problem = self.plan.problem
        largest = max([*self.operands, *self.operands[self._tightest]], key=self.cells.__getitem__)
        involved: Counter[int] = Counter()
        for slot, work in self.work.items():
            involved.update(dict.fromkeys(self._involved(slot), int(work)))
        determined = problem.results(problem.functions)
        candidates = [
            v for v in self.plan.scopes[largest] if self.sizes[v] > 1 and v not in determined
        ]
        if not candidates:
            return None
        return Slicing(self.plan, (*self.variables, max(candidates, key=involved.__getitem__)))


def _moving(cells: int) -> float:
    """The time to read or write a table, in that of a cached cell."""
    return cells * (
        _FRESH if cells > _RECYCLED_CELLS else _UNCACHED if cells > _CACHED_CELLS else 1
    )


def best_slicing(plan: Plan, budget: Budget) -> Slicing:
    """Slice to fit the memory, and further where smaller tables and more cores save time.

    A slice's tables have other sizes, so another plan may suit them. The result has its own.
    """
    problem = plan.problem
    if plan.folds:  # draws run their slices again and again, and a maximum is searched for instead
        whole = Slicing(plan)
        is_kept = whole.slice_bytes <= budget.memory or Fold.MAX in plan.folds.values()
        return whole if is_kept else _sliced(plan, budget)

    def rank(own: Slicing) -> tuple[bool, float]:
        return own.slice_bytes > budget.memory or own.operations > budget.operations, own._duration

    best, tables = _sliced(plan, budget), len(problem.scopes)
    if not best.variables:
        return best
    for number in range(_MOST_ROUNDS if can_anneal(problem) else 0):
        if (number + 1) * tables * _WORK_FOR_A_ROUND > min(best._duration, budget.operations):
            break
        progress.report("Searching for an order", number / _MOST_ROUNDS)
        annealer = Annealer(best.plan, number, best.sizes)
        annealer.anneal(_SWEEPS)
        (plan := annealer.plan()).add_reverse_pass()
        best = min(best, Slicing(plan, best.variables), _sliced(plan, budget), key=rank)
    best.side_by_side = max(1, min(workers(), int(budget.memory // best.slice_bytes)))
    return best


def _sliced(plan: Plan, budget: Budget) -> Slicing:
    best = slicing = Slicing(plan)
    while slicing.operations <= budget.operations and (
        best.slice_bytes > budget.memory
        or _WORTH_SLICING < slicing._duration < _HOPELESS_DETOUR * best._duration
    ):
        if (finer := slicing._finer()) is None:
            break
        slicing = finer
        is_faster = slicing._duration < best._duration and slicing.operations <= budget.operations
        if is_faster or best.slice_bytes > budget.memory:
            best = slicing
    return best
