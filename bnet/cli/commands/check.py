"""bnet check"""

import sys
from argparse import ArgumentParser, Namespace

from bnet.analysis.check import check
from bnet.cli import options
from bnet.cli.output import write_csv, write_json, write_lines
from bnet.cli.progress_bar import end_progress
from bnet.errors import TooLarge
from bnet.numerals import counted

EXAMPLES = """\
bnet check networks/screening.bn
bnet check networks/*.bn --json"""

_COLUMNS = ["file", "line", "column", "code", "message"]


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="models in any supported format")
    options.add_parameters(parser)
    options.add_budget(parser)
    options.add_formats(parser)


def run(arguments: Namespace) -> int:
    params, budget = options.parameters(arguments), options.budget(arguments)
    reports = {path: check(path, params, **budget) for path in arguments.files}
    faults = [fault for report in reports.values() for fault in report.diagnostics]
    if arguments.json:
        write_json({"diagnostics": [fault.to_json() for fault in faults]})
    elif arguments.csv:
        write_csv(_COLUMNS, ([fault.to_json()[key] for key in _COLUMNS] for fault in faults))
    else:
        end_progress()
        for path, (diagnostics, network) in reports.items():
            for fault in diagnostics:
                print(fault.render(), end="\n\n", file=sys.stderr)
            if diagnostics or network is None:
                write_lines(f"{path}: {counted(len(diagnostics), 'fault')}")
            else:
                tests = counted(len(network.expectations), "expectation")
                met = f", {tests} met" if network.expectations else ""
                write_lines(f"{path}: ok, {counted(len(network.nodes), 'node')}{met}")
    if faults and all(fault.code == TooLarge.code for fault in faults):
        return TooLarge.exit_code
    return 1 if faults else 0
