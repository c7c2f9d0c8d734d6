"""The record of a list that a viewer was shown."""

import fcntl
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import filterfalse
from pathlib import Path
from typing import Annotated, BinaryIO, Literal

import msgspec
from msgspec import Meta

from stream_app.events.schema import DEFAULT_PUBLISHER, MAX_SHOWN
from stream_app.events.values import MAX_ID_LENGTH
from stream_app.messages import join_key
from stream_app.model.ids import hash_id
from stream_app.storage import Erasure

IMPRESSIONS_FILE = "impressions.jsonl"  # in the state folder, unless `serve` is told of another

Id = Annotated[str, Meta(min_length=1, max_length=MAX_ID_LENGTH)]


class Impression(msgspec.Struct, frozen=True, kw_only=True, gc=False):
    """A list that was shown to a viewer in an experiment. It is also a valid `impression` event."""

    type: Literal["impression"] = "impression"
    experiment: Id
    variant: Id
    publisher_id: Id = DEFAULT_PUBLISHER
    viewer_id: Id
    timestamp: Annotated[float, Meta(ge=0, le=1e11, description="Epoch seconds.")]
    videos: Annotated[list[Id], Meta(max_length=MAX_SHOWN, description="As shown, first to last.")]
    version: str = ""  # of the model


def encode_impression(impression: Impression) -> tuple[bytes, bytes]:
    """Kafka's key, which keeps a viewer in one partition, and value."""
    return join_key(impression.publisher_id, impression.viewer_id), msgspec.json.encode(impression)


class ImpressionFile:
    """Impressions in a JSON Lines file that only its owner can read. Several processes may share it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._erased: dict[tuple[str, int | None], float] = {}  # until when, by publisher and viewer's hash
        self.write([])  # a path that cannot be written fails now, not at the first request

    def write(self, impressions: Sequence[Impression]) -> None:
        kept = list(filterfalse(self._is_erased, impressions)) if self._erased else impressions
        with self._locked() as file:
            file.write(msgspec.json.Encoder().encode_lines(kept))

    def erase(self, erasures: Iterable[Erasure]) -> int:
        """Remove their impressions, and keep them out from now on. Returns the number of lines removed.

        The file is read only if an erasure is new, and rewritten only if it has such a line.
        """
        before = dict(self._erased)
        for publisher, viewer, until in erasures:
            self._erased[publisher, viewer] = max(until, self._erased.get((publisher, viewer), until))
        if self._erased == before or not self.path.is_file():  # a pipe keeps nothing
            return 0
        try:
            with self._locked(), self.path.open("rb") as file:
                if removed := sum(map(self._is_erased_line, file)):
                    file.seek(0)
                    self._replace(filterfalse(self._is_erased_line, file))
        except OSError:
            self._erased = before  # so that the next call tries again
            raise
        return removed

    @contextmanager
    def _locked(self) -> Iterator[BinaryIO]:
        """Opened each time, so that the file can be rotated, or replaced by another process's `erase`."""
        while True:
            with open(self.path, "ab", opener=_private) as file:
                fcntl.flock(file, fcntl.LOCK_EX)
                if os.path.samestat(os.fstat(file.fileno()), self.path.stat()):  # else it was replaced
                    yield file
                    return

    def _replace(self, lines: Iterable[bytes]) -> None:
        path = self.path.resolve()
        temporary = path.with_name(f"{path.name}.tmp")
        try:
            with open(temporary, "wb", opener=_private) as file:
                file.writelines(lines)
                file.flush()
                os.fsync(file.fileno())
            owner = path.stat()
            os.chown(temporary, owner.st_uid, owner.st_gid)  # root's `erase` must not lock the server out
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)

    def _is_erased(self, shown: "Impression | _ErasableLine") -> bool:
        subjects = (shown.publisher_id, None), (shown.publisher_id, hash_id(shown.viewer_id))
        return any(shown.timestamp <= self._erased.get(each, -1.0) for each in subjects)

    def _is_erased_line(self, line: bytes) -> bool:
        try:
            return self._is_erased(_decode(line))
        except msgspec.ValidationError:
            return False  # no impression
        except (msgspec.DecodeError, UnicodeDecodeError):
            return b'"viewer_id"' in line  # cut short by a crash: of no use, and it may hold the id


class _ErasableLine(msgspec.Struct, gc=False):
    """What an erasure needs of a line."""

    viewer_id: str
    timestamp: float
    publisher_id: str = DEFAULT_PUBLISHER


_decode = msgspec.json.Decoder(_ErasableLine).decode


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
