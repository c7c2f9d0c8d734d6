"""The ranking kernels beside slow twins in numpy."""

import numpy as np
import pytest

from stream_app.model.ranking.ranker import workspace
from tests.engine.plays import START, batch, browsing, engine_with, learned, links, replayed
from walker_ext.embeddings import nearest
from walker_ext.ranking import ranker as ranking
from walker_ext.state.tables import PICK, Kind, PublisherRow, VideoRow

UNITS = 16
CHANNELS = {"next": 1, "before": 0.5, "later": 0.5, "earlier": 0.3}
HALF_LIVES = ("15 minutes", "1 day", "1 year")
COUNTS, MIXES = slice(1, 13), slice(13, 16)


@pytest.fixture
def engine():
    return replayed(browsing(0), tick=600)[0]


def slot_of(engine, video):
    return int(engine.videos.find("default", [video])[0])


def rank(engine, video, k=20):
    """The picks, and by candidate the features."""
    memory, picks = workspace(engine.memory), np.empty((1, k), PICK)
    source, length = np.array([slot_of(engine, video)], np.int32), np.empty(1, np.int32)
    ranking.rank_lists(engine.memory.tables, memory, Kind.UP_NEXT_LIST, source, picks, length)
    return picks[0, : length[0]], ranking.last_features(memory)


def network(engine):
    """The weights, their squared gradients and their averages."""
    row = engine.memory.read_row(0, PublisherRow.LIST_NETWORK)
    return row.view(np.float32).astype(float).reshape(3, -1)


def chances(weights, features):
    inputs = features.shape[1]
    layer, biases, outputs, linear = np.split(weights, np.cumsum([inputs * UNITS, UNITS, UNITS]))
    scores = features @ linear + np.maximum(features @ layer.reshape(inputs, UNITS) + biases, 0) @ outputs
    return np.exp(scores) / np.exp(scores).sum()


@pytest.mark.parametrize("video", ["v0", "v17", "v140"])
def test_a_list_is_the_best_candidates_by_the_averaged_network(engine, video):
    picks, features = rank(engine, video)
    expected = dict(zip(features, chances(network(engine)[2], np.array([*features.values()])), strict=True))
    assert picks["score"] == pytest.approx([expected[slot] for slot in picks["video"]], rel=1e-3)
    assert picks["score"] == pytest.approx(sorted(expected.values(), reverse=True)[:20], rel=1e-3)


def test_a_lesson_is_one_adagrad_step_on_the_softmax_loss(engine):
    _, by_candidate = rank(engine, "v17")
    features, target = np.array([*by_candidate.values()]), list(by_candidate).index(slot_of(engine, "v19"))
    weights, squares, averages = network(engine)
    engine.apply(batch([("new", "v17", 80_000), ("new", "v19", 80_001)]))
    engine.flush()

    def loss(at):
        return -np.log(chances(at, features)[target])

    gradient = np.array(
        [(loss(weights + step) - loss(weights - step)) / 2e-6 for step in 1e-6 * np.eye(len(weights))]
    )
    squares = 0.9999 * squares + gradient**2
    stepped = weights - 0.1 * gradient / np.sqrt(squares + 10)
    assert np.abs(stepped - weights).max() > 1e-3
    np.testing.assert_allclose(
        network(engine), [stepped, squares, averages + 0.005 * (stepped - averages)], 1e-4, 1e-5
    )


def test_link_features_are_the_graphs_counts_and_their_shares_of_the_row():
    engine = learned(
        browsing(1), engine_with(model={"scoring": "counts"})
    )  # whose features stay uncompressed
    _, features = rank(engine, "v3")
    tables = [[links(engine, half_life=life, channel=channel) for channel in CHANNELS] for life in HALF_LIVES]
    others = engine.videos.names(engine.videos.members("default"))
    counts = np.array(
        [[[table.get(("v3", b), 0) for table in by_channel] for by_channel in tables] for b in others]
    )
    # Slow counts are read as of the start of the row's epoch.
    counts[:, 2] *= 2 ** ((START + 3999 * 20) % 28800 / (365 * 86400))
    weighted = counts @ list(CHANNELS.values())
    mixes = weighted / (weighted.sum(axis=0) + 10)
    rows = [others.index(name) for name in engine.videos.names(np.array([*features], np.int32))]
    found = np.array([*features.values()])
    np.testing.assert_allclose(found[:, COUNTS], counts[rows].reshape(len(rows), -1), 2e-3, 1e-9)
    np.testing.assert_allclose(found[:, MIXES], mixes[rows], 2e-3, 1e-9)
    assert set(np.argsort(-mixes.mean(axis=1))[:30]) <= set(rows)

    strongest = engine.memory.read_weights(slot_of(engine, "v3"), VideoRow.TOP)
    assert list(strongest.values()) == pytest.approx(np.sort(mixes.mean(axis=1))[::-1][:16], rel=2e-3)


def best_by_embedding(engine, sources):
    arrays, members = engine.memory.arrays, engine.videos.members("default")
    scores = arrays["inputs"][sources] @ arrays["outputs"][members].T + arrays["biases"][members]
    scores[sources[:, None] == members] = -np.inf
    return members[np.argsort(-scores)[:, : nearest.NEAR_WIDTH]]


@pytest.mark.parametrize(("index", "least"), [("exact", 1), ("hnsw", 0.9)])
def test_search_finds_the_best_by_directional_score(index, least):
    engine = replayed(browsing(2), tick=600, model={"index": index})[0]
    sources = engine.videos.members("default")
    engine.indexes.search(*((sources, sources[:0]) if index == "exact" else (sources[:0], sources)))
    found = engine.memory.read_rows(sources, VideoRow.NEAR)[0].reshape(len(sources), -1)
    assert (
        np.mean([np.isin(*pair) for pair in zip(best_by_embedding(engine, sources), found, strict=True)])
        >= least
    )
