import tracemalloc
from pickle import PicklingError

import networkx as nx
import numpy as np
import pytest
from scipy import sparse

from stream_app.errors import CowatchError
from stream_app.offline import Walks, embed, load_model, load_vectors, read_graph, save_model
from stream_app.optional import NO_GENSIM

Word2Vec = pytest.importorskip("gensim.models", reason=NO_GENSIM).Word2Vec


def two_clubs(size=10):
    return nx.barbell_graph(size, 0)


def assert_clubs_apart(vectors, size=10):
    for node in range(2 * size):
        nearest = vectors.most_similar(str(node), topn=3)
        assert {int(other) // size for other, _ in nearest} == {node // size}


@pytest.mark.parametrize("options", [{}, {"p": 2, "q": 0.5, "embedding_size": 10}, {"window_size": 100}])
def test_communities_are_found(options):
    model = embed(two_clubs(), **options)
    assert model.wv.vectors.shape == (20, options.get("embedding_size", 200))
    assert_clubs_apart(model.wv)


@pytest.mark.parametrize("workers", [1, 2])
def test_a_long_run_on_a_small_graph_leaves_outputs_that_tell_links_apart(workers):
    model = embed(two_clubs(), num_walks=2000, epochs=1, embedding_size=20, workers=workers)
    assert_clubs_apart(model.wv)
    scores = model.wv.vectors @ model.syn1neg.T
    assert scores[:9, :9].min() > scores[:9, 11:].max()


def test_a_short_run_finds_communities():
    graph = nx.planted_partition_graph(20, 250, 0.03, 0.0005, seed=0)
    vectors = embed(graph, num_walks=4, epochs=1, embedding_size=64, workers=1).wv
    nearest = [vectors.most_similar(str(node), topn=1)[0][0] for node in range(0, 5000, 10)]
    assert np.mean(np.int32(nearest) // 250 == np.arange(0, 5000, 10) // 250) > 0.5


@pytest.mark.parametrize("window", [1, 5, 100])
@pytest.mark.parametrize("graph", [nx.path_graph(2), nx.star_graph(3000), nx.complete_graph(30)], ids=str)
def test_the_long_steps_of_a_short_run_do_not_diverge(graph, window):
    for length in (10, 200):
        vectors = embed(graph, walk_length=length, window_size=window, epochs=1, embedding_size=16).wv.vectors
        assert abs(vectors).max() < 10


def test_one_worker_and_one_seed_give_the_same_vectors():
    first, again, other = (embed(two_clubs(), workers=1, seed=seed).wv.vectors for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()


@pytest.mark.parametrize("links", [[], [("a", "end")], [("a", "a")], [("a", "b"), ("b", "a")]])
def test_every_node_gets_a_finite_vector_and_no_padding_does(links):
    graph = nx.DiGraph(links)
    graph.add_node("alone")
    vectors = embed(graph, p=2, q=3).wv
    assert vectors.index_to_key == list(graph)
    assert 0 < abs(vectors.vectors).max(axis=1).min() <= abs(vectors.vectors).max() < 10


def test_weights_of_any_size_keep_their_proportions():
    walks = Walks(read_graph(np.array([[0, 1e300, 3e300], [1e-300, 0, 3e-300], [0, 0, 0]])), 4000, 2)
    steps = walks.walks(0, np.random.default_rng(0))
    for node in (0, 1):
        assert (steps[steps[:, 0] == node, 1] == 2).mean() == pytest.approx(0.75, abs=0.03)


@pytest.mark.parametrize(("p", "q"), [(2, 0.5), (0.25, 4)])
def test_a_hub_with_a_million_links_takes_memory_linear_in_the_graph(p, q):
    leaves = np.arange(1, 1_000_001)
    star = sparse.csr_array((np.ones(len(leaves)), (0 * leaves, leaves)), shape=(len(leaves) + 1,) * 2)
    graph = read_graph(star, undirected=True)
    tracemalloc.start()
    walks = Walks(graph, 1, 10, p, q).walks(0, np.random.default_rng(0))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 50 * graph.links.nnz
    assert ((walks[:, 1:] == 0) != (walks[:, :-1] == 0)).all()


@pytest.mark.parametrize("name", ["model", "model.gz", "model.xz"])
def test_gensim_goes_on_training_a_saved_model(tmp_path, name):
    save_model(embed(two_clubs(), embedding_size=20), tmp_path / name)
    assert [path.name for path in tmp_path.iterdir()] == [name]
    model = Word2Vec.load(str(tmp_path / name))
    before = model.wv["0"].copy()
    model.train([["0", "1", "2"]], total_examples=1, epochs=5)
    assert (model.wv["0"] != before).any()
    sentences = [["new", "1", "2", "new", "3", "4"]] * 200
    model.build_vocab(sentences, update=True)
    model.train(sentences, total_examples=len(sentences), epochs=5)
    assert int(model.wv.most_similar("new")[0][0]) < 10


def test_training_goes_on_from_a_model_with_new_nodes():
    earlier = embed(two_clubs(), embedding_size=20)
    before = earlier.wv.vectors.copy()
    later = embed(nx.complete_graph(["new", 1, 2, 3]), model=earlier, epochs=20)
    assert set(later.wv.index_to_key) == {"new", *earlier.wv.index_to_key}
    assert int(later.wv.most_similar("new")[0][0]) < 10
    assert (later.wv["15"] == earlier.wv["15"]).all()
    assert (later.wv["1"] != earlier.wv["1"]).any()
    assert (earlier.wv.vectors == before).all()


@pytest.mark.parametrize("options", [{"sg": 1}, {"hs": 1, "negative": 0}])
def test_training_goes_on_from_a_model_that_gensim_made(tmp_path, options):
    Word2Vec([["0", "word"]], vector_size=12, min_count=1, **options).save(str(tmp_path / "model"))
    vectors = embed(two_clubs(), model=tmp_path / "model").wv
    assert vectors.vectors.shape == (21, 12)
    assert_clubs_apart(vectors.vectors_for_all(map(str, range(20))))


def test_word2vec_text_holds_the_vectors_but_cannot_be_trained_on(tmp_path):
    model = embed(two_clubs(), embedding_size=5)
    save_model(model, tmp_path / "text", "word2vec")
    assert (load_vectors(tmp_path / "text")[model.wv.index_to_key] == model.wv.vectors).all()
    with pytest.raises(CowatchError, match="only vectors"):
        load_model(tmp_path / "text")
    with pytest.raises(CowatchError, match="'a b'"):
        save_model(embed(nx.Graph([("a b", "c")])), tmp_path / "text", "word2vec")


def test_a_failed_save_leaves_the_old_model(tmp_path):
    model = embed(two_clubs())
    save_model(model, tmp_path / "model")
    model.comment = lambda: "cannot be pickled"
    with pytest.raises((AttributeError, PicklingError)):
        save_model(model, tmp_path / "model")
    assert_clubs_apart(load_vectors(tmp_path / "model"))
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize(
    "options",
    [
        {"p": 0},
        {"q": np.nan},
        {"num_walks": 0},
        {"walk_length": 10**9},
        {"embedding_size": 10**9},
        {"epochs": 0},
    ],
)
def test_senseless_settings_are_refused(options):
    with pytest.raises(CowatchError):
        embed(two_clubs(), **options)
