"""The embeddings' share of a tick: where walks start, and exact search by directional score."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint64_t

from walker_ext.state.heap cimport UNIT, slots_of, write_slots
from walker_ext.simd cimport dot, draw, vectorized
from walker_ext.state.tables cimport *


cdef enum:
    FEWEST_WALKS = 2  # and one more for each play's worth of new links
    NEAR_VIDEOS = 8  # kept per video as candidates for the ranker
    MAX_NEAR = 100  # the longest list, which embeddings alone may have to fill
    LONGEST_PAUSE = 64  # in ticks with walks; a power of two
    LISTS_PER_QUERY = 16  # a query of a large index costs about this many lists, so a busy tick affords few
    FEWEST_QUERIES = 32

NEAR_WIDTH = NEAR_VIDEOS


cdef inline bint needs_search(const Video* video, const Publisher* publisher) noexcept nogil:
    """A vector moves less the more it has been trained, so the pause between its searches doubles."""
    return publisher.scoring == BY_EMBEDDINGS or not video.walked & min(video.walked - 1, LONGEST_PAUSE - 1)


def plan_walks(Tables tables, const int32_t[::1] due, int32_t walks, double maintenance, int32_t[::1] starts,
               uint64_t[::1] seeds, int64_t[:, ::1] table_rows, int32_t[::1] searches):
    """Plan up to `walks` walks from each touched video, and say which should then look for neighbours.

    The table row index the heap as int32. Returns the number of walks, of exact searches (written from the
    front of `searches`) and of approximate ones (from the back), whose ration is scaled by `maintenance`.
    """
    cdef State* s = &tables.state
    cdef Video* video
    cdef Publisher* publisher
    cdef Py_ssize_t i, ration, planned = 0, exact = 0, approximate = 0
    with nogil:
        for i in range(due.shape[0]):
            video = s.videos + due[i]
            publisher = s.publishers + video.id.publisher
            if not (video.id.flags & TOUCHED and s.walk_rows[due[i]].degree):
                continue
            for _ in range(min(walks, FEWEST_WALKS + <int32_t>min(video.change, walks))):
                starts[planned], seeds[planned] = due[i], draw(&publisher.random)
                table_rows[planned, 0] = <int64_t>publisher.rows[<int>NEGATIVE_TABLE].at * (UNIT // 4)
                table_rows[planned, 1] = publisher.rows[<int>NEGATIVE_TABLE].length
                planned += 1
            video.walked += 1
            if not needs_search(video, publisher):
                continue
            ration = FEWEST_QUERIES + <Py_ssize_t>(maintenance * i) // LISTS_PER_QUERY
            if publisher.rows[<int>MEMBERS].length < publisher.approximate_from:
                searches[exact] = due[i]
                exact += 1
            elif approximate < ration or publisher.scoring == BY_EMBEDDINGS:
                approximate += 1
                searches[searches.shape[0] - approximate] = due[i]
            else:
                video.walked -= 1  # it tries again when it is next touched
    return planned, exact, approximate


cdef vectorized search_among(const State* s, int32_t source, const int32_t* candidates, Py_ssize_t n,
                             int32_t* best, int32_t k) noexcept nogil:
    cdef size_t d = s.dimensions
    cdef const float* query = s.inputs + source * d
    cdef float scores[MAX_NEAR]
    cdef float score
    cdef int32_t other, at
    cdef Py_ssize_t i
    for at in range(k):
        scores[at], best[at] = -INFINITY, -1
    for i in range(n):
        other = candidates[i]
        score = dot(query, s.outputs + other * d, d) + s.biases[other]
        if score > scores[k - 1] and other != source and not s.videos[other].id.flags & UNAVAILABLE:
            at = k - 1
            while at and scores[at - 1] < score:
                scores[at], best[at] = scores[at - 1], best[at - 1]
                at -= 1
            scores[at], best[at] = score, other


def width(Tables tables, int32_t publisher):
    """How many neighbours a video of this publisher keeps."""
    return near_count(tables.state.publishers + publisher)


cdef inline int32_t near_count(const Publisher* publisher) noexcept nogil:
    return publisher.list_size if publisher.scoring == BY_EMBEDDINGS else NEAR_VIDEOS


def search(Tables tables, const int32_t[::1] sources, const int32_t[:, ::1] among, int32_t[:, ::1] found):
    """The best by input(source) . output(other) + bias(other), of a row of `among`, or of all if it is None.

    `found` is [sources, the longest list] and is padded with -1. O(candidates * dimensions) a source.
    """
    cdef const State* s = &tables.state
    cdef const Publisher* publisher
    cdef Span members
    cdef Py_ssize_t i
    cdef bint exact = among is None
    with nogil:
        for i in range(sources.shape[0]):
            publisher = s.publishers + s.videos[sources[i]].id.publisher
            members = publisher.rows[<int>MEMBERS]
            search_among(s, sources[i], slots_of(s, members) if exact else <int32_t*>&among[i, 0],
                         members.length if exact else among.shape[1], &found[i, 0], near_count(publisher))


def keep_near(Tables tables, const int32_t[::1] sources, const int32_t[:, ::1] found):
    """Store what `search` found."""
    cdef State* s = &tables.state
    cdef Py_ssize_t i
    cdef int32_t n
    for i in range(sources.shape[0]):
        n = near_count(s.publishers + s.videos[sources[i]].id.publisher)
        while n and found[i, n - 1] < 0:
            n -= 1
        write_slots(s, s.videos[sources[i]].rows + <int>NEAR, &found[i, 0], n)
