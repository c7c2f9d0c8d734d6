"""The evidence for each candidate, as the rankers see it. feature_table.pxd declares it."""

from libc.math cimport exp2f
from libc.stdint cimport int32_t
from libc.string cimport memset

from walker_ext.graph.decay cimport fade_over
from walker_ext.graph.links cimport PRIOR_MASS, Blend, keep_direction, mix_at, onward_at
from walker_ext.graph.outcomes cimport LINK_PRIOR, click_ratio, usual_watched, video_watch_ratio, watch_ratio
from walker_ext.graph.popularity cimport credibility
from walker_ext.ranking.extraction cimport *
from walker_ext.ranking.feature_table cimport *
from walker_ext.ranking.viewer_features cimport extract_viewer_features
from walker_ext.ranking.workspace cimport *
from walker_ext.state.heap cimport links_of, slots_of, tails
from walker_ext.state.tables cimport *

from walker_ext.ranking.feature_table import SCALINGS


# What the prior holds against a candidate:
cdef float AVOIDANCE = 0.5  # its link from a video that the viewer turned away from
cdef float FATIGUE = 0.2  # the showings of it that they ignored
cdef float SECOND_CHANCE = -3  # that they left it at once, as log odds

cdef float per_unit[<int>FEATURES]  # 0 for a feature that is not scaled
cdef float gain[<int>FEATURES]

for number, scaling in enumerate(SCALINGS):
    per_unit[number], gain[number] = 1 / scaling["unit"] if scaling["unit"] else 0, scaling["gain"]


cdef inline void extract_links(const State* s, Workspace* w, const Video* source) noexcept nogil:
    cdef const Link* links = links_of(s, source)
    cdef const Link* link
    cdef Blend blend = w.blend
    cdef int32_t entries[MAX_CANDIDATES + 1]
    cdef int32_t i, c, scale, channel
    cdef float credible, onward
    for i in range(match(s, w, source.rows[<int>LINKS], entries)):
        link, c, onward = links + entries[i], place_of(w, slots_of(s, source.rows[<int>LINKS])[entries[i]]), 0
        for scale in range(SCALES):
            credible = w.credibility[scale][c]
            onward += credible * onward_at(&blend, link, scale)
            w.features[<int>MIX + scale][c] = credible * mix_at(&blend, link, scale)
            for channel in range(CHANNELS):
                w.features[<int>COUNT + scale * CHANNELS + channel][c] = (
                    credible * link.count[scale][channel] * blend.value[scale])
        w.features[<int>ONWARD][c] = onward / SCALES
    for scale in range(SCALES):
        for c in range(padded(w)):
            w.features[<int>MASS + scale][c] = blend.mass[scale]


cdef inline void extract_outcomes(const State* s, const Query* query, Workspace* w,
                                  const Video* source) noexcept nogil:
    cdef const Publisher* publisher = query.publisher
    cdef Span row = source.rows[<int>LINK_OUTCOMES]
    cdef const Outcomes* outcomes = <const Outcomes*>tails(s, row, sizeof(Outcomes))
    cdef float* of_video = w.features[<int>WATCH_RATIO]
    cdef float* of_link = w.features[<int>LINK_WATCH_RATIO]
    cdef int32_t i, c
    for c in range(w.n if publisher.exposure.attention else 0):
        w.features[<int>CLICK_RATIO][c] = quick_log(click_ratio(publisher, s.videos + w.candidates[c]))
    if not publisher.outcomes.plays:
        return
    for c in range(w.n):
        of_video[c] = of_link[c] = video_watch_ratio(publisher, s.videos + w.candidates[c])
    for i in range(<int32_t>row.length):
        c = place_of(w, slots_of(s, row)[i])
        if c >= 0:
            of_link[c] = watch_ratio(outcomes + i, usual_watched(publisher), of_video[c], LINK_PRIOR)
    for c in range(w.n):
        of_video[c], of_link[c] = quick_log(of_video[c]), quick_log(of_link[c])


