"""Everything that a question is conditioned on: findings, interventions, a batch and a budget."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias, assert_never

import cython
import numpy as np
from numpy.typing import NDArray

from bnet.engine import Array, Budget
from bnet.errors import QueryError
from bnet.findings.kinds import Action, Finding, Holds, Observed, Reading, Weighted
from bnet.inference.structure import Structure, Tables
from bnet.model import Event, Function, Gaussian, Network, Node, Table, mentioned

BLANK = -1

# By node: each row's state or BLANK, or for a Gaussian node its value or NaN.
Columns: TypeAlias = Mapping[str, NDArray[Any]]


class Batch(NamedTuple):
    """What differs from row to row, by variable."""

    size: int
    columns: dict[int, NDArray[Any]]
    gappy: frozenset[int]  # the columns that have blanks, here or in the batch that this is from
    rows: dict[int, Array]  # `distribution.rows`, after an axis for the batch

    def take(self, rows: slice) -> "Batch":
        columns = {variable: column[rows] for variable, column in self.columns.items()}
        numbers = {variable: own[rows] for variable, own in self.rows.items()}
        return Batch(len(range(self.size)[rows]), columns, self.gappy, numbers)


@cython.final
@cython.cclass
class Scenario:
    """Interventions and `policies` replace tables of the `original` network, or of a `part`."""

    original: Network = cython.declare(object, visibility="readonly")
    budget: Budget = cython.declare(object, visibility="public")
    interventions: tuple[Action, ...] = cython.declare(tuple, visibility="readonly")
    policies: Sequence[Node] = cython.declare(object, visibility="readonly")
    tables: Tables = cython.declare(Tables, visibility="readonly")
    structure: Structure = cython.declare(Structure, visibility="readonly")
    findings: tuple[Finding, ...] = cython.declare(tuple, visibility="readonly")
    # The same and the interventions, by variable.
    observed: dict[int, int] = cython.declare(dict, visibility="readonly")
    weights: dict[int, list[Array]] = cython.declare(dict, visibility="readonly")
    measured: dict[int, float] = cython.declare(dict, visibility="readonly")
    # Two findings give one node different values.
    contradictory: bool = cython.declare(cython.bint, visibility="readonly")
    # Events and functions that have become variables, numbered after the nodes.
    extras: tuple[Event | Function, ...] = cython.declare(tuple, visibility="readonly")
    batch: Batch | None = cython.declare(object, visibility="readonly")
    _network: Any

    def __init__(
        self,
        original: Network,
        findings: Iterable[Finding],
        budget: Budget,
        interventions: tuple[Action, ...] = (),
        policies: Sequence[Node] = (),
        part: Tables | None = None,
    ) -> None:
        self.original, self.budget = original, budget
        self.interventions, self.policies = interventions, policies
        self.batch = self._network = None
        tables: Tables = original.derived(Tables) if part is None else part
        variables = tables.structure.variables
        if policies:
            tables = tables.replacing({variables[node.name]: node for node in policies})
        if interventions:
            values = [
                (variables[a.node], a.value if type(a) is Reading else None) for a in interventions
            ]
            tables = tables.cut(tuple(values))
        self.tables, self.structure = tables, tables.structure
        self._enter(tuple(findings))

    @cython.cfunc
    def _enter(self, findings: tuple[Finding, ...]) -> cython.void:
        self.findings, self.contradictory = findings, False
        self.observed, self.weights, self.measured = {}, {}, {}
        variables, observed = self.structure.variables, self.observed
        events: list[Event] = []
        for finding in self.interventions + findings:
            if isinstance(finding, Observed):
                seen: Observed = finding
                if observed.setdefault(variables[seen.node], seen.state) != seen.state:
                    self.contradictory = True
            elif isinstance(finding, Weighted):
                self.weights.setdefault(variables[finding.node], []).append(finding.weights)
            elif isinstance(finding, Reading):
                first = self.measured.setdefault(variables[finding.node], finding.value)
                self.contradictory |= first != finding.value
            elif isinstance(finding, Holds):
                observed[len(variables) + len(events)] = 0
                events.append(finding.event)
            else:
                assert_never(finding)
        self.extras = tuple(events)

    def __reduce__(self) -> tuple[object, ...]:
        arguments = self.original, self.findings, self.budget, self.interventions, self.policies
        return Scenario, arguments, (self.batch, self.extras)

    def __setstate__(self, state: tuple[Any, Any]) -> None:
        self.batch, self.extras = state

    @cython.ccall
    def within(self, batch: Batch | None) -> "Scenario":
        """A copy with this batch."""
        twin: Scenario = Scenario.__new__(Scenario)
        twin.original, twin.budget, twin._network = self.original, self.budget, self._network
        twin.interventions, twin.policies = self.interventions, self.policies
        twin.tables, twin.structure, twin.findings = self.tables, self.structure, self.findings
        twin.observed, twin.weights, twin.measured = self.observed, self.weights, self.measured
        twin.contradictory, twin.extras, twin.batch = self.contradictory, self.extras, batch
        return twin

    @property
    def network(self) -> Network:
        """The original with its tables replaced, for those who look at nodes. No query needs it."""
        if self._network is None:
            nodes = self.original.nodes
            changed = [*self.policies, *[forced(nodes[a.node], a) for a in self.interventions]]
            self._network = self.original.with_nodes(changed) if changed else self.original
        network: Network = self._network
        return network

    @property
    def log_ceiling(self) -> float:
        """Of P(findings). Only a density or a likelihood takes it above 1; rounding must not."""
        largest = max([w.max() for own in self.weights.values() for w in own], default=0)
        return math.inf if self.measured or largest > 1 else 0.0

    @cython.ccall
    def relevant(self, asked: Sequence[Iterable[int]] = ()) -> list[int]:
        """The ancestors of the findings, of the columns and of these variables."""
        groups = [*asked, self.observed, self.weights, self.measured]
        if self.batch:
            groups.append(self.batch.columns)
        if self.extras:
            variables = self.structure.variables
            used = [
                self.extras[v - len(variables)]
                for own in groups
                for v in own
                if v >= len(variables)
            ]
            groups.append([variables[name] for name in mentioned(*used)])
        return self.structure.ancestry(groups)

    def with_findings(self, findings: Iterable[Finding]) -> "Scenario":
        """The same network, interventions, batch and budget, with these findings instead."""
        twin = self.within(self.batch)
        twin._enter(tuple(findings))
        return twin

    def adding(self, *findings: Finding) -> "Scenario":
        return self.with_findings(self.findings + findings)

    def asking(self, *extras: Event | Function) -> tuple["Scenario", range]:
        """A copy in which these are variables, and those. An event holds in its first state."""
        twin = self.within(self.batch)
        first = len(self.structure.names) + len(self.extras)
        twin.extras = self.extras + extras
        return twin, range(first, first + len(extras))

    def over(
        self, columns: Columns | None = None, rows: Mapping[str, Array] | None = None
    ) -> "Scenario":
        """This scenario for each row of a batch. Its own findings hold in every row.

        Args:
            columns: by node, a finding for each row.
            rows: by node, its `distribution.rows` for each row, as from `Recipe.batch`.
        """
        columns, rows, variables = columns or {}, rows or {}, self.structure.variables
        given = [*columns.values(), *rows.values()]
        if not given:
            return self
        by_variable = {variables[name]: column for name, column in columns.items()}
        for variable in by_variable.keys() & self.measured.keys():
            raise QueryError(f"`{self.structure.names[variable]}` has both a column and a reading")
        gappy = [
            variable
            for variable, column in by_variable.items()
            if not column.min(initial=0) > (-np.inf if variable in self.structure.inputs else BLANK)
        ]
        are_set = {action.node for action in self.interventions}
        numbers = {
            variables[n]: own for n, own in rows.items() if n in variables and n not in are_set
        }
        return self.within(Batch(len(given[0]), by_variable, frozenset(gappy), numbers))

    def weighing(self, variables: Iterable[int]) -> "Scenario":
        """Without a batch or findings, but with a likelihood of ones on each of these."""
        twin = self.within(None)
        twin.observed, twin.contradictory = {}, False
        twin.weights = {variable: [] for variable in variables}
        return twin

    def knowing(
        self, observed: dict[int, int], weights: dict[int, list[Array]] | None = None
    ) -> "Scenario":
        """A copy with these states, and perhaps these likelihoods, in place of its own."""
        twin = self.within(self.batch)
        twin.observed, twin.weights = observed, self.weights if weights is None else weights
        return twin

    def part(self, rows: NDArray[np.intp]) -> "Scenario":
        """Some rows of the batch. A column that they all agree on becomes a finding or goes."""
        assert self.batch
        batch, columns = self.batch, {}
        twin = self.within(None)
        twin.observed, twin.measured = dict(self.observed), dict(self.measured)
        for variable, column in batch.columns.items():
            value = column.item(rows[0])
            if len(rows) > 1 and len(set((own := column[rows]).tolist())) > 1:
                columns[variable] = own
            elif variable in self.structure.inputs:
                if not math.isnan(value):
                    twin.measured[variable] = value
            elif value != BLANK and twin.observed.setdefault(variable, value) != value:
                twin.contradictory = True
        if len(rows) > 1 or batch.rows:
            numbers = {variable: own[rows] for variable, own in batch.rows.items()}
            twin.batch = Batch(len(rows), columns, batch.gappy.intersection(columns), numbers)
        return twin


def forced(node: Node, action: Action) -> Node:
    """The node as an intervention leaves it."""
    own: Gaussian | Table
    if isinstance(action, Reading):
        own = Gaussian((), [action.value, 0])
    elif isinstance(action, Weighted):
        own = Table(action.weights / action.weights.sum())
    else:
        own = Table(np.arange(len(node.states)) == action.state)
    return node._replace(parents=(), distribution=own, tie="")
