import csv
import io
import json

import duckdb
import numpy as np
import pandas as pd
import pytest

from stream_app.events import EventDecoder, EventLog, encode_events, read_events, read_ratings
from stream_app.events.schema import MAX_SHOWN
from stream_app.model.ranking.requests import MAX_K
from stream_app.settings import EventSettings

WHO = {"viewer_id": "u1", "timestamp": 1_700_000_000.0, "publisher_id": "default"}
PLAY = WHO | {"video_id": "a"}
IMPRESSION = WHO | {"type": "impression", "videos": ["007", "b, c"]}
IDENTIFY = WHO | {"type": "identify", "previous_id": "cookie"}
EVERY_TYPE = [PLAY, *(PLAY | {"type": name} for name in ("like", "dislike", "forget")), IMPRESSION, IDENTIFY]


def batch_of(events):
    return EventDecoder(EventSettings()).decode([json.dumps(one).encode() for one in events], 2e9)[0]


@pytest.mark.parametrize(
    "settings", [{}, {"types": ("start",)}, {"preset": "segment"}, {"preset": "snowplow"}]
)
def test_every_type_is_read_from_messages_and_written_back(decode, settings):
    assert decode(*EVERY_TYPE, **settings) == (EVERY_TYPE, list(range(6)), {})
    assert decode(*encode_events(batch_of(EVERY_TYPE)), **settings)[0] == EVERY_TYPE


@pytest.mark.parametrize("events", [EVERY_TYPE, [IMPRESSION], [IDENTIFY]])
def test_every_type_is_read_from_every_kind_of_table(read, write, tmp_path, events):
    lines = write("\n".join(map(json.dumps, events)), "events.jsonl")
    duckdb.read_json(str(lines)).write_parquet(str(tmp_path / "events.parquet"))
    frame = pd.DataFrame(events)
    for source in (lines, write(json.dumps(events), "a.json"), tmp_path / "events.parquet", frame):
        assert read(source) == events
    assert read(write(frame.to_csv(index=False))) == events


@pytest.mark.parametrize("cell", ["a|b", "a;b", "a,b", '["a", "b"]', "{a,b}"])
def test_a_cell_lists_the_videos_shown(read, write, cell):
    csv.writer(text := io.StringIO()).writerows(
        [["user", "ts", "event", "item_ids"], ["u", 1e9, "Impression", cell]]
    )
    assert read(write(text.getvalue()))[0]["videos"] == ["a", "b"]


def test_an_impression_may_show_one_video_or_none(decode):
    events, _, _ = decode(
        PLAY | {"type": "impression"}, IMPRESSION | {"videos": []}, IMPRESSION | {"videos": [7]}
    )
    assert events == [IMPRESSION | {"videos": videos} for videos in (["a"], [], ["7"])]


def test_any_list_that_can_be_asked_for_can_be_an_impression():
    assert MAX_K <= MAX_SHOWN


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (WHO | {"type": "like"}, "no video_id"),
        (WHO | {"type": "impression"}, "no videos"),
        (IMPRESSION | {"videos": ["a"] * 501}, "videos has more than 500 ids"),
        (IMPRESSION | {"videos": ["a" * 500] * 500}, "videos is longer than 200000 characters"),
        (IMPRESSION | {"videos": ["a", None]}, "an id in videos is empty"),
        (IMPRESSION | {"videos": [{"id": "a"}]}, "an id in videos is neither text nor a whole number"),
        (IMPRESSION | {"videos": ["a\0b"]}, "an id in videos holds a NUL character"),
        (IMPRESSION | {"timestamp": None}, "no timestamp"),
        (IDENTIFY | {"previous_id": ["a"]}, "previous_id is neither text nor a whole number"),
    ],
)
def test_bad_feedback_gets_its_reason(decode, message, reason):
    assert decode(message, PLAY, max_bytes=2**20) == ([PLAY], [1], {0: reason})


@pytest.mark.parametrize(
    "previous", [{}, {"previous_id": None}, {"previous_id": "null"}, {"previous_id": "u1"}]
)
def test_an_identify_counts_only_with_an_earlier_id(decode, previous):
    assert decode(PLAY | {"type": "identify"} | previous) == ([], [], {})


def test_a_play_keeps_no_field_of_feedback(decode):
    play = PLAY | {"videos": [{}], "previous_id": "x"}
    assert decode(play, IMPRESSION, IDENTIFY)[0] == [PLAY, IMPRESSION, IDENTIFY]


def test_feedback_may_have_other_names_and_stand_in_any_column_of_types(decode):
    messages = [
        PLAY | {"event": "Thumbs Up"},
        PLAY | {"event": "tap", "type": "like"},
        PLAY | {"event": "tap"},
    ]
    liked = PLAY | {"type": "like"}
    assert decode(*messages, feedback={"thumbs_up": "like"})[0] == [liked, liked, PLAY]


def test_segment_calls_that_join_two_ids_are_identify_events(decode):
    call = {"userId": "u1", "timestamp": "2023-11-14T22:13:20Z"}
    messages = [
        call | {"type": "identify", "anonymousId": "cookie"},
        call | {"type": "alias", "previousId": "cookie"},
        call | {"type": "identify", "userId": None, "anonymousId": "cookie"},
        call | {"type": "track", "event": "Like", "properties": {"asset_id": "a"}},
    ]
    assert decode(*messages, preset="segment") == (
        [IDENTIFY, IDENTIFY, PLAY | {"type": "like"}],
        [0, 1, 3],
        {},
    )


def test_a_structured_snowplow_event_is_feedback_by_its_action(decode):
    event = {"event_name": "event", "user_id": "u1", "domain_userid": "cookie", "derived_tstamp": 1.7e9}
    messages = [event | {"se_action": "identify"}, event | {"se_action": "scroll"}]
    assert decode(*messages, preset="snowplow") == ([IDENTIFY], [0], {})


def test_types_that_all_count_as_plays_are_named(write, caplog):
    path = write("user,item,ts,event_type\nu,a,1e9,play\nu,b,1e9,dislike\nu,c,1e9,share\n")
    with read_events(path) as log:
        assert (log.count, log.play_count) == (3, 2)
        assert next(log.batches()).plays().video == ["a", "c"]
    assert "the types 'play', 'share' all count as plays" in caplog.text
    assert len(read_ratings(path)) == 2


def test_feedback_survives_the_sort_on_disk(monkeypatch):
    monkeypatch.setattr("stream_app.events.files.log.EVENT_BYTES", 2**30)
    late = batch_of([*EVERY_TYPE, IMPRESSION | {"videos": []}])
    early = batch_of([PLAY | {"timestamp": 5}])
    with EventLog([late, early]) as log:
        assert encode_events(next(log.batches())) == encode_events(early) + encode_events(late)


def test_a_batch_of_plays_is_its_own_plays():
    batch = batch_of([PLAY, PLAY | {"type": "play"}])
    assert batch.plays() is batch and batch.type is None
    assert np.array_equal(batch_of(EVERY_TYPE).plays().timestamp, [WHO["timestamp"]])
