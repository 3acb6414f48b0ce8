"""Describes how a query would be answered, without running it."""

from typing import NamedTuple, Unpack

from bnet.analysis.targets import asked
from bnet.diagnostics import listing
from bnet.engine import Job, Ordering
from bnet.engine.problem import HOPELESS
from bnet.findings.conditions import Options
from bnet.findings.parsing import Given
from bnet.inference.joints import joint_scope
from bnet.inference.marginals import marginal_tasks
from bnet.inference.requests import Request
from bnet.inference.run import Task
from bnet.model import Network
from bnet.model.names import Names
from bnet.numerals import bytes_text, counted
from bnet.report import Block, Grid, Records, Report


class Size(NamedTuple):
    variables: int  # a gate's helper variables count too
    tables: int
    cells: int

    def __str__(self) -> str:
        return ", ".join(map(counted, self, ("variable", "table", "cell")))


class QueryPlan(NamedTuple):
    """What a query would cost. If it takes several eliminations, the figures cover them all.

    >>> found = bnet.plan(bnet.load("networks/diagnosis.bn"), "Flu", "Fever=yes")
    >>> found.within_budget, found.eliminations
    (True, 1)
    """

    order: list[str]  # the nodes, in the order of their elimination
    eliminations: int
    steps: int
    operations: int
    peak_bytes: int
    largest_table: int  # in cells
    slices: int
    sliced: list[str]
    pruned: Size  # what is left of the network for this question
    simplified: Size  # and what is left after using its zeros and equal states
    operations_unsimplified: float | None  # by a greedy order; None when nothing was simplified
    max_operations: float
    max_memory: float
    nodes: int  # in the whole network

    @property
    def within_budget(self) -> bool:
        return self.operations <= self.max_operations and self.peak_bytes <= self.max_memory

    def report(self) -> Report:
        data = {**self._asdict(), "within_budget": self.within_budget}
        flat = {k: v for k, v in data.items() if not isinstance(v, list | Size) and k != "nodes"}
        return Report(
            lambda: {k: v._asdict() if isinstance(v, Size) else v for k, v in data.items()},
            lambda: Records(list(flat), [list(flat.values())]),
            self._text,
        )

    def _repr_html_(self) -> str:
        return self.report().html()

    def _text(self) -> list[Block]:
        rows = [["network", counted(self.nodes, "node")], ["after pruning", str(self.pruned)]]
        work = f"{float(self.operations):.3g} operations in {counted(self.steps, 'step')}"
        if self.eliminations > 1:
            work += f" of {self.eliminations:,} eliminations"
        if (before := self.operations_unsimplified) is not None:
            rows.append(["after simplifying", str(self.simplified)])
            rows.append(["work before that", f"about {before:.1e} operations"])
        cells = self.largest_table
        budget = f"{self.max_operations:.3g} operations and {bytes_text(self.max_memory)}"
        rows += [
            ["work", work],
            ["largest table", f"{counted(cells, 'cell')} ({bytes_text(8 * cells)})"],
            ["peak memory", bytes_text(self.peak_bytes)],
            ["slices", f"{self.slices:,}, over {listing(self.sliced)}" if self.sliced else "none"],
            ["budget", f"{'within' if self.within_budget else 'OVER'} {budget}"],
            ["order", listing(self.order, 20) or "nothing to eliminate"],
        ]
        return [Grid(rows)]


def plan(
    network: Network,
    targets: Names = None,
    given: Given = None,
    *,
    joint: bool = False,
    **options: Unpack[Options],
) -> QueryPlan:
    """How a query would be answered and what it would cost, without running it.

    Args:
        network: The model.
        targets: The nodes to ask about. None means all, and an empty list plans `evidence`.
        given: The findings.
        joint: Whether to plan `joint` and not `query`.
        options: `likelihood`, `do`, `max_memory` and `max_operations`, as for `query`.

    >>> bnet.plan(bnet.load("networks/screening.bn"), "Condition", "Test=positive").within_budget
    True
    """
    case, (names,) = asked(network, given, options, targets)
    tasks = (
        [Task(case, Request((joint_scope(case, names),)))] if joint else marginal_tasks(case, names)
    )
    jobs = [task.job() for task in tasks]
    plans = [job.plan for job in jobs]
    node_of = {v: n for v, n in enumerate(case.structure.names) if n in case.original.declared}

    def unnamed(variable: int) -> str:
        return f"(inside a {'comparison' if variable < len(case.structure.names) else 'gate'})"

    return QueryPlan(
        order=list({node_of[v]: 0 for p in plans for v in p.eliminated if v in node_of}),
        eliminations=len(plans),
        steps=sum(len(p.steps) for p in plans),
        operations=round(sum(job.operations for job in jobs)),
        peak_bytes=max(job.peak_bytes for job in jobs),
        largest_table=max(job.usage.largest_table for job in jobs),
        slices=max(job.usage.count for job in jobs),
        sliced=list({node_of.get(v) or unnamed(v): 0 for job in jobs for v in job.usage.variables}),
        pruned=_size(jobs, simplified=False),
        simplified=_size(jobs, simplified=True),
        operations_unsimplified=sum(map(_unsimplified_operations, jobs))
        if any(job.simplified for job in jobs)
        else None,
        max_operations=case.budget.operations,
        max_memory=case.budget.memory,
        nodes=len(network.declared),
    )


def _size(jobs: list[Job], simplified: bool) -> Size:
    problems = [job.plan.problem if simplified else job.problem for job in jobs]
    return Size(
        sum(len(problem.variables) for problem in problems),
        sum(len(problem.scopes) for problem in problems),
        sum(problem.cells for problem in problems),
    )


def _unsimplified_operations(job: Job) -> float:
    """Roughly, by one greedy order."""
    if not job.simplified:
        return job.operations
    return min(Ordering(job.problem).cells, HOPELESS) * job.problem.passes()
