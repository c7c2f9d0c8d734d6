import math

import numpy as np
import pytest
from scipy import stats

from stream_app.intervals import ratio_of_sums


def clustered_mean(values, viewers):
    _, owners = np.unique(viewers, return_inverse=True)
    return ratio_of_sums(np.bincount(owners, np.asarray(values, float)), np.bincount(owners))


def test_with_one_value_a_viewer_it_is_welchs_test():
    rng = np.random.default_rng(0)
    a, b = rng.normal(0, 1, 12), rng.normal(1, 3, 30)
    difference = clustered_mean(a, range(12)).minus(clustered_mean(b, range(30)))
    welch = stats.ttest_ind(a, b, equal_var=False)
    assert difference.p_value() == pytest.approx(welch.pvalue)
    assert difference.interval(0.9) == pytest.approx(tuple(welch.confidence_interval(0.9)))


def test_intervals_hold_the_truth_as_often_as_they_say_when_viewers_differ():
    rng = np.random.default_rng(1)
    held = naive = 0
    for _ in range(500):
        viewers = np.repeat(np.arange(200), rng.geometric(0.1, 200))
        hits = rng.random(len(viewers)) < rng.beta(1, 3, 200)[viewers]
        low, high = clustered_mean(hits, viewers).interval()
        held += low < 0.25 < high
        low, high = clustered_mean(hits, np.arange(len(hits))).interval()
        naive += low < 0.25 < high
    assert 0.92 < held / 500 < 0.98
    assert naive / 500 < 0.8


def test_too_few_viewers_give_no_interval():
    assert math.isnan(clustered_mean([], []).value)
    alone = ratio_of_sums([3, 0], [4, 0])
    assert alone.value == 0.75
    assert all(map(math.isnan, (*alone.interval(), alone.minus(alone).p_value())))


def test_viewers_who_all_agree_give_an_interval_of_no_width():
    zero = clustered_mean([0, 0, 0], ["a", "b", "c"])
    assert zero.minus(zero).interval() == (0, 0)
    assert zero.minus(zero).p_value() == 1
