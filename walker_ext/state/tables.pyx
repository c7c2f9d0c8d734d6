"""Hands numpy's arrays to the kernels, and the kernels' layouts to numpy."""

from collections import namedtuple

import numpy as np

from cython.view cimport array


cdef Header header
cdef Publisher publisher
cdef Video video
cdef Viewer viewer
cdef Step step
cdef Feedback feedback
cdef Link link
cdef Outcomes outcomes
cdef Exposure exposure
cdef Play play
cdef Pick pick


def dtype_of(record, int rows=0):
    """Cython describes an array of Spans as a single one, and a struct of two floats as a complex number."""
    layout = memoryview(record).format.replace("T{I:at:I:length:}", f"({rows},2)I")
    for member, pair in {"outcome": outcomes, "outcomes": outcomes, "exposure": exposure}.items():
        fields = "".join([f"f:{name}:" for name in pair])
        layout = layout.replace(f"Zf:{member}:", f"T{{{fields}}}:{member}:")
    return np.asarray(array((1,), memoryview(record).itemsize, layout)).dtype


HEADER = dtype_of(<Header[:1]>&header)
PUBLISHER = dtype_of(<Publisher[:1]>&publisher, PUBLISHER_ROWS)
VIDEO = dtype_of(<Video[:1]>&video, VIDEO_ROWS)
VIEWER = dtype_of(<Viewer[:1]>&viewer, VIEWER_ROWS)
STEP = dtype_of(<Step[:1]>&step)
FEEDBACK = dtype_of(<Feedback[:1]>&feedback)
OUTCOMES = VIDEO["outcomes"]
LINK = dtype_of(<Link[:1]>&link)
PLAY = dtype_of(<Play[:1]>&play)
PICK = dtype_of(<Pick[:1]>&pick)

RowType = namedtuple("RowType", "head tail holds_slots")


def values(head, tail="V0"):
    """A row of any elements. One with tails needs heads of four bytes: see heap.pxd."""
    return RowType(np.dtype(head), np.dtype(tail), False)


def video_slots(tail="V0"):
    """A row whose heads are video slots: a video that is evicted leaves it, with its tail."""
    return RowType(np.dtype("i4"), np.dtype(tail), True)


ROW_TYPES = {
    "videos": {
        VideoRow.SHOWN: video_slots(),
        VideoRow.SHOWN_SIMILAR: video_slots(),
        VideoRow.LINKS: video_slots(LINK),
        VideoRow.TOP: video_slots("f4"),
        VideoRow.NEAR: video_slots(),
        VideoRow.ALIKE: video_slots("f4"),
        VideoRow.PINNED: video_slots(),
        VideoRow.BLOCKED: video_slots(),
        VideoRow.NEXT_EPISODE: video_slots(),
        VideoRow.PREVIOUS_EPISODE: video_slots(),
        VideoRow.NAME: values("u1"),
        VideoRow.RULES: values("u1"),
        VideoRow.COUNTRIES: values("u8"),
        VideoRow.TAGS: values("u8"),
        VideoRow.ATTRIBUTES: values([("key", "u8"), ("value", "u8")]),
        VideoRow.AUDIENCE: values("u4", "f4"),
        VideoRow.LINK_OUTCOMES: video_slots(OUTCOMES),
    },
    "publishers": {
        PublisherRow.SHOWN_TRENDING: video_slots(),
        PublisherRow.TRENDING: video_slots(),
        PublisherRow.MEMBERS: video_slots(),
        PublisherRow.NEGATIVE_TABLE: video_slots(),
        PublisherRow.PUBLISHER_NAME: values("u1"),
        PublisherRow.PUBLISHER_AUDIENCE: values("u4", "f4"),
        PublisherRow.LIST_NETWORK: values("f4"),
        PublisherRow.HISTORY_NETWORK: values("f4"),
        PublisherRow.BEST_BY_TAG: video_slots("u4"),
        PublisherRow.TRIALS: video_slots(),
    },
    "viewers": {  # eviction does not visit these, so a slot in them may be stale: see viewers/history.pxd
        ViewerRow.VIEWER_HISTORY: values(STEP),
        ViewerRow.VIEWER_FEEDBACK: values(FEEDBACK),
        ViewerRow.LINKED_IDS: values("u8"),
    },
}
for table, count in ("videos", VIDEO_ROWS), ("publishers", PUBLISHER_ROWS), ("viewers", VIEWER_ROWS):
    if sorted(ROW_TYPES[table]) != list(range(count)):
        raise ImportError(f"ROW_TYPES needs an entry for each row of the {table} in tables.pxd")
    ROW_TYPES[table] = dict(sorted(ROW_TYPES[table].items()))

_half_lives = [half_life(scale) for scale in range(VIEW_SCALES)]
HALF_LIVES = tuple(_half_lives[:SCALES])  # of links
SLOW_SCALE = SLOW
EPOCH_SECONDS = EPOCH
CHOICES_PER_VIDEO = WALKED

_fade = np.exp2(-np.minimum(np.arange(FADE_EPOCHS)[:, None] * EPOCH / np.array(_half_lives), 64))
_fade = np.where(_fade > 2.0**-64, _fade, 0).astype(np.float32)  # no denormals: they are slow


cdef void* address(values):
    return <void*><size_t>values.ctypes.data


cdef Directory directory(SlotCounts* counts, records, buckets, free):
    return Directory(counts, <uint64_t*>address(buckets), <int32_t*>address(free), <char*>address(records),
                     records.itemsize)


cdef class Tables:
    """Pointers to arrays that are reserved at their limits, and so never move."""

    def __init__(self, dict arrays):
        cdef State* s = &self.state
        self.arrays = dict(arrays)
        s.header = <Header*>address(arrays["header"])
        s.heap = <char*>address(arrays["heap"])
        s.publishers = <Publisher*>address(arrays["publishers"])
        s.videos = <Video*>address(arrays["videos"])
        s.viewers = <Viewer*>address(arrays["viewers"])
        s.video_directory = directory(
            &s.header.videos, arrays["videos"], arrays["video_buckets"], arrays["free_videos"])
        s.viewer_directory = directory(
            &s.header.viewers, arrays["viewers"], arrays["viewer_buckets"], arrays["free_viewers"])
        s.plays = <Play*>address(arrays["plays"])
        s.max_plays = len(arrays["plays"])
        s.due = <int32_t*>address(arrays["due"])
        s.active = <int32_t*>address(arrays["active"])
        s.walk_rows = <Row*>address(arrays["walk_rows"])
        s.walk_choices = <Choice*>address(arrays["walk_choices"])
        s.inputs = <float*>address(arrays["inputs"])
        s.outputs = <float*>address(arrays["outputs"])
        s.rates = <float*>address(arrays["rates"])
        s.negative_counts = <int32_t*>address(arrays["negative_counts"])
        s.biases = <float*>address(arrays["biases"])
        s.dimensions = arrays["inputs"].shape[1]
        s.fade = <const float*>address(_fade)

    @property
    def plays(self):
        """Plays that wait to be counted."""
        return self.state.header.plays

    @property
    def due(self):
        """Videos whose lists wait to be ranked."""
        return self.state.header.due

    @property
    def active(self):
        """Publishers with news since the last tick."""
        return self.state.header.active

    @property
    def heap_top(self):
        return self.state.header.heap_top

    @property
    def heap_free(self):
        return self.state.header.heap_free
