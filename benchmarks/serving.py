"""HTTP on a worker that is ingesting from a real broker, and the console's requests at two sizes."""

import json
import multiprocessing
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from multiprocessing.synchronize import Event
from pathlib import Path
from urllib.parse import urlencode

import numpy as np
from confluent_kafka import Producer

from benchmarks._load import offer
from benchmarks.harness import COWATCH, Row, broker, is_quick, report
from stream_app import Recommender, Settings
from stream_app.engine import Engine
from stream_app.events import CatalogRecord, EventBatch, encode_events
from tests.streaming.harness import Deployment, Process, audience, wait_for

PUBLISHER = "p0"  # as `audience` names it
REQUESTS_PER_SECOND = 2000
EVENTS_PER_SECOND = (2000, 20_000)  # a play for each list that is asked for, and ten
P90_SECONDS = 0.007
SHARE_OF_HEALTHZ = 0.2
SENDINGS_PER_SECOND = 20
CONSOLE = {
    "search": "search?q=w17+w3&k=50",
    "search by id": "search?q=v123&k=50",
    "list": "up-next?video=v1",
    "links": "links?video=v1&k=8",
    "evidence": "explain?video=v1&neighbor=v2",
    "map": "map?k=500",
    "charts": "activity?",
}


def save_model(folder: Path, videos: int, titles: bool) -> int:
    """Ten plays for each video, with every list ranked. Gives the videos that it holds."""
    engine, plays = Engine(Settings()), audience(10 * videos, videos)
    for first in range(0, len(plays), 20_000):
        engine.apply(plays[first : first + 20_000])
        engine.tick(time.time())
    if titles:
        words = np.random.default_rng(0).zipf(1.2, (videos, 4)) % 50_000
        engine.apply_catalog(
            [
                CatalogRecord(
                    publisher_id=PUBLISHER, video_id=f"v{video}", title=" ".join(f"w{w}" for w in own)
                )
                for video, own in enumerate(words.tolist())
            ]
        )
    while engine.waiting or engine.catalog.next_change() < time.time():
        engine.tick(time.time(), seconds=10)
    Recommender(engine).save(folder)
    return engine.stats().videos


def history_paths(videos: int) -> list[str]:
    """Each viewer asks after each of their plays, with all that they have watched so far."""
    plays, histories, paths = audience(20_000, videos, seed=1), defaultdict(list), []
    for viewer, video in zip(plays.viewer, plays.video, strict=True):
        histories[viewer].append(video)
        query = urlencode({"publisher": PUBLISHER, "watched": histories[viewer], "country": "US"}, doseq=True)
        paths.append(f"/v1/recommendations?{query}")
    return np.random.default_rng(0).permutation(paths).tolist()


def feed(address: str, topic: str, videos: int, rate: int, stop: Event) -> None:
    """Sends plays at `rate` until told to stop. Runs in a process of its own."""
    producer, start, size = Producer({"bootstrap.servers": address}), time.time(), rate // SENDINGS_PER_SECOND
    plays: EventBatch = audience(60 * rate, videos, seed=2)
    for sending in count():
        if stop.wait(max(0, start + sending / SENDINGS_PER_SECOND - time.time())):
            break
        first = sending * size % len(plays)
        for value in encode_events(
            replace(plays[first : first + size], timestamp=np.full(size, time.time()))
        ):
            producer.produce(topic, value)
        producer.poll(0)
    producer.flush()


@contextmanager
def ingesting(service: Deployment, worker: Process, videos: int, rate: int) -> Iterator[None]:
    processes = multiprocessing.get_context("spawn")
    stop, before = processes.Event(), worker.metrics()["cowatch_events_total"]
    feeder = processes.Process(
        target=feed, args=(service.tree["broker"], service.topics.events, videos, rate, stop)
    )
    feeder.start()
    try:
        warm = before + 2 * rate
        wait_for(lambda: feeder.exitcode or worker.metrics()["cowatch_events_total"] > warm, pause=0.2)
        yield
    finally:
        stop.set()
        feeder.join()
    if feeder.exitcode:
        raise RuntimeError("the feeder failed, so the worker was not ingesting")


