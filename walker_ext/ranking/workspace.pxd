"""One request for a list, and the scratch memory in which it is answered."""

from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from walker_ext.graph.links cimport Blend
from walker_ext.graph.popularity cimport Totals
from walker_ext.ranking.feature_table cimport FEATURES
from walker_ext.ranking.rules cimport Filter
from walker_ext.state.tables cimport FACETS, HISTORY, VIEW_SCALES, Publisher, Viewer


cdef enum:
    MAX_CANDIDATES = 1072  # room for the longest answer; an odd number of cache lines, to spread the features
    MAX_SEEN = 32768 + 8192  # videos met in gathering, the watched ones included
    MAX_HIDDEN = 32
    TAGS_PER_VIDEO = 4  # that speak for a viewer's taste
    TASTE_VIDEOS = 32
    AVOIDED_VIDEOS = 4
    CONTINUATIONS = 64
    CELLS = 512  # of a profile's hash tables, which are kept at most half full
    # Workspace.place
    MET = -1
    BARRED = -2

cdef enum:  # Workspace.past: what the viewer did with a video
    WAS_FINISHED = 1
    WAS_REWATCHED = 2  # finished, and then played again
    WAS_LEFT_HALFWAY = 4
    WAS_BOUNCED = 8
    WAS_LIKED = 16
    WAS_DISLIKED = 32
    WAS_NAMED = 64  # it is in the request's own history
    WAS_PLAYED = WAS_FINISHED | WAS_LEFT_HALFWAY | WAS_BOUNCED


ctypedef struct Query:
    const Publisher* publisher
    int32_t scoring
    int32_t size
    int32_t depth  # of `history`, which is newest first and has no video twice in a row
    int32_t history[HISTORY]
    uint8_t times[HISTORY]
    bint personal  # for a viewer, not for a video: the whole history counts, and may be recommended
    bint is_for_video  # it is the list of history[0], which is never in it
    bint exclude_watched
    float pause  # 0 straight after the last play, and towards 1 long after it
    const Viewer* viewer  # or NULL
    int64_t until  # milliseconds: what the viewer did from then on is not known yet
    const int32_t* named  # videos that the request says were watched, oldest first; -1 for an unknown one
    int32_t named_count
    uint32_t facets[FACETS]
    const Filter* rules  # NULL for a published list
    double now  # the wall clock, by which videos expire; 0 leaves that to the ticks
    uint64_t seed  # picks the new videos that the list tries

ctypedef struct TagTaste:
    uint32_t tag  # 0 in an empty cell
    float plays
    float watched

ctypedef struct SeriesProgress:
    uint32_t series  # 0 in an empty cell
    uint8_t is_begun
    uint8_t is_decided  # what comes next for this viewer, if anything, has been found

ctypedef struct Continuation:
    int32_t video
    int32_t reason  # IS_NEXT_EPISODE or UNFINISHED
    bint is_pressing  # it belongs near the top of a list

ctypedef struct Profile:  # a viewer's tastes, worked out from their history for one query
    int32_t plays
    float newest_watched  # the part of history[0]
    int32_t taste_count
    int32_t taste_videos[TASTE_VIDEOS]  # a sample of what was watched before the query's `history`
    float taste_weights[TASTE_VIDEOS]  # their sum is 1
    int32_t avoided_count
    int32_t avoided[AVOIDED_VIDEOS]  # lately disliked, or left at once
    int32_t continuation_count
    Continuation continuations[CONTINUATIONS]  # latest first
    int32_t tag_count
    float tag_plays  # sums over the tags
    float tag_watched
    int32_t series_count
    TagTaste tags[CELLS]
    SeriesProgress series[CELLS]

ctypedef struct Workspace:
    Totals totals
    Blend blend  # of the newest video's row
    Profile profile
    bint has_profile
    int32_t n_seen
    int32_t n_barred  # the first so many of `seen` are the viewer's own, blocked or fixed
    int32_t n  # candidates
    int32_t unboosted  # the first so many would be candidates without any boost
    int32_t fixed  # the first so many are pinned or frozen, and keep their order
    int32_t candidates[MAX_CANDIDATES]
    uint8_t reasons[MAX_CANDIDATES]
    float scores[MAX_CANDIDATES]
    uint8_t shown_at[MAX_CANDIDATES]  # from 1, in the list that the viewer is choosing from; or 0
    float credibility[VIEW_SCALES][MAX_CANDIDATES]
    float features[<int>FEATURES][MAX_CANDIDATES]
    float hidden[MAX_CANDIDATES][MAX_HIDDEN]
    int32_t seen[MAX_SEEN]
    int16_t place[MAX_SEEN]  # among the candidates, or MET, or BARRED
    float two_hop[MAX_SEEN]
    float history_two_hop[MAX_SEEN]
    float lasting[MAX_SEEN]  # links from the profile's sample. This and `past` are zero between queries
    uint8_t past[MAX_SEEN]
    uint16_t marks[4]  # by slot, to the end of the memory: the position in `seen`, or 0. Zero between queries


cdef inline int32_t place_of(const Workspace* w, int32_t slot) noexcept nogil:
    """Negative for a video that is not a candidate."""
    return w.place[w.marks[slot]]


cdef inline uint8_t past_of(const Workspace* w, int32_t slot) noexcept nogil:
    return w.past[w.marks[slot]]


cdef inline int32_t meet(Workspace* w, int32_t slot) noexcept nogil:
    """The video's position in `seen`, which gets it if it is new. No branch: that is a coin toss."""
    cdef int32_t mark = w.marks[slot], new = w.n_seen
    w.seen[new], w.place[new], w.two_hop[new], w.history_two_hop[new] = slot, MET, 0, 0
    w.n_seen += mark == 0
    mark = w.marks[slot] = mark if mark else new
    return mark
