"""How much of a video its viewers watch, and how often they choose it when it is shown.

Each is given as a ratio to what is usual for the publisher, so it is 1 where nothing is known.
"""

from walker_ext.state.tables cimport Outcomes, Publisher, Video


cdef enum:
    VIDEO_PRIOR = 4  # plays' worth of belief that a video is watched like the publisher's others
    LINK_PRIOR = 8  # and that it is watched the same, whatever came before it
    CLICK_PRIOR = 3  # clicks' worth of belief that it is chosen like the others
    # Counts are scaled down to at most so many plays, so that they follow a change.
    LINK_MEMORY = 32
    VIDEO_MEMORY = 256
    PUBLISHER_MEMORY = 16384


cdef inline void add_outcome(Outcomes* total, Outcomes change, float memory) noexcept nogil:
    total.plays = max(total.plays + change.plays, 0)
    total.watched = max(0, min(total.watched + change.watched, total.plays))
    if total.plays > memory:
        total.watched *= memory / total.plays
        total.plays = memory


cdef inline float usual_watched(const Publisher* publisher) noexcept nogil:
    return (publisher.outcomes.watched + 1) / (publisher.outcomes.plays + 2)


cdef inline float watch_ratio(const Outcomes* own, float usual, float prior, float weight) noexcept nogil:
    """`prior` is the ratio that is expected, with the weight of so many plays."""
    return (own.watched / usual + weight * prior) / (own.plays + weight)


cdef inline float video_watch_ratio(const Publisher* publisher, const Video* video) noexcept nogil:
    return watch_ratio(&video.outcomes, usual_watched(publisher), 1, VIDEO_PRIOR)


cdef inline float click_ratio(const Publisher* publisher, const Video* video) noexcept nogil:
    """Clicks over expected clicks (Zhang and Jones 2007)."""
    cdef float usual = publisher.exposure.clicks / (publisher.exposure.attention + 1)
    return (video.exposure.clicks + CLICK_PRIOR) / (usual * video.exposure.attention + CLICK_PRIOR)
