"""The geometry of the page's charts."""

from dataclasses import dataclass
from math import ceil, floor, log10

from stream_app.evaluation.metrics.measures import Figure
from stream_app.evaluation.report.schema import Slice

GRID_LINES = 5  # on an axis, at most about


@dataclass(frozen=True)
class Axis:
    """Round marks that span some values."""

    marks: list[float]

    @classmethod
    def over(cls, values: list[float | None]) -> "Axis":
        known = [value for value in values if value is not None]
        low, high = min(known, default=0.0), max(known, default=0.0)
        least = max(high - low, 0.01) / GRID_LINES
        step = min(size for n in (1, 2, 5, 10) if (size := n * 10 ** floor(log10(least))) >= least)
        first = floor(low / step)
        return cls([round(n * step, 6) for n in range(first, max(ceil(high / step), first + 1) + 1)])

    @classmethod
    def across(cls, periods: list[Slice], rows: list[str], measure: str) -> "Axis":
        return cls.over(
            [end for row in rows for f in over_time(periods, row, measure) for end in (f.low, f.high)]
        )

    def at(self, value: float) -> float:
        """From 0 at the first mark to 100 at the last."""
        return round(100 * (value - self.marks[0]) / (self.marks[-1] - self.marks[0]), 2)


def over_time(periods: list[Slice], row: str, measure: str) -> list[Figure]:
    """A row's figures over time. A period of one viewer has no interval, so its band closes."""
    figures = (period.rows[row][measure] for period in periods)
    return [Figure(f.value, f.value, f.value) if f.margin is None else f for f in figures]
