"""The shape of an event tree, which its picture needs. Its meaning is in the network's gates."""

from collections.abc import Mapping
from typing import NamedTuple

from bnet.model.events import Event


class Path(NamedTuple):
    """One way through a tree."""

    turns: tuple[tuple[str, str], ...]  # at each fork, the functional event and its state
    event: Event  # that it is taken
    end: str  # the node of its sequence, or of the named branch that it joins
    transfers: tuple[str, ...]  # the starts of the trees that it goes on in


class EventTree(NamedTuple):
    """What follows an initiating event, a link, or a named branch."""

    start: str
    functions: Mapping[str, str]  # the functional events in order, each with its label
    paths: tuple[Path, ...]
