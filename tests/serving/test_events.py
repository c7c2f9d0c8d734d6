import json
import time

import pytest

from stream_app.serving.api.events import MAX_EVENTS
from stream_app.serving.saved import Standalone


def play(viewer="u1", video="s01e01", **more):
    return {"viewer_id": viewer, "video_id": video, "timestamp": 1_736_200_000} | more


def written(station):
    return [json.loads(value) for _, value in station.events]


@pytest.fixture
def writer(serve, empty_station, tokens):
    """A client that bears the token for everything, or that of a publisher."""

    def start(publisher=None, **events):
        token = tokens["publisher_tokens"][publisher] if publisher else tokens["token"]
        return serve(empty_station, serving=tokens, events=events).bearing(token)

    return start


def test_each_unusable_event_is_named_and_the_others_are_written(writer, empty_station):
    events = [
        play(),
        play(video=None),
        "a play",
        play(is_ad=True),
        play(timestamp=time.time() + 3600),
        play(type="impression", videos=[f"{n:0500}" for n in range(200)]),
        play(viewer=None, type="like"),
    ]
    reply = writer().sending(Content_Type="text/plain;charset=UTF-8").post("/v1/events", events)
    assert reply.json == {
        "accepted": 2,
        "ignored": 1,
        "rejected": [
            {"index": 1, "reason": "no video_id"},
            {"index": 2, "reason": "not an object"},
            {"index": 4, "reason": "timestamp is in the future"},
            {"index": 5, "reason": "larger than 65536 bytes"},
        ],
    }
    assert [key for key, _ in empty_station.events] == [b"u1", None]
    assert empty_station.recommender.history("u1") == ["s01e01"]
    count = empty_station.metrics.registry.get_sample_value
    assert count("cowatch_rejected_events_total", {"reason": "no video_id"}) == 1


def test_events_go_through_the_mapping_and_the_publisher_is_checked_after_it(writer, empty_station):
    client = writer("rival", publisher_id="site.name", video_id="media.id", progress_scale=100)
    own = play(media={"id": "m1"}, progress=50)
    straying = own | {"publisher_id": "rival", "site": {"name": "default"}}
    assert client.post("/v1/events", [own, straying]).status == 403
    assert not empty_station.events
    assert client.post("/v1/events", [own]).json["accepted"] == 1
    (event,) = written(empty_station)
    assert (event["publisher_id"], event["video_id"], event["progress"]) == ("rival", "m1", 0.5)


def test_a_body_that_is_no_batch_or_too_long_is_refused(writer):
    client = writer()
    assert client.post("/v1/events", []).json == {"accepted": 0, "ignored": 0, "rejected": []}
    assert "Expected `array`" in client.post("/v1/events", play()).json["error"]
    assert str(MAX_EVENTS) in client.post("/v1/events", [{}] * (MAX_EVENTS + 1)).json["error"]


def test_a_saved_model_takes_no_events(serve, empty_station, tokens):
    client = serve(Standalone(empty_station.recommender), serving=tokens).bearing(tokens["token"])
    assert "send events to a worker" in client.post("/v1/events", [play()]).json["error"]
