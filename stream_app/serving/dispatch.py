"""The way of a request: the gate, its question, the publisher's owner, the answer."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import msgspec
from aiohttp import web

from stream_app.events import DEFAULT_PUBLISHER
from stream_app.recommender import Recommender
from stream_app.serving.access import SET_A_TOKEN, Gate
from stream_app.serving.api import Service
from stream_app.serving.backend import Unavailable
from stream_app.serving.questions import MAX_BODY_BYTES, OfPublisher
from stream_app.serving.responses import Refusal, json_response
from stream_app.serving.route import Route

BODY_TIMEOUT = 10.0  # seconds
MAX_SLOW_WAITING = 64  # ten consoles' worth

_encode = msgspec.json.Encoder().encode


class Dispatcher:
    """Answers the routes of the API."""

    def __init__(self, service: Service, gate: Gate) -> None:
        self._service, self._gate = service, gate
        # One thread, so that slow requests never take more than a share of the interpreter.
        self._thread = ThreadPoolExecutor(1, "cowatch-http")
        self._waiting = 0

    async def answer(self, route: Route, request: web.Request) -> web.Response:
        service, grant = self._service, self._gate.admit(request)
        if route.kind == "write" and not grant.writes:
            raise Refusal(401, f"a write needs a token, and this server has none: {SET_A_TOKEN}")
        body = await _read_body(request) if route.method == "POST" else b""
        question = route.read(request.rel_url.raw_query_string, body)
        if isinstance(question, OfPublisher):
            question.publisher = question.publisher or grant.publisher or DEFAULT_PUBLISHER
            grant.check(question.publisher)

        if route.kind in ("any", "write"):
            return json_response(_encode(await route.handler(service, grant, question)))
        if owner := service.backend.owner(question.publisher):
            return await service.peers.forward(request, body, owner)
        if reason := service.backend.why_unready():
            raise Unavailable(reason)
        # A list from an engine costs less than a hop to a thread. One from `embed` scans every vector.
        if route.kind == "list" and type(service.backend.recommender) is Recommender:
            return json_response(_encode(route.handler(service, grant, question)))
        return json_response(await self._in_thread(lambda: _encode(route.handler(service, grant, question))))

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
    too_large = Refusal(413, f"the body is over the limit of {MAX_BODY_BYTES:,} bytes")
    if (request.content_length or 0) > MAX_BODY_BYTES:
        raise too_large
    try:
        async with asyncio.timeout(BODY_TIMEOUT):
            return await request.read()
    except web.HTTPRequestEntityTooLarge:
        raise too_large from None
    except TimeoutError:
        raise Refusal(408, f"the body did not arrive within {BODY_TIMEOUT:g} seconds") from None
    except (web.RequestPayloadError, ConnectionError):
        raise Refusal(400, "the body is cut short or badly encoded") from None
