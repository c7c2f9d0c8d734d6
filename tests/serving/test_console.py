import re

import pytest
from playwright.sync_api import expect, sync_playwright

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'
LOW_TIDE, LEDGER, FOG = (
    f"Harbour Lights, episode {part}" for part in ("2: Low Tide", "3: The Ledger", "4: Fog")
)

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser(program):
    chromium = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def visit(browser):
    """Opens a client's console. No script may fail, and no request may go anywhere else."""
    context = browser.new_context(viewport={"width": 1280, "height": 860})
    faults = []

    def open_console(client):
        page = context.new_page()
        page.urls = []
        page.on("pageerror", faults.append)
        page.on(
            "console",
            lambda line: re.search("Security Policy|Trusted", line.text) and faults.append(line.text),
        )
        page.on("request", lambda request: page.urls.append(request.url))
        page.on("request", lambda request: request.url.startswith(client.url) or faults.append(request.url))
        page.goto(client.url)
        return page

    yield open_console
    context.close()
    assert not faults


def choose(page, text):
    page.get_by_label("Search").fill(text)
    expect(page.locator("#results li")).to_have_count(1)
    page.locator("#results .video").click()


def test_a_search_leads_to_a_list_with_reasons_links_and_a_history(visit, client):
    page = visit(client)
    choose(page, "low tide")
    expect(page.locator("#video-title")).to_have_text(LOW_TIDE)
    first = page.locator("#list li").first
    expect(first.locator(".video")).to_have_text(LEDGER)
    expect(first.locator(".reason")).to_have_text("watched-next")
    expect(page.locator(".link.in title").first).to_contain_text("episode 1: Arrival")
    expect(page.locator(".link.out title").first).to_contain_text(LEDGER)
    expect(page.locator("#map-note")).to_contain_text("diagnostic")
    expect(page.locator("#map .chosen")).to_contain_text(LOW_TIDE)

    first.locator(".reason").click()
    expect(page.locator("#evidence")).to_contain_text("Place 1, as watched-next")
    page.get_by_role("button", name="Close").click()

    page.locator(".link.out text").first.click()
    expect(page.locator("#history span")).to_have_text([LOW_TIDE, LEDGER])
    expect(page.locator("#personal .video").first).to_have_text(FOG)
    page.get_by_label(f"Remove {LEDGER}").click()
    expect(page.locator("#personal .video").first).to_have_text(LEDGER)
    page.get_by_role("button", name="Clear").click()
    expect(page.locator("#personal .reason").first).to_have_text("trending")

    with page.expect_response(re.compile("/v1/similar")):
        page.get_by_text("Similar", exact=True).click()


def test_the_page_follows_the_model_and_says_when_it_cannot(visit, client, station):
    page = visit(client)
    choose(page, "low tide")
    expect(page.locator("#list")).to_contain_text(LEDGER)
    station.describe("s01e03", available=False)
    for _ in range(50):
        if page.locator("#charts polyline").count() == 5:
            break
        station.watch(200)
        station.metrics.observe_freshness(0.5)
        page.wait_for_timeout(400)
    expect(page.locator("#charts polyline")).to_have_count(5)
    expect(page.get_by_label("Freshness")).to_contain_text("0.50 s")
    expect(page.get_by_label("Hit rate").locator("output")).to_have_text(re.compile(r"^[1-9][\d.]+%$"))
    for panel in "#list", "#personal", "#links":
        expect(page.locator(panel)).not_to_contain_text(LEDGER)
    station.unready = "restoring the model"
    expect(page.locator("#notice")).to_contain_text("restoring the model")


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
    ):
        expect(page.locator(f"#{place}")).to_contain_text(MARKUP)
    assert (page.locator("b, img[onerror]").count(), page.title()) == (0, "cowatch")
    policy = client.get("/").headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy


def test_a_token_opens_its_publishers_and_never_enters_a_url(visit, guarded, tokens):
    page = visit(guarded)

    def enter(token):
        page.locator("#token").fill(token)
        page.keyboard.press("Enter")

    enter("a-token-that-is-wrong")
    expect(page.locator("#notice")).to_contain_text("not valid")
    enter(tokens["token"])
    expect(page.locator("#publisher option")).to_have_text(["default", "rival"])
    expect(page.locator("#notice")).to_be_hidden()
    page.locator("#publisher").select_option("rival")
    expect(page.locator("#list .video").first).to_contain_text("secret-")

    page.get_by_role("button", name="Token", exact=True).click()
    enter(tokens["publisher_tokens"]["default"])
    expect(page.locator("#publisher option")).to_have_text(["default"])
    expect(page.locator("#list li")).to_have_count(20)
    assert "secret" not in page.content()
    assert not [url for url in [page.url, *page.urls] if "token" in url]
