"""Takedowns that land on the publisher `default`, though the video is another's.

A record that names no publisher is `default`'s. Where nobody watches that publisher, such a takedown can only
be meant for whoever has the video. Otherwise it may be `default`'s own, and is just reported.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import compress

from msgspec.structs import replace

from stream_app.engine import Engine
from stream_app.events import DEFAULT_PUBLISHER, CatalogRecord, CatalogUpdate
from stream_app.events.catalog.updates import CONTENT, RecordStamp
from stream_app.streaming.control.commands import TakedownCommand
from stream_app.streaming.kafka.cluster import Record

_ADVICE = "Key it as publisher/video, or give its publisher_id"
_TAKEN_DOWN = f"the takedown names no publisher, so it went to each one that has the video. {_ADVICE}"
_MISSED = f"the takedown is for the publisher default, which does not have the video. {_ADVICE}"


@dataclass(slots=True)
class _Takedown:
    record: CatalogRecord  # only its flags and its status
    stamp: RecordStamp
    message: Record | None  # None if another shard read it, and has decided
    may_spread: bool


@dataclass(slots=True)
class Resolution:
    updates: list[CatalogUpdate] = field(default_factory=list)
    rejections: list[tuple[Record, str]] = field(default_factory=list)
    for_other_shards: list[tuple[CatalogRecord, RecordStamp]] = field(default_factory=list)


class UnaddressedTakedowns:
    """They wait until the shard has caught up, since only the events may say whose a video is."""

    def __init__(self, engine: Engine, concerns: Callable[[str, float], bool]) -> None:
        self._engine, self._concerns = engine, concerns
        self._waiting: dict[str, _Takedown] = {}
        self._default_has_records = False

    def add(self, update: CatalogUpdate, message: Record, *, names_publisher: bool) -> None:
        """For each update that is read."""
        record = update.record
        if record.publisher_id != DEFAULT_PUBLISHER or not update.stamp:
            return
        if update.is_takedown:
            available = False if record.available is False else None
            flags = CatalogRecord(
                video_id=record.video_id,
                available=available,
                unsafe=record.unsafe or None,
                attributes=record.hidden_by,
            )
            self._waiting[record.video_id] = _Takedown(flags, update.stamp, message, not names_publisher)
        elif not update.is_partial:
            self._default_has_records = True

    def add_command(self, command: TakedownCommand) -> None:
        self._waiting.setdefault(
            command.record.video_id, _Takedown(command.record, command.stamp, None, True)
        )

    def resolve(self, *, caught_up: bool, is_only_shard: bool) -> Resolution:
        resolution, engine = Resolution(), self._engine
        if not self._waiting:
            return resolution
        is_in_use = self._default_has_records or engine.reader.has_plays(DEFAULT_PUBLISHER)
        others = [name for name in engine.publishers() if name != DEFAULT_PUBLISHER]
        holders: dict[str, list[str]] = {video: [] for video in self._waiting}
        for name in others:
            for video in self._held_by(name, with_records=caught_up):
                holders[video].append(name)
        own = set(self._held_by(DEFAULT_PUBLISHER, with_records=caught_up))
        for video, takedown in self._waiting.items():
            spreads = takedown.may_spread and (takedown.message is None or not is_in_use)
            for name in holders[video] if spreads else ():
                if self._concerns(name, takedown.stamp.time):
                    update = CatalogUpdate.of(replace(takedown.record, publisher_id=name))
                    resolution.updates.append(replace(update, stamp=takedown.stamp))
            if not caught_up or takedown.message is None or (is_in_use and video in own):
                continue
            if spreads and not is_only_shard:
                resolution.for_other_shards.append((takedown.record, takedown.stamp))
            if holders[video] or (not is_in_use and (others or not is_only_shard)):
                resolution.rejections.append((takedown.message, _TAKEN_DOWN if spreads else _MISSED))
        if caught_up:
            self._waiting.clear()
        return resolution

    def _held_by(self, publisher: str, *, with_records: bool) -> list[str]:
        videos, model = list(self._waiting), self._engine.reader
        held = model.holds_videos(publisher, videos)
        for place, video in enumerate(videos) if with_records else ():
            merged = model.merged_record(publisher, video)
            held[place] |= merged is not None and CONTENT in merged.stamps
        return list(compress(videos, held))
