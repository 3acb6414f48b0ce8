"""What a question asks of an elimination."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cython

from bnet.engine import Array, Scope

NONE: frozenset[int] = frozenset()


@cython.final
@cython.cclass
@dataclass(frozen=True, eq=False, repr=False)
class Payoff:
    """A term of a sum, over variables."""

    scope: tuple[int, ...]  # discrete variables
    values: Array  # with an axis for each, and perhaps a last one for the rows of a batch
    times: tuple[int, ...] = ()  # the Gaussian variable that the values multiply, if any
    less: float = 0  # taken off that product

    def of_rows(self, rows: slice | int) -> "Payoff":
        has_rows = self.values.ndim > len(self.scope)
        return replace(self, values=self.values[..., rows]) if has_rows else self


@cython.final
@cython.cclass
@dataclass(frozen=True, eq=False, repr=False)
class Request:
    """A Gaussian variable stands for the mixture components of its group."""

    joints: tuple[Scope, ...] = ()
    families: cython.bint = False  # the joint of each CPT's variables
    derivatives: cython.bint = False  # by every CPT
    maximised: frozenset[int] = NONE
    draws: cython.bint = False  # every variable can be traced back at random
    # Every result then comes with the gains and the losses that their sum has in each of its cells.
    utilities: Sequence[Payoff] = ()
    weighted: cython.bint = False  # draws get weights, so linked Gaussian nodes may have cut-offs
    chained: cython.bint = False  # gates take their inputs in turn, however wide that is

    def of_rows(self, rows: slice | int) -> "Request":
        """For some rows of a batch, or for one by itself."""
        payoffs = [payoff.of_rows(rows) for payoff in self.utilities]
        return replace(self, utilities=payoffs) if payoffs else self
