"""Where a shard stands in each topic. It is saved in the same file as the model that it describes."""

import logging
from typing import Any, Self

import msgspec

from stream_app.errors import CowatchError
from stream_app.streaming.kafka.cluster import Extent, Offsets

log = logging.getLogger(__name__)


class Mark(msgspec.Struct, frozen=True):
    """A place in one topic. The default is in none."""

    topic: str = ""
    id: str = ""
    offsets: Offsets = {}

    @classmethod
    def at(cls, extent: Extent, offsets: Offsets) -> Self:
        return cls(extent.topic, extent.id, dict(offsets))

    @classmethod
    def end_of(cls, extent: Extent) -> Self:
        return cls.at(extent, extent.ends)

    def is_in(self, extent: Extent) -> bool:
        """Whether this is still the topic that was marked, with all that it had then or its successors."""
        whole = all(offset <= extent.ends.get(partition, -1) for partition, offset in self.offsets.items())
        return (self.topic, self.id) == (extent.topic, extent.id) and whole

    def resume(self, extent: Extent) -> Offsets:
        """Where to read on: from here, or from the earliest record that there is."""
        known = self.offsets if self.is_in(extent) else {}
        return {partition: max(start, known.get(partition, 0)) for partition, start in extent.starts.items()}


class Position(msgspec.Struct, frozen=True, kw_only=True):
    """The default is that of a new model, or of one from `cowatch replay`."""

    events: Mark = Mark()  # every event before it is in the model, and none after it
    parcels: Mark = Mark()
    catalog: Mark = Mark()
    control: Mark = Mark()
    outputs: dict[str, Mark] = {}  # by role: keys written from here on may differ from the model's lists
    rejected: Mark = Mark()  # that topic's records from here on may be of events that will be read again
    rejected_ahead: dict[int, list[int]] = {}  # offsets past `events` that were rejected before `rejected`

    @classmethod
    def load(cls, saved: dict[str, Any]) -> Self:
        try:
            return msgspec.convert(saved, cls, str_keys=True)
        except msgspec.ValidationError as error:
            raise CowatchError(f"the snapshot's offsets cannot be read: {error}") from None

    def dump(self) -> dict[str, Any]:
        return msgspec.to_builtins(self, str_keys=True)


def resume_events(mark: Mark, extent: Extent, accept_gap: bool) -> Offsets:
    """Where to read on, provided that no event would be missed or counted twice."""
    if gap := find_gap(mark, extent):
        if not accept_gap:
            raise CowatchError(
                f"{gap}: pass --accept-gap once to keep the model and go on from the earliest event there, "
                "or name an empty --state to rebuild it"
            )
        log.warning("%s: going on from the earliest event there", gap)
    if (mark.topic, mark.id) != (extent.topic, extent.id):
        return dict(extent.starts)
    return {
        partition: min(max(start, mark.offsets.get(partition, 0)), extent.ends[partition])
        for partition, start in extent.starts.items()
    }


def find_gap(mark: Mark, extent: Extent) -> str | None:
    """Why reading cannot go on exactly where it stopped, if it cannot."""
    if not mark.topic:
        return None
    if mark.topic != extent.topic:
        return f"the saved model was learned from the topic {mark.topic}, not {extent.topic}"
    if mark.id != extent.id:
        return f"the topic {extent.topic} was deleted and created again since the model was saved"
    if not mark.is_in(extent):
        return f"the topic {extent.topic} has lost records that the saved model has read"
    missed = sum(max(0, start - mark.offsets.get(partition, 0)) for partition, start in extent.starts.items())
    if missed:
        return f"retention has removed {missed:,} records of {extent.topic} that the saved model has not read"
    return None
