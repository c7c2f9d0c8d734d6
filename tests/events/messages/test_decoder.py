import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_app.events import EventDecoder, encode_events
from stream_app.settings import EventSettings

NOW = 1_800_000_000
GOOD = {"viewer_id": "u1", "video_id": "v1", "timestamp": 1_700_000_000.25, "publisher_id": "acme"}
FULL = GOOD | {
    "progress": 0.9,
    "play_id": "p1",
    "context": {"country": "US", "device": "tv", "autoplay": True, "variant": "b"},
}


def nested(levels):
    return json.dumps(GOOD)[:-1].encode() + b', "x": ' + b"[" * levels + b"]" * levels + b"}"


def test_every_field_comes_through_and_unknown_ones_are_ignored(decode):
    assert decode(FULL | {"duration": 60, "type": "pause", "ad": 1}, GOOD) == ([FULL, GOOD], [0, 1], {})


def test_no_messages_give_no_events(decode):
    assert decode() == decode(preset="segment") == ([], [], {})


def test_ids_are_text(decode):
    events, _, _ = decode(*(GOOD | {"video_id": video} for video in (7, "7", "007", 2**70, "null")))
    assert [event["video_id"] for event in events] == ["7", "7", "007", str(2**70), "null"]


@pytest.mark.parametrize("publisher", [{}, {"publisher_id": None}, {"publisher_id": ""}])
def test_the_publisher_has_a_default(decode, publisher):
    events, _, _ = decode({"viewer_id": "u", "video_id": "v", "timestamp": 5} | publisher, GOOD)
    assert [event["publisher_id"] for event in events] == ["default", "acme"]


@pytest.mark.parametrize(
    "written",
    [1_700_000_000_250, "1700000000.25", "2023-11-14T22:13:20.25Z", "2023-11-15T00:13:20.250+02:00"],
)
def test_times_are_seconds_milliseconds_or_iso(decode, written):
    assert decode(GOOD | {"timestamp": written}, GOOD)[0] == [GOOD, GOOD]


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (None, "empty message"),
        (b"", "empty message"),
        (b"{nope", "not JSON"),
        (b'{"viewer_id": "\xff"}', "not JSON"),
        (b"\0\0\0\0\1abc", "not JSON: for Avro, set events.schema_registry"),
        (b"[1]", "not a JSON object"),
        (b"null", "not a JSON object"),
        (b'{"timestamp": 1e999}', "a number is out of range"),
        (GOOD | {"timestamp": float("nan")}, "not JSON"),
        (GOOD | {"video_id": "\ud800"}, "not JSON"),
        pytest.param(GOOD | {"x": "x" * 70_000}, "larger than 65536 bytes", id="large"),
        pytest.param(nested(64), "nested deeper than 64 levels", id="deep"),
        pytest.param(b"[" * 60_000, "nested deeper than 64 levels", id="deeper"),
        ({"video_id": "v", "timestamp": 1}, "no viewer_id"),
        ({"viewer_id": "u", "timestamp": 1}, "no video_id"),
        ({"viewer_id": "u", "video_id": "v"}, "no timestamp"),
        (GOOD | {"video_id": ""}, "no video_id"),
        (GOOD | {"video_id": True}, "video_id is neither text nor a whole number"),
        (GOOD | {"video_id": 7.0}, "video_id is neither text nor a whole number"),
        (GOOD | {"viewer_id": ["u"]}, "viewer_id is neither text nor a whole number"),
        (GOOD | {"publisher_id": {}}, "publisher_id is neither text nor a whole number"),
        (GOOD | {"video_id": "v" * 513}, "video_id is longer than 512 characters"),
        (GOOD | {"video_id": "a\0b"}, "video_id holds a NUL character"),
        (GOOD | {"timestamp": True}, "timestamp is unreadable"),
        (GOOD | {"timestamp": "yesterday"}, "timestamp is unreadable"),
        (GOOD | {"timestamp": "inf"}, "timestamp is unreadable"),
        (GOOD | {"timestamp": 10**400}, "timestamp is unreadable"),
        (GOOD | {"timestamp": "NaN"}, "no timestamp"),
        (GOOD | {"timestamp": -1}, "timestamp is before 1970"),
        (GOOD | {"timestamp": "0001-01-01T00:00:00Z"}, "timestamp is before 1970"),
        (GOOD | {"timestamp": NOW + 301}, "timestamp is in the future"),
        (GOOD | {"timestamp": 253_402_300_799}, "timestamp is in the future"),
        (GOOD | {"timestamp": 1e18}, "timestamp is in the future"),
        (
            GOOD | {"timestamp": "01/02/2024"},
            "timestamp could have the day or the month first: set events.time_format",
        ),
    ],
)
def test_a_bad_message_gets_its_reason_and_spoils_no_other(decode, message, reason):
    assert decode(FULL, message, GOOD) == ([FULL, GOOD], [0, 2], {1: reason})
    assert decode(message) == ([], [], {0: reason})


