"""The evidence that only the history ranker sees: what the viewer's own past says of each candidate."""

from libc.math cimport sqrtf
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memset

from walker_ext.graph.links cimport Blend, blend_of, mix_at, prefetch_links
from walker_ext.ranking.extraction cimport *
from walker_ext.ranking.feature_table cimport *
from walker_ext.ranking.profile cimport progress_in, tag_count, tag_of, taste_for
from walker_ext.ranking.workspace cimport *
from walker_ext.simd cimport LANES, bits_float, dot, float_bits, lanes, load, prefetch, splat, store, total
from walker_ext.state.heap cimport heads, links_of, slots_of, weights_of
from walker_ext.state.tables cimport *
from walker_ext.viewers.feedback cimport ANSWER_SPAN, attention_at
from walker_ext.viewers.history cimport feedback_of, is_live, start_of, steps_of, time_of


cdef enum:
    MAX_DIMENSIONS = 256
    COMPARED = 48  # HISTORY + TASTE_VIDEOS, up to a multiple of LANES

cdef float RECENCY = 0.7  # each video of a history counts this much of the one after it
cdef float AUDIENCE_PRIOR = 10  # plays' worth of belief that a video's audience is like its publisher's
cdef float TAG_PRIOR = 0.5  # plays' worth of belief that a viewer watches any tag
cdef float TAG_WATCH_PRIOR = 3  # and that they watch as much of its videos as of others


cdef inline void extract_earlier_links(const State* s, Workspace* w, const Video* source, int32_t back,
                                       float weight) noexcept nogil:
    cdef Blend blend = blend_of(s, source, &w.totals.now)
    cdef const Link* link
    cdef int32_t entries[MAX_CANDIDATES + 1]
    cdef int32_t i, c, scale
    cdef float slow
    for i in range(match(s, w, source.rows[<int>LINKS], entries)):
        link = links_of(s, source) + entries[i]
        c = place_of(w, slots_of(s, source.rows[<int>LINKS])[entries[i]])
        slow = mix_at(&blend, link, SLOW) * w.credibility[SLOW][c]
        for scale in range(SCALES):
            w.features[<int>RECENT_MIX][c] += (
                weight * mix_at(&blend, link, scale) * w.credibility[scale][c] / SCALES)
        w.features[<int>FLAT_MIX][c] += slow
        w.features[<int>SECOND_MIX][c] += slow * (back == 1)
        w.features[<int>BEST_MIX][c] = max(w.features[<int>BEST_MIX][c], slow)
        w.features[<int>LINKED_FROM][c] += 1
        w.features[<int>HISTORY_COUNT][c] += weight * slow * blend.mass[SLOW]


cdef inline void extract_history(const State* s, const Query* query, Workspace* w) noexcept nogil:
    cdef float taste[MAX_DIMENSIONS]
    cdef const Video* video
    cdef int32_t back, nearer, c, i, slot, returns = 0
    cdef float weight = 1, weights = 0
    cdef bint is_return
    memset(taste, 0, 4 * s.dimensions)
    for back in range(query.depth):
        slot, is_return = query.history[back], False
        for nearer in range(back):
            is_return |= query.history[nearer] == slot
        returns += query.times[back] - 1 + is_return
        c = place_of(w, slot)
        if c >= 0:
            w.features[<int>OWN_PLAYS][c] += query.times[back]
            w.features[<int>OWN_RECENCY][c] = max(w.features[<int>OWN_RECENCY][c], 2 * weight * (back > 0))
            w.features[<int>IS_LAST][c] += 2 * (back == 0)
        if back and not is_return:
            extract_earlier_links(s, w, s.videos + slot, back, weight)
            extract_resemblance(s, w, s.videos + slot, weight)
        for i in range(s.dimensions):
            taste[i] += sqrtf(weight) * s.inputs[<size_t>slot * s.dimensions + i]
        weights += sqrtf(weight)
        weight *= RECENCY
    for i in range(s.dimensions):
        taste[i] /= weights
    extract_vectors(s, w, taste, HISTORY_AFFINITY)
    for c in range(w.n):
        video = s.videos + w.candidates[c]
        w.features[<int>HISTORY_TWO_HOP][c] = w.history_two_hop[w.marks[w.candidates[c]]]
        w.features[<int>REPEAT_RATE][c] = video.repeats / (video.tally.views[SLOW] + FEW_VIEWS)
        w.features[<int>DEPTH][c] = query.depth - 1
        w.features[<int>RETURNS][c] = returns


