import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from walker_ext.embeddings.walks import OPEN_FILTER, build_bloom_filter, build_choices, walk


def walks_on(weights, starts, length, p=1, q=1, seeds=None, sieved=True):
    graph = csr_array(weights, dtype=np.float32)
    table = build_choices(graph.indptr.astype(np.int64), graph.indices.astype(np.int32), graph.data)
    seeds = np.arange(len(starts)) if seeds is None else seeds
    out = np.full((len(starts), length), -7, np.int32)
    bloom = build_bloom_filter(*table) if sieved else OPEN_FILTER
    walk(*table, np.array(starts, np.int32), np.array(seeds, np.uint64), out, p, q, bloom)
    return out


def random_weights(nodes, density, seed=0):
    random = np.random.default_rng(seed)
    return random.lognormal(size=(nodes, nodes)) * (random.random((nodes, nodes)) < density)


def obvious_step(weights, previous, here, p, q):
    """node2vec's distribution of the next node, from its definition."""
    bias = [
        1 / p if node == previous else 1 if weights[previous, node] else 1 / q for node in range(len(weights))
    ]
    return weights[here] * bias / (weights[here] * bias).sum()


def assert_drawn_from(nodes, chances):
    counts, expected = np.bincount(nodes, minlength=len(chances)), len(nodes) * chances
    assert not counts[chances == 0].any()
    assert (abs(counts - expected) <= 5 * np.sqrt(expected * (1 - chances)) + 3).all()


@given(st.lists(st.floats(1e-30, 1e30) | st.sampled_from([0.1, 1, 3]), min_size=1, max_size=40))
def test_a_first_step_follows_the_weights(row):
    weights = np.zeros((len(row), len(row)))
    weights[0] = row
    assert_drawn_from(walks_on(weights, [0] * 20_000, 2)[:, 1], weights[0] / weights[0].sum())


@pytest.mark.parametrize("density", [0.3, 0.8])
@pytest.mark.parametrize(
    ("p", "q"), [(1, 1), (2, 1), (0.5, 1), (1, 4), (0.25, 0.5), (0.01, 100), (100, 0.01), (100, 100)]
)
def test_later_steps_follow_node2vec(p, q, density):
    weights = random_weights(12, density)
    steps = walks_on(weights, np.arange(120_000) % 12, 4, p, q)[:, 1:]
    steps = steps[steps[:, 2] >= 0]
    assert len(steps) > 50_000
    for previous, here in np.argwhere(weights * weights.any(axis=1)):
        taken = steps[(steps[:, 0] == previous) & (steps[:, 1] == here), 2]
        assert_drawn_from(taken, obvious_step(weights, previous, here, p, q))


@pytest.mark.parametrize("returns", [1, 2, 3])
@pytest.mark.parametrize(("p", "q"), [(0.25, 4), (0.1, 1)])
def test_steps_after_turning_back_follow_node2vec(p, q, returns):
    weights = random_weights(8, 0.8)
    walks = walks_on(weights, np.arange(200_000) % 8, returns + 3, p, q)
    steps = walks[(walks[:, 2:-1] == walks[:, :-3]).all(axis=1), -3:]
    assert len(steps) > 10_000
    for previous, here in np.unique(steps[:, :2], axis=0):
        taken = steps[(steps[:, 0] == previous) & (steps[:, 1] == here), 2]
        assert_drawn_from(taken, obvious_step(weights, previous, here, p, q))


@pytest.mark.parametrize(("p", "q"), [(1, 1), (2, 0.5)])
def test_a_walk_ends_at_a_dead_end(p, q):
    chain = np.eye(3, k=1)
    assert walks_on(chain, [0, 2, 1], 4, p, q).tolist() == [[0, 1, 2, -1], [2, -1, -1, -1], [1, 2, -1, -1]]


def test_the_only_link_is_taken_however_small_its_bias():
    assert walks_on([[0, 1], [1, 0]], [0], 5, p=1e30, q=1e-6).tolist() == [[0, 1, 0, 1, 0]]


@pytest.mark.parametrize(("p", "q"), [(1, 1), (0.3, 3)])
def test_a_walk_depends_only_on_its_own_seed(p, q):
    weights, seeds = random_weights(30, 0.1), np.arange(2000)
    together = walks_on(weights, seeds % 30, 10, p, q, seeds)
    some = seeds[::-3]
    assert (walks_on(weights, some % 30, 10, p, q, some) == together[some]).all()


@pytest.mark.parametrize(("p", "q"), [(0.25, 4), (4, 0.25), (1, 100)])
def test_the_bloom_filter_changes_no_walk(p, q):
    weights, starts = random_weights(60, 0.2), np.arange(2000) % 60
    assert (walks_on(weights, starts, 10, p, q) == walks_on(weights, starts, 10, p, q, sieved=False)).all()


def test_a_start_outside_the_graph_is_refused():
    with pytest.raises(IndexError):
        walks_on(np.eye(2), [2], 3)
