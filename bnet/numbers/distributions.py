"""The named distributions. Each is one entry of `FAMILIES`, at the end, or a compound of two.

Arguments are numbers, or arrays that broadcast together. Masses are natural logarithms, so that
the far tails are held.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from bnet.errors import TooLarge
from bnet.model import Array, Intervals
from bnet.numbers.decimals import as_fraction
from bnet.numbers.functions import fraction_power

if TYPE_CHECKING:
    from fractions import Fraction

    from bnet.numbers.compound import Part, Total

Arguments: TypeAlias = Mapping[str, Any]  # by label

# A tail between these may have lost digits as a float, so the density is integrated instead. One
# that is further out, and yet finite, was worked out as a logarithm.
_FAR_TAIL, _BEYOND_FLOATS = -650.0, -750.0
_STRETCHES_AT_A_TIME = 2048
# A difference of two tails that agree this closely has too few digits left.
_CANCELLING = 1e-4
_MOST_COMPOUNDS, _MOST_POINTS_KEPT = 20_000, 2**22
_TOTALS: dict[object, Total] = {}


class Form(NamedTuple):
    """One way to give a family's arguments. The first `positional` need no label."""

    labels: tuple[str, ...]
    positional: int
    # From these in order, to the shapes; and then the location and scale, unless it counts.
    standard: Callable[..., tuple[Any, ...]]


class Constraint(NamedTuple):
    wanted: str  # as in "above 0"
    holds: Callable[[Any, Arguments], Any]  # for one argument, among all of them


class Family(NamedTuple):
    """All that any pass knows of a distribution.

    `support`, `log_density`, `log_tails` and `moments` are for location 0 and scale 1, and take
    the shapes last. They use `scipy.special`, since `scipy.stats` takes half a second to import.
    """

    forms: tuple[Form, ...]
    example: str
    support: Callable[..., tuple[Any, Any]]
    log_density: Callable[..., Any]
    # The mass up to a point of the support, and above it; or None where there is `log_between`.
    log_tails: Callable[..., tuple[Any, Any]] | None
    moments: Callable[..., tuple[Any, Any]]  # the mean and variance between each edge and the next
    scipy: Callable[..., Any]  # for quantiles: from `scipy.stats`, the shapes, location and scale
    constraints: Mapping[str, Constraint] = {}  # by label; any other argument is above 0
    is_count: bool = False  # its values are whole numbers
    # The label of a probability. Its complement, which a float would lose, is one more shape.
    chance: str | None = None
    structural: tuple[str, ...] = ()  # the labels of arguments that cannot vary smoothly
    # If masses are fractions: that of the counts from one to another, which may be `math.inf`.
    fraction: Callable[..., Fraction] | None = None
    # The mass above one point and up to another, if a closed form keeps all its digits.
    log_between: Callable[..., Array] | None = None


COMPLEMENT = "complement"  # the label under which arguments may give that of `Family.chance`
# A compound is named as in `compound poisson lognormal`, and its labels as in `count's mean`.
COMPOUND, ROLES = "compound", ("count", "severity")
NUMBER = "value"  # the name and the label of a count or a severity that is a plain number


def is_compound(name: str) -> bool:
    return name.startswith(COMPOUND)


def is_count(name: str) -> bool:
    """Whether its values are whole numbers. A compound's are if its severity's are."""
    return (last := name.split()[-1]) != NUMBER and FAMILIES[last].is_count


def parts_of(name: str, arguments: Arguments) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """For a compound's count and severity: what starts its labels, its name and its arguments."""
    for role, part in zip(ROLES, name.split()[1:]):
        start = f"{role}'s "
        own = {k.removeprefix(start): x for k, x in arguments.items() if k.startswith(start)}
        if part != NUMBER and (chance := FAMILIES[part].chance):
            own[COMPLEMENT] = 1 - own[chance]
        yield start, part, own


def edges_for(name: str, scale: Intervals) -> Array:
    """Edges on which none of its mass falls, and which leave each value in its own interval."""
    if is_count(name):
        return scale.count_edges()
    edges = np.array(scale.edges, float)
    if not is_compound(name):
        return edges
    is_held = np.append(False, edges[1:] == edges[:-1])
    is_held[-1] = True
    # The multiples of a fixed loss are rounded, as 3 * 0.7 is to just below 2.1.
    shifts = np.sign(edges) * np.where(is_held, 1e-14, -1e-14) * name.endswith(NUMBER)
    return np.asarray(edges * (1 + shifts) + is_held * 1e-300)


