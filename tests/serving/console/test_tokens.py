from playwright.sync_api import expect

from tests.serving.console.site import LOW_TIDE, refresh


def enter(page, token):
    page.locator("#token").fill(token)
    page.keyboard.press("Enter")


def test_the_dialog_says_what_is_needed_and_what_was_refused_and_loses_nothing(visit, serve, site, tokens):
    page = visit(serve(site.station, serving=tokens), "publisher=default&watched=s01e02")
    dialog, reopen = page.locator("#token-dialog"), page.get_by_role("button", name="Token", exact=True)
    expect(dialog).to_contain_text("This server needs a token")
    enter(page, "a-token-that-is-wrong")
    expect(dialog).to_contain_text("That token was refused")
    page.get_by_role("button", name="Cancel").click()
    page.clock.fast_forward(20_000)
    expect(page.locator("#notice")).to_contain_text("needs a valid token")
    expect(dialog).to_be_hidden()

    reopen.click()
    enter(page, tokens["token"])
    expect(page.locator("#history bdi")).to_have_text([LOW_TIDE])
    reopen.click()
    enter(page, "another-wrong-token")
    expect(dialog).to_contain_text("That token was refused")
    page.keyboard.press("Escape")
    refresh(page, "/v1/recommendations")
    expect(page.locator("#notice")).to_be_hidden()
    expect(page.locator("#history bdi")).to_have_text([LOW_TIDE])


def test_a_token_opens_its_publishers_and_never_enters_a_url(visit, serve, site, tokens):
    tokens["publisher_tokens"]["misspelt"] = "token-for-nobody-at-all"
    page = visit(serve(site.station, serving=tokens))
    reopen = page.get_by_role("button", name="Token", exact=True)
    enter(page, tokens["token"])
    expect(page.locator("#publisher option")).to_have_text(["default", "rival"])
    page.locator("#publisher").select_option("rival")
    expect(page.locator("#list")).to_contain_text("secret-")

    reopen.click()
    enter(page, tokens["publisher_tokens"]["default"])
    expect(page.locator("#publisher option")).to_have_text(["default"])
    expect(page.locator("#list li")).to_have_count(20)
    assert "secret" not in page.content()
    expect(page.locator("#absent")).to_be_hidden()

    reopen.click()
    enter(page, tokens["publisher_tokens"]["misspelt"])
    expect(page.locator("#absent")).to_contain_text("no events or videos of the publisher “misspelt”")
    expect(page.locator("#absent")).to_be_visible()
    assert not [url for url in [page.url, *page.urls] if "token-for" in url]
