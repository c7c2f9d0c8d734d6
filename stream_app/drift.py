"""How a publisher's lists differ between two moments."""

from collections.abc import Mapping, Sequence

import msgspec

Lists = Mapping[str, Sequence[str]]  # neighbours by video


class ListChange(msgspec.Struct, frozen=True):
    shared: int  # videos with a list at both moments
    added: int
    removed: int
    drift: float  # mean Jaccard distance of the shared lists: 0 if they hold the same videos, 1 if none
    new_first: float  # share of the shared lists whose first place changed


def compare_lists(before: Lists, after: Lists) -> ListChange:
    shared = [video for video in before if video in after]
    distance = new_first = 0.0
    for video in shared:
        old, new = before[video], after[video]
        if old != new:
            either = {*old, *new}
            distance += len(set(old) ^ set(new)) / max(len(either), 1)
            new_first += list(old[:1]) != list(new[:1])
    count = max(len(shared), 1)
    return ListChange(
        len(shared), len(after) - len(shared), len(before) - len(shared), distance / count, new_first / count
    )
