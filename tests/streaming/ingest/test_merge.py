import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from stream_app.events import EventBatch
from stream_app.model.viewers.hashed import HashedEvents
from stream_app.streaming.ingest.merge import LOOK_AHEAD, Events, Merge

LOGS = st.lists(st.lists(st.integers(0, 300), max_size=80), min_size=1, max_size=4)


def events_of(partition, times, first=0):
    names = [f"{partition}:{first + row}" for row in range(len(times))]
    batch = EventBatch(names, names, names, np.array(times, float))
    return Events(
        HashedEvents.of(batch), np.full(len(times), partition, np.int32), np.arange(len(times)) + first
    )


def merged(logs, random):
    """(time, partition, offset) as released, when the logs come in fetches of any size and order."""
    merge, read, out = Merge(), [0] * len(logs), []
    while backlogged := [partition for partition, log in enumerate(logs) if read[partition] < len(log)]:
        partition, size = random.choice(backlogged), random.randint(1, 40)
        first = read[partition]
        merge.add(events_of(partition, logs[partition][first : first + size], first))
        read[partition] = min(first + size, len(logs[partition]))
        awaited = [each for each in backlogged if read[each] < len(logs[each])]
        while len(due := merge.release(awaited, limit=random.randint(1, 60))):
            places = list(zip(due.partition.tolist(), due.offset.tolist(), strict=True))
            names = [f"{each}:{at}" for each, at in places]
            assert due.batch.videos.decode() == names
            assert [due.batch.publishers[each] for each in due.batch.rows["publisher"]] == names
            times = due.batch.rows["time"].tolist()
            out += [(time, *place) for time, place in zip(times, places, strict=True)]
    assert not merge.heads()
    return out


@given(LOGS, st.randoms())
def test_sorted_partitions_give_the_sorted_log_however_they_are_fetched(logs, random):
    logs = [sorted(log) for log in logs]
    expected = [(time, partition, at) for partition, log in enumerate(logs) for at, time in enumerate(log)]
    assert merged(logs, random) == sorted(expected)


@given(LOGS, st.randoms())
def test_each_partition_keeps_its_order_whatever_its_times(logs, random):
    out = merged(logs, random)
    for partition, log in enumerate(logs):
        assert [at for _, each, at in out if each == partition] == list(range(len(log)))


def test_an_idle_partition_holds_nothing_up():
    merge = Merge()
    merge.add(events_of(0, [5, 6, 7]))
    assert not len(merge.release([1], 1000))
    assert len(merge.release([], 1000)) == 3


def test_one_wrong_timestamp_holds_up_neither_its_partition_nor_the_others():
    for wrong in (1e9, -1e9):
        times = np.arange(100.0)
        times[30] = wrong
        merge = Merge()
        merge.add(Events.join([events_of(0, times), events_of(1, np.arange(100.0))]))
        merge.release([0, 1], 1000)
        assert min(merge.heads().values()) >= 100 - LOOK_AHEAD
