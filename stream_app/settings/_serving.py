"""The HTTP interface."""

from stream_app.settings._section import Section


class ServingSettings(Section):
    """The HTTP interface."""
