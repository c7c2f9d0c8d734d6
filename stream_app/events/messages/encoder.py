"""Events as the Kafka messages that we write."""

from collections.abc import Iterable
from functools import cache
from itertools import repeat
from typing import Any

import msgspec
import numpy as np

from stream_app.events.batch import EventBatch
from stream_app.events.feedback import TYPE_NAMES
from stream_app.events.mapping import PROGRESS_DIGITS
from stream_app.events.schema import COLUMNS, EVENT_FIELDS, ColumnKind

# How a message that we wrote ends. It has been through a mapping already: a second scale would spoil it.
OUR_MARK = b',"cowatch":1}'

_ALWAYS = ("viewer_id",)  # an empty one is a placeholder, and a missing one a fault
_COLUMN_OF = {field.name: name for name, field in COLUMNS.items()}
_TYPE_NAMES = [None, *TYPE_NAMES[1:]]  # a play needs none


def encode_events(batch: EventBatch) -> list[bytes]:
    """Canonical JSON, which a decoder accepts whatever its mapping. What is unknown is not written."""
    columns = batch.columns()
    top: dict[str, Iterable[Any]] = {}
    nested: dict[str, dict[str, Iterable[Any]]] = {}
    for name, field in EVENT_FIELDS.items():
        if (column := columns.get(_COLUMN_OF.get(name, ""))) is not None:
            parent, _, key = (field.names.path or name).rpartition(".")
            values = column if name in _ALWAYS else _values(column, field.kind)
            (nested.setdefault(parent, {}) if parent else top)[key] = values
    for parent, inner in nested.items():
        shape = _shape(*inner)
        empty = shape()
        top[parent] = [None if each == empty else each for each in map(shape, *inner.values())]
    return list(map(msgspec.json.encode, map(_shape(*top, "cowatch"), *top.values(), repeat(1))))


def event_keys(batch: EventBatch) -> list[bytes | None]:
    """The viewer, so that each viewer's events stay in order. A placeholder's go to any partition."""
    return [viewer.encode() or None for viewer in batch.viewer]


@cache
def _shape(*keys: str) -> type[msgspec.Struct]:
    """An object with these keys, which leaves out those that are None."""
    return msgspec.defstruct("Message", [(key, Any, None) for key in keys], omit_defaults=True, gc=False)


def _values(column: Any, kind: ColumnKind) -> Iterable[Any]:
    """None where unknown."""
    match kind:
        case ColumnKind.TEXT:
            return column if all(column) else [text or None for text in column]
        case ColumnKind.IDS:
            return column
        case ColumnKind.FLAG:
            return np.where(column, True, np.array(None)).tolist()
        case ColumnKind.TYPE:
            return map(_TYPE_NAMES.__getitem__, column.tolist())
    numbers = column.astype(np.float64).round(PROGRESS_DIGITS) if kind is ColumnKind.NUMBER else column
    return np.where(np.isnan(numbers), np.array(None), numbers).tolist()
