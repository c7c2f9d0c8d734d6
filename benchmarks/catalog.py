"""The catalogue at a usual size and at ten times that: first load, one new record, a takedown and search."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from statistics import median
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from benchmarks.harness import Row, is_quick, report
from stream_app.engine import Engine
from stream_app.events import CatalogRecord
from stream_app.recommender import Recommender
from stream_app.settings import Settings

EPISODES = 10
VOCABULARY = 100_000
BATCH = 2000  # records, as a worker might fetch them
TRIALS = 25
NOW = 1.8e9


class Figures(NamedTuple):
    costs: dict[str, float]  # CPU seconds
    record_bytes: float
    next_first: float


def generate(size: int) -> Iterator[list[CatalogRecord]]:
    """Series of ten episodes in shuffled order. Descriptions are 60 words, drawn by Zipf's law."""
    random = np.random.default_rng(0)
    letters = random.integers(ord("a"), ord("z") + 1, (VOCABULARY, 10), np.uint8)
    words = np.array(
        [bytes(row[: 2 + len(str(rank)) + rank % 3]).decode() for rank, row in enumerate(letters)]
    )
    names = random.integers(0, VOCABULARY, (size // EPISODES + 1, 2))
    for numbers in np.split(random.permutation(size), range(BATCH, size, BATCH)):
        descriptions = words[(VOCABULARY ** random.random((len(numbers), 60))).astype(int) - 1].tolist()
        yield [
            CatalogRecord(
                video_id=str(number),
                title=f"The {' '.join(words[names[number // EPISODES]])} S1 E{number % EPISODES + 1}",
                description=" ".join(description),
                tags=(f"genre{number // EPISODES % 20}", f"studio{number // EPISODES % 499}"),
            )
            for number, description in zip(numbers.tolist(), descriptions, strict=True)
        ]


def cpu_of(work: Callable[..., object], *arguments: object) -> float:
    started = time.process_time()
    work(*arguments)
    return time.process_time() - started


def measure(size: int) -> Figures:
    engine = Engine(Settings())

    def settle(records: Iterable[CatalogRecord] = ()) -> None:
        engine.apply_catalog(list(records))
        engine.tick(NOW)
        while engine.waiting or engine.catalog.next_change() == -math.inf:
            engine.tick(NOW)

    batches = list(generate(size))
    load = sum(cpu_of(engine.apply_catalog, batch) for batch in batches) + cpu_of(settle)
    again = sum(cpu_of(settle, batch) for batch in batches)
    record_bytes = sum(array.nbytes for array in engine.catalog.state().values()) / size

    model = Recommender(engine)
    sample = range(0, size, max(1, size // 1000 // EPISODES) * EPISODES + 1)
    next_first = np.mean(
        [model.up_next(str(n), 1)[0].video_id == str(n + 1) for n in sample if (n + 1) % EPISODES]
    )

    records = batches[0][:TRIALS]
    first_search = cpu_of(engine.catalog.search, "default", "the", 10)
    costs = {
        "first load, until every list is out": load,
        "the same records again": again,
        "first search": first_search,
        "search": median(cpu_of(engine.catalog.search, "default", r.title[4:12], 10) for r in records),
        "one new record": median(cpu_of(settle, [replace(r, video_id=f"new{r.video_id}")]) for r in records),
        "a takedown": median(cpu_of(settle, [replace(r, available=False)]) for r in records),
    }
    return Figures(costs, record_bytes, float(next_first))


def main() -> None:
    size = 2000 if is_quick() else 20_000
    usual, large = measure(size), measure(10 * size)
    rows = []
    for work, cost in large.costs.items():
        bound = 3 if work in ("one new record", "a takedown") else 20  # near-constant, or near-linear
        ratio = cost / usual.costs[work]
        quality = (
            f"next episode first: {large.next_first:.1%}; {large.record_bytes:.0f} bytes a record"
            if work.startswith("first load")
            else ""
        )
        rows.append(
            Row(
                f"Catalogue of {10 * size:,}: {work}",
                f"{1000 * cost:,.1f} ms CPU",
                f"of {size:,}: {1000 * usual.costs[work]:,.1f} ms",
                ratio,
                f"≤ {bound}×",
                ratio <= bound,
                quality,
            )
        )
    report("catalog", rows)


if __name__ == "__main__":
    main()
