"""Looking into a model: its links, titles, map, activity, scenarios and publishers."""

import asyncio
import time
from collections.abc import Iterable

from stream_app.events import CatalogRecord
from stream_app.model.catalog import titles_then_id
from stream_app.serving import requests, responses
from stream_app.serving.access import Grant
from stream_app.serving.api.context import ApiContext
from stream_app.serving.route import Routes

# Part of an id is looked for among this many of the most watched videos. A whole id is always found.
SEARCHED_IDS = 20_000

routes = Routes()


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
    found = titles_then_id(
        model.search(text, request.k, publisher), model.records([text], publisher), request.k
    )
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
    return api.maps.draw(api.backend.recommender, request.publisher, request.k)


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


@routes.add("GET", "/v1/scenarios", "slow")
def scenarios(
    api: ApiContext, grant: Grant, request: requests.PublisherRequest
) -> responses.ScenariosResponse:
    """The scenarios' names. A token for one publisher gets none, since they may tell of others."""
    return responses.ScenariosResponse(api.scenarios if grant.publisher is None else [])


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


def _titles(records: Iterable[CatalogRecord]) -> responses.TitlesResponse:
    return responses.TitlesResponse(
        [responses.Title(record.video_id, record.title, record.tags) for record in records]
    )
