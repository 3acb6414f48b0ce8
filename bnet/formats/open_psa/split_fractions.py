"""The expressions that paths collect, as nodes which say what way a fork is taken."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from bnet.formats.markup import Element
from bnet.formats.open_psa.constructs import Construct, Untaken
from bnet.formats.open_psa.expressions import ONE, Expressions, digits_of
from bnet.formats.open_psa.formulas import FAILED
from bnet.formats.open_psa.nodes import Nodes
from bnet.model import ROW_TOLERANCE, Event, In
from bnet.printing.trees import chain, infix
from bnet.syntax.tree import Expression

_ROUNDING = 1e-14
_NEITHER = "no path"  # no state of a path can have a space


@dataclass(eq=False)
class Leg:
    """What is collected from one fork or junction to the next."""

    element: Element
    state: str = ""  # of the functional event, if it starts at a fork
    conditions: list[Event] = field(default_factory=list)
    fractions: list[Expression] = field(default_factory=list)
    is_exclusive: bool = False  # its fork's formulas or fractions tell it from the other legs


def divide(forks: Sequence[tuple[str, Sequence[Leg]]], nodes: Nodes, names: Expressions) -> None:
    """Turns each leg's fractions into one more condition. Each fork comes with a name."""
    shares = {leg: chain("*", leg.fractions) for _, legs in forks for leg in legs if leg.fractions}
    values = dict(zip(shares, names.values([(own, leg.element) for leg, own in shares.items()])))
    for name, all_legs in forks:
        # The lowest path is the failure, which is a node's first state.
        legs = [leg for leg in reversed(all_legs) if leg in shares]
        own, numbers = [shares[leg] for leg in legs], [values[leg] for leg in legs]
        left = 1 - math.fsum(numbers)
        is_whole = len(legs) > 1 and _is_whole(own, abs(left) <= ROW_TOLERANCE * numbers[-1])
        is_one = len(legs) > 1 and min(numbers) >= 0 and (is_whole or left >= -_ROUNDING)
        is_told = all(leg.conditions for leg in all_legs) or (is_one and len(legs) == len(all_legs))
        for leg in all_legs:
            leg.is_exclusive = is_told
        if is_one:
            states = (*[leg.state for leg in legs], *[_NEITHER] * (not is_whole))
            node = Construct(names.unused(name), legs[-1].element, ())
            nodes.add_basic(
                node, tuple(own[: len(states) - 1]), "The way that a fork takes", states
            )
            for place, leg in enumerate(legs):
                leg.conditions.append(In(node.name, frozenset([place])))
            continue
        for leg in legs:
            node = Construct(names.unused(f"{name}_{leg.state or 'fraction'}"), leg.element, ())
            leg.conditions.append(In(node.name, FAILED))
            if 0 <= values[leg] <= 1:
                nodes.add_basic(node, (shares[leg],), "The fraction that a path collects")
            else:
                message = f"bnet collects only probabilities, and this path's is {values[leg]:.6g}"
                nodes.refuse(node, Untaken(message, leg.element, "give a frequency a shorter unit"))


def _is_whole(shares: list[Expression], adds_up: bool) -> bool:
    """Whether they add up to 1 for any values of the parameters."""
    if all(map(digits_of, shares)):
        return adds_up
    first, second, *others = shares
    return not others and (first == infix(ONE, "-", second) or second == infix(ONE, "-", first))
