"""How the records of one video add up.

Each field keeps the value of the newest update that set it, and that update's stamp. So the result does not
depend on the order in which partitions are read, and an update that is read twice changes nothing.
"""

import logging
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, Self

import msgspec
from msgspec.structs import asdict, replace

from stream_app.errors import CowatchError
from stream_app.events.batch import DEFAULT_PUBLISHER
from stream_app.events.catalog.attributes import MAX_ATTRIBUTES, MAX_NAME, flattened, read_attributes
from stream_app.events.catalog.fields import read_fields
from stream_app.events.catalog.record import CatalogRecord
from stream_app.events.catalog.spelling import is_status
from stream_app.events.report import printable

log = logging.getLogger(__name__)

# An update names what it sets: a field, `attributes.NAME`, or one of these.
CONTENT = "content"  # all fields but the flags
OWN_UNSAFE = "own_unsafe"  # `unsafe` as a publisher's token sets it, apart from the operator's
FLAGS = ("available", "unsafe", OWN_UNSAFE)

_ATTRIBUTE, _UNREADABLE = "attributes.", "unreadable."
_EMPTY = asdict(CatalogRecord(video_id=""))
_IDS = ("publisher_id", "video_id")
_DESCRIPTIVE = [name for name in _EMPTY if name not in (*_IDS, *FLAGS, "attributes", "unreadable")]
_PLAIN = frozenset({str, bool, int, float, list, tuple, dict})
_MAX_STAMPS = 3 * MAX_ATTRIBUTES  # room for those of as many attributes again that were removed


class RecordStamp(NamedTuple):
    """Where and when a message was written."""

    time: float
    partition: int  # a number for the topic and its partition
    offset: int

    def follows(self, other: "RecordStamp | None") -> bool:
        """Within a partition the offset decides, since producers' clocks differ."""
        return other is None or (
            self.offset > other.offset if self.partition == other.partition else self > other
        )


UNSTAMPED = RecordStamp(0.0, 0, 0)  # kept for what came from no topic: any message is newer


class CatalogUpdate(msgspec.Struct, frozen=True, gc=False):
    """Sets some fields of a video to those of `record`. One without a stamp is newer than all before it."""

    record: CatalogRecord
    fields: tuple[str, ...]
    stamp: RecordStamp | None = None

    @classmethod
    def of(
        cls, record: CatalogRecord, only: Iterable[str] | None = None, *, by_publisher: bool = False
    ) -> Self:
        """The update that a record means or, with `only`, one that sets just those fields and its flags."""
        flags = ["available"] * (record.available is not None)
        if record.unsafe is not None:
            flags += [OWN_UNSAFE] if by_publisher else ["unsafe"] if record.unsafe else ["unsafe", OWN_UNSAFE]
        has_flag = bool(flags) or any(is_status(*each) for each in record.attributes.items())
        if only is None and not (has_flag or record.unreadable):
            return cls(record, (CONTENT,))
        if only is None:
            unread_flags = [
                name for name in record.unreadable if name in FLAGS or name.startswith(_ATTRIBUTE)
            ]
            is_whole = (
                not (has_flag or unread_flags)
                or len(unread_flags) < len(record.unreadable)
                or any(getattr(record, name) != _EMPTY[name] for name in _DESCRIPTIVE)
            )
            if is_whole:
                return cls(record, (CONTENT, *flags))
            only = [_ATTRIBUTE + name for name in record.attributes]
        return cls(record, (*only, *flags, *(_UNREADABLE + name for name in record.unreadable)))

    @property
    def is_partial(self) -> bool:
        return CONTENT not in self.fields

    @property
    def is_takedown(self) -> bool:
        """By a flag, or by a status alone. A whole record of a draft only describes a video."""
        return self.record.is_taken_down or (self.is_partial and bool(self.record.hidden_by))


