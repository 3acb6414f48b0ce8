"""bnet plan"""

from argparse import ArgumentParser, Namespace

from bnet.cli import options
from bnet.cli.output import write_csv, write_json, write_table
from bnet.diagnostics import listing
from bnet.inference.plans import QueryPlan, Size, plan
from bnet.numerals import bytes_text, counted

EXAMPLES = """\
bnet plan networks/screening.bn Condition -g Test=positive
bnet plan model.uai --evidence --given-file model.evid --max-memory 1G"""


def configure(parser: ArgumentParser) -> None:
    options.add_model(parser)
    help = "the nodes to ask about (default: all)"
    parser.add_argument("nodes", nargs="*", metavar="NODE", help=help)
    kind = parser.add_mutually_exclusive_group()
    kind.add_argument("--joint", action="store_true", help="plan the nodes' joint posterior")
    kind.add_argument("--evidence", action="store_true", help="plan P(evidence) alone")
    options.add_conditions(parser)
    options.add_formats(parser)


def run(arguments: Namespace) -> None:
    if arguments.evidence and arguments.nodes:
        arguments.usage_error("--evidence takes no nodes")
    network = options.load_model(arguments)
    targets = [] if arguments.evidence else arguments.nodes or None
    found = plan(network, targets, joint=arguments.joint, **options.conditions(arguments, network))
    data = {**found._asdict(), "within_budget": found.within_budget}
    if arguments.json:
        write_json({k: v._asdict() if isinstance(v, Size) else v for k, v in data.items()})
    elif arguments.csv:
        figures = {key: value for key, value in data.items() if not isinstance(value, list | Size)}
        write_csv(list(figures), [list(figures.values())])
    else:
        write_table(_rows(found, len(network.nodes)))


def _size_text(size: Size) -> str:
    parts = counted(size.variables, "variable"), counted(size.tables, "table")
    return f"{', '.join(parts)}, {counted(size.cells, 'cell')}"


def _rows(found: QueryPlan, nodes: int) -> list[list[str]]:
    rows = [["network", counted(nodes, "node")], ["after pruning", _size_text(found.pruned)]]
    work = f"{float(found.operations):.3g} operations in {counted(found.steps, 'step')}"
    if found.eliminations > 1:
        work += f" of {found.eliminations:,} eliminations"
    if found.operations_unsimplified is not None:
        rows.append(["after simplifying", _size_text(found.simplified)])
        rows.append(["work before that", f"about {found.operations_unsimplified:.1e} operations"])
    cells = found.largest_table
    budget = f"{found.max_operations:.3g} operations and {bytes_text(found.max_memory)}"
    return [
        *rows,
        ["work", work],
        ["largest table", f"{counted(cells, 'cell')} ({bytes_text(8 * cells)})"],
        ["peak memory", bytes_text(found.peak_bytes)],
        ["slices", f"{found.slices:,}, over {listing(found.sliced)}" if found.sliced else "none"],
        ["budget", f"{'within' if found.within_budget else 'OVER'} {budget}"],
        ["order", listing(found.order, 20) or "nothing to eliminate"],
    ]
