"""`cowatch backtest` with its default rows and tick, at the usual size and at ten times that."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import COWATCH, Row, Timing, data_folder, is_quick, report, run_timed

EVENTS = 10_000  # a month of a small publisher; nearly each has a tick to itself, which costs the most
GROWTH_TARGET = 12  # ten times the events, with room for sorting and for a larger graph
EPISODES, VISIT = 12, 6


def write_log(path: Path, events: int) -> None:
    """Visits to Zipf-chosen series, mostly episode after episode. A longer log has more series."""
    random = np.random.default_rng(0)
    visits, series = events // VISIT, max(events // 600, 10)
    weights = 1 / np.arange(1, series + 1)
    start = random.choice(series, visits, p=weights / weights.sum()) * EPISODES
    steps = random.choice([1, 2, -1, EPISODES], (visits, VISIT), p=[0.7, 0.1, 0.1, 0.1])
    video = (start[:, None] + steps.cumsum(axis=1)) % (series * EPISODES)
    arrival = random.integers(30 * 86_400, size=(visits, 1))
    time = arrival + random.integers(60, 900, video.shape).cumsum(axis=1)
    viewer = np.repeat(random.integers(visits // 2, size=visits), VISIT)
    rows = np.column_stack([viewer, video.ravel(), 1_700_000_000 + time.ravel()])
    np.savetxt(path, rows, fmt="%d", delimiter=",", header="viewer_id,video_id,timestamp", comments="")


def cost(timing: Timing) -> str:
    return f"{timing.cpu:.1f} s CPU, {timing.peak / 1e6:.0f} MB"


def main() -> None:
    quick = is_quick()
    usual = EVENTS // 20 if quick else EVENTS
    # The textbook row spends a fixed budget on a small log, which would hide how the rest grows.
    rows = ["--rows", "cowatch,ablations,counting"]
    with tempfile.TemporaryDirectory() as folder:
        log, page = Path(folder, "events.csv"), Path(folder, "page.html")
        timings = []
        for events in (usual, 10 * usual):
            write_log(log, events)
            timings.append(run_timed([COWATCH, "backtest", log, "--html", page, *rows]))
    small, large = map(cost, timings)
    growth = timings[1].cpu / timings[0].cpu
    results = [
        Row(
            f"`backtest` of {10 * usual:,} events, all rows but the textbook's",
            large,
            f"{usual:,} events: {small}",
            growth,
            f"≤ {GROWTH_TARGET}×",
            growth <= GROWTH_TARGET,
        )
    ]
    if not quick:
        real = run_timed([COWATCH, "backtest", data_folder() / "mars-fr/events.csv.gz"])
        results.append(
            Row("`backtest` of mars-fr, by default", cost(real), target="under 60 s", met=real.cpu < 60)
        )
    report("backtest", results)


if __name__ == "__main__":
    main()
