"""Tells plays from feedback and from what does not count, and reads the fields that only feedback has."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
from msgspec import UNSET
from numpy.typing import NDArray

from stream_app.events.chunk import TableChunk
from stream_app.events.ids import first_id
from stream_app.events.layout import plain
from stream_app.events.report import printable
from stream_app.events.schema import MAX_SHOWN, MAX_SHOWN_LENGTH
from stream_app.events.values import Faults, is_blank, to_ids, to_list
from stream_app.settings import EventSettings
from walker_ext.text.columns import integers
from walker_ext.viewers.event import EventType

TYPE_NAMES = [kind.name.removesuffix("_EVENT").lower() for kind in EventType]  # as messages have them
PLAY = int(EventType.PLAY_EVENT)
OTHER_TYPE = 254  # in place of an EventType: one that `events.types` does not list
NAMED_TYPES = 8  # that a note lists; a column may have as many values as rows

_NO_TYPE = 255

Types = NDArray[np.uint8]


class TypeReader:
    def __init__(self, settings: EventSettings) -> None:
        feedback = {name: name for name in TYPE_NAMES[1:]} | settings.feedback
        self._codes = {plain(name): PLAY for name in settings.types or ()}
        self._codes |= {plain(theirs): TYPE_NAMES.index(ours) for theirs, ours in feedback.items()}
        self._unlisted = OTHER_TYPE if settings.types else PLAY
        self._counted: set[str] = set()  # the types that were taken for plays, without `events.types`

    def read(self, chunk: TableChunk, video: Sequence[str]) -> Types:
        """Feedback is what any column of types calls so. Otherwise the first column with a value decides.

        Under `events.types`, an event without a type is a play if it has a video.
        """
        types = np.full(len(chunk), _NO_TYPE, np.uint8)
        first_words: Sequence[str] = ()
        for column in chunk.columns("type").values():
            words, _ = to_ids(column)
            codes = {word: self._codes.get(plain(word), self._unlisted) for word in set(words)} | {
                "": _NO_TYPE
            }
            found = integers(codes.__getitem__, words, len(words)).astype(np.uint8)
            types = np.where((types == _NO_TYPE) | ((found > PLAY) & (found < OTHER_TYPE)), found, types)
            first_words = first_words or words
        new = {word for word in set(first_words) - self._counted if word and plain(word) not in self._codes}
        if new and self._unlisted == PLAY and len(self._counted) <= NAMED_TYPES:
            # A row without a video is rejected, and so is not counted.
            counted = set(compress(first_words, map(all, zip(video, (types == PLAY).tolist(), strict=True))))
            self._counted.update(sorted(counted & new)[: NAMED_TYPES + 1])
        untyped = types == _NO_TYPE
        types[untyped] = PLAY
        if self._unlisted == OTHER_TYPE and not all(video):
            types[[row for row in np.flatnonzero(untyped).tolist() if not video[row]]] = OTHER_TYPE
        return types

    def mixed(self) -> str | None:
        """A note, if events of several types were all taken for plays."""
        if len(set(map(plain, self._counted))) < 2:
            return None
        names = [f"'{printable(name)}'" for name in sorted(self._counted)[:NAMED_TYPES]]
        more = " and more" if len(self._counted) > NAMED_TYPES else ""
        return f"the types {', '.join(names)}{more} all count as plays. To count only some, set events.types"


def shown_videos(
    chunk: TableChunk, rows: Sequence[int], video: Sequence[str]
) -> tuple[list[Sequence[str] | None], Faults]:
    """The lists of the impressions at `rows`. One that has only a `video_id` showed that video."""
    cells = chunk.get("videos") or [UNSET] * len(chunk)
    lists: list[Sequence[str] | None] = [None] * len(chunk)
    faults: Faults = {}
    for row in rows:
        cell = cells[row]
        if is_blank(cell):
            lists[row] = [video[row]]
            if not video[row]:
                faults[row] = "no videos"
        elif len(items := to_list(cell)) > MAX_SHOWN:
            faults[row] = f"videos has more than {MAX_SHOWN} ids"
        else:
            ids, wrong = to_ids(items)
            lists[row] = ids
            if not all(ids):  # leaving one out would shift the places of the others
                faults[row] = f"an id in videos {next(iter(wrong.values()), 'is empty')}"
            elif sum(map(len, ids)) > MAX_SHOWN_LENGTH:
                faults[row] = f"videos is longer than {MAX_SHOWN_LENGTH} characters"
    return lists, faults


def previous_viewers(
    chunk: TableChunk, rows: Sequence[int], viewer: Sequence[str], nobody: frozenset[str]
) -> tuple[list[str], Faults]:
    """The earlier ids of the identify events at `rows`; "" where there is none, or it is the viewer's own."""
    ids, faults = first_id(chunk, "previous_id", nobody)
    previous = [""] * len(chunk)
    for row in rows:
        previous[row] = "" if ids[row] == viewer[row] else ids[row]
    return previous, {row: faults[row] for row in rows if row in faults}
