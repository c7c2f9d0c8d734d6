import pytest

from stream_app.drift import ListChange, compare_lists


def test_drift_is_the_mean_jaccard_distance_of_the_lists_that_both_have():
    before = {"same": ["a", "b"], "turned": ["a", "b"], "half": ["a", "b"], "empty": [], "gone": ["a"]}
    after = {"same": ["a", "b"], "turned": ["b", "a"], "half": ["a", "c"], "empty": [], "x": [], "y": []}
    assert compare_lists(before, after) == ListChange(4, 2, 1, pytest.approx(2 / 3 / 4), 1 / 4)
    assert compare_lists({}, {}) == ListChange(0, 0, 0, 0, 0)
