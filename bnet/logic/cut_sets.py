"""The cheapest minimal cut sets, without listing the others.

Each gate gets the family of its minimal cut sets up to a budget: the top's budget, less what the
gate's siblings must cost. The top's budget rises until it has enough sets, or none is dropped.

With negation, a cut set gives the top when nothing else fails. Whatever must work is first taken to
do so, and the sets that then turn out wrong are dropped or extended.
"""

import math
import sys
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from heapq import heappop, heappush
from itertools import islice
from threading import Lock
from typing import Any, NamedTuple, TypeAlias

from bnet.engine import Budget
from bnet.errors import TooLarge
from bnet.logic.rewriting import FALSE, TRUE, Gate, Logic, Op, Translation, rewritten
from bnet.model import AllOf, AnyOf, Count, Event, In, Node, Not, When, mentioned

_UNITS_PER_NAT = 2**44
# The budget first rises by a tenth in probability, and never by more than a factor of ten.
_FIRST_RISE, _LARGEST_RISE = _UNITS_PER_NAT // 10, round(_UNITS_PER_NAT * math.log(10))
# What one remembered result takes.
_ENTRY_BYTES, _ENTRY_OPERATIONS = 300, 10_000
_DEEP_RECURSION = Lock()


class _Vote(NamedTuple):
    """A gate that holds when at least some of its inputs do."""

    least: int
    inputs: list[int]
    apart: set[int]  # the inputs that share no basic event with another


class Found(NamedTuple):
    sets: list[list[int]]
    is_complete: bool
    negated: set[int]  # the variables whose failure can prevent the top


def cheapest_cut_sets(
    gates: Mapping[int, Gate],
    variables: Mapping[str, int],
    sizes: Sequence[int],
    *,
    top: int,
    known: Mapping[int, int],
    sound: Mapping[int, int],
    costs: Mapping[int, float],
    count: int,
    budget: Budget,
) -> Found:
    """Up to `count` sets of variables for the gate `top`.

    The gates may ask of an input only whether it has failed, and `sound` has a state in which it
    has not. `costs` are -ln of the chances of failure. The other arguments are as for `lower`.
    """
    logic = Translation(gates, variables, sizes, known, {}).logic({top}, opaque={top})
    search = _Search(_without_upper_bounds(rewritten(logic)), sound, costs, budget)
    with _recursion(3 * len(costs) + 2 * len(search.votes)):
        found = search.run(count + 1)
    sets = [[search.variables[e] for e in elements] for elements in found[:count]]
    negated = {search.variables[element] for element in search.successes.values()}
    return Found(sets, len(found) <= count, negated)


def _without_upper_bounds(logic: Logic) -> Logic:
    circuit, replaced = logic.circuit, {}
    for node, (op, inputs, _, detail) in enumerate(list(circuit.terms)):
        if op is Op.COUNT and detail[1] < len(inputs):
            enough = circuit.count(inputs, detail[0], len(inputs))
            too_many = circuit.count(inputs, detail[1] + 1, len(inputs))
            replaced[node] = circuit.all_of([enough, too_many ^ 1])
    return logic.rebuilt(replaced) if replaced else logic


@contextmanager
def _recursion(depth: int) -> Iterator[None]:
    """Calls between Python functions use no C stack, so the limit can safely be raised."""
    with _DEEP_RECURSION:
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(limit + depth)
        try:
            yield
        finally:
            sys.setrecursionlimit(limit)


