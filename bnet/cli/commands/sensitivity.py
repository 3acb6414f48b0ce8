"""bnet sensitivity"""

import re
from argparse import ArgumentParser, Namespace

from bnet.analysis.sensitivities import Derivative, sensitivity
from bnet.cli import options
from bnet.cli.output import (
    AMBER,
    BLUE,
    BOLD,
    bar,
    styled,
    write_json,
    write_lines,
    write_notes,
    write_records,
    write_table,
)
from bnet.numerals import probability_text, significant

EXAMPLES = """\
bnet sensitivity networks/screening.bn Condition=present -g Test=positive
bnet sensitivity networks/fault_tree.bn Cooling=lost -o tornado.svg"""


def configure(parser: ArgumentParser) -> None:
    options.add_target(parser)
    help = "how many to list as text (default: 15); --json and --csv give all"
    parser.add_argument("--top", type=options.whole, default=15, metavar="N", help=help)
    options.add_chart(parser, "a tornado chart")


def run(arguments: Namespace) -> None:
    network = options.load_model(arguments)
    result = sensitivity(network, arguments.target, **options.conditions(arguments, network))
    options.save_chart(arguments, result)
    if arguments.json:
        derivatives = [entry._asdict() for entry in result.derivatives]
        write_json({**vars(result), "derivatives": derivatives})
    elif arguments.csv:
        write_records(Derivative._fields, result.derivatives)
    else:
        top, rows = result.leading(arguments.top + 1), []
        for name, value, slope in top[: arguments.top]:
            size = bar(abs(slope / top[0].derivative), BLUE if slope > 0 else AMBER)
            rows.append([name, f"{value:.6g}", significant(slope), size])
        write_lines(styled(f"P({result.target}) = {probability_text(result.probability)}", BOLD))
        write_table(rows or ["no number in the model moves it"], Derivative._fields, right=[1, 2])
        if len(top) > arguments.top:
            write_lines("and smaller ones, which --top or --csv lists")
        if any(re.match(r"P\([^=]*\.\.", entry.parameter) for entry in top[: arguments.top]):
            write_lines("an entry of a range moves all its members at once")
    write_notes(f"`{name}` has no derivative here: {why}" for name, why in result.refused.items())
