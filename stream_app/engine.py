"""The one engine behind the worker, the demo, replay and backtests: events in, changed lists out."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Self

import msgspec
import numpy as np

from stream_app.errors import CowatchError
from stream_app.events import CatalogRecord, CatalogUpdate, EventBatch
from stream_app.model.embeddings.imported import load_vectors, padded_dimensions, settings_for
from stream_app.model.embeddings.index import Indexes
from stream_app.model.embeddings.online import Embeddings
from stream_app.model.graph import LinkGraph
from stream_app.model.ids import Slots, hash_id
from stream_app.model.plays import PlayQueue
from stream_app.model.ranking.lists import Lists, Removal, Renderer, Tick
from stream_app.model.ranking.ranker import Ranker
from stream_app.model.ranking.scenarios import PublishedScenarios
from stream_app.model.ranking.schedule import Schedule
from stream_app.model.reader import ModelReader
from stream_app.model.state.capacity import Capacity
from stream_app.model.state.memory import Array, Memory, Prefixed, slices
from stream_app.model.state.publishers import Stats
from stream_app.model.state.transfer import copy_publishers
from stream_app.model.threads import Threads
from stream_app.model.viewers.admission import Admission
from stream_app.model.viewers.hashed import HashedEvents
from stream_app.model.viewers.histories import Histories
from stream_app.rules import Scenario
from stream_app.settings import Settings, checked
from walker_ext.state.tables import Kind, VideoRow
from walker_ext.viewers.event import EventType

_SAVED_SETTINGS = ("model", "embeddings", "limits", "publishers", "scenarios")
_REPUBLISHED_AT_ONCE = 10_000
_NONE = np.empty(0, np.int32)


class Engine:
    """The models of one shard's publishers.

    One thread at a time calls its methods. Others may read it meanwhile, through `reader`.
    """

    def __init__(self, settings: Settings, *, histories: bool = True, dimensions: int | None = None) -> None:
        """Without `histories` the history ranker is not trained, which changes no published list."""
        self.settings = settings = checked(settings)
        self.version = "1"
        self.events = 0
        self.skipped = 0  # events that were erased, in a skipped range, or covered by a replayed file

        self._threads = threads = Threads(settings.threads)
        longest = max(settings.model_for(name).list_size for name in ["", *settings.publishers])
        self.memory = memory = Memory(settings, dimensions or _dimensions(settings))
        self.graph = LinkGraph(memory, threads)
        self._ranker = Ranker(memory, longest, threads, histories=histories)
        self._plays = PlayQueue(memory, self._ranker, self.graph, self._budget_for(settings.tick))
        self.indexes = Indexes(memory, longest, settings.seed, threads)
        self.capacity = Capacity(memory, settings, self.indexes, self._plays.flush)
        self.videos, self.catalog = self.capacity.videos, self.capacity.catalog
        self.histories = Histories(memory, self.capacity, self._plays.flush)
        self._admission = Admission()
        self._schedule = Schedule(memory)
        self._embeddings = Embeddings(memory, settings.embeddings, threads)
        self._scenarios = PublishedScenarios(memory, self.capacity, settings)
        self.reader = ModelReader(memory, self.capacity, self.graph, self.histories, settings.scenarios)

    @classmethod
    def of_vectors(
        cls, ids: Sequence[str], vectors: Array, counts: Array, scenarios: Mapping[str, Scenario]
    ) -> Self:
        """A model of the default publisher with no graph, whose lists are by the cosine of these vectors."""
        engine = cls(settings_for(len(ids), scenarios), dimensions=padded_dimensions(vectors))
        load_vectors(engine.memory, engine.videos, ids, vectors, counts)
        return engine

    @property
    def next_change(self) -> float:
        """When a tick next has work, though no event comes: -inf if it has some now, and inf if never."""
        return -math.inf if self.waiting else self.catalog.next_change()

    @property
    def waiting(self) -> int:
        """Lists that are due and not yet ranked."""
        return self.memory.tables.due

    def apply(self, batch: EventBatch | HashedEvents) -> None:
        """Take in events. The graph does not depend on how they are cut into batches or ticks."""
        events, refused = self._admit(batch)
        self._follow(events, 0, len(events))
        self._erase_earlier_ids(refused)

    def apply_catalog(self, records: Sequence[CatalogRecord | CatalogUpdate | Mapping[str, Any]]) -> None:
        self.catalog.apply(records)

    def tick(
        self,
        now: float,
        *,
        seconds: float | None = None,
        maintenance: float = 1.0,
        as_of: float | None = None,
    ) -> Tick:
        """Learn from what came since the last tick, and give the lists that changed.

        `now` is the wall clock, for availability windows. The work is bounded by `limits.lists_per_second`
        times `seconds`, the tick by default. What can wait, the rankers' training and HNSW's searches, gets
        the part `maintenance` of its share. Lists carry their publisher's latest event time, or `as_of`.
        """
        budget = self._budget_for(self.settings.tick if seconds is None else seconds)
        self._plays.training_budget = maintenance * budget
        self.catalog.advance(now, max(1, budget // 3))
        self.videos.recall()
        self.flush()
        publishers = self._schedule.update_trending()
        self.histories.expire(publishers)
        videos = self._schedule.choose(budget)
        self.graph.summarize(videos)
        moved = self._embeddings.learn(videos, maintenance)
        self.indexes.search(*moved)
        tick = self._rank(videos, publishers, self.capacity.take_removals(), as_of, changed_only=True)
        self._schedule.close(videos)
        self.indexes.refresh()
        return tick

    def flush(self) -> None:
        """Count the queued plays now."""
        self._plays.flush()

    def follow_clock(self, now: float) -> None:
        """Open and shut the availability windows that are due, for a model that no tick keeps up to date."""
        with self.memory.lock:
            self.catalog.advance(now)

    def order_trending(self) -> None:
        """Bring trending up to date, for a model that never ticks."""
        self._schedule.update_trending()

    def replay(self, batches: Iterable[EventBatch]) -> Iterator[Tick]:
        """Take in events in time order, with a tick at each multiple of `settings.tick` that has work.

        While a tick is being looked at, the engine knows just the events before its `as_of`.
        """
        length, current = self.settings.tick, None
        for batch in batches:
            events, refused = self._admit(batch)
            self._admission.note_replayed(events.rows, events.publishers)
            numbers = events.rows["time"] // length
            starts = np.flatnonzero(np.diff(numbers, prepend=-1)).tolist()
            for start, stop, number in zip(
                starts, [*starts[1:], len(numbers)], numbers[starts].tolist(), strict=False
            ):
                yield from self._ticks_between(number - 1 if current is None else current, number)
                current = number
                self._follow(events, start, stop)
            self._erase_earlier_ids(refused)
        if current is not None:
            yield from self._ticks_between(current, None)

    def cover(self) -> None:
        """From now on, skip the events that `replay` has been given."""
        self._admission.cover()

    def republish(self, keys: Iterable[tuple[str, str | None]] | None = None) -> Iterator[Tick]:
        """The lists of those (publisher, video) keys, changed or not, or all that were published.

        A video of None is the trending list. Each chunk is ranked when it is asked for.
        """
        wanted = list(self._published_keys() if keys is None else dict.fromkeys(keys))
        for part in slices(len(wanted), _REPUBLISHED_AT_ONCE):
            videos, publishers, removals = self.capacity.locate(wanted[part])
            yield self._rank(videos, publishers, removals, None, changed_only=False)

    def erase(self, publisher: str, viewer: str | int | None, until: float) -> None:
        """Forget a publisher, or a viewer with their earlier ids, and refuse their events up to `until`."""
        key = hash_id(viewer) if isinstance(viewer, str) else viewer
        if not self._admission.erase(publisher, key, until):
            return
        if key is None:
            self.events -= self.stats(publisher).events
            self.capacity.erase_publisher(publisher)
        elif (slot := self.histories.find_viewer(publisher, key)) >= 0:
            earlier_ids = self.histories.earlier_ids(slot)
            self.capacity.remove_viewers(np.array([slot], np.int32))
            for earlier in earlier_ids:
                self.erase(publisher, earlier, until)

    def skip(self, start: float, end: float, publisher: str | None = None) -> None:
        """Refuse events stamped in [start, end)."""
        self._admission.skip(start, end, publisher)

    def freeze(self, publisher: str, frozen: bool) -> None:
        """Frozen lists change only to replace what must not be shown. Learning goes on."""
        self.capacity.publishers.freeze(publisher, frozen)

    def floor_as_of(self, publisher: str, as_of: float) -> None:
        """Stamp the publisher's lists no earlier than this, as after a restart from an older state."""
        self.capacity.publishers.floor_as_of(publisher, as_of)

    def publishers(self) -> list[str]:
        """All of which anything is known, be it only a takedown or an erasure."""
        known = self.capacity.publishers
        return sorted(
            {*known.slots, *known.frozen, *self.catalog.publishers(), *self._admission.publishers()}
        )

    def stats(self, publisher: str | None = None) -> Stats:
        stats = self.capacity.publishers.stats(publisher)
        if publisher is not None:
            return stats
        evicted = {f"evicted_{kind}": count for kind, count in self.capacity.evicted.copy().items()}
        return msgspec.structs.replace(stats, events=self.events, **evicted)

    def adopt(self, other: "Engine", publishers: Iterable[str]) -> None:
        """Copy those publishers, which this shard does not have, from another."""
        publishers, there = list(publishers), other.capacity.publishers
        other.videos.recall()
        other.flush()
        held = [name for name in publishers if name in there.slots]
        if len(held) + len(self.capacity.publishers.slots) > self.settings.limits.publishers:
            raise CowatchError("a shard would have more publishers than limits.publishers allows: raise it")
        with self.memory.lock:
            copy_publishers(
                other.memory, self.memory, [(there.slots[n], self.capacity.admit_publisher(n)) for n in held]
            )
            for name in publishers:
                self.events += other.stats(name).events
                self.catalog.adopt(other.catalog, name)
                self._admission.adopt(other._admission, name)
                self.freeze(name, name in there.frozen)
            chosen = set(publishers)
            self.capacity.removals += [gone for gone in other.capacity.removals if gone.publisher in chosen]

    @property
    def table_bytes(self) -> int:
        """The used part of the tables, which is most of a snapshot."""
        return sum(array.nbytes for array in self.memory.state().values())

    def at_rest(self) -> AbstractContextManager[object]:
        """Within it no other thread is at work on the model, so that the process can be forked."""
        return self.memory.lock

    def state(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """All that `restore` needs. The arrays are views, good until the engine changes."""
        indexes, index_arrays = self.indexes.state()
        meta = {
            "settings": {name: msgspec.to_builtins(getattr(self.settings, name)) for name in _SAVED_SETTINGS},
            "version": self.version,
            "events": self.events,
            "skipped": self.skipped,
            "capacity": self.capacity.state(),
            "admission": self._admission.state(),
            "indexes": indexes,
        }
        parts = {"model": self.memory.state(), "catalog": self.catalog.state(), "index": index_arrays}
        return meta, {f"{part}.{name}": array for part, own in parts.items() for name, array in own.items()}

    @classmethod
    def restore(cls, settings: Settings, meta: dict[str, Any], arrays: Mapping[str, Array]) -> Self:
        saved, wanted = _dimensions(cls.saved_settings(meta, settings)), _dimensions(settings)
        if saved != wanted:
            way = f"embeddings.dimensions = {saved} and a trainer" if saved else 'embeddings.trainer = "none"'
            raise CowatchError(f"the saved model needs {way}: set that, or start from an empty state folder")
        engine = cls(settings)
        engine.version, engine.events, engine.skipped = meta["version"], meta["events"], meta["skipped"]
        engine.memory.restore(Prefixed(arrays, "model."))
        engine.capacity.restore(meta["capacity"])
        engine.catalog.restore(Prefixed(arrays, "catalog."))
        engine.indexes.restore(meta["indexes"], Prefixed(arrays, "index."))
        engine._admission.restore(meta["admission"])
        engine._scenarios.renew(msgspec.convert(meta["settings"], Settings))
        return engine

    @staticmethod
    def saved_settings(meta: dict[str, Any], base: Settings) -> Settings:
        """`base`, with the settings that a saved model was made with. Its own scenarios stand."""
        saved = msgspec.convert(meta["settings"], Settings)
        tables = {name: getattr(saved, name) for name in _SAVED_SETTINGS}
        return msgspec.structs.replace(base, **tables | {"scenarios": saved.scenarios | base.scenarios})

    @staticmethod
    def saved_publishers(meta: dict[str, Any]) -> list[str]:
        return [name for name in meta["capacity"]["publishers"]["names"] if name]

    def _budget_for(self, seconds: float) -> int:
        return max(1, round(self.settings.limits.lists_per_second * seconds))

    def _admit(self, batch: EventBatch | HashedEvents) -> tuple[HashedEvents, HashedEvents | None]:
        """The events that count, and the others if there are any."""
        events = batch if isinstance(batch, HashedEvents) else HashedEvents.of(batch)
        refused = self._admission.refused(events.rows, events.publishers)
        self.skipped += int(np.count_nonzero(refused))
        if not refused.any():
            return events, None
        return events[np.flatnonzero(~refused)], events[np.flatnonzero(refused)]

    def _erase_earlier_ids(self, refused: HashedEvents | None) -> None:
        """A rebuild knows of an erasure before it reads the logins that say which ids the viewer had."""
        if refused is None:
            return
        logins = refused.rows[refused.rows["type"] == EventType.IDENTIFY_EVENT]
        for number, viewer, earlier in logins[["publisher", "viewer", "previous"]].tolist():
            publisher = refused.publishers[number]
            until = self._admission.erased_until(publisher, viewer)
            if until is not None and self.histories.is_anonymous(publisher, earlier):
                self.erase(publisher, earlier, until)

    def _follow(self, events: HashedEvents, start: int, stop: int) -> None:
        self.histories.follow(events, start, stop)
        self.events += stop - start

    def _ticks_between(self, number: float, next_event: float | None) -> Iterator[Tick]:
        """End tick `number`, and later ones that have work, up to that of the next event, if any."""
        length = self.settings.tick
        while next_event is None or number < next_event:
            end = (number + 1) * length
            yield self.tick(end, as_of=end)
            change = self.next_change
            if change > end and (next_event is None or change == math.inf):
                return
            number = number + 1 if change <= end else math.ceil(change / length) - 1

    def _rank(
        self,
        videos: Slots,
        publishers: Slots,
        removals: list[Removal],
        as_of: float | None,
        *,
        changed_only: bool,
    ) -> Tick:
        names = self.capacity.publishers.names
        renderer = Renderer(self.memory, self._threads, self.videos, names, self.version, as_of or 0.0)

        def lists(kind: Kind, sources: Slots) -> Lists:
            ranked = self._ranker.rank(kind, sources, self._scenarios, changed_only=changed_only)
            return Lists(kind, ranked, [gone for gone in removals if gone.kind == kind], renderer)

        return Tick(
            lists(Kind.UP_NEXT_LIST, videos),
            lists(Kind.SIMILAR_LIST, videos if self.settings.similar_lists else _NONE),
            lists(Kind.TRENDING_LIST, publishers),
            as_of,
        )

    def _published_keys(self) -> Iterator[tuple[str, str | None]]:
        for name in self.capacity.publishers.slots:
            members = self.videos.members(name)
            yield name, None
            for video in self.videos.names(members[self.memory.row_lengths(members, VideoRow.SHOWN) > 0]):
                yield name, video


def _dimensions(settings: Settings) -> int:
    return 0 if settings.embeddings.trainer == "none" else settings.embeddings.dimensions
