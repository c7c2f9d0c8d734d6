"""The result of a backtest. `cowatch backtest --json` prints it as it stands."""

from collections.abc import Mapping, Sequence
from typing import Literal

import msgspec

from stream_app.evaluation.metrics.measures import MEASURES, Figure
from stream_app.evaluation.protocols.split import GIVEN, Protocol
from stream_app.evaluation.wording import duration_text, moment_text

Kind = Literal["engine", "ablation", "baseline"]
LEADS = ("hit_rate", "mrr")  # the measures on which rows are compared with the best baseline


class Lead(msgspec.Struct, frozen=True):
    """A row's measure less that of the best baseline, paired case by case."""

    over: str
    difference: Figure
    relative: float | None  # the difference as a share of the baseline's figure

    @property
    def sign(self) -> int:
        """1 or -1 where the interval leaves out zero, else 0."""
        low, high = self.difference.low, self.difference.high
        return 0 if low is None or high is None else (low > 0) - (high < 0)

    @property
    def standing(self) -> str:
        return ("cannot be told from", "is ahead of", "is behind")[self.sign]

    def __str__(self) -> str:
        share = "" if self.relative is None else f"{self.relative:+.1%}, or "
        return f"{share}{self.difference.value:+.4f} ± {self.difference.margin:.4f}"


class ReportRow(msgspec.Struct, frozen=True):
    """One recommender over all cases."""

    kind: Kind
    note: str
    measures: dict[str, Figure]
    leads: dict[str, Lead]


class Slice(msgspec.Struct, frozen=True):
    """Every row's measures over some of the cases."""

    name: str
    cases: int
    viewers: int
    rows: dict[str, dict[str, Figure]]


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
        }
        return f"{self.cases:,} {cases[self.protocol]}."

    def verdicts(self) -> list[str]:
        """How each engine row stands to the best baseline."""
        return [
            f"In {MEASURES[measure]}, {name} {lead.standing} the best baseline, {lead.over}: {lead}."
            for name, row in self.rows.items()
            for measure, lead in row.leads.items()
            if row.kind == "engine"
        ]

    def slices(self) -> dict[str, list[Slice]]:
        """The breakdowns that say more than the whole does."""
        return {name: parts for name, parts in self.breakdowns.items() if parts[0].cases < self.cases}

    def compared(self, measures: Sequence[str] = LEADS) -> list[str]:
        """The rows to show where all would be too many: ours, and the best baseline in each measure."""
        ours = [name for name, row in self.rows.items() if row.kind == "engine" or name == "no-catalog"]
        best = [name for measure in measures if (name := best_baseline(self.rows, measure))]
        return list(dict.fromkeys(ours + best)) or list(self.rows)


def best_baseline(rows: Mapping[str, ReportRow], measure: str) -> str | None:
    baselines = (name for name, row in rows.items() if row.kind == "baseline")
    return max(baselines, key=lambda name: rows[name].measures[measure].value or 0, default=None)
