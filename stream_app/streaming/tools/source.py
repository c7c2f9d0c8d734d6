"""A topic of events, read as a history file is."""

import logging
import math
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import compress

import msgspec
import numpy as np
from confluent_kafka import Message

from stream_app.engine import Engine
from stream_app.errors import CowatchError
from stream_app.events import CatalogRecord, CatalogUpdate, EventBatch, EventDecoder, EventLog, ReadReport
from stream_app.model.viewers.admission import Admission
from stream_app.model.viewers.hashed import HashedEvents
from stream_app.progress import progress_bar
from stream_app.settings import Settings
from stream_app.streaming.control.commands import (
    Command,
    EraseCommand,
    FreezeCommand,
    RecordNote,
    TakedownNote,
    binds_trials,
    read_commands,
)
from stream_app.streaming.control.state import ControlState
from stream_app.streaming.ingest.merge import Events
from stream_app.streaming.kafka.clients import kafka_errors, wait_for_broker
from stream_app.streaming.kafka.cluster import (
    READ_SECONDS,
    Fetch,
    Offsets,
    Pair,
    Reopen,
    Unreachable,
    Watermarks,
    reached,
    scan,
)
from stream_app.streaming.kafka.remote import KafkaCluster
from stream_app.streaming.kafka.topics import Topics
from walker_ext.viewers.event import EventType

log = logging.getLogger(__name__)


def read_topic(
    settings: Settings, topic: str, start: float | None = None, until: float | None = None
) -> EventLog:
    """The events now in `topic` that are stamped in [start, until) and still count, in event-time order.

    The whole topic is read: Kafka indexes the time of sending, which says nothing of the event's own.
    """
    cluster, watermarks = _open(settings, topic)
    decoder, report, admission = EventDecoder(settings.events), ReadReport(), Admission()
    control, commands = ControlState(admission, watermarks), _commands_for(settings, cluster, topic)
    control.apply(commands)
    if any(viewer is not None for _, viewer, _ in control.erasures.applied):
        _erase_earlier_ids(settings, _read_whole(settings, cluster, watermarks), admission)
    first, end = -math.inf if start is None else start, math.inf if until is None else until

    def decode(fetch: Fetch) -> EventBatch:
        batch, rejections, rows = decoder.decode(fetch.values, time.time())
        for rejection in rejections:
            report.reject(
                rejection.reason, (fetch.values[rejection.position] or b"").decode(errors="replace")
            )
        refused = np.zeros(len(batch), bool)
        if commands:  # usually there is none, and then no id needs hashing
            events = Events(HashedEvents.of(batch), fetch.partition[rows], fetch.offset[rows])
            refused = admission.refused(events.batch.rows, events.batch.publishers)
            refused |= control.erasures.covers(events)
        if refused.any():
            report.left_out["erased or rolled back"] += int(refused.sum())
        wanted = (batch.timestamp >= first) & (batch.timestamp < end) & ~refused
        return batch if wanted.all() else batch[np.flatnonzero(wanted)]

    batches = map(decode, _read_whole(settings, cluster, watermarks))
    events = EventLog(batches, report, memory_mb=settings.events.sort_memory_mb, threads=settings.threads)
    report.warn()
    if not events.count:
        raise CowatchError(
            f"the topic {topic} holds no usable event{' in that time' if start or until else ''}"
        )
    return events


def _erase_earlier_ids(settings: Settings, topic: Iterable[Fetch], admission: Admission) -> None:
    """A first pass, since an anonymous id's plays come before the login that says whose they are."""
    decoder, logins = EventDecoder(settings.events), []
    for fetch in topic:
        events = HashedEvents.of(decoder.decode(fetch.values, time.time())[0])
        rows = events.rows[events.rows["type"] == EventType.IDENTIFY_EVENT]
        for when, number, viewer, earlier in rows[["time", "publisher", "viewer", "previous"]].tolist():
            logins.append((when, events.publishers[number], viewer, earlier))
    taken = set()  # known viewers, and ids that one has claimed
    for _, publisher, viewer, earlier in sorted(logins):
        if (publisher, earlier) not in taken and (until := admission.erased_until(publisher, viewer)):
            admission.erase(publisher, earlier, until)
        taken |= {(publisher, viewer), (publisher, earlier)}


