"""From events to plays: each viewer's trail says which links an event adds, and which it takes back."""

from libc.math cimport isnan, sqrt
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memmove

from walker_ext.state.directory cimport find, hash_of, insert, is_full
from walker_ext.state.heap cimport heads, resize
from walker_ext.simd cimport prefetch, scramble
from walker_ext.state.slots cimport add_video
from walker_ext.state.tables cimport *
from walker_ext.viewers.event cimport PLAY_EVENT, Event


cpdef enum Stop:
    DONE
    NO_PUBLISHER
    VIDEOS_FULL
    VIEWERS_FULL
    PLAYS_FULL

cdef enum:
    FULL_STRENGTH_GAP = 1800  # seconds; beyond it a link weakens with the square root of the gap
    ECHO_SPAN = 86400  # a viewer's repeated link counts once in this many seconds
    FLOOD_PLAYS = 3  # and a video that they keep coming back to, this many times
    TIMES = FLOOD_PLAYS + 1
    TYPICAL_DURATION = 600  # stands in for an unknown one under the watch-time objective
    SHORTENED = 1  # a viewer's flag: the trail has lost its oldest steps
    AHEAD = 4  # events between the stages of prefetching
    # Step.echo
    FRESH = 0
    SAME_LINK = 1  # adds nothing to the graph, but still shows the history ranker what viewers do
    FLOOD = 2

cdef float GLANCE = 0.25  # weight of a play that was left at once; one watched to the end has 1
cdef float AUTOPLAY = 0.5  # the viewer did not choose it


ctypedef struct Trail:  # a working copy; a late play can add two steps
    Step steps[TRAIL + 2]
    int32_t length
    Viewer* viewer
    Publisher* publisher


ctypedef struct Forgotten:  # an entry of the cache of what has left trails
    uint32_t hour_and_times  # the hour of the first time, times TIMES, plus how often
    uint32_t check  # the high half of its hash


cdef inline bint is_live(const State* s, const Step* step) noexcept nogil:
    return s.videos[step.video].serial == step.serial


cdef inline bint same_video(const Step* a, const Step* b) noexcept nogil:
    return a.video == b.video and a.serial == b.serial


cdef inline float watched(const Step* step) noexcept nogil:
    return (step.progress - 1) / 100.0 if step.progress else 1


cdef inline float weight_of(const Step* step) noexcept nogil:
    return 0 if step.echo else (GLANCE + (1 - GLANCE) * watched(step)) * (AUTOPLAY if step.autoplay else 1)


cdef inline float lesson_of(const State* s, const Publisher* publisher, const Step* step) noexcept nogil:
    cdef float lesson = 0 if step.echo == FLOOD else AUTOPLAY if step.autoplay else 1
    if publisher.watch_time:
        lesson *= watched(step) * (s.videos[step.video].duration or TYPICAL_DURATION) / TYPICAL_DURATION
    return lesson


cdef Play* emit(State* s, const Trail* trail, int32_t at, float weight, float lesson) noexcept nogil:
    """Queue the play at a position of the trail, with what led up to it."""
    cdef Play* play = s.plays + s.header.plays
    cdef const Step* step
    cdef float strength = 1
    cdef double gap
    cdef int32_t back, nearer
    s.header.plays += 1
    play.time, play.video = trail.steps[at].start, trail.steps[at].video
    play.publisher, play.weight, play.lesson = trail.publisher - s.publishers, weight, lesson
    play.facets[0] = play.facets[1] = play.depth = play.is_first = 0
    for back in range(min(at, HISTORY)):
        step = trail.steps + at - 1 - back
        gap = step[1].start - step.end
        if gap > trail.publisher.max_gap or not is_live(s, step):
            break
        if gap > FULL_STRENGTH_GAP:
            strength = min(strength, sqrt(FULL_STRENGTH_GAP / gap))
        if step.video == play.video:
            strength = 0  # what came before was linked to that earlier play
        play.before[back], play.times[back], play.depth = step.video, step.times, back + 1
        if back < REACH:
            play.strength[back] = strength / max(back, 1)
            for nearer in range(back):
                if play.before[nearer] == step.video:
                    play.strength[back] = 0
    return play


