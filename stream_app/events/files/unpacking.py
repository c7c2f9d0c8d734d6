"""Compressed files, unpacked as they are read, and refused if they unpack beyond all reason."""

import bz2
import gzip
import io
import lzma
import re
import sys
import zipfile
import zlib
from collections import deque
from collections.abc import Callable
from typing import IO, Any, cast

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

DAMAGE = (EOFError, OSError, zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile)
MAX_RATIO = 200  # real logs shrink to between a third and a fiftieth
FREE_BYTES = 32 << 20  # for which a file may stay beyond that ratio
PIECE = 1 << 16  # bytes
INPUT_BUFFER = 1 << 17  # bytes that a decompressor may have taken from the file and not yet unpacked


def unpack(packed: IO[bytes], open_member: Callable[[zipfile.ZipFile], IO[bytes]]) -> IO[bytes]:
    """Compression is told by the first bytes, since a pipe has no suffix. Reading raises one of DAMAGE."""
    magic = packed.read(6)
    packed.seek(0)
    unpacked: Any
    if magic.startswith(b"\x1f\x8b"):
        unpacked = gzip.open(packed)  # noqa: SIM115
    elif re.match(rb"BZh\d(1A|\x17r)", magic):
        unpacked = bz2.open(packed)  # noqa: SIM115
    elif magic == b"\xfd7zXZ\0":
        unpacked = lzma.open(packed)  # noqa: SIM115
    elif magic.startswith(b"\x28\xb5\x2f\xfd"):
        unpacked = zstd.open(packed)
    elif magic.startswith(b"PK\3\4"):
        unpacked = open_member(zipfile.ZipFile(packed))
    else:
        return packed
    return cast(IO[bytes], io.BufferedReader(_Bounded(unpacked, packed), PIECE))


class _Bounded(io.RawIOBase):
    def __init__(self, unpacked: IO[bytes], packed: IO[bytes]) -> None:
        self._unpacked, self._packed = unpacked, packed
        self._ahead: deque[bytes] = deque()
        self._size = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._ahead:
            self._read_ahead()
        piece = self._ahead.popleft() if self._ahead else b""
        if len(piece) > len(buffer):
            self._ahead.appendleft(piece[len(buffer) :])
            piece = piece[: len(buffer)]
        buffer[: len(piece)] = piece
        return len(piece)

    def close(self) -> None:
        self._unpacked.close()
        super().close()

    def _read_ahead(self) -> None:
        """One piece, or more while the ratio is too high, so that a refusal comes before the slow parsing."""
        while piece := self._unpacked.read(PIECE):
            self._ahead.append(piece)
            self._size += len(piece)
            if self._size <= MAX_RATIO * (self._packed.tell() - INPUT_BUFFER):
                return
            if len(self._ahead) * PIECE > FREE_BYTES:
                raise OSError(
                    f"it unpacks to over {MAX_RATIO} times its size. If that is right, unpack it first"
                )
