"""Confidence intervals with the viewer as the unit.

One viewer's plays resemble each other, so an interval that counts each play as independent is too narrow.
Every measure here is a ratio of two sums over viewers, and its error comes from how viewers differ (the
delta method).
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtr, stdtrit


class Estimate(NamedTuple):
    """A value and its standard error. Each is NaN where too few viewers define it."""

    value: float
    error: float
    freedom: float  # degrees of freedom of Student's t

    def interval(self, confidence: float = 0.95) -> tuple[float, float]:
        margin = self.error * float(stdtrit(self.freedom, (1 + confidence) / 2))
        return self.value - margin, self.value + margin

    def p_value(self) -> float:
        """Two-sided, against a true value of 0."""
        if self.error == 0:
            return 0.0 if self.value else 1.0
        return 2 * float(stdtr(self.freedom, -abs(self.value) / self.error))

    def minus(self, other: "Estimate") -> "Estimate":
        """The difference from an estimate over other viewers (Welch)."""
        error = math.hypot(self.error, other.error)
        if not error > 0:
            return Estimate(self.value - other.value, error, self.freedom + other.freedom)
        spread = sum((part.error / error) ** 4 / part.freedom for part in (self, other))
        return Estimate(self.value - other.value, error, 1 / spread)


def ratio_of_sums(totals: ArrayLike, counts: ArrayLike) -> Estimate:
    """Σ totals / Σ counts, from one entry of each per viewer. Viewers with a count of 0 are left out."""
    totals, counts = np.asarray(totals, np.float64), np.asarray(counts, np.float64)
    totals, counts = totals[counts > 0], counts[counts > 0]
    viewers = len(counts)
    value = float(totals.sum() / counts.sum()) if viewers else math.nan
    if viewers < 2:
        return Estimate(value, math.nan, math.nan)
    variance = np.square(totals - value * counts).sum() * viewers / (viewers - 1)
    return Estimate(value, math.sqrt(variance) / float(counts.sum()), viewers - 1)
