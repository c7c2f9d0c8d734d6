import re

import numpy as np
from playwright.sync_api import expect

from tests.serving.console.site import LEDGER, Site, refresh

DOTS = """dots => Object.fromEntries(
    dots.map(dot => [dot.dataset.key, [dot.cx.baseVal.value, dot.cy.baseVal.value]])
)"""


def test_the_page_follows_the_model_and_says_when_it_cannot(visit, client, station):
    page = visit(client, "video=s01e02&watched=s01e02")
    expect(page.locator("#list")).to_contain_text(LEDGER)
    station.describe("s01e03", available=False)
    while page.locator("#charts figure:has(polyline)").count() < 5:
        station.watch(200)
        station.metrics.observe_freshness(0.5)
        page.wait_for_timeout(400)
    expect(page.get_by_label("Freshness")).to_contain_text("0.50 s")
    expect(page.get_by_label("Hit rate").locator("output")).to_have_text(re.compile(r"^[1-9][\d.]+%$"))
    for panel in "#list", "#personal", "#links":
        expect(page.locator(panel)).not_to_contain_text(LEDGER)
    station.unready = "restoring the model"
    expect(page.locator("#notice")).to_contain_text("restoring the model")


def test_the_charts_have_a_gap_while_the_server_is_stopped(visit, site):
    with Site(site.station) as own:
        page = visit(own)
        coverage = page.get_by_label("Catalogue coverage")
        expect(coverage.locator("polyline").first).to_be_attached()
        lines = coverage.locator("polyline").count()
        own.stop()
        expect(page.locator("#notice")).to_contain_text("does not answer")
        expect(coverage.locator("output")).not_to_contain_text("%")
        own.start()
        expect(coverage.locator("output")).to_contain_text("%")
        assert coverage.locator("polyline").count() > lines
        page.close()


def test_the_map_does_not_flip_and_does_not_move_under_the_pointer(visit, client, station):
    page = visit(client)
    dots = page.locator("#dots circle")
    expect(dots.first).to_be_attached()

    def movement():
        before = dots.evaluate_all(DOTS)
        station.watch(1000)
        refresh(page, "/v1/map")
        now = dots.evaluate_all(DOTS)
        return np.median([np.hypot(*np.subtract(now[video], before[video])) for video in before])

    for _ in range(4):
        assert 0 < movement() < 48  # a tenth of its width
    page.locator("#map").hover()
    assert movement() == 0
