import csv
import gzip
import json

import duckdb
import msgspec
import pytest

from stream_app import CowatchError
from stream_app.events import encode_events, events_of
from stream_app.experiments import Impression, ImpressionFile, encode_impression
from stream_app.experiments.reading import decode_impressions, read_impressions
from stream_app.settings import EventSettings

FIELDS = {
    "experiment": "trial",
    "variant": "b",
    "viewer_id": "7",
    "timestamp": 1798761600.25,
    "videos": ["007", "8"],
}
SHOWN = Impression(**FIELDS)


def test_what_is_recorded_is_read_back(tmp_path):
    both = [SHOWN, msgspec.structs.replace(SHOWN, publisher_id="a/b", videos=[])]
    for impression in both:
        ImpressionFile(path := tmp_path / "impressions.jsonl").write([impression])
    assert path.stat().st_mode & 0o777 == 0o600
    assert list(read_impressions(path)) == both
    assert list(decode_impressions("topic", [list(map(encode_impression, both))])) == both


@pytest.mark.parametrize("timestamp", [1798761600250, "2027-01-01T01:00:00.25+01:00"])
def test_ids_and_times_are_read_as_in_events(timestamp):
    value = json.dumps(FIELDS | {"viewer_id": 7, "videos": ["007", 8], "timestamp": timestamp}).encode()
    assert list(decode_impressions("topic", [[(None, value)]])) == [SHOWN]


def test_other_kinds_of_table_give_the_same(tmp_path):
    with gzip.open(tmp_path / "a.csv.gz", "wt", newline="") as file:
        csv.writer(file).writerows([FIELDS, (FIELDS | {"videos": json.dumps(SHOWN.videos)}).values()])
    row = duckdb.sql("SELECT " + ", ".join(f"${name} AS {name}" for name in FIELDS), params=FIELDS)
    row.write_parquet(str(tmp_path / "b.parquet"))
    assert list(read_impressions(tmp_path)) == [SHOWN, SHOWN]


def test_a_column_with_another_name_can_be_named(tmp_path):
    (path := tmp_path / "a.jsonl").write_text(json.dumps(FIELDS).replace("viewer_id", "uid"))
    with pytest.raises(CowatchError, match="--impression-columns viewer_id="):
        list(read_impressions(path))
    assert list(read_impressions(path, "viewer_id=uid")) == [SHOWN]


def test_unusable_impressions_are_counted_and_too_many_are_an_error(caplog):
    changes = [
        {"viewer_id": ""},
        {"timestamp": "soon"},
        {"videos": "a"},
        {"videos": [{}]},
        {"videos": ["a"] * 501},
    ]
    bad = [(None, json.dumps(FIELDS | change).encode()) for change in changes] + [
        (None, None),
        (None, b"\xff"),
    ]
    assert list(decode_impressions("topic", [bad, [encode_impression(SHOWN)] * 7])) == [SHOWN] * 7
    assert "skipped 3 rows: videos is missing or unusable" in caplog.text
    with pytest.raises(CowatchError, match="most rows are unusable"):
        list(decode_impressions("topic", [bad]))


def test_one_record_serves_learning_and_experiments(tmp_path):
    settings, (_, value) = EventSettings(), encode_impression(SHOWN)
    play = {"viewer_id": "7", "video_id": "8", "timestamp": 1}
    others = [play | {"type": "play"}, play | {"type": "impression"}] * 2
    batch, rejections = events_of([json.loads(value), *others], settings, 2e9)
    assert (batch.videos[0], rejections) == (SHOWN.videos, [])
    (path := tmp_path / "events.jsonl").write_bytes(b"\n".join(encode_events(batch)))
    assert list(read_impressions(path)) == [SHOWN]
    assert list(decode_impressions("topic", [[(None, each) for each in encode_events(batch)]])) == [SHOWN]
