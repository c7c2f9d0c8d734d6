"""The one reading of a record's fields, whether they come from a message, a request, a file or Python."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import msgspec
from msgspec import UNSET

from stream_app.errors import CowatchError
from stream_app.events.batch import DEFAULT_PUBLISHER
from stream_app.events.catalog.attributes import MAX_NAME, flattened, read_attributes
from stream_app.events.catalog.countries import country_code
from stream_app.events.catalog.record import Attribute, CatalogRecord
from stream_app.events.catalog.spelling import hides, is_unclear, rule_meant
from stream_app.events.report import printable
from stream_app.events.times import hidden_date, to_time, why_unread
from stream_app.events.values import (
    MAX_ID_LENGTH,
    NO_VALUE,
    is_blank,
    to_flag,
    to_ids,
    to_list,
    to_number,
    to_text,
)
from stream_app.rules.conditions import as_year

# With those on attributes, these limits keep a whole record well within Kafka's default of 1 MiB.
MAX_CHARACTERS = {"title": 1000, "series": 1000, "description": 10_000}
MAX_LIST = 1000  # tags, or pinned or blocked videos
MAX_LIST_BYTES = 128 * 1024  # of such a list, as JSON
MAX_SEASON, MAX_EPISODE = 9999, 99_999
# Times are kept within years 1 and 9999, which is all that ISO 8601 can write.
EARLIEST, LATEST = -62_135_510_400.0, 253_402_214_400.0

_FIELDS = frozenset(CatalogRecord.__struct_fields__)
_DURATION = re.compile(
    r"(?:(\d{1,4}):)?(\d{1,4}):(\d\d(?:\.\d+)?)|PT(?:(\d{1,4})H)?(?:(\d{1,4})M)?(?:(\d{1,6}(?:\.\d+)?)S)?"
)
_LONGEST_BLANK = max(map(len, NO_VALUE))
_NO_TAG = "(no genres listed)"  # MovieLens


@dataclass(slots=True)
class RecordReading:
    """A record, and what was wrong with the fields that it was read from."""

    record: CatalogRecord
    faults: dict[str, str] = field(default_factory=dict)  # by rule. The record must not be used as it is
    losses: list[str] = field(default_factory=list)  # what it goes without. These quote names, and no value

    def checked(self) -> CatalogRecord:
        """The record, unless it has a fault. No fault holds up a takedown, which withholds the video too."""
        record = self.record
        if self.faults and ("publisher_id" in self.faults or not (record.is_taken_down or record.hidden_by)):
            raise CowatchError(next(iter(self.faults.values())))
        return record


def read_fields(cells: Mapping[str, Any]) -> RecordReading:
    """Fields that are not ours become attributes. Raises only if no video can be told."""
    video = _to_id(cells.get("video_id"), "video_id")
    if not video:
        raise CowatchError("no video_id")
    own = {name: cell for name, cell in cells.items() if name not in _FIELDS}
    faults = _take_misnamed_rules(own, cells) if own else {}
    losses: list[str] = []
    publisher = _to_id(cells.get("publisher_id"), "publisher_id") or DEFAULT_PUBLISHER
    values: dict[str, Any] = {}
    for name, cell in cells.items():
        if name in MAX_CHARACTERS:
            values[name] = _read_text(name, cell, own, losses)
        elif name in _READERS and not _is_missing(cell):
            try:
                values[name] = _READERS[name](cell)
            except ValueError as error:
                if name in _NOT_RULES:
                    losses.append(f"{name} {error}, and counts as unknown")
                else:
                    faults[name] = f"{name} {error}: {printable(repr(cell)):.80}"
    attributes: dict[str, Attribute] = {}
    if given := cells.get("attributes"):
        if not isinstance(given, Mapping):
            losses += ["attributes is not an object, and is left out"] * (not _is_missing(given))
        elif problems := read_attributes(given, attributes):
            faults["attributes"] = f"the attribute {problems[0]}"
    if own:
        losses += [f"the field {problem}, and is left out" for problem in read_attributes(own, attributes)]
    if attributes or own:
        faults |= _status_faults(own, attributes, is_waived="available" in cells)
    unreadable = tuple(sorted(faults))
    record = CatalogRecord(
        publisher_id=publisher, video_id=video, attributes=attributes, unreadable=unreadable, **values
    )
    return RecordReading(record, faults, losses)


def _take_misnamed_rules(own: dict[str, Any], cells: Mapping[str, Any]) -> dict[str, str]:
    """Faults, by the rule meant. A name beside the rule itself is the publisher's own, as is an object."""
    faults = {}
    for key, cell in list(own.items()):
        name = str(key)
        if _is_missing(cell) or isinstance(cell, dict):
            continue
        if (meant := rule_meant(name)) and cells.get(meant, UNSET) is UNSET:
            advice = f"Write {meant}, or if it is your own, give {meant} too"
            faults[meant] = f"'{printable(name)}' is no field. {advice}"
            del own[key]
    return faults


def _status_faults(own: dict[str, Any], kept: dict[str, Attribute], *, is_waived: bool) -> dict[str, str]:
    """A status acts as an attribute, so one that is unclear, or was left out, could show a hidden video."""
    faults = {
        f"attributes.{name}": f"cannot tell whether {printable(name)} {printable(repr(value)):.40} means "
        'that the video may be shown. Write a word such as "published" or "draft", or give available too'
        for name, value in kept.items()
        if not is_waived and is_unclear(name, value)
    }
    for name, cell in flattened(own):
        if hides(name, cell) and not _is_missing(cell) and not (name in kept and hides(name, kept[name])):
            faults["attributes"] = f"'{printable(name):.{MAX_NAME}}' is given twice, or is past a limit"
    return faults


