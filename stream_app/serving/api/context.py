"""What the handlers of the routes work with."""

from dataclasses import dataclass

from stream_app.experiments import Experiment
from stream_app.serving.backend import Backend
from stream_app.serving.diagnostics import Drift, EmbeddingMaps
from stream_app.serving.metrics import Metrics
from stream_app.serving.peers import Peers
from stream_app.settings import EventSettings


@dataclass(frozen=True, slots=True)
class ApiContext:
    """What the handlers work with."""

    backend: Backend
    metrics: Metrics
    experiment: Experiment
    events: EventSettings
    placeholders: frozenset[str]  # viewer ids that stand for nobody
    peers: Peers
    drift: Drift
    maps: EmbeddingMaps
    scenarios: list[str]  # their names
