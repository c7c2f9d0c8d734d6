"""Where things lie in a state folder: DIR/layout-1/shard-0-of-1/7.snapshot.

A layout is one set of shards. The one with the highest number counts, so a single rename replaces them all.
"""

import errno
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from stream_app.errors import CowatchError

PRIVATE_FOLDER = 0o700
PRIVATE_FILE = 0o600
TEMPORARY = ".tmp"  # ends the name of whatever is not yet committed


def layouts(folder: Path) -> dict[int, Path]:
    return _numbered(folder, r"layout-([0-9]+)")


def layout_path(folder: Path, number: int) -> Path:
    return folder / f"layout-{number}"


def shard_path(layout: Path, shard: int, count: int) -> Path:
    return layout / f"shard-{shard}-of-{count}"


def snapshot_path(shard: Path, version: str) -> Path:
    return shard / f"{version}.snapshot"


def snapshot_files(shard: Path) -> dict[int, Path]:
    """By version, oldest first."""
    return _numbered(shard, r"([0-9]+)\.snapshot")


def shard_folders(folder: Path) -> list[Path]:
    """Those of the current layout, by shard; none if nothing was ever written here."""
    while found := layouts(folder):
        layout = found[max(found)]
        count = max(_numbered(layout, r"shard-[0-9]+-of-([0-9]+)"), default=1)
        shards = [shard_path(layout, shard, count) for shard in range(count)]
        missing = next((shard for shard in shards if not shard.is_dir()), None)
        if missing is None:
            return shards
        if layouts(folder) == found:  # else it was replaced while we looked
            raise CowatchError(f"{missing} is missing: restore it from a backup, or start in an empty folder")
    return []


def shard_count(folder: Path) -> int:
    """0 if nothing was ever written here."""
    return len(shard_folders(folder))


def holds_model(folder: Path) -> bool:
    """Whether there is any snapshot, damaged or not."""
    return any(map(snapshot_files, shard_folders(folder)))


def stage_layout(folder: Path) -> Path:
    return Path(tempfile.mkdtemp(TEMPORARY, "layout-", folder))


def create_layout(layout: Path, shards: int) -> None:
    """One without snapshots."""
    staging = stage_layout(layout.parent)
    for shard in range(shards):
        shard_path(staging, shard, shards).mkdir(PRIVATE_FOLDER)
    sync_folder(staging)
    commit(staging, layout)


def commit_layout(staging: Path) -> None:
    sync_folder(staging)
    number = max(layouts(staging.parent), default=0) + 1
    commit(staging, layout_path(staging.parent, number))


def remove_other_layouts(folder: Path) -> None:
    *replaced, _ = layouts(folder).values()
    for layout in (*replaced, *folder.glob(f"layout-*{TEMPORARY}")):
        shutil.rmtree(layout, ignore_errors=True)


def private(path: str, flags: int) -> int:
    """An opener for `open`, of files that only their owner can read."""
    return os.open(path, flags, PRIVATE_FILE)


def commit(temporary: Path, path: Path) -> None:
    """Give a flushed file or folder its name, in a way that survives a power cut."""
    temporary.replace(path)
    sync_folder(path.parent)


def replace_file(path: Path, data: bytes) -> None:
    """Write a small file atomically. The caller keeps other writers of it out."""
    with open(path.with_suffix(TEMPORARY), "wb", opener=private) as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    commit(Path(file.name), path)


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def is_full(error: OSError) -> bool:
    """Whether it is for want of room: on the disk, in a quota, or under `ulimit -f`."""
    return error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def reporting(failure: str) -> Iterator[None]:
    """Turn a full disk, and the like, into a line that says what failed."""
    try:
        yield
    except OSError as error:
        raise CowatchError(f"{failure}: {error.strerror or error}") from error


def _numbered(folder: Path, pattern: str) -> dict[int, Path]:
    try:
        matches = [(re.fullmatch(pattern, path.name), path) for path in folder.iterdir()]
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise CowatchError(f"cannot read the state in {folder}: {error.strerror}") from error
    return dict(sorted((int(match[1]), path) for match, path in matches if match))
