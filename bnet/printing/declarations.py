"""Builds the statements that declare a network's nodes, and that read back as exactly those."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from operator import eq
from typing import Protocol, assert_never

from bnet import model
from bnet.diagnostics import listing
from bnet.errors import ModelError, note
from bnet.model import Array, Gaussian, Intervals, Network, Node, Pending, Table
from bnet.model.names import tied_groups
from bnet.model.states import interval_names
from bnet.model.tabulation import TINY, float_rows, full_rows
from bnet.numbers.distributions import COMPLEMENT, COMPOUND, NUMBER, is_compound, parts_of
from bnet.numerals import exact_text
from bnet.printing import trees
from bnet.printing.printer import Described, paragraphs, printed, with_worth
from bnet.printing.trees import call, head, infix, name, number, operation, reference
from bnet.syntax import tree
from bnet.syntax.spelling import split_member
from bnet.syntax.tree import Declaration, Equation, Expression, Head, Operation

_FEWEST_IN_A_RANGE = 4

Refer = Callable[[str], Expression]  # how the text refers to a node


class HasStates(Protocol):
    @property
    def states(self) -> Sequence[str]: ...


def event_text(nodes: Mapping[str, HasStates], event: model.Event) -> str:
    return printed(event_tree(nodes, event))


def event_tree(
    nodes: Mapping[str, HasStates], event: model.Event, refer: Refer = reference
) -> Expression:
    match event:
        case model.In(node, chosen):
            return trees.in_states(
                refer(node), [nodes[node].states[place] for place in sorted(chosen)]
            )
        case model.Threshold(node, value):
            return infix(refer(node), ">", number(value))
        case model.Measured(node, value):
            return infix(refer(node), "=", number(value))
        case model.Not():
            return trees.prefix("not", event_tree(nodes, event.event, refer))
        case model.Yields():
            if not event.text:
                raise ModelError("an event over a function has no formula that could be written")
            return trees.verbatim(event.text, "or")
        case model.Count(events, least, most):
            tally = call("count", *[event_tree(nodes, part, refer) for part in events])
            if most >= len(events):
                return infix(tally, ">=", number(least))
            if not least:
                return infix(tally, "<=", number(most))
            return infix(tally, "in", infix(number(least), "..", number(most)))
        case model.AllOf(events) | model.AnyOf(events):
            sign, function = ("and", "all") if isinstance(event, model.AllOf) else ("or", "any")
            parts = [event_tree(nodes, part, refer) for part in events]
            return trees.chain(sign, parts) if parts[1:] else call(function, *parts)
        case _:
            assert_never(event)


def network_text(network: Network) -> str:
    title = title_section(network.title, network.description)
    sections = itertools.chain([title], node_sections(network, network.declared))
    return "".join(paragraphs(sections)) or "\n"


def title_section(title: str, description: str) -> list[Described]:
    return [Described(tree.Title(name(title)), description)] if title or description else []


def node_sections(network: Network, names: Iterable[str]) -> Iterator[list[Described]]:
    """One for each statement. Nodes that share a table are a repeat, or `like` the first."""
    nodes = [network.nodes[own] for own in names]
    ties = {own: group[0] for group in tied_groups(network) for own in group}
    firsts: dict[str, Node] = {}
    yield from ([Described(helper)] for helper in _comparisons_in_rows(nodes))
    for run in _runs(nodes, ties):
        node, (declared, given) = run[0], _repeat(run)
        first = firsts.setdefault(ties[node.name], node)
        if first is not node and _table_key(node, network) == _table_key(first, network):
            own = named(node, declared)._replace(like=reference(first.name), given=given)
        else:
            own = declaration(network, node, declared, given)
        yield [Described(own, node.description)]
    tables = {n.name: n.distribution for n in nodes if isinstance(n.distribution, Table)}
    if tiny := [own for own, table in tables.items() if table.logs is not None and not table.named]:
        note(f"{TINY}: {listing(tiny)}")


def _comparisons_in_rows(nodes: Iterable[Node]) -> Iterator[Declaration]:
    """A helper that labels rows becomes a node. Events and formulas make their own again."""
    tables = [
        n for n in nodes if isinstance(n.distribution, Table | Gaussian | Pending | model.Utility)
    ]
    parents = [p for n in tables if not getattr(n.distribution, "text", "") for p in n.parents]
    for helper in dict.fromkeys(parents):
        if isinstance(helper, model.Helper):
            states = counting(0, 2 * len(helper.recipe.cuts))
            body = Equation(helper.recipe.band)
            yield Declaration(head(reference(helper)), states, (), body)


def _table_key(node: Node, network: Network) -> object:
    """Equal for nodes that one table can serve."""
    own = node.distribution
    if not isinstance(own, Table | Gaussian | model.NoisyMax | Pending):
        return node.name
    numbers = b"" if isinstance(own, Pending) else own.rows.tobytes()
    parents = [network.nodes[parent].states for parent in node.parents]
    return type(own), node.states, node.scale, parents, numbers


def _steps(node: Node, after: Node, ties: Mapping[str, str]) -> list[bool] | None:
    """If `after` is the next member of a repeat, whether each parent moves along with it."""
    own, other = node.distribution, after.distribution
    is_shared = isinstance(own, Table) and own is other and ties[node.name] == ties[after.name]
    is_blank = isinstance(own, model.Decision | Pending) and type(own) is type(other)
    looks = [
        (n.kind, n.states, n.scale, n.description, n.title, n.submodel, len(n.parents))
        for n in (node, after)
    ]
    if not (is_shared or is_blank) or looks[0] != looks[1]:
        return None
    pairs = [(node.name, after.name), *zip(node.parents, after.parents)]
    moves = [
        (m := split_member(a)) is not None and split_member(b) == (m[0], m[1] + 1) for a, b in pairs
    ]
    return moves[1:] if all(move or a == b for move, (a, b) in zip(moves, pairs)) else None


def _runs(nodes: list[Node], ties: Mapping[str, str]) -> Iterator[list[Node]]:
    run, pattern = nodes[:1], None
    for node in nodes[1:]:
        steps = _steps(run[-1], node, ties) if node.name.endswith("]") else None
        if steps is None or (len(run) > 1 and steps != pattern):
            yield run
            run = []
        run.append(node)
        pattern = steps
    if run:
        yield run


def _repeat(run: list[Node]) -> tuple[Head, tuple[Expression, ...]]:
    """The name and the parents, as they are written for a run of members."""
    first, parents = run[0], list(map(reference, run[0].parents))
    if len(run) == 1 or not (member := split_member(first.name)):
        return head(reference(first.name)), tuple(parents)
    start, counter = member[1], ""
    for place, (parent, following) in enumerate(zip(first.parents, run[1].parents)):
        if parent != following and (other := split_member(parent)):
            counter = "i"
            parents[place] = reference(parent, shifted(name(counter), other[1] - start))
    span = infix(number(start), "..", number(start + len(run) - 1))
    return head(reference(first.name, span), counter), tuple(parents)


def shifted(value: Expression, offset: int) -> Expression:
    return infix(value, "+" if offset > 0 else "-", number(abs(offset))) if offset else value


def named(node: Node, declared: Head) -> Declaration:
    """A statement with the node's names, and nothing else yet."""
    role = node.kind.value if node.kind in (model.Kind.DECISION, model.Kind.UTILITY) else "node"
    return Declaration(declared, None, (), None, role, None, node.title, node.submodel)


