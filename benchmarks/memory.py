"""Resident memory of a large model, of many small ones, and under endless new viewers and videos (Linux)."""

import re
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from benchmarks._streams import BATCH, START, feed, plays, wandering
from benchmarks.harness import Row, is_quick, report
from stream_app import Recommender, Settings
from stream_app.engine import Engine
from stream_app.settings import Limits

GB = 1e9


def resident(field: str = "VmRSS") -> int:
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def build_large(videos: int, folder: str) -> Row:
    engine = Engine(Settings(limits=Limits(viewers=videos // 10)))
    feed(engine, wandering(videos, rounds=5, steps=5))  # a play brings four stored links
    stats, held = engine.stats(), resident()
    Recommender(engine).save(folder)
    (index,) = engine.indexes.approximate.values()
    return Row(
        f"{stats.videos:,} videos, {stats.entries:,} stored links, {stats.viewers:,} viewers",
        f"{held / GB:.2f} GB resident (peak {resident('VmHWM') / GB:.2f} GB, saving included)",
        target="2.5 GB",
        met=held <= 2.5 * GB,
        quality=f"{len(index):,} in the index",
    )


def restore_large(folder: str) -> Row:
    started = time.perf_counter()
    model = Recommender.load(folder)
    seconds = time.perf_counter() - started
    assert len(model.recommend(["v1"], publisher="p0")) == 20
    return Row("Restoring it", f"{seconds:.1f} s, {resident() / GB:.2f} GB", target="15 s", met=seconds < 15)


def many_small(publishers: int) -> Row:
    """Each has 30 videos, and 100 viewers who watch 3 or 4 of them."""
    engine, random, before = Engine(Settings()), np.random.default_rng(0), resident()
    owner = np.arange(publishers).repeat(10)
    for turn in range(10):
        viewer, video = 10 * turn + np.tile(np.arange(10), publishers), random.integers(30, size=len(owner))
        for step in range(3 + (turn < 3)):
            video = (video + random.integers(1, 30, len(owner))) % 30
            feed(engine, [plays(owner, viewer, video, START + 600 * turn + 60 * step)])
    stats, each = engine.stats(), (resident() - before) / publishers
    held = f"{stats.videos / publishers:.0f} videos, {stats.edges / publishers:.0f} links, 100 viewers"
    work = f"{publishers:,} small publishers ({held})"
    return Row(work, f"{each / 1000:.0f} KB each", target="100 KB", met=each <= 100_000)


def endless(events: int) -> Row:
    """A new viewer every 4 events and a new video every 50. The limits are met in the first fifth."""
    limits = Limits(videos=events // 500, viewers=events // 50)
    engine, random, samples = Engine(Settings(limits=limits)), np.random.default_rng(0), []
    for first in range(0, events, BATCH):
        number = first + np.arange(BATCH)
        video = number // 50 - (random.random(BATCH) ** 4 * limits.videos / 4).astype(int)
        engine.apply(plays(0, number // 4, video, START + number / 1000))
        engine.tick(START, seconds=0.1)
        samples.append(resident())
    _, early, *_, late = (int(part.max()) for part in np.array_split(samples, 5))
    return Row(
        f"Memory in the last fifth of {events:,} events, viewers and videos being ever new",
        f"{late / 1e6:.0f} MB",
        f"in the second fifth: {early / 1e6:.0f} MB",
        late / early,
        "≤ 1.1×",
        late <= 1.1 * early,
    )


def main() -> None:
    scale = 40 if is_quick() else 1
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(2, get_context("spawn"), max_tasks_per_child=1) as fresh,
    ):
        # Sizes are measured side by side, each in a process of its own. The one time is taken alone.
        large = fresh.submit(build_large, 1_000_000 // scale, folder)
        others = [fresh.submit(endless, 50_000_000 // scale), fresh.submit(many_small, 5000 // scale)]
        built, flat, small = (job.result() for job in (large, *others))
        report("memory", [built, fresh.submit(restore_large, folder).result(), small, flat])


if __name__ == "__main__":
    main()
