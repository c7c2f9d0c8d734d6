"""One request for a list, and the scratch memory in which it is answered."""

from libc.stdint cimport int16_t, int32_t, uint8_t, uint16_t, uint32_t

from walker_ext.graph.links cimport Blend
from walker_ext.graph.popularity cimport Totals
from walker_ext.ranking.feature_table cimport FEATURES
from walker_ext.ranking.rules cimport Filter
from walker_ext.state.tables cimport FACETS, HISTORY, Publisher


cdef enum:
    MAX_CANDIDATES = 720  # room for the longest answer; an odd number of cache lines, to spread the features
    MAX_SEEN = 32768  # videos met in gathering, the watched ones included
    MAX_HIDDEN = 32
    # Workspace.place
    MET = -1
    BARRED = -2


ctypedef struct Query:
    const Publisher* publisher
    int32_t scoring
    int32_t size
    int32_t depth  # of `history`, which is newest first and has no video twice in a row
    int32_t history[HISTORY]
    uint8_t times[HISTORY]
    bint personal  # for a viewer, not for a video: the whole history counts, and may be recommended
    const int32_t* excluded
    int32_t exclusions
    uint32_t facets[FACETS]
    const Filter* rules  # NULL for a published list

ctypedef struct Workspace:
    Totals totals
    Blend blend  # of the newest video's row
    int32_t n_seen
    int32_t n  # candidates
    int32_t fixed  # the first so many are pinned or frozen, and keep their order
    int32_t candidates[MAX_CANDIDATES]
    uint8_t reasons[MAX_CANDIDATES]
    float scores[MAX_CANDIDATES]
    float features[<int>FEATURES][MAX_CANDIDATES]
    float hidden[MAX_CANDIDATES][MAX_HIDDEN]
    int32_t seen[MAX_SEEN]
    int16_t place[MAX_SEEN]  # among the candidates, or MET, or BARRED
    float two_hop[MAX_SEEN]
    float history_two_hop[MAX_SEEN]
    uint16_t marks[4]  # by slot, to the end of the memory: the position in `seen`, or 0. Zero between queries


cdef inline int32_t place_of(const Workspace* w, int32_t slot) noexcept nogil:
    """Negative for a video that is not a candidate."""
    return w.place[w.marks[slot]]
