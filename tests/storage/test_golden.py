"""State folders that release 0.1.0 wrote, against what it answered from them. See golden/make.py."""

import json
import tarfile

import numpy as np
import pytest

from stream_app import Recommender
from stream_app.events import EventBatch
from stream_app.storage import Store, load_shards
from tests.storage.golden import make
from tests.storage.golden.make import PUBLISHERS, answers
from walker_ext.state.tables import VideoRow

START = 1_700_000_000.0
EPISODES = [f"e{number}" for number in range(8)]


def binge(viewers, videos, start):
    names = [viewer for viewer in viewers for _ in videos]
    return EventBatch(["acme"] * len(names), names, videos * len(viewers), start + np.arange(len(names)))


def unpack(name, folder):
    with tarfile.open(make.FOLDER / f"format-1-{name}.tar.xz") as archive:
        archive.extractall(folder, filter="data")


@pytest.fixture(scope="module")
def golden(tmp_path_factory):
    """The model, what it answers now, and what it answered then."""
    unpack("two-shards", folder := tmp_path_factory.mktemp("golden"))
    engines = load_shards(folder / "state")
    for engine in engines:
        engine.flush()
    model = Recommender(*engines)
    now = {publisher: answers(model, publisher) for publisher in PUBLISHERS}
    return model, now, json.loads((folder / "answers.json").read_text())


@pytest.mark.parametrize("publisher", PUBLISHERS)
def test_graphs_trails_vectors_and_published_lists_are_as_they_were(golden, publisher):
    _, now, then = golden
    for part in ("events", "videos", "trails", "vectors", "published"):
        assert now[publisher][part] == then[publisher][part], part
    for video, links in then[publisher]["links"].items():
        assert now[publisher]["links"][video] == pytest.approx(links, rel=1e-5)


@pytest.mark.parametrize("kind", ["up_next", "similar", "personal"])
@pytest.mark.parametrize("publisher", PUBLISHERS)
def test_the_trained_rankers_give_the_lists_that_they_gave(golden, publisher, kind):
    _, now, then = golden
    for video, expected in then[publisher][kind].items():
        found = now[publisher][kind][video]
        assert [neighbor for neighbor, _ in found[:5]] == [neighbor for neighbor, _ in expected[:5]]
        assert dict(found) == pytest.approx(dict(expected), rel=1e-2)  # a few more or fewer candidates


def test_rules_and_erasures_still_hold(golden):
    model, now, _ = golden
    assert model.publishers() == sorted(PUBLISHERS)
    assert model.history(make.ERASED_VIEWER, "courses")
    assert not any(make.TAKEN_DOWN in dict(found) for found in now["news"]["up_next"].values())
    edited = list(dict(now["news"]["up_next"][make.EDITED]))
    assert edited[0] == make.PINNED
    assert make.BLOCKED not in edited
    for country in ("DE", "US"):
        found = model.up_next(make.VIDEOS[6], 10, "news", context={"country": country})
        assert (make.GERMAN_ONLY in [each.video_id for each in found]) == (country == "DE")
    kept = {record.video_id: record for record in model.records(make.VIDEOS, "news")}
    for record in make.records():
        if record.video_id != make.TAKEN_DOWN:
            for field in ("title", "tags", "available_until", "countries", "pinned", "blocked"):
                assert getattr(kept[record.video_id], field) == getattr(record, field)


def test_records_get_their_expiry_and_keep_their_takedowns_through_later_records(tmp_path):
    unpack("two-shards", tmp_path)
    engine = load_shards(tmp_path / "state")[0]
    expiring = [record for record in make.records() if record.available_until]
    slots = engine.videos.find("news", [record.video_id for record in expiring])
    assert (
        engine.memory.videos["expires"][slots].tolist() == [each.available_until for each in expiring] != []
    )
    engine.apply_catalog([{"publisher_id": "news", "video_id": make.TAKEN_DOWN, "title": "Edited"}])
    assert Recommender(engine).records([make.TAKEN_DOWN], "news") == []


def test_episodes_are_linked_from_their_titles(tmp_path):
    """`replay` made it, from k, q and d: "Harbour S01E01" to "E03". q is taken down, and d is for "USA"."""
    unpack("series", tmp_path)
    (engine,) = load_shards(tmp_path / "state")
    *earlier, last = engine.videos.find("default", ["k", "q", "d"]).tolist()
    assert [engine.memory.read_row(slot, VideoRow.NEXT_EPISODE).tolist() for slot in earlier] == [[last]] * 2
    (neighbor,) = Recommender(engine).up_next("k", context={"country": "US"})
    assert (neighbor.video_id, neighbor.countries) == ("d", ("US",))


def test_two_shards_go_on_learning_with_their_index_freeze_and_erasures(tmp_path):
    unpack("two-shards", tmp_path)
    then = json.loads((tmp_path / "answers.json").read_text())
    late = make.plays("news", 300, make.START, seed=5)  # from before the erasures
    refused = sum(viewer in (make.ERASED_VIEWER, make.ERASED_LATER) for viewer in late.viewer)
    for shard, publisher in enumerate(PUBLISHERS):
        with Store(tmp_path / "state", shard).lock() as store:
            engine, _ = store.load()
            assert [len(index) for index in engine.indexes.approximate.values()] == [[40], []][shard]
            if publisher == "news":
                engine.apply(late)
                engine.apply(make.plays("gone", 10, make.START, seed=5))
            viewers = [viewer for viewer in make.VIEWERS[2:] for _ in range(2)]
            videos = [make.VIDEOS[20], "breaking"] * (len(viewers) // 2)
            engine.apply(
                EventBatch(
                    [publisher] * len(videos), viewers, videos, make.END + 9.0 * np.arange(len(videos))
                )
            )
            engine.tick(make.END + 3000)
            store.save(engine, {})
    model = Recommender.load(tmp_path / "state")
    assert refused
    assert model.stats("news").events == then["news"]["events"] + 300 - refused + len(videos)
    assert model.publishers() == sorted(PUBLISHERS)
    assert model.history(make.ERASED_VIEWER, "news") == model.history(make.ERASED_LATER, "news") == []
    assert model.published("news")[make.VIDEOS[20]][0] == "breaking"
    assert model.links(make.VIDEOS[20], "courses").outgoing[0][0] == "breaking"
    assert model.published("courses", make.VIDEOS) == then["courses"]["published"]


def test_a_state_too_small_for_rankers_opens_answers_and_learns(tmp_path):
    unpack("small", tmp_path)
    with Store(tmp_path).lock() as store:
        engine, position = store.load()
        model = Recommender(engine)
        assert (engine.events, position) == (80, {"offset": 80})
        assert model.history("u0", "acme") == EPISODES
        assert model.history("u9", "acme") == []
        assert [model.published("acme")[video][0] for video in EPISODES[:6]] == EPISODES[1:7]
        assert model.recommend(["e0", "e1"], publisher="acme")[0].video_id == "e2"
        assert [record.video_id for record in model.search("pilot", publisher="acme")] == ["e0"]

        engine.apply(binge([f"v{number}" for number in range(50)], ["e0", "new", "e7"], START + 1000))
        engine.tick(START + 2000)
        assert store.save(engine, {}).version == "3"
    lists = Recommender.load(tmp_path).published("acme")
    assert [video for video, _ in model.links("e0", "acme").outgoing] == ["new", "e1"]
    assert "new" in lists["e0"]
    assert not any("e7" in neighbors for neighbors in lists.values())
