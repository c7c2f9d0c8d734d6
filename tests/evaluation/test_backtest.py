import json
import subprocess
import sys
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from stream_app import CowatchError
from stream_app.cli import main
from stream_app.engine import Engine
from stream_app.evaluation.backtest import backtest
from stream_app.evaluation.models.rows import ROWS
from stream_app.evaluation.protocols import splitting
from stream_app.evaluation.protocols.plays import Plays
from stream_app.evaluation.protocols.split import LookAheadError
from stream_app.events import CatalogRecord, read_events
from stream_app.optional import has_gensim
from stream_app.recommender import Recommender
from stream_app.settings import Settings

START, HOUR, DAY = 1_700_006_400, 3600, 86_400
HOURLY = Settings(tick=HOUR)


def audience(viewers=150, publisher="default", step=1):
    """A viewer an hour watches 12 episodes of a series. A new series begins every 30 hours."""
    random = np.random.default_rng(0)
    events = []
    for n in range(viewers):
        series, first = random.integers(n // 30 + 1), random.integers(4)
        episodes = list(range(first, first + 12))[::step]
        events += [(f"u{n}", f"s{series}e{e}", START + n * HOUR + 60 * i) for i, e in enumerate(episodes)]
    return pd.DataFrame(events, columns=["viewer_id", "video_id", "timestamp"]).assign(publisher_id=publisher)


@pytest.fixture
def log(tmp_path):
    audience().to_csv(tmp_path / "events.csv", index=False)
    return tmp_path / "events.csv"


def cowatch(*arguments, code=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.stderr if code else result.stdout


def value(report, row, measure="hit_rate"):
    return report.rows[row].measures[measure].value


def write_lists(path, lists):
    path.write_text("".join(json.dumps(message) + "\n" for message in lists))
    return path


def lists_of_each_hour(stamped_at):
    """Each hour's own moves as lists, with `as_of` that many seconds after the hour's start."""
    for _, viewer in audience().groupby("viewer_id", sort=False):
        for video, following in pairwise(viewer.video_id):
            as_of = int(viewer.timestamp.iloc[0]) + stamped_at
            yield {"video_id": video, "as_of": as_of, "neighbors": [{"video_id": following}]}


def test_backtest_and_the_independent_scorer_agree(data, tmp_path):
    events, lists, tick = data / "mars-en/events.csv.gz", tmp_path / "lists.jsonl", 7 * DAY
    cowatch("replay", events, "--tick", tick, "--output", lists)
    scorer = [sys.executable, data.parent / "tools/score_lists.py", events, "--tick", str(tick)]
    theirs = json.loads(subprocess.check_output([*scorer, "--lists", lists, "--json"]))

    ours = backtest(events, Settings(tick=tick), max_gap=1800, rows=["cowatch", "counting"], lists=[lists])
    by_default = backtest(events, Settings(tick=tick), rows=["cowatch"]).breakdowns["gap"][0]

    assert ours.cases == by_default.cases == 5430
    for measure, figure in theirs["lists"].items():
        assert value(ours, "cowatch", measure) == pytest.approx(figure, abs=1e-12)
        assert value(ours, f"lists: {lists}", measure) == pytest.approx(figure, abs=1e-12)
        assert by_default.rows["cowatch"][measure].value == pytest.approx(figure, abs=1e-12)
        # Ours fill short lists from trending as it is when queried, so they may be a little stronger.
        for method in ("trending", "transitions", "sequential-rules", "co-occurrence"):
            assert -0.002 < value(ours, method, measure) - theirs[method][measure] < 0.015


@pytest.mark.parametrize("protocol", ["stream", "time-split", "held-out", "test-file", "leave-one-out"])
def test_every_row_runs_in_every_protocol_and_the_engine_beats_popularity(protocol):
    events = audience()
    test = events[1500:] if protocol == "test-file" else None
    events = events if test is None else events[:1500]
    report = backtest(events, Settings(tick=6 * HOUR), protocol=protocol, test=test, k=3, rows=["all"])
    assert set(ROWS) - set(report.rows) - (set() if has_gensim() else {"textbook"}) <= (
        set() if protocol == "stream" else {"nightly", "history", "unwatched-rules"}
    )
    for row in {"cowatch", "history", "no-embeddings", "transitions"} & set(report.rows):
        assert value(report, row) > value(report, "popular") + 0.3, row
    for row in report.rows.values():
        assert all(figure.low <= figure.value <= figure.high for figure in row.measures.values())


def test_a_model_that_stands_still_misses_the_series_that_begin_later():
    live, frozen = (
        backtest(audience(), HOURLY, protocol=p, rows=["cowatch"]) for p in ("stream", "time-split")
    )
    assert live.cases == frozen.cases == 75 * 11
    assert value(live, "cowatch") > 0.95 > 0.85 > value(frozen, "cowatch")


def test_no_row_foresees_moves_that_are_made_only_within_one_tick():
    # In each hour, ten viewers make the same move between two old videos, and nobody ever makes it again.
    pairs = np.random.default_rng(0).permutation(400).reshape(200, 2)[:40]
    events = [(f"w{video}", video, START - DAY) for video in range(400)] + [
        (f"u{hour}-{n}", video, START + hour * HOUR + 60 * n + step)
        for hour, pair in enumerate(pairs)
        for n in range(10)
        for step, video in enumerate(pair)
    ]
    frame = pd.DataFrame(events, columns=["viewer_id", "video_id", "timestamp"])
    coarse, fine = (backtest(frame, Settings(tick=tick), rows=["all"], k=1) for tick in (HOUR, 60))
    assert max(value(coarse, row) for row in coarse.rows) < 0.05
    assert min(value(fine, row) for row in ("cowatch", "history", "transitions")) > 0.7


@pytest.mark.parametrize("row", ["cowatch", "history"])
def test_an_engine_that_peeks_is_caught(row, monkeypatch):
    def peeking(engine, batches):
        for tick in honest(engine, batches):
            if tick.as_of == START + 100 * HOUR:
                engine.apply(future)
            yield tick

    with read_events(audience()[1200:1203], HOURLY.events) as log:
        honest, (future,) = Engine.replay, log.batches()
    monkeypatch.setattr(Engine, "replay", peeking)
    with pytest.raises(LookAheadError, match=f"{row} looks ahead"):
        backtest(audience(), HOURLY, rows=[row])


def test_a_recommender_that_learned_the_test_file_is_caught(monkeypatch):
    monkeypatch.setattr(Recommender, "recommend", Recommender.fit(audience(), HOURLY).recommend)
    with pytest.raises(LookAheadError, match="played only in the test data"):
        backtest(audience()[:1200], HOURLY, test=audience()[1200:], rows=["cowatch"])


def test_a_test_file_that_was_trained_on_is_caught():
    with pytest.raises(LookAheadError, match="600 of the test file's events are in the training file"):
        backtest(audience(), test=audience()[1200:])


def test_lists_whose_as_of_lies_are_caught(log, tmp_path):
    honest = write_lists(tmp_path / "honest.jsonl", lists_of_each_hour(stamped_at=HOUR))
    lying = write_lists(tmp_path / "lying.jsonl", lists_of_each_hour(stamped_at=0))
    assert 0.9 < value(backtest(log, rows=["popular"], lists=[honest]), f"lists: {honest}") < 1
    message = cowatch("backtest", log, "--lists", lying, code=1)
    assert "lying.jsonl looks ahead: a list as of 2023-11-15 00:00:00 UTC names the video 's0e" in message
    trusted = backtest(log, rows=["popular"], lists=[lying], trust_lists=True)
    assert value(trusted, f"lists: {lying}") == 1
    assert "not checked" in trusted.rows[f"lists: {lying}"].note


def test_undated_lists_that_name_unseen_videos_are_caught_unless_the_catalogue_has_them(log, tmp_path):
    lists = [{"video_id": f"s{s}e{e}", "neighbors": [f"s{s}e{e + 1}"]} for s in range(5) for e in range(14)]
    path = write_lists(tmp_path / "editors.jsonl", lists)
    with pytest.raises(LookAheadError, match="pass --catalog"):
        backtest(log, rows=["popular"], lists=[path])
    catalog = [CatalogRecord(video_id=video) for video in set(audience().video_id)]
    assert value(backtest(log, rows=["popular"], lists=[path], catalog=catalog), f"lists: {path}") == 1


def test_a_list_that_knows_the_event_at_its_as_of_does_not_predict_that_event(log, tmp_path):
    events = audience()
    moves = zip(events.video_id, events.video_id[1:], events.timestamp[1:], strict=False)
    lists = ({"video_id": a, "as_of": time, "neighbors": [b]} for a, b, time in moves)
    path = write_lists(tmp_path / "worker.jsonl", lists)
    report = backtest(log, rows=["popular"], lists=[path])
    assert 0.5 < value(report, f"lists: {path}") < 0.99


@pytest.mark.parametrize("spell", ["|".join, ",".join, json.dumps, str])
def test_a_cell_may_hold_a_whole_list_and_the_only_publisher_need_not_be_named(spell, tmp_path):
    path, unknown = tmp_path / "lists.csv", "x" * 512
    rows = [(f"s{s}e{e}", spell([unknown, f"s{s}e{e + 1}"])) for s in range(5) for e in range(14)]
    pd.DataFrame(rows, columns=["video_id", "recommendations"]).to_csv(path, index=False)
    report = backtest(audience(publisher="acme"), rows="popular", lists=path, trust_lists=True)
    assert value(report, f"lists: {path}", "mrr") == 0.5


def test_a_missing_column_of_lists_is_not_sent_to_the_option_for_events(log, tmp_path):
    (tmp_path / "lists.csv").write_text("video_id,then\ns0e1,s0e2\n")
    with pytest.raises(CowatchError, match="Its header must name neighbors"):
        backtest(log, rows="popular", lists=tmp_path / "lists.csv")


def test_lists_may_be_a_table_of_one_neighbour_a_row(log, tmp_path):
    rows = [f"s0e{e},s0e{n},{rank}" for e in range(14) for n, rank in ((e + 1, 2), (0, 1))]
    path = tmp_path / "lists.csv"
    path.write_text("\n".join(["video_id,neighbor_id,rank", *rows]))
    report, row = backtest(log, rows=["popular"], lists=[path]), f"lists: {path}"
    assert value(report, row) == pytest.approx(audience()[900:].video_id.str.startswith("s0").mean())
    assert value(report, row, "mrr") == pytest.approx(value(report, row) / 2)


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ({"video_id": "s0e1", "as_of": "soon", "neighbors": ["s0e2"]}, "line 1: as_of is 'soon'"),
        ({"video_id": "s0e1", "neighbors": [{"id": "s0e2"}]}, "line 1: neighbors must be a list of ids"),
        ({"video_id": "s0e1", "publisher_id": "other", "neighbors": ["s0e2"]}, "serves any case"),
    ],
)
def test_unusable_lists_are_refused_with_the_cause(log, tmp_path, message, cause):
    path = write_lists(tmp_path / "lists.jsonl", [message])
    assert cause in cowatch("backtest", log, "--lists", path, code=1)


