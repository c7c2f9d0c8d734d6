"""The writer of one shard's snapshots."""

import logging
import os
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple, Self

import msgspec

from stream_app.errors import CowatchError
from stream_app.settings import Settings, SnapshotSettings
from stream_app.storage import _folder
from stream_app.storage._folder import PRIVATE_FOLDER, TEMPORARY, reporting, shard_folders, snapshot_files
from stream_app.storage._fork import Child
from stream_app.storage._format import Snapshot
from stream_app.storage._lease import Lease
from stream_app.storage._ledger import Ledger, hold_ledger, read_ledger
from stream_app.storage._reading import list_snapshots, open_snapshot, restore
from stream_app.storage._retention import worth_keeping

if TYPE_CHECKING:
    from stream_app.engine import Engine

log = logging.getLogger(__name__)

# A busy tick changes most pages of a small model. To copy those, a fault at a time, takes longer than the
# child needs for all of it, and breaks up the huge pages. So that child gets a head start.
SMALL_BYTES, HEAD_START_SECONDS = 512 << 20, 1.0  # at most


class Saving(NamedTuple):
    """A snapshot that is being written. `wait` blocks, commits it and returns it; call it once."""

    version: str
    wait: Callable[[], Snapshot]


class Store:
    """One shard of a state folder. Writing needs `lock()`; reading does not.

    `shards` is the number that a new folder gets and that an old one must have. None takes what is there.
    """

    def __init__(
        self,
        folder: Path,
        shard: int = 0,
        settings: SnapshotSettings | None = None,
        *,
        shards: int | None = None,
    ) -> None:
        self.folder, self.shard = folder, shard
        self._settings = settings or SnapshotSettings()
        self._shards = shards
        self._lease: Lease | None = None
        self._newest: Path | None = None  # the snapshot that was last loaded or saved
        self._reserved: str | None = None  # the version that lists name and no snapshot has yet
        self._damaged: set[int] = set()

    @contextmanager
    def lock(self) -> Iterator[Self]:
        """Become the shard's only writer, or raise LockedError. A full disk is no obstacle."""
        with ExitStack() as stack:
            stack.callback(self._release)
            with reporting(f"cannot write the state in {self.folder}"):
                self.folder.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
                try:
                    with hold_ledger(self.folder) as ledger:
                        self._take_lease(stack, ledger)
                except OSError as error:
                    if not (self._lease and _folder.is_full(error)):
                        raise
            yield self

    def load(
        self, settings: Settings | None = None, version: str | int | None = None
    ) -> "tuple[Engine, dict[str, Any]] | None":
        """The engine and position of that version, or of the newest good one. None if never saved.

        Under the lock the engine is stamped, to go on; otherwise it has the snapshot's version.
        """
        with ExitStack() as stack:
            home = self._home()
            if (reader := open_snapshot(stack, home, version)) is None:
                return None
            engine = restore(self.folder, reader, settings or Settings(), as_saved=settings is None)
        if self._lease:
            if version is None:
                self._damaged = {newer for newer in snapshot_files(home) if newer > int(engine.version)}
            self._newest = reader.path
            self.stamp(engine)
        return engine, reader.snapshot.position

    def stamp(self, engine: "Engine") -> None:
        """Give the engine a version that was never used, under which it will next be saved.

        On a full disk no number can be set aside. The engine then gets the next one, and a save asks again.
        """
        with reporting(f"cannot write the state in {self.folder}"):
            try:
                self._reserve_version(engine)
            except OSError as error:
                if not _folder.is_full(error):
                    raise
                log.warning(
                    "cannot write in %s (%s): going on until there is room", self.folder, error.strerror
                )
                engine.version = str(read_ledger(self.folder).version + 1)

    def has_lost_snapshot(self) -> bool:
        """Whether the last snapshot has been deleted since it was saved or loaded. It is true once."""
        newest = self._newest
        if newest is None or os.path.exists(newest):  # noqa: PTH110  # it never raises
            return False
        self._newest = None
        return True

    def describe(self, engine: "Engine", position: dict[str, Any]) -> Snapshot:
        """What a snapshot of the engine, taken now, would say. It uses up the engine's version."""
        if engine.version != self._reserved:
            self._reserve_version(engine)
        self._reserved = None
        stats = msgspec.structs.asdict(engine.stats())
        return Snapshot(engine.version, time.time(), self.shard, stats, msgspec.to_builtins(position))

    def save(self, engine: "Engine", position: dict[str, Any]) -> Snapshot:
        """Write and commit a snapshot in this thread."""
        from stream_app.storage._contents import write_engine

        with self._temporary(engine, position) as (file, snapshot):
            write_engine(file, snapshot, engine)
            return self._commit(file, snapshot)

    def begin_save(self, engine: "Engine", position: dict[str, Any]) -> Saving:
        """Start a snapshot of the engine as it is now, which may change as soon as this returns."""
        from stream_app.storage._contents import write_engine

        with ExitStack() as stack:
            file, snapshot = stack.enter_context(self._temporary(engine, position))
            with engine.at_rest():
                child = Child(lambda: write_engine(file, snapshot, engine), file.fileno())
            pending = stack.pop_all()
        is_small = engine.table_bytes <= SMALL_BYTES
        child.lead(HEAD_START_SECONDS if is_small else 0)

        def wait() -> Snapshot:
            with pending:
                child.wait()
                return self._commit(file, snapshot)

        return Saving(snapshot.version, wait)

    def discard_before(self, cutoff: float) -> int:
        """Delete the snapshots taken before that time, once a good later one exists. Returns how many."""
        home = self._home()
        later = (int(each.version) for each in list_snapshots(home) if each.time >= cutoff)
        for first in later:
            if not (earlier := [path for version, path in snapshot_files(home).items() if version < first]):
                break
            try:
                with ExitStack() as stack:
                    open_snapshot(stack, home, first)
            except CowatchError:
                continue  # damaged, or pruned meanwhile
            with reporting(f"cannot delete snapshots in {home}"), self.fence():
                for path in earlier:
                    path.unlink(missing_ok=True)
            return len(earlier)
        return 0

    def fence(self) -> AbstractContextManager[Ledger]:
        """Raise FencedError if we are no longer the shard's writer; else nobody becomes it meanwhile."""
        return self._held_lease().fence()

    def _held_lease(self) -> Lease:
        if self._lease is None:
            raise RuntimeError("writing needs Store.lock()")
        return self._lease

    def _reserve_version(self, engine: "Engine") -> None:
        engine.version = self._reserved = str(self._held_lease().new_version())

    @contextmanager
    def _temporary(self, engine: "Engine", position: dict[str, Any]) -> Iterator[tuple[BinaryIO, Snapshot]]:
        """A file for the engine's snapshot, which is gone afterwards unless it was committed."""
        with reporting(f"no snapshot was saved in {self.folder}; those before stay"):
            snapshot = self.describe(engine, position)
            self._reserve_version(engine)  # lists from now on belong to the next snapshot
        with reporting(f"version {snapshot.version} was not saved in {self.folder}; those before it stay"):
            path = self._home() / f"{snapshot.version}{TEMPORARY}"
            try:
                with open(path, "xb", opener=_folder.private) as file:
                    yield file, snapshot
            finally:
                path.unlink(missing_ok=True)

    def _commit(self, file: BinaryIO, snapshot: Snapshot) -> Snapshot:
        """The one step that changes what a restart sees. The writing child never takes it."""
        os.fsync(file.fileno())  # not in the child: while that lives, each page that we change is copied
        home = self._home()
        path = _folder.snapshot_path(home, snapshot.version)
        with self.fence():
            _folder.commit(Path(file.name), path)
        self._newest, size = path, path.stat().st_size
        self._prune(home, int(snapshot.version))
        return msgspec.structs.replace(snapshot, size=size)

    def _prune(self, home: Path, newest: int) -> None:
        good = [snapshot for snapshot in list_snapshots(home) if int(snapshot.version) not in self._damaged]
        kept = {int(snapshot.version) for snapshot in worth_keeping(good, self._settings)}
        if newest not in kept:
            return  # the disk did not give back what we wrote, so the older ones are all that we have
        for version, path in snapshot_files(home).items():
            if version < newest and version not in kept:
                path.unlink(missing_ok=True)

    def _home(self) -> Path:
        """The shard's folder, which need not exist yet."""
        if self._lease:
            return self._lease.home
        homes = shard_folders(self.folder)
        count = len(homes) or self._shards or 1
        if self._shards not in (None, count) or self.shard >= count:
            raise CowatchError(
                f"{self.folder} holds {count} shard(s), not {self._shards or f'{self.shard + 1} or more'}: "
                "`cowatch reshard` changes their number"
            )
        first = _folder.layout_path(self.folder, 1)
        return homes[self.shard] if homes else _folder.shard_path(first, self.shard, count)

    def _take_lease(self, stack: ExitStack, ledger: Ledger) -> None:
        if not shard_folders(self.folder):
            _folder.create_layout(_folder.layout_path(self.folder, 1), self._shards or 1)
        home = self._home()
        lease = Lease(stack, home, self.shard, _folder.shard_count(self.folder), ledger)
        # What a killed writer left. Whoever replaces a layout holds every lock, so nobody is doing so.
        for temporary in home.glob(f"*{TEMPORARY}"):
            temporary.unlink()
        _folder.remove_other_layouts(self.folder)
        self._lease = lease

    def _release(self) -> None:
        self._lease = self._reserved = self._newest = None
