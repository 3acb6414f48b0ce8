"""Matches the titles of columns to nodes, and finds the row that holds them."""

from collections.abc import Iterable, Mapping, Sequence

from bnet.diagnostics import listing, nearest
from bnet.errors import DataError, QueryError, note
from bnet.model import Kind, Network
from bnet.model.names import find_node, match_name, match_state
from bnet.model.states import loose
from bnet.numerals import counted
from bnet.spreadsheet import plain

MOST_TITLE_LINES = 30
_MOST_TITLES_LISTED = 200
_NETICA_WEIGHT = "numcases"


def _key(title: object) -> str:
    return " ".join(loose(plain(str(title))).split())


class Titles:
    """`renamed` gives the node for some titles, and `weight` is the title of the weights."""

    reads_all = False  # also the columns that name no node

    def __init__(self, network: Network, renamed: Mapping[str, str], weight: str | None) -> None:
        self.network, self.written, self.weight = network, list(renamed), weight
        self.renamed = {_key(t): find_node(network, name).name for t, name in renamed.items()}
        self._nodes: dict[str, str | None] = {}
        if len(set(self.renamed.values())) < len(renamed):
            raise QueryError("each renamed column needs a title and a node of its own")

    def node(self, title: str) -> str | None:
        if title not in self._nodes:
            self._nodes[title] = self._matched(title)
        return self._nodes[title]

    def _matched(self, title: str) -> str | None:
        if self.renamed and (name := self.renamed.get(_key(title))):
            return name
        if self.weight is not None and _key(title) == _key(self.weight):
            return None
        for text in (title, plain(title)):
            name = match_name(self.network, text)
            if name is not None and (node := self.network.nodes.get(name)):
                is_free = node.kind is not Kind.UTILITY and name not in self.renamed.values()
                return name if is_free else None
        return None

    def places(self, titles: Sequence[str]) -> dict[str, int]:
        """By node, the position of its column."""
        places: dict[str, int] = {}
        for place, title in enumerate(titles):
            name = self.node(title)
            if name is not None and places.setdefault(name, place) != place:
                both = f"{places[name] + 1} and {place + 1}"
                raise DataError(f"the columns {both} both hold the node `{name}`")
        for title in self.written:
            place_of(title, titles)
        if not places:
            raise self.none_match(titles)
        return places

    def weight_place(self, titles: Sequence[str]) -> int | None:
        if self.weight is not None:
            return place_of(self.weight, titles)
        found = (p for p, t in enumerate(titles) if _key(t) == _NETICA_WEIGHT and not self.node(t))
        return next(found, None)

    def none_match(self, titles: Sequence[str]) -> DataError:
        nodes = list(self.network.declared)
        hint = f"the nodes are {listing(nodes)}; --column TITLE=NODE gives a column to one"
        return DataError(f"no column is named after a node: {with_hints(titles, nodes, 8)}", hint)

    def find_header(self, lines: Sequence[Sequence[Sequence[str]]]) -> tuple[int, int] | None:
        """The line that names nodes, and which of the ways to split it does.

        A title above the header has fewer cells than it.
        """
        best, found, header = (0, 0), None, list[str | None]()
        for number, splits in enumerate(lines):
            if found and self._is_case(header, splits[found[1]]):
                break  # its states may be spelt like nodes
            scores = [
                (len(set(map(self.node, cells)) - {None}), sum(bool(c.strip()) for c in cells))
                for cells in splits
            ]
            named, filled = max(scores)
            if named >= max(1, best[0]) and filled > best[1]:
                best, found = (named, filled), (number, scores.index((named, filled)))
                header = list(map(self.node, splits[found[1]]))
        return found

    def _is_case(self, header: Sequence[str | None], cells: Sequence[str]) -> bool:
        pairs = [(self.network.nodes[n], cell) for n, cell in zip(header, cells) if n and cell]
        return bool(pairs) and all(
            match_state(node, plain(cell)) is not None or (not self.node(cell) and not node.states)
            for node, cell in pairs
        )


def place_of(title: str, titles: Sequence[str]) -> int:
    places = [place for place, other in enumerate(titles) if _key(other) == _key(title)]
    if len(places) == 1:
        return places[0]
    if places:
        raise DataError(f"{len(places)} columns have the title `{title}`")
    match = nearest(title, titles)
    hint = f"did you mean `{match}`?" if match else f"the columns are {listing(titles, 20)}"
    raise DataError(f"there is no column `{title}`", hint)


def with_hints(titles: Sequence[str], names: list[str], most: int = _MOST_TITLES_LISTED) -> str:
    """A list of titles, each with the node that it may be a misspelling of."""
    texts = [f"`{title}`" for title in titles]
    for place, title in enumerate(titles[:most]):
        if match := nearest(title, names, likeness=0.75):
            texts[place] += f" (did you mean `{match}`?)"
    return listing(texts, most)


def note_title_lines(rows: Iterable[Sequence[str]], where: str) -> None:
    if count := sum(bool("".join(row).strip()) for row in rows):
        note(f"{counted(count, 'line')} above the header of {where} skipped as a title")
