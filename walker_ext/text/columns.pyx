"""Passes over a batch of events, a column at a time.

Each event goes through some thirty of them. With numpy and `map` in their place, decoding a message takes
twice as long, and `cowatch inspect` on JSON Lines a third longer.
"""

from datetime import UTC, datetime
from types import MemberDescriptorType

import numpy as np

from cpython.bytes cimport PyBytes_FromStringAndSize, PyBytes_GET_SIZE
from cpython.datetime cimport datetime_tzinfo, timedelta_days, timedelta_microseconds, timedelta_seconds
from cpython.dict cimport PyDict_GetItem
from cpython.float cimport PyFloat_FromString
from cpython.list cimport PyList_GET_ITEM
from cpython.long cimport PyLong_AsUnsignedLongLongMask
from cpython.object cimport PyObject
from cpython.pyport cimport PY_SSIZE_T_MAX
from cpython.unicode cimport PyUnicode_DATA, PyUnicode_GET_LENGTH
from libc.math cimport NAN
from libc.stdint cimport int64_t
from libc.string cimport memchr, memcpy


cdef extern from "structmember.h":
    ctypedef struct PyMemberDef:
        int type
        Py_ssize_t offset
    ctypedef struct PyMemberDescrObject:
        PyMemberDef* d_member
    int T_OBJECT_EX
    bint PyUnicode_IS_ASCII(object text)


END = b"\xff"  # of a string; not NUL, which one may hold
cdef object FROM_ISO = datetime.fromisoformat
cdef object NAIVE_EPOCH = datetime(1970, 1, 1), EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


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


def iso_seconds(cells, Py_ssize_t longest):
    """Epoch seconds; or None if any cell is not an ISO 8601 time with a clock. One without a zone is UTC."""
    result = np.empty(len(cells), np.float64)
    cdef double[::1] out = result
    cdef Py_ssize_t i
    cdef int64_t seconds
    for i in range(out.shape[0]):
        cell = cells[i]
        if type(cell) is not str or len(<str>cell) > longest or ":" not in <str>cell:
            return None
        try:
            moment = FROM_ISO(cell)
        except ValueError:
            return None
        since = moment - (NAIVE_EPOCH if datetime_tzinfo(moment) is None else EPOCH)
        seconds = <int64_t>timedelta_days(since) * 86_400 + timedelta_seconds(since)
        out[i] = (seconds * 1_000_000 + timedelta_microseconds(since)) / 1e6
    return result


def plain_ids(cells, absent, Py_ssize_t longest):
    """The cells, with "" for None and `absent`; or None if any other is not short ASCII text without NUL."""
    cdef list given = cells if type(cells) is list else list(cells), ids = given
    cdef Py_ssize_t i, length
    for i in range(len(given)):
        cell = given[i]
        if type(cell) is str and PyUnicode_IS_ASCII(cell):
            length = PyUnicode_GET_LENGTH(cell)
            if length > longest or memchr(PyUnicode_DATA(cell), 0, length):
                return None
        elif cell is None or cell is absent:
            if ids is cells:
                ids = list(given)
            ids[i] = ""
        else:
            return None
    return ids


def fill_in(cells, fallback, absent):
    """The cells, with those of `fallback` in place of None, "" and `absent`."""
    cdef list filled = list(cells)
    cdef Py_ssize_t i
    for i in range(len(filled)):
        cell = filled[i]
        if cell is None or cell is absent or (type(cell) is str and not <str>cell):
            filled[i] = fallback[i]
    return filled


def below(list cells not None, step, absent, otherwise):
    """One step into each cell, or None if that finds nothing in any.

    `step` is a key for dicts, an index for lists, or a slot's descriptor for its class. None and `absent`
    have nothing below them, and any other cell is left to the function `otherwise`.
    """
    cdef Py_ssize_t i, place
    cdef list found = None
    cdef PyObject* cell
    cdef PyObject* inner
    if isinstance(step, MemberDescriptorType) and (<PyMemberDescrObject*>step).d_member.type == T_OBJECT_EX:
        owner, place = step.__objclass__, (<PyMemberDescrObject*>step).d_member.offset
    elif type(step) is int and step >= 0:
        owner, place = list, min(step, PY_SSIZE_T_MAX)
    elif type(step) is str:
        owner, place = dict, 0
    else:
        raise TypeError("not a key, an index or a slot")
    cdef bint in_lists = owner is list, in_dicts = owner is dict
    for i in range(len(cells)):
        cell = PyList_GET_ITEM(cells, i)
        if <PyObject*>cell.ob_type != <PyObject*>owner:
            if cell == <PyObject*>None or cell == <PyObject*>absent:
                continue
            other = otherwise(<object>cell)
            inner = <PyObject*>other
        elif in_dicts:
            inner = PyDict_GetItem(<object>cell, step)
        elif in_lists:
            inner = PyList_GET_ITEM(<object>cell, place) if place < len(<list>cell) else NULL
        else:
            inner = (<PyObject**>(<char*>cell + place))[0]
        if inner and inner != <PyObject*>absent:
            if found is None:
                found = [absent] * len(cells)
            found[i] = <object>inner
    return found


def larger(values, Py_ssize_t size, Py_ssize_t brackets):
    """The places of the values that have over `size` bytes, or over `brackets` of `[` and `{`."""
    cdef const unsigned char* text
    cdef Py_ssize_t i, row = 0
    cdef unsigned int count
    cdef bytes value
    rows = []
    for value in values:
        text, count = value, 0
        if brackets < len(value) <= size:
            for i in range(PyBytes_GET_SIZE(value)):
                count += text[i] | 0x20 == ord("{")  # `[` differs from `{` in that bit alone
        if count > brackets or len(value) > size:
            rows.append(row)
        row += 1
    return rows


def keys_holding(values, bytes letters not None, rows):
    """The JSON keys, at any depth, that hold three `letters` in either case, each with its `rows`."""
    if len(letters) != 3:
        raise ValueError("not three letters")
    cdef unsigned char a = letters[0], b = letters[1], c = letters[2], hit
    cdef const unsigned char* text
    cdef Py_ssize_t i, size, start, end
    cdef bytes value
    cdef dict found = {}
    for row in rows:
        value = values[row]
        text, size, hit = value, len(value), 0
        for i in range(size - 2):  # with no branch, so that it takes many bytes at a time
            hit |= (text[i] | 0x20 == a) & (text[i + 1] | 0x20 == b) & (text[i + 2] | 0x20 == c)
        start = end = 0
        for i in range(size - 2 if hit else 0):
            if i >= end and text[i] | 0x20 == a and text[i + 1] | 0x20 == b and text[i + 2] | 0x20 == c:
                start = end = i
                while start and text[start - 1] != ord('"'):
                    start -= 1
                while end < size and text[end] != ord('"'):
                    end += 1
                if end + 1 < size and text[end + 1] not in b",]}":  # which end a value
                    found.setdefault(value[start:end], []).append(row)
    return found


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
