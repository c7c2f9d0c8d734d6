"""A publisher's pools of candidates beside trending: each tag's best videos, and those on trial."""

from libc.stdint cimport uint32_t
from libc.stdlib cimport free, malloc, qsort

from walker_ext.graph.outcomes cimport click_ratio, video_watch_ratio
from walker_ext.graph.popularity cimport popularity
from walker_ext.ranking.profile cimport tag_count, tag_of
from walker_ext.ranking.workspace cimport TAGS_PER_VIDEO
from walker_ext.state.heap cimport resize, slots_of, tails
from walker_ext.state.tables cimport *


cdef enum:
    PER_TAG = 64
    MOST_POOLED = 8192  # with many tags, each keeps fewer
    TRIED_AT_ONCE = 2048  # other videos, each time that the pool is made
    ENTRANTS_PER_PLAY = 4  # the pool is made again when so much work is paid for
    MOST_TRIALS = 1024
    TRIAL_SECONDS = 7 * 86400
    TRIAL_PLAYS = 30  # enough to be ranked on its own record
    FEWEST_EVENTS = 100  # with fewer, all of a publisher's videos are as good as new
    LISTS_PER_TRIAL = 512  # ranked again when the trials change, beside those of the trending videos

cdef float FAILING = 0.5  # a trial ends early at this ratio to the usual clicks, or to the usual part watched


ctypedef struct Entrant:
    uint32_t tag
    float worth
    int32_t video


cdef int compare(const void* first, const void* second) noexcept nogil:
    """By tag, and then best first."""
    cdef const Entrant* a = <const Entrant*>first
    cdef const Entrant* b = <const Entrant*>second
    if a.tag != b.tag:
        return 1 if a.tag > b.tag else -1
    return a.video - b.video if a.worth == b.worth else 1 if a.worth < b.worth else -1


cdef inline int32_t enter(const State* s, const Publisher* publisher, const Totals* totals, int32_t slot,
                          Entrant* out) noexcept nogil:
    cdef const Video* video = s.videos + slot
    cdef int32_t i, tags = 0 if video.id.flags & UNAVAILABLE else tag_count(video)
    cdef float watched = video_watch_ratio(publisher, video) if tags else 0
    cdef float worth = (popularity(s, totals, video) + <float>1e-9) * watched * watched if tags else 0
    for i in range(tags):
        out[i] = Entrant(tag_of(s, video, i), worth, slot)
    return tags


cdef inline int32_t keep_best(Entrant* entrants, int32_t count, int32_t per_tag) noexcept nogil:
    """Of sorted entrants, once each."""
    cdef int32_t i, kept = 0, rank = 0
    for i in range(count):
        if not kept or entrants[i].tag != entrants[kept - 1].tag:
            rank = 0
        elif rank == per_tag or entrants[i].video == entrants[kept - 1].video:
            continue
        entrants[kept] = entrants[i]
        kept, rank = kept + 1, rank + 1
    return kept


cdef void update_best_by_tag(State* s, Publisher* publisher, const Totals* totals) noexcept nogil:
    """The pool competes with the trending videos, and with the others in turn."""
    cdef Span* row = publisher.rows + <int>BEST_BY_TAG
    cdef Span trending = publisher.rows[<int>TRENDING], members = publisher.rows[<int>MEMBERS]
    cdef uint32_t i, tried = min(members.length, TRIED_AT_ONCE), videos = row.length + trending.length + tried
    cdef int32_t count = 0, per_tag = PER_TAG
    if publisher.plays - publisher.plays_pooled <= videos // ENTRANTS_PER_PLAY:
        return
    cdef Entrant* entrants = <Entrant*>malloc(videos * TAGS_PER_VIDEO * sizeof(Entrant))
    if not entrants:
        return
    publisher.plays_pooled = publisher.plays
    for i in range(row.length):
        count += enter(s, publisher, totals, slots_of(s, row[0])[i], entrants + count)
    for i in range(trending.length):
        count += enter(s, publisher, totals, slots_of(s, trending)[i], entrants + count)
    for _ in range(tried):
        publisher.pool_cursor = (publisher.pool_cursor + 1) % members.length
        count += enter(s, publisher, totals, slots_of(s, members)[publisher.pool_cursor], entrants + count)
    qsort(entrants, count, sizeof(Entrant), compare)
    count = keep_best(entrants, count, per_tag)
    while count > MOST_POOLED and per_tag > 1:
        per_tag //= 2
        count = keep_best(entrants, count, per_tag)
    resize(s, row, min(count, MOST_POOLED), 4, 4)
    for i in range(row.length):
        slots_of(s, row[0])[i], (<uint32_t*>tails(s, row[0], 4))[i] = entrants[i].video, entrants[i].tag
    free(entrants)


cdef inline bint deserves_trial(const Publisher* publisher, const Video* video) noexcept nogil:
    """Only the catalogue can say that a video is new. Anybody can send a play of an id that they made up."""
    cdef float plays = max(video.tally.views[SLOW], video.outcomes.plays)
    return (publisher.trial_share > 0 and video.released > 0 and not video.id.flags & UNAVAILABLE
            and publisher.clock - video.released < TRIAL_SECONDS and plays < TRIAL_PLAYS
            and min(video_watch_ratio(publisher, video), click_ratio(publisher, video)) > FAILING)


cdef inline void refresh_lists(State* s, Publisher* publisher) noexcept nogil:
    cdef Span trending = publisher.rows[<int>TRENDING], members = publisher.rows[<int>MEMBERS]
    cdef uint32_t i
    for i in range(min(trending.length, TRENDING_POOL)):
        make_due(s, slots_of(s, trending)[i], 0)
    for _ in range(min(members.length, LISTS_PER_TRIAL)):
        publisher.cursor = (publisher.cursor + 1) % members.length
        make_due(s, slots_of(s, members)[publisher.cursor], 0)


cdef void start_trial(State* s, Publisher* publisher, int32_t slot) noexcept nogil:
    """If the video deserves one. `end_trials` must follow."""
    cdef Span* row = publisher.rows + <int>TRIALS
    if s.videos[slot].id.flags & ON_TRIAL or not deserves_trial(publisher, s.videos + slot):
        return
    s.videos[slot].id.flags |= ON_TRIAL
    resize(s, row, row.length + 1, 4, 0)
    slots_of(s, row[0])[row.length - 1] = slot
    publisher.flags |= ON_TRIAL


cdef void end_trials(State* s, Publisher* publisher) noexcept nogil:
    """Those that are over, and the oldest beyond the limit. Any change has lists ranked again."""
    cdef Span* row = publisher.rows + <int>TRIALS
    cdef int32_t* slots = slots_of(s, row[0])
    cdef uint32_t i, kept = 0
    for i in range(row.length):
        if i + MOST_TRIALS >= row.length and deserves_trial(publisher, s.videos + slots[i]):
            slots[kept] = slots[i]
            kept += 1
        else:
            s.videos[slots[i]].id.flags &= ~ON_TRIAL
    if (kept < row.length or publisher.flags & ON_TRIAL) and publisher.events >= FEWEST_EVENTS:
        refresh_lists(s, publisher)
    publisher.flags &= ~ON_TRIAL
    resize(s, row, kept, 4, 0)