def form_for(name: str, positional: int, labels: list[str]) -> Form | None:
    """The one that takes this many arguments without a label, and then these with one."""
    for own in FAMILIES[name].forms:
        if positional <= own.positional and sorted(labels) == sorted(own.labels[positional:]):
            return own
    return None


def requirements(name: str, arguments: Arguments) -> Iterator[tuple[str, str, Any]]:
    """For each label, what its argument must be, and where it is so."""
    if is_compound(name):
        for start, part, own in parts_of(name, arguments):
            for label, wanted, holds in requirements(part, own) if part != NUMBER else ():
                yield start + label, wanted, holds
            for label in own.keys() & {NUMBER, "low"}:
                wanted, holds = _WHOLE if start.startswith(ROLES[0]) else _NOT_NEGATIVE
                yield start + label, wanted, holds(own[label], own)
        return
    for label, value in arguments.items():
        if label != COMPLEMENT:
            wanted, holds = FAMILIES[name].constraints.get(label, _ABOVE_ZERO)
            yield label, wanted, holds(value, arguments)


def _standard(name: str, arguments: Arguments) -> list[Array]:
    family, given = FAMILIES[name], {label: np.asarray(x, float) for label, x in arguments.items()}
    own = next(x for x in family.forms if set(x.labels) == given.keys() - {COMPLEMENT})
    values = own.standard(*[given[label] for label in own.labels])
    if family.chance:
        values += (given.get(COMPLEMENT, 1 - given[family.chance]),)
    return list(np.broadcast_arrays(*values))


def _scaled(name: str, arguments: Arguments, edges: ArrayLike) -> tuple[Any, list[Array], Any, Any]:
    """The edges for location 0 and scale 1; then the shapes, location and scale to go with them."""
    shapes = [value[..., None] for value in _standard(name, arguments)]
    if FAMILIES[name].is_count:
        return np.asarray(edges, float), shapes, 0, 1
    *shapes, location, scale = shapes
    return (np.asarray(edges, float) - location) / scale, shapes, location, scale


def _part(name: str, arguments: Arguments) -> Part:
    from bnet.numbers.compound import Part

    if name == NUMBER:
        return Part(name, arguments, value := arguments[name], 0, value, value)
    family, (_, shapes, location, scale) = FAMILIES[name], _scaled(name, arguments, 0)
    (mean,), (sd,) = inner_moments(name, arguments, [-0.5, np.inf])
    least, most = [np.asarray(location + scale * x).item() for x in family.support(*shapes)]
    part = Part(name, arguments, mean, sd, least, most)
    if family.is_count:
        return part._replace(log_counts=partial(log_counts, name, arguments))

    def log_tails(x: Array) -> tuple[Array, Array]:
        return _tails(family, (x - location) / scale, *shapes)

    def log_density(x: Array) -> Array:
        logs = family.log_density((x - location) / scale, *shapes)
        return np.where((least < x) & (x < most), logs, -np.inf)

    return part._replace(
        continuous=(log_tails, log_density, partial(inner_moments, name, arguments))
    )


def _total(name: str, *arguments: tuple[str, float]) -> Total | None:
    """They are kept, since a quantile asks the same ones for many edges."""
    from bnet.numbers.compound import Total

    if (total := _TOTALS.get((name, arguments))) is None:
        if not all(holds for _, _, holds in requirements(name, dict(arguments))):
            return None
        if sum([own.points for own in list(_TOTALS.values())]) > _MOST_POINTS_KEPT:
            _TOTALS.clear()
        parts = [_part(part, own) for _, part, own in parts_of(name, dict(arguments))]
        total = _TOTALS[name, arguments] = Total(*parts)
    return total


