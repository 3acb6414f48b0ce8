"""Writes a network as `.bn` text that reads back exactly."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import product

from bnet.compiler.recipe import TextRecipe
from bnet.errors import note
from bnet.model import (
    AllOf,
    AnyOf,
    Count,
    Event,
    Gaussian,
    In,
    Network,
    Node,
    NoisyMax,
    Not,
    When,
    mentioned,
)
from bnet.numerals import exact_text
from bnet.syntax.columns import INDENT, aligned_rows
from bnet.syntax.parsing import parse
from bnet.syntax.shortcut import Shortcut
from bnet.syntax.source import Source
from bnet.syntax.spelling import (
    description_lines,
    quoted,
    spell_name,
    spell_node,
    spell_state,
    split_member,
)
from bnet.syntax.tokens import read_line


def rewritten(recipe: TextRecipe) -> str:
    """The model's own text, comments and all, with the parameter values that were set."""
    source = Source(recipe.text)
    text = source.text
    if not recipe.overrides:
        return text
    program = parse(source, Shortcut(text))
    edits = [(e.start, "# " + source.written(e)) for e in program.expects]
    for name, _, start in program.parameters:
        if name.text in recipe.overrides:
            value = exact_text(float(recipe.overrides[name.text]))
            edits.append((start, f"param {spell_name(name.text)} = {value}"))
    pieces, done = [], 0
    for start, new in sorted(edits):
        pieces += [text[done:start], new]
        done = read_line(text, start).tokens[-1].end
    if program.expects:
        note("the `expect` lines are commented out, since they held for other parameter values")
    return "".join([*pieces, text[done:]])


def written(network: Network) -> str:
    blocks = []
    if network.title or network.description:
        blocks.append([*description_lines(network.description), f"network {quoted(network.title)}"])
    blocks += [_node_lines(network, run) for run in _runs(list(network.nodes.values()))]
    return "\n\n".join(map("\n".join, blocks)) + "\n"


def _steps(node: Node, after: Node) -> list[bool] | None:
    """If `after` is the next member of a repeat, whether each parent moves along with it."""
    if node.distribution is not after.distribution or isinstance(
        node.distribution, When | NoisyMax
    ):
        return None
    if node._replace(name=after.name, parents=after.parents) != after or node.is_gaussian:
        return None
    pairs = [(node.name, after.name), *zip(node.parents, after.parents)]
    moves = [
        (m := split_member(a)) is not None and split_member(b) == (m[0], m[1] + 1) for a, b in pairs
    ]
    is_sound = all(move or a == b for move, (a, b) in zip(moves, pairs))
    return moves[1:] if is_sound and len(node.parents) == len(after.parents) else None


def _runs(nodes: list[Node]) -> Iterator[list[Node]]:
    run, pattern = nodes[:1], None
    for node in nodes[1:]:
        steps = _steps(run[-1], node)
        if steps is None or (len(run) > 1 and steps != pattern):
            yield run
            run = []
        run.append(node)
        pattern = steps
    if run:
        yield run


def _head(run: list[Node]) -> tuple[str, list[str]]:
    """The name and the parents, as they are written for a run of members."""
    first, parents = run[0], list(map(spell_node, run[0].parents))
    if len(run) == 1 or not (member := split_member(first.name)):
        return spell_node(first.name), parents
    (base, start), counter = member, ""
    for place, (parent, following) in enumerate(zip(first.parents, run[1].parents)):
        if parent != following and (other := split_member(parent)):
            offset = f"{other[1] - start:+}" if other[1] != start else ""
            parents[place], counter = f"{spell_name(other[0])}[i{offset}]", "i in "
    return f"{spell_name(base)}[{counter}{start}..{start + len(run) - 1}]", parents


def _node_lines(network: Network, run: list[Node]) -> list[str]:
    node, (name, parents) = run[0], _head(run)
    distribution, head = node.distribution, f"node {name}"
    if node.title:
        head += f" {quoted(node.title)}"
    if node.submodel:
        head += f" in {' / '.join(map(spell_name, node.submodel))}"
    if node.states:
        head += f" ({', '.join(map(spell_state, node.states))})"
    given = f" given {', '.join(parents)}" if parents else ""
    lines = description_lines(node.description)
    if isinstance(distribution, When):
        given *= mentioned(distribution.event) != node.parents
        return [*lines, f"{head}{given} when {event_text(network, distribution.event)}"]
    if isinstance(distribution, NoisyMax):
        given *= mentioned(*distribution.causes) != node.parents
        kind, arguments = _gate(network, distribution)
        return [*lines, f"{head}{given} ~ {kind}(", ",\n".join(arguments), ")"]
    cells = [list(map(exact_text, row)) for row in distribution.rows.tolist()]
    if isinstance(distribution, Gaussian):
        cells = [[_normal(row, distribution.inputs)] for row in cells]
        given *= bool(node.discrete_parents) or distribution.inputs != node.parents
    if not node.discrete_parents:
        return [*lines, f"{head}{given} ~ {', '.join(cells[0])}"]
    states = [map(spell_state, network.nodes[parent].states) for parent in node.discrete_parents]
    return [*lines, f"{head}{given} {{", *aligned_rows(list(product(*states)), cells), "}"]


def _normal(numbers: list[str], inputs: Sequence[str]) -> str:
    mean = numbers[0]
    for weight, name in zip(numbers[1:], inputs):
        mean += f" {'-' if weight[0] == '-' else '+'} {weight.lstrip('-')} * {spell_node(name)}"
    return f"normal({mean}, variance: {numbers[-1]})"


def _gate(network: Network, gate: NoisyMax) -> tuple[str, list[str]]:
    rows = gate.rows.tolist()
    is_or = all(len(row) == 2 and float(1 - Decimal(repr(row[0]))) == row[1] for row in rows)
    effects = [exact_text(r[0]) if is_or else f"({', '.join(map(exact_text, r))})" for r in rows]
    causes = [*[event_text(network, cause) for cause in gate.causes], "leak"]
    arguments = [f"{INDENT}{cause}: {effect}" for cause, effect in zip(causes, effects)]
    return "noisy_or" if is_or else "noisy_max", arguments


def event_text(network: Network, event: Event, nested: bool = False) -> str:
    if isinstance(event, In):
        states = [spell_state(network.nodes[event.node].states[s]) for s in sorted(event.states)]
        choice = f"= {states[0]}" if len(states) == 1 else f"in ({', '.join(states)})"
        return f"{spell_node(event.node)} {choice}" if states else "any()"
    if isinstance(event, Not):
        return f"not {event_text(network, event.event, nested=True)}"
    assert isinstance(event, AllOf | AnyOf | Count), "gates speak of discrete nodes only"
    is_joined = not isinstance(event, Count) and len(event.events) > 1
    parts = [event_text(network, part, nested=is_joined) for part in event.events]
    if isinstance(event, Count):
        bounds = f"in {event.least}..{event.most}" if event.least else f"<= {event.most}"
        bounds = f">= {event.least}" if event.most >= len(parts) else bounds
        return f"count({', '.join(parts)}) {bounds}"
    if not is_joined:
        return f"{'all' if isinstance(event, AllOf) else 'any'}({''.join(parts)})"
    text = (" and " if isinstance(event, AllOf) else " or ").join(parts)
    return f"({text})" if nested else text
