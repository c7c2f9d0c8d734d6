"""Takes events into their viewers' histories, and reads those."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from stream_app.model.ids import Slots, hash_id
from stream_app.model.state.capacity import Capacity
from stream_app.model.state.memory import Memory, slices
from stream_app.model.viewers.hashed import HashedEvents
from walker_ext.state import slots
from walker_ext.state.tables import ViewerFlag, ViewerRow
from walker_ext.viewers import history
from walker_ext.viewers.ingest import Stop, follow

_SLICE = 2048
_DAY = 86400


class PastPlay(NamedTuple):
    video_id: str
    progress: float | None
    timestamp: float


class Histories:
    def __init__(self, memory: Memory, capacity: Capacity, flush: Callable[[], None]) -> None:
        self._memory = memory
        self._capacity = capacity
        self._flush = flush
        self._born = np.empty((_SLICE, 2), np.int32)
        self._names: list[str] = []  # of the last batch's publishers
        self._slots = np.empty(0, np.int32)
        self._removed = 0
        self._clocks = memory.publishers["clock"]
        self._expired_on = -1.0  # the day, in event time

    def follow(self, events: HashedEvents, start: int, stop: int) -> None:
        """Queue the plays of events[start:stop] for the next tick."""
        memory, capacity = self._memory, self._capacity
        while start < stop:
            owners, part = self._slots_of(events.publishers), events[start : min(stop, start + _SLICE)]
            shown = part.shown()
            with memory.lock:
                taken, why, births = follow(memory.tables, part.rows, owners, shown, self._born)
                if births:
                    born, rows = self._born[:births].T.copy()
                    capacity.videos.name(born, part.videos[rows].decode())
                    capacity.catalog.admit(born)
            start += taken
            if why != Stop.DONE:
                self._clear_the_way(events, int(events.rows["publisher"][start]), why)

    def _clear_the_way(self, events: HashedEvents, publisher: int, why: Stop) -> None:
        capacity, name = self._capacity, events.publishers[publisher]
        if why == Stop.PLAYS_FULL:
            self._flush()
        elif why == Stop.VIEWERS_FULL:
            capacity.make_room_for_viewer()
        elif why == Stop.VIDEOS_FULL:
            capacity.make_room_for_video(name)
        else:
            self._slots[publisher] = capacity.admit_publisher(name)

    def _slots_of(self, names: list[str]) -> Slots:
        """-1 for a new publisher. Looked up once for a batch, and again only if a publisher has gone."""
        publishers = self._capacity.publishers
        if names is not self._names or publishers.removed != self._removed:
            self._names, self._removed = names, publishers.removed
            self._slots = np.array([publishers.slots.get(name, -1) for name in names], np.int32)
        return self._slots

    def find_viewer(self, publisher: str, viewer: str | int) -> int:
        """By id or by hash. -1 if unknown."""
        owner = self._capacity.publishers.slots.get(publisher)
        key = hash_id(viewer) if isinstance(viewer, str) else viewer
        return -1 if owner is None else slots.find_viewer(self._memory.tables, owner, key)

    def plays(self, publisher: str, viewer: str) -> list[PastPlay]:
        """Oldest first."""
        slot = self.find_viewer(publisher, viewer)
        steps = history.read_history(self._memory.tables, slot) if slot >= 0 else []
        ids = self._capacity.videos.names(np.array([step[0] for step in steps], np.int32))
        return [PastPlay(video, *step[1:]) for video, step in zip(ids, steps, strict=True)]

    def earlier_ids(self, viewer: int) -> list[int]:
        """The hashes of the anonymous ids whose histories the viewer in that slot has taken over."""
        return np.frombuffer(
            slots.read_row(self._memory.tables, viewer, ViewerRow.LINKED_IDS)[0], np.uint64
        ).tolist()

    def is_anonymous(self, publisher: str, viewer: int) -> bool:
        """Whether that hash is neither a known viewer's nor one that a known viewer has taken over."""
        slot = self.find_viewer(publisher, viewer)
        return slot < 0 or not self._memory.viewers["id"]["flags"][slot] & (
            ViewerFlag.IDENTIFIED | ViewerFlag.CLAIMED
        )

    def expire(self, publishers: Slots) -> None:
        """Drop what is too old to keep, if these publishers' clocks have begun a new day. Then O(viewers)."""
        today = max(self._clocks[publishers].tolist(), default=-1) // _DAY
        if today <= self._expired_on:
            return
        self._expired_on, emptied = today, np.zeros(len(self._memory.used("viewers")), np.uint8)
        for part in slices(len(emptied), 4 * _SLICE):
            with self._memory.lock:
                history.expire(self._memory.tables, part.start, part.stop, emptied)
        self._capacity.remove_viewers(np.flatnonzero(emptied).astype(np.int32))
