"""Passes over a batch of events, a column at a time.

Each event goes through some thirty of them, and `np.fromiter` with `map` would make reading a fifth slower.
"""

import numpy as np

from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.float cimport PyFloat_FromString
from cpython.long cimport PyLong_AsUnsignedLongLongMask
from cpython.object cimport Py_TYPE
from libc.math cimport NAN
from libc.stdint cimport int64_t
from libc.string cimport memchr, memcpy

END = b"\xff"  # of a string; not NUL, which one may hold


def integers(function, cells, Py_ssize_t count):
    """`function` of each of `count` cells, as int64. A result from 2**63 up keeps its bits."""
    result = np.empty(count, np.int64)
    cdef int64_t[::1] out = result
    cdef Py_ssize_t i
    cells = iter(cells)
    for i in range(count):
        out[i] = PyLong_AsUnsignedLongLongMask(function(next(cells)))
    return result


def plain_numbers(cells, absent):
    """`float` of each, with NaN for None and `absent`; or None if any other is no float, int or text."""
    result = np.empty(len(cells), np.float64)
    cdef double[::1] out = result
    cdef Py_ssize_t i
    for i in range(out.shape[0]):
        cell = cells[i]
        if type(cell) is float or type(cell) is int:
            out[i] = cell
        elif type(cell) is str:
            out[i] = PyFloat_FromString(cell)
        elif cell is None or cell is absent:
            out[i] = NAN
        else:
            return None
    return result


def attributes(list objects, descriptor, absent):
    """What a class's `descriptor` reads from each of its objects, or None if that is `absent` for all."""
    read = Py_TYPE(descriptor).tp_descr_get
    if read == NULL:
        raise TypeError("not a descriptor")
    for each in objects:
        if read(descriptor, each, None) is not absent:
            return [read(descriptor, one, None) for one in objects]
    return None


def gather(bytes text, const int64_t[:] starts):
    """The strings that begin at those places of `text`, each with its END, and where they now begin."""
    cdef const char* source = text
    cdef const char* end
    cdef int mark = ord(END)
    places = np.zeros(starts.shape[0] + 1, np.int64)
    cdef int64_t[::1] at = places
    cdef Py_ssize_t i
    for i in range(starts.shape[0]):
        end = NULL
        if 0 <= starts[i] < len(text):
            end = <const char*>memchr(source + starts[i], mark, len(text) - starts[i])
        if not end:
            raise IndexError("a string lies outside the text")
        at[i + 1] = at[i] + (end + 1 - source) - starts[i]
    cdef bytes result = PyBytes_FromStringAndSize(NULL, at[starts.shape[0]])
    cdef char* target = result
    for i in range(starts.shape[0]):
        memcpy(target + at[i], source + starts[i], at[i + 1] - at[i])
    return result, places[: starts.shape[0]]
