"""Shows the progress of work that lasts, on a terminal's standard error."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from bnet import progress

_PATIENCE_SECONDS = 1.0


class _Bar(threading.Thread):
    """Runs beside the work, so that it also appears during one long step."""

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self.latest: tuple[str, float | None] = ("Working", None)
        self.finished = threading.Event()

    def listen(self, activity: str, fraction: float | None) -> None:
        self.latest = activity, fraction

    def run(self) -> None:
        if self.finished.wait(_PATIENCE_SECONDS):
            return
        from rich.console import Console
        from rich.progress import Progress

        with Progress(
            console=Console(stderr=True),
            transient=True,
            auto_refresh=False,
            redirect_stdout=False,
            redirect_stderr=False,
        ) as display:
            shown, task = None, None
            while not self.finished.is_set():
                activity, fraction = self.latest
                if task is None or shown != (activity, fraction is None):
                    if task is not None:
                        display.remove_task(task)
                    shown = activity, fraction is None
                    task = display.add_task(activity, total=None if fraction is None else 1)
                display.update(task, completed=fraction or 0, refresh=True)
                self.finished.wait(0.2)


def end_progress() -> None:
    """Take the bar away for good. Call this before writing to the terminal."""
    bar = getattr(progress.listener.get(), "__self__", None)
    if isinstance(bar, _Bar):
        bar.finished.set()
        bar.join()


@contextmanager
def showing_progress() -> Iterator[None]:
    if not sys.stderr.isatty():
        yield
        return
    bar = _Bar()
    token = progress.listener.set(bar.listen)
    bar.start()
    try:
        yield
    finally:
        end_progress()
        progress.listener.reset(token)
