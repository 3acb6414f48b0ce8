"""Reading text from files, and writing files whole or not at all."""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, BinaryIO, TextIO, TypeAlias, cast

from bnet.diagnostics import Diagnostic
from bnet.errors import DataError, TooLarge
from bnet.limits import MAX_FILE_BYTES

if TYPE_CHECKING:
    from charset_normalizer import CharsetMatch

PathLike: TypeAlias = "str | os.PathLike[str]"
Output: TypeAlias = "PathLike | Callable[[str], object]"  # a file, or a function that takes text

_ENCODINGS = ["utf_16", "utf_8", "cp1252"]
_SAMPLE_BYTES = 2**18


def extension(path: PathLike) -> str:
    """The lower-case extension that names a file's format, looking through `.gz`."""
    return os.path.splitext(os.fspath(path).lower().removesuffix(".gz"))[1]


def _is_gzip(path: PathLike) -> bool:
    return os.fspath(path).lower().endswith(".gz")


def _file_error(verb: str, path: PathLike, error: Exception) -> DataError:
    reason = getattr(error, "strerror", None) or str(error)
    return DataError([Diagnostic("file", f"cannot {verb} this file: {reason}", os.fspath(path))])


@contextmanager
def reading(path: PathLike) -> Iterator[BinaryIO]:
    """A file's bytes as a stream, unzipped when its name ends in `.gz`."""
    import gzip
    import zlib

    try:
        with gzip.open(path) if _is_gzip(path) else open(path, "rb") as stream:
            yield cast(BinaryIO, stream)
    except BrokenPipeError:
        raise  # from the caller's own output
    except (OSError, EOFError, zlib.error) as error:
        raise _file_error("read", path, error) from None


def _decoded(data: bytes, path: PathLike) -> "CharsetMatch":
    from charset_normalizer import from_bytes

    valid = from_bytes(data, threshold=1e9, cp_isolation=_ENCODINGS, preemptive_behaviour=False)
    # The first in our order: the most natural-looking would take the UTF-8 `bβ` for Windows-1252.
    match = min(valid, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    if match is None:
        message = "this is not text in UTF-8, UTF-16 or Windows-1252"
        raise DataError([Diagnostic("encoding", message, os.fspath(path))])
    return match


def read_text(path: PathLike) -> str:
    with reading(path) as stream:
        data = stream.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        message = f"this file holds more than the limit of {MAX_FILE_BYTES >> 20} MiB"
        raise TooLarge([Diagnostic("too-large", message, os.fspath(path))])
    try:
        return str(_decoded(data, path))
    except UnicodeError as error:  # only the start of a large file is tried beforehand
        raise _file_error("read", path, OSError(f"it is not text ({error})")) from None


@contextmanager
def reading_text(path: PathLike) -> Iterator[TextIO]:
    """A file of any size as a stream of text, with its line ends as they are."""
    with reading(path) as stream:
        if not stream.seekable():
            raise _file_error("read", path, OSError("it is a pipe; save it as a file first"))
        # Plain ASCII says nothing about the encoding, so the sample is the first part that does.
        parts = iter(lambda: b"".join(stream.readlines(_SAMPLE_BYTES)), b"")
        sample = next((part for part in parts if not part.isascii() or b"\0" in part), b"")
        stream.seek(0)
        sample += b"\0" * (len(sample) % 2 and b"\0" in sample)  # a UTF-16 line end has two bytes
        try:
            yield io.TextIOWrapper(stream, _decoded(sample, path).encoding, newline="")
        except UnicodeError as error:
            raise _file_error("read", path, OSError(f"it mixes encodings ({error})")) from None


@contextmanager
def writing(path: PathLike) -> Iterator[BinaryIO]:
    """A stream that replaces the file only once it is complete, zipped for a `.gz` name."""
    import gzip
    import shutil

    target = os.path.realpath(path)
    # A device or a pipe cannot be replaced, only written to.
    in_place = os.path.exists(path) and not os.path.isfile(path)
    draft = os.fspath(path) if in_place else f"{target}.{os.urandom(4).hex()}.part"
    try:
        with open(draft, "wb" if in_place else "xb") as stream:
            if not in_place and os.path.exists(target):
                shutil.copymode(target, draft)
            if _is_gzip(path):
                with gzip.GzipFile("", "wb", 6, stream, mtime=0) as zipped:
                    yield cast(BinaryIO, zipped)
            else:
                yield cast(BinaryIO, stream)
        if not in_place:
            os.replace(draft, target)
    except OSError as error:
        raise _file_error("write", path, error) from None
    finally:
        if not in_place:
            with suppress(OSError):
                os.unlink(draft)


@contextmanager
def writing_text(output: Output) -> Iterator[Callable[[str], object]]:
    if callable(output):
        yield output
        return
    with writing(output) as stream:

        def write(text: str) -> None:
            # Told apart here, since the caller may be reading another file at the same time.
            try:
                stream.write(text.encode())
            except OSError as error:
                raise _file_error("write", output, error) from None

        yield write


def write_file(path: PathLike, content: str | bytes) -> None:
    with writing(path) as stream:
        stream.write(content.encode() if isinstance(content, str) else content)