@np.errstate(all="ignore")
def _compounded(
    work: Callable[[Total, Array], Array], name: str, arguments: Arguments, edges: ArrayLike
) -> Array:
    """By intervals, for each of the arguments and edges. It is NaN where they make no sense."""
    edges = np.asarray(edges, float)
    *columns, _ = np.broadcast_arrays(*arguments.values(), edges[..., 0])
    shape, width = columns[0].shape, edges.shape[-1]
    rows = np.stack([*columns], -1).reshape(-1, len(columns)).tolist()
    if len(set(map(tuple, rows))) > _MOST_COMPOUNDS:
        message = f"a `compound` is worked out for at most {_MOST_COMPOUNDS:,} different arguments"
        raise TooLarge(message, help="give its parents fewer states, or ask for fewer draws")

    @cache
    def one(row: tuple[float, ...], cuts: bytes) -> Array:
        total = _total(name, *zip(arguments, row))
        return work(total, np.frombuffer(cuts)) if total else np.full(width - 1, np.nan)

    by_row = np.broadcast_to(edges, (*shape, width)).reshape(-1, width)
    found = np.array([one(tuple(row), own.tobytes()) for row, own in zip(rows, by_row)])
    return found.reshape(*shape, *(found.shape[1:] or [width - 1]))


def quantiles(name: str, arguments: Arguments, shares: ArrayLike) -> Array:
    frozen = FAMILIES[name].scipy(import_module("scipy.stats"), *_standard(name, arguments))
    return np.asarray(frozen.ppf(shares))


@np.errstate(all="ignore")
def inner_quantiles(name: str, arguments: Arguments, edges: Array, shares: Array) -> Array:
    """By row of arguments, by interval, and by that interval's shares."""
    if is_compound(name):
        return _compounded(lambda total, x: total.quantiles(x, shares), name, arguments, edges)
    shapes = [shape[..., None, None] for shape in _standard(name, arguments)]
    frozen = FAMILIES[name].scipy(import_module("scipy.stats"), *shapes)
    low, high = edges[:-1, None], edges[1:, None]
    below, above = frozen.cdf(low), frozen.sf(low)
    upward = frozen.ppf(below * (1 - shares) + frozen.cdf(high) * shares)
    downward = frozen.isf(above * (1 - shares) + frozen.sf(high) * shares)
    return np.asarray(np.clip(np.where(below < 0.5, upward, downward), low, high))


@np.errstate(all="ignore")
def inner_moments(name: str, arguments: Arguments, edges: ArrayLike) -> tuple[Array, Array]:
    """The mean and the sd between each edge and the next, and NaN where there is no mass.

    Edges of counts lie between them.
    """
    if is_compound(name):
        found = _compounded(lambda total, x: total.moments(x), name, arguments, edges)
        return found[..., 0, :], found[..., 1, :]
    points, shapes, location, scale = _scaled(name, arguments, edges)
    mean, variance = FAMILIES[name].moments(points, *shapes)
    return location + scale * mean, scale * np.sqrt(np.maximum(variance, 0))


@np.errstate(all="ignore")
def log_counts(name: str, arguments: Arguments, points: ArrayLike) -> Array:
    """For a family of counts, the mass at each point, along a last axis."""
    if is_compound(name):
        wholes, places = np.unique(np.floor(points), return_inverse=True)
        logs = log_masses(name, arguments, (wholes[:, None] + [-0.25, 0.25]).ravel())
        return np.where(wholes[places] == points, logs[..., 2 * places], -np.inf)
    family, (counts, shapes, _, _) = FAMILIES[name], _scaled(name, arguments, points)
    least, most = family.support(*shapes)
    is_value = (least <= counts) & (counts <= most) & (counts == np.floor(counts))
    logs = np.where(least < most, family.log_density(counts, *shapes), 0)
    return np.where(is_value, logs, -np.inf)


@np.errstate(all="ignore")
def log_masses(name: str, arguments: Arguments, edges: ArrayLike) -> Array:
    """The mass between each edge and the next, along a last axis. The last holds both its ends.

    That of a compound holds only its lower end, so `edges_for` moves the upper.
    """
    if is_compound(name):
        return _compounded(lambda total, x: total.log_masses(x), name, arguments, edges)
    points, shapes, _, _ = _scaled(name, arguments, edges)
    return _between(name, points, *shapes)


def _tails(family: Family, points: Array, *shapes: Any) -> tuple[Array, Array]:
    assert family.log_tails
    least, most = family.support(*shapes)
    least = least - family.is_count
    below, above = family.log_tails(np.clip(points, least, most), *shapes)
    below = np.where(points <= least, -np.inf, np.where(points >= most, 0, below))
    return below, np.where(points <= least, 0, np.where(points >= most, -np.inf, above))


