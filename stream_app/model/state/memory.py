"""The arrays that hold a shard's model; walker_ext/state/tables.pxd gives their layout."""

import errno
import mmap
import resource
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

import walker_ext.state.slots as kernel
from stream_app.errors import CowatchError
from stream_app.model.ids import Slots
from stream_app.model.state.lock import FairLock
from stream_app.settings import Limits, Settings
from walker_ext.embeddings.walks import CHOICE, ROW
from walker_ext.ranking.search import PopularSearch
from walker_ext.state import blocks, tables
from walker_ext.state.attributes import AttributeIndex
from walker_ext.state.blocks import HEAP_UNIT
from walker_ext.state.tables import PublisherRow, VideoRow

Array = NDArray[Any]

LEARNED = ("inputs", "outputs", "rates", "negative_counts", "biases")  # by video, for the embeddings
_MAX_HEAP_UNITS = 2**32 - 1
# Bytes of address space for all the rows of one, at their longest. A video's links come on top.
_HEAP_PER_VIDEO, _HEAP_PER_VIEWER, _HEAP_PER_PUBLISHER = 2**14, 20_000, 2**17
_LEAST_HEAP = 2**27
_GROWTH = 12  # the blocks that a row has outgrown add up to this many times its size
_MOST_LEFT_BEHIND = 2**31  # bytes of those, from one full queue of plays
_HEAP_FULL = 0.95  # the rest is for what is written between two checks
_QUEUED_PLAYS = 2**17  # more than this between two ticks are counted early
_FIRST_BUCKETS = 256
_HUGE_PAGE = 2**21
_BYTES_AT_ONCE = 2**24
_NO_RESERVE = 0x4000 if sys.platform == "linux" else 0  # MAP_NORESERVE, which Python names from 3.13
_SLACK = 1 / 16  # the part of the heap that may be free blocks before it is packed
_LEAST_GAIN = 2**21  # units; fewer are not worth packing for


class ArrayType(NamedTuple):
    dtype: DTypeLike
    reserved: Callable[[Limits], int] | None  # entries; the heap's follow from more than the limits
    used: Callable[[np.void], int]  # of those, by the header; a snapshot holds only these
    shape: Callable[[int], tuple[int, ...]] = lambda _: ()  # of an entry, by the embeddings' dimensions


def _fixed(dtype: DTypeLike, length: int) -> ArrayType:
    return ArrayType(dtype, lambda _: length, lambda _: length)


def _by_slot(table: str, dtype: DTypeLike, count: str = "used") -> ArrayType:
    return ArrayType(dtype, lambda limits: getattr(limits, table), lambda header: header[table][count])


def _buckets(table: str) -> ArrayType:
    return ArrayType(
        np.uint64,
        lambda limits: 4 * getattr(limits, table) + _FIRST_BUCKETS,
        lambda header: header[table]["mask"] + 1,
    )


_VECTORS = _by_slot("videos", np.float32)._replace(shape=lambda dimensions: (dimensions,))
ARRAYS = {
    "header": _fixed(tables.HEADER, 1),
    "heap": ArrayType(np.uint8, None, itemgetter("heap_top"), lambda _: (HEAP_UNIT,)),
    "publishers": ArrayType(tables.PUBLISHER, attrgetter("publishers"), itemgetter("publishers")),
    "videos": _by_slot("videos", tables.VIDEO),
    "viewers": _by_slot("viewers", tables.VIEWER),
    "video_buckets": _buckets("videos"),
    "viewer_buckets": _buckets("viewers"),
    "free_videos": _by_slot("videos", np.int32, "free"),
    "free_viewers": _by_slot("viewers", np.int32, "free"),
    "plays": ArrayType(tables.PLAY, lambda _: _QUEUED_PLAYS, itemgetter("plays")),
    "due": ArrayType(np.int32, attrgetter("videos"), itemgetter("due")),
    "active": ArrayType(np.int32, attrgetter("publishers"), itemgetter("active")),
    "walk_rows": _by_slot("videos", ROW),
    "walk_choices": ArrayType(
        CHOICE,
        lambda limits: limits.videos * tables.CHOICES_PER_VIDEO,
        lambda header: header["videos"]["used"] * tables.CHOICES_PER_VIDEO,
    ),
    "inputs": _VECTORS,
    "outputs": _VECTORS,
    "rates": _VECTORS._replace(shape=lambda _: (2,)),
    "negative_counts": _by_slot("videos", np.int32),
    "biases": _by_slot("videos", np.float32),
}


