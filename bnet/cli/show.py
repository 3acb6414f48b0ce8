"""The commands that show a network."""

import time
from argparse import Namespace
from contextlib import closing, suppress

import bnet
from bnet.cli import options
from bnet.cli.emitter import write_blocks
from bnet.cli.options import command, flag, listed, option
from bnet.model import Network

_NEIGHBOURHOOD = options.together(
    listed("--around NODE", "show only these nodes and their neighbours"),
    option(
        "--depth N",
        "how many edges away a neighbour may be (default: 1)",
        type=options.whole,
        default=1,
    ),
)


@command(
    """bnet draw networks/screening.bn -o screening.svg
    bnet draw networks/screening.bn --tables -o screening.pdf
    bnet draw networks/markers.bn -g A=present -o markers.png
    bnet draw alarm.bif.gz --around HYPOVOLEMIA --beliefs -o part.svg
    bnet draw networks/screening.bn -o screening.html""",
    options.MODEL,
    option(
        "-o --output OUT",
        "the picture to write: .svg, .png, .pdf, .dot, or .html for an interactive page",
        required=True,
    ),
    flag("--beliefs", "show bars of probability, as any finding does too"),
    flag("--tables", "show each node's table"),
    _NEIGHBOURHOOD,
    options.CONDITIONS,
)
def draw(arguments: Namespace) -> None:
    network, conditions = options.loaded(arguments)
    shown = options.picked(arguments, "beliefs", "tables", "depth")
    picture = bnet.draw(network, around=arguments.around or None, **shown, **conditions)
    picture.save(arguments.output)


@command(
    """bnet view networks/screening.bn
    bnet view alarm.bif.gz -g BP=LOW --port 8000 --no-browser""",
    options.MODEL,
    option(
        "--port PORT",
        "the port on this machine (default: any free one)",
        type=options.whole,
        default=0,
    ),
    flag("--no-browser", "only print the address"),
    _NEIGHBOURHOOD,
    options.CONDITIONS,
)
def view(arguments: Namespace) -> None:
    # Only a file of findings needs the model here. Otherwise the page shows a fault in it.
    network = options.load_model(arguments) if arguments.given_file else Network(())
    viewer = bnet.view(
        arguments.file,
        params=options.parameters(arguments),
        with_files=arguments.with_files,
        around=arguments.around or None,
        depth=arguments.depth,
        port=arguments.port,
        browser=not arguments.no_browser,
        **options.conditions(arguments, network),
    )
    with closing(viewer), suppress(KeyboardInterrupt):
        write_blocks([viewer.url, "Saving the file reloads it. Ctrl-C stops."])
        while True:
            time.sleep(3600)
