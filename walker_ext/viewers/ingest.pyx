"""Takes in a batch of events: finds or makes each one's viewer and video, and passes it on by its type."""

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from walker_ext.simd cimport prefetch, prefetch_bytes
from walker_ext.state.directory cimport find, hash_of, insert
from walker_ext.state.slots cimport add_video
from walker_ext.state.tables cimport *
from walker_ext.viewers.event cimport *
from walker_ext.viewers.feedback cimport add_impression, add_verdict, forget_video, identify
from walker_ext.viewers.history cimport drop_evicted, steps_of
from walker_ext.viewers.trails cimport add_play, add_view


cpdef enum Stop:
    DONE
    NO_PUBLISHER
    VIDEOS_FULL
    VIEWERS_FULL
    PLAYS_FULL

cdef enum:
    AHEAD = 4  # events between the stages of prefetching
    PLAYS_PER_EVENT = 2 * (TRAIL + 3)  # at most: a late one takes back a whole trail, and adds it again


cdef inline Viewer* open_viewer(State* s, int32_t slot, int32_t publisher, uint64_t key,
                                double time) noexcept nogil:
    """Ready to be written to. A slot of -1 makes a new viewer."""
    if slot < 0:
        slot = insert(&s.viewer_directory, publisher, key)
        s.publishers[publisher].viewers += 1
    drop_evicted(s, s.viewers + slot)
    s.viewers[slot].id.latest = max(s.viewers[slot].id.latest, time)
    return s.viewers + slot


cdef Stop take_event(State* s, const Event* event, int32_t publisher, const uint64_t* shown, int64_t count,
                     int32_t* video) noexcept nogil:
    cdef const SlotCounts* viewers = &s.header.viewers
    cdef bint is_login = event.type == IDENTIFY_EVENT and event.viewer and 0 != event.previous != event.viewer
    cdef int32_t slot, previous, needed
    cdef Viewer* viewer
    if publisher < 0:
        return NO_PUBLISHER
    if s.header.plays + PLAYS_PER_EVENT > s.max_plays:
        return PLAYS_FULL
    is_login = is_login and viewers.limit > 1
    slot = find(&s.viewer_directory, publisher, event.viewer) if event.viewer else 0
    previous = find(&s.viewer_directory, publisher, event.previous) if is_login else 0
    needed = (slot < 0) + (previous < 0)
    if viewers.used - viewers.free + needed > viewers.limit:
        return VIEWERS_FULL
    if event.type == PLAY_EVENT or event.viewer and event.type in (LIKE_EVENT, DISLIKE_EVENT):
        video[0] = add_video(s, publisher, event.video)
        if video[0] < 0:
            return VIDEOS_FULL

    s.publishers[publisher].events += 1
    if not event.viewer:
        if event.type == PLAY_EVENT:
            add_view(s, video[0], event)
        return DONE
    viewer = open_viewer(s, slot, publisher, event.viewer, event.time)
    if event.type == PLAY_EVENT:
        add_play(s, viewer, video[0], event)
    elif event.type == IMPRESSION_EVENT:
        add_impression(s, viewer, shown, count, event.time)
    elif event.type in (LIKE_EVENT, DISLIKE_EVENT):
        add_verdict(s, viewer, video[0], event)
    elif event.type == FORGET_EVENT:
        video[0] = find(&s.video_directory, publisher, event.video)
        if video[0] >= 0:
            forget_video(s, viewer, video[0], event.time)
    elif is_login:
        identify(s, viewer, open_viewer(s, previous, publisher, event.previous, event.time))
    return DONE


cdef inline const uint64_t* first_bucket(const Directory* d, int32_t publisher, uint64_t key) noexcept nogil:
    return d.buckets + (hash_of(publisher, key) & d.counts.mask)


cdef inline void prefetch_stage(const State* s, const Event* event, int32_t publisher,
                                int stage) noexcept nogil:
    """From stage 2 down to 0: the buckets, their records, and the viewer's trail."""
    cdef const uint64_t* viewer_bucket = first_bucket(&s.viewer_directory, publisher, event.viewer)
    cdef const uint64_t* video_bucket = first_bucket(&s.video_directory, publisher, event.video)
    cdef const Viewer* viewer = s.viewers + <uint32_t>viewer_bucket[0] - 1 if stage < 2 else NULL
    cdef uint32_t length, trail
    if stage == 2:
        prefetch(viewer_bucket)
        prefetch(video_bucket)
    elif stage == 1:
        prefetch_bytes(viewer, sizeof(Viewer))
        prefetch(s.videos + <uint32_t>video_bucket[0] - 1)
        prefetch(&s.videos[<uint32_t>video_bucket[0] - 1].duration)
    elif viewer_bucket[0]:  # seldom it is another viewer's, and the prefetch is wasted
        length = viewer.rows[<int>VIEWER_HISTORY].length
        trail = min(length, TRAIL)
        prefetch(steps_of(s, viewer))
        prefetch_bytes(steps_of(s, viewer) + length - trail, trail * sizeof(Step))


def follow(Tables tables, const Event[::1] events, const int32_t[::1] publishers, tuple impressions,
           int32_t[:, ::1] born):
    """Take in events until something is in the way.

    `publishers` gives the slot for each of the batch's, or -1. `impressions` is what `HashedEvents.shown`
    gives. `born` gets (slot, event) for each new video. Returns the number of events taken, why it
    stopped, and the number of new videos.
    """
    cdef State* s = &tables.state
    cdef const uint64_t[::1] shown = impressions[0]
    cdef const int64_t[::1] offsets = impressions[1]
    cdef Stop why = DONE
    cdef const Event* coming
    cdef Py_ssize_t at = 0, stop = events.shape[0]
    cdef int32_t video = -1, births = 0, stage
    cdef int64_t count
    cdef uint32_t serial
    with nogil:
        while at < stop:
            for stage in range(3):
                coming = &events[min(at + (1 + stage) * AHEAD, stop - 1)]
                prefetch_stage(s, coming, publishers[coming.publisher], stage)
            serial, count = s.header.serial, offsets[at + 1] - offsets[at]
            why = take_event(s, &events[at], publishers[events[at].publisher],
                             &shown[offsets[at]] if count else NULL, count, &video)
            if why != DONE:
                break
            if serial != s.header.serial:
                born[births, 0], born[births, 1] = video, at
                births += 1
            at += 1
    return at, why, births
