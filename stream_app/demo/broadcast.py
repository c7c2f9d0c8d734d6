"""The audience, live: its plays are sent as they happen."""

import logging
import time
from collections.abc import Iterable
from typing import NoReturn, Protocol

from stream_app.demo.audience import Audience
from stream_app.demo.library import CATALOG
from stream_app.demo.site import with_media
from stream_app.events import CatalogRecord, EventBatch

log = logging.getLogger(__name__)

BATCH_SECONDS = 0.1  # seconds between two batches
PLAYS_PER_BATCH = 100
STORY_EVERY = 60  # seconds, when it runs without end


class Input(Protocol):
    def send_events(self, batch: EventBatch) -> None: ...
    def send_catalog(self, records: Iterable[CatalogRecord]) -> None: ...


class Broadcast:
    def __init__(self, sender: Input, seed: int, *, has_media: bool = False) -> None:
        self.plays = 0
        self._sender, self._has_media = sender, has_media
        self._audience = Audience(seed)
        self._sent_until = self._story_at = time.time()
        self._describe(CATALOG)

    def send_batch(self) -> None:
        """Wait until the next batch is due, and send it."""
        time.sleep(min(BATCH_SECONDS, max(0, self._sent_until + BATCH_SECONDS - time.time())))
        now = time.time()
        self._sender.send_events(
            self._audience.watch(PLAYS_PER_BATCH, max(self._sent_until, now - BATCH_SECONDS), now)
        )
        self._sent_until = now
        self.plays += PLAYS_PER_BATCH

    @property
    def story_is_due(self) -> bool:
        return time.time() > self._story_at + STORY_EVERY

    def break_story(self) -> CatalogRecord:
        story = self._audience.break_story()
        self._describe([story])
        self._story_at = time.time()
        return story

    def run_forever(self) -> NoReturn:
        log.info("sending up to %d plays a second; Ctrl-C ends it", PLAYS_PER_BATCH / BATCH_SECONDS)
        while True:
            self.send_batch()
            if self.story_is_due:
                log.info("%d plays so far. %s", self.plays, self.break_story().title)

    def _describe(self, records: Iterable[CatalogRecord]) -> None:
        now = time.time()
        self._sender.send_catalog([with_media(each, now) if self._has_media else each for each in records])
