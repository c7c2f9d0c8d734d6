"""The audience, live: its plays are sent as they happen."""

import logging
import time
from collections.abc import Iterable
from typing import NoReturn, Protocol

from stream_app.demo.audience import Audience
from stream_app.demo.library import CATALOG
from stream_app.events import CatalogRecord, EventBatch

log = logging.getLogger(__name__)

BEAT = 0.1  # seconds between two batches
PLAYS_PER_BEAT = 100
STORY_EVERY = 60  # seconds, when it runs without end


class Input(Protocol):
    def send_events(self, batch: EventBatch) -> None: ...
    def send_catalog(self, records: Iterable[CatalogRecord]) -> None: ...


class Broadcast:
    def __init__(self, sender: Input, seed: int) -> None:
        self.plays = 0
        self._sender = sender
        self._audience = Audience(seed)
        self._sent_until = self._story_at = time.time()
        sender.send_catalog(CATALOG)

    def beat(self) -> None:
        """Wait for the next beat, and send its plays."""
        time.sleep(min(BEAT, max(0, self._sent_until + BEAT - time.time())))
        now = time.time()
        self._sender.send_events(self._audience.watch(PLAYS_PER_BEAT, max(self._sent_until, now - BEAT), now))
        self._sent_until = now
        self.plays += PLAYS_PER_BEAT

    @property
    def story_is_due(self) -> bool:
        return time.time() > self._story_at + STORY_EVERY

    def break_story(self) -> CatalogRecord:
        story = self._audience.break_story()
        self._sender.send_catalog([story])
        self._story_at = time.time()
        return story

    def run_forever(self) -> NoReturn:
        log.info("sending up to %d plays a second; Ctrl-C ends it", PLAYS_PER_BEAT / BEAT)
        while True:
            self.beat()
            if self.story_is_due:
                log.info("%d plays so far. %s", self.plays, self.break_story().title)