def test_another_publisher_with_the_same_ids_changes_no_baseline():
    ours, theirs = audience(200, "ours"), audience(200, "theirs", step=-1)
    options = {"rows": ["counting", "cowatch"], "split": str(START + 100 * HOUR), "k": 1}
    alone, both = backtest(ours, HOURLY, **options), backtest(pd.concat([ours, theirs]), HOURLY, **options)
    slices = {part.name: part.rows for part in both.breakdowns["publisher"]}
    assert all(slices["ours"][row] == alone.rows[row].measures for row in alone.rows if row != "cowatch")
    assert min(rows["cowatch"]["hit_rate"].value for rows in slices.values()) > 0.9


def test_diginetica_gives_the_cases_of_the_papers(data):
    test = data / "diginetica/test.csv.gz"
    with read_events(test, HOURLY.events) as log:
        split = splitting.with_test_file(Plays.read([], log.batches()), 0, DAY)
    assert len(split) == 60_858
    assert np.mean(split.source == split.target) == pytest.approx(0.09, abs=0.005)


def test_a_test_file_is_asked_prefix_by_prefix_with_repeats(monkeypatch):
    def recorded(recommender, history, **options):
        queried.append((history, options))
        return real(recommender, history, **options)

    queried, real = [], Recommender.recommend
    monkeypatch.setattr(Recommender, "recommend", recorded)
    visit = ["s0e1", "s0e1", "s0e2", "s0e1"]
    events = [(f"t{n}", video, START + 99 * DAY + n) for n in range(40) for video in visit]
    test = pd.DataFrame(events, columns=["viewer_id", "video_id", "timestamp"])
    assert backtest(audience(), HOURLY, test=test, rows=["cowatch"]).cases == len(queried) == 120
    options = {"k": 20, "publisher": "default", "exclude_watched": False}
    assert queried[:3] == [(visit[:length], options) for length in (1, 2, 3)]


