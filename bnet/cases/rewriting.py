"""A model's own text with the learnt numbers in it, so that its comments and its order survive."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

import numpy as np

from bnet.cases.unrolling import unrolled
from bnet.compiler.expansion import parents_given
from bnet.compiler.recipe import TextRecipe
from bnet.diagnostics import listing
from bnet.errors import ModelError, QueryError, note
from bnet.formats.bn import with_values
from bnet.model import Gaussian, Network, Node, Table, Utility
from bnet.model.names import range_name
from bnet.numerals import exact_text
from bnet.printing.declarations import node_sections
from bnet.printing.edits import CannotHold, Edit, RowEditor, changed_rows, edited, replacing
from bnet.printing.printer import paragraphs
from bnet.syntax.lexer import scan
from bnet.syntax.parser import statement_at
from bnet.syntax.source import Source
from bnet.syntax.tree import Declaration, Numbers, Rows, Statement, Use


def rewritten(
    network: Network, learnt: Sequence[Node], values: Mapping[str, float]
) -> tuple[Network, list[str]]:
    """The network with these nodes and parameter values, and the parameters that fell out of use.

    Values that were set from outside go into the text too, since the fit rests on them.
    """
    for node in learnt:
        _keep_named_rows(network.nodes[node.name], node)
    if not isinstance(recipe := network.recipe, TextRecipe):
        return network.with_nodes(learnt), []
    if values or recipe.overrides:
        texts = {name: exact_text(value) for name, value in values.items()}
        network = recompiled(recipe, with_values(recipe, texts))
    changed = {n.name: n for n in learnt if changed_rows(network.nodes[n.name], n).any()}
    fitted = _with_rows(network, changed) if changed else network
    unused = _in_use(network) - _in_use(fitted) if changed else set()
    return fitted, [name for name in network.parameters if name in unused]


def _keep_named_rows(old: Node, new: Node) -> None:
    """A row that no case has changed still follows its named distribution."""
    before, after = old.distribution, new.distribution
    if isinstance(before, Table) and isinstance(after, Table) and before.named:
        kept = np.where(changed_rows(old, new), -1, np.arange(len(before.rows)))
        after.named = tuple([own for rows in before.named if len((own := rows.picked(kept)).rows)])


def _with_rows(network: Network, changed: Mapping[str, Node]) -> Network:
    rewriter = _Rewriter(network, changed)
    if starts := rewriter.to_unroll():
        with suppress(ModelError):
            flat = recompiled(rewriter.recipe, unrolled(network, rewriter.recipe, starts))
            if not _misread(network, flat):
                rewriter.note_written_out(starts)
                learnt = {
                    name: flat.nodes[name]._replace(distribution=node.distribution)
                    for name, node in changed.items()
                }
                rewriter = _Rewriter(flat, learnt)
    return rewriter.network()


def recompiled(recipe: TextRecipe, text: str) -> Network:
    if "\r\n" in recipe.text:
        text = text.replace("\r\n", "\n").replace("\n", "\r\n")
    return TextRecipe(text, recipe.file, {}, recipe.folder, recipe.parts).network()


class _Rewriter:
    def __init__(self, network: Network, changed: Mapping[str, Node]) -> None:
        assert isinstance(network.recipe, TextRecipe)
        self.recipe: TextRecipe = network.recipe
        self.old, self.changed = network, changed
        self.new, source = network.with_nodes(changed.values()), Source(self.recipe.text)
        self.text, self.starts = source.text, self.recipe.statements
        self.declared: dict[int, list[str]] = {}
        for name in network.declared:
            self.declared.setdefault(self.starts[name], []).append(name)
        touched = sorted({self.starts[name] for name in changed})
        self.statements = {start: statement_at(source, start) for start in touched}
        self.in_place: dict[int, list[Edit]] = {}
        for start, statement in self.statements.items():
            with suppress(CannotHold):
                self.in_place[start] = self._in_place(start, statement)

    def to_unroll(self) -> list[int]:
        """Parts, and repeats that cannot hold their new rows and have more than numbers to lose."""
        found = []
        for start in sorted(self.statements.keys() - self.in_place.keys()):
            names = self.declared[start]
            tables = {self.old.nodes[name].tie or name for name in names}
            is_part = isinstance(self.statements[start], Use)
            if is_part or len(tables) > 1 or (names[1:] and self.recipe.parameters_of(names[0])):
                found.append(start)
        return found

    def network(self) -> Network:
        """Rows are edited in place where the result reads back right, and else written afresh."""
        in_place = self.in_place
        while True:
            afresh = self._afresh(self.statements.keys() - in_place.keys())
            in_place = {start: edits for start, edits in in_place.items() if start not in afresh}
            edits = [edit for some in in_place.values() for edit in some] + self._written(afresh)
            wrong: Iterable[int] = list(in_place)
            with suppress(ModelError):
                fitted = recompiled(self.recipe, edited(self.text, edits))
                if not (wrong := {self.starts[name] for name in _misread(self.new, fitted)}):
                    self._refuse_to_fix(name for names in afresh.values() for name in names)
                    self.note_written_out(afresh)
                    return fitted
            if in_place.keys().isdisjoint(wrong):
                self._refuse_to_fix(self.old.nodes)
                note("the model's text cannot hold the learnt numbers, so it is written afresh")
                return self.new
            in_place = {start: edits for start, edits in in_place.items() if start not in wrong}

    def _in_place(self, start: int, statement: Statement) -> list[Edit]:
        names, nodes = self.declared[start], self.new.nodes
        if not isinstance(statement, Declaration):
            raise CannotHold  # a part's tables stand in its own file
        if not isinstance(body := statement.body, Rows | Numbers):
            return []  # `like`
        if len({nodes[name].tie or name for name in names}) > 1:
            raise CannotHold
        entry = self.recipe.expansion().entries[names[0]]
        editor = RowEditor(self.text, self.old, names, nodes[names[0]])
        return list(editor.edits(statement, body, parents_given(entry.scope, entry.definition)))

    def _afresh(self, starts: Iterable[int]) -> dict[int, list[str]]:
        """By statement, the nodes to write there. Those that share a table are written together."""
        ties: dict[str, set[int]] = {}
        for name, node in self.changed.items():
            if node.tie:
                ties.setdefault(node.tie, set()).add(self.starts[name])
        found: dict[int, list[str]] = {}
        for first in sorted(starts):
            if first not in found:
                together, found[first] = [first], []
                for start in together:
                    found[first] += self.declared[start]
                    for name in self.declared[start]:
                        for other in sorted(
                            ties.pop(self.old.nodes[name].tie, set()) - found.keys()
                        ):
                            together.append(other)
                            found[other] = []
        return found

    def _written(self, afresh: Mapping[int, list[str]]) -> list[Edit]:
        edits = []
        for start, names in afresh.items():
            old = self.statements[start]
            comments = [t.text for t in scan(self.text[start : old.end]) if t.type == "COMMENT"]
            new = replacing(old, "".join(paragraphs(node_sections(self.new, names))).strip("\n"))
            edits.append(new._replace(text="\n".join([*comments, new.text])))
        return edits

    def _refuse_to_fix(self, names: Iterable[str]) -> None:
        """Written afresh, a node that was not learnt would no longer follow its parameters."""
        for name in names:
            if name not in self.changed and (used := sorted(self.recipe.parameters_of(name))):
                message = f"the learnt rows cannot be written so that `{name}` follows `{used[0]}`"
                hint = "name the host's nodes in place of the roots they replace, or use --learn"
                raise QueryError(message, hint)

    def note_written_out(self, starts: Iterable[int]) -> None:
        if names := [range_name(self.declared[start]) for start in starts]:
            note(
                f"written out in full, since a formula or a part cannot hold learnt rows: "
                f"{listing(names)}; --learn fits parameters instead"
            )


def _misread(wanted: Network, found: Network) -> list[str]:
    nodes = found.nodes
    return [
        n for n, own in wanted.declared.items() if n not in nodes or not _is_same(own, nodes[n])
    ]


def _is_same(wanted: Node, found: Node) -> bool:
    first, second = wanted.distribution, found.distribution
    if isinstance(first, Utility) and first.text:
        # It also reads the parents of a named distribution, which learnt numbers may replace.
        return isinstance(second, Utility)
    if (wanted.states, wanted.scale, wanted.parents) != (found.states, found.scale, found.parents):
        return False
    if isinstance(first, Table | Gaussian) and isinstance(second, Table | Gaussian):
        return bool((np.abs(first.rows - second.rows) <= 1e-9 * np.abs(first.rows)).all())
    return type(first) is type(second)


def _in_use(network: Network) -> set[str]:
    if not (network.parameters and isinstance(recipe := network.recipe, TextRecipe)):
        return set()
    direct = recipe.structural.union(*map(recipe.parameters_of, network.nodes))
    return set(recipe.parameters.behind(direct))
