"""What a viewer's history says: what they have had, what they like, and where they are in each series.

It is worked out for each query, so it never goes stale. A query's history is the viewer's steps, and after
them the videos that the request names, which count as finished.
"""

from libc.math cimport sqrt
from libc.stdint cimport uint8_t
from libc.string cimport memset

from walker_ext.ranking.workspace cimport *
from walker_ext.simd cimport prefetch
from walker_ext.state.heap cimport heads, slots_of
from walker_ext.state.tables cimport *
from walker_ext.viewers.history cimport *


cdef enum:
    TAGGED_PLAYS = 256  # the latest so many speak for a viewer's taste in tags
    BOUNCE_SECONDS = 300  # a play that lasted longer is no bounce, however long the video
    PLAYING_SECONDS = 120  # a play with a heartbeat so recent is taken to be going on
    FRESH_SECONDS = 60 * 86400  # a series that a viewer has left for so long is not pressed on them

cdef float BOUNCE = 0.2  # a play of less than this part is one
cdef float BEGUN = 0.5  # the part of an episode that begins a series
cdef float LIKE_WEIGHT = 3  # plays
cdef float FADE = 0.99  # what is left of a play's weight after each later one


ctypedef struct Visit:  # an entry of a query's history
    int32_t video  # -1 for one that is gone or unknown
    int32_t times
    float watched
    uint8_t outcome  # WAS_FINISHED, WAS_LEFT_HALFWAY or WAS_BOUNCED, or 0 while it goes on; and WAS_NAMED
    double time


ctypedef struct Reading:  # of a query's history
    const Step* steps
    int32_t first  # steps before it are too old
    int32_t kept  # and those from it on are not known yet
    int32_t length  # of the steps and the named videos together


cdef inline Reading open_history(const State* s, const Query* query) noexcept nogil:
    cdef Reading reading = Reading(NULL, 0, 0, 0)
    cdef double oldest = 1000 * (query.publisher.clock - query.publisher.history_age)
    if query.viewer:
        reading.steps, reading.kept = steps_of(s, query.viewer), query.viewer.rows[<int>VIEWER_HISTORY].length
        while reading.kept and start_of(reading.steps + reading.kept - 1) >= query.until:
            reading.kept -= 1
        while reading.first < reading.kept and end_of(reading.steps + reading.first) < oldest:
            reading.first += 1
    reading.length = reading.kept - reading.first + query.named_count
    if query.is_for_video and query.named_count and reading.kept > reading.first:
        reading.length -= reading.steps[reading.kept - 1].video == query.named[0]  # the step says more
    return reading


cdef inline Visit visit_at(const State* s, const Query* query, const Reading* reading,
                           int32_t back) noexcept nogil:
    """Counting back from the newest."""
    cdef int32_t named = reading.length - (reading.kept - reading.first)
    if back < named:
        return Visit(query.named[named - 1 - back], 1, 1, WAS_FINISHED | WAS_NAMED, query.publisher.clock)
    cdef const Step* step = reading.steps + reading.kept - 1 - (back - named)
    cdef Visit visit = Visit(step.video, times_of(step), watched_of(step), WAS_FINISHED, end_of(step) * 1e-3)
    if not is_live(s, query.viewer, step.video):
        visit.video = -1
    elif not is_finished(step):
        if visit.watched >= BOUNCE or visit.watched * s.videos[step.video].duration > BOUNCE_SECONDS:
            visit.outcome = WAS_LEFT_HALFWAY
        elif back == 0 and query.publisher.clock - visit.time < PLAYING_SECONDS and (
                step.progress == 1 or end_of(step) > start_of(step) and query.is_for_video):
            visit.outcome, visit.watched = 0, BEGUN
        else:
            visit.outcome = WAS_BOUNCED
        if step.flags & FINISHED_BEFORE:
            visit.outcome = WAS_FINISHED
    return visit


cdef inline bint is_disliked(const State* s, const Query* query, int32_t video) noexcept nogil:
    cdef const Feedback* entry
    cdef uint32_t i
    for i in range(query.viewer.rows[<int>VIEWER_FEEDBACK].length if query.viewer else 0):
        entry = feedback_of(s, query.viewer) + i
        if entry.video == video and entry.kind == DISLIKED and time_of(entry) < query.until:
            return is_live(s, query.viewer, video)
    return False


