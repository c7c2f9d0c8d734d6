import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_app import CowatchError
from stream_app.events import (
    CatalogRecord,
    decode_catalog,
    encode_catalog,
    to_updates,
)
from tests.events.catalog.records import FIELDS, RECORD, message


def record_in(value, key=None):
    return decode_catalog(key, value).update.record


def test_a_message_gives_its_record_and_back():
    assert record_in(message(**FIELDS, unknown={})) == RECORD
    key, value = encode_catalog(RECORD)
    assert (key, json.loads(value)["available_from"]) == (b"a%2Fb/7", "2027-01-05T18:00:00Z")
    assert record_in(value, key) == RECORD


def test_the_key_gives_the_ids_that_the_value_lacks():
    assert record_in(None, b"a%2Fb/x/y") == CatalogRecord(publisher_id="a/b", video_id="x/y", available=False)
    assert record_in(message(video_id="v"), b"acme/v").publisher_id == "acme"
    assert record_in(b"{}", b"v") == record_in(message(video_id="v")) == CatalogRecord(video_id="v")


@pytest.mark.parametrize("takedown", [{"available": False}, {"available": "no"}, {"unsafe": 1}])
def test_a_faulty_field_never_holds_up_a_takedown(takedown):
    fields = {"video_id": "v", "available_from": "soon", **takedown}
    for record in (record_in(message(**fields)), to_updates([fields])[0].record):
        assert record.unsafe or record.available is False


UNUSABLE = [
    pytest.param(b"[]", "not a JSON object"),
    pytest.param(b"[" * 9999, "nested deeper", id="deep"),
    pytest.param(message(video_id="v", title="x" * 2**20), "larger than", id="large"),
    pytest.param(message(video_id=1.5), "video_id is neither text nor a whole number"),
    pytest.param(message(video_id="v", cowatch={"only": ["title", "x"]}), "names 'x', which is no field"),
]


@pytest.mark.parametrize(("value", "cause"), UNUSABLE)
def test_an_unusable_message_withholds_the_video_of_its_key_and_without_one_is_an_error(value, cause):
    decoded = decode_catalog(b"acme/v", value)
    assert decoded.update.record.is_withheld and decoded.update.is_partial
    assert cause in str(decoded.faults)
    with pytest.raises(CowatchError, match=cause):
        decode_catalog(None, value)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"available": "disabled"}, "available is neither true nor false"),
        ({"available_from": "next Friday"}, "available_from is not a time"),
        ({"available_until": "01/02/2027"}, "available_until could have the day or the month"),
        ({"availableFrom": "2027-01-05"}, "Write available_from"),
        ({"available_to": "2027-01-05"}, "Write available_until"),
        ({"is_available": False}, "Write available,"),
        ({"hidden": "perhaps"}, "cannot tell whether hidden"),
        ({"attributes": {"status": 3}}, "cannot tell whether status 3"),
        ({"status": "draft", "attributes": {"status": "live"}}, "'status' is given twice"),
        ({"hidden": True, "attributes": dict.fromkeys(map(str, range(200)), 1)}, "or is past a limit"),
        ({"tgas": ["adult"]}, "Write tags"),
        ({"publisherId": "acme"}, "Write publisher_id"),
        ({"countries": {"US": True}}, "countries has an item"),
        ({"countries": ["US", "EU"]}, "'EU', which is no ISO 3166-1 code"),
        ({"tags": [str(n) for n in range(1001)]}, "tags has more than 1,000 items"),
        ({"blocked": [f"{n:500}" for n in range(1000)]}, "blocked has more than"),
        ({"attributes": {"a": "x" * 3000}}, "'a' is longer than 2,048 characters"),
        ({"attributes": dict.fromkeys(map(str, range(201)), 1)}, "'200' is past the limit"),
        ({"attributes": {"cast": [{"name": "A"}]}}, "'cast' is not text, a number"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_bad_rule_withholds_the_video_in_a_message_and_is_an_error_in_python(fields, cause):
    decoded = decode_catalog(None, message(video_id="v", unsafe=False, **fields))
    record = decoded.update.record
    assert cause in str(decoded.faults.values()).replace("\\'", "'")
    assert (record.is_withheld, record.unsafe) == (True, None)
    assert record.publisher_id == fields.get("publisherId", "default")
    with pytest.raises(CowatchError, match=cause):
        to_updates([{"video_id": "v", **fields}])


def test_a_record_made_in_python_is_read_like_a_message():
    (update,) = to_updates([CatalogRecord(video_id=7, countries=["usa", "UK", "France"], tags="a|b")])
    assert update.record == CatalogRecord(video_id="7", countries=("US", "GB", "FR"), tags=("a", "b"))
    (update,) = to_updates([{"video_id": np.int64(7), "unsafe": np.True_, "tags": {"b", "a"}}])
    assert update.record == CatalogRecord(video_id="7", unsafe=True, tags=("a", "b"))
    with pytest.raises(CowatchError, match="record 1, of video 'v': available_from is not a time"):
        to_updates([CatalogRecord(video_id="v", available_from="next Friday")])


def test_a_publishers_own_fields_become_attributes():
    names = "locked country available_at available_hd title_fr subtitle published_by publisher tag "
    names += "counties counters views titel durations episodes serie expires_at"
    own = dict.fromkeys(names.split(), "x") | {"age_rating": 12, "hd": True, "hidden": False, "pinged": 1.5}
    given = {"image": {"url": "u"}, "cast": ["A", 7], "views": 3, "gone": None}
    decoded = decode_catalog(None, message(video_id="v", pinned=None, attributes=given, **own))
    assert decoded.update.record == CatalogRecord(
        video_id="v", attributes=own | {"image.url": "u", "cast": ("A", "7"), "views": 3}
    )
    assert not decoded.faults and not decoded.losses


def test_what_is_no_rule_and_cannot_be_kept_is_named():
    fields = {"title": "x" * 2000, "episode": "pilot", "published_at": "soon", "crew": [{"name": "A"}]}
    decoded = decode_catalog(b"v", message(season="S02", **fields))
    assert decoded.update.record == CatalogRecord(video_id="v", title="x" * 1000, season=2)
    assert [name for name in fields if name in str(decoded.losses)] == list(fields)


def test_the_largest_record_fits_a_kafka_message():
    text, ids = "\x01" * 20_000, [f"{n:0127}" for n in range(1000)]
    own = {f"own{n}": "x" * 2000 for n in range(100)}
    lists = dict.fromkeys(("tags", "pinned", "blocked"), ids)
    decoded = decode_catalog(b"v", message(title=text, series=text, description=text, **lists, **own))
    assert not decoded.faults
    assert 400_000 < len(encode_catalog(decoded.update)[1]) < 600_000


cells = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text("[]'\"|, 1a:")
)


@given(
    st.dictionaries(
        st.sampled_from(CatalogRecord.__struct_fields__), cells | st.lists(cells, max_size=3), max_size=3
    )
)
def test_a_record_that_was_read_can_be_published(fields):
    update = decode_catalog(b"p/v", message(**fields)).update
    again = decode_catalog(*encode_catalog(update))
    assert not again.faults
    assert (again.update.fields, encode_catalog(again.update)) == (update.fields, encode_catalog(update))


@pytest.mark.parametrize("cell", ["[7, 'a, b', \"it's\"]", '{7,"a, b",it\'s}', "['7', 'a, b', 'it\\'s']"])
def test_lists_are_read_as_python_and_postgresql_write_them(cell):
    assert record_in(message(blocked=cell), b"v").blocked == ("7", "a, b", "it's")