class MergedRecord(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """What the updates of one video add up to."""

    record: CatalogRecord  # its `unsafe` is the operator's
    stamps: dict[str, RecordStamp] = {}  # by what an update named. A field without one has that of CONTENT
    own_unsafe: bool = False

    @classmethod
    def of(cls, update: CatalogUpdate) -> "MergedRecord":
        record = update.record
        return cls(CatalogRecord(publisher_id=record.publisher_id, video_id=record.video_id)).merge(update)

    def current(self) -> CatalogRecord:
        """The record that is in force. Both of its flags are true or false."""
        record = self.record
        return replace(
            record, available=record.available is not False, unsafe=bool(record.unsafe or self.own_unsafe)
        )

    def merge(self, update: CatalogUpdate) -> "MergedRecord":
        stamp, stamps = update.stamp, self.stamps
        if update.is_partial or (stamp and not all(map(stamp.follows, stamps.values()))):
            return self._merge_by_field(update)
        # As is usual, a whole record is newer than all before it. That takes a tenth of the time.
        new, old, fields = update.record, self.record, update.fields
        available = new.available if "available" in fields else old.available
        unsafe = new.unsafe if "unsafe" in fields else old.unsafe
        kept = {name: stamps[name] for name in FLAGS if name in stamps} if stamps else {}
        return MergedRecord(
            replace(new, available=available, unsafe=unsafe),
            kept | dict.fromkeys(fields, stamp or UNSTAMPED),
            bool(new.unsafe) if OWN_UNSAFE in fields else self.own_unsafe,
        )

    def _merge_by_field(self, update: CatalogUpdate) -> "MergedRecord":
        values, stamps = _values(self.record, self.own_unsafe), dict(self.stamps)
        given = _values(update.record, bool(update.record.unsafe))

        def is_newer(name: str) -> bool:
            return update.stamp is None or update.stamp.follows(_stamp_of(name, self.stamps))

        for scope in filter(is_newer, update.fields):
            inside = [name for name in values | given | stamps if scope in _scopes(name) and is_newer(name)]
            for name in inside:
                stamps.pop(name, None)
                values.pop(name, None)
            values |= {name: given[name] for name in inside if name in given}
            stamps[scope] = update.stamp or UNSTAMPED
        for name in [name for name in values if name.startswith(_UNREADABLE)]:
            if _is_corrected(name, stamps, update):
                del values[name]
        if len(stamps) > _MAX_STAMPS:
            stamps = {name: at for name, at in stamps.items() if name in values or "." not in name}
        return MergedRecord(_record(self.record, values), stamps, values.get(OWN_UNSAFE, False))

    def without_content(self) -> "MergedRecord":
        """Only the flags, and the attributes that withhold the video."""
        record = replace(self.record, attributes=self.record.hidden_by, unreadable=())
        names = (*FLAGS, *(_ATTRIBUTE + name for name in record.attributes))
        stamps = {name: at for name in names if (at := _stamp_of(name, self.stamps))}
        return MergedRecord(replace(record, **{n: _EMPTY[n] for n in _DESCRIPTIVE}), stamps, self.own_unsafe)

    def updates(self) -> Iterator[CatalogUpdate]:
        """Updates that add up to this."""
        for name, stamp in sorted(self.stamps.items(), key=lambda item: len(_scopes(item[0]))):
            record = replace(self.record, unsafe=self.own_unsafe) if name == OWN_UNSAFE else self.record
            yield CatalogUpdate(record, (name,), stamp)


def is_patchable(name: str) -> bool:
    """Whether `CatalogUpdate.of` takes this name in `only`."""
    return name in _DESCRIPTIVE or name == "attributes" or name.startswith(_ATTRIBUTE)


def patched_fields(cells: Mapping[str, Any]) -> list[str]:
    """What these cells change as a JSON merge patch (RFC 7396): a null clears its field, or its attribute."""
    given = cells.get("attributes", {})
    own = {name: cell for name, cell in cells.items() if name not in _EMPTY}
    attributes = [name for name, _ in flattened(own | given if isinstance(given, dict) else own)]
    if len(attributes) > MAX_ATTRIBUTES:
        raise CowatchError(f"a patch may name {MAX_ATTRIBUTES} attributes, and this one names more")
    fields = [name for name in cells if name in _DESCRIPTIVE] + ["attributes"] * (given is None)
    return fields + [_ATTRIBUTE + name for name in attributes if len(name) <= MAX_NAME]


def to_records(records: Iterable[CatalogRecord | Mapping[str, Any]]) -> list[CatalogRecord]:
    """Records that a program made, or dicts of their fields, checked as a message's would be."""
    checked, losses = [], dict[str, None]()
    for number, record in enumerate(records, 1):
        if not isinstance(record, (CatalogRecord, Mapping)):
            raise CowatchError(f"catalogue record {number} is a {type(record).__name__}, not a dict")
        given = record if isinstance(record, Mapping) else _given(record)
        cells = {name: cell if type(cell) in _PLAIN else _to_plain(cell) for name, cell in given.items()}
        try:
            reading = read_fields(cells)
            checked.append(reading.checked())
        except CowatchError as error:
            video = printable(repr(cells.get("video_id")))
            raise CowatchError(f"catalogue record {number}, of video {video:.80}: {error}") from None
        if isinstance(record, CatalogRecord) and record.unreadable:
            checked[-1] = replace(checked[-1], unreadable=record.unreadable)
        losses |= dict.fromkeys(reading.losses)
    for loss in losses:
        log.warning("in some catalogue records, %s", loss)
    return checked


def to_updates(changes: Iterable[CatalogRecord | CatalogUpdate | Mapping[str, Any]]) -> list[CatalogUpdate]:
    """Updates stay as they are, and the others go through `to_records`."""
    changes = list(changes)
    records = iter(to_records(each for each in changes if not isinstance(each, CatalogUpdate)))
    return [each if isinstance(each, CatalogUpdate) else CatalogUpdate.of(next(records)) for each in changes]


def doubtful_takedowns(updates: Iterable[CatalogUpdate]) -> list[str]:
    """The videos of `default`, if these only take them down. Their publisher may have been left out."""
    own = [each for each in updates if each.record.publisher_id == DEFAULT_PUBLISHER]
    return [each.record.video_id for each in own] if all(each.is_takedown for each in own) else []


def unaddressed_error(video: str, publisher: str) -> CowatchError:
    return CowatchError(
        f"the takedown of '{printable(video)}' is for the publisher {DEFAULT_PUBLISHER}, which has no "
        f"videos, while '{printable(publisher)}' has that one: give its publisher_id"
    )


def merge_updates(updates: Iterable[CatalogUpdate]) -> list[CatalogRecord]:
    """One record for each video, in the order of their first updates. A flag that none set stays None."""
    merged: dict[tuple[str, str], MergedRecord] = {}
    for update in updates:
        key = update.record.publisher_id, update.record.video_id
        merged[key] = merged[key].merge(update) if key in merged else MergedRecord.of(update)
    return [replace(each.record, unsafe=True) if each.own_unsafe else each.record for each in merged.values()]


def _to_plain(cell: Any) -> Any:
    """A value of numpy or pandas, or a set, as JSON would have it."""
    if type(cell).__name__ in ("NaTType", "NAType"):
        return None
    if isinstance(cell, (set, frozenset)):
        return sorted(cell, key=str)
    return cell.tolist() if hasattr(cell, "tolist") else cell


def _given(record: CatalogRecord) -> dict[str, Any]:
    """`available` is given even as None: a record that was read from a file has had its status checked."""
    given = {name: value for name, value in asdict(record).items() if value is not _EMPTY[name]}
    return {"available": None} | given


def _scopes(name: str) -> tuple[str, ...]:
    """The names under which an update sets this one, narrowest first."""
    if name in FLAGS or name == CONTENT:
        return (name,)
    return (name, "attributes", CONTENT) if name.startswith(_ATTRIBUTE) else (name, CONTENT)


def _stamp_of(name: str, stamps: Mapping[str, RecordStamp]) -> RecordStamp | None:
    return next((stamps[scope] for scope in _scopes(name) if scope in stamps), None)


def _is_corrected(mark: str, stamps: Mapping[str, RecordStamp], update: CatalogUpdate) -> bool:
    """Whether a rule that could not be read has been given since."""
    rule = mark.removeprefix(_UNREADABLE)
    names = [rule, OWN_UNSAFE] if rule == "unsafe" else [rule]
    if update.stamp is None and rule not in update.record.unreadable and {*names} & {*update.fields}:
        return True
    return any(name in stamps and stamps[name].follows(_stamp_of(mark, stamps)) for name in names)


def _values(record: CatalogRecord, own_unsafe: bool) -> dict[str, Any]:
    """All that an update can set, by name."""
    values = {name: getattr(record, name) for name in (*_DESCRIPTIVE, "available", "unsafe")}
    values = {name: value for name, value in values.items() if value != _EMPTY[name]}
    values |= {_ATTRIBUTE + name: value for name, value in record.attributes.items()}
    return values | {_UNREADABLE + name: True for name in record.unreadable} | {OWN_UNSAFE: own_unsafe}


def _record(video: CatalogRecord, values: Mapping[str, Any]) -> CatalogRecord:
    def members(prefix: str) -> dict[str, Any]:
        return {name.removeprefix(prefix): value for name, value in values.items() if name.startswith(prefix)}

    attributes, unreadable = dict[str, Any](), set(members(_UNREADABLE))
    if read_attributes(members(_ATTRIBUTE), attributes):  # patches have added up to more than the limits
        unreadable.add("attributes")
    return CatalogRecord(
        publisher_id=video.publisher_id,
        video_id=video.video_id,
        attributes=attributes,
        unreadable=tuple(sorted(unreadable)),
        **{name: value for name, value in values.items() if name in _EMPTY},
    )
