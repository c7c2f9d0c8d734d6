import numpy as np
import pytest

from stream_app.evaluation.metrics.breakdowns import divide
from stream_app.evaluation.metrics.measures import CaseGroup, Scorer
from stream_app.evaluation.protocols import splitting
from stream_app.evaluation.protocols.plays import NONE, Plays
from stream_app.events import EventBatch

HOUR = 3600


def plays_of(*events, play=None):
    viewer, video, time = zip(*events, strict=True)
    return Plays.read([EventBatch(["p"] * len(time), viewer, video, np.array(time, np.float64), play=play)])


def moves(split):
    ids = split.plays.videos.ids
    return [a + b for a, b in zip(ids(split.source), ids(split.target), strict=True)]


def lists_of(split, *lists):
    found = [split.plays.videos.find("p", videos) for videos in lists]
    return np.array([(codes + [NONE] * 3)[:3] for codes in found], np.int32)


def test_a_case_is_a_viewer_s_move_to_another_video_within_the_gap():
    plays = plays_of(
        *[("u", "a", 0), ("v", "c", 1), ("", "a", 2), ("", "b", 3), ("u", "a", 90), ("u", "b", 150)],
        *[("v", "a", 200), ("v", "b", 201)],
    )
    split = splitting.along_stream(plays, 0, max_gap=100)
    assert moves(split) == ["ab", "ab"]
    assert split.gap.tolist() == [60, 1]


def test_a_late_heartbeat_is_no_return_to_the_video_before():
    events = [("u", video, time) for time, video in enumerate("aabacb")]
    split = splitting.along_stream(plays_of(*events, play=list("112134")), 0, HOUR)
    assert moves(split) == ["ab", "bc", "cb"]


def test_a_split_by_time_learns_nothing_of_the_moment_of_the_split():
    plays = plays_of(("u", "a", 0), ("v", "a", 5), ("u", "b", 5), ("v", "b", 6))
    assert splitting.split_by_time(plays, 2, HOUR).learned.time.tolist() == [0]


def test_held_out_viewers_like_only_what_they_watched_half_of():
    viewer, video = np.divmod(np.arange(5 * 30), 30)
    progress = np.where(video % 2, 0.9, 0.1).astype(np.float32)
    batch = EventBatch(["p"] * 150, [f"u{n}" for n in viewer], list(map(str, video)), video * 1.0, progress)
    split = splitting.hold_out_viewers(Plays.read([batch]), HOUR, seed=0)
    assert split.plays.videos.ids(split.history(0)) == [str(n) for n in range(1, 20, 2)]
    assert (split.stop - split.at).tolist() == [5]
    assert len(split.learned) == 4 * 30


def test_every_measure_has_the_value_worked_out_by_hand():
    # Views: a 3, b 2, c 1, d 0. So a alone is popular, and the smoothed shares are .4, .3, .2 and .1.
    events = [("u", "a", 0), ("u", "b", 1), ("v", "a", 2), ("v", "c", 3), ("w", "b", 4), ("w", "a", 5)]
    viewer, video, time = zip(*events, strict=True)
    plays = Plays.read([EventBatch(["p"] * 6, viewer, video, np.array(time, float))], listed=[("p", "d")])
    split = splitting.along_stream(plays, 0, HOUR)
    scorer = Scorer(split)

    (figures,) = scorer.figures(lists_of(split, "bc", "bac", ""), [scorer.everyone])

    bits = -np.log2([0.4, 0.3, 0.2])
    assert {name: figure.value for name, figure in figures.items()} == pytest.approx(
        {
            "hit_rate": 2 / 3,
            "mrr": (1 + 1 / 3) / 3,
            "ndcg": (1 + 1 / 2) / 3,
            "recall": 2 / 3,
            "precision": 2 / 9,
            "coverage": 3 / 4,
            "novelty": (bits[1:].mean() + bits.mean()) / 2,
            "popularity_bias": (0 + 1 / 3) / 2,
        }
    )


def test_intervals_do_not_narrow_when_the_same_viewers_repeat_themselves():
    def hit_rate(cases_each):
        events = [(f"u{n}", "ab"[step % 2], step) for step in range(cases_each + 1) for n in range(40)]
        split = splitting.along_stream(plays_of(*events), 0, HOUR)
        scorer = Scorer(split)
        lists = np.where(split.viewer % 2, split.target, NONE)[:, None]
        return scorer.figures(lists, [scorer.everyone])[0]["hit_rate"]

    assert hit_rate(1).margin == pytest.approx(0.162, abs=0.001)
    assert hit_rate(50).margin == pytest.approx(hit_rate(1).margin)


def test_the_error_of_coverage_is_that_of_leaving_out_each_viewer():
    random = np.random.default_rng(0)
    events = [(f"u{random.integers(12)}", f"v{n}", n) for n in range(80)]
    split = splitting.along_stream(plays_of(*events), 0, HOUR)
    lists = random.integers(NONE, 80, size=(len(split), 2)).astype(np.int32)

    without = [len(set(lists[split.viewer != n].ravel()) - {NONE}) / 80 for n in np.unique(split.viewer)]
    estimate = CaseGroup(split, np.arange(len(split))).coverage(lists)
    assert estimate.error == pytest.approx(np.sqrt((len(without) - 1) * np.var(without)))


def test_breakdowns_sort_cases_by_what_was_known_before_them():
    day = 24 * HOUR
    warm_up = [(f"w{n}", "a", n) for n in range(5)] + [("x", "b", 9)]
    later = [("u", "a", 2 * day), ("u", "b", 2 * day + 60), ("u", "c", 2 * day + HOUR), ("u", "a", 3 * day)]
    split = splitting.along_stream(plays_of(*warm_up, *later), 0, 7 * day)

    found = {
        breakdown: {name: [moves(split)[case] for case in cases] for name, cases in slices}
        for breakdown, slices in divide(split, Scorer(split).popular).items()
    }

    assert found["gap"] == {"up to 30 minutes": ["ab"], "up to 6 hours": ["bc"], "longer": ["ca"]}
    assert found["target"] == {"new": ["bc"], "rare": ["ab"], "popular": ["ca"]}
    assert found["few_views"] == {"as source": ["bc", "ca"], "as target": ["ab", "bc"]}
    assert list(found["time"]) == ["1970-01-03 00:01", "1970-01-03 01:00", "1970-01-04 00:00"]
    assert found["publisher"] == {"p": ["ab", "bc", "ca"]}
