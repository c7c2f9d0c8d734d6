"""The rejected topic, which is also our memory of verdicts.

An event stamped too far ahead would pass if it were read again later. So after a restart, whatever that
topic already names stays rejected, and is not sent a second time.
"""

import logging
import math
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from stream_app.serving import Metrics
from stream_app.streaming.ingest.consumer import Delivery
from stream_app.streaming.ingest.merge import Events
from stream_app.streaming.kafka.cluster import Cluster, Record, TopicWriter, Watermarks, scan
from stream_app.streaming.shard.checkpoint import Checkpoint

log = logging.getLogger(__name__)

MAX_KEY_BYTES, MAX_VALUE_BYTES = 32_000, 900_000  # beyond which they are cut, if the topic takes that much
_FRAMING_BYTES = 64  # of the headers, with the one that says that the value was cut
REMINDER_SECONDS = 60  # between two log lines about rejections


class Rejections:
    """Sends each unusable record of the `source` topic once."""

    def __init__(self, writer: TopicWriter, source: Watermarks, topic: str, metrics: Metrics) -> None:
        self._writer, self._source, self._topic, self._metrics = writer, source, topic, metrics
        self._ahead: dict[int, set[int]] = defaultdict(set)  # sent by us, and not yet passed
        self._recalled: dict[int, np.ndarray] = {}  # sent before the restart, and not yet passed; sorted
        self._remind_at = -math.inf

    def recall(
        self, cluster: Cluster, watermarks: Watermarks, checkpoint: Checkpoint, stop: threading.Event
    ) -> None:
        """Learn what was rejected beyond the saved checkpoint."""
        if not checkpoint.events.is_in(self._source):
            return
        sent = defaultdict(list, {each: list(offsets) for each, offsets in checkpoint.rejected_ahead.items()})
        if checkpoint.rejected.is_in(watermarks):
            for record in scan(cluster, watermarks, checkpoint.rejected.resume(watermarks), stop):
                headers = dict(record.headers() or ())
                if headers.get("topic-id") == self._source.id.encode():
                    sent[int(headers["partition"])].append(int(headers["offset"]))
        self._recalled = {partition: np.unique(offsets) for partition, offsets in sent.items() if offsets}

    def reject(self, delivery: Delivery) -> Events:
        """Send the delivery's new rejections, and return the events that count."""
        self._send([each for each in delivery.rejections if not self._is_recalled(each[0])])
        events = delivery.events
        keep = np.ones(len(events), bool)
        for partition, offsets in list(self._recalled.items()):
            passed = offsets.searchsorted(delivery.offsets.get(partition, 0))
            if passed:
                keep &= (events.partition != partition) | ~np.isin(events.offset, offsets[:passed])
                self._recalled[partition] = offsets[passed:]
        for partition, ahead in self._ahead.items():
            if ahead:
                self._ahead[partition] = {each for each in ahead if each >= delivery.offsets[partition]}
        return events.where(keep)

    def ahead(self) -> dict[int, list[int]]:
        """The offsets that have been rejected and that a restart would read again."""
        offsets = {partition: recalled.tolist() for partition, recalled in self._recalled.items()}
        for partition, ahead in self._ahead.items():
            offsets[partition] = sorted([*offsets.get(partition, ()), *ahead])
        return {partition: ahead for partition, ahead in offsets.items() if ahead}

    def _is_recalled(self, record: Record) -> bool:
        offsets = self._recalled.get(record.partition(), np.empty(0))
        row = offsets.searchsorted(record.offset())
        return bool(row < len(offsets) and offsets[row] == record.offset())

    def _send(self, rejections: Sequence[tuple[Record, str]]) -> None:
        for record, reason in rejections:
            send_rejected(self._writer, self._topic, self._source, record, reason)
            self._ahead[record.partition()].add(record.offset())
        reasons = Counter(reason for _, reason in rejections)
        for reason, count in reasons.items():
            self._metrics.reject(reason, count)
        if reasons and time.monotonic() >= self._remind_at:
            self._remind_at = time.monotonic() + REMINDER_SECONDS
            log.warning("rejecting events (%s): they are in the topic %s", "; ".join(reasons), self._topic)


def send_rejected(writer: TopicWriter, topic: str, source: Watermarks, record: Record, reason: str) -> None:
    """Copy a record of `source` to the rejected topic, cut to what that takes."""
    key, value = record.key(), record.value()
    headers = {
        "reason": reason,
        "topic": source.topic,
        "topic-id": source.id,
        "partition": str(record.partition()),
        "offset": str(record.offset()),
    }
    room = writer.room(topic) - len(str(headers).encode()) - _FRAMING_BYTES
    key = key and key[: max(0, min(MAX_KEY_BYTES, room // 2))]
    longest = max(0, min(MAX_VALUE_BYTES, room - len(key or b"")))
    if value and len(value) > longest:
        headers["truncated-from"] = str(len(value))
    writer.send(topic, [(key, value and value[:longest])], headers=headers)
