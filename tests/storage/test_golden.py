"""A state folder that the first release wrote. Every later one must open it, so it is never written again."""

import tarfile
import tempfile
from pathlib import Path

import numpy as np

from stream_app import Recommender
from stream_app.engine import Engine
from stream_app.events import CatalogRecord, EventBatch
from stream_app.settings import load_settings
from stream_app.storage import Store

GOLDEN = Path(__file__).with_name("format-1.tar.xz")
START = 1_700_000_000.0
EPISODES = [f"e{number}" for number in range(8)]


def binge(viewers, videos, start):
    names = [viewer for viewer in viewers for _ in videos]
    return EventBatch(["acme"] * len(names), names, videos * len(viewers), start + np.arange(len(names)))


def test_a_state_in_format_1_still_opens_answers_and_learns(tmp_path):
    with tarfile.open(GOLDEN) as archive:
        archive.extractall(tmp_path, filter="data")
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


def write_golden():
    """How the archive was made. It has an index, a catalogue, a takedown and an erasure."""
    engine = Engine(load_settings(model={"index": "hnsw"}))
    pilot = CatalogRecord(publisher_id="acme", video_id="e0", title="The pilot", tags=("drama",))
    engine.apply_catalog([pilot, CatalogRecord(publisher_id="acme", video_id="e7", available=False)])
    engine.apply(binge([f"u{number}" for number in range(10)], EPISODES, START))
    engine.erase("acme", "u9", START + 100)
    engine.tick(START + 100)
    with tempfile.TemporaryDirectory() as folder, tarfile.open(GOLDEN, "x:xz") as archive:
        with Store(Path(folder)).lock() as store:
            store.save(engine, {"offset": 80})
        archive.add(
            folder, ".", filter=lambda member: member.replace(uid=0, gid=0, uname="", gname="", deep=False)
        )


if __name__ == "__main__":
    write_golden()