def _is_missing(cell: Any) -> bool:
    return is_blank(cell) or (isinstance(cell, float) and math.isnan(cell))


def _to_id(cell: Any, name: str) -> str:
    if type(cell) is str and len(cell) <= MAX_ID_LENGTH and cell.isprintable():  # spares a pass through numpy
        return cell
    (text,), faults = to_ids([cell])
    if faults:
        raise CowatchError(f"{name} {faults[0]}")
    return text


def _read_text(name: str, cell: Any, own: dict[str, Any], losses: list[str]) -> str:
    if (
        type(cell) is str
        and cell.isascii()
        and len(cell.strip()) > _LONGEST_BLANK
        and len(cell) <= MAX_CHARACTERS[name]
    ):
        return cell
    if isinstance(cell, (dict, list)):  # such as a title in several languages
        own[name] = cell
        losses.append(f"{name} is not text, and is kept only among the attributes")
        return ""
    if _is_missing(cell) and not (name == "title" and isinstance(cell, str)):  # a film may be called "None"
        return ""
    text = to_text(cell)
    if len(text) > MAX_CHARACTERS[name]:
        losses.append(f"{name} is cut to {MAX_CHARACTERS[name]:,} characters")
    return text[: MAX_CHARACTERS[name]]


def _flag(cell: Any) -> bool:
    if (flag := to_flag(cell if isinstance(cell, (str, int, float)) else str(cell))) is None:
        raise ValueError("is neither true nor false")
    return flag


def _time(cell: Any) -> float:
    if isinstance(cell, str) and hidden_date(to_number(cell)):
        raise ValueError("could be a date or epoch seconds (write 2027-01-31T18:00:00Z)")
    if isinstance(cell, float) and EARLIEST <= cell <= LATEST:
        return float(cell)
    if math.isnan(seconds := to_time(cell)):
        raise ValueError(f"{why_unread(cell)} (write 2027-01-31T18:00:00Z)")
    return min(max(seconds, EARLIEST), LATEST)


def _publication_time(cell: Any) -> float:
    if year := as_year(to_number(cell)):
        return _time(f"{year}-01-01")
    return _time(cell)


def _duration(cell: Any) -> float | None:
    seconds = to_number(cell)
    if isinstance(cell, str) and (parts := _DURATION.fullmatch(cell)):
        seconds = sum(
            float(part or 0) * unit for part, unit in zip(parts.groups(), (3600, 60, 1) * 2, strict=True)
        )
    if not 0 <= seconds < 1e9:
        raise ValueError("is not seconds, H:MM:SS or ISO 8601")
    return seconds or None


def _ordinal(largest: int) -> Callable[[Any], int]:
    """Reads 3, "03", 3.0, "E03" and "Season 3"."""

    def read(cell: Any) -> int:
        digits = re.fullmatch(r"[^\W\d]{0,12}\.? ?#?(\d{1,9})(?:\.0)?", str(cell).strip())
        if not digits or int(digits[1]) > largest:
            raise ValueError(f"is not a whole number from 0 to {largest:,}")
        return int(digits[1])

    return read


def _bounded(items: tuple[str, ...]) -> tuple[str, ...]:
    if len(items) > MAX_LIST or len(msgspec.json.encode(items)) > MAX_LIST_BYTES:
        raise ValueError(f"has more than {MAX_LIST:,} items or {MAX_LIST_BYTES:,} bytes")
    return items


def _tags(cell: Any) -> tuple[str, ...]:
    names = (item.get("name") if isinstance(item, dict) else item for item in to_list(cell))
    tags = (to_text(name).strip() for name in names if not (is_blank(name) or isinstance(name, (dict, list))))
    return _bounded(tuple(dict.fromkeys(tag for tag in tags if tag and tag != _NO_TAG)))


def _ids(cell: Any) -> tuple[str, ...]:
    ids, faults = to_ids(to_list(cell))
    if faults:
        raise ValueError(f"has an item that {next(iter(faults.values()))}")
    return _bounded(tuple(dict.fromkeys(filter(None, ids))))


def _countries(cell: Any) -> tuple[str, ...]:
    spaced = isinstance(cell, str) and re.fullmatch(r"\w{2,3}( +\w{2,3})+", cell)
    codes: dict[str, None] = {}
    for name in _ids(cell.split() if spaced else cell):
        if (code := country_code(name)) is None:
            raise ValueError(f"has '{printable(name):.20}', which is no ISO 3166-1 code such as US or FR")
        codes[code] = None
    return tuple(codes)


_READERS: dict[str, Callable[[Any], Any]] = {
    "tags": _tags,
    "available": _flag,
    "unsafe": _flag,
    "available_from": _time,
    "available_until": _time,
    "countries": _countries,
    "pinned": _ids,
    "blocked": _ids,
    "duration": _duration,
    "season": _ordinal(MAX_SEASON),
    "episode": _ordinal(MAX_EPISODE),
    "published_at": _publication_time,
}
_NOT_RULES = frozenset({"duration", "season", "episode", "published_at"})
