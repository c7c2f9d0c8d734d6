"""JSON responses. The docstrings of their bodies are part of the OpenAPI description."""

from collections.abc import Awaitable, Callable

import msgspec
from aiohttp import web

from stream_app.messages import Neighbor, RankedRow

Endpoint = Callable[[web.Request], Awaitable[web.Response]]

_HEADERS = {
    "Content-Type": "application/json",
    "Cache-Control": "no-store",  # a cached list would outlive a takedown
    "X-Content-Type-Options": "nosniff",
}
_HEADERS_BY_STATUS = {
    401: _HEADERS | {"WWW-Authenticate": "Bearer"},
    429: _HEADERS | {"Retry-After": "1"},
    503: _HEADERS | {"Retry-After": "1"},
}


def json_response(body: bytes, status: int = 200) -> web.Response:
    """A response whose body is JSON already."""
    return web.Response(body=body, status=status, headers=_HEADERS_BY_STATUS.get(status, _HEADERS))


class ErrorResponse(msgspec.Struct):
    """The body of every error."""

    error: str


class ListResponse(msgspec.Struct, omit_defaults=True):
    """A list, best first. `experiment` and `variant` are there if the viewer takes part in one."""

    version: str
    neighbors: list[Neighbor]
    experiment: str | None = None
    variant: str | None = None


class PageResponse(msgspec.Struct):
    """The rows, in the order in which they were asked for."""

    version: str
    rows: list[RankedRow]


class HistoryEntry(msgspec.Struct):
    """One play. `progress` is from 0 to 1, or null where it is unknown. `timestamp` is in epoch seconds."""

    video_id: str
    progress: float | None
    timestamp: float


class HistoryResponse(msgspec.Struct):
    """A viewer's plays, oldest first."""

    plays: list[HistoryEntry]


class Link(msgspec.Struct):
    """The other end of a link, and its decayed weight."""

    video_id: str
    weight: float


class LinksResponse(msgspec.Struct):
    """What viewers watched just after a video, and just before it, strongest first."""

    outgoing: list[Link]
    incoming: list[Link]


class Title(msgspec.Struct):
    """A video. `title` is empty where the catalogue has none."""

    video_id: str
    title: str
    tags: tuple[str, ...]


class TitlesResponse(msgspec.Struct):
    """Videos that are known and available."""

    videos: list[Title]


class Point(msgspec.Struct):
    """A video on the map, with the last of its tags. `x` and `y` lie between -1 and 1."""

    video_id: str
    title: str
    tag: str
    x: float
    y: float


class MapResponse(msgspec.Struct):
    """The plane of the embeddings' first two principal components, and its share of their `variance`."""

    points: list[Point]
    variance: float


class ActivityResponse(msgspec.Struct):
    """A publisher at `time`. `events`, `predictions` and `hits` are running totals. Unknown is null.

    `freshness` is the worker's, in seconds, and so is kept from a token that is limited to one publisher.
    `coverage` is the share of videos that are in some list. `drift` is the mean Jaccard distance between
    the lists of the most watched videos now and as an earlier request saw them, up to 10 seconds ago.
    """

    time: float
    version: str
    events: int
    videos: int
    edges: int
    viewers: int
    predictions: int
    hits: int
    freshness: float | None
    coverage: float | None
    drift: float | None


class PublishersResponse(msgspec.Struct):
    """The publishers that the token may see. `complete` is false if a worker did not answer."""

    publishers: list[str]
    complete: bool


class ScenariosResponse(msgspec.Struct):
    """The names of the tables under `[scenarios]`."""

    scenarios: list[str]


class WriteResponse(msgspec.Struct):
    """How many items were taken."""

    accepted: int


class ProbeResponse(msgspec.Struct):
    """A probe that passed."""

    status: str
