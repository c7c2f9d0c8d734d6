"""How the engine's cost grows with the graph, with publishers and with threads, and HNSW's recall."""

import time
from collections.abc import Iterable
from statistics import median

import numpy as np

from benchmarks._streams import START, feed, plays, stream, wandering
from benchmarks.harness import Row, is_quick, report
from stream_app import Recommender, Settings
from stream_app.engine import Engine
from stream_app.events import EventBatch

TOUCHED = 1000
TRIALS = 21
RATE = 20_000  # events a second, and so a tick


def tick_time(videos: int) -> float:
    """The median seconds of a tick in which 500 viewers each went from one video, anywhere, to another."""
    engine, random = Engine(Settings()), np.random.default_rng(1)
    feed(engine, wandering(videos, rounds=3))
    seconds = []
    for trial in range(TRIALS):
        touched = random.choice(videos, TOUCHED, replace=False)
        viewers = 10**9 + trial * TOUCHED + np.arange(TOUCHED) // 2
        engine.apply(plays(0, viewers, touched, START + 10**6 + trial + np.arange(TOUCHED) / TOUCHED))
        started = time.perf_counter()
        engine.tick(START)
        seconds.append(time.perf_counter() - started)
    return median(seconds)


def run_times(*runs: tuple[Engine, Iterable[EventBatch]]) -> list[float]:
    """Each engine's seconds to take in its batches, tick, and render the lists.

    They take turns, so that the machine's slow spells hit all alike.
    """
    seconds = [0.0] * len(runs)
    for batches in zip(*(batches for _, batches in runs), strict=True):
        for at, ((engine, _), batch) in enumerate(zip(runs, batches, strict=True)):
            started = time.perf_counter()
            engine.apply(batch)
            tick = engine.tick(START)
            tick.lists.messages(), tick.trending.messages()
            seconds[at] += time.perf_counter() - started
    return seconds


def hit_rate(engine: Engine) -> str:
    stats = engine.stats()
    return f"{stats.hits / stats.predictions:.3f}"


def recall(engine: Engine, k: int = 8) -> float:
    """The share of exact search's best k that approximate search finds, for videos as they are watched."""
    model, (index,) = Recommender(engine), engine.indexes.approximate.values()
    ids = model.videos("p0")
    fame = 1 / np.arange(1, len(ids) + 1)
    members = engine.videos.find("p0", ids)
    sources = np.random.default_rng(0).choice(members, 500, p=fame / fame.sum())
    arrays = engine.memory.arrays
    scores = arrays["inputs"][sources] @ arrays["outputs"][members].T + arrays["biases"][members]
    best = members[np.argpartition(-scores, k)[:, :k]]
    return float(
        np.mean([np.isin(*pair).mean() for pair in zip(best, index.candidates(sources, 2 * k), strict=True)])
    )


def main() -> None:
    scale = 20 if is_quick() else 1
    videos, events = 1_000_000 // scale, 1_000_000 // scale
    small, large = tick_time(10_000), tick_time(videos)
    rows = [
        Row(
            f"A tick of {TOUCHED:,} touched videos, among {videos:,}",
            f"{1000 * large:.1f} ms",
            f"among 10,000: {1000 * small:.1f} ms",
            large / small,
            "≤ 3×",
            large <= 3 * small,
        )
    ]

    single = list(stream(events, 150_000, RATE))
    engine, threaded, spread = (Engine(Settings(threads=threads)) for threads in (1, 2, 1))
    one, two, many = run_times(
        (engine, single), (threaded, single), (spread, stream(events, 150_000, RATE, publishers=5000))
    )
    rows += [
        Row(
            f"{events:,} events over 5,000 publishers",
            f"{many:.1f} s",
            f"one publisher: {one:.1f} s",
            many / one,
            "≤ 2×",
            many <= 2 * one,
            f"hit rate {hit_rate(spread)}; one publisher {hit_rate(engine)}",
        ),
        Row(
            "The engine on two threads",
            f"{two:.1f} s",
            f"one thread: {one:.1f} s",
            one / two,
            "≥ 1.7×",
            one >= 1.7 * two,
            f"hit rate {hit_rate(threaded)}; one thread {hit_rate(engine)}",
        ),
    ]

    long = Engine(Settings())
    feed(long, stream(3 * events, 100_000, RATE))
    if long.indexes.approximate:
        work = f"HNSW's recall at 8, after {long.events:,} events on {long.stats().videos:,} videos"
        rows.append(Row(work, f"{recall(long):.2f}", "exact search"))
    report("ticks", rows)


if __name__ == "__main__":
    main()
