"""The workers' standing commands, for a command that reads their events topic without them."""

import threading
from typing import TYPE_CHECKING

import msgspec
import numpy as np
from numpy.typing import NDArray

from stream_app.errors import CowatchError
from stream_app.events import CatalogRecord, EventBatch
from stream_app.model.viewers.admission import Admission
from stream_app.model.viewers.hashed import HashedEvents
from stream_app.settings import Settings
from stream_app.streaming.control.commands import (
    Command,
    EraseCommand,
    SkipCommand,
    TakedownNote,
    binds_trials,
    read_commands,
)
from stream_app.streaming.control.erasure import ErasureFilter
from stream_app.streaming.ingest.merge import Events
from stream_app.streaming.kafka.cluster import Cluster, Reopen, Watermarks, scan
from stream_app.streaming.kafka.topics import Topics

if TYPE_CHECKING:
    from stream_app.engine import Engine


class OfflineControl:
    """What was erased, rolled back or taken down stays so in a replay or a backtest of the topic."""

    def __init__(self, settings: Settings, cluster: Cluster, source: Watermarks) -> None:
        try:
            self._commands = _read(settings, cluster, source.topic)
        except Reopen as error:
            raise CowatchError(f"{error}: try again") from None
        self._erasures, self._admission = ErasureFilter(source), Admission()
        self._erasures.add(self._commands)
        self.impose(self._admission)

    def refused(
        self, batch: EventBatch, partition: NDArray[np.int32], offset: NDArray[np.int64]
    ) -> NDArray[np.bool_]:
        if not self._commands:  # as is usual, and then no id needs hashing
            return np.zeros(len(batch), bool)
        events = Events(HashedEvents.of(batch), partition, offset)
        by_time = self._admission.refused(events.batch.rows, events.batch.publishers)
        return by_time | self._erasures.erased(events)

    def impose(self, model: "Engine | Admission") -> None:
        """A worker that found an erasure to be news would also forget all that came after it."""
        for command in self._commands:
            match command:
                case EraseCommand(publisher, viewer, until):
                    model.erase(publisher, viewer, until)
                case SkipCommand(start, end, publisher):
                    model.skip(start, end, publisher)

    def takedowns(self) -> list[CatalogRecord]:
        erased = {
            each.publisher: each.until
            for each in self._commands
            if isinstance(each, EraseCommand) and not each.viewer
        }
        return [
            command.record()
            for command in self._commands
            if isinstance(command, TakedownNote) and command.time > erased.get(command.publisher, 0)
        ]


def _read(settings: Settings, cluster: Cluster, topic: str) -> list[Command]:
    ours, production = Topics.of(settings), Topics.of(msgspec.structs.replace(settings, name=None))
    commands: list[Command] = []
    for control in cluster.watermarks({production.control, ours.control}).values():
        for command in read_commands(scan(cluster, control, control.starts, threading.Event())).values():
            if isinstance(command, EraseCommand):
                applies = command.source == topic
            else:
                applies = topic == ours.events and (
                    control.topic == ours.control or binds_trials(command, ours)
                )
            if applies:
                commands.append(command)
    return commands
