"""Learns the tables of a given structure from cases, by counting or by EM."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from itertools import compress, product
from typing import Any

import numpy as np

from bnet import progress
from bnet.cases import frames
from bnet.cases.case_file import open_cases
from bnet.cases.cells import (
    Decoder,
    decode_columns,
    match_columns,
    note_other_columns,
    row_findings,
)
from bnet.diagnostics import Diagnostic
from bnet.engine import Budget, Plan
from bnet.errors import DataError, QueryError
from bnet.inference import Scenario
from bnet.inference.batch import BLANK, Batch, Columns, distinct_rows, flat_states
from bnet.inference.budget import make_budget
from bnet.inference.clashes import impossible
from bnet.model import Array, Network, Table
from bnet.model.repeats import range_name, tied_groups

_MOST_FAULTS = 10
_NO_DATA = 0.5  # cases, as EM expects them
_SHARE_OF_NOISE = 0.2


@dataclass(frozen=True)
class Fit:
    network: Network
    cases: int
    prior: float
    log_likelihoods: list[float]  # natural, at the start and after each round
    objectives: list[float]  # the same with the prior's term added: what EM raises
    converged: bool
    empty_rows: list[tuple[str, dict[str, str]]]  # nodes, each with its parents' states
    hidden: list[str]  # the nodes without a column
    kept: list[str]  # the gates and Gaussian nodes, which stay as they are


def fit(
    network: Network,
    cases: Any,
    *,
    prior: float = 1.0,
    seed: int = 0,
    max_rounds: int = 500,
    tolerance: float = 1e-8,
    max_memory: float | str | None = None,
    max_operations: float | None = None,
) -> Fit:
    """Tables from a dict of columns, a frame or a CSV file. `prior` is added to every count.

    EM stops when a round raises its objective by less than `tolerance` for each case.
    """
    if not 0 <= prior < math.inf or max_rounds < 1 or seed < 0:
        raise QueryError("the prior and the seed are 0 or more, and the rounds at least 1")
    read = _read_file if isinstance(cases, str | os.PathLike) else _read_frame
    columns, locate = read(network, cases)
    if not (count := len(next(iter(columns.values())))):
        raise DataError("there are no cases to learn from")
    learner = _Learner(network, columns, make_budget(max_memory, max_operations), locate)
    tables = learner.start(seed)
    likelihoods, objectives, converged = list[float](), list[float](), False
    while True:
        progress.report("Fitting")
        counts, likelihood = learner.expect(tables)
        likelihoods.append(likelihood)
        objectives.append(likelihood + (prior and prior * sum(np.log(t).sum() for t in tables)))
        if len(objectives) > 1:
            converged = learner.is_complete or objectives[-1] - objectives[-2] < tolerance * count
        if converged or len(objectives) > max_rounds:
            break
        tables = [_normalised(table + prior) for table in counts]
    nodes = network.nodes
    return Fit(
        learner.network_with(tables),
        count,
        prior,
        likelihoods,
        list(map(float, objectives)),
        converged,
        learner.empty_rows(counts),
        [name for name in nodes if name not in columns],
        [name for name in nodes if not isinstance(nodes[name].distribution, Table)],
    )


Locate = Callable[[int, str], Diagnostic]


def _refuse(faults: list[Diagnostic]) -> None:
    if more := max(0, len(faults) - _MOST_FAULTS):
        faults[_MOST_FAULTS:] = [Diagnostic("data", f"{more:,} more rows have faults")]
    if faults:
        raise DataError(faults)


def _read_frame(network: Network, cases: Any) -> tuple[Columns, Locate]:
    titles = frames.titles(cases)
    places = match_columns(network, titles)
    note_other_columns(network, titles, places, "are not used")
    cells = {name: cases[titles[place]] for name, place in places.items()}
    columns, problems = decode_columns({n: Decoder(network.nodes[n]) for n in cells}, cells)

    def locate(row: int, message: str) -> Diagnostic:
        return Diagnostic("data", f"in the row at position {row}, {message}")

    _refuse([locate(*problem) for problem in sorted(problems.items())])
    return columns, locate


def _read_file(network: Network, path: Any) -> tuple[Columns, Locate]:
    with open_cases(path, network) as cases:
        note_other_columns(network, cases.header, cases.places, "are not used")
        parts = [decode_columns(cases.decoders, dict.fromkeys(cases.places, ()))[0]]
        lines, faults = [np.zeros(0, int)], []
        for chunk in cases.chunks():
            columns, problems = decode_columns(cases.decoders, chunk.cells)
            problems |= cases.surplus_problems(chunk)
            faults += [cases.fault(chunk.numbers[row], problems[row]) for row in sorted(problems)]
            parts.append(columns)
            lines.append(np.array(chunk.numbers))
    _refuse(faults)
    columns = {name: np.concatenate([part[name] for part in parts]) for name in cases.places}
    return columns, lambda row, message: cases.fault(int(np.concatenate(lines)[row]), message)


def _normalised(counts: Array) -> Any:
    """A row without any count is uniform."""
    counts = np.where(counts.sum(axis=1, keepdims=True) > 0, counts, 1)
    return counts / counts.sum(axis=1, keepdims=True)


class _Learner:
    """Tables come as a list, with one for each group of nodes that share theirs."""

    def __init__(self, network: Network, columns: Columns, budget: Budget, locate: Locate) -> None:
        self.network, self.budget, self.locate, nodes = network, budget, locate, network.nodes
        self.columns, self.which, self.weights = distinct_rows(columns)
        groups = tied_groups(network)
        self.groups = [g for g in groups if isinstance(nodes[g[0]].distribution, Table)]
        self.written: list[Array] = [nodes[g[0]].distribution.rows for g in self.groups]  # type: ignore[union-attr]
        self.is_complete = False
        self._plans: dict[object, Plan] = {}

    def start(self, seed: int) -> list[Array]:
        """The written tables with some noise, so that no case is ruled out and no states tie."""
        random = np.random.default_rng(seed).random
        noises = [_normalised(random(rows.shape) + 1e-3) for rows in self.written]
        return [
            rows + _SHARE_OF_NOISE * (noise - rows) for rows, noise in zip(self.written, noises)
        ]

    def network_with(self, tables: list[Array]) -> Network:
        nodes = self.network.nodes
        return self.network.with_nodes(
            nodes[name]._replace(distribution=table)
            for group, table in zip(self.groups, map(Table, tables))
            for name in group
        )

    def expect(self, tables: list[Array]) -> tuple[list[Array], float]:
        """The expected counts for each table, and the log-likelihood of the cases."""
        case = Scenario(self.network_with(tables), (), self.budget)
        batch, lowered = Batch(case, self.columns, self._plans), case.lowered
        group_of = {lowered.variables[n]: g for g, names in enumerate(self.groups) for n in names}
        variables = [variable for variable in batch.relevant() if variable in group_of]
        wanted = list(dict.fromkeys([(), *map(batch.open_scope, variables)]))
        self.is_complete = len(wanted) == 1
        counts, likelihood = [np.zeros(table.shape) for table in tables], 0.0
        for rows, log_totals, posteriors in batch.posteriors(wanted):
            if log_totals.min() == -math.inf:
                self._refuse_row(case, int(rows[log_totals.argmin()]))
            weights, by_scope = self.weights[rows], dict(zip(wanted, posteriors))
            likelihood += float(weights @ log_totals)
            for variable in variables:
                found = _family_counts(
                    batch, variable, rows, by_scope[batch.open_scope(variable)], weights
                )
                counts[group_of[variable]] += found.reshape(-1, lowered.sizes[variable])
        return counts, likelihood

    def _refuse_row(self, case: Scenario, row: int) -> None:
        clash = impossible(case.adding(*row_findings(self.network, self.columns, row)))
        _refuse([self.locate(int(np.argmax(self.which == row)), clash.diagnostics[0].message)])

    def empty_rows(self, counts: list[Array]) -> list[tuple[str, dict[str, str]]]:
        nodes, found = self.network.nodes, []
        for group, table in zip(self.groups, counts):
            parents = nodes[group[0]].parents
            labels = product(*[nodes[parent].states for parent in parents])
            empty = compress(labels, (table.sum(axis=1) < _NO_DATA).tolist())
            found += [(range_name(group), dict(zip(parents, states))) for states in empty]
        return found


def _family_counts(batch: Batch, variable: int, rows: Any, posterior: Array, weights: Any) -> Any:
    """Sum the rows' posteriors into the cells that their observed states pick."""
    lowered = batch.scenario.lowered
    family, scope = lowered.scopes[variable], batch.open_scope(variable)
    if not (seen := [v for v in family if v not in scope]):
        return posterior @ weights
    # A blank leaf says nothing about its own table, so it goes to a spare state that is dropped.
    sizes = [lowered.sizes[v] + (v == variable) for v in seen]
    place = flat_states([batch.codes[v][rows] for v in seen], sizes) % math.prod(sizes)
    flat = posterior.reshape(-1, len(rows)) * weights
    cells = place + math.prod(sizes) * np.arange(len(flat))[:, None]
    sums = np.bincount(cells.ravel(), flat.ravel(), math.prod(sizes) * len(flat))
    table = sums.reshape(*posterior.shape[:-1], *sizes)
    table = table[..., :BLANK] if variable in seen else table
    return table.transpose([[*scope, *seen].index(v) for v in family])
