import re

from playwright.sync_api import expect

from tests.serving.console.site import ARRIVAL, LEDGER, LOW_TIDE
from walker_ext.ranking.render import REASONS


def expect_why(page, button, sentence, *facts):
    button.click()
    expect(page.locator("#why")).to_have_text(sentence)
    for fact in facts:
        expect(page.locator("#evidence")).to_contain_text(fact)
    page.get_by_role("button", name="Close", exact=True).click()


def test_a_reason_opens_the_evidence_of_its_own_list_with_a_sentence_first(visit, site):
    page = visit(site, "video=food-1&watched=s01e01&watched=s01e02")
    model = site.station.recommender
    plays = round(model.explain("food-1", model.up_next("food-1")[0].video_id).watched_next["1 year"])
    sentence = f"Viewers went straight from “Ten-minute noodles” to this video about {plays} times."
    expect_why(page, page.locator("#list .reason").first, sentence, "In “Up next”Place 1, as watched-next")
    sentence = re.compile(f"^Viewers went straight from “{LOW_TIDE}”|^It is the next episode")
    expect_why(page, page.locator("#personal .reason").first, sentence, "In “For a viewer”Place 1")
    page.get_by_text("Similar", exact=True).click()
    similar = page.locator('#list [data-reason="similar"]').first
    expect_why(page, similar, "Viewers treat it much as they treat “Ten-minute noodles”.", "In “Similar”")


def test_the_way_to_an_episode_is_never_through_a_later_one(visit, site):
    page = visit(site, "video=s01e01")
    page.locator("#list .reason").first.click()
    expect(page.locator("#why-title")).to_have_text(f"{ARRIVAL} → {LOW_TIDE}")
    expect(page.locator("#why")).to_contain_text(f"“{ARRIVAL}”")
    expect(page.locator("#evidence")).to_contain_text("Watched next")
    expect(page.locator("#evidence")).not_to_contain_text(LEDGER)


def test_a_viewers_history_and_page_are_shown_by_id_and_under_a_scenario(visit, site):
    page = visit(site, "video=s01e03")
    page.get_by_label("Viewer", exact=True).fill("ada")
    page.keyboard.press("Enter")
    expect(page.locator("#plays .video")).to_have_text([LOW_TIDE, ARRIVAL, "Ten-minute noodles"])
    expect(page.locator("#plays .played").last).to_contain_text("30%")
    resumed = page.locator('#page [data-key="continue"]')
    expect(resumed.locator(".video")).to_have_text(["Ten-minute noodles", LEDGER])
    expect(page.locator("#page h3").nth(2)).to_have_text(f"Because you watched {LOW_TIDE}")
    expect_why(page, resumed.locator(".reason").first, "This viewer started it and has not finished it.")
    why_not = page.get_by_role("button", name="Why not")
    expect_why(page, why_not, re.compile(f"“{LOW_TIDE}”|next episode"), "In “Continue watching”Place 2")

    expect(page.locator("#scenarios option")).to_have_attribute("value", "clips")
    page.get_by_label("Scenario").fill("clips")
    page.keyboard.press("Enter")
    page.reload()
    expect(resumed.locator(".video")).to_have_text(["Ten-minute noodles"])
    expect(page.locator("#page")).not_to_contain_text("episode")
    expect(page.locator("#video-title")).to_have_text(LEDGER)
    expect_why(page, why_not, re.compile("^It is not in this list. It fails the filter"))

    page.get_by_label("Viewer", exact=True).fill("nobody")
    page.keyboard.press("Enter")
    expect(page.locator("#plays")).to_have_attribute("data-empty", re.compile("no plays of this viewer"))
    expect(page.locator("#plays li")).to_have_count(0)


def test_every_reason_has_a_sentence_of_its_own(visit, site):
    sentences = visit(site).evaluate(
        """async reasons => {
            const { sentenceFor } = await import("./console/sentences.js");
            const fields = ["watched_next", "watched_later", "watched_before", "watched_earlier"];
            const evidence = Object.fromEntries(fields.map(field => [field, { "1 year": 5 }]));
            const facts = { evidence, source: { video_id: "a" }, steps: [{ video_id: "b" }] };
            const text = parts => parts.map(part => part.textContent ?? part).join("");
            return reasons.map(reason => text(sentenceFor(reason, facts, true)));
        }""",
        list(REASONS.values()),
    )
    assert len(set(sentences)) == len(REASONS)
    assert not [sentence for sentence in sentences if "listed as" in sentence]
