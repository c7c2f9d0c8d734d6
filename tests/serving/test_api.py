import threading
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import msgspec
import pytest

from stream_app.experiments import Experiment
from stream_app.serving import Unavailable
from stream_app.serving.dispatch import MAX_SLOW_WAITING
from stream_app.settings import ExperimentSettings

LISTS = {
    "/v1/recommendations": {"watched": "s01e01"},
    "/v1/up-next": {"video": "s01e01"},
    "/v1/similar": {"video": "s01e01"},
    "/v1/trending": {},
}
EXPERIMENT = {"name": "trial", "variants": {"control": {}, "hot": {"scoring": "trending"}}}


def test_a_history_gets_the_recommenders_list_by_get_or_post(client, station):
    query = {"watched": ["s01e01", "s01e02"], "k": 5}
    expected = msgspec.to_builtins(station.recommender.recommend(["s01e01", "s01e02"], k=5))
    assert expected[0]["video_id"] == "s01e03"
    for reply in client.get("/v1/recommendations", **query), client.post("/v1/recommendations", query):
        assert reply.json == {"version": station.engine.version, "neighbors": expected}
        assert reply.headers["Cache-Control"] == "no-store"


def test_what_was_watched_is_left_out_unless_asked_for(client):
    watched = ["s01e02", "s01e01"]
    assert "s01e02" not in client.get("/v1/recommendations", watched=watched).ids
    assert "s01e02" in client.get("/v1/recommendations", watched=watched, exclude_watched="false").ids


def test_a_known_viewer_gets_the_list_for_their_trail(client, station):
    viewer = next(v for n in range(400, 900) if len(station.recommender.history(v := f"viewer-{n}")) > 2)
    ids = client.get("/v1/recommendations", viewer=viewer).ids
    assert ids == [item.video_id for item in station.recommender.recommend(viewer=viewer)]
    finished = {play.video_id for play in station.recommender.plays(viewer) if play.progress >= 0.9}
    assert finished and not set(ids) & finished


def test_anything_unknown_gets_trending_and_an_unknown_publisher_nothing(client):
    trending = client.get("/v1/trending").ids
    assert len(trending) == 20
    for query in {}, {"watched": "unheard-of"}, {"viewer": "a stranger"}:
        assert client.get("/v1/recommendations", **query).ids == trending
    assert client.get("/v1/up-next", video="unheard-of").ids == trending
    assert client.get("/v1/recommendations", publisher="nobody").ids == []


def test_every_route_answers_for_a_publisher_that_it_has_never_seen(serve, empty_station, tokens, examples):
    client = serve(empty_station, serving=tokens).bearing(tokens["token"])
    replies = {path: ask(client, "nobody") for (_, path), ask in examples.items()}
    refused = {path: reply.json for path, reply in replies.items() if reply.status != 200}
    assert refused == {"/v1/explain": {"error": "the model has no publisher 'nobody'"}}


@pytest.mark.parametrize("path", LISTS)
def test_country_and_tag_rules_apply_to_each_request(client, station, path):
    def ids(**rules):
        return client.get(path, k=100, **LISTS[path], **rules).ids

    video = ids()[0]
    station.describe(video, countries=("US",), tags=("rare",))
    assert video in ids(country="us", device="tv")
    assert video not in ids(country="FR")
    assert ids(country="US", tag="rare") == [video]
    assert video not in ids(country="US", exclude_tag=["other", "rare"])


def test_a_takedown_leaves_every_answer_at_once(guarded, tokens):
    client = guarded.bearing(tokens["token"])
    queries = LISTS | {
        "/v1/links": {"video": "s01e01"},
        "/v1/search": {"q": "s01e0"},
        "/v1/titles": {"video": "s01e02"},
        "/v1/map": {},
    }

    def naming_it():
        asked = {path: query | ({"k": 100} if path in LISTS else {}) for path, query in queries.items()}
        return {path for path, query in asked.items() if "s01e02" in client.get(path, **query).text}

    assert naming_it() == set(queries)
    assert client.post("/v1/catalog", [{"video_id": "s01e02", "available": False}]).json == {"accepted": 1}
    assert naming_it() == set()
    assert client.get("/v1/search", q="s01e02").ids == []


@pytest.mark.parametrize("path", ["/v1/up-next", "/v1/similar"])
@pytest.mark.parametrize("rule", [{"available": False}, {"available_from": 4e9}], ids=str)
def test_an_unavailable_video_has_no_list_of_its_own(client, station, path, rule):
    assert client.get(path, video="s01e02").ids != client.get("/v1/trending").ids
    station.describe("s01e02", title="Harbour Lights, episode 2", **rule)
    assert client.get(path, video="s01e02").json == client.get("/v1/trending").json


def test_an_unavailable_video_still_counts_in_a_history(client, station):
    station.describe("s01e02", available=False)
    assert client.get("/v1/recommendations", watched="s01e02").ids[0] == "s01e03"


