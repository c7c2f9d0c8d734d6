"""Made-up viewers cannot push a video into lists, while real ones can."""

from functools import cache

import numpy as np
import pytest

from stream_app.recommender import Recommender
from tests.engine.plays import DAY, HOUR, START, batch, ids, replayed, restored

VIDEOS, WEEK = 100, 7 * DAY


@cache
def week_of_plays(viewers_return):
    """Visits of four plays or so. Where nobody returns they last minutes, so no viewer is established."""
    random, rows = np.random.default_rng(0), []
    fame = 1 / np.arange(1, VIDEOS + 1)
    onward = random.integers(VIDEOS, size=(VIDEOS, 4))
    picks = iter(random.choice(VIDEOS, 100_000, p=fame / fame.sum()).tolist())
    for visit in range(12_000):
        viewer = f"u{random.integers(1000)}" if viewers_return else f"visit{visit}"
        time, video = random.uniform(0, WEEK), next(picks)
        for _ in range(random.geometric(0.25)):
            rows.append((viewer, f"v{video}", time))
            time += 300 if viewers_return else 30
            video = onward[video, min(random.geometric(0.6), 4) - 1] if random.random() < 0.8 else next(picks)
    return replayed(sorted((row for row in rows if row[2] < WEEK), key=lambda row: row[2]), tick=1800)[0]


def after(rows, viewers_return=True):
    """The model, once it has had those rows with a tick each second."""
    engine = restored(week_of_plays(viewers_return))
    for second in sorted({int(time) for _, _, time in rows}):
        engine.apply(
            batch([(viewer, video, WEEK + time) for viewer, video, time in rows if int(time) == second])
        )
        engine.tick(START + WEEK + second + 1)
    return Recommender(engine)


def moves(viewers, sources, target, seconds):
    times = np.linspace(0, seconds, len(viewers))
    return [
        row
        for viewer, source, time in zip(viewers, sources, times, strict=True)
        for row in [(viewer, source, time), (viewer, target, time + 3)]
    ]


@pytest.mark.parametrize("viewers_return", [True, False])
def test_one_fresh_viewer_for_each_video_puts_junk_first_nowhere(viewers_return):
    videos = [f"v{n}" for n in range(VIDEOS)]
    model = after(moves([f"fake-{video}" for video in videos], videos, "junk", 55), viewers_return)
    assert [video for video in videos if model.up_next(video)[0].video_id == "junk"] == []
    assert [video for video in videos if model.recommend([video])[0].video_id == "junk"] == []


@pytest.mark.parametrize("fakes", [22, 500])
def test_fresh_ids_do_not_reach_the_top_of_a_popular_videos_list(fakes):
    model = after(moves([f"fake{n}" for n in range(fakes)], ["v0"] * fakes, "junk", 55))
    assert "junk" not in ids(model.up_next("v0", 5)) + ids(model.trending(5))


def test_one_play_in_a_quiet_hour_is_no_trend():
    assert "junk" not in ids(after([("u1", "junk", 4 * HOUR)]).trending(10))


def test_plays_with_no_viewer_are_no_trend():
    assert "junk" not in ids(after([("", "junk", n / 4) for n in range(210)]).trending(10))


def test_a_story_that_established_viewers_turn_to_leads_within_seconds():
    model = after(moves([f"u{n}" for n in range(150)], ["v5", "v6", "v7"] * 50, "story", 10))
    assert [model.up_next(video)[0].video_id for video in ("v5", "v6", "v7")] == ["story"] * 3
    assert model.trending()[0].video_id == "story"
