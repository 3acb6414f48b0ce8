"""bnet info"""

from argparse import ArgumentParser, Namespace

from bnet.analysis.summary import info
from bnet.cli import options
from bnet.cli.output import BOLD, styled, write_csv, write_json, write_lines, write_table
from bnet.diagnostics import listing
from bnet.numerals import counted

EXAMPLES = """\
bnet info networks/screening.bn
bnet info alarm.bif.gz --json"""

_COLUMNS = ["node", "kind", "states", "parents"]


def configure(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_formats(parser)


def run(arguments: Namespace) -> None:
    summary = info(options.load_model(arguments))
    nodes, parameters = summary["nodes"].items(), summary["parameters"].items()
    if arguments.json:
        write_json(summary)
    elif arguments.csv:
        rows = [[n, d["kind"], ", ".join(d["states"]), ", ".join(d["parents"])] for n, d in nodes]
        write_csv(_COLUMNS, rows)
    else:
        size = f"{counted(len(nodes), 'node')}, {counted(summary['edges'], 'edge')}"
        write_lines(styled(summary["title"] or arguments.file, BOLD), size, "")
        rows = [[n, d["kind"], listing(d["states"], 6), listing(d["parents"], 6)] for n, d in nodes]
        write_table(rows, header=_COLUMNS)
        if parameters:
            write_lines("")
            write_table([[n, f"{v:.10g}"] for n, v in parameters], header=["parameter", "value"])
