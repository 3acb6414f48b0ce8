"""How a node depends on its parents.

Every distribution with numbers keeps them in `rows`, a read-only matrix. Where rows stand for
combinations of parents' states, the first parent varies slowest.
"""

from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bnet.errors import ModelError
from bnet.model.events import Event

Array: TypeAlias = NDArray[np.float64]

ROW_TOLERANCE = 1e-6
_EPSILON = float(np.finfo(np.float64).eps)


class BadRow(ModelError):
    """A row that is no distribution. Readers catch this to add the row's place and labels."""

    code = "row"
    row = 0
    problem = ""

    @classmethod
    def at(cls, row: int, problem: str) -> "BadRow":
        error = cls(f"row {row + 1} {problem}")
        error.row, error.problem = row, problem
        return error


def _matrix(values: ArrayLike) -> Array:
    try:
        array = np.array(values, dtype=np.float64, order="C", ndmin=2)
    except (TypeError, ValueError):
        raise ModelError("a table must be a rectangular array of numbers") from None
    if not array.size:
        raise ModelError("a table cannot be empty")
    return array if array.ndim == 2 else array.reshape(-1, array.shape[-1])


def _probability_rows(values: ArrayLike, tolerance: float) -> Array:
    rows = _matrix(values)
    sums = np.einsum("ij->i", rows)
    errors = np.abs(sums - 1)
    worst, rounding = errors[errors.argmax()], rows.shape[1] * _EPSILON
    if not (rows.flat[rows.argmin()] >= 0 and worst < 1e300):
        row, column = np.argwhere(~((rows >= 0) & (rows < 1e290)))[0]
        raise BadRow.at(int(row), f"holds {rows[row, column]:g}, which is not a probability")
    if worst > tolerance + rounding:
        row = int(np.argmax(errors > tolerance + rounding))
        raise BadRow.at(row, f"adds up to {sums[row]:.10g}, not 1")
    if worst > rounding:
        # Rows that are off by rounding alone stay as they are, so that round trips are exact.
        rows /= np.where(errors > rounding, sums, 1.0)[:, None]
    rows.flags.writeable = False
    return rows


class Table:
    """One row of probabilities for each combination of the parents' states."""

    __slots__ = ("axes", "rows")

    def __init__(self, values: ArrayLike, tolerance: float = ROW_TOLERANCE) -> None:
        self.rows = _probability_rows(values, tolerance)
        # The shape as given lets the network catch parents' axes in the wrong order.
        self.axes: tuple[int, ...] = np.shape(values)

    def __reduce__(self) -> tuple[object, ...]:
        return Table, (self.rows,)


class When:
    """A two-state node that takes its first state exactly when the event holds."""

    __slots__ = ("event",)

    def __init__(self, event: Event) -> None:
        self.event = event


class NoisyMax:
    """The most severe of independent effects; the first state is the most severe.

    Row i is the effect of cause i alone, and the last row is the leak. A cause that does not
    hold has no effect. With two states this is a noisy-OR.
    """

    __slots__ = ("causes", "rows")

    def __init__(
        self, causes: Iterable[Event], rows: ArrayLike, tolerance: float = ROW_TOLERANCE
    ) -> None:
        self.causes = tuple(causes)
        self.rows = _probability_rows(rows, tolerance)

    def __reduce__(self) -> tuple[object, ...]:
        return NoisyMax, (self.causes, self.rows)


class Gaussian:
    """A normal distribution whose mean is linear in the Gaussian parents, `inputs`.

    There is a row for each combination of the discrete parents' states. It holds the intercept,
    a weight for each input, and the variance.
    """

    __slots__ = ("inputs", "rows")

    def __init__(self, inputs: Iterable[str], rows: ArrayLike) -> None:
        self.inputs = tuple(inputs)
        self.rows = _matrix(rows)
        sound = np.isfinite(self.rows).all(axis=1) & (self.rows[:, -1] > 0)
        if not sound.all():
            raise BadRow.at(int(np.argmin(sound)), "needs finite numbers and a spread above 0")
        self.rows.flags.writeable = False

    def __reduce__(self) -> tuple[object, ...]:
        return Gaussian, (self.inputs, self.rows)


Distribution: TypeAlias = Table | When | NoisyMax | Gaussian
