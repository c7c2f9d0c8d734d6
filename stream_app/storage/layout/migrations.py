"""The steps from earlier layouts to today's: one for each change that copying by name cannot follow.

A snapshot says how many steps it has behind it, so new ones go at the end, and none is ever removed. A step
names the types that it writes itself, since today's declarations will change. `SavedModel` has the tools.
"""

from collections.abc import Callable
from typing import Any

import msgspec
import numpy as np

from stream_app.events.catalog.countries import country_code
from stream_app.model.state.memory import Array
from stream_app.storage.layout.saved import RowValues, SavedModel


def _use_the_usual_words(saved: SavedModel) -> None:
    saved.rename_array("model.noise_counts", "model.negative_counts")
    saved.rename_field("model.publishers", "noise_cursor", "negative_cursor")
    saved.rename_row("model.publishers", "NOISE", "NEGATIVE_TABLE")
    saved.meta["capacity"] = saved.meta.pop("residents")


def _keep_records_by_name(saved: SavedModel) -> None:
    """Records get stamps. Their series and times are read from them when they are restored."""
    fields, old = saved.layout.record_fields, msgspec.msgpack.decode(saved["catalog.records"].data)
    publishers = {}
    for name, (videos, rows, named_by) in old["shelves"].items():
        records = (dict(zip(fields, msgspec.msgpack.decode(row), strict=True)) for row in rows)
        packed = [msgspec.msgpack.encode([_stamped(record), 0.0]) for record in records]
        store = {"videos": videos, "packed": packed, "named_by": named_by}
        publishers[name] = {"owner": old["owners"][name], "records": store, "is_enforced": False}
    new = {"clock": old["clock"], "publishers": publishers, "moments": old["moments"]}
    saved.write("catalog.records", np.frombuffer(msgspec.msgpack.encode(new), np.uint8))


def _stamped(old: dict[str, Any]) -> dict[str, Any]:
    """Only a digest of the description was kept. Countries had no limit, and could outgrow a message."""
    left_out = {"description": old["description"], "available": True, "unsafe": False}
    record = {name: value for name, value in old.items() if value not in (None, "", [], left_out.get(name))}
    countries = list(dict.fromkeys(country_code(code) or code for code in old["countries"]))
    if len(msgspec.json.encode(countries)) > 2000:
        countries, record["unreadable"] = [], ["countries"]
    record |= {"title": old["title"][:1000], "countries": countries}
    names = ["content", *(flag for flag in ("available", "unsafe") if flag in record)]
    return {"record": record, "stamps": dict.fromkeys(names, (0.0, 0, 0))}


def _turn_trails_into_histories(saved: SavedModel) -> None:
    """Steps shrink from 32 bytes to 16, and the history takes the place of the cache of long loops."""
    lengths, old, _ = saved.read_rows("model.viewers", "VIEWER_TRAIL")
    fields = {"second": "u4", "video": "i4", "timing": "u4", "play": "u2", "progress": "u1", "flags": "u1"}
    new = np.zeros(len(old), list(fields.items()))
    start = (old["start"] * 1000 + 0.01).astype(np.int64)
    length = np.minimum(((old["end"] * 1000 + 0.01).astype(np.int64) - start) // 1000, 2**22 - 1)
    is_live = saved.read("model.videos")["serial"][old["video"]] == old["serial"]
    new["second"], new["timing"] = start // 1000, start % 1000 | length << 10
    new["video"], new["progress"] = np.where(is_live, old["video"], -1), old["progress"]
    new["play"] = np.where(old["play"] > 0, np.maximum(old["play"] & 0xFFFF, 1), 0)
    new["flags"] = old["times"] - 1 | (old["autoplay"] > 0) * 4 | old["echo"] << 3
    saved.write_rows("model.viewers", "VIEWER_HISTORY", RowValues(lengths, new))
    saved.drop_row("model.viewers", "VIEWER_TRAIL")
    serials = np.full(len(lengths), saved.read("model.header")["serial"][0], np.uint32)
    saved.write("model.viewers", _with_field(saved.read("model.viewers"), "serial", serials))
    saved.drop_array("model.forgotten")
    saved.rename_field("model.videos", "lesson", "last_example")
    saved.rename_field("model.publishers", "lessons", "example_credit")
    saved.rename_field("model.publishers", "watch_time", "objective")
    saved.rename_field("model.plays", "lesson", "example")
    saved.rename_field("model.plays", "previous_lesson", "previous_example")


def _with_field(records: Array, name: str, values: Array) -> Array:
    names = list(records.dtype.names or ())
    wider = np.zeros(len(records), [*((each, records.dtype[each]) for each in names), (name, values.dtype)])
    wider[names], wider[name] = records, values
    return wider


MIGRATIONS: list[Callable[[SavedModel], None]] = [
    _use_the_usual_words,
    _keep_records_by_name,
    _turn_trails_into_histories,
]