def _between(name: str, points: Array, *shapes: Any) -> Array:
    """`log_masses` for location 0 and scale 1."""
    family = FAMILIES[name]
    if family.is_count:
        points = np.append(np.ceil(points[:-1]) - 1, np.floor(points[-1]))
    least, most = family.support(*shapes)
    points = np.clip(points, least - family.is_count, most)
    if family.log_between:
        return family.log_between(points[..., :-1], points[..., 1:], *shapes)
    below, above = _tails(family, points, *shapes)
    # Each stretch is measured from its nearer tail, where a difference loses least.
    is_upper, lows, highs = above[..., :-1] < below[..., 1:], points[..., :-1], points[..., 1:]
    outer = np.where(is_upper, above[..., :-1], below[..., 1:])
    gap = outer - np.where(is_upper, above[..., 1:], below[..., :-1])
    logs: Array = np.where(outer > -np.inf, outer + np.log(-np.expm1(-gap)), -np.inf)
    is_lost = (outer < _FAR_TAIL) & ~(outer < _BEYOND_FLOATS) | (outer == -np.inf)
    places = np.argwhere((is_lost | (gap < _CANCELLING)) & (lows < highs))
    for start in range(0, len(places), _STRETCHES_AT_A_TIME):
        part = tuple(places[start : start + _STRETCHES_AT_A_TIME].T)
        low, high, upper, *own = (
            np.broadcast_to(x, logs.shape)[part][:, None] for x in (lows, highs, is_upper, *shapes)
        )
        add_up = _summed if family.is_count else _integrated
        logs[part] = add_up(partial(_with_shapes, family.log_density, own), low, high, upper)
    return logs


def _with_shapes(function: Callable[..., Any], shapes: list[Array], points: Array) -> Any:
    return function(points, *shapes)


def _summed(log_mass: Callable[[Array], Array], low: Array, high: Array, is_upper: Any) -> Any:
    """The counts above `low` and up to `high`, from the inner end until they no longer matter."""
    total, done, count = np.full(len(low), -np.inf), 0, 16
    while True:
        steps = np.arange(done, done + count)
        points = np.where(is_upper, low + 1 + steps, high - steps)
        terms = np.where((low < points) & (points <= high), log_mass(points), -np.inf)
        total = np.logaddexp(total, np.logaddexp.reduce(terms, axis=1))
        if not (terms[:, -1] > total - 50).any():
            return total
        done, count = done + count, min(2 * count, 1024)


@cache
def _panels() -> tuple[Array, Array]:
    """Gauss-Legendre points and weights on 0..1, in panels that shrink toward both ends."""
    points, weights = np.polynomial.legendre.leggauss(12)
    halves = np.append(0, 0.5 ** np.arange(24, 0, -1.0))
    cuts = np.append(halves, 1 - halves[-2::-1])
    widths = np.diff(cuts)[:, None]
    return (cuts[:-1, None] + widths * (points + 1) / 2).ravel(), (widths * weights / 2).ravel()


def _integrated(
    log_density: Callable[[Array], Array], low: Array, high: Array, is_upper: Any
) -> Any:
    """A stretch that is narrow or far out, where the density only falls from the inner end."""
    start, sign = np.where(is_upper, low, high), np.where(is_upper, 1, -1)
    reach, peak = np.minimum(high - low, 1e300), log_density(start)
    # Halve the exponent's range to find where the density has fallen out of reach.
    near, far = np.full_like(reach, -1100), np.zeros_like(reach)
    for _ in range(12):
        middle = (near + far) / 2
        is_gone = ~(log_density(start + sign * reach * np.exp2(middle)) > peak - 60)
        near, far = np.where(is_gone, near, middle), np.where(is_gone, middle, far)
    reach = reach * np.exp2(far)
    points, weights = _panels()
    logs = log_density(start + sign * reach * points) + np.log(weights)
    return np.logaddexp.reduce(logs, axis=1) + np.log(reach[:, 0])


class _Special:
    """`scipy.special`, imported on first use."""

    def __getattr__(self, name: str) -> Any:
        return getattr(import_module("scipy.special"), name)


special = _Special()


def _logs(below: Any, above: Any) -> tuple[Any, Any]:
    return np.log(below), np.log(above)


