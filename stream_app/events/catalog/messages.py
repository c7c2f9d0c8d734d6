"""Catalogue records as Kafka messages, and the rules that messages and files share."""

import difflib
import math
import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import UNSET

from stream_app.errors import CowatchError
from stream_app.events.batch import DEFAULT_PUBLISHER
from stream_app.events.catalog.record import CatalogRecord
from stream_app.events.documents import past_limits
from stream_app.events.layout import plain
from stream_app.events.report import printable
from stream_app.events.times import format_time, hidden_date, to_time, why_unread
from stream_app.events.values import is_blank, to_flag, to_ids, to_number, to_text
from stream_app.messages import join_key, split_key

MAX_BYTES = 1 << 20  # of a message; Kafka's own default limit
MAX_LIST = 1000  # tags, countries, or pinned or blocked videos of one record
# Times are kept within years 1 and 9999, which is all that ISO 8601 can write.
EARLIEST, LATEST = -62_135_510_400.0, 253_402_214_400.0
LIKENESS = 0.8  # difflib's ratio for two swapped letters in five
LONGEST_NAME = 32  # characters of a misspelt field, which bounds what is cached

_FIELDS = {plain(name): name for name in CatalogRecord.__struct_fields__}

# Of a list that Python or PostgreSQL wrote: in single quotes, in double quotes, or bare.
_ITEM = re.compile(r"""'((?:[^'\\]|\\.)*+)'?|"((?:[^"\\]|\\.)*+)"?|([^,\s][^,]*)""", re.DOTALL)
_DURATION = re.compile(
    r"(?:(\d{1,4}):)?(\d{1,4}):(\d\d(?:\.\d+)?)|PT(?:(\d{1,4})H)?(?:(\d{1,4})M)?(?:(\d{1,6}(?:\.\d+)?)S)?"
)
_NO_TAG = "(no genres listed)"  # MovieLens


