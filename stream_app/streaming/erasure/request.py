"""`cowatch erase`: looks for what to erase, tells the workers, and cleans the files that it reaches."""

import logging
import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from stream_app.errors import CowatchError
from stream_app.experiments import IMPRESSIONS_FILE
from stream_app.messages import split_key
from stream_app.model import hash_ids
from stream_app.model.ids import shard_of
from stream_app.recommender import Recommender
from stream_app.settings import Settings
from stream_app.storage import Store, holds_model, record_erasures, saved_publishers, shard_count
from stream_app.streaming.control.commands import EraseCommand, send_commands
from stream_app.streaming.erasure.disk import erase_impressions
from stream_app.streaming.kafka.cluster import Reopen, scan
from stream_app.streaming.kafka.remote import KafkaCluster
from stream_app.streaming.kafka.topics import Topics
from stream_app.streaming.tools.naming import has_run, require_workers

log = logging.getLogger(__name__)

NAMES_SHOWN = 10


@dataclass(frozen=True)
class ErasureRequest:
    publisher: str
    viewers: Sequence[str]  # none, for the whole publisher
    until: float
    offline: bool = False  # only in the state folder
    impression_files: Sequence[Path] = ()  # besides the state folder's own


def erase(settings: Settings, request: ErasureRequest) -> Iterator[str]:
    """Carry it out, and yield a line for each thing that was found or done.

    The workers are told before any file is written, so a full disk cannot stop that. A publisher that is not
    found is erased all the same, since older versions or unread events may have it, and is then an error.
    """
    folder = settings.state_folder() if request.offline or settings.state else None
    saved = folder if folder and holds_model(folder) else None
    if request.offline and not saved:
        raise CowatchError(f"{settings.state} holds no model")
    if not request.offline:
        _check_name(settings)
    hashes: list[int | None] = hash_ids(request.viewers).tolist() if request.viewers else [None]

    # Before the erasure, which would leave nothing to find.
    known = _known_publishers(settings, saved, request)
    if request.publisher in known:
        yield f"found the publisher {request.publisher}"
        if request.viewers:
            yield _look_for_viewers(saved, request)
    elif not known:
        yield f"could not check that {request.publisher} exists: no saved model or list is in reach"

    if not request.offline:
        yield _send(settings, request, hashes)
    try:
        yield from _clean_files(folder, saved, request, hashes)
        if saved and request.offline and request.publisher in known:
            yield _replace_snapshots(settings, saved, request.publisher)
    except CowatchError as error:
        told = "" if request.offline else "the workers have the command, but "
        raise CowatchError(f"{told}{error}. Run this again once that is put right") from error
    if known and request.publisher not in known:
        raise CowatchError(
            f"nothing was found to erase: there is no publisher {request.publisher!r}. "
            f"Check the id against these: {', '.join(map(repr, sorted(known)[:NAMES_SHOWN]))}"
        )


def _check_name(settings: Settings) -> None:
    if settings.name:
        require_workers(settings)
    elif not has_run(settings):  # no error: with no name it binds every trial too
        log.warning("no worker has run with no --name yet: check --broker and --name")


def _known_publishers(settings: Settings, saved: Path | None, request: ErasureRequest) -> set[str]:
    """Those of the newest snapshots, and those with a trending list, which may be newer."""
    known: set[str] = set()
    if saved:
        with suppress(CowatchError):  # a look that fails must not stop the erasure
            known.update(saved_publishers(saved))
    if not (request.offline or request.publisher in known):
        with suppress(CowatchError, Reopen, UnicodeDecodeError):
            cluster = KafkaCluster(settings)
            for trending in cluster.watermarks([Topics.of(settings).trending]).values():
                records = scan(cluster, trending, trending.starts, threading.Event())
                listed = {record.key(): record.value() is not None for record in records}
                known.update(split_key(key)[0] for key, has_list in listed.items() if key and has_list)
    return known


def _look_for_viewers(saved: Path | None, request: ErasureRequest) -> str:
    if saved is None:
        return "did not look for the viewers' trails: that needs the workers' --state"
    try:
        loaded = Store(saved, shard_of(request.publisher, shard_count(saved))).load()
    except (CowatchError, MemoryError) as error:
        return f"could not look for the viewers' trails: {error}"
    model = Recommender(loaded[0]) if loaded else Recommender()
    missing = [viewer for viewer in request.viewers if not model.history(viewer, request.publisher)]
    count = len(request.viewers)
    found = f"found the trails of {count - len(missing)} of {count} viewer(s) in the newest snapshot"
    return f"{found}, and none of {', '.join(map(repr, missing[:NAMES_SHOWN]))}" if missing else found


def _send(settings: Settings, request: ErasureRequest, hashes: Sequence[int | None]) -> str:
    topics = Topics.of(settings)
    events = KafkaCluster(settings).watermarks([topics.events]).get(topics.events)
    held = (events.id, events.ends) if events else ("", {})
    send_commands(
        settings,
        [EraseCommand(request.publisher, each, request.until, topics.events, *held) for each in hashes],
    )
    return f"sent the command to {topics.control}: workers apply it now, or when they next start"


def _clean_files(
    folder: Path | None, saved: Path | None, request: ErasureRequest, hashes: Sequence[int | None]
) -> Iterator[str]:
    if saved:
        record_erasures(saved, [(request.publisher, viewer, request.until) for viewer in hashes])
        yield f"recorded it in {saved}, so that no kept version brings it back"
    # Whatever their stamps, the lines that a file holds now are from before the erasure.
    everything = [(request.publisher, viewer, math.inf) for viewer in hashes]
    for path in [*request.impression_files, *([folder / IMPRESSIONS_FILE] if folder else [])]:
        if removed := erase_impressions(path, everything):
            yield f"removed {removed:,} impression(s) from {path}"


def _replace_snapshots(settings: Settings, folder: Path, publisher: str) -> str:
    """With no worker to let the old snapshots expire, they go now. Loading applies the erasure."""
    with Store(folder, shard_of(publisher, shard_count(folder)), settings.snapshots).lock() as store:
        if (loaded := store.load()) is None:
            return "its shard has no snapshot"
        snapshot = store.save(*loaded)
        store.discard_before(snapshot.time)
    return f"saved version {snapshot.version} without it, and deleted that shard's earlier versions"
