"""The life of a slot: finding, making and freeing videos and viewers, and their rows as Python sees them."""

from libc.stdint cimport uint32_t
from libc.string cimport memcpy, memset

from walker_ext.state.directory cimport find, insert, is_full, remove
from walker_ext.graph.links cimport count_edges, refill_choices
from walker_ext.state.heap cimport heads, resize, slots_of, tails, weights_of
from walker_ext.graph.popularity cimport enter_pool
from walker_ext.simd cimport draw
from walker_ext.state.tables cimport *

from walker_ext.state.tables import ROW_TYPES
from walker_ext.state.tables import PublisherRow as PublisherKind
from walker_ext.state.tables import VideoRow as VideoKind
from walker_ext.state.tables import ViewerRow as ViewerKind


ctypedef struct Element:  # an entry of ROW_TYPES, for use without the GIL
    size_t head
    size_t tail
    bint holds_slots

cdef Element video_elements[<int>VIDEO_ROWS]
cdef Element publisher_elements[<int>PUBLISHER_ROWS]
cdef Element viewer_elements[<int>VIEWER_ROWS]


cdef void fill_elements(Element* elements, str table):
    for kind, row in ROW_TYPES[table].items():
        elements[<int>kind] = Element(row.head.itemsize, row.tail.itemsize, row.holds_slots)


fill_elements(video_elements, "videos")
fill_elements(publisher_elements, "publishers")
fill_elements(viewer_elements, "viewers")


cdef Span* row_of(State* s, int32_t slot, kind, Element* element) except NULL:
    """The row of that video, publisher or viewer: the enum that `kind` is of says which."""
    cdef int number = kind
    if type(kind) is VideoKind:
        element[0] = video_elements[number]
        return s.videos[slot].rows + number
    if type(kind) is PublisherKind:
        element[0] = publisher_elements[number]
        return s.publishers[slot].rows + number
    if type(kind) is ViewerKind:
        element[0] = viewer_elements[number]
        return s.viewers[slot].rows + number
    raise TypeError(f"{kind!r} is no VideoRow, PublisherRow or ViewerRow")


cdef void free_rows(State* s, Span* rows, const Element* elements, int count) noexcept nogil:
    cdef int kind
    for kind in range(count):
        resize(s, rows + kind, 0, elements[kind].head, elements[kind].tail)


cdef int32_t add_video(State* s, int32_t publisher, uint64_t key) noexcept nogil:
    """The slot of that video, made if need be; -1 if a limit is in the way."""
    cdef Publisher* owner = s.publishers + publisher
    cdef Span* members = owner.rows + <int>MEMBERS
    cdef Span* table = owner.rows + <int>NEGATIVE_TABLE
    cdef int32_t slot = find(&s.video_directory, publisher, key), entries = 0
    cdef uint64_t random = key ^ owner.random
    cdef size_t i, d = s.dimensions
    if slot >= 0 or is_full(&s.video_directory) or members.length >= <uint32_t>owner.max_videos:
        return slot
    slot = insert(&s.video_directory, publisher, key)
    s.header.serial += 1
    s.videos[slot].serial = s.header.serial
    resize(s, members, members.length + 1, 4, 0)
    slots_of(s, members[0])[members.length - 1] = slot
    while table.length < NEGATIVES_PER_VIDEO * members.length:
        resize(s, table, table.length + 1, 4, 0)
        slots_of(s, table[0])[table.length - 1] = slot
        entries += 1
    add_negatives(s, slot, entries)
    enter_pool(s, slot)
    for i in range(d):
        s.inputs[slot * d + i] = <int32_t>draw(&random) * (0.2 / 2147483648.0)
    return slot


def add_videos(Tables tables, int32_t publisher, const uint64_t[::1] keys, int32_t[::1] slots):
    """Find or make videos that no event brought. Stops at a limit, and returns how many it did."""
    cdef State* s = &tables.state
    cdef Py_ssize_t i
    for i in range(keys.shape[0]):
        slots[i] = add_video(s, publisher, keys[i])
        if slots[i] < 0:
            return i
        if not s.videos[slots[i]].id.latest:
            s.videos[slots[i]].id.latest = s.publishers[publisher].clock
    return keys.shape[0]


