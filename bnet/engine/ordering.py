"""Elimination orders of low treewidth, by weighted minimum fill."""

from math import log2

import cython

from bnet.engine.memory import Memory
from bnet.engine.problem import HOPELESS, Problem
from bnet.engine.scopes import Scopes, flat
from bnet.native.types import Floats, Int, Ints, check_signals

# What the randomised attempts draw from: how far a score may be off, and how much crowding counts.
_TIE_BREAK = 1e-3
_SPREADS = (0.1, 0.3, 1.0)
_CROWDINGS = (_TIE_BREAK, 0.3, 1.0)


@cython.final
@cython.cclass
class Ordering:
    """Always eliminates the variable with the least fill. Attempts from 2 on are randomised.

    `order` is None if its clusters would hold `bound` cells or more.
    """

    order: list[int] | None = cython.declare(list, visibility="readonly")
    cells: float = cython.declare(cython.double, visibility="readonly")
    visits: float = cython.declare(cython.double, visibility="readonly")  # the effort it took
    _memory: Memory
    # The problem's variables are the vertices, from 1 on.
    _count: Int
    _vertex_of: Ints
    _variables: Ints
    _sizes: Floats
    _weights: Floats
    _fill: Floats  # the weight of the edges that eliminating it would add
    _around: Floats  # the total weight of its neighbours
    _biases: Floats
    _scores: Floats
    _phases: Ints
    _places: Ints  # in the heap, which starts at 1; -1 once it has been eliminated
    _heap: Ints
    _waiting: Int
    _crowding: float  # what each unit of a neighbour's weight counts for, beside the fill
    _inputs: dict[int, list[int]]  # of the vertices that are results of function tables
    # Each vertex has a linked list of neighbours, from which the eliminated go when they are met.
    _heads: Ints
    _lengths: Ints
    _links: Ints  # pairs of a neighbour and the next link
    _link_count: Int
    _edges: Ints  # a hash set, so that no step scans the neighbours of a hub
    _room: Int  # the cells of `_links`, and of `_edges`
    # The neighbours of the vertex whose turn it is, and then the others whose fill has changed.
    _changed: Ints
    _changed_count: Int
    _marks: Ints
    _turn: Int

    def __init__(self, problem: Problem, attempt: Int = 0, bound: float = HOPELESS) -> None:
        table: Int
        sizes: list[int] = problem.sizes
        scopes: Scopes = flat(problem.scopes, len(sizes))
        axes: Int = scopes.end + len(problem.keep)
        self._allocate(len(sizes), min(axes, len(sizes)) + 1, axes)
        self.cells, self.visits, self._crowding, self._inputs = 0, 0, _TIE_BREAK, {}
        self._count = self._waiting = self._link_count = self._changed_count = self._turn = 0
        for table in range(scopes.count):
            self._add_table(scopes, table, sizes, attempt % 3)
        if len(problem.keep) > 1:
            self._add_table(flat([problem.keep], len(sizes)), 0, sizes, attempt % 3)
        if problem.functions or problem.phases or attempt > 1:
            self._note_particulars(problem, attempt)
        self._queue(problem)
        self.order = self._greedy(bound)

    @cython.cfunc
    def _allocate(self, variables: Int, n: Int, axes: Int) -> cython.void:
        memory: Memory = Memory()
        self._memory, self._room = memory, 32
        while self._room < 6 * axes:
            self._room *= 2
        self._sizes, self._weights = memory.floats(n), memory.floats(n)
        self._fill, self._around = memory.floats(n), memory.floats(n)
        self._biases, self._scores = memory.floats(n), memory.floats(n)
        self._variables, self._phases, self._places = memory.ints(n), memory.ints(n), memory.ints(n)
        self._heap, self._heads, self._lengths = memory.ints(n), memory.ints(n), memory.ints(n)
        self._changed, self._marks = memory.ints(n), memory.ints(n)
        self._edges, self._links = memory.ints(self._room), memory.ints(self._room)
        self._vertex_of = memory.ints(variables + 1)

    @cython.cfunc
    def _add_table(
        self, scopes: Scopes, table: Int, sizes: list[int], weighting: Int
    ) -> cython.void:
        """Make the variables of a table neighbours."""
        place: Int
        before: Int
        variable: Int
        size: Int
        for place in range(scopes.bounds[table], scopes.bounds[table + 1]):
            variable = scopes.axes[place]
            if not self._vertex_of[variable]:
                self._count += 1
                self._vertex_of[variable], self._variables[self._count] = self._count, variable
                size = sizes[variable]
                self._sizes[self._count], self._biases[self._count] = size, 1
                self._weights[self._count] = 1 if weighting else size
                if weighting == 2:
                    self._weights[self._count] += round(4 * log2(size))
            vertex: Int = self._vertex_of[variable]
            for before in range(scopes.bounds[table], place):
                self._connect(vertex, self._vertex_of[scopes.axes[before]])

    @cython.cfunc
    def _note_particulars(self, problem: Problem, attempt: Int) -> cython.void:
        vertex: Int
        variable: Int
        for table in problem.functions:
            vertices = []
            for variable in problem.scopes[table]:
                vertices.append(self._vertex_of[variable])
            result = vertices.pop()
            self._inputs[result] = vertices
        for number, phase in enumerate(problem.phases):
            for variable in phase.variables:
                self._phases[self._vertex_of[variable]] = number + 1
        if attempt > 1:
            from random import Random

            generator = Random(attempt)
            spread: float = generator.choice(_SPREADS)
            self._crowding, random = generator.choice(_CROWDINGS), generator.random
            for vertex in range(1, self._count + 1):
                self._biases[vertex] = 1 + spread * random()

    @cython.cfunc
    def _queue(self, problem: Problem) -> cython.void:
        """Put all variables in the heap but those that are kept."""
        vertex: Int
        variable: Int
        for variable in problem.keep:
            if not 0 <= variable < len(problem.sizes):
                raise ValueError(f"there is no variable {variable}")
            self._biases[self._vertex_of[variable]] = 0
        for vertex in range(1, self._count + 1):
            if self._biases[vertex]:
                self._waiting += 1
                self._places[vertex] = self._waiting
                self._rescore(vertex)

    @cython.cfunc
    def _greedy(self, bound: float) -> list[int] | None:
        order: list[int] = []
        while self._waiting and self.cells < bound:
            vertex: Int = self._heap[1]
            last: Int = self._heap[self._waiting]
            self._waiting -= 1
            self._places[last] = 1
            self._places[vertex] = 0
            self._rescore(last)
            order.append(self._variables[vertex])
            self._eliminate(vertex)
        return order if self.cells < bound else None

    @cython.cfunc
    def _eliminate(self, vertex: Int) -> cython.void:
        place: Int
        before: Int
        other: Int
        self._turn += 1
        self._marks[vertex], self._changed_count = self._turn, 0
        cells: float = self._sizes[vertex]
        link: Int = self._heads[vertex]
        while link:
            other, link = self._links[link], self._links[link + 1]
            if self._places[other] >= 0:
                self._note_change(other)
                cells *= self._sizes[other]
        count: Int = self._changed_count
        self.cells += cells * self._sparsity(vertex) if self._inputs else cells
        if self._fill[vertex]:
            check_signals()
            self.visits += count * count // 2
            for place in range(count):
                for before in range(place):
                    self._connect(self._changed[place], self._changed[before])
        self._places[vertex] = -1
        for place in range(count):
            other = self._changed[place]
            self._around[other] -= self._weights[vertex]
            apart: float = self._around[other] - self._around[vertex] + self._weights[other]
            self._fill[other] -= self._weights[vertex] * apart
        self.visits += 10 + 4 * self._changed_count
        for place in range(self._changed_count):
            self._rescore(self._changed[place])

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _note_change(self, vertex: Int) -> cython.void:
        if self._marks[vertex] != self._turn:
            self._marks[vertex], self._changed[self._changed_count] = self._turn, vertex
            self._changed_count += 1

    @cython.cfunc
    def _sparsity(self, vertex: Int) -> float:
        """The share of the marked cluster's cells that its function tables can leave nonzero."""
        place: Int
        argument: Int
        share: float = 1
        for place in range(self._changed_count + 1):
            result: Int = self._changed[place - 1] if place else vertex
            outside: float = 1
            is_touched: cython.bint = False
            for argument in self._inputs.get(result, ()):
                if self._marks[argument] == self._turn:
                    is_touched = True
                else:
                    outside *= self._sizes[argument]
            if is_touched and outside < self._sizes[result]:
                share *= outside / self._sizes[result]
        return share

    @cython.cfunc
    def _connect(self, a: Int, b: Int) -> Int:
        """Add an edge if it is new, and note the common neighbours, whose fill that lessens."""
        if a == b or self._edges[self._edge_place(a, b)]:
            return 0
        if 2 * self._link_count + 6 > self._room:
            self._grow()
        if self._lengths[a] > self._lengths[b]:
            a, b = b, a
        shared: float = 0
        earlier: Int = 0
        link: Int = self._heads[a]
        self.visits += 4 + self._lengths[a]
        while link:
            other: Int = self._links[link]
            if self._places[other] >= 0:
                earlier = link
                if self._edges[self._edge_place(other, b)]:
                    self._fill[other] -= self._weights[a] * self._weights[b]
                    shared += self._weights[other]
                    self._note_change(other)
            else:
                self._lengths[a] -= 1
                if earlier:
                    self._links[earlier + 1] = self._links[link + 1]
                else:
                    self._heads[a] = self._links[link + 1]
            link = self._links[link + 1]
        self._edges[self._edge_place(a, b)] = max(a, b) << 31 | min(a, b)
        self._add_neighbour(a, b, shared)
        self._add_neighbour(b, a, shared)
        return 1

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _add_neighbour(self, vertex: Int, other: Int, shared: float) -> cython.void:
        self._fill[vertex] += self._weights[other] * (self._around[vertex] - shared)
        self._around[vertex] += self._weights[other]
        self._link_count += 1
        link: Int = 2 * self._link_count
        self._links[link], self._links[link + 1] = other, self._heads[vertex]
        self._heads[vertex] = link
        self._lengths[vertex] += 1

    @cython.cfunc
    def _grow(self) -> cython.void:
        place: Int
        edges: Ints = self._edges
        self._room *= 2
        self._edges = self._memory.ints(self._room)
        self._links = self._memory.longer(self._links, 2 * self._link_count + 2, self._room)
        for place in range(self._room // 2):
            if edges[place]:
                new: Int = self._edge_place(edges[place] >> 31, edges[place] & 0x7FFFFFFF)
                self._edges[new] = edges[place]

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _edge_place(self, a: Int, b: Int) -> Int:
        """Where an edge is, or else the free place where it would go."""
        if a < b:
            a, b = b, a
        mask: Int = self._room - 1
        place: Int = (a * 1640531527 + b * 1013904223) >> 9 & mask
        while self._edges[place] and self._edges[place] != a << 31 | b:
            place = (place + 1) & mask
        return place

    @cython.cfunc
    @cython.exceptval(check=False)
    def _rescore(self, vertex: Int) -> cython.void:
        """Move a vertex up or down the heap, to where its score now belongs."""
        place: Int = self._places[vertex]
        if place < 1:
            return
        crowding: float = self._crowding * self._around[vertex]
        self._scores[vertex] = self._biases[vertex] * (self._fill[vertex] + crowding)
        while True:
            child: Int = 2 * place
            if child < self._waiting and self._precedes(self._heap[child + 1], self._heap[child]):
                child += 1
            if place > 1 and self._precedes(vertex, self._heap[place >> 1]):
                following: Int = place >> 1
            elif child <= self._waiting and self._precedes(self._heap[child], vertex):
                following = child
            else:
                break
            self._heap[place] = self._heap[following]
            self._places[self._heap[place]] = place
            self._heap[following], place = vertex, following
        self._heap[place], self._places[vertex] = vertex, place

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _precedes(self, a: Int, b: Int) -> cython.bint:
        is_before: cython.bint = self._phases[a] < self._phases[b]
        if self._phases[a] == self._phases[b]:
            is_before = self._scores[a] < self._scores[b]
            if self._scores[a] == self._scores[b]:
                is_before = self._variables[a] < self._variables[b]
        return is_before
