"""Sufficient statistics: what cases say about each table, as counts or as Gaussian moments.

They add up, over parts of a file, partitions of a cluster, tied nodes and the prior alike. A row
in which every observed node's parents are observed too is counted at once and forgotten. Only the
distinct other rows are kept, for inference in each round of EM.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple, NoReturn, TypeAlias, cast

import numpy as np

from bnet import progress
from bnet.cases.answers import RowInference
from bnet.cases.decoding import is_blank
from bnet.cases.opening import frame_cases
from bnet.cases.reading import Reading, Rows
from bnet.cases.sources.columns import Integers, Locate, Mask
from bnet.cases.sources.frames import Frame
from bnet.errors import DataError
from bnet.findings.conditions import Options
from bnet.inference import Scatter, distinct_rows, expected_counts, scenario
from bnet.model import (
    Array,
    Computed,
    Gaussian,
    Kind,
    Network,
    Node,
    NoisyMax,
    Pending,
    Table,
    When,
)
from bnet.model.tabulation import gate_rows, result

_LEAST_EIGENVALUE = 1e-13  # of correlations; below it is rounding

_FAINT = 1e-6  # a share of a variance that sums of products give to too few digits


class Moments(NamedTuple):
    """For each row of a Gaussian node, those of its inputs and then of itself.

    Sums of products lose half the digits of a residual that is small beside the inputs' spread.
    So they are kept as a square root: they are `root.T @ root`.
    """

    weight: Array
    mean: Array
    root: Array

    @classmethod
    def of(cls, sums: Scatter) -> "Moments":
        scale = np.sqrt(np.maximum(np.einsum("raa->ra", sums.scatter), 0))
        unit = np.where(scale > 0, scale, 1)
        values, vectors = np.linalg.eigh(sums.scatter / unit[:, :, None] / unit[:, None])
        values = np.where(values > _LEAST_EIGENVALUE, values, 0)
        return cls(
            sums.weight, sums.mean, np.sqrt(values)[:, :, None] * vectors.mT * scale[:, None]
        )

    @property
    def squares(self) -> Array:
        """For each value, the sum of its squared deviations."""
        return np.asarray((self.root**2).sum(axis=1))

    def joined(self, other: "Moments") -> "Moments":
        weight, gap = self.weight + other.weight, other.mean - self.mean
        share = (other.weight / np.where(weight > 0, weight, 1))[:, None]
        between = np.sqrt(self.weight[:, None] * share) * gap
        stacked = np.concatenate([self.root, other.root, between[:, None]], axis=1)
        return Moments(weight, self.mean + share * gap, np.asarray(np.linalg.qr(stacked, "r")))

    def with_inputs_added(self, slopes: Array) -> "Moments":
        """From the moments of a residual to those of the node itself."""
        mean, root = self.mean.copy(), self.root.copy()
        mean[:, -1] += (mean[:, :-1] * slopes).sum(axis=1)
        root[:, :, -1] += np.einsum("rab,rb->ra", root[:, :, :-1], slopes)
        return Moments(self.weight, mean, root)


Statistic: TypeAlias = Array | Moments  # counts are laid out like the table's rows
Statistics: TypeAlias = dict[str, Statistic]  # by node


def added(first: Statistic, second: Statistic) -> Statistic:
    if isinstance(first, Moments):
        return first.joined(cast(Moments, second))
    return first + cast(Array, second)


def summed(parts: Iterable[Mapping[str, Statistic]]) -> Statistics:
    total: Statistics = {}
    for part in parts:
        for name, statistic in part.items():
            total[name] = added(total[name], statistic) if name in total else statistic
    return total


def row_weights(statistic: Statistic) -> Array:
    """How many cases each row of the table has."""
    return statistic.weight if isinstance(statistic, Moments) else statistic.sum(axis=1)


def moments_of(values: list[Array], rows: Integers, weights: Array, count: int) -> Moments:
    """From each case's values and its row, among `count` rows, by modified Gram-Schmidt."""

    def sums(numbers: Array) -> Array:
        return np.bincount(rows, weights * numbers, count).astype(float)

    weight = np.bincount(rows, weights, count).astype(float)
    mean, gaps = np.zeros((count, len(values))), list(values)
    for a in 2 * list(range(len(values))):  # the second pass takes out the first one's rounding
        mean[:, a] += (centres := sums(gaps[a]) / np.where(weight > 0, weight, 1))
        gaps[a] = gaps[a] - centres[rows]
    root = np.zeros((count, len(values), len(values)))
    for a in range(len(values)):
        root[:, a, a] = length = np.sqrt(sums(gaps[a] ** 2))
        for b in range(a + 1, len(values)):
            unit = gaps[a] / np.where(length > 0, length, 1)[rows]
            root[:, a, b] = sums(unit * gaps[b])
            gaps[b] = gaps[b] - root[rows, a, b] * unit
    return Moments(weight, mean, root)


