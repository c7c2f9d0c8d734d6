"""Keeps each video's row of metadata neighbours up to date, a bounded amount of work at a time."""

from array import array
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_app.model.catalog.text_index import Matches, Rows, TextIndex
from stream_app.model.ids import Slots
from stream_app.model.state.videos import Videos
from walker_ext.text.postings import offer

# A document's `waiting`: its row may be out of date; or it is new, and has yet to enter the rows of others.
_STALE, _NEW = 1, 2
# When more documents than this leave at once, their owner's rows are all made again, over the next ticks.
# Looking for the rows that hold them would keep the takedown waiting.
_MANY = 2000
_MATCHED = 4096  # documents at once, which bounds the memory for their shortlists


class ContentSimilarity:
    """Documents wait on two stacks, so that a new record never waits behind a first load."""

    def __init__(self, videos: Videos) -> None:
        self.index = TextIndex(videos.limit)
        self._videos = videos
        self._stacks = {_NEW: array("i"), _STALE: array("i")}
        self._weighed_at: dict[int, int] = {}  # an owner's size when all its rows were last made

    @property
    def pending(self) -> bool:
        return any(self._stacks.values())

    def open(self, slots: Slots) -> None:
        """From now on these videos have neighbours, and can be neighbours."""
        rows = self._rows(slots)
        rows = rows[self.index.documents["offered"][rows] == 0]
        self.index.documents["offered"][rows] = True
        self._enqueue(rows, _NEW)

    def close(self, slots: Slots) -> None:
        """These videos give their places in others' rows to the next best."""
        documents, rows = self.index.documents, self._rows(slots)
        rows = rows[documents["offered"][rows] != 0]
        if not len(rows):
            return
        documents["offered"][rows] = documents["waiting"][rows] = 0
        if len(rows) > _MANY:
            self._enqueue(self.index.owned_by(np.unique(documents["owner"][rows])), _STALE)
            return
        nearby = self.index.nearby(rows)
        nearby = nearby[documents["waiting"][nearby] == 0]
        held, _ = self._videos.alike(documents["slot"][nearby])
        self._enqueue(nearby[np.isin(held, documents["slot"][rows]).any(axis=1)], _STALE)

    def remove(self, slots: Slots) -> None:
        """These videos stay, but their text is gone or about to change."""
        rows = self._rows(slots)
        if len(rows):
            self.close(slots)
            slots = self.index.documents["slot"][rows]
            self._videos.set_alike(
                slots, np.full((len(rows), 1), -1, np.int32), np.zeros((len(rows), 1), np.float32)
            )
            self.index.remove(rows)

    def forget(self, slots: Slots) -> None:
        """These videos are leaving the model, which clears them from all rows itself."""
        self.index.remove(self._rows(slots))

    def drop(self, owner: int) -> None:
        self.index.remove(self.index.owned_by(np.array([owner], np.int32)))
        self._weighed_at.pop(owner, None)

    def adopt(self, owner: int, slots: Slots, other: "ContentSimilarity", their_slots: Slots) -> None:
        """Copy one publisher's documents, given its videos' slots here and there."""
        theirs = other.index.rows_of(their_slots)
        order = np.argsort(theirs)
        order = order[(theirs[order] >= 0) & (slots[order] >= 0)]
        rows = self.index.copy(owner, slots[order], other.index, theirs[order])
        for kind, stack in self._stacks.items():
            stack.extend(rows[self.index.documents["waiting"][rows] == kind].tolist())
        self._weighed_at[owner] = len(rows)

    def advance(self, budget: int) -> None:
        """Make the rows of up to `budget` documents."""
        while len(new := self._dequeue(_NEW, min(budget, _MATCHED))):
            self._enter(new, self._make_rows(new))
            self._reweigh(new)
            budget -= len(new)
        while len(stale := self._dequeue(_STALE, min(budget, _MATCHED))):
            self._make_rows(stale)
            self.index.documents["waiting"][stale] = 0
            budget -= len(stale)

    def state(self) -> dict[str, NDArray[Any]]:
        return self.index.state() | {
            "new": np.array(self._stacks[_NEW], np.int32),
            "stale": np.array(self._stacks[_STALE], np.int32),
            "weighed_at": np.array(list(self._weighed_at.items()), np.int32),
        }

    def restore(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        self.index.restore(arrays)
        self._stacks = {
            _NEW: array("i", arrays["new"].tolist()),
            _STALE: array("i", arrays["stale"].tolist()),
        }
        self._weighed_at = dict(arrays["weighed_at"].tolist())

    def _rows(self, slots: Slots) -> Rows:
        rows = self.index.rows_of(slots)
        return rows[rows >= 0]

    def _enqueue(self, rows: Rows, kind: int) -> None:
        documents = self.index.documents
        rows = rows[(documents["waiting"][rows] < kind) & (documents["offered"][rows] != 0)]
        documents["waiting"][rows] = kind
        self._stacks[kind].extend(rows.tolist())

    def _dequeue(self, kind: int, count: int) -> Rows:
        """Documents that have left since they were stacked are passed over."""
        stack, taken = self._stacks[kind], np.zeros(0, np.int32)
        while stack and (room := count - len(taken)):
            rows = np.array(stack[-room:], np.int32)
            del stack[-room:]
            taken = np.union1d(taken, rows[self.index.documents["waiting"][rows] == kind])
        return taken

    def _make_rows(self, rows: Rows) -> Matches:
        documents, matches = self.index.documents, self.index.match(rows)
        slots = documents["slot"][rows]
        before, _ = self._videos.alike(slots)
        best = np.argsort(-matches.onward, axis=1, kind="stable")[:, : before.shape[1]]
        found, scores = np.take_along_axis(matches.rows, best, 1), np.take_along_axis(matches.onward, best, 1)
        self._videos.set_alike(slots, np.where(found >= 0, documents["slot"][found], np.int32(-1)), scores)
        documents["floor"][rows] = scores[:, -1]
        return matches

    def _enter(self, rows: Rows, matches: Matches) -> None:
        """Offer new documents to the rows of their matches, unless those are new and make their own."""
        documents = self.index.documents
        wanted = (matches.back > documents["floor"][matches.rows]) & (
            documents["waiting"][matches.rows] != _NEW
        )
        documents["waiting"][rows] = 0
        targets, at = np.unique(matches.rows[wanted], return_inverse=True)
        if len(targets):
            slots = documents["slot"][targets]
            neighbors, scores = self._videos.alike(slots)
            offered = documents["slot"][rows[np.nonzero(wanted)[0]]]
            offer(neighbors, scores, at.astype(np.int32), offered, matches.back[wanted])
            self._videos.set_alike(slots, neighbors, scores)
            documents["floor"][targets] = scores[:, -1]

    def _reweigh(self, rows: Rows) -> None:
        """Rows keep the term frequencies of their day, so a catalogue that has doubled gets new ones."""
        doubled = []
        for owner in np.unique(self.index.documents["owner"][rows]).tolist():
            size = int(self.index.sizes[owner])
            if size >= 2 * self._weighed_at.setdefault(owner, size):
                self._weighed_at[owner] = size
                doubled.append(owner)
        if doubled:
            self._enqueue(np.setdiff1d(self.index.owned_by(np.array(doubled, np.int32)), rows), _STALE)
