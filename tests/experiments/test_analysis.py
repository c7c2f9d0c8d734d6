from itertools import combinations

import numpy as np
import pytest

from stream_app import CowatchError
from stream_app.events import CatalogRecord, EventBatch
from stream_app.experiments import Experiment, Impression
from stream_app.experiments.analysis import analyse, compare_variants
from stream_app.experiments.outcomes import Outcomes, join_outcomes
from stream_app.settings import load_settings

START = 1_700_000_000


def trial(**weights):
    variants = {name: {"weight": weight} for name, weight in (weights or {"control": 1, "b": 1}).items()}
    return load_settings(experiment={"name": "trial", "variants": variants}).experiment


def shown(time, videos, viewer="u", variant="control", **fields):
    fields = {"experiment": "trial", "variant": variant, "viewer_id": viewer} | fields
    return Impression(timestamp=START + time, videos=list(videos), **fields)


def played(time, video, progress=np.nan, viewer="u", publisher="default", autoplay=False, play=""):
    return publisher, viewer, video, START + time, progress, autoplay, play


def batch(plays):
    publishers, viewers, videos, times, progress, autoplay, ids = zip(*plays, strict=True)
    columns = np.array(times, float), np.array(progress, np.float32), np.array(autoplay)
    return EventBatch(publishers, viewers, videos, *columns, ids)


def verdicts(report):
    return {
        (name, key): measure.difference.verdict
        for name, variant in report.variants.items()
        for key, measure in variant.measures.items()
        if measure.difference and measure.difference.verdict != "no clear difference"
    }


@pytest.mark.parametrize(
    ("impressions", "plays", "expected"),
    [
        pytest.param(
            [shown(0, "ab"), shown(0, "ab"), shown(50, "cd"), shown(60, "x", experiment="other")],
            [played(10, "a", 0.1), played(20, "a", 0.5), played(20, "a", 0.5), played(30, "b", 0.05)],
            {"impressions": 2, "clicked": 1, "plays": 2, "watched": 0.55, "followed": 2, "abandoned": 1},
            id="repeats and heartbeats count once, and two plays make one click",
        ),
        pytest.param(
            [shown(0, "a"), shown(10, "a"), shown(30, "a")],
            [played(20, "a")],
            {"clicked": 1, "measured": 0},
            id="a play is credited to one list",
        ),
        pytest.param(
            [shown(10, "ab"), shown(9000, "z")],
            [played(5, "a", 0.2), played(15, "a", 0.9), played(3700, "b", 1), played(13_000, "z", 1)],
            {"clicked": 0, "plays": 1, "watched": 1},
            id="a play that began before the list, or after its window, is no click",
        ),
        pytest.param(
            [shown(0, "ab")],
            [played(1, "a", 1, autoplay=True), played(2, "b", 1, "v"), played(3, "b", 1, publisher="acme")],
            {"clicked": 0, "watched": 1},
            id="nor is autoplay, or another viewer's or publisher's play",
        ),
        pytest.param(
            [shown(0.6, "a"), shown(5.6, "b")],
            [played(0, "a"), played(5.5, "b")],
            {"clicked": 1},
            id="a clock of whole seconds loses no click",
        ),
        pytest.param(
            [shown(0, "a"), shown(90_000, "a", variant="b")],
            [played(1, "a", 1), played(90_001, "a", 1)],
            {"clicked": 2, "plays": 2, "variant": 0, "crossed": True},
            id="a video can be watched again, and a viewer stays with the first variant",
        ),
        pytest.param(
            [shown(0, "a")],
            [played(time, "ab"[time % 2], time / 10, play="pq"[time % 2]) for time in range(1, 5)],
            {"plays": 2, "watched": 0.7},
            id="play ids keep two open players apart",
        ),
    ],
)
def test_impressions_are_joined_with_the_plays_that_follow(impressions, plays, expected):
    viewers = join_outcomes(trial(), impressions, [batch(plays)], []).viewers
    assert {name: viewers[name].item() for name in expected} == pytest.approx(expected)


def test_durations_put_watch_time_in_seconds():
    catalog = [
        CatalogRecord(video_id=video, duration=length)
        for video, length in zip("abc", (100, 20, 10), strict=True)
    ]
    plays = batch([played(1, "a", 0.5), played(2, "unlisted", 1), played(3, "b")])
    report = analyse(trial(), [shown(0, "a")], [plays], catalog)
    assert (report.watch_time_unit, report.variants["control"].measures["watch_time"].value) == (
        "seconds",
        70,
    )
    assert "1 of 3 plays carry no progress" in report.warnings[0]
    assert "1 of 2 plays are of videos with no duration" in report.warnings[1]
    assert set(verdicts(report).values()) == {"too few viewers"}