def declaration(
    network: Network,
    node: Node,
    declared: Head,
    given: tuple[Expression, ...],
    refer: Refer = reference,
) -> Declaration:
    """`network` holds at least the parents. They are listed, unless the body names them all."""
    body, implied = _body(network, node, refer)
    given = () if implied == node.parents else given
    return named(node, declared)._replace(states=_states(node), given=given, body=body)


def counting(first: float, last: float) -> Operation:
    return operation("group", [infix(number(first), "..", number(last))])


def _intervals(edges: Sequence[float]) -> list[Expression]:
    return [infix(low, "..", high) for low, high in itertools.pairwise(map(number, edges))]


def _are_bins(states: Sequence[str], scale: Intervals) -> bool:
    """Whether `bins` would give these names. It takes no single points, and rounds long edges."""
    short = {edge for edge in scale.edges if f"{edge:.15g}" == exact_text(edge)}
    return len(short) > len(states) and list(states) == interval_names(scale.edges)


def outcomes(states: Sequence[str], scale: model.Scale | None) -> Operation:
    match scale:
        case None:
            return operation("group", map(trees.state, states))
        case model.Levels(values):
            meanings, whole = list(map(number, values)), []
        case Intervals(edges, is_whole):
            meanings, whole = _intervals(edges), [trees.word("whole")] * is_whole
            if _are_bins(states, scale):
                return operation("bins", map(number, edges), *whole)
        case _:
            assert_never(scale)
    pairs = [operation("valued", pair) for pair in zip(map(name, states), meanings)]
    return operation("group", pairs, *whole)


def _states(node: Node) -> Operation | None:
    """Tables list their states, which lets the reader take their rows in bulk."""
    states, own = node.states, node.distribution
    if (
        isinstance(own, model.Computed)
        and own.text
        and node.scale is None
        and states[0].isdecimal()
    ):
        first = int(states[0][:15])
        if len(states) >= _FEWEST_IN_A_RANGE and all(
            map(eq, states, map(str, itertools.count(first)))
        ):
            return counting(first, first + len(states) - 1)
    return outcomes(states, node.scale) if states else None


