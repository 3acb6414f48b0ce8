"""Writes a repeat or a part as one statement for each node, so that each can hold its own rows.

Each keeps its own text, in which only names change. So whatever is not learnt means what it did,
and still follows its parameters.
"""

from collections.abc import Collection, Iterator, Sequence
from decimal import localcontext
from typing import NamedTuple

from bnet.compiler.declarations import Entry
from bnet.compiler.definitions import GATES, Like, Rows
from bnet.compiler.recipe import TextRecipe
from bnet.compiler.scope import Scope
from bnet.model import Gaussian, Network, Pending, Table
from bnet.model.nodes import INDICES
from bnet.numbers.decimals import CONTEXT
from bnet.numbers.formulas import (
    Call,
    Chain,
    Comparison,
    Formula,
    Index,
    Parameter,
    Reference,
    Tally,
    Truth,
    word_of,
)
from bnet.printing import trees
from bnet.printing.declarations import named
from bnet.printing.edits import Edit, edited, replacing, word_before
from bnet.printing.printer import as_operand, heading, printed, statement_text
from bnet.syntax import tree
from bnet.syntax.parser import statement_at
from bnet.syntax.source import Site, Source
from bnet.syntax.spelling import description_lines
from bnet.syntax.tree import Placed

_TAKE_REPEATS = ("any", "all", "count", "sum", "min", "max", *GATES)


class _Members(NamedTuple):
    """A repeat whose members have to be named one by one, since `with` replaces some."""

    at: Site
    names: list[str]


def unrolled(network: Network, recipe: TextRecipe, starts: Collection[int]) -> str:
    """The model's text with the statements at these offsets written out."""
    declarer, source = recipe.expansion(with_formulas=True).declarer, Source(recipe.text)
    lines, firsts = {start: list[str]() for start in starts}, dict[str, str]()
    hosts = set(declarer.names.aliases.values())
    roots = {"." + INDICES.sub("", name).split(".")[-1] for name in declarer.names.aliases}
    for entry in declarer.distinct:  # these may name a replaced root, which will be gone
        if not (entry.scope.copy.prefix or hosts.isdisjoint(entry.parents)):
            text = source.text[entry.statement : statement_at(source, entry.statement).end]
            if any(root in text for root in roots):
                lines[entry.statement] = []
    with localcontext(CONTEXT):
        for name, (start, (value, prior), scope) in declarer.parameters.of_parts.items():
            if start in lines:
                bound = declarer.parameters.bound.get(name)
                value, own = bound or (value, scope)
                item = tree.Item(trees.verbatim(_text(value.at, value, own), "add"))
                if prior and not bound:
                    item = item._replace(prior=trees.verbatim(_text(prior.at, prior, own), "call"))
                declared = trees.head(trees.reference(name))
                lines[start].append(statement_text(tree.Parameter(declared, (item,))))
        for name, entry in declarer.entries.items():
            if entry.statement in lines:
                node, first = network.nodes[name], name
                is_table = isinstance(node.distribution, Table | Gaussian | Pending)
                if node.tie and is_table and not isinstance(entry.definition.body, Like):
                    first = firsts.setdefault(node.tie, name)
                new = named(node, trees.head(trees.reference(name)))
                if first != name:
                    given = tuple(map(trees.reference, node.parents))
                    new = new._replace(like=trees.reference(first), given=given)
                text = f"{heading(new)} {_body(entry)}" if first == name else heading(new)
                lines[entry.statement] += [*description_lines(node.description), text]
    edits = []
    for start, texts in lines.items():
        if isinstance(old := statement_at(source, start), tree.Use):
            texts.insert(0, "# " + source.text[start : old.end].replace("\n", "\n# "))
        edits.append(replacing(old, "\n".join(texts)))
    return edited(source.text, edits)


def _body(entry: Entry) -> str:
    """What follows a node's name, title and submodel."""
    own, source = entry.definition, entry.scope.copy.source
    node = statement_at(source, own.start)
    assert isinstance(node, tree.Declaration)
    starts = [part.start for part in (node.states, node.body) if part]
    starts += [word_before(source.text, "like", node.like)] if node.like else []
    starts += [word_before(source.text, "given", first) for first in node.given[:1]]
    arguments = [
        argument
        for part in trees.descendants(*_expressions(node.body))
        if isinstance(part, tree.Operation) and tree.called(part) in _TAKE_REPEATS
        for argument in part.operands
    ]
    at = Site(source, min(starts), node.end)
    return _text(at, (own.states, own.given, own.body), entry.scope, arguments)


