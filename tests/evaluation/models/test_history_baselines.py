import math
import sys
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from stream_app import CowatchError, Settings
from stream_app.evaluation.backtest import backtest
from stream_app.evaluation.metrics.measures import Scorer
from stream_app.evaluation.models.als import Als
from stream_app.evaluation.models.baselines import Baselines
from stream_app.evaluation.models.rows import choose_rows
from stream_app.evaluation.models.session_knn import KnnOptions, SessionKnn
from stream_app.evaluation.protocols import splitting
from stream_app.evaluation.protocols.plays import NONE, Plays
from stream_app.evaluation.protocols.queries import Queries
from stream_app.events import EventBatch

TICK = 600


def random_plays(seed=0, count=500):
    random = np.random.default_rng(seed)
    publisher, viewer, video = ([f"{n}" for n in random.integers(top, size=count)] for top in (2, 15, 25))
    return EventBatch(publisher, viewer, video, np.arange(count) * 100.0)


def slow_knn(split, case, options, max_gap):
    """V-SKNN's scores, recounted from the events before the case's tick. No session is cut off as too far."""
    plays, sessions, last = split.plays, defaultdict(list), {}
    for viewer, video, time in zip(plays.viewer, plays.video, plays.time, strict=True):
        if time < split.time[case] // TICK * TICK:
            if time - last.get(viewer, -np.inf) > max_gap:
                sessions[viewer].append(set())
            sessions[viewer][-1].add(video)
            last[viewer] = time
    history = split.history(case).tolist()
    weight = {video: (len(history) - place) ** -options.decay for place, video in enumerate(history)}
    scores = Counter()
    for viewer, own in sessions.items():
        for session in own:
            if viewer != split.viewer[case] and (shared := [weight[v] for v in session if v in weight]):
                scores.update(dict.fromkeys(session, sum(shared) / math.sqrt(len(session)) * max(shared)))
    every = [
        s for own in sessions.values() for s in own if plays.videos.publisher[min(s)] == split.publisher[case]
    ]
    idf = {v: math.log(1 + len(every) / sum(v in s for s in every)) if options.idf else 1 for v in scores}
    return {video: score * idf[video] for video, score in scores.items() if video not in history}


@pytest.mark.parametrize("options", [KnnOptions(500, 0.5, False), KnnOptions(500, 2.0, True)])
def test_v_sknn_agrees_with_a_recount_before_each_tick(options):
    split = splitting.along_stream(Plays.read([random_plays()]), 400, max_gap=6000)
    lists = SessionKnn(split, TICK).rank(options, np.arange(len(split)), split.histories, 5)
    assert (lists != NONE).mean() > 0.9
    for case, found in enumerate(lists.tolist()):
        scores = slow_knn(split, case, options, 6000)
        expected = sorted(scores.values(), reverse=True)[:5]
        assert [scores[video] for video in found if video != NONE] == pytest.approx(expected, rel=1e-5)


def test_v_sknn_listens_only_to_the_nearest_sessions():
    trails = {"near": "abx", "far1": "by", "far2": "by", "far3": "by", "tested": "abx"}
    viewer, video = zip(
        *((viewer, video) for viewer, trail in trails.items() for video in trail), strict=True
    )
    plays = Plays.read([EventBatch(["p"] * len(video), viewer, video, np.arange(len(video)) * 1.0)])
    split = splitting.along_stream(plays, len(video) - 1, max_gap=100)
    for neighbors, best in (1, "x"), (4, "y"):
        lists = SessionKnn(split, 1).rank(KnnOptions(neighbors, 1.0, False), np.arange(1), split.histories, 1)
        assert plays.videos.ids(lists[0]) == [best]


@pytest.mark.parametrize("make", [SessionKnn, lambda split, tick: Als(split, tick, 0)], ids=["v-sknn", "als"])
def test_a_list_depends_on_no_later_event_and_holds_only_its_publishers_unwatched_videos(make):
    def lists_with(future):
        events = EventBatch.join([random_plays()[:400], future])
        split = splitting.along_stream(Plays.read([events]), 200, np.inf)
        model, cases = make(split, TICK), np.flatnonzero(split.time < 40_000)
        return split, model.rank(model.grid[0], cases, split.histories, 5)

    # Neither future plays a video twice in a row, so ALS is refitted at the same times in both.
    one_future = replace(random_plays()[400:], viewer=["a", "b"] * 50, publisher=["0"] * 100)
    one_future = replace(one_future, video=[str(n % 25) for n in range(100)])
    another = replace(one_future, video=[str(n * 3 % 7) for n in range(100)])
    (split, lists), (_, changed) = lists_with(one_future), lists_with(another)
    assert (lists == changed).all()
    for case, found in enumerate(lists):
        assert not set(found) & set(split.history(case))
        assert set(split.plays.videos.publisher[found[found != NONE]]) == {split.publisher[case]}


def two_tastes(viewers=240):
    """Each viewer keeps to one of two sets of videos, and passes through a trailer that tells nothing."""
    random, events = np.random.default_rng(0), []
    for n in range(viewers):
        *before, last = (f"{'ab'[n % 2]}{video}" for video in random.permutation(7)[:5])
        events += [(f"u{n}", v, 1.7e9 + 3600 * n + 60 * i) for i, v in enumerate([*before, "trailer", last])]
    return pd.DataFrame(events, columns=["viewer_id", "video_id", "timestamp"])


def test_baselines_that_read_the_history_find_what_the_last_video_hides():
    report = backtest(two_tastes(), protocol="leave-one-out", rows="transitions,history-baselines", k=3)
    hit_rate = {name: row.measures["hit_rate"].value for name, row in report.rows.items()}
    assert min(hit_rate["v-sknn"], hit_rate["als"]) > hit_rate["transitions"] + 0.2


def test_a_row_is_compared_only_with_baselines_that_are_given_no_more():
    report = backtest(two_tastes(60), Settings(tick=3600), rows="cowatch,history,transitions", k=3)
    assert report.rows["cowatch"].leads["hit_rate"].over == "transitions"
    assert report.rows["history"].leads["hit_rate"].over in ("unwatched-rules", "v-sknn", "als")
    assert report.rows["v-sknn"].note.endswith("less what was watched")


def test_unwatched_rules_offer_nothing_from_the_history():
    split = splitting.along_stream(Plays.read([random_plays()]), 200, np.inf)
    lists, _ = Baselines(Scorer(split), Queries.of(split, 3), TICK).unwatched_rules()
    assert (lists != NONE).all()
    assert not any(set(found) & set(split.history(case)) for case, found in enumerate(lists))


def test_history_baselines_come_with_any_row_that_reads_the_history():
    assert "v-sknn" not in choose_rows(None, "stream")
    assert "v-sknn" in choose_rows(None, "test-file")
    assert choose_rows("history", "stream") == ["history"]
    assert choose_rows("history,popular,v-sknn", "stream") == ["history", "popular", "v-sknn"]


def test_als_says_how_to_install_its_library(monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "implicit", None)
    assert choose_rows("history-baselines", "held-out") == ["v-sknn"]
    assert "[als]" in caplog.text
    with pytest.raises(CowatchError, match=r"\[als\]"):
        choose_rows("als", "held-out")