cdef inline void extract_records(const State* s, const Query* query, Workspace* w,
                                 const Video* source) noexcept nogil:
    """What the catalogue says."""
    cdef float days
    cdef const Video* video
    cdef int32_t c
    for c in range(w.n):
        video = s.videos + w.candidates[c]
        if video.duration and query.publisher.usual_duration:
            w.features[<int>DURATION][c] = quick_log(video.duration / query.publisher.usual_duration)
        if video.released:
            days = max(query.publisher.clock - video.released, 0) / 86400
            w.features[<int>RELEASE_AGE][c] = exp2f(-days) if days < 30 else 0
        if video.series:
            w.features[<int>IS_LATER_EPISODE][c] = video.rows[<int>PREVIOUS_EPISODE].length
    if source.rows[<int>NEXT_EPISODE].length:
        c = place_of(w, slots_of(s, source.rows[<int>NEXT_EPISODE])[0])
        if c >= 0:
            w.features[<int>IS_FOLLOWING_EPISODE][c] = 2


cdef inline float age_of(const Query* query, const Video* video) noexcept nogil:
    return query.publisher.clock - video.born if video.born else 0


cdef inline void extract_videos(const State* s, const Query* query, Workspace* w) noexcept nogil:
    cdef const Video* video
    cdef const float* fade
    cdef float credible
    cdef int32_t c, scale
    for c in range(w.n):
        video = s.videos + w.candidates[c]
        fade = fade_over(s, w.totals.now.epoch - video.tally.epoch)
        for scale in range(VIEW_SCALES):
            credible = w.credibility[scale][c] = credibility(s, &w.totals, video, scale)
            w.features[<int>VIEW_SHARE + scale][c] = (
                credible * <float>video.tally.views[scale] * fade[scale] * w.totals.per_view[scale])
            w.features[<int>ARRIVAL_SHARE + scale][c] = (
                credible * <float>video.tally.arrivals[scale] * fade[scale] * w.totals.per_arrival[scale])
        w.features[<int>ENTRY_RATE][c] = (
            max(video.tally.views[SLOW] - video.tally.arrivals[SLOW], 0)
            / (video.tally.views[SLOW] + FEW_VIEWS))
        w.features[<int>VIEWS][c] = video.tally.views[SLOW] * w.credibility[SLOW][c]
        w.features[<int>SAMPLING_BIAS][c] = s.biases[w.candidates[c]] / 2 if s.dimensions else 0
        w.features[<int>AGE][c] = age_of(query, video)
        w.features[<int>IDLE][c] = query.publisher.clock - video.id.latest
        w.features[<int>TWO_HOP][c] = w.two_hop[w.marks[w.candidates[c]]]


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
        prior[c] += (<float>0.5 * (w.features[<int>RECENT_MIX][c] + w.features[<int>LASTING_MIX][c])
                     + <float>0.01 * w.features[<int>OWN_PLAYS][c] + <float>0.25 * w.features[<int>IS_DUE][c])
    for c in range(padded(w)):
        prior[c] = quick_log(prior[c] + <float>1e-6) + <float>5 + w.features[<int>CLICK_RATIO][c]
    for c in range(padded(w) if query.publisher.objective != NEXT_PLAY else 0):
        prior[c] += w.features[<int>LINK_WATCH_RATIO][c]
    for c in range(for_viewer):
        prior[c] += (w.features[<int>AUDIENCE_LIFT][c] + w.features[<int>AUDIENCE_LIFT + 1][c]
                     + SECOND_CHANCE * w.features[<int>BOUNCED][c]
                     - AVOIDANCE * quick_log(<float>1 + <float>20 * w.features[<int>AVOIDED_MIX][c])
                     - FATIGUE * quick_log(<float>1 + w.features[<int>IGNORED][c]))


cdef vectorized extract_features(const State* s, const Query* query, Workspace* w) noexcept nogil:
    """Fill the features of gathered candidates, each in its natural unit. The query has a history."""
    cdef const Video* newest = s.videos + query.history[0]
    cdef int32_t feature, c
    for feature in range(FEATURES if query.personal else LIST_FEATURES):
        memset(w.features[feature], 0, 4 * padded(w))
    extract_videos(s, query, w)
    extract_links(s, w, newest)
    extract_outcomes(s, query, w, newest)
    extract_records(s, query, w, newest)
    extract_resemblance(s, w, newest, 1)
    extract_vectors(s, w, s.inputs + <size_t>query.history[0] * s.dimensions, AFFINITY)
    for c in range(w.n):
        w.features[<int>SOURCE_AGE][c] = age_of(query, newest)
    if query.personal:
        extract_viewer_features(s, query, w)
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
