"""What each stage is worth, lists at the worker's own tick, Diginetica, and the time of `recommend`."""

import csv
import gzip
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import groupby
from statistics import mean, median

from benchmarks._logs import LOGS, events_of
from benchmarks.harness import Row, data_folder, is_quick, report
from stream_app import Recommender, Settings
from stream_app.evaluation.backtest import backtest
from stream_app.evaluation.report.schema import LEADS, BacktestReport

STAGES = ["cowatch", "no-embeddings", "embeddings-only"]
SITTING = 1800  # seconds; the longest pause in the cases that the published figures count
GCE_GNN = (54.22, 19.04)


def figures(result: BacktestReport, row: str) -> list[float]:
    return [result.rows[row].measures[measure].value for measure in LEADS]


def pair(values: list[float]) -> str:
    return "{:.4f} / {:.4f}".format(*values)


def stages(name: str) -> list[Row]:
    coarse = backtest(events_of(name), Settings(tick=LOGS[name].tick), max_gap=SITTING, rows=STAGES)
    ours, *ablations = (figures(coarse, row) for row in STAGES)
    live = figures(backtest(events_of(name), max_gap=SITTING, rows=["cowatch"]), "cowatch")
    others = "no embeddings {}; embeddings alone {}".format(*map(pair, ablations))
    no_lower = all(fine >= rough for fine, rough in zip(live, ours, strict=True))
    return [
        Row(f"Hit rate / MRR at 10, {name}, tick {LOGS[name].tick} s", pair(ours), others),
        Row(f"Hit rate / MRR at 10, {name}, tick 1 s", pair(live), target="no lower", met=no_lower),
    ]


def diginetica() -> list[Row]:
    folder = data_folder() / "diginetica"
    started = time.perf_counter()
    model = Recommender.fit(folder / "train.csv.gz")
    fitting = time.perf_counter() - started
    with gzip.open(folder / "test.csv.gz", "rt") as file:
        by_viewer = groupby(csv.DictReader(file), lambda row: row["viewer_id"])
        visits = [[row["video_id"] for row in rows] for _, rows in by_viewer]

    reciprocal_ranks, seconds = [], []
    for visit in visits:
        for seen in range(1, len(visit)):
            started = time.perf_counter()
            answer = model.recommend(visit[:seen], k=20, exclude_watched=False)
            seconds.append(time.perf_counter() - started)
            reciprocal_ranks.append(
                sum(1 / rank for rank, one in enumerate(answer, 1) if one.video_id == visit[seen])
            )
    ours = 100 * mean(map(bool, reciprocal_ranks)), 100 * mean(reciprocal_ranks)
    return [
        Row(
            f"Hit rate / MRR at 20, Diginetica's {len(seconds):,} cases",
            "{:.2f} / {:.2f}".format(*ours),
            "GCE-GNN, as published: {} / {}".format(*GCE_GNN),
            target="above",
            met=all(own > theirs for own, theirs in zip(ours, GCE_GNN, strict=True)),
            quality=f"fitted in {fitting:.0f} s",
        ),
        Row(
            f"recommend, {model.stats().videos:,} videos",
            f"{1000 * median(seconds):.3f} ms at the median",
            target="0.25 ms",
            met=median(seconds) < 0.00025,
        ),
    ]


def main() -> None:
    with ProcessPoolExecutor(2) as pool:  # nothing here is timed
        logs = pool.map(stages, ["mars-en"] if is_quick() else LOGS)
        rows = [row for own in logs for row in own]
    report("quality", rows if is_quick() else rows + diginetica())


if __name__ == "__main__":
    main()
