import io
import json
import uuid
from datetime import UTC, datetime, timedelta

import fastavro
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_app.events.messages.avro import compile_schema
from walker_ext.text.avro import OUT_OF_RANGE

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
LONGS = st.integers(-(2**63), 2**63 - 1)
FIELDS = {
    "null": ("null", st.none()),
    "boolean": ("boolean", st.booleans()),
    "int": ("int", st.integers(-(2**31), 2**31 - 1)),
    "long": ({"type": "long"}, LONGS),
    "float": ("float", st.floats(width=32, allow_nan=False)),
    "double": ("double", st.floats(allow_nan=False)),
    "bytes": ("bytes", st.binary(max_size=4)),
    "string": ("string", st.text(max_size=4)),
    "fixed": ({"type": "fixed", "name": "Two", "size": 2}, st.binary(min_size=2, max_size=2)),
    "again": ("Two", st.binary(min_size=2, max_size=2)),
    "enum": ({"type": "enum", "name": "Letter", "symbols": ["A", "B"]}, st.sampled_from("AB")),
    "array": ({"type": "array", "items": ["null", "long"]}, st.lists(st.none() | LONGS, max_size=3)),
    "map": ({"type": "map", "values": "long"}, st.dictionaries(st.text(max_size=2), LONGS, max_size=3)),
    "time": ({"type": "long", "logicalType": "timestamp-micros"}, st.integers(-(10**16), 10**17)),
    "decimal": (
        {"type": "bytes", "logicalType": "decimal", "precision": 6, "scale": 2},
        st.decimals(-999, 999, places=2),
    ),
}
SCHEMA = {
    "type": "record",
    "name": "All",
    "namespace": "tv",
    "fields": [{"name": name, "type": kind} for name, (kind, _) in FIELDS.items()]
    + [{"name": "next", "type": ["null", "All"]}],
}
OURS, THEIRS = compile_schema(json.dumps(SCHEMA)), fastavro.parse_schema(SCHEMA)
VALUES = {name: values for name, (_, values) in FIELDS.items()}
RECORDS = st.fixed_dictionaries(
    VALUES | {"next": st.none() | st.fixed_dictionaries(VALUES | {"next": st.none()})}
)


def written(schema, *values):
    body = io.BytesIO()
    for value in values:
        fastavro.schemaless_writer(body, schema, value)
    return body.getvalue()


def read(schema, message):
    return compile_schema(json.dumps(schema)).read(message, 0)


@settings(max_examples=40)
@given(RECORDS, st.data())
def test_a_message_is_read_as_fastavro_reads_it_and_a_damaged_one_harms_nothing(record, data):
    message = written(THEIRS, record)
    assert OURS.read(b"head" + message, 4) == fastavro.schemaless_reader(io.BytesIO(message), THEIRS)
    at = data.draw(st.integers(0, len(message) - 1))
    with pytest.raises(ValueError):
        OURS.read(message[:at], 0)
    try:
        damaged = OURS.read(message[:at] + data.draw(st.binary(max_size=12)) + message[at + 1 :], 0)
    except ValueError:
        return
    assert damaged.keys() == record.keys()


@pytest.mark.parametrize(
    ("logical", "count", "expected"),
    [
        ("date", 19_723, datetime(2024, 1, 1, tzinfo=UTC)),
        ("timestamp-millis", -1, EPOCH - timedelta(milliseconds=1)),
        ("local-timestamp-nanos", 1_000_002_999, EPOCH + timedelta(seconds=1, microseconds=2)),
        ("timestamp-millis", 2**63 - 1, OUT_OF_RANGE),
        ("timestamp-micros", -(2**63), OUT_OF_RANGE),
        ("something-new", 7, 7),
    ],
)
def test_a_time_is_read_in_its_unit(logical, count, expected):
    assert read({"type": "long", "logicalType": logical}, written("long", count)) == expected


def test_a_fixed_uuid_is_read():
    schema, one = {"type": "fixed", "name": "Id", "size": 16, "logicalType": "uuid"}, uuid.UUID(int=7)
    assert read(schema, one.bytes) == one


def test_an_array_may_come_in_blocks_that_give_their_size():
    assert read({"type": "array", "items": "long"}, written("long", -2, 2, 7, 8, 1, 9, 0)) == [7, 8, 9]


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ({"type": "array", "items": "null"}, written("long", 2**40, 0)),
        ({"type": "array", "items": "null"}, written("long", -(2**63), 0)),
        ({"type": "array", "items": "null"}, written("long", 4000) * 50 + b"\0"),
        ({"type": "record", "name": "Loop", "fields": [{"name": "next", "type": "Loop"}]}, b""),
        ("string", written("long", -5)),
        ("long", b"\xff" * 11),
    ],
)
def test_a_short_message_cannot_ask_for_much(schema, message):
    with pytest.raises(ValueError):
        read(schema, message)
