"""One request for a list, and the scratch memory in which it is answered."""

from libc.stdint cimport int16_t, int32_t, uint8_t, uint16_t, uint32_t, uint64_t

from walker_ext.graph.links cimport Blend
from walker_ext.graph.popularity cimport Totals
from walker_ext.state.tables cimport CHANNELS, FACETS, HISTORY, SCALES, VIEW_SCALES, Publisher


cdef enum:
    MAX_CANDIDATES = 720  # room for the longest answer; an odd number of cache lines, to spread the features
    MAX_SEEN = 32768  # videos met in gathering, the watched ones included
    MAX_HIDDEN = 32
    # Workspace.place
    MET = -1
    BARRED = -2

cdef enum Feature:
    PRIOR  # what an untrained ranker goes by
    COUNT  # by scale and channel
    MIX = COUNT + SCALES * CHANNELS  # the link's part of its row; these four by scale
    MASS = MIX + SCALES
    VIEW_SHARE = MASS + SCALES
    ARRIVAL_SHARE = VIEW_SHARE + VIEW_SCALES
    ONWARD = ARRIVAL_SHARE + VIEW_SCALES
    EVIDENCE  # the prior, without regard to direction
    TWO_HOP
    RESEMBLANCE
    AGE
    IDLE
    VIEWS
    ENTRY_RATE  # the part of its plays that begin a visit
    SOURCE_AGE
    SAMPLING_BIAS  # what the affinity is relative to
    AFFINITY
    COSINE
    LIST_FEATURES
    RECENT_MIX = LIST_FEATURES  # the history ranker also has these
    FLAT_MIX
    SECOND_MIX
    BEST_MIX
    LINKED_FROM
    HISTORY_COUNT
    HISTORY_TWO_HOP
    HISTORY_AFFINITY
    HISTORY_COSINE
    OWN_PLAYS  # from here on, features that do not depend on whether the viewer's plays have been counted
    OWN_RECENCY
    IS_LAST
    REPEAT_RATE
    DEPTH
    RETURNS
    AUDIENCE_LIFT  # by facet
    FEATURES = AUDIENCE_LIFT + FACETS


ctypedef struct Hashes:
    const uint64_t* values
    int32_t length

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
    bint by_request  # the rules below apply; a published list leaves them to its reader
    uint64_t country
    Hashes wanted_tags
    Hashes unwanted_tags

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
