"""Requests with rules on a catalogue of 500,000 videos: filters, a page, candidates, and an export."""

import random
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from benchmarks.harness import Row, is_quick, report
from stream_app import Recommender, Settings
from stream_app.engine import Engine
from stream_app.events import CatalogRecord, events_of
from stream_app.export import Export, Subject, write_lists
from stream_app.rules import NO_RULES

NOW = 1.8e9
PLAYS_PER_VIEWER = 30
TRIALS = 200
KINDS = ("continue", "for-you", "because-you-watched", "trending", "new")


def catalog(size: int, rng: random.Random) -> Iterator[CatalogRecord]:
    """No attribute goes with a video's place in the tables, which is the hard case for an index."""
    rare = set(rng.sample(range(size), 10))
    for number in range(size):
        language = rng.choice(["fr", "en"])
        yield CatalogRecord(
            video_id=str(number),
            duration=rng.uniform(10, 3610),
            published_at=NOW - rng.uniform(0, 1e8),
            attributes={
                "language": language,
                "dubbed": language == "en",
                "channel": "rare" if number in rare else f"channel-{rng.randrange(100)}",
                "image": f"https://example.com/{number}.jpg",
            },
        )


def build(size: int, viewers: int) -> Engine:
    """Popularity follows Zipf's law."""
    engine, draws = Engine(Settings()), np.random.default_rng(0)
    engine.apply_catalog(list(catalog(size, random.Random(0))))
    order = draws.permutation(size)
    for turn in range(PLAYS_PER_VIEWER):
        moment = NOW - 600 * (PLAYS_PER_VIEWER - turn)
        videos = order[(size ** draws.random(viewers)).astype(int) - 1].tolist()
        plays = [
            {"viewer_id": str(viewer), "video_id": str(video), "timestamp": moment, "progress": progress}
            for viewer, (video, progress) in enumerate(
                zip(videos, draws.choice([0.4, 1, 1], viewers).tolist(), strict=True)
            )
        ]
        engine.apply(events_of(plays, engine.settings.events, NOW)[0])
        engine.tick(moment, seconds=0.2)
    return engine


def median_ms(ask: Callable[[int], object]) -> float:
    """Of CPU time. `ask` gets the number of the trial."""
    costs = []
    for trial in range(TRIALS):
        started = time.thread_time()
        ask(trial)
        costs.append(time.thread_time() - started)
    return 1000 * median(costs)


def requests(model: Recommender, size: int) -> Iterator[tuple[str, float, Callable[[int], object]]]:
    """Each with its target in milliseconds. No filter repeats, so none is answered from the cache."""

    def filtered(where: Callable[[int], dict[str, Any]]) -> Callable[[int], object]:
        return lambda trial: model.recommend(viewer=str(trial), where=where(trial))

    def among(value: str, trial: int) -> dict[str, list[str]]:
        return {"in": [value, f"unused-{trial}"]}

    yield "no rules", 0.5, lambda trial: model.recommend(viewer=str(trial))
    yield "a filter that passes half", 0.5, filtered(lambda n: {"language": among("fr", n)})
    yield "a range that passes half", 0.5, filtered(lambda n: {"duration": {"lt": 1800 + n / 100}})
    yield "a filter that passes 1%", 0.5, filtered(lambda n: {"channel": among("channel-7", n)})
    yield "a filter that passes ten", 0.5, filtered(lambda n: {"channel": among("rare", n)})
    yield "a filter that passes none", 0.5, filtered(lambda n: {"channel": among("absent", n)})
    yield "two halves that share none", 0.5, filtered(lambda n: {"language": among("fr", n), "dubbed": True})
    rows = [{"kind": kind, "k": 10} for kind in KINDS]
    yield "a page of five rows", 2, lambda trial: model.page(rows, viewer=str(trial))
    given = [[str(n) for n in random.Random(trial).sample(range(size), 1000)] for trial in range(TRIALS)]
    yield "1,000 candidates", 2, lambda trial: model.recommend(viewer=str(trial), candidates=given[trial])


def export_rate(model: Recommender, viewers: int) -> float:
    subjects = [Subject("default", str(viewer)) for viewer in range(viewers)]
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        write_lists(Export(model, True, None, NO_RULES), subjects, Path(folder, "lists.parquet"), 2)
        return viewers / (time.perf_counter() - started)


def main() -> None:
    size, viewers = (5000, 500) if is_quick() else (500_000, 30_000)
    model = Recommender(build(size, viewers))
    rows = []
    for work, target, ask in requests(model, size):
        cost = median_ms(ask)
        rows.append(
            Row(f"{size:,} videos: {work}", f"{cost:.2f} ms CPU", target=f"< {target} ms", met=cost < target)
        )
    rate = export_rate(model, viewers)
    work = "Export to Parquet, in two processes"
    rows.append(Row(work, f"{rate:,.0f} viewers/s", target="20,000 viewers/s", met=rate >= 20_000))
    report("rules", rows)


if __name__ == "__main__":
    main()
