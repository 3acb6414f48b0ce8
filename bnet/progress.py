"""Lets long work report how far it is, to whoever is listening."""

from collections.abc import Callable
from contextvars import ContextVar

Listener = Callable[[str, float | None], None]

listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def report(activity: str, fraction: float | None = None) -> None:
    """Say what is being done and, where that is known, how much of it is finished."""
    if (listen := listener.get()) is not None:
        listen(activity, fraction)
