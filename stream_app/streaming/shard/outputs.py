"""The topics of lists, kept in agreement with one shard's model.

The engine publishes only what differs from the lists that it believes are out there. A restored engine is
wrong about every key that was written after its snapshot. Each of these stale keys is written again once
the events behind it have been read again, so that no list falls back, or at once if it shows a video that
has since been taken down.
"""

import logging
import math
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import TYPE_CHECKING

import msgspec

from stream_app.engine import Engine
from stream_app.messages import VideoList, join_key, split_key
from stream_app.serving import Metrics
from stream_app.streaming.kafka.cluster import Cluster, Record, TopicWriter, Watermarks, scan
from stream_app.streaming.shard.checkpoint import TopicOffsets

if TYPE_CHECKING:
    from stream_app.model.ranking.lists import Tick

log = logging.getLogger(__name__)

_PARTS = {"recommendations": "lists", "similar": "similar", "trending": "trending"}  # of a Tick, by role
_decode = msgspec.json.Decoder(VideoList).decode
# Stale keys written again in one step, which takes a few hundredths of a second.
RECONCILED_KEYS = 10_000

Message = tuple[bytes, bytes | None]


def output_roles(similar_lists: bool) -> list[str]:
    return [role for role in _PARTS if role != "similar" or similar_lists]


class Outputs:
    def __init__(
        self, engine: Engine, writer: TopicWriter, topics: Mapping[str, str], metrics: Metrics
    ) -> None:
        self._engine, self._writer, self._topics, self._metrics = engine, writer, topics, metrics
        # By publisher, then video (None for trending) and role: the videos that the list out there shows.
        self._stale: dict[str, dict[tuple[str | None, str], tuple[str, ...]]] = defaultdict(dict)
        self._everything: Iterator[Tick] | None = None
        self._saved: dict[str, TopicOffsets] = {}

    def recover(
        self,
        cluster: Cluster,
        watermarks: Mapping[str, Watermarks],
        checkpoint_offsets: Mapping[str, TopicOffsets],
        mine: Callable[[str], bool],
        stop: threading.Event,
    ) -> None:
        """Find the stale keys. A topic with no saved offsets never had this model's lists: it gets all."""
        self._saved = dict(checkpoint_offsets)
        newest: dict[str, float] = {}
        for role, topic in self._topics.items():
            saved = checkpoint_offsets.get(role, TopicOffsets())
            if not saved.is_in(watermarks[topic]):
                self._everything = self._engine.republish()
            for record in scan(cluster, watermarks[topic], saved.resume(watermarks[topic]), stop):
                self._note(role, record, mine, newest)
        for publisher, as_of in newest.items():
            self._engine.floor_as_of(publisher, as_of)

    def republish(self) -> None:
        """Send every list again, a few at each `reconcile`."""
        self._everything = self._engine.republish()
        self._saved = {}

    def send(self, tick: "Tick") -> list[bytes]:
        """Queue the tick's lists, and return the keys of the videos that it removes."""
        removed = []
        for role, topic in self._topics.items():
            lists = getattr(tick, _PARTS[role])
            if not len(lists):
                continue
            messages = self._fit(topic, lists.messages())
            self._writer.send(topic, messages)
            self._metrics.lists.inc(len(messages))
            if self._stale:
                removed += [key for key, value in messages if value is None]
                for key, _ in messages:
                    self._forget(role, *split_key(key))
        return removed

    def withdraw(self, videos: Iterable[tuple[str, str | None]]) -> None:
        """Replace at once the stale keys that show any of these videos."""
        gone = defaultdict(set)
        for publisher, video in videos:
            if publisher in self._stale:
                gone[publisher].add(video)
        self._rewrite(
            [
                (publisher, video)
                for publisher, withdrawn in gone.items()
                for (video, _), shown in self._stale[publisher].items()
                if video in withdrawn or not withdrawn.isdisjoint(shown)
            ]
        )

    def reconcile(self, caught_up: bool, frozen: Collection[str]) -> bool:
        """One step towards agreement. True if there was one to take."""
        if self._everything:
            if (tick := next(self._everything, None)) is None:
                self._everything = None
            else:
                self.send(tick)
            return True
        if not caught_up:
            return False
        thawed = (publisher for publisher in self._stale if publisher not in frozen)
        keys = list(
            islice(((each, video) for each in thawed for video, _ in self._stale[each]), RECONCILED_KEYS)
        )
        self._rewrite(keys)
        return bool(keys)

    def checkpoint_offsets(self, watermarks: Mapping[str, Watermarks]) -> dict[str, TopicOffsets]:
        """For a snapshot. While a list out there may be wrong, a restart must look as far back as we did."""
        if self._stale or self._everything:
            return self._saved
        return {role: TopicOffsets.end_of(watermarks[topic]) for role, topic in self._topics.items()}

    def _fit(self, topic: str, messages: Sequence[Message]) -> Sequence[Message]:
        """A list that is too long for its topic is cut short. Left out, it would leave the old one there."""
        room = self._writer.room(topic)
        if all(value is None or len(key) + len(value) <= room for key, value in messages):
            return messages
        log.warning("lists were cut short to fit the topic %s: raise its max.message.bytes", topic)
        return [(key, value and _cut_short(value, room - len(key))) for key, value in messages]

    def _rewrite(self, keys: list[tuple[str, str | None]]) -> None:
        if not keys:
            return
        for tick in self._engine.republish(dict.fromkeys(keys)):
            self.send(tick)
        # What the engine had nothing to say about is no list of ours.
        for publisher, video in keys:
            for role, topic in self._topics.items():
                if self._forget(role, publisher, video):
                    self._writer.send(topic, [(join_key(publisher, video), None)])

    def _forget(self, role: str, publisher: str, video: str | None) -> bool:
        keys = self._stale.get(publisher)
        if keys is None or keys.pop((video, role), None) is None:
            return False
        if not keys:
            del self._stale[publisher]
        return True

    def _note(self, role: str, record: Record, mine: Callable[[str], bool], newest: dict[str, float]) -> None:
        try:
            publisher, video = split_key(record.key() or b"")
            if not mine(publisher):
                return
            published = None if (value := record.value()) is None else _decode(value)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            return  # somebody else's message
        shown = tuple(sys.intern(each.video_id) for each in published.neighbors) if published else ()
        self._stale[publisher][video, role] = shown
        if published:
            newest[publisher] = max(published.as_of, newest.get(publisher, -math.inf))


def _cut_short(value: bytes, room: int) -> bytes:
    """The list with as many of its first neighbours as fit."""
    if len(value) <= room:
        return value
    listed = msgspec.json.decode(value)
    while listed["neighbors"] and len(value) > room:
        listed["neighbors"].pop()
        value = msgspec.json.encode(listed)
    return value
