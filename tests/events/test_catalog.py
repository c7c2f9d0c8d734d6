import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_app import CowatchError
from stream_app.events import (
    CatalogRecord,
    catalog_of,
    decode_catalog,
    encode_catalog,
    match_catalog,
    read_catalog,
    read_events,
)

FIELDS = {
    "publisher_id": "a/b",
    "video_id": 7,
    "title": "None",
    "tags": ["drama", "crime, true"],
    "available_from": "2027-01-05T18:00:00Z",
    "available_until": None,
    "countries": ["us", "NA"],
    "duration": 3723,
    "pinned": [8, "09"],
}
RECORD = CatalogRecord(
    publisher_id="a/b",
    video_id="7",
    title="None",
    tags=("drama", "crime, true"),
    available_from=1799172000.0,
    countries=("US", "NA"),
    duration=3723.0,
    pinned=("8", "09"),
)


def message(**fields):
    return json.dumps(fields).encode()


def test_a_message_gives_its_record_and_back():
    assert decode_catalog(None, message(**FIELDS, unknown={})) == RECORD
    key, value = encode_catalog(RECORD)
    assert (key, json.loads(value)["available_from"]) == (b"a%2Fb/7", "2027-01-05T18:00:00Z")
    assert decode_catalog(key, value) == RECORD


def test_the_key_gives_the_ids_that_the_value_lacks():
    assert decode_catalog(b"a%2Fb/x/y", None) == CatalogRecord(
        publisher_id="a/b", video_id="x/y", available=False
    )
    assert decode_catalog(b"acme/v", message(video_id="v")).publisher_id == "acme"
    assert (
        decode_catalog(b"v", b"{}")
        == decode_catalog(None, message(video_id="v"))
        == CatalogRecord(video_id="v")
    )


@pytest.mark.parametrize("takedown", [{"available": False}, {"available": "no"}, {"unsafe": 1}])
def test_a_faulty_field_never_holds_up_a_takedown(takedown):
    record = decode_catalog(None, message(video_id="v", available_from="soon", **takedown))
    assert record.unsafe or not record.available


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (None, "no video_id"),
        (b"[]", "not a JSON object"),
        pytest.param(b"[" * 9999, "nested deeper", id="deep"),
        pytest.param(message(video_id="v", title="x" * 2**20), "larger than", id="large"),
        (message(video_id="v", publsher_id="acme", available=False), "Write publisher_id"),
        (message(video_id=1.5), "video_id is neither text nor a whole number"),
        (message(video_id="v", available="perhaps"), "available is neither true nor false"),
        (
            message(video_id="v", available_until="01/02/2027"),
            "available_until could have the day or the month",
        ),
        (message(video_id="v", countries={"US": True}), "countries has an item"),
    ],
)
def test_an_unusable_message_gets_its_cause(value, cause):
    with pytest.raises(CowatchError, match=cause):
        decode_catalog(None, value)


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
    try:
        record = decode_catalog(b"p/v", message(**fields))
    except CowatchError:
        return
    again = decode_catalog(*encode_catalog(record))
    assert encode_catalog(again) == encode_catalog(record)


HEADER = "tenant;id;name;genres;Keywords;available_from;countries;duration;pinned\n"


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(FIELDS),
        HEADER + "a/b;7;None;drama;\"['crime, true']\";2027-01-05 18:00;us|NA;1:02:03;8,09\n",
        "ID;Details\n"
        + HEADER
        + 'a/b;7;None;drama|crime, true;[];5 Jan 2027 6:00 pm;US NA;PT1H2M3S;"[8, ""09""]"\n;Total\n',
    ],
)
def test_a_file_gives_the_same_record_as_a_message(write, content):
    assert read_catalog(write(content)) == [RECORD]


@pytest.mark.parametrize("cell", ["[7, 'a, b', \"it's\"]", '{7,"a, b",it\'s}', "['7', 'a, b', 'it\\'s']"])
def test_lists_are_read_as_python_and_postgresql_write_them(cell):
    assert decode_catalog(b"v", message(blocked=cell)).blocked == ("7", "a, b", "it's")


@pytest.mark.parametrize("rows", ["a;2.400\nb;1,5", "a;2,400\nb;1.5"])
def test_a_column_shows_its_decimal_mark(write, rows):
    records = read_catalog(write(f"About;Details\nid;duration\n{rows}"))
    assert [record.duration for record in records] == [2400, 1.5]


def test_records_with_no_publisher_get_the_one_given(write):
    path = write("video_id,publisher_id\na,\nb,acme\n")
    assert [record.publisher_id for record in read_catalog(path)] == ["default", "acme"]
    assert [record.publisher_id for record in read_catalog(path, publisher="zed")] == ["zed", "acme"]


