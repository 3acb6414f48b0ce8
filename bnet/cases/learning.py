"""Learns a network's tables by counting or by EM, with the written rows as the prior."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import compress, product
from typing import NamedTuple, cast

import numpy as np

from bnet import progress
from bnet.arguments import real, whole
from bnet.cases.sources.columns import Mask
from bnet.cases.statistics import (
    Counter,
    Moments,
    Partitions,
    Statistic,
    Statistics,
    SufficientStatistics,
    Summary,
    added,
    is_learnable,
    log_likelihood,
    residuals,
    row_weights,
    with_tables,
)
from bnet.diagnostics import listing
from bnet.errors import DataError, QueryError
from bnet.findings.conditions import Options
from bnet.inference import Scatter, expected_counts, scenario
from bnet.model import Array, Gaussian, Kind, Network, Node, NoisyMax, Table
from bnet.model.names import Names, find_nodes, range_name, tied_groups
from bnet.results.numerics import TINY

RowName = tuple[str, dict[str, str]]  # a node, and its parents' states
_SHARE_OF_NOISE = 0.2
_ROUNDING = 1e-14  # a share of a value that may be rounding alone


@dataclass(frozen=True)
class Settings:
    prior: float = 1.0
    worth: float | None = None
    forget: bool = False
    hidden: Names = ()
    learn: Names = ()
    seed: int = 0
    max_rounds: int = 500
    tolerance: float = 1e-8
    max_memory: float | str | None = None
    max_operations: float | None = None

    def __post_init__(self) -> None:
        for key in ("hidden", "learn"):  # an array has no truth value, and a generator no length
            names = () if (own := getattr(self, key)) is None else own
            object.__setattr__(self, key, (names,) if isinstance(names, str) else tuple(names))
        for key, least in (("seed", 0), ("max_rounds", 1)):
            object.__setattr__(self, key, whole(getattr(self, key), key, least))
        for key in ("prior", "tolerance", *["worth"] * (self.worth is not None)):
            object.__setattr__(self, key, number := real(getattr(self, key), key))
            if not 0 <= number < math.inf:
                raise QueryError(f"the {key} is 0 or more, not {number:g}")
        if self.learn and (self.forget or self.worth is not None):
            raise QueryError("--learn leaves rows as written, so --worth and --forget do not apply")

    @property
    def budget(self) -> Options:
        return {"max_memory": self.max_memory, "max_operations": self.max_operations}

    def counter(
        self, network: Network, decisions: Iterable[str], uncounted: Iterable[str]
    ) -> Counter:
        return partial(
            SufficientStatistics, network, tuple(decisions), tuple(uncounted), self.budget
        )


class Learnt(NamedTuple):
    nodes: list[Node]  # those with new numbers
    parameters: dict[str, float]
    log_likelihoods: list[float]
    objectives: list[float]
    converged: bool
    bic: float
    hidden: list[str] = []  # noqa: RUF012
    without_data: list[str] = []  # noqa: RUF012
    kept: list[str] = []  # noqa: RUF012
    empty_rows: list[RowName] = []  # noqa: RUF012
    narrow_rows: list[RowName] = []  # noqa: RUF012


class Weighing(NamedTuple):
    """How many cases a written row counts for, where it does not say."""

    prior: float  # for each state
    worth: float | None  # for the row, in place of `prior`
    forget: bool  # whether the written numbers and worths are dropped

    def of(self, written: Table | Gaussian, states: int) -> Array:
        usual = np.full(
            len(written.rows), self.prior * states if self.worth is None else self.worth
        )
        if written.worth is None or self.forget:
            return usual.astype(float)
        return np.where(np.isnan(written.worth), usual, written.worth)


def _worths(written: Table | Gaussian, learnt: Array) -> Array | None:
    """The new worths, and the written ones where those are NaN."""
    worth = learnt if written.worth is None else np.where(np.isnan(learnt), written.worth, learnt)
    return None if np.isnan(worth).all() else worth


class TableEstimator:
    def __init__(self, written: Table, weighing: Weighing) -> None:
        self.written = written
        self.prior = weighing.of(written, written.rows.shape[1])[:, None] * written.rows
        self.is_free = np.count_nonzero(written.rows, axis=1) > 1
        self.free_numbers = int(np.count_nonzero(written.rows)) - len(written.rows)

    def perturbed(self, random: np.random.Generator) -> Table:
        """The written rows with some noise, so that no states of a hidden node tie."""
        rows = self.written.rows
        noise = (random.random(rows.shape) + 1e-3) * (rows > 0)
        return Table(rows + _SHARE_OF_NOISE * (noise / noise.sum(axis=1, keepdims=True) - rows))

    def log_prior(self, table: object) -> float:
        return log_likelihood(table, self.prior)

    def estimate(self, counts: Statistic, current: object) -> Table:
        totals = cast(Array, added(self.prior, counts))
        is_learnt = (row_weights(counts) > 0) & self.is_free
        worth = np.where(is_learnt, totals.sum(axis=1), np.nan)
        shares = np.maximum(totals / worth[:, None], TINY * (totals > 0))
        rows = np.where(is_learnt[:, None], shares, self.written.rows)
        return Table(rows, worth=_worths(self.written, worth))


class GaussianEstimator:
    """Weighted least squares. `prior` holds the cases that the written rows stand for."""

    def __init__(self, written: Gaussian, prior: Moments | None) -> None:
        self.written, self.prior, self.free_numbers = written, prior, written.rows.size
        self.too_few = np.zeros(len(written.rows), bool)  # rows whose cases show no spread

    def perturbed(
        self, random: np.random.Generator, spread: Statistic | None, forget: bool
    ) -> Gaussian:
        """A start among the node's values, unless the written rows already tell cases apart."""
        rows = self.written.rows.copy()
        if not forget and len(np.unique(rows, axis=0)) == len(rows) and rows[:, 1:-1].all():
            return self.written
        if isinstance(spread, Moments) and spread.root.all():
            rows[:, 0], rows[:, -1] = spread.mean[0], spread.squares[0] / spread.weight
            rows[:, 1:-1] = 0
        rows[:, :-1] += random.normal(size=rows[:, :-1].shape) * np.sqrt(rows[:, -1:]) / 2
        return Gaussian(self.written.inputs, rows)

    def log_prior(self, gaussian: object) -> float:
        return 0.0 if self.prior is None else log_likelihood(gaussian, self.prior)

    def estimate(self, cases: Statistic, current: object) -> Gaussian:
        total = cast(Moments, cases if self.prior is None else added(self.prior, cases))
        rows, has_data = self.written.rows.copy(), row_weights(cases) > 0
        rows[:, 1:-1] = _slopes(rows[:, 1:-1], total)
        rows[:, 0] = total.mean[:, -1] - (rows[:, 1:-1] * total.mean[:, :-1]).sum(axis=1)
        squares = residuals(rows, total)[1]
        sizes = _rounding(total)
        rounding = sizes[:, -1] + (rows[:, 1:-1] ** 2 * sizes[:, :-1]).sum(axis=1)
        is_learnt = has_data & (squares > rounding)
        rows[:, -1] = squares / (worth := np.where(is_learnt, total.weight, np.nan))
        self.too_few = has_data & ~is_learnt
        kept = np.where(has_data[:, None], cast(Gaussian, current).rows, self.written.rows)
        rows = np.where(is_learnt[:, None], rows, kept)
        return Gaussian(self.written.inputs, rows, _worths(self.written, worth))


