"""Accepts HTTP connections, and closes those that would use up the process's file descriptors."""

import asyncio
import logging
import resource
import socket
import time
from collections import OrderedDict
from collections.abc import Sequence
from contextlib import suppress
from typing import cast

from aiohttp import web
from aiohttp.http_exceptions import LineTooLong
from aiohttp.typedefs import Handler

from stream_app.serving.errors import error_response
from stream_app.serving.metrics import Metrics
from stream_app.serving.requests import MAX_URL_BYTES

log = logging.getLogger(__name__)

MAX_CONNECTIONS = 4096
# Its own, one to forward its request to another worker, and one left for Kafka and snapshots.
DESCRIPTORS_PER_CONNECTION = 3
BACKLOG = 1024  # a load balancer opens its connections all at once
HEADER_TIMEOUT = 10.0  # seconds
# Seconds that a client has to send a request before its connection may be closed to make room for another.
MIN_IDLE = 0.25
RETRY_SECONDS = 0.02  # between looks for room


def connection_limit() -> int:
    """How many connections fit. Raises the soft limit on descriptors if it can, as Go and Java do."""
    needed = MAX_CONNECTIONS * DESCRIPTORS_PER_CONNECTION

    def usable(limit: int) -> int:
        return needed if limit == resource.RLIM_INFINITY else min(limit, needed)

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if usable(soft) < usable(hard):
        with suppress(ValueError, OSError):  # macOS allows less than its hard limit says
            resource.setrlimit(resource.RLIMIT_NOFILE, (usable(hard), hard))
            soft = usable(hard)
    return usable(soft) // DESCRIPTORS_PER_CONNECTION


async def listen(host: str, port: int) -> list[socket.socket]:
    """A listening socket for each address of the host."""
    loop = asyncio.get_running_loop()
    # asyncio only binds them. Its own server would accept a whole backlog, whatever the limit.
    async with await loop.create_server(asyncio.Protocol, host, port, start_serving=False) as bound:
        listeners = [listener.dup() for listener in bound.sockets]
    for listener in listeners:
        listener.listen(BACKLOG)
    return listeners


class Acceptor:
    """Keeps at most `limit` connections. At the limit, a new one replaces the one that is idle longest.

    A client that holds connections open therefore cannot keep others out.
    """

    def __init__(self, server: web.Server, listeners: Sequence[socket.socket], metrics: Metrics) -> None:
        self.limit = connection_limit()
        self._server, self._listeners, self._metrics = server, listeners, metrics
        self._open: OrderedDict[_Connection, None] = OrderedDict()  # the longest idle first
        self._tasks = {asyncio.create_task(self._accept(listener)) for listener in listeners}
        self._tasks.add(asyncio.create_task(self._time_out_headers()))
        metrics.connections.set_function(self._open.__len__)

    async def close(self) -> None:
        """Stop listening. Open connections are left for the server to finish."""
        for task in self._tasks:
            task.cancel()
        await asyncio.wait(self._tasks)
        for listener in self._listeners:
            listener.close()

    async def _accept(self, listener: socket.socket) -> None:
        loop = asyncio.get_running_loop()
        while True:
            try:
                client, _ = await loop.sock_accept(listener)
            except ConnectionError:
                continue  # the client gave up while it waited
            except OSError as error:
                log.warning("cannot accept an HTTP connection: %s", error)
                await asyncio.sleep(1)
                continue
            await self._make_room()
            connection = _Connection(self._server, self._open)
            task = asyncio.create_task(connection.attach(client))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    async def _make_room(self) -> None:
        while len(self._open) >= self.limit:
            oldest = next((each for each in self._open if not each.is_working()), None)
            if oldest is None or time.monotonic() - oldest.idle_since < MIN_IDLE:
                await asyncio.sleep(RETRY_SECONDS)
                continue
            log.warning("HTTP is at its limit of %d connections, so idle ones are closed", self.limit)
            self._drop(oldest, "limit")
            await asyncio.sleep(0)  # the loop closes the socket on its next turn

    async def _time_out_headers(self) -> None:
        while True:
            await asyncio.sleep(HEADER_TIMEOUT / 10)
            now = time.monotonic()
            for connection in [each for each in self._open if each.is_overdue(now)]:
                self._drop(connection, "timeout")

    def _drop(self, connection: "_Connection", reason: str) -> None:
        self._metrics.dropped_connections.labels(reason).inc()
        connection.abort()


@web.middleware
async def track_requests(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Tell a connection when it has a request, so that it is not taken for idle."""
    connection = cast(_Connection, request.protocol)
    connection.request = request
    try:
        return await handler(request)
    finally:
        connection.become_idle()


class _Connection(web.RequestHandler):
    """A member of `open_connections` for as long as it holds a descriptor."""

    def __init__(self, server: web.Server, open_connections: "OrderedDict[_Connection, None]") -> None:
        super().__init__(
            server,
            loop=asyncio.get_running_loop(),
            max_line_size=MAX_URL_BYTES,
            access_log=None,  # type: ignore[arg-type]  # URLs hold viewers' ids and histories
        )
        self.request: web.Request | None = None
        self.idle_since = time.monotonic()
        # None between requests: a load balancer may keep a connection that it does not use.
        self._headers_due: float | None = self.idle_since + HEADER_TIMEOUT
        # aiohttp forgets its transport on closing it, but that stays open until the client has read all.
        self._socket_transport: asyncio.Transport | None = None
        self._open = open_connections
        self._open[self] = None

    async def attach(self, client: socket.socket) -> None:
        """Start to read from an accepted socket."""
        try:
            await asyncio.get_running_loop().connect_accepted_socket(lambda: self, client)
        except OSError:
            client.close()
            self._open.pop(self, None)

    def is_working(self) -> bool:
        """Whether the client is waiting for us, and not we for the client."""
        return self._socket_transport is None or (self.request is not None and self.request.content.is_eof())

    def is_overdue(self, now: float) -> bool:
        """Whether headers are late. A body has its own timeout, which gets a response."""
        return self.request is None and self._headers_due is not None and now > self._headers_due

    def become_idle(self) -> None:
        self.request = self._headers_due = None
        self.idle_since = time.monotonic()
        if self in self._open:
            self._open.move_to_end(self)

    def abort(self) -> None:
        """Close at once, with whatever is unsent."""
        if self._socket_transport:
            self._socket_transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._socket_transport = cast(asyncio.Transport, transport)
        super().connection_made(transport)

    def connection_lost(self, exc: BaseException | None) -> None:
        self._open.pop(self, None)
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if data and self._headers_due is None:
            self._headers_due = time.monotonic() + HEADER_TIMEOUT
        super().data_received(data)

    def handle_error(
        self,
        request: web.BaseRequest,
        status: int = 500,
        exc: BaseException | None = None,
        message: str | None = None,
    ) -> web.StreamResponse:
        """Respond in JSON. aiohttp would log and echo the line that it cannot parse, token and all."""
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
