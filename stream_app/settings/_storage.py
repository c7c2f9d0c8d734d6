"""Saved state."""

from typing import Annotated

from msgspec import Meta

from stream_app.settings._section import Section


class SnapshotSettings(Section, frozen=True):
    """Saved state."""

    interval: Annotated[float, Meta(gt=0, description="Seconds between two snapshots of a worker.")] = 60.0
    keep: Annotated[
        int, Meta(ge=2, le=1000, description="Snapshots kept per shard, further apart the older they are.")
    ] = 12
    keep_hours: Annotated[
        float, Meta(gt=0, description="How far back the kept snapshots reach, for a rollback.")
    ] = 24.0
