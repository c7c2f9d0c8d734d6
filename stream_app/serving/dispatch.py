"""Authenticates and parses a request, then handles it or forwards it to the publisher's owner."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import msgspec
from aiohttp import web

from stream_app.errors import CowatchError
from stream_app.events import DEFAULT_PUBLISHER
from stream_app.recommender import Recommender
from stream_app.serving.access import SET_A_TOKEN, Authenticator, Grant
from stream_app.serving.api import ApiContext
from stream_app.serving.backend import Unavailable
from stream_app.serving.errors import HttpError, response_to
from stream_app.serving.players import PlayerCredentials, Players
from stream_app.serving.requests import MAX_BODY_BYTES, PublisherRequest
from stream_app.serving.responses import json_response
from stream_app.serving.route import Route

BODY_TIMEOUT = 10.0  # seconds
MAX_SLOW_WAITING = 64  # ten consoles' worth

_encode = msgspec.json.Encoder().encode


class RequestDispatcher:
    """Handles the routes of the API."""

    def __init__(self, api: ApiContext, authenticator: Authenticator, players: Players) -> None:
        self._api, self._authenticator, self._players = api, authenticator, players
        # One thread, so that slow requests never take more than a share of the interpreter.
        self._thread = ThreadPoolExecutor(1, "cowatch-http")
        self._waiting = 0

    async def dispatch(self, route: Route, request: web.Request) -> web.Response:
        query = request.rel_url.raw_query_string
        if credentials := PlayerCredentials.of(query):
            return await self._dispatch_for_player(route, request, credentials)
        grant = self._authenticator.authenticate(request)
        if route.kind == "write" and not grant.writes:
            raise HttpError(401, f"a write needs a token, and this server has none: {SET_A_TOKEN}")
        body = await _read_body(request) if route.method != "GET" else b""
        return await self._answer(route, request, body, grant, route.parse(query, body))

    async def preflight(self, request: web.Request) -> web.Response:
        """A browser asks whether a page of another site may send a request."""
        if not (credentials := PlayerCredentials.of(request.rel_url.raw_query_string)):
            raise HttpError(403, "a page of another site needs a player key, as `key` in the query")
        return self._players.find(credentials).preflight(request)

    async def _dispatch_for_player(
        self, route: Route, request: web.Request, credentials: PlayerCredentials
    ) -> web.Response:
        """Errors get the CORS headers too, or the page could not read them."""
        player = self._players.find(credentials)
        headers = player.cors_headers(request)
        try:
            player.admit(route)
            body = await _read_body(request) if route.method != "GET" else b""
            parsed = route.parse(credentials.query, body)
            response = await self._answer(route, request, body, player.confine(parsed, credentials), parsed)
            if response.status == 200:
                headers |= player.cache_headers(route, parsed)
        except (HttpError, CowatchError) as error:
            response = response_to(error)
        response.headers.update(headers)
        return response

    async def _answer(
        self, route: Route, request: web.Request, body: bytes, grant: Grant, parsed: Any
    ) -> web.Response:
        api = self._api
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
