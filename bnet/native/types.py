"""The C types and functions of the compiled modules, for when those run uncompiled.

A cell is an integer or a float of 8 bytes. Compiled, `Ints` and `Floats` are bare pointers: they
have no length, and whoever holds one must also hold the buffer that it points into.
"""

from math import exp, frexp, ldexp, log, log1p
from typing import Any, TypeAlias

__all__ = ["exp", "ldexp", "log", "log1p"]

Int: TypeAlias = int
Ints: TypeAlias = Any
Floats: TypeAlias = Any
ReadOnlyFloats: TypeAlias = Any


def zeroed(cells: int) -> bytearray:
    return bytearray(8 * cells)


blank = zeroed  # compiled, its cells are not set


def cells_in(buffer: Any, formats: str, start: int, stop: int) -> Any:
    view: Any = memoryview(buffer)
    fits = type(buffer) is bytearray or (view.itemsize == 8 and view.format in formats)
    if not (fits and 0 <= start <= stop <= view.nbytes // 8):
        raise ValueError("an array has too few cells, or cells of another type")
    return view.cast("B").cast(formats[-1])[start:stop]


def ints_in(buffer: Any, start: int, stop: int) -> Ints:
    """These cells of a `bytearray` or of a contiguous array."""
    return cells_in(buffer, "lq", start, stop)


def floats_in(buffer: Any, start: int, stop: int) -> Floats:
    return cells_in(buffer, "d", start, stop)


def read_floats(buffer: Any, count: int) -> ReadOnlyFloats:
    return floats_in(buffer, 0, count)


def ilogb(value: float) -> int:
    """The exponent of the greatest power of two that is not above it."""
    return frexp(value)[1] - 1


def popcount(bits: Int) -> Int:
    """How many of its 64 bits are set."""
    return (bits % 2**64).bit_count()


def check_signals() -> None:
    """Lets Ctrl-C stop a compiled loop. The interpreter does that by itself."""
