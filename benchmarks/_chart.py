"""One picture of every measured ratio against its target."""

import re
from collections.abc import Sequence
from pathlib import Path
from textwrap import shorten

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from benchmarks.harness import Row

MET, MISSED = "#2b7bba", "#d9622b"  # told apart by colour-blind readers too
_BOUND = re.compile(r"([≥≤])\s*(\d+(?:\.\d+)?)\s*(%?)")


def margin(row: Row) -> float | None:
    """How many times better than its target the row is, if the target is a bound on its ratio."""
    bound = _BOUND.match(row.target)
    if not bound or not row.ratio:
        return None
    target = float(bound[2]) / (100 if bound[3] else 1)
    return row.ratio / target if bound[1] == "≥" else target / row.ratio


def draw_chart(rows: Sequence[Row], path: Path) -> None:
    """Bars go right from the target where it is beaten, and left where it is missed."""
    drawn = [(row, value) for row in rows if (value := margin(row))]
    if not drawn:
        return
    # Text stays text, and the same figures give the same file.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "", "text.parse_math": False, "font.size": 9}):
        figure = Figure(figsize=(10, 0.9 + 0.28 * len(drawn)), layout="constrained")
        axes = figure.subplots()
        for place, (row, value) in enumerate(drawn):
            axes.barh(place, value - 1, left=1, height=0.65, color=MET if value >= 1 else MISSED)
            label = f"{row.ratio:.3g}× (target {row.target})"
            axes.annotate(label, (max(value, 1), place), (5, 0), textcoords="offset points", va="center")
        values = [1.0, *(value for _, value in drawn)]
        axes.set(xscale="log", xlim=(min(values) / 1.3, max(values) * 4), ylim=(len(drawn) - 0.5, -0.5))
        axes.set_xlabel("Times better than the target")
        axes.set_yticks(
            range(len(drawn)), [shorten(row.work.replace("`", ""), 75, placeholder="…") for row, _ in drawn]
        )
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}×"))
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.axvline(1, color="black", linewidth=1)
        axes.tick_params(axis="y", length=0)
        axes.spines[["top", "right", "left"]].set_visible(False)
        figure.savefig(path, metadata={"Date": None})