def decode_catalog(key: bytes | None, value: bytes | None) -> CatalogRecord:
    """The record in a message. The key gives the ids that the value lacks; a tombstone is a takedown."""
    if not value:
        return to_record({**_ids_in(key), "available": False})
    if fault := past_limits([value], MAX_BYTES).get(0):
        raise CowatchError(f"the record is {fault}")
    try:
        fields = msgspec.json.decode(value, type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise CowatchError("the record is not a JSON object") from None
    if lacking := [name for name in ("publisher_id", "video_id") if fields.get(name) in (None, "")]:
        fields |= {name: part for name, part in _ids_in(key).items() if name in lacking}
    return to_record(fields)


def encode_catalog(record: CatalogRecord) -> tuple[bytes, bytes]:
    """The key and the value of a message."""
    fields = {
        name: value for name, value in msgspec.structs.asdict(record).items() if value not in (None, "", ())
    }
    for name in fields.keys() & {"available_from", "available_until"}:
        fields[name] = format_time(fields[name])
    return join_key(record.publisher_id, record.video_id), msgspec.json.encode(fields)


def to_record(cells: Mapping[str, Any]) -> CatalogRecord:
    """A misspelt field or a rule that cannot be read is an error, but never one that holds up a takedown."""
    video = _to_id(cells.get("video_id"), "video_id")
    if not video:
        raise CowatchError("no video_id")
    fields: dict[str, Any] = {}
    faults = _misspellings(cells)
    if "publisher_id" in faults:  # a takedown would miss its video
        raise CowatchError(faults["publisher_id"])
    for name, read in _READERS.items():
        cell = cells.get(name)
        try:
            if not is_blank(cell) or (name in _AS_TYPED and isinstance(cell, str)):
                fields[name] = read(cell)
        except ValueError as error:
            faults[name] = f"{name} {error}: {printable(repr(cell)):.80}"
    publisher = _to_id(cells.get("publisher_id"), "publisher_id") or DEFAULT_PUBLISHER
    record = CatalogRecord(publisher_id=publisher, video_id=video, **fields)
    if faults and record.available and not record.unsafe:
        raise CowatchError(next(iter(faults.values())))
    return record


def field_meant(name: str) -> str | None:
    """The field that an unknown name nearly spells, as `availble`, `Available` and `is_available` do."""
    return None if len(name) > LONGEST_NAME or name in CatalogRecord.__struct_fields__ else _nearest(name)


@lru_cache(maxsize=1024)
def _nearest(name: str) -> str | None:
    """A new first letter or a longer name makes another word: `locked`, `available_at`, `title_fr`."""
    word = plain(name).removeprefix("is")
    alike = [known for known in _FIELDS if known[:1] == word[:1] and abs(len(known) - len(word)) <= 1]
    return next((_FIELDS[known] for known in difflib.get_close_matches(word, alike, 1, LIKENESS)), None)


def _misspellings(cells: Mapping[str, Any]) -> dict[str, str]:
    """Faults, by the field meant. A name beside the field itself is the publisher's own, as is an object."""
    return {
        meant: f"'{printable(name)}' is no field. Write {meant}, or if it is your own, give {meant} too"
        for name, cell in cells.items()
        if (meant := field_meant(name))
        and cells.get(meant, UNSET) is UNSET
        and not (is_blank(cell) or isinstance(cell, dict))
    }


def _to_id(cell: Any, name: str) -> str:
    (text,), faults = to_ids([cell])
    if faults:
        raise CowatchError(f"{name} {faults[0]}")
    return text


def to_list(cell: Any) -> list[Any]:
    """A list, a list as JSON or Python writes it, or text with one of `|`, `;` and `,` between its items."""
    if isinstance(cell, (list, tuple)):
        return list(cell)
    if not isinstance(cell, str):
        return [] if is_blank(cell) else [cell]
    text = cell.strip()
    if text[:1] + text[-1:] in ("[]", "{}"):
        try:
            return msgspec.json.decode(text, type=list[Any])
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            return [
                re.sub(r"\\(['\"\\])", r"\1", "".join(item).strip()) for item in _ITEM.findall(text[1:-1])
            ]
    return [item.strip() for item in text.split(next((mark for mark in "|;" if mark in text), ","))]


def _ids_in(key: bytes | None) -> dict[str, str]:
    try:
        publisher, video = split_key(key or b"")
    except UnicodeDecodeError:
        return {}
    return {"video_id": publisher} if video is None else {"publisher_id": publisher, "video_id": video}


def _flag(cell: Any) -> bool:
    if (flag := to_flag(cell)) is None:
        raise ValueError("is neither true nor false")
    return flag


def _time(cell: Any) -> float:
    if isinstance(cell, str) and hidden_date(to_number(cell)):
        raise ValueError("could be a date or epoch seconds (write 2027-01-31T18:00:00Z)")
    if math.isnan(seconds := to_time(cell)):
        raise ValueError(f"{why_unread(cell)} (write 2027-01-31T18:00:00Z)")
    return min(max(seconds, EARLIEST), LATEST)


def _duration(cell: Any) -> float | None:
    """Seconds, 1:02:03 or PT1H2M3S. It is no rule, so what cannot be read is unknown."""
    seconds = to_number(cell)
    if isinstance(cell, str) and (parts := _DURATION.fullmatch(cell)):
        seconds = sum(
            float(part or 0) * unit for part, unit in zip(parts.groups(), (3600, 60, 1) * 2, strict=True)
        )
    return seconds if 0 < seconds < 1e9 else None


def _prose(cell: Any) -> str:
    return "" if isinstance(cell, (dict, list)) else to_text(cell)


def _tags(cell: Any) -> tuple[str, ...]:
    tags = (_prose(item).strip() for item in to_list(cell) if not is_blank(item))
    return tuple(dict.fromkeys(tag for tag in tags if tag and tag != _NO_TAG))[:MAX_LIST]


def _ids(cell: Any) -> tuple[str, ...]:
    ids, faults = to_ids(to_list(cell))
    if faults:
        raise ValueError(f"has an item that {next(iter(faults.values()))}")
    if len(ids) > MAX_LIST:
        raise ValueError(f"has more than {MAX_LIST} items")
    return tuple(dict.fromkeys(filter(None, ids)))


def _countries(cell: Any) -> tuple[str, ...]:
    codes = cell.split() if isinstance(cell, str) and re.fullmatch(r"\w\w( +\w\w)+", cell) else cell
    return tuple(dict.fromkeys(code.strip().upper() for code in _ids(codes)))


_AS_TYPED = {"title"}  # a film may be called "None"
_READERS: dict[str, Callable[[Any], Any]] = {
    "title": _prose,
    "description": _prose,
    "tags": _tags,
    "available": _flag,
    "unsafe": _flag,
    "available_from": _time,
    "available_until": _time,
    "countries": _countries,
    "duration": _duration,
    "pinned": _ids,
    "blocked": _ids,
}
