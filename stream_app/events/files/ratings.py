"""Who rated or watched what, as arrays of codes: the input of the offline recipes and protocols."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress, count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_app.errors import CowatchError
from stream_app.events.feedback import PLAY
from stream_app.events.files.history import checked_chunks, report_faults
from stream_app.events.files.table import Source, name_of
from stream_app.events.mapping import EventMapping
from stream_app.events.report import ReadReport
from stream_app.events.schema import EVENT_FIELDS, REQUIRED
from stream_app.events.values import to_numbers
from stream_app.settings import EventSettings

_MOVIELENS = ("viewer_id", "video_id", "rating", "timestamp")  # for a file with no header
_TOP_RATING = 1000  # a third column that goes higher is something else, such as a time
_HUGE = 1e30  # sums of ratings below this still fit in float32
_UNREAD = EVENT_FIELDS.keys() - {*REQUIRED, "publisher_id", "type", "ad"}


@dataclass(frozen=True, slots=True)
class Ratings:
    """Rows in the order of the file. Codes index the lists of ids, which are in order of first sight."""

    viewer: NDArray[np.int32]
    video: NDArray[np.int32]
    publisher: NDArray[np.int32]
    viewer_ids: list[str]
    video_ids: list[str]
    publishers: list[str]
    rating: NDArray[np.float32] | None  # None where the file has no such column, here and below
    timestamp: NDArray[np.float64] | None

    def __len__(self) -> int:
        return len(self.viewer)


def read_ratings(
    source: Source,
    settings: EventSettings | None = None,
    *,
    columns: str | None = None,
    delimiter: str | None = None,
) -> Ratings:
    """Like `read_events`, but it keeps a rating and needs no time. Placeholders and feedback are left out."""
    report, now = ReadReport(), time.time()
    mapping = EventMapping(settings or EventSettings(), report, columns)
    layout = replace(
        mapping.layout, required=("viewer_id", "video_id"), order=_MOVIELENS, instead={}, unread=_UNREAD
    )
    codes: dict[str, dict[str, int]] = {
        name: defaultdict(count().__next__) for name in ("viewer", "video", "publisher")
    }
    parts: dict[str, list[NDArray[Any]]] = defaultdict(list)
    for chunk in checked_chunks(source, mapping, layout, report, delimiter):
        (viewer, no_viewer), (video, no_video) = mapping.viewers(chunk), mapping.videos(chunk)
        publisher, faults = mapping.publishers(chunk)
        numbers: dict[str, NDArray[Any]] = {}
        if "timestamp" in report.columns:
            numbers["timestamp"], no_time = mapping.times(chunk, now)
            faults |= no_time
        if "rating" in report.columns:
            rating = to_numbers(chunk.get("rating") or [None] * len(chunk))
            numbers["rating"] = rating.clip(-_HUGE, _HUGE).astype(np.float32)
            unusable = np.flatnonzero(~(np.abs(rating) < _HUGE))
            faults |= dict.fromkeys(unusable.tolist(), "rating is not a number")
        keep, types = mapping.counting(chunk, video)
        if types is not None:
            report.left_out["feedback"] += int(np.count_nonzero(keep & (types != PLAY)))
            keep &= types == PLAY
        faults = {row: reason for row, reason in (faults | no_viewer | no_video).items() if keep[row]}
        report_faults(chunk, faults, report)
        keep[list(faults)] = False
        if not all(viewer):
            keep &= np.fromiter(map(bool, viewer), np.bool_, len(chunk))
        for name, ids in (("viewer", viewer), ("video", video), ("publisher", publisher)):
            parts[name].append(_encode(ids, keep, codes[name]))
        for name, column in numbers.items():
            parts[name].append(column[keep])
    report.check(name_of(source), sum(map(len, parts["viewer"])), "ratings")
    arrays = {name: np.concatenate(parts.pop(name)) for name in list(parts)}
    if len({len(array) for array in arrays.values()}) > 1:
        raise CowatchError(f"only some of the files in {name_of(source)} have ratings or times")
    if not columns and report.headerless:
        if arrays.get("rating", np.zeros(1)).max() > _TOP_RATING:
            raise CowatchError(
                f"{name_of(source)} has no header, and its third column is no rating: pass --columns"
            )
        names = ",".join(_MOVIELENS[: len(report.columns)])
        report.note(f"{name_of(source)} has no header that we know, and is read as {names}")
    mapping.note_mixed_types()
    report.warn()
    return Ratings(
        arrays["viewer"],
        arrays["video"],
        arrays["publisher"],
        list(codes["viewer"]),
        list(codes["video"]),
        list(codes["publisher"]),
        arrays.get("rating"),
        arrays.get("timestamp"),
    )


def _encode(ids: Sequence[str], keep: NDArray[np.bool_], codes: dict[str, int]) -> NDArray[np.int32]:
    kept = ids if keep.all() else compress(ids, keep.tolist())
    return np.fromiter(map(codes.__getitem__, kept), np.int32, int(keep.sum()))
