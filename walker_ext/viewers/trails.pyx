"""From events to plays. A viewer's trail, the end of their history, says which links an event adds.

What a step gives the graph follows from the steps alone. So a late event first takes back what the steps
after it gave, and then adds it anew.
"""

from libc.math cimport isnan, sqrt
from libc.stdint cimport int64_t, uint8_t, uint16_t
from libc.string cimport memcpy, memmove, memset

from walker_ext.state.heap cimport resize
from walker_ext.state.tables cimport *
from walker_ext.viewers.feedback cimport place_shown
from walker_ext.viewers.history cimport *


cdef enum:
    FLOOD_PLAYS = 3  # a video that a viewer keeps coming back to counts this many times in LOOP_SPAN
    NEWCOMER_SECONDS = 120  # a viewer has no reputation for so long after their first play
    ESTABLISHED_SECONDS = 3600  # and a full one from here on
    LONGEST_EXAMPLE = 4  # times the publisher's usual duration
    DURATION_MEMORY = 1000  # plays

cdef float GLANCE = 0.25  # weight of a chosen play that was left at once; one watched to the end has 1
cdef float AUTOPLAY = 0.5  # weight of an autoplay that was watched to the end


ctypedef struct History:
    Step* steps
    int32_t length
    Viewer* viewer
    Publisher* publisher


cdef inline float weight_of(const Step* step) noexcept nogil:
    if step.flags & DUPLICATE:
        return 0
    if step.flags & AUTOPLAYED:
        return AUTOPLAY * watched_of(step)
    return GLANCE + (1 - GLANCE) * watched_of(step)


cdef inline float example_weight(const State* s, const Publisher* publisher, const Step* step) noexcept nogil:
    """How much the rankers learn from it. An autoplay was not chosen, so it teaches them nothing."""
    cdef double duration = s.videos[step.video].duration
    if step.flags & (FLOOD | AUTOPLAYED):
        return 0
    if publisher.objective == NEXT_PLAY or publisher.objective == AUTOMATIC and not step.progress:
        return 1
    return watched_of(step) * (min(duration / publisher.usual_duration, LONGEST_EXAMPLE)
                               if duration and publisher.usual_duration else 1)


cdef inline bint has_outcome(const Step* step, bint is_newest) noexcept nogil:
    """Whether we know how far the play got. One that has just begun, or has heartbeats, may still go on."""
    cdef bint may_go_on = step.progress == 1 or end_of(step) > start_of(step)
    return (step.progress and not step.flags & DUPLICATE
            and (is_finished(step) or not (is_newest and may_go_on)))


cdef inline float reputation_of(const History* history, const Step* step) noexcept nogil:
    """From 0 for a viewer who has just appeared, as any fake one has, to 1 for an established one."""
    cdef float age = <int64_t>step.second - history.steps[0].second
    return max(0, min((age - NEWCOMER_SECONDS) / (ESTABLISHED_SECONDS - NEWCOMER_SECONDS), 1))


cdef Play* queue_play(State* s, int32_t video, double time) noexcept nogil:
    """One that changes nothing yet."""
    cdef Play* play = s.plays + s.header.plays
    s.header.plays += 1
    memset(play, 0, sizeof(Play))
    play.time, play.video, play.publisher = time, video, s.videos[video].id.publisher
    return play


cdef Play* emit(State* s, const History* history, int32_t at, const Step* step) noexcept nogil:
    """Queue a step that follows the first `at` of the history, with what led up to it."""
    cdef Play* play = queue_play(s, step.video, start_of(step) / 1000.0)
    cdef const Step* earlier
    cdef const Step* later = step
    cdef float strength = 1
    cdef double gap
    cdef int32_t back, nearer
    play.viewer, play.reputation = history.viewer - s.viewers, reputation_of(history, step)
    play.is_autoplay = step.flags & AUTOPLAYED != 0
    for back in range(min(at, HISTORY)):
        earlier = history.steps + at - 1 - back
        gap = (start_of(later) - end_of(earlier)) / 1000.0
        if gap > history.publisher.max_gap or earlier.video < 0:
            break
        if gap > FULL_STRENGTH_GAP:
            strength = min(strength, sqrt(<double>FULL_STRENGTH_GAP / gap))
        if earlier.video == play.video:
            strength = 0  # what came before was linked to that earlier play
        play.before[back], play.times[back], play.depth = earlier.video, times_of(earlier), back + 1
        if back < REACH:
            play.strength[back] = strength / max(back, 1)
            for nearer in range(back):
                if play.before[nearer] == earlier.video:
                    play.strength[back] = 0
        later = earlier
    return play


