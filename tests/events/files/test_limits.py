import bz2
import gzip
import json
import lzma

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_app import CowatchError
from stream_app.events import read_events
from stream_app.events.files import delimited, structured, unpacking

HEADER = b"user,video,ts\n"


@pytest.mark.parametrize("start", [b"[{}", HEADER + b'u,"v'])
def test_a_file_that_unpacks_beyond_reason_is_refused(read, write, start):
    with pytest.raises(CowatchError, match="unpacks to over 200 times its size"):
        read(write(gzip.compress(start) + gzip.compress(b",{}\n" * 2**20) * 64))


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_a_small_file_may_repeat_itself_and_a_large_one_not(write, monkeypatch, compress):
    path = write(compress(HEADER + b"u,v,1700000000\n" * 20_000))
    assert read_events(path).count == 20_000
    monkeypatch.setattr(unpacking, "FREE_BYTES", 1000)
    with pytest.raises(CowatchError, match="unpack it first"):
        read_events(path)


def test_an_open_quote_costs_its_own_row(write):
    log = read_events(
        write(HEADER + b'u,"v,1700000000\n' + b"u,v,1700000000\n" * 30_000 + b"u,,1700000000\n")
    )
    assert (log.count, log.rejected) == (30_000, {"a quote is never closed": 1, "no video_id": 1})
    assert "line 30003" in log.report.samples["no video_id"]


def test_quotes_that_make_us_read_everything_again_and_again_are_refused(read, write, monkeypatch):
    monkeypatch.setattr(delimited, "MAX_REREAD", 1 << 20)
    with pytest.raises(CowatchError, match="many quotes that are never closed"):
        read(write(HEADER + b'a","b\n' * 20_000))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[{"a": "' + "x" * 10_000_000, "object 1 does not end within"),
        ("[" + '{"user": "u", "video": "v", "ts": 1},' * 5000, "is not JSON.*from the end of object 5,000"),
        ("[{}," + "[" * 100_000, "is not JSON"),
    ],
    ids=["endless", "cut short", "deep"],
)
def test_a_broken_array_is_refused(read, write, content, message):
    with pytest.raises(CowatchError, match=message):
        read(write(content))


@given(st.lists(st.text('a,"\\[]{}é', min_size=1, max_size=6), min_size=1, max_size=6), st.integers(1, 90))
def test_json_is_read_wherever_its_blocks_end(read, tmp_path_factory, videos, block):
    path = tmp_path_factory.getbasetemp() / "array.json"
    events = [{"user": "u", "video": video, "ts": 1.7e9, "more": [{}, [video]]} for video in videos]
    array = json.dumps(events, indent=block % 2 or None, ensure_ascii=False)
    for text in (array, "\n \n".join(map(json.dumps, events))):
        path.write_text(text, encoding="utf-8")
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(structured, "JSON_BLOCK", block)
            assert [event["video_id"] for event in read(path)] == videos
