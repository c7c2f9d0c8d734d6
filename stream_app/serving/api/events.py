"""Events over HTTP."""

import dataclasses
import time
from collections import Counter
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta

from stream_app.events import encode_events, event_keys
from stream_app.events.mapping import Mapped
from stream_app.events.objects import map_dicts
from stream_app.events.values import MAX_ID_LENGTH, Faults
from stream_app.serving.access import Grant
from stream_app.serving.api.context import ApiContext
from stream_app.serving.route import Routes
from stream_app.settings import EventSettings
from walker_ext.viewers.event import EventType

MAX_EVENTS = 10_000  # about as many as the largest body holds

# A worker reads the events that we write with the default mapping, and so with its limit.
_MAX_ENCODED_BYTES = EventSettings().max_bytes
_EXAMPLE = [
    {"viewer_id": "u1", "video_id": "s01e01", "timestamp": 1798761600, "progress": 0.9},
    {"type": "dislike", "viewer_id": "u1", "video_id": "clip-7", "timestamp": 1798761605},
    {"type": "impression", "viewer_id": "u1", "videos": ["s01e02", "clip-7"], "timestamp": 1798761600},
]
Events = Annotated[
    list[Any],
    Meta(
        max_length=MAX_EVENTS,
        description="Events as on the topic: standard ones, or as `[events]` in the settings maps them.",
        examples=[_EXAMPLE],
        extra_json_schema={"items": {"type": "object"}},
    ),
]

routes = Routes()


class RejectedEvent(msgspec.Struct):
    """An event that was not written. `index` is its place in the request, from 0."""

    index: int
    reason: str


class EventsResponse(msgspec.Struct):
    """`accepted` events are on the topic. `ignored` counts ads and the types that the settings leave out."""

    accepted: int
    ignored: int
    rejected: list[RejectedEvent]


@routes.add("POST", "/v1/events", "write")
async def events(api: ApiContext, grant: Grant, request: Events) -> EventsResponse:
    """Write events to the topic, and answer once it has them. An unusable one does not affect the others."""
    if grant.publisher:
        _default_to(grant.publisher, request)
    mapped = map_dicts(request, api.events, time.time())
    for publisher in set(mapped.batch.publisher):
        grant.check(publisher)
    if grant.is_player:
        mapped = _as_player(mapped, grant)

    values, limit = encode_events(mapped.batch), min(api.events.max_bytes, _MAX_ENCODED_BYTES)
    if max(map(len, values), default=0) > limit:
        reason = f"larger than {limit} bytes"
        mapped = _without(mapped, {place: reason for place, each in enumerate(values) if len(each) > limit})
        values = [each for each in values if len(each) <= limit]
    if values:
        await api.backend.write_events(list(zip(event_keys(mapped.batch), values, strict=True)))

    for reason, count in Counter(mapped.faults.values()).items():  # `sendBeacon` never reads the response
        api.metrics.reject(reason, count)
    rejected = [RejectedEvent(*fault) for fault in sorted(mapped.faults.items())]
    return EventsResponse(len(values), len(request) - len(values) - len(rejected), rejected)


def _default_to(publisher: str, request: list[Any]) -> None:
    """The standard name is every mapping's last fallback, so a publisher that is named elsewhere wins."""
    for event in request:
        if isinstance(event, dict) and event.get("publisher_id") in (None, ""):
            event["publisher_id"] = publisher


def _as_player(mapped: Mapped, grant: Grant) -> Mapped:
    """Every viewer is anonymous but the one that was signed, and no history changes hands."""
    viewers = [viewer and grant.stored_id(viewer) for viewer in mapped.batch.viewer]
    faults = {
        place: "viewer_id is too long" for place, viewer in enumerate(viewers) if len(viewer) > MAX_ID_LENGTH
    }
    identifies = np.flatnonzero(mapped.batch.filled("type") == EventType.IDENTIFY_EVENT)
    faults |= dict.fromkeys(identifies.tolist(), "a player key cannot send identify")
    batch = dataclasses.replace(mapped.batch, viewer=viewers)
    return _without(dataclasses.replace(mapped, batch=batch), faults)


def _without(mapped: Mapped, faults: Faults) -> Mapped:
    """Reject the events at these places of the batch."""
    if not faults:
        return mapped
    kept = np.delete(np.arange(len(mapped.batch)), list(faults))
    by_row = {int(mapped.rows[place]): reason for place, reason in faults.items()}
    return Mapped(mapped.batch[kept], mapped.rows[kept], mapped.faults | by_row)
