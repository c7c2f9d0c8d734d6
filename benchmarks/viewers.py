"""What viewers' histories cost: memory for many of them, and the time of a list for a long one."""

import mmap
import time
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.harness import Row, is_quick, report
from stream_app import Recommender, Settings
from stream_app.engine import Engine
from stream_app.events import EventBatch

START, PLAYS, AT_ONCE = 1.78e9, 30, 10_000
random = np.random.default_rng(0)


def resident() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE


def watch(engine: Engine, viewers: list[str], videos: np.ndarray) -> None:
    times = START + (engine.events + np.arange(len(viewers))) / 10
    progress = np.minimum(2 * random.random(len(viewers), np.float32), 1)
    engine.apply(
        EventBatch(["default"] * len(viewers), viewers, [f"v{n}" for n in videos.tolist()], times, progress)
    )
    engine.tick(START)


def fill(engine: Engine, first: int, count: int, videos: int) -> None:
    for start in range(first, first + count, AT_ONCE):
        viewers = [f"u{number}" for number in range(start, start + AT_ONCE)]
        watch(engine, viewers * PLAYS, (videos * random.random(AT_ONCE * PLAYS) ** 2).astype(int))


def memory(viewers: int) -> Row:
    """The graph is full before the first reading, and a few viewers are there already."""
    engine = Engine(Settings())
    fill(engine, 0, AT_ONCE, 200)
    before = resident()
    fill(engine, AT_ONCE, viewers - AT_ONCE, 200)
    added = (resident() - before) * viewers / (viewers - AT_ONCE)
    work = f"{engine.stats().viewers:,} viewers of {PLAYS} plays"
    return Row(work, f"{added / 1e9:.2f} GB", target="600 bytes each", met=added <= 600 * viewers)


def long_history() -> Row:
    engine, videos = Engine(Settings()), 20_000
    records = [{"video_id": f"v{n}", "tags": [f"tag{n % 50}", f"genre{n % 7}"]} for n in range(videos)]
    for number, record in enumerate(records[::4]):
        record |= {"series": f"show{number // 10}", "episode": 1 + number % 10}
    engine.apply_catalog(records)
    for _ in range(4):
        fill(engine, 0, AT_ONCE, videos)
    for viewer in range(50):
        watch(engine, [f"long{viewer}"] * 1000, random.permutation(videos)[:1000])
    model, seconds = Recommender(engine), []
    for request in range(2000):
        started = time.perf_counter()
        model.recommend(viewer=f"long{request % 50}")
        seconds.append(time.perf_counter() - started)
    work = f"recommend for a viewer of {len(model.history('long0')):,} plays, {videos:,} videos"
    return Row(
        work,
        f"{1000 * median(seconds):.3f} ms at the median",
        target="0.25 ms",
        met=median(seconds) < 0.00025,
    )


def main() -> None:
    report("viewers", [long_history(), memory(50_000 if is_quick() else 2_000_000)])


if __name__ == "__main__":
    main()
