"""Requests to the other workers, which share this one's tokens."""

import aiohttp
import msgspec
from aiohttp import web
from yarl import URL

from stream_app.serving.backend import Unavailable
from stream_app.serving.responses import PublishersResponse, json_response

FORWARDED = "Cowatch-Forwarded"
TIMEOUT = 5.0  # seconds; far longer than any response takes, and short of a client's own patience


class Peers:
    """Keeps connections to the other workers open."""

    def __init__(self, token: str | None) -> None:
        self._own_headers = {"Authorization": f"Bearer {token}"} if token else {}
        # No limit across hosts, or one dead worker would take every connection.
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, limit_per_host=100),
            timeout=aiohttp.ClientTimeout(total=TIMEOUT),
        )

    async def forward(self, request: web.BaseRequest, body: bytes, owner: str) -> web.Response:
        """The owner's response. It gets the caller's token or key, and itself decides what that allows."""
        if FORWARDED in request.headers:  # two workers that each name the other
            raise Unavailable("the publisher is moving between workers")
        headers = {FORWARDED: "1", "Content-Type": "application/json"}
        if "Authorization" in request.headers:
            headers["Authorization"] = request.headers["Authorization"]
        url = URL(owner.rstrip("/") + request.rel_url.raw_path_qs, encoded=True)
        status, content = await self._fetch("POST" if body else "GET", url, headers, body)
        return json_response(content, status)

    async def publishers(self, worker: str) -> PublishersResponse:
        """Those that the worker holds itself."""
        url = URL(worker) / "v1/publishers" % {"local": "true"}
        try:
            _, content = await self._fetch("GET", url, self._own_headers)
            return msgspec.json.decode(content, type=PublishersResponse)
        except (Unavailable, msgspec.MsgspecError):
            return PublishersResponse([], complete=False)

    async def close(self) -> None:
        await self._session.close()

    async def _fetch(
        self, method: str, url: URL, headers: dict[str, str], body: bytes = b""
    ) -> tuple[int, bytes]:
        try:
            sending = self._session.request(
                method, url, headers=headers, data=body or None, allow_redirects=False
            )
            async with sending as response:
                return response.status, await response.read()
        except (aiohttp.ClientError, TimeoutError):
            raise Unavailable("the worker that holds the publisher does not answer") from None
