"""What an experiment found: each variant's measures, and how they differ from the control's."""

import math
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc

from stream_app.errors import CowatchError
from stream_app.events import CatalogRecord, EventBatch
from stream_app.experiments.impressions import Impression
from stream_app.experiments.outcomes import Outcomes, join_outcomes
from stream_app.intervals import Estimate, ratio_of_sums
from stream_app.settings import ExperimentSettings

ALPHA = 0.05  # the chance that variants which do not differ get any verdict of better or worse, in all
# The ratio check runs on every experiment and voids it, so it must seldom cry wolf. Real faults in logging
# give far smaller values.
MISMATCH_P = 0.001
MIN_VIEWERS = 30  # behind a measure, on each side; with fewer, Student's t is no guide for skewed sums
ROUNDING = 1e-12  # a smaller difference is the order of a floating-point sum

Verdict = Literal["better", "worse", "no clear difference", "too few viewers", "invalid"]


class Definition(NamedTuple):
    """A column summed over viewers, per the sum of another, or per viewer."""

    total: str
    per: str | None
    higher_is_better: bool = True


RATIOS = {
    "click_through": Definition("clicked", "impressions"),
    "watch_time": Definition("watched", None),
    "plays": Definition("plays", None),
    "abandonment": Definition("abandoned", "followed", higher_is_better=False),
    "popularity_bias": Definition("popularity", "shown", higher_is_better=False),
}
GUARDRAILS = ("abandonment", "popularity_bias", "coverage")


class Difference(msgspec.Struct, frozen=True):
    """A variant less the control. The interval and `p` allow for every comparison of the report."""

    value: float
    low: float
    high: float
    p: float
    verdict: Verdict


class Measure(msgspec.Struct, frozen=True):
    value: float
    low: float
    high: float
    guardrail: bool
    difference: Difference | None  # None for the control


class VariantResult(msgspec.Struct, frozen=True):
    viewers: int
    expected_viewers: float
    impressions: int
    measures: dict[str, Measure]


class ExperimentReport(msgspec.Struct, frozen=True):
    experiment: str
    control: str
    watch_time_unit: Literal["seconds", "videos"]
    sample_ratio_p: float
    sample_ratio_mismatch: bool
    variants: dict[str, VariantResult]
    warnings: list[str]


def analyse(
    settings: ExperimentSettings,
    impressions: Iterable[Impression],
    events: Iterable[EventBatch],
    catalog: Sequence[CatalogRecord] = (),
) -> ExperimentReport:
    """Neither input need be in order. The catalogue's durations put watch time in seconds."""
    require_experiment(settings)
    return compare_variants(settings, join_outcomes(settings, impressions, events, catalog))


def require_experiment(settings: ExperimentSettings) -> None:
    if not settings.name:
        raise CowatchError("the settings have no [experiment]: pass the --config that it ran with")


def compare_variants(settings: ExperimentSettings, outcomes: Outcomes) -> ExperimentReport:
    members = {name: outcomes.viewers["variant"] == index for index, name in enumerate(settings.variants)}
    sizes = np.array([rows.sum() for rows in members.values()])
    weights = np.array([variant.weight for variant in settings.variants.values()])
    expected = sizes.sum() * weights / weights.sum()
    ratio_p = float(chdtrc(len(sizes) - 1, (np.square(sizes - expected) / expected).sum()))
    mismatch = ratio_p < MISMATCH_P

    estimates = {name: _estimate(outcomes, rows, int(sizes.min()) - 1) for name, rows in members.items()}
    control = estimates[settings.control]
    comparisons = len(control) * (len(sizes) - 1)
    variants = {}
    for (name, rows), due in zip(members.items(), expected, strict=True):
        measures = {}
        for measure, own in estimates[name].items():
            compared = name != settings.control
            difference = _compare(measure, own, control[measure], comparisons, mismatch) if compared else None
            measures[measure] = Measure(
                own.value, *own.interval(1 - ALPHA), measure in GUARDRAILS, difference
            )
        impressions = int(outcomes.viewers["impressions"][rows].sum())
        variants[name] = VariantResult(int(rows.sum()), float(due), impressions, measures)
    unit: Literal["seconds", "videos"] = "seconds" if outcomes.in_seconds else "videos"
    warnings = _warnings(outcomes, mismatch)
    return ExperimentReport(
        settings.name or "", settings.control, unit, ratio_p, mismatch, variants, warnings
    )


