"""The ways in which a split's cases are divided, to show where a recommender wins and loses."""

from collections.abc import Callable

import numpy as np

from stream_app.evaluation.protocols.plays import DAY, HOUR, SITTING, Mask, Rows
from stream_app.evaluation.protocols.split import Split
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


def divide(split: Split, popular: Mask) -> dict[str, Slices]:
    """Named sets of cases, none of them empty."""
    if split.protocol == "held-out":  # a case has many targets, at many times
        return {"publisher": _by_publisher(split)}
    new = split.learned.first_played()[split.target] > split.time - NEW_FOR
    views_before = split.learned.views_before
    return {
        "gap": _named(
            {
                "up to 30 minutes": split.gap <= SITTING,
                "up to 6 hours": (split.gap > SITTING) & (split.gap <= 6 * HOUR),
                "longer": split.gap > 6 * HOUR,
            }
        ),
        "target": _named(
            {"new": new, "rare": ~new & ~popular[split.target], "popular": ~new & popular[split.target]}
        ),
        "few_views": _named(
            {
                "as source": views_before(split.source, split.moment) < FEW_VIEWS,
                "as target": views_before(split.target, split.moment) < FEW_VIEWS,
            }
        ),
        "time": _over_time(split),
        "publisher": _by_publisher(split),
    }


def describe_slice(breakdown: str, quote: Callable[[str], str], name: str) -> str:
    """The words for a slice that follow "loses" in a sentence."""
    role = "just watched" if name == "as source" else "watched next"
    return {
        "gap": "after pauses of over 6 hours" if name == "longer" else f"after pauses of {name}",
        "target": f"where the video watched next is {name}",
        "few_views": f"where the video {role} has under five views",
        "time": f"in the period from {name}",
        "publisher": f"at {quote(name)}",
    }[breakdown]


def _named(masks: dict[str, Mask]) -> Slices:
    return [(name, np.flatnonzero(mask)) for name, mask in masks.items() if mask.any()]


def _over_time(split: Split) -> Slices:
    starts = np.unique(split.time[np.arange(PERIODS) * len(split) // PERIODS])
    shortest = np.diff(starts).min(initial=DAY)
    pattern = "%Y-%m-%d" + ("" if shortest >= DAY else " %H:%M" if shortest >= 60 else " %H:%M:%S")
    periods = np.split(np.arange(len(split)), np.searchsorted(split.time, starts[1:]))
    return [(moment_text(start, pattern), cases) for start, cases in zip(starts, periods, strict=True)]


def _by_publisher(split: Split) -> Slices:
    codes, cases = np.unique(split.publisher, return_counts=True)
    largest = codes[np.argsort(-cases, kind="stable")[:MAX_PUBLISHERS]]
    names = split.plays.videos.publishers
    others = {f"{len(codes) - len(largest):,} other publishers": ~np.isin(split.publisher, largest)}
    return [(names[code], np.flatnonzero(split.publisher == code)) for code in largest] + _named(others)
