"""bnet mpe"""

from argparse import ArgumentParser, Namespace

from bnet.cli import options
from bnet.cli.output import write_csv, write_json, write_lines, write_table
from bnet.inference.most_probable import mpe
from bnet.numerals import power_of_ten_text

EXAMPLES = """\
bnet mpe networks/markers.bn -g A=present
bnet mpe networks/screening.bn Condition Retest -g Test=positive"""


def configure(parser: ArgumentParser) -> None:
    options.add_model(parser)
    help = "the nodes to choose states for, with the others summed out (default: all)"
    parser.add_argument("nodes", nargs="*", metavar="NODE", help=help)
    options.add_conditions(parser)
    options.add_formats(parser)


def run(arguments: Namespace) -> None:
    network = options.load_model(arguments)
    best = mpe(network, arguments.nodes or None, **options.conditions(arguments, network))
    if arguments.json:
        write_json(best._asdict())
    elif arguments.csv:
        row = [*best.assignment.values(), best.probability, best.log10_probability]
        write_csv([*best.assignment, "probability", "log10_probability"], [row])
    else:
        write_table(best.assignment.items(), header=["node", "state"])
        write_lines("", f"P(these states | evidence) = {power_of_ten_text(best.log10_probability)}")