def reserve(shape: int | tuple[int, ...], dtype: DTypeLike) -> Array:
    """Zeros that take memory only where written, so a table can be as long as its limit and never move."""
    count = int(np.prod(shape))
    size = max(count * np.dtype(dtype).itemsize, 1)
    try:
        pages = mmap.mmap(-1, size, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _NO_RESERVE)
    except OSError as error:
        if error.errno != errno.ENOMEM:
            raise
        raise CowatchError(_why_not_reserved(size)) from error
    if size > 2 * _HUGE_PAGE and hasattr(mmap, "MADV_HUGEPAGE"):
        with suppress(OSError):  # a kernel without huge pages
            pages.madvise(mmap.MADV_HUGEPAGE, _HUGE_PAGE)  # a small model stays within the first
    return np.ndarray(shape, dtype, pages)


def _why_not_reserved(size: int) -> str:
    caps = {"-v": resource.RLIMIT_AS, "-d": resource.RLIMIT_DATA}
    causes = [
        f"`ulimit {flag}` allows {allowed / 2**30:.1f} GiB: raise it"
        for flag, cap in caps.items()
        if (allowed := resource.getrlimit(cap)[0]) != resource.RLIM_INFINITY
    ]
    return (
        f"cannot reserve another {size / 2**30:.1f} GiB of address space for the model, which takes memory "
        f"only as it fills. {causes[0] if causes else 'Allow overcommit (vm.overcommit_memory = 0)'}, "
        "or lower limits.videos, limits.viewers and limits.publishers"
    )