def residuals(rows: Array, cases: Moments) -> tuple[Array, Array, Array]:
    """By row: the residuals' mean, their sum of squares, and their scatter with each value."""
    signs = np.concatenate([-rows[:, 1:-1], np.ones((len(rows), 1))], axis=1)
    mean = (signs * cases.mean).sum(axis=1) - rows[:, 0]
    left = np.einsum("rab,rb->ra", cases.root, signs)
    products = np.einsum("rab,ra->rb", cases.root, left)
    return mean, (left**2).sum(axis=1) + cases.weight * mean**2, products


def log_likelihood(distribution: object, statistic: Statistic) -> float:
    if isinstance(statistic, Moments):
        rows, used = cast(Gaussian, distribution).rows, statistic.weight > 0
        squares, variance = residuals(rows, statistic)[1][used], rows[used, -1]
        if not variance.all():
            return -math.inf
        spread = statistic.weight[used] @ np.log(2 * math.pi * variance)
        return -float(spread + (squares / variance).sum()) / 2
    used = statistic > 0
    return float(statistic[used] @ cast(Table, distribution).log_rows[used])


def gradient(rows: Array, statistic: Statistic) -> Any:
    """The derivative of the log-likelihood by `rows`.

    With expected statistics it is that of the incomplete cases too, by Fisher's identity.
    """
    if not isinstance(statistic, Moments):
        return np.divide(statistic, rows, out=np.zeros(rows.shape), where=rows > 0)
    mean, squares, products = residuals(rows, statistic)
    precision = np.divide(1, rows[:, -1], out=np.zeros(len(rows)), where=rows[:, -1] > 0)
    by_intercept = statistic.weight * mean
    by_weights = products[:, :-1] + by_intercept[:, None] * statistic.mean[:, :-1]
    by_variance = (squares * precision - statistic.weight) / 2
    return np.column_stack([by_intercept, by_weights, by_variance]) * precision[:, None]


def with_tables(network: Network) -> Network:
    """The network that cases are weighed by: `?` is uniform, and a decision is set from outside."""
    nodes, changed = network.nodes, []
    for node in nodes.values():
        is_decision = node.kind is Kind.DECISION
        own = node.distribution
        if is_decision or (isinstance(own, Pending) and node.states and not own.refusal):
            parents = () if is_decision else node.parents
            shape = math.prod(len(nodes[parent].states) for parent in parents), len(node.states)
            uniform = Table(np.full(shape, 1 / shape[1]))
            changed.append(node._replace(parents=parents, distribution=uniform))
    return network.with_nodes(changed) if changed else network


def is_noiseless(node: Node) -> bool:
    """Whether it is Gaussian, and has a row without noise."""
    return isinstance(own := node.distribution, Gaussian) and not own.rows[:, -1].all()


def is_learnable(node: Node) -> bool:
    return type(node.distribution) in (Table, Gaussian) and not is_noiseless(node)


