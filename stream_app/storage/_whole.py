"""Replacing all shards of a state folder at once: after a replay, or to change their number."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from stream_app.errors import CowatchError
from stream_app.storage import _folder
from stream_app.storage._format import Snapshot
from stream_app.storage._store import Store

if TYPE_CHECKING:
    from stream_app.engine import Engine


@dataclass(frozen=True)
class WholeState:
    """A state folder with every shard locked."""

    folder: Path
    stores: list[Store]

    def replace(self, shards: "Iterable[tuple[Engine, dict[str, Any]]]") -> list[Snapshot]:
        """Put these engines, each with its position, in place of all that the folder holds.

        A crash leaves either the old shards or the new. `stores` are fenced afterwards.
        """
        with _folder.reporting(f"nothing was saved in {self.folder}"):
            staging = _folder.stage_layout(self.folder)
            try:
                saved = [self._write(staging, shard, *contents) for shard, contents in enumerate(shards)]
                if not saved:
                    raise ValueError("a state has at least one shard")
                for shard in range(len(saved)):
                    (staging / str(shard)).rename(_folder.shard_path(staging, shard, len(saved)))
                with self.stores[0].fence():
                    _folder.commit_layout(staging)
                    _folder.remove_other_layouts(self.folder)
            finally:
                shutil.rmtree(staging, ignore_errors=True)
        return saved

    def _write(self, staging: Path, shard: int, engine: "Engine", position: dict[str, Any]) -> Snapshot:
        from stream_app.storage._contents import write_engine

        snapshot = msgspec.structs.replace(self.stores[0].describe(engine, position), shard=shard)
        path = _folder.snapshot_path(staging / str(shard), snapshot.version)
        path.parent.mkdir(_folder.PRIVATE_FOLDER)
        with open(path, "xb", opener=_folder.private) as file:
            write_engine(file, snapshot, engine)
            os.fsync(file.fileno())
        _folder.sync_folder(path.parent)
        return msgspec.structs.replace(snapshot, size=path.stat().st_size)


@contextmanager
def take_over(folder: Path, *, overwrite: bool = False) -> Iterator[WholeState]:
    """Lock every shard. Refuses at once if a worker runs, or if there is a model and not `overwrite`."""
    count = _folder.shard_count(folder) or 1
    with ExitStack() as stack:
        stores = [stack.enter_context(Store(folder, shard, shards=count).lock()) for shard in range(count)]
        if not overwrite and _folder.holds_model(folder):
            raise CowatchError(
                f"{folder} already holds a model: name an empty folder, or pass --overwrite (overwrite=True)"
            )
        yield WholeState(folder, stores)
