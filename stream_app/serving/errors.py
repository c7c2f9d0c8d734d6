"""HTTP errors, and the JSON responses that report them."""

import msgspec
from aiohttp import web

from stream_app.serving.responses import ErrorResponse, json_response

# Messages quote the request, which may be huge.
MAX_MESSAGE = 300


class HttpError(Exception):
    """A request that gets this status, and a message that names the cause."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def error_response(status: int, message: str) -> web.Response:
    """The response that reports an error."""
    text = message[:MAX_MESSAGE].encode(errors="replace").decode()
    return json_response(msgspec.json.encode(ErrorResponse(text)), status)
