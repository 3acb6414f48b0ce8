"""A plan: the steps of an elimination, made from scopes and sizes alone."""

import cython

from bnet.engine.memory import Memory
from bnet.engine.problem import Fold, Problem, Scope
from bnet.engine.scopes import Scopes, flat
from bnet.native.types import Floats, Int, Ints

# The slot of an operand that is missing, and counts as 1.
NOTHING = -1
# A cell that is gathered or scattered costs about as much as this many in a dense step.
_GATHERING = 3
# The next pair of a bucket is chosen among so many of its smallest tables.
_CANDIDATES = cython.declare(Int, 8)


@cython.final
@cython.cclass
class Plan:
    """Slots number the problem's tables, and then the result of each step in turn.

    A step multiplies two slots, and eliminates the variables that its result does not have.
    `eliminate` or `merge` makes the forward pass, and `add_reverse_pass` the rest.
    """

    problem: Problem = cython.declare(Problem, visibility="readonly")
    slots: int = cython.declare(Int, visibility="readonly")  # how many
    operations: float = cython.declare(cython.double, visibility="readonly")
    # The slots of the total, then of the marginals, then of the derivatives.
    results: list[int] = cython.declare(list, visibility="readonly")
    folds: dict[int, Fold] = cython.declare(dict, visibility="readonly")  # by slot, in the phases
    # What the kernel reads, by slot: its two operands and how often it is used, and its scope.
    code: Ints
    flat: Scopes
    wanted: Scopes  # those of the results
    _scopes: list[Scope]  # the same as tuples, as far as they have been asked for
    _most_slots: Int
    _tables: Int
    _functions: frozenset[int]
    _cells: Floats  # by slot
    _work: Floats
    _sizes: Floats  # by variable
    _uses: Ints  # by variable, the tables and the results that still need it
    _counts: Ints  # by variable, 0 between calls
    _turns: Ints
    _buckets: Ints  # by turn, the first slot of a linked list, or -1
    _following: Ints  # by slot
    _bucket: Ints  # the slots that are being multiplied, from the largest to the smallest

    def __init__(self, problem: Problem) -> None:
        variable: Int
        size: Int
        slot: Int
        axis: Int
        sizes: list[int] = problem.sizes
        self.problem = problem
        self._functions = problem.functions
        self._scopes, self.results, self.folds, self.operations = [], [], {}, 0
        self.slots = self._tables = len(problem.scopes)
        self._allocate(len(sizes))
        tables: Scopes = flat(problem.scopes, len(sizes))
        for slot in range(self._tables):
            self.flat.append_from(tables, slot)
            self._cells[slot] = 1
            for axis in range(tables.bounds[slot], tables.bounds[slot + 1]):
                variable = tables.axes[axis]
                if not self._uses[variable]:
                    size = sizes[variable]
                    self._sizes[variable] = size
                self._uses[variable] += 1
                self._cells[slot] *= self._sizes[variable]
        for slot in self._functions if self._functions else ():
            self._cells[slot] /= self._sizes[self.flat.axes[self.flat.bounds[slot + 1] - 1]]
        self.wanted = problem.wanted()
        for axis in range(self.wanted.end):
            variable = self.wanted.axes[axis]
            if not (0 <= variable < len(sizes) and self._sizes[variable]):
                raise ValueError(f"no table has the variable {variable}")
        for variable in problem.keep:
            self._uses[variable] += 1

    @cython.cfunc
    def _allocate(self, n: Int) -> cython.void:
        problem = self.problem
        # For each table: itself, a product, a sum, and a sum in each phase; and three adjoints.
        each: Int = len(problem.phases) + (6 if problem.passes() > 1 else 3)
        slots: Int = each * self._tables + len(problem.marginals) + 8
        self.flat, self._most_slots = Scopes(slots), slots
        memory: Memory = self.flat.memory
        self._cells, self._work = memory.floats(slots), memory.floats(slots)
        self.code, self._following = memory.ints(3 * slots), memory.ints(slots)
        self._uses, self._counts, self._turns = memory.ints(n), memory.ints(n), memory.ints(n)
        self._sizes, self._buckets = memory.floats(n), memory.ints(n + 2)
        self._bucket = memory.ints(slots)

    @property
    def scopes(self) -> list[Scope]:
        """By slot."""
        if len(self._scopes) < self.slots:
            self._scopes = list(self.flat)
        return self._scopes

    @property
    def steps(self) -> list[tuple[int, int]]:
        """The operands of each."""
        return list(map(self.operands, range(self._tables, self.slots)))

    @cython.ccall
    def uses(self) -> list[int]:
        """By slot, how many steps and results need it. A run counts these down."""
        slot: Int
        uses = [0] * self.slots
        for slot in range(self.slots):
            uses[slot] = self.code[3 * slot + 2]
        return uses

    def operands(self, slot: Int) -> tuple[int, int]:
        if not self._tables <= slot < self.slots:
            raise IndexError(f"slot {slot} is no step")
        return self.code[3 * slot], self.code[3 * slot + 1]

    @property
    def work(self) -> list[float]:
        """The cells that each step visits."""
        slot: Int
        work = []
        for slot in range(self._tables, self.slots):
            work.append(self._work[slot])
        return work

    @cython.ccall
    def eliminate(self, order: list[int]) -> cython.void:
        """Bucket elimination, in which a variable is summed out as soon as nothing else uses it."""
        variable: Int
        turn: Int
        slot: Int
        last: Int = len(order)
        for variable in self.problem.keep:
            self._turns[variable] = last
        for turn in range(last):
            variable = order[turn]
            self._turns[variable], self._buckets[turn] = turn, -1
        self._buckets[last] = -1
        for slot in range(self._tables - 1, -1, -1):
            self._file(slot, self._earliest(slot, last))
        turn = self._eliminate_phases(last) if self.problem.phases else 0
        self._empty_buckets(turn, last, last)
        slot = self._buckets[last]
        self.finish(
            slot if slot >= self._tables and self._following[slot] < 0 else self._product(last)
        )

    @cython.ccall
    def finish(self, total: Int) -> cython.void:
        self.results.append(total)
        self.code[3 * total + 2] += 1
        if self.folds:  # a trace reads every slot again
            self._end_phase()
            for total in range(self.slots):
                self.code[3 * total + 2] += 1

    @cython.cfunc
    def _end_phase(self) -> cython.void:
        first, fold = self.folds.popitem()
        self.folds |= dict.fromkeys(range(first, self.slots), fold)

    @cython.cfunc
    def _eliminate_phases(self, last: Int) -> Int:
        """Up to the start of the last phase, whose first slot is then the last of `folds`."""
        variable: Int
        turn: Int = 0
        phases = [phase for phase in self.problem.phases if phase.variables]
        for phase in phases:
            for variable in phase.variables:
                self._uses[variable] += 1
        for phase in phases:
            stop: Int = last
            for variable in phase.variables:
                stop = min(stop, self._turns[variable])
            self._empty_buckets(turn, stop, last)
            if self.folds:
                self._end_phase()
            self.folds[self.slots], turn = phase.fold, stop
            for variable in phase.variables:
                self._uses[variable] -= 1
        return turn

    @cython.cfunc
    @cython.exceptval(check=False)
    def _earliest(self, slot: Int, turn: Int) -> Int:
        axis: Int
        for axis in range(self.flat.bounds[slot], self.flat.bounds[slot + 1]):
            turn = min(turn, self._turns[self.flat.axes[axis]])
        return turn

    @cython.cfunc
    @cython.exceptval(check=False)
    def _file(self, slot: Int, turn: Int) -> cython.void:
        self._following[slot], self._buckets[turn] = self._buckets[turn], slot

    @cython.cfunc
    def _empty_buckets(self, start: Int, stop: Int, last: Int) -> cython.void:
        turn: Int
        for turn in range(start, stop):
            if self._buckets[turn] >= 0 and not (
                self._functions and self._put_off(turn, stop, last)
            ):
                slot: Int = self._product(turn)
                self._file(slot, self._earliest(slot, last))

    @cython.cfunc
    def _put_off(self, turn: Int, stop: Int, last: Int) -> cython.bint:
        """Hand a bucket on as it is, if its product would spell a function out, zeros and all."""
        variable: Int
        slot: Int = self._buckets[turn]
        bucket: list[int] = []
        while slot >= 0:
            bucket.append(slot)
            slot = self._following[slot]
        if len(bucket) > _CANDIDATES or self._functions.isdisjoint(bucket):
            return False
        used = [each for own in bucket for each in self.flat.scope(own)]
        determined = self.problem.results(bucket)
        following: Int = last
        left: float = 1
        grid: float = 1
        for variable in set(used):
            grid *= 1 if variable in determined else self._sizes[variable]
            if self._uses[variable] > used.count(variable):
                left *= self._sizes[variable]
                following = min(following, self._turns[variable])
        if following <= turn or following >= stop != last or left <= grid:
            return False
        for slot in bucket:
            self._file(slot, following)
        return True

    @cython.cfunc
    def _product(self, turn: Int) -> Int:
        """Multiply the cheapest pair of a bucket's slots, until one is left."""
        larger: Int
        smaller: Int
        place: Int
        count: Int = self._sorted_bucket(turn)
        while count > 2:
            first: Int = count - 2
            second: Int = count - 1
            least: float = self._weigh(self._bucket[first], self._bucket[second], False)
            for larger in range(count - 3, max(count - _CANDIDATES, 0) - 1, -1):
                if least <= self._cells[self._bucket[larger]]:
                    break
                for smaller in range(larger + 1, count):
                    work: float = self._weigh(self._bucket[larger], self._bucket[smaller], False)
                    if work < least:
                        first, second, least = larger, smaller, work
            slot: Int = self.merge(self._bucket[first], self._bucket[second])
            for place in range(first, count - 2):
                self._bucket[place] = self._bucket[place + 1 + (place + 1 >= second)]
            count -= 1
            self._insert(slot, count - 1)
        return self.merge(self._bucket[0] if count else -1, self._bucket[1] if count > 1 else -1)

    @cython.cfunc
    def _sorted_bucket(self, turn: Int) -> Int:
        """Tables of one size stand by their scopes, so that equal scopes meet first."""
        slot: Int = self._buckets[turn]
        count: Int = 0
        while slot >= 0 and count < 200:
            self._insert(slot, count)
            slot, count = self._following[slot], count + 1
        if slot < 0:
            return count
        keys, slot = [], self._buckets[turn]  # so many are sorted faster at once
        while slot >= 0:
            keys.append((-self._cells[slot], -self._signature(slot), slot))
            slot = self._following[slot]
        for count, (_, _, slot) in enumerate(sorted(keys)):
            self._bucket[count] = slot
        return len(keys)

    @cython.cfunc
    @cython.exceptval(check=False)
    def _insert(self, slot: Int, place: Int) -> cython.void:
        while place and self._cells[self._bucket[place - 1]] <= self._cells[slot]:
            other: Int = self._bucket[place - 1]
            is_tie: cython.bint = self._cells[other] == self._cells[slot]
            if is_tie and self._signature(other) >= self._signature(slot):
                break
            self._bucket[place], place = other, place - 1
        self._bucket[place] = slot

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _signature(self, slot: Int) -> Int:
        axis: Int
        total: Int = 0
        for axis in range(self.flat.bounds[slot], self.flat.bounds[slot + 1]):
            total += self.flat.axes[axis]
        return total

    @cython.ccall
    def merge(self, left: Int, right: Int) -> Int:
        """Add a step of the forward pass, and return its slot."""
        slot: Int = self._add_step(left, right, False)
        self._count(self._uses, left, -1)
        self._count(self._uses, right, -1)
        self._count(self._uses, slot, 1)
        return slot

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _count(self, counts: Ints, slot: Int, change: Int) -> cython.void:
        axis: Int
        if slot >= 0:
            for axis in range(self.flat.bounds[slot], self.flat.bounds[slot + 1]):
                counts[self.flat.axes[axis]] += change

    @cython.cfunc
    def _add_step(self, left: Int, right: Int, is_reverse: cython.bint) -> Int:
        axis: Int
        slot: Int = self.slots
        if not (-1 <= left < slot and -1 <= right < slot and slot + 2 < self._most_slots):
            raise ValueError("a step comes before its operands, or there are too many")
        if left < 0 or (right >= 0 and self._cells[right] > self._cells[left]):
            left, right = right, left
        self._work[slot] = self._weigh(left, right, is_reverse)
        self.operations += self._work[slot]
        self.code[3 * slot], self.code[3 * slot + 1] = left, right
        for axis in range(2):
            if self.code[3 * slot + axis] >= 0:
                self.code[3 * self.code[3 * slot + axis] + 2] += 1
        self.flat.close()
        self._cells[slot] = 1
        for axis in range(self.flat.bounds[slot], self.flat.end):
            self._cells[slot] *= self._sizes[self.flat.axes[axis]]
        self.slots += 1
        return slot

    @cython.cfunc
    def _weigh(self, left: Int, right: Int, is_reverse: cython.bint) -> float:
        """The work of a step, whose scope is then being written. It keeps what is still in use.

        The axes keep the order of the left operand, the larger, so that it is read in runs.
        """
        axis: Int
        side: Int
        work: float = 1
        kept: float = 1
        self.flat.end = self.flat.bounds[self.slots]
        self._count(self._counts, right, 1)
        self._count(self._counts, left, 2)
        for side in range(2):
            slot: Int = left if side else right
            if slot < 0:
                continue
            self.flat.reserve(self.flat.bounds[slot + 1] - self.flat.bounds[slot])
            for axis in range(self.flat.bounds[slot], self.flat.bounds[slot + 1]):
                variable: Int = self.flat.axes[axis]
                if side or self._counts[variable] == 1:
                    work *= self._sizes[variable]
                    if self._uses[variable] > (
                        0 if is_reverse else 1 + (self._counts[variable] > 2)
                    ):
                        kept *= self._sizes[variable]
                        self.flat.axes[self.flat.end] = variable
                        self.flat.end += 1
                    self._counts[variable] = 0
        if self._functions and (left in self._functions or right in self._functions):
            # It does not run along the results of function tables.
            for variable in self.problem.results((left, right)):
                work /= self._sizes[variable]
            return _GATHERING * work + kept
        return work

    @cython.ccall
    def add_reverse_pass(self) -> cython.void:
        """Add the steps for the marginals and the derivatives.

        A slot's adjoint is the derivative of the total by that slot: the product of everything
        that is not beneath it. It is built without division, since tables hold zeros. In this pass
        the variables in use are those that the problem keeps, and those that a step is to keep.
        """
        slot: Int
        side: Int
        if self.problem.passes() == 1:
            return
        marginals: Int = len(self.problem.marginals)
        derivatives, scratch = self.problem.derivatives, Memory()
        count: Int = self.slots
        self._count(self._uses, self.results[0], -1)
        is_needed: Ints = scratch.ints(count)
        adjoints: Ints = scratch.ints(count)
        readers: Ints = scratch.ints(count + marginals)  # linked lists, by slot and marginal
        self._choose_readers(marginals, readers, scratch)
        for slot in derivatives:
            is_needed[slot] = True
        for slot in range(count):
            is_needed[slot] |= readers[slot] > 0
            for side in range(3 * slot, 3 * slot + 2 * (slot >= self._tables)):
                is_needed[slot] |= self.code[side] >= 0 and is_needed[self.code[side]]
        found: list[int] = [0] * marginals
        adjoints[count - 1] = -1
        for slot in range(count - 1, -1, -1):
            reader: Int = readers[slot]
            while reader:
                self._count_wanted(self._uses, 1 + reader - count, 1)
                found[reader - count] = self._add_step(slot, adjoints[slot], True)
                self._count_wanted(self._uses, 1 + reader - count, -1)
                reader = readers[reader]
            for side in range(2 * (slot >= self._tables)):
                operand: Int = self.code[3 * slot + side]
                if operand >= 0 and is_needed[operand]:
                    sibling: Int = self.code[3 * slot + 1 - side]
                    adjoints[operand] = adjoints[slot]  # a sum passes its own on
                    if sibling >= 0 or adjoints[slot] < 0:
                        self._count(self._uses, operand, 1)
                        adjoints[operand] = self._add_step(sibling, adjoints[slot], True)
                        self._count(self._uses, operand, -1)
        for slot in derivatives:
            found.append(adjoints[slot])
        for slot in found:
            self.code[3 * slot + 2] += 1
        self.results += found

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _count_wanted(self, counts: Ints, number: Int, change: Int) -> cython.void:
        axis: Int
        for axis in range(self.wanted.bounds[number], self.wanted.bounds[number + 1]):
            counts[self.wanted.axes[axis]] += change

    @cython.cfunc
    def _choose_readers(self, marginals: Int, readers: Ints, scratch: Memory) -> cython.void:
        """Give each marginal to the slot where it is cheapest to read."""
        slot: Int
        axis: Int
        number: Int
        variable: Int
        count: Int = self.slots
        prices: Floats = scratch.floats(count)
        # For each variable, a linked list of the axes that it has in any slot.
        links: Ints = scratch.ints(2 * self.flat.bounds[count] + 2)
        for axis in range(self.flat.bounds[count]):
            self._turns[self.flat.axes[axis]] = self._buckets[self.flat.axes[axis]] = 0
        for slot in range(count):
            prices[slot] = self._cells[slot]
            for axis in range(3 * slot, 3 * slot + 2 * (slot >= self._tables)):
                if 0 <= self.code[axis] < self._tables:  # nothing else needs its adjoint
                    prices[self.code[axis]] += self._work[slot]
            # A function table's adjoint would have a cell for each wrong result too.
            if not (self._functions and slot in self._functions):
                for axis in range(self.flat.bounds[slot], self.flat.bounds[slot + 1]):
                    variable = self.flat.axes[axis]
                    links[2 * axis + 2], links[2 * axis + 3] = slot, self._buckets[variable]
                    self._buckets[variable] = 2 * axis + 2
                    self._turns[variable] += 1
        for number in range(marginals):
            rarest: Int = -1
            wanted: Int = 0
            for axis in range(self.wanted.bounds[number + 1], self.wanted.bounds[number + 2]):
                variable = self.wanted.axes[axis]
                if not self._uses[variable]:
                    self._counts[variable], wanted = 1, wanted + 1
                    if rarest < 0 or self._turns[variable] < self._turns[rarest]:
                        rarest = variable
            best: Int = -1 if wanted else count - 1
            link: Int = self._buckets[rarest] if wanted else 0
            while link:
                slot, link = links[link], links[link + 1]
                if best < 0 or prices[slot] < prices[best]:
                    held: Int = 0
                    for axis in range(self.flat.bounds[slot], self.flat.bounds[slot + 1]):
                        held += self._counts[self.flat.axes[axis]]
                    best = slot if held == wanted else best
            for axis in range(self.wanted.bounds[number + 1], self.wanted.bounds[number + 2]):
                self._counts[self.wanted.axes[axis]] = 0
            if best < 0:
                raise ValueError(f"no table has all the variables of marginal {number}")
            readers[count + number], readers[best] = readers[best], count + number

    @property
    def eliminated(self) -> list[int]:
        """The variables in the order in which the forward pass removes them."""
        scopes = self.scopes
        removed = [
            variable
            for slot in range(self._tables, self.results[0] + 1)
            for operand in self.operands(slot)
            if operand >= 0
            for variable in scopes[operand]
            if variable not in scopes[slot]
        ]
        return list(dict.fromkeys(removed))
