"""Control commands to the workers. They live in a compacted topic, and so outlast any snapshot."""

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


class _Command(msgspec.Struct, frozen=True, tag_field="order"):
    """The tags, and the field that holds them, are stored in the topic."""

    def subject(self) -> bytes:
        """A later command of the same kind on the same subject replaces this one."""
        return b""

    def pair(self) -> Pair:
        return f"{self.__struct_config__.tag}/".encode() + self.subject(), msgspec.json.encode(self)


class EraseCommand(_Command, frozen=True, tag="erase"):
    """Forget a publisher, or one of its viewers, as of that time."""

    publisher: str
    viewer: int | None  # the hash of the id, which is all that we ever keep
    until: float
    source: str  # the events topic; and below, how far it went then, if it existed
    source_id: str = ""
    ends: Offsets = {}

    def subject(self) -> bytes:
        return join_key(self.publisher, None if self.viewer is None else str(self.viewer))


class TakedownNote(_Command, frozen=True, tag="takedown"):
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


class FreezeCommand(_Command, frozen=True, tag="freeze"):
    publisher: str
    frozen: bool

    def subject(self) -> bytes:
        return join_key(self.publisher)


class SkipCommand(_Command, frozen=True, tag="skip"):
    """Never learn from events stamped in [start, end)."""

    start: float
    end: float
    publisher: str | None

    def subject(self) -> bytes:
        return msgspec.json.encode([self.start, self.end, self.publisher])


class RepublishCommand(_Command, frozen=True, tag="republish"):
    """Applied once."""


class RollbackCommand(_Command, frozen=True, tag="rollback"):
    """Applied once."""

    shard: int
    version: str

    def subject(self) -> bytes:
        return str(self.shard).encode()


Command = EraseCommand | TakedownNote | FreezeCommand | SkipCommand | RepublishCommand | RollbackCommand
_decode = msgspec.json.Decoder(Command).decode


def read_commands(records: Iterable[Record]) -> dict[int, Command]:
    """Those that stand, by offset, oldest first: what compaction would leave of the records."""
    latest: dict[bytes | None, tuple[int, Command]] = {}
    for record in records:
        latest.pop(record.key(), None)
        if (value := record.value()) is not None:
            try:
                latest[record.key()] = record.offset(), _decode(value)
            except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
                log.error("ignored the record at offset %d of the control topic: %s", record.offset(), error)
    return dict(latest.values())


def binds_trials(command: Command, topics: Topics) -> bool:
    """Whether a command to production's workers also holds for others that read the same topics."""
    return isinstance(command, EraseCommand | TakedownNote) and command.source in (
        topics.events,
        topics.catalog,
    )


def send_commands(settings: Settings, commands: Sequence[Command]) -> None:
    """Return once Kafka has them. Workers apply them within a tick, or when they next start."""
    topic = ensure_topics(settings, "control").control
    write_now(KafkaCluster(settings), topic, [command.pair() for command in commands])
