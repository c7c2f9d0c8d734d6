"""The control commands that last, applied to one model: a worker's shard, or that of a replay."""

from collections.abc import Callable, Iterable

from stream_app.engine import Engine
from stream_app.model.viewers.admission import Admission
from stream_app.streaming.control.commands import (
    Command,
    EraseCommand,
    FreezeCommand,
    SkipCommand,
    UnknownCommand,
)
from stream_app.streaming.erasure.enforcement import Erasures
from stream_app.streaming.kafka.cluster import Watermarks


class ControlState:
    """Applies commands for the publishers that are `mine`. Applying one twice is harmless.

    `source` is the events topic. A reader that has no engine passes an `Admission`, to filter events with.
    """

    def __init__(
        self, model: Engine | Admission, source: Watermarks, mine: Callable[[str], bool] = lambda _: True
    ) -> None:
        self._model, self._mine = model, mine
        self.erasures = Erasures(model, source)
        self.frozen: set[str] = set()
        self.unknown = 0  # commands that this release cannot apply

    def apply(self, commands: Iterable[Command]) -> None:
        for command in commands:
            match command:
                case EraseCommand(publisher, viewer) if self._mine(publisher):
                    self.erasures.apply(command)
                    if viewer is None:
                        self._freeze(publisher, False)
                case FreezeCommand(publisher, frozen) if self._mine(publisher):
                    self._freeze(publisher, frozen)
                case SkipCommand(start, end, publisher) if publisher is None or self._mine(publisher):
                    self._model.skip(start, end, publisher)
                case UnknownCommand():
                    self.unknown += 1

    def concerns(self, publisher: str, written: float) -> bool:
        """Whether a catalogue record of that time counts for this model."""
        return self._mine(publisher) and not self.erasures.covers_record(publisher, written)

    def _freeze(self, publisher: str, frozen: bool) -> None:
        if isinstance(self._model, Engine):
            self._model.freeze(publisher, frozen)
        (self.frozen.add if frozen else self.frozen.discard)(publisher)
