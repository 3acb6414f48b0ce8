"""The commands for writing a model."""

from argparse import Namespace

import bnet
from bnet.cli import options
from bnet.cli.emitter import emit, end_progress, write_blocks, write_fault
from bnet.cli.options import command, flag, option
from bnet.errors import BnetError, TooLarge


@command(
    """bnet check networks/screening.bn
    bnet check networks/*.bn --json""",
    option("files FILE", "models in any supported format", nargs="+"),
    options.PARAMETERS,
    options.WITH,
    options.BUDGET,
    options.FORMATS,
)
def check(arguments: Namespace) -> int:
    params = options.parameters(arguments)
    settings = options.budget(arguments) | options.picked(arguments, "with_files")
    checked = {path: bnet.check(path, params, **settings) for path in arguments.files}
    faults = [fault for each in checked.values() for fault in each.diagnostics]
    if arguments.json or arguments.csv:
        emit(bnet.Checked(faults, None), arguments)
    else:
        for path, each in checked.items():
            for fault in each.diagnostics:
                write_fault(f"{fault.render()}\n")
            write_blocks([f"{path}: {each.verdict}"])
    if faults and all(fault.code == TooLarge.code for fault in faults):
        return TooLarge.exit_code
    return 1 if faults else 0


@command(
    """bnet info networks/screening.bn
    bnet info alarm.bif.gz --json
    bnet info networks/burglar_alarm.bn Burglary""",
    options.MODEL,
    options.FORMATS,
    option("node NODE", "describe just this node, with its Markov blanket", nargs="?"),
)
def info(arguments: Namespace) -> None:
    emit(bnet.info(options.load_model(arguments), arguments.node), arguments, arguments.file)


@command(
    """bnet fmt networks/screening.bn
    bnet fmt networks/*.bn --check""",
    option("files FILE", ".bn files", nargs="+"),
    flag("--check", "write nothing, and exit with 1 if a file would change"),
)
def fmt(arguments: Namespace) -> int:
    status = 0
    for path in arguments.files:
        try:
            if bnet.format_file(path, check=arguments.check):
                write_blocks([f"{'would reformat' if arguments.check else 'reformatted'} {path}"])
                status = status or int(arguments.check)
        except BnetError as error:
            write_fault(f"{error.text}\n")
            status = max(status, error.exit_code)
    return status


@command(
    """bnet convert alarm.bif.gz alarm.bn
    bnet convert networks/screening.bn screening.xdsl --set prevalence=10%""",
    option("source IN", "a model in any supported format"),
    option(
        "target OUT", "the file to write: .bn, .bif, .xml, .net, .xdsl or .uai, with .gz to zip it"
    ),
    options.PARAMETERS,
    options.WITH,
    options.FORCE,
)
def convert(arguments: Namespace) -> None:
    settings = options.picked(arguments, "force", "with_files")
    bnet.convert(arguments.source, arguments.target, options.parameters(arguments), **settings)


@command(
    "bnet lsp",
    flag(
        "--stdio", "speak over standard input and output, as it always does; some editors pass this"
    ),
)
def lsp(arguments: Namespace) -> None:
    from bnet.editor.lsp import serve

    end_progress()
    serve()
