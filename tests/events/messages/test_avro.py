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
LIKE = {"type": "record", "name": "Like", "namespace": "tv", "fields": [*PLAY["fields"][::2]]}
LIKE["fields"] += [{"name": "video_id", "type": "string"}, {"name": "type", "type": "string"}]
SLOPPY = {
    "type": "record",
    "name": "Sloppy",
    "fields": [
        {"name": "viewer_id", "type": "string", "default": None},
        {"name": "video_id", "type": ["null", "long"], "default": "none"},
        {"name": "timestamp", "type": {"type": "long", "logicalType": "timestamp-nanos"}},
        {"name": "expires", "type": {"type": "long", "logicalType": "timestamp-millis"}},
    ],
}


def stored(schema, **references):
    named = [{"name": name, "subject": subject, "version": 2} for name, subject in references.items()]
    return {"schema": json.dumps(schema), "references": named}


RESOURCES = {
    "/schemas/ids/1": stored(PLAY, Media="a/b"),
    "/subjects/a%2Fb/versions/2": stored(MEDIA),
    "/schemas/ids/2": stored(["Play", "tv.Like"], Play="play", Like="like"),
    "/subjects/play/versions/2": stored(PLAY, Media="a/b"),
    "/subjects/like/versions/2": stored(LIKE),
    "/schemas/ids/3": stored(SLOPPY),
    "/schemas/ids/4": {"schemaType": "JSON", "schema": '{"type": "object"}'},
    "/schemas/ids/5": {"schemaType": "PROTOBUF", "schema": 'syntax = "proto3";'},
    "/schemas/ids/6": stored(
        {"type": "record", "name": "Broken", "fields": [{"name": "a", "type": "Nothing"}]}
    ),
    "/schemas/ids/7": stored(PLAY, Media="deleted"),
    "/schemas/ids/8": {"schema": "{not json"},
}
REFUSED = {"/schemas/ids/403": 403, "/schemas/ids/422": 422, "/schemas/ids/500": 500}
EVENT = {"viewer_id": "u", "video_id": "7", "timestamp": 1704067200, "publisher_id": "default"}


def avro(schema_id=1):
    record = {"viewer_id": "u", "media": {"id": 7}, "timestamp": datetime(2024, 1, 1, tzinfo=UTC)}
    fastavro.parse_schema(MEDIA, named := {})
    fastavro.schemaless_writer(body := io.BytesIO(), fastavro.parse_schema(PLAY, named), record)
    return b"\0" + schema_id.to_bytes(4) + body.getvalue()


def framed(schema_id, *values):
    """Each value is written as a long or a string, and a record is no more than its fields in a row."""
    body = io.BytesIO()
    for value in values:
        fastavro.schemaless_writer(body, "string" if isinstance(value, str) else "long", value)
    return b"\0" + schema_id.to_bytes(4) + body.getvalue()


class Registry(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(path := self.path.partition("?")[0])
        if self.server.failure:
            status, body = self.server.failure
        elif self.headers["Authorization"] != "Basic a2V5OnNlY3JldA==":
            status, body = 401, {"error_code": 401}
        elif path in RESOURCES:
            status, body = 200, RESOURCES[path]
        elif path in REFUSED or int(path.rpartition("/")[2]) not in range(2**31):
            status, body = (code := REFUSED.get(path, 404)), {"error_code": code}
        else:
            status, body = 404, {"error_code": 40403}
        self.send_response(status)
        self.end_headers()
        self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def registry(monkeypatch):
    monkeypatch.setattr("stream_app.events.messages.registry.RETRIES", 0)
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
    assert registry.asked == [*list(RESOURCES)[:2], "/schemas/ids/9"]


@pytest.mark.parametrize(
    ("message", "event"),
    [
        (framed(2, 0, 1, "u", 7, 1704067200_000), EVENT),
        (framed(2, 1, 1, "u", 1704067200_000, "7", "like"), EVENT | {"type": "like"}),
        (framed(3, "u", 1, 7, 1704067200_250_000_000, 2**63 - 1), EVENT | {"timestamp": 1704067200.25}),
        (framed(4) + json.dumps(EVENT).encode(), EVENT),
    ],
    ids=[
        "union of references",
        "feedback",
        "sloppy defaults, nanoseconds and a time out of range",
        "JSON Schema",
    ],
)
def test_what_registries_accept_is_read(decode, registry, message, event):
    assert decode(message, **registry.settings) == ([event], [0], {})


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (avro(2**31 + 1), "the registry has no such Avro schema"),
        (b"\0\0", "the registry has no such Avro schema"),
        (avro(5), "Protobuf is not read: send JSON or Avro"),
        (avro(6), "its schema is not valid Avro"),
        (avro(7), "the registry has no such Avro schema"),
        (avro(8), "its schema is not valid Avro"),
        *((avro(code), "the registry works, but does not give this schema") for code in REFUSED.values()),
        (framed(1, 1, "u", 7, 2**62), "timestamp is unreadable"),
        (framed(4) + b"junk", "not JSON"),
    ],
)
def test_no_message_holds_up_the_others(decode, registry, message, reason):
    assert decode(message, avro(), **registry.settings) == ([EVENT], [1], {0: reason})


@pytest.mark.parametrize(
    "failure", [*((status, "") for status in (401, 403, 404, 429, 500, 503)), (200, "<html>"), (200, {})]
)
def test_a_registry_that_fails_rejects_no_event(registry, failure):
    decoder = EventDecoder(settings := EventSettings(**registry.settings))
    registry.failure = failure
    with pytest.raises(CowatchError, match=r"the schema registry at \S+ failed") as raised:
        decoder.decode([avro()], 2e9)
    assert "secret" not in f"{raised.value} {settings}"
    registry.failure = None
    assert len(decoder.decode([avro()], 2e9)[0]) == 1


def test_a_registry_that_is_gone_rejects_no_event(registry):
    decoder = EventDecoder(EventSettings(**registry.settings))
    registry.shutdown()
    registry.server_close()
    with pytest.raises(CowatchError, match=r"the schema registry at \S+ failed"):
        decoder.decode([avro()], 2e9)


@pytest.mark.parametrize("missing", ["fastavro", "confluent_kafka.schema_registry"])
def test_the_missing_extra_is_named(registry, monkeypatch, missing):
    monkeypatch.setitem(sys.modules, missing, None)
    for module in ("avro", "registry"):
        monkeypatch.delitem(sys.modules, f"stream_app.events.messages.{module}")
    with pytest.raises(CowatchError, match=r"cowatch\[avro\]"):
        EventDecoder(EventSettings(**registry.settings))
