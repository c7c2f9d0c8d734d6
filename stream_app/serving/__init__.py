"""HTTP, the console and metrics, over a worker or a saved model."""

from stream_app.serving.application import Pages
from stream_app.serving.backend import Backend, Unavailable
from stream_app.serving.metrics import Metrics
from stream_app.serving.server import Http, start_http

__all__ = ["Backend", "Http", "Metrics", "Pages", "Unavailable", "start_http"]
