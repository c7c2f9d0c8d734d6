import asyncio
import http.client
import json
import threading
import time
from dataclasses import dataclass, field, replace
from urllib.parse import urlencode, urlsplit

import msgspec
import pytest

from stream_app import Recommender, Settings
from stream_app.demo.audience import SAMPLE_START, Audience
from stream_app.demo.library import CATALOG
from stream_app.engine import Engine
from stream_app.events import CatalogRecord, EventDecoder
from stream_app.serving import Metrics, start_http
from stream_app.settings import EventSettings


class Station:
    """A backend over a real engine, which a test feeds and ticks itself."""

    def __init__(self):
        self.engine = Engine(Settings())
        self.recommender = Recommender(self.engine)
        self.metrics = Metrics()
        self.now = SAMPLE_START
        self.audiences = {}
        self.unready = None
        self.owners = {}
        self.impressions = []
        self.events = []  # keys and values

    def watch(self, plays, publisher="default", prefix=""):
        """The demo's audience watches for a minute. A prefix gives the publisher ids of its own."""
        audience = self.audiences.setdefault(publisher, Audience(len(self.audiences)))
        batch = audience.watch(plays, self.now, self.now + 60)
        videos = [prefix + video for video in batch.video]
        self.engine.apply(replace(batch, publisher=[publisher] * plays, video=videos))
        self.now += 60
        self.engine.tick(self.now)

    def describe(self, video, publisher="default", **fields):
        self.engine.apply_catalog([CatalogRecord(publisher_id=publisher, video_id=video, **fields)])
        self.engine.tick(self.now)

    def why_stalled(self):
        return None

    def why_unready(self):
        return self.unready

    def owner(self, publisher):
        return self.owners.get(publisher)

    def peers(self):
        return sorted(set(self.owners.values()))

    async def write_events(self, messages):
        self.events += messages
        self.engine.apply(
            EventDecoder(EventSettings()).decode([value for _, value in messages], time.time())[0]
        )

    async def write_catalog(self, records):
        self.engine.apply_catalog(records)

    async def freeze(self, publisher, frozen):
        self.engine.freeze(publisher, frozen)

    def write_impressions(self, impressions):
        self.impressions += impressions


@pytest.fixture
def empty_station():
    return Station()


@pytest.fixture
def station():
    """`default` has the demo's catalogue. `rival` has none, and ids that all start with `secret-`."""
    station = Station()
    station.engine.apply_catalog(CATALOG)
    for _ in range(4):
        station.watch(1000)
        station.watch(500, "rival", "secret-")
    return station


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    text: str

    @property
    def json(self):
        return json.loads(self.text)

    @property
    def ids(self):
        assert self.status == 200, self.text
        return [video["video_id"] for video in self.json.get("neighbors", self.json.get("videos"))]


@dataclass
class Client:
    url: str
    headers: dict = field(default_factory=dict)

    def sending(self, **headers):
        return Client(
            self.url, self.headers | {name.replace("_", "-"): text for name, text in headers.items()}
        )

    def bearing(self, token):
        return self.sending(Authorization=f"Bearer {token}")

    def get(self, path, **parameters):
        return self.request("GET", f"{path}?{urlencode(parameters, doseq=True)}" if parameters else path)

    def post(self, path, body):
        return self.request("POST", path, body if isinstance(body, bytes) else json.dumps(body))

    def patch(self, path, body):
        return self.request("PATCH", path, json.dumps(body))

    def request(self, method, target, body=None):
        connection = http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=30)
        try:
            connection.request(method, target, body, self.headers)
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read().decode())
        finally:
            connection.close()


@pytest.fixture
def client_of():
    return Client


@pytest.fixture
def serve():
    """`serve(backend, **settings)` starts a real server on a free port, and gives a client of it."""
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    servers = []

    def start(backend, **tables):
        settings = msgspec.convert({"http": "127.0.0.1:0"} | tables, Settings)
        starting = start_http(settings, backend, getattr(backend, "metrics", None) or Metrics())
        servers.append(asyncio.run_coroutine_threadsafe(starting, loop).result())
        return Client(servers[-1].url)

    yield start
    for server in servers:
        asyncio.run_coroutine_threadsafe(server.close(), loop).result()
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()


@pytest.fixture
def client(serve, station):
    return serve(station)


@pytest.fixture
def tokens():
    """The table `[serving]`."""
    return {
        "token": "token-for-everything",
        "publisher_tokens": {"default": "token-for-the-default", "rival": "token-for-the-rival"},
    }


@pytest.fixture
def guarded(serve, station, tokens):
    """A client, with no token, of a server that has them."""
    return serve(station, serving=tokens)


@pytest.fixture
def examples():
    """A valid request to each route under /v1, as a function of the client and the publisher."""
    play = {"viewer_id": "u", "video_id": "s01e01", "timestamp": SAMPLE_START}
    impression = {"experiment": "e", "variant": "a", "viewer_id": "u", "timestamp": 1.0, "videos": ["v"]}

    def get(path, **parameters):
        return ("GET", path), lambda client, publisher: client.get(path, publisher=publisher, **parameters)

    def post(path, body):
        return ("POST", path), lambda client, publisher: client.post(path, body(publisher))

    return dict(
        [
            get("/v1/recommendations", watched=["s01e01", "secret-s01e01"]),
            post("/v1/recommendations", lambda publisher: {"publisher": publisher, "viewer": "viewer-500"}),
            get("/v1/up-next", video="s01e01"),
            get("/v1/similar", video="s01e01"),
            get("/v1/trending"),
            get("/v1/explain", video="s01e01", neighbor="s01e02"),
            post("/v1/up-next", lambda publisher: {"publisher": publisher, "video": "s01e01"}),
            post("/v1/similar", lambda publisher: {"publisher": publisher, "video": "s01e01"}),
            post("/v1/trending", lambda publisher: {"publisher": publisher, "fields": ["title"]}),
            post("/v1/explain", lambda publisher: {"publisher": publisher, "neighbor": "s01e02"}),
            post("/v1/page", lambda publisher: {"publisher": publisher, "rows": [{"kind": "trending"}]}),
            get("/v1/history", viewer="viewer-500"),
            get("/v1/links", video="s01e01"),
            get("/v1/search", q="s01"),
            get("/v1/titles", video=["s01e01", "s01e02", "secret-s01e01"]),
            get("/v1/map"),
            get("/v1/scenarios"),
            get("/v1/activity"),
            (("GET", "/v1/publishers"), lambda client, publisher: client.get("/v1/publishers")),
            post("/v1/catalog", lambda publisher: [{"publisher_id": publisher, "video_id": "new"}]),
            get("/v1/catalog", video=["s01e01", "secret-s01e01"]),
            (
                ("PATCH", "/v1/catalog"),
                lambda client, publisher: client.patch(
                    "/v1/catalog", [{"publisher_id": publisher, "video_id": "new"}]
                ),
            ),
            post("/v1/events", lambda publisher: [play | {"publisher_id": publisher}]),
            post("/v1/freeze", lambda publisher: {"publisher": publisher, "frozen": False}),
            post("/v1/impressions", lambda publisher: [impression | {"publisher_id": publisher}]),
        ]
    )
