"""How events are read from topics and files."""

from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta, defstruct, field

from stream_app.events.schema import EVENT_FIELDS
from stream_app.settings._section import Section

# A dotted path such as "properties.asset_id", or several, of which the first that has a value counts.
Paths = str | tuple[str, ...]

_TIME_FORMAT = r"^(auto|(milli|micro|nano)?seconds|spreadsheet|(day|month)-first|.*%.*)$"

if TYPE_CHECKING:
    _FieldPaths = Section
else:  # a key for each field of an event
    _KEYS = [
        (name, Annotated[Paths | None, Meta(description=f.about)], None) for name, f in EVENT_FIELDS.items()
    ]
    _FieldPaths = defstruct(
        "_FieldPaths", _KEYS, bases=(Section,), module=__name__, frozen=True, kw_only=True
    )


class EventSettings(_FieldPaths, frozen=True, kw_only=True):
    """How events are read from topics and files. A field is a dotted path, or a list of fallbacks."""

    secrets = ("schema_registry_password",)

    preset: Annotated[
        Literal["segment", "snowplow"] | None,
        Meta(description="A ready mapping. The other keys override it."),
    ] = None
    progress_scale: Annotated[
        Annotated[float, Meta(gt=0, le=1e12)] | None,
        Meta(description="The `progress` of a whole video: 100 for percent, 128 for 128ths."),
    ] = None
    types: Annotated[
        tuple[str, ...] | None,
        Meta(description="The types that are plays. Others are left out, but for feedback. Unset: all."),
    ] = None
    feedback: Annotated[
        dict[str, Literal["like", "dislike", "forget", "impression", "identify"]],
        Meta(description='Your own names for the types of feedback, such as `{thumbs_up = "like"}`.'),
    ] = field(default_factory=dict)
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
        if self.types == ():
            raise ValueError("`types` is empty, so no play would count")

    def paths(self, name: str) -> tuple[str, ...] | None:
        """Where a field of an event is found, or None if that is not set."""
        paths = getattr(self, name)
        return (paths,) if isinstance(paths, str) else paths
