"""Whether a catalogue is about the videos of a log."""

import logging
from collections.abc import Collection, Iterable, Sequence
from decimal import Decimal

from msgspec.structs import replace

from stream_app.errors import CowatchError
from stream_app.events.batch import DEFAULT_PUBLISHER, EventBatch
from stream_app.events.catalog.files import FLOAT_ID
from stream_app.events.catalog.record import CatalogRecord
from stream_app.events.files.log import EventLog
from stream_app.events.report import printable

logger = logging.getLogger(__name__)

Played = set[tuple[str, str]]  # publisher and video


def match_catalog(records: Sequence[CatalogRecord], log: EventLog) -> Sequence[CatalogRecord]:
    """The records, for use with this log. A catalogue that names no publisher is that of the log's only one.

    One that shares no publisher with the log, or spells its ids another way, is an error, since none of its
    takedowns would hold.
    """
    return match_played(records, played_in(log.batches())) if records else records


def played_in(batches: Iterable[EventBatch]) -> Played:
    played: Played = set()
    for batch in batches:
        played.update(zip(batch.publisher, batch.video, strict=True))
    return {pair for pair in played if pair[1]}


def match_played(records: Sequence[CatalogRecord], played: Played) -> Sequence[CatalogRecord]:
    if not played:
        return records
    listed, publishers = {record.publisher_id for record in records}, {publisher for publisher, _ in played}
    if not listed & publishers:
        if listed != {DEFAULT_PUBLISHER} or len(publishers) > 1:
            raise CowatchError(
                f"no catalogue record has a publisher of the events: the records have {_some(listed)}, and "
                f"the events {_some(publishers)}. Give both a publisher_id with the same names"
            )
        (publisher,) = publishers
        records = [replace(record, publisher_id=publisher) for record in records]
    _check_ids({(record.publisher_id, record.video_id) for record in records}, played)
    return records


def _check_ids(listed: Played, played: Played) -> None:
    unlisted = {(publisher, _loosely(video)): video for publisher, video in played - listed}
    near = sorted(
        (video, unlisted[key])
        for publisher, video in listed - played
        if (key := (publisher, _loosely(video))) in unlisted
    )
    floats = [pair for pair in near if any(map(FLOAT_ID.fullmatch, pair))]
    if floats or (near and not listed & played):
        ours, theirs = map(printable, (floats or near)[0])
        which = (
            "some catalogue records miss their videos"
            if listed & played
            else "no catalogue record matches a played video"
        )
        cause = "the ids look like floats" if floats else "the ids differ in case, spaces or leading zeros"
        raise CowatchError(
            f"{which}: {cause}, as '{ours}' in the catalogue and '{theirs}' in the events. Export both alike"
        )
    if near:
        ours, theirs = map(printable, near[0])
        logger.warning(
            "ids are text: the catalogue's '%s' is not the events' '%s' (%d such)", ours, theirs, len(near)
        )
    elif not listed & played:
        logger.warning(
            "no catalogue record matches a played video: the records have ids such as %s, and the events %s",
            _some({video for _, video in listed}),
            _some({video for _, video in played}),
        )


def _loosely(video: str) -> str:
    """An id, without what exports change in one."""
    if FLOAT_ID.fullmatch(video):
        video = str(int(Decimal(video.replace(",", "."))))
    return video.strip().casefold().lstrip("0")


def _some(names: Collection[str]) -> str:
    return printable(", ".join(map(repr, sorted(names)[:5])))
