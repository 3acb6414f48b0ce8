"""bnet lsp"""

from argparse import ArgumentParser, Namespace

from bnet.cli.progress_bar import end_progress

EXAMPLES = "bnet lsp"


def configure(parser: ArgumentParser) -> None:
    help = "speak over standard input and output, as it always does; some editors pass this"
    parser.add_argument("--stdio", action="store_true", help=help)


def run(arguments: Namespace) -> None:
    from bnet.editor.lsp import serve

    end_progress()
    serve()
