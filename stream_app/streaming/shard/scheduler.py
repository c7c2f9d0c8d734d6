"""When a shard ticks and for how long, given how far behind it is; and what it says about that."""

import logging
import math
import sys
import time

from stream_app.engine import Engine
from stream_app.streaming.context import Context
from stream_app.streaming.kafka.clients import REMINDER_SECONDS
from stream_app.streaming.kafka.cluster import Offsets, Watermarks, reached, records_between

log = logging.getLogger(__name__)

# More unread records than this, a fraction of a second's work, are a backlog and not just the flow.
LAGGING_RECORDS = 50_000
# Lists that are ranked during a backlog are soon out of date, so ticks then get this part of their budget.
LAGGING_SHARE = 0.025
# While lists wait, a period has so many ticks, which share its budget. A new link then waits for a part of
# the period, and for a tick that is as much shorter.
PARTS = 2
# Of the budget, for a period's only tick. More than a part, since two ticks rank a fifth more lists than one.
SINGLE_SHARE = 2 / 3
# Of the period: the work of a tick that ends in time for the next. After a longer one, maintenance,
# which can be half of that work, is halved, so that on a slow machine lists come first. Else it recovers.
FITTING_WORK, LEAST_MAINTENANCE, RECOVERY = 0.35, 0.125, 1.25
# Rankers learn only from plays that are few beside those that the graph knows. So however fast events come, a
# young model also has a short tick whenever it has grown by this part, and by at least so many events.
GROWTH, LEAST_GROWTH = 0.25, 250
YOUNG_EVENTS = 50_000  # by when the rankers have learned the most
# After the backlog that a start found, how long to wait for a moment with no list due before going on.
QUIET_SECONDS = 30.0


class TickScheduler:
    def __init__(self, context: Context, shard: int, engine: Engine, offsets: Offsets, ends: Offsets) -> None:
        self._period, self._metrics, self._engine = context.settings.tick, context.metrics, engine
        self._name = f"shard {shard}"
        self._first_ends, self._first_skipped = ends, engine.skipped
        self._origin = self._tick_at = self._began_at = time.monotonic()
        self._ticked_with = engine.events
        self._remind_at = math.inf
        self._read_at = math.inf  # when the backlog of the start was read
        self._oldest: float | None = None  # the arrival in Kafka of the first event since the last tick
        self.short_tick = self._period * LAGGING_SHARE  # seconds of budget
        self.maintenance = 1.0  # for the next tick
        self.lag = records_between(offsets, ends)
        self.waiting = 0  # lists that the last tick left for later
        self.caught_up = False  # whether the lists know all that the topic held at the start
        log.info(
            "%s has %s events, and %s records to read", self._name, f"{engine.events:,}", f"{self.lag:,}"
        )

    def arrived(self, when: float | None) -> None:
        self._oldest = self._oldest or when

    def room(self) -> int:
        """The events that may be applied before a short tick must come."""
        if self._ticked_with > YOUNG_EVENTS:
            return sys.maxsize
        grown = max(0, self._engine.events - self._ticked_with)
        return max(0, max(LEAST_GROWTH, round(GROWTH * self._ticked_with)) - grown)

    @property
    def has_read_backlog(self) -> bool:
        """Whether the model has all the events that the topic held at the start."""
        return self._read_at < math.inf

    def tick_due(self, offsets: Offsets, events: Watermarks) -> float | None:
        """The seconds of budget for a tick, if it is time for one."""
        now = time.monotonic()
        self._measure_lag(offsets, events, now)
        if now < self._tick_at:
            return None
        if reached(offsets, self._first_ends):
            self._read_at = min(self._read_at, now)
        self._began_at = now
        if self.lag > LAGGING_RECORDS:
            return self.short_tick
        return self._period * (1 / PARTS if self.waiting else SINGLE_SHARE)

    def ticked(self, work: float) -> None:
        """Its lists are acknowledged. `work` is its seconds without the wait for that."""
        fits = work <= FITTING_WORK * self._period
        self.maintenance = (
            min(1, self.maintenance * RECOVERY) if fits else max(LEAST_MAINTENANCE, self.maintenance / 2)
        )
        self.waiting, self._ticked_with = self._engine.waiting, self._engine.events
        # Ticks keep to a grid while they can, since a timer drifts. Missed ones are not made up for.
        step = self._period / PARTS if self.waiting and self.lag <= LAGGING_RECORDS else self._period
        self._tick_at = self._began_at + step - (self._began_at - self._origin) % step
        if self._oldest:
            self._metrics.observe_freshness(time.time() - self._oldest)
            self._oldest = None
        waited = time.monotonic() - self._read_at
        if not self.caught_up and waited >= (QUIET_SECONDS if self.waiting else 0):
            self.caught_up = True
            log.info("%s has caught up, with %s events", self._name, f"{self._engine.events:,}")
            if skipped := self._engine.skipped - self._first_skipped:
                log.info(
                    "skipped %s events that were replayed from a file, erased or rolled back", f"{skipped:,}"
                )

    def _measure_lag(self, offsets: Offsets, events: Watermarks, now: float) -> None:
        self.lag = records_between(offsets, events.ends)
        if self.lag <= LAGGING_RECORDS:
            self._remind_at = math.inf
        elif now >= self._remind_at:
            log.warning(
                "%s lags by %s records: none is dropped, but lists are late", self._name, f"{self.lag:,}"
            )
            self._remind_at = now + REMINDER_SECONDS
        else:
            self._remind_at = min(self._remind_at, now + REMINDER_SECONDS)
