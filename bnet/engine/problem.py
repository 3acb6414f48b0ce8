"""What the engine is asked, without the numbers."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]
Scope: TypeAlias = tuple[int, ...]

CELL_BYTES = 8


class Problem(NamedTuple):
    """A product of tables, to be summed over every variable except those in `keep`."""

    sizes: Sequence[int]  # by variable
    scopes: Sequence[Scope]  # by table
    keep: Scope = ()
    # Read in the reverse pass. Apart from `keep`, each marginal lies within one table's scope.
    marginals: Sequence[Scope] = ()
    derivatives: Sequence[int] = ()  # the tables by which to differentiate the total
    # The variables to choose states for afterwards. The others are summed out first.
    traced: frozenset[int] = frozenset()
    maximise: bool = False  # the traced variables are maximised, not summed
    lane: int = -1  # the variable that numbers many cases; it stays the innermost axis

    @property
    def variables(self) -> set[int]:
        return set().union(*self.scopes)

    @property
    def wanted(self) -> list[Scope]:
        """The scopes of the total, the marginals and the derivatives."""
        return [self.keep, *self.marginals, *[self.scopes[table] for table in self.derivatives]]

    @property
    def passes(self) -> int:
        """About how many times the forward pass's work the whole problem takes."""
        return 3 if self.marginals or self.derivatives else 1

    @property
    def cells(self) -> int:
        return sum(cells(self.sizes, scope) for scope in self.scopes)


class Budget(NamedTuple):
    memory: float  # bytes
    operations: float


def cells(sizes: Sequence[int], variables: Iterable[int]) -> int:
    count = 1
    for variable in variables:
        count *= sizes[variable]
    return count
