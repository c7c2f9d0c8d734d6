"""Valid events that must not count: erased, in a skipped time range, or covered by a replayed file."""

from collections import Counter
from itertools import repeat
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from stream_app.model.state.memory import Array


class Covered(msgspec.Struct):
    """A file has no offsets, so its events are known by their times; at its very last, by themselves."""

    first: float
    last: float
    at_last: dict[str, int]  # "viewer/video" hashes, and how often


class PublisherRefusals(msgspec.Struct):
    """Those of one publisher."""

    erased_until: float = -1.0
    erased_viewers: dict[int, float] = {}  # until when, by hash
    skipped: list[tuple[float, float]] = []
    covered: Covered | None = None


def _pairs(events: Array) -> list[str]:
    return [f"{viewer}/{video}" for viewer, video in events[["viewer", "video"]].tolist()]


class Admission:
    def __init__(self) -> None:
        self._rules: dict[str, PublisherRefusals] = {}
        self._skipped: list[tuple[float, float]] = []  # for every publisher
        self._replayed: dict[str, Covered] = {}

    def erase(self, publisher: str, viewer: int | None, until: float) -> bool:
        """False if that erasure was known."""
        rules = self._rules.setdefault(publisher, PublisherRefusals())
        if until <= (rules.erased_until if viewer is None else rules.erased_viewers.get(viewer, -1.0)):
            return False
        if viewer is None:
            rules.erased_until, rules.covered = until, None
        else:
            rules.erased_viewers[viewer] = until
        return True

    def skip(self, start: float, end: float, publisher: str | None) -> None:
        ranges = (
            self._skipped
            if publisher is None
            else self._rules.setdefault(publisher, PublisherRefusals()).skipped
        )
        if (start, end) not in ranges:
            ranges.append((start, end))

    def note_replayed(self, events: Array, publishers: list[str]) -> None:
        """These come in time order."""
        for publisher, rows in _by_publisher(events, publishers):
            times = events["time"][rows]
            covered = self._replayed.setdefault(publisher, Covered(float(times[0]), -1.0, {}))
            at_last = Counter(covered.at_last if covered.last == times[-1] else {})
            at_last.update(_pairs(events[rows[times == times[-1]]]))
            covered.last, covered.at_last = float(times[-1]), dict(at_last)

    def cover(self) -> None:
        for publisher, covered in self._replayed.items():
            self._rules.setdefault(publisher, PublisherRefusals()).covered = covered
        self._replayed = {}

    def refused(self, events: Array, publishers: list[str]) -> NDArray[np.bool_]:
        times = events["time"]
        refused = _within(times, self._skipped)
        ruled = [(index, self._rules[name]) for index, name in enumerate(publishers) if name in self._rules]
        if not ruled:
            return refused
        # Most rules are about the past, so only the few events before a publisher's horizon need a look.
        horizons = np.full(len(publishers), -1.0)
        for index, rules in ruled:
            horizons[index] = _horizon(rules)
        suspects = np.flatnonzero(times <= horizons[events["publisher"]])
        for publisher, rows in _by_publisher(events[suspects], publishers):
            refused[suspects[rows]] |= _break(self._rules[publisher], events[suspects[rows]])
        return refused

    def erased_until(self, publisher: str, viewer: int) -> float | None:
        return self._rules[publisher].erased_viewers.get(viewer) if publisher in self._rules else None

    def adopt(self, other: "Admission", publisher: str) -> None:
        self._skipped = sorted({*self._skipped, *other._skipped})
        if publisher in other._rules:
            self._rules[publisher] = msgspec.convert(
                msgspec.to_builtins(other._rules[publisher]), PublisherRefusals
            )

    def publishers(self) -> list[str]:
        return list(self._rules)

    def state(self) -> Any:
        return msgspec.to_builtins((self._rules, self._skipped), str_keys=True)

    def restore(self, saved: Any) -> None:
        shape = tuple[dict[str, PublisherRefusals], list[tuple[float, float]]]
        self._rules, self._skipped = msgspec.convert(saved, shape, str_keys=True)


def _by_publisher(events: Array, publishers: list[str]) -> list[tuple[str, NDArray[np.intp]]]:
    order = np.argsort(events["publisher"], kind="stable")
    present, firsts = np.unique(events["publisher"][order], return_index=True)
    return list(zip([publishers[index] for index in present], np.split(order, firsts)[1:], strict=True))


def _within(times: Array, ranges: list[tuple[float, float]]) -> NDArray[np.bool_]:
    inside = np.zeros(len(times), bool)
    for start, end in ranges:
        inside |= (start <= times) & (times < end)
    return inside


def _horizon(rules: PublisherRefusals) -> float:
    newest_erasure = np.inf if rules.erased_viewers else rules.erased_until
    return max(
        newest_erasure, rules.covered.last if rules.covered else -1.0, *(end for _, end in rules.skipped)
    )


def _break(rules: PublisherRefusals, events: Array) -> NDArray[np.bool_]:
    times = events["time"]
    refused = (times <= rules.erased_until) | _within(times, rules.skipped)
    if rules.erased_viewers:
        until = map(rules.erased_viewers.get, events["viewer"].tolist(), repeat(-1.0))
        refused |= times <= np.fromiter(until, np.float64, len(events))
    if covered := rules.covered:
        refused |= _within(times, [(covered.first, covered.last)])
        last = np.flatnonzero(times == covered.last)
        for row, pair in zip(last, _pairs(events[last]), strict=True):
            if covered.at_last.get(pair):
                covered.at_last[pair] -= 1
                refused[row] = True
    return refused