cdef void take_recent(const State* s, Query* query) noexcept nogil:
    """Fill the query's `history` with the latest videos that the viewer did not turn away from."""
    cdef Reading reading = open_history(s, query)
    cdef Visit visit
    cdef int32_t back
    query.depth = 0
    for back in range(reading.length):
        visit = visit_at(s, query, &reading, back)
        if visit.video < 0 or not (query.is_for_video and back == 0) and (
                visit.outcome == WAS_BOUNCED or is_disliked(s, query, visit.video)):
            continue
        if not query.depth and not query.is_for_video:
            query.pause = 1 - sqrt(1 / max((query.publisher.clock - visit.time) / FULL_STRENGTH_GAP, 1))
        if query.depth and visit.video == query.history[query.depth - 1]:
            query.times[query.depth - 1] = min(query.times[query.depth - 1] + visit.times, MAX_TIMES)
        elif query.depth == HISTORY:
            break
        else:
            query.history[query.depth], query.times[query.depth] = visit.video, visit.times
            query.depth += 1


cdef inline void note_verdicts(const State* s, const Query* query, Workspace* w) noexcept nogil:
    cdef const Feedback* entry
    cdef int32_t i
    for i in range(<int32_t>query.viewer.rows[<int>VIEWER_FEEDBACK].length - 1, -1, -1):
        entry = feedback_of(s, query.viewer) + i
        if (entry.kind == WAS_SHOWN or time_of(entry) >= query.until
                or not is_live(s, query.viewer, entry.video)):
            continue
        w.past[meet(w, entry.video)] |= WAS_LIKED if entry.kind == LIKED else WAS_DISLIKED
        add_to_tags(s, &w.profile, entry.video, LIKE_WEIGHT, entry.kind == LIKED)
        if entry.kind == DISLIKED:
            avoid(&w.profile, entry.video)
        elif w.profile.taste_count < TASTE_VIDEOS // 4:
            add_to_sample(&w.profile, entry.video, LIKE_WEIGHT)


cdef inline void avoid(Profile* profile, int32_t video) noexcept nogil:
    if profile.avoided_count < AVOIDED_VIDEOS:
        profile.avoided[profile.avoided_count] = video
        profile.avoided_count += 1


cdef inline void add_to_sample(Profile* profile, int32_t video, float weight) noexcept nogil:
    if profile.taste_count < TASTE_VIDEOS:
        profile.taste_videos[profile.taste_count], profile.taste_weights[profile.taste_count] = video, weight
        profile.taste_count += 1


cdef inline void add_to_tags(const State* s, Profile* profile, int32_t slot, float plays,
                             float watched) noexcept nogil:
    cdef TagTaste* taste
    cdef int32_t i
    for i in range(tag_count(s.videos + slot)):
        taste = taste_for(profile, tag_of(s, s.videos + slot, i))
        if taste.tag or profile.tag_count < CELLS // 2:
            profile.tag_count += not taste.tag
            taste.tag = tag_of(s, s.videos + slot, i)
            taste.plays += plays
            taste.watched += plays * watched
            profile.tag_plays += plays
            profile.tag_watched += plays * watched


cdef inline void note_visits(const State* s, const Query* query, const Reading* reading,
                             Workspace* w) noexcept nogil:
    """Oldest first, so that `past` says how the latest play of each video ended."""
    cdef Visit visit
    cdef uint8_t* past
    cdef int32_t back
    for back in range(reading.first, reading.kept):
        prefetch(&s.videos[reading.steps[back].video].duration)
        prefetch(&s.videos[reading.steps[back].video].series)
        if reading.kept - back <= TAGGED_PLAYS:
            prefetch(s.videos[reading.steps[back].video].rows + <int>TAGS)
    for back in range(reading.length - 1, -1, -1):
        visit = visit_at(s, query, reading, back)
        if visit.video < 0:
            continue
        if back < TAGGED_PLAYS:
            prefetch(heads(s, s.videos[visit.video].rows[<int>TAGS]))
        past = w.past + meet(w, visit.video)
        if past[0] & WAS_FINISHED:
            past[0] |= WAS_REWATCHED | visit.outcome & WAS_NAMED
        else:
            past[0] = past[0] & ~WAS_PLAYED | visit.outcome


cdef inline void continue_with(Profile* profile, int32_t video, Reason reason,
                               bint is_pressing) noexcept nogil:
    cdef int32_t i
    if profile.continuation_count == CONTINUATIONS:
        return
    for i in range(profile.continuation_count):
        if profile.continuations[i].video == video:
            return
    profile.continuations[profile.continuation_count] = Continuation(video, reason, is_pressing)
    profile.continuation_count += 1


