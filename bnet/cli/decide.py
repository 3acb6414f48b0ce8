"""The commands that advise: what to do, and what to observe next."""

from argparse import ArgumentTypeError, Namespace

import bnet
from bnet.cli import options
from bnet.cli.emitter import emit
from bnet.cli.options import command, listed, option


@command(
    """bnet decide networks/treatment.bn
    bnet decide networks/treatment.bn -g Test=no --value-of Condition
    bnet decide networks/treatment.bn --vary prevalence=0..1 -o thresholds.svg""",
    options.QUESTION,
    listed(
        "--value-of NAME",
        "also give the gain from first knowing each of these nodes or uncertain parameters",
    ),
    options.vary("find where the best strategy changes, between the ends of a parameter's values"),
    options.chart("the strategies' curves, with --vary"),
)
def decide(arguments: Namespace) -> None:
    if arguments.chart and not arguments.vary:
        arguments.usage_error("-o draws the curves of --vary; `bnet draw` draws the diagram")
    network, conditions = options.loaded(arguments)
    vary = options.varied(arguments)
    emit(bnet.decide(network, value_of=arguments.value_of, vary=vary, **conditions), arguments)


def _cost(text: str) -> tuple[str, float]:
    name, value = options.assignment(text)
    try:
        return name, options.positive(value)
    except ArgumentTypeError as error:
        raise ArgumentTypeError(f"the cost of `{name}`: {error}") from None


@command(
    """bnet next networks/markers.bn Disease
    bnet next networks/diagnosis.bn Flu -g Fever=yes --among Pain Sneezing --cost Pain=5""",
    options.QUESTION,
    option("target NODE", "the node to learn about"),
    listed("--among NODE", "the candidates (default: all)"),
    listed("--cost NODE=COST", "what it costs to observe a node (default: 1)", type=_cost),
    options.top(15),
)
def next(arguments: Namespace) -> None:
    network, conditions = options.loaded(arguments)
    among, cost = arguments.among or None, options.by_name(arguments.cost, "--cost", "costs")
    result = bnet.next_test(network, arguments.target, among=among, cost=cost, **conditions)
    emit(result, arguments, arguments.top)