cdef inline uint64_t trace_of(const Trail* trail, const Step* before, const Step* step) noexcept nogil:
    """A hash of the viewer's link between two steps, or with no step before, of their plays of a video."""
    cdef uint64_t source = before.serial + <uint64_t>1 if before else 0
    return scramble(trail.viewer.id.key + scramble(source << 32 | step.serial))


cdef inline int32_t recall(const State* s, uint64_t trace, double now) noexcept nogil:
    """How often that has left a trail within ECHO_SPAN, if the cache still knows. It shows long loops."""
    cdef const Forgotten* entry = <Forgotten*>s.forgotten + (trace & s.forgotten_mask)
    cdef uint32_t hours = <uint32_t>(now / 3600) - entry.hour_and_times // TIMES
    return entry.hour_and_times % TIMES if entry.check == trace >> 32 and hours < ECHO_SPAN // 3600 else 0


cdef inline void forget(State* s, uint64_t trace, double when) noexcept nogil:
    cdef Forgotten* entry = <Forgotten*>s.forgotten + (trace & s.forgotten_mask)
    cdef int32_t times = recall(s, trace, when)
    if times:
        entry.hour_and_times += times < FLOOD_PLAYS
    else:
        entry[0] = Forgotten(<uint32_t>(when / 3600) * TIMES + 1, trace >> 32)


cdef uint8_t echo_of(State* s, const Trail* trail, int32_t at) noexcept nogil:
    cdef const Step* step = trail.steps + at
    cdef const Step* earlier
    cdef int32_t i, plays = 0
    cdef uint8_t echo = FRESH
    for i in range(at):
        earlier = trail.steps + i
        if same_video(earlier, step) and step.start - earlier.start < ECHO_SPAN:
            plays += 1
            if i and same_video(earlier - 1, step - 1):
                echo = SAME_LINK
    if trail.viewer.id.flags & SHORTENED and step.start - trail.steps[0].start < ECHO_SPAN:
        plays += recall(s, trace_of(trail, NULL, step), step.start)
        if at and recall(s, trace_of(trail, step - 1, step), step.start):
            echo = SAME_LINK
    return FLOOD if plays >= FLOOD_PLAYS else echo


cdef void take_back(State* s, Trail* trail, int32_t first) noexcept nogil:
    cdef int32_t at
    for at in range(first, trail.length):
        if is_live(s, trail.steps + at):
            emit(s, trail, at, -weight_of(trail.steps + at), 0)


cdef void add_again(State* s, Trail* trail, int32_t first) noexcept nogil:
    cdef int32_t at
    for at in range(first, trail.length):
        if is_live(s, trail.steps + at):
            trail.steps[at].echo = echo_of(s, trail, at)
            emit(s, trail, at, weight_of(trail.steps + at), 0)


cdef inline void insert_step(Trail* trail, int32_t at, Step step) noexcept nogil:
    memmove(trail.steps + at + 1, trail.steps + at, (trail.length - at) * sizeof(Step))
    trail.steps[at] = step
    trail.length += 1


cdef inline bint splits(const Trail* trail, int32_t at, const Step* new) noexcept nogil:
    """Whether it came between two plays that were taken for repeats."""
    return at and trail.steps[at - 1].end > new.start and not trail.steps[at - 1].play


cdef void start_play(State* s, Trail* trail, int32_t at, Step new, const Event* event) noexcept nogil:
    """Put a new step in its place. If it is late, the links after it are taken back and made anew."""
    cdef Step* previous = trail.steps + at - 1
    cdef Play* play
    take_back(s, trail, at)
    if splits(trail, at, &new):
        insert_step(trail, at, previous[0])
        trail.steps[at].start, previous.end = previous.end, previous.start
    insert_step(trail, at, new)
    new.echo = trail.steps[at].echo = echo_of(s, trail, at)
    play = emit(s, trail, at, weight_of(&new), lesson_of(s, trail.publisher, &new))
    play.is_first = True
    memcpy(play.facets, event.facets, sizeof(play.facets))
    add_again(s, trail, at + 1)