def _by_powers(log_moment: Callable[..., Any], is_falling: bool = False) -> Callable[..., Any]:
    """`Family.moments`, from ln E(X^k; X lies between two edges) for k = 0, 1 and 2.

    A density times a power of its value is often another density of the same family. For counts
    that holds of the falling power, X (X - 1).
    """

    def moments(edges: Array, *shapes: Any) -> tuple[Any, Any]:
        mass, *others = [log_moment(k, edges, *shapes) for k in range(3)]
        first, second = [np.exp(own - mass) for own in others]
        return first, second + first * is_falling - first**2

    return moments


def _binomial_density(k: Any, n: Any, p: Any, q: Any) -> Any:
    """Counted from the end whose chance is the smaller, which has the more digits."""
    rarer = np.where(q < p, n - k, k)
    return _beta_density(np.minimum(p, q), rarer + 1, n - rarer + 1) - np.log1p(n)


def _binomial_tails(k: Any, n: Any, p: Any, q: Any) -> tuple[Any, Any]:
    a, b, x = np.where(q < p, n - k, k + 1), np.where(q < p, k + 1, n - k), np.minimum(p, q)
    common, rare = _logs(special.betaincc(a, b, x), special.betainc(a, b, x))
    return np.where(q < p, rare, common), np.where(q < p, common, rare)


def _binomial_moment(k: int, edges: Array, n: Any, p: Any, q: Any) -> Any:
    factor = np.log(np.maximum(special.poch(n - k + 1, k), 0)) + special.xlogy(k, p)
    return factor + _between("binomial", edges - k, np.maximum(n - k, 0), p, q)


def _binomial_fraction(first: int, last: int, n: Fraction, p: Fraction, q: Fraction) -> Fraction:
    trials = int(n)
    counts = range(first, min(last, trials) + 1)
    return sum((math.comb(trials, k) * p**k * q ** (trials - k) for k in counts), as_fraction(0))


def _poisson_moment(k: int, edges: Array, mean: Any) -> Any:
    return special.xlogy(k, mean) + _between("poisson", edges - k, mean)


def _geometric_rate(p: Any, q: Any) -> Any:
    """-ln q, from whichever has the more digits."""
    return -np.where(q < p, np.log(q), np.log1p(-p))


def _geometric_between(low: Any, high: Any, p: Any, q: Any) -> Array:
    rate = _geometric_rate(p, q)
    logs = np.log(-np.expm1((low - high) * rate)) - np.where(low < 0, 0, (low + 1) * rate)
    return np.where(low < high, logs, -np.inf)


def _geometric_moments(edges: Array, p: Any, q: Any) -> tuple[Any, Any]:
    """It has no memory, so each interval of `m` counts is like the first `m`."""
    starts, t = np.maximum(np.ceil(edges), 0), _geometric_rate(p, q)
    first, m = starts[:-1], np.diff(starts)
    mean = 1 / np.expm1(t) - np.where(m < np.inf, m / np.expm1(m * t), 0)
    variance = (2 * np.sinh(t / 2)) ** -2 - np.where(m < np.inf, m / 2 / np.sinh(m * t / 2), 0) ** 2
    is_flat = m * t < 0.02  # where those differences cancel, and their series do not
    mean = np.where(is_flat, (m - 1) / 2 - (m**2 - 1) * t / 12 + (m**4 - 1) * t**3 / 720, mean)
    series = (m**2 - 1) / 12 - (m**4 - 1) * t**2 / 240 + (m**6 - 1) * t**4 / 6048
    has_mass = (m > 0) & ((q > 0) | (first == 0))
    return np.where(has_mass, first + mean, np.nan), np.where(is_flat, series, variance)


def _geometric_fraction(first: int, last: int, p: Fraction, q: Fraction) -> Fraction:
    return fraction_power(q, first) - (0 if last == math.inf else fraction_power(q, last + 1))


def _beta_density(x: Any, a: Any, b: Any) -> Any:
    return special.xlogy(a - 1, x) + special.xlog1py(b - 1, -x) - special.betaln(a, b)


def _beta_moment(k: int, edges: Array, a: Any, b: Any) -> Any:
    return np.log(special.poch(a, k) / special.poch(a + b, k)) + _between("beta", edges, a + k, b)


def _normal_density(z: Any) -> Any:
    return -(z * z + np.log(2 * np.pi)) / 2


def _normal_tails(z: Any) -> tuple[Any, Any]:
    return special.log_ndtr(z), special.log_ndtr(-z)


