"""The commands that find why a system fails."""

from argparse import Namespace

import bnet
from bnet.cli import options
from bnet.cli.emitter import emit
from bnet.cli.options import command, listed, option

_TOP_EVENT = option(
    "target TARGET",
    "the top event, such as Cooling=lost (default: the top gate's first state)",
    nargs="?",
)


@command(
    """bnet importance networks/fault_tree.bn Cooling=lost
    bnet importance networks/fault_tree.bn Cooling=lost --do 'Pump[1]=failed' --among Power Flow
    bnet importance networks/fault_tree.bn -o importance.svg""",
    options.QUESTION,
    _TOP_EVENT,
    listed("--among NODE", "the nodes to rank (default: the basic events)"),
    options.top(20),
    options.chart("the leading events as bars"),
)
def importance(arguments: Namespace) -> None:
    network, conditions = options.loaded(arguments)
    result = bnet.importance(network, arguments.target, among=arguments.among or None, **conditions)
    emit(result, arguments, arguments.top)


@command(
    """bnet cutsets networks/fault_tree.bn Cooling=lost
    bnet cutsets networks/fault_tree.bn Cooling=lost -g 'Pump[1]=failed' --top 2""",
    options.QUESTION,
    _TOP_EVENT,
    option("--top N", "how many to find (default: 20)", type=options.whole, default=20),
)
def cutsets(arguments: Namespace) -> None:
    network, conditions = options.loaded(arguments)
    emit(bnet.cutsets(network, arguments.target, top=arguments.top, **conditions), arguments)
