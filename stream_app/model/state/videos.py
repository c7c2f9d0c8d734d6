"""The videos of a shard: their slots and ids, and the rules that a catalogue puts on them."""

import weakref
from collections.abc import Callable, Mapping, Sequence
from itertools import chain

import msgspec
import numpy as np
from numpy.typing import NDArray

from stream_app.events import CatalogRecord, format_time
from stream_app.events.catalog.countries import spellings_of
from stream_app.model.attributes import pack_attributes
from stream_app.model.ids import Slots, hash_ids, hash_labels
from stream_app.model.state.memory import Memory, reserve, slices
from stream_app.model.state.publishers import Publishers
from walker_ext.ranking import render, schedule
from walker_ext.state import slots as kernel
from walker_ext.state.episodes import link_episodes
from walker_ext.state.tables import Flag, VideoRow

MAX_ALIKE = 24
_SLICE = 2048
_decode_names = msgspec.json.Decoder(list[str]).decode


class Videos:
    """Slots are shared by all publishers, and reused after eviction."""

    def __init__(self, memory: Memory, publishers: Publishers, make_room: Callable[[str], None]) -> None:
        """`make_room` leaves the named publisher known, and with room for a video."""
        self._memory = memory
        self._tables = memory.tables
        self._publishers = publishers
        self._make_room = weakref.WeakMethod(make_room)  # its owner owns us, and a cycle would keep both
        self._flags, self._owners = memory.videos["id"]["flags"], memory.videos["id"]["publisher"]
        self._durations = memory.videos["duration"]
        self.limit = len(memory.videos)
        self._moves = reserve(self.limit, np.int32)  # zero between uses
        self.recalled: set[int] = set()  # the lists that hold these must be published again

    def find(self, publisher: str, ids: Sequence[str]) -> Slots:
        """-1 where unknown."""
        slots = np.full(len(ids), -1, np.int32)
        if publisher in self._publishers.slots:
            kernel.find_videos(self._tables, self._publishers.slots[publisher], hash_ids(ids), slots)
        return slots

    def ensure(self, publisher: str, ids: Sequence[str]) -> Slots:
        """Make those that are missing, which may evict others. They get a list at the next tick."""
        keys, slots, done = hash_ids(ids), np.empty(len(ids), np.int32), 0
        while done < len(ids):
            if make_room := self._make_room():
                make_room(publisher)
            with self._memory.lock:
                owner, rest = self._publishers.slots[publisher], slice(done, done + _SLICE)
                added = slice(done, done + kernel.add_videos(self._tables, owner, keys[rest], slots[rest]))
                self.name(slots[added], ids[added])
                schedule.mark_due(self._tables, slots[added], 0)
            done = added.stop
        return self.find(publisher, ids)

    def name(self, slots: Slots, ids: Sequence[str]) -> None:
        for slot, text in zip(slots.tolist(), map(msgspec.json.encode, ids), strict=True):
            kernel.write_row(self._tables, slot, VideoRow.NAME, text)

    def names(self, slots: Slots) -> list[str]:
        return _decode_names(render.render_names(self._tables, np.ascontiguousarray(slots, np.int32)))

    def owner(self, publisher: str) -> int:
        """The publisher's slot."""
        return self._publishers.slots[publisher]

    def publisher_of(self, slot: int) -> str:
        return self._publishers.names[self._owners[slot]]

    def keys(self, slots: Slots) -> list[int]:
        """The hashes of their ids."""
        return self._memory.videos["id"]["key"][slots].tolist()

    def first_plays(self, slots: Slots) -> list[float]:
        """Event times; 0 for a video that has had none."""
        return self._memory.videos["born"][slots].tolist()

    def publishers(self) -> list[str]:
        return list(self._publishers.slots)

    def has_plays(self, publisher: str) -> bool:
        slot = self._publishers.slots.get(publisher)
        return slot is not None and bool(self._memory.publishers["events"][slot])

    def members(self, publisher: str) -> Slots:
        slot = self._publishers.slots.get(publisher)
        return np.empty(0, np.int32) if slot is None else self._publishers.members(slot)

    def still_of(self, publisher: str, slots: Slots) -> Slots:
        """For a reader that let go of the lock: those that no other publisher has got since."""
        return slots[self._owners[slots] == self._publishers.slots.get(publisher, -2)]

    def are_available(self, slots: Slots) -> NDArray[np.bool_]:
        return (slots >= 0) & (self._flags[slots] & int(Flag.UNAVAILABLE) == 0)

    def set_available(self, slots: Slots, available: bool) -> None:
        """Requests see this at once, and published lists at the next tick."""
        slots = np.unique(slots[self.are_available(slots) != available])
        with self._memory.lock:
            self._flags[slots] ^= int(Flag.UNAVAILABLE)
            schedule.mark_due(self._tables, slots, Flag.URGENT)
            if available:
                for kind in (VideoRow.TOP, VideoRow.ALIKE):
                    schedule.mark_due(self._tables, self._memory.read_rows(slots, kind)[0], 0)
            else:
                self.recalled.update(slots.tolist())

    def set_rules(self, slot: int, record: CatalogRecord) -> None:
        """The countries, tags and attributes that rules test, and what the video carries as a neighbour."""
        rules: dict[str, object] = {"countries": record.countries} if record.countries else {}
        if record.available_until is not None:
            rules["available_until"] = format_time(record.available_until)
        countries = [name for code in record.countries for name in spellings_of(code)]
        countries_row, tags_row = hash_labels(countries), hash_labels(record.tags)
        attributes_row, duration = pack_attributes(record), record.duration or 0
        with self._memory.lock:
            self._memory.attributes.remove(slot)
            self._rewrite(slot, VideoRow.COUNTRIES, countries_row)
            changed = self._rewrite(slot, VideoRow.TAGS, tags_row)
            changed |= self._rewrite(slot, VideoRow.ATTRIBUTES, attributes_row)
            changed |= self._durations[slot] != duration
            self._durations[slot] = duration
            self._memory.attributes.add(slot)
            if changed:
                self._reconsider(slot)
            if self._rewrite(slot, VideoRow.RULES, b"," + msgspec.json.encode(rules)[1:-1] if rules else b""):
                self.recalled.add(slot)

    def _reconsider(self, slot: int) -> None:
        """Where a scenario shapes the published lists, a changed video may leave some and join others."""
        if self._publishers.scenario_of(self.publisher_of(slot)) is not None:
            self.recalled.add(slot)
            for kind in (VideoRow.TOP, VideoRow.ALIKE):
                schedule.mark_due(self._tables, self._memory.read_row(slot, kind), 0)

    def set_pins_and_blocks(self, slot: int, pinned: Slots, blocked: Slots) -> None:
        with self._memory.lock:
            for kind, others in (VideoRow.PINNED, pinned), (VideoRow.BLOCKED, blocked):
                if self._rewrite(slot, kind, others.tobytes()):
                    schedule.mark_due(self._tables, np.array([slot], np.int32), Flag.URGENT)

    def set_times(self, slots: Slots, *, expires: list[float], released: list[float]) -> None:
        videos = self._memory.videos
        with self._memory.lock:
            videos["expires"][slots], videos["released"][slots] = expires, released

    def set_episodes(
        self,
        slots: Slots,
        series: list[int],
        numbers: list[int],
        links: Mapping[VideoRow, list[tuple[list[int], int]]],
    ) -> None:
        """`links` has, for both kinds of row, groups of videos and the slot that they are to hold, or -1."""
        videos = self._memory.videos
        arrays = {}
        for kind, groups in links.items():
            holders, held = zip(*groups, strict=True)
            sources = np.fromiter(chain.from_iterable(holders), np.int32)
            arrays[kind] = sources, np.array(held, np.int32).repeat(list(map(len, holders)))
        with self._memory.lock:
            moved = slots[videos["series"][slots] != series]
            self._memory.attributes.remove_all(moved)
            videos["series"][slots], videos["episode"][slots] = series, numbers
            self._memory.attributes.add_all(moved)
            for kind, (sources, targets) in arrays.items():
                link_episodes(self._tables, kind, sources, targets)

    def set_alike(self, slots: Slots, neighbors: Slots, scores: NDArray[np.float32]) -> None:
        """Replace the rows of videos that are alike by metadata. Both tables are [slots, k]; -1 pads."""
        neighbors, scores = (
            np.ascontiguousarray(neighbors, np.int32),
            np.ascontiguousarray(scores, np.float32),
        )
        slots = np.ascontiguousarray(slots, np.int32)
        for part in slices(len(slots), _SLICE):
            with self._memory.lock:
                kernel.write_alike(self._tables, slots[part], neighbors[part], scores[part])
                schedule.mark_due(self._tables, slots[part], 0)

    def alike(self, slots: Slots) -> tuple[Slots, NDArray[np.float32]]:
        neighbors = np.full((len(slots), MAX_ALIKE), -1, np.int32)
        scores = np.zeros(neighbors.shape, np.float32)
        kernel.read_alike(self._tables, np.ascontiguousarray(slots, np.int32), neighbors, scores)
        return neighbors, scores

    def _rewrite(self, slot: int, kind: VideoRow, content: bytes) -> bool:
        differs = kernel.read_row(self._tables, slot, kind)[0] != content
        if differs:
            kernel.write_row(self._tables, slot, kind, content)
        return differs

    def recall(self) -> None:
        """Make every list that holds a recalled video due at once. O(lists of the publishers concerned)."""
        if not self.recalled:
            return
        slots = np.fromiter(self.recalled, np.int32)
        self.recalled.clear()
        self._moves[slots] = slots + 1
        for publisher in np.unique(self._owners[slots]).tolist():
            kernel.renumber(self._tables, publisher, self._moves, lists_only=True)  # moves no row: no lock
            with self._memory.lock:
                schedule.refill_pool(self._tables, publisher)
        self._moves[slots] = 0

    def unlink(self, publisher: int, slots: Slots) -> None:
        """Take videos that are about to be freed out of their publisher's rows."""
        self._moves[slots] = -1
        kernel.renumber(self._tables, publisher, self._moves)
        self._moves[slots] = 0
        schedule.refill_pool(self._tables, publisher)
