"""Small logs for the engine's tests, and what its tables hold in plain types."""

import json

import msgspec
import numpy as np

from stream_app.engine import Engine
from stream_app.events import EventBatch
from stream_app.recommender import Recommender
from stream_app.settings import Settings

START = 1_700_000_000.0
MINUTE, HOUR, DAY, YEAR = 60, 3600, 86400, 365 * 86400


def engine_with(**tables):
    return Engine(msgspec.convert(tables, Settings))


def batch(rows, publisher="default", **columns):
    """From (viewer, video, seconds after START)."""
    viewers, videos, seconds = zip(*rows, strict=True)
    for name, dtype in ("progress", np.float32), ("autoplay", bool):
        if name in columns:
            columns[name] = np.array(columns[name], dtype)
    publishers = [publisher] * len(rows) if isinstance(publisher, str) else publisher
    return EventBatch(publishers, viewers, videos, START + np.array(seconds, float), **columns)


def crowd(name, viewers, *videos, at=0, gap=MINUTE):
    """Rows for some viewers who each watch these videos in order."""
    return [
        (f"{name}{viewer}", video, at + viewer + step * gap)
        for viewer in range(viewers)
        for step, video in enumerate(videos)
    ]


def browsing(seed, events=4000, videos=150, viewers=300, spacing=20):
    """Rows in time order. Viewers mostly go on to the next video, or else jump, likely to a low one."""
    random, at, rows = np.random.default_rng(seed), {}, []
    for event in range(events):
        viewer = int(random.integers(viewers))
        jumps = viewer not in at or random.random() < 0.3
        at[viewer] = int(videos * random.random() ** 2) if jumps else (at[viewer] + 1) % videos
        rows.append((f"u{viewer}", f"v{at[viewer]}", event * spacing))
    return rows


def learned(rows, engine=None, **columns):
    engine = engine or engine_with()
    engine.apply(batch(rows, **columns))
    engine.tick(START)
    return engine


def replayed(rows, publisher="default", **tables):
    """The engine, and every list that it published."""
    engine = engine_with(**tables)
    return engine, [one for tick in engine.replay([batch(rows, publisher)]) for one in tick.lists.decode()]


def links(engine, publisher="default", **options):
    """{(a, b): decayed count}"""
    engine.flush()
    matrix, names = Recommender(engine).graph(publisher, **options)
    return {(names[a], names[b]): float(count) for (a, b), count in matrix.todok().items()}


def ids(neighbors):
    return [neighbor.video_id for neighbor in neighbors]


def restored(engine, settings=None):
    meta, arrays = engine.state()
    copies = {name: array.copy() for name, array in arrays.items()}
    return Engine.restore(settings or engine.settings, json.loads(json.dumps(meta)), copies)
