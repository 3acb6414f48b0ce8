"""What every writer of another tool's format does first: fit the network to the format."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence

import networkx as nx

from bnet.diagnostics import listing
from bnet.errors import ModelError, note
from bnet.model import Network, Node, NoisyMax, When
from bnet.model.tabulation import full_rows
from bnet.numerals import exact_text

Mend = Callable[[str], str]

_SIGNS = {"<=": "le_", ">=": "ge_", "<": "lt_", ">": "gt_", "+": "_plus"}


def identifier(name: str) -> str:
    """The name as ASCII letters, digits and underscores, starting with a letter."""
    if re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name):
        return name
    name = re.sub(r"[<>]=?|\+", lambda sign: _SIGNS[sign[0]], re.sub(r"^-(?=\d)", "minus_", name))
    letters = "".join(
        c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c)
    )
    name = re.sub("[^A-Za-z0-9_]+", "_", letters).strip("_")
    return name if name[:1].isalpha() else f"x{name}"


def one_line(text: str) -> str:
    return "".join(c if c.isprintable() else " " for c in text)


def _renamed(names: Sequence[str], mend: Mend) -> list[str]:
    """Names that the format allows and that do not collide. Those that are fine stay."""
    mended = list(map(mend, names))
    taken = {name for name, new in zip(names, mended) if name == new}
    tries: dict[str, int] = {}
    for place, (name, stem) in enumerate(zip(names, mended)):
        if name != stem:
            while mended[place] in taken:
                tries[stem] = tries.get(stem, 1) + 1
                mended[place] = f"{stem}_{tries[stem]}"
            taken.add(mended[place])
    return mended


class Export:
    """The names to write, with a note for each thing that the format cannot keep."""

    def __init__(
        self,
        network: Network,
        format: str,
        node_name: Mend,
        state_name: Mend,
        keeps: Iterable[str] = (),
    ) -> None:
        self.network, self.format, self._tabulated = network, format, list[str]()
        nodes, keeps = network.nodes.values(), set(keeps)
        for node in nodes:
            if node.is_gaussian and "Gaussian nodes" not in keeps:
                message = f"`{node.name}` is Gaussian, and {format} has no such nodes"
                raise ModelError(message, help=".bn and Hugin .net files hold them")
        self.names = dict(zip(network.nodes, _renamed(list(network.nodes), node_name)))
        self.states = {s: _renamed(s, state_name) for s in {node.states for node in nodes}}
        present = {
            "parameters": network.parameters,
            "expect lines": network.expectations,
            "titles": any(node.title for node in nodes),
            "descriptions": network.description or any(node.description for node in nodes),
            "submodels": any(node.submodel for node in nodes),
        }
        self._lost = [kind for kind, found in present.items() if found and kind not in keeps]

    def title(self, node: Node) -> str:
        """A node that was renamed keeps its own name as the one on display."""
        return node.title or (node.name if self.names[node.name] != node.name else "")

    def grid(self) -> dict[str, tuple[int, int]]:
        """A column and a row for each node, so that other tools do not draw them in one heap."""
        layers = enumerate(nx.topological_generations(self.network.graph))
        return {name: (x, y) for y, layer in layers for x, name in enumerate(layer)}

    def rows(self, node: Node) -> list[list[str]]:
        if isinstance(node.distribution, When | NoisyMax):
            self._tabulated.append(node.name)
        return [list(map(exact_text, row)) for row in full_rows(self.network, node).tolist()]

    def finish(self, lines: Iterable[str]) -> str:
        text = "\n".join(lines) + "\n"
        for old, new in self.names.items():
            if old != new:
                note(f"the node `{old}` is written as `{new}`")
        for name, node in self.network.nodes.items():
            pairs = zip(node.states, self.states[node.states])
            if changes := [f"`{old}` as `{new}`" for old, new in pairs if old != new]:
                note(f"states of `{name}` are renamed: {listing(changes, 20)}")
        if self._tabulated:
            note(f"these gates are written as full tables: {listing(self._tabulated)}")
        if self._lost:
            note(f"{self.format} has no place for the model's {', '.join(self._lost)}")
        return text
