import numpy as np
import pytest

from stream_app.engine import Engine
from stream_app.events import EventBatch
from stream_app.settings import Settings

START = 1_700_000_000.0


@pytest.fixture
def watch():
    """Has new viewers watch those videos in turn, and ticks."""

    def apply(engine, videos="abc", viewers=2, publisher="default"):
        names = [f"viewer-{engine.events}-{number}" for number in range(viewers) for _ in videos]
        times = START + engine.events + np.arange(len(names))
        engine.apply(EventBatch([publisher] * len(names), names, list(videos) * viewers, times))
        engine.tick(float(times[-1]))
        return engine

    return apply


@pytest.fixture
def engine(watch):
    """It has seen 6 events."""
    return watch(Engine(Settings()))


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "state"


@pytest.fixture
def damage(folder):
    """Flips a bit in the arrays of that version, or at that offset."""

    def flip(version, offset=100):
        (path,) = folder.rglob(f"{version}.snapshot")
        data = bytearray(path.read_bytes())
        data[offset] ^= 1
        path.write_bytes(data)

    return flip
