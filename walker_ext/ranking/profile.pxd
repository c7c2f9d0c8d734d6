from libc.stdint cimport int32_t, uint32_t, uint64_t

from walker_ext.ranking.workspace cimport *
from walker_ext.state.heap cimport heads
from walker_ext.state.tables cimport TAGS, State, Video


cdef inline int32_t tag_count(const Video* video) noexcept nogil:
    return min(video.rows[<int>TAGS].length, TAGS_PER_VIDEO)


cdef inline uint32_t tag_of(const State* s, const Video* video, int32_t number) noexcept nogil:
    """Never 0."""
    return <uint32_t>(<const uint64_t*>heads(s, video.rows[<int>TAGS]))[number] or 1


cdef inline TagTaste* taste_for(const Profile* profile, uint32_t tag) noexcept nogil:
    """Its cell, or the empty one where it would go."""
    cdef uint32_t cell = tag % CELLS
    while profile.tags[cell].tag and profile.tags[cell].tag != tag:
        cell = (cell + 1) % CELLS
    return <TagTaste*>profile.tags + cell


cdef inline SeriesProgress* progress_in(const Profile* profile, uint32_t series) noexcept nogil:
    """Its cell, or the empty one where it would go."""
    cdef uint32_t cell = series % CELLS
    while profile.series[cell].series and profile.series[cell].series != series:
        cell = (cell + 1) % CELLS
    return <SeriesProgress*>profile.series + cell


cdef void take_recent(const State* s, Query* query) noexcept nogil
cdef void build_profile(const State* s, const Query* query, Workspace* w) noexcept nogil
