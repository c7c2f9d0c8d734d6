"""Retrieval: the few dozen videos, of all that a publisher has, that are worth ranking."""

from libc.math cimport sqrtf
from libc.stdint cimport int32_t, uint32_t

from walker_ext.graph.links cimport MAX_LINKS, blend_of, mix_row
from walker_ext.state.heap cimport heads, slots_of, weights_of
from walker_ext.graph.popularity cimport totals_of
from walker_ext.selection cimport MAX_SCORES, select_best
from walker_ext.simd cimport dot, prefetch, prefetch_bytes
from walker_ext.state.tables cimport *
from walker_ext.ranking.workspace cimport BARRED, MAX_CANDIDATES, MAX_SEEN, MET, place_of
from walker_ext.ranking.rules cimport passes


cdef enum:
    LINKED = 40  # candidates from the newest video's row
    TWO_STEPS_AWAY = 16
    POPULAR = 12
    HISTORY_BREADTH = 2  # a viewer gets this many times as many of each
    HOPPED_FROM = 4  # videos of a history whose two-hop paths count


cdef inline bint admits(const State* s, const Query* query, const Video* video) noexcept nogil:
    return not video.id.flags & UNAVAILABLE and (not query.rules or passes(s, query.rules, video))


cdef inline int32_t meet(Workspace* w, int32_t slot) noexcept nogil:
    """The video's position in `seen`, which gets it if it is new. No branch: that is a coin toss."""
    cdef int32_t mark = w.marks[slot], new = w.n_seen
    w.seen[new], w.place[new], w.two_hop[new], w.history_two_hop[new] = slot, MET, 0, 0
    w.n_seen += mark == 0
    mark = w.marks[slot] = mark if mark else new
    return mark


cdef inline void offer(const State* s, const Query* query, Workspace* w, int32_t slot,
                       Reason reason) noexcept nogil:
    if place_of(w, slot) != MET or w.n == MAX_CANDIDATES or not admits(s, query, s.videos + slot):
        return
    w.place[meet(w, slot)] = w.n
    w.candidates[w.n], w.reasons[w.n] = slot, reason
    w.n += 1
    prefetch(&s.videos[slot].tally.views[VIEW_SCALES - 1])
    prefetch(&s.videos[slot].born)
    prefetch(s.biases + slot)
    prefetch_bytes(s.inputs + <size_t>slot * s.dimensions, 4 * s.dimensions)
    prefetch_bytes(s.outputs + <size_t>slot * s.dimensions, 4 * s.dimensions)


cdef inline void offer_row(const State* s, const Query* query, Workspace* w, Span row, Reason reason,
                           int32_t until=MAX_CANDIDATES) noexcept nogil:
    cdef uint32_t i
    for i in range(row.length):
        if w.n >= until:
            return
        offer(s, query, w, slots_of(s, row)[i], reason)


cdef inline void bar(Workspace* w, const int32_t* slots, int32_t n) noexcept nogil:
    cdef int32_t i
    for i in range(min(n, MAX_SEEN - MAX_SCORES - w.n_seen)):
        if slots[i] >= 0:
            w.place[meet(w, slots[i])] = BARRED


cdef inline void offer_links(const State* s, const Query* query, Workspace* w, const Video* video,
                             int32_t k) noexcept nogil:
    cdef Span row = video.rows[<int>LINKS]
    cdef float mix[MAX_LINKS]
    cdef int32_t best[MAX_LINKS]
    cdef int32_t i
    mix_row(s, video, &w.blend, mix)
    for i in range(<int32_t>row.length if query.personal else 0):
        mix[i] *= place_of(w, slots_of(s, row)[i]) == MET
    k = select_best(mix, row.length, k, best)
    for i in range(k):
        prefetch(&s.videos[slots_of(s, row)[best[i]]].id.flags)
    for i in range(k):
        offer(s, query, w, slots_of(s, row)[best[i]], WATCHED_LATER)


cdef inline void hop_twice(const State* s, Workspace* w, const Video* video, float weight,
                           float* sums) noexcept nogil:
    """Add the weight of every path of two strong links to its end."""
    cdef Span first = video.rows[<int>TOP], second
    cdef const int32_t* ends
    cdef const float* weights
    cdef float so_far
    cdef uint32_t i, j
    for i in range(first.length):
        prefetch(s.videos[slots_of(s, first)[i]].rows + <int>TOP)
    for i in range(first.length):
        second = s.videos[slots_of(s, first)[i]].rows[<int>TOP]
        prefetch(heads(s, second))
        prefetch(slots_of(s, second) + STRONGEST)
        prefetch(slots_of(s, second) + 2 * STRONGEST - 1)
    for i in range(first.length):
        second = s.videos[slots_of(s, first)[i]].rows[<int>TOP]
        ends, weights, so_far = slots_of(s, second), weights_of(s, second), weight * weights_of(s, first)[i]
        for j in range(second.length):
            sums[meet(w, ends[j])] += so_far * weights[j]


cdef inline void offer_two_steps(const State* s, const Query* query, Workspace* w, int32_t first_seen,
                                 int32_t k) noexcept nogil:
    cdef float scores[MAX_SCORES]
    cdef int32_t best[MAX_CANDIDATES]
    cdef int32_t i, n
    cdef Py_ssize_t at
    hop_twice(s, w, s.videos + query.history[0], 1, w.two_hop)
    for i in range(1, min(query.depth, HOPPED_FROM)):
        hop_twice(s, w, s.videos + query.history[i], 1.0 / (1 + i), w.history_two_hop)
    n = w.n_seen - first_seen
    for i in range(n):
        at = first_seen + i
        scores[i] = (w.two_hop[at] + w.history_two_hop[at]) * (w.place[at] == MET)
    k = select_best(scores, n, k, best)
    for i in range(k):
        prefetch(&s.videos[w.seen[first_seen + best[i]]].id.flags)
    for i in range(k):
        offer(s, query, w, w.seen[first_seen + best[i]], TWO_STEPS)


