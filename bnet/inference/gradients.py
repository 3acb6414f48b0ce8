"""Exact derivatives by the model's numbers, from the adjoints of the reverse pass.

Each probability counts as free, so its derivative only means something along changes that keep
its row's sum. Along those, the nodes that are left out have no effect.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from bnet.engine import Array
from bnet.findings.kinds import Finding, Holds, Weighted
from bnet.inference.answers import Answer
from bnet.inference.conflicts import impossible
from bnet.inference.counts import family_scatter
from bnet.inference.events import literal, split_probability
from bnet.inference.expectations import payoffs, term_expectations
from bnet.inference.requests import Request
from bnet.inference.run import run
from bnet.inference.scenarios import Scenario
from bnet.model import Event, NoisyMax, Not, Table, Term
from bnet.results.numerics import refusing_overflow, without_rounding

# A Gaussian node with less than this share of noise leaves its derivatives no digits.
_LEAST_NOISE = 1e-9

Slopes: TypeAlias = dict[str, Array]  # by node, like its `distribution.rows`


class Gradients(NamedTuple):
    """A node that is left out has no effect. NaN stands where there is no exact derivative."""

    value: float
    rows: Slopes
    relative: Slopes  # of ln |value|, which still hold when that is below the range of floats
    # Of the terms whose differences are `relative`, or `rows` if the value is 0.
    sizes: Mapping[str, Array] = {}


def log_gradients(case: Scenario) -> tuple[float, Slopes] | None:
    """ln P(findings) and its derivatives; None if they are impossible."""
    answer = run(case, Request(derivatives=True))
    return (answer.log_total, total_slopes(answer)) if answer.log_total > -math.inf else None


def total_share(answer: Answer, direction: int) -> Any:
    """The total in a direction, over P(findings)."""
    return answer.ratio(answer.open_table((), direction), answer.open_table(())).item()


@np.errstate(all="ignore")
def total_slopes(answer: Answer, direction: int = 0) -> Slopes:
    """The derivatives of the total in a direction, over P(findings)."""
    case, graph, found = answer.case, answer.graph, Slopes()
    names, unused = case.structure.names, total_share(answer, direction)
    for variable in graph.relevant:
        if isinstance(gate := case.structure.gates.get(variable), NoisyMax):
            found[names[variable]] = np.full(gate.rows.shape, unused)  # for a row without link
    for variable, slope in answer.slopes(direction):
        if (link := graph.links.get(variable)) and link.noise:
            found[names[link.noise[0]]][link.noise[1]] = link.gradient(slope)
        else:
            found[names[variable]] = slope.reshape(-1, graph.sizes[variable])
    forced = {case.structure.variables[action.node] for action in case.interventions}
    for variable in graph.group_of:
        if variable not in forced:
            found[names[variable]] = _gaussian_slopes(answer, variable, direction)
    for action in case.interventions:
        found.pop(action.node, None)
    return found


def _gaussian_slopes(answer: Answer, variable: int, direction: int) -> Array:
    """By Fisher's identity, these are the posterior means of the slopes of the log density."""
    case = answer.case
    rows = case.tables[variable].reshape(-1, len(case.structure.inputs[variable]) + 2)
    weight, mean, scatter = family_scatter(answer, variable, np.ones(1), direction)
    signs, variance = np.column_stack([-rows[:, 1:-1], np.ones(len(rows))]), rows[:, -1]
    residual = (signs * mean).sum(axis=1) - rows[:, 0]
    crossed = np.einsum("rab,rb->ra", scatter, signs)
    squares = (crossed * signs).sum(axis=1) + weight * residual**2
    by_weights = crossed[:, :-1] + (weight * residual)[:, None] * mean[:, :-1]
    slopes = np.column_stack([weight * residual, by_weights, (squares / variance - weight) / 2])
    slopes /= variance[:, None]
    spread = (signs**2 * np.einsum("raa->ra", scatter)).sum(axis=1)
    slopes[~(weight * variance > _LEAST_NOISE * spread)] = np.nan
    slopes[weight == 0] = 0
    return slopes


