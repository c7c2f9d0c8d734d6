"""Keeps each viewer's history within its length and its age, and true to the videos' slots."""

from libc.stdint cimport uint8_t
from libc.string cimport memmove, memset

from walker_ext.simd cimport below, scramble
from walker_ext.state.heap cimport resize


cdef enum:
    CELLS = 20480  # of a hash table, half full with the two longest histories that a login can merge


cdef void drop_evicted(State* s, Viewer* viewer) noexcept nogil:
    """Call before writing to a viewer's rows. Eviction does not visit them, so they catch up here."""
    cdef Step* steps = steps_of(s, viewer)
    cdef Feedback* feedback = feedback_of(s, viewer)
    cdef uint32_t i
    if viewer.evictions != s.header.evictions:
        for i in range(viewer.rows[<int>VIEWER_HISTORY].length):
            steps[i].video = steps[i].video if is_live(s, viewer, steps[i].video) else -1
        for i in range(viewer.rows[<int>VIEWER_FEEDBACK].length):
            feedback[i].video = feedback[i].video if is_live(s, viewer, feedback[i].video) else -1
    viewer.evictions, viewer.serial = s.header.evictions, s.header.serial


cdef void remove_elements(State* s, Span* row, uint32_t first, uint32_t count, size_t size) noexcept nogil:
    cdef char* start = <char*>heads(s, row[0])
    memmove(start + first * size, start + (first + count) * size, (row.length - first - count) * size)
    memset(start + (row.length - count) * size, 0, count * size)  # what was dropped must not reach a snapshot
    resize(s, row, row.length - count, size, 0)


cdef uint32_t least_needed(Step* steps, uint32_t length) noexcept nogil:
    """The oldest step before the trail whose video is gone or was played again; else the oldest of all."""
    cdef short newest[CELLS]  # by hash of the video: its latest step, plus one
    cdef uint32_t cells = 2 * length, cell, chosen = 0
    cdef int32_t at, heir = -1
    cdef int64_t today = start_of(steps + length - 1) - LOOP_SPAN  # those steps show loops
    memset(newest, 0, 2 * cells)
    for at in range(<int32_t>length - 1, -1, -1):
        cell = below(scramble(steps[at].video), cells)
        while newest[cell] and steps[newest[cell] - 1].video != steps[at].video:
            cell = (cell + 1) % cells
        if at + TRAIL < <int32_t>length and (
                steps[at].video < 0 or newest[cell] and start_of(steps + at) < today):
            chosen, heir = at, newest[cell] - 1
        newest[cell] = newest[cell] or at + 1
    if heir >= 0 and (is_finished(steps + chosen) or steps[chosen].flags & FINISHED_BEFORE):
        steps[heir].flags |= FINISHED_BEFORE
    return chosen


cdef void trim_history(State* s, Viewer* viewer) noexcept nogil:
    """Drop steps until the history is within its publisher's limit. O(history) for each."""
    cdef Span* row = viewer.rows + <int>VIEWER_HISTORY
    while row.length > <uint32_t>s.publishers[viewer.id.publisher].history_size:
        remove_elements(s, row, least_needed(steps_of(s, viewer), row.length), 1, sizeof(Step))
        viewer.id.flags |= SHORTENED


def expire(Tables tables, int32_t start, int32_t stop, uint8_t[::1] emptied):
    """Drop what is too old from the viewers [start:stop], and mark those who have nothing newer."""
    cdef State* s = &tables.state
    cdef Viewer* viewer
    cdef double oldest
    cdef uint32_t count
    cdef int32_t slot, i
    with nogil:
        for slot in range(start, stop):
            viewer = s.viewers + slot
            if viewer.id.publisher < 0:
                continue
            oldest = s.publishers[viewer.id.publisher].clock - s.publishers[viewer.id.publisher].history_age
            emptied[slot] = viewer.id.latest < oldest
            count = 0
            while (count < viewer.rows[<int>VIEWER_HISTORY].length
                   and end_of(steps_of(s, viewer) + count) < oldest * 1000):
                count += 1
            if count:
                remove_elements(s, viewer.rows + <int>VIEWER_HISTORY, 0, count, sizeof(Step))
            for i in range(<int32_t>viewer.rows[<int>VIEWER_FEEDBACK].length - 1, -1, -1):
                if feedback_of(s, viewer)[i].second < oldest:
                    remove_elements(s, viewer.rows + <int>VIEWER_FEEDBACK, i, 1, sizeof(Feedback))


def read_history(Tables tables, int32_t slot):
    """A viewer's plays, oldest first, each as (video, progress or None, epoch seconds)."""
    cdef const State* s = &tables.state
    cdef const Viewer* viewer = s.viewers + slot
    cdef const Publisher* publisher = s.publishers + viewer.id.publisher
    cdef const Step* step
    cdef uint32_t i
    plays = []
    for i in range(viewer.rows[<int>VIEWER_HISTORY].length):
        step = steps_of(s, viewer) + i
        if is_live(s, viewer, step.video) and end_of(step) / 1e3 >= publisher.clock - publisher.history_age:
            progress = (step.progress - 1) / 100.0 if step.progress else None
            plays.append((step.video, progress, start_of(step) / 1000.0))
    return plays


cdef inline int32_t moved(const Viewer* viewer, int32_t video, const int32_t* moves,
                          const uint32_t* serials) noexcept nogil:
    return moves[video] - 1 if video >= 0 and 0 < serials[video] <= viewer.serial else -1


def renumber_histories(Tables tables, const int32_t[::1] viewers, const int32_t[::1] moves,
                       const uint32_t[::1] serials):
    """Point viewers copied from another shard at their videos here. `serials` are those there, by slot."""
    cdef State* s = &tables.state
    cdef Viewer* viewer
    cdef Step* steps
    cdef Feedback* feedback
    cdef Py_ssize_t i, j
    for i in range(viewers.shape[0]):
        viewer = s.viewers + viewers[i]
        steps, feedback = steps_of(s, viewer), feedback_of(s, viewer)
        for j in range(viewer.rows[<int>VIEWER_HISTORY].length):
            steps[j].video = moved(viewer, steps[j].video, &moves[0], &serials[0])
        for j in range(viewer.rows[<int>VIEWER_FEEDBACK].length):
            feedback[j].video = moved(viewer, feedback[j].video, &moves[0], &serials[0])
        viewer.evictions, viewer.serial = s.header.evictions, s.header.serial
