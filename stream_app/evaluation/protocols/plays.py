"""A log as columns of integers, and each viewer's trail through it."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from stream_app.events.batch import EventBatch

Codes = NDArray[np.int32]
Rows = NDArray[np.intp]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

NONE = -1  # the code of a placeholder viewer, of an unknown video, and of an empty place in a list
HOUR, DAY = 3600.0, 86400.0
SITTING = 1800.0  # seconds; the pause at which the literature ends a viewing session


class VideoCodes:
    """Numbers videos from 0. Two publishers' videos never share a code, whatever their ids."""

    def __init__(self, keys: Iterable[tuple[str, str]]) -> None:
        self.keys = list(keys)
        self._codes = {key: code for code, key in enumerate(self.keys)}
        numbers: dict[str, int] = defaultdict(count().__next__)
        self.publisher: Codes = np.array([numbers[name] for name, _ in self.keys], np.int32)
        self.publishers = list(numbers)

    def __len__(self) -> int:
        return len(self.keys)

    def find(self, publisher: str, ids: Iterable[str]) -> list[int]:
        return [self._codes.get((publisher, video), NONE) for video in ids]

    def ids(self, codes: Codes) -> list[str]:
        return [self.keys[code][1] for code in codes.tolist() if code != NONE]


@dataclass(frozen=True)
class LogTrails:
    """Each viewer's plays in order, one viewer after another."""

    rows: Rows  # of the log
    gap: Floats  # seconds since the viewer's event before
    depth: Rows  # plays before this one, since the last gap that was too long


@dataclass(frozen=True)
class Plays:
    """Events in the order of the log."""

    videos: VideoCodes
    viewer: Codes
    video: Codes
    time: Floats
    progress: NDArray[np.float32]  # NaN where unknown
    heartbeat: Mask  # an earlier event had this play id

    @classmethod
    def read(cls, *logs: Iterable[EventBatch], listed: Iterable[tuple[str, str]] = ()) -> Self:
        """Join logs end to end, and give the `listed` videos a code even if nobody played them.

        The logs share no viewer: one id has a code in each, and `code // len(logs)` is what those share.
        """
        viewers: dict[tuple[str, str], int] = defaultdict(count(step=len(logs)).__next__)
        videos: dict[tuple[str, str], int] = defaultdict(count().__next__)
        parts: list[list[NDArray[Any]]] = [
            [np.empty(0, kind) for kind in (np.int32, np.int32, np.float64, np.float32, np.int64)]
        ]
        for number, log in enumerate(logs):
            for batch in map(EventBatch.plays, log):
                keys = zip(batch.publisher, batch.viewer, strict=True)
                viewer = [viewers[key] + number if key[1] else NONE for key in keys]
                video = [videos[key] for key in zip(batch.publisher, batch.video, strict=True)]
                play = np.zeros(len(batch), np.int64)
                if batch.play is not None:
                    play[:] = [hash(k) if k[0] else 0 for k in zip(batch.play, viewer, video, strict=True)]
                unknown = np.full(len(batch), np.nan, np.float32)
                progress = unknown if batch.progress is None else batch.progress
                codes = np.array([viewer, video], np.int32)
                parts.append([codes[0], codes[1], batch.timestamp, progress, play])
        *columns, play = (np.concatenate(column) for column in zip(*parts, strict=True))
        heartbeat = play != 0
        heartbeat[np.unique(play, return_index=True)[1]] = False
        return cls(VideoCodes(dict.fromkeys([*videos, *listed])), *columns, heartbeat=heartbeat)  # type: ignore[misc]

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: Mask | Rows) -> Self:
        names = ("viewer", "video", "time", "progress", "heartbeat")
        return replace(self, **{name: getattr(self, name)[rows] for name in names})

    def trails(self, max_gap: float, *, repeats: bool = False) -> LogTrails:
        """Consecutive events of one video are one play, unless `repeats`."""
        rows = np.flatnonzero(self.viewer != NONE)
        rows = rows[np.argsort(self.viewer[rows], kind="stable")]
        # A heartbeat that arrives after the next video has begun is no return to the video before.
        playing = np.maximum.accumulate(np.where(self.heartbeat[rows], 0, np.arange(len(rows))))
        rows = rows[self.video[rows] == self.video[rows[playing]]]

        gap = np.diff(self.time[rows], prepend=-np.inf)
        first = (np.diff(self.viewer[rows], prepend=NONE) != 0) | (gap > max_gap)
        new = ~self.heartbeat[rows] if repeats else np.diff(self.video[rows], prepend=NONE) != 0
        kept = first | new
        place = np.arange(np.count_nonzero(kept))
        return LogTrails(rows[kept], gap[kept], place - np.maximum.accumulate(place * first[kept]))

    @cached_property
    def views(self) -> Rows:
        """The rows at which a play begins, in order."""
        begins = (self.viewer == NONE) & ~self.heartbeat
        begins[self.trails(SITTING).rows] = True
        return np.flatnonzero(begins)

    def views_before(self, videos: Codes, moments: Floats) -> Rows:
        """How often each video had been played before its moment. The log must be in time order."""
        earlier = np.searchsorted(self.time, moments)
        keys = np.sort(self.video[self.views].astype(np.int64) * len(self) + self.views)
        start = videos.astype(np.int64) * len(self)
        return np.searchsorted(keys, start + earlier) - np.searchsorted(keys, start)

    def first_played(self) -> Floats:
        """The time of each video's first event, or infinity."""
        first = np.full(len(self.videos), np.inf)
        np.minimum.at(first, self.video, self.time)
        return first
