"""Freezes, and impressions from elsewhere."""

from stream_app.serving import requests, responses
from stream_app.serving.access import Grant
from stream_app.serving.api.context import ApiContext
from stream_app.serving.route import Routes

routes = Routes()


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