cdef inline void forget_own_traces(const State* s, const Query* query, Workspace* w) noexcept nogil:
    """A video of the history is judged by the history alone.

    The viewer's own plays may or may not be in the graph by now: they are when the ranker learns, and are not
    when a saved model is asked. A ranker that read them there would be lost without them.
    """
    cdef int32_t back, c, feature
    for back in range(query.depth):
        c = place_of(w, query.history[back])
        for feature in range(OWN_PLAYS if c >= 0 else 0):
            if feature not in (<int>VIEW_SHARE + SLOW, <int>VIEWS, <int>MASS + SLOW):
                w.features[feature][c] = 0


cdef inline float audience_share(const State* s, Span row, uint32_t facet, float prior) noexcept nogil:
    """That country's part of all countries in the row, or that device's of all devices. Bit 0 tells which."""
    cdef float own = 0, everyone = 0
    cdef uint32_t i
    for i in range(row.length):
        own += weights_of(s, row)[i] * (<uint32_t>slots_of(s, row)[i] == facet)
        everyone += weights_of(s, row)[i] * ((slots_of(s, row)[i] ^ facet) & 1 == 0)
    return (own + AUDIENCE_PRIOR * prior) / (everyone + AUDIENCE_PRIOR)


cdef inline void extract_audience(const State* s, const Query* query, Workspace* w,
                                  int facet) noexcept nogil:
    cdef uint32_t wanted = query.facets[facet]
    cdef float usual = audience_share(s, query.publisher.rows[<int>PUBLISHER_AUDIENCE], wanted, 0.1)
    cdef int32_t c
    for c in range(w.n):
        w.features[<int>AUDIENCE_LIFT + facet][c] = quick_log(
            audience_share(s, s.videos[w.candidates[c]].rows[<int>AUDIENCE], wanted, usual) / usual)


cdef inline void extract_taste_vectors(const State* s, const Query* query, Workspace* w) noexcept nogil:
    """Cosines with each video of the history, and not with their mean, in which mixed tastes would cancel."""
    cdef size_t d = s.dimensions
    cdef int32_t count = query.depth + w.profile.taste_count, blocks = (count + LANES - 1) // LANES
    cdef float columns[MAX_DIMENSIONS][COMPARED]  # their unit vectors, so that one lane takes each
    cdef int32_t slots[COMPARED]
    cdef float cosines[COMPARED]
    cdef const float* vector
    cdef float scale, cosine
    cdef lanes sums
    cdef int32_t i, c, block, nearest
    cdef size_t k
    memset(columns, 0, d * sizeof(columns[0]))
    memset(slots, 0, sizeof(slots))
    for i in range(count):
        slots[i] = query.history[i] if i < query.depth else w.profile.taste_videos[i - query.depth]
        vector = s.inputs + slots[i] * d
        scale = 1 / sqrtf(dot(vector, vector, d) + <float>1e-12)
        for k in range(d):
            columns[k][i] = scale * vector[k]
    for c in range(w.n):
        vector, nearest = s.inputs + w.candidates[c] * d, 0
        scale = 1 / sqrtf(dot(vector, vector, d) + <float>1e-12)
        for block in range(blocks):
            sums = splat(0)
            for k in range(d):
                sums = sums + load(columns[k] + block * LANES) * vector[k]
            store(cosines + block * LANES, sums * scale)
        for i in range(blocks * LANES):
            cosine = max(cosines[i], <float>0) * (slots[i] != w.candidates[c])
            nearest = max(nearest, float_bits(cosine))  # the same order, and a loop that vectorises
            cosines[i] = cosine * cosine * cosine
        sums = splat(0)
        for block in range(blocks):
            sums = sums + load(cosines + block * LANES)
        w.features[<int>NEAREST_COSINE][c] = 2 * bits_float(nearest)
        w.features[<int>TASTE_COSINE][c] = 4 * total(sums) / count


cdef inline void extract_tags(const State* s, Workspace* w) noexcept nogil:
    """Means over a candidate's tags, which are 0 for a tag that is like the viewer's others."""
    cdef const Profile* profile = &w.profile
    cdef float usual_share = profile.tag_watched / profile.tag_count + TAG_PRIOR
    cdef float usual_watched = (profile.tag_watched + 1) / (profile.tag_plays + 1)
    cdef float shares[CELLS]
    cdef float ratios[CELLS]
    cdef const Video* video
    cdef const TagTaste* taste
    cdef int32_t c, i, cell
    for cell in range(CELLS):
        taste = profile.tags + cell
        shares[cell] = (taste.watched + TAG_PRIOR) / usual_share
        ratios[cell] = (taste.watched / usual_watched + TAG_WATCH_PRIOR) / (taste.plays + TAG_WATCH_PRIOR)
    for cell in range(CELLS):
        shares[cell], ratios[cell] = quick_log(shares[cell]), quick_log(ratios[cell])
    for c in range(w.n):
        video = s.videos + w.candidates[c]
        for i in range(tag_count(video)):
            cell = taste_for(profile, tag_of(s, video, i)) - &profile.tags[0]
            w.features[<int>TAG_TASTE][c] += shares[cell] / tag_count(video)
            w.features[<int>TAG_WATCH_RATIO][c] += ratios[cell] / tag_count(video)


