"""What the editor can ask about one text. Places are offsets into it."""

from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from bnet.analysis.check import failed_expectations
from bnet.compiler import compile_text
from bnet.compiler.arithmetic import DISTRIBUTIONS, FUNCTIONS, QUANTIFIERS
from bnet.compiler.coverage import MissingRows
from bnet.compiler.recipe import TextRecipe
from bnet.diagnostics import Diagnostic
from bnet.editor.lsp.symbols import Symbol, Symbols, base_name
from bnet.errors import BnetError, QueryError, TooLarge
from bnet.inference import Marginal, query
from bnet.model import Network
from bnet.numerals import probability_text, significant
from bnet.syntax.columns import INDENT
from bnet.syntax.source import Source
from bnet.syntax.spelling import STATEMENT_WORDS, spell_name, spell_state
from bnet.syntax.tokens import scan
from bnet.syntax.tree import Rows, Token

# Work while typing must stay unnoticed. `bnet check` runs the rest.
_OPERATIONS = 1e9
_MOST_STATES_SHOWN = 12


class Edit(NamedTuple):
    start: int
    end: int
    text: str


class Document:
    def __init__(self, text: str) -> None:
        self.source = Source(text)
        self.text = self.source.text
        self.network: Network | None = None
        try:
            self.network = compile_text(self.text)
            failures = failed_expectations(self.network, max_operations=_OPERATIONS)
            self.diagnostics: list[Diagnostic] = [d for d in failures if d.code != TooLarge.code]
        except BnetError as error:
            self.diagnostics = list(error.diagnostics)

    @cached_property
    def symbols(self) -> Symbols:
        return Symbols(self.text)

    def hover(self, offset: int) -> str | None:
        if (found := self.symbols.at(offset)) is None:
            return None
        kind, name, owner = found.symbol
        program, network = self.symbols.program, self.network
        if kind == "parameter":
            statement = self.symbols.parameters[name]
            value = (
                f"{network.parameters[name]:.10g}"
                if network
                else self.source.written(statement.value)
            )
            lines = [f"{name} = {value}", program.descriptions.get(statement.start, "")]
        else:
            node = owner or name
            start = next(d.start for d in program.declarations if d.name.text == node)
            index = self.text[found.end : found.end + 20].partition("]")[0] + "]"
            lines = [node, program.descriptions.get(start, ""), self._prior(node, index)]
        return "\n\n".join(filter(None, lines))

    def _prior(self, name: str, index: str) -> str:
        if (network := self.network) is None:
            return ""
        candidates = (name + index, name, *network.repeats.get(name, ())[:1])
        node = next((each for each in candidates if each in network.nodes), None)
        with suppress(BnetError):
            if node is not None:
                belief = query(network, node, max_operations=_OPERATIONS)[node]
                lines = [f"prior of {node}:"]
                if belief.is_numeric:
                    lines.append(f"mean {significant(belief.mean)}, sd {significant(belief.sd)}")
                if isinstance(belief, Marginal) and len(belief) <= _MOST_STATES_SHOWN:
                    lines += [f"{state}: {probability_text(p)}" for state, p in belief.items()]
                return f"\n{INDENT}".join(lines)
        return ""

    def completions(self, offset: int) -> tuple[int, list[tuple[str, str]]]:
        """Where the word being typed starts, and the texts that fit there, each with its kind."""
        symbols, line_start = self.symbols, self.text.rfind("\n", 0, offset) + 1
        tokens, start = list(scan(self.text[line_start:offset])), offset
        if tokens and tokens[-1].type == "COMMENT":
            return start, []
        if tokens and line_start + tokens[-1].end == offset and _is_word(tokens[-1]):
            start = line_start + tokens.pop().start
        words = [token.text for token in tokens]
        if (
            owner := _compared_node(tokens) or self._labelled_parent(offset, words)
        ) in symbols.states:
            states = dict.fromkeys(filter(None, symbols.states[owner or ""]))
            return start, [(spell_state(state), "state") for state in states]
        if not words and not self._table_at(offset):
            return start, [(word, "keyword") for word in STATEMENT_WORDS]
        nodes = [(spell_name(name), "node") for name in symbols.states]
        if "given" in words and not {"~", "when", "{"} & set(words):
            return start, nodes
        functions = [(name, "function") for name in (*FUNCTIONS, *DISTRIBUTIONS, *QUANTIFIERS)]
        keywords = [(word, "keyword") for word in ("rest", "uniform", "given", "when", "within")]
        parameters = [(spell_name(name), "parameter") for name in symbols.parameters]
        return start, [*parameters, *nodes, *functions, *keywords]

    def _table_at(self, offset: int) -> list[str] | None:
        """The labelling parents of the table whose braces hold this offset."""
        for declaration in reversed(self.symbols.program.declarations):
            if declaration.start < offset:
                body = declaration.body
                if isinstance(body, Rows) and body.braces and not 0 <= body.close < offset:
                    is_inside = "{" in self.text[declaration.start : offset]
                    parents = [base_name(parent) for parent in self.symbols.labelling(declaration)]
                    return (parents or [""]) if is_inside else None
                break
        return None

    def _labelled_parent(self, offset: int, words: list[str]) -> str | None:
        parents = self._table_at(offset)
        return (
            parents[min(words.count(","), len(parents) - 1)]
            if parents and ":" not in words
            else None
        )

    def rename(self, offset: int, name: str) -> list[Edit]:
        if (found := self.symbols.at(offset)) is None:
            raise QueryError("only a node, a state or a parameter can be renamed")
        name = name[1:-1] if len(name) > 1 and name[0] == name[-1] == '"' else name
        symbol, places = (
            found.symbol,
            sorted(set(self.symbols.of(found.symbol)), key=lambda o: o.start),
        )
        rivals = [Symbol(kind, name) for kind in ("node", "parameter")]
        rivals = [symbol._replace(name=name)] if symbol.owner else rivals
        if not name or (name != symbol.name and any(map(self.symbols.of, rivals))):
            raise QueryError(f"the name `{name}` is taken" if name else "a name cannot be empty")
        edits = [Edit(place.start, place.end, spell_name(name)) for place in places]
        ends = [0, *[edit.end for edit in edits]]
        pieces = [self.text[end : edit.start] + edit.text for end, edit in zip(ends, edits)]
        after = Document("".join(pieces) + self.text[ends[-1] :])
        if len(after.diagnostics) > len(self.diagnostics) or _shape(after.network) != _shape(
            self.network
        ):
            raise QueryError(f"the name `{name}` would change the meaning of the model")
        return edits

    def missing_rows(self, first_line: int, last_line: int) -> list[Edit]:
        """For each table on these lines that lacks rows, the edit that adds them."""
        if not any(diagnostic.code == "missing-row" for diagnostic in self.diagnostics):
            return []
        edits, line = [], self.source.line
        for fault in TextRecipe(self.text, None, {}).compile().source.faults.values():
            if (
                isinstance(fault, MissingRows)
                and line(fault.place.start) <= last_line
                and first_line <= line(fault.close)
            ):
                start = len(self.text[: fault.close].rstrip())
                rows = [
                    f"\n{INDENT}{labels}{': ' * bool(labels)}{fault.cells}"
                    for labels in fault.labels
                ]
                edits.append(Edit(start, fault.close, "".join(rows) + "\n"))
        return edits


def _is_word(token: Token) -> bool:
    return token.text[0].isalnum() or token.text[0] in '_"'


def _compared_node(tokens: list[Token]) -> str | None:
    """The node in a line that ends with `Node =`, `Node[2] !=` or `Node in (a,`."""
    words = [token.text for token in tokens]
    if words[-1:] in (["("], [","]) and "(" in words:
        opening = len(words) - 1 - words[::-1].index("(")
        words = words[:opening] if ")" not in words[opening:] else []
        if words[-1:] != ["in"]:
            return None
    elif words[-1:] not in (["="], ["!="]) or words[0] == "param":
        return None
    words = words[:-2] if words[-2:] == ["not", "in"] else words[:-1]
    if words[-1:] == ["]"] and "[" in words:
        words = words[: len(words) - 1 - words[::-1].index("[")]
    return words[-1].strip('"') if words else None


def _shape(network: Network | None) -> object:
    """A network without its names."""
    if network is None:
        return None
    number = {name: place for place, name in enumerate(network.nodes)}
    return [
        (
            [number[p] for p in node.parents],
            getattr(node.distribution, "rows", memoryview(b"")).tobytes(),
        )
        for node in network.nodes.values()
    ]