def test_coverage_is_the_mean_over_all_samples_of_the_smaller_variants_size():
    lists = {"control": ["ab", "bc", "b", "de", "a", "f"], "b": ["a", "a", "g"]}
    impressions = [shown(0, each, f"{name}{n}", name) for name in lists for n, each in enumerate(lists[name])]
    report = analyse(trial(), impressions, [batch([played(-1, "h")])])
    for name, variant in report.variants.items():
        samples = [len(set("".join(pair))) for pair in combinations(lists[name], 2)]
        assert variant.measures["coverage"].value == pytest.approx(np.mean(samples) / 8)
    assert "No play follows" in report.warnings[0]


def test_impressions_that_do_not_fit_the_settings_are_refused():
    with pytest.raises(CowatchError, match="no impression of the experiment 'trial'"):
        analyse(trial(), [shown(0, "a", experiment="other")], [])
    with pytest.raises(CowatchError, match="the variant 'c', which the settings lack"):
        analyse(trial(), [shown(0, "a", variant="c")], [])


def audience(seed, *, appeal=1.0, videos=300, letdown=0.1, lost=0.0):
    """Viewers who differ widely in how often they come and click. The keywords change variant b."""
    rng, experiment = np.random.default_rng(seed), Experiment(trial())
    impressions, plays = [], []
    for viewer in (f"{seed}-{number}" for number in range(1500)):
        variant = experiment.assign("default", viewer).name
        changed = variant == "b"
        if changed and rng.random() < lost:
            continue
        keenness = rng.beta(1, 4) * (appeal if changed else 1)
        for visit in range(rng.geometric(0.25)):
            listed = list(map(str, rng.integers(videos if changed else 300, size=3)))
            impressions.append(shown(visit * 20_000, listed, viewer, variant))
            if rng.random() < keenness:
                progress = 0.02 if rng.random() < (letdown if changed else 0.1) else 0.8
                plays.append(played(visit * 20_000 + 5, listed[0], progress, viewer))
    return impressions, [batch(plays)]


def test_two_equal_variants_show_no_difference():
    report = analyse(trial(), *audience(0))
    assert (verdicts(report), report.sample_ratio_mismatch, report.warnings) == ({}, False, [])


def test_a_planted_effect_is_found_and_measured():
    report = analyse(trial(), *audience(1, appeal=1.6))
    assert {verdicts(report)["b", key] for key in ("click_through", "watch_time", "plays")} == {"better"}
    difference = report.variants["b"].measures["click_through"].difference
    assert 0 < difference.low < 0.2 * 0.6 < difference.high


def test_planted_harm_trips_the_guardrails():
    found = verdicts(analyse(trial(), *audience(2, videos=30, letdown=0.3)))
    assert {found["b", key] for key in ("abandonment", "coverage", "popularity_bias")} == {"worse"}


def test_lost_impressions_are_flagged_and_void_the_verdicts():
    report = analyse(trial(), *audience(3, appeal=1.6, lost=0.3))
    assert report.sample_ratio_mismatch
    assert set(verdicts(report).values()) == {"invalid"}


def equal_variants(rng, weights, count=1500):
    """Outcomes with heavy tails, in which the variant plays no part."""
    impressions = np.ceil(rng.lognormal(1, 1.2, count)).astype(int)
    clicked = rng.binomial(impressions, rng.beta(1, 6, count))
    viewers = {
        "variant": rng.choice(len(weights), count, p=np.divide(weights, sum(weights))),
        "impressions": impressions,
        "watched": clicked * rng.lognormal(0, 1, count),
        "abandoned": rng.binomial(clicked, rng.beta(1, 4, count)),
        "shown": impressions,
        "popularity": impressions * rng.beta(4, 2, count),
        "plays": clicked + rng.poisson(2, count),
    }
    viewers |= dict.fromkeys(("clicked", "followed", "measured"), clicked)
    viewers |= dict.fromkeys(("crossed", "guessed"), np.zeros(count))
    rows = np.repeat(np.arange(count), np.minimum(impressions, 5))
    pairs = np.unique(rows * 2000 + rng.zipf(1.3, len(rows)) % 2000)
    return Outcomes(viewers, {"row": pairs // 2000, "video": pairs % 2000}, 2000, False)


@pytest.mark.parametrize(
    ("weights", "least"),
    [({"control": 1, "b": 1}, 0.015), ({"control": 1, "b": 1, "c": 1}, 0.01), ({"control": 19, "b": 1}, 0)],
)
def test_equal_variants_raise_false_alarms_no_more_often_than_stated(weights, least):
    rng, settings = np.random.default_rng(0), trial(**weights)
    reports = (compare_variants(settings, equal_variants(rng, list(weights.values()))) for _ in range(400))
    alarms = [bool({"better", "worse"} & set(verdicts(report).values())) for report in reports]
    assert least <= np.mean(alarms) <= 0.06
