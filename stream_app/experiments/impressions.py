"""The record of a list that a viewer was shown."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from stream_app.events.schema import DEFAULT_PUBLISHER, MAX_SHOWN
from stream_app.events.values import MAX_ID_LENGTH
from stream_app.messages import join_key

Id = Annotated[str, Meta(min_length=1, max_length=MAX_ID_LENGTH)]


class Impression(msgspec.Struct, frozen=True, kw_only=True, gc=False):
    """A list that was shown to a viewer in an experiment. It is also a valid `impression` event."""

    type: Literal["impression"] = "impression"
    experiment: Id
    variant: Id
    publisher_id: Id = DEFAULT_PUBLISHER
    viewer_id: Id
    timestamp: Annotated[float, Meta(ge=0, le=1e11, description="Epoch seconds.")]
    videos: Annotated[list[Id], Meta(max_length=MAX_SHOWN, description="As shown, first to last.")]
    version: str = ""  # of the model


def encode_impression(impression: Impression) -> tuple[bytes, bytes]:
    """Kafka's key, which keeps a viewer in one partition, and value."""
    return join_key(impression.publisher_id, impression.viewer_id), msgspec.json.encode(impression)


class ImpressionFile:
    """Appends impressions to a JSON Lines file that only its owner can read."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.write([])  # a path that cannot be written fails now, not at the first request

    def write(self, impressions: Sequence[Impression]) -> None:
        # Opened each time, so the file can be rotated; one write, so several servers can share it.
        with open(self.path, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(msgspec.json.Encoder().encode_lines(impressions))
