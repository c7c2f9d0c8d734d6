"""The routes under /v1, with a module for each job."""

from stream_app.serving.api import catalog, commands, events, inspection, lists
from stream_app.serving.api.context import ApiContext

routes = [*lists.routes, *inspection.routes, *events.routes, *catalog.routes, *commands.routes]

__all__ = ["ApiContext", "routes"]
