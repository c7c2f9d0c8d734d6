"""`cowatch publish`, and reading the topic back, at the size of a usual log and at ten times that."""

import sys
import tempfile
import uuid
from pathlib import Path

import duckdb

from benchmarks.harness import COWATCH, Row, Timing, broker, is_quick, report, run_timed
from stream_app import Settings
from stream_app.streaming.kafka.clients import admin_client

GROWTH = 10
READ_BACK = """
import sys
from stream_app.settings import load_settings
from stream_app.streaming.tools.source import read_topic

settings = load_settings()
assert read_topic(settings, settings.topics.events).count == int(sys.argv[1])
"""


def write_events(path: Path, events: int) -> None:
    """A viewer for every ten events, each active for a short while, and 10,000 videos."""
    duckdb.sql(f"""
        SELECT 'viewer-' || (i + hash(i) % 20000) // 10 AS viewer_id,
            'video-' || hash(-i) % 10000 AS video_id, 1700000000 + i / 100 AS timestamp
        FROM range({events}) AS numbers(i)""").write_csv(str(path))


def measure(address: str, events: int) -> dict[str, Timing]:
    name = f"bench-{uuid.uuid4().hex[:12]}"
    topics = {"COWATCH_TOPICS_EVENTS": name, "COWATCH_TOPICS_CATALOG": f"{name}-catalog"}
    env = {"COWATCH_BROKER": address, "COWATCH_TOPICS_PARTITIONS": "4", **topics}
    with tempfile.TemporaryDirectory() as folder:
        write_events(path := Path(folder, "events.csv"), events)
        timings = {
            "`publish`, whole command": run_timed([COWATCH, "publish", path], env),
            "Reading a topic in event order": run_timed([sys.executable, "-c", READ_BACK, str(events)], env),
        }
    with admin_client(Settings(broker=address)) as admin:
        admin.delete_topics(list(topics.values()))
    return timings


def describe(events: int, timing: Timing) -> str:
    return f"{events:,} events: {timing.wall:.1f} s ({timing.cpu:.1f} s of CPU), {timing.peak / 1e6:.0f} MB"


def main() -> None:
    usual = 10_000 if is_quick() else 100_000
    with broker() as address:
        small, large = measure(address, usual), measure(address, GROWTH * usual)
    rows = []
    for work in small:
        ratio = large[work].cpu / small[work].cpu
        rows.append(
            Row(
                work=f"{work}, ten times the events",
                measured=describe(GROWTH * usual, large[work]),
                beside=describe(usual, small[work]),
                ratio=ratio,
                target=f"≤ {GROWTH}×",
                met=ratio <= GROWTH,
                quality="every event read back",
            )
        )
    report("publish", rows)


if __name__ == "__main__":
    main()
