"""Kill workers at random while events flow, and compare what they leave with an unbroken run."""

import random
import tempfile
import time
from pathlib import Path

import msgspec

from benchmarks._service import Service, audience, differences, published, unbroken
from benchmarks.harness import Row, broker, is_quick, report
from stream_app.messages import VideoList

PARTITIONS = 4
EVENTS_PER_KILL = 4000
# Snapshots and ticks so frequent that many kills land in one.
BUSY = {"tick": 0.05, "snapshots": {"interval": 0.15}}
LONGEST_LIFE = 0.6  # seconds, from when a worker has its shard


def soak(service: Service, kills: int, seed: int = 0) -> list[str]:
    """Returns what is wrong afterwards. Each life also gets one unusable event."""
    chance = random.Random(seed)
    events = audience(kills * EVENTS_PER_KILL, videos=150, publishers=5, seed=seed)
    for life in range(kills):
        part = events[life * EVENTS_PER_KILL : (life + 1) * EVENTS_PER_KILL]
        service.send(part[: len(part) // 2])  # a backlog to start with, and the rest while it runs
        service.send_values([b"not JSON"], [life % PARTITIONS])
        worker = service.start()
        worker.wait_until_it_says("records to read")
        span = chance.uniform(0, LONGEST_LIFE)
        time.sleep(pause := chance.uniform(0, span))
        service.send(part[len(part) // 2 :])
        time.sleep(span - pause)
        worker.kill()

    model = service.settle()
    wrong = differences(model, unbroken(service.settings(), events))
    if service.lists() != published(model):
        wrong.append("the topic's lists are not the model's")
    rejected = [tuple(record.headers) for record in service.records("rejected")]
    may_repeat = service.settings().worker.shards > 1
    if len(set(rejected) if may_repeat else rejected) != kills:
        wrong.append(f"{len(rejected)} rejections, not {kills}")
    newest: dict[bytes, float] = {}
    for record in service.records("recommendations"):
        if record.value:
            as_of = msgspec.json.decode(record.value, type=VideoList).as_of
            if as_of < newest.get(record.key, 0):
                return [*wrong, f"as_of of {record.key} went back"]
            newest[record.key] = as_of
    return wrong


def measure(address: str, kills: int, shards: int) -> Row:
    with (
        tempfile.TemporaryDirectory() as folder,
        Service(address, Path(folder), PARTITIONS, worker={"shards": shards}, **BUSY) as service,
    ):
        wrong = soak(service, kills)
    work = f"{kills} random kills over {kills * EVENTS_PER_KILL:,} events, {shards} shard(s)"
    measured = "; ".join(wrong) or "counts, graph, lists and rejections exact"
    return Row(work, measured, "an unbroken run", target="exact", met=not wrong)


def main() -> None:
    cases = [(3, 1)] if is_quick() else [(50, 1), (12, 2)]
    with broker() as address:
        rows = [measure(address, kills, shards) for kills, shards in cases]
    report("soak", rows)
    raise SystemExit(not all(row.met for row in rows))


if __name__ == "__main__":
    main()