def _rounding(cases: Moments) -> Array:
    """For each value, a sum of squared deviations that may be rounding alone."""
    return _ROUNDING**2 * (1e4 * cases.squares + cases.weight[:, None] * cases.mean**2)


def _slopes(written: Array, cases: Moments) -> Array:
    """Where the inputs never vary apart, the cases say nothing, and the written weights stay."""
    if not written.shape[1]:
        return written
    inputs, squares = cases.root[:, :, :-1], cases.squares[:, :-1]
    rounding = _rounding(cases)[:, :-1]
    scale = np.where(squares > rounding, squares, np.inf) ** -0.5
    unexplained = cases.root[:, :, -1] - np.einsum("rab,rb->ra", inputs, written)
    inverse = np.linalg.pinv(inputs * scale[:, None], (np.sqrt(rounding) * scale).max(axis=1))
    return np.asarray(written + np.einsum("rab,rb->ra", inverse, unexplained) * scale)


def imagined_cases(network: Network, worths: Mapping[str, Array]) -> dict[str, Moments]:
    """For Gaussian nodes, the statistics of so many cases a row, drawn from the network itself."""
    nodes, found = network.nodes, {}
    linked = [name for name in worths if nodes[name].discrete_parents != nodes[name].parents]
    drawn = _prior_scatter(network, linked) if linked else {}
    for name, worth in worths.items():
        rows = cast(Gaussian, nodes[name].distribution).rows
        size = rows.shape[1] - 1
        mean, scatter = np.zeros((len(rows), size)), np.zeros((len(rows), size, size))
        if own := drawn.get(name):
            worth = worth * (own.weight > 0)
            scale = worth / np.where(own.weight > 0, own.weight, 1)
            mean, scatter = own.mean.copy(), scale[:, None, None] * own.scatter
        # The noise is independent of the inputs, and the row gives it exactly.
        scatter[:, -1] = scatter[:, :, -1] = 0
        mean[:, -1], scatter[:, -1, -1] = rows[:, 0], worth * rows[:, -1]
        found[name] = Moments.of(Scatter(worth, mean, scatter)).with_inputs_added(rows[:, 1:-1])
    return found


