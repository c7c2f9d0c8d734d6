import numpy as np
import pytest

from stream_app.events import CatalogRecord
from stream_app.optional import NO_GENSIM
from stream_app.recommender import Recommender
from stream_app.serving.saved import Standalone

KeyedVectors = pytest.importorskip("gensim.models", reason=NO_GENSIM).KeyedVectors

IDS = [f"s01e{number:02}" for number in range(1, 31)]


@pytest.fixture
def vectors():
    vectors = KeyedVectors(8)
    vectors.add_vectors(IDS, np.random.default_rng(0).normal(size=(len(IDS), 8)))
    for count, video in enumerate(IDS, 1):
        vectors.set_vecattr(video, "count", count)
    return vectors


def test_lists_agree_with_gensim_and_trending_is_by_frequency(serve, vectors):
    client = serve(Standalone(Recommender.of_vectors(vectors)))
    for history in IDS[:1], IDS[:3]:
        ids, cosines = zip(*vectors.most_similar(history, topn=20), strict=True)
        reply = client.get("/v1/recommendations", watched=[*history, "unknown"])
        assert reply.ids == list(ids)
        assert [each["score"] for each in reply.json["neighbors"]] == pytest.approx(
            np.maximum(cosines, 0), abs=1e-4
        )
    assert client.get("/v1/trending", k=3).ids == IDS[:-4:-1]
    cosine = client.get("/v1/explain", video=IDS[0], neighbor=IDS[1]).json["embedding_cosine"]
    assert cosine == pytest.approx(vectors.similarity(IDS[0], IDS[1]), abs=1e-5)


def test_every_read_answers_and_only_for_the_default_publisher(serve, vectors, examples):
    client = serve(Standalone(Recommender.of_vectors(vectors)))
    for (method, path), ask in examples.items():
        if method == "GET":
            assert ask(client, "default").status == 200, path
            assert ask(client, "other").status < 500 and "s01e02" not in ask(client, "other").text
    assert len(client.get("/v1/map").json["points"]) == len(IDS)


def test_the_rules_in_the_file_of_titles_hold(serve, vectors):
    records = [
        CatalogRecord(video_id="s01e30", title="Pulled", available=False),
        CatalogRecord(video_id="s01e29", countries=("US",)),
        CatalogRecord(video_id="s01e28", tags=("Drama",)),
    ]
    client = serve(Standalone(Recommender.of_vectors(vectors, records)))
    assert client.get("/v1/trending", k=1).ids == client.get("/v1/trending", tag="drama").ids == ["s01e28"]
    assert client.get("/v1/trending", k=2, country="us", exclude_tag="drama").ids == ["s01e29", "s01e27"]
    assert client.get("/v1/search", q="pulled").ids == []
    assert client.get("/v1/up-next", video="s01e30").ids == client.get("/v1/trending").ids
