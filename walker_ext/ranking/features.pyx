"""The evidence for each candidate, as the rankers see it. docs/ranking.md lists it."""

from libc.math cimport sqrtf
from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memset

from walker_ext.graph.decay cimport fade_over
from walker_ext.graph.links cimport PRIOR_MASS, Blend, blend_of, keep_direction, mean_mix, mix_at, onward_mix
from walker_ext.state.heap cimport links_of, slots_of, weights_of
from walker_ext.simd cimport LANES, bits_float, dot, float_bits
from walker_ext.state.tables cimport *
from walker_ext.ranking.feature_table cimport *
from walker_ext.ranking.workspace cimport *

from walker_ext.ranking.feature_table import SCALINGS


cdef enum:
    MAX_DIMENSIONS = 256
    FEW_VIEWS = 5  # added to a video's views under a rate, so that one play does not make it 100%

cdef float RECENCY = 0.7  # each video of a history counts this much of the one after it
cdef float AUDIENCE_PRIOR = 10  # plays' worth of belief that a video's audience is like its publisher's

cdef float per_unit[<int>FEATURES]  # 0 for a feature that is not scaled
cdef float gain[<int>FEATURES]

for number, scaling in enumerate(SCALINGS):
    per_unit[number], gain[number] = 1 / scaling["unit"] if scaling["unit"] else 0, scaling["gain"]


cdef inline float quick_log(float x) noexcept nogil:
    """Good to 2e-6, and plain arithmetic, so that loops over it vectorise."""
    cdef int32_t exponent = (float_bits(x) - 0x3F3504F3) >> 23  # leaves a mantissa around 1
    cdef float mantissa = bits_float(float_bits(x) - (exponent << 23))
    cdef float z = (mantissa - <float>1) / (mantissa + <float>1)
    return exponent * <float>0.69314718 + z * (<float>2 + z * z * (<float>0.6666667 + z * z * <float>0.4))


cdef inline int32_t padded(const Workspace* w) noexcept nogil:
    return (w.n + LANES - 1) & -LANES


cdef inline int32_t match(const State* s, const Workspace* w, Span row, int32_t* entries) noexcept nogil:
    """The positions in a row of those that are candidates, and how many."""
    cdef const int32_t* slots = slots_of(s, row)
    cdef int32_t i, n = 0
    for i in range(<int32_t>row.length):
        entries[n] = i
        n += place_of(w, slots[i]) >= 0
    return n


cdef inline void extract_links(const State* s, Workspace* w, const Video* source) noexcept nogil:
    cdef const Link* links = links_of(s, source)
    cdef const Link* link
    cdef Blend blend = w.blend
    cdef int32_t entries[MAX_CANDIDATES + 1]
    cdef int32_t i, c, scale, channel
    for i in range(match(s, w, source.rows[<int>LINKS], entries)):
        link, c = links + entries[i], place_of(w, slots_of(s, source.rows[<int>LINKS])[entries[i]])
        w.features[<int>ONWARD][c] = onward_mix(&blend, link)
        for scale in range(SCALES):
            w.features[<int>MIX + scale][c] = mix_at(&blend, link, scale)
            for channel in range(CHANNELS):
                w.features[<int>COUNT + scale * CHANNELS + channel][c] = (
                    link.count[scale][channel] * blend.value[scale])
    for scale in range(SCALES):
        for c in range(padded(w)):
            w.features[<int>MASS + scale][c] = blend.mass[scale]


cdef inline void extract_resemblance(const State* s, Workspace* w, const Video* source,
                                     float weight) noexcept nogil:
    cdef Span row = source.rows[<int>ALIKE]
    cdef float* resemblance = w.features[<int>RESEMBLANCE]
    cdef int32_t i, c
    for i in range(<int32_t>row.length):
        c = place_of(w, slots_of(s, row)[i])
        if c >= 0:
            resemblance[c] = max(resemblance[c], weight * weights_of(s, row)[i])


cdef inline float age_of(const Query* query, const Video* video) noexcept nogil:
    return query.publisher.clock - video.born if video.born else 0


cdef inline void extract_videos(const State* s, const Query* query, Workspace* w) noexcept nogil:
    cdef const Video* video
    cdef const float* fade
    cdef int32_t c, scale
    for c in range(w.n):
        video = s.videos + w.candidates[c]
        fade = fade_over(s, w.totals.now.epoch - video.tally.epoch)
        for scale in range(VIEW_SCALES):
            w.features[<int>VIEW_SHARE + scale][c] = (
                <float>video.tally.views[scale] * fade[scale] * w.totals.per_view[scale])
            w.features[<int>ARRIVAL_SHARE + scale][c] = (
                <float>video.tally.arrivals[scale] * fade[scale] * w.totals.per_arrival[scale])
        w.features[<int>ENTRY_RATE][c] = (
            max(video.tally.views[SLOW] - video.tally.arrivals[SLOW], 0)
            / (video.tally.views[SLOW] + FEW_VIEWS))
        w.features[<int>VIEWS][c] = video.tally.views[SLOW]
        w.features[<int>SAMPLING_BIAS][c] = s.biases[w.candidates[c]] / 2 if s.dimensions else 0
        w.features[<int>AGE][c] = age_of(query, video)
        w.features[<int>IDLE][c] = query.publisher.clock - video.id.latest
        w.features[<int>TWO_HOP][c] = w.two_hop[w.marks[w.candidates[c]]]


