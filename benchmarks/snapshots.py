"""Snapshots: ingest's stall, a whole save and Recommender.load, at the usual size and ten times that."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks._service import audience
from benchmarks.harness import Row, is_quick, report, run_timed
from stream_app import Settings
from stream_app.engine import Engine
from stream_app.storage import Store

USUAL_VIDEOS = 40_000
EVENTS_PER_VIDEO = 20
PARTS = 10  # in which the events arrive, so that their ids never fill the memory
REPEATS = 3
MB = 1e6

IMPORT = "from stream_app import Recommender"
LOAD = f"""
import sys, time
{IMPORT}
started = time.perf_counter()
model = Recommender.load(sys.argv[1])
seconds = time.perf_counter() - started
assert model.recommend(["v1"], publisher="p0")
print(seconds)
"""


class Figures(NamedTuple):
    model: str
    size: int  # bytes
    stall: float  # seconds, here and below
    save: float
    plain_write: float
    load: float
    peak: int  # bytes resident while loading, above those of the imports


def trained(videos: int) -> Engine:
    engine, now = Engine(Settings()), time.time()
    for part in range(PARTS):
        events = videos * EVENTS_PER_VIDEO // PARTS
        engine.apply(audience(events, videos, rate=events / 60, end=now - 60 * (PARTS - part), seed=part))
    engine.tick(now)
    while engine.waiting:
        engine.tick(now)
    return engine


def plain_write(path: Path, size: int) -> float:
    """The disk's own time for as many bytes."""
    block, started = os.urandom(1 << 20), time.perf_counter()
    with path.open("wb") as file:
        for _ in range(size // len(block)):
            file.write(block)
        file.flush()
        os.fsync(file.fileno())
    return time.perf_counter() - started


def measure(videos: int) -> Figures:
    engine, stalls, saves = trained(videos), [], []
    with tempfile.TemporaryDirectory() as folder, Store(Path(folder)).lock() as store:
        for _ in range(REPEATS):
            started = time.perf_counter()
            saving = store.begin_save(engine, {})
            stalls.append(time.perf_counter() - started)
            snapshot = saving.wait()
            saves.append(time.perf_counter() - started)
        load = [sys.executable, "-c", LOAD, folder]
        return Figures(
            "{videos:,} videos, {edges:,} links".format(**snapshot.stats),
            snapshot.size,
            median(stalls),
            median(saves),
            median(plain_write(Path(folder) / "plain", snapshot.size) for _ in range(REPEATS)),
            median(float(subprocess.check_output(load)) for _ in range(REPEATS)),
            run_timed(load).peak - run_timed([sys.executable, "-c", IMPORT]).peak,
        )


def main() -> None:
    videos = USUAL_VIDEOS // 20 if is_quick() else USUAL_VIDEOS
    rows = []
    for each in measure(videos), measure(10 * videos):
        size = f"{each.size / MB:,.0f} MB"
        rows += [
            Row(f"Ingest's stall for a snapshot of {each.model}", f"{each.stall * 1000:.1f} ms"),
            Row(
                f"Saving its {size}, in the background",
                f"{each.save:.2f} s",
                f"a plain write and fsync: {each.plain_write:.2f} s",
                each.save / each.plain_write,
            ),
            Row(f"Recommender.load of its {size}, from the page cache", f"{each.load:.2f} s"),
            Row(
                f"Peak memory of loading its {size}",
                f"{each.peak / MB:,.0f} MB",
                f"the file: {size}",
                each.peak / each.size,
            ),
        ]
    report("snapshots", rows)


if __name__ == "__main__":
    main()
