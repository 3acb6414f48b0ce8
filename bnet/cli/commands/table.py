"""bnet table"""

from argparse import ArgumentParser, Namespace

from bnet.analysis.outcomes import Outcome, table
from bnet.cli import options
from bnet.cli.output import BOLD, styled, write_csv, write_json, write_table
from bnet.numerals import probability_text

EXAMPLES = """\
bnet table networks/markers.bn Disease --by A B
bnet table networks/screening.bn Condition --by Retest -g Test=positive --csv"""


def configure(parser: ArgumentParser) -> None:
    options.add_model(parser)
    parser.add_argument("target", metavar="NODE", help="the node whose posterior is wanted")
    options.add_list(parser, "--by", metavar="NODE", help="the results to go by", required=True)
    options.add_conditions(parser)
    options.add_formats(parser)


def run(arguments: Namespace) -> None:
    network = options.load_model(arguments)
    result = table(
        network, arguments.target, arguments.by, **options.conditions(arguments, network)
    )
    states = network.nodes[result.target].states
    header = [*result.rows[0].given, "probability", *[f"P({result.target}={s})" for s in states]]
    if arguments.json:
        write_json({"target": result.target, "rows": [row._asdict() for row in result.rows]})
    elif arguments.csv:
        blank = dict.fromkeys(states)
        rows = (
            [*r.given.values(), r.probability, *(r.posterior or blank).values()]
            for r in result.rows
        )
        write_csv(header, rows)
    else:
        write_table([_line(row) for row in result.rows], [*header, "most likely"])


def _line(row: Outcome) -> list[str]:
    if row.posterior is None:
        return [*row.given.values(), "impossible"]
    top = max(row.posterior.values())
    best = [state for state, p in row.posterior.items() if p > top * (1 - 1e-12)]
    numbers = map(probability_text, [row.probability, *row.posterior.values()])
    return [*row.given.values(), *numbers, styled(" or ".join(best), BOLD)]
