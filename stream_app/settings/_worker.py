"""The worker."""

from typing import Annotated

from msgspec import Meta

from stream_app.settings._section import Section

MAX_SHARDS = 1024


class WorkerSettings(Section, frozen=True):
    """How workers share the stream."""

    shards: Annotated[
        int,
        Meta(ge=1, le=MAX_SHARDS, description="Shards of a new state. `cowatch reshard` changes them later."),
    ] = 1
    session_timeout: Annotated[
        float, Meta(ge=1, le=300, description="Seconds of a worker's silence before others take its shards.")
    ] = 10.0
    stall_timeout: Annotated[
        float, Meta(gt=0, description="Seconds with a backlog and no progress before a worker is not ready.")
    ] = 30.0
    accept_gap: Annotated[
        bool, Meta(description="Go on from the earliest event if those that the state needs next are gone.")
    ] = False