def test_one_unusable_record_stops_the_whole_write(guarded, tokens):
    client = guarded.bearing(tokens["token"])
    reply = client.post("/v1/catalog", [{"video_id": "s01e02", "available": False}, {"title": "No id"}])
    assert (reply.status, reply.json) == (400, {"error": "record 2: no video_id"})
    assert client.get("/v1/titles", video="s01e02").ids == ["s01e02"]


def test_a_frozen_publishers_lists_stand_still(guarded, tokens, station):
    client = guarded.bearing(tokens["token"])
    assert client.post("/v1/freeze", {"frozen": True}).status == 200
    before = station.recommender.published()
    station.watch(2000)
    assert station.recommender.published() == before
    client.post("/v1/freeze", {"frozen": False})
    station.watch(10)
    assert station.recommender.published() != before


def test_search_finds_titles_and_where_there_are_none_ids(client, station):
    assert client.get("/v1/search", q="LOW tide").json["videos"] == [
        {"video_id": "s01e02", "title": "Harbour Lights, episode 2: Low Tide", "tags": ["series", "travel"]}
    ]
    assert (
        sorted(client.get("/v1/search", q="S01E", publisher="rival").ids)
        == sorted(video for video in station.recommender.videos("rival") if "s01e" in video)
        != []
    )
    assert len(client.get("/v1/search", k=7).ids) == len(client.get("/v1/search", q="e", k=7).ids) == 7


def test_a_whole_id_is_found_however_little_it_is_watched(client, monkeypatch):
    monkeypatch.setattr("stream_app.serving.api.inspection.SEARCHED_IDS", 1)
    assert client.get("/v1/search", q="secret-s02e02", publisher="rival").ids == ["secret-s02e02"]


def test_ids_stay_as_typed(client, station):
    videos = ["007", "7", "a b+c&d=e/%20?#", "видео 🎬"]
    for video in videos:
        station.describe(video)
    assert client.get("/v1/titles", video=videos).ids == videos


def test_links_have_a_direction_and_a_limit(client):
    links = client.get("/v1/links", video="s01e02", k=2).json
    assert [links[side][0]["video_id"] for side in ("incoming", "outgoing")] == ["s01e01", "s01e03"]
    assert len(links["outgoing"]) == 2


def test_explain_gives_the_recommenders_evidence(client, station):
    expected = msgspec.json.encode(station.recommender.explain("s01e01", "s01e02")).decode()
    assert client.get("/v1/explain", video="s01e01", neighbor="s01e02").text == expected


def test_an_experiment_splits_viewers_and_records_what_they_got(serve, station):
    client = serve(station, experiment=EXPERIMENT)
    experiment = Experiment(msgspec.convert(EXPERIMENT, ExperimentSettings))
    replies = {
        f"u{n}": client.get("/v1/recommendations", viewer=f"u{n}", watched="s01e01") for n in range(12)
    }
    assert {reply.json["variant"] for reply in replies.values()} == {"control", "hot"}
    for (viewer, reply), impression in zip(replies.items(), station.impressions, strict=True):
        variant = experiment.assign("default", viewer).name
        assert (reply.json["experiment"], reply.json["variant"]) == ("trial", variant)
        assert (impression.viewer_id, impression.variant, impression.videos) == (viewer, variant, reply.ids)
        assert (reply.json["neighbors"][0]["reason"] == "trending") == (variant == "hot")


@pytest.mark.parametrize("viewer", ["", "null", "00000000-0000-0000-0000-000000000000"])
def test_a_placeholder_viewer_takes_part_in_no_experiment(serve, station, viewer):
    reply = serve(station, experiment=EXPERIMENT).get("/v1/recommendations", viewer=viewer)
    assert reply.ids and "variant" not in reply.json and not station.impressions


def test_a_viewer_gets_a_list_while_impressions_cannot_be_written(serve, station):
    station.write_impressions = Mock(side_effect=Unavailable("the disk is full"))
    assert serve(station, experiment=EXPERIMENT).get("/v1/recommendations", viewer="u1").ids


def test_nothing_is_served_until_the_backend_is_ready(client, station):
    station.unready = "reading the catalogue"
    assert client.get("/healthz").status == 200
    for path in "/readyz", "/v1/trending", "/v1/search":
        reply = client.get(path)
        assert (reply.status, reply.json["error"], reply.headers["Retry-After"]) == (
            503,
            station.unready,
            "1",
        )
    station.unready = None
    assert client.get("/readyz").status == 200


def test_slow_requests_hold_up_no_list_and_their_queue_is_bounded(client, station, monkeypatch):
    release, refused = threading.Event(), threading.Event()
    monkeypatch.setattr(station.recommender, "search", lambda *_: release.wait(30) and [])

    def search(_):
        status = client.get("/v1/search", q="x").status
        refused.set()
        return status

    with ThreadPoolExecutor(MAX_SLOW_WAITING + 1) as pool:
        statuses = pool.map(search, range(MAX_SLOW_WAITING + 1))
        assert refused.wait(30)
        assert client.get("/v1/trending").ids
        release.set()
        assert sorted(statuses) == [200] * MAX_SLOW_WAITING + [503]
