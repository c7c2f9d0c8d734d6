import bz2
import csv
import gzip
import io
import json
import lzma
import subprocess
import sys
import zipfile

import cramjam
import duckdb
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_app import CowatchError
from stream_app.events import read_events
from stream_app.events.files import delimited

HEADER = "viewer_id,video_id,timestamp\n"
ROWS = "u1,007,1700000002\nu2,é,1700000000.5\nu1,7,1700000002\n"
CLEAN = HEADER + ROWS
EVENTS = [
    {"viewer_id": viewer, "video_id": video, "timestamp": timestamp, "publisher_id": "default"}
    for viewer, video, timestamp in [
        ("u2", "é", 1700000000.5),
        ("u1", "007", 1700000002),
        ("u1", "7", 1700000002),
    ]
]
IN_FILE_ORDER = [EVENTS[1], EVENTS[0], EVENTS[2]]
JSON_LINES = "\n".join(map(json.dumps, IN_FILE_ORDER))


def zipped(**members):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return packed.getvalue()


def times(*cells):
    return HEADER + "".join(f"u,v,{cell}\n" for cell in cells)


SAME = {
    "clean": CLEAN,
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r", 1).replace("2\n", "2\r\n", 1).rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "colons": CLEAN.replace(",", "::"),
    "spaces": CLEAN.replace(",", "   "),
    "semicolons and decimal commas": "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
    "padded cells": CLEAN.replace(",", " , "),
    "quoted": '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1],
    "title": "Plays, by viewer\nExported,2024-01-31\n\n" + CLEAN,
    "empty rows": HEADER + "\n  \n" + ROWS + ",,\n\n",
    "trailing separators": HEADER + ROWS.replace("\n", ",\n"),
    "code fence": f"```csv\n{CLEAN}```\n",
    "joined files": CLEAN.replace("u2", HEADER + "u2"),
    "usual names": "User ID,movieId,CREATED_AT\n" + ROWS,
    "other order": 'ts,note,item,uid\n1700000002,,007,u1\n1700000000500,"a\nb",é,u2\n1700000002,,7,u1\n',
    "date and time": "user,video,date,time\nu1,007,14/11/2023,22:13:22\n"
    "u2,é,14/11/2023,22:13:20.5\nu1,7,14/11/2023,22:13:22",
    "microseconds": CLEAN.replace("2\n", "2000000\n").replace(".5", "500000"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zstd": bytes(cramjam.zstd.compress(CLEAN.encode())),
    "zip": zipped(events=CLEAN, README="hello"),
    "JSON Lines": "\ufeff" + JSON_LINES.replace("\n", "\r\n\n"),
    "JSON Lines with usual names": JSON_LINES.replace("viewer_id", "userId").replace("video_id", "item.id"),
    "JSON Lines in gzip": gzip.compress(JSON_LINES.encode()),
    "JSON array": json.dumps(IN_FILE_ORDER, indent=2),
}


@pytest.mark.parametrize("form", SAME)
def test_every_form_gives_the_events_of_the_clean_file(read, write, caplog, form):
    assert read(write(SAME[form])) == EVENTS
    assert not caplog.text


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (ROWS, {"columns": "viewer_id,video_id,timestamp"}),
        (CLEAN, {"columns": "user_id,item_id,timestamp"}),
        (ROWS.replace(",17", ",4,17").replace(",", "\t"), {"columns": "viewer_id,video_id,rating,timestamp"}),
        ("who,what,at\n" + ROWS, {"columns": "viewer_id=WHO,video_id=what,timestamp=at"}),
        ("video_id,viewer_id,ts\n" + ROWS, {"columns": "viewer_id=video_id,video_id=viewer_id"}),
        ("who,what,at\n" + ROWS, {"viewer_id": "who", "video_id": "what", "timestamp": "at"}),
        (CLEAN.replace(",", "';--"), {"delimiter": "';--"}),
        (CLEAN.replace(",", "\t"), {"delimiter": "\\t"}),
    ],
)
def test_options_cover_the_rest(read, write, content, options):
    assert read(write(content), **options) == EVENTS


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "holds no events"),
        (HEADER, {}, "holds no events"),
        (ROWS, {}, "has no header: pass --columns with a name for each of its 3 columns"),
        ("2024-01-01 10:00\tu\ti1\tClip\n2024-01-01 11:00\tu\ti2\tMovie\n", {}, "has no header.*Line 1 is"),
        ("Plays\nu,Movie,01/02/2024\n", {}, "has no header.*Line 2 is"),
        ("who,what,2024\nu,v,1\n", {}, "has no column for viewer_id.*--columns"),
        ('{"a": 1}', {}, "has no column for viewer_id.*Its columns are: a"),
        (
            "uid,user_id,item,ts\n",
            {},
            "viewer_id could be the column 'user_id' or 'uid'.*--columns viewer_id=",
        ),
        ("uid,item,date,time\nu,v,2024-01-31,95\n", {}, "could be the column 'date' or 'time'"),
        ("uid,video_id,video_id,ts\n", {}, "two columns named 'video_id'"),
        (CLEAN, {"columns": "video_id=media"}, "no column 'media'"),
        (CLEAN, {"columns": "vidoe=video_id"}, "'vidoe' is no field"),
        (CLEAN, {"columns": "a,video_id=b"}, "not both"),
        (JSON_LINES, {"columns": "a,b,c"}, "names its own columns"),
        (ROWS.replace(",", "~"), {"columns": "viewer_id,video_id,timestamp"}, "pass --delimiter"),
        (times("01/02/2024", "03/02/2024"), {}, "line 2: '01/02/2024'.*day-first or month-first"),
        (times(45322.5), {}, "line 2.*time_format.*spreadsheet"),
        (times(20240131), {}, "%Y%m%d"),
        (times(1, "x", "y"), {}, "2 of 3 for this reason: timestamp is unreadable.*line 3"),
        ("uid,item,ts,progress\nu,v,1,1800\n", {}, "goes up to 1800.*progress_scale"),
        ("uid,item,ts,event\nu,v,1,pause\n", {"types": ("play",)}, "1 left out"),
        (CLEAN.encode("utf-16"), {}, "UTF-16"),
        (gzip.compress(CLEAN.encode())[:-9], {}, "cannot read .*ended before"),
        (bytes(cramjam.zstd.compress(CLEAN.encode()))[:5] + b"junk" * 9, {}, "cannot read"),
        (b"PAR1\x15junk", {}, "cannot read"),
        (zipped(a=CLEAN, b=CLEAN), {}, "holds 2 files"),
        pytest.param("x" * 5_000_000, {}, "has a line of over", id="endless line"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_what_cannot_be_read_gets_its_cause(read, write, content, options, message):
    with pytest.raises(CowatchError, match=message):
        read(write(content), **options)


def test_unusable_rows_are_counted_by_reason_with_a_sample(write, caplog):
    bad = b'u,,1\nu,v,9999999999\nu,v,1,extra\nu,\xe9,1\nu,v\nu,"v,1\n'
    with read_events(write((HEADER + ROWS).encode() + bad + ROWS.encode())) as log:
        assert (log.count, log.first, log.last) == (6, 1700000000.5, 1700000002)
        lines = {
            reason: sample.split(", line ")[1].split(":")[0] for reason, sample in log.report.samples.items()
        }
    assert lines == {
        "no video_id": "5",
        "timestamp is in the future": "6",
        "too many columns": "7",
        "video_id is not UTF-8": "8",
        "no timestamp": "9",
        "a quote is never closed": "10",
    }
    assert log.rejected == dict.fromkeys(lines, 1)
    assert "skipped 1 row: too many columns" in caplog.text


def test_bad_json_lines_are_counted(write):
    bad = ["{cut", '{"x": "' + "x" * 3_000_000 + '"}']
    with read_events(write("\n".join([bad[0], JSON_LINES, bad[1], JSON_LINES]), "a.jsonl")) as log:
        assert (log.count, log.rejected) == (6, {"not JSON": 1, "larger than 1048576 bytes": 1})


def test_a_key_that_first_appears_late_is_read(read, write):
    early = '{"viewer_id": "u", "video_id": "v", "timestamp": 1}\n' * 5000
    late = EVENTS[0] | {"publisher_id": "acme", "context": {"country": "US"}}
    assert read(write(early + json.dumps(late)))[-1] == late


def test_one_late_date_settles_the_order_of_day_and_month(read, write):
    events = read(write(times(*["01/02/2024"] * 12_000, "13/02/2024")))
    assert events[0]["timestamp"] == 1706745600  # 1 February


@pytest.mark.parametrize(
    ("cell", "time_format"),
    [(45322.5, "spreadsheet"), (2024013112, "%Y%m%d%H"), (1706702400000000, "microseconds")],
)
def test_the_time_format_can_be_set(read, write, cell, time_format):
    assert read(write(times(cell)), time_format=time_format)[0]["timestamp"] == 1706702400


@pytest.mark.parametrize(
    ("names", "cells", "columns"),
    [
        ("progress", ["0.01", "0.5", ""], None),
        ("progress", ["1", "50", "n/a"], None),
        ("progress", ["1%", "50 %", ""], None),
        ("watch_percentage", ["1", "50", ""], None),
        ("watch_pct", ["0.01", "0.5", ""], None),
        ("progress,duration", ["0.01,60", "0.5,60", ",60"], None),
        ("at,of", ["1,100", "30,60", "5,"], "progress=at,duration=of"),
    ],
)
def test_progress_comes_out_from_zero_to_one(read, write, names, cells, columns):
    path = write(f"uid,item,ts,{names}\n" + "".join(f"u,v,1700000000,{cell}\n" for cell in cells))
    assert [event.get("progress") for event in read(path, columns)] == [0.01, 0.5, None]


def test_an_anonymous_id_stands_in_for_a_user_id(read, write):
    path = write("session_id,anonymous_id,user_id,item,ts\ns,a,u,v,1\ns,a,NULL,v,2\ns,,,v,3\n")
    assert [event["viewer_id"] for event in read(path)] == ["u", "a", ""]


def test_a_folder_or_a_glob_is_read_in_the_order_of_its_names(read, write, tmp_path):
    write("ts,item,uid\n1700000002,7,u1\n", "it's [1]/part-10.csv")
    write(gzip.compress((HEADER + ROWS[: ROWS.index("u1,7")]).encode()), "it's [1]/part-2.csv.gz")
    write("", "it's [1]/part-3.csv")
    for junk in ("_SUCCESS", ".part-2.crc", "README.md"):
        write("junk", f"it's [1]/{junk}")
    assert read(tmp_path / "it's [1]") == read(f"{tmp_path}/**/part-*") == EVENTS
    with pytest.raises(CowatchError, match="no such file"):
        read(tmp_path / "*.tsv")


def test_standard_input_is_read(read, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CLEAN.encode()))))
    assert read("-") == EVENTS


