"""`cowatch serve`: a model on disk, with no Kafka behind it."""

import asyncio
import logging
import signal
import time
from collections.abc import Sequence
from pathlib import Path

from stream_app.engine import Engine
from stream_app.errors import CowatchError
from stream_app.events import CatalogUpdate
from stream_app.experiments import IMPRESSIONS_FILE, Impression, ImpressionFile
from stream_app.recommender import Recommender
from stream_app.serving.backend import Unavailable
from stream_app.serving.metrics import Metrics
from stream_app.serving.server import start_http
from stream_app.settings import Settings
from stream_app.storage import apply_erasures, kept_versions, load_shards, read_erasures

log = logging.getLogger(__name__)

REFRESH_SECONDS = 1.0  # how late an embargo, an expiry, an erasure or a new snapshot may take effect
MAX_UNWRITTEN = 100_000  # impressions that may wait for the disk: about 100 MB


class Standalone:
    """A `Backend` over a model that no worker feeds."""

    def __init__(self, recommender: Recommender, impressions: ImpressionFile | None = None) -> None:
        self.recommender = recommender
        self._impressions = impressions
        self._unwritten: list[Impression] = []

    def why_unready(self) -> str | None:
        return None

    def why_stalled(self) -> str | None:
        return None

    def owner(self, publisher: str) -> str | None:
        return None

    def peers(self) -> Sequence[str]:
        return ()

    async def write_events(self, messages: Sequence[tuple[bytes | None, bytes]]) -> None:
        raise CowatchError("a saved model is read-only: send events to a worker")

    async def write_catalog(self, updates: Sequence[CatalogUpdate]) -> None:
        raise CowatchError("a saved model is read-only: send catalogue records to a worker")

    async def freeze(self, publisher: str, frozen: bool) -> None:
        raise CowatchError("a saved model is read-only: send the command to a worker")

    def write_impressions(self, impressions: Sequence[Impression]) -> None:
        if self._impressions is None:
            raise CowatchError("no experiment is set, so impressions are not kept")
        if len(self._unwritten) >= MAX_UNWRITTEN:
            raise Unavailable("impressions cannot be written: the server's log has the cause")
        self._unwritten += impressions

    async def flush(self) -> None:
        """Write the impressions that wait. They are kept if that fails."""
        if self._impressions and (batch := self._unwritten[:]):
            await asyncio.to_thread(self._impressions.write, batch)
            del self._unwritten[: len(batch)]

    def refresh(self) -> None:
        """Bring the model up to date. Runs in a thread."""


class SavedState(Standalone):
    """Serves the newest snapshots of a state folder, and follows a worker that writes more."""

    def __init__(self, settings: Settings, impressions: ImpressionFile | None = None) -> None:
        super().__init__(Recommender(), impressions)
        self._settings, self._folder = settings, settings.state_folder()
        self._engines: list[Engine] = []
        self._seen: set[tuple[int, str, float]] | None = None

    def why_unready(self) -> str | None:
        return None if self._engines else "the model is loading"

    def refresh(self) -> None:
        for engine in self._engines:
            apply_erasures(self._folder, engine)
            engine.tick(time.time())  # availability windows follow the wall clock
        kept = {(snapshot.shard, snapshot.version, snapshot.time) for snapshot in kept_versions(self._folder)}
        if self._seen is None or not kept <= self._seen:
            self._seen = kept  # one that cannot be loaded is not tried again
            engines = load_shards(self._folder, settings=self._settings)
            for engine in engines:
                engine.tick(time.time())
            self.recommender = Recommender(*engines)
            self._engines = engines
            log.info("serving version %s", self.recommender.version)
        if self._impressions:
            self._impressions.erase(read_erasures(self._folder))


def impression_file(settings: Settings, path: Path | None) -> ImpressionFile | None:
    """Where impressions go: the named file, or, during an experiment, one in the state folder."""
    if path is None and settings.experiment.name:
        if not settings.state:
            raise CowatchError(
                "an experiment is set, so its impressions need a file: pass --impressions FILE"
            )
        path = settings.state_folder() / IMPRESSIONS_FILE
    return ImpressionFile(path) if path else None


async def serve(settings: Settings, backend: Standalone) -> None:
    """Serve until SIGTERM or SIGINT."""
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    http = await start_http(settings, backend, Metrics())
    try:
        await asyncio.to_thread(backend.refresh)
        print(f"ready at {http.url}", flush=True)
        await _refresh_until(backend, stop)
    finally:
        await http.close()
        await backend.flush()


async def _refresh_until(backend: Standalone, stop: asyncio.Event) -> None:
    stopping = asyncio.create_task(stop.wait())
    reported: set[str] = set()
    while not (await asyncio.wait([stopping], timeout=REFRESH_SECONDS))[0]:
        errors = set()
        for step in (backend.flush, lambda: asyncio.to_thread(backend.refresh)):
            try:
                await step()
            except (CowatchError, OSError) as error:
                errors.add(str(error))
        for message in errors - reported:
            log.warning("%s; still serving version %s", message, backend.recommender.version)
        reported = errors
