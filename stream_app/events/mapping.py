"""From rows to events. Messages and files both come through here, so one set of rules holds for both."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np
from numpy.typing import NDArray

from stream_app.events.batch import DEFAULT_PUBLISHER, EventBatch
from stream_app.events.chunk import TableChunk
from stream_app.events.layout import Layout, Sources, locate, plain
from stream_app.events.report import ReadReport, printable
from stream_app.events.schema import AD_PATHS, EVENT_FIELDS, PLACEHOLDERS, PRESETS, TYPE_PATHS
from stream_app.events.times import is_ambiguous, to_times
from stream_app.events.values import NO_VALUE, Faults, is_blank, to_flags, to_ids, to_numbers
from stream_app.settings import EventSettings

OVERSHOOT = 1.5  # players report a little more than the whole, after a rewind or a trailing ad
PROGRESS_DIGITS = 6  # as many as survive float32, so that a published event equals its row in the file


@dataclass(frozen=True, slots=True)
class Mapped:
    batch: EventBatch
    rows: NDArray[np.int64]  # of the chunk, for each event
    faults: Faults  # rows that are in neither were left out


class EventMapping:
    def __init__(self, settings: EventSettings, report: ReadReport, columns: str | None = None) -> None:
        self.settings = settings = _with_preset(settings)
        given = {name: paths for name in EVENT_FIELDS if (paths := getattr(settings, name, None)) is not None}
        mapped: Sources = {"ad": AD_PATHS, "type": TYPE_PATHS if settings.types else ()}
        mapped |= {name: (paths,) if isinstance(paths, str) else paths for name, paths in given.items()}
        required = ("viewer_id", "video_id", "timestamp")
        self.layout = Layout(EVENT_FIELDS, required, unread={"rating"}, mapped=mapped).with_columns(columns)
        self.time_format = settings.time_format
        self.scales: dict[str, float] = {}  # of columns of progress that the settings do not speak of
        self._report = report
        self._types = {plain(name) for name in settings.types or ()}
        self._no_value = _spellings(NO_VALUE)
        self._nobody = placeholder_viewers(settings)

    def apply(self, chunk: TableChunk, now: float, unread: Faults | None = None) -> Mapped:
        """Only ids and the time can reject an event: any other field that is unusable is unknown.

        `unread` are rows that are blank because their message could not be read.
        """
        video, faults = self.videos(chunk)
        viewer, viewer_faults = self.viewers(chunk)
        publisher, publisher_faults = self.publishers(chunk)
        timestamp, time_faults = self.times(chunk, now)
        faults = publisher_faults | time_faults | viewer_faults | faults
        keep = self.counting(chunk, video, unread or {})
        faults = {row: reason for row, reason in faults.items() if keep[row]} | (unread or {})
        keep[list(faults)] = False
        autoplay = chunk.get("autoplay")
        batch = EventBatch(
            publisher,
            viewer,
            video,
            timestamp,
            self._progress(chunk, keep),
            None if autoplay is None else to_flags(autoplay, other=False),
            *(self._label(chunk, name) for name in ("play_id", "country", "device", "variant")),
        )
        rows = np.flatnonzero(keep)
        return Mapped(batch if len(rows) == len(batch) else batch[rows], rows, faults)

    def videos(self, chunk: TableChunk) -> tuple[Sequence[str], Faults]:
        ids, faults = _first_id(chunk, "video_id", frozenset())
        if not all(ids):
            faults = {row: "no video_id" for row, video in enumerate(ids) if not video} | faults
        return ids, faults

    def viewers(self, chunk: TableChunk) -> tuple[Sequence[str], Faults]:
        """A null viewer is a placeholder. A missing key is more likely a wrong mapping, and is rejected."""
        ids, faults = _first_id(chunk, "viewer_id", self._nobody)
        if not all(ids):
            absent = [row for row, viewer in enumerate(ids) if not viewer]
            for column in chunk.columns("viewer_id").values():
                absent = [row for row in absent if column[row] is msgspec.UNSET]
            faults |= dict.fromkeys(absent, "no viewer_id")
        return ids, faults

    def publishers(self, chunk: TableChunk) -> tuple[Sequence[str], Faults]:
        if not chunk.columns("publisher_id"):
            return [DEFAULT_PUBLISHER] * len(chunk), {}
        ids, faults = _first_id(chunk, "publisher_id", frozenset())
        return ids if all(ids) else [publisher or DEFAULT_PUBLISHER for publisher in ids], faults

    def times(self, chunk: TableChunk, now: float) -> tuple[NDArray[np.float64], Faults]:
        if (cells := chunk.get("timestamp")) is None:
            return np.full(len(chunk), np.nan), dict.fromkeys(range(len(chunk)), "no timestamp")
        times = to_times(cells, self.time_format)
        faults = dict.fromkeys(np.flatnonzero(times < 0).tolist(), "timestamp is before 1970")
        future = np.flatnonzero(times > now + self.settings.max_future)
        faults |= dict.fromkeys(future.tolist(), "timestamp is in the future")
        for row in np.flatnonzero(np.isnan(times)).tolist():
            if is_ambiguous(cells[row]):
                faults[row] = "timestamp could have the day or the month first: set events.time_format"
            else:
                faults[row] = "no timestamp" if is_blank(cells[row]) else "timestamp is unreadable"
        return times, faults

    def counting(
        self, chunk: TableChunk, video: Sequence[str], unread: Collection[int] = ()
    ) -> NDArray[np.bool_]:
        """False for ads and for types that do not count. An event without a type counts if it has a video."""
        keep = np.ones(len(chunk), np.bool_)
        if self._types:
            types, _ = _first_id(chunk, "type", frozenset())
            counts = {name: plain(name) in self._types for name in set(types)}
            keep[:] = [counts[name] if name else bool(one) for name, one in zip(types, video, strict=True)]
            self._leave_out("other types", len(chunk) - len(unread) - int(keep.sum()))
        for column in chunk.columns("ad").values():
            ads = keep & to_flags(column, other=True)
            self._leave_out("ads", int(ads.sum()))
            keep &= ~ads
        return keep

    def scales_itself(self, column: str) -> bool:
        """Whether the settings or `--columns` give the unit of this column of progress."""
        paths = self.layout.named.get("progress") or self.layout.mapped.get("progress")
        unit = self.settings.progress_scale or self.layout.paths("duration")
        return bool(unit) and (not paths or any(locate(path, [column]) for path in paths))

    def _progress(self, chunk: TableChunk, keep: NDArray[np.bool_]) -> NDArray[np.float32] | None:
        progress = np.full(len(chunk), np.nan)
        for name, column in chunk.columns("progress").items():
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

    def _label(self, chunk: TableChunk, name: str) -> Sequence[str] | None:
        return _first_id(chunk, name, self._no_value)[0] if chunk.columns(name) else None

    def _leave_out(self, why: str, count: int) -> None:
        if count:
            self._report.left_out[why] += count


def placeholder_viewers(settings: EventSettings) -> frozenset[str]:
    """The viewer ids that stand for nobody, "" among them."""
    return _spellings({*NO_VALUE, *PLACEHOLDERS, *settings.placeholders})


def _first_id(chunk: TableChunk, name: str, blanks: frozenset[str]) -> tuple[Sequence[str], Faults]:
    """In each row the first of a field's columns that has an id, or ""."""
    ids: Sequence[str] = ()
    faults: Faults = {}
    for column in chunk.columns(name).values():
        more, wrong = to_ids(column)
        if blanks and not blanks.isdisjoint(more):
            more = ["" if one in blanks else one for one in more]
        faults = {row: f"{name} {fault}" for row, fault in wrong.items() if not (ids and ids[row])} | faults
        ids = [one or other for one, other in zip(ids, more, strict=True)] if ids else more
        if all(ids):
            break
    return ids or [""] * len(chunk), faults


def _spellings(words: set[str] | frozenset[str]) -> frozenset[str]:
    """Looking a few spellings up is much cheaper than lowering the case of every id."""
    return frozenset({"NaN", *(case for word in words for case in (word, word.upper(), word.capitalize()))})


def _with_preset(settings: EventSettings) -> EventSettings:
    if not settings.preset:
        return settings
    preset = msgspec.structs.asdict(PRESETS[settings.preset])
    if settings.progress is not None or settings.progress_scale:
        del preset["duration"]  # it is the unit of the preset's own progress
    return msgspec.structs.replace(
        settings, **{key: value for key, value in preset.items() if getattr(settings, key) is None}
    )
