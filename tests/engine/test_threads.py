import pytest

from stream_app.storage import Store, load_shards
from tests.engine.plays import DAY, browsing, links, replayed

BUSY = browsing(0, events=30_000, videos=1500, viewers=2000)  # ticks large enough to be shared


def hit_rate(engine):
    return engine.stats().hits / engine.stats().predictions


@pytest.mark.parametrize("index", ["exact", "hnsw"])
def test_threads_learn_the_same_graph_and_lists_as_good(index):
    one, three = (replayed(BUSY, tick=DAY / 2, threads=n, model={"index": index})[0] for n in (1, 3))
    assert links(three) == links(one)
    assert hit_rate(three) == pytest.approx(hit_rate(one), rel=0.01)


def test_threads_that_learn_nothing_publish_the_very_same_lists():
    counting = {"tick": DAY, "model": {"scoring": "counts"}, "embeddings": {"trainer": "none"}}
    assert replayed(BUSY, threads=3, **counting)[1] == replayed(BUSY, **counting)[1]


def test_a_forked_snapshot_holds_the_index_that_two_threads_built(tmp_path):
    engine = replayed(BUSY, tick=30 * DAY, threads=2, model={"index": "hnsw"})[0]
    store = Store(tmp_path, 0, engine.settings.snapshots)
    with store.lock():
        store.begin_save(engine, {}).wait()
    (saved,) = load_shards(tmp_path)
    (index,) = saved.indexes.approximate.values()
    assert len(index) == (saved.memory.used("videos")["label"] > 0).sum() > 100
