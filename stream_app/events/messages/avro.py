"""Avro messages in a schema registry's wire format: a zero byte, the schema's id, and the record."""

import base64
import io
import re
import time
from collections.abc import Sequence
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import Request, urlopen

import msgspec

from stream_app.errors import CowatchError
from stream_app.events.values import Faults
from stream_app.settings import EventSettings

HEADER = 5  # bytes
TIMEOUT = 10.0  # seconds for one request
PAUSES = (0.2, 1.0, 3.0)  # seconds before each further try
UNKNOWN_FOR = 60.0  # seconds for which an id that the registry lacks is not asked for again
MAX_UNKNOWN = 10_000  # such ids that are remembered


class AvroReader:
    def __init__(self, settings: EventSettings) -> None:
        try:
            import fastavro
        except ImportError:
            raise CowatchError(
                "events.schema_registry needs Avro support: pip install 'cowatch[avro]'"
            ) from None
        self._fastavro = fastavro
        self._settings = settings
        self._schemas: dict[int, Any] = {}
        self._unknown: dict[int, float] = {}  # until when

    def to_json(self, messages: Sequence[bytes]) -> tuple[Sequence[bytes], Faults]:
        """Other messages pass as they are. A registry that fails is an error, so that no event is lost."""
        converted, faults = list(messages), {}
        for row, message in enumerate(messages):
            if not message.startswith(b"\0") or len(message) > self._settings.max_bytes:
                continue
            schema = self._schema(int.from_bytes(message[1:HEADER])) if len(message) >= HEADER else None
            if schema is None:
                faults[row] = "the registry has no such Avro schema"
                continue
            try:
                record = self._fastavro.schemaless_reader(io.BytesIO(message[HEADER:]), schema)
                converted[row] = msgspec.json.encode(record)
            except Exception:  # fastavro has no error of its own for damaged input, and raises a dozen kinds
                faults[row] = "does not fit its Avro schema"
        return converted, faults

    def _schema(self, number: int) -> Any:
        if number not in self._schemas and self._unknown.get(number, 0) <= time.monotonic():
            if (schema := self._load(f"schemas/ids/{number}", {})) is not None:
                self._schemas[number] = schema
            else:
                if len(self._unknown) >= MAX_UNKNOWN:
                    self._unknown.clear()
                self._unknown[number] = time.monotonic() + UNKNOWN_FOR
        return self._schemas.get(number)

    def _load(self, resource: str, named: dict[str, Any]) -> Any:
        entry = self._get(resource)
        if entry is None or entry.get("schemaType", "AVRO") != "AVRO":
            return None
        try:
            for other in entry.get("references") or ():
                if other["name"] not in named:
                    self._load(
                        f"subjects/{quote(other['subject'], safe='')}/versions/{other['version']}", named
                    )
            return self._fastavro.parse_schema(msgspec.json.decode(entry["schema"]), named)
        except (KeyError, TypeError, ValueError, self._fastavro.schema.SchemaParseException) as error:
            raise CowatchError(f"the schema registry's {resource} is no Avro schema: {error!r}") from None

    def _get(self, resource: str) -> dict[str, Any] | None:
        """None if the registry says that it has no such thing."""
        settings = self._settings
        request = Request(f"{str(settings.schema_registry).rstrip('/')}/{resource}")
        if settings.schema_registry_user:
            pair = f"{settings.schema_registry_user}:{settings.schema_registry_password or ''}"
            request.add_unredirected_header(
                "Authorization", f"Basic {base64.b64encode(pair.encode()).decode()}"
            )
        for pause in (0, *PAUSES):
            time.sleep(pause)
            try:
                with urlopen(request, timeout=TIMEOUT) as answer:
                    return msgspec.json.decode(answer.read(), type=dict[str, Any])
            except HTTPError as error:
                with error:
                    # The registry's own codes are 404xx. A bare 404 is a wrong URL, and no event's fault.
                    if error.code == 404 and re.search(rb'"error_code"\s*:\s*404\d\d', error.read()):
                        return None
                cause = f"HTTP {error.code} {error.reason}"
                if error.code < 500 and error.code != 429:
                    break
            except (OSError, HTTPException, ValueError) as error:
                cause = str(error)
        raise CowatchError(f"the schema registry at {settings.schema_registry} failed: {cause}")
