import json
import uuid
from datetime import UTC, datetime
from types import MappingProxyType

import numpy as np
import pandas as pd
import pytest

from stream_app import CowatchError
from stream_app.events import encode_events, events_of
from stream_app.settings import EventSettings

NOW = 1_700_000_000
PLAY = {"viewer_id": "u", "video_id": "7", "timestamp": NOW, "publisher_id": "default"}


def read(events, **settings):
    batch, rejections = events_of(events, EventSettings(**settings), NOW)
    return [json.loads(value[: value.rindex(b",")] + b"}") for value in encode_events(batch)], dict(
        rejections
    )


def test_dicts_are_read_as_messages_are(decode):
    events = [
        PLAY | {"progress": 0.5, "context": {"country": "NZ", "autoplay": True}},
        PLAY | {"timestamp": NOW + 301},
        {"type": "impression", "viewer_id": None, "videos": ["a", 8], "timestamp": "2023-01-01T00:00:00Z"},
        PLAY | {"is_ad": True},
        {"video_id": "a", "timestamp": NOW},
    ]
    expected, _, reasons = decode(*events, now=NOW)
    assert read(iter(events)) == (expected, reasons)
    assert (len(expected), list(reasons)) == (2, [1, 4])


@pytest.mark.parametrize(
    "change",
    [
        {"video_id": np.int64(7), "viewer_id": np.str_("u"), "timestamp": np.float64(NOW)},
        {"timestamp": np.datetime64(NOW * 10**9, "ns")},
        {"timestamp": datetime.fromtimestamp(NOW, UTC)},
        {"timestamp": pd.Timestamp(NOW, unit="s")},
        {"progress": np.float32("nan"), "publisher_id": float("nan"), "play_id": pd.NA},
    ],
)
def test_a_dict_may_hold_the_types_of_numpy_and_pandas(change):
    assert read([PLAY | change, MappingProxyType(PLAY)]) == ([PLAY, PLAY], {})


def test_nested_values_may_be_of_those_types_too():
    viewer = uuid.uuid4()
    shown = {
        "type": "impression",
        "viewer_id": viewer,
        "videos": np.array([3, 4]),
        "context": {"autoplay": np.True_},
    }
    (event,), _ = read([PLAY | shown])
    assert (event["viewer_id"], event["videos"], event["context"]) == (
        str(viewer),
        ["3", "4"],
        {"autoplay": True},
    )


def test_a_data_frame_is_read_as_a_file_is():
    frame = pd.DataFrame(
        {"user": "u", "item_id": [7, None, 7], "ts": pd.Timestamp(NOW, unit="s")}, index=[5, 9, 2]
    )
    assert read(frame) == ([PLAY, PLAY], {1: "no video_id"})


def test_each_call_goes_by_its_own_settings():
    event = {"who": "u", "video_id": 7, "timestamp": NOW}
    assert read([event], viewer_id="who") == ([PLAY], {})
    assert read([event]) == ([], {0: "no viewer_id"})


def test_no_events_are_no_error():
    assert read([]) == read(pd.DataFrame()) == ([], {})


def test_what_is_no_event_is_refused():
    assert read([None, PLAY, "text"]) == ([PLAY], {0: "not an object", 2: "not an object"})
    for wrong in (PLAY, "events.csv", None):
        with pytest.raises(CowatchError, match="expected a list of events"):
            read(wrong)
