"""What goes out: lists, and the keys that they are published under."""

from urllib.parse import unquote

import msgspec


class Neighbor(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """One video of a list. The manual defines `score` and each `reason`."""

    video_id: str
    score: float
    reason: str
    countries: tuple[str, ...] | None = None
    available_until: str | None = None


class VideoList(msgspec.Struct, frozen=True, omit_defaults=True, kw_only=True):
    """A message of an output topic. A publisher's trending list has no `video_id`."""

    publisher_id: str
    video_id: str | None = None
    as_of: float
    version: str
    neighbors: list[Neighbor]


def join_key(publisher: str, video: str | None = None) -> bytes:
    """`publisher/video`, or the publisher alone."""
    escaped = publisher.replace("%", "%25").replace("/", "%2F")
    return (escaped if video is None else f"{escaped}/{video}").encode()


def split_key(key: bytes) -> tuple[str, str | None]:
    """The inverse of `join_key`."""
    publisher, slash, video = key.decode().partition("/")
    return unquote(publisher), video if slash else None
