"""Teaches engines in the caller's own process, with no broker."""

import os
import threading
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from stream_app.engine import Engine
from stream_app.errors import CowatchError
from stream_app.events import CatalogRecord, events_of
from stream_app.model.ids import shard_of
from stream_app.model.viewers.hashed import HashedEvents

# The rankers learn from plays that the graph has not counted. A large batch is therefore taken in parts, each
# a fraction of what the model already knows, as if it had come over time.
_SMALLEST_PART, _PARTS_OF_WHAT_IS_KNOWN = 256, 16


def observe(engines: Sequence[Engine], events: Any, records: Sequence[CatalogRecord], now: float) -> None:
    """`engines` are all the shards of one model, in order."""
    batch, refused = events_of(events, engines[0].settings.events, now)
    if refused:
        others = f", and {len(refused) - 1} more are unusable" if len(refused) > 1 else ""
        raise CowatchError(
            f"nothing was learned: event {refused[0].position + 1}: {refused[0].reason}{others}"
        )
    hashed = HashedEvents.of(batch)
    hashed = hashed[np.argsort(hashed.rows["time"], kind="stable")]
    homes = np.array([shard_of(publisher, len(engines)) for publisher in hashed.publishers], np.intp)
    for shard, engine in enumerate(engines):
        engine.follow_clock(now)
        engine.apply_catalog([each for each in records if shard_of(each.publisher_id, len(engines)) == shard])
        _learn(engine, hashed[np.flatnonzero(homes[hashed.rows["publisher"]] == shard)], now)


def _learn(engine: Engine, events: HashedEvents, now: float) -> None:
    while len(events) or engine.next_change <= now:
        size = max(_SMALLEST_PART, engine.events // _PARTS_OF_WHAT_IS_KNOWN)
        engine.apply(events[:size])
        engine.tick(now)
        events = events[size:]


def writer_lock() -> "threading.RLock":
    """Held while `observe` or a request changes a model. A fork waits for it, to copy a whole one."""
    lock = threading.RLock()
    _locks.add(lock)
    return lock


def _before_fork() -> None:
    _forking.acquire()
    _held.extend(_locks)
    for lock in _held:
        lock.acquire()


def _after_fork() -> None:
    while _held:
        _held.pop().release()
    _forking.release()


_locks: "weakref.WeakSet[threading.RLock]" = weakref.WeakSet()
_held: "list[threading.RLock]" = []
_forking = threading.Lock()
os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
