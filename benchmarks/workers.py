"""Two workers against one, on the same backlog."""

import os
import tempfile
import time
from pathlib import Path

from benchmarks._service import Process, Service, audience, wait_for
from benchmarks.harness import Row, broker, is_quick, report
from stream_app.events import EventBatch

PARTITIONS = 8
PUBLISHERS = 200  # enough for two shards to be even
TARGET = 1.7
CORES_NEEDED = 4  # a worker reads on one thread while it learns on another, and the broker needs a core too


def total(workers: list[Process], name: str) -> list[float]:
    return [worker.metrics()[name] for worker in workers]


def drain(address: str, events: EventBatch, shards: int, count: int) -> tuple[float, float]:
    """The seconds until all is learned and published, and the CPU seconds of the busiest worker."""
    with (
        tempfile.TemporaryDirectory() as folder,
        Service(address, Path(folder), PARTITIONS, worker={"shards": shards}) as service,
    ):
        # In one transaction, so that the whole backlog appears at once, to workers that are ready for it.
        config = {"transactional.id": service.topics.group, "transaction.timeout.ms": 600_000}
        producer = service.producer(**config)
        producer.init_transactions()
        producer.begin_transaction()
        service.send(events, producer)
        workers = [service.start() for _ in range(count)]
        for worker in workers:
            worker.wait_until_it_says("caught up")
        wait_for(lambda: set(total(workers, "cowatch_shards")) == {shards // count})
        time.sleep(2)  # for the routers' own group to settle

        before, started = total(workers, "process_cpu_seconds_total"), time.perf_counter()
        producer.commit_transaction()
        wait_for(lambda: sum(total(workers, "cowatch_events_total")) == len(events), 600, 0.25)
        ticks = total(workers, "cowatch_tick_seconds_count")
        for worker, seen in zip(workers, ticks, strict=True):
            wait_until_published(worker, seen + shards // count)
        wall, after = time.perf_counter() - started, total(workers, "process_cpu_seconds_total")
    return wall, max(end - start for start, end in zip(before, after, strict=True))


def wait_until_published(worker: Process, ticks: float) -> None:
    wait_for(lambda: worker.metrics()["cowatch_tick_seconds_count"] >= ticks, pause=0.1)
    time.sleep(0.2)  # the gauge follows the tick
    wait_for(lambda: not worker.metrics()["cowatch_lists_waiting"], pause=0.1)


def main() -> None:
    count = 50_000 if is_quick() else 4_000_000
    events = audience(count, videos=100, publishers=PUBLISHERS, rate=15_000)
    with broker() as address:
        (wall, cpu), (one_wall, one_cpu) = (drain(address, events, n, n) for n in (2, 1))
    work, cores, target = f"Two workers, {count:,} events", os.cpu_count() or 1, f"≥ {TARGET}×"
    are_free = cores >= CORES_NEEDED
    rows = [
        Row(
            f"{work}: the busier one's CPU time",
            f"{cpu:.1f} s",
            f"one worker with one shard: {one_cpu:.1f} s",
            one_cpu / cpu,
            target,
            one_cpu / cpu >= TARGET,
            "every event counted once",
        ),
        Row(
            f"{work}: wall time, on {cores} cores with the broker",
            f"{wall:.1f} s",
            f"one worker with one shard: {one_wall:.1f} s",
            one_wall / wall,
            target if are_free else f"none under {CORES_NEEDED} cores",
            one_wall / wall >= TARGET if are_free else None,
        ),
    ]
    report("workers", rows)


if __name__ == "__main__":
    main()
