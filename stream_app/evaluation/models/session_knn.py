"""V-SKNN (Ludewig and Jannach 2018): what was watched in the sessions that are most like a history."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple, Self

import numpy as np

from stream_app.evaluation.protocols.plays import Codes, Floats, Plays, Rows
from stream_app.evaluation.protocols.split import HISTORY_KEPT, Split, VideoRanges
from walker_ext.graph.baselines import session_knn


@dataclass(frozen=True)
class Sessions:
    """Viewers' trails, cut at long pauses and after every 100 plays. A session has each video once.

    Both indexes are in time order, so what was known at any moment is the start of each of their rows.
    """

    play_session: Codes  # plays are in time order
    play_video: Codes
    play_time: Floats
    viewer: Codes  # of each session
    video_publisher: Codes
    videos_of: Codes  # session s has those from `session_start[s]`
    session_start: Rows
    sessions_of: Codes  # video v is in those from `video_start[v]`
    video_start: Rows

    @classmethod
    def of(cls, plays: Plays, max_gap: float) -> Self:
        trails = plays.trails(max_gap)
        begins = trails.depth % HISTORY_KEPT == 0
        session = np.cumsum(begins) - 1
        firsts = np.unique(session * len(plays.videos) + plays.video[trails.rows], return_index=True)[1]
        firsts = firsts[np.argsort(trails.rows[firsts])]
        rows, play_session = trails.rows[firsts], session[firsts].astype(np.int32)
        video, viewer = plays.video[rows], plays.viewer[trails.rows[begins]]
        return cls(
            play_session,
            video,
            plays.time[rows],
            viewer,
            plays.videos.publisher,
            *_grouped(video, play_session, len(viewer)),
            *_grouped(play_session, video, len(plays.videos)),
        )


def _grouped(values: Codes, keys: Codes, key_count: int) -> tuple[Codes, Rows]:
    """The values by key, in their own order within each, and where each key's begin."""
    order = np.argsort(keys, kind="stable")
    return values[order], np.searchsorted(keys[order], np.arange(key_count))


class KnnOptions(NamedTuple):
    neighbors: int
    decay: float  # a video played n steps ago weighs n ** -decay
    idf: bool

    def __str__(self) -> str:
        return f"{self.neighbors} neighbours, decay {self.decay:g}{', with IDF' if self.idf else ''}"


class SessionKnn:
    """Refreshed at every tick, as the engine is."""

    name = "v-sknn"

    def __init__(self, split: Split, tick: float) -> None:
        self.grid: Sequence[KnnOptions] = [
            KnnOptions(*options) for options in product((100, 500), (0.5, 1.5, 4.0), (False, True))
        ]
        self._split, self._sessions = split, Sessions.of(split.learned, split.max_gap)
        self._known_plays = np.searchsorted(self._sessions.play_time, split.cutoffs(tick))

    def tuning_cases(self) -> Rows:
        return np.arange(len(self._split))

    def rank(self, options: KnnOptions, cases: Rows, exclusions: VideoRanges, k: int) -> Codes:
        histories = self._split.histories.last(HISTORY_KEPT).only(cases)
        queries = histories, self._split.viewer[cases], self._known_plays[cases], exclusions.only(cases)
        return session_knn(self._sessions, *queries, k, *options)
