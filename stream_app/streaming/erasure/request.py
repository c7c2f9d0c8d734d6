"""`cowatch erase`: looks for what to erase, tells the workers, and cleans the files that it reaches."""

import logging
import math
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from stream_app.engine import Engine
from stream_app.errors import CowatchError
from stream_app.experiments import IMPRESSIONS_FILE
from stream_app.messages import split_key
from stream_app.model import hash_ids
from stream_app.model.ids import shard_of
from stream_app.recommender import Recommender
from stream_app.settings import Settings
from stream_app.storage import Store, defer_load, holds_model, record_erasures, saved_publishers, shard_count
from stream_app.streaming.control.commands import EraseCommand, send_commands
from stream_app.streaming.erasure.disk import erase_impressions
from stream_app.streaming.kafka.cluster import scan
from stream_app.streaming.kafka.remote import KafkaCluster
from stream_app.streaming.kafka.topics import Topics
from stream_app.streaming.tools.naming import has_run, require_workers

log = logging.getLogger(__name__)

NAMES_SHOWN = 10
_RUN_AGAIN = "Run this again once that is put right"


@dataclass(frozen=True)
class ErasureRequest:
    publisher: str
    viewers: Sequence[str]  # none, for the whole publisher
    until: float
    offline: bool = False  # only in the state folder
    impression_files: Sequence[Path] = ()  # besides the state folder's own


def erase(settings: Settings, request: ErasureRequest) -> Iterator[str]:
    """Carry it out, and yield a line for each thing that was found or done.

    The workers are told before any file is written, and both come before a snapshot is loaded or a line is
    yielded. So no full disk, lack of memory or closed pipe stops the erasure. A publisher that is not found
    is erased all the same, since older versions or unread events may have it, and is then an error.
    """
    folder = settings.state_folder() if request.offline or settings.state else None
    saved = folder if folder and holds_model(folder) else None
    if request.offline and not saved:
        raise CowatchError(f"{settings.state} holds no model")
    if not request.offline:
        _check_name(settings)
    hashes: list[int | None] = hash_ids(request.viewers).tolist() if request.viewers else [None]

    with ExitStack() as stack:
        # Before the erasure, which would leave nothing to find. Neither takes much memory, or can fail.
        known = _known_publishers(settings, saved, request)
        look_for_viewers = _prepare_look(stack, saved, request) if request.publisher in known else None

        done = [] if request.offline else [_send(settings, request, hashes)]
        failure = None
        try:
            for line in _clean_files(folder, saved, request, hashes):
                done.append(line)  # so that those before a failure are kept
        except CowatchError as error:
            failure = error

        if request.publisher in known:
            yield f"found the publisher {request.publisher}"
        elif not known:
            yield f"could not check that {request.publisher} exists: no saved model or list is in reach"
        yield from done
        if look_for_viewers:
            yield look_for_viewers()
    if failure:
        told = "" if request.offline else "the workers have the command, but "
        raise CowatchError(f"{told}{failure}. {_RUN_AGAIN}") from failure
    if saved and request.offline and request.publisher in known:
        try:
            yield _replace_snapshots(settings, saved, request.publisher)
        except CowatchError as error:
            raise CowatchError(f"{error}. {_RUN_AGAIN}") from error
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
        with suppress(Exception):  # a look that fails must not stop the erasure
            known.update(saved_publishers(saved))
    if not (request.offline or request.publisher in known):
        with suppress(Exception):
            cluster = KafkaCluster(settings)
            for trending in cluster.watermarks([Topics.of(settings).trending]).values():
                records = scan(cluster, trending, trending.starts, threading.Event())
                listed = {record.key(): record.value() is not None for record in records}
                known.update(split_key(key)[0] for key, has_list in listed.items() if key and has_list)
    return known


def _prepare_look(stack: ExitStack, saved: Path | None, request: ErasureRequest) -> Callable[[], str] | None:
    """Opens the snapshot now. The function loads it, and says whose histories it has."""
    if not request.viewers:
        return None
    if saved is None:
        return lambda: "did not look for the viewers' histories: that needs the workers' --state"
    try:
        load = defer_load(stack, saved, shard_of(request.publisher, shard_count(saved)))
    except Exception as error:
        return partial(_could_not_look, error)
    return partial(_look_for_viewers, load, request)


def _look_for_viewers(load: Callable[[], Engine | None], request: ErasureRequest) -> str:
    try:
        engine = load()
    except (CowatchError, MemoryError) as error:
        return _could_not_look(error)
    model = Recommender(engine) if engine else Recommender()
    missing = [viewer for viewer in request.viewers if not model.history(viewer, request.publisher)]
    count = len(request.viewers)
    found = f"found the histories of {count - len(missing)} of {count} viewer(s) in the newest snapshot"
    return f"{found}, and none of {', '.join(map(repr, missing[:NAMES_SHOWN]))}" if missing else found


def _could_not_look(error: Exception) -> str:
    return f"could not look for the viewers' histories: {str(error) or type(error).__name__}"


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
