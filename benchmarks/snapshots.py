"""Snapshots: ingest's stall, a whole save and Recommender.load, at the usual size and ten times that."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import Row, is_quick, report, run_timed
from benchmarks.inputs import growth_row
from stream_app import Settings
from stream_app.engine import Engine
from stream_app.storage import Store
from tests.streaming.harness import audience

USUAL_VIDEOS = 20_000
EVENTS_PER_VIDEO = 20
PARTS = 10  # in which the events arrive, so that their ids never fill the memory
REPEATS = 3
MB = 1e6

IMPORT = "from stream_app import Recommender"
LOAD = f"""
import sys, time
{IMPORT}
started = time.process_time()
model = Recommender.load(sys.argv[1])
seconds = time.process_time() - started
assert model.recommend(["v1"], publisher="p0")
print(seconds)
"""


class Figures(NamedTuple):
    model: str
    size: int  # bytes
    stall: float  # seconds, here and below
    save: float
    plain_write: float
    save_cpu: float  # of the child that writes
    load_cpu: float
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


def plain_write(size: int) -> float:
    """The disk's own time for as many bytes."""
    block, started = os.urandom(1 << 20), time.perf_counter()
    with tempfile.TemporaryFile() as file:
        for _ in range(size // len(block)):
            file.write(block)
        file.flush()
        os.fsync(file.fileno())
        return time.perf_counter() - started


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(videos: int) -> Figures:
    """The best of each figure: on a virtual machine, the kernel's time for fresh memory varies tenfold."""
    engine, runs = trained(videos), []
    for _ in range(REPEATS):
        with tempfile.TemporaryDirectory() as folder, Store(Path(folder)).lock() as store:
            started, cpu_before = time.perf_counter(), children_cpu()
            saving = store.begin_save(engine, {})
            stall = time.perf_counter() - started
            snapshot = saving.wait()
            save, save_cpu = time.perf_counter() - started, children_cpu() - cpu_before
            load = [sys.executable, "-c", LOAD, folder]
            peak = run_timed(load).peak - run_timed([sys.executable, "-c", IMPORT]).peak
            load_cpu = float(subprocess.check_output(load))
        runs.append((stall, save, plain_write(snapshot.size), save_cpu, load_cpu, peak))
    model = "{videos:,} videos, {edges:,} links".format(**snapshot.stats)
    return Figures(model, snapshot.size, *map(min, zip(*runs, strict=True)))


def main() -> None:
    videos = USUAL_VIDEOS // 10 if is_quick() else USUAL_VIDEOS
    rows = []
    small, large = measure(videos), measure(10 * videos)
    for each in small, large:
        size = f"{each.size / MB:,.0f} MB"
        rows += [
            Row(f"Ingest's stall for a snapshot of {each.model}", f"{each.stall * 1000:.1f} ms"),
            Row(
                f"Saving its {size}, in the background",
                f"{each.save:.2f} s",
                f"a plain write and fsync: {each.plain_write:.2f} s",
                each.save / each.plain_write,
            ),
            Row(
                f"Peak memory of loading its {size}",
                f"{each.peak / MB:,.0f} MB",
                f"the file: {size}",
                each.peak / each.size,
            ),
        ]
    for work, less, more in (
        (f"Saving {large.model}", small.save_cpu, large.save_cpu),
        (f"Recommender.load of {large.model}, from the page cache", small.load_cpu, large.load_cpu),
    ):
        rows.append(growth_row(work, f"{more:.2f} CPU s", f"a tenth: {less:.3f} CPU s", more / less))
    report("snapshots", rows)


if __name__ == "__main__":
    main()
