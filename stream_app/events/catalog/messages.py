"""Catalogue records as Kafka messages."""

from dataclasses import dataclass, field
from typing import Annotated, Any

import msgspec
from msgspec.structs import replace

from stream_app.errors import CowatchError
from stream_app.events.catalog.fields import read_fields
from stream_app.events.catalog.record import CatalogRecord
from stream_app.events.catalog.spelling import is_unclear, rule_meant
from stream_app.events.catalog.updates import OWN_UNSAFE, CatalogUpdate, is_patchable
from stream_app.events.documents import MAX_DEPTH, past_limits
from stream_app.events.report import printable
from stream_app.events.times import format_time
from stream_app.messages import join_key, split_key

MAX_BYTES = 1 << 20  # of a message; Kafka's own default limit
OPTIONS = "cowatch"  # the field that says how a message is to be applied
WHOLE_MESSAGE = "message"  # among a record's `unreadable`, where no field could be told from another

_TIMES = ("available_from", "available_until", "published_at")
_Names = Annotated[tuple[Annotated[str, msgspec.Meta(max_length=128)], ...], msgspec.Meta(max_length=256)]


class _Options(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    only: _Names | None = None  # a patch: just these fields change
    by_publisher: bool = False
    unreadable: _Names = ()


@dataclass(frozen=True, slots=True)
class CatalogMessage:
    """What a message does. If it has faults, its update withholds the video and lifts no takedown."""

    update: CatalogUpdate
    names_publisher: bool
    faults: dict[str, str] = field(default_factory=dict)  # by rule
    losses: list[str] = field(default_factory=list)


def decode_catalog(key: bytes | None, value: bytes | None) -> CatalogMessage:
    """The key gives the ids that the value lacks; a tombstone is a takedown. Raises if no video is named."""
    ids = _ids_in(key)
    try:
        cells = _parse(value) if value else {"available": False}
        options = _take_options(cells)
        cells |= {name: part for name, part in ids.items() if cells.get(name) in (None, "")}
        reading = read_fields(cells)
    except CowatchError as error:
        if not ids.get("video_id"):
            raise
        record = replace(read_fields(ids).record, unreadable=(WHOLE_MESSAGE,))
        return CatalogMessage(
            CatalogUpdate.of(record, ()), "publisher_id" in ids, {WHOLE_MESSAGE: str(error)}
        )
    if "publisher_id" in reading.faults:  # it is that publisher's video that must be withheld
        meant = next(cell for name, cell in cells.items() if rule_meant(name) == "publisher_id" and cell)
        cells["publisher_id"] = meant
        reading.record = read_fields(cells).record
    record = reading.record
    if reading.faults:
        record = replace(
            record,
            available=None if record.available else record.available,
            unsafe=record.unsafe or None,
            unreadable=record.unreadable if record.is_taken_down else tuple(sorted(reading.faults)),
        )
    elif options.unreadable:
        record = replace(record, unreadable=options.unreadable)
    update = CatalogUpdate.of(record, options.only, by_publisher=options.by_publisher)
    return CatalogMessage(update, cells.get("publisher_id") not in (None, ""), reading.faults, reading.losses)


def encode_catalog(change: CatalogRecord | CatalogUpdate) -> tuple[bytes, bytes]:
    """The key and the value of a message."""
    record = change if isinstance(change, CatalogRecord) else change.record
    cells, options = to_fields(record), _Options(unreadable=record.unreadable)
    cells.pop("unreadable", None)
    if any(is_unclear(*each) for each in record.attributes.items()):
        cells.setdefault("available", None)  # the record has been checked, and must not be refused now
    if isinstance(change, CatalogUpdate):
        options.by_publisher = OWN_UNSAFE in change.fields and "unsafe" not in change.fields
        if change.fields != CatalogUpdate.of(record, by_publisher=options.by_publisher).fields:
            options.only = tuple(filter(is_patchable, change.fields))
    if options != _Options():
        cells[OPTIONS] = options
    return join_key(record.publisher_id, record.video_id), msgspec.json.encode(cells)


def to_fields(record: CatalogRecord) -> dict[str, Any]:
    """The record as JSON has it, without the fields that are empty."""
    cells = {"publisher_id": record.publisher_id} | msgspec.to_builtins(record)
    return cells | {name: format_time(cells[name]) for name in _TIMES if name in cells}


def _parse(value: bytes) -> dict[str, Any]:
    may_be_past = len(value) > MAX_BYTES or value.count(b"{") + value.count(b"[") > MAX_DEPTH
    if may_be_past and (fault := past_limits([value], MAX_BYTES).get(0)):
        raise CowatchError(f"the record is {fault}")
    try:
        return msgspec.json.decode(value, type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise CowatchError("the record is not a JSON object") from None


def _take_options(cells: dict[str, Any]) -> _Options:
    if not isinstance(cells.get(OPTIONS), dict):
        return _Options()
    try:
        options = msgspec.convert(cells.pop(OPTIONS), _Options)
    except msgspec.ValidationError as error:
        raise CowatchError(f"the field {OPTIONS} is unusable: {printable(str(error))}") from None
    if unknown := [name for name in options.only or () if not is_patchable(name)]:
        raise CowatchError(f"{OPTIONS}.only names '{printable(unknown[0])}', which is no field")
    return options


def _ids_in(key: bytes | None) -> dict[str, str]:
    try:
        publisher, video = split_key(key or b"")
    except UnicodeDecodeError:
        return {}
    return {"video_id": publisher} if video is None else {"publisher_id": publisher, "video_id": video}