def _heap_units(settings: Settings) -> int:
    """Room for every row at its longest, and for the free blocks that growing rows leave behind."""
    limits, link = settings.limits, tables.ROW_TYPES["videos"][VideoRow.LINKS]
    most_links = max(settings.model_for(name).max_links for name in ["", *settings.publishers])
    rows = (
        limits.videos * (_HEAP_PER_VIDEO + most_links * (link.head.itemsize + link.tail.itemsize))
        + limits.viewers * _HEAP_PER_VIEWER
        + limits.publishers * _HEAP_PER_PUBLISHER
    )
    left_behind = min(_GROWTH * rows, _MOST_LEFT_BEHIND)
    return min((_LEAST_HEAP + rows + rows // 4 + left_behind) // HEAP_UNIT, _MAX_HEAP_UNITS)


def slices(length: int, size: int) -> Iterator[slice]:
    """For work under the lock, which readers get between two slices."""
    return (slice(start, min(start + size, length)) for start in range(0, length, size))


class Prefixed(Mapping[str, Array]):
    """Those of a snapshot's arrays whose names begin alike. It reads none before it is asked for."""

    def __init__(self, arrays: Mapping[str, Array], prefix: str) -> None:
        self._arrays = arrays
        self._prefix = prefix

    def __getitem__(self, name: str) -> Array:
        return self._arrays[self._prefix + name]

    def __iter__(self) -> Iterator[str]:
        return (name.removeprefix(self._prefix) for name in self._arrays if name.startswith(self._prefix))

    def __len__(self) -> int:
        return sum(1 for _ in self)


class Memory:
    """The tables, the heap of rows, and the lock that a change of any row is made under."""

    def __init__(self, settings: Settings, dimensions: int) -> None:
        limits = settings.limits
        self.lock = FairLock()
        self.arrays = {
            name: reserve(
                (
                    array.reserved(limits) if array.reserved else _heap_units(settings),
                    *array.shape(dimensions),
                ),
                array.dtype,
            )
            for name, array in ARRAYS.items()
        }
        self.header = self.arrays["header"][0]
        self.publishers, self.videos, self.viewers = (
            self.arrays[name] for name in ("publishers", "videos", "viewers")
        )
        self.header["heap_top"] = 1  # so that 0 can mean no block
        for name, limit in ("videos", limits.videos), ("viewers", limits.viewers):
            self.header[name]["limit"], self.header[name]["mask"] = limit, _FIRST_BUCKETS - 1
        self.tables = tables.Tables(self.arrays)
        # These follow from the tables, and so are not saved.
        self.attributes = AttributeIndex(self.tables)
        self.popular = PopularSearch(self.attributes)

    def used(self, table: str) -> Array:
        """The records of "videos" or "viewers" that were ever handed out. A free one has publisher -1."""
        return self.arrays[table][: self.header[table]["used"]]

    def room(self, table: str) -> int:
        counts = self.header[table]
        return int(counts["limit"] - counts["used"] + counts["free"])

    def read_row(self, slot: int, kind: VideoRow | PublisherRow) -> Slots:
        """A copy of a video's or a publisher's row of slots."""
        return np.frombuffer(kernel.read_row(self.tables, slot, kind)[0], np.int32)

    def read_weights(self, video: int, kind: VideoRow) -> dict[int, float]:
        """A row of slots with a float for each."""
        slots, weights = kernel.read_row(self.tables, video, kind)
        return dict(zip(memoryview(slots).cast("i"), memoryview(weights).cast("f"), strict=True))

    def row_lengths(self, videos: Slots, kind: int) -> NDArray[np.uint32]:
        return self.videos["rows"][videos, kind, 1]

    def read_rows(self, videos: Slots, kind: int) -> tuple[Slots, NDArray[np.uint32]]:
        """Those videos' rows of slots, one after another, and their lengths."""
        lengths = self.row_lengths(videos, kind)
        joined = np.empty(lengths.sum(), np.int32)
        kernel.gather_rows(self.tables, videos, kind, joined)
        return joined, lengths

    def pack_if_sparse(self) -> None:
        """Rows grow through ever larger blocks, and leave small ones that nobody may want. O(heap)."""
        top = self.tables.heap_top
        if self.tables.heap_free < max(_LEAST_GAIN, _SLACK * top):
            self._check_heap()
            return
        with self.lock:
            self.header["heap_top"], self.header["heap_free"], self.header["free_blocks"] = 1, 0, 0
            self.take_rows(self, self._used_publishers(), self.used("videos"), self.used("viewers"))
        pages, first = self.arrays["heap"].base, self.tables.heap_top * HEAP_UNIT
        boundary = first + -first % mmap.PAGESIZE
        self.arrays["heap"].reshape(-1)[first:boundary] = 0
        pages.madvise(mmap.MADV_DONTNEED, boundary, top * HEAP_UNIT)  # type: ignore[union-attr]

    def take_rows(self, source: "Memory", publishers: Array, videos: Array, viewers: Array) -> None:
        """Copy these records' rows from the source's heap to the top of this one, and point them there."""
        columns = [
            (records["rows"][:, kind], row.head.itemsize + row.tail.itemsize)
            for table, records in (("publishers", publishers), ("videos", videos), ("viewers", viewers))
            for kind, row in tables.ROW_TYPES[table].items()
        ]  # each is [record, (at, length)], with the bytes of an element
        filled = [spans[:, 1] > 0 for spans, _ in columns]
        at = np.concatenate([spans[rows, 0] for (spans, _), rows in zip(columns, filled, strict=True)])
        units = np.empty_like(at)
        ends = np.cumsum([np.count_nonzero(rows) for rows in filled])[:-1]
        for (spans, width), rows, out in zip(columns, filled, np.split(units, ends), strict=True):
            blocks.measure_blocks(spans[rows, 1], width, out)
        order = at.argsort()
        units, top = units[order], np.uint32(self.tables.heap_top)
        blocks.move_blocks(source.tables, self.tables, at[order], units)
        at[order] = top + units.cumsum(dtype=np.uint32) - units
        for (spans, _), rows, moved in zip(columns, filled, np.split(at, ends), strict=True):
            spans[rows, 0] = moved

    def state(self) -> dict[str, NDArray[np.uint8]]:
        """The used part of each array, as bytes."""
        return {
            name: self.arrays[name][: array.used(self.header)].reshape(-1).view(np.uint8)
            for name, array in ARRAYS.items()
        }

    def restore(self, saved: Mapping[str, Array]) -> None:
        """From what `state` gave. An array that was not saved stays zeros."""
        limits = {table: int(self.header[table]["limit"]) for table in ("videos", "viewers")}
        self._load("header", saved)
        for table, limit in (*limits.items(), ("publishers", len(self.publishers))):
            counts = self.header[table]
            needs = counts if table == "publishers" else counts["used"]
            if needs > limit:
                raise CowatchError(f"the saved model needs limits.{table} to be {needs} or more, not {limit}")
        self._check_heap()
        for name in saved.keys() - {"header"}:
            self._load(name, saved)
        for table, limit in limits.items():
            self.header[table]["limit"] = limit
        for publisher in range(self.header["publishers"]):
            self.index_publisher(publisher)

    def index_publisher(self, slot: int) -> None:
        """For one whose rows were restored, or copied from another shard."""
        self.attributes.add_all(np.sort(self.read_row(slot, PublisherRow.MEMBERS)))
        self.popular.measure_members(slot)

    def _check_heap(self) -> None:
        units = len(self.arrays["heap"])
        if self.tables.heap_top > _HEAP_FULL * units:
            way = "lower [limits], or add shards" if units == _MAX_HEAP_UNITS else "raise limits.videos"
            raise CowatchError(
                f"the model has outgrown {_HEAP_FULL * units * HEAP_UNIT / 2**30:.1f} GiB: {way}"
            )

    def _load(self, name: str, saved: Mapping[str, Array]) -> None:
        """Each look-up maps the file anew, so only a slice of it is resident at a time."""
        target = self.arrays[name].reshape(-1).view(np.uint8)[: len(saved[name])]
        for part in slices(len(target), _BYTES_AT_ONCE):
            target[part] = saved[name][part]

    def _used_publishers(self) -> Array:
        return self.publishers[: self.header["publishers"]]
