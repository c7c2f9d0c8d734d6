"""What a tick works on: each active publisher's trending pool, and which lists are due."""

from libc.stdint cimport int32_t, uint32_t

from walker_ext.state.heap cimport resize, slots_of
from walker_ext.graph.popularity cimport Totals, enter_pool, popularity, totals_of
from walker_ext.ranking.pools cimport end_trials, start_trial, update_best_by_tag
from walker_ext.selection cimport MAX_SCORES, select_best
from walker_ext.simd cimport vectorized
from walker_ext.state.tables cimport *


cdef enum:
    LEAST_POOL = 112  # still above the longest list
    PLAYS_PER_TURN = 8  # so many plays pay for refreshing this many stale lists:
    POPULAR_PER_TURN = 3
    OTHERS_PER_TURN = 8
    SHORTEST_ROUND = 600  # seconds of event time, in which every list may have had its turn


cdef inline void trim_pool(State* s, Publisher* publisher, const Totals* totals,
                           float* shares) noexcept nogil:
    """Keep the pool's best, in order, and give their shares. A long pool plays a knock-out in rounds."""
    cdef Span* row = publisher.rows + <int>TRENDING
    cdef int32_t* pool = slots_of(s, row[0])
    cdef int32_t entrants[MAX_SCORES]
    cdef float scores[MAX_SCORES]
    cdef int32_t best[TRENDING_POOL]
    cdef int32_t n = 0, kept = 0, i
    cdef uint32_t at
    cdef Video* video
    for at in range(row.length):
        video = s.videos + pool[at]
        video.id.flags &= ~POOLED
        if not video.id.flags & UNAVAILABLE:
            entrants[n], scores[n] = pool[at], popularity(s, totals, video)
            n += 1
        if n == MAX_SCORES or at == row.length - 1:
            n = kept = select_best(scores, n, TRENDING_POOL, best)
            for i in range(kept):
                pool[i], shares[i] = entrants[best[i]], scores[best[i]]
            for i in range(kept):
                entrants[i], scores[i] = pool[i], shares[i]
    for i in range(kept):
        s.videos[pool[i]].id.flags |= POOLED
    resize(s, row, kept, 4, 0)


cdef inline void refresh_stale_lists(State* s, Publisher* publisher, const float* shares) noexcept nogil:
    """A list ages while its video is not watched: its neighbours rise and fall, and the ranker learns."""
    cdef Span pool = publisher.rows[<int>TRENDING], members = publisher.rows[<int>MEMBERS]
    cdef uint32_t turns = (publisher.plays - publisher.plays_refreshed) // PLAYS_PER_TURN, i
    cdef double rounds
    cdef float staleness[TRENDING_POOL]
    cdef int32_t best[TRENDING_POOL]
    cdef const Video* video
    publisher.plays_refreshed += turns * PLAYS_PER_TURN
    for i in range(pool.length):
        video = s.videos + slots_of(s, pool)[i]
        staleness[i] = 0 if video.id.flags & DUE else shares[i] * (publisher.plays - video.ranked_at)
        if video.rows[<int>SHOWN].length < min(<uint32_t>publisher.list_size, pool.length - 1) and (
                publisher.scoring != BY_EMBEDDINGS):
            make_due(s, slots_of(s, pool)[i], 0)  # there are now videos to fill it with
    for i in range(select_best(staleness, pool.length, POPULAR_PER_TURN * min(turns, TRENDING_POOL), best)):
        make_due(s, slots_of(s, pool)[best[i]], 0)
    rounds = min((publisher.clock - publisher.refreshed_at) / <double>SHORTEST_ROUND, 1)
    for _ in range(min(OTHERS_PER_TURN * turns, <uint32_t>(rounds * members.length))):
        publisher.refreshed_at = publisher.clock
        publisher.cursor = (publisher.cursor + 1) % members.length
        make_due(s, slots_of(s, members)[publisher.cursor], 0)


cdef vectorized open_tick(State* s, Publisher* publisher) noexcept nogil:
    cdef float shares[TRENDING_POOL]
    cdef Totals totals = totals_of(s, publisher)
    cdef uint32_t i
    for i in range(publisher.rows[<int>TRENDING].length):  # a video enters that pool when its record changes
        start_trial(s, publisher, slots_of(s, publisher.rows[<int>TRENDING])[i])
    trim_pool(s, publisher, &totals, shares)
    end_trials(s, publisher)
    update_best_by_tag(s, publisher, &totals)
    refresh_stale_lists(s, publisher, shares)
    publisher.flags &= ~ACTIVE


def update_trending(Tables tables, const int32_t[::1] publishers):
    """For publishers just taken from the active queue."""
    cdef Py_ssize_t i
    with nogil:
        for i in range(publishers.shape[0]):
            open_tick(&tables.state, tables.state.publishers + publishers[i])


def mark_due(Tables tables, const int32_t[::1] videos, uint32_t flags):
    """Queue those lists, and let those videos compete for trending."""
    cdef State* s = &tables.state
    cdef Py_ssize_t i
    for i in range(videos.shape[0]):
        make_due(s, videos[i], flags)
        enter_pool(s, videos[i])
        make_active(s, s.videos[videos[i]].id.publisher)


def refill_pool(Tables tables, int32_t publisher):
    """After videos have left the trending pool. If few remain, all of the publisher's compete for it."""
    cdef State* s = &tables.state
    cdef Span pool = s.publishers[publisher].rows[<int>TRENDING]
    cdef Span members = s.publishers[publisher].rows[<int>MEMBERS]
    cdef uint32_t i, remaining = 0
    with nogil:
        for i in range(min(pool.length, TRENDING_POOL)):
            remaining += not s.videos[slots_of(s, pool)[i]].id.flags & UNAVAILABLE
        for i in range(members.length if remaining < LEAST_POOL else 0):
            enter_pool(s, slots_of(s, members)[i])
        make_active(s, publisher)


def take_active(Tables tables, int32_t[::1] out):
    """Empty the queue of active publishers into `out`, and count a tick."""
    cdef State* s = &tables.state
    cdef Py_ssize_t i
    for i in range(out.shape[0]):
        out[i] = s.active[i]
    s.header.active = 0
    s.header.ticks += 1


def close_tick(Tables tables, const int32_t[::1] ranked):
    """Take the videos whose lists were ranked out of the queue, and any that were evicted."""
    cdef State* s = &tables.state
    cdef Video* video
    cdef Py_ssize_t i
    cdef int32_t kept = 0
    with nogil:
        for i in range(ranked.shape[0]):
            video = s.videos + ranked[i]
            video.id.flags &= ~(DUE | TOUCHED | URGENT | FORCED)
            video.change = 0
            video.ranked_at = s.publishers[video.id.publisher].plays
        for i in range(s.header.due):
            s.due[kept] = s.due[i]
            kept += s.videos[s.due[i]].id.flags & DUE != 0
        s.header.due = kept
