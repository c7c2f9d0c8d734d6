"""How events are read from topics and files."""

from typing import Annotated, Literal

from msgspec import Meta

from stream_app.settings._section import Section

# A dotted path such as "properties.asset_id", or several, of which the first that has a value counts.
Paths = str | tuple[str, ...]

_TIME_FORMAT = r"^(auto|(milli|micro|nano)?seconds|spreadsheet|(day|month)-first|.*%.*)$"


class EventSettings(Section, frozen=True):
    """How events are read from topics and files. A field is a dotted path, or a list of fallbacks."""

    secrets = ("schema_registry_password",)

    preset: Annotated[
        Literal["segment", "snowplow"] | None,
        Meta(description="A ready mapping. The keys below override it."),
    ] = None
    viewer_id: Annotated[Paths | None, Meta(description="Who watched.")] = None
    video_id: Annotated[Paths | None, Meta(description="What was watched.")] = None
    timestamp: Annotated[Paths | None, Meta(description="When.")] = None
    publisher_id: Annotated[Paths | None, Meta(description="Whose video it is.")] = None
    progress: Annotated[Paths | None, Meta(description="How much was watched.")] = None
    progress_scale: Annotated[
        Annotated[float, Meta(gt=0, le=1e12)] | None,
        Meta(description="The `progress` of a whole video: 100 for percent, 128 for 128ths."),
    ] = None
    duration: Annotated[
        Paths | None, Meta(description="The video's length, where `progress` is a position in the same unit.")
    ] = None
    play_id: Annotated[Paths | None, Meta(description="What the events of one play share.")] = None
    country: Annotated[Paths | None, Meta(description="The viewer's country.")] = None
    device: Annotated[Paths | None, Meta(description="The viewer's kind of device.")] = None
    autoplay: Annotated[Paths | None, Meta(description="True where the player chose the video.")] = None
    variant: Annotated[Paths | None, Meta(description="The variant that led to the play.")] = None
    ad: Annotated[Paths | None, Meta(description="Set, and not false, on ads, which are left out.")] = None
    type: Annotated[Paths | None, Meta(description="The event's type.")] = None
    types: Annotated[
        tuple[str, ...] | None, Meta(description="The types that count. Others are left out. Unset: all.")
    ] = None
    placeholders: Annotated[
        tuple[str, ...], Meta(description="More viewer ids that stand for nobody, such as `guest`.")
    ] = ()
    time_format: Annotated[
        str,
        Meta(
            pattern=_TIME_FORMAT,
            description="`auto`, `seconds`, `milliseconds`, `microseconds`, `nanoseconds`, `spreadsheet`, "
            "`day-first`, `month-first`, or a strptime pattern.",
        ),
    ] = "auto"
    max_bytes: Annotated[int, Meta(ge=256, le=2**24, description="Larger messages are rejected.")] = 65_536
    max_future: Annotated[
        float, Meta(ge=0, le=1e9, description="Seconds past the clock after which an event is rejected.")
    ] = 300.0
    sort_memory_mb: Annotated[
        int,
        Meta(ge=128, le=2**20, description="Memory for sorting a history. A larger one goes through disk."),
    ] = 512
    schema_registry: Annotated[
        Annotated[str, Meta(pattern=r"^https?://[^@\s]+$")] | None,
        Meta(description="The URL of a schema registry, for Avro events. Needs `cowatch[avro]`."),
    ] = None
    schema_registry_user: Annotated[str | None, Meta(description="The registry's user or API key.")] = None
    schema_registry_password: Annotated[str | None, Meta(description="Its password. A secret.")] = None

    def __post_init__(self) -> None:
        if self.schema_registry_password and not self.schema_registry_user:
            raise ValueError("schema_registry_password needs schema_registry_user")
        if self.type and not (self.types or self.preset):
            raise ValueError("`type` is set, but not the `types` that count")
        if self.types == ():
            raise ValueError("`types` is empty, so no event would count")
