"""Puts the values inside intervals in place of midpoints, in a utility or in `E(...)`."""

import math
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from itertools import product
from typing import Any

import numpy as np

from bnet.compiler.intervals.bands import (
    interval_operand,
    refused,
    skipped,
    spread_in,
    too_long,
    tree_of,
    written_out,
)
from bnet.compiler.intervals.boxes import span_of
from bnet.compiler.intervals.forms import (
    HALVINGS,
    MOST_LOST,
    PIECES,
    Operand,
    Point,
    Position,
    tabulated,
)
from bnet.compiler.intervals.helpers import numbered, position_name
from bnet.compiler.scope import Scope
from bnet.model import Array, Function, Helper, NamedRows, Network, Node, Table, mentioned
from bnet.model.states import mean_and_sd
from bnet.model.tabulation import truth
from bnet.numbers.decimals import to_decimal
from bnet.numbers.domains import Domain
from bnet.numbers.formulas import (
    Call,
    Chain,
    Formula,
    Indicator,
    Number,
    Value,
    at_midpoints,
    is_constant,
    nodes_in,
    total,
    with_values,
)
from bnet.numbers.functions import OPERATIONS
from bnet.numbers.insides import Inside, is_named, quadrature
from bnet.numbers.linear import summands
from bnet.numbers.table_formulas import MAX_COMPUTED_ROWS, InnerValues

_MOST_VALUES = 2**17  # of one term, beyond which intervals have fewer pieces
_MOST_EXAMINED = 2**14  # intervals in all the rows of a node; more are judged by their edges
_MOST_PAIRED = 60  # terms of a sum
_AT_AN_END, _UNSETTLED = 6, 1e-3  # points of the quadrature, and the share of a mean they may have

Namer = Callable[[Value, Function, Domain], Value]


def with_inner_values(scope: Scope, formula: Formula, named: Namer) -> Formula:
    """`named` gives a leaf that stands for a function.

    Given all the states, values in different intervals are independent. So a mean will do for a
    node in which the formula is linear, unless a comparison tells where in its interval it lies.
    """
    names, curved, at = scope.names, curved_in(scope, formula), formula.at
    spread = dict.fromkeys(spread_in(scope, formula))
    fine = [node for node in spread if node in curved or node in names.compared]
    if not (named_ones := [names.node(x) for x in spread if is_named(names.node(x))]) and not fine:
        return formula
    count = math.prod([names.domains[node].size or 1 for node in set(nodes_in([formula]))])
    count *= math.prod([Inside(node).shape[0] for node in named_ones])
    found, reason = dict[str, tuple[Function, Domain]](), ""
    for name in dict.fromkeys([*fine, *[node.name for node in named_ones]]):
        inside, pieces = Inside(node := names.node(name)), 1
        if not np.isfinite(inside.means).all():
            names.domains[name].numbers(name, at)
        if name in fine:
            room = (_MOST_VALUES / count) ** (1 / len(fine[fine.index(name) :]))
            pieces = 2 ** int(np.clip(np.log2(max(room, 1)), 0, HALVINGS))
            is_even = not inside.scale.is_whole or (inside.named and name not in names.compared)
            if (
                name in curved
                and is_even
                and room >= len(quadrature()[0]) / (8 if len(fine) == 1 else 1)
            ):
                pieces = len(quadrature()[0])
            elif _lost(node, _shares(_operand(scope, name), pieces)) > MOST_LOST:
                reason = f"needs more `bins` for `{name}`, or fewer nodes, for its mean"
            if name in curved and is_even:
                reason = _flaw(scope, formula, name, inside) or reason
            count *= pieces
        if pieces > 1 or inside.named:
            found[name] = _values(
                scope, node, pieces, name in curved, name in _rounded(scope, formula)
            )
    sizes = [
        (found[x][1] if x in found else names.domains[x]).size for x in set(nodes_in([formula]))
    ]
    if found and math.prod([max(2, size) for size in sizes]) > MAX_COMPUTED_ROWS:
        found = {}
        if any(_lost(names.node(name), None) > MOST_LOST for name in spread):
            reason = "has too many combinations for its mean, unless its nodes get more `bins`"
    if reason:
        return Value(refused(scope, formula, (Fraction(0),), reason), at)
    values = {name: named(Value(name, at), *own) for name, own in found.items()}
    return with_values(formula, lambda x: x if x.is_midpoint else values.get(x.node, x))


def _chances(node: Node, inside: Inside) -> Array:
    """By row and by interval. A plain table may be learnt, so its intervals count alike."""
    if inside.named and isinstance(node.distribution, Table):
        return node.distribution.rows
    return np.full(inside.shape, 1 / len(node.states))


