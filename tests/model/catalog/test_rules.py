import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_app import CowatchError
from stream_app.events import CatalogRecord, decode_catalog
from tests.model.catalog.site import LIST_SIZE, START, VIDEOS, Site, ids

DAY = 86400.0
WITHHOLDING = [
    {"available": False},
    {"unsafe": True},
    {"available_until": START},
    {"available_from": START + 9 * DAY},
]
MOVES = [lambda site: None, Site.restart, Site.reshard]
moves = pytest.mark.parametrize("move", MOVES, ids=["in place", "restarted", "resharded"])


@pytest.fixture
def site():
    site = Site()
    site.gather_audience()
    assert all(any("v0" in ids(row) for row in topic.values()) for topic in site.topics.values())
    return site


def assert_full(site):
    rows = (row for topic in site.topics.values() for key, row in topic.items() if key[0] == "default")
    assert set(map(len, rows)) == {LIST_SIZE}


def evict(site, video):
    """For a site that keeps 16 videos."""
    site.now += DAY
    for number in range(40):
        site.watch(f"crowd{number}", f"crowd{number + 1}")
        site.tick()
    assert video not in site.model.published()


@pytest.mark.parametrize("rule", WITHHOLDING, ids=str)
def test_a_withheld_video_leaves_answers_at_once_and_every_list_is_refilled_in_a_tick(site, rule):
    site.describe("v0", **rule)
    assert "v0" not in site.answered()
    site.tick()
    assert not site.shows("v0")
    assert_full(site)


def test_a_tombstone_takes_a_video_down(site):
    site.engine.apply_catalog([decode_catalog(b"default/v0", None).update])
    site.tick()
    assert not site.shows("v0")


def test_lists_that_nobody_has_watched_for_a_year_are_refilled_too(site):
    site.now += 365 * DAY
    site.watch("x", "y", viewers=5)
    site.settle()
    site.describe("v0", available=False)
    site.tick()
    assert not site.shows("v0")
    assert_full(site)


def test_a_takedown_passes_a_backlog_and_the_budget():
    site = Site(limits={"lists_per_second": 1})
    site.gather_audience()
    site.settle()
    site.engine.apply_catalog([CatalogRecord(video_id=f"n{n}", title=f"News {n}") for n in range(200)])
    site.describe("v0", available=False)
    site.tick()
    assert site.engine.waiting
    assert "v0" not in site.on_topics()


def test_a_takedown_passes_a_freeze_and_other_lists_stand_still(site):
    site.engine.freeze("default", True)
    untouched = {
        key: ids(row) for key, row in site.topics["lists"].items() if "v9" not in (key[1], *ids(row))
    }
    site.watch("v3", "v4", "v5", viewers=50)
    site.describe("v9", available=False)
    site.tick()
    assert not site.shows("v9")
    assert_full(site)
    assert untouched
    assert {key: ids(site.topics["lists"][key]) for key in untouched} == untouched


@moves
@pytest.mark.parametrize("rule", WITHHOLDING, ids=str)
@pytest.mark.parametrize("video", ["v0", "never watched"])
def test_later_plays_do_not_bring_a_video_back(site, video, rule, move):
    site.describe(video, title="Gone", **rule)
    move(site)
    site.watch("v1", video, "v2", viewers=30)
    site.tick()
    assert not site.shows(video)
    assert site.engine.catalog.search("default", "gone", 5) == []


@moves
def test_a_publisher_known_only_by_a_takedown_keeps_it(move):
    site = Site()
    site.describe("v0", available=False)
    move(site)
    site.gather_audience()
    assert not site.shows("v0")


@pytest.mark.parametrize("limit", [{"model": {"max_videos": 16}}, {"limits": {"videos": 16}}], ids=str)
def test_rules_hold_after_eviction_and_stay_off_the_slots_next_video(limit):
    site = Site(**limit)
    site.watch("removed", "local", "a")
    site.describe("removed", available=False)
    site.describe("local", countries=("FR",), tags=("news",))
    site.tick()
    evict(site, "local")
    assert site.answered(context={"country": "US"}) == site.answered(exclude_tags=["news"]) == site.answered()
    site.watch("a", "removed", "a", "local", viewers=9)
    site.tick()
    assert not site.shows("removed")
    assert site.answered(tags=["news"], context={"country": "FR"}) == {"local"}
    assert "local" not in site.answered(context={"country": "US"})


def test_a_list_is_removed_when_its_video_is_evicted_after_all_its_neighbours():
    site = Site(model={"max_videos": 16})
    site.watch("a", "b")
    site.tick()
    site.watch(*(f"crowd{number}" for number in range(40)))
    site.tick()
    assert not {"a", "b"} & site.on_topics()


