"""The example's files, its key, and its media, which are made when they are first asked for."""

import asyncio
import secrets
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from aiohttp import web
from msgspec.structs import replace

from stream_app.demo.library import CATALOG, CLIPS, HEADLINES, SERIES, story
from stream_app.demo.site.encoders import encode_mp4, encode_png
from stream_app.demo.site.scenes import Scene
from stream_app.events import CatalogRecord
from stream_app.serving import Pages
from stream_app.settings import PlayerSettings, Settings

PATH = "/player/"
CLIP_SECONDS = 10
FRAMES_PER_SECOND = 24
DAY = 86_400

_FILES = Path(__file__).with_name("player").resolve()
_KEY_NAME = "demo"
# By title, since stories repeat theirs without end: the record whose id names the media.
_ORIGINALS = {each.title: each for each in (*CATALOG, *map(story, range(1, len(HEADLINES) + 1)))}
_TOPICS = {record.video_id: record.tags[-1] for record in _ORIGINALS.values()}
# In days. Each series and topic has had a video a week.
_AGES = {
    record.video_id: 7 * weeks + day
    for day, records in enumerate((*CLIPS.values(), *SERIES.values()), 1)
    for weeks, record in enumerate(reversed(records))
}


def with_media(record: CatalogRecord, now: float) -> CatalogRecord:
    """With what the example shows of a video. A story is published now, and the others some time ago."""
    name = _ORIGINALS[record.title].video_id
    attributes = {"image": f"media/{name}.png", "stream": f"media/{name}.mp4"}
    return replace(
        record, published_at=now - _AGES.get(name, 0) * DAY, attributes=record.attributes | attributes
    )


def with_player_key(settings: Settings) -> Settings:
    """The key is random, since it takes any origin: the page may be reached under any name and port."""
    fields = ("title", "image", "stream")
    player = PlayerSettings(key=secrets.token_urlsafe(), origins=("*",), fields=fields)
    return replace(
        settings, serving=replace(settings.serving, players={_KEY_NAME: player}, trust_loopback=True)
    )


@contextmanager
def player_pages(settings: Settings, server: str = "..") -> Iterator[Pages]:
    """`settings` come from `with_player_key`. `server` is the API's URL, as seen from the page."""

    async def index(request: web.Request) -> web.FileResponse:
        return web.FileResponse(_FILES / "index.html")

    async def config(request: web.Request) -> web.Response:
        body = {"server": server, "key": settings.serving.players[_KEY_NAME].key}
        return web.json_response(body, headers={"Cache-Control": "no-store"})

    async def media(request: web.Request) -> web.FileResponse:
        if request.match_info["name"] not in _TOPICS:
            raise web.HTTPNotFound
        path = Path(folder, "{name}.{kind}".format_map(request.match_info))
        await asyncio.get_running_loop().run_in_executor(thread, _generate, path)
        return web.FileResponse(path)

    # One thread, so that no file is made twice, or read while it is written.
    with TemporaryDirectory(prefix="cowatch-clips-") as folder, ThreadPoolExecutor(1) as thread:
        yield [
            web.get(PATH, index),
            web.get(PATH + "config.json", config),
            web.get(PATH + "media/{name}.{kind:png|mp4}", media),
            web.get(PATH.rstrip("/"), _redirect),
            web.static(PATH, _FILES),
        ]


async def _redirect(request: web.Request) -> web.Response:
    raise web.HTTPFound(PATH)


def _generate(path: Path) -> None:
    if path.exists():
        return
    scene = Scene(path.stem, _TOPICS[path.stem])
    if path.suffix == ".png":
        path.write_bytes(encode_png(scene.poster()))
    else:
        path.write_bytes(encode_mp4(scene.frames(CLIP_SECONDS * FRAMES_PER_SECOND), FRAMES_PER_SECOND))
