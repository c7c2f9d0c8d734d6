"""The counters that all writers of a state folder share, and the locks between those writers."""

import fcntl
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import msgspec

from stream_app.errors import CowatchError
from stream_app.storage._folder import private, replace_file, shard_folders, snapshot_files

log = logging.getLogger(__name__)

PATIENCE = 30.0  # seconds; the ledger is held for a rename or two, so its holder must by then be stuck
POLL = 0.005  # seconds between two tries of a lock
# Lists name a version before it is saved. To a lost ledger those are unknown, so we leap well past them.
LEAP = 1000


class Ledger(msgspec.Struct):
    version: int  # the last one given out, to any shard
    epochs: dict[int, int]  # by shard: how many writers it has had. Only the last may commit


def try_lock(file: BinaryIO, seconds: float) -> bool:
    """Lock the file until it is closed or this process dies."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() >= deadline:
                return False
            time.sleep(POLL)
        else:
            return True


@contextmanager
def open_lock(path: Path) -> Iterator[BinaryIO]:
    with open(path, "ab", opener=private) as file:
        try:
            yield file
        finally:
            fcntl.flock(file, fcntl.LOCK_UN)  # a child forked just now may still hold a copy of the file


@contextmanager
def hold_ledger(folder: Path) -> Iterator[Ledger]:
    """Keep all other writers out, and store what the caller changed."""
    path = folder / "ledger.json"
    with open_lock(folder / "ledger.lock") as lock:
        if not try_lock(lock, PATIENCE):
            raise CowatchError(f"another process has held {lock.name} for {PATIENCE:.0f} s: is it suspended?")
        stored = path.read_bytes() if path.exists() else b""
        try:
            ledger = msgspec.json.decode(stored, type=Ledger)
        except (msgspec.MsgspecError, UnicodeDecodeError):
            ledger = Ledger(0, {})
        _catch_up(folder, ledger)
        yield ledger
        if (changed := msgspec.json.encode(ledger)) != stored:
            replace_file(path, changed)


def _catch_up(folder: Path, ledger: Ledger) -> None:
    """A ledger that was lost, or backed up before the snapshots, would number new ones below the old."""
    saved = max((version for shard in shard_folders(folder) for version in snapshot_files(shard)), default=0)
    if saved > ledger.version:
        ledger.version = saved + LEAP
        log.warning("the ledger of %s is lost or out of date: versions go on from %d", folder, ledger.version)