def _body(network: Network, node: Node, refer: Refer) -> tuple[tree.Body | None, Sequence[str]]:
    """With the parents that it names by itself."""
    match own := node.distribution:
        case model.Decision():
            return None, ()
        case Pending():
            return trees.one_row(trees.word("?")), ()
        case model.When():
            return tree.Condition(event_tree(network.nodes, own.event, refer)), model.mentioned(
                own.event
            )
        case model.NoisyMax():
            causes = [event_tree(network.nodes, cause, refer) for cause in own.causes]
            return trees.one_row(_gate(causes, own.rows)), model.mentioned(*own.causes)
        case model.Computed() | model.Utility() if own.text:
            return Equation(trees.verbatim(own.text, "add")), node.parents
        case model.Utility() if not node.parents:
            return Equation(number(full_rows(network, node).item())), ()
        case model.Computed() | model.Utility():
            return _numbers(network, node, full_rows(network, node)), ()
        case Table():
            return _numbers(network, node, float_rows(own), own), ()
        case Gaussian():
            inputs, rows = list(map(refer, own.inputs)), own.rows.tolist()
            if inputs and own.inputs == node.parents and not rows[0][-1]:
                return Equation(linear(rows[0], inputs)), own.inputs
            normals = [call("normal", linear(x, inputs), variance=number(x[-1])) for x in rows]
            labels = itertools.product(*_row_labels(network, node))
            table = list(map(tree.Row, labels, zip(normals), _worths(own.worth)))
            return tree.Rows(table, bool(node.discrete_parents)), own.inputs
        case _:
            assert_never(own)


def linear(row: Sequence[float], inputs: Iterable[Expression]) -> Expression:
    """A Gaussian's mean, from the intercept and the weights that start its row."""
    weights = list(zip(row[1:], inputs))
    terms = [infix(number(abs(weight)), "*", own) for weight, own in weights]
    return trees.joined(
        [number(row[0]), *terms], ["-" if weight < 0 else "+" for weight, _ in weights]
    )


def _row_labels(network: Network, node: Node) -> Iterator[list[Expression]]:
    """For each discrete parent, its states."""
    for parent in map(network.nodes.__getitem__, node.discrete_parents):
        if isinstance(parent.scale, Intervals) and _are_bins(parent.states, parent.scale):
            yield _intervals(parent.scale.edges)
        else:
            yield list(map(trees.state, parent.states))


def _worths(worth: Array | None) -> Iterable[Expression | None]:
    if worth is None:
        return itertools.repeat(None)
    return [None if math.isnan(cases) else number(cases) for cases in worth.tolist()]


def _numbers(network: Network, node: Node, rows: Array, table: Table | None = None) -> tree.Numbers:
    """Without a token for each number, which would make a large table slower to write."""
    axes = [list(map(printed, states)) for states in _row_labels(network, node)]
    labels = map(",".join, itertools.product(*axes)) if axes else ()
    cells = [",".join(map(exact_text, row)) for row in rows.tolist()]
    for own in table.named if table else ():
        for place, row in enumerate(own.rows.tolist()):
            cells[row] = printed(_named_row(own, place))
    worths = _worths(table.worth if table else None)
    return tree.Numbers(tuple(labels), tuple(map(with_worth, cells, worths)))


def _named_row(rows: model.NamedRows, place: int) -> Expression:
    """It says how the values lie inside their intervals, which their masses would not."""

    def written(family: str, values: Mapping[str, float]) -> Expression:
        if is_compound(family):
            return call(COMPOUND, *[written(*part[1:]) for part in parts_of(family, values)])
        arguments = {label: number(x) for label, x in values.items() if label != COMPLEMENT}
        return arguments[NUMBER] if family == NUMBER else call(family, **arguments)

    own = written(rows.family, {label: x[place].item() for label, x in rows.arguments.items()})
    return call("truncated", own) if rows.is_truncated else own


def _gate(causes: Sequence[Expression], rows: Array) -> Expression:
    is_or = all(
        len(row) == 2 and float(1 - Decimal(repr(row[0]))) == row[1] for row in rows.tolist()
    )
    cells = [list(map(number, row)) for row in rows.tolist()]
    effects = [row[0] if is_or else operation("group", row) for row in cells]
    pairs = [infix(cause, ":", effect) for cause, effect in zip([*causes, name("leak")], effects)]
    return call("noisy_or" if is_or else "noisy_max", *pairs)
