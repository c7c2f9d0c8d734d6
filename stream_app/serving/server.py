"""Starts and stops the HTTP server."""

from dataclasses import dataclass

from aiohttp import web

from stream_app.serving.backend import Backend
from stream_app.serving.metrics import Metrics
from stream_app.settings import Settings

DEFAULT_ADDRESS = "127.0.0.1:8080"


@dataclass(frozen=True)
class Http:
    """A running server. `url` is where other workers, and people, reach it."""

    url: str
    _runner: web.BaseRunner

    async def close(self) -> None:
        """Stop listening, and let the requests under way finish."""
        await self._runner.cleanup()


async def start_http(settings: Settings, backend: Backend, metrics: Metrics) -> Http:
    """Listen on `settings.http`, on the running loop. Port 0 takes a free one."""
    _, _, port = (settings.http or DEFAULT_ADDRESS).rpartition(":")
    runner = web.AppRunner(web.Application())
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", int(port)).start()
    return Http(f"http://127.0.0.1:{runner.addresses[0][1]}", runner)
