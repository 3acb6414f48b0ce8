"""bnet sweep"""

from argparse import ArgumentParser, Namespace

from bnet.analysis.sweeps import Point, sweep
from bnet.cli import options
from bnet.cli.output import bar, write_json, write_records, write_table
from bnet.numerals import probability_text

EXAMPLES = """\
bnet sweep networks/screening.bn Condition=present -g Test=positive --vary prevalence=1%,10%,30%
bnet sweep networks/screening.bn Condition=present -g Test=positive \\
    --vary prevalence=0..0.2 specificity=0.8..1:0.01 -o map.svg"""


def configure(parser: ArgumentParser) -> None:
    options.add_target(parser)
    help = "one or two parameters, each with a list, a range 0..1, or a range with a step 0..1:0.1"
    more = {"type": options.assignment, "required": True}
    options.add_list(parser, "--vary", metavar="NAME=VALUES", help=help, **more)
    options.add_chart(parser, "a curve or a heat map")


def run(arguments: Namespace) -> None:
    if len(vary := dict(arguments.vary)) < len(arguments.vary):
        arguments.usage_error("--vary names a parameter twice")
    network = options.load_model(arguments)
    result = sweep(network, arguments.target, vary=vary, **options.conditions(arguments, network))
    options.save_chart(arguments, result)
    if arguments.json:
        write_json({"target": result.target, "points": [p._asdict() for p in result.points]})
    elif arguments.csv:
        write_records(Point._fields, result.points)
    else:
        rows = [
            [f"{value:.10g}" for value in parameters.values()]
            + (["impossible findings"] if p is None else [probability_text(p), bar(p)])
            for parameters, p in result.points
        ]
        write_table(rows, [*result.values, f"P({result.target})"])
