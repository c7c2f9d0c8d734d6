"""Reading a state folder. It takes no lock, and works while others write, prune and reshard."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from stream_app.errors import CowatchError
from stream_app.settings import Settings
from stream_app.storage._erasures import apply_erasures, read_erasures
from stream_app.storage._folder import shard_folders, snapshot_files
from stream_app.storage._format import DamagedError, Snapshot, SnapshotReader

if TYPE_CHECKING:
    from stream_app.engine import Engine

log = logging.getLogger(__name__)


def load_shards(
    folder: str | Path, version: str | int | None = None, settings: Settings | None = None
) -> "list[Engine]":
    """The saved engines, with the model's settings as saved and the rest from `settings`.

    A `version` belongs to one shard. The others are given as they stood when it was taken.
    """
    folder = Path(folder).expanduser()
    with _open_shards(folder, version) as readers:
        return [restore(folder, reader, settings or Settings(), as_saved=True) for reader in readers]


def defer_load(stack: ExitStack, folder: Path, shard: int) -> "Callable[[], Engine | None]":
    """A function that loads the shard as it is now, whatever is saved or erased before `stack` closes."""
    reader, erasures = open_snapshot(stack, shard_folders(folder)[shard], None), read_erasures(folder)

    def load() -> "Engine | None":
        if reader is None:
            return None
        engine = _engine_in(reader, Settings(), as_saved=True)
        for erasure in erasures:
            engine.erase(*erasure)
        return engine

    return load


def describe_shards(folder: Path, version: str | int | None = None) -> list[Snapshot]:
    """The snapshots that `load_shards` would load, verified."""
    with _open_shards(folder, version) as readers:
        return [reader.snapshot for reader in readers]


def saved_publishers(folder: Path) -> list[str]:
    """Those of the newest snapshots, without loading them."""
    from stream_app.engine import Engine
    from stream_app.storage._contents import read_contents

    with _open_shards(folder, None) as readers:
        return sorted(
            name for reader in readers for name in Engine.saved_publishers(read_contents(reader)[0])
        )


def kept_versions(folder: Path) -> list[Snapshot]:
    """Those of all shards, oldest first. It reads only their indexes, so it is cheap enough to poll."""
    shards = shard_folders(folder)
    kept = [snapshot for shard in shards for snapshot in list_snapshots(shard)]
    if shard_folders(folder) != shards:
        return kept_versions(folder)  # resharded while we read
    return sorted(kept, key=lambda snapshot: (snapshot.time, int(snapshot.version)))


def list_snapshots(shard: Path) -> list[Snapshot]:
    """Oldest first, without those whose index is damaged."""
    snapshots, files = [], snapshot_files(shard)
    for path in files.values():
        try:
            with path.open("rb") as file:
                snapshots.append(SnapshotReader(file).snapshot)
        except FileNotFoundError:
            if snapshot_files(shard) != files:
                return list_snapshots(shard)  # pruned since we listed it, so there is a newer one
        except DamagedError as error:
            _warn_once(str(error))
    return snapshots


def open_snapshot(stack: ExitStack, shard: Path, version: str | int | None) -> SnapshotReader | None:
    """That version or the newest good one, verified; None if the shard has never been saved.

    The file stays readable until `stack` closes, even if it is pruned meanwhile.
    """
    tried: set[Path] = set()
    damage: list[DamagedError] = []
    while untried := [
        path
        for number, path in snapshot_files(shard).items()
        if path not in tried and (version is None or str(number) == str(version))
    ]:
        tried.add(untried[-1])
        try:
            reader = SnapshotReader(stack.enter_context(untried[-1].open("rb")))
            reader.verify()
        except FileNotFoundError:
            continue  # pruned since we listed it, so there is a newer one
        except DamagedError as error:
            damage.append(error)
            continue
        for cause in damage:
            log.warning("%s; falling back to version %s", cause, reader.snapshot.version)
        return reader
    if version is not None:
        raise damage[0] if damage else _not_kept(version)
    if damage:
        raise CowatchError(
            f"{damage[0]}, and no good snapshot is left: restore a backup, or start in an empty folder"
        )
    return None


def restore(folder: Path, reader: SnapshotReader, settings: Settings, *, as_saved: bool) -> "Engine":
    engine = _engine_in(reader, settings, as_saved=as_saved)
    apply_erasures(folder, engine)
    return engine


def _engine_in(reader: SnapshotReader, settings: Settings, *, as_saved: bool) -> "Engine":
    from stream_app.engine import Engine  # slow to import, and `status` has no use for it
    from stream_app.storage._contents import read_contents

    meta, arrays = read_contents(reader)
    engine = Engine.restore(Engine.saved_settings(meta, settings) if as_saved else settings, meta, arrays)
    engine.version = reader.snapshot.version
    return engine


@contextmanager
def _open_shards(folder: Path, version: str | int | None) -> Iterator[list[SnapshotReader]]:
    while True:
        shards = shard_folders(folder)
        with ExitStack() as stack:
            wanted = dict.fromkeys(shards) if version is None else _versions_at(shards, str(version))
            readers = [reader for shard in wanted if (reader := open_snapshot(stack, shard, wanted[shard]))]
            if shard_folders(folder) != shards:
                continue  # resharded while we read
            if not readers:
                raise CowatchError(f"{folder} holds no saved model: `cowatch replay --state` makes one")
            yield readers
            return


def _versions_at(shards: list[Path], version: str) -> dict[Path, str]:
    """The version of each shard at the time when `version` was taken."""
    named = {shard: version for shard in shards if version in map(str, snapshot_files(shard))}
    kept = {shard: list_snapshots(shard) for shard in shards}
    times = [snapshot.time for shard in named for snapshot in kept[shard] if snapshot.version == version]
    if not named and any(kept.values()):
        raise _not_kept(version)
    if not times:
        return named  # damaged, or there is no model at all: the caller finds out which
    for shard, snapshots in kept.items():
        if snapshots and shard not in named:
            earlier = [snapshot for snapshot in snapshots if snapshot.time <= times[0]]
            named[shard] = (earlier[-1] if earlier else snapshots[0]).version
    return dict(sorted(named.items(), key=lambda item: shards.index(item[0])))


@lru_cache(maxsize=256)
def _warn_once(message: str) -> None:
    """Servers poll the list of snapshots, and would repeat themselves."""
    log.warning("%s", message)


def _not_kept(version: str | int) -> CowatchError:
    return CowatchError(f"version {version} is not kept: `cowatch versions` lists those that are")
