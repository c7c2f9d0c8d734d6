"""Retrieve, extract features, score and order: for published lists and for requests."""

from libc.math cimport INFINITY, expf, sqrtf
from libc.stdint cimport int32_t, uint8_t, uint32_t

from walker_ext.graph.decay cimport fade_over
from walker_ext.graph.links cimport PRIOR_MASS, prefetch_coming
from walker_ext.graph.popularity cimport Totals, popularity
from walker_ext.ranking.assembly cimport assemble
from walker_ext.ranking.candidates cimport clear, gather, open_workspace
from walker_ext.ranking.extraction cimport quick_log
from walker_ext.ranking.feature_table cimport *
from walker_ext.ranking.features cimport compress, extract_features
from walker_ext.ranking.network cimport Network, averaged, forward, score_untrained, softmax
from walker_ext.ranking.profile cimport take_recent
from walker_ext.ranking.queries cimport HISTORY_UNITS, LIST_UNITS, network_of, query_after, query_for
from walker_ext.ranking.rules cimport CompiledRules, Filter, fits_caps, narrow_to_caps, start_list
from walker_ext.ranking.workspace cimport *
from walker_ext.simd cimport vectorized
from walker_ext.state.heap cimport resize, slots_of
from walker_ext.state.tables cimport *


cdef float CROWD = 3  # plays
cdef float SUDDEN_SHARE = 0.25  # of all a video's views, within the last hours
cdef float SUDDEN_RISE = 2  # times its usual share: at a new publisher, all views are of the last hours
cdef float UNVOUCHED_SHARE = 0.98  # of a video's views, from viewers with no reputation
cdef float BOUNCE_AVERSION = 1  # a bounce also tends to end the visit, so the part watched counts twice

cdef enum:
    CAPPED_DEPTH = 3  # under `max_per`, a list is chosen from one so many times as long

HIDDEN_UNITS = LIST_UNITS, HISTORY_UNITS
WORKSPACE_BYTES = sizeof(Workspace)  # and two more for each slot


cdef inline void give_reasons(const Query* query, Workspace* w) noexcept nogil:
    """The most direct evidence that there is, whichever way the candidate was found."""
    cdef int32_t c, slow = <int>COUNT + SLOW * CHANNELS
    for c in range(w.n):
        if w.reasons[c] in (IS_PINNED, WATCHED_AGAIN, UNFINISHED) or w.reasons[c] == IS_NEXT_EPISODE and not (
                w.features[slow + FORWARD][c]):
            continue
        if w.features[slow + FORWARD][c]:
            w.reasons[c] = WATCHED_NEXT
        elif w.features[slow + SKIP][c]:
            w.reasons[c] = WATCHED_LATER
        elif w.features[<int>MIX + SLOW][c]:
            w.reasons[c] = WATCHED_BEFORE
        elif w.features[<int>RESEMBLANCE][c]:
            w.reasons[c] = METADATA


cdef inline void score_similarity(const State* s, const Query* query, Workspace* w) noexcept nogil:
    """Symmetric: behaviour as far as the less watched of the two has any, and metadata for the rest."""
    cdef float own = s.videos[query.history[0]].tally.views[SLOW], views, trust, together, behaviour
    cdef int32_t c, channel
    for c in range(w.n):
        views, together = w.features[<int>VIEWS][c], 0
        for channel in range(CHANNELS):
            together += w.features[<int>COUNT + SLOW * CHANNELS + channel][c]
        behaviour = (max(w.features[<int>COSINE][c] / 2, 0) + min(together / sqrtf(own * views + 1), 1)) / 2
        trust = min(own, views) / (min(own, views) + 5)
        w.scores[c] = trust * behaviour + (1 - trust) * w.features[<int>RESEMBLANCE][c]
        if w.scores[c]:
            w.reasons[c] = SIMILAR if 2 * trust * behaviour > w.scores[c] else METADATA


cdef inline void discount_boosted(Workspace* w) noexcept nogil:
    """Candidates that only a boost brought in take no share from the others' scores."""
    cdef float total = 1e-30
    cdef int32_t c
    for c in range(w.unboosted):
        total += w.scores[c]
    for c in range(w.n):
        w.scores[c] /= total


cdef inline bint is_unvouched(const State* s, const Totals* totals, const Video* video) noexcept nogil:
    """Whether a crowd has suddenly turned to it, with hardly an established viewer among them."""
    cdef const float* fade = fade_over(s, totals.now.epoch - video.tally.epoch)
    cdef float recent = video.tally.views[HOURLY] * fade[HOURLY], ever = video.tally.views[SLOW] * fade[SLOW]
    return (recent / totals.now.gain[HOURLY] > max(CROWD, SUDDEN_SHARE * ever)
            and recent * totals.per_view[HOURLY] > SUDDEN_RISE * ever * totals.per_view[SLOW]
            and video.newcomers[HOURLY] > UNVOUCHED_SHARE * video.tally.views[HOURLY])


