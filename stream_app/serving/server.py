"""Starts and stops the HTTP server."""

import asyncio
import logging
import socket
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import partial

from aiohttp import web
from aiohttp.http_exceptions import LineTooLong
from yarl import URL

from stream_app.errors import CowatchError
from stream_app.events import placeholder_viewers
from stream_app.experiments import Experiment
from stream_app.serving.access import LOOPBACK, Authenticator, parse_address
from stream_app.serving.api import ApiContext
from stream_app.serving.application import application
from stream_app.serving.backend import Backend
from stream_app.serving.diagnostics import Drift
from stream_app.serving.dispatch import RequestDispatcher
from stream_app.serving.errors import error_response
from stream_app.serving.metrics import Metrics
from stream_app.serving.peers import Peers
from stream_app.serving.requests import MAX_URL_BYTES
from stream_app.settings import Settings

log = logging.getLogger(__name__)

DEFAULT_ADDRESS = f"{LOOPBACK}:8080"
BACKLOG = 1024  # a load balancer opens its connections all at once
SHUTDOWN_SECONDS = 2.0


@dataclass(frozen=True)
class Http:
    """A running server. `url` is where other workers, and people, reach it."""

    url: str
    close: Callable[[], Awaitable[None]]  # stops listening, and lets the requests under way finish


async def start_http(settings: Settings, backend: Backend, metrics: Metrics) -> Http:
    """Listen on `settings.http`, on the running loop. Port 0 takes a free one."""
    address, advertise = settings.http or DEFAULT_ADDRESS, settings.serving.advertise
    host, port = parse_address(address)
    authenticator = Authenticator(settings.serving)
    authenticator.check_exposure(host, *([URL(advertise).host or ""] if advertise else []))
    metrics.backend = backend
    loop = asyncio.get_running_loop()

    async with AsyncExitStack() as stack:
        peers = Peers(settings.serving.token)
        stack.push_async_callback(peers.close)
        experiment, placeholders = Experiment(settings.experiment), placeholder_viewers(settings.events)
        dispatcher = RequestDispatcher(
            ApiContext(backend, metrics, experiment, placeholders, peers, Drift()), authenticator
        )
        stack.callback(dispatcher.close)
        runner = web.AppRunner(
            application(backend, metrics, authenticator, dispatcher), shutdown_timeout=SHUTDOWN_SECONDS
        )
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        assert runner.server
        connection = partial(
            _Connection,
            runner.server,
            loop=loop,
            max_line_size=MAX_URL_BYTES,
            access_log=None,  # type: ignore[arg-type]  # URLs hold viewers' ids and histories
        )
        try:
            listener = await loop.create_server(connection, host, port, backlog=BACKLOG)
        except (OSError, UnicodeError) as error:
            raise CowatchError(f"cannot serve HTTP on {address}: {error}") from None
        stack.callback(listener.close)

        reachable = socket.gethostname() if host in ("0.0.0.0", "::") else host
        url = advertise or str(
            URL.build(scheme="http", host=reachable, port=listener.sockets[0].getsockname()[1])
        )
        log.info("HTTP and the console are at %s", url)
        return Http(url.rstrip("/"), stack.pop_all().aclose)


class _Connection(web.RequestHandler):
    def handle_error(
        self,
        request: web.BaseRequest,
        status: int = 500,
        exc: BaseException | None = None,
        message: str | None = None,
    ) -> web.StreamResponse:
        """Answer in JSON. aiohttp would log and echo the line that it cannot parse, token and all."""
        if isinstance(exc, LineTooLong):
            response = error_response(
                414, f"the URL is over {MAX_URL_BYTES:,} bytes, or a header is too long"
            )
        elif status == 400:
            response = error_response(400, "the request is not valid HTTP")
        else:
            log.error("%s %r failed", request.method, request.path, exc_info=exc)
            response = error_response(500, "the server failed: its log has the cause")
        response.force_close()
        return response
