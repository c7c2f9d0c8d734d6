"""The topics of rules, each with a reader of its own, so that a backlog of events never delays them."""

import threading
from collections.abc import Sequence
from contextlib import ExitStack, closing

from stream_app.streaming.context import Context
from stream_app.streaming.control.commands import Order, Takedown, binds_trials, read_orders
from stream_app.streaming.control.erasure import Sieve
from stream_app.streaming.control.state import Rules
from stream_app.streaming.kafka.cluster import Extent, Offsets, Reader, read_until, scan
from stream_app.streaming.shard.checkpoint import Mark


class Following:
    """Feeds `rules` and `sieve` from the catalogue and control topics. `stack` closes its readers."""

    def __init__(
        self, context: Context, extents: dict[str, Extent], rules: Rules, sieve: Sieve, stack: ExitStack
    ) -> None:
        self._context, self._extents, self._stack = context, extents, stack
        self._rules, self._sieve = rules, sieve
        self.readers: dict[str, Reader] = {}  # by topic

    def load(self, orders: list[Order], catalog_read: Mark, stop: threading.Event) -> None:
        """Orders first, since an erasure or a takedown decides what becomes of a catalogue record."""
        context, topics = self._context, self._context.topics
        self._follow(topics.control, self._extents[topics.control].ends)
        if context.settings.name and (production := self._extents.get(context.production_control)):
            inherited = read_orders(scan(context.cluster, production, production.starts, stop))
            orders = [*(each for each in inherited.values() if binds_trials(each, topics)), *orders]
            self._follow(production.topic, production.ends)
        self._obey(orders)
        self._rules.recall_takedowns(orders, catalog_read)
        catalog = self._extents[topics.catalog]
        for fetch in read_until(
            self._follow(catalog.topic, catalog_read.resume(catalog)), catalog.ends, stop
        ):
            self._rules.read_catalog(fetch.records)

    def read(self) -> list[Order] | None:
        """Apply what has come, without waiting, and return the orders in it. None if nothing has."""
        topics, orders, quiet = self._context.topics, list[Order](), True
        for topic, reader in self.readers.items():
            if not (records := reader.read(0).records):
                continue
            quiet = False
            if topic == topics.catalog:
                self._rules.read_catalog(records)
                continue
            news = [
                order
                for order in read_orders(records).values()
                # A takedown here is only the echo of a catalogue record.
                if not isinstance(order, Takedown)
                and (topic == topics.control or binds_trials(order, topics))
            ]
            self._obey(news)
            orders += news
        return None if quiet else orders

    def mark(self, topic: str) -> Mark:
        return Mark.at(self._extents[topic], self.readers[topic].offsets)

    def _obey(self, orders: Sequence[Order]) -> None:
        self._rules.obey(orders)
        self._sieve.heed(orders)

    def _follow(self, topic: str, offsets: Offsets) -> Reader:
        reader = self._context.cluster.reader(self._extents[topic], offsets)
        self.readers[topic] = self._stack.enter_context(closing(reader))
        return reader
