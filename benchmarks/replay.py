"""`cowatch replay` beside the textbook recipe, as whole commands on one thread, with both scored."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean, mean

from benchmarks._logs import LOGS, events_of
from benchmarks.harness import COWATCH, Row, data_folder, is_quick, report, run_timed

ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "PYTHONDONTWRITEBYTECODE": "1"}


def score(tools: Path, log: str, lists: Path) -> tuple[float, float]:
    command = [sys.executable, "-B", tools / "score_lists.py", events_of(log), "--tick", str(LOGS[log].tick)]
    done = subprocess.run(
        [*command, "--lists", lists, "--no-baselines", "--json"], capture_output=True, check=True
    )
    figures = json.loads(done.stdout)["lists"]
    return figures["hit_rate"], figures["mrr"]


def main() -> None:
    tools, rows, gains = data_folder().resolve().parent / "tools", [], []
    with tempfile.TemporaryDirectory() as folder:
        ours, theirs = Path(folder, "ours.jsonl"), Path(folder, "theirs.jsonl")
        for name in ["mars-en"] if is_quick() else LOGS:
            log, events = LOGS[name], events_of(name)
            own = run_timed(
                [COWATCH, "replay", events, "--tick", str(log.tick), "--output", ours], ONE_THREAD
            )
            textbook = [
                sys.executable,
                tools / "textbook.py",
                events,
                str(log.tick),
                theirs,
                str(log.half_life),
            ]
            peer = run_timed(textbook, ONE_THREAD)
            figures = score(tools, name, ours)
            gains.append(
                [100 * (figure / best - 1) for figure, best in zip(figures, log.counting, strict=True)]
            )
            quality = (
                "hit rate / MRR {:.4f} / {:.4f} ({:+.1f}% / {:+.1f}% on counting); textbook {:.4f} / {:.4f}"
            )
            rows.append(
                Row(
                    f"replay, {name}",
                    f"{own.wall:.2f} s",
                    f"textbook {peer.wall:.1f} s",
                    peer.wall / own.wall,
                    quality=quality.format(*figures, *gains[-1], *score(tools, name, theirs)),
                )
            )
    ratio = geometric_mean(row.ratio for row in rows)
    quality = "mean {:+.1f}% / {:+.1f}% on counting".format(*map(mean, zip(*gains, strict=True)))
    report(
        "replay", [*rows, Row("replay, geometric mean", "", "textbook", ratio, "≥ 10×", ratio >= 10, quality)]
    )


if __name__ == "__main__":
    main()
