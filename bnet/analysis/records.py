"""What the results of the analyses share."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Records:
    """A result whose heart is a list of named tuples, which a notebook shows as a table."""

    def records(self) -> Iterable[Any]:
        raise NotImplementedError

    def _repr_html_(self) -> str:
        from bnet.drawing.notebook import records_html

        return records_html(self.records())
