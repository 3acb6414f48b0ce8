"""Ranks options by cost and effect: which are dominated, and what each step up costs."""

from collections.abc import Hashable, Sequence
from typing import Literal, NamedTuple

from bnet.results.numerics import without_rounding


class Standing(NamedTuple):
    """An option against the last cheaper one that is not dominated.

    It is strictly dominated if another costs no more and does as much, and is better in one. It is
    extendedly dominated if that holds of a mix of two others.
    """

    icer: float | None = None  # None for the cheapest, and for one that is strictly dominated
    dominated: Literal[False, "strictly", "extendedly"] = False
    against: dict[str, str] | None = None
    extra_cost: float | None = None
    extra_effect: float | None = None


def standings(
    options: Sequence[tuple[Hashable, ...]], names: Sequence[dict[str, str]]
) -> tuple[list[int], list[Standing]]:
    """The options' places by rising cost within each group, and their standings in that order.

    Each option is its group, its cost and its effect. One without numbers comes last.
    """
    groups: dict[Hashable, dict[int, tuple[float, float]]] = {}
    unknown = []
    for place, (group, cost, effect) in enumerate(options):
        if isinstance(cost, float) and isinstance(effect, float):
            groups.setdefault(group, {})[place] = cost, effect
        else:
            unknown.append(place)
    found = {n: x for own in groups.values() for n, x in _ranked(own, names).items()}
    found |= dict.fromkeys(unknown, Standing())
    return [*found], [*found.values()]


def _ranked(
    points: dict[int, tuple[float, float]], names: Sequence[dict[str, str]]
) -> dict[int, Standing]:
    def step(start: int, end: int) -> list[float]:
        pairs = zip(points[start], points[end])
        return [float(without_rounding(b - a, abs(a) + abs(b))) for a, b in pairs]

    order = sorted(points, key=lambda n: (points[n][0], -points[n][1]))
    rising: list[int] = []  # each costs more than the last, and does more
    twins = {}  # by option, an earlier one with the same numbers
    for place in order:
        cost, effect = step(rising[-1], place) if rising else (1.0, 1.0)
        if effect > 0:
            rising[len(rising) - (not cost) :] = [place]
        elif not (cost or effect):
            twins[place] = rising[-1]
    frontier: list[int] = []
    for place in rising:
        while len(frontier) > 1:
            (cost, effect), (more, further) = step(*frontier[-2:]), step(frontier[-1], place)
            if without_rounding(cost / effect - more / further, 1e3 * cost / effect) <= 0:
                break
            frontier.pop()
        frontier.append(place)
    found: dict[int, Standing] = {}
    last, undominated, sound = None, {*frontier}, {*rising}
    for place in order:
        if place in twins:
            found[place] = found[twins[place]]
            continue
        found[place] = Standing(
            dominated=place not in undominated and ("extendedly" if place in sound else "strictly")
        )
        if last is not None:
            cost, effect = step(last, place)
            icer = cost / effect if place in sound else None
            found[place] = Standing(icer, found[place].dominated, names[last], cost, effect)
        last = place if place in undominated else last
    return found
