"""The model and the server that the console's tests look at."""

import asyncio
import threading
from urllib.parse import urlsplit

import msgspec
from playwright.sync_api import expect

from stream_app import Recommender, Settings
from stream_app.demo.library import CATALOG
from stream_app.engine import Engine
from stream_app.events import events_of
from stream_app.serving import start_http
from tests.serving.conftest import Station

ARRIVAL, LOW_TIDE, LEDGER, FOG = (
    f"Harbour Lights, episode {part}" for part in ("1: Arrival", "2: Low Tide", "3: The Ledger", "4: Fog")
)
SCENARIOS = {"clips": {"tags": ["clip"]}}
HEBREW = ["אורות הנמל, הפרק הראשון של הסדרה הארוכה ביותר: ההגעה!", "אורות הנמל, הפרק השני: השפל!"]


def demo_station():
    """`default` has the demo's catalogue and the viewer `ada`. `rival` has a few odd titles."""
    station = Station()
    station.engine = Engine(msgspec.convert({"scenarios": SCENARIOS}, Settings))
    station.recommender = Recommender(station.engine)
    station.engine.apply_catalog(CATALOG)
    titles = {"s01e01": HEBREW[0], "s01e02": HEBREW[1], "news-1": "Schindler's List", "news-2": "300 (2007)"}
    for video, title in titles.items():
        station.describe(f"secret-{video}", "rival", title=title)
    station.describe("300", "rival", title="Heat")
    for _ in range(4):
        station.watch(1000)
        station.watch(500, "rival", "secret-")
    plays = [
        {"viewer_id": "ada", "video_id": video, "progress": progress, "timestamp": station.now + place}
        for place, (video, progress) in enumerate([("food-1", 0.3), ("s01e01", 1.0), ("s01e02", 1.0)])
    ]
    station.now += 60
    station.engine.apply(events_of(plays, Settings().events, station.now)[0])
    station.engine.tick(station.now)
    return station


class Site:
    """A real server, which can be stopped and started again at the same address."""

    def __init__(self, station, **tables):
        self.station, self.url, self._tables = station, "http://127.0.0.1:0", tables
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever)

    def __enter__(self):
        self._thread.start()
        self.start()
        return self

    def __exit__(self, *error):
        self.stop()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def start(self):
        settings = msgspec.convert({"http": urlsplit(self.url).netloc} | self._tables, Settings)
        self._http = self._run(start_http(settings, self.station, self.station.metrics))
        self.url = self._http.url

    def stop(self):
        self._run(self._http.close())

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()


def choose(page, text):
    page.get_by_label("Search").fill(text)
    expect(page.locator("#results li")).to_have_count(1)
    page.locator("#results .video").click()


def refresh(page, route):
    """Runs the page's timers until a panel has loaded and shown `route` again."""
    # A panel asks again only once it has shown its last answer.
    wanted = sum(route in url for url in page.urls) + 2
    while sum(route in url for url in page.urls) < wanted:
        page.clock.fast_forward(10_000)
        page.wait_for_timeout(100)
