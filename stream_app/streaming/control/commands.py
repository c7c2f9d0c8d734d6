"""Control commands to the workers. They live in a compacted topic, and so outlast any snapshot."""

import logging
from collections.abc import Iterable, Sequence
from typing import Literal

import msgspec

from stream_app.events import CatalogRecord, MergedRecord
from stream_app.events.catalog.updates import RecordStamp
from stream_app.messages import join_key, split_key
from stream_app.settings import Settings
from stream_app.streaming.kafka.cluster import Offsets, Pair, Record, record_time, write_now
from stream_app.streaming.kafka.remote import KafkaCluster
from stream_app.streaming.kafka.topics import Topics, ensure_topics

log = logging.getLogger(__name__)

_NOTE_PREFIX = b"takedown/"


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


class RecordNote(_Command, frozen=True, tag="record"):
    """A worker's note of a video's record, parts of which the catalogue topic's compaction may drop."""

    source: str  # the catalogue topic
    merged: MergedRecord

    @property
    def publisher(self) -> str:
        return self.merged.record.publisher_id

    @property
    def time(self) -> float:
        return max((stamp.time for stamp in self.merged.stamps.values()), default=0.0)

    def pair(self) -> Pair:
        """It takes the place of the video's `TakedownNote`."""
        return _NOTE_PREFIX + join_key(self.publisher, self.merged.record.video_id), msgspec.json.encode(self)


class TakedownCommand(_Command, frozen=True, tag="take-down-anywhere"):
    """From one shard to the others: a takedown named no publisher, and is for whichever has the video."""

    source: str  # the catalogue topic
    record: CatalogRecord
    stamp: RecordStamp

    def subject(self) -> bytes:
        return self.record.video_id.encode()


class TakedownNote(_Command, frozen=True, tag="takedown"):
    """Release 0.1.0's note of the catalogue record that took a video down."""

    publisher: str
    video: str
    source: str  # the catalogue topic; and below, the record's place in it
    source_id: str
    partition: int
    offset: int
    time: float


class LiftNote(msgspec.Struct, frozen=True):
    """The tombstone of a `TakedownNote`: by that time, a record had lifted the takedown."""

    publisher: str
    video: str
    time: float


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


CatalogCommand = RecordNote | TakedownCommand | TakedownNote
KnownCommand = (
    EraseCommand | CatalogCommand | FreezeCommand | SkipCommand | RepublishCommand | RollbackCommand
)
Command = KnownCommand | LiftNote | UnknownCommand
_decode = msgspec.json.Decoder(KnownCommand).decode


def read_commands(records: Iterable[Record]) -> dict[int, Command]:
    """Those in force, by offset, oldest first. A tombstone cancels one; an unknown command cancels none."""
    known: dict[bytes | None, tuple[int, Command]] = {}
    unknown: dict[bytes | None, tuple[int, str]] = {}
    for record in records:
        key, value = record.key(), record.value()
        unknown.pop(key, None)
        if value is None:
            if lift := _lift_in(record):
                known[key] = record.offset(), lift
            else:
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


def _lift_in(tombstone: Record) -> LiftNote | None:
    key = tombstone.key() or b""
    publisher, video = split_key(key.removeprefix(_NOTE_PREFIX).decode(errors="replace").encode())
    return (
        LiftNote(publisher, video, record_time(tombstone)) if video and key.startswith(_NOTE_PREFIX) else None
    )


def binds_trials(command: Command, topics: Topics) -> bool:
    """Whether a command to production's workers also holds for others that read the same topics."""
    if isinstance(command, UnknownCommand):
        return True  # for all we know
    return isinstance(command, EraseCommand | CatalogCommand) and command.source in (
        topics.events,
        topics.catalog,
    )


def send_commands(settings: Settings, commands: Sequence[KnownCommand]) -> None:
    """Return once Kafka has them. Workers apply them within a tick, or when they next start."""
    topic = ensure_topics(settings, "control").control
    write_now(KafkaCluster(settings), topic, [command.pair() for command in commands])
