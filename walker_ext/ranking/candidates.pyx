"""Retrieval: the few dozen videos, of all that a publisher has, that are worth ranking."""

from libc.math cimport sqrtf
from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memset

from walker_ext.graph.links cimport MAX_LINKS, blend_of, mix_row
from walker_ext.state.heap cimport heads, slots_of, tails, weights_of
from walker_ext.graph.popularity cimport totals_of
from walker_ext.selection cimport MAX_SCORES, select_best
from walker_ext.simd cimport dot, prefetch, prefetch_bytes
from walker_ext.state.tables cimport *
from walker_ext.ranking.profile cimport build_profile
from walker_ext.ranking.rules cimport boost_of, next_found, passes, start_search
from walker_ext.ranking.workspace cimport *


cdef enum:
    LINKED = 40  # candidates from the newest video's row
    TWO_STEPS_AWAY = 16
    POPULAR = 12
    HISTORY_BREADTH = 2  # a viewer gets this many times as many of each
    LASTING = 32  # from the links of a viewer's older videos
    FAVOURITE_TAGS = 3
    PER_FAVOURITE_TAG = 24
    FILTERED = 48  # the most popular of what a filter passes, where the trending pool has too few
    ALIKE_EARLIER = 8  # by metadata, for each of a history's videos before the newest
    CONTINUED = 8  # the latest videos that a viewer has to go on with, and as many more due episodes
    REFILLS = 3
    HOPPED_FROM = 4  # videos of a history whose two-hop paths count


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
    for i in range(n):
        w.place[meet(w, slots[i])] = BARRED


cdef inline bint is_filtered(const Query* query) noexcept nogil:
    return query.rules != NULL and query.rules.allowed != NULL


cdef inline void offer_links(const State* s, const Query* query, Workspace* w, const Video* video,
                             int32_t k, bint boosted=False) noexcept nogil:
    cdef Span row = video.rows[<int>LINKS]
    cdef float mix[MAX_LINKS]
    cdef int32_t best[MAX_LINKS]
    cdef int32_t i
    mix_row(s, video, &w.blend, mix)
    for i in range(<int32_t>row.length if w.has_profile else 0):
        mix[i] *= place_of(w, slots_of(s, row)[i]) == MET
    for i in range(<int32_t>row.length if is_filtered(query) else 0):
        mix[i] *= passes(s, query.rules, s.videos + slots_of(s, row)[i])
    for i in range(<int32_t>row.length if boosted else 0):
        mix[i] *= boost_of(query.rules, slots_of(s, row)[i])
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


cdef inline void offer_best(const State* s, const Query* query, Workspace* w, const float* sums, int32_t k,
                            Reason reason) noexcept nogil:
    """The best k by `sums`, of the videos that were first met after the viewer's own."""
    cdef float scores[MAX_SCORES]
    cdef int32_t best[MAX_CANDIDATES]
    cdef int32_t i, n = min(w.n_seen - w.n_barred, MAX_SCORES)
    for i in range(n):
        scores[i] = sums[i] * (w.place[w.n_barred + i] == MET)
    for i in range(n if is_filtered(query) else 0):
        scores[i] *= passes(s, query.rules, s.videos + w.seen[w.n_barred + i])
    k = select_best(scores, n, k, best)
    for i in range(k):
        prefetch(&s.videos[w.seen[w.n_barred + best[i]]].id.flags)
    for i in range(k):
        if scores[best[i]]:
            offer(s, query, w, w.seen[w.n_barred + best[i]], reason)


cdef inline void sum_two_steps(const State* s, const Query* query, Workspace* w) noexcept nogil:
    cdef int32_t i
    hop_twice(s, w, s.videos + query.history[0], 1, w.two_hop)
    for i in range(1, min(query.depth, HOPPED_FROM)):
        hop_twice(s, w, s.videos + query.history[i], 1.0 / (1 + i), w.history_two_hop)


cdef inline void offer_two_steps(const State* s, const Query* query, Workspace* w, int32_t k) noexcept nogil:
    cdef float sums[MAX_SCORES]
    cdef int32_t i
    sum_two_steps(s, query, w)
    for i in range(min(w.n_seen - w.n_barred, MAX_SCORES)):
        sums[i] = w.two_hop[w.n_barred + i] + w.history_two_hop[w.n_barred + i]
    offer_best(s, query, w, sums, k, TWO_STEPS)