def _prior_scatter(network: Network, names: Sequence[str]) -> Mapping[str, Scatter]:
    # Only what lies above a reading is worked out, so each node gets one that says nothing.
    probes = [Node(f"{n}\0", (), (n,), Gaussian([n], [0, 0, 1])) for n in names]
    columns = {probe.name: np.zeros(1) for probe in probes}
    case = scenario(network.with_nodes(probes)).over(columns=columns)
    return expected_counts(case, np.ones(1)).gaussians


def ancestors(network: Network, names: Iterable[str]) -> set[str]:
    """These nodes and all above them."""
    found = set(names)
    for name in reversed(network.order):
        if name in found:
            found.update(network.nodes[name].parents)
    return found


class TableLearner:
    def __init__(self, network: Network, settings: Settings) -> None:
        self.original, self.settings = network, settings
        self.hidden = set(find_nodes(network, settings.hidden))
        self.weighing = Weighing(settings.prior, settings.worth, settings.forget)
        self.network = with_tables(network)
        if settings.forget:
            self.network = self.network.with_nodes(map(_forgotten, self.network.declared.values()))
        self.counter = settings.counter(self.network, network.decisions, ())

    def learn(self, cases: Partitions) -> Learnt:
        summary = cases.summary
        nodes, settings = self.network.nodes, self.settings
        above = ancestors(self.network, summary.seen)
        groups = [g for g in tied_groups(self.original) if self._is_chance(g[0])]
        groups = [group for group in groups if group[0] in self.original.declared]
        tables = [group for group in groups if is_learnable(nodes[group[0]])]
        gates = [[n] for n in above if isinstance(nodes[n].distribution, NoisyMax)]
        unseen = [g for g in tables + sorted(gates) if summary.seen.isdisjoint(g)]
        self._refuse_unasked([g for g in unseen if not above.isdisjoint(g)])
        learnt = [group for group in tables if not above.isdisjoint(group)]
        estimators = self._estimators(learnt)
        current = self._start(learnt, estimators, summary)
        likelihoods, objectives, converged = list[float](), list[float](), False
        while True:
            progress.report("Fitting")
            changed = [_given(nodes[n], own) for g, own in zip(learnt, current) for n in g]
            twin = self.network.with_numbers(changed, {}, None)
            statistics, likelihood = cases.expected(twin)
            pooled = [_pooled(group, statistics) for group in learnt]
            likelihoods.append(likelihood)
            objectives.append(likelihood + sum(e.log_prior(d) for e, d in zip(estimators, current)))
            if len(objectives) > 1:
                gain = objectives[-1] - objectives[-2]
                converged = summary.is_complete or gain < settings.tolerance * summary.cases
            if converged or len(objectives) > settings.max_rounds:
                break
            current = [e.estimate(s, d) for e, s, d in zip(estimators, pooled, current)]
        free = sum([estimator.free_numbers for estimator in estimators])
        narrow = [
            (g, e.too_few) for g, e in zip(learnt, estimators) if isinstance(e, GaussianEstimator)
        ]
        return Learnt(
            changed,
            {},
            likelihoods,
            objectives,
            converged,
            bic(likelihood, summary.cases, free) + sum(map(_shortfall, current, pooled)),
            [n for g in learnt if summary.seen.isdisjoint(g) for n in g],
            [n for g in tables if above.isdisjoint(g) for n in g],
            [n for g in groups if not is_learnable(nodes[g[0]]) for n in g],
            [row for g, s in zip(learnt, pooled) for row in self._rows(g, row_weights(s) == 0)],
            [row for group, mask in narrow for row in self._rows(group, mask)],
        )

    def _is_chance(self, name: str) -> bool:
        return self.original.nodes[name].kind in (Kind.DISCRETE, Kind.GAUSSIAN)

    def _refuse_unasked(self, groups: list[list[str]]) -> None:
        if names := [range_name(group) for group in groups if self.hidden.isdisjoint(group)]:
            have, lie = ("have", "they lie") if names[1:] else ("has", "it lies")
            raise DataError(
                f"{listing(f'`{name}`' for name in names)} {have} no data, and {lie} above nodes "
                "that do, whose tables would be learnt from guesses",
                f"check the columns' titles; or else --hidden {' '.join(names[:8])} learns them "
                "all together, and --learn fits only the parameters that you name",
            )

    def _estimators(self, groups: list[list[str]]) -> list[TableEstimator | GaussianEstimator]:
        written = {group[0]: self.network.nodes[group[0]].distribution for group in groups}
        normals = {name: own for name, own in written.items() if isinstance(own, Gaussian)}
        worths = {name: self.weighing.of(own, 0) for name, own in normals.items()}
        stated = {n: w for n, w in worths.items() if w.any() and not self.settings.forget}
        priors = imagined_cases(self.network, stated)
        return [
            GaussianEstimator(normals[name], priors.get(name))
            if name in normals
            else TableEstimator(cast(Table, own), self.weighing)
            for name, own in written.items()
        ]

    def _start(
        self,
        groups: list[list[str]],
        estimators: list[TableEstimator | GaussianEstimator],
        summary: Summary,
    ) -> list[Table | Gaussian]:
        """The written tables, with noise in those that EM might never tell apart."""
        random, start = np.random.default_rng(self.settings.seed), list[Table | Gaussian]()
        for group, estimator in zip(groups, estimators):
            name, rows = group[0], estimator.written.rows
            is_saddle = (
                len(rows) > 1 and (rows == rows[0]).all() and summary.counted.isdisjoint(group)
            )
            if not is_saddle and summary.seen.issuperset((name, *self.network.nodes[name].parents)):
                start.append(estimator.written)
            elif isinstance(estimator, TableEstimator):
                start.append(estimator.perturbed(random))
            else:
                start.append(
                    estimator.perturbed(random, summary.spreads.get(name), self.settings.forget)
                )
        return start

    def _rows(self, group: list[str], chosen: Mask) -> list[RowName]:
        nodes = self.network.nodes
        if not chosen.any():
            return []
        parents, name = nodes[group[0]].discrete_parents, range_name(group)
        labels = compress(product(*[nodes[parent].states for parent in parents]), chosen.tolist())
        return [(name, dict(zip(parents, states))) for states in labels]