cdef inline void offer_neighbours(const State* s, const Query* query, Workspace* w,
                                  int32_t breadth) noexcept nogil:
    cdef const Video* newest = s.videos + query.history[0]
    cdef int32_t first_seen = w.n_seen, i
    for i in range(query.depth if query.personal else 0):
        offer(s, query, w, query.history[i], WATCHED_AGAIN)
    offer_links(s, query, w, newest, max(breadth * LINKED, query.size))
    for i in range(1, query.depth):
        offer_row(s, query, w, s.videos[query.history[i]].rows[<int>TOP], WATCHED_LATER)
    offer_two_steps(s, query, w, first_seen, breadth * TWO_STEPS_AWAY)


cdef inline void offer_by_cosine(const State* s, const Query* query, Workspace* w) noexcept nogil:
    """The nearest to the mean of the history, with their scores. Vectors have length 1. O(videos)."""
    cdef Span members = query.publisher.rows[<int>MEMBERS]
    cdef size_t d = s.dimensions, i
    cdef float* mean = w.hidden[0]
    cdef float cosine, length
    cdef int32_t slot, at, back
    for i in range(d):
        mean[i] = 0
        for back in range(query.depth):
            mean[i] += s.inputs[query.history[back] * d + i]
    length = sqrtf(dot(mean, mean, d)) or 1
    for i in range(members.length):
        slot = slots_of(s, members)[i]
        cosine = dot(mean, s.inputs + slot * d, d) / length
        if w.n >= query.size and cosine <= w.scores[w.n - 1]:
            continue
        if place_of(w, slot) == MET and admits(s, query, s.videos + slot):
            w.n += w.n < query.size
            at = w.n - 1
            while at and w.scores[at - 1] < cosine:
                w.scores[at], w.candidates[at] = w.scores[at - 1], w.candidates[at - 1]
                at -= 1
            w.scores[at], w.candidates[at], w.reasons[w.n - 1] = cosine, slot, SIMILAR


cdef inline void offer_frozen(const State* s, const Query* query, Workspace* w, int shown) noexcept nogil:
    """The list as published. Other published lists fill its gaps, so nothing since the freeze gets in."""
    cdef int32_t c = 0
    if query.depth:
        offer_row(s, query, w, s.videos[query.history[0]].rows[shown], IS_TRENDING)
    offer_row(s, query, w, query.publisher.rows[<int>SHOWN_TRENDING], IS_TRENDING, query.size)
    while c < w.n < query.size:
        offer_row(s, query, w, s.videos[w.candidates[c]].rows[<int>SHOWN], IS_TRENDING, query.size)
        c += 1


cdef vectorized gather(const State* s, const Query* query, Workspace* w) noexcept nogil:
    """Fill the workspace's candidates. `clear` must follow before the next query."""
    cdef const Publisher* publisher = query.publisher
    cdef const Video* newest = s.videos + query.history[0]
    cdef int32_t breadth = HISTORY_BREADTH if query.personal else 1, i
    cdef bint is_similar = query.scoring == BY_SIMILARITY
    w.totals = totals_of(s, publisher)
    w.n, w.n_seen, w.place[0] = 0, 1, MET
    bar(w, query.excluded, query.exclusions)
    if query.depth:
        w.blend = blend_of(s, newest, &w.totals.now)
        bar(w, query.history, not query.personal)
        bar(w, slots_of(s, newest.rows[<int>BLOCKED]), newest.rows[<int>BLOCKED].length)
        if not is_similar and query.scoring != BY_COSINE:
            offer_row(s, query, w, newest.rows[<int>PINNED], IS_PINNED)
    if publisher.flags & FROZEN:
        offer_frozen(s, query, w, <int>SHOWN + is_similar)
    w.fixed = w.n
    if publisher.flags & FROZEN:
        return

    if query.depth and query.scoring == BY_COSINE:
        offer_by_cosine(s, query, w)
        return
    if query.depth and query.scoring != BY_TRENDING:
        if query.scoring != BY_EMBEDDINGS:
            offer_neighbours(s, query, w, breadth)
        for i in range(min(query.depth, HOPPED_FROM)):
            if query.scoring != BY_COUNTS:
                offer_row(s, query, w, s.videos[query.history[i]].rows[<int>NEAR], EMBEDDING)
            if query.scoring != BY_EMBEDDINGS:
                offer_row(s, query, w, s.videos[query.history[i]].rows[<int>ALIKE], METADATA)
        if query.scoring == BY_EMBEDDINGS and not query.rules:
            return
    offer_row(s, query, w, publisher.rows[<int>TRENDING], IS_TRENDING,
              max(w.n + breadth * POPULAR, query.size))
    # Rules may bar the whole pool.
    offer_row(s, query, w, publisher.rows[<int>MEMBERS], IS_TRENDING, query.size)


cdef void clear(Workspace* w) noexcept nogil:
    cdef int32_t i
    for i in range(1, w.n_seen):
        w.marks[w.seen[i]] = 0
