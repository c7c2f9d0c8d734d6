"""The model learns from what its own lists cause."""

import numpy as np
import pytest

from tests.audience.service import CLIPS, DAY, TOPICS, busy_service, clips


def autoplay(video, progress):
    return {"video_id": video, "progress": progress, "context": {"autoplay": True}}


def test_an_autoplay_that_viewers_quit_lowers_its_score(service):
    top = service.after("cooking-0")[0]
    before = service.score("cooking-0", top)
    service.crowd(20, "cooking-0")
    service.send(
        [{"viewer_id": f"regular{n}"} | autoplay(top, 1 if n < 2 else 0.01) for n in range(20)], step=5
    )
    assert service.score("cooking-0", top) < before / 2


def test_a_bounce_is_a_vote_against_the_link_and_not_only_the_video(service):
    service.crowd(60, "cooking-0", {"video_id": "x", "progress": 0.02})
    service.now += 2 * DAY
    service.crowd(60, "football-0", "x")
    service.crowd(15, "cooking-0", "cooking-1")
    assert (service.after("football-0")[0], service.after("cooking-0")[0]) == ("x", "cooking-1")


@pytest.mark.parametrize(("objective", "first"), [("auto", "good"), ("next-play", "bait")])
def test_watch_time_is_the_objective_where_events_carry_progress(objective, first):
    service = busy_service(objective=objective)
    plays = [("bait", 0.15) if n % 10 else ("good", 1) for n in range(150)]
    service.send(
        [
            {"viewer_id": f"regular{n}", "video_id": video, "progress": progress}
            for n, play in enumerate(plays)
            for video, progress in [("source", 1), play]
        ]
    )
    assert service.after("source")[0] == first


def test_plays_that_are_still_going_on_are_no_bounces(service):
    service.crowd(60, "cooking-0", *({"video_id": "live", "progress": part} for part in (0, 0.01, 0.02)))
    assert service.after("cooking-0")[0] == "live"


def test_a_click_far_down_a_list_is_worth_more_than_one_at_its_top(service):
    service.publish({"video_id": "top"}, {"video_id": "low"})
    shown = ["top", *clips("cartoons", range(8)), "low"]
    service.send(
        [
            {"viewer_id": f"regular{n}"} | event
            for n in range(100)
            for event in [
                {"video_id": "source", "progress": 1},
                {"type": "impression", "videos": shown},
                {"video_id": "low" if n % 5 in (1, 3) else "top", "progress": 1},
            ]
        ]
    )
    assert service.after("source", 2) == ["low", "top"]


def test_the_ranker_learns_what_an_ignored_showing_means():
    """Visitors pass over two lists, and then search for a video of the first, or never do."""
    ratios = []
    for come_round in True, False:
        service, random, events = busy_service(), np.random.default_rng(0), []
        for visitor in range(1000):
            source, *others = clips("cooking", random.permutation(CLIPS)[:16])
            ignored, second = others[:5], others[5:]
            chosen = random.choice(ignored if come_round else second[5:])
            visit = [
                {"video_id": source, "progress": 1},
                {"type": "impression", "videos": ignored},
                {"type": "impression", "videos": second[:5]},
                {"video_id": chosen, "progress": 1},
            ]
            events += [{"viewer_id": f"visitor{visitor}"} | event for event in visit]
        service.send(events)
        for viewer in "ignores", "twin":
            service.watch(viewer, "cooking-0")
        service.send([{"type": "impression", "viewer_id": "ignores", "videos": ["cooking-1"]}])
        own, usual = (service.score("cooking-0", "cooking-1", viewer=each) for each in ("ignores", "twin"))
        ratios.append(own / usual)
    assert ratios[0] > 1.5 and ratios[1] < 0.8


UPLOADS = [f"upload{number}" for number in range(4)]


def trials(service):
    """(video, place from 1) in the top ten of every clip's list."""
    lists = [service.model.up_next(clip, 10) for topic in TOPICS for clip in clips(topic, range(CLIPS))]
    return [(item.video_id, n) for one in lists for n, item in enumerate(one, 1) if item.reason == "new"]


def test_new_videos_share_a_bounded_number_of_places_below_the_first_three(service):
    service.publish(*({"video_id": video} for video in UPLOADS))
    videos, places = zip(*trials(service), strict=True)
    assert len(videos) == pytest.approx(0.05 * 7 * len(TOPICS) * CLIPS, rel=0.3)
    assert min(places) > 3 and min(map(videos.count, UPLOADS)) >= len(videos) / 10
    published = np.concatenate([shown[:10] for shown in service.model.published().values()])
    assert set(UPLOADS) <= set(published)


def test_a_share_of_zero_turns_trials_off():
    service = busy_service(trial_share=0)
    service.publish(*({"video_id": video} for video in UPLOADS))
    assert trials(service) == []


def test_an_id_that_only_events_know_gets_no_trial(service):
    service.watch("u", "made-up")
    assert trials(service) == []


def test_a_good_upload_rises_a_bad_one_stops_and_no_trial_lasts_over_a_week(service):
    service.publish(*({"video_id": video} for video in UPLOADS))
    service.crowd(100, "cooking-0", "upload0")
    service.crowd(8, "cooking-1", {"video_id": "upload1", "progress": 0.02})
    assert {video for video, _ in trials(service)} == {"upload2", "upload3"}
    assert service.after("cooking-0")[0] == "upload0" and "upload1" not in service.after("cooking-1", 3)
    service.now += 8 * DAY
    service.crowd(1, "cooking-2")
    assert trials(service) == []