cdef inline void bound_by_evidence(const State* s, Workspace* w, const float* evidence) noexcept nogil:
    """Beside the strongest link, an unvouched video gets no more than its own link's share.

    Where no viewer has a past, credibility cannot tell junk from news, and a ranker would learn from one
    burst that a sudden riser wins everywhere. `evidence` is each candidate's link, at the daily half-life.
    """
    cdef int32_t c, best = 0
    cdef float share
    for c in range(w.n):
        best = c if evidence[c] > evidence[best] else best
    for c in range(w.n if w.n and evidence[best] > CROWD else 0):
        if is_unvouched(s, &w.totals, s.videos + w.candidates[c]):
            share = (evidence[c] + 0.5) / (evidence[best] + 0.5)
            w.scores[c] = min(w.scores[c], w.scores[best] + quick_log(share))


cdef inline bint lead_by_majority(Workspace* w, const float* evidence) noexcept nogil:
    """A video that most viewers go on to leads, by those odds. A ranker may never have seen a surge."""
    cdef float total = PRIOR_MASS, best = -INFINITY
    cdef int32_t c, most = 0
    for c in range(w.n):
        total += evidence[c]
        most = c if evidence[c] > evidence[most] else most
    if not w.n or 2 * evidence[most] <= total:
        return False
    for c in range(w.n):
        best = best if c == most else max(best, w.scores[c])
    w.scores[most] = max(w.scores[most], best + quick_log(evidence[most] / (total - evidence[most])))
    return True


cdef inline void score_by_network(const State* s, const Query* query, Network network,
                                  Workspace* w) noexcept nogil:
    """And keep it within what the counts of the newest video's links can support."""
    cdef float fast[MAX_CANDIDATES]
    cdef float daily[MAX_CANDIDATES]
    cdef float clicks
    cdef int32_t c
    for c in range(w.n):  # a link owes some of its count to having been shown
        clicks = expf(w.features[<int>CLICK_RATIO][c]) if query.publisher.exposure.attention else 1
        fast[c] = clicks * w.features[<int>COUNT + FAST * CHANNELS + FORWARD][c]
        daily[c] = clicks * w.features[<int>COUNT + DAILY * CHANNELS + FORWARD][c]
    compress(w, network.features)
    forward(averaged(network), w)
    if not lead_by_majority(w, fast) and not query.personal:
        lead_by_majority(w, daily)
    bound_by_evidence(s, w, daily)


cdef inline void score(const State* s, const Query* query, Workspace* w) noexcept nogil:
    """Scores from 0 to 1 for the gathered candidates."""
    cdef Network network = network_of(s, query.publisher, query.personal)
    cdef int32_t c
    if query.rules != NULL and query.rules.keeps_order:
        for c in range(w.n):
            w.scores[c] = 1.0 / (1 + c)
        return
    if query.scoring == BY_TRENDING or not query.depth:
        for c in range(w.n):
            w.scores[c] = popularity(s, &w.totals, s.videos + w.candidates[c])
        return
    if query.scoring == BY_COSINE:
        return  # retrieval has scored them
    extract_features(s, query, w)
    if query.scoring == BY_SIMILARITY:
        score_similarity(s, query, w)
        return
    if query.scoring == BY_EMBEDDINGS:
        for c in range(w.n):
            w.scores[c] = (2 * w.features[<int>HISTORY_AFFINITY if query.personal else <int>AFFINITY][c]
                           + s.biases[w.candidates[c]])
    else:
        give_reasons(query, w)
        if query.scoring == BY_RANKER and network.weights:
            score_by_network(s, query, network, w)
        else:
            score_untrained(network, w)
        for c in range(w.n):
            w.scores[c] += quick_log(w.credibility[SLOW][c])
        for c in range(w.n if query.publisher.objective != NEXT_PLAY else 0):
            w.scores[c] += BOUNCE_AVERSION * w.features[<int>LINK_WATCH_RATIO][c]
    softmax(w.scores, w.n)
    if 0 < w.unboosted < w.n:
        discount_boosted(w)


cdef vectorized answer(const State* s, const Query* query, Workspace* w, Pick* picks,
                       int32_t* length) noexcept nogil:
    gather(s, query, w)
    score(s, query, w)
    assemble(s, query, w, picks, length)
    clear(w)


