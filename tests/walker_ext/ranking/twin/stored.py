"""What a model of one publisher has counted and learned, by video id and in plain types."""

from functools import cache

import numpy as np

from stream_app.model.ids import hash_facet
from tests.engine.plays import DAY, HOUR, MINUTE, YEAR
from walker_ext.state.slots import read_row
from walker_ext.state.tables import EPOCH_SECONDS, ROW_TYPES, Objective, PublisherRow, VideoRow

HALF_LIVES = np.array([15 * MINUTE, DAY, YEAR, 2 * HOUR, 14 * DAY])  # links have the first three
DAILY, SLOW, FORTNIGHTLY = 1, 2, 4


class Stored:
    def __init__(self, engine):
        self._memory = engine.memory
        slots = engine.videos.members("default")
        self.names = dict(zip(slots.tolist(), engine.videos.names(slots), strict=True))
        self.slots = {name: slot for slot, name in self.names.items()}
        self.publisher = self._memory.publishers[0]
        self.clock = self.publisher["clock"]
        self.raises_watch_time = self.publisher["objective"] != Objective.NEXT_PLAY
        self.row = cache(self._row)

    def video(self, video):
        return self._memory.videos[self.slots[video]]

    def learned(self, array, video):
        """Its entry in one of the embeddings' arrays."""
        return self._memory.arrays[array][self.slots[video]].astype(float)

    def left_of(self, record):
        """By half-life, what is left now of a count that is stored with a video or the publisher."""
        return 0.5 ** ((self.clock - record["tally"]["epoch"] * EPOCH_SECONDS) / HALF_LIVES)

    def links(self, video):
        """By the other video, counts by half-life and channel. The slow ones stand still with their row."""
        left = self.left_of(self.video(video))[:3, None]
        left[SLOW] = 1
        return {other: left * link["count"] for other, link in self.row(video, VideoRow.LINKS).items()}

    def plays_by(self, facet, values, video=None):
        """The plays of a video, or of all, from each of those countries (facet 0) or devices (1)."""
        row = (
            self._read("videos", self.slots[video], VideoRow.AUDIENCE)
            if video
            else self._read("publishers", 0, PublisherRow.PUBLISHER_AUDIENCE)
        )
        return {value: float(row.get(hash_facet(value, facet), 0)) for value in values}

    def is_trained(self, personal):
        row = PublisherRow.HISTORY_NETWORK if personal else PublisherRow.LIST_NETWORK
        return len(self._memory.read_row(0, row)) > 0

    def _row(self, video, kind):
        """A video's row of other videos, with what it holds for each."""
        return {
            self.names[slot]: tail for slot, tail in self._read("videos", self.slots[video], kind).items()
        }

    def _read(self, table, slot, kind):
        heads, tails = read_row(self._memory.tables, slot, kind)
        types = ROW_TYPES[table][kind]
        return dict(
            zip(np.frombuffer(heads, types.head).tolist(), np.frombuffer(tails, types.tail), strict=True)
        )