def test_rows_in_several_processes_give_the_report_of_one(log):
    options = (log, "--tick", HOUR, "--rows", "cowatch,ablations,counting", "--json")
    assert cowatch("backtest", *options, "--jobs", 3) == cowatch("backtest", *options, "--jobs", 1)


def test_config_files_stand_side_by_side(log, tmp_path):
    fresh, stale = tmp_path / "fresh.toml", tmp_path / "stale.toml"
    fresh.write_text("tick = 3600")
    stale.write_text("tick = 259200")
    options = ("--config", fresh, "--config", stale, "--rows", "cowatch,popular", "--json")
    rows = json.loads(cowatch("backtest", log, *options))["rows"]
    assert list(rows) == [f"cowatch: {fresh}", f"cowatch: {stale}", "popular"]
    hit_rates = [row["measures"]["hit_rate"]["value"] for row in rows.values()]
    assert hit_rates[0] > hit_rates[1] + 0.1


def test_a_catalogue_adds_a_row_without_it_and_helps_new_videos():
    topics = ["cooking pasta", "football goals", "space rockets", "garden roses", "jazz piano"]
    catalog = [
        CatalogRecord(video_id=f"s{s}e{e}", title=f"{topics[s]} {e}", tags=(topics[s],))
        for s in range(5)
        for e in range(15)
    ]
    report = backtest(audience(), HOURLY, rows=["cowatch"], catalog=catalog)
    for part in report.breakdowns["few_views"]:
        assert part.rows["cowatch"]["hit_rate"].value > part.rows["no-catalog"]["hit_rate"].value


