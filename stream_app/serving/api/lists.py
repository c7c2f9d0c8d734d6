"""Lists, pages, and what explains them."""

import time
from contextlib import suppress

from stream_app.errors import CowatchError
from stream_app.experiments import Variant
from stream_app.model.evidence import Explanation
from stream_app.model.ranking.requests import ListKind, ListRequest
from stream_app.serving import requests, responses
from stream_app.serving.access import Grant
from stream_app.serving.api.context import ApiContext
from stream_app.serving.backend import Unavailable
from stream_app.serving.route import Routes

routes = Routes()


@routes.add("POST", "/v1/recommendations", "list")
@routes.add("GET", "/v1/recommendations", "list")
def recommendations(
    api: ApiContext, grant: Grant, request: requests.RecommendationsRequest
) -> responses.ListResponse:
    """What to watch next, for a history or a known viewer. With neither, what is trending."""
    asked, variant = _recommendation(api, request, request.watched)
    response = _answer(api, asked)
    if variant:
        viewer, now = str(request.viewer), time.time()
        impression = variant.impression(request.publisher, viewer, response.neighbors, response.version, now)
        # The backend logs the cause, and a viewer's list matters more than its record.
        with suppress(Unavailable):
            api.backend.write_impressions([impression])
        response.experiment, response.variant = variant.experiment, variant.name
    return response


@routes.add("POST", "/v1/up-next", "list")
@routes.add("GET", "/v1/up-next", "list")
def up_next(api: ApiContext, grant: Grant, request: requests.VideoListRequest) -> responses.ListResponse:
    """What viewers watch after one video."""
    return _answer(api, _request(api, "up-next", request, (request.video,)))


@routes.add("POST", "/v1/similar", "list")
@routes.add("GET", "/v1/similar", "list")
def similar(api: ApiContext, grant: Grant, request: requests.VideoListRequest) -> responses.ListResponse:
    """Videos like this one, in whichever order they are watched."""
    return _answer(api, _request(api, "similar", request, (request.video,)))


@routes.add("POST", "/v1/trending", "list")
@routes.add("GET", "/v1/trending", "list")
def trending(api: ApiContext, grant: Grant, request: requests.RankingRequest) -> responses.ListResponse:
    """What the publisher's audience is watching now."""
    return _answer(api, _request(api, "trending", request, ()))


@routes.add("POST", "/v1/page", "list")
def page(api: ApiContext, grant: Grant, request: requests.PageRequest) -> responses.PageResponse:
    """The rows of a home page, with no video twice."""
    model = api.backend.recommender
    rows = model.page(request.rows, request.publisher, viewer=_viewer(api, request), rules=request.rules())
    return responses.PageResponse(model.version_of(request.publisher), rows)


@routes.add("GET", "/v1/history", "list")
def history(api: ApiContext, grant: Grant, request: requests.HistoryRequest) -> responses.HistoryResponse:
    """What a viewer has played."""
    plays = api.backend.recommender.plays(request.viewer, request.publisher)
    return responses.HistoryResponse([responses.HistoryEntry(*play) for play in plays])


@routes.add("POST", "/v1/explain", "slow")
@routes.add("GET", "/v1/explain", "slow")
def explain(api: ApiContext, grant: Grant, request: requests.ExplainRequest) -> Explanation:
    """Why `neighbor` is in the list that the other fields ask for, or is not."""
    if request.video and request.watched:
        raise CowatchError("give `video` or `watched`, not both")
    model, videos = api.backend.recommender, (request.video,) if request.video else request.watched
    kind = request.kind or ("up-next" if request.video else "recommend")
    if kind == "recommend":
        return model.explain_request(_recommendation(api, request, videos)[0], request.neighbor)
    return model.explain(
        videos,
        request.neighbor,
        request.publisher,
        kind=kind,
        k=request.k,
        viewer=_viewer(api, request),
        exclude_watched=request.exclude_watched,
        rules=request.rules(),
    )


def _viewer(api: ApiContext, request: requests.ViewerRequest) -> str | None:
    return None if str(request.viewer) in api.placeholders else str(request.viewer)


def _request(
    api: ApiContext, kind: ListKind, request: requests.RankingRequest, videos: tuple[str | int, ...]
) -> ListRequest:
    return api.backend.recommender.request(
        kind,
        videos,
        request.k,
        request.publisher,
        viewer=_viewer(api, request),
        exclude_watched=request.exclude_watched,
        rules=request.rules(),
    )


def _recommendation(
    api: ApiContext, request: requests.RankingRequest, history: tuple[str | int, ...]
) -> tuple[ListRequest, Variant | None]:
    """The request as it is served, and the viewer's variant if they take part in an experiment."""
    asked = _request(api, "recommend", request, history)
    variant = api.experiment.assign(asked.publisher, asked.viewer)
    return variant.adapt(api.backend.recommender, asked) if variant else asked, variant


def _answer(api: ApiContext, request: ListRequest) -> responses.ListResponse:
    model = api.backend.recommender
    return responses.ListResponse(model.version_of(request.publisher), model.answer(request))
