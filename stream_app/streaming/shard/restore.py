"""Taking up a shard: its lock, and the model and checkpoint to go on from."""

import logging
import threading
import time
from collections.abc import Mapping
from contextlib import ExitStack

import msgspec

from stream_app.engine import Engine
from stream_app.errors import CowatchError
from stream_app.storage import LockedError, Store, apply_erasures
from stream_app.streaming.context import Context
from stream_app.streaming.control.commands import Command, RollbackCommand
from stream_app.streaming.kafka.clients import REMINDER_SECONDS
from stream_app.streaming.kafka.cluster import Stopped, Watermarks
from stream_app.streaming.shard.checkpoint import Checkpoint, find_gap

log = logging.getLogger(__name__)


def lock_store(stack: ExitStack, context: Context, shard: int, stop: threading.Event) -> Store | None:
    """Wait until the shard's former owner has saved and let go. None if the worker keeps no state."""
    if context.state is None:
        return None
    store = Store(context.state, shard, context.settings.snapshots, shards=context.shards)
    remind_at = time.monotonic() + 1
    while True:
        try:
            return stack.enter_context(store.lock())
        except LockedError as error:
            if time.monotonic() >= remind_at:
                log.warning("waiting: %s", error)
                remind_at += REMINDER_SECONDS
        if stop.wait(0.1):
            raise Stopped


def restore(
    context: Context,
    store: Store | None,
    commands: Mapping[int, Command],
    watermarks: Mapping[str, Watermarks],
) -> tuple[Engine, Checkpoint]:
    """The newest good snapshot, or the one that a new rollback names, or else a new model."""
    if store is None or (saved := store.load(context.settings)) is None:
        engine = Engine(context.settings)
        if store:
            store.stamp(engine)
            apply_erasures(store.folder, engine)
        return engine, Checkpoint()
    checkpoint = Checkpoint.load(saved[1])
    for command in new_commands(commands, checkpoint, watermarks[context.topics.control]):
        if isinstance(command, RollbackCommand) and command.shard == store.shard:
            version = command.version
            saved = None  # so that two models are never in memory at once
            try:
                return _roll_back(context, store, version, watermarks[context.topics.events])
            except CowatchError as error:
                log.error("cannot roll back to version %s, so the model stays as it is: %s", version, error)
                return restore(context, store, {}, watermarks)
    assert saved
    return saved[0], checkpoint


def new_commands(
    commands: Mapping[int, Command], checkpoint: Checkpoint, control: Watermarks
) -> list[Command]:
    """Those given since the checkpoint was saved. None, for a model that no worker has run."""
    if not checkpoint.control.topic:
        return []
    first = checkpoint.control.resume(control)[0]
    return [command for offset, command in commands.items() if offset >= first]


def _roll_back(context: Context, store: Store, version: str, events: Watermarks) -> tuple[Engine, Checkpoint]:
    if (saved := store.load(context.settings, version)) is None:
        raise CowatchError("it is no longer kept")
    checkpoint = Checkpoint.load(saved[1])
    if gap := find_gap(checkpoint.events, events):
        raise CowatchError(gap)
    log.warning("shard %d rolled back to version %s", store.shard, version)
    # With no offsets in the output topics, every list is published at once.
    return saved[0], msgspec.structs.replace(checkpoint, outputs={})