def _normal_moments(edges: Array) -> tuple[Any, Any]:
    mass, low, high = _between("normal", edges), edges[..., :-1], edges[..., 1:]
    a, b = [np.exp(_normal_density(end) - mass) for end in (low, high)]
    return a - b, 1 + np.where(a > 0, low * a, 0) - np.where(b > 0, high * b, 0) - (a - b) ** 2


def _lognormal_by_moments(mean: Any, sd: Any) -> tuple[Any, ...]:
    variance = np.log1p((sd / mean) ** 2)
    return np.sqrt(variance), 0, mean * np.exp(-variance / 2)


def _lognormal_moment(k: int, edges: Array, sigma: Any) -> Any:
    scores = np.log(np.maximum(edges, 0)) / sigma
    return (k * sigma) ** 2 / 2 + _between("normal", scores - k * sigma)


def _gamma_density(x: Any, shape: Any) -> Any:
    return special.xlogy(shape - 1, x) - x - special.gammaln(shape)


def _gamma_moment(k: int, edges: Array, shape: Any) -> Any:
    return np.log(special.poch(shape, k)) + _between("gamma", edges, shape + k)


def _weibull_moment(k: int, edges: Array, shape: Any) -> Any:
    powers = np.maximum(edges, 0) ** shape
    return special.gammaln(1 + k / shape) + _between("gamma", powers, 1 + k / shape)


def _triangular_tails(x: Any, mode: Any) -> tuple[Any, Any]:
    left, right = x * x / mode, (1 - x) ** 2 / (1 - mode)
    return _logs(np.where(x < mode, left, 1 - right), np.where(x < mode, 1 - left, right))


def _triangular_moment(k: int, edges: Array, mode: Any) -> Any:
    left, right = np.clip(edges, 0, mode), np.clip(edges, mode, 1)
    rising = np.diff(left ** (k + 2) / (k + 2)) / mode
    falling = np.diff(right ** (k + 1) / (k + 1) - right ** (k + 2) / (k + 2)) / (1 - mode)
    return np.log(np.nan_to_num(rising) + np.nan_to_num(falling))


_ANY = Constraint("a number", lambda x, _: ~np.isnan(x))
_ABOVE_ZERO = Constraint("above 0", lambda x, _: x > 0)
_NOT_NEGATIVE = Constraint("0 or more", lambda x, _: x >= 0)
_WHOLE = Constraint("a whole number, 0 or more", lambda n, _: (n >= 0) & (n == np.floor(n)))

_WEIBULL = Family(
    (Form(("shape", "scale"), 0, lambda shape, scale: (shape, 0, scale)),),
    "weibull(shape: 1.5, scale: 1000)",
    support=lambda shape: (0, np.inf),
    log_density=lambda x, shape: np.log(shape) + special.xlogy(shape - 1, x) - x**shape,
    log_tails=lambda x, shape: (np.log(-np.expm1(-(x**shape))), -(x**shape)),
    moments=_by_powers(_weibull_moment),
    scipy=lambda stats, *standard: stats.weibull_min(*standard),
)