cdef inline void follow_series(const State* s, const Query* query, Workspace* w, const Visit* visit,
                               bint is_source) noexcept nogil:
    """For each visit, newest first. The latest episode that leads anywhere says what is due."""
    cdef const Video* video = s.videos + visit.video
    cdef SeriesProgress* progress = progress_in(&w.profile, video.series)
    cdef uint8_t past = past_of(w, visit.video), past_of_next
    cdef bint is_latest = not progress.series
    cdef double since = visit.time
    cdef int32_t following
    if is_latest and w.profile.series_count == CELLS // 2:
        return
    w.profile.series_count += is_latest
    progress.series = video.series
    if past & WAS_DISLIKED:
        progress.is_decided = True
        return
    progress.is_begun |= visit.watched >= BEGUN or is_source and visit.outcome != WAS_BOUNCED
    if progress.is_decided or visit.outcome == WAS_BOUNCED:
        return
    if not visit.outcome & WAS_FINISHED and not is_source and (is_latest or past & WAS_LEFT_HALFWAY):
        progress.is_decided = True
        continue_with(&w.profile, visit.video, UNFINISHED, query.publisher.clock - since < FRESH_SECONDS)
    elif video.rows[<int>NEXT_EPISODE].length:
        following = slots_of(s, video.rows[<int>NEXT_EPISODE])[0]
        past_of_next, since = past_of(w, following), max(since, s.videos[following].released)
        if not past_of_next & WAS_FINISHED or is_latest and past & WAS_REWATCHED:
            progress.is_decided = not past_of_next & WAS_BOUNCED
            continue_with(&w.profile, following, IS_NEXT_EPISODE,
                          progress.is_decided and query.publisher.clock - since < FRESH_SECONDS)


cdef inline void weigh_visits(const State* s, const Query* query, const Reading* reading,
                              Workspace* w) noexcept nogil:
    """Newest first. The sample is spread evenly over all that is older than the query's `history`."""
    cdef Profile* profile = &w.profile
    cdef float recency = 1, credit = 1, total = 0
    cdef float stride = (TASTE_VIDEOS - profile.taste_count) / <float>max(reading.length - HISTORY, 1)
    cdef int32_t back, kept = 0
    cdef Visit visit
    for back in range(reading.length):
        visit = visit_at(s, query, reading, back)
        if visit.video < 0:
            continue
        if past_of(w, visit.video) & WAS_DISLIKED:
            visit.watched = 0
        if query.depth and visit.video == query.history[0] and profile.newest_watched < 0:
            profile.newest_watched = visit.watched
        if back < TAGGED_PLAYS:
            add_to_tags(s, profile, visit.video, recency, visit.watched)
        if s.videos[visit.video].series:
            follow_series(s, query, w, &visit, query.is_for_video and back == 0)
        elif past_of(w, visit.video) & WAS_LEFT_HALFWAY:
            continue_with(profile, visit.video, UNFINISHED, back == 0)
        if visit.outcome == WAS_BOUNCED and back < HISTORY:
            avoid(profile, visit.video)
        credit += stride * (kept >= HISTORY)
        if visit.watched >= BOUNCE:
            if kept >= HISTORY and credit >= 1:
                credit -= 1
                add_to_sample(profile, visit.video, visit.watched)
            kept += 1
        recency *= FADE
    for back in range(profile.taste_count):
        total += profile.taste_weights[back]
    for back in range(profile.taste_count):
        profile.taste_weights[back] /= total
    profile.newest_watched = 1 if profile.newest_watched < 0 else profile.newest_watched


cdef inline void bar_what_was_had(const Query* query, Workspace* w) noexcept nogil:
    """But for what is due in a series that is being watched again."""
    cdef uint8_t barred = WAS_DISLIKED | (WAS_FINISHED if query.exclude_watched else 0)
    cdef int32_t i, mark
    for mark in range(1, w.n_seen):
        w.place[mark] = BARRED if w.past[mark] & barred else MET
    for i in range(w.profile.continuation_count):
        mark = w.marks[w.profile.continuations[i].video]
        if not w.past[mark] & (WAS_DISLIKED | WAS_NAMED):
            w.place[mark] = MET


cdef void build_profile(const State* s, const Query* query, Workspace* w) noexcept nogil:
    """Before any candidate is gathered. O(history)."""
    cdef Reading reading = open_history(s, query)
    memset(&w.profile, 0, sizeof(Profile))
    w.profile.plays, w.profile.newest_watched = reading.length, -1
    if query.viewer:
        note_verdicts(s, query, w)
    note_visits(s, query, &reading, w)
    weigh_visits(s, query, &reading, w)
    bar_what_was_had(query, w)
