"""An engine as a snapshot's contents, and back."""

from collections.abc import Mapping
from typing import Any, BinaryIO

import msgspec

from stream_app.engine import Engine
from stream_app.errors import CowatchError
from stream_app.model.state.memory import Array
from stream_app.storage._format import Snapshot, SnapshotReader, write_snapshot
from stream_app.storage.layout.conversion import convert
from stream_app.storage.layout.description import SnapshotLayout, current_layout, format_1_layout
from stream_app.storage.layout.migrations import MIGRATIONS
from stream_app.storage.layout.saved import SavedModel

LAYOUT = current_layout(len(MIGRATIONS))


def write_engine(file: BinaryIO, snapshot: Snapshot, engine: Engine) -> None:
    meta, arrays = engine.state()
    write_snapshot(file, snapshot, meta | {"layout": LAYOUT.to_json()}, arrays)


def read_contents(reader: SnapshotReader) -> tuple[dict[str, Any], Mapping[str, Array]]:
    """The metadata and the arrays, in today's layout. If they were saved in it, nothing is copied."""
    meta = reader.meta()
    try:
        layout = SnapshotLayout.from_json(format_1_layout() if reader.format == 1 else meta.pop("layout"))
        if layout.migrations > len(MIGRATIONS):
            raise ValueError("a later release wrote it")
        saved = SavedModel(layout, meta, reader)
        for migrate in MIGRATIONS[layout.migrations :]:
            migrate(saved)
        convert(saved, LAYOUT)
    except (ValueError, KeyError, msgspec.ValidationError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise CowatchError(
            f"this release cannot load {reader.path}: {cause}. Use the release that wrote it, or a later one"
        ) from error
    return saved.meta, saved
