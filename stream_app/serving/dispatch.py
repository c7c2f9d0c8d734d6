"""Authenticates and parses a request, then handles it or forwards it to the publisher's owner."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import msgspec
from aiohttp import web

from stream_app.events import DEFAULT_PUBLISHER
from stream_app.recommender import Recommender
from stream_app.serving.access import SET_A_TOKEN, Authenticator
from stream_app.serving.api import ApiContext
from stream_app.serving.backend import Unavailable
from stream_app.serving.errors import HttpError
from stream_app.serving.requests import MAX_BODY_BYTES, PublisherRequest
from stream_app.serving.responses import json_response
from stream_app.serving.route import Route

BODY_TIMEOUT = 10.0  # seconds
MAX_SLOW_WAITING = 64  # ten consoles' worth

_encode = msgspec.json.Encoder().encode


class RequestDispatcher:
    """Handles the routes of the API."""

    def __init__(self, api: ApiContext, authenticator: Authenticator) -> None:
        self._api, self._authenticator = api, authenticator
        # One thread, so that slow requests never take more than a share of the interpreter.
        self._thread = ThreadPoolExecutor(1, "cowatch-http")
        self._waiting = 0

    async def dispatch(self, route: Route, request: web.Request) -> web.Response:
        api, grant = self._api, self._authenticator.authenticate(request)
        if route.kind == "write" and not grant.writes:
            raise HttpError(401, f"a write needs a token, and this server has none: {SET_A_TOKEN}")
        body = await _read_body(request) if route.method != "GET" else b""
        parsed = route.parse(request.rel_url.raw_query_string, body)
        if isinstance(parsed, PublisherRequest):
            parsed.publisher = parsed.publisher or grant.publisher or DEFAULT_PUBLISHER
            grant.check(parsed.publisher)

        if route.kind in ("any", "write"):
            return json_response(_encode(await route.handler(api, grant, parsed)))
        if owner := api.backend.owner(parsed.publisher):
            return await api.peers.forward(request, body, owner)
        if reason := api.backend.why_unready():
            raise Unavailable(reason)
        # A list from an engine costs less than a hop to a thread. One from `embed` scans every vector.
        if route.kind == "list" and type(api.backend.recommender) is Recommender:
            return json_response(_encode(route.handler(api, grant, parsed)))
        return json_response(await self._in_thread(lambda: _encode(route.handler(api, grant, parsed))))

    async def _in_thread(self, work: Callable[[], bytes]) -> bytes:
        if self._waiting >= MAX_SLOW_WAITING:
            raise Unavailable(f"{MAX_SLOW_WAITING} slow requests are waiting already")
        self._waiting += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, work)
        finally:
            self._waiting -= 1

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)


async def _read_body(request: web.Request) -> bytes:
    too_large = HttpError(413, f"the body is over the limit of {MAX_BODY_BYTES:,} bytes")
    if (request.content_length or 0) > MAX_BODY_BYTES:
        raise too_large
    try:
        async with asyncio.timeout(BODY_TIMEOUT):
            return await request.read()
    except web.HTTPRequestEntityTooLarge:
        raise too_large from None
    except TimeoutError:
        raise HttpError(408, f"the body did not arrive within {BODY_TIMEOUT:g} seconds") from None
    except (web.RequestPayloadError, ConnectionError):
        raise HttpError(400, "the body is cut short or badly encoded") from None
