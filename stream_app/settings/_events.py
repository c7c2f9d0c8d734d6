"""How events are read from topics and files."""

from stream_app.settings._section import Section


class EventSettings(Section):
    """How events are read from topics and files."""
