"""The one table of an event's fields.

The batch, the mapping, the encoder, the sort on disk, the keys of `[events]` and the row that the kernels
read all follow from it. The settings import this module, so it imports neither them nor numpy.
"""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, fields
from enum import Enum
from math import nan
from typing import TYPE_CHECKING, Annotated, Any, get_args

from stream_app.events.layout import Names

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

DEFAULT_PUBLISHER = "default"
MAX_SHOWN = 500  # videos in an impression: the longest list that can be asked for
MAX_SHOWN_LENGTH = 200_000  # characters of their ids together, so that they fit in a Kafka message

Texts = Sequence[str]

_OWN_NAME = Names()


class ColumnKind(Enum):
    """How a batch holds a field: in a list or in an array of this dtype, and what stands for unknown."""

    TEXT = None, ""
    IDS = None, None  # a list of ids for each event
    TIME = "float64", nan  # epoch seconds
    NUMBER = "float32", nan
    FLAG = "bool", False
    TYPE = "uint8", 0  # an EventType

    def __init__(self, dtype: str | None, unknown: Any) -> None:
        self.dtype, self.unknown = dtype, unknown


@dataclass(frozen=True, slots=True)
class EventField:
    name: str  # in messages, in `--columns` and in the settings
    kind: ColumnKind
    about: str  # the description of its setting
    names: Names = _OWN_NAME  # what files call it, and where it stands in a message
    _: KW_ONLY
    elsewhere: tuple[str, ...] = ()  # other places to look, unless the settings name one
    member: str = ""  # of the kernels' Event, if they need it. Text is hashed
    facet: int | None = None  # its place, if that member is `facets`


VIDEO = Names(
    "item_id movie_id media_id content_id asset_id episode_id film_id article_id product_id video item movie",
    weaker="media content asset vid iid clip_id show_id track_id",
)
PUBLISHER = Names("publisher tenant_id tenant")
_VIEWER = Names(
    "user_id viewer user uid customer_id member_id subscriber_id visitor_id profile_id",
    weaker="session_id session device_id account_id client_id",
    also="anonymous_id user_pseudo_id",
)
_TIME = Names(
    "created_at ts datetime event_time event_timestamp watched_at viewed_at played_at started_at "
    "start_time occurred_at timestamp_ms time_ms ts_ms timestamp_utc unix_time epoch",
    weaker="date day event_date",
    also="time",
)
_PROGRESS = Names(
    "watch_percentage watch_percent watch_pct percent_watched percentage_watched pct_watched "
    "watched_percent watched_pct percent_complete progress_percent progress_pct completion completion_rate",
    weaker="percent percentage pct",
)


@dataclass(frozen=True, slots=True)
class EventColumns:
    """The fields that an event keeps. An optional column is None when no event has it."""

    publisher: Annotated[Texts, EventField("publisher_id", ColumnKind.TEXT, "Whose video it is.", PUBLISHER)]
    # "" for a placeholder, whose play counts as a view and links nothing.
    viewer: Annotated[
        Texts, EventField("viewer_id", ColumnKind.TEXT, "Who watched.", _VIEWER, member="viewer")
    ]
    # "" in an impression and an identify.
    video: Annotated[Texts, EventField("video_id", ColumnKind.TEXT, "What was watched.", VIDEO)]
    timestamp: Annotated[
        "NDArray[np.float64]", EventField("timestamp", ColumnKind.TIME, "When.", _TIME, member="time")
    ]
    # From 0 to 1.
    progress: Annotated[
        "NDArray[np.float32] | None",
        EventField("progress", ColumnKind.NUMBER, "How much was watched.", _PROGRESS, member="progress"),
    ] = None
    autoplay: Annotated[
        "NDArray[np.bool_] | None",
        EventField(
            "autoplay",
            ColumnKind.FLAG,
            "True where the player chose the video.",
            Names("is_autoplay", path="context.autoplay"),
            member="autoplay",
        ),
    ] = None
    play: Annotated[
        Texts | None,
        EventField(
            "play_id",
            ColumnKind.TEXT,
            "What the events of one play share.",
            Names("playback_id"),
            member="play",
        ),
    ] = None
    country: Annotated[
        Texts | None,
        EventField(
            "country",
            ColumnKind.TEXT,
            "The viewer's country.",
            Names("country_code", path="context.country"),
            member="facets",
            facet=0,
        ),
    ] = None
    device: Annotated[
        Texts | None,
        EventField(
            "device",
            ColumnKind.TEXT,
            "The viewer's kind of device.",
            Names("device_type", path="context.device"),
            member="facets",
            facet=1,
        ),
    ] = None
    variant: Annotated[
        Texts | None,
        EventField(
            "variant",
            ColumnKind.TEXT,
            "The variant that led to the play, or that made the list.",
            Names(path="context.variant"),
            elsewhere=("variant",),
        ),
    ] = None
    experiment: Annotated[
        Texts | None, EventField("experiment", ColumnKind.TEXT, "The experiment that the variant belongs to.")
    ] = None
    # None where all are plays.
    type: Annotated[
        "NDArray[np.uint8] | None",
        EventField(
            "type",
            ColumnKind.TYPE,
            "The event's type.",
            elsewhere=("event", "event_type", "event_name"),
            member="type",
        ),
    ] = None
    videos: Annotated[
        Sequence[Texts | None] | None,
        EventField(
            "videos", ColumnKind.IDS, "What an impression showed, in order.", Names("video_ids item_ids")
        ),
    ] = None
    previous: Annotated[
        Texts | None,
        EventField(
            "previous_id", ColumnKind.TEXT, "The anonymous id that an `identify` replaces.", member="previous"
        ),
    ] = None


# By the name of the batch's column.
COLUMNS: dict[str, EventField] = {column.name: get_args(column.type)[1] for column in fields(EventColumns)}

# Fields that only help to read the others.
_DURATION = "The video's length, where `progress` is a position in the same unit."
_AD = "Set, and not false, on ads, which are left out."
_HELPERS = (
    EventField("duration", ColumnKind.NUMBER, _DURATION, Names(path=None)),
    EventField("ad", ColumnKind.FLAG, _AD, Names(path=None), elsewhere=("is_ad",)),
)

REQUIRED = ("viewer_id", "video_id", "timestamp")
_ALL = {field.name: field for field in (*COLUMNS.values(), *_HELPERS)}
EVENT_FIELDS = {name: _ALL[name] for name in (*REQUIRED, *_ALL)}  # by name, the required ones first
