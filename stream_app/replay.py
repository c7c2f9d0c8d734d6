"""Runs a history through an engine, with no broker."""

from collections.abc import Iterator, Sequence
from typing import BinaryIO

from stream_app.engine import Engine
from stream_app.events import CatalogRecord, CatalogUpdate, EventBatch, EventLog, match_catalog
from stream_app.progress import progress_bar

_EVENTS_PER_UPDATE = 2**14


def replay(
    engine: Engine,
    log: EventLog,
    catalog: Sequence[CatalogRecord] = (),
    output: BinaryIO | None = None,
    takedowns: Sequence[CatalogUpdate] = (),
) -> int:
    """Write each changed list to `output` as a line of JSON, and return how many there were.

    Afterwards the engine skips these events, should a topic bring them again.
    """
    engine.apply_catalog([*match_catalog(catalog, log), *takedowns])
    published = 0
    for tick in engine.replay(_with_progress(log)):
        if count := len(tick.lists):
            published += count
            if output:
                output.write(tick.lists.jsonl())
    engine.cover()
    return published


def _with_progress(log: EventLog) -> Iterator[EventBatch]:
    with progress_bar("replaying", log.count) as bar:
        for batch in log.batches():
            for start in range(0, len(batch), _EVENTS_PER_UPDATE):
                part = batch[start : start + _EVENTS_PER_UPDATE]
                yield part
                bar.update(len(part))
