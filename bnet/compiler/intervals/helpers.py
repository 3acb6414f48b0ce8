"""Builds the hidden nodes that share values among bands: a function and a CPT for each form.

All comparisons of one form read one node, so they agree exactly. Where different forms spread the
same node, they all read its position in its interval.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from fractions import Fraction
from functools import lru_cache
from itertools import pairwise

import numpy as np

from bnet.compiler.intervals.boxes import Undefined, shared_by_boxes
from bnet.compiler.intervals.forms import (
    HALVINGS,
    PIECES,
    Addend,
    Band,
    Cuts,
    Form,
    Operand,
    Point,
    Position,
    Sharing,
    TooFine,
    tabulated,
)
from bnet.compiler.intervals.sums import shared_sum, turning_points
from bnet.diagnostics import Diagnostic
from bnet.limits import MAX_TABLE_CELLS
from bnet.model import Computed, Helper, Network, Node, Pending, Shares, mentioned
from bnet.numbers.insides import quadrature
from bnet.syntax.source import shortened

_HALVINGS_IN_ALL = 15  # of the intervals in one form
_MOST_PIECES = 2**16  # of all the intervals of one node
_FEWEST_PIECES = 8  # of all the intervals of one node
_REMEMBERED = 8  # forms, since each question and each point of a sweep builds the helpers again


@lru_cache(_REMEMBERED)
def shared(form: Form, cuts: Cuts) -> Sharing:
    if not form.addends:
        return shared_by_boxes(form, cuts)
    with suppress(TooFine):
        return shared_sum(form, cuts)
    return shared_sum(form, cuts, only_last=True)


def numbered(count: int) -> tuple[str, ...]:
    return tuple(map(str, range(count)))


def position_name(node: object) -> str:
    return f"{node} in its interval"


def extended(network: Network, wanted: Iterable[Helper], changed: Iterable[Node] = ()) -> Network:
    """The network with these helpers too, and some nodes `changed`. It keeps its parameters."""
    nodes = {**network.nodes, **{node.name: node for node in changed}}
    own = [node for node in nodes.values() if not isinstance(node.name, Helper)]
    helpers = [*[name for name in network.nodes if isinstance(name, Helper)], *wanted]
    return Network(
        [*own, *helper_nodes(helpers, {node.name for node in own}.__contains__)],
        title=network.title,
        description=network.description,
        parameters=network.parameters,
        expectations=network.expectations,
        recipe=network.recipe,
        dropped=network.dropped,
        premises=network.premises,
    )


def helper_nodes(helpers: Iterable[Helper], is_taken: Callable[[str], bool]) -> list[Node]:
    """These nodes, and those that they rest on."""
    positions: dict[str, Helper] = {}
    by_form: dict[str, list[Helper]] = {}
    nodes, waiting = [], list(helpers)
    for helper in waiting:
        parents = helper.recipe.parents if isinstance(helper.recipe, Node) else ()
        waiting += [name for name in parents if isinstance(name, Helper)]
    for helper in dict.fromkeys(waiting):
        if isinstance(helper.recipe, Node):
            nodes.append(helper.recipe._replace(name=helper))
        elif isinstance(helper.recipe, Point):
            nodes.append(_point(helper))
            if position := helper.recipe.position:
                positions[str(helper.recipe.operand.source)] = position
        elif isinstance(helper.recipe, Position):
            positions[str(helper.recipe.operand.source)] = helper
        elif isinstance(helper.recipe, Band) and helper.recipe.refusal:
            nodes.append(_refused(helper, helper.recipe.refusal, helper.recipe.cuts))
        elif isinstance(helper.recipe, Band):
            by_form.setdefault(helper.recipe.form.text, []).append(helper)
    cut: list[tuple[Form, Cuts, list[Helper]]] = []
    for group in by_form.values():
        cuts = tuple(sorted({cut for helper in group for cut in helper.recipe.cuts}))
        cut.append((group[0].recipe.form, cuts, group))
    _cut_once(cut, is_taken)
    forms = [form for form, *_ in cut]
    readers = Counter([*positions, *[node for form in forms for node in form.spread]])
    for operand in [operand for form in forms for operand in form.operands]:
        if isinstance(node := operand.source, str) and readers[node] > 1:
            name = Helper.free(position_name(node), is_taken, Position(operand))
            positions.setdefault(node, name)
    nodes += list(map(_position, positions.values()))
    for number, own in enumerate(cut, 1):
        nodes += _form_nodes(*own, positions, f"sharing {number}", is_taken)
    return nodes


def _cut_once(
    forms: list[tuple[Form, Cuts, list[Helper]]], is_taken: Callable[[str], bool]
) -> None:
    """Linear forms that spread one and the same value read its band among all their turning points.

    So they agree exactly, however close those points are.
    """
    alone: dict[str, list[int]] = {}
    for number, (form, *_) in enumerate(forms):
        if form.addends and len(form.spread) == 1:
            alone.setdefault(form.spread[0], []).append(number)
    for node, numbers in [pair for pair in alone.items() if pair[1][1:]]:
        with suppress(TooFine):
            turns = tuple(sorted({x for n in numbers for x in turning_points(*forms[n][:2])}))
            if not turns:
                continue
            gaps = pairwise([turns[0] - 1, *turns, turns[-1] + 1])
            points = [x for low, high in gaps for x in ((low + high) / 2, high)][:-1]
            band = Helper.free(f"{node} among its cuts", is_taken)
            read = Operand(
                tabulated([band], range(len(points)), len(points)), (*zip(points, points),)
            )
            own = [forms[number][0] for number in numbers]
            (operand,) = {x for x in own[0].operands if x.source == node}
            for number, form in zip(numbers, own):
                operands = tuple([read if x.source == node else x for x in form.operands])
                forms[number] = form._replace(operands=operands), *forms[number][1:]
            addends, is_rational = (Addend(Fraction(1), (0,)),), all(x.is_rational for x in own)
            forms.append((Form(node, (operand,), addends, is_rational=is_rational), turns, [band]))


def _position(name: Helper) -> Node:
    operand: Operand = name.recipe.operand
    shares = operand.halved(HALVINGS)[1] if operand.is_whole else [Fraction(1, PIECES)] * PIECES
    rows = [dict(enumerate(shares[at : at + PIECES])) for at in range(0, len(shares), PIECES)]
    parents = (str(operand.source),) if operand.is_whole else ()
    return Node(name, numbered(PIECES), parents, Shares(rows, PIECES, True))


def _refused(name: Helper, reason: str, cuts: Cuts) -> Node:
    hint = "write `midpoint(...)` around it, or change the `bins`"
    refusal = Diagnostic("too-large", reason, help=hint)
    return Node(name, numbered(2 * len(cuts) + 1), (), Pending(refusal=refusal))


def _point(name: Helper) -> Node:
    position, (levels, shares) = name.recipe.position, quadrature()
    rows: list[dict[int, Fraction | float]] = [{} for _ in range(PIECES if position else 1)]
    for point, (level, share) in enumerate(zip(levels.tolist(), shares.tolist())):
        rows[int(level * len(rows))][point] = share * len(rows)
    parents = (position,) if position else ()
    return Node(name, numbered(len(levels)), parents, Shares(rows, len(levels), False))


def _form_nodes(
    form: Form,
    cuts: Cuts,
    group: list[Helper],
    positions: Mapping[str, Helper],
    stem: str,
    is_taken: Callable[[str], bool],
) -> list[Node]:
    width, linked = 2 * len(cuts) + 1, [node for node in form.spread if node in positions]
    try:
        function, rows = _by_pieces(form, cuts, tuple([(n, positions[n]) for n in linked]))
        if len(rows) * width > MAX_TABLE_CELLS:
            raise TooFine
    except (TooFine, Undefined):
        reason = f"`{shortened(form.text)}` has too many combinations of intervals and cuts"
        if linked:
            reason += f" to be tied to the other formulas of `{linked[0]}`"
        return [_refused(x, reason, x.recipe.cuts if x.recipe else cuts) for x in group]
    row = Helper.free(f"row of {stem}", is_taken)
    band = Helper.free(stem, is_taken) if group[1:] else group[0]
    nodes = [
        Node(row, numbered(len(rows)), mentioned(function), Computed(function)),
        Node(
            band,
            numbered(width),
            (row,),
            Shares(rows, width, form.is_rational, linked, form.is_monotone),
        ),
    ]
    for helper in group if group[1:] else ():
        points = [2 * bisect_left(cuts, cut) + 1 for cut in helper.recipe.cuts]
        below, reached = [np.searchsorted(points, np.arange(width) + n) for n in (0, 1)]
        size = 2 * len(points) + 1
        coarser = Computed(tabulated([band], below + reached, size))
        nodes.append(Node(helper, numbered(size), (band,), coarser))
    return nodes


@lru_cache(_REMEMBERED)
def _by_pieces(form: Form, cuts: Cuts, linked: tuple[tuple[str, Helper], ...]) -> Sharing:
    """As finely as the limits allow. `linked` has the position of each node to subdivide."""
    if not linked:
        return shared(form, cuts)
    for times in range(min(HALVINGS, _HALVINGS_IN_ALL // len(linked)), 0, -1):
        with suppress(TooFine):
            operands = tuple([_in_pieces(x, dict(linked), times) for x in form.operands])
            share = shared_sum if form.addends else shared_by_boxes
            if all(map(_is_fine, [x for x, old in zip(operands, form.operands) if x is not old])):
                return share(form._replace(operands=operands), cuts)
    if not all(_is_fine(x) for x in form.operands if x.source in dict(linked)):
        raise TooFine
    return shared(form, cuts)


def _is_fine(operand: Operand) -> bool:
    return len(operand.ends) >= _FEWEST_PIECES or all(low == high for low, high in operand.ends)


def _in_pieces(operand: Operand, positions: Mapping[str, Helper], times: int) -> Operand:
    if not isinstance(node := operand.source, str) or node not in positions:
        return operand
    if (count := len(operand.ends) << times) > _MOST_PIECES:
        raise TooFine
    pieces = np.add.outer(np.arange(0, count, 1 << times), np.arange(PIECES) >> HALVINGS - times)
    source = tabulated([node, positions[node]], pieces, count)
    return operand.halved(times)[0]._replace(source=source)
