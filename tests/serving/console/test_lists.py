import re

import pytest
from playwright.sync_api import expect

from tests.serving.console.site import ARRIVAL, FOG, HEBREW, LEDGER, LOW_TIDE, choose

MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'
EDGES = """element => {
    const text = document.createTreeWalker(element, NodeFilter.SHOW_TEXT).nextNode();
    const letter = at => {
        const range = new Range();
        range.setStart(text, at);
        range.setEnd(text, at + 1);
        return range.getBoundingClientRect().left;
    };
    return [letter(text.length - 1), letter(text.length - 2)];
}"""
CLIPPED = """() => [...document.querySelectorAll("html, .card, .video, h2, #history li")]
    .filter(one => one.scrollWidth > one.clientWidth + 1).map(one => one.id || one.textContent)"""


def test_a_search_leads_to_a_list_with_reasons_links_and_a_history(visit, site):
    page = visit(site)
    choose(page, "low tide")
    expect(page.locator("#video-title")).to_have_text(LOW_TIDE)
    first = page.locator("#list li").first
    expect(first.locator(".video")).to_have_text(LEDGER)
    expect(first.locator(".reason")).to_have_text("watched-next")
    expect(page.locator("#incoming .video").first).to_have_text(ARRIVAL)
    expect(page.locator("#outgoing .video").first).to_contain_text(LEDGER)
    expect(page.locator("#map-note")).to_contain_text("diagnostic")
    expect(page.locator("#map .chosen")).to_contain_text(LOW_TIDE)

    page.locator("#outgoing .video").first.click()
    expect(page.locator("#history bdi")).to_have_text([LOW_TIDE, LEDGER])
    expect(page.locator("#personal .video").first).to_have_text(FOG)
    page.get_by_label(f"Remove {LEDGER}").click()
    expect(page.locator("#personal .video").first).to_have_text(LEDGER)
    page.get_by_role("button", name="Clear").click()
    expect(page.locator("#personal .reason").first).to_have_text("trending")


def test_search_forgives_punctuation_and_puts_titles_before_ids_and_episodes_in_order(visit, site):
    page = visit(site, "q=harbour")
    expect(page.locator("#results .video")).to_have_text([re.compile(f"episode {n}:") for n in range(1, 9)])
    page.locator("#publisher").select_option("rival")
    for text, titles in {"schindlers list": ["Schindler's List"], "300": ["300 (2007)", "Heat"]}.items():
        page.get_by_label("Search").fill(text)
        expect(page.locator("#results .video")).to_have_text(titles)


@pytest.mark.parametrize("width", [390, 900])
def test_on_a_small_screen_titles_are_whole_and_a_tap_shows_its_result(visit, site, width):
    page = visit(site, "q=night+bakery", width)
    title = "The Night Bakery, episode 6: Short Staffed"
    row = page.locator("#results .video", has_text=title)
    expect(row).to_have_attribute("title", title)
    row.click()
    expect(page.locator("#video-title")).to_have_text(title)
    expect(page.locator("#history bdi")).to_have_text([title])
    assert page.evaluate(CLIPPED) == []
    expect(page.locator("#list li").nth(4)).to_be_in_viewport(ratio=0.9)
    page.locator("#outgoing .video").first.click()
    expect(page.locator("#video-title")).to_contain_text("episode 7")
    expect(page.locator("#video-title")).to_be_in_viewport(ratio=0.9)


def test_right_to_left_titles_are_whole_and_an_arrow_points_from_the_first(visit, site):
    page = visit(site, "publisher=rival&video=secret-s01e01&watched=secret-s01e01")
    for panel, title in zip(
        ["#video-title", "#history bdi", "#list .video", "#outgoing .video"], [0, 0, 1, 1], strict=True
    ):
        element = page.locator(panel).first
        expect(element).to_have_text(HEBREW[title])
        mark, letter = element.evaluate(EDGES)
        assert mark < letter, panel  # the closing "!" is at the left end
    assert page.evaluate(CLIPPED) == []
    page.locator("#list .reason").first.click()
    ends = page.locator("#why-title bdi")
    expect(ends).to_have_text(HEBREW)
    assert ends.first.bounding_box()["x"] < ends.last.evaluate("end => end.getClientRects()[0].x")


def test_titles_ids_tags_and_publishers_stay_text(visit, serve, empty_station):
    for _ in range(4):
        empty_station.watch(1000, MARKUP, MARKUP)
    empty_station.describe(MARKUP + "s01e02", MARKUP, title=f"Odd {MARKUP}", tags=(MARKUP,))
    client = serve(empty_station)
    page = visit(client)
    expect(page.locator("#results li").first).to_be_visible()
    choose(page, "odd")
    expect(page.locator("#list .video").first).to_have_text(MARKUP + "s01e03")
    page.locator("#list .reason").first.click()
    for place in (
        "publisher",
        "video-title",
        "results",
        "history",
        "personal",
        "links",
        "map",
        "legend",
        "why-title",
        "why",
    ):
        expect(page.locator(f"#{place}")).to_contain_text(MARKUP)
    assert (page.locator("b, img[onerror]").count(), page.title()) == (0, "cowatch")
    policy = client.get("/").headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy
