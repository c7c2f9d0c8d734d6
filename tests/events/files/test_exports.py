"""Files in the shapes that real services export."""

import json
import re
import shlex

import duckdb
import pandas as pd
import pytest

from stream_app import CowatchError

TIME = 1_700_000_000


def column(events, key="video_id"):
    return [event.get(key) for event in events]


def advice(read, path):
    """The first `--columns` that the error suggests."""
    with pytest.raises(CowatchError) as raised:
        read(path)
    return shlex.split(re.search(r"--columns (\S+?)[.,]?( |$)", str(raised.value))[1])[0]


@pytest.mark.parametrize("delimiter", "\t,;")
def test_stray_quotes_do_not_join_rows(read, write, delimiter):
    titles = ['"Heroes', "Second", 'Mix 12"', "Fourth", '"Crocodile" Dundee']
    path = write("".join(delimiter.join(["u", str(TIME), title]) + "\n" for title in titles))
    assert column(read(path, "viewer_id,timestamp,video_id")) == titles


def test_a_cell_between_tabs_may_open_a_quote_and_never_close_it(read, write):
    titles = ['"Weird', "Plain"] * 500
    assert (
        column(read(write("user\tvideo\tts\n" + "".join(f"u\t{one}\t{TIME}\n" for one in titles)))) == titles
    )


def test_a_quoted_cell_still_holds_line_ends_and_delimiters(read, write):
    assert column(read(write(f'ts,user,video\n{TIME},u,"Part 1\nthis, that, more"\n'))) == [
        "Part 1\nthis, that, more"
    ]


SESSIONS = [
    {"session": 1, "events": [{"aid": 10, "ts": TIME}, {"aid": 11, "ts": TIME + 1}]},
    {"session": 2, "events": []},
    {"session": 3, "events": [{"aid": 12, "ts": TIME + 2}]},
]


def test_each_item_of_a_list_can_be_an_event(read, write, tmp_path, caplog):
    lines = write("\n".join(map(json.dumps, SESSIONS)), "sessions.jsonl")
    with pytest.raises(CowatchError, match=r"columns are: .*events\.\*\.aid, events\.\*\.ts"):
        read(lines)
    duckdb.read_json(str(lines)).write_parquet(str(tmp_path / "sessions.parquet"))
    for source in (lines, tmp_path / "sessions.parquet", pd.DataFrame(SESSIONS)):
        events = read(source, "video_id=events.*.aid,timestamp=events.*.ts")
        assert (column(events, "viewer_id"), column(events)) == (["1", "1", "3"], ["10", "11", "12"])
    assert "no video_id. See" in caplog.text and "line 2" in caplog.text


def test_a_list_of_plain_ids_can_share_its_row_s_time(read, write):
    path = write(json.dumps({"user": "u", "ts": TIME, "seen": ["a", "b"]}))
    assert column(read(path, "video_id=seen.*")) == ["a", "b"]


def test_only_one_list_and_only_in_a_file_gives_events(read, write, decode):
    with pytest.raises(CowatchError, match="only one list"):
        read(write('{"user": "u", "a": [1], "b": [2]}'), "video_id=a.*,timestamp=b.*")
    with pytest.raises(CowatchError, match="a message is one event"):
        decode(video_id="events.*.aid")


def test_a_parameter_is_picked_by_its_key(read, write, decode):
    def event(name, **parameters):
        listed = [{"key": key, "value": {"string_value": text}} for key, text in parameters.items()]
        return {
            "event_timestamp": f"{TIME}000000",
            "event_name": name,
            "event_params": listed,
            "user_pseudo_id": "1.2",
        }

    events = [event("video_start", video_url="a", page="/"), event("video_start", page="/", video_url="b")]
    path = write("\n".join(map(json.dumps, [*events, event("page_view", page="/")])))
    video = "event_params.video_url.string_value"
    with pytest.raises(CowatchError, match=video):
        read(path)
    assert column(read(path, f"video_id={video}")) == ["a", "b"]
    mapping = {"viewer_id": "user_pseudo_id", "timestamp": "event_timestamp", "time_format": "microseconds"}
    assert column(decode(*events, video_id=video, **mapping)[0]) == ["a", "b"]


def test_segment_s_publisher_is_the_studio(read, write):
    export = write(f"user_id,event,timestamp,asset_id,publisher\nu,video_content_started,{TIME},a,North\n")
    assert column(read(export, preset="segment"), "publisher_id") == ["default"]
    assert column(read(export, "publisher_id=publisher", preset="segment"), "publisher_id") == ["North"]
    plain = write(f"user_id,timestamp,video_id,publisher\nu,{TIME},a,acme\n")
    assert column(read(plain, preset="segment"), "publisher_id") == ["acme"]


@pytest.mark.parametrize("content", ["Title,Date\nA,2024-03-01\n", '{"Title": "A", "Date": "2024-03-01"}'])
def test_a_field_can_be_the_same_in_all_rows(read, write, content):
    with pytest.raises(CowatchError, match="viewer_id=:me"):
        read(path := write(content))
    (event,) = read(path, "viewer_id=:me,video_id=Title,publisher_id=:acme.tv")
    assert (event["viewer_id"], event["video_id"], event["publisher_id"]) == ("me", "A", "acme.tv")


@pytest.mark.parametrize("name", ["watch_ratio", "watch_pct"])
@pytest.mark.parametrize("others", [[1.9, 0.7, 0.5], [1.9, 0.2, 3, 1.2]])
def test_a_few_rewatches_do_not_turn_fractions_into_percent(read, write, name, others):
    path = write(f"user,video,ts,{name}\n" + "".join(f"u,v,{TIME},{part}\n" for part in [0.9, *others]))
    assert read(path, f"progress={name}")[0]["progress"] == 0.9


def test_any_folder_gives_a_column_that_the_file_lacks(read, write, tmp_path):
    write("video\na\n", "logs/user=u/date=2024-03-01/site=acme/part.csv")
    write("video,user_id\nb,own\n", "logs/user=u/date=2024-03-02/site=__HIVE_DEFAULT_PARTITION__/part.csv")
    events = read(tmp_path / "logs", "publisher_id=site")
    assert [tuple(event.values()) for event in events] == [
        ("u", "a", 1709251200, "acme"),
        ("own", "b", 1709337600, "default"),
    ]


def test_a_whole_time_wins_over_its_date(read, write):
    assert column(read(write(f"user,video,date,time\nu,v,2023-11-14,{TIME}\n")), "timestamp") == [TIME]


def test_the_option_that_an_error_suggests_keeps_the_fallbacks(read, write):
    path = write(f"user_id,uid,anonymous_id,video,ts\n,,cookie,v,{TIME}\n")
    assert column(read(path, advice(read, path)), "viewer_id") == ["cookie"]
    path = write("user,video,date,day,time\nu,v,2023-11-14,Tuesday,22:13:20\n")
    assert column(read(path, advice(read, path)), "timestamp") == [TIME]


def test_text_before_json_is_named(read, write):
    with pytest.raises(CowatchError, match="it begins with '// exported'"):
        read(write('// exported\n[\n{"user": "u", "video": "v", "ts": 1}\n]', "events.json"))
