"""Follows each viewer from video to video."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from stream_app.events import EventBatch
from stream_app.model.ids import hash_facet, hash_id, hash_ids
from stream_app.model.memory import Array, Memory
from stream_app.model.residents import Residents
from walker_ext import slots, tables
from walker_ext.trails import Stop, follow

_SLICE = 2048


@dataclass(slots=True)
class Events:
    """A batch as the kernel reads it."""

    rows: Array  # of tables.EVENT; `publisher` is an index into the next two
    publishers: list[str]
    publisher_slots: NDArray[np.int32]  # -1 until looked up
    videos: Sequence[str]

    @classmethod
    def of(cls, batch: EventBatch) -> "Events":
        rows = np.zeros(len(batch), tables.EVENT)
        publishers = list(dict.fromkeys(batch.publisher))
        if len(publishers) > 1:
            rows["publisher"] = _look_up(batch.publisher, {name: i for i, name in enumerate(publishers)})
        rows["viewer"], rows["video"] = hash_ids(batch.viewer), hash_ids(batch.video)
        rows["time"] = batch.timestamp
        rows["progress"] = np.nan if batch.progress is None else batch.progress
        if batch.autoplay is not None:
            rows["autoplay"] = batch.autoplay
        if batch.play is not None:
            rows["play"] = hash_ids(batch.play)
        for facet, values in enumerate([batch.country, batch.device]):
            if values is not None:
                rows["facets"][:, facet] = _look_up(values, {v: hash_facet(v, facet) for v in set(values)})
        return cls(rows, publishers, np.full(len(publishers), -1, np.int32), batch.video)

    def without(self, dropped: NDArray[np.bool_]) -> "Events":
        videos = list(compress(self.videos, (~dropped).tolist()))
        return Events(self.rows[~dropped], self.publishers, self.publisher_slots, videos)


def _look_up(values: Sequence[str], codes: dict[str, int]) -> NDArray[np.int64]:
    return np.fromiter(map(codes.__getitem__, values), np.int64, len(values))


class Trails:
    def __init__(self, memory: Memory, residents: Residents, settle: Callable[[], None]) -> None:
        self._memory = memory
        self._residents = residents
        self._settle = settle
        self._born = np.empty((_SLICE, 2), np.int32)

    def follow(self, events: Events, start: int, stop: int) -> None:
        """Queue the plays of events[start:stop] for the next tick."""
        memory, residents = self._memory, self._residents
        while start < stop:
            with memory.lock:
                end = min(stop, start + _SLICE)
                start, why, births = follow(
                    memory.tables, events.rows, events.publisher_slots, start, end, self._born
                )
                if births:
                    born, rows = self._born[:births].T.copy()
                    residents.videos.name(born, [events.videos[row] for row in rows.tolist()])
                    residents.catalog.admit(born)
            if why != Stop.DONE:
                self._clear_the_way(events, int(events.rows["publisher"][start]), why)

    def _clear_the_way(self, events: Events, publisher: int, why: Stop) -> None:
        residents, name = self._residents, events.publishers[publisher]
        if why == Stop.PLAYS_FULL:
            self._settle()
        elif why == Stop.VIEWERS_FULL:
            residents.make_room_for_viewer()
        elif why == Stop.VIDEOS_FULL:
            residents.make_room_for_video(name)
        elif name in residents.publishers.slots or residents.publishers.is_full():
            residents.admit_publisher(name)  # which may evict others of this batch
            events.publisher_slots[:] = [
                residents.publishers.slots.get(other, -1) for other in events.publishers
            ]
        else:
            events.publisher_slots[publisher] = residents.admit_publisher(name)

    def find_viewer(self, publisher: str, viewer: str | int) -> int:
        """By id or by hash. -1 if unknown."""
        owner = self._residents.publishers.slots.get(publisher)
        key = hash_id(viewer) if isinstance(viewer, str) else viewer
        return -1 if owner is None else slots.find_viewer(self._memory.tables, owner, key)

    def watched(self, publisher: str, viewer: str) -> NDArray[np.int32]:
        """The videos of a viewer's trail, oldest first."""
        slot = self.find_viewer(publisher, viewer)
        steps = np.frombuffer(b"" if slot < 0 else slots.read_trail(self._memory.tables, slot), tables.STEP)
        return steps["video"][self._memory.videos["serial"][steps["video"]] == steps["serial"]]
