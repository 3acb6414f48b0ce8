"""R's saved objects, as plain data. `rdata` parses them, and nothing in them is evaluated."""

import bz2
import gzip
import io
import lzma
import re
import warnings
import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import IO, Any

import numpy as np

from bnet.diagnostics import Diagnostic
from bnet.errors import DataError, MissingExtra, TooLarge
from bnet.files import decode
from bnet.limits import MAX_FILE_BYTES, MAX_STATES
from bnet.model import Array

try:
    from rdata import parser
    from rdata.parser import RObjectType as Type
except ImportError:
    raise MissingExtra.named("r", "reading R's files") from None

# A few packed bytes can stand for millions of objects, which take minutes to parse.
_ALWAYS_UNPACKED, _MOST_PACKING = 16 * 2**20, 100
_HEADER = re.compile(rb"(RD[XAB][23]\r?\n)?(?=[XAB]\r?\n)")
_ALONE = 'in R, save the network alone: saveRDS(fitted, "network.rds")'


class Malformed(Exception):
    """An object is not of the type that its place calls for."""


def _zstd(stream: IO[bytes]) -> Any:
    import pyarrow

    return pyarrow.CompressedInputStream(stream, "zstd")


_UNPACKERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": _zstd,
}


def _unpacked(content: bytes, file: str | None) -> bytes:
    """`rdata` would unpack it too, but without a limit."""
    unpack = next((own for magic, own in _UNPACKERS.items() if content.startswith(magic)), None)
    if unpack is None:
        return content
    limit = min(MAX_FILE_BYTES, max(_ALWAYS_UNPACKED, _MOST_PACKING * len(content)))
    try:
        data: bytes = unpack(io.BytesIO(content)).read(limit + 1)
    except (OSError, EOFError, zlib.error, lzma.LZMAError):
        message = "this file is cut short or damaged: it cannot be unpacked"
        raise DataError([Diagnostic("r-file", message, file)]) from None
    if len(data) > limit:
        message = f"this file unpacks to more than {limit >> 20} MiB, the limit for its size"
        hint = f"{_ALONE}, if need be with compress = FALSE"
        raise TooLarge([Diagnostic("too-large", message, file, help=hint)])
    return data


def saved(content: bytes, file: str | None) -> dict[str, "Value"]:
    """By name, the objects of `save`, or the one of `saveRDS`, whose name is empty."""
    data = _unpacked(content, file)
    if not (header := _HEADER.match(data)):
        message = "this is not a file that R's `save` or `saveRDS` wrote, in version 2 or 3"
        raise DataError([Diagnostic("r-file", message, file)])
    try:
        with warnings.catch_warnings(action="ignore"):
            parsed = parser.parse_data(data[header.end() :], expand_altrep=False)
        root = Value(parsed.object, parsed.extra.encoding)
        return dict(root.tagged()) if header[1] else {"": root}
    except RecursionError:
        message = "this file's objects are too many, or nested too deeply"
        raise TooLarge([Diagnostic("too-large", message, file, help=_ALONE)]) from None
    except Exception:  # the library has no error of its own, and fails wherever the bytes do
        message = "this file is cut short or damaged, or holds an object that `rdata` cannot parse"
        raise DataError([Diagnostic("r-file", message, file, help=_ALONE)]) from None


class Value:
    """An R object. Only what is asked for is decoded, so a workspace may hold other things."""

    def __init__(self, item: parser.RObject, encoding: str | None) -> None:
        self._item, self._encoding = item.referenced_object or item, encoding

    def _inner(self, item: parser.RObject) -> "Value":
        return Value(item, self._encoding)

    def tagged(self) -> Iterator[tuple[str, "Value"]]:
        """The entries of a pairlist."""
        item = self._item
        while item.info.type is Type.LIST and item.tag:
            yield self._inner(item.tag)._symbol(), self._inner(item.value[0])
            item = item.value[1]

    def attribute(self, name: str) -> "Value":
        item = self._item
        listed = item.value[2] if item.info.type is Type.ALTREP else item.attributes
        return dict(self._inner(listed).tagged() if listed else ()).get(name, NULL)

    def items(self) -> list[tuple[str, "Value"]]:
        """The entries of a list, with their names or with empty ones. Other objects have none."""
        item = self._item
        if item.info.type is Type.ALTREP and self._compact_form().startswith("wrap_"):
            item = self._plain()
        if item.info.type is not Type.VEC:
            return []
        names = self.attribute("names").strings() or [""] * len(item.value)
        return list(zip(names, map(self._inner, item.value)))

    def strings(self) -> list[str]:
        item = self._plain()
        if item.info.type not in (Type.STR, Type.NILVALUE):
            raise Malformed
        return list(map(self._text, item.value or ()))

    def numbers(self) -> Array:
        """In R's order, with the first axis varying fastest. `NA` is NaN."""
        item = self._plain()
        if item.info.type not in (Type.REAL, Type.INT, Type.LGL):
            raise Malformed
        with np.errstate(invalid="ignore"):  # `NA` is a signalling NaN, which this makes quiet
            return np.asarray(np.ma.filled(item.value.astype(float), np.nan) * 1.0)

    def _symbol(self) -> str:
        if self._item.info.type is not Type.SYM:
            raise Malformed
        return self._text(self._item.value)

    def _text(self, item: parser.RObject) -> str:
        if item.info.type is not Type.CHAR:
            raise Malformed
        data: bytes = b"NA" if item.value is None else item.value
        if data.isascii():
            return data.decode()
        flags, marks = item.info.gp, parser.CharFlags
        marked = "utf-8" if flags & marks.UTF8 else "cp1252" if flags & marks.LATIN1 else None
        try:
            return data.decode(marked or self._encoding or "utf-8")
        except (UnicodeError, LookupError):  # version 2 does not record the writer's locale
            return decode(data)

    def _compact_form(self) -> str:
        described = self._item.value[0]
        return self._inner(described.value[0])._symbol() if described.info.type is Type.LIST else ""

    def _plain(self) -> parser.RObject:
        """Expands R's compact forms: `1:n`, numbers still to become strings, and wrappers."""
        if self._item.info.type is not Type.ALTREP:
            return self._item
        form = self._compact_form()
        state: parser.RObject = self._item.value[1]
        if form.startswith("compact_") and len(terms := self._inner(state).numbers()) == 3:
            if not 0 <= terms[0] <= MAX_STATES:
                raise Malformed
            return replace(state, value=terms[1] + terms[2] * np.arange(terms[0]))
        if state.info.type is not Type.LIST:
            raise Malformed
        inner = self._inner(state.value[0])
        if form.startswith("wrap_"):
            return inner._plain()
        if form != "deferred_string":
            raise Malformed
        rounded = [float(f"{number:.15g}") for number in inner.numbers()]  # as R prints them
        penalty = self._inner(state.value[1]).numbers()[:1].sum()
        parts = replace(state, value=rounded), replace(state, value=penalty)
        info, value = parser.DEFAULT_ALTREP_MAP[form.encode()](replace(state, value=parts))
        return replace(state, info=info, value=value)


_NIL = parser.RObjectInfo(Type.NILVALUE, False, False, False, 0, 0)
NULL = Value(parser.RObject(_NIL, None, None), None)
