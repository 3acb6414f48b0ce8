"""What to expect of a sum of terms: in all, and in each state of some nodes."""

import math
import sys
from collections.abc import Callable, Sequence
from operator import add
from typing import Any, NamedTuple, TypeVar

import cython
import numpy as np

from bnet.engine import LOG, Array, Scope
from bnet.errors import EvidenceError
from bnet.inference.answers import Answer
from bnet.inference.batches import parts, row_count
from bnet.inference.conflicts import impossible
from bnet.inference.gaussian.groups import Correlated
from bnet.inference.requests import Payoff, Request
from bnet.inference.run import run
from bnet.inference.scenarios import Scenario
from bnet.model import Function, Helper, Term
from bnet.native.types import Floats, Int, ReadOnlyFloats, exp, floats_in, log, read_floats, zeroed
from bnet.results.numerics import refusing_overflow

T = TypeVar("T")

_NOTHING = (Term((), np.zeros(())),)
_INFINITY = cython.declare(cython.double, math.inf)
_LOG_LARGEST = cython.declare(cython.double, math.log(sys.float_info.max))


class Breakdown(NamedTuple):
    """The last two have a list for each group of nodes, along the combinations of its states."""

    terms: list[float]  # the expectation of each
    logs: list[list[float]]  # ln P(states | findings), but for a constant
    stakes: list[list[float]]  # the gains to expect given the states, and then the losses


@cython.ccall
def refuse_skipped(case: Scenario, terms: Sequence[Any]) -> cython.void:
    """An intervention on a computed node cannot reach the terms that read its formula."""
    for action in case.interventions:
        if [term for term in terms if action.node in term.skips]:
            raise EvidenceError(
                f"`{action.node}` cannot be set, since a mean or a utility reads its formula",
                help=f"give it `bins`, or write `midpoint({action.node})` there",
            )


@cython.ccall
def payoffs(case: Scenario, terms: Sequence[Term]) -> tuple[Scenario, list[Payoff]]:
    """The terms over variables, and the scenario in which those exist.

    A term's values may start with an axis for the rows of a batch.
    """
    refuse_skipped(case, terms)
    nodes = case.structure.variables
    extras: dict[Function, int] = {}
    if functions := {a: None for term in terms for a in term.axes if not isinstance(a, str)}:
        case, variables = case.asking(*functions)
        extras = dict(zip(functions, variables))
    found = [
        Payoff(
            tuple([nodes[axis] if isinstance(axis, str) else extras[axis] for axis in axes]),
            values.transpose(*range(1, values.ndim), 0) if values.ndim > len(axes) else values,
            () if times is None else (nodes[times],),
        )
        for axes, values, times, _ in terms
    ]
    for term, payoff in zip(terms, found) if functions else ():
        if helpers := [name for name in term.nodes if type(name) is Helper]:
            from bnet.inference.pieces import refuse_narrowed  # it imports the compiler

            refuse_narrowed(case, helpers, payoff if payoff.scope[1:] else None)
    return case, found


def _in_shares(solve: Callable[..., T], terms: Sequence[Term], *others: Any) -> list[T]:
    """For all the terms at once, unless their cut-offs on linked Gaussian nodes forbid that."""
    try:
        return [solve(terms, *others)]
    except Correlated:
        if len(terms) < 2:
            raise
    half = len(terms) // 2
    return _in_shares(solve, terms[:half], *others) + _in_shares(solve, terms[half:], *others)


@cython.cfunc
def _row_means(answer: Answer, payoff: Payoff) -> list[float]:
    """NaN where the findings are impossible."""
    row: Int
    cell: Int
    scope, values = answer.graph.reading(payoff.scope + payoff.times), answer.graph.amounts(payoff)
    cells: Int = answer.graph.cells(scope)
    rows: Int = answer.rows
    width: Int = rows if values.size > cells else 1
    amounts: ReadOnlyFloats = read_floats(values := values.flatten(), cells * width)
    weights: ReadOnlyFloats = answer.floats(scope, 0)
    if answer.semiring is LOG:
        plain = LOG.proportions(answer.open_table(scope).reshape(cells, rows), axis=0)
        weights = read_floats(plain, cells * rows)
    means: list[float] = []
    for row in range(rows):
        total: float = 0
        mean: float = 0
        for cell in range(cells):
            total += weights[cell * rows + row]
        for cell in range(cells if total else 0):
            mean += weights[cell * rows + row] / total * amounts[cell * width + row % width]
        means.append(mean if total else math.nan)
    return means


def _share_of_means(terms: Sequence[Term], case: Scenario) -> Array:
    asked, own = payoffs(case, terms)
    means = np.empty((len(own), row_count(case)))
    for rows, answer in parts(asked, Request(_readings(own))):
        for number, payoff in enumerate(own):
            means[number, rows] = _row_means(answer, payoff.of_rows(rows))
    return means