class Summary(NamedTuple):
    cases: float
    seen: frozenset[str]  # the nodes that some row observes
    spreads: Statistics  # of each Gaussian column by itself
    is_complete: bool  # whether every row could be counted
    counted: frozenset[str]  # the nodes that some row was counted for


class Expected(NamedTuple):
    statistics: Statistics
    log_likelihood: float


class SufficientStatistics:
    """`network` has been through `with_tables`, and `decisions` were its decisions.

    Rows that observe one of `uncounted` are kept even if they are complete.
    """

    def __init__(
        self,
        network: Network,
        decisions: Iterable[str],
        uncounted: Iterable[str],
        budget: Options,
        parts: Iterable[Rows],
        fault: Locate,
    ) -> None:
        self.decisions, self.uncounted = frozenset(decisions), frozenset(uncounted)
        self.budget, self.fault = budget, fault
        self.counted: Statistics = {}
        self.constant = 0.0  # the part of the log-likelihood that no table changes
        cases, seen, spreads, kept = 0.0, set[str](), Statistics(), list[Rows]()
        for rows in parts:
            progress.report("Reading")
            blanks = {name: is_blank(codes) for name, codes in rows.columns.items()}
            gaps = {name: blank for name, blank in blanks.items() if blank.any()}
            present = [name for name in blanks if name not in gaps or not gaps[name].all()]
            rows = rows._replace(columns={name: rows.columns[name] for name in present})
            is_open = self._open(network, rows, gaps)
            if is_open.any():
                kept.append(distinct(rows.taken(is_open)))
            self._count(network, rows.taken(~is_open) if is_open.any() else rows, gaps)
            cases, spreads = cases + rows.weights.sum(), summed([spreads, _spreads(rows)])
            seen.update(present)
        self.open = distinct(Rows.joined([_widened(network, rows, seen) for rows in kept]))
        self.informed = self._informed(network)
        self.summary = Summary(
            float(cases), frozenset(seen), spreads, not kept, frozenset(self.counted)
        )

    def _open(self, network: Network, rows: Rows, gaps: Mapping[str, Mask]) -> Mask:
        is_open = np.zeros(len(rows.weights), bool)
        for name in rows.columns:
            parents = (node := network.nodes[name]).parents
            has_no_count = name in self.uncounted or is_noiseless(node)
            if has_no_count or not all(parent in rows.columns for parent in parents):
                is_open |= ~gaps[name] if name in gaps else True
                continue
            for parent in filter(gaps.__contains__, parents):
                is_open |= gaps[parent] & ~gaps[name] if name in gaps else gaps[parent]
        return is_open

    def _count(self, network: Network, rows: Rows, gaps: Mapping[str, Mask]) -> None:
        nodes, found = network.nodes, Statistics()
        is_weighted = bool((rows.weights != 1).any())
        for name in [name for name in rows.columns if name not in self.decisions]:
            node = nodes[name]
            used = np.flatnonzero(~is_blank(rows.columns[name])) if name in gaps else slice(None)
            if not len(weights := rows.weights[used]):
                continue
            family = {each: rows.columns[each][used] for each in (*node.parents, name)}
            own, ruled_out = node.distribution, np.zeros(0, bool)
            if isinstance(own, Table):
                cells = _positions(network, family, len(weights))
                counts = np.bincount(cells, weights if is_weighted else None, own.rows.size)
                found[name] = counts.reshape(own.rows.shape).astype(float)
                if counts[own.rows.ravel() == 0].any():
                    ruled_out = own.rows.ravel()[cells] == 0
            elif isinstance(own, Gaussian):
                labels = {parent: family[parent] for parent in node.discrete_parents}
                places = _positions(network, labels, len(weights))
                values = [family[each] for each in (*own.inputs, name)]
                found[name] = moments_of(values, places, weights, len(own.rows))
            elif isinstance(own, When | NoisyMax | Computed):
                chances = _gate_chances(own, family, family[name])
                if not (ruled_out := chances == 0).any():
                    self.constant += float(weights @ np.log(chances))
            if ruled_out.any():
                row = np.arange(len(rows.weights))[used][ruled_out.argmax()]
                self._refuse_clash(network, rows, int(row))
        self.counted = summed([self.counted, found])

    def _informed(self, network: Network) -> dict[str, Mask]:
        """By node, the open rows that observe it or a node below it. The others say nothing."""
        informed = {name: ~is_blank(codes) for name, codes in self.open.columns.items()}
        chosen = {name: informed.get(name, np.False_) for name in self.decisions}
        for name in reversed(network.order):
            for parent in network.nodes[name].parents if name in informed else ():
                informed[parent] = informed[name] | informed.get(parent, False)
        for name in [name for name in chosen if name in informed]:
            if (unknown := informed[name] & ~chosen[name]).any():
                message = f"what was observed depends on the decision `{name}`, which is blank"
                number = int(self.open.numbers[unknown].min())
                raise DataError([self.fault(number, None, message)])
            size = len(network.nodes[name].states)
            self.constant += float(self.open.weights @ chosen[name]) * math.log(size)
        return {name: rows for name, rows in informed.items() if not rows.all()}

    def _refuse_clash(self, network: Network, rows: Rows, row: int) -> NoReturn:
        problem = RowInference(network, **self.budget).clash(rows.columns, row)
        hint = "a written 0 stays 0, so correct the case or the model; --forget drops tables' zeros"
        if exact := [name for name in rows.columns if is_noiseless(network.nodes[name])]:
            hint += f"; `{exact[0]}` has no noise, so drop its column if that is rounded"
        fault = self.fault(int(rows.numbers[row]), None, problem.message)
        raise DataError([fault._replace(help=hint)])

    def expected(self, network: Network, must_be_possible: bool = True) -> Expected:
        """For a network that differs from the first in its numbers alone."""
        nodes, statistics = network.nodes, self.counted
        total = sum(log_likelihood(nodes[n].distribution, s) for n, s in statistics.items())
        if len(weights := self.open.weights):
            case = scenario(network, **self.budget).over(columns=self.open.columns)
            counts = expected_counts(case, weights, only=self.informed)
            clashes = np.flatnonzero(counts.log_evidence == -math.inf)
            if len(clashes) and must_be_possible:
                self._refuse_clash(network, self.open, clashes[self.open.numbers[clashes].argmin()])
            total += float(weights @ counts.log_evidence)
            statistics = summed(
                [statistics, counts.tables, self._moments(network, counts.gaussians)]
            )
        return Expected(statistics, total + self.constant)

    def _moments(self, network: Network, sums: Mapping[str, Scatter]) -> dict[str, Moments]:
        """Where noise is lost beside a node's spread, its residual is asked for as a node."""
        found = {name: Moments.of(own) for name, own in sums.items()}
        probes, slopes = list[Node](), {}
        for name, moments in found.items():
            own = cast(Gaussian, (node := network.nodes[name]).distribution)
            noise = own.rows[:, -1] * moments.weight
            if own.inputs and ((noise > 0) & (noise < _FAINT * moments.squares[:, -1])).any():
                slopes[name], ones = own.rows[:, 1:-1], np.ones((len(noise), 1))
                # Only what lies above a reading is worked out, so one that says nothing follows.
                for probe, last, rows in (
                    (f"{name}\0", name, [0 * ones, -slopes[name], ones, 0 * ones]),
                    (f"{name}\0\0", f"{name}\0", [0 * own.rows, ones]),
                ):
                    gaussian = Gaussian((*own.inputs, last), np.hstack(rows))
                    probes.append(Node(probe, (), (*node.parents, last), gaussian))
        if probes:
            readings = {f"{name}\0\0": 0 * self.open.weights for name in slopes}
            only = {f"{n}\0\0": self.informed[n] for n in slopes if n in self.informed}
            case = scenario(network.with_nodes(probes), **self.budget)
            case = case.over(columns=self.open.columns | readings)
            exact = expected_counts(case, self.open.weights, only=only).gaussians
            for name in slopes:
                weight, mean, scatter = exact[f"{name}\0\0"]
                residual = Moments.of(Scatter(weight, mean[:, :-1], scatter[:, :-1, :-1]))
                found[name] = residual.with_inputs_added(slopes[name])
        return found


