"""Impressions from files and messages. Ids and times are read as those of events are."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec

from stream_app.errors import CowatchError
from stream_app.events import DEFAULT_PUBLISHER
from stream_app.events.chunk import TableChunk
from stream_app.events.documents import DocumentReader
from stream_app.events.files.structured import MAX_LINE
from stream_app.events.files.table import Source, name_of, read_table
from stream_app.events.layout import Layout, Names, plain
from stream_app.events.report import ReadReport
from stream_app.events.times import to_times
from stream_app.events.values import is_blank, to_ids
from stream_app.experiments.impressions import Impression

REQUIRED = ("experiment", "variant", "viewer_id", "timestamp", "videos")
LAYOUT = Layout(
    {name: Names() for name in (*REQUIRED, "publisher_id", "type", "video_id")},
    REQUIRED,
    mapped={"variant": ("variant", "context.variant")},
)


def read_impressions(source: Source, columns: str | None = None) -> Iterator[Impression]:
    """From any kind of table. In CSV, a cell of `videos` holds a JSON list."""
    report = ReadReport()
    try:
        yield from _impressions(
            name_of(source), read_table(source, LAYOUT, columns=columns, report=report), report
        )
    except CowatchError as error:  # the reader's advice names the option that describes the events
        raise CowatchError(str(error).replace("--columns", "--impression-columns")) from None


def decode_impressions(
    topic: str, messages: Iterable[Sequence[tuple[Any, bytes | None]]]
) -> Iterator[Impression]:
    """From chunks of a topic's keys and values."""
    sources = LAYOUT.in_messages()
    reader = DocumentReader(sum(sources.values(), ()), MAX_LINE)

    def chunks() -> Iterator[TableChunk]:
        read = 0
        for pairs in messages:
            cells, _ = reader.read([value or b"" for _, value in pairs])  # a faulty one has no fields
            yield TableChunk(cells, range(read + 1, read + 1 + len(pairs)), sources, f"{topic}, message")
            read += len(pairs)

    return _impressions(f"the topic {topic}", chunks(), ReadReport())


def _impressions(name: str, chunks: Iterable[TableChunk], report: ReadReport) -> Iterator[Impression]:
    usable = 0
    for chunk in chunks:
        cells = {field: chunk.get(field) or [None] * len(chunk) for field in LAYOUT.fields}
        columns = {field: to_ids(cells[field])[0] for field in ("experiment", "variant", "viewer_id")}
        columns["publisher_id"] = [given or DEFAULT_PUBLISHER for given in to_ids(cells["publisher_id"])[0]]
        columns["timestamp"] = to_times(cells["timestamp"]).tolist()
        for row, videos in enumerate(cells["videos"]):
            kind, played = cells["type"][row], not is_blank(cells["video_id"][row])
            # Among events are plays, and impressions that are part of no experiment.
            if is_blank(kind):
                is_other = played and is_blank(videos)
            else:
                is_other = plain(str(kind)) != "impression" or not columns["experiment"][row]
            if is_other:
                report.left_out["other events"] += 1
                continue
            fields = {field: column[row] for field, column in columns.items()}
            try:
                impression = msgspec.convert(fields | {"videos": _ids(videos)}, Impression)
            except msgspec.ValidationError as error:
                field = str(error).rpartition("`$.")[2].rstrip("`").partition("[")[0]
                report.reject(f"{field} is missing or unusable", chunk.describe(row))
            else:
                usable += 1
                yield impression
    report.check(name, usable, "impressions")
    report.warn()


def _ids(cell: Any) -> Sequence[str] | None:
    if isinstance(cell, str):
        try:
            cell = msgspec.json.decode(cell)
        except (msgspec.MsgspecError, UnicodeError, RecursionError):
            return None
    return to_ids(cell)[0] if isinstance(cell, list) else None
