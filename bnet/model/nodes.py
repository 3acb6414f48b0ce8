"""A node, and the ways in which it can depend on its parents.

Every distribution with numbers keeps them in `rows`, a read-only matrix. Where rows stand for
combinations of parents' states, the first parent varies slowest.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from enum import Enum
from typing import Any, Final, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bnet.diagnostics import Diagnostic
from bnet.errors import ModelError
from bnet.model.events import Event, Function, mentioned
from bnet.model.states import Intervals, Levels, Scale, state_number

Array: TypeAlias = NDArray[np.float64]

ROW_TOLERANCE = 1e-6
_EPSILON = float(np.finfo(np.float64).eps)
_SMALLEST = float(np.finfo(np.float64).tiny)


class Kind(Enum):
    """What a node is. A pass that treats them differently matches on this, or on `Distribution`."""

    DISCRETE = "discrete"  # a chance node with states
    GAUSSIAN = "gaussian"  # a chance node with a real value
    DECISION = "decision"  # its states are options
    UTILITY = "utility"  # a number that follows from its parents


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


def _worth(worth: ArrayLike | None, rows: Array) -> Array | None:
    return None if worth is None else np.broadcast_to(np.array(worth, float), len(rows))


class NamedRows(NamedTuple):
    """Rows of a table over intervals that come from one of `bnet.numbers.distributions`."""

    family: str
    arguments: Mapping[str, Array]  # by label, one for each of the rows
    rows: NDArray[np.integer[Any]]
    is_truncated: bool

    def picked(self, places: Any) -> "NamedRows":
        rows = np.flatnonzero(np.isin(places, self.rows))
        own = self.rows.searchsorted(places[rows])
        return self._replace(arguments={k: x[own] for k, x in self.arguments.items()}, rows=rows)


class Table:
    """A CPT: one row of probabilities for each combination of the parents' states.

    `worth` is None, or by row the number of cases that it counts as: NaN where that is unstated.
    """

    __slots__ = ("axes", "labels", "logs", "named", "rows", "worth")
    kind: Final = Kind.DISCRETE

    def __init__(
        self, values: ArrayLike, tolerance: float = ROW_TOLERANCE, worth: ArrayLike | None = None
    ) -> None:
        self._hold(_probability_rows(values, tolerance), np.shape(values), worth)

    def _hold(self, rows: Array, axes: tuple[int, ...], worth: ArrayLike | None) -> None:
        self.rows, self.worth = rows, _worth(worth, rows)
        # The shape as given lets the network catch parents' axes in the wrong order.
        self.axes = axes
        # The parents' states for each row, until a network has put the rows in its own order.
        self.labels: tuple[tuple[object, ...], ...] | None = None
        self.logs: Array | None = None  # kept only when some entry is too small for `rows`
        self.named: tuple[NamedRows, ...] = ()

    @classmethod
    def unchecked(cls, rows: Array) -> "Table":
        """Of a matrix whose rows are distributions by construction."""
        table = object.__new__(cls)
        rows.flags.writeable = False
        table._hold(rows, rows.shape, None)
        return table

    @classmethod
    def from_logs(
        cls, logs: ArrayLike, tolerance: float = ROW_TOLERANCE, worth: ArrayLike | None = None
    ) -> "Table":
        """From natural logarithms. In `rows`, what is possible stays above 0."""
        exact = _matrix(logs)
        with np.errstate(under="ignore"):
            plain = np.exp(exact)
            tiny = (plain < _SMALLEST) & (exact > -np.inf)
            table = cls(np.where(tiny, _SMALLEST, plain), tolerance, worth)
        if tiny.any():
            table.logs = exact - np.log(plain.sum(axis=1, keepdims=True))
            table.logs.flags.writeable = False
        return table

    @property
    def log_rows(self) -> Array:
        if self.logs is not None:
            return self.logs
        with np.errstate(divide="ignore"):
            return np.log(self.rows)

    def picked(self, rows: ArrayLike) -> "Table":
        """A table of these rows, by number."""
        places = np.asarray(rows)
        worth = None if self.worth is None else self.worth[places]
        if self.logs is None:
            table = Table(self.rows[places], worth=worth)
        else:
            table = Table.from_logs(self.logs[places], worth=worth)
        table.named = tuple([own.picked(places.ravel()) for own in self.named])
        return table

    def __reduce__(self) -> tuple[object, ...]:
        make, numbers = (Table, self.rows) if self.logs is None else (Table.from_logs, self.logs)
        slots = {"labels": self.labels, "named": self.named}
        return make, (numbers, ROW_TOLERANCE, self.worth), (None, slots)


class Shares(Table):
    """A helper's CPT, which follows from the edges of intervals and so is never learnt.

    Each of `shares` is a row, by state. `in_pieces` has the nodes whose intervals it subdivides.
    With `is_monotone`, all rows follow from where one value lies in its interval, in one order.
    """

    __slots__ = ("in_pieces", "is_monotone", "is_rational", "shares")

    def __init__(
        self,
        shares: Sequence[Mapping[int, Any]],
        size: int,
        is_rational: bool,
        in_pieces: Sequence[str] = (),
        is_monotone: bool = False,
    ) -> None:
        self.is_monotone = is_monotone
        self.shares, self.is_rational, self.in_pieces = shares, is_rational, in_pieces
        rows = np.zeros((len(shares), size))
        for row, own in zip(rows, shares):
            row[list(own)] = [max(float(share), _SMALLEST) for share in own.values()]
        super().__init__(rows)

    def __reduce__(self) -> tuple[object, ...]:
        marks = self.is_rational, self.in_pieces, self.is_monotone
        return Shares, (self.shares, self.rows.shape[1], *marks)


class When:
    """A two-state node that takes its first state exactly when the event holds."""

    __slots__ = ("event",)
    kind: Final = Kind.DISCRETE

    def __init__(self, event: Event) -> None:
        self.event = event


class NoisyMax:
    """The most severe of independent effects; the first state is the most severe.

    Row i is the effect of cause i alone, and the last row is the leak. A cause that does not
    hold has no effect. With two states this is a noisy-OR.
    """

    __slots__ = ("causes", "rows")
    kind: Final = Kind.DISCRETE

    def __init__(
        self, causes: Iterable[Event], rows: ArrayLike, tolerance: float = ROW_TOLERANCE
    ) -> None:
        self.causes = tuple(causes)
        self.rows = _probability_rows(rows, tolerance)

    def __reduce__(self) -> tuple[object, ...]:
        return NoisyMax, (self.causes, self.rows)


class Computed:
    """The state is the result of a function. `text` is its formula in the language.

    With `is_at_midpoints`, the states are its values at the midpoints of some intervals.
    """

    __slots__ = ("function", "is_at_midpoints", "text")
    kind: Final = Kind.DISCRETE

    def __init__(self, function: Function, text: str = "", is_at_midpoints: bool = False) -> None:
        self.function, self.text, self.is_at_midpoints = function, text, is_at_midpoints


class Pending:
    """A table still to come, written `?`: of a discrete node, or of a utility.

    A Gaussian node has one only where another tool could not fit it.

    One that cannot be worked out or read has a `refusal`, for the questions that need it.
    """

    __slots__ = ("kind", "refusal")

    def __init__(self, kind: Kind = Kind.DISCRETE, refusal: Diagnostic | None = None) -> None:
        self.kind: Final = kind
        self.refusal = refusal


class Gaussian:
    """A normal distribution whose mean is linear in the Gaussian parents, `inputs`.

    There is a row for each combination of the discrete parents' states. It holds the intercept,
    a weight for each input, and the variance, which is 0 for a node without noise.
    """

    __slots__ = ("inputs", "rows", "worth")
    kind: Final = Kind.GAUSSIAN

    def __init__(
        self, inputs: Iterable[str], rows: ArrayLike, worth: ArrayLike | None = None
    ) -> None:
        self.inputs = tuple(inputs)
        self.rows = _matrix(rows)
        self.worth = _worth(worth, self.rows)
        sound = np.isfinite(self.rows).all(axis=1) & (self.rows[:, -1] >= 0)
        if not sound.all():
            raise BadRow.at(int(np.argmin(sound)), "needs finite numbers and a spread of 0 or more")
        self.rows.flags.writeable = False

    def __reduce__(self) -> tuple[object, ...]:
        return Gaussian, (self.inputs, self.rows, self.worth)


class Decision:
    """A choice among the node's states. Its parents are what is known when it is taken.

    It also remembers earlier decisions and what they knew. `forgets` says that the file it came
    from meant otherwise, so that no strategy may rely on memory.
    """

    __slots__ = ("forgets",)
    kind: Final = Kind.DECISION

    def __init__(self, forgets: bool = False) -> None:
        self.forgets = forgets


class Term(NamedTuple):
    """A number for each combination of some nodes' states and some functions' results."""

    axes: tuple[str | Function, ...]
    values: Array  # with an axis for each of `axes`
    times: str | None = None  # the Gaussian node that the number multiplies
    skips: frozenset[str] = frozenset()  # the computed nodes whose formulas its sum reads

    @property
    def nodes(self) -> tuple[str, ...]:
        names = [n for a in self.axes for n in ((a,) if isinstance(a, str) else mentioned(a))]
        return tuple(dict.fromkeys(names if self.times is None else [*names, self.times]))


class Utility:
    """The sum of some terms. `text` is its formula, unless it was written as a table."""

    __slots__ = ("terms", "text")
    kind: Final = Kind.UTILITY

    def __init__(self, terms: Iterable[Term], text: str = "") -> None:
        self.terms, self.text = tuple(terms), text

    @property
    def rows(self) -> Array:
        """The values of all the terms, end to end in one row."""
        return np.concatenate([np.zeros(0), *[term.values.ravel() for term in self.terms]])[None]

    def with_rows(self, rows: Array) -> "Utility":
        """The same terms with other values, laid out as in `rows`."""
        parts = np.split(rows.ravel(), np.cumsum([term.values.size for term in self.terms]))
        terms = [t._replace(values=p.reshape(t.values.shape)) for t, p in zip(self.terms, parts)]
        return Utility(terms, self.text)


Distribution: TypeAlias = (
    Table | When | NoisyMax | Computed | Pending | Gaussian | Decision | Utility
)


INDICES = re.compile(r"(?<=.)\[(-?[0-9]{1,18}(?:,-?[0-9]{1,18})*)\](?=\.|\Z)", re.DOTALL)


class Member(NamedTuple):
    """`Seal[1,2]` is of the repeat `Seal`, and `Train[1].Pump` of `Train.Pump`."""

    repeat: str
    indices: tuple[int, ...]


def member_of(name: str) -> Member | None:
    """The repeat that a name alone puts a node in, as when it comes from another tool's file."""
    if "]" not in name or not (found := INDICES.findall(name)):
        return None
    return Member(INDICES.sub("", name), tuple(map(int, ",".join(found).split(","))))


