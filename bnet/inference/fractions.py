"""Answers as exact fractions, from the same plans."""

from collections.abc import Collection, Iterable, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bnet.engine import EXACT, Scope
from bnet.errors import QueryError, TooLarge
from bnet.inference.answers import Answer
from bnet.inference.conflicts import possible
from bnet.inference.events import literal
from bnet.inference.expectations import payoffs
from bnet.inference.factors import ExactRows
from bnet.inference.gradients import total_share, total_slopes
from bnet.inference.joints import joint_scope
from bnet.inference.requests import Payoff, Request
from bnet.inference.run import Task
from bnet.inference.scenarios import Scenario
from bnet.model import Event, Helper, Shares, Term

MAX_FRACTION_OPERATIONS = 2_000_000
MAX_FRACTION_DIGITS = 100_000


def _answer(
    case: Scenario, request: Request, rows_of: ExactRows, read: Iterable[str] = ()
) -> Answer:
    digits, in_pieces = 0.0, dict.fromkeys(read, "")

    def rows(name: str) -> NDArray[Any]:
        nonlocal digits
        own = case.tables.nodes[case.structure.variables[name]].distribution
        found = _exact_shares(name, own, in_pieces) if isinstance(own, Shares) else rows_of(name)
        digits += max(cell.denominator for cell in found.flat).bit_length() * 0.30103
        return found

    task = Task(case, request, EXACT, rows)
    for group in task.graph.groups:
        name = case.structure.names[group.members[0]]
        raise QueryError(f"the Gaussian node `{name}` bears on this, so the answer is no fraction")
    most = min(MAX_FRACTION_OPERATIONS, case.budget.operations)
    operations = task.job(case.budget._replace(operations=most)).operations
    # Reducing a fraction takes time in about the square of its digits.
    work = operations * max(1, digits / 1000) ** 1.5
    if work > MAX_FRACTION_OPERATIONS or digits > MAX_FRACTION_DIGITS:
        raise TooLarge(
            f"fractions would take {operations:.2g} operations on numbers of up to {digits:,.0f} "
            "digits, which is too much",
            help="without --fractions, the answer is exact up to rounding",
        )
    return possible(task.run())


def _exact_shares(name: str, own: Shares, in_pieces: dict[str, str]) -> NDArray[Any]:
    """One comparison is exact however its intervals are subdivided, but two together are not."""
    if not own.is_rational or any(in_pieces.setdefault(n, name) != name for n in own.in_pieces):
        raise QueryError(
            "intervals are subdivided for this answer, so it is no exact fraction",
            help="leave --fractions out",
        )
    states = range(own.rows.shape[1])
    return np.array([[Fraction(row.get(n, 0)) for n in states] for row in own.shares], object)


def _joint(answer: Answer, scope: Scope) -> NDArray[Any]:
    return EXACT.of(answer.joint(scope)[..., 0])


def fraction_joint(case: Scenario, names: Collection[str], rows_of: ExactRows) -> NDArray[Any]:
    """P(states, findings), with an axis for each node. `rows_of` is `Recipe.fractions`."""
    scope = joint_scope(case, names)
    return _joint(_answer(case, Request((scope,)), rows_of), scope)


def fraction_marginals(
    case: Scenario, names: Collection[str], rows_of: ExactRows
) -> dict[str, list[Fraction]]:
    scopes = [(case.structure.variables[name],) for name in names]
    answer = _answer(case, Request(tuple(scopes)), rows_of)
    tables = [_joint(answer, scope) for scope in scopes]
    return {name: (table / table.sum()).tolist() for name, table in zip(names, tables)}


def fraction_split(case: Scenario, event: Event, rows_of: ExactRows) -> tuple[Fraction, Fraction]:
    """P(event, findings) and P(not event, findings)."""
    case, variable, holds = literal(case, event)
    table = _joint(_answer(case, Request(((variable,),)), rows_of), (variable,))
    return Fraction(table[holds].sum()), Fraction(table[~holds].sum())


def fraction_expectation(case: Scenario, terms: Sequence[Term], rows_of: ExactRows) -> Fraction:
    """The terms' values must be fractions, or floats that a short decimal stands for."""
    case, own = payoffs(case, terms)
    scopes, times = [p.scope for p in own], [p.times for p in own if p.times]
    helpers = [name for term in terms for name in term.nodes if isinstance(name, Helper)]
    in_pieces = [name.recipe.operand.source for name in helpers if hasattr(name.recipe, "operand")]
    answer, total = _answer(case, Request((*scopes, *times)), rows_of, in_pieces), Fraction()
    for term, scope in zip(terms, scopes):
        table, values = _joint(answer, scope), np.frompyfunc(_written, 1, 1)(term.values)
        total += np.sum(table * values) / table.sum()
    return total


def fraction_gradients(
    case: Scenario, target: Event | Sequence[Term], rows_of: ExactRows
) -> dict[str, NDArray[Any]]:
    """The derivatives of a probability or a mean by `distribution.rows`, over it unless it is 0."""
    if isinstance(target, Sequence):
        case, own = payoffs(case, target)
    else:
        case, variable, holds = literal(case, target)
        own = [Payoff((variable,), holds.astype(float))]
    answer = _answer(case, Request(derivatives=True, utilities=own), rows_of)
    value = total_share(answer, 1) - total_share(answer, 2)
    chance, gains, losses = (total_slopes(answer, direction) for direction in range(3))
    return {n: (gains[n] - losses[n] - value * chance[n]) / (value or 1) for n in chance}


def _written(value: float | Fraction) -> Fraction:
    if not isinstance(value, float):
        return value
    if float(text := f"{value:.12g}") != value and not (value.is_integer() and abs(value) < 2**53):
        raise QueryError(f"the value {value!r} is known only after rounding, so it is no fraction")
    return Fraction(text) if float(text) == value else Fraction(value)