def apply_control(settings: Settings, topic: str, engine: Engine) -> list[CatalogUpdate]:
    """Give a new engine the erasures and skipped ranges of the topic's workers, and return their takedowns.

    A worker that goes on from this engine would else take an erasure for new, and forget what came after it.
    """
    cluster, watermarks = _open(settings, topic)
    control, commands = ControlState(engine, watermarks), _commands_for(settings, cluster, topic)
    control.apply(commands)
    takedowns: list[CatalogUpdate] = []
    for note in commands:
        if not isinstance(note, RecordNote | TakedownNote) or not control.concerns(note.publisher, note.time):
            continue
        if isinstance(note, TakedownNote):
            record = CatalogRecord(publisher_id=note.publisher, video_id=note.video, available=False)
            takedowns.append(CatalogUpdate.of(record))
        elif note.merged.current().is_withheld:
            takedowns += note.merged.updates()
    return takedowns


def read_messages(settings: Settings, topic: str) -> Iterator[list[Pair]]:
    """Chunks of the committed keys and values that `topic` holds now. A partition's come in order."""
    for fetch in _read_whole(settings, *_open(settings, topic)):
        yield [(record.key(), record.value()) for record in fetch.records]


def sample_topic(settings: Settings, topic: str, limit: int) -> list[bytes | None]:
    """Up to `limit` of the newest values, from all partitions alike."""
    cluster, watermarks = _open(settings, topic)
    starts: Offsets = {}
    # Short partitions first, so that what they cannot give is asked of the longer ones.
    for length, partition in sorted(
        (end - watermarks.starts[each], each) for each, end in watermarks.ends.items()
    ):
        share = min(length, limit // (len(watermarks.ends) - len(starts)))
        starts[partition] = watermarks.ends[partition] - share
        limit -= share
    return [value for fetch in _read(settings, cluster, watermarks, starts) for value in fetch.values]


def _commands_for(settings: Settings, cluster: KafkaCluster, topic: str) -> list[Command]:
    """Those that bear on what the topic teaches. A freeze does not: it is about the workers' own lists."""
    ours, production = Topics.of(settings), Topics.of(msgspec.structs.replace(settings, name=None))

    def applies(command: Command, control: str) -> bool:
        if isinstance(command, EraseCommand):
            return command.source == topic
        heard = topic == ours.events and (control == ours.control or binds_trials(command, ours))
        return heard and not isinstance(command, FreezeCommand)

    controls = cluster.watermarks({production.control, ours.control})
    for denied in sorted(cluster.denied):
        log.warning("we may not read the topic %s, so its erasures and takedowns are not applied", denied)
    try:
        return [
            command
            for control in controls.values()
            for command in read_commands(scan(cluster, control, control.starts, threading.Event())).values()
            if applies(command, control.topic)
        ]
    except Reopen as error:
        raise CowatchError(f"{error}: try again") from None


def _open(settings: Settings, topic: str) -> tuple[KafkaCluster, Watermarks]:
    wait_for_broker(settings)
    cluster, deadline = KafkaCluster(settings), time.monotonic() + settings.kafka.connect_timeout
    while True:
        try:
            watermarks = cluster.watermarks([topic]).get(topic)
            break
        except Unreachable:  # as while a leader changes
            if time.monotonic() > deadline:
                raise
            time.sleep(READ_SECONDS)
    if watermarks is None:
        raise CowatchError(f"Kafka at {settings.broker} has no topic {topic}, or we may not read it")
    return cluster, watermarks


def _read_whole(settings: Settings, cluster: KafkaCluster, watermarks: Watermarks) -> Iterator[Fetch]:
    total = sum(watermarks.ends.values()) - sum(watermarks.starts.values())
    with progress_bar(f"reading {watermarks.topic}", total, "records") as bar:
        for fetch in _read(settings, cluster, watermarks, watermarks.starts):
            yield fetch
            bar.update(len(fetch.records))


def _read(
    settings: Settings, cluster: KafkaCluster, watermarks: Watermarks, starts: Offsets
) -> Iterator[Fetch]:
    ends, last_heard = np.array([end for _, end in sorted(watermarks.ends.items())]), time.monotonic()
    with kafka_errors(settings), closing(cluster.reader(watermarks, starts)) as reader:
        while not reached(reader.offsets, watermarks.ends):
            try:
                fetch = reader.read(READ_SECONDS)
            except Reopen as error:
                raise CowatchError(f"{error}: try again") from None
            if (held := fetch.offset < ends[fetch.partition]).any():
                yield fetch if held.all() else Fetch.of(list(compress(fetch.records, held)), Message)
            if fetch.records:
                last_heard = time.monotonic()
            elif time.monotonic() > last_heard + settings.kafka.connect_timeout:
                raise CowatchError(
                    f"Kafka at {settings.broker} stopped answering while {watermarks.topic} was read"
                )
