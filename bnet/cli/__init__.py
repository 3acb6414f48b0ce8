"""The `bnet` command: words come in, and a result on standard output and an exit code go out.

Each group of `bnet --help` is a module, and each command in it a thin layer over one function of
the API. `bnet` loads those on first use, so a command imports only what it runs.

>>> main(["check", "networks/screening.bn", "--json"])
{"diagnostics": []}
0
"""

import argparse
import gc
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from importlib import import_module
from typing import NoReturn

from bnet import __version__, collector, native
from bnet.cli.emitter import showing_progress, write_json, write_note
from bnet.diagnostics import nearest, printable
from bnet.errors import BnetError, DataError, ImpossibleEvidence, Note, TooLarge

# By a module and its heading in the help: its commands, and what each does.
_GROUPS = {
    ("write", "write a model"): {
        "check": "find the faults in model files, and run their `expect` lines",
        "info": "list a model's nodes, states and parameters",
        "fmt": "lay out .bn files in the one canonical way",
        "convert": "write a model in another format",
        "lsp": "run the language server for editors",
    },
    ("ask", "ask"): {
        "query": "give posteriors, a joint posterior, or the probability of an event",
        "evidence": "give the probability of the findings",
        "mpe": "find the most probable joint state",
        "table": "give the posterior for each combination of results",
        "freq": "show probabilities as natural frequencies",
        "explain": "follow a posterior finding by finding",
        "independent": "say whether the graph separates two nodes",
        "plan": "show how a query would be answered and what it would cost",
    },
    ("decide", "decide"): {
        "decide": "find the best strategy and its expected utility",
        "next": "rank what to observe next",
    },
    ("assumptions", "test the assumptions"): {
        "sweep": "follow a posterior as parameters vary",
        "solve": "find the parameter values that give a wanted posterior",
        "sensitivity": "rank the numbers in the model by their effect on a posterior",
        "uncertainty": "carry the parameters' uncertainty through to an answer",
    },
    ("failures", "find why it fails"): {
        "importance": "rank the basic events of a fault tree",
        "cutsets": "list the likeliest minimal cut sets",
    },
    ("cases", "work with cases"): {
        "score": "give posteriors for each row of a case file",
        "sample": "draw exact samples",
        "draft": "write a first model from a case file",
        "fit": "learn a model's numbers from a case file",
        "validate": "show how well a model foretells the cases",
    },
    ("show", "show"): {
        "draw": "draw the network, with its tables or its posteriors",
        "view": "open an interactive diagram in the browser",
    },
}
COMMANDS = {
    name: (module, summary)
    for (module, _), group in _GROUPS.items()
    for name, summary in group.items()
}

_EXAMPLES = """\
bnet query networks/screening.bn Condition -g Test=positive
bnet draw networks/screening.bn -g Test=positive -o screening.svg
bnet query --help"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error[usage]: {printable(message)}\n   = help: see `{self.prog} --help`\n")


def _parser(name: str, description: str, examples: str) -> _Parser:
    return _Parser(
        prog=name,
        description=description,
        epilog="examples:\n" + "\n".join(f"  {line}" for line in examples.splitlines()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )


def _without_command(words: Sequence[str]) -> int:
    about = "Bayesian networks, written as text and answered exactly."
    for (_, heading), group in _GROUPS.items():
        about += f"\n\n{heading}:" + "".join(f"\n  {n:<12} {what}" for n, what in group.items())
    parser = _parser("bnet", about, _EXAMPLES)
    parser.usage = "bnet COMMAND FILE [options]"
    parser.add_argument(
        "--version", action="version", version=f"bnet {__version__} ({native.description()})"
    )
    if words and not words[0].startswith("-"):
        match = nearest(words[0], COMMANDS)
        parser.error(f"`{words[0]}` is not a command" + f"; did you mean `{match}`?" * bool(match))
    parser.parse_args(words)
    parser.print_help(sys.stderr)
    return 2


@contextmanager
def _showing_notes() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.simplefilter("always", Note)
        once = cache(write_note)
        warnings.showwarning = lambda message, *_, **__: once(str(message))
        yield


def _run(name: str, words: Sequence[str]) -> int:
    module, summary = COMMANDS[name]
    gc.set_threshold(collector.OBJECTS_BETWEEN_COLLECTIONS)
    command = getattr(import_module(f"bnet.cli.{module}"), name)
    gc.freeze()
    parser = _parser(f"bnet {name}", f"{summary[0].upper()}{summary[1:]}.", command.examples)
    command.configure(parser)
    parser.set_defaults(usage_error=parser.error)
    arguments = parser.parse_intermixed_args(words)
    try:
        with showing_progress(), _showing_notes():
            return int(command.run(arguments) or 0)
    except MemoryError:
        error: BnetError = TooLarge("the machine ran out of memory", help="lower --max-memory")
    except BnetError as caught:
        error = caught
    print(error.text, file=sys.stderr)
    if getattr(arguments, "json", False):
        clash = {"findings": error.findings} if isinstance(error, ImpossibleEvidence) else {}
        with suppress(DataError):  # standard output itself may be what failed
            write_json({"diagnostics": [fault.to_json() for fault in error.diagnostics], **clash})
    return error.exit_code


def main(words: Sequence[str] | None = None) -> int:
    words = sys.argv[1:] if words is None else words
    # Python has None for a closed stream. Writing a result there must fail, and a remark must not.
    sys.stdout = sys.stdout or open(os.devnull)  # noqa: SIM115
    sys.stderr = sys.stderr or open(os.devnull, "w")  # noqa: SIM115
    if hasattr(sys.stdout, "reconfigure"):
        # What goes to a file or a pipe is UTF-8 in any locale, so that no name is mangled.
        encoding = None if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    try:
        if not words or words[0] not in COMMANDS:
            return _without_command(words)
        return _run(words[0], words[1:])
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return 130
    except BrokenPipeError:  # the reader has left, as `head` does
        return 141
    finally:
        gc.freeze()  # or Python would search every object for cycles as it ends
        try:
            sys.stdout.flush()
        except OSError:
            # Python would complain of the same fault again as it ends.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