@np.errstate(all="ignore")
def _lost(node: Node, shares: Array | None) -> float:
    """The share of the node's variance that means of these pieces leave out, or else midpoints."""
    chances, means = _chances(node, inside := Inside(node)), inside.means
    if shares is None:
        lost = np.hypot(inside.sds, means - inside.lows / 2 - inside.highs / 2)
    else:
        lost = inside.sds_in_pieces(shares)
    _, sd = mean_and_sd(chances.ravel() / len(chances), means.ravel(), inside.sds.ravel())
    return float(np.where(chances > 0, chances * (lost / sd) ** 2, 0).sum(-1).mean())


@np.errstate(all="ignore")
def _flaw(scope: Scope, formula: Formula, name: str, inside: Inside) -> str:
    """Why the quadrature gives no mean, if it does not. Other nodes get one of their values."""
    if is_large := math.prod(inside.shape) > _MOST_EXAMINED:
        edges = np.array(inside.scale.edges, float)
        points = np.stack([edges[:-1], edges[1:]], -1)[None]
    else:
        points = inside.points()
    spans: list[Any] = [(points, points)]

    def operand(part: Formula) -> int | None:
        if isinstance(part, Value) and part.node == name and not part.is_midpoint:
            return 0
        if isinstance(part, Indicator) and mentioned(part.event) == (name,):
            holds = 1.0 * truth(part.event, {name: np.arange(inside.shape[1])[:, None]})
            spans.append((holds, holds))
            return len(spans) - 1
        if isinstance(part, Value | Indicator):
            values = scope.names.domains[part.node].values if isinstance(part, Value) else None
            spans.append((value := np.float64(values[-1] if values else 1), value))
            return len(spans) - 1
        return None

    values, _ = span_of(tree := tree_of(scope, formula, operand), spans)
    ends = span_of(tree, [(points[..., :-1], points[..., 1:]), *spans[1:]])
    if is_large:
        is_bounded = np.isfinite(ends).all()
        return (
            "" if is_bounded else f"is unbounded in an interval of `{name}`, of too many to examine"
        )
    if np.isnan(values).any():
        return "has no value in a part of its intervals"
    has_pole = not inside.scale.is_whole and np.isinf(ends).any()
    parts = abs(values) * quadrature()[1] * _chances(scope.names.node(name), inside)[..., None]
    outer = parts[..., :_AT_AN_END].sum((1, 2)) + parts[..., -_AT_AN_END:].sum((1, 2))
    if has_pole or (outer > _UNSETTLED * parts.sum((1, 2))).any():
        return f"has a pole in an interval of `{name}`, or too long a tail, for a mean"
    return ""


def with_squares_apart(scope: Scope, formula: Formula) -> Formula:
    """The square of a sum, as in a variance, in terms that each spread one node or two."""

    def apart(term: Formula) -> list[Formula]:
        match term:
            case Call("^", (base, Number(power))) if power == 2 and not curved_in(scope, base):
                parts, nodes = summands(base), spread_in(scope, base)
            case _:
                return [term]
        if len(set(nodes)) < 2 or any(len(spread_in(scope, part)) > 1 for part in parts):
            return [term]
        names, at = scope.names, term.at
        if not any(
            nodes.count(x) > 1 or x in names.compared or is_named(names.node(x)) for x in nodes
        ):
            rests = [Chain((x, at_midpoints(x)), "-", at) for x in parts if spread_in(scope, x)]
            return [at_midpoints(term), *[Chain((gap, gap), "*", at) for gap in rests]]
        # Pairs that are asked together tie all the nodes into one table.
        is_small = math.prod([names.domains[x].size for x in set(nodes)]) <= MAX_COMPUTED_ROWS
        if len(parts) > _MOST_PAIRED or not (is_small or names.asks_apart):
            return [term]
        # Each part is measured from its middle, or a large mean would cancel the variance away.
        middles = [with_values(part, middle) if spread_in(scope, part) else part for part in parts]
        gaps: list[Formula] = [
            Chain(pair, "-", at) for pair in zip(parts, middles) if spread_in(scope, pair[0])
        ]
        gaps += [x for x in middles if not is_constant(x)]
        gaps.append(total([x for x in middles if is_constant(x)], at))
        return [Chain(pair, "*", at) for pair in product(gaps, gaps)]

    def middle(value: Value) -> Formula:
        if not spread_in(scope, value):
            return value
        inside = Inside(node := scope.names.node(value.node))
        mean = (
            np.nan_to_num(_chances(node, inside) * inside.means, posinf=0, neginf=0).sum(-1).mean()
        )
        return Number(Decimal(f"{mean:.12g}"), value.at)

    return total([part for term in summands(formula) for part in apart(term)], formula.at)


