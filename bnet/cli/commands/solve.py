"""bnet solve"""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from bnet.analysis.solutions import solve
from bnet.cli import options
from bnet.cli.output import write_csv, write_json, write_lines
from bnet.numerals import probability_text

EXAMPLES = """\
bnet solve networks/screening.bn Condition=present -g Test=positive --for prevalence --equals 0.5
bnet solve networks/coin.bn Coin=biased -g Toss=H,H,T --for heads --equals 40% --between 0.5 1"""


def configure(parser: ArgumentParser) -> None:
    options.add_target(parser)
    parser.add_argument(
        "--for", dest="parameter", required=True, metavar="NAME", help="a parameter"
    )
    help = "the probability that is wanted"
    parser.add_argument("--equals", type=options.number, required=True, metavar="P", help=help)
    help = "the range to search (default: wherever the model is valid, out to a million)"
    parser.add_argument(
        "--between", type=options.number, nargs=2, metavar=("LOW", "HIGH"), help=help
    )


def run(arguments: Namespace) -> None:
    network = options.load_model(arguments)
    result = solve(
        network,
        arguments.target,
        parameter=arguments.parameter,
        equals=arguments.equals,
        between=arguments.between,
        **options.conditions(arguments, network),
    )
    goal = f"P({result.target}) = {arguments.equals:.10g}"
    if arguments.json:
        write_json(asdict(result))
    elif arguments.csv:
        ranges = [*[(value, value) for value in result.solutions], *result.stretches]
        write_csv([result.parameter, "up to"], ranges)
    elif result.solutions or result.stretches:
        for low, high in result.stretches:
            write_lines(
                f"{goal}, to 11 digits, for {result.parameter} from {low:.6g} to {high:.6g}"
            )
        write_lines(*[f"{goal} at {result.parameter} = {value:.10g}" for value in result.solutions])
    else:
        (low, high), (least, most) = result.searched, map(probability_text, result.reachable)
        write_lines(
            f"no value of {result.parameter} from {low:.6g} to {high:.6g} gives {goal}",
            f"there, the probability runs from {least} to {most}",
        )