def test_a_takedown_outlives_its_publishers_eviction():
    site = Site(limits={"publishers": 2})
    site.gather_audience()
    site.describe("v0", available=False)
    for publisher in "abcd":
        site.watch("x", "y", publisher=publisher)
        site.tick()
    site.gather_audience()
    assert site.shows("v1")
    assert not site.shows("v0")


def test_a_takedown_that_forgets_its_publisher_is_refused():
    site = Site()
    site.gather_audience(publisher="acme")
    with pytest.raises(CowatchError, match="while 'acme' has that one: give its publisher_id"):
        site.describe("v0", available=False)


@moves
def test_a_takedown_stands_through_other_records_and_keeps_the_tags(site, move):
    site.describe("v0", title="Late", tags=("adult",), countries=("USA",))
    site.describe("v0", available=False)
    site.describe("v1", unsafe=True)
    move(site)
    site.describe("v1", title="Edited", available=True)
    site.describe("v0", available=True)
    site.tick()
    assert not site.shows("v1")
    for country in ("US", "USA"):
        assert site.answered(tags=["adult"], context={"country": country}) == {"v0"}


def test_a_takedown_is_for_one_publisher_and_can_be_undone(site):
    site.gather_audience(publisher="other")
    before = {video for video in VIDEOS if "v0" in site.listed(video)}
    site.describe("v0", available=False)
    site.tick()
    assert site.shows("v0", "other")
    site.describe("v0", available=True)
    site.tick()
    assert len(site.listed("v0")) == LIST_SIZE
    assert "v0" in site.listed(None, "trending")
    assert all("v0" in site.listed(video) for video in before)


@moves
def test_a_window_opens_and_shuts_on_a_quiet_engine(site, move):
    opens = site.now + DAY
    site.describe("v3", title="Alpine lakes")
    site.describe("premiere", title="Alpine lakes by night", available_from=opens, available_until=opens + 60)
    assert ("default", "premiere") not in site.tick()
    move(site)
    site.settle()
    assert site.engine.catalog.next_change() == opens
    site.tick(opens - site.now - 0.5)
    assert not site.shows("premiere")
    site.tick(0.5)
    assert site.listed("premiere")[0] == "v3"
    assert "premiere" in site.answered()
    site.tick(60)
    assert not site.shows("premiere")
    assert_full(site)
    site.settle()
    assert site.engine.catalog.next_change() == math.inf


def test_a_window_is_shut_until_the_clock_is_known():
    site = Site()
    site.describe("a", title="Same")
    site.describe("b", title="Same", available_until=START + DAY)
    assert [record.video_id for record in site.engine.catalog.search("default", "same", 5)] == ["a"]
    assert "b" not in site.answered()
    site.tick()
    assert site.listed("a") == ["b"]


def test_a_window_that_was_moved_does_not_act_at_its_old_time(site):
    site.describe("v0", available_until=site.now + 10)
    site.describe("v0", available_until=site.now + 100)
    site.tick(50)
    assert site.shows("v0")
    site.tick(50)
    assert not site.shows("v0")


def test_an_embargo_lifted_by_a_wrong_clock_returns_with_the_right_one(site):
    site.describe("v0", available_from=site.now + DAY)
    site.tick(2 * DAY)
    site.tick(-2 * DAY)
    assert not site.shows("v0")
    site.tick(DAY)
    assert site.shows("v0")


@moves
def test_country_and_tag_rules_apply_to_each_request(site, move):
    site.describe("v0", countries=("US", "CA"), tags=("drama", "adult"))
    site.describe("v1", tags=("drama",))
    move(site)
    assert "v0" in site.answered(context={"country": "CA"})
    assert site.answered(context={"country": "FR"}) == set(VIDEOS) - {"v0"}
    assert site.answered(tags=["drama"], context={"country": "US"}) == {"v0", "v1"}
    assert site.answered(tags=["drama"], exclude_tags=["adult"]) == {"v1"}
    assert len(site.model.up_next("v2", LIST_SIZE, context={"country": "FR"})) == LIST_SIZE


def test_neighbours_carry_their_rules_and_lists_go_out_again_when_those_change(site):
    def carried():
        rows = (row for topic in site.topics.values() for row in topic.values())
        return {(n.countries, n.available_until) for row in rows for n in row if n.video_id == "v0"}

    site.describe("v0", countries=("US", "CA"), available_until=1_900_000_000)
    site.tick()
    assert carried() == {(("US", "CA"), "2030-03-17T17:46:40Z")}
    site.describe("v0", countries=("FR",))
    site.tick()
    assert carried() == {(("FR",), None)}
    site.describe("v0")
    site.tick()
    assert carried() == {(None, None)}


