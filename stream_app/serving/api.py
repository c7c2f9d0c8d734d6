"""The routes under /v1."""

import asyncio
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import msgspec

from stream_app.errors import CowatchError
from stream_app.events import DEFAULT_PUBLISHER, CatalogRecord, decode_catalog
from stream_app.evidence import Explanation
from stream_app.experiments import Experiment
from stream_app.messages import Neighbor, join_key
from stream_app.recommender import Recommender
from stream_app.serving import answers, questions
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
class Service:
    """What the handlers work with."""

    backend: Backend
    metrics: Metrics
    experiment: Experiment
    placeholders: frozenset[str]  # viewer ids that stand for nobody
    peers: Peers
    drift: Drift


@routes.add("POST", "/v1/recommendations", "list")
@routes.add("GET", "/v1/recommendations", "list")
def recommendations(service: Service, grant: Grant, question: questions.OfViewer) -> answers.Neighbors:
    """What to watch next, for a history or a known viewer. With neither, what is trending."""
    model, publisher = service.backend.recommender, question.publisher
    viewer = None if str(question.viewer) in service.placeholders else str(question.viewer)
    variant = service.experiment.assign(publisher, viewer)
    recommend = partial(variant.recommend, model) if variant else model.recommend
    neighbors = recommend(
        question.watched,
        question.k,
        publisher,
        question.exclude_watched,
        viewer=viewer,
        context=question.context(),
        tags=question.tag,
        exclude_tags=question.exclude_tag,
    )
    version = _version(model, publisher)
    if not (variant and viewer):
        return answers.Neighbors(version, neighbors)
    impression = variant.impression(publisher, viewer, neighbors, version, time.time())
    # The backend logs the cause, and a viewer's list matters more than its record.
    with suppress(Unavailable):
        service.backend.write_impressions([impression])
    return answers.Neighbors(version, neighbors, variant.experiment, variant.name)


@routes.add("GET", "/v1/up-next", "list")
def up_next(service: Service, grant: Grant, question: questions.OfVideoList) -> answers.Neighbors:
    """What viewers watch after one video."""
    model = service.backend.recommender
    return _list(model, question, model.up_next, question.video)


@routes.add("GET", "/v1/similar", "list")
def similar(service: Service, grant: Grant, question: questions.OfVideoList) -> answers.Neighbors:
    """Videos like this one, in whichever order they are watched."""
    model = service.backend.recommender
    return _list(model, question, model.similar, question.video)


@routes.add("GET", "/v1/trending", "list")
def trending(service: Service, grant: Grant, question: questions.OfList) -> answers.Neighbors:
    """What the publisher's audience is watching now."""
    model = service.backend.recommender
    return _list(model, question, model.trending)


@routes.add("GET", "/v1/explain", "slow")
def explain(service: Service, grant: Grant, question: questions.OfPair) -> Explanation:
    """The evidence for `neighbor` in the list of `video`."""
    return service.backend.recommender.explain(question.video, question.neighbor, question.publisher)


@routes.add("GET", "/v1/links", "slow")
def links(service: Service, grant: Grant, question: questions.OfLinks) -> answers.Links:
    """A video's links in the graph."""
    found = service.backend.recommender.links(question.video, question.publisher)
    sides = found.outgoing, found.incoming
    return answers.Links(*([answers.Link(*link) for link in side[: question.k]] for side in sides))


@routes.add("GET", "/v1/search", "slow")
def search(service: Service, grant: Grant, question: questions.OfSearch) -> answers.Titles:
    """Videos by title, then by id."""
    model, publisher, text = service.backend.recommender, question.publisher, question.q.strip()
    if not text:
        return _titles(model.records(model.videos(publisher, question.k), publisher))
    found = model.records([text], publisher) + model.search(text, question.k, publisher)
    if len(found) < question.k:
        part = text.casefold()
        ids = [video for video in model.videos(publisher, SEARCHED_IDS) if part in video.casefold()]
        found += model.records(ids[: question.k], publisher)
    return _titles(list({record.video_id: record for record in found}.values())[: question.k])


