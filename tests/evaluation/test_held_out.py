import numpy as np
import pytest

from stream_app import CowatchError
from stream_app.evaluation.held_out import HeldOut


def fans(viewers=200):
    """Each viewer likes all 15 items of one of 8 tastes, in an order of their own."""
    random = np.random.default_rng(0)
    return {f"u{n}": [f"{n % 8}-{item}" for item in random.permutation(15)] for n in range(viewers)}


def same_taste(given):
    return [f"{given[0][0]}-{item}" for item in range(15)]


def test_held_out_viewers_are_not_trained_on_and_show_only_their_first_ten():
    liked = {"nobody": []} | fans()
    held, shown = HeldOut(liked), []
    held.score(lambda given: shown.append(given) or [])
    assert len(held.viewers) == 40
    assert set(held.training) == set(liked) - set(held.viewers)
    assert shown == [liked[viewer][:10] for viewer in held.viewers]


def test_a_recommender_that_knows_the_taste_finds_all_five_other_items():
    figures = HeldOut(fans()).score(same_taste, k=10)
    values = [figures[name].value for name in ("hit_rate", "mrr", "ndcg", "recall", "precision")]
    assert values == pytest.approx([1, 1, 1, 1, 0.5])


def test_an_item_named_twice_counts_once():
    figures = HeldOut(fans()).score(lambda given: [i for i in same_taste(given) if i not in given][:1] * 5)
    assert figures["recall"].value == pytest.approx(1 / 5)


def test_popularity_finds_the_item_that_everyone_likes():
    held = HeldOut({viewer: [*items, "hit"] for viewer, items in fans().items()})
    assert held.score_popular(k=1)["precision"].value == 1


def test_too_few_viewers_are_refused():
    with pytest.raises(CowatchError, match="too short to judge"):
        HeldOut(fans(20))
