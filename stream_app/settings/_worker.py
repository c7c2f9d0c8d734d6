"""The worker."""

from stream_app.settings._section import Section


class WorkerSettings(Section):
    """The worker."""