def claim_slots(Tables tables, bint of_viewers, int32_t publisher, const uint64_t[::1] keys,
                int32_t[::1] slots):
    """Blank records, to copy another shard's into. The limit must leave room for them."""
    cdef State* s = &tables.state
    cdef Directory* directory = &s.viewer_directory if of_viewers else &s.video_directory
    cdef Py_ssize_t i
    for i in range(keys.shape[0]):
        slots[i] = insert(directory, publisher, keys[i])


def find_videos(Tables tables, int32_t publisher, const uint64_t[::1] keys, int32_t[::1] slots):
    """-1 where there is none."""
    cdef Py_ssize_t i
    for i in range(keys.shape[0]):
        slots[i] = find(&tables.state.video_directory, publisher, keys[i])


def find_viewer(Tables tables, int32_t publisher, uint64_t key):
    return find(&tables.state.viewer_directory, publisher, key)


def free_videos(Tables tables, const int32_t[::1] slots):
    """Nothing may point to these any more: `renumber` comes first, unless their publisher goes too."""
    cdef State* s = &tables.state
    cdef Py_ssize_t i
    cdef size_t slot, d = s.dimensions
    with nogil:
        for i in range(slots.shape[0]):
            slot = slots[i]
            count_edges(s, s.videos + slot, -1)
            free_rows(s, s.videos[slot].rows, video_elements, VIDEO_ROWS)
            refill_choices(s, slot)
            memset(s.inputs + slot * d, 0, 4 * d)
            memset(s.outputs + slot * d, 0, 4 * d)
            memset(s.rates + 2 * slot, 0, 8)
            s.negative_counts[slot] = 0
            remove(&s.video_directory, slot)
            s.header.evictions += 1


def free_viewers(Tables tables, const int32_t[::1] slots):
    cdef State* s = &tables.state
    cdef Py_ssize_t i
    with nogil:
        for i in range(slots.shape[0]):
            s.publishers[s.viewers[slots[i]].id.publisher].viewers -= 1
            free_rows(s, s.viewers[slots[i]].rows, viewer_elements, VIEWER_ROWS)
            remove(&s.viewer_directory, slots[i])


cdef bint has_moves(const State* s, Span row, const int32_t* moves) noexcept nogil:
    cdef const int32_t* slots = slots_of(s, row)
    cdef int32_t moved = 0
    cdef size_t i
    for i in range(row.length):
        moved |= moves[slots[i]]
    return moved != 0


cdef void renumber_row(State* s, Span* row, size_t tail, const int32_t* moves) noexcept nogil:
    cdef size_t i, kept = 0
    cdef int32_t* slots = slots_of(s, row[0])
    cdef char* payload = <char*>tails(s, row[0], tail)
    cdef int32_t move
    for i in range(row.length):
        move = moves[slots[i]]
        if move >= 0:
            slots[kept] = move - 1 if move else slots[i]
            if kept < i:
                memcpy(payload + kept * tail, payload + i * tail, tail)
            kept += 1
    resize(s, row, kept, 4, tail)


cdef void renumber_video(State* s, int32_t slot, const int32_t* moves, bint lists_only) noexcept nogil:
    cdef Video* video = s.videos + slot
    cdef int kind
    for kind in range(<int>VIDEO_ROWS):
        if not video_elements[kind].holds_slots or lists_only and kind not in (SHOWN, SHOWN_SIMILAR):
            continue
        if not has_moves(s, video.rows[kind], moves):
            continue
        if kind == LINKS:
            count_edges(s, video, -1)
        renumber_row(s, video.rows + kind, video_elements[kind].tail, moves)
        if kind == LINKS:
            count_edges(s, video, 1)
        elif kind == TOP:
            refill_choices(s, slot)
        elif kind in (SHOWN, SHOWN_SIMILAR):
            make_due(s, slot, URGENT | FORCED)


