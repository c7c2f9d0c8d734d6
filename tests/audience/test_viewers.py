"""What is remembered of a viewer, and what that does to their lists."""

import pytest

from stream_app import Recommender, Settings
from stream_app.engine import Engine
from stream_app.storage import load_shards
from tests.audience.service import CLIPS, DAY, Service, busy_service, clips
from tests.engine.plays import batch
from walker_ext.state.tables import STEP


def test_nothing_that_was_finished_is_offered_again_on_any_list(service):
    finished = clips("cooking", range(35)) + clips("football", range(35))
    service.watch("u", *finished)
    model = service.model
    lists = [
        model.recommend(k=60, viewer="u"),
        model.up_next("cooking-39", 60, viewer="u"),
        model.similar("cooking-39", 60, viewer="u"),
        model.trending(60, viewer="u"),
    ]
    for found in lists:
        assert len(found) == 60 and not {item.video_id for item in found} & set(finished)
    assert set(service.offered("u", 60, exclude_watched=False)) & set(finished)
    assert model.explain("cooking-39", "cooking-1", viewer="u").rank is None


def test_a_history_holds_a_thousand_videos_at_sixteen_bytes(empty):
    videos = [f"v{n}" for n in range(1100)]
    empty.watch("u", *videos)
    assert empty.model.history("u") == videos[100:]
    assert STEP.itemsize == 16


def test_plays_of_the_same_videos_go_before_another_video_does():
    service = Service(history_size=30)
    service.watch("u", "once")
    for _ in range(20):
        service.now += 2 * DAY
        service.watch("u", "a", "b")
    assert service.model.history("u")[0] == "once" and len(service.model.history("u")) == 30


def test_a_history_ages_in_event_time():
    service = Service(history_days=30)
    service.watch("gone", "a")
    service.watch("u", "a")
    service.now += 20 * DAY
    service.watch("u", "b")
    service.now += 20 * DAY
    service.watch("other", "c")
    assert (service.model.history("u"), service.model.stats().viewers) == (["b"], 2)
    assert "a" in service.offered("u")


def test_a_play_keeps_its_time_and_how_far_it_got(empty):
    empty.watch("u", "a", progress=0.1)
    started = empty.now
    empty.watch("u", "a", progress=0.6)
    assert empty.model.plays("u") == [("a", 0.6, started)]


@pytest.mark.parametrize("tags", [True, False])
def test_a_lasting_taste_outlives_a_dozen_plays_of_something_else(tags):
    service = busy_service(tags=tags)
    service.watch("u", *clips("cooking", range(25)))
    service.now += DAY
    service.watch("u", *clips("football", range(13)))
    service.now += DAY
    service.watch("other", "cartoons-0")
    topics = [video.split("-")[0] for video in service.offered("u", 20)]
    assert topics.count("football") >= 3 and topics.count("cooking") >= 3
    assert topics.count("cartoons") < topics.count("cooking")


def test_a_play_counts_by_how_much_was_watched(service):
    service.watch("u", *clips("cooking", range(4)))
    service.watch("u", *clips("football", range(8)), progress=0.02)
    topics = [video.split("-")[0] for video in service.offered("u")]
    assert topics.count("cooking") >= 5 and topics.count("football") <= 1


def test_the_later_verdict_stands_in_whichever_order_they_arrive(service):
    video = service.offered("u")[0]
    service.say("u", "dislike", video)
    assert video not in service.offered("u", 200) + service.offered("u", 200, exclude_watched=False)
    late = {"type": "like", "viewer_id": "u", "video_id": video, "timestamp": service.now - 30}
    service.model.observe([late], now=service.now)
    assert video not in service.offered("u", 200)
    service.say("u", "like", video)
    assert video in service.offered("u", 200)
    assert service.model.history("u") == []


def test_a_forgotten_video_leaves_the_history_with_its_verdict_and_links_nothing(empty):
    empty.watch("u", "a", "b")
    empty.say("u", "dislike", "b")
    empty.say("u", "forget", "b")
    empty.watch("u", "c")
    assert (empty.model.history("u"), empty.offered("u")) == (["a", "c"], ["b"])
    assert empty.model.links("c").incoming == []


def log_in(service, previous, viewer):
    service.send([{"type": "identify", "viewer_id": viewer, "previous_id": previous}])


def test_a_login_moves_a_history_once_and_never_from_a_known_viewer(empty):
    empty.watch("known", "a")
    empty.watch("cookie", "b")
    empty.say("cookie", "dislike", "d")
    empty.watch("known", "c")
    for previous, viewer in ("cookie", "known"), ("cookie", "known"), ("known", "other"):
        log_in(empty, previous, viewer)
    empty.watch("cookie", "e")
    log_in(empty, "cookie", "other")
    histories = {viewer: empty.model.history(viewer) for viewer in ("known", "cookie", "other")}
    assert histories == {"known": ["a", "b", "c"], "cookie": ["e"], "other": []}
    assert empty.offered("known") == ["e"]


def test_a_login_can_merge_two_of_the_longest_histories():
    service = Service(history_size=5000)
    for viewer in "cookie", "known":
        service.watch(viewer, *(f"{viewer}{n}" for n in range(5000)))
    log_in(service, "cookie", "known")
    assert service.model.history("known") == [f"known{n}" for n in range(5000)]


def test_histories_and_verdicts_survive_a_snapshot(service, tmp_path):
    service.watch("u", *clips("cooking", range(CLIPS - 5)))
    service.say("u", "dislike", "cooking-39")
    service.model.save(tmp_path)
    loaded = Recommender.load(tmp_path)
    assert loaded.plays("u") == service.model.plays("u")
    assert loaded.recommend(viewer="u") == service.model.recommend(viewer="u")


def test_histories_verdicts_and_logins_move_to_another_shard(empty, tmp_path):
    empty.watch("cookie", "a", "b")
    empty.say("cookie", "dislike", "c")
    log_in(empty, "cookie", "u")
    empty.watch("other", "d")
    empty.model.save(tmp_path)
    shard = Engine(Settings())
    shard.apply(batch([("w", "x", 0), ("w", "y", 1)], "neighbour"))  # so that every slot differs
    shard.adopt(load_shards(tmp_path)[0], ["default"])
    moved = Recommender(shard)
    assert moved.plays("u") == empty.model.plays("u")
    assert [item.video_id for item in moved.recommend(viewer="u")] == ["d"]
    shard.erase("default", "u", empty.now)
    assert moved.stats("default").viewers == 1


def test_an_evicted_videos_slot_does_not_pass_on_its_plays_or_verdicts():
    service = Service(max_videos=16)
    service.watch("u", "watched")
    service.say("u", "dislike", "disliked")
    service.now += 300 * DAY
    for viewer in range(3):
        service.watch(f"other{viewer}", *(f"v{n}" for n in range(30)))
    kept = service.model.videos()
    assert not {"watched", "disliked"} & set(kept)
    assert (service.model.history("u"), sorted(service.offered("u", 20))) == ([], sorted(kept))
    service.watch("u", kept[0])
    assert service.model.history("u") == kept[:1]