def _positions(network: Network, columns: Mapping[str, Any], count: int) -> Integers:
    """Each row's combination of states as one number, the first varying slowest."""
    places = np.zeros(count, np.int32)
    for name, codes in columns.items():
        places *= len(network.nodes[name].states)
        places += codes
    return places


def _gate_chances(gate: When | NoisyMax | Computed, family: dict[str, Any], states: Any) -> Any:
    if isinstance(gate, Computed):
        return np.asarray(result(gate.function, family) == states, float)
    rows = gate_rows(gate, family)
    return np.broadcast_to(rows, (len(states), rows.shape[-1]))[np.arange(len(states)), states]


def _spreads(rows: Rows) -> Statistics:
    found: Statistics = {}
    for name, values in rows.columns.items():
        if values.dtype.kind == "f":
            used = np.flatnonzero(~np.isnan(values))
            found[name] = moments_of([values[used]], used * 0, rows.weights[used], 1)
    return found


def _widened(network: Network, rows: Rows, names: Iterable[str]) -> Rows:
    def blank(name: str) -> Any:
        nothing = np.int8(-1) if network.nodes[name].states else math.nan
        return np.full(len(rows.weights), nothing)

    columns = {n: rows.columns[n] if n in rows.columns else blank(n) for n in sorted(names)}
    return rows._replace(columns=columns)


