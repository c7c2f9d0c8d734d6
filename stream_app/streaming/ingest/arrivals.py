"""When records reached Kafka, by our own clock. Their timestamps are the producer's, and may be anything."""

from collections import defaultdict, deque

from stream_app.streaming.kafka.cluster import Offsets

# Watermarks are noted no closer together than this part of the oldest one's age, which bounds their number.
RESOLUTION = 0.01


class Arrivals:
    """A record arrived when its partition's high watermark was first seen beyond it."""

    def __init__(self) -> None:
        self._seen: dict[int, deque[tuple[int, float]]] = defaultdict(deque)  # watermark and time, rising

    def note(self, offsets: Offsets, ends: Offsets, now: float) -> None:
        """Records before `offsets` have been read, and will not be asked about."""
        for partition, offset in offsets.items():
            seen, end = self._seen[partition], ends[partition]
            while seen and seen[0][0] <= offset:
                seen.popleft()
            last_end, last_time = seen[-1] if seen else (offset, now)
            if end > last_end and (not seen or now - last_time >= RESOLUTION * (now - seen[0][1])):
                seen.append((end, now))

    def time_of(self, partition: int, offset: int, now: float) -> float:
        return next((time for end, time in self._seen[partition] if end > offset), now)
