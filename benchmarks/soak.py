"""Kill workers at random while events flow, and compare what they leave with an unbroken run."""

import tempfile
from pathlib import Path

from benchmarks.harness import Row, broker, is_quick, report
from tests.streaming.harness import Deployment
from tests.streaming.soak import BUSY, EVENTS_PER_KILL, PARTITIONS, soak


def measure(address: str, kills: int, shards: int) -> Row:
    with (
        tempfile.TemporaryDirectory() as folder,
        Deployment(address, Path(folder), PARTITIONS, worker={"shards": shards}, **BUSY) as service,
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