class _Search:
    def __init__(
        self, logic: Logic, sound: Mapping[int, int], costs: Mapping[int, float], budget: Budget
    ) -> None:
        (self.top,), terms = logic.roots, logic.circuit.terms
        places: dict[int, int] = {}  # by variable; in depth-first order, diagrams stay small
        self.elements: dict[int, int] = {}  # by the signal of a failure
        self.successes: dict[int, int] = {}  # the same by that of its absence
        self.votes: dict[int, _Vote] = {}
        waiting = [self.top]
        while waiting:
            if (signal := waiting.pop()) in self.votes or signal in self.elements:
                continue
            op, inputs, _, detail = terms[signal >> 1]
            if op in (Op.ALL, Op.COUNT):
                least = len(inputs) if op is Op.ALL else detail[0]
                least = len(inputs) - least + 1 if signal & 1 else least
                self.votes[signal] = _Vote(least, [s ^ (signal & 1) for s in inputs], set())
                waiting += reversed(self.votes[signal].inputs)
            else:
                variable = detail if op is Op.INPUT else terms[inputs[0] >> 1].detail
                value = sound[variable] if op is Op.INPUT else detail[sound[variable]]
                leaves = self.successes if value == signal & 1 else self.elements
                leaves[signal] = places.setdefault(variable, len(places))
        self.variables = list(places)  # by element
        self.votes = dict(sorted(self.votes.items()))
        units = [round(costs[variable] * _UNITS_PER_NAT) for variable in self.variables]
        most = min(budget.memory / _ENTRY_BYTES, budget.operations / _ENTRY_OPERATIONS)
        self.families = Families(units, most)
        self.floors = {signal: units[element] for signal, element in self.elements.items()}
        self.floors |= dict.fromkeys(self.successes, 0)
        self.firsts = self.elements | self.successes
        # The signals that a failure can turn on, and those that one can turn off.
        self.rising, self.falling = set(self.elements), set(self.successes)
        for signal, vote in self.votes.items():
            for kind in (self.rising, self.falling):
                kind.update(() if kind.isdisjoint(vote.inputs) else [signal])
        if self.top > FALSE:
            self._bound_costs(logic.uses())

    def _bound_costs(self, uses: list[int]) -> None:
        """A floor under each gate's cut sets. Costs add up over inputs that share nothing."""
        shared: dict[int, int] = {}  # by signal, the nodes below it that several gates read
        bits = {node: 1 << n for n, node in enumerate(n for n, c in enumerate(uses) if c > 1)}
        for signal in self.firsts:
            shared[signal] = bits.get(signal >> 1, 0)
        for signal, (least, inputs, apart) in self.votes.items():
            once = twice = 0
            for source in inputs:
                twice, once = twice | once & shared[source], once | shared[source]
            shared[signal] = once | bits.get(signal >> 1, 0)
            apart.update([source for source in inputs if not shared[source] & twice])
            inputs.sort(key=self.firsts.__getitem__, reverse=True)
            self.firsts[signal] = self.firsts[inputs[-1]]
            floors = sorted([self.floors[source] for source in inputs])
            if least == len(inputs):
                floor = taken = 0
                for source in sorted(inputs, key=self.floors.__getitem__, reverse=True):
                    if not shared[source] & taken:
                        floor, taken = floor + self.floors[source], taken | shared[source]
            else:
                floor = sum(floors[:least]) if len(apart) == len(inputs) else floors[least - 1]
            self.floors[signal] = floor

    def run(self, count: int) -> list[list[int]]:
        if self.top <= FALSE:
            return [[]] if self.top == TRUE else []
        families, budget, rise = self.families, self.floors[self.top], _FIRST_RISE
        while True:
            families.forget_budgets()
            before = families.entries
            found = list(islice(families.sets(self._family(budget)), count))
            if len(found) == count or families.least_excess == UNBOUNDED:
                return found
            budget += max(families.least_excess, rise)
            if families.entries < 2 * before + 10 * len(self.votes):
                rise = min(2 * rise, _LARGEST_RISE)

    def _family(self, budget: int) -> int:
        budgets = {self.top: budget}
        for signal, vote in reversed(self.votes.items()):
            for source, others in zip(vote.inputs, self._siblings_costs(signal, vote)):
                own = budgets[signal] - others
                budgets[source] = max(own, budgets.get(source, own))
        families = self.families
        made = {s: families.single(e) for s, e in self.elements.items()}
        made |= dict.fromkeys((self.votes.keys() | self.successes.keys()) - self.rising, ONLY_EMPTY)
        for signal, vote in self.votes.items():
            if signal in self.rising:
                made[signal] = self._gate(vote, made, budgets[signal])
        family = families.product(ONLY_EMPTY, made[self.top], budget)
        return self._mended(family, made, budget) if self.successes else family

    def _mended(self, family: int, made: Mapping[int, int], budget: int) -> int:
        """The cut sets, from a family of which each of them holds a member."""
        families = self.families

        @cache
        def holding(signal: int, family: int) -> int:
            """The sets that give a signal, when nothing else fails."""
            if signal not in self.votes:
                spared = families.unabsorbed(family, families.single(self.firsts[signal]))
                return spared if signal in self.successes else families.unabsorbed(family, spared)
            return tally(signal, family, lambda s, part: families.common(part, holding(s, family)))

        @cache
        def extended(signal: int, family: int) -> int:
            """Whatever holds one of the sets and gives the signal, also holds one of these."""
            if signal not in self.rising:
                return holding(signal, family)
            if signal not in self.falling:
                return families.product(family, made[signal], budget)
            return tally(signal, family, extended)

        def tally(signal: int, family: int, step: Callable[[int, int], int]) -> int:
            least, inputs, _ = self.votes[signal]
            families.spend(len(inputs))
            reached = {0: family}
            # What only drops sets goes first.
            for taken, source in enumerate(sorted(inputs, key=self.rising.__contains__), 1):
                for count in _counts(least, taken, len(inputs)):
                    more = reached[count - 1] and step(source, reached[count - 1])
                    reached[count] = families.union(reached.get(count, NOTHING), more)
            return reached[least]

        while wrong := families.unabsorbed(family, right := holding(self.top, family)):
            family = families.union(right, extended(self.top, wrong))
        return family

    def _siblings_costs(self, signal: int, vote: _Vote) -> list[int]:
        """For each input, what the others add at least to a cut set that it has a part in."""
        least, inputs, apart = vote
        floors = self.floors
        if least == len(inputs):
            separate = sum([floors[source] for source in apart])
            return [floors[signal] - floors[s] if s in apart else separate for s in inputs]
        cheapest = sorted([floors[source] for source in inputs])[: least - 1]
        return [sum(cheapest) if len(apart) == len(inputs) else 0] * len(inputs)

    def _gate(self, vote: _Vote, made: Mapping[int, int], budget: int) -> int:
        """Takes in one input after another, keeping the cut sets for each count that matters."""
        (least, inputs, apart), families = vote, self.families
        is_conjunction = least == len(inputs)
        to_come = sum([self.floors[source] for source in apart]) if is_conjunction else 0
        each = 0
        if not is_conjunction and len(apart) == len(inputs):
            each = min([self.floors[source] for source in inputs])
        reached = {0: ONLY_EMPTY}
        for taken, source in enumerate(inputs, 1):
            to_come -= self.floors[source] if is_conjunction and source in apart else 0
            for count in _counts(least, taken, len(inputs)):
                own = budget - to_come - each * (least - count)
                more = families.product(reached[count - 1], made[source], own)
                reached[count] = families.union(reached.get(count, NOTHING), more)
        return reached[least]


