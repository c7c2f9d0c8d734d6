import numpy as np
import pandas as pd
import pytest

from stream_app import CowatchError, Settings
from stream_app.evaluation.backtest import backtest
from stream_app.evaluation.protocols.plays import Plays
from stream_app.evaluation.protocols.splitting import leave_last_out
from stream_app.events import EventBatch


def test_the_last_new_video_is_predicted_and_nothing_from_it_on_is_learned():
    events = ["ua", "vb", "ub", "ua", "-z", "uc", "wa", "va", "uc", "ub", "wa", "-y"]
    viewer, video = [event[0].strip("-") for event in events], [event[1] for event in events]
    plays = Plays.read([EventBatch(["p"] * len(events), viewer, video, np.arange(len(events)) * 1e6)])
    split, ids = leave_last_out(plays, max_gap=60), plays.videos.ids
    assert [(ids(split.history(case)), ids(split.target)[case]) for case in range(len(split))] == [
        (["a", "b", "a"], "c"),
        (["b"], "a"),
    ]
    assert np.array(events)[split.training].tolist() == ["ua", "vb", "ub", "ua", "-z", "wa", "wa", "-y"]


def frame(trails):
    events = [(f"u{n}", video) for n, trail in enumerate(trails) for video in trail]
    return pd.DataFrame(events, columns=["viewer_id", "video_id"]).assign(
        timestamp=1.7e9 + 10 * np.arange(len(events))
    )


def test_no_row_offers_any_video_of_a_long_history():
    random = np.random.default_rng(0)
    events = frame(random.permutation(125)[:120] for _ in range(100))
    report = backtest(
        events, Settings(tick=86_400), protocol="leave-one-out", rows="cowatch,counting,v-sknn", k=6
    )
    # Only six videos are left, and one of them is the target.
    assert {row.measures["hit_rate"].value for row in report.rows.values() if row.kind == "baseline"} == {1}
    for sample in report.samples:
        (viewer,) = events.viewer_id[events.timestamp == sample.time]
        watched = set(map(str, events.video_id[events.viewer_id == viewer][:-1]))
        assert all(found and not watched & {one.video_id for one in found} for found in sample.lists.values())


def test_no_row_learns_a_withheld_play():
    events = frame([n % 5, 5 + n % 3, f"only-{n}"] for n in range(100))
    report = backtest(events, Settings(tick=600), protocol="leave-one-out", rows="all")
    assert {row.measures["hit_rate"].value for row in report.rows.values()} == {0}


def test_lists_from_a_file_are_refused(tmp_path):
    with pytest.raises(CowatchError, match="may have learned from its cases"):
        backtest(frame([]), protocol="leave-one-out", lists=tmp_path / "lists.csv")
