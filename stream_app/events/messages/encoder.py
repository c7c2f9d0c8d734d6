"""Events as the Kafka messages that we write."""

from collections.abc import Sequence
from itertools import repeat

import msgspec
import numpy as np

from stream_app.events.batch import EventBatch
from stream_app.events.mapping import PROGRESS_DIGITS

# How a message that we wrote ends. It has been through a mapping already: a second scale would spoil it.
OUR_MARK = b',"cowatch":1}'


class _Context(msgspec.Struct, omit_defaults=True, gc=False):
    country: str = ""
    device: str = ""
    autoplay: bool = False
    variant: str = ""


_NO_CONTEXT = _Context()


class _Event(msgspec.Struct, omit_defaults=True, gc=False):
    viewer_id: str
    video_id: str
    timestamp: float
    publisher_id: str
    progress: float | None = None
    play_id: str = ""
    context: _Context | None = None
    cowatch: int = 0


def encode_events(batch: EventBatch) -> list[bytes]:
    """Canonical JSON, which a decoder accepts whatever its mapping."""
    progress: Sequence[float | None] = [None] * len(batch)
    if batch.progress is not None:
        rounded = batch.progress.astype(np.float64).round(PROGRESS_DIGITS).tolist()
        progress = [part if part == part else None for part in rounded]
    contexts: Sequence[_Context | None] = [None] * len(batch)
    if any(column is not None for column in (batch.country, batch.device, batch.autoplay, batch.variant)):
        autoplay = repeat(False, len(batch)) if batch.autoplay is None else batch.autoplay.tolist()
        blank = [""] * len(batch)
        filled = map(
            _Context, batch.country or blank, batch.device or blank, autoplay, batch.variant or blank
        )
        contexts = [None if context == _NO_CONTEXT else context for context in filled]
    columns = (batch.viewer, batch.video, batch.timestamp.tolist(), batch.publisher, progress)
    events = map(_Event, *columns, batch.play or repeat(""), contexts, repeat(1))
    return list(map(msgspec.json.encode, events))