cdef void note_repeat(State* s, Trail* trail, int32_t at, Step new) noexcept nogil:
    """A play of the video just played links nothing, but the history ranker learns that it happens."""
    cdef Trail until = trail[0]
    until.steps[at + 1] = new
    if trail.steps[at].times < MAX_TIMES:
        emit(s, &until, at + 1, 0, lesson_of(s, trail.publisher, &new)).is_first = True
        trail.steps[at].times += 1


cdef void continue_play(State* s, Trail* trail, int32_t at, Step new) noexcept nogil:
    """Merge a heartbeat, a repeat or a second delivery into its step."""
    cdef Step* step = trail.steps + at
    cdef Step was = step[0]
    cdef bint starts_over = not new.progress or new.progress < step.progress
    cdef bint is_repeat = new.play != step.play if new.play else starts_over
    cdef bint moves_gap = new.start < step.start or (new.start > step.end and at + 1 < trail.length)
    if is_repeat and new.start > step.end and at + 1 == trail.length and not step.echo:
        note_repeat(s, trail, at, new)
    if moves_gap:
        take_back(s, trail, at)
    if new.start >= step.end:
        step.end, step.play = new.start, new.play or step.play
    step.start = min(step.start, max(new.start, trail.steps[at - 1].start) if at else new.start)
    step.progress = max(step.progress, new.progress)
    if moves_gap:
        add_again(s, trail, at)
    elif step.progress != was.progress:
        emit(s, trail, at, weight_of(step) - weight_of(&was),
             max(0, lesson_of(s, trail.publisher, step) - lesson_of(s, trail.publisher, &was)))


cdef int32_t step_of(const Trail* trail, int32_t at, const Step* new) noexcept nogil:
    """The step that an event belongs to, given that `at` steps start no later than it; -1 for a new play."""
    cdef const Step* step
    cdef double gap
    cdef int32_t i
    for i in range(trail.length - 1, -1, -1):
        step = trail.steps + i
        if same_video(step, new) and (step.start <= new.start <= step.end or 0 != new.play == step.play):
            return i
    for i in range(max(at - 1, 0), min(at + (not splits(trail, at, new)), trail.length)):
        step = trail.steps + i
        gap = max(new.start - step.end, step.start - new.start)
        if same_video(step, new) and gap <= trail.publisher.max_gap:
            return i
    return -1


cdef void extend_trail(State* s, Trail* trail, Step new, const Event* event) noexcept nogil:
    cdef Viewer* viewer = trail.viewer
    cdef int32_t at, own, i, excess
    cdef const Step* gone
    at = trail.length = viewer.rows[<int>VIEWER_TRAIL].length
    memcpy(trail.steps, heads(s, viewer.rows[<int>VIEWER_TRAIL]), trail.length * sizeof(Step))
    while at and trail.steps[at - 1].start > new.start:
        at -= 1
    own = step_of(trail, at, &new)
    if viewer.id.flags & SHORTENED and (at if own < 0 else own) < REACH:
        return  # too late: the plays before it are gone, and it may have been counted already
    if own < 0:
        start_play(s, trail, at, new, event)
    else:
        continue_play(s, trail, own, new)
    excess = max(0, trail.length - TRAIL)
    for i in range(excess):
        viewer.id.flags |= SHORTENED
        gone = trail.steps + i
        if new.start - gone[1].start < ECHO_SPAN:  # else it would only push out an entry that matters
            forget(s, trace_of(trail, NULL, gone), gone.start)
            forget(s, trace_of(trail, gone, gone + 1), gone[1].start)
    resize(s, &viewer.rows[<int>VIEWER_TRAIL], trail.length - excess, sizeof(Step), 0)
    memcpy(heads(s, viewer.rows[<int>VIEWER_TRAIL]), trail.steps + excess, viewer.rows[<int>VIEWER_TRAIL].length * sizeof(Step))
    viewer.id.latest = max(viewer.id.latest, new.start)