def test_quotes_in_a_title_that_nobody_quoted_are_kept(write):
    assert read_catalog(write('id\ttitle\n1\t"Heroes" (1977)\n'))[0].title == '"Heroes" (1977)'


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("id,available\na,yes\nb,later\n", "line 3: available is neither"),
        ("id,title,available\na,One,yes\nb,Two, three,no\nc,Four,yes\n", "line 3: too many columns"),
        ("id,available_from\na,46402.75\n", "could be a date or epoch seconds"),
        ("slug,title,available\na,One,no\n", "no column for video_id"),
    ],
)
def test_a_rule_is_never_dropped_silently(write, content, cause):
    with pytest.raises(CowatchError, match=cause):
        read_catalog(write(content))


@pytest.mark.parametrize(
    ("name", "value", "meant"),
    [
        ("availble", False, "available"),
        ("avalible", False, "available"),
        ("unsaef", True, "unsafe"),
        ("available_form", "2027-01-05", "available_from"),
        ("availableUntill", "2027-01-05", "available_until"),
        ("contries", "US", "countries"),
        ("publsher_id", "acme", "publisher_id"),
        ("titel", "One", "title"),
    ],
)
def test_a_misspelt_field_is_an_error_in_messages_and_files(write, name, value, meant):
    record = {"video_id": "v", name: value}
    late = '{"video_id": "a"}\n' * 1500 + json.dumps(record)
    for content, place in ((f"video_id,{name}\nv,{value}\n", 2), (late, 1501)):
        with pytest.raises(CowatchError, match=f"line {place}: '{name}' is no field. Write {meant},"):
            read_catalog(write(content))
    with pytest.raises(CowatchError, match=f"'{name}' is no field. Write {meant},"):
        decode_catalog(None, message(**record))


@pytest.mark.parametrize("name", ["Available", "is_available"])
def test_another_spelling_of_a_takedown_holds_anywhere_in_a_file_and_is_refused_in_a_message(write, name):
    pulled = message(video_id="v", **{name: False})
    assert not read_catalog(write(b'{"video_id": "a"}\n' * 1500 + pulled))[-1].available
    with pytest.raises(CowatchError, match="Write available,"):
        decode_catalog(None, pulled)


def test_a_publishers_own_fields_are_ignored(write):
    names = [
        "locked",
        "country",
        "available_at",
        "available_hd",
        "title_fr",
        "subtitle",
        "published",
        "views",
    ]
    record = message(video_id="v", **dict.fromkeys(names, "x"), counters={"likes": 1}, pinged=1, pinned=None)
    assert [decode_catalog(None, record)] == read_catalog(write(record)) == [CatalogRecord(video_id="v")]
    assert read_catalog(write("id,Available\nv,no\n"), columns="available=")[0].available
    assert not decode_catalog(None, message(video_id="v", available=False, titel="One")).available


@pytest.mark.parametrize(
    "content", ["slug,title,available\na,One,no\n", "item,movie\na,b\n", "id,title,title\na,b,c\n", "a,One\n"]
)
def test_beside_a_history_no_advice_names_the_option_of_the_events(write, caplog, content):
    def said(read):
        caplog.clear()
        try:
            read(write(content))
        except CowatchError as error:
            return str(error)
        return caplog.text

    assert "--columns" in said(read_catalog)
    assert said(catalog_of) and "--columns" not in said(catalog_of)


def test_real_catalogues_are_read_with_no_options(data, caplog):
    mars = read_catalog(data / "mars-en/items_en.csv")
    assert (len(mars), mars[0].duration, set(mars[0].tags)) == (
        1167,
        42,
        {"Beginner", "OneDrive", "Discover"},
    )
    assert not {"N/A", "[]"} & {tag for record in mars for tag in record.tags}
    movies = read_catalog(data / "ml-latest-small/movies.csv")
    assert (len(movies), movies[2].tags) == (9742, ("Comedy", "Romance"))
    assert not caplog.text
    items = read_catalog(data / "ml-100k/u.item")
    assert (len(items), items[49].video_id, items[49].title, len(items[0].tags)) == (
        1682,
        "50",
        "Star Wars (1977)",
        3,
    )
    assert "not all UTF-8: 9 records" in caplog.text


def matched(write, listed, played):
    records = [CatalogRecord(publisher_id=publisher, video_id="a") for publisher in listed]
    with read_events(write("user,video,ts,publisher\n" + "".join(f"u,a,1,{one}\n" for one in played))) as log:
        return [record.publisher_id for record in match_catalog(records, log)]


def test_a_catalogue_with_no_publisher_is_that_of_the_only_one_in_the_log(write):
    assert matched(write, ["default"], ["acme"]) == ["acme"]
    assert matched(write, ["default", "acme"], ["acme"]) == ["default", "acme"]


@pytest.mark.parametrize(
    ("listed", "played"), [(["default"], ["acme", "zed"]), (["Acme"], ["acme"]), (["a"], [""])]
)
def test_a_catalogue_that_shares_no_publisher_with_the_log_is_refused(write, listed, played):
    with pytest.raises(CowatchError, match="no catalogue record has a publisher of the events"):
        matched(write, listed, played)
