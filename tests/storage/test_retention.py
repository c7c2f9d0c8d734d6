from itertools import pairwise

import pytest

from stream_app.settings import SnapshotSettings
from stream_app.storage import Snapshot
from stream_app.storage._retention import worth_keeping

HOUR = 3600


def history(times, settings):
    """The times kept after each save."""
    kept = []
    for version, time in enumerate(times):
        kept = worth_keeping([*kept, Snapshot(str(version), time, 0, {}, {})], settings)
        yield [snapshot.time for snapshot in kept]


def test_by_default_any_moment_of_the_last_day_has_a_snapshot_not_long_before_it():
    for kept in history(range(0, 100 * HOUR, 60), SnapshotSettings()):
        ages = [kept[-1] - time for time in kept]
        assert len(kept) <= 12
        assert min(kept[-1], 24 * HOUR) <= ages[0] <= 60 * HOUR
        assert all(older <= 3.5 * newer + 300 for older, newer in pairwise(ages))


@pytest.mark.parametrize("keep", [2, 3, 12])
@pytest.mark.parametrize("times", [range(30), range(30, 0, -1), [5] * 30, [10**n for n in range(11)]])
def test_the_last_two_stay_whatever_the_clock_does(keep, times):
    for count, kept in enumerate(history(times, SnapshotSettings(keep=keep)), 1):
        assert len(kept) <= keep
        assert kept[-2:] == list(times[:count][-2:])


@pytest.mark.parametrize("keep", [2, 12])
def test_the_last_snapshot_of_an_earlier_format_stays_for_keep_hours(keep):
    kept, upgrade = [], 10 * HOUR
    for time in range(0, 100 * HOUR, 300):
        new = Snapshot(str(time), time, 0, {}, {}, format=1 if time <= upgrade else 2)
        kept = worth_keeping([*kept, new], SnapshotSettings(keep=keep))
        assert len(kept) <= keep + 1
        if upgrade <= time <= upgrade + 24 * HOUR:
            assert upgrade in [snapshot.time for snapshot in kept]
    assert {snapshot.format for snapshot in kept} == {2}
