import gc
import multiprocessing
import pickle
import threading
import time
import weakref
from itertools import permutations

import numpy as np
import pandas as pd
import pytest

from stream_app import CowatchError, Recommender, Settings
from stream_app.events import CatalogRecord
from tests.engine.plays import START, batch, browsing, crowd, engine_with, ids, learned, replayed


@pytest.fixture(scope="module")
def model():
    return Recommender(replayed(browsing(0), tick=600)[0])


def taught(rows, **columns):
    engine = engine_with(tick=600)
    for _ in engine.replay([batch(rows, **columns)]):
        pass
    return Recommender(engine)


def test_the_next_video_comes_first_and_watched_ones_do_not_come(model):
    history = [f"v{number}" for number in range(30)]
    answer = model.recommend(history, k=100)
    assert (answer[0].video_id, answer[0].reason) == ("v30", "watched-next")
    assert len(set(ids(answer)) - set(history)) == 100


def test_unknown_videos_are_skipped_and_no_history_gets_trending(model):
    assert model.recommend(["?", "v5", "??"]) == model.recommend(["v5"])
    assert model.recommend([]) == model.recommend(["?"]) == model.similar("?") == model.trending() != []
    assert model.recommend(["v5"], publisher="nobody") == []


def test_a_known_viewer_is_their_trail(model):
    known, named = model.recommend(viewer="u7", k=3), model.recommend(model.history("u7"), k=3)
    assert ids(known) == ids(named) != ids(model.trending(3))


def test_earlier_videos_decide_where_the_last_one_leads():
    rows = []
    for viewer in range(1500):
        genre = ("drama", "comedy")[viewer % 2]
        rows += crowd(f"u{viewer}-", 1, f"{genre}-1", "trailer", f"{genre}-2", at=viewer * 200)
    model = taught(rows)
    for genre in ("drama", "comedy"):
        assert model.recommend([f"{genre}-1", "trailer"])[0].video_id == f"{genre}-2"


def test_the_context_decides_between_what_two_countries_watch():
    rows = [
        row for n in range(1000) for row in crowd(f"u{n}-", 1, "news", ("wetter", "meteo")[n % 2], at=n * 200)
    ]
    model = taught(rows, country=["DE", "DE", "FR", "FR"] * 500)
    assert model.recommend(["news"], context={"country": "de"})[0].video_id == "wetter"
    assert model.recommend(["news"], context={"country": "FR"})[0].video_id == "meteo"


def test_the_last_video_can_come_back_where_viewers_play_it_again():
    rows = [row for n in range(600) for row in crowd(f"u{n}-", 1, "intro", "song", "song", at=n * 200)]
    model = taught(rows)
    again = model.recommend(["intro", "song"], exclude_watched=False)[0]
    assert (again.video_id, again.reason) == ("song", "watched-again")
    assert model.recommend(["intro", "song"]) == []


def test_a_backlog_that_is_read_at_once_spoils_no_ranker():
    model = Recommender(learned(browsing(2, events=20_000, videos=60)))
    for number in range(59):
        assert model.recommend([f"v{number}"])[0].video_id == f"v{number + 1}"
        assert model.published()[f"v{number}"][0] == f"v{number + 1}"


def test_similarity_is_symmetric(model):
    first = model.similar("v20")[0]
    assert first.video_id in ("v18", "v19", "v21", "v22")
    assert {n.video_id: n.score for n in model.similar(first.video_id)}["v20"] == pytest.approx(
        first.score, abs=0.01
    )


def test_an_explanation_gives_the_counts_and_the_paths():
    model = Recommender(learned(crowd("u", 3, "a", "b", "c") + crowd("w", 1, "b", "a")))
    direct, further = model.explain("a", "b"), model.explain("a", "c")
    assert (direct.rank, direct.reason) == (1, "watched-next")
    assert direct.watched_next["1 year"] == pytest.approx(3, rel=0.01)
    assert direct.watched_before["1 year"] == pytest.approx(1, rel=0.01)
    assert (further.watched_next["1 day"], list(further.two_steps)) == (0, ["b"])
    assert [video for video, _ in model.links("b").outgoing] == ["c", "a"]


