"""One record, as fields and as it is read."""

import json

from stream_app.events import CatalogRecord

FIELDS = {
    "publisher_id": "a/b",
    "video_id": 7,
    "title": "None",
    "tags": ["drama", "crime, true"],
    "available_from": "2027-01-05T18:00:00Z",
    "available_until": None,
    "countries": ["us", "NA"],
    "duration": 3723,
    "pinned": [8, "09"],
}
RECORD = CatalogRecord(
    publisher_id="a/b",
    video_id="7",
    title="None",
    tags=("drama", "crime, true"),
    available_from=1799172000.0,
    countries=("US", "NA"),
    duration=3723.0,
    pinned=("8", "09"),
)


def message(**fields):
    return json.dumps(fields).encode()
