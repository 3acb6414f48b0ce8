"""What the user knows beforehand: tiers, forbidden arrows, and a written model's own arrows."""

import re
from collections.abc import Iterable, Mapping
from typing import TypeAlias

from bnet.errors import QueryError
from bnet.model import Network
from bnet.model.names import Names, find_nodes, match_name

Tiers: TypeAlias = Iterable[Names]  # such as ["Age Sex", "Disease"] or [["Age", "Sex"], "Disease"]
Arrows: TypeAlias = str | Iterable[str | tuple[str, str]]  # such as "A->B" or [("A", "B")]


class Known:
    """`network` has a node for each column. Its `left_out` ones may be named, to no effect."""

    def __init__(
        self, network: Network, left_out: Mapping[str, str], tiers: Tiers, forbid: Arrows
    ) -> None:
        self._network, self._left_out = network, left_out
        self._tiers: dict[str, int] = {}
        for number, tier in enumerate([tiers] if isinstance(tiers, str) else tiers):
            for name in self._nodes(tier):
                if self._tiers.setdefault(name, number) != number:
                    raise QueryError(f"`{name}` stands in two tiers")
        self._last = max(self._tiers.values(), default=0) + 1
        self._forbidden: dict[str, set[str]] = {}
        for arrow in [forbid] if isinstance(forbid, str) else forbid:
            if len(ends := arrow.split("->") if isinstance(arrow, str) else [*arrow]) != 2:
                raise QueryError(f"`{arrow}` is not an arrow", help="write it as 'Test->Disease'")
            for child in self._nodes(ends[1]):
                self._forbidden.setdefault(child, set()).update(self._nodes(ends[0]))

    def _nodes(self, names: Names) -> list[str]:
        """In a text, commas or else spaces part the names, and `*` is every node."""
        if not isinstance(names, str):
            every = () if names is None else names
            return find_nodes(self._network, [n for n in every if n not in self._left_out])
        if match_name(self._network, text := names.strip()) or text in self._left_out:
            return self._nodes([text])
        if text == "*":
            return list(self._network.declared)
        pieces = re.split(r",(?![^[]*\])", text)
        return self._nodes(
            [x.strip() for x in (pieces if pieces[1:] else text.split()) if x.strip()]
        )

    def tier(self, name: str) -> int:
        return self._tiers.get(name, self._last)

    def barred(self, child: str) -> set[str]:
        return self._forbidden.get(child, set())

    def allows(self, parent: str, child: str) -> bool:
        return self.tier(parent) <= self.tier(child) and parent not in self.barred(child)
