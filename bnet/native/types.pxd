# The C meaning of the names in `types.py`, which documents them.
from cpython.buffer cimport (
    PyBUF_C_CONTIGUOUS, PyBUF_FORMAT, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
)
from cpython.bytearray cimport (
    PyByteArray_AS_STRING, PyByteArray_FromStringAndSize, PyByteArray_GET_SIZE
)
from cpython.exc cimport PyErr_CheckSignals as check_signals
from libc.math cimport exp, ilogb, ldexp, log, log1p
from libc.string cimport memset, strchr

ctypedef long long Int
ctypedef long long* Ints
ctypedef double* Floats
ctypedef const double* ReadOnlyFloats

cdef extern from *:
    """
    static inline long long popcount(long long bits) {
    #if defined(_MSC_VER)
        return __popcnt64(bits);
    #elif defined(__x86_64__)  /* where the compiler would call a table, for processors before 2008 */
        __asm__("popcnt %0, %0" : "+r"(bits) : : "cc");
        return bits;
    #else
        return __builtin_popcountll(bits);
    #endif
    }
    """
    Int popcount(Int bits) noexcept nogil


cdef inline bytearray blank(Int cells):
    if not 0 <= cells < (<Int>1) << 58:
        raise MemoryError
    return PyByteArray_FromStringAndSize(NULL, 8 * cells)


cdef inline bytearray zeroed(Int cells):
    buffer = blank(cells)
    memset(PyByteArray_AS_STRING(buffer), 0, 8 * cells)
    return buffer


cdef inline char* _address(
    object buffer, Int start, Int stop, const char* formats, int flags
) except? NULL:
    cdef Py_buffer view
    cdef bint fits = True
    if type(buffer) is bytearray:
        view.buf, view.len = PyByteArray_AS_STRING(buffer), PyByteArray_GET_SIZE(buffer)
    else:
        PyObject_GetBuffer(buffer, &view, flags | PyBUF_C_CONTIGUOUS | PyBUF_FORMAT)
        fits = view.itemsize == 8 and strchr(formats, view.format[0]) != NULL
        PyBuffer_Release(&view)
    if not (fits and 0 <= start <= stop <= view.len // 8):
        raise ValueError("an array has too few cells, or cells of another type")
    return <char*>view.buf + 8 * start


cdef inline Ints ints_in(object buffer, Int start, Int stop) except? NULL:
    return <Ints>_address(buffer, start, stop, "lq", PyBUF_WRITABLE)


cdef inline Floats floats_in(object buffer, Int start, Int stop) except? NULL:
    return <Floats>_address(buffer, start, stop, "d", PyBUF_WRITABLE)


cdef inline ReadOnlyFloats read_floats(object buffer, Int count) except? NULL:
    return <ReadOnlyFloats>_address(buffer, 0, count, "d", 0)
