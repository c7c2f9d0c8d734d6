"""What a publisher says about one video."""

import msgspec

from stream_app.events.batch import DEFAULT_PUBLISHER
from stream_app.events.catalog.spelling import hides

Attribute = str | bool | int | float | tuple[str, ...]


class CatalogRecord(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """Only `video_id` is required. A record replaces the one before, except for a flag that it leaves None.

    A record that has a flag or a status, and nothing else but attributes, changes only what it has.
    """

    publisher_id: str = DEFAULT_PUBLISHER
    video_id: str
    title: str = ""
    description: str = ""
    tags: tuple[str, ...] = ()
    available: bool | None = None
    unsafe: bool | None = None
    available_from: float | None = None  # epoch seconds, as are the other times
    available_until: float | None = None
    countries: tuple[str, ...] = ()  # ISO 3166-1 alpha-2; none means everywhere
    duration: float | None = None  # seconds
    pinned: tuple[str, ...] = ()  # videos that lead this video's list, in order
    blocked: tuple[str, ...] = ()  # videos that never enter it
    series: str = ""
    season: int | None = None
    episode: int | None = None
    published_at: float | None = None
    attributes: dict[str, Attribute] = {}
    unreadable: tuple[str, ...] = ()  # set by cowatch: the rules that could not be read, and so withhold it

    @property
    def is_taken_down(self) -> bool:
        return self.available is False or bool(self.unsafe)

    @property
    def hidden_by(self) -> dict[str, Attribute]:
        """The attributes that withhold the video, such as a `status` of "draft"."""
        return {name: value for name, value in self.attributes.items() if hides(name, value)}

    @property
    def is_withheld(self) -> bool:
        """Taken down, hidden by its status or with an unreadable rule: time will not bring the video back."""
        return self.is_taken_down or bool(self.unreadable or (self.attributes and self.hidden_by))

    def is_open(self, now: float) -> bool:
        """Whether the video may be shown. While the time is unknown, at -inf, every window is shut."""
        start, end = self.available_from, self.available_until
        if self.is_withheld:
            return False
        if start is None and end is None:
            return True
        return now > float("-inf") and (start is None or start <= now) and (end is None or now < end)
