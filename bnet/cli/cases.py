"""The commands that read or write tables of cases."""

import sys
from argparse import Namespace
from contextlib import redirect_stdout, suppress
from typing import Any

import bnet
from bnet.cases.writing import check_not_input
from bnet.cli import options
from bnet.cli.emitter import emit, write_fault, write_text
from bnet.cli.options import command, flag, listed, option

_READING = options.together(
    option(
        "cases CASES", "a CSV file, a workbook, a Parquet file or folder, or a Netica case file"
    ),
    listed(
        "--column TITLE=NODE",
        "the node that a column holds, such as 'Patient age=Age'",
        type=options.assignment,
    ),
    listed(
        "--map CELL=STATE",
        "the state that a cell stands for, such as 1=yes 0=no Sex:M=male Age:-99=?; "
        "'*=?' blanks every cell that names no state",
    ),
    option(
        "--weight COLUMN",
        "the column that says how often each row counts (default: NumCases, if there is one)",
    ),
    option("--sheet NAME", "one sheet of a workbook"),
    option("--decimal .|,", "the decimal mark, where the cells leave it in doubt", choices=".,"),
    option(
        "--totals {skip,keep}",
        "leave out the rows that look like totals, or take every row as a case",
        choices=("skip", "keep"),
    ),
)
_CASES = options.together(
    options.MODEL,
    _READING,
    lambda parser: parser.add_argument(
        "--sequence",
        nargs=2,
        metavar=("ID", "STEP"),
        help="the columns of the case and the step, where each row is a step: S then fills S[step]",
    ),
)
_LEARNING = options.together(
    option(
        "--prior COUNT",
        "how many cases a written row counts as, for each state (default: 1)",
        type=options.number,
        default=1.0,
    ),
    option(
        "--worth COUNT",
        "how many cases a written row counts as in all, where it states no worth",
        type=options.number,
    ),
    flag("--forget", "use the structure alone, as if every table were uniform"),
    listed("--hidden NODE", "learn these nodes although they have no data"),
    listed("--learn PARAM", "fit only these parameters, wherever they are used"),
    option(
        "--max-rounds N",
        "the most rounds of EM or of the optimiser (default: 500)",
        type=options.whole,
        default=500,
    ),
)
_CSV_OUTPUT = option("-o --output OUT", "the CSV file to write (default: standard output)")


def _seed(purpose: str) -> options.Option:
    return option("--seed SEED", f"{purpose} (default: 0)", type=options.whole, default=0)


def _reading(arguments: Namespace) -> dict[str, Any]:
    columns = options.by_name(arguments.column, "--column", "nodes")
    others = options.picked(arguments, "map", "weight", "sheet", "decimal", "totals")
    return {"columns": columns, "sequence": getattr(arguments, "sequence", None), **others}


def _learning(arguments: Namespace) -> dict[str, Any]:
    keys = ("prior", "worth", "forget", "hidden", "learn", "seed", "max_rounds")
    return _reading(arguments) | options.picked(arguments, *keys)


@command(
    """bnet score networks/screening.bn cases.csv --target Condition -o scored.csv
    bnet score networks/screening.bn cases.csv --target Condition -o scored.csv --json""",
    _CASES,
    listed(
        "-t --target NODE",
        "the nodes whose posteriors are wanted; a model with decisions needs none",
    ),
    _CSV_OUTPUT,
    flag("--json", "write the summary as JSON; needs -o"),
    options.CONDITIONS,
)
def score(arguments: Namespace) -> int:
    if arguments.json and not arguments.output:
        arguments.usage_error("--json needs -o, since the rows would share standard output with it")
    if not arguments.output:
        with suppress(OSError):  # it has no descriptor
            check_not_input(sys.stdout.fileno(), arguments.cases)
    network = options.load_model(arguments)
    if not (arguments.target or network.decisions):
        arguments.usage_error("the following arguments are required: -t/--target")
    settings = _reading(arguments) | options.conditions(arguments, network)
    output = arguments.output or write_text
    result = bnet.score_file(network, arguments.cases, output, arguments.target, **settings)
    for problem in result.problems:
        write_fault(problem.render())
    with redirect_stdout(sys.stdout if arguments.output else sys.stderr):
        emit(result, arguments)
    return int(result.failed > 0)