cdef Stop follow_event(State* s, const Event* event, int32_t publisher, int32_t* video) noexcept nogil:
    cdef Trail trail
    cdef Step new
    cdef int32_t viewer = -1
    cdef uint8_t progress = 0 if isnan(event.progress) else <uint8_t>(event.progress * 100 + 1.5)
    if event.type != PLAY_EVENT:
        return DONE
    if publisher < 0:
        return NO_PUBLISHER
    if s.header.plays + 2 * (TRAIL + 2) > s.max_plays:
        return PLAYS_FULL
    if event.viewer:
        viewer = find(&s.viewer_directory, publisher, event.viewer)
        if viewer < 0 and is_full(&s.viewer_directory):
            return VIEWERS_FULL
    video[0] = add_video(s, publisher, event.video)
    if video[0] < 0:
        return VIDEOS_FULL

    trail.publisher = s.publishers + publisher
    trail.publisher.events += 1
    new = Step(event.time, event.time, video[0], s.videos[video[0]].serial, event.play,
               progress, 1, event.autoplay, FRESH)
    if not event.viewer:
        trail.length = 0
        trail.steps[0] = new
        emit(s, &trail, 0, weight_of(&new), 0).is_first = True
        return DONE
    if viewer < 0:
        viewer = insert(&s.viewer_directory, publisher, event.viewer)
        trail.publisher.viewers += 1
    trail.viewer = s.viewers + viewer
    extend_trail(s, &trail, new, event)
    return DONE


cdef inline const uint64_t* first_bucket(const Directory* d, int32_t publisher, uint64_t key) noexcept nogil:
    return d.buckets + (hash_of(publisher, key) & d.counts.mask)


cdef inline void prefetch_stage(const State* s, const Event* event, int32_t publisher,
                                int stage) noexcept nogil:
    """From stage 3 down to 0: the buckets, their records, the viewer's trail, and the videos in it."""
    cdef const uint64_t* viewer_bucket = first_bucket(&s.viewer_directory, publisher, event.viewer)
    cdef const uint64_t* video_bucket = first_bucket(&s.video_directory, publisher, event.video)
    cdef const Viewer* viewer
    cdef const Step* steps
    cdef uint32_t i
    if stage == 3:
        prefetch(viewer_bucket)
        prefetch(video_bucket)
    elif stage == 2:
        prefetch(s.viewers + <uint32_t>viewer_bucket[0] - 1)
        prefetch(s.videos + <uint32_t>video_bucket[0] - 1)
        prefetch(&s.videos[<uint32_t>video_bucket[0] - 1].serial)
    elif viewer_bucket[0]:  # seldom it is another viewer's, and the prefetch is wasted
        viewer = s.viewers + <uint32_t>viewer_bucket[0] - 1
        steps = <const Step*>heads(s, viewer.rows[<int>VIEWER_TRAIL])
        for i in range(viewer.rows[<int>VIEWER_TRAIL].length):
            prefetch(<const void*>(steps + i) if stage else &s.videos[steps[i].video].serial)


def follow(Tables tables, const Event[::1] events, const int32_t[::1] publishers, Py_ssize_t start,
           Py_ssize_t stop, int32_t[:, ::1] born):
    """Follow events[start:stop] until something is in the way.

    `publishers` gives the slot for each of the batch's, or -1. `born` gets (slot, event) for each new video.
    Returns the first event not followed, why, and the number of new videos.
    """
    cdef State* s = &tables.state
    cdef Stop why = DONE
    cdef const Event* coming
    cdef int32_t video, births = 0, stage
    cdef uint32_t serial
    with nogil:
        while start < stop:
            for stage in range(4):
                coming = &events[min(start + (1 + stage) * AHEAD, stop - 1)]
                prefetch_stage(s, coming, publishers[coming.publisher], stage)
            serial = s.header.serial
            why = follow_event(s, &events[start], publishers[events[start].publisher], &video)
            if why != DONE:
                break
            if serial != s.header.serial:
                born[births, 0], born[births, 1] = video, start
                births += 1
            start += 1
    return start, why, births