@pytest.mark.parametrize("rule", [{"available": False}, {"unsafe": True}, {"countries": ("US",)}])
def test_undated_rules_do_not_bar_the_engine_from_videos_that_were_watched(rule):
    def rows(**rule):
        catalog = [CatalogRecord(video_id=f"s{s}e5", **rule) for s in range(2)]
        return backtest(audience(60), HOURLY, rows="cowatch,history", catalog=catalog).rows

    assert rows(**rule) == rows()


def test_a_catalogue_file_with_no_publisher_is_that_of_the_log(tmp_path):
    (tmp_path / "catalog.csv").write_text("video_id,pinned\ns0e5,s0e0\n")
    report = backtest(audience(60, "acme"), HOURLY, rows="cowatch", catalog=tmp_path / "catalog.csv")
    assert report.publishers == 1
    assert value(report, "cowatch", "mrr") < value(report, "no-catalog", "mrr")


def test_the_nightly_row_says_why_it_is_empty_on_a_log_of_one_day():
    assert backtest(audience(23), rows="nightly").rows["nightly"].note.startswith("no lists")


def test_the_split_may_be_a_datetime():
    split = pd.Timestamp(START + 100 * HOUR, unit="s")
    assert backtest(audience(), rows="popular", split=split).cases == 50 * 11


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({}, "must be a Settings"), ({"tick": 60}, "must be a Settings"), ({"popular": HOURLY}, "another row")],
)
def test_mistaken_settings_are_refused(settings, cause):
    with pytest.raises(CowatchError, match=cause):
        backtest(audience(), settings)


def test_an_editor_s_pin_of_a_video_not_yet_played_is_no_look_ahead():
    catalog = [CatalogRecord(video_id="s0e5", pinned=("s4e5",))]
    report = backtest(audience(), HOURLY, rows="cowatch", catalog=catalog)
    assert value(report, "cowatch", "mrr") < value(report, "no-catalog", "mrr")