cdef inline void extract_past(const State* s, const Query* query, Workspace* w) noexcept nogil:
    cdef const Profile* profile = &w.profile
    cdef Span top
    cdef uint8_t past
    cdef int32_t c, i, j
    for c in range(w.n):
        past = past_of(w, w.candidates[c])
        w.features[<int>FINISHED_EARLIER][c] = past & WAS_FINISHED and not w.features[<int>OWN_PLAYS][c]
        w.features[<int>LEFT_HALFWAY][c] = past & WAS_LEFT_HALFWAY != 0
        w.features[<int>BOUNCED][c] = past & WAS_BOUNCED != 0
        w.features[<int>LASTING_MIX][c] = w.lasting[w.marks[w.candidates[c]]] * w.credibility[SLOW][c]
        w.features[<int>IS_BEGUN][c] = 2 * progress_in(profile, s.videos[w.candidates[c]].series).is_begun
        w.features[<int>NEWEST_SKIPPED][c] = 1 - profile.newest_watched
        w.features[<int>PAUSE][c] = query.pause
    for i in range(profile.continuation_count):
        c = place_of(w, profile.continuations[i].video)
        if c >= 0 and s.videos[w.candidates[c]].series:
            w.features[<int>IS_DUE][c] = 2
    for i in range(profile.avoided_count):
        top = s.videos[profile.avoided[i]].rows[<int>TOP]
        for j in range(<int32_t>top.length):
            c = place_of(w, slots_of(s, top)[j])
            if c >= 0:
                w.features[<int>AVOIDED_MIX][c] += weights_of(s, top)[j]


cdef inline bint was_answered(const State* s, const Query* query, const Feedback* showing) noexcept nogil:
    """Whether the viewer played the video shortly after it was shown."""
    cdef const Step* steps = steps_of(s, query.viewer)
    cdef int64_t start
    cdef int32_t i
    for i in range(<int32_t>query.viewer.rows[<int>VIEWER_HISTORY].length - 1, -1, -1):
        start = start_of(steps + i)
        if start < time_of(showing):
            break
        if steps[i].video == showing.video and start < min(query.until, time_of(showing) + ANSWER_SPAN + 1):
            return True
    return False


cdef inline void extract_showings(const State* s, const Query* query, Workspace* w) noexcept nogil:
    """When the ranker learns from a play, the list that the viewer was choosing from was not ignored."""
    cdef const Feedback* entry
    cdef bint is_on_screen = True
    cdef int32_t i, c
    for i in range(<int32_t>query.viewer.rows[<int>VIEWER_FEEDBACK].length - 1, -1, -1):
        entry = feedback_of(s, query.viewer) + i
        if entry.kind != WAS_SHOWN or time_of(entry) > query.until:
            continue
        c = place_of(w, entry.video) if is_live(s, query.viewer, entry.video) else -1
        is_on_screen &= query.until - time_of(entry) <= ANSWER_SPAN
        if c >= 0 and is_on_screen:
            w.shown_at[c] = entry.place
        elif c >= 0 and not ((past_of(w, entry.video) & WAS_PLAYED or w.features[<int>OWN_PLAYS][c])
                             and was_answered(s, query, entry)):
            w.features[<int>IGNORED][c] += attention_at(entry.place)
        is_on_screen &= entry.place > 1


cdef vectorized extract_viewer_features(const State* s, const Query* query, Workspace* w) noexcept nogil:
    cdef int32_t facet, c, back
    for back in range(1, query.depth):
        prefetch_links(s, s.videos + query.history[back])
    for c in range(w.n if w.profile.tag_count else 0):
        prefetch(heads(s, s.videos[w.candidates[c]].rows[<int>TAGS]))
    extract_history(s, query, w)
    forget_own_traces(s, query, w)
    for facet in range(FACETS):
        if query.facets[facet]:
            extract_audience(s, query, w, facet)
    if s.dimensions:
        extract_taste_vectors(s, query, w)
    if w.profile.tag_count:
        extract_tags(s, w)
    extract_past(s, query, w)
    memset(w.shown_at, 0, w.n)
    if query.viewer:
        extract_showings(s, query, w)