cdef inline void offer_neighbours(const State* s, const Query* query, Workspace* w,
                                  int32_t breadth) noexcept nogil:
    cdef const Video* newest = s.videos + query.history[0]
    cdef int32_t i
    for i in range(query.depth if query.personal else 0):
        offer(s, query, w, query.history[i], WATCHED_AGAIN)
    offer_links(s, query, w, newest, max(breadth * LINKED, query.size))
    for i in range(1, query.depth):
        # A history with lasting tastes gets candidates from those in place of the weaker half.
        offer_row(s, query, w, s.videos[query.history[i]].rows[<int>TOP], WATCHED_LATER,
                  w.n + STRONGEST // 2 if w.profile.taste_count > HISTORY else MAX_CANDIDATES)
    offer_two_steps(s, query, w, breadth * TWO_STEPS_AWAY)


cdef inline void sum_lasting_tastes(const State* s, Workspace* w) noexcept nogil:
    cdef const Profile* profile = &w.profile
    cdef Span top
    cdef int32_t i, j
    for i in range(profile.taste_count):
        prefetch(heads(s, s.videos[profile.taste_videos[i]].rows[<int>TOP]))
    for i in range(profile.taste_count):
        top = s.videos[profile.taste_videos[i]].rows[<int>TOP]
        for j in range(<int32_t>top.length):
            w.lasting[meet(w, slots_of(s, top)[j])] += profile.taste_weights[i] * weights_of(s, top)[j]


cdef inline uint32_t first_of(uint32_t tag, const uint32_t* tags, uint32_t length) noexcept nogil:
    cdef uint32_t low = 0, high = length
    while low < high:
        if tags[(low + high) // 2] < tag:
            low = (low + high) // 2 + 1
        else:
            high = (low + high) // 2
    return low


cdef inline void offer_favourite_tags(const State* s, const Query* query, Workspace* w) noexcept nogil:
    cdef Span row = query.publisher.rows[<int>BEST_BY_TAG]
    cdef const uint32_t* tags = <const uint32_t*>tails(s, row, 4)
    cdef float watched[CELLS]
    cdef int32_t best[FAVOURITE_TAGS]
    cdef uint32_t tag, at
    cdef int32_t i, until
    for i in range(CELLS):
        watched[i] = w.profile.tags[i].watched
    for i in range(select_best(watched, CELLS, min(w.profile.tag_count, FAVOURITE_TAGS), best)):
        tag, until = w.profile.tags[best[i]].tag, w.n + PER_FAVOURITE_TAG
        at = first_of(tag, tags, row.length)
        while watched[best[i]] and at < row.length and tags[at] == tag and w.n < until:
            offer(s, query, w, slots_of(s, row)[at], TASTE)
            at += 1


cdef inline void offer_episodes(const State* s, const Query* query, Workspace* w) noexcept nogil:
    cdef const Continuation* each
    cdef int32_t i, until = w.n + 2 * CONTINUED
    for i in range(w.profile.continuation_count if w.has_profile else 0):
        each = w.profile.continuations + i
        if i < CONTINUED or each.is_pressing and w.n < until:
            offer(s, query, w, each.video, <Reason>each.reason)
    if query.depth and not w.has_profile:
        offer_row(s, query, w, s.videos[query.history[0]].rows[<int>NEXT_EPISODE], IS_NEXT_EPISODE)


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


cdef inline void offer_found(const State* s, const Query* query, Workspace* w, int32_t until,
                             int32_t boost=-1) noexcept nogil:
    """The most popular videos that the rules allow, or the newest."""
    cdef int32_t slot = 0
    start_search(query.rules, boost)
    while slot >= 0 and w.n < min(until, MAX_CANDIDATES):
        slot = next_found(query.rules)
        if slot >= 0:
            offer(s, query, w, slot, IS_NEW if query.rules.newest else IS_TRENDING)


cdef inline void offer_popular(const State* s, const Query* query, Workspace* w,
                               int32_t until) noexcept nogil:
    cdef Span pool = query.publisher.rows[<int>TRENDING]
    if is_filtered(query):
        pool.length = min(pool.length, TRENDING_POOL)  # those that entered since the tick are in no order
    offer_row(s, query, w, pool, IS_TRENDING, until)
    if is_filtered(query) and w.n < until:
        offer_found(s, query, w, max(until, w.n + FILTERED * (query.depth > 0)))
    elif query.rules != NULL and w.n < query.size:
        offer_found(s, query, w, query.size)
    else:  # blocks may bar the whole pool
        offer_row(s, query, w, query.publisher.rows[<int>MEMBERS], IS_TRENDING, query.size)


cdef inline void offer_more_than_episodes(const State* s, const Query* query, Workspace* w) noexcept nogil:
    """A list holds few of a series' later episodes, so there must be enough other videos to fill it."""
    cdef int32_t c = 0, others = 0
    for _ in range(REFILLS):
        while c < w.n:
            others += not s.videos[w.candidates[c]].rows[<int>PREVIOUS_EPISODE].length
            c += 1
        if others >= query.size or others == w.n:
            return
        offer_popular(s, query, w, min(2 * w.n, MAX_CANDIDATES // 2))


cdef inline void offer_given(const State* s, const Query* query, Workspace* w) noexcept nogil:
    cdef int32_t i, c
    for i in range(query.rules.candidate_count):
        offer(s, query, w, query.rules.candidates[i], IS_TRENDING)
    for i in range(w.profile.continuation_count if w.has_profile else 0):
        c = place_of(w, w.profile.continuations[i].video)
        if c >= w.fixed:
            w.reasons[c] = w.profile.continuations[i].reason
    if query.depth and query.scoring in (BY_RANKER, BY_COUNTS):  # features that retrieval would have summed
        sum_two_steps(s, query, w)
    if query.personal and query.scoring == BY_RANKER:
        sum_lasting_tastes(s, w)


cdef inline void offer_boosted(const State* s, const Query* query, Workspace* w) noexcept nogil:
    """What a boost may bring into the list, though it would not have been ranked."""
    cdef int32_t boost, room = (MAX_CANDIDATES - w.n) // (query.rules.boosts + 1)
    if query.depth and query.scoring != BY_TRENDING:
        offer_links(s, query, w, s.videos + query.history[0], min(query.size, room), True)
    for boost in range(query.rules.boosts):
        offer_found(s, query, w, w.n + min(query.size, room), boost)


cdef void open_workspace(const State* s, const Query* query, Workspace* w) noexcept nogil:
    """With no candidate yet. `clear` must follow before the next query."""
    w.totals = totals_of(s, query.publisher)
    w.n, w.n_seen, w.place[0] = 0, 1, MET
    w.has_profile = query.personal or query.viewer != NULL or query.named_count > query.is_for_video
    if w.has_profile:
        build_profile(s, query, w)


cdef inline void retrieve(const State* s, const Query* query, Workspace* w) noexcept nogil:
    cdef int32_t breadth = HISTORY_BREADTH if query.personal else 1, i
    if query.scoring in (BY_RANKER, BY_COUNTS):
        offer_episodes(s, query, w)
    if query.depth and query.scoring != BY_TRENDING:
        if query.scoring != BY_EMBEDDINGS:
            offer_neighbours(s, query, w, breadth)
        for i in range(min(query.depth, HOPPED_FROM)):
            if query.scoring != BY_COUNTS:
                offer_row(s, query, w, s.videos[query.history[i]].rows[<int>NEAR], EMBEDDING)
            if query.scoring != BY_EMBEDDINGS:
                offer_row(s, query, w, s.videos[query.history[i]].rows[<int>ALIKE], METADATA,
                          w.n + ALIKE_EARLIER if i else MAX_CANDIDATES)
        if query.personal and query.scoring == BY_RANKER:
            sum_lasting_tastes(s, w)
            offer_best(s, query, w, w.lasting + w.n_barred, LASTING if w.profile.taste_count else 0, TASTE)
        if query.scoring == BY_EMBEDDINGS and not query.rules:
            return
    if query.personal and query.scoring == BY_RANKER and w.profile.tag_count:
        offer_favourite_tags(s, query, w)
    offer_popular(s, query, w, max(w.n + breadth * POPULAR, query.size))
    if query.viewer != NULL or query.depth and query.scoring in (BY_RANKER, BY_COUNTS):
        offer_more_than_episodes(s, query, w)


cdef vectorized gather(const State* s, const Query* query, Workspace* w) noexcept nogil:
    """Fill the workspace's candidates. `clear` must follow before the next query."""
    cdef const Publisher* publisher = query.publisher
    cdef const Video* newest = s.videos + query.history[0]
    cdef bint is_given = query.rules != NULL and (query.rules.candidate_count >= 0 or query.rules.newest)
    cdef bint is_by_cosine = query.depth and query.scoring == BY_COSINE
    cdef bint is_frozen = publisher.flags & FROZEN and not is_given
    cdef bint is_similar = query.scoring == BY_SIMILARITY
    open_workspace(s, query, w)
    if query.depth:
        w.blend = blend_of(s, newest, &w.totals.now)
        bar(w, query.history, query.is_for_video)
        bar(w, slots_of(s, newest.rows[<int>BLOCKED]), newest.rows[<int>BLOCKED].length)
        if not is_similar and query.scoring != BY_COSINE:
            offer_row(s, query, w, newest.rows[<int>PINNED], IS_PINNED)
    if is_frozen:
        offer_frozen(s, query, w, <int>SHOWN + is_similar)
    w.fixed, w.n_barred = w.n, w.n_seen
    if is_given and query.rules.newest:
        offer_found(s, query, w, query.size)
    elif is_by_cosine and not is_frozen and not (is_given and query.rules.keeps_order):
        offer_by_cosine(s, query, w)
    elif is_given:
        offer_given(s, query, w)
    elif not is_frozen:
        retrieve(s, query, w)
    w.unboosted = w.n
    if query.rules != NULL and query.rules.boosts and query.rules.candidate_count < 0 and not (
            is_frozen or is_by_cosine):
        offer_boosted(s, query, w)


cdef void clear(Workspace* w) noexcept nogil:
    cdef int32_t i
    for i in range(1, w.n_seen):
        w.marks[w.seen[i]] = 0
    if w.has_profile:
        memset(w.past, 0, w.n_seen)
        memset(w.lasting, 0, 4 * w.n_seen)
