"""Two workers against one, on the same backlog.

A worker keeps more than a core busy, so wall time shows the gain only on four cores or more. On fewer, the
three workers take turns at having the machine to themselves. Its slow spells then also hit both sides alike.
"""

import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from benchmarks._turns import spread_out, taking_turns
from benchmarks.harness import Row, broker, is_quick, report
from stream_app.events import EventBatch
from tests.streaming.harness import Deployment, Process, audience, wait_for

PARTITIONS = 8
PUBLISHERS = 200  # enough for two shards to be even
TARGET = 1.7
CORES_NEEDED = 4


class Team:
    """Workers with a shard each, ready for a backlog that appears at once, as one transaction."""

    def __init__(
        self, stack: ExitStack, address: str, events: EventBatch, count: int, share: float = 1
    ) -> None:
        """Each will run for that `share` of the time."""
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        settings = {"worker": {"shards": count}} | spread_out(share)
        service = stack.enter_context(Deployment(address, folder, PARTITIONS, **settings))
        config = {"transactional.id": service.topics.group, "transaction.timeout.ms": 600_000}
        self._producer, self._events = service.producer(**config), len(events)
        self._producer.init_transactions()
        self._producer.begin_transaction()
        service.send(events, self._producer)
        self._service, self._count = service, count
        self.workers: list[Process] = []

    def start(self) -> None:
        self.workers = [self._service.start() for _ in range(self._count)]
        for worker in self.workers:
            worker.wait_until_it_says("caught up")
        wait_for(lambda: set(self._each("cowatch_shards")) == {1})
        time.sleep(2)  # for the routers' own group to settle

    def drain(self) -> tuple[float, float]:
        """The seconds until all is learned and published, and the CPU seconds of the busiest worker."""
        before, started = self._each("process_cpu_seconds_total"), time.perf_counter()
        self._producer.commit_transaction()
        wait_for(lambda: sum(self._each("cowatch_events_total")) == self._events, 600, 0.5)
        for worker, ticks in zip(self.workers, self._each("cowatch_tick_seconds_count"), strict=True):
            wait_until_published(worker, ticks + 1)
        wall, after = time.perf_counter() - started, self._each("process_cpu_seconds_total")
        return wall, max(end - start for start, end in zip(before, after, strict=True))

    def _each(self, metric: str) -> list[float]:
        return [worker.metrics()[metric] for worker in self.workers]


def wait_until_published(worker: Process, ticks: float) -> None:
    wait_for(lambda: worker.metrics()["cowatch_tick_seconds_count"] >= ticks, pause=0.1)
    time.sleep(0.2)  # the gauge follows the tick
    wait_for(lambda: not worker.metrics()["cowatch_lists_waiting"], pause=0.1)


def at_once(address: str, events: EventBatch, count: int) -> float:
    with ExitStack() as stack:
        team = Team(stack, address, events, count)
        team.start()
        return team.drain()[0]


def in_turns(address: str, events: EventBatch) -> list[float]:
    """The CPU seconds of the busier of two workers, and those of one."""
    with ExitStack() as stack, ThreadPoolExecutor(2) as pool:
        two, one = teams = [Team(stack, address, events, count, share=0.5 / count) for count in (2, 1)]
        list(pool.map(Team.start, teams))
        with taking_turns([worker.child for each in two.workers for worker in (each, *one.workers)]):
            return [cpu for _, cpu in pool.map(Team.drain, teams)]


def main() -> None:
    count, cores = 50_000 if is_quick() else 4_000_000, os.cpu_count() or 1
    events = audience(count, videos=100, publishers=PUBLISHERS, rate=15_000)

    def row(how: str, two: float, one: float, *, is_judged: bool) -> Row:
        return Row(
            f"Two workers, {count:,} events: {how}",
            f"{two:.1f} s",
            f"one worker with one shard: {one:.1f} s",
            one / two,
            f"≥ {TARGET}×" if is_judged else f"none under {CORES_NEEDED} cores",
            one / two >= TARGET if is_judged else None,
            "every event counted once",
        )

    with broker() as address:
        walls = [at_once(address, events, workers) for workers in (2, 1)]
        rows = [row(f"wall time, on {cores} cores with the broker", *walls, is_judged=cores >= CORES_NEEDED)]
        if cores < CORES_NEEDED:
            rows.append(
                row("the busier one's CPU time, in turns", *in_turns(address, events), is_judged=True)
            )
    report("workers", rows)


if __name__ == "__main__":
    main()
