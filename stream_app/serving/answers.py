"""The bodies of answers. Their docstrings are part of the OpenAPI description."""

import msgspec

from stream_app.messages import Neighbor


class Neighbors(msgspec.Struct, omit_defaults=True):
    """A list, best first. `experiment` and `variant` are there if the viewer takes part in one."""

    version: str
    neighbors: list[Neighbor]
    experiment: str | None = None
    variant: str | None = None


class Link(msgspec.Struct):
    """The other end of a link, and its decayed weight."""

    video_id: str
    weight: float


class Links(msgspec.Struct):
    """What viewers watched just after a video, and just before it, strongest first."""

    outgoing: list[Link]
    incoming: list[Link]


class Title(msgspec.Struct):
    """A video. `title` is empty where the catalogue has none."""

    video_id: str
    title: str
    tags: tuple[str, ...]


class Titles(msgspec.Struct):
    """Videos that are known and available."""

    videos: list[Title]


class Point(msgspec.Struct):
    """A video on the map, with the last of its tags. `x` and `y` lie between -1 and 1."""

    video_id: str
    title: str
    tag: str
    x: float
    y: float


class Map(msgspec.Struct):
    """The first two principal components of the embeddings, which keep the share `variance` of it."""

    points: list[Point]
    variance: float


class Activity(msgspec.Struct):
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


class Publishers(msgspec.Struct):
    """The publishers that the token may see. `complete` is false if a worker did not answer."""

    publishers: list[str]
    complete: bool


class Accepted(msgspec.Struct):
    """How many items were taken."""

    accepted: int


class Status(msgspec.Struct):
    """A probe that passed."""

    status: str
