"""bnet evidence"""

from argparse import ArgumentParser, Namespace

from bnet.cli import options
from bnet.cli.output import write_csv, write_json, write_lines
from bnet.inference import evidence, scenario
from bnet.numerals import power_of_ten_text

EXAMPLES = """\
bnet evidence networks/screening.bn -g Test=positive Retest=positive
bnet evidence model.uai --given-file model.evid --max-memory 8G --json"""


def configure(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_conditions(parser)
    options.add_formats(parser)


def run(arguments: Namespace) -> None:
    network = options.load_model(arguments)
    conditions = options.conditions(arguments, network)
    log10 = evidence(network, **conditions)
    if arguments.json:
        write_json({"log10_evidence": log10})
    elif arguments.csv:
        write_csv(["log10_evidence"], [[log10]])
    else:
        is_density = bool(scenario(network, conditions["given"]).measured)
        write_lines(evidence_line(log10, is_density), f"log10 = {log10:.10g}")


def evidence_line(log10: float, is_density: bool) -> str:
    return (
        f"{'density of the evidence' if is_density else 'P(evidence)'} = {power_of_ten_text(log10)}"
    )