def test_parquet_is_read_with_its_types_and_partitions(read, tmp_path):
    duckdb.execute(
        """COPY (SELECT 5 AS "user'; --", 7::DECIMAL(38, 0) AS item_id, 0.5::DECIMAL(3, 2) AS progress,
                        TIMESTAMPTZ '2023-11-15 00:13:20.5+02' AS created_at, {'country': 'US'} AS context,
                        'a/b' AS publisher_id, DATE '2023-11-14' AS date)
           TO ? (FORMAT parquet, PARTITION_BY (publisher_id, date))""",
        [str(tmp_path / "it's [*]")],
    )
    expected = {"viewer_id": "5", "video_id": "7", "timestamp": 1700000000.5, "publisher_id": "a/b"}
    events = read(tmp_path, "viewer_id=user'; --")
    assert events == [expected | {"progress": 0.5, "context": {"country": "US"}}]


def test_a_data_frame_is_read_with_its_types(read):
    frame = pd.DataFrame(IN_FILE_ORDER)
    assert read(frame) == read(frame.set_index("timestamp").astype("category")) == EVENTS
    frame["timestamp"] = pd.to_datetime(frame["timestamp"], unit="s", utc=True).dt.tz_convert("Asia/Tokyo")
    assert read(frame) == EVENTS
    frame["viewer_id"], frame["video_id"] = [1, 2, np.nan], pd.Series([np.int64(3), "a", 4], dtype=object)
    assert [(event["viewer_id"], event["video_id"]) for event in read(frame)] == [
        ("2", "a"),
        ("1", "3"),
        ("", "4"),
    ]
    with pytest.raises(CowatchError, match="not list"):
        read([])