cdef void answer_within_caps(const State* s, const Query* query, Workspace* w, Pick* picks,
                             int32_t* length) noexcept nogil:
    """Take what fits from a longer list. If too few do, ask again without the values that are full."""
    cdef Query longer = query[0]
    cdef Pick found[MAX_CANDIDATES]
    cdef int32_t count, i
    longer.size, length[0] = min(CAPPED_DEPTH * query.size, max(query.size, MAX_CANDIDATES // 2)), 0
    start_list(query.rules)
    while True:
        answer(s, &longer, w, found, &count)
        for i in range(count):
            if length[0] < query.size and fits_caps(s, query.rules, found[i].video):
                picks[length[0]] = found[i]
                if length[0]:
                    picks[length[0]].score = min(found[i].score, picks[length[0] - 1].score)
                length[0] += 1
        if length[0] == query.size or not narrow_to_caps(query.rules):
            return


cdef inline void make_list(const State* s, const Query* query, Workspace* w, Pick* picks,
                           int32_t* length) noexcept nogil:
    if query.rules != NULL and query.rules.has_caps:
        answer_within_caps(s, query, w, picks, length)
    else:
        answer(s, query, w, picks, length)


def rank_lists(Tables tables, uint8_t[::1] memory, Kind kind, const int32_t[::1] sources, Pick[:, ::1] picks,
               int32_t[::1] lengths, CompiledRules rules=None):
    """The lists of those videos, or the trending lists of those publishers. Changes nothing.

    With `rules`, all are of one publisher and the caller holds the lock.
    """
    cdef const Filter* scenario = NULL if rules is None else &rules.filter
    cdef const State* s = &tables.state
    cdef Query query
    cdef Py_ssize_t i
    with nogil:
        for i in range(sources.shape[0]):
            if kind == TRENDING_LIST:
                query = query_for(s, sources[i])
                query.scoring = BY_TRENDING
            else:
                prefetch_coming(s, &sources[i], sources.shape[0] - i)
                query = query_after(s, sources[i])
            if kind == SIMILAR_LIST:
                query.scoring = BY_SIMILARITY
            lengths[i], query.rules = 0, scenario
            if kind == TRENDING_LIST or not s.videos[sources[i]].id.flags & UNAVAILABLE:
                make_list(s, &query, <Workspace*>&memory[0], &picks[i, 0], &lengths[i])


def keep_changed(Tables tables, Kind kind, const int32_t[::1] sources, const Pick[:, ::1] picks,
                 const int32_t[::1] lengths, uint8_t[::1] changed):
    """Note the lists as published, and mark those whose ids or order differ from the last time."""
    cdef State* s = &tables.state
    cdef Span* shown
    cdef Py_ssize_t i, j
    with nogil:
        for i in range(sources.shape[0]):
            if kind == TRENDING_LIST:
                shown = &s.publishers[sources[i]].rows[<int>SHOWN_TRENDING]
                changed[i] = s.publishers[sources[i]].flags & FORCED
                s.publishers[sources[i]].flags &= ~FORCED
            else:
                shown = &s.videos[sources[i]].rows[<int>SHOWN + <int>kind]
                changed[i] = s.videos[sources[i]].id.flags & FORCED
            changed[i] = changed[i] or shown.length != <uint32_t>lengths[i]
            resize(s, shown, lengths[i], 4, 0)
            for j in range(lengths[i]):
                changed[i] |= slots_of(s, shown[0])[j] != picks[i, j].video
                slots_of(s, shown[0])[j] = picks[i, j].video


def last_features(uint8_t[::1] memory, bint personal=False):
    """By candidate, the features behind the last list ranked in a workspace, as the scorer saw them."""
    cdef Workspace* w = <Workspace*>&memory[0]
    cdef int count = FEATURES if personal else LIST_FEATURES
    return {w.candidates[c]: [w.features[f][c] for f in range(count)] for c in range(w.n)}


cdef Query query_of(const State* s, request, const int32_t[::1] named):
    cdef Query query = query_for(s, request.publisher)
    if request.scoring is not None and (query.scoring != BY_COSINE or request.scoring == BY_TRENDING):
        query.scoring = request.scoring
    if request.viewer >= 0:
        query.viewer = s.viewers + <int32_t>request.viewer
    if named.shape[0]:
        query.named, query.named_count = &named[0], named.shape[0]
    query.is_for_video = request.is_for_video and named.shape[0]
    query.exclude_watched, query.now = request.exclude_watched, request.now
    query.personal = query.scoring not in (BY_SIMILARITY, BY_TRENDING) and (
        query.viewer != NULL or query.named_count and not query.is_for_video)
    if query.personal or query.named_count and not query.is_for_video:
        take_recent(s, &query)
    elif query.is_for_video:
        query.history[0], query.times[0], query.depth = named[0], 1, 1
    query.seed = (query.viewer.id.key if query.personal and query.viewer else 0) ^ (
        s.videos[query.history[0]].id.key if query.depth else 0)
    return query


def rank_request(Tables tables, uint8_t[::1] memory, request, CompiledRules rules, Pick[::1] picks):
    """Fill `picks`, and return how many there are. `request` is a `SlotRequest`.

    This keeps the GIL: getting it back from a busy thread would take far longer than the work.
    """
    cdef Query query = query_of(&tables.state, request, request.named)
    cdef int32_t length
    query.size, query.rules, query.facets = picks.shape[0], &rules.filter, rules.filter.facets
    make_list(&tables.state, &query, <Workspace*>&memory[0], &picks[0], &length)
    return length


def continuations(Tables tables, uint8_t[::1] memory, request):
    """What a viewer has to go on with, latest first, as (video, whether it is part-watched)."""
    cdef Query query = query_of(&tables.state, request, request.named)
    cdef Workspace* w = <Workspace*>&memory[0]
    open_workspace(&tables.state, &query, w)
    found = [(w.profile.continuations[i].video, w.profile.continuations[i].reason == UNFINISHED)
             for i in range(w.profile.continuation_count if w.has_profile else 0)
             if place_of(w, w.profile.continuations[i].video) != BARRED]
    clear(w)
    return found
