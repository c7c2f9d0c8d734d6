"""Minutes watched by a simulated audience that picks from our lists, beside an oracle."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from statistics import mean

from benchmarks.harness import Row, data_folder, is_quick, report


def simulate(*arguments: str) -> dict[str, float]:
    """The mean of each figure over the seeds."""
    tool = [sys.executable, data_folder().parent / "tools" / "closed_loop.py", *arguments]
    runs = [["--days", "9"]] if is_quick() else [["--seed", seed] for seed in "012"]
    with ThreadPoolExecutor(2) as pool:  # nothing here is timed
        figures = list(pool.map(lambda run: json.loads(subprocess.check_output(tool + run)), runs))
    return {name: mean(each[name] for each in figures) for name in figures[0]}


def main() -> None:
    oracle, rows = simulate("oracle")["minutes_a_visit"], []
    for players, flags in ("with", []), ("without", ["--no-impressions"]):
        ours = simulate("cowatch", *flags)
        share, repeats, due = (
            ours["minutes_a_visit"] / oracle,
            ours["already_finished"],
            ours["next_episode_in_top_3"],
        )
        rows.append(
            Row(
                f"Minutes in a visit, {players} impressions",
                f"{ours['minutes_a_visit']:.2f}",
                f"an oracle: {oracle:.2f}",
                share,
                "≥ 0.75×",
                met=share >= 0.75 and repeats < 0.002 and due >= 0.9,
                quality=f"{repeats:.2%} shown were finished before; due episode in the top 3: {due:.0%}",
            )
        )
    report("closed_loop", rows)


if __name__ == "__main__":
    main()
