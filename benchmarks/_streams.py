"""Generated plays for benchmarks of the engine alone, a batch at a time."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from stream_app.engine import Engine
from stream_app.events import EventBatch
from tests.streaming.harness import audience

START = 1_700_000_000.0
BATCH = 50_000


def plays(publishers: ArrayLike, viewers: ArrayLike, videos: ArrayLike, times: ArrayLike) -> EventBatch:
    """From numbers, or arrays of them."""
    *columns, times = np.broadcast_arrays(publishers, viewers, videos, times)
    ids = ([f"{kind}{each}" for each in column.tolist()] for kind, column in zip("puv", columns, strict=True))
    return EventBatch(*ids, times.astype(float))


def stream(events: int, videos: int, rate: int, publishers: int = 1) -> Iterator[EventBatch]:
    """A second of the Zipf audience at a time. With many publishers, each viewer belongs to one of them."""
    whole = audience(events, videos, publishers=publishers, rate=rate, end=START)
    return (whole[start : start + rate] for start in range(0, events, rate))


def wandering(videos: int, rounds: int, steps: int = 2) -> Iterator[EventBatch]:
    """Every video is watched once, then as many at random in each further round. A viewer watches `steps`."""
    random = np.random.default_rng(0)
    for first in range(0, rounds * videos, videos):
        order = random.choice(videos, videos, replace=first > 0)
        for start in range(0, videos, BATCH):
            part = order[start : start + BATCH]
            number = first + start + np.arange(len(part))
            yield plays(0, number // steps, part, START + number / 1000)


def feed(engine: Engine, batches: Iterable[EventBatch]) -> None:
    """Tick after each batch, and then until no list is due."""
    for batch in batches:
        engine.apply(batch)
        engine.tick(START)
    while engine.waiting:
        engine.tick(START)
