"""The fields of an event: what files usually call them, and where known trackers put them."""

from stream_app.events.layout import Names
from stream_app.settings import EventSettings

VIDEO = Names(
    "item_id movie_id media_id content_id asset_id episode_id film_id article_id product_id video item movie",
    weaker="media content asset vid iid clip_id show_id track_id",
)
PUBLISHER = Names("publisher tenant_id tenant")

EVENT_FIELDS = {
    "viewer_id": Names(
        "user_id viewer user uid customer_id member_id subscriber_id visitor_id profile_id",
        weaker="session_id session device_id account_id client_id",
        also="anonymous_id",
    ),
    "video_id": VIDEO,
    "timestamp": Names(
        "created_at ts datetime event_time event_timestamp watched_at viewed_at played_at started_at "
        "start_time occurred_at timestamp_ms time_ms ts_ms timestamp_utc unix_time epoch",
        weaker="date day event_date",
        also="time",
    ),
    "publisher_id": PUBLISHER,
    "progress": Names(
        "watch_percentage watch_percent watch_pct percent_watched percentage_watched pct_watched "
        "watched_percent watched_pct percent_complete progress_percent progress_pct completion "
        "completion_rate",
        weaker="percent percentage pct",
    ),
    "duration": Names(path=None),
    "play_id": Names("playback_id"),
    "country": Names("country_code", path="context.country"),
    "device": Names("device_type", path="context.device"),
    "autoplay": Names("is_autoplay", path="context.autoplay"),
    "variant": Names(path="context.variant"),
    "ad": Names(path=None),
    "type": Names(path=None),
    "rating": Names("stars", weaker="score rate"),
}

AD_PATHS = ("is_ad",)
TYPE_PATHS = ("event", "event_type", "event_name", "type")  # where types are set, and their path is not

# Viewer ids that stand for nobody, beside the ways to write "no value". The zeros are the advertising id
# of every device whose owner declined tracking.
PLACEHOLDERS = ("anonymous", "unknown", "[object Object]", "00000000-0000-0000-0000-000000000000", "0" * 32)

_SNOWPLOW = "contexts_com_snowplowanalytics_snowplow_media"

PRESETS = {
    # Content events of Segment's video spec. Its session_id spans several videos, so it is no play_id.
    "segment": EventSettings(
        viewer_id=("userId", "anonymousId"),
        video_id=("properties.asset_id", "properties.assetId"),
        timestamp=("timestamp", "originalTimestamp", "receivedAt"),
        progress="properties.position",
        duration=("properties.total_length", "properties.totalLength"),
        device="context.device.type",
        type=("event", "type"),
        types=("Video Content Started", "Video Content Playing", "Video Content Completed"),
    ),
    # Snowplow's media events (version 2), enriched, in the JSON of its analytics SDKs.
    "snowplow": EventSettings(
        viewer_id=(
            "user_id",
            "domain_userid",
            "contexts_com_snowplowanalytics_snowplow_client_session_1.0.userId",
        ),
        video_id=f"{_SNOWPLOW}_player_2.0.label",
        timestamp=("derived_tstamp", "collector_tstamp"),
        progress=f"{_SNOWPLOW}_player_2.0.currentTime",
        duration=f"{_SNOWPLOW}_player_2.0.duration",
        play_id=f"{_SNOWPLOW}_session_1.0.mediaSessionId",
        country="geo_country",
        device="platform",
        ad=(f"{_SNOWPLOW}_ad_1", f"{_SNOWPLOW}_ad_break_1"),
        type="event_name",
        types=("play_event", "ping_event", "percent_progress_event", "pause_event", "end_event"),
    ),
}
