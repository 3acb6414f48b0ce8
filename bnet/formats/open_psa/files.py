"""A model that is split over files, as one tree of elements."""

import os
from bisect import bisect_right
from collections.abc import Iterator, Sequence

from bnet.diagnostics import Diagnostic
from bnet.errors import DataError
from bnet.files import read_bytes
from bnet.formats import markup
from bnet.formats.markup import Element
from bnet.formats.open_psa.constructs import attribute, descendants
from bnet.limits import MAX_NESTING
from bnet.syntax.source import Fault, Source
from bnet.syntax.tree import Place

_ROOT = "opsa-mef"
_WHOLE = "xpointer(/opsa-mef/*)"  # how SCRAM's users include a model


class Files(Source):
    """Places run on from one file into the next, so that a fault is shown in its own."""

    def __init__(self, first: Source) -> None:
        super().__init__(first.text, first.file)
        self.paths = [os.path.realpath(first.file)] if first.file else []
        self._sources, self._starts = [first], [0]

    def diagnostic(self, fault: Fault) -> Diagnostic:
        number = bisect_right(self._starts, fault.place.start) - 1
        start = self._starts[number]
        place = Place(fault.place.start - start, fault.place.end - start)
        return self._sources[number].diagnostic(Fault(fault.code, fault.message, place, fault.help))

    def join(self, root: Element, folder: str | None, others: Sequence[str]) -> None:
        """Puts in `root` what it includes from `folder`, and what the other files define."""
        folder = os.path.dirname(self.paths[0]) if self.paths else folder
        if "include" in self.text.lower():  # most files are spared the walk
            self._include_below(root, folder, folder, 0)
        for file in others:
            if (path := os.path.realpath(file)) not in self.paths:
                if (other := self._opened(file)).tag != _ROOT:
                    message = f"this starts with <{other.tag}>, so it is no Open-PSA file"
                    raise Fault("xml", message, other)
                self._include_below(other, os.path.dirname(path), os.path.dirname(path), 0)
                root.children += other.children

    def _opened(self, file: str) -> Element:
        root, source = markup.parse(read_bytes(file), file)
        self._starts.append(start := self._starts[-1] + len(self._sources[-1].text) + 1)
        self._sources.append(source)
        self.paths.append(os.path.realpath(file))
        for element in descendants(root):
            element.start, element.end = element.start + start, element.end + start
        return root

    def _include_below(
        self, parent: Element, here: str | None, top: str | None, depth: int
    ) -> None:
        if depth > MAX_NESTING:
            message = f"this is nested more deeply than the limit of {MAX_NESTING} levels"
            raise Fault("too-large", message, parent)
        children: list[Element] = []
        for child in parent.children:
            if child.tag == "include":
                children += self._included(child, parent, here, top, depth + 1)
            else:
                self._include_below(child, here, top, depth + 1)
                children.append(child)
        parent.children = children

    def _included(
        self, include: Element, parent: Element, here: str | None, top: str | None, depth: int
    ) -> Iterator[Element]:
        """The standard's `<include file=...>`, or XInclude's `<xi:include href=...>`."""
        given = include.attributes
        name = attribute(include, "href" if "href" in given else "file")
        if given.get("xpointer", _WHOLE) != _WHOLE or given.get("parse", "xml") != "xml":
            hint = f'it takes a whole file, with no `xpointer` or with "{_WHOLE}"'
            raise Fault("unsupported", "bnet does not include a part of a file", include, hint)
        if here is None or top is None:
            message = f"this text came from no file, so there is nowhere to look for `{name}`"
            raise Fault("include", message, include, "name a folder: `loads(text, folder=...)`")
        path = os.path.realpath(os.path.join(here, name))
        if not path.startswith(os.path.join(os.path.realpath(top), "")):
            hint = "move it there, or drop this line and give it with --with (with_files in Python)"
            raise Fault("include", f"`{name}` is outside the model's folder", include, hint)
        if path in self.paths:
            if parent.tag != _ROOT:  # where the same definitions would mean something else
                raise Fault("include", f"`{name}` is in this model already", include)
            return
        if not os.path.isfile(path):  # a pipe could keep the reader waiting
            hint = "the path starts from the folder of the file that includes it"
            raise Fault("include", f"there is no file `{name}`", include, hint)
        try:
            root = self._opened(path)
        except DataError as error:
            raise Fault("include", f"`{name}`: {error.diagnostics[0].message}", include) from None
        whole = Element(parent.tag, {}, include.start)
        whole.children = root.children if root.tag == _ROOT else [root]
        self._include_below(whole, os.path.dirname(path), top, depth)
        yield from whole.children
