"""Where known trackers put an event's fields. A preset holds keys of the `[events]` settings."""

from typing import Any

import msgspec

from stream_app.events.layout import Sources
from stream_app.settings import EventSettings

_MEDIA = "contexts_com_snowplowanalytics_snowplow_media"
_SNOWPLOW_DEVICE = ("domain_userid", "contexts_com_snowplowanalytics_snowplow_client_session_1.0.userId")

PRESETS: dict[str, dict[str, Any]] = {
    # Content events of Segment's video spec. Its session_id spans several videos, so it is no play_id.
    "segment": {
        "viewer_id": ("userId", "anonymousId"),
        "video_id": ("properties.asset_id", "properties.assetId"),
        "timestamp": ("timestamp", "originalTimestamp", "receivedAt"),
        "progress": "properties.position",
        "duration": ("properties.total_length", "properties.totalLength"),
        "device": "context.device.type",
        "videos": "properties.videos",
        "previous_id": ("previousId", "anonymousId"),
        "type": ("event", "type"),
        "types": ("Video Content Started", "Video Content Playing", "Video Content Completed"),
        "feedback": {"alias": "identify"},
    },
    # Snowplow's media events (version 2), enriched, in the JSON of its analytics SDKs.
    "snowplow": {
        "viewer_id": ("user_id", *_SNOWPLOW_DEVICE),
        "video_id": f"{_MEDIA}_player_2.0.label",
        "timestamp": ("derived_tstamp", "collector_tstamp"),
        "progress": f"{_MEDIA}_player_2.0.currentTime",
        "duration": f"{_MEDIA}_player_2.0.duration",
        "play_id": f"{_MEDIA}_session_1.0.mediaSessionId",
        "country": "geo_country",
        "device": "platform",
        "previous_id": _SNOWPLOW_DEVICE,
        "ad": (f"{_MEDIA}_ad_1", f"{_MEDIA}_ad_break_1"),
        "type": ("event_name", "se_action"),  # a structured event is named `event`, and has an action
        "types": ("play_event", "ping_event", "percent_progress_event", "pause_event", "end_event"),
    },
}
# In Segment's tables, `publisher` is the video's studio.
FOREIGN_NAMES: dict[str | None, Sources] = {"segment": {"properties.asset_id": ("publisher",)}}


def omits_null_viewers(settings: EventSettings) -> bool:
    """Whether an event with no key for its viewer has none, rather than a wrong mapping."""
    return settings.preset == "snowplow" and settings.paths("viewer_id") is None


def with_preset(settings: EventSettings) -> EventSettings:
    """The settings, with the preset's keys where they have none of their own."""
    if not settings.preset:
        return settings
    preset = dict(PRESETS[settings.preset])
    if settings.paths("progress") is not None or settings.progress_scale:
        del preset["duration"]  # it is the unit of the preset's own progress
    unset = {key: value for key, value in preset.items() if getattr(settings, key) is None}
    feedback = preset.get("feedback", {}) | settings.feedback
    return msgspec.structs.replace(settings, **unset | {"feedback": feedback})
