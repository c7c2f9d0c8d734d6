"""Changing the number of shards, while no worker runs."""

import threading
import time
from collections.abc import Iterator, Sequence
from typing import Any

from stream_app.engine import Engine
from stream_app.errors import CowatchError
from stream_app.settings import Settings, with_worker
from stream_app.storage import Snapshot, Store, holds_model, take_over
from stream_app.streaming.control.commands import read_orders
from stream_app.streaming.control.erasure import Sieve
from stream_app.streaming.ingest.consumer import Feed
from stream_app.streaming.ingest.repartition import shard_of, shards_of
from stream_app.streaming.kafka.clients import admin_client
from stream_app.streaming.kafka.cluster import Reopen, scan
from stream_app.streaming.kafka.remote import KafkaCluster
from stream_app.streaming.kafka.topics import Topics, ensure_topics
from stream_app.streaming.shard.checkpoint import Mark, Position, resume_events
from stream_app.streaming.tools.naming import has_run, require_own_state

DELETION_POLL = 0.1  # seconds; Kafka answers a deletion before it has carried it out


def reshard(settings: Settings, count: int) -> list[Snapshot]:
    """Deal the publishers out to `count` shards. After a crash at any point, run it again."""
    folder = settings.state_folder()
    if not holds_model(folder):
        raise CowatchError(f"{folder} holds no model: a new state takes its shards from worker.shards")
    settings = with_worker(settings, shards=count)
    if has_run(settings):  # else it may be a copy for a new trial, and no worker's topic is at stake
        require_own_state(settings)
    with take_over(folder, overwrite=True) as whole:
        engines, positions = zip(*(_load(store, settings) for store in whole.stores), strict=True)
        position = _level(settings, engines, positions)
        saved = whole.replace(_deal(settings, engines, count, position.dump()))
        _remake_parcels_topic(settings)
    return saved


def _load(store: Store, settings: Settings) -> tuple[Engine, Position]:
    engine, position = store.load(settings) or (Engine(settings), {})
    return engine, Position.load(position)


def _level(settings: Settings, engines: Sequence[Engine], positions: Sequence[Position]) -> Position:
    """Bring every shard up to the one that has read furthest, since a new shard has but one position."""
    cluster, topics = KafkaCluster(settings), ensure_topics(settings, "events", "catalog", "control")
    extents = cluster.extents([topics.events, topics.catalog, topics.control])
    source = extents[topics.events]
    starts = [resume_events(each.events, source, settings.worker.accept_gap) for each in positions]
    cut = {partition: max(offsets[partition] for offsets in starts) for partition in source.ends}
    never, control, sieve = threading.Event(), extents[topics.control], Sieve(source)
    feed = Feed(cluster, settings, source, never)
    try:
        sieve.heed(read_orders(scan(cluster, control, control.starts, never)).values())
        for shard, (engine, offsets) in enumerate(zip(engines, starts, strict=True)):
            for delivery in feed.between(offsets, cut):
                own = delivery.events.where(shards_of(delivery.events, len(engines)) == shard)
                engine.apply(sieve.sift(own).batch)
    except Reopen as error:
        raise CowatchError(str(error)) from error
    # The catalogue and the orders are read again from where the slowest stood, and every list is published.
    catalog = [each.catalog.resume(extents[topics.catalog]) for each in positions]
    return Position(
        events=Mark.at(source, cut),
        catalog=Mark.at(
            extents[topics.catalog], {each: min(at[each] for at in catalog) for each in catalog[0]}
        ),
    )


def _deal(
    settings: Settings, engines: Sequence[Engine], count: int, position: dict[str, Any]
) -> Iterator[tuple[Engine, dict[str, Any]]]:
    for shard in range(count):
        engine = Engine(settings)
        for source in engines:
            engine.adopt(source, [each for each in source.publishers() if shard_of(each, count) == shard])
        yield engine, position


def _remake_parcels_topic(settings: Settings) -> None:
    """Its records are sorted for the old number, and a topic's partitions cannot become fewer."""
    topic = Topics.of(settings).shards
    with admin_client(settings) as admin:
        if topic in admin.list_topics():
            admin.delete_topics([topic])
        while topic in admin.list_topics():
            time.sleep(DELETION_POLL)
    ensure_topics(settings, "shards")