@cython.cfunc
def _readings(own: list[Payoff]) -> tuple[Scope, ...]:
    return tuple([payoff.scope + payoff.times for payoff in own])


def _means(case: Scenario, terms: Sequence[Term]) -> Array:
    """By term and by row; NaN where the findings are impossible."""
    return np.concatenate(_in_shares(_share_of_means, terms or _NOTHING, case))


def batch_expectations(case: Scenario, terms: Sequence[Term]) -> Array:
    """By row; NaN where the findings are impossible."""
    means = _means(case, terms)
    with refusing_overflow():
        return np.asarray(means.sum(axis=0))


def term_expectations(case: Scenario, terms: Sequence[Term]) -> Array:
    """The expectation of each term, given the findings."""
    means = _means(case, terms)[:, 0]
    if math.isnan(means[0]):
        raise impossible(case)
    return means[: len(terms)]


def expectation(case: Scenario, terms: Sequence[Term]) -> float:
    means = term_expectations(case, terms).tolist()
    with refusing_overflow():
        return math.fsum(means)


@cython.cfunc
def _scope(case: Scenario, names: Sequence[str]) -> tuple[int, ...]:
    return tuple([case.structure.variables[name] for name in names])


@cython.cfunc
def _add_stakes(answer: Answer, scope: Scope, out: Floats, first: Int, rows: Int) -> cython.void:
    """Add the gains and the losses to expect: by side, by row from the `first` on, and by state.

    Both are 0 where the states are impossible.
    """
    side: Int
    cell: Int
    row: Int
    cells: Int = answer.graph.cells(scope)
    is_log: cython.bint = answer.semiring is LOG
    wholes: ReadOnlyFloats = answer.floats(scope, 0)
    if not 0 <= first <= rows - answer.rows:
        raise ValueError("the rows are not those of the batch")
    for side in range(2):
        weighed: ReadOnlyFloats = answer.floats(scope, side + 1)
        for cell in range(cells):
            for row in range(answer.rows):
                part: float = weighed[cell * answer.rows + row]
                whole: float = wholes[cell * answer.rows + row]
                place: Int = (side * rows + first + row) * cells + cell
                if not is_log:
                    out[place] += part / whole if whole else 0
                elif whole > -_INFINITY:
                    out[place] += _INFINITY if part - whole > _LOG_LARGEST else exp(part - whole)


def _share_of_stakes(terms: Sequence[Term], case: Scenario, scope: Scope) -> Array:
    answer: Answer
    asked, own = payoffs(case, terms)
    count: Int = row_count(case)
    size: Int = 2 * count * math.prod([case.structure.sizes[variable] for variable in scope])
    found = np.zeros(size)
    for rows, answer in parts(asked, Request((scope,), utilities=own)) if own else ():
        _add_stakes(answer, scope, floats_in(found, 0, size), rows.start, count)
    return found


def stakes(case: Scenario, terms: Sequence[Term], by: Sequence[str]) -> Array:
    """The gains and the losses to expect: by side, by row and by the states of unobserved nodes.

    They are flat, and 0 where the states are impossible.
    """
    first, *rest = _in_shares(_share_of_stakes, terms, case, _scope(case, by))
    for other in rest:
        with refusing_overflow():
            first += other
    return first


def _share_of_breakdown(terms: Sequence[Term], case: Scenario, scopes: list[Scope]) -> Breakdown:
    place: Int
    asked, own = payoffs(case, terms)
    answer = run(asked, Request((*scopes, *_readings(own)), utilities=own if scopes else ()))
    if answer.log_total == -math.inf:
        raise impossible(case)
    found = Breakdown([_row_means(answer, payoff)[0] for payoff in own], [], [])
    for scope in scopes:
        count: Int = answer.graph.cells(scope)
        weights: ReadOnlyFloats = answer.floats(scope, 0)
        buffer = zeroed(2 * count)
        sides: Floats = floats_in(buffer, 0, 2 * count)
        _add_stakes(answer, scope, sides, 0, 1)
        logs, amounts = [], []
        for place in range(count):
            weight: float = weights[place]
            logs.append(weight if answer.semiring is LOG else log(weight) if weight else -_INFINITY)
        for place in range(2 * count):
            amounts.append(sides[place])
        found.logs.append(logs)
        found.stakes.append(amounts)
    return found


def breakdown(case: Scenario, terms: Sequence[Term], groups: Sequence[Sequence[str]]) -> Breakdown:
    """One elimination serves all the terms and all the groups, whose nodes are unobserved."""
    scopes = [_scope(case, names) for names in groups]
    whole, *rest = _in_shares(_share_of_breakdown, terms or _NOTHING, case, scopes)
    for share in rest:
        whole.terms.extend(share.terms)
        whole.stakes[:] = [list(map(add, a, b)) for a, b in zip(whole.stakes, share.stakes)]
    return whole
