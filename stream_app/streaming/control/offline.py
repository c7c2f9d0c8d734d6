"""The workers' standing orders, for a command that reads their events topic without them."""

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
from stream_app.streaming.control.commands import Erase, Order, Skip, Takedown, binds_trials, read_orders
from stream_app.streaming.control.erasure import Sieve
from stream_app.streaming.ingest.merge import Events
from stream_app.streaming.kafka.cluster import Cluster, Extent, Reopen, scan
from stream_app.streaming.kafka.topics import Topics

if TYPE_CHECKING:
    from stream_app.engine import Engine


class Standing:
    """What was erased, rolled back or taken down stays so in a replay or a backtest of the topic."""

    def __init__(self, settings: Settings, cluster: Cluster, source: Extent) -> None:
        try:
            self._orders = _read(settings, cluster, source.topic)
        except Reopen as error:
            raise CowatchError(f"{error}: try again") from None
        self._sieve, self._admission = Sieve(source), Admission()
        self._sieve.heed(self._orders)
        self.impose(self._admission)

    def refused(
        self, batch: EventBatch, partition: NDArray[np.int32], offset: NDArray[np.int64]
    ) -> NDArray[np.bool_]:
        if not self._orders:  # as is usual, and then no id needs hashing
            return np.zeros(len(batch), bool)
        events = Events(HashedEvents.of(batch), partition, offset)
        by_time = self._admission.refused(events.batch.rows, events.batch.publishers)
        return by_time | self._sieve.erased(events)

    def impose(self, model: "Engine | Admission") -> None:
        """A worker that found an erasure to be news would also forget all that came after it."""
        for order in self._orders:
            match order:
                case Erase(publisher, viewer, until):
                    model.erase(publisher, viewer, until)
                case Skip(start, end, publisher):
                    model.skip(start, end, publisher)

    def takedowns(self) -> list[CatalogRecord]:
        erased = {
            each.publisher: each.until for each in self._orders if isinstance(each, Erase) and not each.viewer
        }
        return [
            order.record()
            for order in self._orders
            if isinstance(order, Takedown) and order.time > erased.get(order.publisher, 0)
        ]


def _read(settings: Settings, cluster: Cluster, topic: str) -> list[Order]:
    ours, production = Topics.of(settings), Topics.of(msgspec.structs.replace(settings, name=None))
    orders: list[Order] = []
    for control in cluster.extents({production.control, ours.control}).values():
        for order in read_orders(scan(cluster, control, control.starts, threading.Event())).values():
            if isinstance(order, Erase):
                applies = order.source == topic
            else:
                applies = topic == ours.events and (
                    control.topic == ours.control or binds_trials(order, ours)
                )
            if applies:
                orders.append(order)
    return orders
