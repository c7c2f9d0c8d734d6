"""Which snapshots to keep: a fixed number, further apart the older they are."""

from collections.abc import Sequence

from stream_app.settings import SnapshotSettings
from stream_app.storage._format import Snapshot

NEWEST_KEPT = 2  # the last, and the one to fall back on


def worth_keeping(snapshots: Sequence[Snapshot], settings: SnapshotSettings) -> list[Snapshot]:
    """Both lists are oldest first. Ages count from the last snapshot, so a long stop expires nothing."""
    kept = list(snapshots)

    def age(index: int) -> float:
        return max(kept[-1].time - kept[index].time, 0.0) + settings.interval

    # One snapshot beyond the horizon stays, so that a rollback can reach all the way to it.
    while len(kept) > NEWEST_KEPT and age(1) > settings.keep_hours * 3600 + settings.interval:
        del kept[0]
    while len(kept) > settings.keep:
        inner = range(1, len(kept) - NEWEST_KEPT)
        del kept[min(inner, key=lambda index: age(index - 1) / age(index + 1), default=0)]
    # The last in an earlier format is the way back to the release before, so only its age can take it.
    horizon = kept[-1].time - settings.keep_hours * 3600 if kept else 0
    way_back = [each for each in snapshots if each.format < kept[-1].format and each.time >= horizon][-1:]
    return [each for each in snapshots if each in kept or each in way_back]
