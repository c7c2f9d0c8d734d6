"""Typed settings. An unknown key is an error."""

from stream_app.settings._events import EventSettings
from stream_app.settings._experiments import ExperimentSettings, VariantSettings
from stream_app.settings._kafka import KafkaSettings, TopicSettings
from stream_app.settings._model import MAX_LIST_SIZE, EmbeddingSettings, Limits, ModelSettings, Scoring
from stream_app.settings._root import Settings
from stream_app.settings._serving import PlayerSettings, ServingSettings
from stream_app.settings._sources import checked, load_settings, with_worker
from stream_app.settings._storage import SnapshotSettings
from stream_app.settings._worker import WorkerSettings

__all__ = [
    "MAX_LIST_SIZE",
    "EmbeddingSettings",
    "EventSettings",
    "ExperimentSettings",
    "KafkaSettings",
    "Limits",
    "ModelSettings",
    "PlayerSettings",
    "Scoring",
    "ServingSettings",
    "Settings",
    "SnapshotSettings",
    "TopicSettings",
    "VariantSettings",
    "WorkerSettings",
    "checked",
    "load_settings",
    "with_worker",
]