@moves
def test_pins_lead_a_list_in_order_and_blocks_never_enter_it(site, move):
    natural = site.listed("v1")
    pins = [video for video in VIDEOS[2:] if video not in natural][:2][::-1]
    site.describe("v1", pinned=(*pins, "v1", pins[0], natural[0]), blocked=(natural[0],))
    move(site)
    site.tick()
    assert site.listed("v1") == [*pins, *natural[1:4]]
    assert ids(site.model.up_next("v1", 2)) == pins
    assert natural[0] not in ids(site.model.up_next("v1", 50) + site.model.recommend(["v1"], 50))
    assert natural[0] not in site.listed("v1", "similar")
    site.describe(pins[0], available=False)
    site.tick()
    assert site.listed("v1")[0] == pins[1]
    site.describe("v1")
    site.tick()
    assert natural[0] in site.listed("v1")


@moves
def test_pins_and_blocks_wait_for_videos_that_are_not_known_yet(site, move):
    site.describe("v1", pinned=("described", "watched"), blocked=("rival",))
    site.tick()
    assert not site.shows("described")
    move(site)
    site.describe("described")
    site.watch("watched")
    site.watch("v1", "rival", viewers=50)
    site.tick()
    assert site.listed("v1")[:2] == ["described", "watched"]
    assert "rival" not in site.listed("v1")


def test_a_pinned_premiere_takes_its_place_when_its_window_opens(site):
    site.describe("v1", pinned=("premiere",))
    site.describe("premiere", available_from=site.now + DAY)
    site.settle()
    assert not site.shows("premiere")
    site.tick(DAY)
    assert site.listed("v1")[0] == "premiere"


def test_pins_and_blocks_hold_after_both_ends_were_evicted():
    site = Site(model={"max_videos": 16})
    site.watch("a", "pin", "block")
    site.describe("a", pinned=("pin",), blocked=("block",))
    evict(site, "a")
    site.watch("a", "block", viewers=9)
    site.tick()
    site.watch("pin")
    site.tick()
    assert site.listed("a")[0] == "pin"
    assert "block" not in site.listed("a")


@moves
def test_reading_the_same_records_again_changes_nothing(site, move):
    records = [
        CatalogRecord(video_id=video, title=f"Part {n}", description="Words", available=n > 0, pinned=("v5",))
        for n, video in enumerate(VIDEOS)
    ]
    site.engine.apply_catalog(records)
    move(site)
    site.settle()
    before = {name: array.tobytes() for name, array in site.engine.state()[1].items()}
    site.engine.apply_catalog(records)
    assert {name: array.tobytes() for name, array in site.engine.state()[1].items()} == before
    assert site.tick() == []


def test_an_erased_publisher_leaves_no_record(site):
    site.describe("v1", title="Secret title", available_until=site.now + DAY)
    site.engine.erase("default", None, site.now)
    site.tick()
    assert site.on_topics() == set()
    assert site.engine.catalog.record("default", "v1") is None
    assert site.engine.catalog.next_change() == math.inf
    assert b"Secret" not in b"".join(array.tobytes() for array in site.engine.state()[1].values())


videos = st.sampled_from([f"v{number}" for number in range(24)])
moments = st.none() | st.integers(0, 20).map(lambda minutes: START + 60 * minutes)
steps = st.one_of(
    st.lists(videos, min_size=4, max_size=12),
    st.sampled_from(MOVES),
    st.builds(
        CatalogRecord,
        video_id=videos,
        title=st.sampled_from([" ", "red fox", "red owl", "grey owl 1", "grey owl 2"]),
        available=st.sampled_from([True, True, False]),
        available_from=moments,
        available_until=moments,
        pinned=st.lists(videos, max_size=2).map(tuple),
        blocked=st.lists(videos, max_size=3).map(tuple),
    ),
)


@settings(max_examples=25)
@given(st.lists(steps, min_size=15, max_size=30))
def test_no_order_of_plays_records_evictions_and_moves_breaks_a_rule(steps):
    site, records = Site(model={"max_videos": 16}), {}
    for step in steps:
        if isinstance(step, CatalogRecord):
            records[step.video_id] = step
            site.engine.apply_catalog([step])
        elif isinstance(step, list):
            site.watch(*step)
        else:
            step(site)
        site.tick(30)
        shut = {
            video
            for video, r in records.items()
            if not (r.available and (r.available_from or 0) <= site.now < (r.available_until or math.inf))
        }
        assert not shut & site.on_topics()
        served = set(site.model.videos())
        assert site.on_topics() - {None} <= served
        for video in served & records.keys():
            record, row = records[video], ids(site.topics["lists"].get(("default", video), []))
            assert row or served <= {video, *record.blocked}
            pins = [v for v in dict.fromkeys(record.pinned) if v in served - {video, *record.blocked}]
            assert row[: len(pins)] == pins
            assert not {video, *record.blocked} & set(row)