@command(
    """bnet sample networks/screening.bn -n 1000 --seed 1 -o cases.csv
    bnet sample networks/screening.bn -n 10 -g Test=positive""",
    options.MODEL,
    option("-n N", "how many cases to draw (default: 1000)", type=options.whole, default=1000),
    option("--seed SEED", "makes the draws repeatable", type=options.whole),
    _CSV_OUTPUT,
    options.CONDITIONS,
)
def sample(arguments: Namespace) -> None:
    network, conditions = options.loaded(arguments)
    output = arguments.output or write_text
    bnet.sample_file(network, arguments.n, output, seed=arguments.seed, **conditions)


@command(
    """bnet draft cases.csv -o draft.bn
    bnet draft cases.csv -o ordered.bn --tiers Condition Test,Retest --forbid 'Retest->Test'
    bnet draft cases.csv -o classifier.bn --target Condition
    bnet draft cases.csv -o more.bn --from networks/screening.bn --json""",
    _READING,
    option("-o --output OUT", "the model to write", required=True),
    options.FORCE,
    option(
        "--from MODEL", "keep this model's nodes, arrows and text, and propose more", dest="start"
    ),
    option("-t --target NODE", "draft a classifier for this node, and cross-validate it"),
    listed("--tiers NODES", "groups such as Age,Sex Disease: no arrow points into an earlier one"),
    listed("--forbid ARROW", "arrows not to draw, such as 'Test->Disease' or '*->Age'"),
    option(
        "--max-parents N", "the most for a node (default: any; 2 with --target)", type=options.whole
    ),
    option(
        "--bins N", "the most for a column of numbers (default: 4)", type=options.whole, default=4
    ),
    listed("--ignore COLUMN", "columns to leave out"),
    option("--folds N", "of the cross-validation (default: 5)", type=options.whole, default=5),
    _seed("for dealing the folds"),
    options.FORMATS,
)
def draft(arguments: Namespace) -> None:
    check_not_input(arguments.output, arguments.cases)
    keys = ("target", "tiers", "forbid", "max_parents", "bins", "ignore", "folds", "seed")
    settings = _reading(arguments) | options.picked(arguments, *keys)
    result = bnet.draft(
        arguments.cases, start=arguments.start and bnet.load(arguments.start), **settings
    )
    bnet.save(result.network, arguments.output, force=arguments.force)
    emit(result, arguments)


@command(
    """bnet fit networks/screening.bn cases.csv -o fitted.bn
    bnet fit networks/screening.bn cases.csv --worth 200 -o fitted.bn --json
    bnet fit networks/screening.bn cases.csv --learn sensitivity specificity -o fitted.bn""",
    _CASES,
    option("-o --output OUT", "the model to write", required=True),
    options.FORCE,
    _LEARNING,
    _seed("for the noise that hidden nodes start from"),
    flag("--json", "write the summary as JSON"),
    options.BUDGET,
)
def fit(arguments: Namespace) -> None:
    check_not_input(arguments.output, arguments.cases)
    settings = _learning(arguments) | options.budget(arguments)
    result = bnet.fit(options.load_model(arguments), arguments.cases, **settings)
    bnet.save(result.network, arguments.output, force=arguments.force)
    emit(result, arguments)


@command(
    """bnet validate networks/screening.bn cases.csv --target Condition
    bnet validate networks/screening.bn cases.csv --target Condition --folds 5 -o report.svg""",
    _CASES,
    option("-t --target NODE", "the node to foretell; its own column is the truth", required=True),
    option(
        "--folds N",
        "cross-validate: score each of so many folds by the model fitted to the others",
        type=options.whole,
    ),
    _LEARNING,
    _seed("for dealing the folds"),
    options.chart("the ROC curve, the calibration and the confusion matrix"),
    options.CONDITIONS,
    options.FORMATS,
)
def validate(arguments: Namespace) -> None:
    if arguments.chart:
        check_not_input(arguments.chart, arguments.cases)
    network, conditions = options.loaded(arguments)
    settings = _learning(arguments) | conditions | {"folds": arguments.folds}
    emit(bnet.validate(network, arguments.cases, arguments.target, **settings), arguments)
