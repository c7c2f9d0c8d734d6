import io
import json
import sys
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer

import fastavro
import pytest

from stream_app import CowatchError
from stream_app.events import EventDecoder
from stream_app.settings import EventSettings

MEDIA = {"type": "record", "name": "Media", "fields": [{"name": "id", "type": "long"}]}
PLAY = {
    "type": "record",
    "name": "Play",
    "fields": [
        {"name": "viewer_id", "type": ["null", "string"]},
        {"name": "media", "type": "Media"},
        {"name": "timestamp", "type": {"type": "long", "logicalType": "timestamp-millis"}},
    ],
}
RESOURCES = {
    "/schemas/ids/1": {
        "schema": json.dumps(PLAY),
        "references": [{"name": "Media", "subject": "a/b", "version": 2}],
    },
    "/subjects/a%2Fb/versions/2": {"schema": json.dumps(MEDIA)},
}
EVENT = {"viewer_id": "u", "video_id": "7", "timestamp": 1704067200, "publisher_id": "default"}


def avro(schema_id=1):
    record = {"viewer_id": "u", "media": {"id": 7}, "timestamp": datetime(2024, 1, 1, tzinfo=UTC)}
    fastavro.parse_schema(MEDIA, named := {})
    fastavro.schemaless_writer(body := io.BytesIO(), fastavro.parse_schema(PLAY, named), record)
    return b"\0" + schema_id.to_bytes(4) + body.getvalue()


class Registry(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        allowed = self.headers["Authorization"] == "Basic a2V5OnNlY3JldA=="
        self.send_response(
            self.server.failure or (401 if not allowed else 200 if self.path in RESOURCES else 404)
        )
        self.end_headers()
        if not self.server.failure:
            self.wfile.write(json.dumps(RESOURCES.get(self.path, {"error_code": 40403})).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def registry(monkeypatch):
    monkeypatch.setattr("stream_app.events.messages.avro.PAUSES", (0,))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Registry) as server:
        server.asked, server.failure = [], None
        server.settings = {
            "video_id": "media.id",
            "schema_registry": f"http://127.0.0.1:{server.server_port}",
            "schema_registry_user": "key",
            "schema_registry_password": "secret",
        }
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_avro_and_json_share_a_topic_and_each_schema_is_fetched_once(decode, registry):
    events, positions, rejected = decode(
        avro(), EVENT, avro(9), avro()[:-3], avro(9), avro(), **registry.settings
    )
    assert (events, positions) == ([EVENT] * 3, [0, 1, 5])
    unknown = "the registry has no such Avro schema"
    assert rejected == {2: unknown, 3: "does not fit its Avro schema", 4: unknown}
    assert registry.asked == [*RESOURCES, "/schemas/ids/9"]


@pytest.mark.parametrize("status", [401, 404, 503])
def test_a_registry_that_fails_rejects_no_event(registry, status):
    decoder = EventDecoder(settings := EventSettings(**registry.settings))
    registry.failure = status
    with pytest.raises(CowatchError, match=f"schema registry at .* HTTP {status}") as raised:
        decoder.decode([avro()], 2e9)
    assert "secret" not in f"{raised.value} {settings}"
    registry.failure = None
    assert len(decoder.decode([avro()], 2e9)[0]) == 1


def test_the_missing_extra_is_named(registry, monkeypatch):
    monkeypatch.setitem(sys.modules, "fastavro", None)
    with pytest.raises(CowatchError, match=r"cowatch\[avro\]"):
        EventDecoder(EventSettings(**registry.settings))
