import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from stream_app.events import CatalogRecord, CatalogUpdate, MergedRecord, decode_catalog, encode_catalog
from stream_app.events.catalog.updates import RecordStamp
from tests.events.catalog.records import message

FULL = {"title": "One", "tags": ["adult"], "attributes": {"age": 18, "language": "fr"}}
BY_PUBLISHER = {"cowatch": {"by_publisher": True}}


def update(fields):
    return decode_catalog(b"default/v", fields and message(**fields)).update


def patch(**fields):
    names = [name for name in fields if name != "attributes" or fields[name] is None]
    only = names + [f"attributes.{name}" for name in fields.get("attributes") or ()]
    return fields | {"cowatch": {"only": only}}


def merge(updates):
    merged = MergedRecord.of(updates[0])
    for each in updates[1:]:
        merged = merged.merge(each)
    return merged


def stamped(messages):
    return [replace(update(each), stamp=RecordStamp(at, at % 3, at)) for at, each in enumerate(messages, 1)]


def result(*messages):
    record = merge(list(map(update, messages))).current()
    assert merge(stamped(messages)).current() == record
    return record


@pytest.mark.parametrize(
    ("takedown", "useless", "lift"),
    [
        ({"unsafe": True}, {"available": True}, {"unsafe": False}),
        ({"available": False}, {"unsafe": False}, {"available": True}),
        (None, {"unsafe": False}, {"available": True}),
        ({"unsafe": True}, {"unsafe": False} | BY_PUBLISHER, {"unsafe": False}),
        ({"unsafe": True} | BY_PUBLISHER, {"available": True}, {"unsafe": False} | BY_PUBLISHER),
        ({"unsafe": True} | BY_PUBLISHER, {"available": True}, {"unsafe": False}),
        (
            {"available": False},
            {"available": True, "unsafe": "perhaps"},
            {"available": True, "unsafe": False},
        ),
    ],
)
def test_a_takedown_stands_until_its_own_field_is_set_back_and_changes_nothing_else(takedown, useless, lift):
    assert result(takedown, {"title": "Two"}).is_withheld
    assert result(FULL, takedown, useless).is_withheld
    assert result(FULL, takedown, useless, lift) == result(FULL)


@pytest.mark.parametrize(
    "form", [dict, lambda **own: {"attributes": own}, lambda **own: patch(attributes=own)]
)
@pytest.mark.parametrize(
    ("name", "hiding", "showing"),
    [("status", "draft", "published"), ("isHidden", True, False), ("status", "unheard of", "live")],
)
def test_a_status_withholds_and_releases_by_itself_and_lifts_no_takedown(form, name, hiding, showing):
    hide, show = form(**{name: hiding}), form(**{name: showing})
    assert result(FULL, hide).is_withheld and result(FULL, hide, {"available": True}).is_withheld
    released = result(FULL, hide, show)
    assert (released.is_withheld, released.tags) == (False, ("adult",))
    for takedown in ({"available": False}, {"unsafe": True}, None):
        assert result(FULL, takedown, hide, show).is_withheld


def test_a_record_cut_down_to_fit_a_note_still_withholds():
    small = merge(stamped([FULL | {"status": "draft"}, patch(title="Two")])).without_content()
    assert merge(list(small.updates())).record == CatalogRecord(video_id="v", attributes={"status": "draft"})


def test_a_takedown_may_give_its_reason():
    record = result(FULL, {"available": False, "reason": "rights"}, {"available": True})
    assert (record.tags, record.attributes) == (("adult",), FULL["attributes"] | {"reason": "rights"})


def test_an_unreadable_rule_withholds_until_a_whole_record_or_that_rule_comes():
    bad = FULL | {"available_from": "next Friday"}
    assert result(bad, {"available": True}, patch(title="Two")).unreadable == ("available_from",)
    assert result(bad, patch(available_from=None)) == result(bad, FULL) == result(FULL)
    for mend in ({"available": True}, FULL):
        assert result(FULL, {"available": "disabled"}, mend) == result(FULL)


def test_a_patch_changes_only_what_it_names():
    record = result(FULL, patch(title=None, attributes={"age": 12, "language": None, "hd": True}))
    assert (record.title, record.tags, record.attributes) == ("", ("adult",), {"age": 12, "hd": True})
    assert result(FULL, patch(attributes=None)) == replace(result(FULL), attributes={})


def test_patches_cannot_add_up_to_a_record_past_the_limits():
    record = result(*(patch(attributes={f"a{n}": "x" * 2000}) for n in range(20)))
    assert (len(record.attributes), record.unreadable) == (16, ("attributes",))


def test_within_a_partition_the_offset_decides_and_between_two_the_time():
    first, second = (CatalogUpdate.of(CatalogRecord(video_id="v", title=title)) for title in "ab")
    for stamp, title in (RecordStamp(1, 0, 8), "b"), (RecordStamp(1, 1, 8), "a"), (RecordStamp(3, 1, 0), "b"):
        assert (
            merge([replace(first, stamp=RecordStamp(2, 0, 7)), replace(second, stamp=stamp)]).record.title
            == title
        )


messages = st.sampled_from(
    [
        *[None, FULL, {"title": "Two", "available": True}, {"available_from": "soon"}, {"unsafe": "perhaps"}],
        *[{"unsafe": flag} | who for flag in (True, False) for who in ({}, BY_PUBLISHER)],
        *[{"status": status} for status in ("draft", "published", "unheard of")],
        *[patch(title="Three"), patch(available_from=None), patch(attributes=None)],
        *[patch(attributes={"age": 1}), patch(attributes={"age": None, "hd": True})],
    ]
)


@given(st.lists(messages, min_size=1, max_size=7), st.randoms(use_true_random=False))
def test_any_order_of_reading_and_any_repeat_give_what_the_order_of_writing_gives(messages, random):
    updates = stamped(messages)
    expected = merge(updates)
    assert merge(random.sample(updates * 2, 2 * len(updates))).current() == expected.current()
    assert merge([*expected.updates(), *random.sample(updates, 1)]).current() == expected.current()
    assert all(decode_catalog(*encode_catalog(each)).update == replace(each, stamp=None) for each in updates)
