"""bnet next"""

from argparse import ArgumentParser, ArgumentTypeError, Namespace

from bnet.analysis.information import Candidate, next_test
from bnet.cli import options
from bnet.cli.output import (
    BOLD,
    bar,
    styled,
    write_json,
    write_lines,
    write_notes,
    write_records,
    write_table,
)
from bnet.diagnostics import listing
from bnet.numerals import significant

EXAMPLES = """\
bnet next networks/markers.bn Disease
bnet next networks/diagnosis.bn Flu -g Fever=yes --among Pain Sneezing --cost Pain=5"""


def _cost(text: str) -> tuple[str, float]:
    name, value = options.assignment(text)
    try:
        return name, options.positive(value)
    except ArgumentTypeError as error:
        raise ArgumentTypeError(f"the cost of `{name}`: {error}") from None


def configure(parser: ArgumentParser) -> None:
    options.add_model(parser)
    parser.add_argument("target", metavar="NODE", help="the node to learn about")
    options.add_list(parser, "--among", metavar="NODE", help="the candidates (default: all)")
    help = "what it costs to observe a node (default: 1)"
    options.add_list(parser, "--cost", metavar="NODE=COST", help=help, type=_cost)
    help = "how many to list as text (default: 15); --json and --csv give all"
    parser.add_argument("--top", type=options.whole, default=15, metavar="N", help=help)
    options.add_conditions(parser)
    options.add_formats(parser)


def _row(entry: Candidate, columns: int, best: float) -> list[str]:
    name, bits, cost, worth = entry
    texts = [name, significant(bits), f"{cost:g}", significant(worth)]
    return [*texts[:columns], bar(worth and worth / best)]


def run(arguments: Namespace) -> None:
    network = options.load_model(arguments)
    conditions, among = options.conditions(arguments, network), arguments.among or None
    result = next_test(
        network, arguments.target, among=among, cost=dict(arguments.cost), **conditions
    )
    if arguments.json:
        write_json({**vars(result), "ranking": [entry._asdict() for entry in result.ranking]})
    elif arguments.csv:
        write_records(Candidate._fields, result.ranking)
    elif not result.entropy:
        write_lines(f"{result.target} is certain already")
    else:
        top, columns = result.ranking[: arguments.top], 4 if arguments.cost else 2
        rows = [_row(entry, columns, top[0].bits_per_cost) for entry in top]
        more = [f"and {len(result.ranking) - len(top):,} more"] * (len(result.ranking) > len(top))
        write_lines(
            styled(f"{result.target} has {significant(result.entropy)} bits left to learn", BOLD)
        )
        write_table([*rows, *more], ["node", "bits", "cost", "bits per cost"][:columns])
    for reason in set(result.refused.values()):
        write_notes([f"not ranked: {listing(result.refused)}; {reason}"])
