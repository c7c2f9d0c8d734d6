import tempfile
from dataclasses import replace

import numpy as np
import pytest

from stream_app.events import EventBatch, EventLog, encode_events


def unsorted(count, seed):
    random = np.random.default_rng(seed)
    videos = [f'"é\n{seed}-{row}' for row in range(count)]
    return EventBatch(
        ["acme"] * count, ["", "u"] * (count // 2), videos, random.integers(0, 500, count) + 0.1
    )


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    (folder := tmp_path / "it's [x]=1").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def test_a_log_beyond_its_memory_is_sorted_on_disk_to_the_same_order(temporary, monkeypatch):
    monkeypatch.setattr("stream_app.events.files.log.EVENT_BYTES", 2000)
    progress = np.float32([np.nan, 0.1] * 50)
    rich = replace(unsorted(100, 0), progress=progress, autoplay=progress > 0, country=["US"] * 100)
    batches = [unsorted(50_000, 1), rich, unsorted(30_000, 2)]
    events = [pair for batch in batches for pair in zip(batch.timestamp, encode_events(batch), strict=True)]
    expected = [value for _, value in sorted(events, key=lambda pair: pair[0])]
    for memory_mb, on_disk in ((512, False), (128, True)):
        with EventLog(batches, memory_mb=memory_mb, threads=2) as log:
            assert any(temporary.iterdir()) == on_disk
            assert (log.count, log.first, log.last) == (80_100, 0.1, 499.1)
            for _ in range(2):
                assert [value for batch in log.batches() for value in encode_events(batch)] == expected
        assert not any(temporary.iterdir())


def test_a_source_that_fails_leaves_no_files(temporary, monkeypatch):
    monkeypatch.setattr("stream_app.events.files.log.EVENT_BYTES", 2**30)

    def failing():
        yield unsorted(10, 0)
        assert any(temporary.iterdir())
        raise OSError("gone")

    with pytest.raises(OSError, match="gone"):
        EventLog(failing())
    assert not any(temporary.iterdir())
