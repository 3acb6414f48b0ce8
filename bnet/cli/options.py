"""How a command is declared, the options that commands share, and their values for the API."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Iterable
from inspect import cleandoc
from typing import Any, NamedTuple, TypeAlias

from bnet.errors import BnetError, QueryError
from bnet.findings.budget import DEFAULT_OPERATIONS, memory_size
from bnet.model import Network
from bnet.storage import load

Option: TypeAlias = Callable[[ArgumentParser], object]  # adds arguments to a parser
Handler: TypeAlias = Callable[[Namespace], int | None]  # returns the exit code, or None for 0


class Command(NamedTuple):
    examples: str
    configure: Option
    run: Handler


def command(examples: str, *options: Option) -> Callable[[Handler], Command]:
    return lambda run: Command(cleandoc(examples), together(*options), run)


def number(text: str) -> float:
    """An argument such as `0.05`, `5%` or `1/3`."""
    from bnet.compiler import evaluate_number

    try:
        return evaluate_number(text)
    except BnetError as error:
        raise ArgumentTypeError(error.diagnostics[0].message) from None


def positive(text: str) -> float:
    if not (value := number(text)) > 0:
        raise ArgumentTypeError(f"`{text}` is not above 0")
    return value


def whole(text: str) -> int:
    if (value := number(text)) < 0 or value != int(value):
        raise ArgumentTypeError(f"`{text}` is not a whole number, 0 or more")
    return int(value)


def assignment(text: str) -> tuple[str, str]:
    name, sign, value = text.rpartition("=")
    if not (name and sign and value):
        raise ArgumentTypeError(f"`{text}` is not of the form NAME=VALUE")
    return name.strip(), value


def _memory(text: str) -> float:
    try:
        return memory_size(text)
    except BnetError:
        raise ArgumentTypeError(f"`{text}` is not an amount of memory such as 500M or 4G") from None


def option(usage: str, help: str, **settings: Any) -> Option:
    """`usage` holds the names, and then the word for the value: `-o --output OUT`."""
    *names, value = usage.split()
    return lambda parser: parser.add_argument(*names, metavar=value, help=help, **settings)


def listed(usage: str, help: str, **settings: Any) -> Option:
    """An option that takes several values and may be repeated."""
    return option(usage, help, nargs="+", action="extend", default=[], **settings)


def flag(name: str, help: str) -> Option:
    return lambda parser: parser.add_argument(name, action="store_true", help=help)


def together(*options: Option) -> Option:
    return lambda parser: [add(parser) for add in options]


def one_of(*options: Callable[[Any], object]) -> Option:
    def add_all(parser: ArgumentParser) -> None:
        group = parser.add_mutually_exclusive_group()
        for add in options:
            add(group)

    return add_all


def chart(what: str) -> Option:
    return option("-o --output OUT", f"also draw {what}: .svg, .png, .pdf", dest="chart")


def vary(what: str, **settings: Any) -> Option:
    help = f"{what}: a list 1%%,5%%, a range 0..1, or a range with a step 0..1:0.1"
    return listed("--vary NAME=VALUES", help, type=assignment, **settings)


def varied(arguments: Namespace) -> dict[str, str]:
    if len(values := dict(arguments.vary)) < len(arguments.vary):
        arguments.usage_error("--vary names a parameter twice")
    return values


def top(default: int) -> Option:
    help = f"how many to list as text (default: {default}); --json and --csv give all"
    return option("--top N", help, type=whole, default=default)


PARAMETERS = listed(
    "--set NAME=VALUE", "parameter values, such as n=1000 prevalence=10%%", type=assignment
)
WITH = listed("--with FILE", "more Open-PSA files of the same model", dest="with_files")
MODEL = together(option("file FILE", "a .bn file or another supported format"), PARAMETERS, WITH)
BUDGET = together(
    option(
        "--max-memory SIZE",
        "the memory budget, such as 4G (default: half of what the process may use)",
        type=_memory,
    ),
    option(
        "--max-operations COUNT",
        f"the most work that a plan may need (default: {DEFAULT_OPERATIONS:.0e})",
        type=positive,
    ),
)
CONDITIONS = together(
    listed(
        "-g --given FINDING",
        "findings, such as Test=positive, Disease!=X, Toss=H,H,T, Toss=H:631,T:369 or Y=3.2",
    ),
    option(
        "--given-file F",
        "findings from a JSON object or a UAI .evid file",
        action="append",
        default=[],
    ),
    listed("--likelihood NODE=WEIGHTS", "uncertain evidence, such as xray=yes:0.8,no:0.2"),
    listed("--do NODE=STATE", "interventions, or a policy such as Drug=yes:0.9,no:0.1"),
    BUDGET,
)
FORMATS = one_of(
    flag("--json", "write JSON, at full precision"), flag("--csv", "write CSV, at full precision")
)
QUESTION = together(MODEL, CONDITIONS, FORMATS)
EVENT = option(
    "target TARGET", "the event to follow, such as Condition=present, 'X>3' or 'P(A = a or B = b)'"
)
HAD = listed(
    "--had NODE=STATE", "what would have been otherwise; the findings then say what happened"
)
FORCE = flag(
    "--force",
    "write although a .bn file's comments, parameters or `expect` lines, or `@imposs`, are lost",
)


def picked(arguments: Namespace, *keys: str) -> dict[str, Any]:
    """The options that the API takes under the same names."""
    return {key: getattr(arguments, key) for key in keys}


def by_name(pairs: Iterable[tuple[str, Any]], name: str, what: str) -> dict[str, Any]:
    """The pairs that the option `name` was given. `what` says what their values are."""
    values: dict[str, Any] = {}
    for key, value in pairs:
        if values.setdefault(key, value) != value:
            raise QueryError(f"{name} gives `{key}` two {what}: {values[key]} and {value}")
    return values


def parameters(arguments: Namespace) -> dict[str, str]:
    return by_name(arguments.set, "--set", "values")


def load_model(arguments: Namespace) -> Network:
    return load(arguments.file, params=parameters(arguments), with_files=arguments.with_files)


def budget(arguments: Namespace) -> dict[str, Any]:
    return picked(arguments, "max_memory", "max_operations")


def conditions(arguments: Namespace, network: Network) -> dict[str, Any]:
    """The keyword arguments for any function that takes findings."""
    given: list[Any] = []
    for path in arguments.given_file:
        from bnet.formats.findings import read_findings

        given.append(read_findings(path, network))
    others = picked(arguments, "likelihood", "do") | budget(arguments)
    if had := getattr(arguments, "had", None):
        others["had"] = had
    return {"given": given + arguments.given, **others}


def loaded(arguments: Namespace) -> tuple[Network, dict[str, Any]]:
    """The model, and its `conditions`."""
    network = load_model(arguments)
    return network, conditions(arguments, network)
