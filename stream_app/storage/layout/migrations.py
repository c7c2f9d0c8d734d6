"""The steps from earlier layouts to today's: one for each change that copying by name cannot follow.

A snapshot says how many steps it has behind it, so new ones go at the end, and none is ever removed. A step
names the types that it writes itself, since today's declarations will change. `SavedModel` has the tools.
"""

from collections.abc import Callable
from typing import Any

import msgspec
import numpy as np

from stream_app.events.catalog.countries import country_code
from stream_app.storage.layout.saved import SavedModel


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


MIGRATIONS: list[Callable[[SavedModel], None]] = [
    _use_the_usual_words,
    _keep_records_by_name,
]