class Node(NamedTuple):
    """A variable and how it depends on its parents. Gaussian and utility nodes have no states."""

    name: str
    states: tuple[str, ...]
    parents: tuple[str, ...]
    distribution: Distribution
    description: str = ""
    title: str = ""  # a display name, as other tools keep beside the identifier
    submodel: tuple[str, ...] = ()  # the nested groups that it stands in, outermost first
    scale: Scale | None = None  # the states' numbers, where their names do not give them
    tie: str = ""  # nodes with the same tie share one written table, and are learnt as one
    member: Member | None = None

    @property
    def kind(self) -> Kind:
        return self.distribution.kind

    @property
    def is_gaussian(self) -> bool:
        return isinstance(self.distribution, Gaussian)

    @property
    def discrete_parents(self) -> tuple[str, ...]:
        """The parents that label the rows."""
        if not isinstance(self.distribution, Gaussian):
            return self.parents
        inputs = set(self.distribution.inputs)
        return tuple(parent for parent in self.parents if parent not in inputs)

    @property
    def values(self) -> Array | None:
        """The states as numbers, when each has one. An interval stands for its midpoint."""
        if isinstance(self.scale, Levels):
            return np.array(self.scale.values, float)
        if isinstance(self.scale, Intervals):
            lows, highs = self.scale.ends()
            return lows / 2 + highs / 2 if np.isfinite([lows[0], highs[-1]]).all() else None
        numbers = []
        for state in self.states:
            if (number := state_number(state)) is None:
                return None
            numbers.append(number)
        return np.array(numbers) if numbers else None
