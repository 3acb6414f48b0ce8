"""Scopes end to end in one array. As tuples, those of a large network lie all over the memory."""

from collections.abc import Iterable, Iterator

import cython

from bnet.engine.memory import Memory
from bnet.native.types import Int, Ints


@cython.final
@cython.no_gc
@cython.cclass
class Scopes:
    """A list of scopes, which only grows. Scope n is `axes[bounds[n] : bounds[n + 1]]`.

    The axes from the last bound up to `end` are those of the scope that is being written.
    """

    memory: Memory
    count: Int
    bounds: Ints
    axes: Ints
    end: Int
    _most: Int
    _most_axes: Int

    def __init__(self, expected: Int) -> None:
        self.memory, self.count, self.end = Memory(), 0, 0
        self._most, self._most_axes = expected + 2, 3 * expected + 2
        self.bounds, self.axes = self.memory.ints(self._most), self.memory.ints(self._most_axes)

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, number: Int) -> tuple[int, ...]:
        return self.scope(number + self.count if number < 0 else number)

    def __iter__(self) -> Iterator[tuple[int, ...]]:
        return map(self.__getitem__, range(self.count))

    @cython.cfunc
    def scope(self, number: Int) -> tuple[int, ...]:
        axis: Int
        if not 0 <= number < self.count:
            raise IndexError(f"there is no scope {number}")
        first: Int = self.bounds[number]
        if self.bounds[number + 1] == first + 2:  # most are this short, and need no list on the way
            return self.axes[first], self.axes[first + 1]
        scope = []
        for axis in range(first, self.bounds[number + 1]):
            scope.append(self.axes[axis])
        return tuple(scope)

    @cython.cfunc
    def reserve(self, axes: Int) -> cython.void:
        """Make room for so many more after `end`."""
        if self.end + axes > self._most_axes:
            self._most_axes = 2 * self._most_axes + axes
            self.axes = self.memory.longer(self.axes, self.end, self._most_axes)

    @cython.cfunc
    def close(self) -> Int:
        """End the scope that is being written, and return its number."""
        if self.count + 2 > self._most:
            self._most *= 2
            self.bounds = self.memory.longer(self.bounds, self.count + 1, self._most)
        self.count += 1
        self.bounds[self.count] = self.end
        return self.count - 1

    @cython.cfunc
    def append(self, scope: tuple[int, ...]) -> Int:
        variable: Int
        self.reserve(len(scope))
        for variable in scope:
            self.axes[self.end] = variable
            self.end += 1
        return self.close()

    @cython.cfunc
    def append_from(self, other: "Scopes", number: Int) -> Int:
        axis: Int
        if not 0 <= number < other.count:
            raise IndexError(f"there is no scope {number}")
        self.reserve(other.bounds[number + 1] - other.bounds[number])
        for axis in range(other.bounds[number], other.bounds[number + 1]):
            self.axes[self.end] = other.axes[axis]
            self.end += 1
        return self.close()

    @cython.cfunc
    def leave_out(self, is_marked: Ints) -> Int:
        """Take some variables out of the last scope, and return its number."""
        axis: Int
        self.end = self.bounds[self.count - 1]
        for axis in range(self.bounds[self.count - 1], self.bounds[self.count]):
            self.axes[self.end] = self.axes[axis]
            self.end += not is_marked[self.axes[axis]]
        self.bounds[self.count] = self.end
        return self.count - 1


@cython.cfunc
def flat(scopes: Iterable[tuple[int, ...]], variables: Int) -> Scopes:
    """It refuses any that has a variable beyond so many."""
    axis: Int
    found: Scopes
    if isinstance(scopes, Scopes):
        found = scopes
    else:
        found = Scopes(len(listed := list(scopes)))
        for scope in listed:
            found.append(scope)
    for axis in range(found.end):
        if not 0 <= found.axes[axis] < variables:
            raise ValueError(f"there is no variable {found.axes[axis]}")
    return found
