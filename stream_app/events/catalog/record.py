"""What a publisher says about one video."""

import msgspec

from stream_app.events.batch import DEFAULT_PUBLISHER


class CatalogRecord(msgspec.Struct, frozen=True, kw_only=True, gc=False):
    """A whole record: it replaces the one before. Only `video_id` is required."""

    publisher_id: str = DEFAULT_PUBLISHER
    video_id: str
    title: str = ""
    description: str = ""
    tags: tuple[str, ...] = ()
    available: bool = True
    unsafe: bool = False
    available_from: float | None = None  # epoch seconds, here and below
    available_until: float | None = None
    countries: tuple[str, ...] = ()  # in capitals; none means everywhere
    duration: float | None = None  # seconds
    pinned: tuple[str, ...] = ()  # videos that lead this video's list, in order
    blocked: tuple[str, ...] = ()  # videos that never enter it
