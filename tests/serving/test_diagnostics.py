import numpy as np
import pytest

from stream_app.drift import compare_lists
from stream_app.serving import diagnostics
from stream_app.serving.diagnostics import DRIFT_WINDOW, Drift, EmbeddingMaps


def test_activity_gives_the_publishers_own_figures(client, station):
    station.metrics.observe_freshness(0.5)
    activity, stats = client.get("/v1/activity", publisher="rival").json, station.engine.stats("rival")
    assert (activity["events"], activity["freshness"]) == (2000, 0.5)
    assert 0 < activity["hits"] == stats.hits <= activity["predictions"]
    listed = set().union(*station.recommender.published("rival").values())
    assert activity["coverage"] == pytest.approx(len(listed) / stats.videos)


def test_drift_is_against_the_oldest_lists_in_the_window(station):
    drift, model = Drift(), station.recommender
    before = model.published()
    assert drift.measure(model, "default", 0) is None
    station.watch(2000)
    assert drift.measure(model, "default", 2) == pytest.approx(compare_lists(before, model.published()).drift)
    assert drift.measure(model, "default", DRIFT_WINDOW) > 0
    assert drift.measure(model, "default", DRIFT_WINDOW + 1) == 0


def test_drift_forgets_the_publisher_that_was_looked_at_longest_ago(station, monkeypatch):
    monkeypatch.setattr(diagnostics, "DRIFT_PUBLISHERS", 1)
    drift = Drift()
    asked = ["default", "default", "rival", "default"]
    assert [drift.measure(station.recommender, name, 0) for name in asked] == [None, 0, None, None]


def test_the_map_is_of_the_most_watched_and_keeps_a_series_together(client, station):
    assert [point["video_id"] for point in client.get("/v1/map", k=10).json["points"]] == (
        station.recommender.videos(limit=10)
    )
    answer = client.get("/v1/map").json
    places = {point["video_id"]: np.array([point["x"], point["y"]]) for point in answer["points"]}
    assert 0 < answer["variance"] < 1 and np.abs(list(places.values())).max() == 1

    def spread(videos):
        return np.std([places[video] for video in videos], axis=0).sum()

    series = [[f"s0{number}e0{episode}" for episode in range(1, 9)] for number in (1, 2, 3)]
    assert np.mean([spread(episodes) for episodes in series]) < spread(places)


def test_the_map_holds_still_while_the_model_learns_and_stays_near_the_principal_plane(station):
    maps, model = EmbeddingMaps(), station.recommender

    def places():
        return {point.video_id: (point.x, point.y) for point in maps.draw(model, "default", 500).points}

    before = places()
    for _ in range(20):
        station.watch(1000)
        now = places()
        assert np.median([np.hypot(*np.subtract(now[video], before[video])) for video in before]) < 0.25
        before = now
    assert (
        maps.draw(model, "default", 500).variance > 0.9 * EmbeddingMaps().draw(model, "default", 500).variance
    )


def test_only_a_token_for_every_publisher_is_told_the_scenarios(serve, empty_station, tokens):
    client = serve(empty_station, serving=tokens, scenarios={"rival-kids": {}, "adults": {}})
    assert client.bearing(tokens["token"]).get("/v1/scenarios").json == {
        "scenarios": ["adults", "rival-kids"]
    }
    assert client.bearing(tokens["publisher_tokens"]["default"]).get("/v1/scenarios").json == {
        "scenarios": []
    }
