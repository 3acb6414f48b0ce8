"""A draft's text: the written model as it was, with new nodes and arrows whose tables are `?`."""

from collections.abc import Collection, Iterable, Mapping

from bnet.compiler.recipe import TextRecipe
from bnet.model import Network, Node, Pending, Table
from bnet.printing import printer, trees
from bnet.printing.declarations import declaration
from bnet.printing.edits import Edit, edited, saying_whole, word_before
from bnet.syntax.parser import statement_at
from bnet.syntax.source import Source
from bnet.syntax.tree import Declaration

_HEAD = """\
# Drafted from {cases}. An arrow that the search found says that two nodes go together, and
# not that one is the cause: `do` and `had` need arrows that a person has checked.
"""


def own_statements(written: Network) -> dict[str, Declaration]:
    """Of the nodes that can get more parents, having a statement and a table to themselves."""
    if not isinstance(recipe := written.recipe, TextRecipe):
        return {}
    source, found = Source(recipe.text), {}
    for name, node in written.declared.items():
        if (
            isinstance(node.distribution, Table | Pending)
            and node.states
            and not (node.tie or node.member)
        ):
            statement = statement_at(source, recipe.statements[name])
            if isinstance(statement, Declaration) and statement.body:
                found[name] = statement
    return found


def draft_text(
    written: Network,
    outline: Network,
    order: Iterable[str],
    doubts: Mapping[str, Collection[str]],
    cases: str,
) -> str:
    """`outline` has all the nodes with their parents, and `doubts` the comments for some."""

    def comments(name: str) -> str:
        return "".join(f"# {line}\n" for line in doubts.get(name, ()))

    pieces = [_HEAD.format(cases=cases)]
    if isinstance(recipe := written.recipe, TextRecipe):
        text, statements, edits = Source(recipe.text).text, own_statements(written), list[Edit]()
        for name, node in written.declared.items():
            start = text.rfind("\n", 0, recipe.statements[name]) + 1
            edits.append(Edit(start, start, comments(name)))
            if outline.nodes[name].parents != node.parents:
                edits += _with_parents(text, start, statements[name], node, outline.nodes[name])
        pieces.append(edited(text, edits).strip("\n") + "\n")
    for node in [outline.nodes[name] for name in order if name not in written.nodes]:
        given = tuple(map(trees.reference, node.parents))
        statement = declaration(outline, node, trees.head(trees.reference(node.name)), given)
        pieces.append(f"{comments(node.name)}{printer.statement_text(statement)}\n")
    return "\n".join(pieces)


def _with_parents(text: str, line: int, statement: Declaration, old: Node, new: Node) -> list[Edit]:
    """A table that was written stays above the node, as a comment."""
    assert statement.body
    first = (
        word_before(text, "given", statement.given[0]) if statement.given else statement.body.start
    )
    clause = printer.given_clause(list(map(trees.reference, new.parents)))
    edits = [*saying_whole(text, statement, old), Edit(first, statement.end, f"{clause} ~ ?")]
    if isinstance(old.distribution, Table):
        lines = [
            "With fewer parents, it was written as:",
            *text[statement.start : statement.end].split("\n"),
        ]
        edits.append(Edit(line, line, "".join(f"# {own}".rstrip() + "\n" for own in lines)))
    return edits


def arrow_text(parent: str, child: str) -> str:
    return " -> ".join([printer.printed(trees.reference(name)) for name in (parent, child)])
