"""What the engine is asked, without the numbers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any, NamedTuple, TypeAlias

import cython
import numpy as np
from numpy.typing import NDArray

from bnet.engine.scopes import Scopes, flat
from bnet.native.types import Int

Array: TypeAlias = NDArray[np.float64]
Scope: TypeAlias = tuple[int, ...]

CELL_BYTES = 8
# Beyond this many cells in a step, no budget can help and the search stops.
HOPELESS = 1e36
# A function with so few results, or so few cells in all, runs faster as an ordinary table.
_FEW_RESULTS = 4
_FEW_CELLS = 2048


class Fold(Enum):
    """How a variable is eliminated."""

    SUM = "sum"
    MAX = "max"


class Phase(NamedTuple):
    variables: frozenset[int]
    fold: Fold


@cython.final
@cython.cclass
@dataclass(frozen=True, eq=False, repr=False)
class Problem:
    """A product of tables, from which every variable except those in `keep` is eliminated.

    A function table has the scope (*inputs, result). Its array holds the result's state for each
    cell of the inputs, in every semiring. No variable is the result of two, nor its own input.
    """

    sizes: list[int]  # by variable
    scopes: list[Scope] | Scopes  # by table
    keep: tuple[int, ...] = ()
    # Read in the reverse pass. Apart from `keep`, each lies within one ordinary table's scope.
    marginals: Sequence[Scope] | Scopes = ()
    derivatives: Sequence[int] = ()  # the tables by which to differentiate the total
    # Eliminated in this order, after all other variables have been summed out.
    phases: Sequence[Phase] = ()
    functions: frozenset[int] = frozenset()  # the tables that are function tables
    directions: int = 0  # in which all results are also differentiated, by the product rule

    @property
    def variables(self) -> set[int]:
        return set().union(*self.scopes)

    @property
    def traced(self) -> frozenset[int]:
        """The variables of the phases, for which states can be chosen after a run."""
        return frozenset().union(*[phase.variables for phase in self.phases])

    @cython.ccall
    def wanted(self) -> Scopes:
        """The scopes of the total, the marginals and the derivatives."""
        number: Int
        marginals: Scopes = flat(self.marginals, len(self.sizes))
        found: Scopes = Scopes(1 + marginals.count)
        found.append(self.keep)
        for number in range(marginals.count):
            found.append_from(marginals, number)
        for table in self.derivatives:
            found.append(self.scopes[table])
        return found

    @cython.ccall
    def passes(self) -> float:
        """About how many times the forward pass's work the whole problem takes."""
        return 3 if self.marginals or self.derivatives else 1

    @property
    def cells(self) -> int:
        return sum(cells(self.sizes, self.axes(table)) for table in range(len(self.scopes)))

    def axes(self, table: int) -> Scope:
        """The variables along which a table's array runs."""
        return self.scopes[table][:-1] if table in self.functions else self.scopes[table]

    def results(self, tables: Iterable[int]) -> set[int]:
        """The variables that the function tables among these determine."""
        return {self.scopes[table][-1] for table in self.functions.intersection(tables)}


class Budget(NamedTuple):
    memory: float  # bytes
    operations: float


def cells(sizes: Sequence[int], variables: Iterable[int]) -> int:
    count = 1
    for variable in variables:
        count *= sizes[variable]
    return count


def stays_sparse(outputs: NDArray[Any], size: int) -> bool:
    """Whether a function with `size` results is better left a function table than expanded."""
    return size > _FEW_RESULTS and outputs.size * size > _FEW_CELLS


def expand(outputs: NDArray[Any], size: int) -> Array:
    """A function table as an ordinary one, of zeros and ones."""
    return np.asarray(np.asarray(outputs)[..., None] == np.arange(size), np.float64)
