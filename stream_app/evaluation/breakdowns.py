"""The ways in which a trial's cases are divided, to show where a recommender wins and loses."""

import numpy as np

from stream_app.evaluation.plays import DAY, HOUR, SITTING, Mask, Rows
from stream_app.evaluation.trial import Trial
from stream_app.evaluation.wording import moment_text

TITLES = {
    "gap": "Pause between the two plays",
    "target": "The video watched next",
    "few_views": "Videos with under five views",
    "time": "Over time",
    "publisher": "By publisher",
}
MAX_PUBLISHERS = 100  # those with the most cases; the others share one slice
PERIODS = 10  # of about as many cases each
NEW_FOR = DAY  # after a video's first play
FEW_VIEWS = 5

Slices = list[tuple[str, Rows]]


def divide(trial: Trial, popular: Mask) -> dict[str, Slices]:
    """Named sets of cases, none of them empty."""
    if trial.protocol == "held-out":  # a case has many targets, at many times
        return {"publisher": _by_publisher(trial)}
    new = trial.learned.first_played()[trial.target] > trial.time - NEW_FOR
    views_before = trial.learned.views_before
    return {
        "gap": _named(
            {
                "up to 30 minutes": trial.gap <= SITTING,
                "up to 6 hours": (trial.gap > SITTING) & (trial.gap <= 6 * HOUR),
                "longer": trial.gap > 6 * HOUR,
            }
        ),
        "target": _named(
            {"new": new, "rare": ~new & ~popular[trial.target], "popular": ~new & popular[trial.target]}
        ),
        "few_views": _named(
            {
                "as source": views_before(trial.source, trial.moment) < FEW_VIEWS,
                "as target": views_before(trial.target, trial.moment) < FEW_VIEWS,
            }
        ),
        "time": _over_time(trial),
        "publisher": _by_publisher(trial),
    }


def _named(masks: dict[str, Mask]) -> Slices:
    return [(name, np.flatnonzero(mask)) for name, mask in masks.items() if mask.any()]


def _over_time(trial: Trial) -> Slices:
    starts = np.unique(trial.time[np.arange(PERIODS) * len(trial) // PERIODS])
    shortest = np.diff(starts).min(initial=DAY)
    pattern = "%Y-%m-%d" + ("" if shortest >= DAY else " %H:%M" if shortest >= 60 else " %H:%M:%S")
    periods = np.split(np.arange(len(trial)), np.searchsorted(trial.time, starts[1:]))
    return [(moment_text(start, pattern), cases) for start, cases in zip(starts, periods, strict=True)]


def _by_publisher(trial: Trial) -> Slices:
    codes, cases = np.unique(trial.publisher, return_counts=True)
    largest = codes[np.argsort(-cases, kind="stable")[:MAX_PUBLISHERS]]
    names = trial.plays.videos.publishers
    others = {f"{len(codes) - len(largest):,} other publishers": ~np.isin(trial.publisher, largest)}
    return [(names[code], np.flatnonzero(trial.publisher == code)) for code in largest] + _named(others)
