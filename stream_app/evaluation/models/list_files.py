"""Reads lists from a file: messages of the output topic, or a table of neighbours."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from stream_app.errors import CowatchError
from stream_app.evaluation.models.published import Published
from stream_app.evaluation.protocols.plays import NONE, Codes, Floats, VideoCodes
from stream_app.events import DEFAULT_PUBLISHER, Layout, Names, TableChunk, read_table, to_ids, to_numbers
from stream_app.events.times import to_times
from stream_app.events.values import to_list

LAYOUT = Layout(
    {
        "video_id": Names("source_id source item_id", weaker="video item"),
        "neighbors": Names(
            "neighbours neighbor_id neighbour_id neighbor neighbour target_id target",
            weaker="recommendations recommendation recommended_id",
        ),
        "publisher_id": Names("publisher"),
        "as_of": Names("timestamp published_at created_at updated_at", weaker="time date"),
        "rank": Names("position"),
        "score": Names("weight"),
    },
    required=("video_id", "neighbors"),
    has_option=False,
)


def read_lists(path: Path, videos: VideoCodes, depth: int, undated: float) -> Iterator[Published]:
    """A row holds either a whole list, or one neighbour. Lists with no `as_of` get `undated`."""
    singles: list[tuple[Codes, Floats, Codes, Floats]] = []
    unnamed = videos.publishers[0] if len(videos.publishers) == 1 else DEFAULT_PUBLISHER
    for chunk in read_table(path, LAYOUT):
        sources, cells = _ids(chunk, "video_id"), chunk.get("neighbors") or [None] * len(chunk)
        publishers = [publisher or unnamed for publisher in _ids(chunk, "publisher_id")]
        video = _codes(videos, publishers, sources)
        as_of = _numbers(chunk, "as_of") if chunk.get("as_of") else np.full(len(chunk), undated)
        if any(isinstance(cell, list) for cell in cells):
            neighbors = np.full((len(chunk), depth), NONE, np.int32)
            for row, (publisher, cell) in enumerate(zip(publishers, cells, strict=True)):
                found = videos.find(publisher, _listed(cell, depth, chunk, row))
                neighbors[row, : len(found)] = found
            yield Published(video, as_of, neighbors)
        else:
            named = [_unpack(videos, *pair) for pair in zip(publishers, _texts(chunk), strict=True)]
            rows = np.repeat(np.arange(len(chunk)), [len(codes) for codes in named])
            listed = np.fromiter(chain.from_iterable(named), np.int32)
            singles.append((video[rows], as_of[rows], listed, _order(chunk)[rows]))
    if singles:
        video, as_of, neighbor, order = map(np.concatenate, zip(*singles, strict=True))
        yield _join(Published(video, as_of, neighbor), order, depth)


def _texts(chunk: TableChunk) -> Sequence[str]:
    """A cell of text may hold a whole list, so the limit on an id's length is not for it."""
    cells = chunk.get("neighbors") or [None] * len(chunk)
    return cells if all(isinstance(cell, str) for cell in cells) else _ids(chunk, "neighbors")


def _unpack(videos: VideoCodes, publisher: str, cell: str) -> list[int]:
    """The video that a cell names, or else those of the list that it spells, such as `a|b`."""
    whole = videos.find(publisher, [cell])
    if whole != [NONE]:
        return whole
    parts = videos.find(publisher, to_ids(to_list(cell))[0])
    return parts if any(code != NONE for code in parts) else whole


def _join(singles: Published, order: Floats, depth: int) -> Published:
    """The rows of one video and one `as_of` make a list."""
    rows = np.lexsort((order, singles.as_of, singles.video))
    singles = replace(singles, video=singles.video[rows], as_of=singles.as_of[rows])
    first = np.r_[True, (np.diff(singles.video) != 0) | (np.diff(singles.as_of) != 0)]
    owner = np.cumsum(first) - 1
    place = np.arange(len(rows)) - np.flatnonzero(first)[owner]
    neighbors = np.full((owner[-1] + 1, depth), NONE, np.int32)
    kept = place < depth
    neighbors[owner[kept], place[kept]] = singles.neighbors[rows[kept]]
    return Published(singles.video[first], singles.as_of[first], neighbors)


def _order(chunk: TableChunk) -> Floats:
    if chunk.get("rank"):
        return _numbers(chunk, "rank")
    return -_numbers(chunk, "score") if chunk.get("score") else np.zeros(len(chunk))


def _listed(cell: Any, depth: int, chunk: TableChunk, row: int) -> Sequence[str]:
    if isinstance(cell, list):
        ids, _ = to_ids([item.get("video_id") if isinstance(item, dict) else item for item in cell[:depth]])
        if all(ids):
            return ids
    raise CowatchError(f"{chunk.where(row)}: neighbors must be a list of ids, or of objects with a video_id")


def _codes(videos: VideoCodes, publishers: Sequence[str], ids: Sequence[str]) -> Codes:
    pairs = zip(publishers, ids, strict=True)
    return np.array([videos.find(publisher, (video,))[0] for publisher, video in pairs], np.int32)


def _ids(chunk: TableChunk, field: str) -> Sequence[str]:
    ids, faults = to_ids(chunk.get(field) or [""] * len(chunk))
    for row, fault in faults.items():
        raise CowatchError(f"{chunk.where(row)}: {field} {fault}")
    return ids


def _numbers(chunk: TableChunk, field: str) -> Floats:
    cells = chunk.get(field) or []
    numbers = to_times(cells) if field == "as_of" else to_numbers(cells)
    for row in np.flatnonzero(~np.isfinite(numbers)).tolist():
        kind = "a time in epoch seconds or ISO 8601" if field == "as_of" else "a number"
        raise CowatchError(f"{chunk.where(row)}: {field} is {cells[row]!r:.80}, not {kind}")
    return numbers
