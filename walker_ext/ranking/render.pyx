"""Lists as JSON. Ids are stored escaped, so this only copies bytes and writes numbers."""

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy, strlen

from walker_ext.state.heap cimport heads
from walker_ext.state.tables cimport *


cdef enum:
    SCORE_DIGITS = 5
    TIME_DIGITS = 6

REASONS = {
    WATCHED_NEXT: "watched-next", WATCHED_LATER: "watched-later", WATCHED_BEFORE: "watched-before",
    WATCHED_AGAIN: "watched-again", TWO_STEPS: "two-steps", EMBEDDING: "embedding", METADATA: "metadata",
    IS_TRENDING: "trending", IS_PINNED: "pinned", IS_NEXT_EPISODE: "next-episode", UNFINISHED: "continue",
    TASTE: "taste", IS_NEW: "new", SIMILAR: "similar",
}

ctypedef struct Text:
    const char* start
    size_t length

ctypedef struct Writer:  # every text is written twice: first with no buffer, to measure it
    char* buffer
    size_t length

cdef list reason_members = [f',"reason":"{REASONS[reason]}"'.encode() for reason in range(len(REASONS))]
cdef Text reason_texts[<int>SIMILAR + 1]
for reason in range(len(REASONS)):
    reason_texts[reason] = Text(PyBytes_AS_STRING(reason_members[reason]), len(reason_members[reason]))


cdef inline void put(Writer* out, const void* start, size_t length) noexcept nogil:
    if out.buffer:
        memcpy(out.buffer + out.length, start, length)
    out.length += length


cdef inline void put_literal(Writer* out, const char* text) noexcept nogil:
    put(out, text, strlen(text))


cdef inline void put_row(Writer* out, const State* s, Span row) noexcept nogil:
    put(out, heads(s, row), row.length)


cdef inline void put_digits(Writer* out, uint64_t value, int digits) noexcept nogil:
    cdef int i
    for i in range(digits if out.buffer else 0):
        out.buffer[out.length + digits - 1 - i] = <char>c'0' + value % 10
        value //= 10
    out.length += digits


cdef inline void put_whole(Writer* out, uint64_t value) noexcept nogil:
    cdef uint64_t rest = value // 10
    cdef int digits = 1
    while rest:
        digits, rest = digits + 1, rest // 10
    put_digits(out, value, digits)


cdef void put_time(Writer* out, double seconds) noexcept nogil:
    cdef uint64_t micros = <uint64_t>(seconds * 1e6 + 0.5), part = micros % 1000000
    cdef int digits
    put_whole(out, micros // 1000000)
    if part:
        digits = TIME_DIGITS
        while part % 10 == 0:
            digits, part = digits - 1, part // 10
        put_literal(out, ".")
        put_digits(out, part, digits)


cdef void put_neighbors(Writer* out, const State* s, const Pick* picks, int32_t length) noexcept nogil:
    cdef int32_t i
    cdef uint64_t score
    put_literal(out, "[")
    for i in range(length):
        if i:
            put_literal(out, ",")
        put_literal(out, '{"video_id":')
        put_row(out, s, s.videos[picks[i].video].rows[<int>NAME])
        put_literal(out, ',"score":')
        score = <uint64_t>(picks[i].score * 100000 + 0.5) if picks[i].score > 0 else 0
        put_whole(out, score // 100000)
        put_literal(out, ".")
        put_digits(out, score % 100000, SCORE_DIGITS)
        put(out, reason_texts[picks[i].reason].start, reason_texts[picks[i].reason].length)
        if s.videos[picks[i].video].rows[<int>RULES].length:
            put_row(out, s, s.videos[picks[i].video].rows[<int>RULES])
        put_literal(out, "}")
    put_literal(out, "]")


cdef void put_list(Writer* out, const State* s, Kind kind, int32_t source, Text version, double as_of,
                   const Pick* picks, int32_t length) noexcept nogil:
    cdef int32_t owner = source if kind == TRENDING_LIST else s.videos[source].id.publisher
    cdef const Publisher* publisher = s.publishers + owner
    put_literal(out, '{"publisher_id":')
    put_row(out, s, publisher.rows[<int>PUBLISHER_NAME])
    if kind != TRENDING_LIST:
        put_literal(out, ',"video_id":')
        put_row(out, s, s.videos[source].rows[<int>NAME])
    put_literal(out, ',"as_of":')
    put_time(out, max(as_of, publisher.as_of, publisher.clock))
    put_literal(out, ',"version":')
    put(out, version.start, version.length)
    put_literal(out, ',"neighbors":')
    put_neighbors(out, s, picks, length)
    put_literal(out, "}")


cdef bytes make_room(Writer* out):
    cdef bytes text = PyBytes_FromStringAndSize(NULL, out.length)
    out[0] = Writer(text, 0)
    return text


def render_lists(Tables tables, Kind kind, const int32_t[::1] sources, const Pick[:, ::1] picks,
                 const int32_t[::1] lengths, bytes version, double as_of):
    """One line of JSON for each. `version` is JSON already. A publisher's clock raises `as_of`."""
    cdef Writer out = Writer(NULL, 0)
    cdef Text stamp = Text(version, len(version))
    cdef Py_ssize_t i
    for is_measured in (False, True):
        text = make_room(&out) if is_measured else None
        with nogil:
            for i in range(sources.shape[0]):
                put_list(&out, &tables.state, kind, sources[i], stamp, as_of, &picks[i, 0], lengths[i])
                put_literal(&out, "\n")
    return text


def render_values(Tables tables, Kind kind, const int32_t[::1] sources, const Pick[:, ::1] picks,
                  const int32_t[::1] lengths, bytes version, double as_of):
    """Those lines apart, without their ends. An empty list is None."""
    cdef bytearray space = bytearray(sources.shape[0] * sizeof(Writer))
    cdef Writer* outs = <Writer*><char*>space
    cdef Text stamp = Text(version, len(version))
    cdef Py_ssize_t i
    for is_measured in (False, True):
        if is_measured:
            values = [make_room(&outs[i]) if lengths[i] else None for i in range(sources.shape[0])]
        with nogil:
            for i in range(sources.shape[0]):
                put_list(&outs[i], &tables.state, kind, sources[i], stamp, as_of, &picks[i, 0], lengths[i])
    return values


def render_neighbors(Tables tables, const Pick[::1] picks, int32_t length):
    """A JSON array of the first `length`."""
    cdef Writer out = Writer(NULL, 0)
    for is_measured in (False, True):
        text = make_room(&out) if is_measured else None
        put_neighbors(&out, &tables.state, &picks[0], length)
    return text


def render_names(Tables tables, const int32_t[::1] videos):
    """A JSON array of their ids."""
    cdef Writer out = Writer(NULL, 0)
    cdef Py_ssize_t i
    for is_measured in (False, True):
        text = make_room(&out) if is_measured else None
        put_literal(&out, "[")
        for i in range(videos.shape[0]):
            put(&out, ",", i > 0)
            put_row(&out, &tables.state, tables.state.videos[videos[i]].rows[<int>NAME])
        put_literal(&out, "]")
    return text