def bic(log_likelihood: float, cases: float, free_numbers: int) -> float:
    return log_likelihood - free_numbers * math.log(cases) / 2


def _shortfall(own: Table | Gaussian, counts: Statistic) -> float:
    """The log-likelihood that a table's prior costs."""
    if isinstance(counts, Moments):
        return 0.0
    used = counts > 0
    shares = counts[used] / np.broadcast_to(row_weights(counts)[:, None], counts.shape)[used]
    return float(counts[used] @ np.log(shares)) - log_likelihood(own, counts)


def _given(node: Node, own: Table | Gaussian) -> Node:
    """Tied Gaussian nodes share their numbers, but each has its own inputs."""
    written = node.distribution
    if isinstance(written, Gaussian) and isinstance(own, Gaussian) and written.inputs != own.inputs:
        own = Gaussian(written.inputs, own.rows, own.worth)
    return node._replace(distribution=own)


def _pooled(group: list[str], statistics: Statistics) -> Statistic:
    return reduce(added, [statistics[name] for name in group if name in statistics])


def _forgotten(node: Node) -> Node:
    match own := node.distribution:
        case Table():
            return node._replace(distribution=Table(np.full_like(own.rows, 1 / len(node.states))))
        case Gaussian():
            return node._replace(distribution=Gaussian(own.inputs, own.rows))
        case _:
            return node
