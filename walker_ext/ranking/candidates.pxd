from walker_ext.simd cimport vectorized
from walker_ext.state.tables cimport UNAVAILABLE, State, Video
from walker_ext.ranking.rules cimport passes
from walker_ext.ranking.workspace cimport Query, Workspace


cdef inline bint admits(const State* s, const Query* query, const Video* video) noexcept nogil:
    return (not video.id.flags & UNAVAILABLE and not (query.now and 0 < video.expires <= query.now)
            and (not query.rules or passes(s, query.rules, video)))


cdef void open_workspace(const State* s, const Query* query, Workspace* w) noexcept nogil
cdef vectorized gather(const State* s, const Query* query, Workspace* w) noexcept nogil
cdef void clear(Workspace* w) noexcept nogil
