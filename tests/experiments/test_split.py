from collections import Counter

import numpy as np
import pytest

from stream_app import CowatchError, Recommender
from stream_app.engine import Engine
from stream_app.events import CatalogRecord, EventBatch
from stream_app.experiments import Experiment, Variant
from stream_app.settings import Settings, load_settings
from stream_app.settings._experiments import VariantSettings

VIEWERS = [f"viewer-{number}" for number in range(10_000)]


def split(name="trial", publisher="default", **weights):
    variants = {variant: {"weight": weight} for variant, weight in weights.items()}
    experiment = Experiment(load_settings(experiment={"name": name, "variants": variants}).experiment)
    return [experiment.assign(publisher, viewer).name for viewer in VIEWERS]


def test_viewers_are_split_by_weight():
    counts = Counter(split(control=7, b=2, c=1))
    assert counts == pytest.approx({"control": 7000, "b": 2000, "c": 1000}, abs=150)


def test_the_split_is_the_one_that_the_manual_gives():
    # printf 'trial\ndefault\nviewer-0' | sha256sum, and so on: below 8 is the first variant by name.
    assert split(control=1, b=1)[:6] == ["control", "control", "control", "control", "b", "b"]
    assert split(b=3, control=3) == split(control=1, b=1)


def test_another_name_or_publisher_splits_independently():
    first = np.array(split(control=1, b=1))
    for other in (split("other", control=1, b=1), split(publisher="acme", control=1, b=1)):
        assert np.mean(first == other) == pytest.approx(0.5, abs=0.02)


def test_anonymous_viewers_and_other_publishers_take_no_part():
    table = {"name": "trial", "variants": {"control": {}, "b": {}}, "publishers": ["acme"]}
    experiment = Experiment(load_settings(experiment=table).experiment)
    assert experiment.assign("acme", "u1")
    assert not any(experiment.assign(*who) for who in [("acme", ""), ("acme", None), ("other", "u1")])
    assert Experiment(Settings().experiment).assign("acme", "u1") is None


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({"variants": {"control": {}, "b": {}}}, "needs a `name`"),
        ({"name": "x", "variants": {"control": {}}}, "two or more"),
        ({"name": "x", "variants": {"a": {}, "b": {}}}, "no variant is named 'control'"),
        ({"name": "x", "variants": {"control": {}, "b": {"weight": 0}}}, "weight"),
        ({"name": "x", "variants": {"control": {}, "b": {"scorng": "counts"}}}, "scorng"),
    ],
)
def test_settings_that_make_no_experiment_are_refused(table, cause):
    with pytest.raises(CowatchError, match=cause):
        load_settings(experiment=table)


@pytest.fixture(scope="module")
def model():
    trails = ["abcdef"] * 20 + ["z"] * 200
    viewers = [f"u{number}" for number, trail in enumerate(trails) for _ in trail]
    engine = Engine(Settings())
    tags = {"e": ("adult",), "f": ("news",), "d": ("kids",)}
    engine.apply_catalog([CatalogRecord(video_id=video, tags=tags[video]) for video in tags])
    times = 1.7e9 + np.arange(len(viewers))
    engine.apply(EventBatch(["default"] * len(viewers), viewers, list("".join(trails)), times))
    engine.tick(times[-1])
    return Recommender(engine)


def serve(model, history, settings, **request):
    variant = Variant("trial", "b", VariantSettings(**settings))
    return [neighbor.video_id for neighbor in variant.recommend(model, list(history), **request)]


def test_a_variant_with_no_settings_answers_as_without_an_experiment(model):
    for history, request in [("ab", {"k": 3}), ("", {"viewer": "u1", "exclude_watched": False})]:
        plain = [neighbor.video_id for neighbor in model.recommend(list(history), **request)]
        assert serve(model, history, {}, **request) == plain


def test_a_variant_can_be_trending_or_shorter(model):
    assert serve(model, "ab", {"k": 1}) == ["c"]
    assert serve(model, "ab", {"scoring": "trending", "k": 5}, k=1) == ["z"]


def test_a_shorter_history_does_not_bring_back_what_was_watched(model):
    assert serve(model, "dc", {"history": 1}, k=2) == [v for v in serve(model, "c", {}) if v != "d"][:2]
    assert serve(model, "dc", {"history": 1, "exclude_watched": False}, k=1) == ["d"]
    assert serve(model, "", {"history": 1}, viewer="u1") == ["z"]
    assert serve(model, "z", {"history": 1}, viewer="u1") == []


def test_a_variant_never_loosens_the_requests_tag_rules(model):
    assert not {"e", "f"} & set(serve(model, "c", {"exclude_tags": ("news",)}, exclude_tags=["adult"]))
    assert serve(model, "c", {"tags": ("adult",)}, tags=["kids"]) == ["d"]
    assert serve(model, "c", {"tags": ("adult",)}) == ["e"]
