"""The routes under /v1."""

import asyncio
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from stream_app.events import CatalogRecord
from stream_app.experiments import Experiment
from stream_app.messages import Neighbor
from stream_app.model.evidence import Explanation
from stream_app.recommender import Recommender
from stream_app.serving import requests, responses
from stream_app.serving.access import Grant
from stream_app.serving.backend import Backend, Unavailable
from stream_app.serving.diagnostics import Drift, embedding_map
from stream_app.serving.metrics import Metrics
from stream_app.serving.peers import Peers
from stream_app.serving.route import Routes

# Part of an id is looked for among this many of the most watched videos. A whole id is always found.
SEARCHED_IDS = 20_000

routes = Routes()


@dataclass(frozen=True, slots=True)
class ApiContext:
    """What the handlers work with."""

    backend: Backend
    metrics: Metrics
    experiment: Experiment
    placeholders: frozenset[str]  # viewer ids that stand for nobody
    peers: Peers
    drift: Drift


@routes.add("POST", "/v1/recommendations", "list")
@routes.add("GET", "/v1/recommendations", "list")
def recommendations(
    api: ApiContext, grant: Grant, request: requests.RecommendationsRequest
) -> responses.ListResponse:
    """What to watch next, for a history or a known viewer. With neither, what is trending."""
    model, publisher = api.backend.recommender, request.publisher
    viewer = None if str(request.viewer) in api.placeholders else str(request.viewer)
    variant = api.experiment.assign(publisher, viewer)
    recommend = partial(variant.recommend, model) if variant else model.recommend
    neighbors = recommend(
        request.watched,
        request.k,
        publisher,
        request.exclude_watched,
        viewer=viewer,
        context=request.context(),
        tags=request.tag,
        exclude_tags=request.exclude_tag,
    )
    version = model.version_of(publisher)
    if not (variant and viewer):
        return responses.ListResponse(version, neighbors)
    impression = variant.impression(publisher, viewer, neighbors, version, time.time())
    # The backend logs the cause, and a viewer's list matters more than its record.
    with suppress(Unavailable):
        api.backend.write_impressions([impression])
    return responses.ListResponse(version, neighbors, variant.experiment, variant.name)


@routes.add("GET", "/v1/up-next", "list")
def up_next(api: ApiContext, grant: Grant, request: requests.VideoListRequest) -> responses.ListResponse:
    """What viewers watch after one video."""
    model = api.backend.recommender
    return _list(model, request, model.up_next, request.video)


@routes.add("GET", "/v1/similar", "list")
def similar(api: ApiContext, grant: Grant, request: requests.VideoListRequest) -> responses.ListResponse:
    """Videos like this one, in whichever order they are watched."""
    model = api.backend.recommender
    return _list(model, request, model.similar, request.video)


@routes.add("GET", "/v1/trending", "list")
def trending(api: ApiContext, grant: Grant, request: requests.ListRequest) -> responses.ListResponse:
    """What the publisher's audience is watching now."""
    model = api.backend.recommender
    return _list(model, request, model.trending)


@routes.add("GET", "/v1/explain", "slow")
def explain(api: ApiContext, grant: Grant, request: requests.ExplainRequest) -> Explanation:
    """The evidence for `neighbor` in the list of `video`."""
    return api.backend.recommender.explain(request.video, request.neighbor, request.publisher)


@routes.add("GET", "/v1/links", "slow")
def links(api: ApiContext, grant: Grant, request: requests.LinksRequest) -> responses.LinksResponse:
    """A video's links in the graph."""
    found = api.backend.recommender.links(request.video, request.publisher)
    sides = found.outgoing, found.incoming
    return responses.LinksResponse(*([responses.Link(*link) for link in side[: request.k]] for side in sides))


