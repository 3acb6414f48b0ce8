"""bnet fit"""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from bnet.cases.fitting import Fit, fit
from bnet.cli import options
from bnet.cli.output import write_json, write_lines
from bnet.diagnostics import listing
from bnet.numerals import counted
from bnet.storage import save

EXAMPLES = """\
bnet fit networks/screening.bn cases.csv -o fitted.bn
bnet fit networks/screening.bn cases.csv --prior 0.5 -o fitted.bn --json"""

_MOST_ROWS_LISTED = 20


def configure(parser: ArgumentParser) -> None:
    options.add_model(parser)
    parser.add_argument(
        "cases", metavar="CASES", help="a CSV file with a column for each node seen"
    )
    parser.add_argument("-o", "--output", required=True, metavar="OUT", help="the model to write")
    help = "what is added to every count (default: 1; 0 gives maximum likelihood)"
    parser.add_argument("--prior", type=options.number, default=1.0, metavar="COUNT", help=help)
    help = "for the noise in EM's starting point (default: 0)"
    parser.add_argument("--seed", type=options.whole, default=0, help=help)
    help = "the most rounds of EM (default: 500)"
    parser.add_argument("--max-rounds", type=options.whole, default=500, metavar="N", help=help)
    parser.add_argument("--json", action="store_true", help="write the summary as JSON")
    options.add_budget(parser)


def run(arguments: Namespace) -> None:
    settings = {key: getattr(arguments, key) for key in ("prior", "seed", "max_rounds")}
    network = options.load_model(arguments)
    result = fit(network, arguments.cases, **settings, **options.budget(arguments))
    save(result.network, arguments.output)
    if arguments.json:
        empty = [{"node": node, "given": given} for node, given in result.empty_rows]
        summary = {key: value for key, value in vars(result).items() if key != "network"}
        write_json(summary | {"empty_rows": empty})
    else:
        write_lines(*_summary(result))


def _summary(result: Fit) -> Iterator[str]:
    rounds = len(result.log_likelihoods) - 1
    method = (
        "by counting"
        if rounds == 1 and result.converged
        else f"by {counted(rounds, 'round')} of EM"
    )
    cases = counted(result.cases, "case")
    yield f"fitted to {cases} {method}, with {result.prior:g} added to every count"
    yield f"log-likelihood {result.log_likelihoods[-1]:.10g}"
    if not result.converged:
        yield "EM was still improving; --max-rounds lets it go on"
    if result.hidden:
        yield f"learnt as hidden nodes, since they have no column: {listing(result.hidden)}"
    if result.kept:
        yield f"kept as written, since they are not tables: {listing(result.kept)}"
    if result.empty_rows:
        yield f"{counted(len(result.empty_rows), 'table row')} had no data, and became uniform:"
    for node, given in result.empty_rows[:_MOST_ROWS_LISTED]:
        labels = ", ".join(f"{parent}={state}" for parent, state in given.items())
        yield f"  {node}{' given ' * bool(given)}{labels}"
    if more := len(result.empty_rows[_MOST_ROWS_LISTED:]):
        yield f"  and {more:,} more, which --json lists"
