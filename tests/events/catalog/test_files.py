import json

import pytest
from msgspec.structs import replace

from stream_app import CowatchError
from stream_app.events import (
    CatalogRecord,
    catalog_of,
    decode_catalog,
    encode_catalog,
    match_catalog,
    read_catalog,
    read_events,
    to_updates,
)
from stream_app.events.catalog.updates import merge_updates
from tests.events.catalog.records import FIELDS, RECORD, message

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
    assert [replace(record, attributes={}) for record in read_catalog(write(content))] == [RECORD]


@pytest.mark.parametrize("rows", ["a;2.400\nb;1,5", "a;2,400\nb;1.5"])
def test_a_column_shows_its_decimal_mark(write, rows):
    records = read_catalog(write(f"About;Details\nid;duration\n{rows}"))
    assert [record.duration for record in records] == [2400, 1.5]


def test_a_column_shows_its_order_of_day_and_month(write):
    first, _ = read_catalog(write("id,available_from\na,05/01/2027\nb,25/01/2027\n"))
    assert first.available_from == 1799107200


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
    ],
)
def test_a_misspelt_field_is_an_error(write, name, value, meant):
    record = {"video_id": "v", name: value}
    late = '{"video_id": "a"}\n' * 1500 + json.dumps(record)
    for content, place in ((f"video_id,{name}\nv,{value}\n", 2), (late, 1501)):
        with pytest.raises(CowatchError, match=f"line {place}: '{name}' is no field. Write {meant},"):
            read_catalog(write(content))


@pytest.mark.parametrize("name", ["Available", "is_available"])
def test_another_spelling_of_a_takedown_holds_anywhere_in_a_file(write, name):
    takedown = message(video_id="v", **{name: False})
    assert read_catalog(write(b'{"video_id": "a"}\n' * 1500 + takedown))[-1].available is False


def test_other_columns_become_attributes_of_the_type_that_all_their_cells_have(write):
    first, second = read_catalog(
        write(
            "id,series,episode_number,channel,genres,age,stars,zip,hd,language,cast,rating,slogan\n"
            "a,Harbour,3,one,Drama|Crime,12,4.5,01234,true,no,A|B,PG,Now | Here\n"
            "b,,,two,Drama,N/A,3,90210,FALSE,no,C,12,\n"
        )
    )
    assert (first.series, first.episode, first.tags) == ("Harbour", 3, ("Harbour", "Drama", "Crime", "one"))
    assert first.attributes == {
        "channel": "one",
        "genres": ("Drama", "Crime"),
        "age": 12,
        "stars": 4.5,
        "zip": "01234",
        "hd": True,
        "language": "no",
        "cast": ("A", "B"),
        "rating": "PG",
        "slogan": "Now | Here",
    }
    assert second.attributes == {
        "channel": "two",
        "genres": ("Drama",),
        "stars": 3,
        "zip": "90210",
        "hd": False,
        "language": "no",
        "cast": ("C",),
        "rating": "12",
    }


@pytest.mark.parametrize("cells", [("1,250.5", "2,400"), ("1.250,5", "2.400"), ("1 250,5", "2400")])
def test_a_column_of_numbers_may_have_thousands_errors_and_a_row_of_units(write, cells):
    records = read_catalog(write("id;views\n;plays\na;{}\nb;{}\nc;#DIV/0!\n".format(*cells)))
    assert [record.attributes.get("views") for record in records] == [1250.5, 2400, None]


def test_json_keeps_its_types_and_what_cannot_be_kept_is_named(write, caplog):
    own = {"code": "12", "image": {"a": {"b": {"c": {"d": 1}}}}, "crew": [{"name": "A"}, {"name": "B"}]}
    late = message(id="v", attributes={"age": 7}, **own)
    records = read_catalog(write(b'{"id": "a", "image": {"url": "u"}}\n' * 1500 + late))
    assert [each.attributes for each in records] == [
        {"image.url": "u"},
        {"age": 7, "code": "12", "image.a.b.c.d": 1},
    ]
    assert "'crew' is not text" in caplog.text


@pytest.mark.parametrize(
    ("name", "shown", "hidden"),
    [
        ("IsHidden", False, True),
        ("deleted", 0, 1),
        ("is_active", "yes", "no"),
        ("published", True, False),
        ("status", "Published", "draft"),
        ("visibility", "public", "unlisted"),
        ("deleted_at", "", "2027-01-05"),
    ],
)
def test_a_column_that_says_what_is_hidden_withholds_it(write, name, shown, hidden):
    lines = b"\n".join(message(ItemId=video, **{name: cell}) for video, cell in ((7, shown), (8, hidden)))
    for content in (
        lines,
        f"id,{name}\n7,{shown}\n8,{hidden}\n",
        f"id,available,{name}\n7,1,{shown}\n8,1,{hidden}",
    ):
        assert [record.is_withheld for record in read_catalog(write(content))] == [False, True]
        mapped = read_catalog(write(content), columns=f"available={name}")
        assert [record.is_withheld for record in mapped] == [False, True]


