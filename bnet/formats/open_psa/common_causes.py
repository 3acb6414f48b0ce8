"""Common-cause groups, as independent events: one for each set that fails together."""

import math
from itertools import combinations
from typing import NamedTuple

from bnet.formats.markup import Element
from bnet.formats.open_psa.constructs import (
    Construct,
    attribute,
    contents,
    whole_number,
)
from bnet.formats.open_psa.expressions import NUMBER, ONE, Expressions
from bnet.model import (
    ROW_TOLERANCE,
)
from bnet.printing import trees
from bnet.printing.trees import chain, infix, numeral
from bnet.syntax.source import Fault
from bnet.syntax.tree import Expression

MAX_CAUSES = 10_000
_FACTORS = {"beta-factor": "beta", "MGL": "rho{}", "alpha-factor": "alpha{}", "phi-factor": "phi{}"}


class Cause(NamedTuple):
    name: str
    members: tuple[str, ...]
    probability: Expression


def causes(group: Construct, members: list[str], expressions: Expressions) -> list[Cause]:
    element, size = group.element, len(members)
    model = attribute(element, "model")
    if model not in _FACTORS:
        message = f"bnet does not know the common-cause model `{model}`"
        raise Fault("unsupported", message, element, f"it knows {', '.join(_FACTORS)}")
    distributions = list(element.all("distribution"))
    if size < 2 or len(distributions) != 1:
        message = "a common-cause group needs two members or more, and one <distribution>"
        raise Fault("xml", message, element)
    total = expressions.parameter(contents(distributions[0])[0], group, "total")
    factors = {
        level: expressions.parameter(value, group, _FACTORS[model].format(level))
        for level, value in _factors(element, model, size).items()
    }
    shares = _shares(model, factors, size)
    if (count := sum([math.comb(size, level) for level in shares])) > MAX_CAUSES:
        message = f"this group has {min(count, 1e300):.3g} causes, and the limit is {MAX_CAUSES:,}"
        raise Fault("too-large", message, element)
    found = []
    for level, share in shares.items():
        for struck in combinations(members, level):
            name = "_".join(struck) + ("_alone" if level == 1 else "_together")
            name = expressions.unused(f"{group.name}_together" if level == size else name)
            found.append(Cause(name, struck, infix(share, "*", total)))
    return found


def _factors(group: Element, model: str, size: int) -> dict[int, Element]:
    """Each factor's expression, by the number of members that fail together."""
    elements = [*group.all("factor"), *group.below("factors", "factor")]
    if model == "beta-factor":
        if len(elements) != 1:
            raise Fault("xml", "the beta-factor model takes one factor", group)
        return {size: contents(elements[0])[0]}
    first, factors = 2 if model == "MGL" else 1, {}
    level = first - 1
    for element in elements:
        level = whole_number(element, "level") if "level" in element.attributes else level + 1
        factors[level] = contents(element)[0]
    levels = list(range(first, first + len(elements)))
    if not levels or sorted(factors) != levels or levels[-1] > size:
        message = f"the factors of this group need the levels from {first} up, to {size} at most"
        raise Fault("xml", message, group)
    values = [factor.attributes.get("value", "") for factor in factors.values()]
    if model == "phi-factor" and all(map(NUMBER.fullmatch, values)):
        whole = sum(map(float, values))
        if not abs(whole - 1) <= ROW_TOLERANCE:
            raise Fault("row", f"the phi factors add up to {whole:.10g}, not 1", group)
    return dict(sorted(factors.items()))


def _shares(model: str, factors: dict[int, Expression], size: int) -> dict[int, Expression]:
    """The probability of one cause of each level, as a share of a member's total."""
    if model == "beta-factor":
        return {1: infix(ONE, "-", factors[size]), size: factors[size]}
    if model == "phi-factor":
        return factors
    shares = {}
    alphas = {k: x if k == 1 else infix(trees.number(k), "*", x) for k, x in factors.items()}
    for level in range(1, max(factors) + 1):
        if model == "MGL":
            parts = [factors[k] for k in range(2, level + 1)]
            parts += [infix(ONE, "-", factors[level + 1])] if level + 1 in factors else []
            share = chain("*", parts)
        else:
            share = infix(alphas[level], "/", chain("+", list(alphas.values())))
        ways = math.comb(size - 1, level - 1)
        shares[level] = share if ways == 1 else infix(share, "/", numeral(str(ways)))
    return shares
