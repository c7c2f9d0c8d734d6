"""The example player in a browser, on another origin than its worker, which is on a real broker."""

import asyncio
import json
import threading
import time
from contextlib import contextmanager

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from stream_app.demo.audience import Audience
from stream_app.demo.library import CATALOG
from stream_app.demo.site import PATH, player_pages, with_media, with_player_key
from stream_app.streaming.kafka.local_broker import HOST, free_port
from stream_app.streaming.tools.publish import Sender
from stream_app.streaming.worker import Worker
from tests.streaming.harness import Deployment, wait_for

MARKUP = '<img src=x onerror="document.title=1"><b>Arrival</b>'
LOW_TIDE = "Harbour Lights, episode 2: Low Tide"

expect.set_options(timeout=20_000)


@contextmanager
def running(worker):
    """On a thread, since Playwright has this one's event loop. Gives its `idle`, to call."""
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever)
    thread.start()

    def run(coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, loop).result()

    try:
        run(worker.__aenter__())
        yield lambda: run(worker.idle())
        run(worker.__aexit__(None))
    finally:
        worker.stop()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()


@pytest.fixture
def site(broker, tmp_path):
    """The page's URL, the deployment, and a function that waits for the worker."""
    port, now = free_port(), time.time()
    with Deployment(broker, tmp_path, tick=0.1, http=f"{HOST}:{port}") as service:
        settings = with_player_key(service.settings())
        first, *others = (with_media(record, now) for record in CATALOG)
        with Sender(settings) as sender:
            sender.send_catalog([replace(first, title=MARKUP), *others])
            sender.send_events(Audience().watch(4000, now - 600, now))
        with (
            player_pages(settings, f"http://{HOST}:{port}") as pages,
            running(Worker(settings, pages=pages)) as idle,
        ):
            idle()
            yield f"http://localhost:{port}{PATH}", service, idle


def test_a_viewer_watches_is_offered_the_next_episode_dislikes_and_finds_the_page_changed(site, browser):
    url, service, idle = site
    page, faults = browser.new_page(), []
    page.on("pageerror", faults.append)
    page.on("console", lambda line: "cowatch:" in line.text and faults.append(line.text))

    def wait_until_sent(wanted):
        def sent():
            page.wait_for_timeout(50)  # which lets Playwright hand on what the browser says
            events = [json.loads(record.value) for record in service.records("events")[4000:]]
            return [event for event in events if wanted.items() <= event.items()]

        return wait_for(sent)

    page.goto(url)
    expect(page.locator(".row h2")).to_have_text(["For you", "Trending now", "New"])

    page.goto(f"{url}#watch=s01e01")
    expect(page.locator("#watch h1")).to_have_text(MARKUP)
    page.evaluate("document.querySelector('video').playbackRate = 8")
    expect(page.locator("#end-screen .title").first).to_have_text(LOW_TIDE)
    assert page.evaluate("document.querySelector('video').videoWidth") == 768
    expect(page.locator("#watch h1")).to_have_text(LOW_TIDE)  # by autoplay
    page.wait_for_function("document.querySelector('video').currentTime > 0")
    page.evaluate("const video = document.querySelector('video'); video.currentTime = 2.5; video.pause()")

    (finished, *_) = wait_until_sent({"video_id": "s01e01", "progress": 1})
    assert finished["viewer_id"] == "cowatch-anonymous:" + page.evaluate("localStorage['cowatch-viewer']")
    assert wait_until_sent({"video_id": "s01e02", "context": {"autoplay": True}, "progress": 0.25})
    page.get_by_role("link", name="Lantern").click()
    assert any(each["videos"][0] == "s01e02" for each in wait_until_sent({"type": "impression"}))

    idle()
    page.reload()
    expect(page.locator("[data-kind=continue] .title")).to_have_text([LOW_TIDE])
    expect(page.locator("[data-kind=because-you-watched] h2")).to_have_text(f"Because you watched {MARKUP}")
    card = page.locator("[data-kind=for-you] .card").first
    link = card.get_by_role("link").get_attribute("href")
    card.get_by_role("button", name="Not interested").click()
    wait_until_sent({"type": "dislike", "video_id": link.removeprefix("#watch=")})

    idle()
    page.reload()
    expect(page.locator(".row")).to_have_count(5)
    expect(page.locator(f"a[href='{link}']")).to_have_count(0)
    assert page.title() == "Lantern" and not faults
    page.close()