def test_a_time_range_of_a_topic_scores_as_that_part_of_the_file(log, kafka_settings, tmp_path):
    settings, part = kafka_settings(), tmp_path / "part.csv"
    environment = {"COWATCH_BROKER": settings.broker, "COWATCH_TOPICS_EVENTS": settings.topics.events}
    assert CliRunner().invoke(main, ["publish", str(log)], env=environment).exit_code == 0
    audience()[120:1200].to_csv(part, index=False)
    options = ("--tick", HOUR, "--rows", "cowatch,transitions", "--json")
    topic = ("--broker", settings.broker, "--topic", settings.topics.events)
    bounds = ("--from", START + 10 * HOUR, "--until", START + 100 * HOUR)
    from_topic = json.loads(cowatch("backtest", *topic, *bounds, *options))
    assert from_topic["events"] == 1080
    assert from_topic["rows"] == json.loads(cowatch("backtest", part, *options))["rows"]


@pytest.mark.parametrize(
    ("viewers", "options"),
    [(1, {}), (15, {}), (40, {"protocol": "held-out"}), (150, {"settings": Settings(tick=1e9)})],
)
def test_a_log_too_short_to_judge_says_so(viewers, options):
    with pytest.raises(CowatchError, match="too short to judge"):
        backtest(audience(viewers), **options)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--rows", "bestest"], "no row is named 'bestest'"),
        (["--split", "1.5"], "neither a share below 1 nor a time within the log"),
        (["--split", "soon"], "--split takes a share"),
        (["--protocol", "test-file"], "--test FILE"),
        (["--protocol", "held-out", "--split", "0.3"], "--split has no meaning"),
        (["-k", "0"], "must be from 1 to 100"),
        (["--textbook-tick", "nan"], "--textbook-tick"),
    ],
)
def test_a_wrong_option_is_named(log, options, cause):
    assert cause in cowatch("backtest", log, *options, code=1)


def test_ids_and_titles_stay_text_in_the_terminal_and_in_a_browser(tmp_path, program):
    from playwright.sync_api import sync_playwright

    markup, path, page_path = '"><img src=x>[/b]{{1}}', tmp_path / "events.jsonl", tmp_path / "page.html"
    events = pd.concat([audience(60, markup + "\x1b[31m"), audience(60, "plain")])
    events.assign(video_id=events.video_id + markup).to_json(path, orient="records", lines=True)
    titled = (
        {"publisher_id": "plain", "video_id": v + markup, "title": "<b>A</b>"} for v in set(events.video_id)
    )
    catalog = write_lists(tmp_path / "catalog.jsonl", titled)

    options = ("--tick", HOUR, "--rows", "cowatch,counting", "--catalog", catalog, "--html", page_path)
    printed = cowatch("backtest", path, *options)

    assert markup + "\\x1b[31m" in printed
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program("chromium")).new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(page_path.as_uri())
        assert requests == [page_path.as_uri()]
        assert page.locator("img, b, script").count() == 0
        assert {"<b>A</b>", "s0e5" + markup} <= set(page.locator("li").all_inner_texts())
        assert page.locator("#measures tbody tr").count() == 8
        assert page.locator(".bars rect").first.bounding_box()["width"] > 100
        assert page.locator(".lines polyline").count() == 6


@pytest.mark.parametrize(("protocol", "share"), [("stream", 1), ("time-split", 0.5)])
def test_feedback_is_no_case_and_reaches_the_engine_until_plays_are_withheld(monkeypatch, protocol, share):
    plays, given, replay = audience(), [], Engine.replay
    likes = plays.assign(type="like", timestamp=plays.timestamp + 1)

    def watched_replay(engine, batches):
        return replay(engine, (given.append(batch) or batch for batch in batches))

    expected = backtest(plays, HOURLY, protocol=protocol, rows=["transitions"])
    monkeypatch.setattr(Engine, "replay", watched_replay)
    report = backtest(pd.concat([plays, likes]), HOURLY, protocol=protocol, rows=["cowatch", "transitions"])
    assert value(report, "transitions") == value(expected, "transitions")
    assert sum(len(batch) - len(batch.plays()) for batch in given) == share * len(likes)
