"""The result of a backtest. `cowatch backtest --json` prints it as it stands."""

from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any, Literal

import msgspec

from stream_app.evaluation.metrics.measures import Figure
from stream_app.evaluation.protocols.split import GIVEN, Protocol
from stream_app.evaluation.wording import duration_text, moment_text

Kind = Literal["engine", "ablation", "baseline"]
LEADS = ("hit_rate", "mrr")  # the measures on which rows are compared with the best baseline


class Lead(msgspec.Struct, frozen=True):
    """A row's measure less that of another, paired case by case."""

    over: str
    difference: Figure
    relative: float | None  # the difference as a share of the other row's figure

    @property
    def sign(self) -> int:
        """1 or -1 where the interval leaves out zero, else 0."""
        low, high = self.difference.low, self.difference.high
        return 0 if low is None or high is None else (low > 0) - (high < 0)

    @property
    def verdict(self) -> str:
        return ("cannot be told from", "is ahead of", "is behind")[self.sign]

    def __str__(self) -> str:
        share = "" if self.relative is None else f"{self.relative:+.1%}, or "
        margin = "" if self.difference.margin is None else f" ± {self.difference.margin:.4f}"
        return f"{share}{self.difference.value:+.4f}{margin}"


class ReportRow(msgspec.Struct, frozen=True):
    """One recommender over all cases."""

    kind: Kind
    note: str
    measures: dict[str, Figure]
    leads: dict[str, Lead]  # by measure, over the best of its `rivals`
    reads_history: bool


class Slice(msgspec.Struct, frozen=True):
    """Every row's measures over some of the cases."""

    name: str
    cases: int
    viewers: int
    rows: dict[str, dict[str, Figure]]
    leads: dict[str, dict[str, Lead]]  # of each engine row, by measure, over its best rival in this slice


class SettingsComparison(msgspec.Struct, frozen=True):
    """Two rows that run the engine under different settings."""

    row: str
    over: str
    leads: dict[str, Lead]  # by measure
    differences: dict[str, tuple[Any, Any]]  # by key: the value of `row`, and that of `over`


class Video(msgspec.Struct, frozen=True):
    video_id: str
    title: str | None
    hit: bool = False


class Sample(msgspec.Struct, frozen=True):
    """A case drawn at random, with each row's list."""

    publisher: str
    time: float
    watched: list[Video]  # the last few, oldest first
    targets: list[Video]
    lists: dict[str, list[Video]]


class BacktestReport(msgspec.Struct, frozen=True, kw_only=True):
    source: str
    protocol: Protocol
    k: int
    tick: float
    max_gap: float
    events: int
    rejected: int
    publishers: int
    videos: int
    cases: int
    viewers: int  # who have a case
    first_case: float
    last_case: float
    rows: dict[str, ReportRow]
    breakdowns: dict[str, list[Slice]]
    comparisons: list[SettingsComparison]
    samples: list[Sample]

    def setting(self) -> str:
        """What was measured, in a sentence or two."""
        first, last = (moment_text(time, "%Y-%m-%d %H:%M") for time in (self.first_case, self.last_case))
        moves = f"moves from one video to another within {duration_text(self.max_gap)}, {first} to {last} UTC"
        cases = {
            "stream": f"{moves}. Each is predicted before it is learned",
            "time-split": f"{moves}. Nothing is learned after they begin",
            "test-file": "plays of the test file, each from the viewer's plays before it, repeats included",
            "held-out": f"viewers whom no model learned from. {GIVEN} liked videos predict their others",
            "leave-one-out": "viewers' last new videos, each from the plays before it. All else is learned, "
            "even other viewers' later plays",
        }
        return f"{self.cases:,} {cases[self.protocol]}."

    def slices(self) -> dict[str, list[Slice]]:
        """The breakdowns that say more than the whole does."""
        return {name: parts for name, parts in self.breakdowns.items() if parts[0].cases < self.cases}

    def compared(self, measures: Sequence[str] = LEADS) -> list[str]:
        """The rows to show where all would be too many: ours, and their best rivals in each measure."""
        ours = [name for name, row in self.rows.items() if row.kind == "engine" or name == "no-catalog"]
        leads = (self.rows[name].leads.get(measure) for measure in measures for name in ours)
        return list(dict.fromkeys([*ours, *(lead.over for lead in leads if lead)])) or list(self.rows)

    def label(self, row: str) -> str:
        """A row's name for people. A file's path loses the folders that the other rows' files share."""
        kind, colon, path = row.partition(": ")
        if not colon:
            return row
        paths = (name.removeprefix(kind + colon) for name in self.rows if name.startswith(kind + colon))
        levels = zip(*(one.split("/")[:-1] for one in paths), strict=False)
        shared = len(list(takewhile(lambda folders: len(set(folders)) == 1, levels)))
        return f"{kind} ({path.split('/', shared)[-1]})"


def rivals(rows: Mapping[str, ReportRow], row: str) -> list[str]:
    """The baselines that are given no more than this row is."""
    return [
        name
        for name, other in rows.items()
        if other.kind == "baseline" and other.reads_history <= rows[row].reads_history
    ]