@routes.add("GET", "/v1/titles", "slow")
def titles(service: Service, grant: Grant, question: questions.OfVideos) -> answers.Titles:
    """The titles and tags of videos."""
    return _titles(service.backend.recommender.records(question.video, question.publisher))


@routes.add("GET", "/v1/map", "slow")
def map_(service: Service, grant: Grant, question: questions.OfMap) -> answers.Map:
    """The embeddings of the most watched videos, in two dimensions. A diagnostic: lists do not use it."""
    return embedding_map(service.backend.recommender, question.publisher, question.k)


@routes.add("GET", "/v1/activity", "slow")
def activity(service: Service, grant: Grant, question: questions.OfPublisher) -> answers.Activity:
    """The figures behind the console's charts."""
    model, publisher = service.backend.recommender, question.publisher
    stats = model.stats(publisher)
    return answers.Activity(
        time=time.time(),
        version=_version(model, publisher),
        events=stats.events,
        videos=stats.videos,
        edges=stats.edges,
        viewers=stats.viewers,
        predictions=stats.predictions,
        hits=stats.hits,
        freshness=service.metrics.last_freshness if grant.publisher is None else None,
        coverage=model.coverage(publisher) if stats.events else None,
        drift=service.drift.measure(model, publisher, time.monotonic()),
    )


@routes.add("GET", "/v1/publishers", "any")
async def publishers(service: Service, grant: Grant, question: questions.OfWorkers) -> answers.Publishers:
    """The publishers of all the workers."""
    if grant.publisher is not None:
        return answers.Publishers([grant.publisher], complete=True)
    names = set(await asyncio.to_thread(service.backend.recommender.publishers))
    urls = () if question.local else service.backend.peers()
    replies = await asyncio.gather(*(service.peers.publishers(url) for url in urls))
    names.update(*(reply.publishers for reply in replies))
    complete = service.backend.why_unready() is None and all(reply.complete for reply in replies)
    return answers.Publishers(sorted(names), complete)


@routes.add("POST", "/v1/catalog", "write")
async def catalog(service: Service, grant: Grant, question: questions.Records) -> answers.Accepted:
    """Write catalogue records, as on the topic. If one is unusable, none is written."""
    records = await asyncio.to_thread(_decode_records, question, grant.publisher or DEFAULT_PUBLISHER)
    for record in records:
        grant.check(record.publisher_id)
    await service.backend.write_catalog(records)
    return answers.Accepted(len(records))


@routes.add("POST", "/v1/freeze", "write")
async def freeze(service: Service, grant: Grant, question: questions.Freeze) -> answers.Accepted:
    """Hold a publisher's lists still, but for takedowns, or let them go."""
    await service.backend.freeze(question.publisher, question.frozen)
    return answers.Accepted(1)


@routes.add("POST", "/v1/impressions", "write")
async def impressions(service: Service, grant: Grant, question: questions.Impressions) -> answers.Accepted:
    """Record lists that were shown in an experiment, but that this server did not give."""
    for impression in question:
        grant.check(impression.publisher_id)
    service.backend.write_impressions(question)
    return answers.Accepted(len(question))


def _list(
    model: Recommender, question: questions.OfList, rank: Callable[..., list[Neighbor]], *video: str
) -> answers.Neighbors:
    neighbors = rank(
        *video,
        question.k,
        question.publisher,
        context=question.context(),
        tags=question.tag,
        exclude_tags=question.exclude_tag,
    )
    return answers.Neighbors(_version(model, question.publisher), neighbors)


def _version(model: Recommender, publisher: str) -> str:
    engine = model.engine(publisher)
    return engine.version if engine else model.version


def _titles(records: Iterable[CatalogRecord]) -> answers.Titles:
    return answers.Titles([answers.Title(record.video_id, record.title, record.tags) for record in records])


def _decode_records(values: Iterable[object], publisher: str) -> list[CatalogRecord]:
    key = join_key(publisher, "")  # for a record that names no publisher
    records = []
    for number, value in enumerate(values, 1):
        try:
            records.append(decode_catalog(key, msgspec.json.encode(value)))
        except CowatchError as error:
            raise CowatchError(f"record {number}: {error}") from None
    return records