def _counts(least: int, taken: int, total: int) -> range:
    """How many of a gate's first inputs may hold, as far as it matters, from the most down."""
    return range(min(taken, least), max(0, least - total + taken - 1), -1)


# Families of minimal sets, as zero-suppressed decision diagrams with a cost for each element.
#
# A family is the number of a node. Each operation recurses once for each element on a path.


NOTHING, ONLY_EMPTY = 0, 1  # no set at all; the empty set alone
# Costs are whole numbers, so that equal sums are equal and their work is shared.
UNBOUNDED = 2**400
_Path: TypeAlias = "tuple[int, _Path] | None"


class Families:
    def __init__(self, costs: Sequence[int], most_entries: float) -> None:
        self.costs, self.most_entries = costs, most_entries
        # By node: its first element, the family without it, and the rests of the sets with it.
        self.nodes = [(len(costs), NOTHING, NOTHING)] * 2
        self.cheapest, self.dearest = [UNBOUNDED, 0], [0, 0]
        self.least_excess = UNBOUNDED  # by how little a set that was dropped passed its budget
        self._numbers: dict[tuple[int, int, int], int] = {}
        self._unions: dict[tuple[int, int], int] = {}
        self._remains: dict[tuple[int, int], int] = {}
        self._products: dict[tuple[int, int, int], int] = {}

    @property
    def entries(self) -> int:
        return len(self.nodes) + len(self._unions) + len(self._remains) + len(self._products)

    def node(self, element: int, without: int, rests: int) -> int:
        if rests == NOTHING:
            return without
        number = self._numbers.setdefault(key := (element, without, rests), len(self.nodes))
        if number == len(self.nodes):
            cost = self.costs[element]
            self.nodes.append(key)
            self.cheapest.append(min(self.cheapest[without], cost + self.cheapest[rests]))
            self.dearest.append(max(self.dearest[without], cost + self.dearest[rests]))
        return number

    def single(self, element: int) -> int:
        return self.node(element, NOTHING, ONLY_EMPTY)

    def common(self, f: int, g: int) -> int:
        """The sets that two parts of one family share."""
        return self.unabsorbed(f, self.unabsorbed(f, g))

    def _remember(self, memory: dict[Any, int], key: tuple[int, ...], value: int) -> int:
        memory[key] = value
        if not len(memory) % 4096:
            self.spend(0)
        return value

    def spend(self, entries: int) -> None:
        """Counts work that is remembered elsewhere against the budget."""
        self.most_entries -= entries
        if self.entries > self.most_entries:
            raise TooLarge(
                "the search for the likeliest cut sets has outgrown the budget",
                help="ask for fewer with --top, or raise --max-operations and --max-memory",
            )

    def _split(self, f: int, g: int) -> tuple[int, int, int, int, int]:
        (x, f0, f1), (y, g0, g1) = self.nodes[f], self.nodes[g]
        if x == y:
            return x, f0, f1, g0, g1
        return (x, f0, f1, g, NOTHING) if x < y else (y, f, NOTHING, g0, g1)

    def union(self, f: int, g: int) -> int:
        """The minimal sets among those of both."""
        f, g = (f, g) if f < g else (g, f)
        if f in (NOTHING, g):
            return g
        if f == ONLY_EMPTY:
            return f
        if (found := self._unions.get((f, g))) is not None:
            return found
        x, f0, f1, g0, g1 = self._split(f, g)
        low = self.union(f0, g0)
        found = self.node(x, low, self.unabsorbed(self.union(f1, g1), low))
        return self._remember(self._unions, (f, g), found)

    def unabsorbed(self, f: int, g: int) -> int:
        """The sets of f that hold no set of g."""
        if f == NOTHING or self.cheapest[g] > self.dearest[f]:
            return f
        if g in (ONLY_EMPTY, f):
            return NOTHING
        if f == ONLY_EMPTY:
            return f
        if (found := self._remains.get((f, g))) is not None:
            return found
        x, f0, f1, g0, g1 = self._split(f, g)
        high = self.unabsorbed(self.unabsorbed(f1, g0), g1) if f1 else NOTHING
        return self._remember(self._remains, (f, g), self.node(x, self.unabsorbed(f0, g0), high))

    def product(self, f: int, g: int, budget: int) -> int:
        """The minimal unions of a set of each, as far as they cost at most the budget."""
        f, g = (f, g) if f < g else (g, f)
        if f == NOTHING:
            return NOTHING
        if (excess := max(self.cheapest[f], self.cheapest[g]) - budget) > 0:
            self.least_excess = min(self.least_excess, excess)
            return NOTHING
        f = ONLY_EMPTY if f == g else f
        if self.dearest[f] + self.dearest[g] <= budget:
            if f == ONLY_EMPTY:
                return g
            budget = UNBOUNDED
        if (found := self._products.get((f, g, budget))) is not None:
            return found
        x, f0, f1, g0, g1 = self._split(f, g)
        left, low = budget - self.costs[x], self.product(f0, g0, budget)
        high = self.product(f1, self.union(g0, g1), left) if f1 else NOTHING
        high = self.unabsorbed(self.union(high, self.product(f0, g1, left)), low)
        return self._remember(self._products, (f, g, budget), self.node(x, low, high))

    def forget_budgets(self) -> None:
        """Start again, so that `least_excess` hears of every set that is dropped from now on."""
        self._products = {key: f for key, f in self._products.items() if key[2] == UNBOUNDED}
        self.least_excess = UNBOUNDED

    def sets(self, family: int) -> Iterator[list[int]]:
        """The sets, cheapest first."""
        # Among equal costs the latest branch goes on, so ties cost nothing.
        waiting: list[tuple[int, int, int, _Path]] = [(self.cheapest[family], 0, family, None)]
        age = 0
        while waiting and family != NOTHING:
            total, _, node, path = heappop(waiting)
            if node == ONLY_EMPTY:
                elements = []
                while path:
                    element, path = path
                    elements.append(element)
                yield elements
                continue
            (element, without, rests), spent = self.nodes[node], total - self.cheapest[node]
            if without != NOTHING:
                heappush(waiting, (spent + self.cheapest[without], age - 1, without, path))
            age -= 2
            spent += self.costs[element]
            heappush(waiting, (spent + self.cheapest[rests], age, rests, (element, path)))


