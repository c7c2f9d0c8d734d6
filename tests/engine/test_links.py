import numpy as np
import pytest

from stream_app.recommender import Recommender
from tests.engine.plays import (
    DAY,
    HOUR,
    MINUTE,
    START,
    YEAR,
    batch,
    browsing,
    crowd,
    engine_with,
    ids,
    learned,
    links,
    restored,
)


def about(value):
    return pytest.approx(value, rel=0.01)


def first_after(engine, video):
    return Recommender(engine).up_next(video)[0].video_id


def test_a_link_goes_one_way():
    assert links(learned(crowd("u", 3, "a", "b"))) == {("a", "b"): about(3)}


@pytest.mark.parametrize(
    ("gap", "weight"), [(MINUTE, 1), (50 * MINUTE, 0.775), (DAY, 0.144), (6 * DAY, 0.059)]
)
def test_a_long_episode_and_the_next_evening_both_link(gap, weight):
    assert links(learned(crowd("u", 1, "a", "b", gap=gap))) == {("a", "b"): about(weight)}


def test_plays_further_apart_than_a_week_do_not_link():
    assert links(learned(crowd("u", 1, "a", "b", gap=8 * DAY))) == {}


def test_heartbeats_count_once_and_as_far_as_they_got():
    rows = [("u", "a", 0), ("u", "b", 60), ("u", "b", 70), ("u", "b", 80), ("w", "a", 0), ("w", "c", 60)]
    engine = learned(rows, progress=[1, 0, 0.5, 1, 1, 0])
    assert links(engine) == {("a", "b"): about(1), ("a", "c"): about(0.25)}
    assert engine.events == 6


def test_a_play_id_keeps_a_second_tab_from_linking_back():
    rows = [("u", "a", 0), ("u", "b", 10), ("u", "a", 20), ("u", "b", 30)]
    assert links(learned(rows, play=["1", "2", "1", "2"])) == {("a", "b"): about(1)}


def test_autoplay_counts_for_half():
    assert links(learned(crowd("u", 1, "a", "b"), autoplay=[False, True])) == {("a", "b"): about(0.5)}


def test_a_placeholder_viewer_makes_views_and_no_links():
    engine = learned([("", "a", 0), ("", "b", 1), ("", "b", 2)])
    assert links(engine) == {}
    assert ids(Recommender(engine).trending()) == ["b", "a"]


def test_tied_timestamps_keep_their_order():
    assert links(learned(crowd("u", 1, "c", "a", "b", gap=0))).keys() == {("c", "a"), ("a", "b")}


def test_a_late_play_takes_back_the_link_that_skipped_it():
    engine = learned([("u", "a", 0), ("u", "c", 120)])
    assert links(learned([("u", "b", 60)], engine)) == {("a", "b"): about(1), ("b", "c"): about(1)}


@pytest.mark.parametrize(("behind", "lands"), [(16, True), (17, False), (39, False)])
def test_a_play_lands_if_it_is_at_most_sixteen_plays_late(behind, lands):
    engine = learned(crowd("u", 1, *(f"v{n}" for n in range(40))))
    before, place = links(engine), 40 - behind
    learned([("u0", "late", place * MINUTE - 30)], engine)
    added = {(f"v{place - 1}", "late"), ("late", f"v{place}")} if lands else set()
    assert links(engine).keys() - before.keys() == added


def test_a_whole_log_delivered_twice_adds_its_links_once():
    rows = browsing(1, viewers=40)
    assert links(learned(rows + rows)) == pytest.approx(links(learned(rows)))


def test_batches_and_ticks_have_no_say_in_the_graph():
    rows, small = browsing(2), {"model": {"max_links": 16, "max_videos": 100}, "limits": {"viewers": 200}}
    piecemeal = engine_with(**small)
    for part in np.split(
        np.arange(len(rows)), np.sort(np.random.default_rng(0).choice(len(rows), 60, replace=False) + 1)
    ):
        learned([rows[row] for row in part], piecemeal)
    assert links(piecemeal) == links(learned(rows, engine_with(**small)))


def test_a_gap_of_decades_overflows_nothing_and_keeps_the_order():
    old = crowd("u", 9, "a", "b", at=-40 * YEAR) + crowd("w", 3, "a", "c", at=-40 * YEAR)
    engine = learned(crowd("x", 20, "y", "z"), learned(old))
    assert ids(Recommender(engine).up_next("a"))[:2] == ["b", "c"]
    assert np.isfinite(list(links(engine, half_life="15 minutes").values())).all()
    assert first_after(learned(crowd("v", 1, "a", "d"), engine), "a") == "d"


def test_history_sent_after_live_traffic_still_counts():
    engine = learned(crowd("u", 5, "a", "b", at=-3 * YEAR), learned(crowd("x", 20, "y", "z")))
    assert links(engine)["a", "b"] == about(5 / 8)
    assert first_after(engine, "a") == "b"


@pytest.mark.parametrize("padding", [0, 1, 40])
@pytest.mark.parametrize("fresh_padding", [False, True])
def test_one_viewer_in_a_loop_cannot_take_over_a_list(padding, fresh_padding):
    videos = []
    for turn in range(200):
        videos += ["a", "spam", *(f"x{turn * fresh_padding}-{n}" for n in range(padding))]
    engine = learned(crowd("u", 6, "a", "b") + crowd("bot", 1, *videos, at=HOUR, gap=1))
    assert links(engine)["a", "spam"] <= 1
    assert first_after(engine, "a") == "b"


@pytest.mark.parametrize("between", [5, 23, 24, 25, 60])
def test_a_return_counts_alike_however_many_plays_lie_between(between):
    videos = []
    for turn, before in enumerate("abacd"):
        videos += [before, "again", *(f"x{turn}-{n}" for n in range(between))]
    found = links(learned(crowd("u", 1, *videos, gap=1)))
    assert {a: count for (a, b), count in found.items() if b == "again"} == {"a": about(1), "b": about(1)}


def test_a_full_row_keeps_its_strongest_links():
    rows = crowd("u", 5, "a", "best") + [
        row for n in range(100) for row in crowd(f"w{n}-", 1, "a", f"v{n}", at=n)
    ]
    engine = learned(rows, engine_with(model={"max_links": 16}))
    row = {b: count for (a, b), count in links(engine).items() if a == "a"}
    assert 12 <= len(row) <= 16
    assert row["best"] == about(5)


@pytest.mark.parametrize("later_limit", [16, 6])
def test_pruning_does_not_depend_on_ticks_and_keeps_the_totals_true(later_limit):
    rows, graphs = browsing(3), []
    for size in (7, 2000):
        engine = engine_with(model={"max_links": 16})
        for start in range(0, len(rows), 2000):
            for first in range(start, start + 2000, size):
                learned(rows[first : min(first + size, start + 2000)], engine)
            engine = restored(engine, engine_with(model={"max_links": later_limit}).settings)
        graphs.append(links(engine))
        lengths, _, _ = engine.graph.links(engine.videos.members("default"))
        assert (engine.stats().edges, engine.stats().entries) == (len(graphs[-1]), lengths.sum())
    assert graphs[0] == graphs[1]


def test_one_viewer_id_is_two_viewers_at_two_publishers():
    engine = engine_with()
    engine.apply(
        batch([("u", "a", 0), ("u", "b", 1), ("u", "c", 2), ("u", "a", 3)], ["one", "two", "one", "two"])
    )
    engine.tick(START)
    assert links(engine, "one").keys() == {("a", "c")}
    assert links(engine, "two").keys() == {("b", "a")}
