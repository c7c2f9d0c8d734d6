import json
from collections import Counter

import pytest

from stream_app.events import CatalogRecord
from stream_app.messages import split_key
from stream_app.recommender import Recommender
from tests.engine.plays import (
    DAY,
    HOUR,
    MINUTE,
    START,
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

EPISODES = [f"e{number}" for number in range(1, 9)]
EVERY_PATH = [
    {},
    pytest.param({"embeddings": {"trainer": "gensim"}, "model": {"index": "hnsw"}}, marks=pytest.mark.gensim),
    {"embeddings": {"trainer": "none"}},
    {"embeddings": {"p": 2, "q": 0.5}, "threads": 2},
    {"model": {"scoring": "counts"}},
]


def newest(lists):
    return {one.video_id: ids(one.neighbors) for one in lists}


def binge(viewers=120):
    """Fewer viewers reach each episode than the one before."""
    rows = [
        (f"u{viewer}", episode, viewer * 10 * MINUTE + step * 50 * MINUTE)
        for viewer in range(viewers)
        for step, episode in enumerate(EPISODES[: 1 + viewer % len(EPISODES)])
    ]
    return sorted(rows, key=lambda row: row[2])


@pytest.mark.parametrize("tables", EVERY_PATH)
def test_each_episodes_list_starts_with_the_next(tables):
    lists = newest(replayed(binge(), tick=HOUR, **tables)[1])
    assert [lists[episode][0] for episode in EPISODES[:-1]] == EPISODES[1:]


def test_the_next_episode_leads_before_the_ranker_has_learned_even_if_few_go_on():
    rows = crowd("u", 300, "e1", "e2") + crowd("w", 4, "e1", "e2", "e3") + crowd("x", 1, "e2", "e1")
    assert ids(Recommender(learned(rows)).up_next("e2")) == ["e3", "e1"]


@pytest.mark.parametrize("index", ["exact", "hnsw"])
def test_embeddings_alone_know_the_direction(index):
    lists = replayed(binge(400), tick=HOUR, model={"scoring": "embeddings", "index": index})[1]
    assert {neighbor.reason for one in lists for neighbor in one.neighbors} == {"embedding"}
    for before, episode, after in zip(EPISODES, EPISODES[1:], EPISODES[2:], strict=False):
        assert newest(lists)[episode].index(after) < newest(lists)[episode].index(before)


def test_a_new_habit_overtakes_the_old_one_before_it_outnumbers_it():
    old = [row for day in range(30) for row in crowd(f"u{day}-", 10, "a", "old", at=day * DAY)]
    new = [row for day in range(30, 36) for row in crowd(f"u{day}-", 10, "a", "new", at=day * DAY)]
    lists = [
        one
        for one in replayed(sorted(old + new, key=lambda row: row[2]), tick=HOUR)[1]
        if one.video_id == "a"
    ]
    assert newest(one for one in lists if one.as_of < START + 30 * DAY)["a"][0] == "old"
    assert newest(lists)["a"][0] == "new"


def test_cutting_a_log_short_changes_no_earlier_list():
    rows = browsing(3)
    cut = START + rows[2500][2]
    whole, short = (replayed(part, tick=600)[1] for part in (rows, rows[:2500]))
    assert [one for one in short if one.as_of <= cut] == [one for one in whole if one.as_of <= cut] != []


def test_another_publisher_changes_none_of_a_publishers_lists():
    rows = browsing(4)
    mixed = sorted(
        [(*row, "acme") for row in rows] + [(*row, "other") for row in browsing(5)], key=lambda row: row[2]
    )
    together = replayed([row[:3] for row in mixed], [row[3] for row in mixed], tick=600)[1]
    assert [one for one in together if one.publisher_id == "acme"] == replayed(rows, "acme", tick=600)[1]


def test_lists_are_well_formed_and_published_only_when_they_change():
    lists, last = replayed(browsing(6), tick=600)[1], {}
    assert [one.as_of for one in lists] == sorted(one.as_of for one in lists)
    for one in lists:
        videos, scores = ids(one.neighbors), [neighbor.score for neighbor in one.neighbors]
        assert one.as_of % 600 == 0
        assert one.video_id not in videos
        assert len(set(videos)) == len(videos) <= 20
        assert scores == sorted(scores, reverse=True)
        assert 0 <= scores[-1] <= scores[0] <= 1
        assert last.get(one.video_id) != videos
        last[one.video_id] = videos
    assert {len(videos) for videos in last.values()} == {20}


def test_a_tick_with_no_news_publishes_nothing():
    tick = learned(browsing(7)).tick(START)
    assert len(tick.lists) == len(tick.trending) == 0


def test_each_neighbour_says_why_it_is_there():
    rows = crowd("u", 3, "before", "a", "next", "later") + crowd("w", 5, "hit")
    engine = learned(rows, engine_with(embeddings={"trainer": "none"}))
    reasons = {neighbor.video_id: neighbor.reason for neighbor in Recommender(engine).up_next("a")}
    assert reasons == {
        "next": "watched-next",
        "later": "watched-later",
        "before": "watched-before",
        "hit": "trending",
    }


def test_a_short_list_takes_in_a_video_that_comes_later():
    engine = learned(crowd("u", 2, "a", "b"))
    engine.apply(batch(crowd("w", 1, "new", at=HOUR)))
    lists = newest(engine.tick(START).lists.decode())
    assert (lists["a"], lists["b"], sorted(lists["new"])) == (["b", "new"], ["a", "new"], ["a", "b"])


def test_odd_ids_stay_text_in_keys_and_values():
    videos = ['a"\\\n\u2028', "b/%2F é😀\x00\r", "007"]
    engine = engine_with()
    engine.apply(batch(crowd("u", 1, *videos, gap=0.25), "ac/me%"))
    messages = {split_key(key): json.loads(value) for key, value in engine.tick(START).lists.messages()}
    assert messages.keys() == {("ac/me%", video) for video in videos}
    for (publisher, video), message in messages.items():
        assert (message["publisher_id"], message["video_id"], message["as_of"]) == (
            publisher,
            video,
            START + 0.5,
        )
        assert {neighbor["video_id"] for neighbor in message["neighbors"]} == set(videos) - {video}


def test_a_publisher_can_have_settings_of_its_own():
    engine = engine_with(publishers={"small": {"list_size": 3}, "large": {"list_size": 50}})
    for publisher in ("small", "large", "default"):
        engine.apply(batch(browsing(8, events=1000), publisher))
    sizes = {(one.publisher_id, len(one.neighbors)) for one in engine.tick(START).lists.decode()}
    assert sizes == {("small", 3), ("large", 50), ("default", 20)}


def test_a_spike_leaves_other_publishers_their_turn_and_is_served_in_the_end():
    engine = engine_with(limits={"lists_per_second": 20})
    engine.apply(batch(browsing(9), "spike"))
    engine.apply(batch(crowd("u", 1, "a", "b", "c"), "quiet"))
    served = Counter(one.publisher_id for one in engine.tick(START).lists.decode())
    assert served == {"quiet": 3, "spike": 17}
    while engine.waiting:
        engine.tick(START)
    assert len(Recommender(engine).published("spike")) == engine.stats("spike").videos


def test_a_new_link_passes_a_long_queue_of_lists_that_hardly_changed():
    engine = engine_with(limits={"lists_per_second": 5})
    for tick in engine.replay([batch(browsing(9, events=20_000, videos=600, spacing=1e-5))]):
        if not engine.waiting or tick.as_of > START + 1000:
            break
    engine.apply(batch([(f"w{video}", f"v{video}", 2000) for video in range(600)]))
    for _ in range(30):
        engine.tick(START)
    assert engine.waiting > 300
    engine.apply(batch(crowd("new", 1, "from", "to", at=2100)))
    assert "from" in {one.video_id for one in engine.tick(START).lists.decode()}


@pytest.mark.parametrize(("objective", "first"), [("next-play", "clickbait"), ("watch-time", "film")])
def test_the_objective_decides_between_what_is_clicked_and_what_is_watched(objective, first):
    rows, progress = [], []
    for viewer in range(3000):
        target = "film" if viewer % 7 == 0 else "clickbait"
        rows += [(f"u{viewer}", "a", viewer * 20), (f"u{viewer}", target, viewer * 20 + 10)]
        progress += [1, 1 if target == "film" else 0.05]
    engine = engine_with(tick=60, model={"objective": objective})
    for _ in engine.replay([batch(rows, progress=progress)]):
        pass
    assert (
        Recommender(engine).published()["a"][0] == Recommender(engine).recommend(["a"])[0].video_id == first
    )


def test_frozen_lists_stand_while_learning_goes_on():
    engine = learned(crowd("u", 3, "a", "b") + crowd("w", 1, "a", "c"))
    engine.freeze("default", True)
    learned(crowd("x", 50, "a", "c", at=HOUR), engine)
    model = Recommender(engine)
    assert model.published()["a"] == ids(model.recommend(["a"])) == ["b", "c"]
    engine.freeze("default", False)
    assert newest(engine.tick(START).lists.decode())["a"] == ["c", "b"]


def test_a_takedown_during_a_freeze_lets_in_nothing_from_the_incident():
    engine = learned(browsing(12))
    engine.freeze("default", True)
    learned(crowd("bot", 200, "v1", "spam", at=DAY), engine)
    engine.apply_catalog([CatalogRecord(publisher_id="default", video_id="v2", available=False)])
    engine.tick(START)
    published = Recommender(engine).published()
    assert {len(videos) for videos in published.values()} == {20}
    assert not {"spam", "v2"} & {video for videos in published.values() for video in videos}


@pytest.mark.parametrize("index", ["exact", "hnsw"])
def test_a_restored_engine_goes_on_as_the_first_would(index):
    rows = browsing(10)
    engine = replayed(rows[:3000], tick=600, model={"index": index})[0]
    engine.apply(batch(rows[3000:3100]))
    twin = restored(engine)
    after = [[tick.lists.jsonl() for tick in one.replay([batch(rows[3100:])])] for one in (engine, twin)]
    assert after[0] == after[1]
    assert Recommender(engine).recommend(["v1", "v2"]) == Recommender(twin).recommend(["v1", "v2"])


def test_republishing_gives_every_list_and_a_tombstone_for_an_unknown_key():
    engine = learned(browsing(11))
    everything = [one for tick in engine.republish() for one in tick.lists.decode()]
    assert newest(everything) == Recommender(engine).published() != {}
    (tick,) = engine.republish([("default", "gone"), ("default", None)])
    assert tick.lists.messages() == [(b"default/gone", None)]
    assert [key for key, _ in tick.trending.messages()] == [b"default"]


def test_trending_stays_in_order_as_its_leaders_are_taken_down_one_by_one():
    rows = [row for n in range(300) for row in crowd(f"u{n}-", 1 + n // 2, f"v{n}")]
    engine = learned(rows)
    for n in range(299, 99, -1):
        engine.apply_catalog([CatalogRecord(video_id=f"v{n}", available=False)])
        engine.tick(START)
    assert set(ids(Recommender(engine).trending(100))) == {f"v{n}" for n in range(100)}
    assert set(ids(Recommender(engine).trending(2))) == {"v98", "v99"}


def test_less_maintenance_changes_neither_the_graph_nor_which_lists_come():
    rows, outcomes = browsing(3), []
    for maintenance in 1, 0.125:
        engine = engine_with(limits={"lists_per_second": 200})
        for start in range(0, len(rows), 500):
            engine.apply(batch(rows[start : start + 500]))
            lists = engine.tick(START, maintenance=maintenance).lists.decode()
        scores = {one.video_id: one.neighbors[0].score for one in lists}
        outcomes.append((links(engine), Recommender(engine).published().keys(), scores))
    full, cut = outcomes
    assert full[:2] == cut[:2]
    assert full[2] != cut[2]  # the rankers had fewer lessons
