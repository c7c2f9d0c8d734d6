from playwright.sync_api import expect

from tests.serving.console.site import ARRIVAL, FOG, LEDGER, LOW_TIDE, choose, refresh


def test_a_reload_a_copied_address_and_back_give_the_same_place(visit, site):
    page = visit(site)
    expect(page.locator("#list li").first).to_be_visible()
    first = page.locator("#video-title").inner_text()
    page.locator("#publisher").select_option("rival")
    choose(page, "schindler")
    page.get_by_text("Similar", exact=True).click()

    def expect_the_place(page):
        expect(page.locator("#publisher")).to_have_value("rival")
        expect(page.get_by_label("Search")).to_have_value("schindler")
        expect(page.locator("#video-title, #history bdi")).to_have_text(["Schindler's List"] * 2)
        expect(page.get_by_label("Similar")).to_be_checked()

    page.reload()
    expect_the_place(page)
    expect_the_place(visit(site, page.url.partition("#")[2]))
    page.locator("#list .video").first.click()
    expect(page.locator("#history li")).to_have_count(2)
    page.go_back()
    expect_the_place(page)
    page.go_back()
    expect(page.get_by_label("Up next")).to_be_checked()
    page.go_back()
    page.go_back()
    expect(page.locator("#publisher")).to_have_value("default")
    expect(page.locator("#video-title")).to_have_text(first)


def test_enter_opens_the_first_result_and_a_double_click_adds_one_video(visit, site):
    page = visit(site)
    expect(page.locator("#results li").first).to_be_visible()
    page.get_by_label("Search").fill("harbour")
    page.keyboard.press("Enter")
    expect(page.locator("#video-title")).to_have_text(ARRIVAL)
    # The second click comes once the list has changed under the pointer, as a hand's does.
    page.locator("#list .video", has_text=LOW_TIDE).click()
    expect(page.locator("#list .video").first).to_have_text(LEDGER)
    page.locator("#list .video").first.hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    assert "s01e03" not in page.evaluate("location.hash")
    expect(page.locator("#history bdi")).to_have_text([ARRIVAL, LOW_TIDE])


def test_the_focus_stays_on_a_row_that_moves_and_in_the_list_when_the_row_goes(visit, client, station):
    page = visit(client, "video=s01e03")
    rows = page.locator("#list .video")
    expect(rows.first).to_have_text(FOG)
    *above, video = (page.locator("#list li").nth(place).get_attribute("data-key") for place in (0, 1, 5))
    focused = page.locator(f'#list [data-key="{video}"] .video')
    focused.focus()
    for pinned, place in [((video,), 0), ((*above, video), 2)]:
        station.describe("s01e03", pinned=pinned)
        refresh(page, "/v1/up-next")
        expect(rows.nth(place)).to_be_focused()
        expect(focused).to_be_focused()
    station.describe(video, available=False)
    expect(focused).to_have_count(0)
    expect(rows.nth(2)).to_be_focused()
