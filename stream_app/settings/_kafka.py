"""How to reach the cluster."""

from stream_app.settings._section import Section


class KafkaSettings(Section):
    """How to reach the cluster."""


class TopicSettings(Section):
    """Topic names."""
