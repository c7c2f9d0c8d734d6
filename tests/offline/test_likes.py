from collections import Counter
from itertools import permutations

import numpy as np
import pandas as pd
import pytest

from stream_app.errors import CowatchError
from stream_app.offline import Baskets, co_like_graph, read_likes


def ratings(rows):
    return pd.DataFrame(rows, columns=["userId", "movieId", "rating"])


@pytest.mark.parametrize("block_pairs", [1, 200, 10**6])
def test_co_likes_agree_with_a_loop_over_pairs(monkeypatch, block_pairs):
    monkeypatch.setattr("stream_app.offline.likes.BLOCK_PAIRS", block_pairs)
    rows = np.random.default_rng(0).integers(1, [40, 30, 6], (700, 3)).tolist()  # some rated twice
    pairs = Counter()
    for user in range(40):
        pairs.update(permutations({str(item) for one, item, stars in rows if one == user and stars >= 4}, 2))
    graph = co_like_graph(read_likes(ratings(rows)), min_count=5)
    found = {(graph.labels[a], graph.labels[b]): users for (a, b), users in graph.links.todok().items()}
    assert found == {pair: users for pair, users in pairs.items() if users >= 5} != {}
    assert set(graph.labels) == {a for a, _ in found}


def test_filters_are_judged_on_all_ratings():
    table = ratings(
        [("u", "a", 5), ("u", "b", 4), ("u", "c", 1), ("v", "a", 4), ("v", "b", 1), ("w", "a", 5)]
    )
    assert read_likes(table).by_viewer() == {"u": ["a", "b"], "v": ["a"], "w": ["a"]}
    assert read_likes(table, min_average=2.6, user_ratings=(2, 3)).by_viewer() == {"u": ["a"], "v": ["a"]}
    assert read_likes(table, min_average=2.5, user_ratings=(3, 3)).by_viewer() == {"u": ["a", "b"]}


def test_without_ratings_every_row_is_a_like_in_time_order():
    table = pd.DataFrame({"viewer_id": "u", "video_id": ["a", "b"], "timestamp": [1.6e9, 1.5e9]})
    assert read_likes(table).by_viewer() == {"u": ["b", "a"]}


def test_publishers_are_never_mixed():
    table = pd.DataFrame({"viewer_id": "u", "video_id": ["a", "b"], "publisher_id": ["x", "y"]})
    assert read_likes(table, publisher="y").by_viewer() == {"u": ["b"]}
    with pytest.raises(CowatchError, match="--publisher"):
        read_likes(table)


def test_a_filter_that_leaves_nothing_is_named():
    table = ratings([("u", "a", 4), ("v", "a", 4), ("w", "b", 4), ("x", "b", 4)])
    with pytest.raises(CowatchError, match="--min-rating"):
        read_likes(table, min_rating=5)
    with pytest.raises(CowatchError, match="--user-ratings"):
        read_likes(table, user_ratings=(30, 400))
    for min_count in (2, 3):
        with pytest.raises(CowatchError, match="--min-count"):
            co_like_graph(read_likes(table), min_count)


def test_each_viewer_is_one_shuffled_sentence_an_epoch(monkeypatch):
    monkeypatch.setattr("stream_app.offline.corpora.CHUNK_TOKENS", 7)
    likes = read_likes(ratings([(f"u{size}", item, 5) for size in range(1, 13) for item in range(size)]))
    baskets, random = Baskets(likes, min_count=1), np.random.default_rng(0)
    chunks = [baskets.chunk(index, random) for index in range(baskets.chunks)]
    sentences = [part.tolist() for tokens, offsets in chunks for part in np.split(tokens, offsets[1:-1])]
    assert sorted(map(sorted, sentences)) == [list(range(size)) for size in range(1, 13)]
    assert sentences != list(map(sorted, sentences))
