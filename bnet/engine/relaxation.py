"""Mini-buckets: the engine run on a problem whose variables are split until its tables are small.

Where a variable's bucket is too large, it is cut into parts, and each part eliminates a copy of the
variable. A further table in each part, its *stand-in*, speaks for the other parts. What a part
holds, over what it sends on, is then a table that tells how well each state suits the variables
that are eliminated later. Those tables multiply to the problem's own product over `log_total`, so
they can guide draws or a search, and lose nothing.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from bnet.engine.kernel import Factor, Kernel
from bnet.engine.plan import NOTHING, Plan
from bnet.engine.planner import SLOWNESS, forward_pass
from bnet.engine.problem import CELL_BYTES, Array, Budget, Fold, Problem, Scope, cells, expand
from bnet.engine.semirings import LOG
from bnet.engine.stages import Stages
from bnet.errors import TooLarge
from bnet.numerals import bytes_text

_COPIES = 5  # of each part's cells: its product, its sum, their adjoints and its stage's table
# What a round costs for each cell and for each part, in operations.
_CELL_WORK, _CELL_WORK_FOR_A_BOUND, _PART_WORK = 200, 50, 150_000 * SLOWNESS
# Rounds end when `log_total` has settled. The later ones keep half of the old stand-ins, lest they
# swing to and fro.
_SETTLED, _BOLD_ROUNDS, _MOST_ROUNDS, _MOST_ROUNDS_FOR_A_BOUND = 0.02, 4, 16, 4
# No stand-in for a sum holds a possible state to be less likely than this, as a logarithm.
_DOUBT = -7.0
_CHEAP, _WHOLE, _FINER = 2e9, 2**22, 16
_WIDEST = 1e100  # cells
_WORK_OF_ORDERING = 2e10  # the run whose plan would get as long a search


class _Part(NamedTuple):
    variable: int
    scope: set[int]
    inputs: list[int]  # tables, and after their numbers the parts that send it their results


def dense(problem: Problem, logs: Sequence[Array], memory: float) -> tuple[Problem, list[Array]]:
    """The problem with its function tables spelt out, and nothing asked."""
    sizes, tables = problem.sizes, list(logs)
    size = _COPIES * CELL_BYTES * sum([cells(sizes, problem.scopes[n]) for n in problem.functions])
    if size > memory:
        raise too_much_memory("the tables of its formulas", size, memory)
    for number in problem.functions:
        tables[number] = LOG.of(expand(tables[number], sizes[problem.scopes[number][-1]]))
    return Problem(sizes, list(problem.scopes)), tables


def too_much_memory(what: str, size: float, memory: float) -> TooLarge:
    message = f"{what} would take {bytes_text(size)}, and the budget is {bytes_text(memory)}"
    return TooLarge(message, help="raise --max-memory")


def narrow_order(problem: Problem) -> list[int] | None:
    """The planner's order, unless it is so wide that even to find it would take long."""
    plan = forward_pass(problem, _WORK_OF_ORDERING, _WIDEST)
    return None if plan is None else plan.eliminated


