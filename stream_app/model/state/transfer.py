"""Copies publishers from one shard's tables to another's."""

import numpy as np

from stream_app.errors import CowatchError
from stream_app.model.ids import Slots
from stream_app.model.state.memory import LEARNED, Memory
from walker_ext.ranking import schedule
from walker_ext.state import slots as kernel
from walker_ext.state.tables import Flag, PublisherRow
from walker_ext.viewers.history import renumber_histories

_QUEUE_FLAGS = Flag.DUE | Flag.ACTIVE


def copy_publishers(source: Memory, target: Memory, pairs: list[tuple[int, int]]) -> None:
    """For each (slot there, new and empty slot here). No plays may be queued there.

    An HNSW index stays behind: the new shard builds its own as it goes, and what was found stays in the rows.
    """
    moves = np.zeros(len(source.used("videos")) + 1, np.int32)
    serials = np.append(source.used("videos")["serial"], np.uint32(0))
    owners = source.used("viewers")["id"]["publisher"]
    by_owner = np.argsort(owners, kind="stable").astype(np.int32)
    sorted_owners = owners[by_owner]
    for there, here in pairs:
        videos = source.read_row(there, PublisherRow.MEMBERS)
        viewers = by_owner[slice(*np.searchsorted(sorted_owners, [there, there + 1]))]
        for table, slots in ("videos", videos), ("viewers", viewers):
            if len(slots) > target.room(table):
                raise CowatchError(f"a shard would have more {table} than limits.{table} allows: raise it")
        new_videos, new_viewers = _copy_records(source, target, there, here, videos, viewers)
        moves[videos] = new_videos + 1
        renumber_histories(target.tables, new_viewers, moves, serials)
        kernel.renumber(target.tables, here, moves)
        target.index_publisher(here)
        schedule.mark_due(
            target.tables, new_videos[source.videos["id"]["flags"][videos] & int(Flag.DUE) > 0], 0
        )


def _copy_records(
    source: Memory, target: Memory, there: int, here: int, videos: Slots, viewers: Slots
) -> tuple[Slots, Slots]:
    publisher, video_records, viewer_records = (
        source.publishers[[there]],
        source.videos[videos],
        source.viewers[viewers],
    )
    target.take_rows(source, publisher, video_records, viewer_records)
    kernel.write_row(target.tables, here, PublisherRow.PUBLISHER_NAME, b"")
    publisher["flags"] &= ~np.uint32(_QUEUE_FLAGS)
    target.publishers[[here]] = publisher

    new_videos, new_viewers = np.empty_like(videos), np.empty_like(viewers)
    for of_viewers, records, slots in (False, video_records, new_videos), (True, viewer_records, new_viewers):
        kernel.claim_slots(target.tables, of_viewers, here, np.ascontiguousarray(records["id"]["key"]), slots)
        records["id"]["publisher"] = here
    video_records["id"]["flags"] &= ~np.uint32(_QUEUE_FLAGS)
    video_records["label"] = 0
    video_records["serial"] = target.header["serial"] + 1 + np.arange(len(videos))
    target.header["serial"] += len(videos)
    target.videos[new_videos], target.viewers[new_viewers] = video_records, viewer_records
    for name in LEARNED:
        target.arrays[name][new_videos] = source.arrays[name][videos]
    return new_videos, new_viewers