ids = st.text('ab,;"\n\t|é ', min_size=1, max_size=5).map(lambda text: f"<{text}>") | st.sampled_from(
    ["a", "07"]
)


@given(
    st.lists(st.tuples(ids, ids, st.integers(0, 5)), min_size=1, max_size=12),
    st.sampled_from(",;\t|"),
    st.integers(1, 60),
)
def test_what_csv_writes_is_read_back_wherever_blocks_end(read, tmp_path_factory, rows, delimiter, block):
    rows.sort(key=lambda row: row[2])
    path = tmp_path_factory.getbasetemp() / "written.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows([("uid", "item", "ts"), *rows])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "BLOCK", block)
        events = read(path)
    assert [tuple(event.values())[:3] for event in events] == rows


def test_reading_text_imports_nothing_heavy(write):
    script = "import sys, stream_app.events as e; e.read_events(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script, write(CLEAN)], text=True).split()
    assert not {"duckdb", "pandas", "pyarrow", "scipy"} & set(modules)


def test_the_original_export_of_mars_has_the_events_of_its_clean_copy(read, data):
    original, clean = (read(data / "mars-fr" / name) for name in ("explicit_ratings_fr.csv", "events.csv.gz"))
    assert len(original) == 85_339
    assert original == clean


def test_movielens_is_read_as_it_comes(data):
    assert read_events(data / "ml-latest-small/ratings.csv").count == 100_836
    log = read_events(data / "ml-100k/u.data", columns="viewer_id,video_id,rating,timestamp")
    assert (log.count, log.first) == (100_000, 874_724_710)


def test_a_position_that_holds_no_numbers_is_noted(write, read, caplog):
    path = write("user,video,ts,position,length\nu,a,1700000000,00:10:00,00:50:00\n")
    assert "progress" not in read(path, columns="progress=position,duration=length")[0]
    assert "'position' holds no numbers" in caplog.text


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("start", ["\ufeff", "cut short"])
def test_json_lines_may_end_in_any_way(write, read, start, end):
    lines = [f'{{"user": "é", "video": "{video}", "ts": 1700000000}}' for video in "abc"]
    events = read(write(end.join([start, *lines]), "events.jsonl"))
    assert [(event["viewer_id"], event["video_id"]) for event in events] == [("é", video) for video in "abc"]