def ever_finer(
    problem: Problem, order: Sequence[int], limit: int, budget: Budget
) -> Iterator["Relaxation"]:
    """From parts of this limit on, or of a less one if need be, as far as the memory allows.

    A problem that is cheap as it stands is not split at all.
    """
    whole, memory = Relaxation(problem, order, _WHOLE), budget.memory
    is_cheap = whole.work <= min(_CHEAP, budget.operations / 4) and whole.peak_bytes <= memory
    relaxation = whole if is_cheap and not whole.split else Relaxation(problem, order, limit)
    while relaxation.peak_bytes > memory:
        if limit <= 1:
            raise too_much_memory("even the smallest tables", relaxation.peak_bytes, memory)
        relaxation = Relaxation(problem, order, limit := max(limit // 4, 1))
    while relaxation.peak_bytes <= memory:
        yield relaxation
        if not relaxation.split:
            return
        relaxation = Relaxation(problem, order, limit := _FINER * limit)


class Relaxation:
    """No part has more than `limit` cells, unless one table alone has.

    With a phase, which must maximise, `log_total` is an upper bound. Without one it is an estimate
    of the sum, by generalised belief propagation.
    """

    def __init__(self, problem: Problem, order: Sequence[int], limit: float) -> None:
        self.problem, self.order, self._maximised = problem, order, problem.traced
        self._parts: list[_Part] = []
        self._buckets: dict[int, range] = {}  # by variable, its parts
        self._roots: list[int] = []
        turns = {variable: turn for turn, variable in enumerate(order)}
        waiting: dict[int, list[tuple[set[int], int]]] = {variable: [] for variable in order}

        def file(scope: set[int], number: int) -> None:
            if scope:
                waiting[min(scope, key=turns.__getitem__)].append((scope, number))
            else:
                self._roots.append(number)

        for number, scope in enumerate(problem.scopes):
            file(set(scope), number)
        for variable in order:
            first = len(self._parts)
            for part in _partition(variable, waiting.pop(variable), problem.sizes, limit):
                file(part.scope - {variable}, len(problem.scopes) + len(self._parts))
                self._parts.append(part)
            self._buckets[variable] = range(first, len(self._parts))
        self.split = [variable for variable, parts in self._buckets.items() if len(parts) > 1]
        self.cells = sum([cells(problem.sizes, part.scope) for part in self._parts])
        self.peak_bytes = _COPIES * CELL_BYTES * self.cells
        most = _MOST_ROUNDS_FOR_A_BOUND if problem.phases else _MOST_ROUNDS
        self._rounds = most if self.split else 1
        a_cell = _CELL_WORK_FOR_A_BOUND if problem.phases else _CELL_WORK
        a_round = a_cell * self.cells + _PART_WORK * len(self._parts)
        self.work = a_round * min(self._rounds, 2 * _BOLD_ROUNDS)  # as a rule

    def _shared(self, variable: int) -> Scope:
        """The scope of a variable's stand-ins: itself, then what else all its parts have."""
        scopes = [self._parts[number].scope for number in self._buckets[variable]]
        others = set.intersection(*scopes) - {variable} if len(scopes) > 1 else ()
        return (variable, *sorted(others))

    def _planned(self) -> tuple[Plan, list[int], list[int]]:
        """Of the split problem, in which each part is a variable and has a stand-in.

        Also gives each part's slots: the product of its inputs, and its result.
        """
        problem, parts, tables = self.problem, self._parts, len(self.problem.scopes)
        scopes: list[Scope] = [()] * (tables + len(parts))
        copies: list[dict[int, int]] = [{} for _ in parts]  # by part and variable
        for number, part in reversed(list(enumerate(parts))):
            own = copies[number]
            own[part.variable] = number
            scopes[tables + number] = tuple([own[v] for v in self._shared(part.variable)])
            for source in part.inputs:
                if source < tables:
                    scopes[source] = tuple([own[v] for v in problem.scopes[source]])
                else:
                    copies[source - tables] = dict(own)
        sizes = [problem.sizes[part.variable] for part in parts]
        moved = [tables + number for variable in self.split for number in self._buckets[variable]]
        plan, products, results = Plan(Problem(sizes, scopes, derivatives=moved)), [], list[int]()

        def product(sources: Sequence[int]) -> int:
            slot, *others = [s if s < tables else results[s - tables] for s in sources]
            for other in others:
                slot = plan.merge(slot, other)
            return slot

        sums = set()
        for variable, numbers in self._buckets.items():
            products += [product(parts[number].inputs) for number in numbers]
            results += [plan.merge(products[number], tables + number) for number in numbers]
            if variable not in self._maximised:
                sums.update(results[numbers.start :])
        plan.finish(plan.merge(product(self._roots) if self._roots else NOTHING, NOTHING))
        plan.add_reverse_pass()
        if problem.phases:
            plan.folds.update({slot: Fold.MAX for slot in range(plan.slots) if slot not in sums})
        return plan, products, results

    @np.errstate(invalid="ignore")
    def stages(self, logs: Sequence[Array]) -> tuple[Stages, float]:
        """Run it on these tables, and give the stages and `log_total`.

        Each round goes forward, and fits a variable's stand-ins as it comes to them. From the
        second on it also knows what lies ahead, from a reverse pass.
        """
        (plan, products, results), tables = self._planned(), len(logs)
        sizes, scopes, total = plan.problem.sizes, [*plan.problem.scopes], plan.results[0]
        kernel, is_bound = Kernel(sizes, LOG, {}), bool(self.problem.phases)
        stand_ins = [np.zeros([sizes[v] for v in scope]) for scope in scopes[tables:]]
        slots: list[Any] = list(map(Factor, scopes, [*logs, *stand_ins]))
        slots += [Factor((), np.zeros(()))] * (plan.slots - len(slots))
        slopes = dict(zip(plan.problem.derivatives, plan.results[1:]))
        uses, kept = plan.uses(), {*range(len(scopes)), *products, *results, total}
        for slot in range(total + 1, plan.slots):
            kept.update([slot, *plan.operands(slot)])
        for slot in kept - {NOTHING}:
            uses[slot] = -1

        def run(steps: Iterable[int]) -> None:
            kernel.run(plan, list(steps), slots, left, [])

        log_total = math.inf
        for number in range(self._rounds):
            left, done = uses[:], len(scopes)
            if number:
                run(range(total + 1, plan.slots))
            for variable in self.split:
                parts = self._buckets[variable]
                own = [tables + part for part in parts]
                run([*range(done, done := results[parts.start]), *[slopes[t] for t in own]])
                heard = np.empty((len(own), *stand_ins[parts.start].shape))
                for row, table in zip(heard, own):
                    row[...] = kernel.table(slots[slopes[table]], scopes[table])
                for part, new in zip(parts, _evened(heard) if is_bound else _believed(heard)):
                    if number >= (1 if is_bound else _BOLD_ROUNDS):
                        new = (new + stand_ins[part]) / 2
                    stand_ins[part], slots[tables + part] = new, Factor(scopes[tables + part], new)
            run(range(done, total + 1))
            before, log_total = log_total, float(kernel.table(slots[total], ()))
            if log_total == -math.inf or abs(log_total - before) < _SETTLED:
                break
        pairs = [[slots[slot] for slot in pair] for pair in zip(products, results)]
        return self._staged(kernel, pairs, slots[tables:]), log_total

    def _staged(self, kernel: Kernel, pairs: list[list[Factor]], stand_ins: list[Factor]) -> Stages:
        """From each part's product and result. With a phase, the sums get no stages."""
        staged = [v for v in reversed(self.order) if v in self._maximised or not self._maximised]
        sizes = [self.problem.sizes[variable] for variable in staged]
        stages = Stages(sizes, staged, self.cells, len(self._parts))
        for variable in staged:
            for number in (parts := self._buckets[variable]):
                scope = tuple(dict.fromkeys([*pairs[number][0].scope, number]))
                held, sent = (kernel.table(factor, scope) for factor in pairs[number])
                table = stages.add(variable, [self._parts[copy].variable for copy in scope])
                np.subtract(held, np.where(sent > -np.inf, sent, np.inf), out=table)
                if len(parts) > 1:
                    is_ruled_out = kernel.table(stand_ins[number], scope) == -np.inf
                    np.copyto(table, -np.inf, where=is_ruled_out)
        return stages


def _partition(
    variable: int, bucket: list[tuple[set[int], int]], sizes: Sequence[int], limit: float
) -> list[_Part]:
    """From the largest table down, each joins the part that it enlarges least."""
    parts: list[_Part] = []
    filled: list[int] = []
    for size, scope, number in sorted(
        [(cells(sizes, scope), scope, number) for scope, number in bucket], key=lambda x: -x[0]
    ):
        growths = [(cells(sizes, scope - part.scope), n) for n, part in enumerate(parts)]
        if fitting := [(by, n) for by, n in growths if by == 1 or by * filled[n] <= limit]:
            growth, place = min(fitting)
            parts[place].scope.update(scope)
            parts[place].inputs.insert(0, number)  # the small ones are multiplied first
            filled[place] *= growth
        else:
            parts.append(_Part(variable, set(scope), [number]))
            filled.append(size)
    return parts


def _evened(heard: Array) -> Array:
    """Stand-ins that multiply to 1, so the bound holds, and leave all parts of one mind.

    `heard` has what each part says of the variable's states, which run along its second axis.
    """
    mean = heard.mean(0)
    return np.where(mean > -np.inf, mean - heard, -np.inf)


def _believed(heard: Array) -> Array:
    """Stand-ins that tell each part what the others say, and count the variable once in all."""
    is_possible = heard.min(0) > -np.inf
    heard = np.where(is_possible, heard, -np.inf)
    heard = np.fmax(heard - heard.max(1, keepdims=True), _DOUBT)
    product = heard.sum(0)
    fitted = np.where(is_possible, product - heard, -np.inf)
    total = np.logaddexp.reduce(np.where(is_possible, product, -np.inf), 0)
    fitted[1:] -= np.where(total > -np.inf, total, 0)
    return fitted
