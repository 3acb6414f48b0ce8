"""Turns an elimination order into a tree of contractions."""

from collections.abc import Sequence
from heapq import heappop, heappush
from itertools import combinations

from bnet.engine.clusters import LAST
from bnet.engine.problem import Problem, Scope, cells

# Below this much work, one call for several tables costs less than a call for each pair.
SMALL_WORK = 8000
MOST_OPERANDS = 12


class Tree:
    """Numbered slots: first the problem's tables, then the result of each merge in turn."""

    __slots__ = ("first_traced", "merges", "scopes", "turns", "work")

    def __init__(self, scopes: Sequence[Scope], turns: Sequence[int]) -> None:
        self.scopes = list(scopes)
        self.turns = turns  # by variable, when it is eliminated
        self.merges: list[Sequence[int]] = []  # the slots that each merge multiplies
        self.work: list[int] = []  # the cells that each merge visits
        self.first_traced = 0  # merges from here on remove traced variables only

    def add(self, slots: Sequence[int], scope: Scope, work: int) -> int:
        self.merges.append(slots)
        self.work.append(work)
        self.scopes.append(scope)
        return len(self.scopes) - 1


def is_small(work: int, operands: int) -> bool:
    return work * operands <= SMALL_WORK and operands <= MOST_OPERANDS


def build_tree(problem: Problem, turns: Sequence[int]) -> Tree:
    """Bucket elimination, with a bucket for each turn that some variable has."""
    tree = Tree(problem.scopes, turns)
    scopes, sizes = tree.scopes, problem.sizes
    # A variable is summed out as soon as nothing else uses it.
    uses = [0] * len(sizes)
    for variable in (*problem.keep, *problem.traced):
        uses[variable] += 1
    buckets: dict[int, list[int]] = {LAST: []}
    waiting = [LAST]

    def file(slot: int) -> None:
        first = LAST
        for variable in scopes[slot]:
            uses[variable] += 1
            if turns[variable] < first:
                first = turns[variable]
        if first in buckets:
            buckets[first].append(slot)
        else:
            buckets[first] = [slot]
            heappush(waiting, first)

    def merge(slots: list[int]) -> int:
        union: dict[int, int] = {}
        work = 1
        for slot in slots:
            for variable in scopes[slot]:
                if variable in union:
                    union[variable] += 1
                else:
                    union[variable] = 1
                    work *= sizes[variable]
        if len(slots) > 2 and not is_small(work, len(slots)):
            return merge_in_parts(slots)
        scope = []
        for variable, count in union.items():
            uses[variable] -= count
            if uses[variable]:
                scope.append(variable)
        return tree.add(slots, tuple(scope), work)

    def merge_part(slots: list[int]) -> int:
        slot = merge(slots)
        for variable in scopes[slot]:
            uses[variable] += 1
        return slot

    def merge_in_parts(slots: list[int]) -> int:
        while len(slots) > MOST_OPERANDS:
            slots = sorted(slots, key=lambda slot: (cells(sizes, scopes[slot]), scopes[slot]))
            half = len(slots) // 8 * 4
            slots = [merge_part(slots[i : i + 4]) for i in range(0, half, 4)] + slots[half:]
        if len(slots) > 2:
            pair = min(
                combinations(slots, 2),
                key=lambda pair: cells(sizes, {*scopes[pair[0]], *scopes[pair[1]]}),
            )
            slots = [slot for slot in slots if slot not in pair] + [merge_part(list(pair))]
        return merge(slots)

    def eliminate_before(stop: int) -> None:
        while waiting[0] < stop:
            file(merge(buckets.pop(heappop(waiting))))

    for slot in range(len(scopes)):
        file(slot)
    if problem.traced:
        eliminate_before(min([turns[variable] for variable in problem.traced]))
        tree.first_traced = len(tree.merges)
        for variable in problem.traced:
            uses[variable] -= 1
    eliminate_before(LAST)
    if buckets[LAST] != [len(scopes) - 1] or not tree.merges:
        merge(buckets[LAST])
    return tree
