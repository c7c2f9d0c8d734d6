"""The order of one publisher's episodes, and each one's next and previous that are available."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from operator import itemgetter

import numpy as np
from sortedcontainers import SortedList
from xxhash import xxh32_intdigest

from stream_app.model.catalog.episodes import Episode
from stream_app.model.catalog.series_names import SeriesNames
from stream_app.model.state.videos import Videos
from walker_ext.state.tables import VideoRow

# The series' name, the episode's number, the hash of its id and its slot. Two videos may be one episode, and
# the hash then puts them in an order that is the same in any shard.
Place = tuple[str, int, int, int]

_FIRST, _LAST = 0, 2**32  # before and after any episode's number
_NONE = -1


def _start(name: str, number: int) -> Place:
    """Just before every video with that number."""
    return name, number, -1, -1


class SeriesIndex:
    """Only videos that have slots are in it. A change costs O(log episodes), and the rows that it alters."""

    def __init__(self, videos: Videos) -> None:
        self._videos = videos
        self._names = SeriesNames()
        self.episodes = self._names.episodes  # by slot
        self._places: dict[int, Place] = {}
        self._all: SortedList[Place] = SortedList()
        self._available: SortedList[Place] = SortedList()

    def update(self, episodes: Mapping[int, Episode | None]) -> None:
        """For slots whose record or availability may have changed. None takes one out of its series."""
        changed = {slot: each for slot, each in episodes.items() if each or slot in self.episodes}
        if not changed:
            return
        slots = np.array(sorted(changed.keys() | self._names.update(changed)), np.int32)
        places = [self._place(*pair) for pair in zip(slots.tolist(), self._videos.keys(slots), strict=True)]
        names = [xxh32_intdigest(place[0].encode()) or 1 if place else 0 for place in places]
        places = [place if place and place[1] else None for place in places]
        moved: list[Place] = []  # where an available episode came or went
        for slot, place, is_available in zip(
            slots.tolist(), places, self._videos.are_available(slots).tolist(), strict=True
        ):
            moved += self._move(slot, place, is_available)
        links: dict[VideoRow, list[tuple[list[int], int]]] = defaultdict(list)
        for kind, sources, target in self._links(zip(slots.tolist(), places, strict=True), moved):
            links[kind].append((sources, target))
        self._videos.set_episodes(
            slots,
            names,
            [place[1] if place else 0 for place in places],
            links,
        )

    def _place(self, slot: int, key: int) -> Place | None:
        name = self._names.name_of(slot)
        return None if name is None else (name, self.episodes[slot].number, key, slot)

    def _move(self, slot: int, new: Place | None, is_available: bool) -> list[Place]:
        old = self._places.pop(slot, None)
        if new:
            self._places[slot] = new
        if old != new:
            if old:
                self._all.remove(old)
            if new:
                self._all.add(new)
        left, entered = old if old and old in self._available else None, new if is_available else None
        if left == entered:
            return []
        if left:
            self._available.remove(left)
        if entered:
            self._available.add(entered)
        return [place for place in (left, entered) if place]

    def _links(
        self, changed: Iterable[tuple[int, Place | None]], moved: list[Place]
    ) -> Iterator[tuple[VideoRow, list[int], int]]:
        """Rows to write: their kind, their videos, and the slot that they hold."""
        for slot, place in changed:
            yield VideoRow.NEXT_EPISODE, [slot], self._after(*place[:2])[1] if place else _NONE
            yield VideoRow.PREVIOUS_EPISODE, [slot], self._before(*place[:2])[1] if place else _NONE
        # Between two available episodes, all have the same next one and the same previous one.
        gaps = {(name, self._before(name, number + step)) for name, number, *_ in moved for step in (0, 1)}
        for name, (low, previous) in sorted(gaps):
            high, following = self._after(name, low)
            yield VideoRow.NEXT_EPISODE, self._slots(name, low, high), following
            yield VideoRow.PREVIOUS_EPISODE, self._slots(name, low + 1, high + 1), previous

    def _after(self, name: str, number: int) -> tuple[int, int]:
        """The number and slot of the first available episode after that number."""
        place = next(self._available.irange(_start(name, number + 1), _start(name, _LAST)), None)
        return (place[1], place[3]) if place else (_LAST, _NONE)

    def _before(self, name: str, number: int) -> tuple[int, int]:
        place = next(self._available.irange(_start(name, _FIRST), _start(name, number), reverse=True), None)
        return (place[1], place[3]) if place else (_FIRST, _NONE)

    def _slots(self, name: str, start: int, stop: int) -> list[int]:
        return list(map(itemgetter(3), self._all.irange(_start(name, start), _start(name, stop))))
