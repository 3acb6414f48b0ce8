# As `types.pxd`, with views that know their bounds in place of pointers.
from cpython.exc cimport PyErr_CheckSignals as check_signals
from libc.math cimport exp, ilogb, ldexp, log, log1p

ctypedef long long Int
ctypedef long long[::1] Ints
ctypedef double[::1] Floats
ctypedef const double[::1] ReadOnlyFloats


cdef inline Int popcount(Int bits) noexcept nogil:
    cdef unsigned long long left = bits
    cdef Int count = 0
    while left:
        left, count = left & (left - 1), count + 1
    return count


cdef inline bytearray blank(Int cells):
    return bytearray(b"\xff") * (8 * cells)  # NaN, which shows if a cell is read too early


cdef inline bytearray zeroed(Int cells):
    return bytearray(8 * cells)


cdef inline object _cells(object buffer, str formats, Int start, Int stop):
    from bnet.native.types import cells_in

    return cells_in(buffer, formats, start, stop)


cdef inline Ints ints_in(object buffer, Int start, Int stop):
    return _cells(buffer, "lq", start, stop)


cdef inline Floats floats_in(object buffer, Int start, Int stop):
    return _cells(buffer, "d", start, stop)


cdef inline ReadOnlyFloats read_floats(object buffer, Int count):
    return _cells(buffer, "d", 0, count)
