"""What goes out: lists, and the keys that they are published under."""

from collections.abc import Iterable, Sequence
from typing import Any
from urllib.parse import unquote

import msgspec


class Neighbor(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """One video of a list. The manual defines `score` and each `reason`."""

    video_id: str
    score: float
    reason: str
    countries: tuple[str, ...] | None = None
    available_until: str | None = None
    fields: dict[str, Any] | None = None  # those of its record that the request asked for


class RankedRow(msgspec.Struct, frozen=True, omit_defaults=True):
    """One row of a page. `video_id` is the video that a `because-you-watched` row follows from."""

    kind: str
    neighbors: list[Neighbor]
    video_id: str | None = None


class VideoList(msgspec.Struct, frozen=True, omit_defaults=True, kw_only=True):
    """A message of an output topic. A publisher's trending list has no `video_id`."""

    publisher_id: str
    video_id: str | None = None
    as_of: float
    version: str
    neighbors: list[Neighbor]


def join_key(publisher: str, video: str | None = None) -> bytes:
    """`publisher/video`, or the publisher alone."""
    return join_keys([publisher], [video])[0]


def join_keys(publishers: Sequence[str], videos: Iterable[str | None]) -> list[bytes]:
    escaped = {name: name.replace("%", "%25").replace("/", "%2F") for name in set(publishers)}
    return [
        (escaped[publisher] if video is None else f"{escaped[publisher]}/{video}").encode()
        for publisher, video in zip(publishers, videos, strict=True)
    ]


def split_key(key: bytes) -> tuple[str, str | None]:
    """The inverse of `join_key`."""
    publisher, slash, video = key.decode().partition("/")
    return unquote(publisher), video if slash else None