cdef inline Play* give(Play* play, const Step* step, bint is_newest, int sign) noexcept nogil:
    """Add to a queued play all that its step gives, or with a sign of -1 take that back."""
    play.weight += sign * weight_of(step)
    if has_outcome(step, is_newest):
        play.outcome.plays += sign
        play.outcome.watched += sign * watched_of(step)
    return play


cdef inline Play* emit_whole(State* s, const History* history, int32_t at, int sign) noexcept nogil:
    return give(emit(s, history, at, history.steps + at), history.steps + at, at + 1 == history.length, sign)


cdef void mark_duplicate(History* history, int32_t at) noexcept nogil:
    cdef Step* step = history.steps + at
    cdef const Step* earlier = step - 1
    cdef int64_t since = start_of(step) - LOOP_SPAN
    cdef int32_t plays = 0
    step.flags &= ~DUPLICATE
    while earlier >= history.steps and start_of(earlier) > since and plays < FLOOD_PLAYS:
        if earlier.video == step.video:
            plays += 1
            if earlier > history.steps and (earlier - 1).video == (step - 1).video:
                step.flags |= SAME_LINK
        earlier -= 1
    if plays >= FLOOD_PLAYS:
        step.flags |= FLOOD


cdef void take_back(State* s, const History* history, int32_t first) noexcept nogil:
    cdef int32_t at
    for at in range(first, history.length):
        if history.steps[at].video >= 0:
            emit_whole(s, history, at, -1)


cdef void add_again(State* s, History* history, int32_t first) noexcept nogil:
    cdef int32_t at
    for at in range(first, history.length):
        if history.steps[at].video >= 0:
            mark_duplicate(history, at)
            emit_whole(s, history, at, 1)


cdef inline void insert_step(State* s, History* history, int32_t at, Step step) noexcept nogil:
    resize(s, history.viewer.rows + <int>VIEWER_HISTORY, history.length + 1, sizeof(Step), 0)
    history.steps = steps_of(s, history.viewer)
    memmove(history.steps + at + 1, history.steps + at, (history.length - at) * sizeof(Step))
    history.steps[at] = step
    history.length += 1


cdef inline bint splits(const History* history, int32_t at, const Step* new) noexcept nogil:
    """Whether it came between two plays that were taken for repeats."""
    return at and end_of(history.steps + at - 1) > start_of(new) and not history.steps[at - 1].play


cdef inline void close_newest(State* s, const History* history) noexcept nogil:
    """The viewer has moved on, so the play that was their newest got no further."""
    cdef const Step* step = history.steps + history.length - 1
    if step.video >= 0 and has_outcome(step, False) and not has_outcome(step, True):
        give(emit_whole(s, history, history.length - 1, -1), step, False, 1)


cdef inline void mark_first(Play* play, const Event* event) noexcept nogil:
    play.time, play.is_first = event.time, True  # a step keeps only milliseconds, and the clock needs more
    memcpy(play.facets, event.facets, sizeof(play.facets))


cdef void start_play(State* s, History* history, int32_t at, Step new, const Event* event) noexcept nogil:
    """Put a new step in its place. If it is late, the links after it are taken back and made anew."""
    cdef bint is_split = splits(history, at, &new)
    cdef Step first, second
    cdef Play* play
    if at and at == history.length and not is_split:
        close_newest(s, history)
    take_back(s, history, at - is_split)
    if is_split:
        first = second = history.steps[at - 1]
        set_times(&second, end_of(&first), end_of(&first))
        set_times(history.steps + at - 1, start_of(&first), start_of(&first))
        insert_step(s, history, at, second)
        if first.video >= 0:
            emit_whole(s, history, at - 1, 1)
    insert_step(s, history, at, new)
    mark_duplicate(history, at)
    play = emit_whole(s, history, at, 1)
    play.example = example_weight(s, history.publisher, history.steps + at)
    play.place = place_shown(s, history.viewer, new.video, start_of(&new))
    mark_first(play, event)
    add_again(s, history, at + 1)