FAMILIES = {
    "binomial": Family(
        (Form(("n", "p"), 2, lambda n, p: (n, p)),),
        "binomial(20, 0.1)",
        support=lambda n, p, q: (np.where(q == 0, n, 0), np.where(p == 0, 0, n)),
        log_density=_binomial_density,
        log_tails=_binomial_tails,
        moments=_by_powers(_binomial_moment, is_falling=True),
        scipy=lambda stats, n, p, q: stats.binom(n, p),
        constraints={
            "n": _WHOLE,
            "p": Constraint("from 0 to 1", lambda p, given: (p >= 0) & (given[COMPLEMENT] >= 0)),
        },
        is_count=True,
        chance="p",
        structural=("n",),
        fraction=_binomial_fraction,
    ),
    "poisson": Family(
        (Form(("mean",), 1, lambda mean: (mean,)),),
        "poisson(12)",
        support=lambda mean: (0, np.where(mean == 0, 0, np.inf)),
        log_density=lambda k, mean: _gamma_density(mean, k + 1),
        log_tails=lambda k, m: _logs(special.gammaincc(k + 1, m), special.gammainc(k + 1, m)),
        moments=_by_powers(_poisson_moment, is_falling=True),
        scipy=lambda stats, mean: stats.poisson(mean),
        constraints={"mean": _NOT_NEGATIVE},
        is_count=True,
    ),
    "geometric": Family(
        (Form(("p",), 1, lambda p: (p,)),),
        "geometric(0.2): the failures before the first success",
        support=lambda p, q: (0, np.where(q == 0, 0, np.inf)),
        log_density=lambda k, p, q: np.log(p) - k * _geometric_rate(p, q),
        log_tails=None,
        log_between=_geometric_between,
        moments=_geometric_moments,
        scipy=lambda stats, p, q: stats.geom(p, loc=-1),
        constraints={
            "p": Constraint("above 0, up to 1", lambda p, given: (p > 0) & (given[COMPLEMENT] >= 0))
        },
        is_count=True,
        chance="p",
        fraction=_geometric_fraction,
    ),
    "beta": Family(
        (Form(("a", "b"), 2, lambda a, b: (a, b, 0, 1)),),
        "beta(2, 50)",
        support=lambda a, b: (0, 1),
        log_density=_beta_density,
        log_tails=lambda x, a, b: _logs(special.betainc(a, b, x), special.betaincc(a, b, x)),
        moments=_by_powers(_beta_moment),
        scipy=lambda stats, *standard: stats.beta(*standard),
    ),
    "normal": Family(
        (
            Form(("mean", "sd"), 1, lambda mean, sd: (mean, sd)),
            Form(("mean", "variance"), 1, lambda mean, variance: (mean, np.sqrt(variance))),
        ),
        "normal(0, sd: 2) or normal(0, variance: 4)",
        support=lambda: (-np.inf, np.inf),
        log_density=_normal_density,
        log_tails=_normal_tails,
        moments=_normal_moments,
        scipy=lambda stats, *standard: stats.norm(*standard),
        constraints={"mean": _ANY},
    ),
    "lognormal": Family(
        (
            Form(("median", "sigma"), 0, lambda median, sigma: (sigma, 0, median)),
            Form(("mean", "sd"), 0, _lognormal_by_moments),
        ),
        "lognormal(median: 14, sigma: 0.25) or lognormal(mean: 14, sd: 3)",
        support=lambda sigma: (0, np.inf),
        log_density=lambda x, sigma: _normal_density(np.log(x) / sigma) - np.log(x) - np.log(sigma),
        log_tails=lambda x, sigma: _normal_tails(np.log(x) / sigma),
        moments=_by_powers(_lognormal_moment),
        scipy=lambda stats, *standard: stats.lognorm(*standard),
    ),
    "gamma": Family(
        (
            Form(("shape", "rate"), 1, lambda shape, rate: (shape, 0, 1 / rate)),
            Form(("shape", "scale"), 1, lambda shape, scale: (shape, 0, scale)),
            Form(("mean", "sd"), 0, lambda mean, sd: ((mean / sd) ** 2, 0, sd / mean * sd)),
        ),
        "gamma(shape: 2, rate: 0.5), gamma(shape: 2, scale: 2) or gamma(mean: 4, sd: 3)",
        support=lambda shape: (0, np.inf),
        log_density=_gamma_density,
        log_tails=lambda x, shape: _logs(special.gammainc(shape, x), special.gammaincc(shape, x)),
        moments=_by_powers(_gamma_moment),
        scipy=lambda stats, *standard: stats.gamma(*standard),
    ),
    "exponential": _WEIBULL._replace(
        forms=(
            Form(("rate",), 0, lambda rate: (1, 0, 1 / rate)),
            Form(("mean",), 0, lambda mean: (1, 0, mean)),
        ),
        example="exponential(rate: 0.01) or exponential(mean: 100)",
    ),
    "weibull": _WEIBULL,
    "triangular": Family(
        (Form(("low", "mode", "high"), 3, lambda a, c, b: ((c - a) / (b - a), a, b - a)),),
        "triangular(1, 2, 5): the lowest, the likeliest and the highest",
        support=lambda mode: (0, 1),
        log_density=lambda x, mode: np.log(2 * np.where(x < mode, x / mode, (1 - x) / (1 - mode))),
        log_tails=_triangular_tails,
        moments=_by_powers(_triangular_moment),
        scipy=lambda stats, *standard: stats.triang(*standard),
        constraints={
            "low": _ANY,
            "mode": Constraint(
                "from the lowest to the highest",
                lambda mode, given: (given["low"] <= mode) & (mode <= given["high"]),
            ),
            "high": Constraint("above the lowest", lambda high, given: given["low"] < high),
        },
    ),
}
