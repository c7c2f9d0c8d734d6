"""Messages in a schema registry's wire format: a zero byte, the schema's id, and Avro or JSON.

What is wrong with one message or one schema rejects the message. A registry that is down is an error instead,
so that the caller waits for it and no event is lost.
"""

import logging
import ssl
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import msgspec
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient, SchemaRegistryError

from stream_app.errors import CowatchError
from stream_app.events.messages.avro import compile_schema
from stream_app.events.report import printable
from stream_app.events.values import Faults
from stream_app.settings import EventSettings
from walker_ext.text.avro import AvroType

HEADER = 5  # bytes
TIMEOUT = 10.0  # seconds for one request
RETRIES = 3  # of one request, after pauses of up to 0.4, 0.8 and 1.6 seconds
REFUSED_FOR = 60.0  # seconds for which an id without a usable schema is not asked for again
MAX_REFUSED = 10_000  # such ids that are remembered
UNUSED_ID = 2**31 - 1  # a registry that works says that it has no such schema

NO_SCHEMA = "the registry has no such Avro schema"
_OUTAGES = {401, 408, 429, 502, 503, 504}  # statuses that say nothing about the schema that was asked for

logger = logging.getLogger(__name__)

ToJson = Callable[[bytes], bytes]


class RegistryReader:
    def __init__(self, settings: EventSettings) -> None:
        self._settings = settings
        self._client = SchemaRegistryClient(_client_config(settings))
        self._readers: dict[bytes, ToJson] = {}  # by header
        self._refused: dict[bytes, tuple[str, float]] = {}  # why, and until when

    def to_json(self, messages: Sequence[bytes]) -> tuple[Sequence[bytes], Faults]:
        """Other messages pass as they are, and so do those that are too large."""
        converted, faults, max_bytes = list(messages), {}, self._settings.max_bytes
        for row, message in enumerate(messages):
            if not message or message[0] or len(message) > max_bytes:
                continue
            reader = self._readers.get(message[:HEADER]) or self._reader_for(message[:HEADER])
            if isinstance(reader, str):
                faults[row] = reader
                continue
            try:
                converted[row] = reader(message)
            except (ValueError, TypeError, ArithmeticError):
                faults[row] = "does not fit its Avro schema"
        return converted, faults

    def _reader_for(self, header: bytes) -> ToJson | str:
        """Or the reason why there is none."""
        number = int.from_bytes(header[1:], signed=True)
        if len(header) < HEADER or number < 0:
            return NO_SCHEMA
        reason, until = self._refused.get(header, ("", 0.0))
        if time.monotonic() < until:
            return reason
        reader = self._load(number)
        if isinstance(reader, str):
            if len(self._refused) >= MAX_REFUSED:
                self._refused.clear()
            self._refused[header] = reader, time.monotonic() + REFUSED_FOR
        else:
            self._readers[header] = reader
        return reader

    def _load(self, number: int) -> ToJson | str:
        try:
            schema = self._ask(partial(self._client.get_schema, number))
            if schema.schema_type == "JSON":
                return lambda message: message[HEADER:]
            if schema.schema_type == "PROTOBUF":
                return "Protobuf is not read: send JSON or Avro"
            references = list(self._references(schema, set()))
            return partial(_avro_to_json, compile_schema(schema.schema_str, references))
        except SchemaRegistryError as error:
            if _is_absence(error):
                return NO_SCHEMA
            logger.warning("the schema registry does not give schema %d: %s", number, _cause(error))
            return "the registry works, but does not give this schema"
        except (ValueError, RecursionError) as error:
            logger.warning("schema %d of the registry cannot be read: %s", number, printable(str(error)))
            return "its schema is not valid Avro"

    def _references(self, schema: Schema, seen: set[tuple[str, int]]) -> Iterator[str]:
        """The text of each schema that it needs, after those that this one needs."""
        for reference in schema.references or ():
            key: Any = reference.subject, reference.version
            if key not in seen:
                seen.add(key)
                other = self._ask(partial(self._client.get_version, key[0], key[1], deleted=True)).schema
                yield from self._references(other, seen)
                yield other.schema_str

    def _ask(self, request: Callable[[], Any]) -> Any:
        """Raises the registry's error if it is about this schema alone, and else a CowatchError."""
        try:
            return self._send(request)
        except SchemaRegistryError as error:
            if _is_absence(error):
                raise
            if not self._works():
                raise self._outage(error) from None
        return self._send(request)  # it may only just have come back

    def _works(self) -> bool:
        try:
            self._send(partial(self._client.get_schema, UNUSED_ID))
        except SchemaRegistryError as error:
            return _is_absence(error)
        return True

    def _send(self, request: Callable[[], Any]) -> Any:
        try:
            answer = request()
        except Exception as error:  # the client passes on those of its HTTP library and its JSON parser
            if isinstance(error, SchemaRegistryError) and error.http_status_code not in _OUTAGES:
                raise
            raise self._outage(error) from None
        if getattr(answer, "schema", answer).schema_str is None:
            self._client.clear_caches()
            raise self._outage(ValueError("its answer holds no schema"))
        return answer

    def _outage(self, error: Exception) -> CowatchError:
        return CowatchError(
            f"the schema registry at {self._settings.schema_registry} failed: {_cause(error)}"
        )


def _client_config(settings: EventSettings) -> dict[str, Any]:
    config = {
        "url": settings.schema_registry,
        "timeout": TIMEOUT,
        "max.retries": RETRIES,
        "retries.wait.ms": 400,
    }
    if user := settings.schema_registry_user:
        config["basic.auth.user.info"] = f"{user}:{settings.schema_registry_password or ''}"
    system = ssl.get_default_verify_paths()  # the client's own authorities would lack a company's
    if authorities := system.cafile or system.capath:
        config["ssl.ca.location"] = authorities
    return config


def _avro_to_json(schema: AvroType, message: bytes) -> bytes:
    return msgspec.json.encode(schema.read(message, HEADER))


def _is_absence(error: SchemaRegistryError) -> bool:
    """The registry's own codes are 404xx. A bare 404 comes from a wrong URL."""
    return error.http_status_code == 404 and error.error_code in range(40400, 40500)


def _cause(error: Exception) -> str:
    if isinstance(error, SchemaRegistryError):
        return f"HTTP {error.http_status_code}, {printable(str(error.error_message))}"
    return printable(str(error) or type(error).__name__)
