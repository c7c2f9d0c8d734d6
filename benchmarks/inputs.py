"""Reading events: `cowatch inspect`, the decoder, and a history that is larger than its memory."""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import msgspec
import numpy as np

from benchmarks.harness import COWATCH, Row, Timing, is_quick, report, run_timed
from stream_app.events import EventDecoder
from stream_app.settings import EventSettings

START = 1_700_000_000
FETCH = 2000  # messages that a worker decodes at a time
SORT_MEMORY_MB = 128
USUAL_ROWS = 700_000  # just too many for that memory, so that both sizes are sorted on disk
GROWTH = 11  # ten times the input may take ten times as long, and a tenth for noise

_READ_IN_ORDER = """
import sys, numpy as np
from stream_app.events import read_events
from stream_app.settings import EventSettings
count = last = 0
with read_events(sys.argv[1], EventSettings(sort_memory_mb=int(sys.argv[2]))) as log:
    for batch in log.batches():
        assert (np.diff(batch.timestamp, prepend=last) >= 0).all()
        count, last = count + len(batch), batch.timestamp[-1]
assert count == int(sys.argv[3])
"""

Play = tuple[int, int, float, int]  # viewer, video, time, percent watched


def plays(count: int) -> Iterator[Play]:
    """In no order, with ten plays to a viewer."""
    random = np.random.default_rng(0)
    for start in range(0, count, 100_000):
        size = min(100_000, count - start)
        yield from zip(
            random.integers(0, count // 10, size).tolist(),
            (random.zipf(1.2, size) % 100_000).tolist(),
            (START + random.integers(0, 10**10, size) / 1000).tolist(),
            random.integers(0, 101, size).tolist(),
            strict=True,
        )


def write_history(path: Path, count: int) -> Path:
    with path.open("w") as file:
        file.write("user_id,item_id,created_at,watch_percentage\n")
        file.writelines(f"user-{u},video-{v},{t:.3f},{p}\n" for u, v, t, p in plays(count))
    return path


def canonical(viewer: int, video: int, moment: float, percent: int) -> dict[str, object]:
    ids = {"viewer_id": f"user-{viewer}", "video_id": f"video-{video}", "publisher_id": "acme"}
    return {**ids, "timestamp": moment, "progress": percent / 100}


def segment(viewer: int, video: int, moment: float, percent: int) -> dict[str, object]:
    return {
        "type": "track",
        "event": "Video Content Playing",
        "userId": f"user-{viewer}" if viewer % 3 else None,
        "anonymousId": f"{viewer:032x}1",
        "messageId": f"{int(moment * 1000):032x}",
        "timestamp": time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime(moment)),
        "context": {
            "device": {"type": "ios", "model": "phone"},
            "locale": "en-US",
            "library": {"name": "ios"},
        },
        "properties": {
            "asset_id": f"video-{video}",
            "title": "A title",
            "position": percent,
            "total_length": 100,
        },
    }


def messages(shape: Callable[..., dict[str, object]], count: int) -> list[bytes]:
    return [msgspec.json.encode(shape(*play)) for play in plays(count)]


def spoiled(values: Sequence[bytes]) -> list[bytes]:
    """One message in a hundred is bad, in one of five ways."""
    bad = [
        b"{cut",
        b"[" * 5000,
        b" " * 100_000,
        b'{"video_id":1.5}',
        b'{"video_id":"v","timestamp":"no time"}',
    ]
    return [value if at % 100 else bad[at // 100 % len(bad)] for at, value in enumerate(values)]


def decode_seconds(values: Sequence[bytes], settings: EventSettings, usable: int) -> float:
    """CPU time, the best of three runs."""
    decoder, seconds = EventDecoder(settings), []
    for _ in range(3):
        started = time.thread_time()
        count = sum(
            len(decoder.decode(values[at : at + FETCH], time.time())[0])
            for at in range(0, len(values), FETCH)
        )
        seconds.append(time.thread_time() - started)
        assert count == usable
    return min(seconds)


def decoder_rows(usual: int) -> Iterator[Row]:
    values, plain = messages(canonical, 10 * usual), EventSettings()
    small, large = decode_seconds(values[:usual], plain, usual), decode_seconds(values, plain, len(values))
    rate = len(values) / large
    yield Row(
        "Decode canonical events", f"{rate / 1e6:.2f}M per CPU s", target="1M per CPU s", met=rate >= 1e6
    )
    yield growth_row(
        f"Decode {len(values):,} events", f"{large:.2f} CPU s", f"a tenth: {small:.3f} CPU s", large / small
    )
    dirty = decode_seconds(spoiled(values[:usual]), plain, usual - usual // 100)
    yield Row(
        "Decode with 1% bad messages",
        f"{usual / dirty / 1e6:.2f}M per CPU s",
        f"all good: {usual / small / 1e6:.2f}M",
        dirty / small,
        "≤ 2×",
        dirty <= 2 * small,
    )
    mapped = decode_seconds(messages(segment, usual), EventSettings(preset="segment"), usual)
    yield Row("Decode Segment's events", f"{usual / mapped / 1e6:.2f}M per CPU s")


def file_rows(folder: Path, usual: int) -> Iterator[Row]:
    counts = (usual, 10 * usual)
    paths = [write_history(folder / f"{count}.csv", count) for count in counts]
    inspected = [run_timed([COWATCH, "inspect", path]) for path in paths]
    read = [
        run_timed([sys.executable, "-c", _READ_IN_ORDER, path, str(SORT_MEMORY_MB), str(count)])
        for path, count in zip(paths, counts, strict=True)
    ]
    rows = f"{counts[1]:,} rows ({paths[1].stat().st_size / 1e6:.0f} MB)"
    for work, (small, large) in {
        f"`cowatch inspect`, {rows}": inspected,
        f"Sort {rows}, sort_memory_mb = {SORT_MEMORY_MB}": read,
    }.items():
        yield growth_row(work, cost(large), f"a tenth: {cost(small)}", large.cpu / small.cpu)


def cost(run: Timing) -> str:
    return f"{run.cpu:.2f} CPU s, peak {run.peak / 1e6:.0f} MB"


def growth_row(work: str, measured: str, beside: str, ratio: float) -> Row:
    return Row(work, measured, beside, ratio, f"≤ {GROWTH}×", ratio <= GROWTH)


def main() -> None:
    quick = is_quick()
    with tempfile.TemporaryDirectory() as folder:
        rows = [
            *decoder_rows(10_000 if quick else 100_000),
            *file_rows(Path(folder), 60_000 if quick else USUAL_ROWS),
        ]
    report("inputs", rows)


if __name__ == "__main__":
    main()
