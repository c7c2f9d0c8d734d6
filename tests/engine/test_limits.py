import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from stream_app import CowatchError
from stream_app.engine import Engine
from stream_app.events import CatalogRecord
from stream_app.model.state import memory
from stream_app.model.viewers.hashed import HashedEvents
from stream_app.recommender import Recommender
from tests.engine.plays import (
    DAY,
    HOUR,
    START,
    YEAR,
    batch,
    browsing,
    crowd,
    engine_with,
    ids,
    learned,
    links,
    replayed,
    restored,
)


def endless(first, count, name="v"):
    """Each viewer watches two videos, one of them new."""
    return [
        (f"u{n}", f"{name}{n + step}", 10 * n + step) for n in range(first, first + count) for step in (0, 1)
    ]


def compact(topic, lists):
    for key, value in lists.messages():
        topic[key] = value
    return {key.decode().partition("/")[2] for key, value in topic.items() if value is not None}


@pytest.mark.parametrize("index", ["exact", "hnsw"])
@pytest.mark.parametrize("limit", [{"model": {"max_videos": 64}}, {"limits": {"videos": 64}}])
def test_evicted_videos_get_tombstones_and_leave_every_list_and_the_index(limit, index):
    engine, topic = engine_with(**limit | {"model": limit.get("model", {}) | {"index": index}}), {}
    for first in range(0, 600, 20):
        engine.apply(batch(endless(first, 20)))
        on_topic = compact(topic, engine.tick(START).lists)
        model = Recommender(engine)
        kept = set(model.videos())
        assert on_topic == kept >= {f"v{first + 20}", f"v{first}"}
        assert len(kept) <= 64
        assert {video for videos in model.published().values() for video in videos} <= kept
        assert engine.stats().edges == len(links(engine)) == len(kept) - 1
    assert all(len(hnsw) <= len(kept) for hnsw in engine.indexes.approximate.values())
    assert len(engine.indexes.approximate) == (index == "hnsw")


def test_a_trail_does_not_link_from_whatever_took_an_evicted_videos_slot():
    engine = learned([("patient", "gone", 0), *endless(1, 100)], engine_with(model={"max_videos": 16}))
    learned([("patient", "target", HOUR)], engine)
    assert not [pair for pair in links(engine) if "target" in pair]


def test_a_flood_at_one_publisher_evicts_only_its_own_videos_and_viewers():
    engine = learned(crowd("u", 5, "a", "b"), engine_with(limits={"videos": 64, "viewers": 64}))
    engine.apply(batch(endless(1000, 500), "flood"))
    assert (engine.stats("default").videos, engine.stats("default").viewers) == (2, 5)
    assert 50 < engine.stats().viewers <= 64
    assert Recommender(engine).history("u1499", "flood") == ["v1499", "v1500"]


def test_the_publisher_idle_the_longest_goes_with_its_lists():
    engine = engine_with(limits={"publishers": 2})
    for hour, publisher in enumerate(["first", "second"]):
        engine.apply(batch(crowd("u", 1, "a", "b", at=hour * HOUR), publisher))
    engine.tick(START)
    engine.apply(batch(crowd("u", 1, "c", "d", at=2 * HOUR), "third"))
    tick = engine.tick(START)
    assert Recommender(engine).publishers() == ["second", "third"]
    assert {key for key, value in tick.lists.messages() + tick.trending.messages() if value is None} == {
        b"first/a",
        b"first/b",
        b"first",
    }
    assert links(engine, "third").keys() == {("c", "d")}


def test_a_flood_of_one_event_publishers_evicts_no_real_one_and_is_counted_and_logged(caplog):
    engine = learned(browsing(0), engine_with(limits={"publishers": 160}), publisher="real")
    lists = Recommender(engine).published("real")
    engine.apply(batch([("u", "v", YEAR + n) for n in range(2000)], [f"junk{n}" for n in range(2000)]))
    assert Recommender(engine).published("real") == lists != {}
    stats = restored(engine).stats()
    assert stats.evicted_publishers == 2001 - stats.publishers
    assert caplog.messages[0].startswith(
        "limits.publishers was reached: evicted 10 publishers (publisher 'junk0'"
    )


