"""Every error that bnet raises, with the exit code that the command line gives it."""

import re
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from bnet.diagnostics import Diagnostic

# An option with the words that it is given, unless it is quoted with its command.
_OPTION = (
    r"(?P<command>`[a-z ]+ )?(?<![\w-])--(?P<name>[a-z][a-z-]+)"
    r"(?P<words>(?: '[^']*'| [^\s=`]+=[^\s`]+)+| (?:skip|keep|NODE|NAME)\b)?"
)
_FLAGS = ("approximate", "filter", "force", "forget", "fractions")


class BnetError(Exception):
    """A fault with a cause that the user can act on: one message, or located diagnostics."""

    exit_code = 1
    code = "error"

    def __init__(self, faults: str | Iterable[Diagnostic], help: str | None = None) -> None:
        self.diagnostics = (
            (Diagnostic(self.code, faults, help=help),)
            if isinstance(faults, str)
            else tuple(faults)
        )
        super().__init__(self.diagnostics)

    @property
    def text(self) -> str:
        """As the command line shows it."""
        return "\n\n".join(diagnostic.render() for diagnostic in self.diagnostics)

    def __str__(self) -> str:
        """With its advice in Python's spelling."""
        faults = [
            x._replace(help=x.help and re.sub(_OPTION, _keyword, x.help)) for x in self.diagnostics
        ]
        return "\n\n".join(fault.render() for fault in faults)


def _keyword(option: re.Match[str]) -> str:
    if option["command"]:
        return option[0]
    name = {"set": "params", "column": "columns", "from": "start"}.get(
        option["name"], option["name"]
    )
    words = [word.strip("'") for word in re.findall(r"'[^']*'|\S+", option["words"] or "")]
    value: object = True if name in _FLAGS else "..."
    if words and name in ("params", "columns"):
        value = dict([word.partition("=")[::2] for word in words])
    elif words:
        value = words if name == "map" else repr(words[0])
    return f"{name.replace('-', '_')}={value}"


class Note(UserWarning):
    """A remark beside a result, which the command line prints after `note:`."""


_heard: ContextVar[list[str]] = ContextVar("heard")


@contextmanager
def hearing_notes() -> Iterator[list[str]]:
    """The notes that this thread makes meanwhile. `catch_warnings` would mix up threads."""
    token = _heard.set(notes := list[str]())
    try:
        yield notes
    finally:
        _heard.reset(token)


def note(message: str) -> None:
    """Warn from the caller's own line, which is where Python decides whether it is a repeat."""
    _heard.get([]).append(message)
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == "bnet":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, Note, stacklevel=level)


class ModelError(BnetError):
    """The model is faulty, or says something that bnet cannot represent."""

    code = "model"


class EvidenceError(BnetError):
    """A finding cannot be read, or does not fit the model."""

    code = "finding"


class QueryError(BnetError):
    """The question does not fit the model, or has no exact answer."""

    code = "question"


class DataError(BnetError):
    """A file cannot be read or written, or its cases are faulty."""

    code = "data"


class MissingExtra(BnetError):
    """An optional library is needed and not installed."""

    code = "missing-extra"

    @classmethod
    def named(cls, extra: str, job: str) -> "MissingExtra":
        return cls(
            f"{job} needs bnet's `{extra}` extra",
            help=f'in bnet\'s folder, run: pip install ".[{extra}]"',
        )


class ImpossibleEvidence(BnetError):
    """The findings have probability zero. `findings` is a minimal set that clashes."""

    exit_code = 3
    code = "impossible-evidence"
    findings: tuple[str, ...] = ()


class TooLarge(BnetError):
    """The work is over a budget or a stated limit."""

    exit_code = 4
    code = "too-large"
