"""How format-1-two-shards.tar.xz was made: by release 0.1.0, which wrote format 1.

    path/to/0.1.0/bin/python tests/storage/golden/make.py

Every later release must open it, so it is never written again. `answers` is also how tests ask a model.
"""

import json
import tarfile
import tempfile
from pathlib import Path

import msgspec
import numpy as np

from stream_app import Recommender, Settings
from stream_app.engine import Engine
from stream_app.events import CatalogRecord, EventBatch
from stream_app.storage import load_shards, record_erasures, take_over

FOLDER = Path(__file__).parent
START = 1_700_000_000.0
END = START + 40_000
SETTINGS = {"embeddings": {"dimensions": 16}, "publishers": {"news": {"index": "hnsw"}}}
PUBLISHERS = ["news", "courses"]
WORDS = ["harbour", "election", "storm", "market", "football", "garden", "rocket", "museum"]
VIDEOS = [f"{first}-{second}" for first in WORDS[:5] for second in WORDS]
VIEWERS = [f"u{number}" for number in range(150)]
TAKEN_DOWN, EXPIRING, GERMAN_ONLY, EDITED, PINNED, BLOCKED = (VIDEOS[n] for n in (3, 5, 7, 10, 30, 11))
ERASED_VIEWER, ERASED_LATER = "u0", "u1"  # of "news": before the snapshot, and only in erasures.json


def plays(publisher, count, start, seed):
    """Viewers mostly go on to the next video, or else jump, likely to an early one."""
    random, at, rows = np.random.default_rng(seed), {}, []
    for _ in range(count):
        viewer = int(random.integers(len(VIEWERS)))
        jumps = viewer not in at or random.random() < 0.4
        at[viewer] = int(len(VIDEOS) * random.random() ** 2) if jumps else (at[viewer] + 1) % len(VIDEOS)
        rows.append((VIEWERS[viewer], VIDEOS[at[viewer]], ["DE", "US"][viewer % 2]))
    viewers, videos, countries = zip(*rows, strict=True)
    return EventBatch(
        [publisher] * count, viewers, videos, start + 10.0 * np.arange(count), country=countries
    )


def records():
    rules = {
        TAKEN_DOWN: {"unsafe": True},
        EXPIRING: {"available_until": 4e9},
        GERMAN_ONLY: {"countries": ("DE",)},
        EDITED: {"pinned": (PINNED,), "blocked": (BLOCKED,)},
    }
    return [
        CatalogRecord(
            publisher_id="news",
            video_id=video,
            title=video.replace("-", " and "),
            description=f"All about the {video.split('-')[1]}",
            tags=(video.split("-")[0],),
            **rules.get(video, {}),
        )
        for video in VIDEOS
    ]


def answers(model, publisher):
    """What a model holds, and the lists that it ranks now."""

    def scored(neighbors):
        return [[neighbor.video_id, neighbor.score] for neighbor in neighbors]

    videos = sorted(model.videos(publisher))
    return {
        "events": model.stats(publisher).events,
        "videos": videos,
        "links": {video: dict(model.links(video, publisher).outgoing) for video in videos},
        "trails": {viewer: model.history(viewer, publisher) for viewer in VIEWERS},
        "vectors": model.vectors_of(videos, publisher).tolist(),
        "published": model.published(publisher),
        "up_next": {video: scored(model.up_next(video, 10, publisher)) for video in videos},
        "similar": {video: scored(model.similar(video, 10, publisher)) for video in videos},
        "personal": {
            video: scored(model.recommend([videos[place - 9], video], 10, publisher))
            for place, video in enumerate(videos)
        },
    }


def _taught(publisher):
    engine = Engine(msgspec.convert(SETTINGS, Settings))
    if publisher == "news":
        engine.apply(plays("gone", 50, START, seed=0))
        engine.apply_catalog(records())
    for part in range(30):
        engine.apply(plays(publisher, 100, START + 1000 * part, seed=part + 100 * len(publisher)))
        engine.tick(START + 1000 * (part + 1))
    if publisher == "news":
        engine.erase("gone", None, END)
        engine.erase("news", ERASED_VIEWER, END)
    else:
        engine.freeze(publisher, True)
    engine.tick(END)
    engine.apply(plays(publisher, 100, START + 30_000, seed=1))  # these are still queued in the snapshot
    return engine


def _make(folder):
    from stream_app.streaming.routing import shard_of

    from stream_app.model import hash_ids

    assert [shard_of(publisher, 2) for publisher in PUBLISHERS] == [0, 1]
    with take_over(folder / "state") as whole:
        whole.replace((_taught(publisher), {}) for publisher in PUBLISHERS)
    record_erasures(folder / "state", [("news", int(hash_ids([ERASED_LATER])[0]), END)])
    engines = load_shards(folder / "state")
    for engine in engines:
        engine.settle()  # counts the queued plays
    expected = {publisher: answers(Recommender(*engines), publisher) for publisher in PUBLISHERS}
    (folder / "answers.json").write_text(json.dumps(expected))
    with tarfile.open(FOLDER / "format-1-two-shards.tar.xz", "x:xz") as archive:
        archive.add(
            folder, ".", filter=lambda member: member.replace(uid=0, gid=0, uname="", gname="", deep=False)
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        _make(Path(temporary))