def distinct(rows: Rows) -> Rows:
    if not len(rows.weights):
        return rows
    columns, which, _ = distinct_rows(rows.columns)
    firsts = np.unique(which, return_index=True)[1]
    return Rows(dict(columns), np.bincount(which, rows.weights).astype(float), rows.numbers[firsts])


# Makes the statistics of some rows, with the function that names a row in a fault.
Counter: TypeAlias = Callable[[Iterable[Rows], Locate], SufficientStatistics]


class Partitions:
    """The statistics of all the cases. `apply` runs a function on each part, wherever it is."""

    def __init__(self, apply: Callable[[Callable[[SufficientStatistics], Any]], Any]) -> None:
        self._apply, union = apply, frozenset[str]().union
        cases, seen, spreads, completes, counted = zip(*apply(lambda part: part.summary))
        self.summary = Summary(
            sum(cases), union(*seen), summed(spreads), all(completes), union(*counted)
        )

    @classmethod
    def here(cls, statistics: SufficientStatistics) -> "Partitions":
        return cls(lambda work: [work(statistics)])

    @classmethod
    def in_dask(
        cls, frame: Any, network: Network, reading: Reading, count: Counter
    ) -> "Partitions":
        """Each partition is counted where it is, and only sums travel."""
        dask: Any = import_module("dask")  # its own annotations are too partial to check against
        frame_cases(Frame(frame._meta), network, reading).note_other_columns("are not used")
        # Behind a function, so that Dask does not search them for collections of its own.
        settings = dask.delayed(lambda: (network, reading, count), traverse=False)
        parts = enumerate(frame.to_delayed())
        held = dask.persist(*[dask.delayed(_counted)(part, n, settings) for n, part in parts])
        return cls(lambda work: dask.compute(*map(dask.delayed(work), held)))

    def expected(self, network: Network, must_be_possible: bool = True) -> Expected:
        parts = self._apply(lambda part: part.expected(network, must_be_possible))
        statistics, totals = zip(*parts)
        return Expected(summed(statistics), sum(totals))


def _counted(
    part: Any, number: int, settings: Callable[[], tuple[Network, Reading, Counter]]
) -> SufficientStatistics:
    network, reading, count = settings()
    rows = frame_cases(Frame(part), network, reading).sound_rows()
    return count(rows, partial(Frame.fault, where=f" of partition {number}"))