def test_what_is_just_within_the_limits_is_accepted(decode):
    brackets = GOOD | {"x": '\\"[{' * 500, "y": [{}] * 500}
    within = (nested(63), brackets, GOOD | {"video_id": "é" * 512}, GOOD | {"timestamp": NOW + 300})
    assert decode(*within)[1] == [0, 1, 2, 3]


@pytest.mark.parametrize(
    "viewer", [None, "", "null", "NULL", "undefined", "00000000-0000-0000-0000-000000000000", "guest"]
)
def test_a_placeholder_is_a_play_by_nobody(decode, viewer):
    assert decode(GOOD | {"viewer_id": viewer}, placeholders=("guest",))[0] == [GOOD | {"viewer_id": ""}]


@pytest.mark.parametrize(
    "extra", [{"progress": "lots"}, {"progress": -1}, {"progress": 90}, {"context": 3}, {"play_id": []}]
)
def test_an_unusable_optional_field_loses_no_event(decode, extra):
    assert decode(GOOD | extra)[0] == [GOOD]


def test_progress_in_another_unit_is_logged_once(caplog):
    decoder = EventDecoder(EventSettings())
    for _ in range(2):
        decoder.decode([json.dumps(GOOD | {"progress": 90}).encode()], NOW)
    assert caplog.text.count("events.progress_scale") == 1


PATHS = [
    "viewer_id",
    "video_id",
    "timestamp",
    "publisher_id",
    "progress",
    "play_id",
    "context",
    "country",
    "autoplay",
    "is_ad",
]
PATHS += ["userId", "event", "properties", "asset_id", "position", "total_length", "cowatch"]
ODD = [
    "",
    "null",
    "Video Content Started",
    "2024-01-31T10:00:00Z",
    "1/2/24 3:04 pm",
    "50%",
    "1,5",
    '{"country": 1}',
    "\ud800",
]
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8) | st.sampled_from(ODD),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(PATHS), inner, max_size=3),
    max_leaves=4,
)
documents = st.dictionaries(st.sampled_from(PATHS), values, max_size=3).map(
    lambda some: json.dumps(FULL | some).encode()
)
damaged = st.builds(
    lambda text, at, junk: text[:at] + junk + text[at + 1 :],
    documents,
    st.integers(0, 200),
    st.binary(max_size=3),
)
mappings = st.sampled_from([{}, {"preset": "segment"}, {"progress_scale": 128.0, "time_format": "day-first"}])


@settings(max_examples=150)
@given(st.lists(documents | damaged | st.binary(max_size=20) | st.none(), max_size=6), mappings)
@pytest.mark.filterwarnings("error")
def test_any_messages_are_read_together_as_they_are_alone(decode, messages, mapping):
    events, positions, reasons = decode(*messages, **mapping)
    alone = [decode(message, **mapping) for message in messages]
    assert events == [event for one, _, _ in alone for event in one]
    assert positions == [at for at, (one, _, _) in enumerate(alone) if one]
    assert reasons == {at: reason[0] for at, (_, _, reason) in enumerate(alone) if reason}
    for event in events:
        assert event["video_id"] and event["publisher_id"]
        assert 0 <= event["timestamp"] <= NOW + 300 and 0 <= event.get("progress", 0) <= 1


@given(st.lists(documents, max_size=6), mappings)
def test_what_we_encode_is_read_back_the_same_under_any_mapping(decode, messages, mapping):
    batch, _, _ = EventDecoder(EventSettings()).decode(messages, NOW)
    assert decode(*encode_events(batch), **mapping)[0] == decode(*messages)[0]
