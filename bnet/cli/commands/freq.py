"""bnet freq"""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from bnet.analysis.frequencies import Frequencies, Tally, freq
from bnet.cli import options
from bnet.cli.output import write_json, write_lines, write_records
from bnet.numerals import percent_text

EXAMPLES = """\
bnet freq networks/screening.bn Condition Test
bnet freq networks/screening.bn Condition Test Retest --per 100000 -o tree.svg"""


def configure(parser: ArgumentParser) -> None:
    options.add_model(parser)
    parser.add_argument("nodes", nargs="+", metavar="NODE", help="the levels of the tree, in order")
    help = "the size of the crowd (default: 10000)"
    parser.add_argument("--per", type=options.whole, default=10_000, metavar="N", help=help)
    options.add_conditions(parser)
    options.add_formats(parser)
    options.add_chart(parser, "the tree")


def run(arguments: Namespace) -> None:
    network = options.load_model(arguments)
    conditions = options.conditions(arguments, network)
    result = freq(network, arguments.nodes, per=arguments.per, **conditions)
    options.save_chart(arguments, result)
    if arguments.json:
        write_json({"per": result.per, "counts": [tally._asdict() for tally in result.counts]})
    elif arguments.csv:
        write_records(Tally._fields, result.counts)
    else:
        is_conditioned = any(conditions[key] for key in ("given", "likelihood", "do"))
        crowd = "cases with these findings" if is_conditioned else "cases"
        write_lines(*_tree(result, crowd), *_readings(result))
        if any(tally.probability and not tally.count for tally in result.counts):
            write_lines("some counts round to 0; a larger --per shows them")


def _tree(result: Frequencies, crowd: str) -> Iterator[str]:
    width = len(f"{result.per:,}")
    for states, count in result.branches.items():
        what = f"{result.nodes[len(states) - 1].name} = {states[-1]}" if states else crowd
        yield f"{'    ' * len(states)}{count:>{width},}  {what}"


def _readings(result: Frequencies) -> Iterator[str]:
    """The tree read backwards: among those with each result, how many have the first state."""
    cause, *tests = result.nodes
    columns = len(result.counts) // len(cause.states)
    if tests:
        yield ""
    for column in range(columns) if tests else ():
        alike = result.counts[column::columns]
        if chance := sum(tally.probability for tally in alike):
            states = [alike[0].states[test.name] for test in tests]
            who = "with " + ", ".join(f"{test.name} = {s}" for test, s in zip(tests, states))
            who = f"{states[0]}s" if states in (["positive"], ["negative"]) else who
            counts = f"{alike[0].count:,} of {sum(tally.count for tally in alike):,}"
            share = percent_text(alike[0].probability / chance)
            yield f"{counts} {who} have {cause.name} = {cause.states[0]} ({share})"