@routes.add("GET", "/v1/search", "slow")
def search(api: ApiContext, grant: Grant, request: requests.SearchRequest) -> responses.TitlesResponse:
    """Videos by title, then by id."""
    model, publisher, text = api.backend.recommender, request.publisher, request.q.strip()
    if not text:
        return _titles(model.records(model.videos(publisher, request.k), publisher))
    found = model.records([text], publisher) + model.search(text, request.k, publisher)
    if len(found) < request.k:
        part = text.casefold()
        ids = [video for video in model.videos(publisher, SEARCHED_IDS) if part in video.casefold()]
        found += model.records(ids[: request.k], publisher)
    return _titles(list({record.video_id: record for record in found}.values())[: request.k])


@routes.add("GET", "/v1/titles", "slow")
def titles(api: ApiContext, grant: Grant, request: requests.TitlesRequest) -> responses.TitlesResponse:
    """The titles and tags of videos."""
    return _titles(api.backend.recommender.records(request.video, request.publisher))


@routes.add("GET", "/v1/map", "slow")
def map_(api: ApiContext, grant: Grant, request: requests.MapRequest) -> responses.MapResponse:
    """The embeddings of the most watched videos, in two dimensions. A diagnostic: lists do not use it."""
    return embedding_map(api.backend.recommender, request.publisher, request.k)


@routes.add("GET", "/v1/activity", "slow")
def activity(api: ApiContext, grant: Grant, request: requests.PublisherRequest) -> responses.ActivityResponse:
    """The figures behind the console's charts."""
    model, publisher = api.backend.recommender, request.publisher
    stats = model.stats(publisher)
    return responses.ActivityResponse(
        time=time.time(),
        version=model.version_of(publisher),
        events=stats.events,
        videos=stats.videos,
        edges=stats.edges,
        viewers=stats.viewers,
        predictions=stats.predictions,
        hits=stats.hits,
        freshness=api.metrics.last_freshness if grant.publisher is None else None,
        coverage=model.coverage(publisher) if stats.events else None,
        drift=api.drift.measure(model, publisher, time.monotonic()),
    )


@routes.add("GET", "/v1/publishers", "any")
async def publishers(
    api: ApiContext, grant: Grant, request: requests.WorkersRequest
) -> responses.PublishersResponse:
    """The publishers of all the workers."""
    if grant.publisher is not None:
        return responses.PublishersResponse([grant.publisher], complete=True)
    names = set(await asyncio.to_thread(api.backend.recommender.publishers))
    urls = () if request.local else api.backend.peers()
    replies = await asyncio.gather(*(api.peers.publishers(url) for url in urls))
    names.update(*(reply.publishers for reply in replies))
    complete = api.backend.why_unready() is None and all(reply.complete for reply in replies)
    return responses.PublishersResponse(sorted(names), complete)


@routes.add("POST", "/v1/freeze", "write")
async def freeze(api: ApiContext, grant: Grant, request: requests.FreezeRequest) -> responses.WriteResponse:
    """Hold a publisher's lists still, but for takedowns, or let them go."""
    await api.backend.freeze(request.publisher, request.frozen)
    return responses.WriteResponse(1)


@routes.add("POST", "/v1/impressions", "write")
async def impressions(
    api: ApiContext, grant: Grant, request: requests.Impressions
) -> responses.WriteResponse:
    """Record lists that were shown in an experiment, but that this server did not give."""
    for impression in request:
        grant.check(impression.publisher_id)
    api.backend.write_impressions(request)
    return responses.WriteResponse(len(request))


def _list(
    model: Recommender, request: requests.ListRequest, rank: Callable[..., list[Neighbor]], *video: str
) -> responses.ListResponse:
    neighbors = rank(
        *video,
        request.k,
        request.publisher,
        context=request.context(),
        tags=request.tag,
        exclude_tags=request.exclude_tag,
    )
    return responses.ListResponse(model.version_of(request.publisher), neighbors)


def _titles(records: Iterable[CatalogRecord]) -> responses.TitlesResponse:
    return responses.TitlesResponse(
        [responses.Title(record.video_id, record.title, record.tags) for record in records]
    )
