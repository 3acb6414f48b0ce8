"""bnet score"""

import sys
from argparse import ArgumentParser, Namespace
from contextlib import redirect_stdout

from bnet.cases.scoring import Scored, score_file
from bnet.cli import options
from bnet.cli.output import write_json, write_lines, write_table, write_text
from bnet.cli.progress_bar import end_progress
from bnet.numerals import counted, probability_text, significant

EXAMPLES = """\
bnet score networks/screening.bn cases.csv --target Condition -o scored.csv
bnet score networks/screening.bn cases.csv --target Condition -o scored.csv --json"""


def configure(parser: ArgumentParser) -> None:
    options.add_model(parser)
    parser.add_argument(
        "cases", metavar="CASES", help="a CSV file with a column for each node seen"
    )
    help = "the nodes whose posteriors are wanted"
    options.add_list(parser, "-t", "--target", metavar="NODE", help=help, required=True)
    options.add_csv_output(parser)
    parser.add_argument("--json", action="store_true", help="write the summary as JSON; needs -o")
    options.add_conditions(parser)


def run(arguments: Namespace) -> int:
    if arguments.json and not arguments.output:
        arguments.usage_error("--json needs -o, since the rows would share standard output with it")
    network = options.load_model(arguments)
    output, conditions = arguments.output or write_text, options.conditions(arguments, network)
    result = score_file(network, arguments.cases, output, arguments.target, **conditions)
    end_progress()
    for problem in result.problems:
        print(problem.render(), file=sys.stderr)
    if arguments.json:
        metrics = {name: figures._asdict() for name, figures in result.metrics.items()}
        faults = [problem.to_json() for problem in result.problems]
        write_json(
            {
                "rows": result.rows,
                "failed": result.failed,
                "without_findings": result.without_findings,
                "metrics": metrics,
                "diagnostics": faults,
            }
        )
    else:
        with redirect_stdout(sys.stdout if arguments.output else sys.stderr):
            _write_summary(result)
    return int(result.failed > 0)


def _write_summary(result: Scored) -> None:
    failed = f"; {result.failed:,} could not be, and the column `problem` says why"
    write_lines(
        f"{counted(result.rows - result.failed, 'row')} scored{failed * bool(result.failed)}"
    )
    if result.without_findings:
        write_lines(f"{result.without_findings:,} of those had no findings, and got the prior")
    rows = [
        [name, f"{count:,}", probability_text(accuracy), significant(loss), significant(brier)]
        for name, (count, accuracy, loss, brier) in result.metrics.items()
        if count
    ]
    if rows:
        write_table(rows, ["target", "rows", "accuracy", "log loss", "Brier score"], range(1, 5))