def _expressions(body: tree.Body | None) -> list[tree.Expression]:
    match body:
        case tree.Condition(value) | tree.Equation(value):
            return [value]
        case tree.Rows(rows):
            return [cell for row in rows for cell in (*row.cells, row.worth) if cell]
    return []


def _text(at: Site, item: object, scope: Scope, arguments: Sequence[Placed] = ()) -> str:
    """The text of a piece of a definition. `arguments` are those that a repeat makes several of."""
    edits, repeats = set[Edit](), dict[Site, tuple[Placed, _Members]]()
    for change in _names(item, scope):
        if isinstance(change, Edit):
            edits.add(change)
        else:
            around = [argument for argument in arguments if _holds(argument, change.at)]
            repeats[change.at] = min(around, key=_length, default=change.at), change
    outermost_first = sorted(repeats.values(), key=lambda pair: -_length(pair[0]))
    return _copied(at.source.text, at, list(edits), outermost_first)


def _copied(
    text: str, place: Placed, edits: list[Edit], repeats: list[tuple[Placed, _Members]]
) -> str:
    """The edited text, in which each argument that holds a repeat stands once for each member."""
    while repeats:
        (argument, (at, names)), *others = repeats
        inner = [pair for pair in others if _holds(argument, pair[0])]
        own = [edit for edit in edits if _holds(argument, edit)]
        copies = [_copied(text, argument, [*own, Edit(at.start, at.end, n)], inner) for n in names]
        edits = [edit for edit in edits if edit not in own]
        edits.append(Edit(argument.start, argument.end, ", ".join(copies)))
        repeats = [pair for pair in others if pair not in inner]
    return edited(text, edits, place)


def _holds(outer: Placed, inner: Placed) -> bool:
    return outer.start <= inner.start and inner.end <= outer.end


def _length(place: Placed) -> int:
    return place.end - place.start


def _written(name: str) -> str:
    return printed(trees.reference(name))


def _names(item: object, scope: Scope) -> Iterator[Edit | _Members]:
    """For each name in a piece of a definition, how the host's own text spells it."""
    match item:
        case Index(name, at):
            yield Edit(at.start, at.end, as_operand(trees.number(scope.indices[name]), "power"))
        case Parameter(name, at):
            yield Edit(at.start, at.end, _written(scope.parameter(name, at).name))
        case Reference():
            yield from _reference(item, scope)
        case Comparison(left, "=" | "!=", right):
            if isinstance(left, Parameter | Index) and _is_state(left, right, scope):
                left, right = right, left
            for side in (left,) if _is_state(right, left, scope) else (left, right):
                if isinstance(side, Index):  # a bare number would be taken for a state's name
                    value = trees.infix(
                        trees.number(scope.indices[side.name]), "+", trees.number(0)
                    )
                    yield Edit(side.at.start, side.at.end, printed(value))
                else:
                    yield from _names(side, scope)
        case Chain(inner) | Call(_, inner) | Truth(inner) | Tally(inner) | Rows(rows=inner):
            yield from _names(inner, scope)
        case tuple() | list():
            for each in item:
                yield from _names(each, scope)


def _is_state(side: Formula, other: Formula, scope: Scope) -> bool:
    word = word_of(side)
    if not word or not isinstance(other, Reference) or scope.listed(other, True) is not None:
        return False
    return any(scope.names.place(node, word) is not None for node in scope.nodes(other))


def _reference(reference: Reference, scope: Scope) -> Iterator[Edit | _Members]:
    _, start, end = reference.at
    if (items := scope.listed(reference, True)) is not None:
        names = [item.name for item in items if isinstance(item, Parameter)]
        yield Edit(start, end, ", ".join(map(_written, names)) or "0")
        return
    names, prefix = scope.nodes(reference, kind="utility"), scope.copy.prefix
    if len(names) == 1:
        yield Edit(start, end, _written(names[0]))
        return
    if not scope.names.aliases.keys().isdisjoint(scope.paths(reference, prefix, True)):
        yield _Members(reference.at, list(map(_written, names)))
        return
    if prefix:
        start = end - len(reference.at.source.text[start:end].lstrip("( \t\n"))
        yield Edit(start, start, ".".join(map(_written, scope.copy.submodel)) + ".")
    yield from _names(reference.pieces, scope)
