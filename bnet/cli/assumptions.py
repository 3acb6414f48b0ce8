"""The commands that test how an answer depends on the model's numbers."""

from argparse import Namespace

import bnet
from bnet.cli import options
from bnet.cli.emitter import emit
from bnet.cli.options import command, flag, option

_WHAT = "what to follow, such as Condition=present or 'E(Loss)' (default: the expected utility)"
_TARGET = options.together(option("target TARGET", _WHAT, nargs="?"), options.HAD)


@command(
    """bnet sweep networks/screening.bn Condition=present -g Test=positive \\
        --vary prevalence=1%,10%,30%
    bnet sweep networks/screening.bn Condition=present -g Test=positive \\
        --vary prevalence=0..0.2 specificity=0.8..1:0.01 -o map.svg""",
    options.QUESTION,
    option("targets TARGET", _WHAT, nargs="*"),
    options.HAD,
    options.vary("one or two parameters, each with", required=True),
    options.chart("a curve or a heat map"),
)
def sweep(arguments: Namespace) -> None:
    vary = options.varied(arguments)
    network, conditions = options.loaded(arguments)
    emit(bnet.sweep(network, arguments.targets, vary=vary, **conditions), arguments)


@command(
    """bnet solve networks/screening.bn Condition=present -g Test=positive \\
        --for prevalence --equals 0.5
    bnet solve networks/coin.bn Coin=biased -g Toss=H,H,T \\
        --for heads --equals 40% --between 0.5 1""",
    options.QUESTION,
    _TARGET,
    option("--for NAME", "a parameter", dest="parameter", required=True),
    option(
        "--equals P",
        "the answer that is wanted",
        type=options.number,
        required=True,
    ),
    lambda parser: parser.add_argument(
        "--between",
        metavar=("LOW", "HIGH"),
        help="the range to search (default: wherever the model is valid, out to a million)",
        type=options.number,
        nargs=2,
    ),
)
def solve(arguments: Namespace) -> None:
    network, conditions = options.loaded(arguments)
    goal = options.picked(arguments, "parameter", "equals", "between")
    emit(bnet.solve(network, arguments.target, **goal, **conditions), arguments)


@command(
    """bnet sensitivity networks/screening.bn Condition=present -g Test=positive
    bnet sensitivity networks/fault_tree.bn Cooling=lost -o tornado.svg
    bnet sensitivity networks/cohort.bn --ranges -o tornado.svg""",
    options.QUESTION,
    _TARGET,
    flag("--ranges", "give the answer at the ends of each uncertain parameter's central 95%%"),
    options.top(15),
    options.chart("a tornado chart"),
)
def sensitivity(arguments: Namespace) -> None:
    network, conditions = options.loaded(arguments)
    found = bnet.sensitivity(network, arguments.target, ranges=arguments.ranges, **conditions)
    emit(found, arguments, arguments.top)


@command(
    """bnet uncertainty trial.bn Condition=present -g Test=positive
    bnet uncertainty losses.bn 'E(Loss)' --draws 65536 --seed 2 -o histogram.svg
    bnet uncertainty networks/cohort.bn --vary wtp=0..50000 -o curves.svg""",
    options.QUESTION,
    _TARGET,
    option(
        "--draws N",
        "rounded up to a power of 2 (default: 4096, or 1024 if the question uses a parameter)",
        type=options.whole,
    ),
    option(
        "--seed N", "the same seed gives the same draws (default: 1)", type=options.whole, default=1
    ),
    option(
        "--interval SHARE",
        "the share of the draws that the interval holds (default: 95%%)",
        type=options.number,
        default=0.95,
    ),
    options.vary("for acceptability curves, a parameter with"),
    options.chart("the histogram and the shares, and with decisions what knowledge is worth"),
)
def uncertainty(arguments: Namespace) -> None:
    network, conditions = options.loaded(arguments)
    sampling = options.picked(arguments, "draws", "seed", "interval")
    sampling["vary"] = options.varied(arguments)
    emit(bnet.uncertainty(network, arguments.target, **sampling, **conditions), arguments)
