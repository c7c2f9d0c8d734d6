"""The lists as they were last published, which is all that the demo shows."""

from collections.abc import Iterable

import msgspec

from stream_app.messages import Neighbor, VideoList, split_key

Key = tuple[str, str | None]  # a publisher, and a video or None for trending


class Board:
    """Written by the thread that receives lists, and read by any other."""

    def __init__(self) -> None:
        self.published = 0
        self._lists: dict[Key, bytes] = {}

    def receive(self, role: str, messages: Iterable[tuple[bytes, bytes | None]]) -> None:
        if role not in ("recommendations", "trending"):
            return
        for key, value in messages:
            if value is None:
                self._lists.pop(split_key(key), None)
            else:
                self._lists[split_key(key)] = value
            self.published += 1

    def neighbors(self, key: Key) -> list[Neighbor]:
        value = self._lists.get(key)
        return msgspec.json.decode(value, type=VideoList).neighbors if value else []

    def place(self, key: Key, video: str) -> int | None:
        """Where that list has the video, counted from 1."""
        return next((n for n, each in enumerate(self.neighbors(key), 1) if each.video_id == video), None)

    def places(self, video: str) -> list[int | None]:
        """Its place in the list of every other video."""
        return [self.place(key, video) for key in list(self._lists) if key[1] not in (None, video)]
