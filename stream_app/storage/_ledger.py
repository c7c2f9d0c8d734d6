"""The counters that all writers of a state folder share, and the locks between those writers."""

import fcntl
import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from typing import BinaryIO

import msgspec

from stream_app.errors import CowatchError
from stream_app.storage._folder import private, replace_file, shard_folders, snapshot_files

log = logging.getLogger(__name__)

FILE = "ledger.json"
PATIENCE = 30.0  # seconds; the ledger is held for a rename or two, so its holder must by then be stuck
POLL = 0.005  # seconds between two tries of a lock
# Lists name a version before it is saved. To a lost ledger those are unknown, so we leap well past them.
LEAP = 1000


class Ledger(msgspec.Struct):
    version: int  # the last one given out, to any shard
    epochs: dict[int, int]  # by shard: a number that rises with each writer. Only the last may commit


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


def is_at(file: BinaryIO, path: Path) -> bool:
    """False once the open file has been deleted or replaced."""
    try:
        return os.path.samestat(os.fstat(file.fileno()), path.stat())
    except OSError:  # on a network file system, a deleted file's handle goes stale
        return False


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
    with open_lock(folder / "ledger.lock") as lock:
        if not try_lock(lock, PATIENCE):
            raise CowatchError(f"another process has held {lock.name} for {PATIENCE:.0f} s: is it suspended?")
        stored = read_ledger(folder)
        ledger = deepcopy(stored)
        _catch_up(folder, ledger)
        yield ledger
        if ledger != stored:
            replace_file(folder / FILE, msgspec.json.encode(ledger))


def read_ledger(folder: Path) -> Ledger:
    """A blank one if it is missing or damaged."""
    try:
        return msgspec.json.decode((folder / FILE).read_bytes(), type=Ledger)
    except (FileNotFoundError, msgspec.MsgspecError, UnicodeDecodeError):
        return Ledger(0, {})


def _catch_up(folder: Path, ledger: Ledger) -> None:
    """A ledger that was lost, or backed up before the snapshots, would number new ones below the old."""
    saved = max((version for shard in shard_folders(folder) for version in snapshot_files(shard)), default=0)
    if saved > ledger.version:
        ledger.version = saved + LEAP
        log.warning("the ledger of %s is lost or out of date: versions go on from %d", folder, ledger.version)