def renumber(Tables tables, int32_t publisher, const int32_t[::1] moves, bint lists_only=False):
    """Rewrite a publisher's rows of slots. `moves[slot]` is 0 to stay, -1 to go, or the new slot plus one.

    A published list that held any video with a move is due again at once. O(what the publisher stores).
    """
    cdef State* s = &tables.state
    cdef Publisher* owner = s.publishers + publisher
    cdef uint32_t i
    cdef int kind
    with nogil:
        for kind in range(<int>PUBLISHER_ROWS):
            if not publisher_elements[kind].holds_slots or lists_only and kind != SHOWN_TRENDING:
                continue
            if has_moves(s, owner.rows[kind], &moves[0]):
                renumber_row(s, owner.rows + kind, publisher_elements[kind].tail, &moves[0])
                if kind == SHOWN_TRENDING:
                    owner.flags |= FORCED
        for i in range(owner.rows[<int>MEMBERS].length):
            renumber_video(s, slots_of(s, owner.rows[<int>MEMBERS])[i], &moves[0], lists_only)
        make_active(s, publisher)


def write_row(Tables tables, int32_t slot, kind, bytes head, bytes tail=b""):
    """Replace a row. An empty `head` frees it."""
    cdef State* s = &tables.state
    cdef Element element
    cdef Span* row = row_of(s, slot, kind, &element)
    if len(head) // element.head * element.tail != <size_t>len(tail):
        raise ValueError("a row needs one tail for each head")
    resize(s, row, len(head) // element.head, element.head, element.tail)
    memcpy(heads(s, row[0]), <char*>head, row.length * element.head)
    if element.tail:
        memcpy(tails(s, row[0], element.tail), <char*>tail, len(tail))


def read_row(Tables tables, int32_t slot, kind):
    """A copy of a row's heads and of its tails."""
    cdef State* s = &tables.state
    cdef Element element
    cdef Span row = row_of(s, slot, kind, &element)[0]
    return ((<char*>heads(s, row))[:row.length * element.head],
            (<char*>tails(s, row, element.tail))[:row.length * element.tail])


def gather_rows(Tables tables, const int32_t[::1] videos, int kind, int32_t[::1] out):
    """Write those videos' rows of slots one after another."""
    cdef Py_ssize_t i, at = 0
    cdef Span row
    for i in range(videos.shape[0]):
        row = tables.state.videos[videos[i]].rows[kind]
        if row.length:
            memcpy(&out[at], heads(&tables.state, row), 4 * row.length)
        at += row.length


def write_alike(Tables tables, const int32_t[::1] videos, const int32_t[:, ::1] neighbors,
                const float[:, ::1] scores):
    """-1 pads `neighbors`."""
    cdef State* s = &tables.state
    cdef Span* row
    cdef Py_ssize_t i, j, n
    for i in range(videos.shape[0]):
        row, n = s.videos[videos[i]].rows + <int>ALIKE, 0
        resize(s, row, neighbors.shape[1], 4, 4)
        for j in range(neighbors.shape[1]):
            slots_of(s, row[0])[n], weights_of(s, row[0])[n] = neighbors[i, j], scores[i, j]
            n += neighbors[i, j] >= 0
        resize(s, row, n, 4, 4)


def read_alike(Tables tables, const int32_t[::1] videos, int32_t[:, ::1] neighbors, float[:, ::1] scores):
    """Leaves the padding as it is."""
    cdef State* s = &tables.state
    cdef Span row
    cdef Py_ssize_t i, j
    for i in range(videos.shape[0]):
        row = s.videos[videos[i]].rows[<int>ALIKE]
        for j in range(min(row.length, neighbors.shape[1])):
            neighbors[i, j], scores[i, j] = slots_of(s, row)[j], weights_of(s, row)[j]