# How the gates under an event read its basic events, which tells what their failure is.


_FIRST = frozenset([0])
_ANSWERS = ({"yes", "no"}, {"true", "false"})


class Reading(NamedTuple):
    """A mention of a node in a gate."""

    node: str
    states: frozenset[int] | None  # None unless they always work for, or always against, the top
    negated: bool  # they work against it


class Readings:
    """The `when` nodes under an event, and the mentions of the other nodes that they read."""

    def __init__(self, nodes: Mapping[str, Node], top: Event, settled: Container[str]) -> None:
        self.nodes = nodes
        self.by_node: dict[str, list[Reading]] = {}
        self.gates: dict[str, When] = {}
        seen = set[tuple[str, bool | None]]()
        waiting = list(_mentions(top, False))
        for reading in waiting:
            name, states, negated = reading
            gate = self.nodes[name].distribution
            if name in settled:
                continue
            if not isinstance(gate, When):
                self.by_node.setdefault(name, []).append(reading)
                continue
            self.gates[name] = gate
            sense = None if states is None or len(states) != 1 else negated != (states != _FIRST)
            if (name, sense) not in seen:
                seen.add((name, sense))
                waiting += _mentions(gate.event, sense)

    def failures(self) -> tuple[dict[str, frozenset[int]], set[str]]:
        """Each node's states of failure, and the nodes that are negated or asked for in two ways.

        For those, failure is the first state.
        """
        told = {name: self._failure(name) for name in self.by_node}
        # Of two nodes with the states (failed, ok), one cannot fail by being `ok`.
        examples = {self.nodes[name].states for name in told if told[name] in (_FIRST, None)}
        for name, states in told.items():
            own = self.nodes[name].states
            answers = {state.casefold() for state in own}
            if len(own) == 2 and own in examples and states != _FIRST and answers not in _ANSWERS:
                told[name] = None
        return {n: told[n] or _FIRST for n in told}, {n for n in told if told[n] is None}

    def _failure(self, name: str) -> frozenset[int] | None:
        every, found = frozenset(range(len(self.nodes[name].states))), None
        for _, asked, negated in self.by_node[name]:
            if asked is None:
                return None
            states = every - asked if negated else asked
            # A gate may be written for success, and be read in its second state.
            if (negated and states != _FIRST) or found not in (None, states):
                return None
            found = states
        return found if found and found != every else _FIRST


def _mentions(event: Event, negated: bool | None) -> Iterator[Reading]:
    """`negated` is None under anything that is not monotone."""
    flipped = None if negated is None else not negated
    match event:
        case In():
            states = None if negated is None else event.states
            yield Reading(event.node, states, bool(negated))
        case Not():
            yield from _mentions(event.event, flipped)
        case AllOf() | AnyOf() | Count():
            if isinstance(event, Count) and event.most < len(event.events):
                negated = flipped if event.least <= 0 else None
            for part in event.events:
                yield from _mentions(part, negated)
        case _:
            yield from [Reading(name, None, False) for name in mentioned(event)]
