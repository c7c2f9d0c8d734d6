"""Control commands to the workers. They live in a compacted topic, and so outlast any snapshot."""

import logging
from collections.abc import Iterable, Sequence
from typing import Literal

import msgspec

from stream_app.events import CatalogRecord
from stream_app.messages import join_key
from stream_app.settings import Settings
from stream_app.streaming.kafka.cluster import Offsets, Pair, Record, write_now
from stream_app.streaming.kafka.remote import KafkaCluster
from stream_app.streaming.kafka.topics import Topics, ensure_topics

log = logging.getLogger(__name__)


class _Command(msgspec.Struct, frozen=True, kw_only=True, tag_field="order"):
    """The tags, and the field that holds them, are stored in the topic.

    A release ignores fields that it does not know. So a command whose meaning changes takes a new `format`,
    which earlier releases report and do not apply. A command that names no format has the first.
    """

    format: Literal[1] = 1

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


class UnknownCommand(msgspec.Struct, frozen=True):
    """Stands for a record of the control topic that this release cannot read."""


KnownCommand = EraseCommand | TakedownNote | FreezeCommand | SkipCommand | RepublishCommand | RollbackCommand
Command = KnownCommand | UnknownCommand
_decode = msgspec.json.Decoder(KnownCommand).decode


def read_commands(records: Iterable[Record]) -> dict[int, Command]:
    """Those in force, by offset, oldest first. A tombstone cancels one; an unknown command cancels none."""
    known: dict[bytes | None, tuple[int, Command]] = {}
    unknown: dict[bytes | None, tuple[int, str]] = {}
    for record in records:
        key, value = record.key(), record.value()
        unknown.pop(key, None)
        if value is None:
            known.pop(key, None)
            continue
        try:
            known[key] = record.offset(), _decode(value)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            unknown[key] = record.offset(), str(error)
    commands = dict(known.values())
    for key, (offset, cause) in unknown.items():
        log.error(
            "cannot apply the control command %.100r at offset %d (%.200s): is this release too old?",
            key,
            offset,
            cause,
        )
        commands[offset] = UnknownCommand()
    return dict(sorted(commands.items()))


def binds_trials(command: Command, topics: Topics) -> bool:
    """Whether a command to production's workers also holds for others that read the same topics."""
    if isinstance(command, UnknownCommand):
        return True  # for all we know
    return isinstance(command, EraseCommand | TakedownNote) and command.source in (
        topics.events,
        topics.catalog,
    )


def send_commands(settings: Settings, commands: Sequence[KnownCommand]) -> None:
    """Return once Kafka has them. Workers apply them within a tick, or when they next start."""
    topic = ensure_topics(settings, "control").control
    write_now(KafkaCluster(settings), topic, [command.pair() for command in commands])
