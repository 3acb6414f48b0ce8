"""Turns an elimination order into a tree of contractions."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations

from bnet.engine.problem import Problem, Scope, cells

# Below this much work, one call for several tables costs less than a call for each pair.
SMALL_WORK = 3000
MOST_OPERANDS = 8


class Tree:
    """Numbered slots: first the problem's tables, then the result of each merge in turn."""

    __slots__ = ("first_traced", "merges", "order", "scopes", "work")

    def __init__(self, scopes: Sequence[Scope], order: Sequence[int]) -> None:
        self.scopes = list(scopes)
        self.order = order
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


def build_tree(problem: Problem, order: Sequence[int]) -> Tree:
    """Bucket elimination. Variables that the order leaves out go in the last bucket."""
    tree = Tree(problem.scopes, order)
    scopes, sizes, last = tree.scopes, problem.sizes, len(order)
    rank = dict(zip(order, range(last)))
    # A variable is summed out as soon as nothing else uses it.
    uses: dict[int, int] = defaultdict(int)
    for variable in (*problem.keep, *problem.traced):
        uses[variable] += 1
    buckets: list[list[int]] = [[] for _ in range(last + 1)]

    def file(slot: int) -> None:
        first = last
        for variable in scopes[slot]:
            uses[variable] += 1
            if (place := rank.get(variable, last)) < first:
                first = place
        buckets[first].append(slot)

    def merge(slots: list[int]) -> int:
        union: dict[int, int] = {}
        for slot in slots:
            for variable in scopes[slot]:
                union[variable] = sizes[variable]
        work = 1
        for size in union.values():
            work *= size
        if len(slots) > 2 and not is_small(work, len(slots)):
            return merge_in_parts(slots)
        for slot in slots:
            for variable in scopes[slot]:
                uses[variable] -= 1
        return tree.add(slots, tuple([variable for variable in union if uses[variable]]), work)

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

    for slot in range(len(scopes)):
        file(slot)
    first_traced = last - len(problem.traced)
    for place, bucket in enumerate(buckets):
        if place == first_traced:
            tree.first_traced = len(tree.merges)
            for variable in problem.traced:
                uses[variable] -= 1
        if bucket and place < last:
            file(merge(bucket))
    if buckets[last] != [len(scopes) - 1] or not tree.merges:
        merge(buckets[last])
    return tree