@pytest.mark.parametrize(
    ("content", "columns", "hiding", "showing"),
    [
        ("id,title,status\nv,One,{}\n", None, "draft", "published"),
        ("id,status\nv,{}\n", "available=status", "0", "1"),
        ("id,title,deleted_at\nv,One,{}\n", None, "2027-01-05", ""),
        (
            "<rss><channel><item><guid>v</guid><status state='{}'/></item></channel></rss>",
            None,
            "blocked",
            "active",
        ),
    ],
)
def test_a_file_releases_what_its_status_withheld_and_lifts_no_takedown(
    write, content, columns, hiding, showing
):
    def is_withheld(*records):
        return merge_updates(decode_catalog(*encode_catalog(each)).update for each in records)[0].is_withheld

    hide, show = (read_catalog(write(content.format(cell)), columns=columns)[0] for cell in (hiding, showing))
    assert is_withheld(show, hide) and not is_withheld(hide, show)
    assert is_withheld(show, CatalogRecord(video_id="v", available=False), show)


def test_a_status_that_is_unclear_is_refused_until_it_is_waived(write):
    path = write("id,status\nv,3\n")
    with pytest.raises(CowatchError, match="line 2: cannot tell whether status 3 means"):
        read_catalog(path)
    assert read_catalog(path, columns="available=") == [CatalogRecord(video_id="v", attributes={"status": 3})]
    (waived,) = read_catalog(path, columns="available=")
    assert decode_catalog(*encode_catalog(waived)).update == to_updates([waived])[0]
    assert read_catalog(write("id,published\nv,2027-01-05\n"))[0].published_at == 1799107200


def test_later_rows_of_a_video_lift_no_takedown_and_wipe_no_tag(write):
    path = write("id,title,tags,unsafe,available\na,One,,yes,\na,Two,,,\nb,B,adult,,\nb,,,,no\nb,,,,yes\n")
    assert read_catalog(path) == [
        CatalogRecord(video_id="a", title="Two", unsafe=True),
        CatalogRecord(video_id="b", title="B", tags=("adult",), available=True),
    ]


FEED = """<?xml version="1.0" encoding="UTF-8"?>
<rss version="2.0" xmlns:media="http://search.yahoo.com/mrss/" xmlns:dcterms="http://purl.org/dc/terms/">
<channel><title>Ours</title>
<item><title>Bread &amp; salt</title><guid>a</guid><pubDate>Tue, 05 Jan 2027 18:00:00 GMT</pubDate>
 <category>Food</category><author>Kitchen</author>
 <dcterms:valid>end=2027-01-05T18:00:00Z; scheme=W3C-DTF</dcterms:valid>
 <media:group><media:content url="a.mp4" duration="60">
 <media:keywords>bread, salt</media:keywords></media:content>
 <media:restriction relationship="allow" type="country">us ca</media:restriction></media:group></item>
<item><guid>b</guid><media:status state="blocked"/></item>
<item><guid>c</guid><media:restriction relationship="deny" type="country">fr</media:restriction></item>
</channel></rss>"""


def test_media_rss_gives_its_items_with_their_rules(write):
    first, blocked, denied = read_catalog(write(FEED))
    assert first == CatalogRecord(
        video_id="a",
        title="Bread & salt",
        tags=("Food", "bread", "salt"),
        available_until=1799172000,
        countries=("CA", "US"),
        duration=60,
        published_at=1799172000,
        attributes={"url": "a.mp4", "author": "Kitchen"},
    )
    assert blocked.is_withheld
    assert "US" in denied.countries and "FR" not in denied.countries


def test_recboles_items_are_read_without_their_types(write):
    records = read_catalog(
        write("item_id:token\tmovie_title:token_seq\tclass:token_seq\n7\tSe ven\tCrime Drama\n")
    )
    assert [(each.video_id, each.title, each.tags) for each in records] == [
        ("7", "Se ven", ("Crime", "Drama"))
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (FEED[:-6], "not well-formed XML"),
        ("<html>\n<body>Sign in</body>\n</html>\n", "no RSS or Atom feed"),
        ("sku,label\n7,Seven\n8,Eight\n", "'sku' looks like a header"),
        ("item_id,available\n7.0,true\n8.0,false\n", "look like floats"),
    ],
    ids=lambda text: text[-20:],
)
def test_what_is_no_catalogue_gives_no_videos(write, content, cause):
    with pytest.raises(CowatchError, match=cause):
        read_catalog(write(content))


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
    assert caplog.messages == ["in some records, description is cut to 10,000 characters"]
    caplog.clear()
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


@pytest.mark.parametrize(
    ("listed", "cause"),
    [
        (["7.0", "8.0"], "no catalogue record matches a played video: the ids look like floats"),
        (["7", "8.0"], "some catalogue records miss their videos: the ids look like floats"),
        (["007"], "the ids differ in case, spaces or leading zeros"),
        (["v7"], None),
    ],
)
def test_a_catalogue_that_matches_nothing_gets_a_message(write, caplog, listed, cause):
    records = [CatalogRecord(video_id=video) for video in listed]
    with read_events(write("user,video,ts\nu,7,1\nu,8,2\n")) as log:
        if cause:
            with pytest.raises(CowatchError, match=cause):
                match_catalog(records, log)
        else:
            assert match_catalog(records, log) == records
            assert "no catalogue record matches a played video" in caplog.text
