"""What the uncertain parameters mean for a decision: how often an option wins, and what it is
worth to know them first.

Whoever knows some of the parameters picks, in each situation, the option that is the best on
average over the others. That average is a regression of each draw's exact stakes on what is known.
The strategy that follows is judged on draws that the regression has not seen, so noise cannot pass
for knowledge. The decisions are taken from the last to the first, as in backward induction.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from heapq import nlargest
from typing import Any, NamedTuple

import numpy as np

from bnet import progress
from bnet.analysis.parameters.priors import (
    REPLICATES,
    Points,
    draw_count,
    estimate,
    priors_of,
    require_all,
    two_draws,
)
from bnet.analysis.parameters.response import Response
from bnet.errors import QueryError, TooLarge, note
from bnet.findings.conditions import Options
from bnet.findings.parsing import Given
from bnet.inference import joint_posterior
from bnet.inference.batches import parts
from bnet.inference.choices import centred
from bnet.inference.conditioning import conditioned
from bnet.inference.expectations import stakes
from bnet.inference.requests import Request
from bnet.model import Array, MeanQuestion, Network, Node, Table
from bnet.results.numerics import ROUNDING

MAX_STAKES = 2**26  # draws, times the situations and options of all decisions, times parameters
MAX_PASSES = 2_000  # decisions after the first, times parameters
_MOST_SITUATIONS = 12
_MOST_REMEMBERED = 256  # situations of a decision, with all that it knows
_FORGOTTEN = "a decision that knows very much is taken to learn nothing of the parameters from it"
_MOST_KNOTS, _DRAWS_FOR_A_KNOT, _DRAWS_IN_A_TAIL = 17, 64, 4


class Choices(NamedTuple):
    """By option and situation, the share of the draws in which it is the best, and its error."""

    shares: dict[str, float]
    errors: dict[str, float]


def best_choices(response: Response) -> Callable[[Points], Choices]:
    """For the first open decision, in its likeliest situations."""
    network, first = response.network, response.induction.stages[-1]
    options, nodes = network.nodes[first.decision].states, network.nodes
    chances = (
        joint_posterior(response.written.scenario, first.situation) if first.situation else {(): 1}
    )
    likeliest = nlargest(_MOST_SITUATIONS, enumerate(chances.items()), lambda item: item[1][1])
    situations = {
        place: " if " * bool(states) + ", ".join(map("=".join, zip(first.situation, states)))
        for place, (states, chance) in likeliest
        if chance
    }
    count = math.prod([len(nodes[name].states) for name in first.situation])

    def at(draws: Points) -> Choices:
        chosen = np.full((len(next(iter(draws.values()))), len(situations)), -1)
        for variant in response.variants(draws, np.arange(len(chosen))):
            progress.report("Sampling", None)
            choices = variant.best_policies()[0].choices
            chosen[variant.places] = choices.reshape(-1, count)[:, [*situations]]
        require_all(chosen[:, 0] >= 0, draws, response.raise_fault)
        found = {
            option + where: estimate(np.mean, own == number)
            for own, where in zip(chosen.T, situations.values())
            for number, option in enumerate(options)
        }
        return Choices(*[{name: pair[side] for name, pair in found.items()} for side in (0, 1)])

    return at


def values_of_knowing(
    response: Response, draws: Points, names: Sequence[str]
) -> dict[str | None, tuple[float, float]]:
    """By parameter, largest first, the gain from knowing it; under None, from knowing them all.

    Each comes with its standard error.
    """
    situations, count = _situations(response), len(next(iter(draws.values())))
    shapes = {name: _shape(response.network, name, own) for name, own in situations.items()}
    if (passes := (len(shapes) - 1) * len(names)) > MAX_PASSES:
        raise TooLarge(
            f"it would take {passes:,} passes over the draws, and the limit is {MAX_PASSES:,}"
        )
    if (cells := count * len(names) * sum(map(math.prod, shapes.values()))) > MAX_STAKES:
        raise TooLarge(
            f"draws times parameters times situations is {cells:,}, over {MAX_STAKES:,}",
            help="lower --draws",
        )
    judges: list[Callable[[Array], Array]] = [_on_average, np.asarray]
    judges += [_regression(draws[name]) for name in names]
    # By judge and by decision: for each draw, the choice in each situation.
    later: list[dict[str, Any]] = [{} for _ in judges]
    worths = np.empty((len(judges), count))
    for decision, shape in reversed(shapes.items()):
        plans = later if later[0] else later[:1]
        found = _stakes(response, draws, situations, decision, plans)
        for number, judge in enumerate(judges):
            own = found[number % len(plans)].reshape(count, *shape)
            later[number][decision] = choices = judge(own).argmax(-1).astype(np.int32)
            worths[number] = np.take_along_axis(own, choices[..., None], -1).sum((1, 2))
    gains = worths[1:] - worths[0]
    gains[abs(gains) <= ROUNDING * abs(worths).max()] = 0
    (whole, error), *others = [estimate(np.mean, own) for own in gains]
    ranked = sorted(zip(names, others), key=lambda pair: -pair[1][0])
    clipped: dict[str | None, tuple[float, float]] = {
        name: (min(max(gain, 0.0), max(whole, 0.0)), own) for name, (gain, own) in ranked
    }
    return {None: (max(whole, 0.0), error), **clipped}


def sampled_values(
    network: Network, given: Given, options: Options, names: Sequence[str]
) -> dict[str | None, tuple[float, float]]:
    """The same from the draws that `uncertainty` takes by default."""
    priors, response = priors_of(network), Response(network, None, given, options)
    for name in [name for name in names if name not in priors]:
        hint = f"give it a distribution, as in `param {name} = 0.9 ~ beta(46, 6)`"
        raise QueryError(f"`{name}` is not uncertain, so knowing it is worth nothing", help=hint)
    if not response.induction.stages:
        return dict.fromkeys(names, (0.0, 0.0))
    count = draw_count(None, len(priors), all(map(response.can_batch, priors)))
    return values_of_knowing(response, two_draws(priors, count, 1)[0], names)


def _situations(response: Response) -> dict[str, tuple[str, ...]]:
    """What each open decision goes by, from the first to the last.

    What is of no use when the parameters are known may tell something about them when they are not.
    """
    network, settled = response.network, response.written.scenario.observed
    variables = response.written.scenario.structure.variables
    remembered: dict[str, frozenset[str]] = {}
    for node in map(network.nodes.__getitem__, network.order):
        known = frozenset[str]().union(*[remembered[parent] for parent in node.parents])
        remembered[node.name] = (
            known | {node.name, *node.parents} if node.name in network.decisions else known
        )
    found = {}
    for stage in reversed(response.induction.stages):
        known = remembered[stage.decision] | {*stage.situation}
        names = [n for n in network.order if n in known and network.nodes[n].states]
        found[stage.decision] = tuple(
            [n for n in names if variables[n] not in settled and n != stage.decision]
        )
        if _shape(network, stage.decision, found[stage.decision])[0] > _MOST_REMEMBERED:
            if len(found[stage.decision]) > len(stage.situation):
                note(_FORGOTTEN)
            found[stage.decision] = stage.situation
    return found


def _shape(network: Network, decision: str, situation: Sequence[str]) -> tuple[int, int]:
    *sizes, options = [len(network.nodes[name].states) for name in (*situation, decision)]
    return math.prod(sizes), options


def _stakes(
    response: Response,
    draws: Points,
    situations: Mapping[str, tuple[str, ...]],
    decision: str,
    plans: Sequence[Mapping[str, Any]],
) -> Array:
    """By plan for the later decisions, by draw, and by situation and option: the situation's
    probability times the utility to expect. Earlier decisions are taken at random.
    """
    names, count = (*situations[decision], decision), len(next(iter(draws.values())))
    shape = _shape(response.network, decision, situations[decision])
    found = np.full((len(plans), count, math.prod(shape)), np.nan)
    for own, rows, places in response.variants(draws, np.arange(count)):
        progress.report("Valuing the parameters", None)
        question = own.asked[1]
        assert isinstance(question, MeanQuestion)
        # A constant moves all options alike, and would only add noise to the regression.
        terms = [centred(term) for term in question.with_rows(rows).terms]
        base = conditioned(
            own.network, own.conditions, [*_at_random(own.network, situations, plans[0])]
        )
        scope = tuple([base.structure.variables[name] for name in names])
        for number, plan in enumerate(plans):
            tables = {
                name: np.eye(len(own.network.nodes[name].states))[x[places]]
                for name, x in plan.items()
            }
            case = base.over(rows={**rows, **tables})
            gains, losses = stakes(case, terms, names).reshape(2, -1, math.prod(shape))
            for part, answer in parts(case, Request((scope,))) if not number else ():
                joint = answer.posterior(answer.joint(scope))
                found[:, places[part] if case.batch else places] = joint.reshape(
                    -1, joint.shape[-1]
                ).T
            found[number, places] *= shape[1] * (gains - losses)
    require_all(~np.isnan(found[0, :, 0]), draws, response.raise_fault)
    return found


def _at_random(
    network: Network, situations: Mapping[str, tuple[str, ...]], later: Mapping[str, Any]
) -> Iterator[Node]:
    """The open decisions as tables. Those of the `later` ones are there to be replaced."""
    for name, situation in situations.items():
        parents = situation if name in later else ()
        shape = _shape(network, name, parents)
        yield network.nodes[name]._replace(
            parents=parents, distribution=Table(np.full(shape, 1 / shape[1]))
        )


def _on_average(stakes: Array) -> Array:
    return np.broadcast_to(stakes.mean(0), stakes.shape)


def _regression(values: Array) -> Callable[[Array], Array]:
    """On a broken line through quantiles of a parameter. Each replicate gets the others' fit."""

    def fitted(stakes: Array) -> Array:
        count = max(2, min(_MOST_KNOTS, len(values) // _DRAWS_FOR_A_KNOT))
        # A choice may turn only in a far tail, so the outer steps are halved on toward both ends.
        outer = 0.5 ** np.arange(1, math.log2(len(values) / _DRAWS_IN_A_TAIL / (count - 1)))
        levels = np.concatenate([np.arange(count), outer, count - 1 - outer]) / (count - 1)
        knots = np.unique(np.quantile(values, levels))
        hats = np.stack([np.interp(values, knots, peak) for peak in np.eye(len(knots))], -1)
        bases = hats.reshape(REPLICATES, -1, len(knots))
        targets = (stakes - stakes[..., :1]).reshape(*bases.shape[:2], -1)
        squares, products = bases.swapaxes(1, 2) @ bases, bases.swapaxes(1, 2) @ targets
        weights = np.linalg.pinv(squares.sum(0) - squares) @ (products.sum(0) - products)
        return np.asarray(bases @ weights).reshape(stakes.shape)

    return fitted