def with_remainders(scope: Scope, formula: Formula) -> tuple[Formula, frozenset[str]]:
    """A computed node stands for its state, plus what midpoints leave out of its formula.

    Also gives the nodes whose formulas are read for that, which an intervention cannot reach.
    """
    curved, names = curved_in(scope, written_out(scope, formula)), scope.names
    skips: set[str] = set()
    unknown: list[Value] = []

    def replaced(value: Value) -> Formula:
        if (own := written_out(scope, value)) is value:
            return value
        nodes = spread_in(scope, own)
        if not any(n in curved or n in names.compared or is_named(names.node(n)) for n in nodes):
            return value
        if reason := too_long(scope, value):
            unknown.append(Value(refused(scope, value, (Fraction(0),), reason), value.at))
        skips.update(skipped(scope, value))
        return Chain((value, own, at_midpoints(own)), "+-", value.at)

    whole = with_values(formula, replaced)
    return unknown[0] if unknown else whole, frozenset(skips)


def curved_in(scope: Scope, formula: Formula) -> set[str]:
    """The spread nodes in which it is not linear."""
    if isinstance(formula, Call) and formula.function != "neg":
        return set(spread_in(scope, formula))
    if not isinstance(formula, Chain | Call):
        return set()
    curved, seen = set[str](), set[str]()
    signs = "*" + formula.signs if isinstance(formula, Chain) and not formula.is_sum else ""
    for sign, operand in zip(signs, formula.operands):
        own = set(spread_in(scope, operand))
        curved, seen = curved | (own if sign == "/" else own & seen), seen | own
    return curved.union(*[curved_in(scope, operand) for operand in formula.operands])


def _rounded(scope: Scope, formula: Formula) -> set[str]:
    """The spread nodes inside `floor` and its like."""
    if isinstance(formula, Call) and OPERATIONS[formula.function].is_rounding:
        return set(spread_in(scope, formula))
    operands = formula.operands if isinstance(formula, Chain | Call) else ()
    return set().union(*[_rounded(scope, operand) for operand in operands])


def _operand(scope: Scope, name: str) -> Operand:
    return interval_operand(name, scope.names.domains[name])


def _shares(operand: Operand, pieces: int) -> Array:
    if not operand.is_whole:
        return np.full((len(operand.ends), pieces), 1 / pieces)
    return np.array(operand.halved(pieces.bit_length() - 1)[1], float).reshape(-1, pieces)


def position(network: Network, node: Node) -> tuple[Helper, Array]:
    """The helper that has a node's piece of its interval, and the share of each piece."""
    operand = interval_operand(node.name, Domain(node.states, node.scale))
    helper = Helper.free(position_name(node.name), network.declared.__contains__, Position(operand))
    return helper, _shares(operand, PIECES)


def _values(
    scope: Scope, node: Node, pieces: int, is_curved: bool, is_rounded: bool
) -> tuple[Function, Domain]:
    """The node's mean in each piece of each interval; beyond `PIECES`, its value at each point."""
    names, operand = scope.names, _operand(scope, node.name)
    inputs = [*map(names.meet, node.parents if is_named(node) else ()), node.name]
    if pieces > 1:
        helper = names.helper(position_name(node.name), Position(operand), numbered(PIECES))
        if pieces > PIECES:
            recipe = Point(operand, None if operand.is_whole else helper)
            helper = names.helper(f"{node.name} at a point", recipe, numbered(pieces))
        inputs.append(helper)

    def of(rows: NamedRows | None) -> Array:
        inside = Inside(node, rows)
        if pieces > PIECES:
            return inside.points()
        if pieces == 1:
            return inside.means
        own = inside.piece_means(_shares(operand, pieces), is_curved)
        return np.round(own) if is_rounded and operand.is_whole else own  # 2.999 would lose 1

    is_moving, values = is_named(node) and bool(names.parameters_of(node.name)), of(None).ravel()
    firsts = codes = np.arange(len(values))
    if not is_moving:
        values, firsts, codes = np.unique(values, return_index=True, return_inverse=True)
    marks = [Decimal(repr(number)) for number in values.tolist()]
    if is_exact := not (is_curved or is_named(node)):
        ends = operand.halved(pieces.bit_length() - 1)[0].ends
        marks = [to_decimal(sum(ends[at]) / Fraction(2)) for at in firsts]
    domain = (InnerValues if is_moving else Domain)(
        tuple(map(str, marks)), None, marks, is_exact=is_exact
    )
    if isinstance(domain, InnerValues):
        domain.node, domain.of = node.name, of
    codes = codes.repeat(PIECES // pieces if 1 < pieces < PIECES else 1)
    return tabulated(
        inputs, codes.reshape([names.domains[x].size for x in inputs]), len(marks)
    ), domain
