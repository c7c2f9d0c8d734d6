"""An experiment on the serving settings."""

from stream_app.settings._section import Section


class ExperimentSettings(Section):
    """An experiment on the serving settings."""
