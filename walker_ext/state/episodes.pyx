"""The rows that join an episode to its next and previous ones."""

from walker_ext.state.heap cimport slots_of, write_slots
from walker_ext.state.tables cimport *


def link_episodes(Tables tables, int kind, const int32_t[::1] videos, const int32_t[::1] targets):
    """Have each video's row of that kind hold its target, or nothing for -1."""
    cdef State* s = &tables.state
    cdef Video* video
    cdef Py_ssize_t i
    cdef bint is_awaited
    for i in range(videos.shape[0]):
        video = s.videos + videos[i]
        if (slots_of(s, video.rows[kind])[0] if video.rows[kind].length else -1) == targets[i]:
            continue
        write_slots(s, video.rows + kind, &targets[i], targets[i] >= 0)
        if kind != NEXT_EPISODE:
            continue
        video.departures = video.departures_to_next = 0
        if not video.id.flags & UNAVAILABLE:
            # The first lists of a catalogue that is being loaded keep to the tick's budget.
            is_awaited = video.born > 0 or video.rows[<int>SHOWN].length > 0
            make_due(s, videos[i], URGENT if is_awaited else 0)