def latency(worker: Process, paths: list[str], seconds: int, load: str) -> Row:
    """Requests arrive at random, as those of separate viewers do."""
    due = (
        np.random.default_rng(0).exponential(1 / REQUESTS_PER_SECOND, REQUESTS_PER_SECOND * seconds).cumsum()
    )
    before, start = worker.metrics(), time.perf_counter()
    p50, p90, p99 = np.percentile(offer(worker.url, paths, due.tolist(), connections=128), [50, 90, 99])
    after, elapsed = worker.metrics(), time.perf_counter() - start
    events, lists, cpu = (
        (after[name] - before[name]) / elapsed
        for name in ("cowatch_events_total", "cowatch_lists_published_total", "process_cpu_seconds_total")
    )
    return Row(
        f"{REQUESTS_PER_SECOND:,} history requests/s while ingesting {load}",
        f"p90 {p90 * 1e3:.1f} ms (p50 {p50 * 1e3:.1f}, p99 {p99 * 1e3:.1f})",
        target=f"p90 < {P90_SECONDS * 1e3:g} ms",
        met=bool(p90 < P90_SECONDS),
        quality=f"meanwhile {events:,.0f} events/s in, {lists:,.0f} lists/s out, {cpu:.2f} cores",
    )


def capacity(worker: Process, paths: list[str], requests: int) -> Row:
    """As fast as it answers. CPU time shows whether the load generator held /healthz back."""

    def saturate(asked: list[str]) -> tuple[float, float]:
        before = worker.metrics()["process_cpu_seconds_total"]
        elapsed = offer(worker.url, asked, [0.0] * requests, connections=32).max()
        return requests / elapsed, (worker.metrics()["process_cpu_seconds_total"] - before) / requests

    (rate, cpu), (bare_rate, bare_cpu) = np.median(
        [[saturate(paths), saturate(["/healthz"])] for _ in range(3)], 0
    )
    return Row(
        "HTTP with a history",
        f"{rate:,.0f} requests/s",
        f"/healthz: {bare_rate:,.0f} requests/s",
        float(rate / bare_rate),
        f"≥ {SHARE_OF_HEALTHZ}×",
        bool(rate / bare_rate >= SHARE_OF_HEALTHZ),
        f"{cpu * 1e6:.0f} and {bare_cpu * 1e6:.0f} µs of the worker's CPU each",
    )


def worker_rows(folder: Path, videos: int, seconds: int) -> Iterator[Row]:
    with broker() as address, Deployment(address, folder) as service:
        held, paths = save_model(service.state, videos, titles=False), history_paths(videos)
        worker = service.start()
        worker.wait_until_it_says("HTTP")
        wait_for(lambda: worker.metrics()["cowatch_lists_published_total"] >= held, pause=0.2)
        assert len(json.loads(worker.get(paths[0]))["neighbors"]) == 20
        yield capacity(worker, paths, 500 * seconds)
        for rate in EVENTS_PER_SECOND:
            with ingesting(service, worker, videos, rate):
                yield latency(worker, paths, seconds, f"{rate:,} events/s, {held:,} videos")


def console_seconds(folder: Path, videos: int) -> dict[str, float]:
    """The median time of each request that the console makes."""
    save_model(folder, videos, titles=True)
    command = [COWATCH, "serve", "--state", folder, "--http", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            url = server.stdout.readline().split()[-1]
            return {
                name: float(
                    np.median([offer(url, [f"/v1/{path}&publisher={PUBLISHER}"], [0], 1) for _ in range(9)])
                )
                for name, path in CONSOLE.items()
            }
        finally:
            server.terminate()


def console_rows(folder: Path, videos: int) -> Iterator[Row]:
    usual, large = (console_seconds(folder / f"console-{size}", size) for size in (videos, 10 * videos))
    for name in CONSOLE:
        ratio = large[name] / usual[name]
        measured, beside = f"{large[name] * 1e3:.1f} ms", f"{videos:,} videos: {usual[name] * 1e3:.1f} ms"
        yield Row(
            f"Console, {name}, {10 * videos:,} videos", measured, beside, ratio, "at most 10×", ratio <= 10
        )


def main() -> None:
    videos, seconds, console_videos = (2_000, 2, 300) if is_quick() else (40_000, 20, 10_000)
    with tempfile.TemporaryDirectory() as folder:
        rows = [*worker_rows(Path(folder), videos, seconds), *console_rows(Path(folder), console_videos)]
    report("serving", rows)


if __name__ == "__main__":
    main()