@np.errstate(all="ignore")
def event_gradients(case: Scenario, event: Event) -> Gradients:
    """P(event | findings) with its derivatives."""
    holds, fails = [log_gradients(case.adding(_assuming(case, s))) for s in (event, Not(event))]
    if holds and fails:
        logs, sides = np.array([holds[0], fails[0]]), (holds[1], fails[1])
        value, rest = split_probability(logs), split_probability(logs[::-1])
        slopes = _differences(case, *sides, *sides)
        return _scaled(value, slopes, value * rest, rest, _sizes(*sides, rest))
    # A certain event can still be moved, by an entry that is 0.
    certain, whole = holds or fails, log_gradients(case)
    if not (certain and whole):
        raise impossible(case)
    value, sides = float(bool(holds)), (certain[1], whole[1])
    return _scaled(value, _differences(case, *sides, *sides), 1 if holds else -1, value, {})


@np.errstate(all="ignore")
def expectation_gradients(case: Scenario, terms: Sequence[Term]) -> Gradients:
    """The expectation of a sum of terms with its derivatives. The terms' own values stay fixed.

    Gains and losses count from each term's mean, so that no large common amount has to cancel.
    """
    means = term_expectations(case, terms).tolist()
    with refusing_overflow():
        value = math.fsum(means)
    asked, own = payoffs(case, terms)
    own = [replace(p, less=mean) for p, mean in zip(own, means) if p.times or np.ptp(p.values)]
    if not own:
        return Gradients(value, {}, {})
    answer = run(asked, Request(derivatives=True, utilities=own))
    # By the quotient rule, (G - L) / P has the slope (G' + P' L / P) / P - (L' + P' G / P) / P.
    chance = total_slopes(answer)
    rises = _plus(total_slopes(answer, 1), total_share(answer, 2), chance)
    falls = _plus(total_slopes(answer, 2), total_share(answer, 1), chance)
    slopes, graph = _differences(case, rises, falls, chance, chance), answer.graph
    # The Gaussian nodes whose means the terms read also move the terms themselves.
    for group in {graph.group_of[variable] for payoff in own for variable in payoff.times}:
        members = [case.structure.names[member] for member in graph.groups[group].members]
        for name in slopes.keys() & members:
            slopes[name][:] = np.nan
    sizes = _sizes(rises, falls, 1 / (abs(value) or 1))
    return _scaled(value, slopes, 1, 1 / value if value else 0, sizes)


def _plus(first: Slopes, weight: float, second: Slopes) -> Slopes:
    return {name: own + weight * second[name] for name, own in first.items()}


def _sizes(first: Slopes, second: Slopes, scale: float) -> Slopes:
    return {name: scale * (abs(own) + np.abs(second.get(name, 0))) for name, own in first.items()}


def _scaled(
    value: float, slopes: Slopes, plain: float, relative: float, sizes: Slopes
) -> Gradients:
    rows, shares = ({n: scale * own for n, own in slopes.items()} for scale in (plain, relative))
    return Gradients(value, rows, shares, sizes)


def _assuming(case: Scenario, event: Event) -> Finding:
    asked = literal(case, event)
    if asked.case is not case:
        return Holds("", event)
    return Weighted("", case.structure.names[asked.variable], asked.holds.astype(float))


def _differences(case: Scenario, first: Slopes, second: Slopes, *chances: Slopes) -> Slopes:
    """`chances` has the slopes of ln P(findings) for each of the two."""
    rows = {}
    for name, own in first.items():
        other = second.get(name, np.zeros(()))
        rows[name] = gap = without_rounding(own - other, abs(own) + abs(other))
        numbers = case.tables.nodes[case.structure.variables[name]].distribution
        if isinstance(numbers, Table | NoisyMax) and name in second:
            # Each outcome uses one entry of a table, and one of each row of a noisy gate. An
            # entry that is nearly always used has large slopes that cancel, so its difference
            # comes from those of the others.
            shape = (1, -1) if isinstance(numbers, Table) else gap.shape
            entries, flat = numbers.rows.reshape(shape), gap.reshape(shape)
            usual = entries * np.minimum(*[each[name] for each in chances]).reshape(shape) > 0.5
            if usual.any():
                others = np.where(usual | (entries == 0), 0, entries * flat).sum(1, keepdims=True)
                rows[name] = np.where(usual, -others / entries, flat).reshape(gap.shape)
    return rows
