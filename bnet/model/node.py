"""One node of a network."""

import math
import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bnet.errors import ModelError
from bnet.model.distributions import Array, Distribution, Gaussian, Table

_NUMBER = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?%?")


def state_number(text: str) -> float | None:
    """The value of a state that is written as a number, such as `3`, `-0.5` or `10%`."""
    if not _NUMBER.fullmatch(text):
        return None
    value = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    return value if math.isfinite(value) else None


class Node(NamedTuple):
    """A variable and how it depends on its parents. A Gaussian node has no states."""

    name: str
    states: tuple[str, ...]
    parents: tuple[str, ...]
    distribution: Distribution
    description: str = ""
    title: str = ""  # a display name, as other tools keep beside the identifier
    submodel: tuple[str, ...] = ()  # the nested groups that it stands in, outermost first

    @property
    def is_gaussian(self) -> bool:
        return isinstance(self.distribution, Gaussian)

    @property
    def discrete_parents(self) -> tuple[str, ...]:
        if not isinstance(self.distribution, Gaussian):
            return self.parents
        inputs = set(self.distribution.inputs)
        return tuple(parent for parent in self.parents if parent not in inputs)

    @property
    def values(self) -> Array | None:
        """The states as numbers, when all of them are."""
        numbers = []
        for state in self.states:
            if (number := state_number(state)) is None:
                return None
            numbers.append(number)
        return np.array(numbers) if numbers else None


def table_node(
    name: str,
    states: Iterable[object],
    table: ArrayLike,
    given: Iterable[str] = (),
    description: str = "",
) -> Node:
    """A node from an array with an axis for each parent, then one for its own states."""
    try:
        distribution = Table(table)
    except ModelError as error:
        raise ModelError(f"in the table of `{name}`, {error.diagnostics[0].message}") from None
    parents = (given,) if isinstance(given, str) else tuple(given)
    return Node(name, tuple(map(str, states)), parents, distribution, description)
