"""The console's files. They hold no data, so they need no token."""

from collections.abc import Iterator
from importlib.resources import files

from aiohttp import web

from stream_app.serving.responses import Endpoint

_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
# Only our own files run, and the browser refuses to turn any string into markup.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}


def console_pages() -> Iterator[tuple[str, Endpoint]]:
    """Each file's path and handler. They are read once, so no request ever names a file."""
    for file in (files(__package__) / "static").iterdir():
        if content_type := _TYPES.get(file.name.rpartition(".")[2]):
            path = "/" if file.name == "index.html" else f"/console/{file.name}"
            yield path, fixed_page(file.read_bytes(), content_type)


def fixed_page(body: bytes, content_type: str) -> Endpoint:
    """A handler that always gives this."""

    async def respond(request: web.Request) -> web.Response:
        return web.Response(body=body, content_type=content_type, charset="utf-8", headers=_HEADERS)

    return respond
