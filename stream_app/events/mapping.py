"""From rows to events. Messages and files both come through here, so one set of rules holds for both."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from stream_app.events.batch import EventBatch
from stream_app.events.chunk import TableChunk
from stream_app.events.feedback import OTHER_TYPE, TypeReader, Types, previous_viewers, shown_videos
from stream_app.events.ids import first_id, placeholder_viewers, spellings
from stream_app.events.layout import Layout, Names, Sources, locate
from stream_app.events.misspelling import MISSPELT, UNCLEAR, misplaced_publishers
from stream_app.events.presets import FOREIGN_NAMES, omits_null_viewers, with_preset
from stream_app.events.report import ReadReport, printable
from stream_app.events.schema import (
    COLUMNS,
    DEFAULT_PUBLISHER,
    EVENT_FIELDS,
    REQUIRED,
    ColumnKind,
    EventField,
)
from stream_app.events.times import is_ambiguous, to_times
from stream_app.events.values import NO_VALUE, Faults, is_blank, to_flags, to_numbers
from stream_app.settings import EventSettings
from walker_ext.viewers.event import EventType

OVERSHOOT = 1.5  # players report a little more than the whole, after a rewind or a trailing ad
PROGRESS_DIGITS = 6  # as many as survive float32, so that a published event equals its row in the file

_NO_VALUE = spellings(NO_VALUE)
# `--columns` may name a rating, which only `read_ratings` uses.
_NAMES = {name: field.names for name, field in EVENT_FIELDS.items()} | {
    "rating": Names("stars", weaker="score rate")
}
# The columns that have rules of their own. Any other is read as its kind says.
_OWN_RULES = ("publisher", "viewer", "video", "timestamp", "progress", "type", "videos", "previous")
_PLAIN_COLUMNS = {name: field for name, field in COLUMNS.items() if name not in _OWN_RULES}


class Rejection(NamedTuple):
    position: int
    reason: str  # one of a few fixed phrases


@dataclass(frozen=True, slots=True)
class Mapped:
    batch: EventBatch
    rows: NDArray[np.int64]  # of the chunk, for each event
    faults: Faults  # rows that are in neither were left out


class EventMapping:
    def __init__(self, settings: EventSettings, report: ReadReport, columns: str | None = None) -> None:
        self._omits_null_viewers = omits_null_viewers(settings)
        self.settings = settings = with_preset(settings)
        mapped: Sources = {name: field.elsewhere for name, field in EVENT_FIELDS.items() if field.elsewhere}
        mapped |= {name: paths for name in EVENT_FIELDS if (paths := settings.paths(name)) is not None}
        instead: Sources = {"video_id": ("videos",)}  # a file may hold only impressions
        if settings.paths("previous_id") is None:
            instead["video_id"] += ("previous_id",)
        layout = Layout(
            _NAMES,
            REQUIRED,
            unread={"rating"},
            instead=instead,
            mapped=mapped,
            foreign=FOREIGN_NAMES.get(settings.preset, {}),
        )
        self.layout = layout.with_columns(columns)
        self.time_format = settings.time_format
        self.scales: dict[str, float] = {}  # of columns of progress that the settings do not speak of
        self._report = report
        self._types = TypeReader(settings)
        self._nobody = placeholder_viewers(settings)

    def apply(self, chunk: TableChunk, now: float, unread: Faults | None = None) -> Mapped:
        """Only ids and the time can reject an event: any other field that is unusable is unknown.

        `unread` are rows that are already rejected, such as those whose message could not be read.
        """
        columns: dict[str, Any] = {}
        columns["video"], faults = self.videos(chunk)
        columns["viewer"], viewer_faults = self.viewers(chunk)
        columns["publisher"], publisher_faults = self.publishers(chunk)
        columns["timestamp"], time_faults = self.times(chunk, now)
        keep, types = self.counting(chunk, columns["video"], unread or {})
        if types is not None:
            faults = self._add_feedback(chunk, types, keep, columns, faults)
        if faults := publisher_faults | time_faults | viewer_faults | faults | (unread or {}):
            faults = {row: reason for row, reason in faults.items() if keep[row]} | (unread or {})
            keep[list(faults)] = False
        columns["progress"] = self._progress(chunk, keep)
        for name, field in _PLAIN_COLUMNS.items():
            if chunk.columns(field.name):
                columns[name] = _plain_column(chunk, field)
        batch, rows = EventBatch(**columns), keep.nonzero()[0]
        return Mapped(batch if len(rows) == len(batch) else batch[rows], rows, faults)

    def videos(self, chunk: TableChunk) -> tuple[Sequence[str], Faults]:
        ids, faults = first_id(chunk, "video_id")
        if not all(ids):
            faults = {row: "no video_id" for row, video in enumerate(ids) if not video} | faults
        return ids, faults

    def viewers(self, chunk: TableChunk) -> tuple[Sequence[str], Faults]:
        """A null viewer is a placeholder. A missing key is more likely a wrong mapping, and is rejected."""
        ids, faults = first_id(chunk, "viewer_id", self._nobody)
        if not (self._omits_null_viewers or all(ids)):
            absent = [row for row, viewer in enumerate(ids) if not viewer]
            for column in chunk.columns("viewer_id").values():
                absent = [row for row in absent if column[row] is msgspec.UNSET]
            faults |= dict.fromkeys(absent, "no viewer_id")
        return ids, faults

    def publishers(self, chunk: TableChunk) -> tuple[Sequence[str], Faults]:
        if not chunk.columns("publisher_id"):
            return [DEFAULT_PUBLISHER] * len(chunk), {}
        ids, faults = first_id(chunk, "publisher_id")
        return ids if all(ids) else [publisher or DEFAULT_PUBLISHER for publisher in ids], faults

    def without_publisher(self, chunk: TableChunk) -> Sequence[int]:
        """The rows that name none and may have misspelt it: none, if the user has said where it stands."""
        if self.settings.paths("publisher_id") is not None or "publisher_id" in self.layout.named:
            return ()
        if self.settings.preset and "video_id" not in chunk.cells:  # a tracker spells its own keys
            return ()
        if (cells := chunk.get("publisher_id")) is None:
            return range(len(chunk))
        return () if all(cells) else [row for row, cell in enumerate(cells) if is_blank(cell)]

    def misspelt(self, events: Mapping[int, Mapping[Any, Any]]) -> Faults:
        """`events` are whole objects without a publisher, by row."""
        rows, is_unclear = misplaced_publishers(events)
        if is_unclear:
            self._report.note(UNCLEAR)
        return dict.fromkeys(rows, MISSPELT)

    def times(self, chunk: TableChunk, now: float) -> tuple[NDArray[np.float64], Faults]:
        if (cells := chunk.get("timestamp")) is None:
            return np.full(len(chunk), np.nan), dict.fromkeys(range(len(chunk)), "no timestamp")
        times = to_times(cells, self.time_format)
        latest = now + self.settings.max_future
        if not len(times) or (times.min() >= 0 and times.max() <= latest):  # and so none is NaN
            return times, {}
        faults = dict.fromkeys(np.flatnonzero(times < 0).tolist(), "timestamp is before 1970")
        faults |= dict.fromkeys(np.flatnonzero(times > latest).tolist(), "timestamp is in the future")
        for row in np.flatnonzero(np.isnan(times)).tolist():
            if is_ambiguous(cells[row]):
                faults[row] = "timestamp could have the day or the month first: set events.time_format"
            else:
                faults[row] = "no timestamp" if is_blank(cells[row]) else "timestamp is unreadable"
        return times, faults

    def counting(
        self, chunk: TableChunk, video: Sequence[str], unread: Collection[int] = ()
    ) -> tuple[NDArray[np.bool_], Types | None]:
        """False for ads and for types that do not count; and each row's type, if any is feedback."""
        keep, types = np.ones(len(chunk), np.bool_), None
        if self.settings.types or chunk.columns("type"):
            types = self._types.read(chunk, video)
            types[list(unread)] = EventType.PLAY_EVENT
            keep = types != OTHER_TYPE
            types *= keep
            self._leave_out("other types", len(chunk) - int(np.count_nonzero(keep)))
        for column in chunk.columns("ad").values():
            ads = keep & to_flags(column, other=True)
            self._leave_out("ads", int(ads.sum()))
            keep &= ~ads
        return keep, types if types is not None and types.any() else None

    def note_mixed_types(self) -> None:
        if note := self._types.mixed():
            self._report.note(note)

    def scales_itself(self, column: str) -> bool:
        """Whether the settings or `--columns` give the unit of this column of progress."""
        paths = self.layout.named.get("progress") or self.layout.mapped.get("progress")
        unit = self.settings.progress_scale or self.layout.paths("duration")
        return bool(unit) and (not paths or any(locate(path, [column]) for path in paths))

    def _add_feedback(
        self,
        chunk: TableChunk,
        types: Types,
        keep: NDArray[np.bool_],
        columns: dict[str, Any],
        faults: Faults,
    ) -> Faults:
        """Add feedback's columns. Returns their faults, and those `faults` of videos that still hold."""
        columns["type"] = types
        impressions = np.flatnonzero(keep & (types == EventType.IMPRESSION_EVENT)).tolist()
        identifies = np.flatnonzero(keep & (types == EventType.IDENTIFY_EVENT)).tolist()
        own: Faults = {}
        if impressions:
            columns["videos"], own = shown_videos(chunk, impressions, columns["video"])
        if identifies:
            columns["previous"], wrong = previous_viewers(chunk, identifies, columns["viewer"], self._nobody)
            idle = [row for row in identifies if not columns["previous"][row] and row not in wrong]
            self._leave_out("identify without a previous_id", len(idle))
            keep[idle] = False
            own |= wrong
        columns["video"] = list(columns["video"])
        for row in impressions + identifies:
            columns["video"][row] = ""
            faults.pop(row, None)
        return faults | own

    def _progress(self, chunk: TableChunk, keep: NDArray[np.bool_]) -> NDArray[np.float32] | None:
        if not (columns := chunk.columns("progress")):
            return None
        progress = np.full(len(chunk), np.nan)
        for name, column in columns.items():
            with np.errstate(all="ignore"):
                part = to_numbers(column) / self._whole(chunk, name)
            if len(beyond := np.flatnonzero(keep & (part > OVERSHOOT))):
                self._report.note(
                    f"'{printable(name)}' is at times far more than a whole video, and then counts as "
                    "unknown. If it is not from 0 to 1, set events.progress_scale or events.duration"
                )
            part[beyond] = np.nan
            progress = np.where(np.isnan(progress) & (part >= 0), np.minimum(part, 1), progress)
        return None if np.isnan(progress).all() else progress.round(PROGRESS_DIGITS).astype(np.float32)

    def _whole(self, chunk: TableChunk, column: str) -> float | NDArray[np.float64]:
        """What a column of progress says for a whole video."""
        if not self.scales_itself(column):
            return self.scales.get(column, 1.0)
        scale = self.settings.progress_scale or 1.0
        if not self.layout.paths("duration"):
            return scale
        duration = to_numbers(chunk.get("duration") or [None] * len(chunk))
        return np.where(duration > 0, duration * scale, np.nan)  # a live stream has none

    def _leave_out(self, why: str, count: int) -> None:
        if count:
            self._report.left_out[why] += count


def _plain_column(chunk: TableChunk, field: EventField) -> Any:
    if field.kind is ColumnKind.TEXT:
        return first_id(chunk, field.name, _NO_VALUE)[0]
    cells = chunk.get(field.name) or []
    if field.kind is ColumnKind.FLAG:
        return to_flags(cells, other=False)
    with np.errstate(over="ignore"):
        numbers = (to_times if field.kind is ColumnKind.TIME else to_numbers)(cells).astype(field.kind.dtype)
    return np.where(np.isfinite(numbers), numbers, field.kind.unknown)
