"""Orders to the workers. They live in a compacted topic, so that they outlast any snapshot."""

import logging
from collections.abc import Iterable, Sequence

import msgspec

from stream_app.events import CatalogRecord
from stream_app.messages import join_key
from stream_app.settings import Settings
from stream_app.streaming.kafka.cluster import Offsets, Pair, Record, write_now
from stream_app.streaming.kafka.remote import KafkaCluster
from stream_app.streaming.kafka.topics import Topics, ensure_topics

log = logging.getLogger(__name__)


class _Order(msgspec.Struct, frozen=True, tag_field="order", tag=str.lower):
    def subject(self) -> bytes:
        """A later order of the same kind on the same subject replaces this one."""
        return b""

    def pair(self) -> Pair:
        return type(self).__name__.lower().encode() + b"/" + self.subject(), msgspec.json.encode(self)


class Erase(_Order, frozen=True):
    """Forget a publisher, or one of its viewers, as of that time."""

    publisher: str
    viewer: int | None  # the hash of the id, which is all that we ever keep
    until: float
    source: str  # the events topic; and below, how far it went then, if it existed
    source_id: str = ""
    ends: Offsets = {}

    def subject(self) -> bytes:
        return join_key(self.publisher, None if self.viewer is None else str(self.viewer))


class Takedown(_Order, frozen=True):
    """A worker's note of the catalogue record that pulled a video, which compaction may drop."""

    publisher: str
    video: str
    source: str  # the catalogue topic; and below, the record's place in it
    source_id: str
    partition: int
    offset: int
    time: float

    def subject(self) -> bytes:
        return join_key(self.publisher, self.video)

    def record(self) -> CatalogRecord:
        return CatalogRecord(publisher_id=self.publisher, video_id=self.video, available=False)


class Freeze(_Order, frozen=True):
    publisher: str
    frozen: bool

    def subject(self) -> bytes:
        return join_key(self.publisher)


class Skip(_Order, frozen=True):
    """Never learn from events stamped in [start, end)."""

    start: float
    end: float
    publisher: str | None

    def subject(self) -> bytes:
        return msgspec.json.encode([self.start, self.end, self.publisher])


class Republish(_Order, frozen=True):
    """Obeyed once."""


class Rollback(_Order, frozen=True):
    """Obeyed once."""

    shard: int
    version: str

    def subject(self) -> bytes:
        return str(self.shard).encode()


Order = Erase | Takedown | Freeze | Skip | Republish | Rollback
_decode = msgspec.json.Decoder(Order).decode


def read_orders(records: Iterable[Record]) -> dict[int, Order]:
    """Those that stand, by offset, oldest first: what compaction would leave of the records."""
    latest: dict[bytes | None, tuple[int, Order]] = {}
    for record in records:
        latest.pop(record.key(), None)
        if (value := record.value()) is not None:
            try:
                latest[record.key()] = record.offset(), _decode(value)
            except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
                log.error("ignored the record at offset %d of the control topic: %s", record.offset(), error)
    return dict(latest.values())


def binds_trials(order: Order, topics: Topics) -> bool:
    """Whether an order to production's workers also holds for others that read the same topics."""
    return isinstance(order, Erase | Takedown) and order.source in (topics.events, topics.catalog)


def send_orders(settings: Settings, orders: Sequence[Order]) -> None:
    """Return once Kafka has them. Workers obey within a tick, or when they next start."""
    topic = ensure_topics(settings, "control").control
    write_now(KafkaCluster(settings), topic, [order.pair() for order in orders])
