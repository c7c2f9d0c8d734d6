"""The events that are no plays: impressions, likes and dislikes, forgetting a video, and logging in."""

from libc.stdint cimport uint8_t, uint32_t
from libc.string cimport memcpy

from walker_ext.state.directory cimport find
from walker_ext.state.heap cimport heads, resize
from walker_ext.state.tables cimport *
from walker_ext.viewers.event cimport LIKE_EVENT
from walker_ext.viewers.history cimport *
from walker_ext.viewers.trails cimport queue_play


cdef enum:
    KEPT_SHOWINGS = 120  # for each viewer: their last dozen lists or so
    KEPT_IDS = 256  # earlier ids of one viewer
    EXPOSURE_MEMORY = 4096  # a video's exposure and clicks are halved when the first reaches this


cdef inline void append(State* s, Viewer* viewer, int32_t video, int64_t time, uint8_t kind,
                        uint8_t place) noexcept nogil:
    cdef Span* row = viewer.rows + <int>VIEWER_FEEDBACK
    resize(s, row, row.length + 1, sizeof(Feedback), 0)
    feedback_of(s, viewer)[row.length - 1] = Feedback(video, time // 1000, time % 1000, kind, place)


cdef void trim_feedback(State* s, Viewer* viewer) noexcept nogil:
    """Keep the latest showings, and the latest verdicts."""
    cdef Span* row = viewer.rows + <int>VIEWER_FEEDBACK
    cdef Feedback* entries = feedback_of(s, viewer)
    cdef int32_t[2] room = [s.publishers[viewer.id.publisher].history_size, KEPT_SHOWINGS]
    cdef int32_t i, first = row.length
    for i in range(<int32_t>row.length - 1, -1, -1):
        if entries[i].video >= 0 and room[entries[i].kind == WAS_SHOWN]:
            room[entries[i].kind == WAS_SHOWN] -= 1
            first -= 1
            entries[first] = entries[i]
    remove_elements(s, row, 0, first, sizeof(Feedback))


cdef int32_t place_shown(const State* s, const Viewer* viewer, int32_t video, int64_t time) noexcept nogil:
    """From 1: where the viewer last saw the video in a list, if that was shortly before. Else 0."""
    cdef const Feedback* entry
    cdef int32_t i
    for i in range(<int32_t>viewer.rows[<int>VIEWER_FEEDBACK].length - 1, -1, -1):
        entry = feedback_of(s, viewer) + i
        if entry.kind == WAS_SHOWN and entry.video == video and 0 <= time - time_of(entry) <= ANSWER_SPAN:
            return entry.place
    return 0


cdef inline void expose(Exposure* exposure, float attention, float memory) noexcept nogil:
    exposure.attention += attention
    if exposure.attention >= memory:
        exposure.attention, exposure.clicks = exposure.attention / 2, exposure.clicks / 2


cdef void add_impression(State* s, Viewer* viewer, const uint64_t* videos, int64_t count,
                         double time) noexcept nogil:
    """A video that the viewer was shown shortly before is not exposed again, so reloading buries nothing."""
    cdef Publisher* publisher = s.publishers + viewer.id.publisher
    cdef int32_t i, video
    for i in range(min(count, PLACES)):
        video = find(&s.video_directory, viewer.id.publisher, videos[i])
        if video < 0:
            continue
        if not place_shown(s, viewer, video, milliseconds(time)):
            expose(&s.videos[video].exposure, attention_at(i + 1), EXPOSURE_MEMORY)
            expose(&publisher.exposure, attention_at(i + 1), 64 * EXPOSURE_MEMORY)
        append(s, viewer, video, milliseconds(time), WAS_SHOWN, i + 1)
    trim_feedback(s, viewer)


cdef inline void count_verdict(State* s, int32_t video, uint8_t kind, int sign, double time) noexcept nogil:
    """For other viewers, a like counts as a play to the end and a dislike as one that was left at once."""
    queue_play(s, video, time).outcome = Outcomes(sign, sign * (kind == LIKED))


cdef bint clear_verdict(State* s, Viewer* viewer, int32_t video, double time) noexcept nogil:
    """False if the viewer's verdict on the video is later than that, and so stands."""
    cdef Feedback* entry
    cdef uint32_t i
    for i in range(viewer.rows[<int>VIEWER_FEEDBACK].length):
        entry = feedback_of(s, viewer) + i
        if entry.video == video and entry.kind != WAS_SHOWN:
            if time_of(entry) > milliseconds(time):
                return False
            count_verdict(s, video, entry.kind, -1, time)
            remove_elements(s, viewer.rows + <int>VIEWER_FEEDBACK, i, 1, sizeof(Feedback))
            break
    return True


cdef void add_verdict(State* s, Viewer* viewer, int32_t video, const Event* event) noexcept nogil:
    cdef uint8_t kind = LIKED if event.type == LIKE_EVENT else DISLIKED
    if clear_verdict(s, viewer, video, event.time):
        append(s, viewer, video, milliseconds(event.time), kind, 0)
        count_verdict(s, video, kind, 1, event.time)
        trim_feedback(s, viewer)


cdef void forget_video(State* s, Viewer* viewer, int32_t video, double time) noexcept nogil:
    """Its steps stay, blank, so that the plays on either side are never linked to each other."""
    cdef Step* step
    cdef uint32_t i
    clear_verdict(s, viewer, video, time)
    for i in range(viewer.rows[<int>VIEWER_HISTORY].length):
        step = steps_of(s, viewer) + i
        if step.video == video and start_of(step) <= milliseconds(time):
            step.video, step.play, step.progress, step.flags = -1, 0, 0, 0


cdef void move_history(State* s, Viewer* viewer, Viewer* previous) noexcept nogil:
    """Merge by time, from the newest down."""
    cdef int32_t own = viewer.rows[<int>VIEWER_HISTORY].length
    cdef int32_t other = previous.rows[<int>VIEWER_HISTORY].length
    resize(s, viewer.rows + <int>VIEWER_HISTORY, own + other, sizeof(Step), 0)
    cdef Step* steps = steps_of(s, viewer)
    cdef const Step* others = steps_of(s, previous)
    while other:
        if own and start_of(steps + own - 1) > start_of(others + other - 1):
            own -= 1
            steps[own + other] = steps[own]
        else:
            other -= 1
            steps[own + other] = others[other]
    resize(s, previous.rows + <int>VIEWER_HISTORY, 0, sizeof(Step), 0)


cdef void move_feedback(State* s, Viewer* viewer, Viewer* previous) noexcept nogil:
    """Of two verdicts on one video, the later stands."""
    cdef Feedback entry
    cdef Feedback* own
    cdef uint32_t i, j
    for i in range(previous.rows[<int>VIEWER_FEEDBACK].length):
        entry = feedback_of(s, previous)[i]
        for j in range(viewer.rows[<int>VIEWER_FEEDBACK].length if entry.kind != WAS_SHOWN else 0):
            own = feedback_of(s, viewer) + j
            if own.video == entry.video and own.kind != WAS_SHOWN:
                (own if time_of(own) <= time_of(&entry) else &entry).video = -1
        append(s, viewer, entry.video, time_of(&entry), entry.kind, entry.place)
    resize(s, previous.rows + <int>VIEWER_FEEDBACK, 0, sizeof(Feedback), 0)


cdef inline bint has_linked_id(const State* s, const Viewer* viewer, uint64_t key) noexcept nogil:
    cdef uint32_t i
    for i in range(viewer.rows[<int>LINKED_IDS].length):
        if (<const uint64_t*>heads(s, viewer.rows[<int>LINKED_IDS]))[i] == key:
            return True
    return False


cdef inline void link_id(State* s, Viewer* viewer, uint64_t key) noexcept nogil:
    cdef Span* row = viewer.rows + <int>LINKED_IDS
    if row.length == KEPT_IDS:
        remove_elements(s, row, 0, 1, 8)
    resize(s, row, row.length + 1, 8, 0)
    memcpy(<uint64_t*>heads(s, row[0]) + row.length - 1, &key, 8)


cdef void identify(State* s, Viewer* viewer, Viewer* previous) noexcept nogil:
    """Only one viewer can claim an anonymous id, and nobody a known viewer's: devices are shared."""
    viewer.id.flags |= IDENTIFIED
    if previous.id.flags & IDENTIFIED or previous.id.flags & CLAIMED and not has_linked_id(
            s, viewer, previous.id.key):
        return
    if not previous.id.flags & CLAIMED:
        link_id(s, viewer, previous.id.key)
    previous.id.flags |= CLAIMED
    viewer.id.flags |= previous.id.flags & SHORTENED
    previous.id.flags &= ~SHORTENED
    viewer.id.latest = max(viewer.id.latest, previous.id.latest)
    move_history(s, viewer, previous)
    move_feedback(s, viewer, previous)
    trim_history(s, viewer)
    trim_feedback(s, viewer)