@pytest.mark.parametrize(
    ("limit", "flooders"),
    [
        ({"model": {"max_videos": 320}}, ["default"]),
        ({"limits": {"videos": 320}}, ["default"]),
        ({"limits": {"videos": 320}}, ["other"]),
        ({"limits": {"videos": 320}}, [f"other{n}" for n in range(50)]),
    ],
)
def test_a_flood_of_one_view_videos_evicts_none_that_is_watched(limit, flooders, caplog):
    real = [f"real{n}" for n in range(200)]  # more than half of the room
    engine = learned(crowd("u", 100, *real), engine_with(**limit))
    before, flood = links(engine), [(f"w{n}", f"junk{n}", 30 * DAY + n / 1000) for n in range(3000)]
    engine.apply(batch(flood, flooders * (len(flood) // len(flooders))))
    assert set(Recommender(engine).videos()) >= set(real)
    assert links(engine).keys() == before.keys()
    assert engine.stats().evicted_videos == 3200 - engine.stats().videos
    assert "videos was reached: evicted 20 videos" in caplog.messages[0]


def test_a_flood_of_one_play_viewers_evicts_no_regular_one():
    engine = learned(crowd("regular", 40, *"abcdefghij"), engine_with(limits={"viewers": 64}))
    engine.apply(batch([(f"w{n}", "a", DAY + n / 1000) for n in range(1000)]))
    assert all(Recommender(engine).history(f"regular{n}") == list("abcdefghij") for n in range(40))
    assert engine.stats().evicted_viewers == 1040 - engine.stats().viewers


def test_a_new_hit_finds_room_among_old_ones():
    engine = learned(crowd("u", 50, *(f"old{n}" for n in range(64))), engine_with(model={"max_videos": 64}))
    rows = [row for n in range(60) for row in crowd(f"w{n}-", 1, "hit", f"passing{n}", at=DAY + 120 * n)]
    assert len([pair for pair in links(learned(rows, engine)) if pair[0] == "hit"]) > 2
    assert Recommender(engine).videos()[0] == "hit"


def test_a_batch_may_hold_more_publishers_than_the_limit():
    engine = engine_with(limits={"publishers": 3})
    engine.apply(batch([("u", f"v{n}", n) for n in range(40)], [f"p{n // 2 % 10}" for n in range(40)]))
    assert engine.events == 40
    assert links(engine, "p9").keys() == {("v38", "v39")}


def test_a_batch_that_comes_again_finds_its_publisher_though_another_has_its_old_slot():
    engine, events = engine_with(), HashedEvents.of(batch(crowd("u", 3, "a", "b"), "first"))
    engine.apply(events)
    engine.erase("first", None, 0)
    engine.apply_catalog([CatalogRecord(publisher_id="second", video_id="x")])
    engine.apply(events)
    assert (engine.stats("first").events, engine.stats("second").events) == (6, 0)


def test_the_heap_stops_growing_under_endless_new_viewers_and_videos():
    engine, sizes = engine_with(limits={"videos": 256, "viewers": 256}), []
    for first in range(0, 20_000, 500):
        sizes.append(learned(endless(first, 500), engine).memory.tables.heap_top)
    assert sizes[-1] < 1.05 * sizes[10]


def test_packing_the_heap_changes_no_list(monkeypatch):
    roomy, expected = replayed(browsing(1), tick=600)
    monkeypatch.setattr(memory, "_LEAST_GAIN", 0)
    monkeypatch.setattr(memory, "_SLACK", 0.02)
    packed, lists = replayed(browsing(1), tick=600)
    assert lists == expected
    assert packed.memory.tables.heap_top < roomy.memory.tables.heap_top


def test_an_erased_viewer_stays_erased_and_may_start_afresh():
    rows = crowd("u", 2, "a", "b")
    engine = learned(rows)
    engine.erase("default", "u0", START + HOUR)
    engine = learned([*rows, ("u0", "c", 2 * HOUR)], restored(engine))
    assert Recommender(engine).history("u0") == ["c"]
    assert Recommender(engine).history("u1") == ["a", "b"]
    assert engine.skipped == 2


def test_an_erased_publishers_videos_are_nowhere_in_the_state():
    engine = learned(
        crowd("u", 2, "secret-one", "secret-two"), learned(crowd("u", 2, "a", "b"), publisher="other")
    )
    engine.erase("default", None, START + HOUR)
    assert len(engine.tick(START).lists) == 2
    meta, arrays = learned(crowd("u", 2, "secret-one"), engine).state()
    assert b"secret" not in repr(meta).encode() + b"".join(array.tobytes() for array in arrays.values())
    assert engine.events == 4


def test_a_skipped_range_counts_for_nothing():
    engine = engine_with()
    engine.skip(START + HOUR, START + 2 * HOUR)
    rows = [row for hour, video in enumerate("bcd") for row in crowd(video, 1, "a", video, at=hour * HOUR)]
    assert links(learned(rows, engine)).keys() == {("a", "b"), ("a", "d")}


def test_events_that_a_replayed_file_covered_count_once_down_to_ties_at_its_end():
    rows = [("u", "a", 0), ("u", "b", 5), ("w", "a", 5), ("w", "c", 5), ("u", "d", 9)]
    engine = replayed(rows[:3])[0]
    engine.cover()
    engine = learned(rows, restored(engine))
    assert (engine.events, engine.skipped) == (5, 3)
    assert links(engine) == links(learned(rows))


def test_an_adopted_publisher_goes_on_as_it_would_have():
    rows = browsing(2)
    old = learned(rows[:3000], learned(browsing(3), publisher="stays"))
    new = learned(browsing(4), publisher="resident")
    resident = links(new, "resident")
    new.adopt(old, ["default"])
    assert new.stats("default") == old.stats("default")
    assert Recommender(new).recommend(["v1", "v2"]) == Recommender(old).recommend(["v1", "v2"])
    assert links(learned(rows[3000:], new)) == links(learned(rows[3000:], old))
    assert links(new, "resident") == resident


@pytest.mark.parametrize(
    ("tables", "cause"),
    [
        ({"embeddings": {"dimensions": 64}}, "embeddings.dimensions = 32"),
        ({"limits": {"videos": 16}}, "limits.videos"),
    ],
)
def test_settings_that_do_not_fit_a_saved_model_are_named(tables, cause):
    with pytest.raises(CowatchError, match=cause):
        restored(learned(browsing(5)), engine_with(**tables).settings)


def test_saved_settings_come_back():
    engine = engine_with(model={"list_size": 7}, publishers={"acme": {"max_links": 8}})
    assert Engine.saved_settings(engine.state()[0], engine_with().settings) == engine.settings


def test_readers_get_whole_answers_while_rows_move_and_videos_are_evicted():
    engine = learned(browsing(6), engine_with(model={"max_videos": 120, "max_links": 16}))
    answers = []
    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(lambda: [learned(browsing(seed, 300, 400), engine) for seed in range(40)])
        while not writer.done():
            answers.append(ids(Recommender(engine).recommend(["v1", "v0"], viewer="u3")))
            time.sleep(0.0005)  # or the writer waits a switch interval for the GIL after every kernel
    writer.result()
    assert engine.stats().evicted_videos > 1000
    assert {len(set(answer)) for answer in answers} == {20}
    assert all(video.startswith("v") for answer in answers for video in answer)