def _estimate(outcomes: Outcomes, rows: NDArray[np.bool_], sample: int) -> dict[str, Estimate]:
    columns = outcomes.viewers
    estimates = {
        name: ratio_of_sums(columns[total][rows], columns[per][rows] if per else np.ones(rows.sum()))
        for name, (total, per, _) in RATIOS.items()
        if columns["measured"].any() or name not in ("watch_time", "abandonment")
    }
    return estimates | {"coverage": _coverage(outcomes, rows, sample)}


def _coverage(outcomes: Outcomes, rows: NDArray[np.bool_], sample: int) -> Estimate:
    """The share of all videos that `sample` of these viewers would be shown, on average.

    More viewers see more videos, so variants of unequal size are compared at one size (rarefaction). The
    error is the jackknife's over viewers, and at least one video.
    """
    if sample < 1 or not outcomes.videos:
        return Estimate(math.nan, math.nan, math.nan)
    ours = rows[outcomes.sightings["row"]]
    _, video, audience = np.unique(outcomes.sightings["video"][ours], return_inverse=True, return_counts=True)
    viewers = int(rows.sum())

    def seen(population: int) -> NDArray[np.float64]:
        """By a video's audience: the chance that a sample from the population holds one of them."""
        left = np.maximum(population - np.arange(viewers), 1)
        return 1 - np.cumprod(np.append(1, np.maximum(1 - sample / left, 0)))

    lost = np.diff(seen(viewers - 1))[audience - 1]  # by each video, when one of its audience is left out
    influence = np.bincount(outcomes.sightings["row"][ours], lost[video], len(rows))[rows]
    error = max(math.sqrt((viewers - 1) * influence.var()), 1)
    return Estimate(
        float(seen(viewers)[audience].sum()) / outcomes.videos, error / outcomes.videos, viewers - 1
    )


def _compare(measure: str, own: Estimate, control: Estimate, comparisons: int, mismatch: bool) -> Difference:
    """Bonferroni's correction, under which a verdict and its interval always agree."""
    if not all(side.freedom + 1 >= MIN_VIEWERS for side in (own, control)):
        return Difference(own.value - control.value, math.nan, math.nan, math.nan, "too few viewers")
    change = _steadied(own, control).minus(_steadied(control, own))
    if abs(change.value) < ROUNDING:
        change = change._replace(value=0.0)
    p = min(change.p_value() * comparisons, 1.0)
    wanted = (change.value > 0) == (measure == "coverage" or RATIOS[measure].higher_is_better)
    verdict: Verdict = "no clear difference" if p >= ALPHA else "better" if wanted else "worse"
    low, high = change.interval(1 - ALPHA / comparisons)
    return Difference(change.value, low, high, p, "invalid" if mismatch else verdict)


def _steadied(side: Estimate, other: Estimate) -> Estimate:
    """The smaller side, with viewers taken to vary at least as much as the larger side's do.

    A small variant that happens to lack the rare heavy viewer has both a low mean and a low error, and would
    be called worse far more often than ALPHA allows.
    """
    if side.freedom >= other.freedom:
        return side
    return side._replace(error=max(side.error, other.error * math.sqrt(other.freedom / side.freedom)))


def _warnings(outcomes: Outcomes, mismatch: bool) -> list[str]:
    crossed, plays, measured, guessed = (
        int(outcomes.viewers[name].sum()) for name in ("crossed", "plays", "measured", "guessed")
    )
    warnings = {
        "Sample ratio mismatch: the variants' viewers do not fit their weights, so no difference can be "
        "trusted. Look for lost impressions, or for weights that changed.": mismatch,
        f"{crossed:,} viewer(s) saw more than one variant, and count for the first.": crossed,
        "No play follows any impression: do both inputs hold the same viewers and times?": not plays,
        f"{plays - measured:,} of {plays:,} plays carry no progress, and are left out of watch time and "
        "abandonment.": measured < plays,
        f"{guessed:,} of {measured:,} plays are of videos with no duration, and take the catalogue's "
        "median.": guessed and outcomes.in_seconds,
    }
    return [warning for warning, applies in warnings.items() if applies]
