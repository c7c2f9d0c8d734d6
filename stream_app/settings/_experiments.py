"""An experiment on the serving settings."""

from typing import Annotated, Literal

from msgspec import Meta

from stream_app.settings._section import Section

Label = Annotated[str, Meta(pattern=r"^[A-Za-z0-9._-]{1,64}\Z")]


class VariantSettings(Section, frozen=True):
    """How one variant's viewers are served. What is not set follows the request."""

    weight: Annotated[float, Meta(gt=0, le=1e9, description="Its relative share of viewers.")] = 1.0
    scoring: Annotated[
        Literal["ranker", "counts", "embeddings", "trending"] | None,
        Meta(description="What orders its lists."),
    ] = None
    history: Annotated[
        Annotated[int, Meta(ge=1)] | None, Meta(description="Latest videos of the history that it uses.")
    ] = None
    k: Annotated[Annotated[int, Meta(ge=1)] | None, Meta(description="Videos in an answer, at most.")] = None
    exclude_watched: Annotated[bool | None, Meta(description="Leave out what was watched.")] = None
    tags: Annotated[tuple[str, ...], Meta(description="Tags to ask for, where the request names none.")] = ()
    exclude_tags: Annotated[
        tuple[str, ...], Meta(description="Tags to leave out, besides the request's.")
    ] = ()
    scenario: Annotated[Label | None, Meta(description="A scenario that its lists are held to.")] = None


class ExperimentSettings(Section, frozen=True):
    """An experiment on the serving settings."""

    name: Annotated[
        Label | None, Meta(description="Turns the experiment on, and salts its split of viewers.")
    ] = None
    variants: Annotated[
        dict[Label, VariantSettings],
        Meta(description="Two or more, by name. Each is a table, as below."),
    ] = {}  # noqa: RUF012 (msgspec copies an empty default)
    control: Annotated[str, Meta(description="The variant that the others are compared with.")] = "control"
    publishers: Annotated[tuple[str, ...], Meta(description="Those that take part. Empty means all.")] = ()
    window: Annotated[
        float,
        Meta(gt=0, le=1e9, description="Seconds after an impression in which a play counts as its click."),
    ] = 3600.0

    def __post_init__(self) -> None:
        if self.name is None:
            if self.variants:
                raise ValueError("an experiment with variants needs a `name`")
        elif len(self.variants) < 2:
            raise ValueError("an experiment needs two or more [experiment.variants.NAME] tables")
        elif self.control not in self.variants:
            raise ValueError(f"no variant is named {self.control!r}: set `control` to one of them")
