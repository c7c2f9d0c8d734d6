"""How a file or a sample of a topic is read, before anything is learned from it."""

import math
import time
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from stream_app.events.batch import EventBatch
from stream_app.events.feedback import TYPE_NAMES
from stream_app.events.files.direction import RowDirection
from stream_app.events.files.history import scan_events
from stream_app.events.files.structured import SAMPLE, keys_in
from stream_app.events.files.table import Source
from stream_app.events.layout import as_listed, unused_columns
from stream_app.events.messages.decoder import EventDecoder
from stream_app.events.messages.encoder import encode_events
from stream_app.events.report import SAMPLE_LENGTH, ReadReport, printable
from stream_app.events.times import format_time
from stream_app.settings import EventSettings

EXAMPLES = 3
MERGE_AFTER = 1 << 18  # hashes; sorting fewer at a time would cost more than it frees


class Summary(msgspec.Struct, kw_only=True):
    """What `cowatch inspect --json` prints. Viewers and videos are counted for each publisher."""

    events: int = 0
    feedback: dict[str, int] = {}  # those that are no plays, by type; the next counts are of plays
    viewers: int = 0
    videos: int = 0
    publishers: int = 0
    first: float | None = None
    last: float | None = None
    in_order: bool = True
    newest_first: bool = False  # the source, or some of its viewers: their ties are read backwards
    without_viewer: int = 0  # events of placeholders
    with_progress: int = 0
    autoplay: int = 0
    rejected: dict[str, int] = {}
    samples: dict[str, str] = {}
    left_out: dict[str, int] = {}
    formats: list[str] = []
    columns: dict[str, tuple[str, ...]] = {}
    unused: list[str] = []
    notes: list[str] = []
    examples: list[dict[str, Any]] = []

    def lines(self) -> list[str]:
        """The same, for a terminal."""
        rows = [("Format", text) for text in self.formats]
        rows += [
            (name, "from " + ", else ".join(map(printable, found))) for name, found in self.columns.items()
        ]
        if self.unused:
            rows.append(("Not used", printable(", ".join(self.unused))))
        counts = {
            "Events": self.events,
            **({"Plays": self.events - sum(self.feedback.values())} if self.feedback else {}),
            "Viewers": self.viewers,
            "Videos": self.videos,
            "Publishers": self.publishers,
        }
        rows += [(name, f"{count:,}") for name, count in counts.items()]
        if self.first is not None and self.last is not None:
            order = (
                ""
                if self.in_order
                else " (not in order: events with one time stay in the order of their rows)"
            )
            if self.newest_first:
                order = " (newest first: events with one time are read from the last row to the first)"
            rows.append(("Time", f"{format_time(self.first)} to {format_time(self.last)}{order}"))
        some = {
            "No viewer": self.without_viewer,
            "With progress": self.with_progress,
            "Autoplay": self.autoplay,
        }
        rows += [(name, f"{count:,}") for name, count in some.items() if count]
        rows += [("Feedback", f"{count:,}: {name}") for name, count in self.feedback.items()]
        rows += [("Left out", f"{count:,}: {why}") for why, count in self.left_out.items()]
        for reason, count in self.rejected.items():
            rows += [("Rejected", f"{count:,}: {reason}"), ("", f"  {self.samples[reason]}")]
        rows += [("Note", note) for note in self.notes]
        rows += [("Example", printable(msgspec.json.encode(event).decode())) for event in self.examples]
        return [f"{name:<14}{text}" for name, text in rows]


def inspect_table(
    source: Source, settings: EventSettings, report: ReadReport, *, columns: str | None, delimiter: str | None
) -> Summary:
    """Sorts nothing and keeps no event: memory grows by about 25 bytes for each viewer and video."""
    batches = scan_events(source, settings, report, columns=columns, delimiter=delimiter)
    return _summarize(batches, report, RowDirection())


def inspect_messages(values: Sequence[bytes | None], settings: EventSettings, report: ReadReport) -> Summary:
    decoder = EventDecoder(settings)
    batch, rejections, _ = decoder.decode(values, time.time())
    messages, _ = decoder.as_json(values)
    for position, reason in rejections:
        report.reject(reason, messages[position][: 4 * SAMPLE_LENGTH].decode(errors="replace"))
    paths, _ = keys_in(messages[:: len(messages) // SAMPLE + 1])
    found = {
        name: tuple(path for path in wanted if {path, as_listed(path)} & set(paths))
        for name, wanted in decoder.sources.items()
    }
    report.columns = {name: columns for name, columns in found.items() if columns}
    report.unused = unused_columns(paths, report.columns)
    report.formats = [f"a sample of {len(values):,} messages"]
    report.left_out, report.notes = decoder.report.left_out, decoder.report.notes
    return _summarize([batch], report)


def _summarize(
    batches: Iterable[EventBatch], report: ReadReport, direction: RowDirection | None = None
) -> Summary:
    summary, viewers, videos, publishers = Summary(), _Distinct(), _Distinct(), _Distinct()
    first, last = math.inf, -math.inf
    types = np.zeros(len(TYPE_NAMES), np.int64)
    for batch in filter(len, batches):
        times = batch.timestamp
        if direction:
            direction.observe(batch)
        if not summary.events:
            summary.examples = [msgspec.json.decode(value) for value in encode_events(batch[:EXAMPLES])]
        summary.in_order &= bool((np.diff(times, prepend=last) >= 0).all())
        summary.first = first = min(first, float(times.min()))
        summary.last = last = max(last, float(times.max()))
        summary.events += len(batch)
        types += np.bincount(batch.filled("type"), minlength=len(types))
        batch = batch.plays()
        summary.with_progress += 0 if batch.progress is None else int(np.isfinite(batch.progress).sum())
        summary.autoplay += 0 if batch.autoplay is None else int(batch.autoplay.sum())
        publisher, viewer = _hashes(batch.publisher), _hashes(batch.viewer)
        somebody = viewer != hash("")
        summary.without_viewer += len(batch) - int(somebody.sum())
        publishers.add(publisher)
        viewers.add((3 * publisher + viewer)[somebody])  # not 1: the pair (a, b) must differ from (b, a)
        videos.add(3 * publisher + _hashes(batch.video))
    for event in summary.examples:
        del event["cowatch"]
    return msgspec.structs.replace(
        summary,
        feedback={name: int(count) for name, count in zip(TYPE_NAMES[1:], types[1:], strict=True) if count},
        newest_first=bool(direction and direction.any_falls),
        viewers=viewers.count(),
        videos=videos.count(),
        publishers=publishers.count(),
        rejected=dict(report.rejected.most_common()),
        samples=report.samples,
        left_out=dict(report.left_out),
        formats=report.formats,
        columns=report.columns,
        unused=[printable(name) for name in report.unused],
        notes=report.notes,
    )


def _hashes(ids: Sequence[str]) -> NDArray[np.int64]:
    return np.fromiter(map(hash, ids), np.int64, len(ids))


class _Distinct:
    """Counts 64-bit hashes in arrays, where a set of ids would take ten times the memory."""

    def __init__(self) -> None:
        self._parts = [np.empty(0, np.int64)]  # the first has no repeats
        self._pending = 0

    def add(self, hashes: NDArray[np.int64]) -> None:
        self._parts.append(hashes)
        self._pending += len(hashes)
        if self._pending > max(len(self._parts[0]), MERGE_AFTER):
            self.count()

    def count(self) -> int:
        merged = np.concatenate(self._parts)
        merged.sort()
        self._parts, self._pending = [np.concatenate([merged[:1], merged[1:][merged[1:] != merged[:-1]]])], 0
        return len(self._parts[0])
