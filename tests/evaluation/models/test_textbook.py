import numpy as np
import pytest

from stream_app.evaluation.models.textbook import Textbook
from stream_app.evaluation.protocols.plays import Plays
from stream_app.events import EventBatch


def tastes(events, videos=6):
    """Each publisher's viewers keep to one of two tastes. Both publishers use the same ids."""
    random = np.random.default_rng(0)
    viewer = random.integers(40, size=events)
    video = [f"{'ab'[n % 2]}{random.integers(videos)}" for n in viewer]
    publisher = [f"p{n // 20}" for n in viewer]
    return Plays.read([EventBatch(publisher, [f"u{n}" for n in viewer], video, np.arange(events) * 1.0)])


@pytest.mark.gensim
def test_the_recipe_finds_each_taste_within_its_publisher():
    plays = tastes(1500)
    chunks = list(Textbook(plays).publish(tick=100, half_life=np.inf, k=3))
    last = {v: row for chunk in chunks for v, row in zip(chunk.video, chunk.neighbors, strict=True)}
    assert len(last) == 24
    for video, neighbors in last.items():
        publisher, name = plays.videos.keys[video]
        assert video not in neighbors
        assert {(plays.videos.keys[n][0], plays.videos.keys[n][1][0]) for n in neighbors} == {
            (publisher, name[0])
        }


def test_a_tick_is_made_coarser_only_where_it_would_cost_too_much():
    assert Textbook(tastes(200)).affordable_tick(1) == 1
    assert Textbook(tastes(20_000)).affordable_tick(1) == 300
    assert Textbook(tastes(20_000)).affordable_tick(5000) == 5000
