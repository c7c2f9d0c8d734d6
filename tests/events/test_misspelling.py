import json

import pytest

from stream_app import CowatchError
from stream_app.events import events_of
from stream_app.events.misspelling import MISSPELT
from stream_app.settings import EventSettings

BARE = {"viewer_id": "u", "video_id": "v", "timestamp": 1_700_000_000}
DEFAULT, ACME = BARE | {"publisher_id": "default"}, BARE | {"publisher_id": "acme"}
STYLES = ["publisherId", "PublisherID", "publisher-id", "PUBLISHER_ID", "publisherid"]
SLIPS = [
    "publsher_id",
    "pubilsher_id",
    "pulbisher_id",
    "publihser_id",
    "publisherr_id",
    "publisher_ids",
    "ublisher_id",
]


@pytest.mark.parametrize("key", STYLES + SLIPS)
def test_an_event_with_a_misspelt_publisher_is_rejected(decode, key):
    events = [BARE | {key: "acme"}, BARE, ACME | {key: "other"}, BARE | {key: None}]
    assert decode(*events) == ([DEFAULT, ACME, DEFAULT], [1, 2, 3], {0: MISSPELT})
    assert events_of(events, EventSettings(), 2e9)[1] == [(0, MISSPELT)]
    assert decode(events[0], preset="segment")[2] == {0: MISSPELT}


@pytest.mark.parametrize(
    "extra",
    [
        *(
            {key: "x"}
            for key in ("published_at", "published", "publisher_name", "publish_id", "is_published")
        ),
        {"title": "publisherId"},
        {"video": {"publisherId": "x"}},
    ],
)
def test_an_ordinary_field_is_no_misspelling(decode, read, write, caplog, extra):
    assert decode(BARE | extra) == ([DEFAULT], [0], {})
    assert read(write(json.dumps(BARE | extra))) == [DEFAULT]
    assert not caplog.text


def test_the_settings_can_say_what_such_a_key_means(decode):
    assert decode(BARE | {"publisherId": "acme"}, publisher_id="publisherId")[0] == [ACME]
    assert decode(BARE | {"publisherId": "acme"}, publisher_id=())[0] == [DEFAULT]


def test_a_key_that_may_be_a_studio_is_logged(decode, caplog):
    assert decode(BARE | {"publisher": "North"})[0] == [DEFAULT]
    assert "count under `default`" in caplog.text


@pytest.mark.parametrize("key", ["publisherId", "publsher_id"])
@pytest.mark.parametrize("early", [BARE, DEFAULT])
def test_a_misspelling_is_found_late_in_a_json_file(read, write, key, early):
    path = write(f"{json.dumps(early)}\n" * 5000 + "{broken\n" + json.dumps(BARE | {key: "acme"}))
    with pytest.raises(CowatchError, match=f'line 5002 has no publisher_id.*events.publisher_id to "{key}"'):
        read(path)
    assert read(path, publisher_id=key)[-2:] == [DEFAULT, ACME]


def test_the_right_spelling_counts_after_another_style(read, write):
    path = write(f"{json.dumps(BARE | {'publisherId': 'default'})}\n" * 1000 + json.dumps(ACME))
    assert read(path)[-2:] == [DEFAULT, ACME]


def test_a_file_is_refused_with_the_option_that_reads_it(read, write):
    path = write("user,video,ts,publsher_id\nu,v,1700000000,acme\n")
    with pytest.raises(CowatchError, match=r"line 2 has no publisher_id.*--columns publisher_id=publsher_id"):
        read(path)
    assert read(path, "publisher_id=publsher_id") == [ACME]
    mixed = write(f"{json.dumps(ACME)}\n{json.dumps(BARE | {'publisherId': 'acme'})}")
    with pytest.raises(CowatchError, match=r"line 2 .*'publisher_id=publisher_id\|publisherId'"):
        read(mixed)
    assert read(mixed, "publisher_id=publisher_id|publisherId") == [ACME, ACME]
