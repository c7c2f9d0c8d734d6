"""Follows each viewer from video to video."""

from collections.abc import Callable

import numpy as np

from stream_app.model.ids import Slots, hash_id
from stream_app.model.state.capacity import Capacity
from stream_app.model.state.memory import Memory
from stream_app.model.viewers.hashed import HashedEvents
from walker_ext.state import slots, tables
from walker_ext.viewers.trails import Stop, follow

_SLICE = 2048


class Trails:
    def __init__(self, memory: Memory, capacity: Capacity, flush: Callable[[], None]) -> None:
        self._memory = memory
        self._capacity = capacity
        self._flush = flush
        self._born = np.empty((_SLICE, 2), np.int32)
        self._names: list[str] = []  # of the last batch's publishers
        self._slots = np.empty(0, np.int32)
        self._removed = 0

    def follow(self, events: HashedEvents, start: int, stop: int) -> None:
        """Queue the plays of events[start:stop] for the next tick."""
        memory, capacity = self._memory, self._capacity
        while start < stop:
            owners, end = self._slots_of(events.publishers), min(stop, start + _SLICE)
            with memory.lock:
                start, why, births = follow(memory.tables, events.rows, owners, start, end, self._born)
                if births:
                    born, rows = self._born[:births].T.copy()
                    capacity.videos.name(born, events.videos[rows].decode())
                    capacity.catalog.admit(born)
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

    def watched(self, publisher: str, viewer: str) -> Slots:
        """The videos of a viewer's trail, oldest first."""
        slot = self.find_viewer(publisher, viewer)
        steps = np.frombuffer(b"" if slot < 0 else slots.read_trail(self._memory.tables, slot), tables.STEP)
        return steps["video"][self._memory.videos["serial"][steps["video"]] == steps["serial"]]
