"""The report as its reader meets it: in a browser, and on paper."""

import io
import re
import unicodedata
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from pypdf import PdfReader

from stream_app import Settings
from stream_app.evaluation.backtest import backtest
from stream_app.evaluation.metrics.measures import MEASURES
from stream_app.evaluation.page import render_page
from stream_app.evaluation.report.verdicts import verdicts
from stream_app.events import CatalogRecord
from stream_app.settings import load_settings

FOLDER = "/srv/recommendations/settings/production/up-next"
OLD, NEW = f"cowatch: {FOLDER}/stale.toml", f"cowatch: {FOLDER}/fresh.toml"
ARABIC = "أخبار"
HEBREW = "ראשון: אורות הנמל, הפרק שבו הספינה חוזרת הביתה אחרי הסערה הגדולה של החורף (2)!"
SECRET = "a-token-that-nobody-may-see"


def audience(publisher, viewers=60):
    """A viewer an hour watches six episodes of a series, and may skip one. A series begins every 12 hours."""
    random, events = np.random.default_rng(0), []
    for n in range(viewers):
        series, episodes = random.integers(n // 12 + 1), random.choice([1, 1, 1, 2], 6).cumsum()
        events += [(f"u{n}", f"s{series}e{e}", 1_700_006_400 + 3600 * n + 60 * e) for e in episodes]
    return pd.DataFrame(events, columns=["viewer_id", "video_id", "timestamp"]).assign(publisher_id=publisher)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """An editor's pin makes the engine lose at one publisher."""
    config = tmp_path_factory.mktemp("settings") / "stale.toml"
    config.write_text(f"tick = 600\nmodel.scoring = 'embeddings'\nserving.token = '{SECRET}'")
    events = pd.concat([audience("plain"), audience(ARABIC)])
    catalog = [
        CatalogRecord(publisher_id=publisher, video_id=video, title=HEBREW, pinned=pinned)
        for publisher, pinned in (("plain", ()), (ARABIC, ("s0e1",)))
        for video in sorted(set(events.video_id) - {"s0e1"})
    ]
    settings = {OLD: load_settings(config), NEW: Settings(tick=300)}
    return backtest(events, settings, rows="cowatch,ablations,counting,v-sknn", catalog=catalog, k=3)


@pytest.fixture
def page(browser, report):
    page = browser.new_page(viewport={"width": 1280, "height": 900})
    page.set_content(render_page(report))
    yield page
    page.close()


def test_a_slice_has_a_paired_lead_over_its_own_best_baseline(report):
    baselines = [name for name, row in report.rows.items() if row.kind == "baseline" and name != "v-sknn"]
    for part in (part for parts in report.breakdowns.values() for part in parts):
        for measure, lead in part.leads[NEW].items():
            best = max(part.rows[name][measure].value for name in baselines)
            assert part.rows[lead.over][measure].value == best
            assert lead.difference.value == pytest.approx(part.rows[NEW][measure].value - best)


def test_the_verdict_names_where_cowatch_loses_and_the_table_marks_it(page, report):
    (lost,) = (part for part in report.breakdowns["publisher"] if part.name == ARABIC)
    lead = lost.leads[NEW]["mrr"]
    sentence = page.locator("#verdict p", has_text="In hit rate, cowatch (fresh.toml)").inner_text()
    assert f"at \u2068{ARABIC}\u2069 (MRR {lead.relative:+.1%} against {lead.over})" in sentence
    assert "It loses " in sentence
    table = page.locator(".leads", has_text="fresh.toml")
    assert (
        f"{lead.difference.value:+.4f}"
        in table.locator("tr", has_text=ARABIC).locator(".behind").last.inner_text()
    )
    leads = [
        lead for parts in report.slices().values() for part in parts for lead in part.leads[NEW].values()
    ]
    assert table.locator(".behind").count() == sum(lead.difference.value < 0 for lead in leads)


def test_the_verdict_says_so_where_cowatch_loses_nowhere():
    report = backtest(audience("plain"), Settings(tick=600), rows="cowatch,popular", k=3)
    assert "It does not lose in any of the" in next(verdicts(report))


def test_the_verdict_says_which_settings_are_better_and_what_differs(page, report):
    (comparison,) = report.comparisons
    gain = report.rows[NEW].measures["mrr"].value - report.rows[OLD].measures["mrr"].value
    assert comparison.leads["mrr"].difference.value == pytest.approx(gain)
    verdict = page.locator("#verdict").inner_text()
    assert "cowatch (fresh.toml) is better than cowatch (stale.toml)" in verdict
    assert f"MRR {comparison.leads['mrr']}" in verdict
    assert 'tick is 300 in place of 600 and model.scoring is "ranker" in place of "embeddings"' in verdict
    assert "The baselines ran at the first one, 10 minutes" in verdict
    assert SECRET not in page.content() + repr(report)


def test_the_same_settings_are_a_tie():
    report = backtest(audience("plain"), dict.fromkeys("ab", Settings(tick=600)), rows="cowatch")
    (sentence,) = verdicts(report)
    assert sentence.startswith("b cannot be told from a") and sentence.endswith("are the same.")


@pytest.mark.parametrize("width", [390, 1280])
def test_labels_differ_and_no_text_is_cut(page, width):
    page.set_viewport_size({"width": width, "height": 900})
    assert page.locator(".bars .name").all_inner_texts()[:2] == [
        "cowatch (stale.toml)",
        "cowatch (fresh.toml)",
    ]
    cut = "all => all.filter(one => one.scrollWidth > one.clientWidth).map(one => one.textContent)"
    assert page.eval_on_selector_all("html, .bars .name, li, #verdict p", cut) == []


def test_a_right_to_left_title_shows_its_start_and_reads_from_the_right(page):
    first, second, last, box = page.locator("ol li", has_text=HEBREW).first.evaluate(
        """item => {
            const text = document.createTreeWalker(item, NodeFilter.SHOW_TEXT).nextNode();
            const letter = at => {
                const range = new Range();
                range.setStart(text, at);
                range.setEnd(text, at + 1);
                return range.getBoundingClientRect().toJSON();
            };
            const box = item.getBoundingClientRect().toJSON();
            return [letter(0), letter(text.length - 2), letter(text.length - 1), box];
        }"""
    )
    assert box["left"] <= first["left"] and first["right"] <= box["right"] + 1
    assert last["left"] < second["left"]  # the closing "!" is at the left end


def test_every_measure_and_row_is_defined(page, report):
    terms = page.locator("#definitions dt").all_inner_texts()
    assert {*MEASURES.values(), *map(report.label, report.rows)} <= set(terms)
    assert all(page.locator("#definitions dd").all_inner_texts())


@pytest.mark.parametrize("folded", [False, True])
def test_every_column_of_every_table_is_printed_on_a4(page, folded):
    lines = [
        re.findall(r"\d\.\d{4}\b", " ".join(cells))
        for cells in page.eval_on_selector_all(
            "tbody tr", "all => all.map(line => [...line.querySelectorAll('td')].map(cell => cell.innerText))"
        )
    ]
    headings = page.locator("thead th").all_inner_texts()
    if folded:
        page.eval_on_selector_all("details", "all => all.forEach(one => one.open = false)")
    text = "".join(sheet.extract_text() for sheet in PdfReader(io.BytesIO(page.pdf(format="A4"))).pages)
    text = re.sub(r"\s", "", unicodedata.normalize("NFKC", text))
    assert len(lines) > 100
    assert not Counter(figure for line in lines for figure in line) - Counter(re.findall(r"\d\.\d{4}", text))
    assert all(
        text.count(heading.replace(" ", "")) >= headings.count(heading) for heading in headings if heading
    )
