"""One snapshot file: a preamble, the arrays, the engine's metadata, and an index of them all."""

import json
import math
import mmap
import os
import re
import struct
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, BinaryIO

import msgspec
import numpy as np
from msgspec import Meta
from numpy.typing import NDArray
from xxhash import xxh3_64, xxh3_64_intdigest

from stream_app.errors import CowatchError

FORMAT = 2  # 1 is the same, but for the layout in the metadata
MAGIC = b"COWATCH\0"
# Magic, format, and the index's offset, length and checksum; then a checksum of those. Every later format
# must start the same way, or this release could not tell it from damage.
PREAMBLE = struct.Struct("<8sQQQQ")
PREAMBLE_SIZE = PREAMBLE.size + 8
ALIGNMENT = 64  # of each array: a cache line
CHUNK = 1 << 20  # bytes hashed at a time, which then are still in the cache when they are copied
PLAIN_DTYPE = r"^[<|][biufS][1-9][0-9]*$"  # little-endian numbers and bytes, never objects

Count = Annotated[int, Meta(ge=0)]


class DamagedError(CowatchError):
    """The file is not as it was written."""


class Snapshot(msgspec.Struct, frozen=True):
    """What a snapshot says of itself."""

    version: Annotated[str, Meta(pattern=r"^[0-9]+$")]
    time: Annotated[float, Meta(ge=0, le=1e11)]  # wall clock, epoch seconds
    shard: Count
    stats: dict[str, int | float]  # the fields of the engine's Stats
    position: dict[str, Any]  # how far its writer had read; opaque here
    size: Count = 0  # bytes of the file
    format: Count = FORMAT


class _Array(msgspec.Struct, frozen=True):
    offset: Count
    dtype: Annotated[str, Meta(pattern=PLAIN_DTYPE)]
    shape: tuple[Count, ...]

    @property
    def length(self) -> int:
        return np.dtype(self.dtype).itemsize * math.prod(self.shape)


class _Index(msgspec.Struct, frozen=True):
    snapshot: Snapshot
    arrays: dict[str, _Array]
    meta_offset: Count  # the metadata runs from here to the index
    checksum: Count  # of all between the preamble and the index


def write_snapshot(
    file: BinaryIO, snapshot: Snapshot, meta: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]
) -> None:
    """Write to a new file, with no copy of any array. The caller syncs it to the disk."""
    body = xxh3_64()

    def append(data: bytes | memoryview) -> int:
        offset, view = file.tell(), memoryview(data)
        for start in range(0, len(view), CHUNK):
            body.update(view[start : start + CHUNK])
            file.write(view[start : start + CHUNK])
        return offset

    file.write(bytes(PREAMBLE_SIZE))
    places = {}
    for name, array in arrays.items():
        if not re.match(PLAIN_DTYPE, array.dtype.str):
            raise TypeError(f"a snapshot cannot hold {name}, an array of {array.dtype}")
        append(bytes(-file.tell() % ALIGNMENT))
        places[name] = _Array(append(array.ravel().view(np.uint8).data), array.dtype.str, array.shape)
    meta_offset = append(_encode(meta))
    index = _encode(_Index(snapshot, places, meta_offset, body.intdigest()))
    preamble = PREAMBLE.pack(MAGIC, FORMAT, file.tell(), len(index), xxh3_64_intdigest(index))
    file.write(index)
    file.seek(0)
    file.write(preamble + _checksum(preamble))
    file.flush()


class SnapshotReader(Mapping[str, NDArray[Any]]):
    """The arrays of an open snapshot, by name. Only the index is checked until `verify` is called.

    An array is mapped when asked for and unmapped when dropped, so copying them in turn holds one at most.
    """

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.path = Path(file.name)
        size = os.fstat(file.fileno()).st_size
        self._end, checksum = self._read_preamble(size)
        index = self._read(self._end, size - self._end)
        if xxh3_64_intdigest(index) != checksum:
            raise self._damaged("its index fails its checksum")
        self._index: _Index = self._decode(index, _Index)
        self._check_places()
        self.snapshot = msgspec.structs.replace(self._index.snapshot, size=size, format=self.format)

    def verify(self) -> None:
        """Read every byte, and raise DamagedError if one has changed."""
        body = xxh3_64()
        for offset in range(PREAMBLE_SIZE, self._end, CHUNK):
            body.update(self._read(offset, min(CHUNK, self._end - offset)))
        if body.intdigest() != self._index.checksum:
            raise self._damaged("its contents fail their checksum")

    def meta(self) -> dict[str, Any]:
        offset = self._index.meta_offset
        return self._decode(self._read(offset, self._end - offset), dict[str, Any])

    def __getitem__(self, name: str) -> NDArray[Any]:
        place = self._index.arrays[name]
        if not place.length:
            return np.empty(place.shape, place.dtype)
        slack = place.offset % mmap.ALLOCATIONGRANULARITY
        pages = mmap.mmap(
            self._file.fileno(), slack + place.length, offset=place.offset - slack, access=mmap.ACCESS_READ
        )
        return np.ndarray(place.shape, place.dtype, pages, slack)

    def __iter__(self) -> Iterator[str]:
        return iter(self._index.arrays)

    def __len__(self) -> int:
        return len(self._index.arrays)

    def _read_preamble(self, size: int) -> tuple[int, int]:
        """The index's offset and checksum."""
        preamble = self._read(0, PREAMBLE_SIZE)
        fields = preamble[: PREAMBLE.size]
        if not fields.startswith(MAGIC) or preamble != fields + _checksum(fields) or size < PREAMBLE_SIZE:
            raise self._damaged("it does not start as a snapshot does")
        _, self.format, offset, length, checksum = PREAMBLE.unpack(fields)
        if not 1 <= self.format <= FORMAT:
            raise CowatchError(
                f"{self.path} is in snapshot format {self.format}, and this release reads formats "
                f"up to {FORMAT}: upgrade cowatch"
            )
        if offset + length != size:
            raise self._damaged(f"it has {size:,} bytes, not {offset + length:,}")
        return offset, checksum

    def _check_places(self) -> None:
        if not PREAMBLE_SIZE <= self._index.meta_offset <= self._end:
            raise self._damaged("its metadata lies outside it")
        for name, place in self._index.arrays.items():
            try:
                if place.offset + place.length > self._index.meta_offset:
                    raise ValueError("it lies outside the file")
                self[name]  # numpy judges the dtype and the shape; no page is read
            except (TypeError, ValueError, OverflowError) as error:
                raise self._damaged(f"array {name!r}: {error}") from None

    def _read(self, offset: int, length: int) -> bytes:
        try:
            self._file.seek(offset)
            return self._file.read(length)
        except OSError as error:
            raise self._damaged(str(error)) from error

    def _decode(self, data: bytes, kind: Any) -> Any:
        try:
            return msgspec.convert(json.loads(data), kind)
        except (ValueError, RecursionError, msgspec.ValidationError) as error:
            raise self._damaged(str(error)) from None

    def _damaged(self, cause: str) -> DamagedError:
        return DamagedError(f"{self.path} is damaged: {cause}")


def _encode(value: Any) -> bytes:
    # Not msgspec's encoder, which writes an infinite clock as null.
    return json.dumps(msgspec.to_builtins(value), separators=(",", ":")).encode()


def _checksum(data: bytes) -> bytes:
    return xxh3_64_intdigest(data).to_bytes(8, "little")
