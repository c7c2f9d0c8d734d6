"""From an Avro schema's text to the type that reads its messages."""

from collections.abc import Iterable
from decimal import Decimal
from functools import partial
from typing import Any
from uuid import UUID

import fastavro
import msgspec

from stream_app.events.times import DAY
from walker_ext.text.avro import AvroKind, AvroType

MAX_DECIMAL_BYTES = 64  # far more than any database writes; longer ones would take quadratic time

_KINDS = {kind.name.removeprefix("AVRO_").lower(): kind for kind in AvroKind}
_KINDS |= {"int": AvroKind.AVRO_LONG, "error": AvroKind.AVRO_RECORD}
# The logical types that are times, with their units in a day. A local time is taken for UTC.
_PER_DAY = {"date": 1} | {
    f"{local}timestamp-{unit}": DAY * per_second
    for local in ("", "local-")
    for unit, per_second in (("millis", 10**3), ("micros", 10**6), ("nanos", 10**9))
}


def compile_schema(text: str, references: Iterable[str] = ()) -> AvroType:
    """`references` are the schemas that it names, each after those that it names itself.

    A ValueError if any of them is no schema.
    """
    named: dict[str, Any] = {}
    try:
        for each in (*references, text):
            schema = fastavro.parse_schema(_without_defaults(msgspec.json.decode(each)), named)
        return _compile(schema, named, {})
    except Exception as error:  # fastavro raises a dozen kinds for a malformed schema
        raise ValueError(repr(error)) from error


def _without_defaults(schema: Any) -> Any:
    """Only a reader with another schema needs them, and registries accept some that do not fit their type."""
    if isinstance(schema, dict):
        return {key: _without_defaults(inner) for key, inner in schema.items() if key != "default"}
    return list(map(_without_defaults, schema)) if isinstance(schema, list) else schema


def _compile(schema: Any, named: dict[str, Any], compiled: dict[str, AvroType]) -> AvroType:
    if isinstance(schema, str):
        schema = named.get(schema, {"type": schema})
    elif isinstance(schema, list):
        schema = {"type": "union", "branches": schema}
    kind, logical = _KINDS[schema["type"]], schema.get("logicalType")
    if kind == AvroKind.AVRO_RECORD and schema["name"] in compiled:
        return compiled[schema["name"]]
    convert: Any = _to_uuid if logical == "uuid" else None
    if logical == "decimal":
        convert = partial(_to_decimal, scale=schema.get("scale", 0))
    size = schema["size"] if kind == AvroKind.AVRO_FIXED else 0
    result = AvroType(kind, size=size, per_day=_PER_DAY.get(logical, 0), convert=convert)
    inner = []
    match kind:
        case AvroKind.AVRO_RECORD:
            compiled[schema["name"]] = result
            result.names.extend(field["name"] for field in schema["fields"])
            inner = [field["type"] for field in schema["fields"]]
        case AvroKind.AVRO_ENUM:
            result.names.extend(schema["symbols"])
        case AvroKind.AVRO_UNION:
            inner = schema["branches"]
        case AvroKind.AVRO_ARRAY | AvroKind.AVRO_MAP:
            inner = [schema["items" if kind == AvroKind.AVRO_ARRAY else "values"]]
    result.children.extend(_compile(each, named, compiled) for each in inner)
    return result


def _to_decimal(raw: bytes, scale: int) -> Decimal | None:
    return Decimal(f"{int.from_bytes(raw, signed=True)}e{-scale}") if len(raw) <= MAX_DECIMAL_BYTES else None


def _to_uuid(raw: bytes) -> UUID | bytes:
    return UUID(bytes=raw) if len(raw) == 16 else raw
