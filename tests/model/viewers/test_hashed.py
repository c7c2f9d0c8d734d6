from itertools import pairwise

import numpy as np

from stream_app.events import events_of
from stream_app.model.ids import hash_id
from stream_app.model.viewers.hashed import HashedEvents, PackedIds
from stream_app.settings import EventSettings
from walker_ext.viewers.event import EventType


def hashed(*events):
    batch, rejections = events_of(
        [{"viewer_id": "u", "timestamp": 1} | one for one in events], EventSettings(), 1
    )
    assert not rejections
    return HashedEvents.of(batch)


def lists(events):
    hashes, offsets = events.shown()
    return [hashes[start:end].tolist() for start, end in pairwise(offsets)]


def test_a_row_has_its_type_and_its_earlier_viewer():
    rows = hashed(
        {"video_id": "a"},
        {"type": "like", "video_id": "a", "viewer_id": None},
        {"type": "identify", "previous_id": "cookie", "video_id": "a"},
    ).rows
    assert rows[["type", "viewer", "video", "previous"]].tolist() == [
        (EventType.PLAY_EVENT, hash_id("u"), hash_id("a"), 0),
        (EventType.LIKE_EVENT, 0, hash_id("a"), 0),
        (EventType.IDENTIFY_EVENT, hash_id("u"), 0, hash_id("cookie")),
    ]


def test_what_was_shown_survives_slicing_joining_and_packing():
    events = hashed(
        *({"type": "impression", "videos": ids} for ids in (["b", "é"], [], ["c"])), {"video_id": "a"}
    )
    expected = [[hash_id("b"), hash_id("é")], [], [hash_id("c")], []]
    assert lists(events) == expected
    joined = HashedEvents.join([events[np.array([3, 2, 0])], events[1:3]])
    assert lists(joined) == [expected[row] for row in (3, 2, 0, 1, 2)]
    assert lists(HashedEvents(joined.rows, joined.publishers, PackedIds.read(joined.videos.text))) == lists(
        joined
    )
    assert lists(events[3:]) == [[]]