cdef void note_repeat(State* s, History* history, int32_t at, const Step* new) noexcept nogil:
    """A play of the video just played links nothing, but the history ranker learns that it happens."""
    cdef Play* play
    if times_of(history.steps + at) < MAX_TIMES:
        play = emit(s, history, at + 1, new)
        play.example, play.is_first = example_weight(s, history.publisher, new), True
        history.steps[at].flags += 1


cdef void continue_play(State* s, History* history, int32_t at, const Step* new) noexcept nogil:
    """Merge a heartbeat, a repeat or a second delivery into its step."""
    cdef Step* step = history.steps + at
    cdef Step was = step[0]
    cdef int64_t time = start_of(new), start = start_of(step), end = end_of(step)
    cdef bint is_newest = at + 1 == history.length, is_later = time >= end + 1000
    cdef bint starts_over = not new.progress or new.progress < step.progress
    cdef bint is_repeat = new.play != step.play if new.play else starts_over
    cdef bint moves_gap = time < start or (is_later and not is_newest)
    cdef Play* play
    if is_repeat and is_later and is_newest and not step.flags & DUPLICATE:
        note_repeat(s, history, at, new)
    if moves_gap:
        take_back(s, history, at)
    if time >= end:
        step.play = new.play or step.play
    set_times(step, min(start, max(time, start_of(step - 1)) if at else time), max(end, time))
    step.progress = max(step.progress, new.progress)
    if moves_gap:
        add_again(s, history, at)
    elif step.progress != was.progress or has_outcome(step, is_newest) != has_outcome(&was, is_newest):
        play = give(emit_whole(s, history, at, 1), &was, is_newest, -1)
        play.example = max(0, example_weight(s, history.publisher, step)
                           - example_weight(s, history.publisher, &was))


cdef int32_t step_of(const History* history, int32_t at, const Step* new) noexcept nogil:
    """The step that an event belongs to, given that `at` steps start no later than it; -1 for a new play."""
    cdef const Step* step
    cdef int64_t time = start_of(new)
    cdef int32_t i
    for i in range(history.length - 1, max(history.length - TRAIL, 0) - 1, -1):
        step = history.steps + i
        if step.video == new.video and (start_of(step) <= time <= end_of(step) or 0 != new.play == step.play):
            return i
    for i in range(max(at - 1, 0), min(at + (not splits(history, at, new)), history.length)):
        step = history.steps + i
        if step.video == new.video and max(time - end_of(step), start_of(step) - time) <= (
                history.publisher.max_gap * 1000):
            return i
    return -1


cdef inline Step step_for(int32_t video, const Event* event) noexcept nogil:
    cdef Step step
    step.video, step.flags = video, AUTOPLAYED if event.autoplay else 0
    step.play = <uint16_t>event.play or event.play != 0
    step.progress = 0 if isnan(event.progress) else <uint8_t>(event.progress * 100 + 1.5)
    set_times(&step, milliseconds(event.time), milliseconds(event.time))
    return step


cdef void add_view(State* s, int32_t video, const Event* event) noexcept nogil:
    """A play by nobody. Its heartbeats cannot be told from other plays, so it has no outcome."""
    cdef Step step = step_for(video, event)
    cdef Play* play = queue_play(s, video, event.time)
    play.weight, play.is_first = weight_of(&step), True


cdef void add_play(State* s, Viewer* viewer, int32_t video, const Event* event) noexcept nogil:
    """Queues up to PLAYS_PER_EVENT plays."""
    cdef Step new = step_for(video, event)
    cdef Publisher* publisher = s.publishers + viewer.id.publisher
    cdef History history = History(steps_of(s, viewer), viewer.rows[<int>VIEWER_HISTORY].length, viewer,
                                   publisher)
    cdef int32_t at = history.length, own, trail_start = max(history.length - TRAIL, 0)
    cdef double duration = s.videos[video].duration
    while at > trail_start and start_of(history.steps + at - 1) > start_of(&new):
        at -= 1
    own = step_of(&history, at, &new)
    if (trail_start or viewer.id.flags & SHORTENED) and (at if own < 0 else own) < trail_start + REACH:
        return  # too late: to make so many links anew would let one event cost as much as hundreds
    if own >= 0:
        continue_play(s, &history, own, &new)
        return
    if duration:
        publisher.usual_duration = publisher.usual_duration or duration
        publisher.usual_duration += (duration - publisher.usual_duration) / <double>DURATION_MEMORY
    start_play(s, &history, at, new, event)
    trim_history(s, viewer)
