"""Saved state."""

from stream_app.settings._section import Section


class SnapshotSettings(Section):
    """Saved state."""
