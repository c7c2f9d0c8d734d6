"""JSON answers, and the requests that get an error instead."""

from collections.abc import Awaitable, Callable

import msgspec
from aiohttp import web

Answering = Callable[[web.Request], Awaitable[web.Response]]

_HEADERS = {
    "Content-Type": "application/json",
    "Cache-Control": "no-store",  # a cached list would outlive a takedown
    "X-Content-Type-Options": "nosniff",
}
_HEADERS_BY_STATUS = {
    401: _HEADERS | {"WWW-Authenticate": "Bearer"},
    503: _HEADERS | {"Retry-After": "1"},
}
# Messages quote the request, which may be huge.
MAX_MESSAGE = 300


class Problem(msgspec.Struct):
    """The body of every error."""

    error: str


class Refusal(Exception):
    """A request that gets this status, and a message that names the cause."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def json_response(body: bytes, status: int = 200) -> web.Response:
    """An answer whose body is JSON already."""
    return web.Response(body=body, status=status, headers=_HEADERS_BY_STATUS.get(status, _HEADERS))


def problem_response(status: int, message: str) -> web.Response:
    """An error."""
    text = message[:MAX_MESSAGE].encode(errors="replace").decode()
    return json_response(msgspec.json.encode(Problem(text)), status)
