"""The publishers of a shard: their names, slots and settings."""

from typing import Any

import msgspec
import numpy as np

from stream_app.model.ids import Slots, hash_id
from stream_app.model.state.memory import Memory
from stream_app.rules import Scenario
from stream_app.settings import Settings
from walker_ext.ranking import schedule
from walker_ext.state import slots as kernel
from walker_ext.state.tables import ROW_TYPES, Flag, Objective, PublisherRow, Scoring

SCORINGS = {
    "ranker": Scoring.BY_RANKER,
    "counts": Scoring.BY_COUNTS,
    "embeddings": Scoring.BY_EMBEDDINGS,
    "trending": Scoring.BY_TRENDING,
}
_OBJECTIVES = {
    "auto": Objective.AUTOMATIC,
    "next-play": Objective.NEXT_PLAY,
    "watch-time": Objective.WATCH_TIME,
}
# At 20,000 videos, exact and approximate search cost about the same.
_APPROXIMATE_FROM = {"auto": 20_000, "exact": 2**62, "hnsw": 0}


class Stats(msgspec.Struct, frozen=True):
    """What a model holds."""

    events: int = 0
    publishers: int = 0
    videos: int = 0
    edges: int = 0  # pairs where the second was watched straight after the first
    viewers: int = 0
    entries: int = 0  # stored links, reverse and skip links included
    predictions: int = 0  # plays that followed another
    hits: int = 0  # those that were in the other's published list
    evicted_publishers: int = 0  # for want of room; these three are counted only for a whole model
    evicted_videos: int = 0
    evicted_viewers: int = 0


class Publishers:
    def __init__(self, memory: Memory, settings: Settings) -> None:
        self._memory = memory
        self._settings = settings
        self._scenarios = {name: settings.published_scenario(name) for name in ["", *settings.publishers]}
        self._free: list[int] = []
        self._floors: dict[str, float] = {}
        self.frozen: set[str] = set()
        self.slots: dict[str, int] = {}
        self.names: list[str] = []  # by slot; "" in a free one
        self.removed = 0  # so far: whoever keeps slots sees by it that they may be stale

    def is_full(self) -> bool:
        return len(self.slots) >= len(self._memory.publishers)

    def live(self) -> Slots:
        return np.array(list(self.slots.values()), np.int32)

    def members(self, slot: int) -> Slots:
        return self._memory.read_row(slot, PublisherRow.MEMBERS)

    def add(self, name: str) -> int:
        """A slot for a new publisher. There must be room."""
        with self._memory.lock:
            if not self._free:
                self._free.append(len(self.names))
                self.names.append("")
                self._memory.header["publishers"] = len(self.names)
            slot = self._free.pop()
            self._memory.publishers["random"][slot] = hash_id(name) ^ self._settings.seed
            text = msgspec.json.encode(name)
            kernel.write_row(self._memory.tables, slot, PublisherRow.PUBLISHER_NAME, text)
            self.names[slot], self.slots[name] = name, slot
            self.configure(name)
        return slot

    def remove(self, slot: int) -> None:
        """Its videos and viewers must be gone."""
        memory = self._memory
        with memory.lock:
            del self.slots[self.names[slot]]
            self.names[slot] = ""
            self._free.append(slot)
            self.removed += 1
            for kind in ROW_TYPES["publishers"]:
                kernel.write_row(memory.tables, slot, kind, b"")
            memory.publishers[slot : slot + 1] = 0
            active = memory.arrays["active"][: memory.tables.active]
            others = active[active != slot]
            active[: len(others)], memory.header["active"] = others, len(others)

    def freeze(self, name: str, frozen: bool) -> None:
        if frozen == (name in self.frozen):
            return
        self.frozen ^= {name}
        if name in self.slots:
            self.configure(name)
            if not frozen:
                schedule.mark_due(self._memory.tables, self.members(self.slots[name]), 0)

    def floor_as_of(self, name: str, as_of: float) -> None:
        self._floors[name] = max(as_of, self._floors.get(name, 0.0))
        if name in self.slots:
            self.configure(name)

    def scenario_of(self, name: str) -> Scenario | None:
        """The one that shapes its published lists."""
        return self._scenarios.get(name, self._scenarios[""])

    def as_of(self, slot: int) -> float:
        record = self._memory.publishers[slot]
        return float(max(record["as_of"], record["clock"]))

    def configure(self, name: str) -> None:
        """Write the settings where the kernels read them."""
        model, record = self._settings.model_for(name), self._memory.publishers[self.slots[name]]
        for key in ("list_size", "max_links", "max_videos", "max_gap", "trial_share", "history_size"):
            record[key] = getattr(model, key)
        record["scoring"] = SCORINGS[model.scoring]
        record["objective"] = _OBJECTIVES[model.objective]
        record["history_age"] = model.history_days * 86400
        record["approximate_from"] = _APPROXIMATE_FROM[model.index]
        record["as_of"] = max(record["as_of"], self._floors.get(name, 0.0))
        record["flags"] = int(record["flags"]) & ~Flag.FROZEN | Flag.FROZEN * (name in self.frozen)

    def stats(self, name: str | None) -> Stats:
        if name is not None and name not in self.slots:
            return Stats()
        chosen = slice(len(self.names)) if name is None else [self.slots[name]]
        records = self._memory.publishers[chosen]
        sums = {
            key: int(records[key].sum())
            for key in Stats.__struct_fields__
            if key in (records.dtype.names or ())
        }
        videos = int(records["rows"][:, PublisherRow.MEMBERS, 1].sum())
        return Stats(publishers=len(self.slots) if name is None else 1, videos=videos, **sums)

    def state(self) -> dict[str, Any]:
        return {"names": self.names, "free": self._free, "frozen": sorted(self.frozen)}

    def restore(self, saved: dict[str, Any]) -> None:
        self.names, self._free, self.frozen = list(saved["names"]), list(saved["free"]), set(saved["frozen"])
        self.slots = {name: slot for slot, name in enumerate(self.names) if name}
        for name in self.slots:
            self.configure(name)
