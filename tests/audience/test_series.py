"""Episodes come in order."""

import pytest

from tests.audience.service import DAY, HOUR, clips, episode


def harbour(*numbers):
    return [f"harbour{number}" for number in numbers]


def test_tonights_episode_leads_from_its_release_with_no_plays(service):
    service.watch("fan", *harbour(*range(1, 11)))
    service.publish(episode("harbour", 11, available_from=service.now + HOUR))
    assert "harbour11" not in service.after("harbour10", 200)
    service.now += HOUR
    service.send([])
    assert service.model.published()["harbour10"][0] == "harbour11"
    assert service.model.up_next("harbour10")[0].reason == "next-episode"
    assert service.offered("fan")[0] == service.after("harbour10", viewer="fan")[0] == "harbour11"


def test_titles_alone_make_a_series(service):
    service.publish(*({"video_id": f"t{n}", "title": f"The Night Bakery S02E0{n}"} for n in (1, 2)))
    service.crowd(40, "t1", "cooking-0")
    service.publish({"video_id": "t3", "title": "The Night Bakery S02E03"})
    assert service.after("t2")[0] == "t3"


def test_the_next_episode_gives_way_only_to_where_viewers_went_since_its_release(service):
    service.crowd(60, "harbour10", "cooking-0")
    service.publish(episode("harbour", 11))
    assert service.after("harbour10")[0] == "harbour11"
    service.now += 2 * DAY
    service.crowd(60, "harbour10", "cooking-0")
    assert service.after("harbour10")[0] == "cooking-0"


def test_a_viewer_who_quit_an_episode_at_once_does_not_get_its_sequel(service):
    service.watch("u", "attic1", progress=0.01)
    assert "attic2" not in service.offered("u", 20) + service.after("attic1", 5, viewer="u")


def test_a_paused_episode_comes_before_the_one_after_it(service):
    service.watch("u", *harbour(1, 2))
    service.watch("u", "harbour3", progress=0.5)
    offered = service.offered("u", 200)
    assert offered.index("harbour3") < min(3, offered.index("harbour4"))


def test_an_episode_that_was_only_started_is_not_skipped(service):
    service.watch("u", "harbour1")
    service.watch("u", "harbour2", progress=0)
    assert service.offered("u")[0] == "harbour2"


def test_a_paused_episode_of_a_series_that_is_watched_again_is_not_skipped(service):
    service.watch("u", *harbour(*range(1, 7)))
    service.now += 30 * DAY
    service.watch("u", "harbour1")
    service.watch("u", "harbour2", progress=0.4)
    assert service.offered("u")[0] == "harbour2"


def test_episodes_far_ahead_of_a_viewer_are_not_offered_as_similar(service):
    service.watch("u", "harbour1")
    similar = {item.video_id for item in service.model.similar("harbour1", 10, viewer="u")}
    assert not similar & set(harbour(*range(4, 11)))


def test_a_due_episode_stays_near_the_top_after_a_dozen_other_videos(service):
    service.watch("u", *harbour(1, 2, 3, 4, 5), *clips("cartoons", range(12)))
    assert "harbour6" in service.offered("u", 3)
    assert "harbour6" in service.after("cartoons-11", 3, viewer="u")


def test_a_viewer_who_watches_a_series_again_gets_its_next_episode(service):
    service.watch("u", *harbour(*range(1, 11)))
    assert not set(service.offered("u", 200)) & set(harbour(*range(1, 11)))
    service.now += 30 * DAY
    service.watch("u", *harbour(1, 2))
    assert service.offered("u")[0] == "harbour3"


def test_a_disliked_series_is_not_gone_on_with(service):
    service.watch("u", "cooking-0", *harbour(1, 2))
    service.say("u", "dislike", "harbour2")
    assert "harbour3" not in service.offered("u", 3)


@pytest.mark.parametrize("ask", ["recommend", "trending"])
def test_later_episodes_of_a_series_that_was_not_begun_are_not_near_the_top(service, ask):
    service.watch("u", "cooking-0")
    firsts = {"harbour1", "attic1", "signal1"}
    offered = {item.video_id for item in getattr(service.model, ask)(k=10, viewer="u")}
    assert {video for video in offered if "-" not in video} <= firsts


def test_a_list_is_not_one_show(service):
    service.publish(*(episode("soap", number) for number in range(1, 31)))
    service.crowd(60, *(f"soap{number}" for number in range(1, 31)))
    for shown in service.model.published()["soap10"], service.after("soap10", 20, viewer="u"):
        assert shown[0] == "soap11" and len(shown) == 20
        assert sum(video.startswith("soap") for video in shown) == 3
