"""The control commands that last, applied to one shard. They never queue behind events."""

import logging
import math
from collections.abc import Callable, Iterable
from pathlib import Path

from stream_app.engine import Engine
from stream_app.errors import CowatchError
from stream_app.storage import record_erasures
from stream_app.streaming.control.commands import Command, EraseCommand, FreezeCommand, SkipCommand

log = logging.getLogger(__name__)


class ControlState:
    """Applies commands for the publishers that are `mine`. Applying one twice is harmless."""

    def __init__(self, engine: Engine, mine: Callable[[str], bool], state: Path | None) -> None:
        self._engine, self._mine, self._state = engine, mine, state
        self._erased: dict[str, float] = {}
        self.frozen: set[str] = set()

    def apply(self, commands: Iterable[Command]) -> None:
        erasures = []
        for command in commands:
            match command:
                case EraseCommand(publisher, viewer, until) if self._mine(publisher):
                    self._engine.erase(publisher, viewer, until)
                    erasures.append((publisher, viewer, until))
                    if viewer is None:
                        self._erased[publisher] = max(until, self._erased.get(publisher, until))
                        self._freeze(publisher, False)
                case FreezeCommand(publisher, frozen) if self._mine(publisher):
                    self._freeze(publisher, frozen)
                case SkipCommand(start, end, publisher) if publisher is None or self._mine(publisher):
                    self._engine.skip(start, end, publisher)
        if erasures and self._state:
            try:
                record_erasures(self._state, erasures)
            except CowatchError as error:  # as on a full disk; the next start records them again
                log.error("%s", error)

    def concerns(self, publisher: str, written: float) -> bool:
        """Whether a catalogue record of that time counts: one from before an erasure does not."""
        return self._mine(publisher) and written > self._erased.get(publisher, -math.inf)

    def _freeze(self, publisher: str, frozen: bool) -> None:
        self._engine.freeze(publisher, frozen)
        (self.frozen.add if frozen else self.frozen.discard)(publisher)