cdef inline void extract_vectors(const State* s, Workspace* w, const float* source,
                                 Feature affinity) noexcept nogil:
    """The directional score, and in the next feature the cosine of the inputs."""
    cdef size_t d = s.dimensions, slot
    cdef float squares[MAX_CANDIDATES]
    cdef float own = dot(source, source, d)
    cdef float* cosine = w.features[<int>affinity + 1]
    cdef int32_t c
    for c in range(w.n):
        slot = w.candidates[c]
        w.features[<int>affinity][c] = <float>0.5 * dot(source, s.outputs + slot * d, d)
        cosine[c] = dot(source, s.inputs + slot * d, d)
        squares[c] = dot(s.inputs + slot * d, s.inputs + slot * d, d)
    for c in range(w.n):
        cosine[c] *= <float>2 / sqrtf(own * squares[c] + <float>1e-12)


cdef inline void extract_earlier_links(const State* s, Workspace* w, const Video* source, int32_t back,
                                       float weight) noexcept nogil:
    cdef Blend blend = blend_of(s, source, &w.totals.now)
    cdef const Link* link
    cdef int32_t entries[MAX_CANDIDATES + 1]
    cdef int32_t i, c
    cdef float slow
    for i in range(match(s, w, source.rows[<int>LINKS], entries)):
        link = links_of(s, source) + entries[i]
        c = place_of(w, slots_of(s, source.rows[<int>LINKS])[entries[i]])
        slow = mix_at(&blend, link, SLOW)
        w.features[<int>RECENT_MIX][c] += weight * mean_mix(&blend, link)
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


cdef inline float mean_over_scales(const Workspace* w, int first, int32_t c) noexcept nogil:
    return (w.features[first][c] + w.features[first + 1][c] + w.features[first + 2][c]) / SCALES


cdef inline void weigh_by_hand(const Query* query, Workspace* w) noexcept nogil:
    """The prior: onward links first, then other links, metadata while links are few, and popularity."""
    cdef float trust_in_metadata = 0.01 + 0.05 * PRIOR_MASS / (w.blend.mass[SLOW] + PRIOR_MASS), best = 0
    cdef const float* onward = w.features[<int>ONWARD]
    cdef float* evidence = w.features[<int>EVIDENCE]
    cdef float* prior = w.features[<int>PRIOR]
    cdef int32_t c, for_viewer = padded(w) if query.personal else 0
    for c in range(w.n):
        best = max(best, onward[c])
    for c in range(padded(w)):
        evidence[c] = (
            mean_over_scales(w, MIX, c)
            + <float>0.25 * w.features[<int>TWO_HOP][c]
            + trust_in_metadata * w.features[<int>RESEMBLANCE][c]
            + <float>0.025 * (mean_over_scales(w, VIEW_SHARE, c) + mean_over_scales(w, ARRIVAL_SHARE, c)))
        prior[c] = keep_direction(onward[c], evidence[c] - onward[c], best)
    for c in range(for_viewer):
        prior[c] += <float>0.5 * w.features[<int>RECENT_MIX][c] + <float>0.01 * w.features[<int>OWN_PLAYS][c]
    for c in range(padded(w)):
        prior[c] = quick_log(prior[c] + <float>1e-6) + <float>5
    for c in range(for_viewer):
        prior[c] += w.features[<int>AUDIENCE_LIFT][c] + w.features[<int>AUDIENCE_LIFT + 1][c]


cdef vectorized extract_features(const State* s, const Query* query, Workspace* w) noexcept nogil:
    """Fill the features of gathered candidates, each in its natural unit. The query has a history."""
    cdef const Video* newest = s.videos + query.history[0]
    cdef int32_t feature, c, facet
    for feature in range(FEATURES if query.personal else LIST_FEATURES):
        memset(w.features[feature], 0, 4 * padded(w))
    extract_videos(s, query, w)
    extract_links(s, w, newest)
    extract_resemblance(s, w, newest, 1)
    extract_vectors(s, w, s.inputs + <size_t>query.history[0] * s.dimensions, AFFINITY)
    for c in range(w.n):
        w.features[<int>SOURCE_AGE][c] = age_of(query, newest)
    if query.personal:
        extract_history(s, query, w)
        forget_own_traces(s, query, w)
        for facet in range(FACETS):
            if query.facets[facet]:
                extract_audience(s, query, w, facet)
    weigh_by_hand(query, w)


cdef vectorized compress(Workspace* w, int features) noexcept nogil:
    """Bring the features to the few units that a small network learns best from."""
    cdef int32_t feature, c
    cdef float* values
    cdef float inner, outer
    for feature in range(features):
        values, inner, outer = w.features[feature], per_unit[feature], gain[feature]
        for c in range(padded(w) if inner else 0):
            values[c] = outer * quick_log(<float>1 + inner * values[c])