def test_a_path_of_two_steps_has_plays_on_both_legs(model):
    counts, names = model.graph()
    counts = counts.toarray()
    paths = 0
    for a, b in permutations(range(12), 2):
        legs = np.minimum(counts[a], counts[:, b])
        expected = {names[via]: legs[via] for via in np.flatnonzero(legs) if via not in (a, b)}
        assert model.explain(names[a], names[b]).two_steps == pytest.approx(expected)
        paths += len(expected)
    assert paths


@pytest.mark.gensim
def test_the_graph_and_the_vectors_export_to_scipy_and_gensim(model):
    matrix, names = model.graph()
    assert names[matrix[[names.index("v9")]].argmax()] == "v10"
    vectors = model.vectors()
    assert set(vectors.index_to_key) == set(names)
    np.testing.assert_array_equal(vectors["v9"], model.vectors_of(["v9"])[0])


def test_a_file_a_data_frame_and_a_saved_model_all_answer_alike(tmp_path):
    rows = [(viewer, video[1:], START + time) for viewer, video, time in browsing(1, events=1500)]
    frame = pd.DataFrame(rows, columns=["viewer_id", "video_id", "timestamp"])
    frame.to_csv(tmp_path / "events.csv", index=False)
    fitted = Recommender.fit(frame, Settings(tick=600))
    fitted.save(tmp_path / "state")
    others = (
        Recommender.fit(tmp_path / "events.csv", Settings(tick=600)),
        Recommender.load(tmp_path / "state"),
    )
    assert [other.recommend(["3", 4]) for other in others] == [fitted.recommend([3, "4"])] * 2
    assert fitted.recommend([3, 4])[0].video_id == "5"


def test_pickling_points_to_saving():
    with pytest.raises(TypeError, match="save"):
        pickle.dumps(Recommender())


@pytest.mark.parametrize(
    ("ask", "cause"),
    [
        (lambda model: model.recommend("v1"), "list of video ids"),
        (lambda model: model.recommend(["v1"], context="US"), "context must be"),
        (lambda model: Recommender.fit("events.csv", Settings(tick=0)), "tick"),
        (lambda model: Recommender.fit("events.csv", Settings(model={"max_links": 5000})), "max_links"),
        (lambda model: model.recommend(["v1"], k=0), "k must be"),
        (lambda model: model.recommend(["v1"] * 20_001), "at most"),
        (lambda model: model.recommend(["v1"], scoring="magic"), "scoring must be"),
        (lambda model: model.explain("v1", "?"), "no available video '\\?'"),
        (lambda model: model.explain("v1", "v2", "nobody"), "no publisher 'nobody'"),
        (lambda model: model.graph("nobody"), "no publisher 'nobody'"),
        (lambda model: Recommender.load("/nonexistent"), "nonexistent"),
    ],
)
def test_a_mistake_is_named(model, ask, cause):
    with pytest.raises(CowatchError, match=cause):
        ask(model)


def test_a_loaded_model_stops_offering_a_video_when_its_window_shuts(tmp_path, monkeypatch):
    engine, closing = learned(crowd("u", 3, "a", "b", "c")), time.time() + 3600
    engine.apply_catalog([CatalogRecord(publisher_id="default", video_id="b", available_until=closing)])
    Recommender(engine).save(tmp_path)
    model = Recommender.load(tmp_path)
    assert ids(model.recommend(["a"])) == ["b", "c"]
    monkeypatch.setattr(time, "time", lambda: closing + 1)
    assert ids(model.recommend(["a"])) == ["c"]


def test_a_model_is_freed_without_the_garbage_collector():
    engine = replayed(browsing(0), tick=600, model={"index": "hnsw"})[0]
    engine.apply_catalog([CatalogRecord(video_id="v1", title="Harbour S01E01")])
    model, tables = Recommender(engine), weakref.ref(engine.memory)
    assert model.recommend(["v1"])
    gc.disable()
    try:
        del engine, model
        assert tables() is None
    finally:
        gc.enable()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_while_another_thread_asks_can_ask_too():
    model, stop = Recommender(learned(browsing(0))), threading.Event()

    def keep_asking():
        while not stop.is_set():
            model.recommend(["v1"])

    asker = threading.Thread(target=keep_asking)
    asker.start()
    try:
        for _ in range(10):
            child = multiprocessing.get_context("fork").Process(target=model.recommend, args=[["v1"]])
            child.start()
            child.join(20)
            child.kill()
            assert child.exitcode == 0
    finally:
        stop.set()
        asker.join()
