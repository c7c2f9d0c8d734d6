"""Where a shard stands in each topic. It is saved in the same file as the model that it describes."""

import logging
from typing import Any, Self

import msgspec

from stream_app.errors import CowatchError
from stream_app.streaming.kafka.cluster import Offsets, Watermarks

log = logging.getLogger(__name__)


class TopicOffsets(msgspec.Struct, frozen=True):
    """A place in one topic. The default is in none."""

    topic: str = ""
    id: str = ""
    offsets: Offsets = {}

    @classmethod
    def at(cls, watermarks: Watermarks, offsets: Offsets) -> Self:
        return cls(watermarks.topic, watermarks.id, dict(offsets))

    @classmethod
    def end_of(cls, watermarks: Watermarks) -> Self:
        return cls.at(watermarks, watermarks.ends)

    def is_in(self, watermarks: Watermarks) -> bool:
        """Whether it is still the same topic, and has not been cut back to before these offsets."""
        whole = all(
            offset <= watermarks.ends.get(partition, -1) for partition, offset in self.offsets.items()
        )
        return (self.topic, self.id) == (watermarks.topic, watermarks.id) and whole

    def resume(self, watermarks: Watermarks) -> Offsets:
        """Where to read on: from here, or from the earliest record that there is."""
        known = self.offsets if self.is_in(watermarks) else {}
        return {
            partition: max(start, known.get(partition, 0)) for partition, start in watermarks.starts.items()
        }


class ErasuresApplied(msgspec.Struct, frozen=True):
    """Which erasures the model has had, and since when. Earlier snapshots may hold what was erased."""

    digest: str = ""
    since: float = 0.0


class Checkpoint(msgspec.Struct, frozen=True, kw_only=True):
    """The default is that of a new model, or of one from `cowatch replay`."""

    events: TopicOffsets = TopicOffsets()  # every event before it is in the model, and none after it
    repartition: TopicOffsets = msgspec.field(default=TopicOffsets(), name="parcels")  # as it is stored
    catalog: TopicOffsets = TopicOffsets()
    control: TopicOffsets = TopicOffsets()
    outputs: dict[
        str, TopicOffsets
    ] = {}  # by role: keys written from here on may differ from the model's lists
    rejected: TopicOffsets = (
        TopicOffsets()
    )  # that topic's records from here on may be of events that will be read again
    rejected_ahead: dict[int, list[int]] = {}  # offsets past `events` that were rejected before `rejected`
    list_settings: str = ""  # a hash of the settings that the published lists were made with
    erasures: ErasuresApplied = ErasuresApplied()

    @classmethod
    def load(cls, saved: dict[str, Any]) -> Self:
        try:
            return msgspec.convert(saved, cls, str_keys=True)
        except msgspec.ValidationError as error:
            raise CowatchError(f"the snapshot's offsets cannot be read: {error}") from None

    def dump(self) -> dict[str, Any]:
        return msgspec.to_builtins(self, str_keys=True)


def resume_events(saved: TopicOffsets, watermarks: Watermarks, accept_gap: bool) -> Offsets:
    """Where to read on, provided that no event would be missed or counted twice."""
    if gap := find_gap(saved, watermarks):
        if not accept_gap:
            raise CowatchError(
                f"{gap}: pass --accept-gap once to keep the model and go on from the earliest event there, "
                "or name an empty --state to rebuild it"
            )
        log.warning("%s: going on from the earliest event there", gap)
    if (saved.topic, saved.id) != (watermarks.topic, watermarks.id):
        return dict(watermarks.starts)
    return {
        partition: min(max(start, saved.offsets.get(partition, 0)), watermarks.ends[partition])
        for partition, start in watermarks.starts.items()
    }


def find_gap(saved: TopicOffsets, watermarks: Watermarks) -> str | None:
    """Why reading cannot go on exactly where it stopped, if it cannot."""
    if not saved.topic:
        return None
    if saved.topic != watermarks.topic:
        return f"the saved model was learned from the topic {saved.topic}, not {watermarks.topic}"
    if saved.id != watermarks.id:
        return f"the topic {watermarks.topic} was deleted and created again since the model was saved"
    if not saved.is_in(watermarks):
        return f"the topic {watermarks.topic} has lost records that the saved model has read"
    missed = sum(
        max(0, start - saved.offsets.get(partition, 0)) for partition, start in watermarks.starts.items()
    )
    if missed:
        return f"retention has removed {missed:,} records of {saved.topic} that the saved model has not read"
    return None
