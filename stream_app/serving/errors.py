"""HTTP errors, and the JSON responses that report them."""

from collections.abc import Mapping

import msgspec
from aiohttp import web

from stream_app.errors import CowatchError
from stream_app.serving.backend import Unavailable
from stream_app.serving.responses import ErrorResponse, json_response

# Messages quote the request, which may be huge.
MAX_MESSAGE = 300


class HttpError(Exception):
    """A request that gets this status, and a message that names the cause."""

    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.status, self.headers = status, headers or {}


def error_response(status: int, message: str) -> web.Response:
    """The response that reports an error."""
    text = message[:MAX_MESSAGE].encode(errors="replace").decode()
    return json_response(msgspec.json.encode(ErrorResponse(text)), status)


def response_to(error: HttpError | CowatchError) -> web.Response:
    """The response to a request whose handling raised this."""
    if isinstance(error, CowatchError):
        return error_response(503 if isinstance(error, Unavailable) else 400, str(error))
    response = error_response(error.status, str(error))
    response.headers.update(error.headers)
    return response
