"""What ranking and training both start from: a publisher's networks, and the plain queries."""

from libc.stdint cimport INT64_MAX, int32_t
from libc.string cimport memset

from walker_ext.ranking.feature_table cimport FEATURES, LIST_FEATURES
from walker_ext.ranking.network cimport Network
from walker_ext.ranking.workspace cimport Query
from walker_ext.state.heap cimport heads
from walker_ext.state.tables cimport LIST_NETWORK, Publisher, Span, State


cdef enum:
    LIST_UNITS = 16
    HISTORY_UNITS = 32


cdef inline Network network_of(const State* s, const Publisher* publisher, bint personal) noexcept nogil:
    """Its weights are NULL until the publisher has taught it."""
    cdef Span row = publisher.rows[<int>LIST_NETWORK + personal]
    cdef Network network
    network.weights = <float*>heads(s, row) if row.length else NULL
    network.features = FEATURES if personal else LIST_FEATURES
    network.hidden = HISTORY_UNITS if personal else LIST_UNITS
    return network


cdef inline Query query_for(const State* s, int32_t publisher) noexcept nogil:
    cdef Query query
    memset(&query, 0, sizeof(Query))
    query.publisher = s.publishers + publisher
    query.scoring, query.size = query.publisher.scoring, query.publisher.list_size
    query.until = INT64_MAX
    return query


cdef inline Query query_after(const State* s, int32_t video) noexcept nogil:
    cdef Query query = query_for(s, s.videos[video].id.publisher)
    query.history[0], query.times[0], query.depth = video, 1, 1
    query.is_for_video, query.seed = True, s.videos[video].id.key
    return query
