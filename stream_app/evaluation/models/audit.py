"""The check that a row's lists know nothing of the future."""

from collections.abc import Iterable

import numpy as np

from stream_app.evaluation.models.published import Published
from stream_app.evaluation.protocols.plays import Codes, Floats, Plays
from stream_app.evaluation.protocols.split import LookAheadError
from stream_app.evaluation.wording import moment_text
from stream_app.events import CatalogRecord


class Audit:
    """Catches look-ahead by its surest trace: a video that is named before anything told of it."""

    def __init__(self, who: str, learned: Plays, catalog: Iterable[CatalogRecord]) -> None:
        self._who, self._videos = who, learned.videos
        self._known_from = np.append(learned.first_played(), -np.inf)  # NONE indexes the last
        for record in catalog:
            named = self._videos.find(record.publisher_id, [record.video_id, *record.pinned])
            self._known_from[named] = -np.inf

    def check(self, named: Codes, as_of: Floats) -> None:
        """`named` is [lists, places]; each list may know only the events before its `as_of`."""
        known_from = self._known_from[named]
        early = np.argwhere(known_from >= as_of[:, None])
        if not len(early):
            return
        row, place = early[0]
        first = known_from[row, place]
        when = "only in the test data" if first == np.inf else f"first at {moment_text(first)}"
        dated = f" as of {moment_text(as_of[row])}" if np.isfinite(as_of[row]) else ""
        raise LookAheadError(
            f"{self._who} looks ahead: a list{dated} names the video "
            f"{self._videos.keys[named[row, place]][1]!r}, which is played {when}"
        )

    def passed(self, published: Iterable[Published]) -> Iterable[Published]:
        for chunk in published:
            self.check(np.column_stack([chunk.video, chunk.neighbors]), chunk.as_of)
            yield chunk
