import json

import pytest

from stream_app.events import EventDecoder, encode_events, read_events
from stream_app.settings import EventSettings


def as_dicts(batch):
    events = [json.loads(value) for value in encode_events(batch)]
    for event in events:
        del event["cowatch"]
    return events


@pytest.fixture
def write(tmp_path):
    """Writes text or bytes, exactly, and gives the path."""

    def write(content, name="events.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture(scope="session")
def read():
    """The events of a source, as canonical dicts. Other keywords are settings."""

    def read(source, columns=None, delimiter=None, **settings):
        with read_events(source, EventSettings(**settings), columns=columns, delimiter=delimiter) as log:
            return [event for batch in log.batches() for event in as_dicts(batch)]

    return read


@pytest.fixture(scope="session")
def decode():
    """The events in some messages, their positions, and the reasons for the rejected ones, by position."""

    def decode(*messages, now=1_800_000_000, **settings):
        values = [json.dumps(one).encode() if isinstance(one, dict) else one for one in messages]
        batch, rejections, positions = EventDecoder(EventSettings(**settings)).decode(values, now)
        return as_dicts(batch), positions.tolist(), dict(rejections)

    return decode
