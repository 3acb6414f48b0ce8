"""The language server."""

from bnet.errors import MissingExtra


def serve() -> None:
    """Speak the Language Server Protocol over standard input and output."""
    try:
        from bnet.editor.lsp.server import server
    except ImportError:
        raise MissingExtra.named("lsp", "the language server") from None
    server.start_io()
