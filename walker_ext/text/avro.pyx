"""Avro's binary encoding, read into dicts and lists.

fastavro, which parses the schemas and is this kernel's twin in the tests, takes several times as long over a
message, and fails a whole record for one timestamp that Python cannot hold.
"""

from datetime import UTC, datetime

from cpython.datetime cimport import_datetime, timedelta_new
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

import_datetime()


cpdef enum AvroKind:
    AVRO_NULL
    AVRO_BOOLEAN
    AVRO_LONG  # or int
    AVRO_FLOAT
    AVRO_DOUBLE
    AVRO_BYTES
    AVRO_STRING
    AVRO_FIXED
    AVRO_ENUM
    AVRO_ARRAY
    AVRO_MAP
    AVRO_UNION
    AVRO_RECORD

cdef enum:
    DAY = 86_400
    FIRST_DAY = -719_162  # of the years 1 to 9999, counted from 1970
    LAST_DAY = 2_932_896
    MAX_DEPTH = 200  # types within types; a schema may refer to itself
    # A null takes no bytes, so a short message could hold billions. It may have so many values a byte.
    VALUES_PER_BYTE = 16
    FREE_VALUES = 4096

OUT_OF_RANGE = "out of range"  # in place of such a time
cdef object EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


ctypedef struct Cursor:
    const uint8_t* at
    const uint8_t* end
    int64_t values_left


cdef class AvroType:
    """A type of a schema. Its lists may be filled later, so that a record can hold itself."""

    cdef readonly list children  # a record's fields, a union's branches, or the items of an array or a map
    cdef readonly list names  # of a record's fields, or an enum's symbols
    cdef AvroKind kind
    cdef int64_t size, per_day
    cdef object convert

    def __init__(self, AvroKind kind, *, int64_t size=0, int64_t per_day=0, convert=None):
        """`size` is a fixed's. With `per_day`, a long is a time in such units. `convert` takes raw bytes."""
        if not (0 <= per_day <= 1 or (per_day > 0 and per_day % DAY == 0 and per_day // DAY <= 10**9)):
            raise ValueError("a time is in days, or in parts of a second")
        self.kind, self.size, self.per_day, self.convert = kind, size, per_day, convert
        self.children, self.names = [], []

    def read(self, bytes message not None, Py_ssize_t start):
        """The value that begins at `start`. A ValueError if the bytes do not fit the type."""
        cdef const uint8_t* data = message
        cdef Cursor cursor = Cursor(data, data + len(message), FREE_VALUES + VALUES_PER_BYTE * len(message))
        take(&cursor, start)
        return read_value(self, &cursor, 0)


cdef const uint8_t* take(Cursor* cursor, int64_t size) except NULL:
    if not 0 <= size <= cursor.end - cursor.at:
        raise ValueError("the message ends too soon")
    cursor.at += size
    return cursor.at - size


cdef int64_t read_long(Cursor* cursor) except? -1:
    """Seven bits a byte, the lowest first; the lowest bit of all is the sign."""
    cdef uint64_t bits = 0, byte
    cdef int shift
    for shift in range(0, 64, 7):
        byte = take(cursor, 1)[0]
        bits |= (byte & 0x7F) << shift
        if byte < 0x80:
            return <int64_t>((bits >> 1) ^ (0 - (bits & 1)))
    raise ValueError("a number is too long")


cdef str read_string(Cursor* cursor):
    cdef int64_t size = read_long(cursor)
    return PyUnicode_DecodeUTF8(<const char*>take(cursor, size), size, NULL)


cdef int64_t read_block(Cursor* cursor) except -1:
    """The number of items in the next block of an array or a map."""
    cdef int64_t count = read_long(cursor)
    if not -cursor.values_left <= count <= cursor.values_left:
        raise ValueError("too many values")
    if count < 0:
        read_long(cursor)  # the block's bytes, for readers that skip it
    return -count if count < 0 else count


cdef object pick(list choices, int64_t index):
    if not 0 <= index < len(choices):
        raise ValueError("no such branch or symbol")
    return choices[index]


cdef object to_time(int64_t count, int64_t per_day):
    cdef int64_t days = count // per_day, rest = count % per_day, per_second = max(1, per_day // DAY)
    if not FIRST_DAY < days <= LAST_DAY:
        return OUT_OF_RANGE
    return EPOCH + timedelta_new(days, rest // per_second, rest % per_second * 1_000_000 // per_second)


cdef object read_value(AvroType of, Cursor* cursor, int depth):
    cdef float single
    cdef double number
    cdef int64_t count, i
    cdef dict entries
    cdef list items
    cursor.values_left -= 1
    if cursor.values_left < 0 or depth > MAX_DEPTH:
        raise ValueError("too many values, or too deep")
    if of.kind == AVRO_NULL:
        return None
    if of.kind == AVRO_STRING:
        return read_string(cursor)
    if of.kind == AVRO_LONG:
        count = read_long(cursor)
        return to_time(count, of.per_day) if of.per_day else count
    if of.kind == AVRO_BOOLEAN:
        return take(cursor, 1)[0] != 0
    if of.kind == AVRO_FLOAT:
        memcpy(&single, take(cursor, 4), 4)
        return single
    if of.kind == AVRO_DOUBLE:
        memcpy(&number, take(cursor, 8), 8)
        return number
    if of.kind == AVRO_ENUM:
        return pick(of.names, read_long(cursor))
    if of.kind == AVRO_UNION:
        return read_value(pick(of.children, read_long(cursor)), cursor, depth + 1)
    if of.kind == AVRO_RECORD:
        entries = {}
        for i in range(len(of.children)):
            entries[pick(of.names, i)] = read_value(of.children[i], cursor, depth + 1)
        return entries
    if of.kind == AVRO_ARRAY:
        items = []
        while count := read_block(cursor):
            for _ in range(count):
                items.append(read_value(pick(of.children, 0), cursor, depth + 1))
        return items
    if of.kind == AVRO_MAP:
        entries = {}
        while count := read_block(cursor):
            for _ in range(count):
                key = read_string(cursor)
                entries[key] = read_value(pick(of.children, 0), cursor, depth + 1)
        return entries
    count = of.size if of.kind == AVRO_FIXED else read_long(cursor)
    raw = (<const char*>take(cursor, count))[:count]
    return raw if of.convert is None else of.convert(raw)
