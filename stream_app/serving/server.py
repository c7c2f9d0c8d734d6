"""Starts and stops the HTTP server."""

import asyncio
import logging
import socket
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass

from aiohttp import web
from yarl import URL

from stream_app.errors import CowatchError
from stream_app.events import placeholder_viewers
from stream_app.experiments import Experiment
from stream_app.serving.access import LOOPBACK, Authenticator, parse_address
from stream_app.serving.api import ApiContext
from stream_app.serving.application import Pages, application
from stream_app.serving.backend import Backend
from stream_app.serving.connections import Acceptor, listen
from stream_app.serving.diagnostics import Drift, EmbeddingMaps
from stream_app.serving.dispatch import RequestDispatcher
from stream_app.serving.metrics import Metrics
from stream_app.serving.peers import Peers
from stream_app.serving.players import Players
from stream_app.serving.token_check import warn_of_absent_publishers
from stream_app.settings import Settings

log = logging.getLogger(__name__)

DEFAULT_ADDRESS = f"{LOOPBACK}:8080"
SHUTDOWN_SECONDS = 2.0


@dataclass(frozen=True)
class Http:
    """A running server. `url` is where other workers, and people, reach it."""

    url: str
    close: Callable[[], Awaitable[None]]  # stops listening, and lets the requests under way finish


async def start_http(settings: Settings, backend: Backend, metrics: Metrics, pages: Pages = ()) -> Http:
    """Listen on `settings.http`, on the running loop. Port 0 takes a free one. `pages` need no token."""
    address, advertise = settings.http or DEFAULT_ADDRESS, settings.serving.advertise
    host, port = parse_address(address)
    authenticator = Authenticator(settings.serving)
    authenticator.check_exposure(host, *([URL(advertise).host or ""] if advertise else []))
    metrics.backend = backend

    async with AsyncExitStack() as stack:
        peers = Peers(settings.serving.token)
        stack.push_async_callback(peers.close)
        experiment, placeholders = Experiment(settings.experiment), placeholder_viewers(settings.events)
        api = ApiContext(
            backend,
            metrics,
            experiment,
            settings.events,
            placeholders,
            peers,
            Drift(),
            EmbeddingMaps(),
            sorted(settings.scenarios),
        )
        dispatcher = RequestDispatcher(api, authenticator, Players(settings))
        stack.callback(dispatcher.close)
        runner = web.AppRunner(
            application(backend, metrics, authenticator, dispatcher, pages), shutdown_timeout=SHUTDOWN_SECONDS
        )
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        assert runner.server
        try:
            listeners = await listen(host, port)
        except (OSError, UnicodeError) as error:
            raise CowatchError(f"cannot serve HTTP on {address}: {error}") from None
        stack.push_async_callback(Acceptor(runner.server, listeners, metrics).close)
        named = [
            *settings.serving.publisher_tokens,
            *(each.publisher for each in settings.serving.players.values()),
        ]
        checking = asyncio.create_task(warn_of_absent_publishers(backend, named))
        stack.callback(checking.cancel)

        reachable = socket.gethostname() if host in ("0.0.0.0", "::") else host
        url = advertise or str(URL.build(scheme="http", host=reachable, port=listeners[0].getsockname()[1]))
        log.info("HTTP and the console are at %s", url)
        return Http(url.rstrip("/"), stack.pop_all().aclose)
