"""Changing the number of shards, while no worker runs."""

import threading
import time
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from stream_app.engine import Engine
from stream_app.errors import CowatchError
from stream_app.model.ids import shard_of
from stream_app.settings import Settings, with_worker
from stream_app.storage import Snapshot, Store, holds_model, take_over
from stream_app.streaming.control.commands import read_commands
from stream_app.streaming.control.state import ControlState
from stream_app.streaming.ingest.consumer import EventConsumer
from stream_app.streaming.ingest.repartition import is_in_shard, shards_of
from stream_app.streaming.kafka.clients import admin_client
from stream_app.streaming.kafka.cluster import Reopen, scan
from stream_app.streaming.kafka.remote import KafkaCluster
from stream_app.streaming.kafka.topics import Topics, ensure_topics
from stream_app.streaming.shard.checkpoint import Checkpoint, TopicOffsets, resume_events
from stream_app.streaming.tools.naming import has_run, require_own_state

DELETION_POLL = 0.1  # seconds; Kafka answers a deletion before it has carried it out


def reshard(settings: Settings, count: int) -> list[Snapshot]:
    """Spread the publishers over `count` shards. After a crash at any point, run it again."""
    folder = settings.state_folder()
    if not holds_model(folder):
        raise CowatchError(f"{folder} holds no model: a new state takes its shards from worker.shards")
    settings = with_worker(settings, shards=count)
    if has_run(settings):  # else it may be a copy for a new trial, and no worker's topic is at stake
        require_own_state(settings)
    with take_over(folder, overwrite=True) as whole:
        engines, checkpoints = zip(*(_load(store, settings) for store in whole.stores), strict=True)
        checkpoint = _level(settings, engines, checkpoints)
        saved = whole.replace(_split(settings, engines, count, checkpoint.dump()))
        _remake_shards_topic(settings)
    return saved


def _load(store: Store, settings: Settings) -> tuple[Engine, Checkpoint]:
    engine, checkpoint = store.load(settings) or (Engine(settings), {})
    return engine, Checkpoint.load(checkpoint)


def _level(settings: Settings, engines: Sequence[Engine], checkpoints: Sequence[Checkpoint]) -> Checkpoint:
    """Bring every shard up to the one that has read furthest, since a new shard has but one checkpoint."""
    cluster, topics = KafkaCluster(settings), ensure_topics(settings, "events", "catalog", "control")
    watermarks = cluster.watermarks([topics.events, topics.catalog, topics.control])
    source = watermarks[topics.events]
    starts = [resume_events(each.events, source, settings.worker.accept_gap) for each in checkpoints]
    cut = {partition: max(offsets[partition] for offsets in starts) for partition in source.ends}
    never, control = threading.Event(), watermarks[topics.control]
    consumer = EventConsumer(cluster, settings, source, never)
    try:
        commands = read_commands(scan(cluster, control, control.starts, never)).values()
        for shard, (engine, offsets) in enumerate(zip(engines, starts, strict=True)):
            state = ControlState(engine, source, partial(is_in_shard, shard, len(engines)))
            state.apply(commands)
            for delivery in consumer.between(offsets, cut):
                own = delivery.events.where(shards_of(delivery.events, len(engines)) == shard)
                engine.apply(state.erasures.filter(own).batch)
    except Reopen as error:
        raise CowatchError(str(error)) from error
    # The catalogue is read again from where the slowest shard stood, and every list is published.
    catalog = [each.catalog.resume(watermarks[topics.catalog]) for each in checkpoints]
    return Checkpoint(
        events=TopicOffsets.at(source, cut),
        catalog=TopicOffsets.at(
            watermarks[topics.catalog], {each: min(at[each] for at in catalog) for each in catalog[0]}
        ),
    )


def _split(
    settings: Settings, engines: Sequence[Engine], count: int, checkpoint: dict[str, Any]
) -> Iterator[tuple[Engine, dict[str, Any]]]:
    for shard in range(count):
        engine = Engine(settings)
        for source in engines:
            engine.adopt(source, [each for each in source.publishers() if shard_of(each, count) == shard])
        yield engine, checkpoint


def _remake_shards_topic(settings: Settings) -> None:
    """Its records are sorted for the old number, and a topic's partitions cannot become fewer."""
    topic = Topics.of(settings).shards
    with admin_client(settings) as admin:
        if topic in admin.list_topics():
            admin.delete_topics([topic])
        while topic in admin.list_topics():
            time.sleep(DELETION_POLL)
    ensure_topics(settings, "shards")
