"""A record's attributes as the index knows them: hashes of keys and of texts, and numbers."""

import struct
from functools import lru_cache

from stream_app.events import CatalogRecord
from stream_app.model.ids import hash_id
from walker_ext.state.attributes import BuiltInKey

_BUILT_IN = {
    "tags": BuiltInKey.TAGS_KEY,
    "series": BuiltInKey.SERIES_KEY,
    "duration": BuiltInKey.DURATION_KEY,
    "published_at": BuiltInKey.PUBLISHED_KEY,
}
# The two forms of a Field: see walker_ext/state/attributes.pxd.
_text_field, _number_field = struct.Struct("=QQ").pack, struct.Struct("=Qd").pack


@lru_cache(maxsize=4096)
def hash_key(name: str) -> int:
    return int(_BUILT_IN[name]) if name in _BUILT_IN else hash_id(name) & ~1


def pack_attributes(record: CatalogRecord) -> bytes:
    """The video's ATTRIBUTES row. Its tags, countries and duration are read from where they are."""
    values = {name: value for name, value in record.attributes.items() if name not in _BUILT_IN}
    if record.series:
        values["series"] = record.series
    if record.published_at is not None:
        values["published_at"] = record.published_at
    fields = []
    for name, value in values.items():
        key = hash_key(name)
        if isinstance(value, str | bool):
            fields.append(_text_field(key, hash_id(str(value).casefold())))
        elif isinstance(value, int | float):
            fields.append(_number_field(key + 1, value + 0.0))  # -0.0 becomes 0.0
        else:
            fields += [_text_field(key, hash_id(item.casefold())) for item in value]
    return b"".join(fields)
