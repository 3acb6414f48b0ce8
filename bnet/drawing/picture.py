"""A picture that can be saved, or shown in a notebook."""

import os
import shutil
from collections.abc import Callable
from functools import partial
from typing import Any

from bnet.diagnostics import Diagnostic
from bnet.errors import DataError, MissingExtra
from bnet.files import PathLike, extension, write_file

IMAGE_FORMATS = ("svg", "png", "pdf")
_PNG_DPI = 144
# Cairo cannot make a bitmap beyond 32,767 pixels, and a viewer cannot show one.
_PNG_MOST_INCHES = 60


class Picture:
    def __init__(self, render: Callable[[str], bytes], dot: str | None = None) -> None:
        self._render, self.dot = render, dot

    def render(self, format: str = "svg", file: str | None = None) -> bytes:
        if format in ("dot", "gv") and self.dot is not None:
            return self.dot.encode()
        if format not in IMAGE_FORMATS:
            kinds = ".svg, .png, .pdf or .dot" if self.dot is not None else ".svg, .png or .pdf"
            raise DataError([Diagnostic("format", f"this picture is saved as {kinds}", file)])
        return self._render(format)

    @property
    def svg(self) -> str:
        return self.render("svg").decode()

    def save(self, path: PathLike) -> None:
        """Write the picture in the format that the extension names."""
        write_file(path, self.render(extension(path).removeprefix("."), os.fspath(path)))

    def _repr_svg_(self) -> str:
        return self.svg


def graph_picture(graph: Any) -> Picture:
    return Picture(partial(render_dot, graph.source), graph.source)


def render_dot(source: str, format: str) -> bytes:
    if format == "png":
        size = f'dpi={_PNG_DPI} size="{_PNG_MOST_INCHES}"'
        source = source.replace("{", f"{{\n\tgraph [{size}]", 1)
    # The bundled Graphviz needs system libraries of its own, so an installed one goes first.
    if shutil.which("dot"):
        import graphviz

        try:
            return bytes(graphviz.pipe("dot", format, source.encode(), quiet=True))
        except graphviz.CalledProcessError as error:
            reason = error.stderr.decode(errors="replace").strip()[:200]
            raise DataError(f"Graphviz could not draw this: {reason}") from None
    try:
        import pygraphviz
    except ImportError as error:
        hint = "install Graphviz so that `dot` is on PATH, or save the picture as .dot"
        raise MissingExtra(f"drawing needs Graphviz, which did not load: {error}", hint) from None
    return bytes(pygraphviz.AGraph(string=source).draw(format=format, prog="dot"))
