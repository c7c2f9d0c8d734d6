"""Every path that the server answers, with its errors as JSON and its requests counted."""

import asyncio
import time
from collections.abc import Sequence
from functools import partial

import msgspec
from aiohttp import web
from prometheus_client.exposition import choose_encoder

from stream_app.errors import CowatchError
from stream_app.serving.access import Authenticator
from stream_app.serving.api import routes
from stream_app.serving.backend import Backend, Unavailable
from stream_app.serving.connections import track_requests
from stream_app.serving.console import console_pages, fixed_page
from stream_app.serving.dispatch import RequestDispatcher
from stream_app.serving.errors import HttpError, response_to
from stream_app.serving.metrics import Metrics
from stream_app.serving.openapi import describe
from stream_app.serving.players import is_open_to_players
from stream_app.serving.requests import MAX_BODY_BYTES
from stream_app.serving.responses import Endpoint, ProbeResponse, json_response

Pages = Sequence[web.AbstractRouteDef]  # more to serve, beside the API and the console

_OK = msgspec.json.encode(ProbeResponse("ok"))


def application(
    backend: Backend,
    metrics: Metrics,
    authenticator: Authenticator,
    dispatcher: RequestDispatcher,
    pages: Pages,
) -> web.Application:
    async def healthz(request: web.Request) -> web.Response:
        return json_response(_OK)

    async def readyz(request: web.Request) -> web.Response:
        if reason := backend.why_unready() or backend.why_stalled():
            raise Unavailable(reason)
        return json_response(_OK)

    async def prometheus(request: web.Request) -> web.Response:
        if authenticator.authenticate(request).publisher is not None:
            raise HttpError(403, "metrics cover every publisher, and this token is for one")
        encode, content_type = choose_encoder(request.headers.get("Accept", ""))
        return web.Response(
            body=await asyncio.to_thread(encode, metrics.registry), headers={"Content-Type": content_type}
        )

    async def unknown(request: web.Request) -> web.Response:
        if methods := [method for method, path in table if path == request.path and method != "OPTIONS"]:
            raise HttpError(405, f"this path takes {' or '.join(methods)}", {"Allow": ", ".join(methods)})
        raise HttpError(404, "no such path: /openapi.json lists them")

    table: dict[tuple[str, str], Endpoint] = {
        ("GET", "/healthz"): healthz,
        ("GET", "/readyz"): readyz,
        ("GET", "/metrics"): prometheus,
        ("GET", "/openapi.json"): fixed_page(msgspec.json.encode(describe(routes)), "application/json"),
        **{("GET", path): page for path, page in console_pages()},
        **{(route.method, route.path): partial(dispatcher.dispatch, route) for route in routes},
        **{("OPTIONS", route.path): dispatcher.preflight for route in routes if is_open_to_players(route)},
    }
    app = web.Application(client_max_size=MAX_BODY_BYTES, middlewares=[track_requests])
    app.add_routes(
        web.route(method, path, _reported(metrics, "/" if path.startswith("/console/") else path, endpoint))
        for (method, path), endpoint in table.items()
    )
    app.add_routes(pages)
    app.router.add_route("*", "/{path:(?s:.*)}", _reported(metrics, "other", unknown))
    return app


def _reported(metrics: Metrics, label: str, endpoint: Endpoint) -> Endpoint:
    """Turn the errors of `endpoint` into JSON, and count and time its requests."""
    observe = metrics.request_observer(label)

    async def handle(request: web.Request) -> web.Response:
        started, status = time.perf_counter(), 500
        try:
            try:
                response = await endpoint(request)
            except (HttpError, CowatchError) as error:
                response = response_to(error)
            status = response.status
            return response
        finally:
            observe(status, time.perf_counter() - started)

    return handle
